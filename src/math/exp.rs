//! Exponentials. Each writes its argument as n ln 2 + r, approximates e^r, and scales by 2^n.

use super::pair::Pair;
use super::real::{Real, at_most, polynomial, power_of_two, round_product};
use crate::{DeviceType, device};

#[device(library)]
#[inline]
pub(crate) fn exp<T: Real>(x: T) -> T {
    let (power, n) = exp_unscaled(x);
    scale(power, n, x, T::LN_2[0])
}

/// e^`x`, where that is known to be a normal number.
#[device(library)]
#[inline]
pub(super) fn exp_in_range<T: Real>(x: T) -> T {
    let (power, n) = exp_unscaled(x);
    power.add_to_exponent(n)
}

#[device(library)]
#[inline]
fn exp_unscaled<T: Real>(x: T) -> (T, i32) {
    let (multiple, n) = round_product(x, T::LOG2_E[0]);
    let r = multiple.mul_add(-T::LN_2[1], multiple.mul_add(-T::LN_2[0], x));
    (polynomial(r, T::EXP).mul_add(r, T::ONE), n)
}

#[device(library)]
#[inline]
pub(crate) fn exp2<T: Real>(x: T) -> T {
    let (multiple, n) = round_product(x, T::ONE);
    let r = x - multiple;
    scale(polynomial(r, T::EXP2).mul_add(r, T::ONE), n, x, T::ONE)
}

/// Gives `power * 2^n` for an exponential of `x` that doubles with each `step` of it, and `power` from 1/2 to 2.
///
/// Far out of range `power` and `n` mean nothing, and `x` decides.
#[device(library)]
#[inline]
pub(super) fn scale<T: Real>(power: T, n: i32, x: T, step: T) -> T {
    if x.abs() < step * T::from_i32(T::MAX_EXPONENT - 2) {
        power.add_to_exponent(n)
    } else if x.abs() > step * T::from_i32(T::MAX_EXPONENT + 2 * T::FRACTION_BITS) {
        if x > T::ZERO { T::INFINITY } else { T::ZERO }
    } else {
        scale_gradually(power, n)
    }
}

/// `x * 2^n`, in two steps so that it may overflow or be subnormal.
#[device(library)]
#[inline]
pub(super) fn scale_gradually<T: Real>(x: T, n: i32) -> T {
    let half = n >> 1;
    x * power_of_two(half) * power_of_two(n.wrapping_sub(half))
}

#[device(library)]
#[inline]
pub(crate) fn exp_m1<T: Real>(x: T) -> T {
    let floor = -T::from_i32(T::FRACTION_BITS);
    let clamped = if x < floor { floor } else { at_most(x, T::LN_2[0] * T::from_i32(T::MAX_EXPONENT + 1) + T::TINY) };
    let Expansion { n, r, even, odd } = expand(Pair::new(clamped, -T::ZERO));
    // Half the result, because 2^n itself may overflow.
    let half_scale = power_of_two::<T>(n.wrapping_sub(1));
    let half = half_scale.mul_add(even + odd, half_scale.mul_add(r, half_scale - T::HALF));
    if x.abs() < T::TINY * T::TINY { x } else { half + half }
}

/// An exponential as `2^n * (1 + r + even + odd)`, good to a fraction of an ULP.
///
/// That of the negated argument is `2^-n * (1 - r + even - odd)`.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Expansion<T> {
    pub n: i32,
    pub r: T,
    pub even: T,
    pub odd: T,
}

#[device(library)]
impl<T: Real> Expansion<T> {
    /// The factor beside 2^n.
    #[inline]
    pub fn unscaled(self) -> Pair<T> {
        let head = Pair::ordered_sum(T::ONE, self.r);
        Pair::new(head.high, self.even + (self.odd + head.low))
    }
}

#[device(library)]
#[inline]
pub(super) fn expand<T: Real>(x: Pair<T>) -> Expansion<T> {
    let (multiple, n) = round_product(x.high, T::LOG2_E[0]);
    let exact = multiple.mul_add(-T::LN_2[0], x.high);
    let rest = multiple.mul_add(-T::LN_2[1], x.low);
    let r = exact + rest;
    let square = r * r;
    let odd = (r * square).mul_add(polynomial(square, T::SINH), rest);
    Expansion { n, r: exact, even: square * polynomial(square, T::COSH), odd }
}
