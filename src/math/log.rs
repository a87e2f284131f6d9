//! Logarithms. Each writes its argument as (1 + f) 2^e and approximates ln(1 + f).

use super::pair::Pair;
use super::real::{Real, decompose, is_finite, polynomial, power_of_two, round_product};
use crate::device;

#[device(library)]
#[inline]
pub(crate) fn ln<T: Real>(x: T) -> T {
    let (mantissa, exponent) = decompose(x);
    let f = mantissa - T::ONE;
    exponent.mul_add(T::LN_2[0], (f * f).mul_add(polynomial(f, T::LN), f))
}

#[device(library)]
#[inline]
pub(crate) fn log2<T: Real>(x: T) -> T {
    let (mantissa, exponent) = decompose(x);
    exponent + scaled_ln(mantissa, T::LOG2_E)
}

#[device(library)]
#[inline]
pub(crate) fn log10<T: Real>(x: T) -> T {
    let (mantissa, exponent) = decompose(x);
    exponent.mul_add(T::LOG10_2[0], exponent.mul_add(T::LOG10_2[1], scaled_ln(mantissa, T::LOG10_E)))
}

/// `factor * ln(mantissa)`, with no rounding of the logarithm in between.
#[device(library)]
#[inline]
fn scaled_ln<T: Real>(mantissa: T, factor: [T; 2]) -> T {
    let f = mantissa - T::ONE;
    f.mul_add(factor[0], f * (f * factor[0]).mul_add(polynomial(f, T::LN), factor[1]))
}

#[device(library)]
#[inline]
pub(crate) fn log<T: Real>(x: T, base: T) -> T {
    let quotient = precise_ln(x).over(precise_ln(base));
    if quotient.high != T::ZERO && is_finite(quotient.high) { quotient.rounded() } else { quotient.high }
}

#[device(library)]
#[inline]
pub(crate) fn ln_1p<T: Real>(x: T) -> T {
    let result = ln_of_pair(Pair::sum(T::ONE, x), T::ZERO);
    if x == T::ZERO { x } else { result }
}

/// `ln(x * 2^doublings)`, for `x` not near the subnormals.
#[device(library)]
#[inline]
pub(super) fn ln_of_pair<T: Real>(x: Pair<T>, doublings: T) -> T {
    let (mantissa, exponent) = decompose(x.high);
    let f = mantissa - T::ONE;
    let square = f * f;
    // The low part adds low / high, and needs few digits: (1 - f)(1 + f²) stands for 1 / (1 + f).
    let low = x.low * power_of_two(round_product(exponent, -T::ONE).1) * (T::ONE - f);
    let correction = if exponent.abs() < T::from_i32(T::MAX_EXPONENT) { low.mul_add(square, low) } else { T::ZERO };
    (exponent + doublings).mul_add(T::LN_2[0], f + square.mul_add(polynomial(f, T::LN), correction))
}

/// The natural logarithm, with as many extra bits as a power magnifies: about the width of the exponent field.
#[device(library)]
#[inline]
pub(super) fn precise_ln<T: Real>(x: T) -> Pair<T> {
    let (mantissa, exponent) = decompose(x);
    let f = mantissa - T::ONE;
    let s = Pair::new(f, -T::ZERO).over(Pair::ordered_sum(T::TWO, f));
    let square = s.times(s);
    let rounded_square = square.rounded();
    let beyond_cube = rounded_square.mul_add(polynomial(rounded_square, T::ATANH), T::TWO_THIRDS[1]);
    let tail = square.times(s).times(Pair::ordered_sum(T::TWO_THIRDS[0], beyond_cube));
    let of_mantissa = Pair::new(s.high + s.high, s.low + s.low).plus_smaller(tail);
    let sum = Pair::new(T::LN_2[0], T::LN_2[1]).scaled(exponent).plus_smaller(of_mantissa).normalized();
    Pair::new(if is_finite(exponent) { sum.high } else { exponent }, sum.low)
}
