//! The inherent methods of only signed, or only unsigned, integers. On the others these names belong to users' traits.

use super::integer::{Integer, Signed, Unsigned, checked, magnitude, sign};
use super::intrinsics::{self as raw, convert};
use crate::generated::gate::Inherent;
use crate::{Number, device};

impl<T: Signed> SignedMethods<T> for T {}
impl<T: Signed> SignedMethods<T> for Inherent<T> {}
impl<T: Signed> SignedMethods<T> for Inherent<&T> {}

#[device(model)]
pub trait SignedMethods<T: Signed>: Sized {
    fn abs(self: T) -> T {
        if self < T::ZERO { raw::negate(self) } else { self }
    }
    fn cast_unsigned(self: T) -> T::Unsigned {
        convert(self, <T::Unsigned>::ZERO)
    }
    fn checked_abs(self: T) -> Option<T> {
        if self < T::ZERO { self.checked_neg() } else { Some(self) }
    }
    fn checked_add_unsigned(self: T, other: T::Unsigned) -> Option<T> {
        Some(self.wrapping_add_unsigned(other)).filter(|sum| *sum >= self)
    }
    fn is_negative(self: T) -> bool {
        self < T::ZERO
    }
    fn is_positive(self: T) -> bool {
        self > T::ZERO
    }
    fn saturating_abs(self: T) -> T {
        if self < T::ZERO { self.saturating_neg() } else { self }
    }
    fn saturating_add_unsigned(self: T, other: T::Unsigned) -> T {
        self.checked_add_unsigned(other).unwrap_or(T::MAX)
    }
    fn saturating_neg(self: T) -> T {
        raw::saturating_sub(T::ZERO, self)
    }
    fn signum(self: T) -> T {
        sign(self)
    }
    fn unsigned_abs(self: T) -> T::Unsigned {
        self.wrapping_abs().cast_unsigned()
    }
    fn wrapping_abs(self: T) -> T {
        magnitude(self)
    }
    fn wrapping_add_unsigned(self: T, other: T::Unsigned) -> T {
        self.wrapping_add(convert(other, self))
    }
}

impl<T: Unsigned> UnsignedMethods<T> for T {}
impl<T: Unsigned> UnsignedMethods<T> for Inherent<T> {}
impl<T: Unsigned> UnsignedMethods<T> for Inherent<&T> {}

#[device(model)]
fn below_next_power_of_two<T: Integer>(value: T) -> T {
    if value <= T::ONE { T::ZERO } else { T::MAX.wrapping_shr(value.wrapping_sub(T::ONE).leading_zeros()) }
}

#[device(model)]
pub trait UnsignedMethods<T: Unsigned>: Sized {
    fn borrowing_sub(self: T, other: T, borrow: bool) -> (T, bool) {
        let (difference, first) = self.overflowing_sub(other);
        let (difference, second) = difference.overflowing_sub(convert(borrow, self));
        (difference, first | second)
    }
    fn carrying_add(self: T, other: T, carry: bool) -> (T, bool) {
        let (sum, first) = self.overflowing_add(other);
        let (sum, second) = sum.overflowing_add(convert(carry, self));
        (sum, first | second)
    }
    fn cast_signed(self: T) -> T::Signed {
        convert(self, <T::Signed>::ZERO)
    }
    fn checked_add_signed(self: T, other: T::Signed) -> Option<T> {
        let sum = self.wrapping_add_signed(other);
        checked((sum, (sum < self) != other.is_negative()))
    }
    fn checked_next_multiple_of(self: T, other: T) -> Option<T> {
        let rest = self.checked_rem(other)?;
        if rest == T::ZERO { Some(self) } else { self.checked_add(other.wrapping_sub(rest)) }
    }
    fn checked_next_power_of_two(self: T) -> Option<T> {
        below_next_power_of_two(self).checked_add(T::ONE)
    }
    fn div_ceil(self: T, other: T) -> T {
        (self / other).wrapping_add(convert(self % other > T::ZERO, self))
    }
    fn is_multiple_of(self: T, other: T) -> bool {
        (if other == T::ZERO { self } else { self % other }) == T::ZERO
    }
    fn is_power_of_two(self: T) -> bool {
        self.count_ones() == 1
    }
    fn next_multiple_of(self: T, other: T) -> T {
        let rest = self % other;
        if rest == T::ZERO { self } else { self + other.wrapping_sub(rest) }
    }
    fn next_power_of_two(self: T) -> T {
        below_next_power_of_two(self) + T::ONE
    }
    fn saturating_add_signed(self: T, other: T::Signed) -> T {
        self.checked_add_signed(other).unwrap_or(if other.is_negative() { T::MIN } else { T::MAX })
    }
    fn wrapping_add_signed(self: T, other: T::Signed) -> T {
        self.wrapping_add(convert(other, self))
    }
}
