//! The syntax tree that Falx's macros write and its compiler reads.
//!
//! Names of variables and labels are resolved, and sugar is gone. The tree holds no types: where the compiler needs to
//! know what rustc inferred, a node has a [`Probe`], whose answer the generated code supplies at run time.

#![expect(missing_docs, reason = "a variant or a field without text is Rust's construct of that name")]

use serde::{Deserialize, Serialize};

macro_rules! nodes {
    ($($node:item)*) => { $(#[derive(Clone, Debug, Serialize, Deserialize)] $node)* };
}
macro_rules! atoms {
    ($($atom:item)*) => { nodes! { $(#[derive(Copy, PartialEq, Eq, Hash)] $atom)* } };
}

atoms! {
    /// A question to rustc.
    pub struct Probe(pub u32);

    /// One binding. Those of a function and its closures are numbered together.
    pub struct Variable(pub u32);

    /// Something that `break`, `continue` or `return` aims at.
    pub struct Label(pub u32);

    /// A place in the source, counted from 1.
    pub struct Position {
        /// An index into [`Function::files`].
        pub file: u32,
        pub line: u32,
        pub column: u32,
    }

    /// A type that the language has built in.
    pub enum Primitive {
        Bool, Char, F32, F64, I8, I16, I32, I64, I128, Isize, U8, U16, U32, U64, U128, Usize,
        /// A `&'static str`.
        Text,
    }

    /// An arithmetic or bitwise operator.
    pub enum BinaryOp { Add, Sub, Mul, Div, Rem, BitAnd, BitOr, BitXor, Shl, Shr }

    /// A comparison.
    pub enum CompareOp { Eq, Ne, Lt, Le, Gt, Ge }

    /// `-` or `!`.
    pub enum UnaryOp { Neg, Not }

    /// Where a number's type comes from.
    pub enum NumberType {
        Suffix(Primitive),
        Probed(Probe),
        /// The cast that it stands under. A probe of its own would hide that hint from rustc.
        CastTo(Probe),
        /// The value that its pattern is matched against.
        Matched,
    }

    /// How many references a parameter's type starts with.
    pub enum Depth { Zero, Probed(Probe) }

    /// How a closure's body uses a place outside it. Later variants say more.
    #[derive(PartialOrd, Ord)]
    pub enum Usage {
        Read,
        /// It may change the place or, if that holds a reference, only what it refers to.
        ChangeWithin,
        Change,
    }
}

nodes! {
    /// A kernel or a `#[device]` function.
    pub struct Function {
        pub name: String,
        pub files: Vec<String>,
        /// Falx's own code: it panics at its caller's position, under its caller's overflow mode, and is never
        /// contracted.
        pub is_library: bool,
        /// It is a method of one of `core`'s traits.
        pub is_mirrored: bool,
        pub has_mutable_receiver: bool,
        /// For each parameter, the depth that deref coercion gives its argument.
        pub depths: Vec<Depth>,
        pub body: Body,
        /// The probes, in the order in which the generated code lists their answers.
        pub probe_order: Vec<Probe>,
    }

    /// The code of a function or a closure.
    pub struct Body {
        pub parameters: Vec<Pattern>,
        /// A labelled block if there is a `return`, which has become a `break`.
        pub value: Expr,
    }

    /// An expression and its place.
    pub struct Expr {
        pub kind: Box<ExprKind>,
        pub at: Position,
    }

    /// What an expression does.
    pub enum ExprKind {
        Literal(Literal),
        /// A value that the host computes: a `const` item or block, a const parameter or a `static`.
        Constant(Probe),
        Variable(Variable),
        /// A function used as a value.
        Function(Probe),
        Closure(Closure),
        Tuple(Vec<Expr>),
        Array(Vec<Expr>),
        /// `[value; length]`.
        Repeat(Expr, Probe),
        /// A struct or a variant.
        Construct { definition: Probe, name: Name, fields: Vec<(Member, Expr)>, rest: Option<Expr> },
        Range { start: Option<Expr>, end: Option<Expr>, inclusive: bool },
        Field(Expr, Member),
        Index { base: Expr, index: Expr, callee: Probe },
        Deref(Expr),
        Borrow { mutable: bool, place: Expr },
        /// Deref coercion, down to the probed depth.
        Coerce(Expr, Probe),
        Cast(Expr, Probe),
        Unary(UnaryOp, Probe, Expr),
        Binary(BinaryOp, Probe, Expr, Expr),
        Compare(CompareOp, Probe, Expr, Expr),
        And(Expr, Expr),
        Or(Expr, Expr),
        Assign(Expr, Expr),
        AssignOp(BinaryOp, Probe, Expr, Expr),
        Call(Probe, Vec<Expr>),
        MethodCall(Probe, Expr, Vec<Expr>),
        /// A call of a closure, or of a function that was passed as a value.
        CallValue(Expr, Vec<Expr>),
        Block(Vec<Statement>, Option<Expr>),
        Labelled(Label, Expr),
        /// `let` in a condition.
        Let(Pattern, Expr),
        If(Expr, Expr, Option<Expr>),
        Match(Expr, Vec<Arm>),
        /// `loop`, or `while` if it has a condition.
        Loop { label: Label, condition: Option<Expr>, body: Expr },
        /// The calls are `into_iter`, and the mirror's `counted_rounds`, `item_at`, `has_empty_rounds`, `next` and
        /// `next_round`.
        For { label: Label, pattern: Pattern, source: Expr, calls: [Probe; 6], body: Expr },
        Break(Label, Option<Expr>),
        Continue(Label),
        Panic(Message),
        Print(Message),
    }

    /// The last name in the path of a struct or a variant.
    #[derive(Default)]
    pub struct Name {
        pub spelling: String,
        /// The variant's index, where `use … as` may have renamed it. It is past the last if rustc cannot be asked.
        pub variant: Option<Probe>,
    }

    /// A value that is written out.
    pub enum Literal {
        Bool(bool),
        Char(char),
        Text(String),
        /// Decimal digits, with any sign, fraction and exponent.
        Number { digits: String, is_float: bool, ty: NumberType },
    }

    /// A field of a struct or a tuple.
    #[derive(PartialEq, Eq)]
    pub enum Member { Named(String), Numbered(u32) }

    /// A step of a block.
    pub enum Statement {
        Let { pattern: Pattern, value: Option<Expr>, otherwise: Option<Expr> },
        Expr(Expr),
    }

    /// One case of a `match`.
    pub struct Arm {
        pub pattern: Pattern,
        pub guard: Option<Expr>,
        pub value: Expr,
    }

    /// A closure expression.
    pub struct Closure {
        pub is_move: bool,
        pub captures: Vec<Capture>,
        pub body: Body,
    }

    /// A place outside a closure that its body uses.
    pub struct Capture {
        /// The place outside the closure: a variable, or a field of one.
        pub place: Expr,
        /// Its name inside.
        pub variable: Variable,
        pub usage: Usage,
        /// The methods called on it. One that takes `&mut self` counts as [`Usage::ChangeWithin`].
        pub methods: Vec<Probe>,
    }

    /// The text of a panic or a print.
    pub enum Message {
        Fixed(String),
        Formatted(Probe, Vec<Expr>),
    }

    /// What a value is matched against.
    pub enum Pattern {
        Wild,
        Binding { variable: Variable, mutable: bool, by_reference: bool, inner: Option<Box<Pattern>> },
        /// A literal or a constant.
        Equal(Expr),
        Range { start: Option<Expr>, end: Option<Expr>, inclusive: bool },
        Deref(Box<Pattern>),
        /// A tuple, a struct or, if the value is an enum, the named variant. `last` holds the elements after a `..`.
        Record { name: Name, fields: Vec<(Member, Pattern)>, last: Vec<Pattern> },
        Slice { first: Vec<Pattern>, rest: Option<Box<Pattern>>, last: Vec<Pattern> },
        Or(Vec<Pattern>),
    }
}

impl Function {
    /// The bytes that generated code carries. They are for this version of Falx alone.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("every tree can be written to a vector")
    }

    /// Undoes [`Self::encode`].
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}

impl Primitive {
    /// The type that Rust spells so.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "bool" => Self::Bool,
            "char" => Self::Char,
            "f32" => Self::F32,
            "f64" => Self::F64,
            "i8" => Self::I8,
            "i16" => Self::I16,
            "i32" => Self::I32,
            "i64" => Self::I64,
            "i128" => Self::I128,
            "isize" => Self::Isize,
            "u8" => Self::U8,
            "u16" => Self::U16,
            "u32" => Self::U32,
            "u64" => Self::U64,
            "u128" => Self::U128,
            "usize" => Self::Usize,
            _ => return None,
        })
    }

    /// Whether it is `f32` or `f64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether it is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::I128 | Self::Isize)
    }
}

impl Pattern {
    /// The patterns directly inside this one.
    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Wild | Self::Equal(_) | Self::Range { .. } => Vec::new(),
            Self::Binding { inner, .. } => inner.as_deref().into_iter().collect(),
            Self::Deref(inner) => vec![inner],
            Self::Record { fields, last, .. } => fields.iter().map(|(_, field)| field).chain(last).collect(),
            Self::Slice { first, rest, last } => first.iter().chain(rest.as_deref()).chain(last).collect(),
            Self::Or(cases) => cases.iter().collect(),
        }
    }

    /// Whether this pattern, or any inside it, passes the test.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    /// Whether it has a `ref mut`, so that the place that it matches must be mutable.
    pub fn borrows_mutably(&self) -> bool {
        self.any(&|it| matches!(it, Self::Binding { mutable: true, by_reference: true, .. }))
    }
}
