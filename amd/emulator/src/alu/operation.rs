//! What the tables are made of.
//!
//! While an instruction works on them, all integers are extended to `i64` and all floats to `f64`. So one entry serves
//! each width, and writing the result wraps or rounds it. Rounding twice does no harm to a sum, product, quotient or
//! root.

use crate::wave::Lanes;

/// How an instruction reads or writes an operand, with its bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Unsigned(u32),
    Signed(u32),
    Float(u32),
    /// A lane's bit of a mask, or the scalar condition code.
    Flag,
}

pub const U32: Type = Type::Unsigned(32);
pub const I32: Type = Type::Signed(32);

impl Type {
    /// Reads a mnemonic's `u32`, `b64`, `f16` and so on.
    pub fn parse(word: &str) -> Option<Self> {
        let (kind, bits) = word.split_at_checked(1)?;
        let bits = bits.parse().ok()?;
        match kind {
            "u" | "b" => Some(Self::Unsigned(bits)),
            "i" => Some(Self::Signed(bits)),
            "f" => Some(Self::Float(bits)),
            _ => None,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Unsigned(bits) | Self::Signed(bits) | Self::Float(bits) => bits,
            Self::Flag => 1,
        }
    }
}

/// What an entry's closure takes or gives.
pub trait Lane: Copy {
    fn from_lane(lane: i64) -> Self;
    fn to_lane(self) -> i64;
}

impl Lane for i64 {
    fn from_lane(lane: i64) -> Self {
        lane
    }

    fn to_lane(self) -> i64 {
        self
    }
}

impl Lane for f64 {
    fn from_lane(lane: i64) -> Self {
        Self::from_bits(lane as u64)
    }

    fn to_lane(self) -> i64 {
        self.to_bits() as i64
    }
}

impl Lane for bool {
    fn from_lane(lane: i64) -> Self {
        lane != 0
    }

    fn to_lane(self) -> i64 {
        self.into()
    }
}

/// Fills as many lanes as it is given room for.
pub type Function = Box<dyn Fn(&[Lanes; 4], &mut [i64]) + Send>;

pub struct Operation {
    pub inputs: Vec<Type>,
    /// A value, and perhaps a flag.
    pub results: Vec<(Type, Function)>,
    /// Whether an integer result stops at its type's limits.
    pub saturates: bool,
}

impl Operation {
    /// An operation whose inputs and result all have one type.
    pub fn new<A: Lane, R: Lane, const N: usize>(ty: Type, each: impl Fn([A; N]) -> R + Send + 'static) -> Self {
        Self { inputs: vec![ty; N], results: vec![(ty, function(each))], saturates: false }
    }

    /// Changes the type of one input.
    pub fn taking(mut self, position: usize, ty: Type) -> Self {
        self.inputs[position] = ty;
        self
    }

    pub fn giving(mut self, ty: Type) -> Self {
        self.results[0].0 = ty;
        self
    }

    pub fn with_flag<A: Lane, const N: usize>(mut self, each: impl Fn([A; N]) -> bool + Send + 'static) -> Self {
        self.results.push((Type::Flag, function(each)));
        self
    }
}

fn function<A: Lane, R: Lane, const N: usize>(each: impl Fn([A; N]) -> R + Send + 'static) -> Function {
    Box::new(move |inputs, results| {
        for (lane, result) in results.iter_mut().enumerate().take(64) {
            *result = each(std::array::from_fn(|position| A::from_lane(inputs[position][lane]))).to_lane();
        }
    })
}

/// An operation on integers of one type.
pub fn integers<const N: usize>(ty: Type, each: impl Fn([i64; N]) -> i64 + Send + 'static) -> Operation {
    Operation::new(ty, each)
}

/// An operation on floats of one type.
pub fn floats<const N: usize>(ty: Type, each: impl Fn([f64; N]) -> f64 + Send + 'static) -> Operation {
    Operation::new(ty, each)
}

/// The low `bits` bits.
pub fn ones(bits: u32) -> i64 {
    u64::MAX.checked_shr(64 - bits.min(64)).unwrap_or(0) as i64
}

/// The low `bits` bits of a value, extended with their sign or with zeros.
#[inline]
pub fn extend(value: i64, bits: u32, is_signed: bool) -> i64 {
    let sign = if is_signed && bits > 0 { 1 << (bits - 1) } else { 0 };
    ((value & ones(bits)) ^ sign).wrapping_sub(sign)
}
