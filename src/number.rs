//! Traits for code that is generic in its numbers.

use core::fmt::{Debug, Display};
use core::iter::{Product, Sum};
use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign};

use crate::{DeviceType, Plain, device};

mod sealed {
    pub trait Sealed {}
}

/// A primitive integer or float. As a bound, it lets generic code on the host launch kernels that do arithmetic.
#[device(library)]
pub trait Number:
    sealed::Sealed
    + DeviceType
    + Plain
    + Debug
    + Display
    + Default
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
    + Sum
    + Product
{
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// The least finite value.
    const MIN: Self;
    /// The greatest finite value.
    const MAX: Self;

    /// `value as Self`.
    fn from_f64(value: f64) -> Self;
    /// `value as Self`.
    fn from_usize(value: usize) -> Self;
    /// `self as f64`.
    fn to_f64(self) -> f64;
    /// `self + other`, which wraps for integers.
    #[doc(hidden)]
    fn wrapping_plus(self, other: Self) -> Self;
}

macro_rules! numbers {
    (|$a:ident, $b:ident| $plus:expr => $($ty:ident)*) => {$(
        impl sealed::Sealed for $ty {}

        #[device(library)]
        #[allow(clippy::unnecessary_cast, reason = "one of the types is each cast's own")]
        impl Number for $ty {
            const ZERO: Self = 0 as $ty;
            const ONE: Self = 1 as $ty;
            const MIN: Self = $ty::MIN;
            const MAX: Self = $ty::MAX;

            #[inline]
            fn from_f64(value: f64) -> Self {
                value as $ty
            }

            #[inline]
            fn from_usize(value: usize) -> Self {
                value as $ty
            }

            #[inline]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline]
            fn wrapping_plus(self, other: Self) -> Self {
                let ($a, $b) = (self, other);
                $plus
            }
        }
    )*};
}
numbers!(|a, b| a.wrapping_add(b) => u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
numbers!(|a, b| a + b => f32 f64);

macro_rules! floats {
    (constants: $($constant:ident)*; mathematical: $($mathematical:ident)*; $($result:ty: $($name:ident($($argument:ident: $ty:ty),*))*;)*) => {
        /// `f32` or `f64`, for code that is generic in precision. Each item means what the inherent one of its name means.
        #[device(library)]
        pub trait Float: Number + Neg<Output = Self> + From<f32> {
            $(#[doc = concat!("As [`f64::", stringify!($constant), "`].")] const $constant: Self;)*
            $(#[doc = concat!("As [`core::f64::consts::", stringify!($mathematical), "`].")] const $mathematical: Self;)*
            $($(
                #[doc = concat!("As [`f64::", stringify!($name), "`].")]
                #[must_use]
                fn $name(self, $($argument: $ty),*) -> $result;
            )*)*
        }
        floats!(@for f32 $($constant)*; $($mathematical)*; $($($name($($argument: $ty),*) -> $result;)*)*);
        floats!(@for f64 $($constant)*; $($mathematical)*; $($($name($($argument: $ty),*) -> $result;)*)*);
    };
    (@for $float:ident $($constant:ident)*; $($mathematical:ident)*; $($name:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {
        #[device(library)]
        impl Float for $float {
            $(const $constant: Self = $float::$constant;)*
            $(const $mathematical: Self = core::$float::consts::$mathematical;)*
            $(#[inline] fn $name(self, $($argument: $ty),*) -> $result { $float::$name(self, $($argument),*) })*
        }
    };
}
floats! {
    constants: EPSILON INFINITY NEG_INFINITY NAN MIN_POSITIVE;
    mathematical: PI TAU E SQRT_2 LN_2 LN_10;
    Self: abs() signum() recip() sqrt() cbrt() floor() ceil() round() round_ties_even() trunc() fract() exp() exp2()
        exp_m1() ln() log2() log10() ln_1p() sin() cos() tan() asin() acos() atan() sinh() cosh() tanh() asinh() acosh()
        atanh() to_degrees() to_radians() min(other: Self) max(other: Self) clamp(min: Self, max: Self)
        copysign(sign: Self) mul_add(factor: Self, term: Self) powf(exponent: Self) powi(exponent: i32) log(base: Self)
        hypot(other: Self) atan2(x: Self) div_euclid(divisor: Self) rem_euclid(divisor: Self);
    (Self, Self): sin_cos();
    bool: is_nan() is_finite() is_infinite() is_normal() is_sign_negative() is_sign_positive();
}
