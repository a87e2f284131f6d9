//! The error function and its complement.

use super::exp::{exp_in_range, expand, scale_gradually};
use super::pair::Pair;
use super::real::{Real, at_most, polynomial};
use crate::device;

#[device(library)]
#[inline]
pub(super) fn erf<T: Real>(x: T) -> T {
    let a = at_most(x.abs(), T::ERF_END);
    let magnitude = if a >= T::ONE {
        T::ONE - exp_in_range(polynomial(a - T::ONE, T::ERF_FAR))
    } else {
        a.mul_add(polynomial(a * a, T::ERF_NEAR), a)
    };
    magnitude.copysign(x)
}

#[device(library)]
#[inline]
pub(super) fn erfc<T: Real>(x: T) -> T {
    let a = at_most(x.abs(), T::ERFC_END);
    if a < T::HALF {
        let head = Pair::ordered_sum(T::ONE, -x);
        return head.high + (-x).mul_add(polynomial(x * x, T::ERF_NEAR), head.low);
    }
    let excess = polynomial((a - T::ERFC_CENTRE) / (a + T::ERFC_CENTRE), T::ERFC);
    let ratio = Pair::ordered_sum(T::ONE, excess).over(Pair::ordered_sum(a + a, T::ONE));
    let gaussian = expand(Pair::product(a, -a));
    let tail = scale_gradually(gaussian.unscaled().normalized().times(ratio).rounded(), gaussian.n);
    if x < T::ZERO { T::TWO - tail } else { tail }
}
