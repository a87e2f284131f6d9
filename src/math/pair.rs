//! Double-word arithmetic, for the steps at which one rounding would cost too much.

use super::real::Real;
use crate::{DeviceType, device};

/// The unevaluated sum of a number and a much smaller one.
///
/// Products and quotients leave `high` as plain arithmetic gives it, so it is right even when an infinity has made
/// `low` NaN.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Pair<T> {
    pub high: T,
    pub low: T,
}

#[device(library)]
impl<T: Real> Pair<T> {
    #[inline]
    pub fn new(high: T, low: T) -> Self {
        Self { high, low }
    }

    /// The exact sum (Knuth's two-sum).
    #[inline]
    pub fn sum(a: T, b: T) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self::new(high, (a - (high - from_b)) + (b - from_b))
    }

    /// The exact sum, where `large` is zero or its exponent is at least that of `small` (Dekker's two-sum).
    #[inline]
    pub fn ordered_sum(large: T, small: T) -> Self {
        let high = large + small;
        Self::new(high, small - (high - large))
    }

    /// The exact product.
    #[inline]
    pub fn product(a: T, b: T) -> Self {
        let high = a * b;
        Self::new(high, a.mul_add(b, -high))
    }

    #[inline]
    pub fn rounded(self) -> T {
        self.high + self.low
    }

    /// The same value, with `low` at most half an ULP of `high`.
    #[inline]
    pub fn normalized(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    #[inline]
    pub fn plus(self, term: T) -> Self {
        let sum = Self::sum(self.high, term);
        Self::new(sum.high, sum.low + self.low)
    }

    /// The sum, under the condition of [`Self::ordered_sum`].
    #[inline]
    pub fn plus_smaller(self, small: Self) -> Self {
        let sum = Self::ordered_sum(self.high, small.high);
        Self::new(sum.high, sum.low + (self.low + small.low))
    }

    #[inline]
    pub fn scaled(self, factor: T) -> Self {
        let product = Self::product(self.high, factor);
        Self::new(product.high, self.low.mul_add(factor, product.low))
    }

    #[inline]
    pub fn times(self, factor: Self) -> Self {
        let product = self.scaled(factor.high);
        Self::new(product.high, self.high.mul_add(factor.low, product.low))
    }

    #[inline]
    pub fn over(self, divisor: Self) -> Self {
        let reciprocal = T::ONE / divisor.high;
        let high = self.high * reciprocal;
        let remainder = (-high).mul_add(divisor.low, (-high).mul_add(divisor.high, self.high) + self.low);
        Self::new(high, remainder * reciprocal)
    }

    #[inline]
    pub fn sqrt(self) -> Self {
        let high = self.high.sqrt();
        let remainder = (-high).mul_add(high, self.high) + self.low;
        Self::new(high, remainder / (high + high).max(T::MIN_POSITIVE))
    }
}
