//! Constants.

use crate::types::{Head, PARAMETER, Ty, tuple};
use crate::writer::Writer;

const CHARACTERS: [&str; 7] = [r"'\0'", "'0'", "'a'", "'z'", "'é'", r"'\u{e000}'", r"'\u{10ffff}'"];
const DECIMALS: [&str; 10] = ["0.0", "1.0", "2.0", "0.5", "0.1", "2.5", "255.5", "1e-3", "3e9", "16777217.0"];
const FLOAT_CONSTANTS: [&str; 7] = ["NAN", "INFINITY", "NEG_INFINITY", "MAX", "MIN", "MIN_POSITIVE", "EPSILON"];

impl Writer<'_> {
    /// An expression whose type needs no context. Unless the type is generic, a reference to it is `'static`.
    pub fn literal(&mut self, ty: &Ty) -> String {
        self.build(ty, Self::literal)
    }

    /// A constant, but for its fields and elements, which `part` writes.
    pub fn build(&mut self, ty: &Ty, part: fn(&mut Self, &Ty) -> String) -> String {
        let parts = |this: &mut Self, types: &[Ty]| types.iter().map(|ty| part(this, ty)).collect::<Vec<_>>();
        match (&ty.head, ty.name()) {
            (Head::Tuple, _) => tuple(&parts(self, &ty.parts)),
            (Head::Array, _) if ty.length() == 0 || ty.length() > 5 || self.random.u8(..4) == 0 => {
                format!("[{}; {}]", part(self, &ty.parts[0]), ty.length())
            }
            (Head::Array, _) => format!("[{}]", parts(self, &vec![ty.parts[0].clone(); ty.length()]).join(", ")),
            (Head::Reference, _) => format!("(&{})", self.literal(&ty.parts[0])),
            (Head::Slice, _) => {
                let array = Ty::array(ty.parts[0].clone(), self.random.usize(..5));
                format!("{}.as_slice()", self.literal(&array))
            }
            (_, PARAMETER) => format!("{PARAMETER}::default()"),
            (_, "Complex") => {
                let [re, im] = [(); 2].map(|()| part(self, &ty.parts[0]));
                format!("(Complex {{ re: {re}, im: {im} }})")
            }
            _ if ty.suits('H') => {
                let names = [&FLOAT_CONSTANTS[..], &["ONE", "NEG_ZERO", "PI", "LN_2", "NEG_ONE"]].concat();
                format!("{ty}::{}", self.pick(&names))
            }
            _ if ty.is_integer() && self.random.u8(..8) == 0 => format!("{ty}::{}", self.pick(&["MIN", "MAX"])),
            _ if ty.is_float() && self.random.u8(..8) == 0 => format!("{ty}::{}", self.pick(&FLOAT_CONSTANTS)),
            _ if ty.is_integer() || ty.is_float() => match self.bare_literal(ty) {
                digits if digits.starts_with('-') => format!("({digits}_{ty})"),
                digits => format!("{digits}_{ty}"),
            },
            _ if ty.is_primitive() => self.bare_literal(ty),
            _ => {
                let mut form = self.pick(&self.family.forms(ty));
                if !ty.parts.is_empty() {
                    form.path += &ty.to_string().replacen(ty.name(), "::", 1);
                }
                let text = form.with(parts(self, &form.fields));
                if form.has_names { format!("({text})") } else { text }
            }
        }
    }

    /// A primitive with no suffix.
    pub fn bare_literal(&mut self, ty: &Ty) -> String {
        let sign = if (ty.is_signed() || ty.is_float()) && self.random.u8(..3) == 0 { "-" } else { "" };
        match ty.name() {
            "bool" => self.random.bool().to_string(),
            "char" => self.pick(&CHARACTERS).to_owned(),
            _ if ty.is_float() => format!("{sign}{}", self.pick(&DECIMALS)),
            name => {
                let bits = name[1..].parse().unwrap_or(64) - u32::from(ty.is_signed());
                match self.random.u8(..8) {
                    0 => format!("{sign}{:#x}", self.random.u128(..) >> (128 - bits)),
                    1 => format!("{sign}{}", (1u128 << self.random.u32(..bits)) - self.random.u128(..2)),
                    _ => format!("{sign}{}", self.random.u8(..10)),
                }
            }
        }
    }

    /// A pattern for some values of a primitive.
    pub fn primitive_pattern(&mut self, ty: &Ty) -> String {
        let (low, high) = match ty.name() {
            "bool" => return self.bare_literal(ty),
            "char" => (self.pick(&CHARACTERS[..3]).to_owned(), self.pick(&CHARACTERS[3..]).to_owned()),
            _ => {
                let low = self.random.i8(if ty.is_signed() || ty.is_float() { -5..5 } else { 0..5 });
                let (high, fraction) = (low + self.random.i8(1..100), if ty.is_float() { ".0" } else { "" });
                (format!("{low}{fraction}"), format!("{high}{fraction}"))
            }
        };
        match self.random.u8(..7) {
            0 => self.bare_literal(ty),
            1 => format!("({low}..={high})"),
            2 => format!("({low}..{high})"),
            3 => format!("(..={low})"),
            4 => format!("({high}..)"),
            5 => format!("({low}..={ty}::MAX)"),
            _ => low,
        }
    }
}
