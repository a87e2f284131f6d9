//! What the algorithms need of a float type, and the small steps that they share.

use core::ops::{Add, Div, Mul, Neg, Sub};

use super::coefficients::Coefficients;
use crate::device;

/// `f32` or `f64`. Items named as in `std` mean the same.
#[device(library)]
pub trait Real:
    Coefficients
    + Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const ZERO: Self;
    const HALF: Self;
    const ONE: Self;
    const TWO: Self;
    const INFINITY: Self;
    const NAN: Self;
    const MIN_POSITIVE: Self;
    /// The number of stored bits of the significand.
    const FRACTION_BITS: i32;
    /// The exponent of the greatest power of two.
    const MAX_EXPONENT: i32;
    /// Adding this rounds a small number to an integer, which then stands in the sum's low bits.
    const ROUNDER: Self;
    /// Below this, a square is lost beside 1.
    const TINY: Self;

    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn trunc(self) -> Self;
    fn max(self, other: Self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn from_i32(value: i32) -> Self;
    fn from_i64(value: i64) -> Self;
    fn to_i64(self) -> i64;
    /// The bits, zero-extended.
    fn bits(self) -> u64;
    /// Multiplies by 2^`n`, if both `self` and the result are normal.
    fn add_to_exponent(self, n: i32) -> Self;
    /// The n that puts a positive normal `self / 2^n` in `floor..2 * floor`.
    fn exponent_over(self, floor: Self) -> i32;
}

macro_rules! impl_real {
    ($float:ident, $unsigned:ident, $signed:ident) => {
        #[device(library)]
        impl Real for $float {
            const ZERO: Self = 0.0;
            const HALF: Self = 0.5;
            const ONE: Self = 1.0;
            const TWO: Self = 2.0;
            const INFINITY: Self = $float::INFINITY;
            const NAN: Self = $float::NAN;
            const MIN_POSITIVE: Self = $float::MIN_POSITIVE;
            const FRACTION_BITS: i32 = $float::MANTISSA_DIGITS as i32 - 1;
            const MAX_EXPONENT: i32 = $float::MAX_EXP - 1;
            const ROUNDER: Self = 1.5 / $float::EPSILON;
            const TINY: Self = 1.0 / (1u32 << $float::MANTISSA_DIGITS.div_ceil(2)) as $float;

            #[inline]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                $float::mul_add(self, factor, term)
            }

            #[inline]
            fn abs(self) -> Self {
                $float::abs(self)
            }

            #[inline]
            fn sqrt(self) -> Self {
                $float::sqrt(self)
            }

            #[inline]
            fn trunc(self) -> Self {
                $float::trunc(self)
            }

            #[inline]
            fn max(self, other: Self) -> Self {
                $float::max(self, other)
            }

            #[inline]
            fn copysign(self, sign: Self) -> Self {
                $float::copysign(self, sign)
            }

            #[inline]
            fn from_i32(value: i32) -> Self {
                value as $float
            }

            #[inline]
            fn from_i64(value: i64) -> Self {
                value as $float
            }

            #[inline]
            fn to_i64(self) -> i64 {
                self as i64
            }

            #[inline]
            fn bits(self) -> u64 {
                self.to_bits() as u64
            }

            #[inline]
            fn add_to_exponent(self, n: i32) -> Self {
                $float::from_bits(self.to_bits().wrapping_add((n as $unsigned) << Self::FRACTION_BITS))
            }

            #[inline]
            fn exponent_over(self, floor: Self) -> i32 {
                (self.to_bits().wrapping_sub(floor.to_bits()) as $signed >> Self::FRACTION_BITS) as i32
            }
        }
    };
}
impl_real!(f32, u32, i32);
impl_real!(f64, u64, i64);

/// Evaluates a polynomial, highest power first, by Horner's rule.
#[device(library)]
#[inline]
pub(super) fn polynomial<T: Real>(x: T, coefficients: &[T]) -> T {
    let mut sum = coefficients[0];
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// The integer nearest to `x * factor`, as a float and as its low bits. The product must be far below `ROUNDER`.
#[device(library)]
#[inline]
pub(super) fn round_product<T: Real>(x: T, factor: T) -> (T, i32) {
    let shifted = x.mul_add(factor, T::ROUNDER);
    (shifted - T::ROUNDER, shifted.bits().wrapping_sub(T::ROUNDER.bits()) as i32)
}

/// 2^`n`, for a normal result.
#[device(library)]
#[inline]
pub(crate) fn power_of_two<T: Real>(n: i32) -> T {
    T::ONE.add_to_exponent(n)
}

/// The lesser of `x` and `limit`, but NaN if `x` is.
#[device(library)]
#[inline]
pub(super) fn at_most<T: Real>(x: T, limit: T) -> T {
    if x > limit { limit } else { x }
}

#[device(library)]
#[inline]
pub(super) fn negate_if<T: Real>(condition: bool, x: T) -> T {
    if condition { -x } else { x }
}

#[device(library)]
#[inline]
pub(super) fn is_sign_negative<T: Real>(x: T) -> bool {
    x.bits() & (-T::ZERO).bits() != 0
}

#[device(library)]
#[inline]
pub(super) fn is_finite<T: Real>(x: T) -> bool {
    x.abs() < T::INFINITY
}

/// Gives `(m, e)` such that `x = m * 2^e`, with `m` from 1/√2 to √2.
///
/// Where `x` is not positive and finite, `e` is its logarithm (infinite or NaN) and `m` is still in that range, so a
/// logarithm built from the two needs no special cases.
#[device(library)]
#[inline]
pub(super) fn decompose<T: Real>(x: T) -> (T, T) {
    let (normal, offset) = if x >= T::MIN_POSITIVE && x < T::INFINITY {
        (x, -T::ZERO)
    } else if x > T::ZERO && x < T::INFINITY {
        (x * power_of_two(T::FRACTION_BITS), -T::from_i32(T::FRACTION_BITS))
    } else if x == T::ZERO {
        (x, -T::INFINITY)
    } else {
        (x, if x < T::ZERO { T::NAN } else { x })
    };
    let exponent = normal.exponent_over(T::FRAC_1_SQRT_2);
    (normal.add_to_exponent(exponent.wrapping_neg()), T::from_i32(exponent) + offset)
}
