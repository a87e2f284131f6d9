//! The hyperbolic functions and their inverses.

use super::exp::{Expansion, exp_in_range, expand};
use super::log::ln_of_pair;
use super::pair::Pair;
use super::real::{Real, at_most, polynomial, power_of_two};
use crate::device;

#[device(library)]
#[inline]
pub(crate) fn sinh<T: Real>(x: T) -> T {
    odd_result(x, mean_of_exponentials(x.abs(), -T::ONE))
}

#[device(library)]
#[inline]
pub(crate) fn cosh<T: Real>(x: T) -> T {
    mean_of_exponentials(x.abs(), T::ONE)
}

/// `(e^a + sign * e^-a) / 2`. One expansion gives both exponentials, so there is no division.
#[device(library)]
#[inline]
fn mean_of_exponentials<T: Real>(a: T, sign: T) -> T {
    let overflowing = T::LN_2[0] * T::from_i32(T::MAX_EXPONENT + 2) + T::TINY;
    let Expansion { n, r, even, odd } = expand(Pair::new(at_most(a, overflowing), -T::ZERO));
    // Half the result, because 2^(n - 1) may overflow.
    let rising = power_of_two::<T>(n.wrapping_sub(2));
    let falling = sign * power_of_two((-2i32).wrapping_sub(n.min(T::FRACTION_BITS)));
    let (of_even, of_odd) = (Pair::ordered_sum(rising, falling), rising - falling);
    (of_odd.mul_add(r, of_even.high) + of_even.high.mul_add(even, of_odd.mul_add(odd, of_even.low))) * T::TWO
}

#[device(library)]
#[inline]
pub(crate) fn tanh<T: Real>(x: T) -> T {
    let a = at_most(x.abs(), T::from_i32(T::FRACTION_BITS));
    let magnitude = if a >= T::TANH_END {
        T::ONE - T::TWO / (exp_in_range(a + a) + T::ONE)
    } else {
        let square = a * a;
        (a * square).mul_add(polynomial(square, T::TANH), a)
    };
    magnitude.copysign(x)
}

#[device(library)]
#[inline]
pub(crate) fn asinh<T: Real>(x: T) -> T {
    odd_result(x, ln_of_sum_with_root(x.abs(), T::ONE))
}

#[device(library)]
#[inline]
pub(crate) fn acosh<T: Real>(x: T) -> T {
    let result = ln_of_sum_with_root(x, -T::ONE);
    if x < T::ONE { T::NAN } else { result }
}

/// `ln(a + √(a² + offset))`, for an offset of 1 or -1.
#[device(library)]
#[inline]
fn ln_of_sum_with_root<T: Real>(a: T, offset: T) -> T {
    let sum = Pair::product(a, a).plus(offset).normalized().sqrt().plus(a);
    // For large `a` the sum is 2a, and the square may have overflowed.
    let (argument, doublings) = if a > T::ONE / T::TINY { (Pair::new(a, T::ZERO), T::ONE) } else { (sum, T::ZERO) };
    ln_of_pair(argument, doublings)
}

#[device(library)]
#[inline]
pub(crate) fn atanh<T: Real>(x: T) -> T {
    let a = x.abs();
    let ratio = Pair::ordered_sum(T::ONE, a).over(Pair::ordered_sum(T::ONE, -a));
    odd_result(x, ln_of_pair(ratio, T::ZERO) * T::HALF)
}

/// The value at `x` of an odd function with slope 1 at zero, given its value at `|x|` unless that is tiny.
#[device(library)]
#[inline]
fn odd_result<T: Real>(x: T, magnitude: T) -> T {
    if x.abs() < T::TINY { x } else { magnitude.copysign(x) }
}
