//! The inherent methods of all integers.

use core::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use super::bytes::Bytes;
use super::intrinsics::{self as raw, convert};
use crate::generated::gate::Inherent;
use crate::{Number, device};

#[device(library)]
pub trait Integer:
    Number
    + Ord
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    type Signed: Signed;
    type Unsigned: Unsigned;
    type Bytes: Bytes;
    const BITS: u32;
    const TEN: Self;
}

pub trait Signed: Integer {}
pub trait Unsigned: Integer {}

macro_rules! integers {
    ($($signed:ident $unsigned:ident,)*) => {$(
        integers!($signed: $signed $unsigned);
        integers!($unsigned: $signed $unsigned);
        impl Signed for $signed {}
        impl Unsigned for $unsigned {}
    )*};
    ($ty:ident: $signed:ident $unsigned:ident) => {
        #[device(library)]
        impl Integer for $ty {
            type Signed = $signed;
            type Unsigned = $unsigned;
            type Bytes = [u8; size_of::<$ty>()];
            const BITS: u32 = $ty::BITS;
            const TEN: Self = 10;
        }
        sums!($ty: 0, 1);
    };
}

/// Implements `Sum` and `Product`, of values and of references, from these starts.
macro_rules! sums {
    ([$($lifetime:lifetime)?] $ty:ty, $item:ty: $zero:expr, $one:expr) => {
        #[device(model)]
        impl<$($lifetime)?> Sum<$item> for $ty {
            fn sum<I: Iterator<Item = $item>>(items: I) -> Self {
                items.fold($zero, |sum: Self, item| sum + item)
            }
        }

        #[device(model)]
        impl<$($lifetime)?> Product<$item> for $ty {
            fn product<I: Iterator<Item = $item>>(items: I) -> Self {
                items.fold($one, |product: Self, item| product * item)
            }
        }
    };
    ($ty:ty: $zero:expr, $one:expr) => {
        sums!([] $ty, $ty: $zero, $one);
        sums!(['a] $ty, &'a $ty: $zero, $one);
    };
}
integers!(i8 u8, i16 u16, i32 u32, i64 u64, i128 u128, isize usize,);
sums!(f32: -0.0, 1.0);
sums!(f64: -0.0, 1.0);

impl<T: Integer> IntegerMethods<T> for T {}
impl<T: Integer> IntegerMethods<T> for Inherent<T> {}
impl<T: Integer> IntegerMethods<T> for Inherent<&T> {}

/// The value, unless it overflowed.
#[device(model)]
pub(super) fn checked<T>((value, overflowed): (T, bool)) -> Option<T> {
    if overflowed { None } else { Some(value) }
}

#[device(model)]
fn count<T: Integer>(bits: T) -> u32 {
    convert(bits, 0u32)
}

/// `high - low`, which is not negative.
#[device(model)]
pub(super) fn distance<T: Integer>(low: T, high: T) -> T::Unsigned {
    convert(high.wrapping_sub(low), <T::Unsigned>::ZERO)
}

#[device(model)]
pub(super) fn sign<T: Integer>(value: T) -> T {
    convert(value > T::ZERO, value).wrapping_sub(convert(value < T::ZERO, value))
}

#[device(model)]
pub(super) fn magnitude<T: Integer>(value: T) -> T {
    if value < T::ZERO { value.wrapping_neg() } else { value }
}

#[device(model)]
pub trait IntegerMethods<T: Integer>: Sized {
    fn count_ones(self: T) -> u32 {
        count(raw::count_ones(self))
    }
    fn count_zeros(self: T) -> u32 {
        (!self).count_ones()
    }
    fn leading_zeros(self: T) -> u32 {
        count(raw::leading_zeros(self))
    }
    fn trailing_zeros(self: T) -> u32 {
        count(raw::trailing_zeros(self))
    }
    fn leading_ones(self: T) -> u32 {
        (!self).leading_zeros()
    }
    fn trailing_ones(self: T) -> u32 {
        (!self).trailing_zeros()
    }
    fn swap_bytes(self: T) -> T {
        raw::swap_bytes(self)
    }
    fn reverse_bits(self: T) -> T {
        raw::reverse_bits(self)
    }
    fn rotate_left(self: T, n: u32) -> T {
        self.wrapping_shl(n) | raw::logical_shr(self, convert(n.wrapping_neg(), self))
    }
    fn rotate_right(self: T, n: u32) -> T {
        self.rotate_left(n.wrapping_neg())
    }

    // Every device is little-endian.
    fn to_le_bytes(self: T) -> T::Bytes {
        <T::Bytes>::split(self)
    }
    fn to_be_bytes(self: T) -> T::Bytes {
        self.swap_bytes().to_le_bytes()
    }
    fn to_ne_bytes(self: T) -> T::Bytes {
        self.to_le_bytes()
    }
    fn from_le_bytes(bytes: T::Bytes) -> T {
        bytes.join()
    }
    fn from_be_bytes(bytes: T::Bytes) -> T {
        bytes.join::<T>().swap_bytes()
    }
    fn from_ne_bytes(bytes: T::Bytes) -> T {
        bytes.join()
    }

    fn wrapping_add(self: T, other: T) -> T {
        raw::wrapping_add(self, other)
    }
    fn wrapping_sub(self: T, other: T) -> T {
        raw::wrapping_sub(self, other)
    }
    fn wrapping_mul(self: T, other: T) -> T {
        raw::wrapping_mul(self, other)
    }
    fn wrapping_div(self: T, other: T) -> T {
        if raw::div_overflows(self, other) { self } else { self / other }
    }
    fn wrapping_rem(self: T, other: T) -> T {
        if raw::div_overflows(self, other) { T::ZERO } else { self % other }
    }
    fn wrapping_neg(self: T) -> T {
        raw::wrapping_sub(T::ZERO, self)
    }
    fn wrapping_shl(self: T, n: u32) -> T {
        raw::wrapping_shl(self, convert(n, self))
    }
    fn wrapping_shr(self: T, n: u32) -> T {
        raw::wrapping_shr(self, convert(n, self))
    }
    fn wrapping_pow(self: T, exponent: u32) -> T {
        self.overflowing_pow(exponent).0
    }
    fn unbounded_shl(self: T, n: u32) -> T {
        self.checked_shl(n).unwrap_or(T::ZERO)
    }
    fn unbounded_shr(self: T, n: u32) -> T {
        self.checked_shr(n).unwrap_or(if self < T::ZERO { !T::ZERO } else { T::ZERO })
    }

    fn overflowing_add(self: T, other: T) -> (T, bool) {
        (self.wrapping_add(other), raw::add_overflows(self, other))
    }
    fn overflowing_sub(self: T, other: T) -> (T, bool) {
        (self.wrapping_sub(other), raw::sub_overflows(self, other))
    }
    fn overflowing_mul(self: T, other: T) -> (T, bool) {
        (self.wrapping_mul(other), raw::mul_overflows(self, other))
    }
    fn overflowing_neg(self: T) -> (T, bool) {
        T::ZERO.overflowing_sub(self)
    }
    fn overflowing_shl(self: T, n: u32) -> (T, bool) {
        (self.wrapping_shl(n), n >= T::BITS)
    }
    fn overflowing_shr(self: T, n: u32) -> (T, bool) {
        (self.wrapping_shr(n), n >= T::BITS)
    }
    fn overflowing_pow(self: T, exponent: u32) -> (T, bool) {
        let mut overflowed = false;
        let power = power(self, exponent, T::ONE, |a, b| {
            overflowed |= raw::mul_overflows(a, b);
            raw::wrapping_mul(a, b)
        });
        (power, overflowed)
    }

    fn checked_add(self: T, other: T) -> Option<T> {
        checked(self.overflowing_add(other))
    }
    fn checked_sub(self: T, other: T) -> Option<T> {
        checked(self.overflowing_sub(other))
    }
    fn checked_mul(self: T, other: T) -> Option<T> {
        checked(self.overflowing_mul(other))
    }
    fn checked_neg(self: T) -> Option<T> {
        checked(self.overflowing_neg())
    }
    fn checked_pow(self: T, exponent: u32) -> Option<T> {
        checked(self.overflowing_pow(exponent))
    }
    fn checked_shl(self: T, n: u32) -> Option<T> {
        checked(self.overflowing_shl(n))
    }
    fn checked_shr(self: T, n: u32) -> Option<T> {
        checked(self.overflowing_shr(n))
    }
    fn checked_div(self: T, other: T) -> Option<T> {
        if other == T::ZERO || raw::div_overflows(self, other) { None } else { Some(self / other) }
    }
    fn checked_rem(self: T, other: T) -> Option<T> {
        if other == T::ZERO || raw::div_overflows(self, other) { None } else { Some(self % other) }
    }
    fn checked_div_euclid(self: T, other: T) -> Option<T> {
        self.checked_div(other).map(|_| self.div_euclid(other))
    }
    fn checked_rem_euclid(self: T, other: T) -> Option<T> {
        self.checked_rem(other).map(|_| self.rem_euclid(other))
    }
    fn checked_ilog2(self: T) -> Option<u32> {
        (self > T::ZERO).then(|| self.ilog2())
    }
    fn checked_ilog10(self: T) -> Option<u32> {
        (self > T::ZERO).then(|| self.ilog10())
    }

    fn saturating_add(self: T, other: T) -> T {
        raw::saturating_add(self, other)
    }
    fn saturating_sub(self: T, other: T) -> T {
        raw::saturating_sub(self, other)
    }
    fn saturating_mul(self: T, other: T) -> T {
        self.checked_mul(other).unwrap_or(if (self < T::ZERO) == (other < T::ZERO) { T::MAX } else { T::MIN })
    }
    fn saturating_div(self: T, other: T) -> T {
        if raw::div_overflows(self, other) { T::MAX } else { self / other }
    }
    fn saturating_pow(self: T, exponent: u32) -> T {
        self.checked_pow(exponent).unwrap_or(if self < T::ZERO && exponent & 1 == 1 { T::MIN } else { T::MAX })
    }

    fn pow(self: T, exponent: u32) -> T {
        power(self, exponent, T::ONE, |a, b| a * b)
    }
    fn abs_diff(self: T, other: T) -> T::Unsigned {
        distance(self.min(other), self.max(other))
    }

    fn div_euclid(self: T, other: T) -> T {
        let quotient = self / other;
        if self % other < T::ZERO { quotient.wrapping_sub(sign(other)) } else { quotient }
    }

    fn rem_euclid(self: T, other: T) -> T {
        let rest = self % other;
        if rest < T::ZERO { rest.wrapping_add(magnitude(other)) } else { rest }
    }

    /// Rounds toward zero.
    fn midpoint(self: T, other: T) -> T {
        let floor = (self & other).wrapping_add((self ^ other).wrapping_shr(1));
        if floor < T::ZERO { floor.wrapping_add((self ^ other) & T::ONE) } else { floor }
    }

    fn ilog2(self: T) -> u32 {
        assert!(self > T::ZERO, "argument of integer logarithm must be positive");
        T::BITS.wrapping_sub(1).wrapping_sub(self.leading_zeros())
    }

    fn ilog10(self: T) -> u32 {
        self.ilog(T::TEN)
    }

    fn ilog(self: T, base: T) -> u32 {
        assert!(base > T::ONE, "base of integer logarithm must be at least 2");
        assert!(self > T::ZERO, "argument of integer logarithm must be positive");
        let (mut rest, mut digits) = (self, 0u32);
        while rest >= base {
            (rest, digits) = (rest / base, digits.wrapping_add(1));
        }
        digits
    }

    /// Finds one bit of the root in each round, as in long division.
    fn isqrt(self: T) -> T {
        assert!(self >= T::ZERO, "argument of integer square root cannot be negative");
        let (mut rest, mut root) = (self, T::ZERO);
        let mut bit = T::ONE.wrapping_shl((self | T::ONE).ilog2() & !1);
        while bit != T::ZERO {
            let trial = root.wrapping_add(bit);
            root = root.wrapping_shr(1);
            if rest >= trial {
                (rest, root) = (rest.wrapping_sub(trial), root.wrapping_add(bit));
            }
            bit = bit.wrapping_shr(2);
        }
        root
    }
}

/// Squares and multiplies from the low bit up, as `core` does, and makes no product that the result does not need.
#[device(model)]
pub(super) fn power<T: Copy>(mut base: T, mut exponent: u32, one: T, mut multiply: impl FnMut(T, T) -> T) -> T {
    let mut power = one;
    loop {
        if exponent & 1 == 1 {
            power = multiply(power, base);
        }
        exponent >>= 1;
        if exponent == 0 {
            return power;
        }
        base = multiply(base, base);
    }
}
