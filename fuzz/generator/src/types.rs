//! Types, and the type variables of rules.

use std::fmt;

pub const SIGNED: [&str; 6] = ["i8", "i16", "i32", "i64", "i128", "isize"];
pub const UNSIGNED: [&str; 6] = ["u8", "u16", "u32", "u64", "u128", "usize"];
pub const FLOATS: [&str; 2] = ["f32", "f64"];
pub const HALVES: [&str; 2] = ["f16", "bf16"];

/// The type parameter of generic functions.
pub const PARAMETER: &str = "Item";

/// Kinds of expression that keep variables borrowed until the rule around them ends.
const LOANS: [&str; 4] = ["Iter", "Seq", "View", "Span"];

/// Kinds of syntax that are no values.
const FRAGMENTS: [&str; 4] = ["Statement", "Let", "Digest", "Index"];

#[derive(Clone, PartialEq)]
pub enum Head {
    Name(String),
    /// A capital letter, which also says what it may stand for.
    Variable(char),
    Length(usize),
    Tuple,
    /// Its parts are the element and the length.
    Array,
    Reference,
    /// `&[T]`.
    Slice,
}

#[derive(Clone, PartialEq)]
pub struct Ty {
    pub head: Head,
    pub parts: Vec<Self>,
}

pub type Substitution = Vec<(char, Ty)>;

impl Ty {
    pub fn new(head: Head, parts: impl Into<Vec<Self>>) -> Self {
        Self { head, parts: parts.into() }
    }

    pub fn named(name: &str) -> Self {
        Self::new(Head::Name(name.to_owned()), [])
    }

    pub fn array(element: Self, length: usize) -> Self {
        Self::new(Head::Array, [element, Self::new(Head::Length(length), [])])
    }

    pub fn parse(text: &str) -> Self {
        Self::parse_list(text).remove(0)
    }

    pub fn parse_list(mut text: &str) -> Vec<Self> {
        list(&mut text)
    }

    /// The name of a named type, and else nothing.
    pub fn name(&self) -> &str {
        if let Head::Name(name) = &self.head { name } else { "" }
    }

    pub fn length(&self) -> usize {
        let Head::Length(length) = self.parts[1].head else { panic!("{self} is no array") };
        length
    }

    pub fn is_signed(&self) -> bool {
        SIGNED.contains(&self.name())
    }

    pub fn is_integer(&self) -> bool {
        self.is_signed() || UNSIGNED.contains(&self.name())
    }

    pub fn is_float(&self) -> bool {
        FLOATS.contains(&self.name())
    }

    pub fn is_primitive(&self) -> bool {
        self.is_integer() || self.is_float() || ["bool", "char"].contains(&self.name())
    }

    pub fn is_loan(&self) -> bool {
        LOANS.contains(&self.name())
    }

    pub fn is_value(&self) -> bool {
        !self.is_loan() && !FRAGMENTS.contains(&self.name())
    }

    pub fn has_references(&self) -> bool {
        self.any(&|it| matches!(it.head, Head::Reference | Head::Slice))
    }

    pub fn is_generic(&self) -> bool {
        self.any(&|it| it.name() == PARAMETER)
    }

    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.parts.iter().any(|part| part.any(test))
    }

    fn is_totally_ordered(&self) -> bool {
        let is_container = self.head == Head::Tuple || self.name() == "Option";
        (self.is_primitive() && !self.is_float()) || (is_container && self.parts.iter().all(Self::is_totally_ordered))
    }

    /// Whether a type variable may stand for this.
    pub fn suits(&self, variable: char) -> bool {
        match variable {
            'I' | 'J' => self.is_integer(),
            'S' => self.is_signed(),
            'U' => self.is_integer() && !self.is_signed(),
            'F' => self.is_float(),
            'H' => HALVES.contains(&self.name()),
            'D' => self.suits('T') && !self.any(&|it| it.name() == "Complex"),
            'N' | 'M' => self.is_integer() || self.is_float(),
            'P' => self.is_primitive(),
            'O' => self.is_totally_ordered(),
            'T' | 'A' => self.is_value() && !self.has_references(),
            'C' => self.suits('T') && !self.is_generic(),
            'R' | 'Q' => self.is_value(),
            'L' => matches!(self.head, Head::Length(_)),
            _ => panic!("{variable} is no type variable"),
        }
    }

    /// Extends a substitution so that it turns this into `ty`, if one can.
    pub fn matches(&self, ty: &Self, substitution: &mut Substitution) -> bool {
        let Head::Variable(variable) = self.head else {
            return self.head == ty.head
                && self.parts.len() == ty.parts.len()
                && std::iter::zip(&self.parts, &ty.parts).all(|(part, ty)| part.matches(ty, substitution));
        };
        if let Some((_, known)) = substitution.iter().find(|(name, _)| *name == variable) {
            return known == ty;
        }
        ty.suits(variable) && {
            substitution.push((variable, ty.clone()));
            true
        }
    }
}

fn list(text: &mut &str) -> Vec<Ty> {
    let mut types = Vec::new();
    loop {
        *text = text.trim_start_matches([' ', ',', ';']);
        if text.is_empty() || eat(text, ")") || eat(text, "]") || eat(text, ">") {
            return types;
        }
        types.push(one(text));
    }
}

fn one(text: &mut &str) -> Ty {
    for (opening, head) in [("&[", Head::Slice), ("[", Head::Array), ("(", Head::Tuple)] {
        if eat(text, opening) {
            return Ty::new(head, list(text));
        }
    }
    if eat(text, "&") {
        *text = text.trim_start();
        return Ty::new(Head::Reference, [one(text)]);
    }
    let (word, rest) = text.split_at(text.find(|it: char| !it.is_alphanumeric()).unwrap_or(text.len()));
    assert!(!word.is_empty(), "expected a type at `{rest}`");
    *text = rest;
    let head = match (word.parse(), word.parse()) {
        (Ok(length), _) => Head::Length(length),
        (_, Ok(letter)) => Head::Variable(letter),
        _ => Head::Name(word.to_owned()),
    };
    Ty::new(head, if eat(text, "<") { list(text) } else { Vec::new() })
}

fn eat(text: &mut &str, prefix: &str) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.parts.iter().map(Self::to_string).collect();
        match &self.head {
            Head::Name(name) if parts.is_empty() => f.write_str(name),
            Head::Name(name) => write!(f, "{name}<{}>", parts.join(", ")),
            Head::Variable(letter) => write!(f, "{letter}"),
            Head::Length(length) => write!(f, "{length}"),
            Head::Tuple => f.write_str(&tuple(&parts)),
            Head::Array => write!(f, "[{}]", parts.join("; ")),
            // The space tells a reference to an array from a slice.
            Head::Reference if self.parts[0].head == Head::Array => write!(f, "& {}", parts[0]),
            Head::Reference => write!(f, "&{}", parts[0]),
            Head::Slice => write!(f, "&[{}]", parts[0]),
        }
    }
}

pub fn tuple(fields: &[String]) -> String {
    format!("({}{})", fields.join(", "), if fields.len() == 1 { "," } else { "" })
}

/// A struct, or a variant of an enum.
#[derive(Clone)]
pub struct Form {
    pub path: String,
    pub fields: Vec<Ty>,
    pub has_names: bool,
}

impl Form {
    pub fn member(&self, index: usize) -> String {
        if self.has_names { format!("f{index}") } else { index.to_string() }
    }

    /// Its definition, expression or pattern, given that of each field.
    pub fn with(&self, fields: impl IntoIterator<Item = String>) -> String {
        let mut fields: Vec<_> = fields.into_iter().collect();
        if self.has_names {
            fields = fields.iter().enumerate().map(|(index, field)| format!("f{index}: {field}")).collect();
        }
        match (self.has_names, fields.join(", ")) {
            (_, fields) if fields.is_empty() => self.path.clone(),
            (true, fields) => format!("{} {{ {fields} }}", self.path),
            (false, fields) => format!("{}({fields})", self.path),
        }
    }
}
