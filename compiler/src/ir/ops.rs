//! The arithmetic of the IR. `fold.rs` is its executable definition.

use super::Scalar;

/// An operation on one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each means what Rust's method of that name means")]
pub enum Unary {
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    SwapBytes,
    ReverseBits,
    /// Flips a float's sign bit.
    Negate,
    /// Clears a float's sign bit.
    Abs,
    Sqrt,
    /// `Sqrt` to within a few ULP, by the target's fastest means.
    ApproximateSqrt,
    Floor,
    Ceil,
    Trunc,
    RoundTiesEven,
    /// The hardware's approximation on `F32`. This and the next three stand only in `Fast` kernels, in a branch on
    /// [`Op::HasApproximations`](super::Op::HasApproximations). The angles are in radians.
    ApproximateExp2,
    ApproximateLog2,
    ApproximateSin,
    ApproximateCos,
}

/// An operation on two values of one type, giving that type unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs)]
pub enum Binary {
    /// Wraps, as do `Sub` and `Mul`.
    Add,
    Sub,
    Mul,
    SignedDiv,
    UnsignedDiv,
    SignedRem,
    UnsignedRem,
    /// Also takes `Bool`, as do `Or` and `Xor`.
    And,
    Or,
    Xor,
    /// Takes the amount modulo the width, as do the other shifts.
    Shl,
    SignedShr,
    UnsignedShr,
    SignedMin,
    UnsignedMin,
    SignedMax,
    UnsignedMax,
    SignedSaturatingAdd,
    UnsignedSaturatingAdd,
    SignedSaturatingSub,
    UnsignedSaturatingSub,
    FloatAdd,
    FloatSub,
    FloatMul,
    FloatDiv,
    /// `FloatDiv` to within a few ULP, by the target's fastest means.
    ApproximateDiv,
    /// Gives the other operand if one is NaN, and either zero for a pair of zeros, as does `FloatMax`.
    FloatMin,
    FloatMax,
}

/// A question about two values of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs)]
pub enum Compare {
    /// Also takes `Bool`, as do `NotEqual` and the unsigned orderings.
    Equal,
    NotEqual,
    SignedLess,
    SignedLessOrEqual,
    UnsignedLess,
    UnsignedLessOrEqual,
    /// False for NaN, as are the float orderings.
    FloatEqual,
    FloatLess,
    FloatLessOrEqual,
    /// Whether the exact product does not fit. Takes at most 64 bits, as does the unsigned form.
    SignedMulOverflows,
    UnsignedMulOverflows,
}

/// A conversion. None between integers and floats takes or gives `I128`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs)]
pub enum Cast {
    /// To a narrower integer other than `Bool`.
    Truncate,
    /// From `Bool` or a narrower integer.
    ZeroExtend,
    SignExtend,
    SignedToFloat,
    UnsignedToFloat,
    /// Rounds toward zero, saturates, and gives 0 for NaN, as does the unsigned form.
    FloatToSigned,
    FloatToUnsigned,
    /// Between `F32` and `F64`.
    FloatToFloat,
    /// Between an integer and the float of its width.
    Bits,
    /// From IEEE binary16, held in an `I16`, to `F32`.
    HalfToFloat,
    /// From `F32` to IEEE binary16, held in an `I16`.
    FloatToHalf,
}

impl Unary {
    /// Whether it is defined on a type.
    pub fn takes(self, ty: Scalar) -> bool {
        use Unary::*;
        match self {
            CountOnes | LeadingZeros | TrailingZeros | SwapBytes | ReverseBits => ty.is_integer(),
            Negate | Abs | Sqrt | ApproximateSqrt | Floor | Ceil | Trunc | RoundTiesEven => ty.is_float(),
            ApproximateExp2 | ApproximateLog2 | ApproximateSin | ApproximateCos => ty == Scalar::F32,
        }
    }
}

impl Binary {
    /// Whether it is defined on a type.
    pub fn takes(self, ty: Scalar) -> bool {
        use Binary::*;
        match self {
            And | Or | Xor => !ty.is_float(),
            FloatAdd | FloatSub | FloatMul | FloatDiv | ApproximateDiv | FloatMin | FloatMax => ty.is_float(),
            _ => ty.is_integer(),
        }
    }
}

impl Compare {
    /// Whether it is defined on a type.
    pub fn takes(self, ty: Scalar) -> bool {
        use Compare::*;
        match self {
            Equal | NotEqual | UnsignedLess | UnsignedLessOrEqual => !ty.is_float(),
            SignedLess | SignedLessOrEqual => ty.is_integer(),
            FloatEqual | FloatLess | FloatLessOrEqual => ty.is_float(),
            SignedMulOverflows | UnsignedMulOverflows => ty.is_integer() && ty != Scalar::I128,
        }
    }
}

impl Cast {
    /// Whether it is defined between two types.
    pub fn takes(self, from: Scalar, to: Scalar) -> bool {
        use Cast::*;
        let converts =
            |integer: Scalar, float: Scalar| integer.is_integer() && integer != Scalar::I128 && float.is_float();
        match self {
            Truncate => from.is_integer() && to.is_integer() && to.bits() < from.bits(),
            ZeroExtend | SignExtend => !from.is_float() && to.is_integer() && to.bits() > from.bits(),
            SignedToFloat | UnsignedToFloat => converts(from, to),
            FloatToSigned | FloatToUnsigned => converts(to, from),
            FloatToFloat => from.is_float() && to.is_float() && from != to,
            Bits => from != to && from.to_integer() == to.to_integer(),
            HalfToFloat => (from, to) == (Scalar::I16, Scalar::F32),
            FloatToHalf => (from, to) == (Scalar::F32, Scalar::I16),
        }
    }
}
