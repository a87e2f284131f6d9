//! A vendor's own instructions, as the user wrote them.

use super::Values;

/// The language of an [`Assembly`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// NVIDIA's PTX.
    Ptx,
    /// AMD's machine instructions.
    Amdgcn,
}

/// Instructions that take registers of 16, 32 or 64 bits and give at most one. They touch none of the kernel's memories.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Assembly {
    /// The language, which is the target's.
    pub dialect: Dialect,
    /// The instructions. `%0` is the first register: the result if there is one, and the operands follow.
    pub text: String,
    /// What it reads.
    pub operands: Values,
    /// Whether it must run exactly where it stands. Otherwise it has a result, which depends on the operands alone.
    pub is_volatile: bool,
}

/// A part of an assembly's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// Text for the assembler.
    Text(&'a str),
    /// `%` and a number.
    Register(usize),
}

impl Assembly {
    /// The text, cut at its registers. Any other `%`, as in `%laneid`, is text.
    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        let mut parts = self.text.split('%');
        let first = parts.next().map(Piece::Text);
        first.into_iter().chain(parts.flat_map(|part| {
            let rest = part.trim_start_matches(|it: char| it.is_ascii_digit());
            let head = match &part[..part.len() - rest.len()] {
                "" => Piece::Text("%"),
                digits => Piece::Register(digits.parse().unwrap_or(usize::MAX)),
            };
            [head, Piece::Text(rest)]
        }))
    }
}
