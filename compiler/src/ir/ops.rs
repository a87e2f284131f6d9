//! The arithmetic of the IR. `fold.rs` is its executable definition.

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
