//! What lowering supplies. The types here are loose; callers keep to those that the IR's operations take.

use falx_compiler::ir::{Binary, Unary};
use falx_compiler::source::{BinaryOp, Callee, Intrinsic, Operator, UnaryOp};

use crate::device;

pub const IDENTITY: Callee = Callee::Intrinsic(Intrinsic::Identity);

macro_rules! intrinsics {
    ($($(#[$doc:meta])* fn $name:ident[$($generics:tt)*]($($argument:ident: $ty:ty),*) -> $result:ty = $intrinsic:expr;)*) => {$(
        $(#[$doc])*
        #[device(model)]
        pub fn $name<$($generics)*>($($argument: $ty),*) -> $result {
            built_in!(Callee::Intrinsic($intrinsic))
        }
    )*};
}
intrinsics! {
    /// Gives a value the type that it represents.
    fn represent[A, B](value: A) -> B = Intrinsic::Identity;
    fn undefined[T]() -> T = Intrinsic::Undefined;
    fn convert[A, B](value: A, like: B) -> B = Intrinsic::Convert;
    fn reinterpret[A, B](value: A, like: B) -> B = Intrinsic::Reinterpret;
    fn mul_add[T](a: T, b: T, c: T) -> T = Intrinsic::MulAdd;
    fn half_to_float[](bits: u16) -> f32 = Intrinsic::HalfToFloat;
    fn float_to_half[](value: f32) -> u16 = Intrinsic::FloatToHalf;
    fn approximates[]() -> bool = Intrinsic::Approximates;
    fn length[T](slice: &[T]) -> usize = Intrinsic::Length;
    fn element[T](slice: &[T], index: usize) -> &T = Intrinsic::Element;
    fn subslice[T](slice: &[T], start: usize, length: usize) -> &[T] = Intrinsic::Subslice;
}

/// Rust's `-`, which checks for overflow as the caller does, on any integer.
#[device(model)]
pub fn negate<T>(value: T) -> T {
    built_in!(Callee::Operator(Operator::Unary(UnaryOp::Neg)))
}

macro_rules! families {
    (
        unary: $($unary:ident $unary_op:ident),*;
        binary: $($binary:ident $signed:ident $other:ident),*;
        overflows: $($overflows:ident $operator:ident),*;
    ) => {
        intrinsics! {
            $(fn $unary[T](a: T) -> T = Intrinsic::Unary(Unary::$unary_op);)*
            $(fn $binary[T](a: T, b: T) -> T = Intrinsic::Binary(Binary::$signed, Binary::$other);)*
            $(fn $overflows[T](a: T, b: T) -> bool = Intrinsic::Overflows(BinaryOp::$operator);)*
        }
    };
}
families! {
    unary: count_ones CountOnes, leading_zeros LeadingZeros, trailing_zeros TrailingZeros, swap_bytes SwapBytes,
        reverse_bits ReverseBits, abs Abs, sqrt Sqrt, floor Floor, ceil Ceil, trunc Trunc, round_ties_even RoundTiesEven,
        approximate_exp2 ApproximateExp2, approximate_log2 ApproximateLog2, approximate_sin ApproximateSin,
        approximate_cos ApproximateCos, approximate_sqrt ApproximateSqrt;
    binary: wrapping_add Add Add, wrapping_sub Sub Sub, wrapping_mul Mul Mul, wrapping_shl Shl Shl,
        wrapping_shr SignedShr UnsignedShr, logical_shr UnsignedShr UnsignedShr, integer_min SignedMin UnsignedMin,
        integer_max SignedMax UnsignedMax, saturating_add SignedSaturatingAdd UnsignedSaturatingAdd,
        saturating_sub SignedSaturatingSub UnsignedSaturatingSub, float_min FloatMin FloatMin, float_max FloatMax FloatMax,
        approximate_div ApproximateDiv ApproximateDiv;
    overflows: add_overflows Add, sub_overflows Sub, mul_overflows Mul, div_overflows Div;
}
