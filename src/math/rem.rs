//! The exact remainder, by long division with digits nearly as wide as the significand.

use super::real::{Real, decompose, is_finite, power_of_two};
use crate::device;

#[device(library)]
#[inline]
pub(crate) fn rem<T: Real>(x: T, y: T) -> T {
    let divisor = y.abs();
    let pattern = decompose(divisor).0 * power_of_two(2 - T::FRACTION_BITS);
    let mut rest = if is_finite(x) && divisor > T::ZERO { x.abs() } else { T::NAN };
    while rest >= divisor {
        // The divisor times a power of two, large enough for the quotient's integer part to be representable.
        let step = divisor.max(pattern * power_of_two(rest.exponent_over(T::ONE)));
        // Rounding can only make the quotient one too large. Either way the difference is exact.
        let difference = (-(rest / step).trunc()).mul_add(step, rest);
        rest = if difference < T::ZERO { difference + step } else { difference };
    }
    rest.copysign(x)
}
