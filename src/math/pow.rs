//! Powers, as e^(y ln x) with the exponent in double-word precision.

use super::exp::{expand, scale};
use super::log::precise_ln;
use super::real::{Real, is_finite, is_sign_negative, negate_if};
use crate::device;

#[device(library)]
#[inline]
pub(crate) fn powf<T: Real>(x: T, y: T) -> T {
    let exponent = precise_ln(x.abs()).scaled(y);
    let expansion = expand(exponent);
    let magnitude = scale(expansion.unscaled().rounded(), expansion.n, exponent.high, T::LN_2[0]);
    // These are the cases in which the exponent may be zero times infinity, or NaN that does not count.
    let is_one = y == T::ZERO || x == T::ONE || (x == -T::ONE && y.abs() == T::INFINITY);
    if is_one {
        T::ONE
    } else if !is_sign_negative(x) {
        magnitude
    } else if is_integer(y) {
        negate_if(!is_integer(y * T::HALF), magnitude)
    } else if x < T::ZERO && is_finite(x) {
        T::NAN
    } else {
        magnitude
    }
}

/// Infinities count as integers.
#[device(library)]
#[inline]
fn is_integer<T: Real>(x: T) -> bool {
    x.trunc() == x
}
