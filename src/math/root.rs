//! The cube root and the hypotenuse.

use super::pair::Pair;
use super::real::{Real, decompose, is_finite, polynomial, power_of_two, round_product};
use crate::device;

/// Estimates the reciprocal root, which gives both the root and the slope for one Newton step, with no division.
#[device(library)]
#[inline]
pub(crate) fn cbrt<T: Real>(x: T) -> T {
    let third = T::TWO_THIRDS[0] * T::HALF;
    let (mantissa, exponent) = decompose(x.abs());
    let (multiple, n) = round_product(exponent, third);
    let left_over = multiple.mul_add(T::from_i32(-3), exponent);
    let (reduced, adjustment) = if left_over > T::ZERO {
        (mantissa * T::TWO, T::FRAC_1_CBRT_2)
    } else if left_over < T::ZERO {
        (mantissa * T::HALF, T::CBRT_2)
    } else {
        (mantissa, T::ONE)
    };
    let reciprocal = polynomial(mantissa - T::ONE, T::INVERSE_CBRT) * adjustment;
    let reciprocal_square = reciprocal * reciprocal;
    let estimate = reduced * reciprocal_square;
    let square = Pair::product(estimate, estimate);
    let residual = (-estimate).mul_add(square.low, (-estimate).mul_add(square.high, reduced));
    let root = residual.mul_add(reciprocal_square * third, estimate);
    if is_finite(exponent) { root.add_to_exponent(n).copysign(x) } else { x }
}

#[device(library)]
#[inline]
pub(crate) fn hypot<T: Real>(x: T, y: T) -> T {
    let (large, small) = if x.abs() > y.abs() { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // Either shift leaves the larger square, and all of the smaller that counts, in the normal range.
    let (limit, shift) = (T::MAX_EXPONENT / 3, T::MAX_EXPONENT * 3 / 4);
    let (factor, inverse) = if large > power_of_two(limit) {
        (power_of_two::<T>(-shift), power_of_two(shift))
    } else if large < power_of_two(-limit) {
        (power_of_two(shift), power_of_two(-shift))
    } else {
        (T::ONE, T::ONE)
    };
    let (a, b) = (large * factor, small * factor);
    let length = a.mul_add(a, b * b).sqrt() * inverse;
    // An infinite side wins even over NaN.
    if large == T::INFINITY || small == T::INFINITY { T::INFINITY } else { length }
}
