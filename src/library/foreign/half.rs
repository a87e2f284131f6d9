//! The `half` crate's `f16` and `bf16`. A device holds each as a record of its bits, and computes in `f32`.

use core::cmp::Ordering;

use half::{bf16, f16};

use crate::library::intrinsics::{float_to_half, half_to_float, represent};
use crate::{DeviceType, device};

const SIGN: u16 = 1 << 15;

/// Conversions to and from the bits of a format.
#[device(model)]
pub trait Half: Copy + DeviceType {
    const INFINITY_BITS: u16;
    const ONE_BITS: u16;

    fn widen(bits: u16) -> f32;
    fn narrow(value: f32) -> u16;
    fn narrow_f64(value: f64) -> u16;
}

#[device(model)]
impl Half for f16 {
    const INFINITY_BITS: u16 = f16::INFINITY.to_bits();
    const ONE_BITS: u16 = f16::ONE.to_bits();

    fn widen(bits: u16) -> f32 {
        half_to_float(bits)
    }
    fn narrow(value: f32) -> u16 {
        float_to_half(value)
    }

    /// Rounds twice, as `half` does on a host with F16C.
    fn narrow_f64(value: f64) -> u16 {
        float_to_half(value as f32)
    }
}

#[device(model)]
impl Half for bf16 {
    const INFINITY_BITS: u16 = bf16::INFINITY.to_bits();
    const ONE_BITS: u16 = bf16::ONE.to_bits();

    fn widen(bits: u16) -> f32 {
        f32::from_bits(u32::from(bits) << 16)
    }

    fn narrow(value: f32) -> u16 {
        let bits = value.to_bits();
        // Just under half a unit, and the rest of that half if the last bit kept is odd.
        let rounded = bits.wrapping_add(0x7fff).wrapping_add(bits >> 16 & 1);
        ((if value.is_nan() { bits | f32::NAN.to_bits() } else { rounded }) >> 16) as u16
    }

    /// `half` ignores the low word and rounds the rest once. Rounding to an odd `f32` first leaves that result alone.
    fn narrow_f64(value: f64) -> u16 {
        let kept = f64::from_bits(value.to_bits() >> 32 << 32);
        let nearest = kept as f32;
        let toward_zero = nearest.to_bits().wrapping_sub(u32::from(f64::from(nearest).abs() > kept.abs()));
        let odd = f32::from_bits(toward_zero | u32::from(f64::from(nearest) != kept));
        Self::narrow(if value.is_nan() { value as f32 } else { odd })
    }
}

impl<T: Half> HalfMethods<T> for T {}

#[device(model)]
pub trait HalfMethods<T: Half>: Sized {
    fn to_bits(self: (u16,)) -> u16 {
        self.0
    }
    fn from_bits(bits: u16) -> T {
        represent((bits,))
    }
    fn to_f32(self: T) -> f32 {
        T::widen(self.to_bits())
    }
    fn to_f64(self: T) -> f64 {
        f64::from(self.to_f32())
    }
    fn from_f32(value: f32) -> T {
        T::from_bits(T::narrow(value))
    }
    fn from_f64(value: f64) -> T {
        T::from_bits(T::narrow_f64(value))
    }
    fn to_f32_const(self: T) -> f32 {
        self.to_f32()
    }
    fn from_f32_const(value: f32) -> T {
        T::from_f32(value)
    }

    fn is_nan(self: T) -> bool {
        self.to_bits() & !SIGN > T::INFINITY_BITS
    }
    fn is_infinite(self: T) -> bool {
        self.to_bits() & !SIGN == T::INFINITY_BITS
    }
    fn is_finite(self: T) -> bool {
        self.to_bits() & !SIGN < T::INFINITY_BITS
    }
    fn is_normal(self: T) -> bool {
        self.is_finite() && self.to_bits() & T::INFINITY_BITS != 0
    }
    fn is_sign_negative(self: T) -> bool {
        self.to_bits() >= SIGN
    }
    fn is_sign_positive(self: T) -> bool {
        self.to_bits() < SIGN
    }

    fn copysign(self: T, sign: T) -> T {
        T::from_bits(self.to_bits() & !SIGN | sign.to_bits() & SIGN)
    }
    fn signum(self: T) -> T {
        if self.is_nan() { self } else { T::from_bits(T::ONE_BITS).copysign(self) }
    }
    fn min(self: T, other: T) -> T {
        if other.to_f32() < self.to_f32() || self.is_nan() { other } else { self }
    }
    fn max(self: T, other: T) -> T {
        if other.to_f32() > self.to_f32() || self.is_nan() { other } else { self }
    }

    fn clamp(self: T, min: T, max: T) -> T {
        assert!(min.to_f32() <= max.to_f32(), "assertion failed: min <= max");
        if self.is_nan() { self } else { self.max(min).min(max) }
    }

    fn total_cmp(self: &T, other: &T) -> Ordering {
        let rank = |x: T| if x.is_sign_negative() { !x.to_bits() } else { x.to_bits() | SIGN };
        rank(*self).cmp(&rank(*other))
    }
}

macro_rules! through_f32 {
    ($($name:ident $operator:tt)*) => {$(
        #[device(model)]
        fn $name<T: Half>(a: T, b: T) -> T {
            T::from_f32(a.to_f32() $operator b.to_f32())
        }
    )*};
}
through_f32!(add + sub - mul * div / rem %);

macro_rules! halves {
    ($($ty:ident)*) => {$(
        arithmetic!([] $ty, $ty = add, sub, mul, div, rem);
        halves!(@either [] $ty, $ty);
        halves!(@either ['a] $ty, &'a $ty);
        halves!(@from $ty: u8 i8);

        #[device(model)]
        impl PartialEq for $ty {
            fn eq(&self, other: &Self) -> bool { self.to_f32() == other.to_f32() }
        }

        #[device(model)]
        impl PartialOrd for $ty {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> { self.to_f32().partial_cmp(&other.to_f32()) }
            fn lt(&self, other: &Self) -> bool { self.to_f32() < other.to_f32() }
            fn le(&self, other: &Self) -> bool { self.to_f32() <= other.to_f32() }
            fn gt(&self, other: &Self) -> bool { self.to_f32() > other.to_f32() }
            fn ge(&self, other: &Self) -> bool { self.to_f32() >= other.to_f32() }
        }

        #[device(model)]
        impl From<$ty> for f32 {
            fn from(value: $ty) -> f32 { value.to_f32() }
        }

        #[device(model)]
        impl From<$ty> for f64 {
            fn from(value: $ty) -> f64 { value.to_f64() }
        }
    )*};
    (@from $ty:ident: $($byte:ident)*) => {$(
        #[device(model)]
        impl From<$byte> for $ty {
            fn from(value: $byte) -> $ty { $ty::from_f32(f32::from(value)) }
        }
    )*};
    (@either [$($lifetime:lifetime)?] $ty:ident, $item:ty) => {
        #[device(model)]
        impl<$($lifetime)?> Neg for $item {
            fn neg(self) -> $ty { $ty::from_bits(self.to_bits() ^ SIGN) }
        }

        #[device(model)]
        impl<$($lifetime)?> Sum<$item> for $ty {
            fn sum<I: Iterator<Item = $item>>(items: I) -> Self {
                $ty::from_f32(items.map(|item| item.to_f32()).sum())
            }
        }

        #[device(model)]
        impl<$($lifetime)?> Product<$item> for $ty {
            fn product<I: Iterator<Item = $item>>(items: I) -> Self {
                $ty::from_f32(items.map(|item| item.to_f32()).product())
            }
        }
    };
}
halves!(f16 bf16);
