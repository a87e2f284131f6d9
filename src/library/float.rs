//! The inherent methods of floats.

use core::cmp::Ordering;
use core::fmt::Debug;
use core::ops::Rem;

use super::integer::{Integer, power};
use super::intrinsics::{self as raw, convert, reinterpret};
use crate::generated::gate::Inherent;
use crate::math::real::Real;
use crate::math::{exp, hyperbolic, inverse_trig, log, pow, root, trig};
use crate::{Number, device};

#[device(library)]
pub trait Ieee: Real + Debug + Rem<Output = Self> {
    type Bits: Integer;
    /// The greatest number below one half.
    const ALMOST_HALF: Self;
    const HALF_OF_MAX: Self;
    const DEGREES_IN_RADIAN: Self;
    const RADIANS_IN_DEGREE: Self;
}

macro_rules! floats {
    ($($ty:ident $bits:ident),*) => {$(
        #[device(library)]
        impl Ieee for $ty {
            type Bits = $bits;
            const ALMOST_HALF: Self = (0.5 as $ty).next_down();
            const HALF_OF_MAX: Self = $ty::MAX / 2.0;
            const DEGREES_IN_RADIAN: Self = (1.0 as $ty).to_degrees();
            const RADIANS_IN_DEGREE: Self = (1.0 as $ty).to_radians();
        }
    )*};
}
floats!(f32 u32, f64 u64);

type BytesOf<T> = <<T as Ieee>::Bits as Integer>::Bytes;

impl<T: Ieee> FloatMethods<T> for T {}
impl<T: Ieee> FloatMethods<T> for Inherent<T> {}
impl<T: Ieee> FloatMethods<T> for Inherent<&T> {}

/// Whether to use the hardware's approximations, which exist for `f32` alone.
#[device(model)]
fn is_fast<T: Ieee>() -> bool {
    <T::Bits>::BITS == 32 && raw::approximates()
}

#[device(model)]
fn sign_bit<T: Ieee>() -> T::Bits {
    (-T::ZERO).to_bits()
}

#[device(model)]
pub trait FloatMethods<T: Ieee>: Sized {
    fn to_bits(self: T) -> T::Bits {
        reinterpret(self, <T::Bits>::ZERO)
    }
    fn from_bits(bits: T::Bits) -> T {
        reinterpret(bits, T::ZERO)
    }
    fn to_le_bytes(self: T) -> BytesOf<T> {
        self.to_bits().to_le_bytes()
    }
    fn from_le_bytes(bytes: BytesOf<T>) -> T {
        reinterpret(<T::Bits>::from_le_bytes(bytes), T::ZERO)
    }
    fn to_be_bytes(self: T) -> BytesOf<T> {
        self.to_bits().to_be_bytes()
    }
    fn from_be_bytes(bytes: BytesOf<T>) -> T {
        reinterpret(<T::Bits>::from_be_bytes(bytes), T::ZERO)
    }
    fn to_ne_bytes(self: T) -> BytesOf<T> {
        self.to_bits().to_ne_bytes()
    }
    fn from_ne_bytes(bytes: BytesOf<T>) -> T {
        reinterpret(<T::Bits>::from_ne_bytes(bytes), T::ZERO)
    }

    fn abs(self: T) -> T {
        raw::abs(self)
    }
    fn sqrt(self: T) -> T {
        if is_fast::<T>() { raw::approximate_sqrt(self) } else { raw::sqrt(self) }
    }
    fn floor(self: T) -> T {
        raw::floor(self)
    }
    fn ceil(self: T) -> T {
        raw::ceil(self)
    }
    fn trunc(self: T) -> T {
        raw::trunc(self)
    }
    fn round_ties_even(self: T) -> T {
        raw::round_ties_even(self)
    }
    fn round(self: T) -> T {
        (self + T::ALMOST_HALF.copysign(self)).trunc()
    }
    fn fract(self: T) -> T {
        self - self.trunc()
    }
    fn recip(self: T) -> T {
        if is_fast::<T>() { raw::approximate_div(T::ONE, self) } else { T::ONE / self }
    }
    fn min(self: T, other: T) -> T {
        raw::float_min(self, other)
    }
    fn max(self: T, other: T) -> T {
        raw::float_max(self, other)
    }
    fn mul_add(self: T, factor: T, term: T) -> T {
        raw::mul_add(self, factor, term)
    }
    fn copysign(self: T, sign: T) -> T {
        reinterpret(self.abs().to_bits() | (sign.to_bits() & sign_bit::<T>()), self)
    }
    fn signum(self: T) -> T {
        if self.is_nan() { T::NAN } else { T::ONE.copysign(self) }
    }
    fn to_degrees(self: T) -> T {
        self * T::DEGREES_IN_RADIAN
    }
    fn to_radians(self: T) -> T {
        self * T::RADIANS_IN_DEGREE
    }

    fn is_nan(self: T) -> bool {
        self != self
    }
    fn is_finite(self: T) -> bool {
        self.abs() < T::INFINITY
    }
    fn is_infinite(self: T) -> bool {
        self.abs() == T::INFINITY
    }
    fn is_normal(self: T) -> bool {
        self.abs() >= T::MIN_POSITIVE && self.is_finite()
    }
    fn is_subnormal(self: T) -> bool {
        self.abs() < T::MIN_POSITIVE && self != T::ZERO
    }
    fn is_sign_negative(self: T) -> bool {
        self.to_bits() >= sign_bit::<T>()
    }
    fn is_sign_positive(self: T) -> bool {
        !self.is_sign_negative()
    }

    fn clamp(self: T, min: T, max: T) -> T {
        assert!(min <= max, "min > max, or either was NaN. min = {min:?}, max = {max:?}");
        let raised = if self < min { min } else { self };
        if raised > max { max } else { raised }
    }

    fn next_up(self: T) -> T {
        let (bits, one) = ((self + T::ZERO).to_bits(), <T::Bits>::ONE);
        let next = if self < T::ZERO { bits.wrapping_sub(one) } else { bits.wrapping_add(one) };
        if self < T::INFINITY { reinterpret(next, self) } else { self }
    }
    fn next_down(self: T) -> T {
        -(-self).next_up()
    }

    /// Halves first only where the sum could overflow, which keeps the last bit of tiny numbers.
    fn midpoint(self: T, other: T) -> T {
        let half = convert(0.5f32, self);
        if self.abs().max(other.abs()) <= T::HALF_OF_MAX { (self + other) * half } else { self * half + other * half }
    }

    fn total_cmp(self: &T, other: &T) -> Ordering {
        let rank = |x: T| if x.is_sign_negative() { !x.to_bits() } else { x.to_bits() | sign_bit::<T>() };
        rank(*self).cmp(&rank(*other))
    }

    fn div_euclid(self: T, divisor: T) -> T {
        let quotient = (self / divisor).trunc();
        if self % divisor < T::ZERO { quotient - T::ONE.copysign(divisor) } else { quotient }
    }

    fn rem_euclid(self: T, divisor: T) -> T {
        let rest = self % divisor;
        if rest < T::ZERO { rest + divisor.abs() } else { rest }
    }

    fn powi(self: T, exponent: i32) -> T {
        let magnitude = power(self, exponent.unsigned_abs(), T::ONE, |a, b| a * b);
        if exponent < 0 { magnitude.recip() } else { magnitude }
    }

    fn exp(self: T) -> T {
        if is_fast::<T>() { raw::approximate_exp2(self * T::LOG2_E[0]) } else { exp::exp(self) }
    }
    fn exp2(self: T) -> T {
        if is_fast::<T>() { raw::approximate_exp2(self) } else { exp::exp2(self) }
    }
    fn ln(self: T) -> T {
        if is_fast::<T>() { raw::approximate_log2(self) * T::LN_2[0] } else { log::ln(self) }
    }
    fn log2(self: T) -> T {
        if is_fast::<T>() { raw::approximate_log2(self) } else { log::log2(self) }
    }
    fn log10(self: T) -> T {
        if is_fast::<T>() {
            raw::approximate_log2(self) * convert(core::f64::consts::LOG10_2, self)
        } else {
            log::log10(self)
        }
    }
    fn sin(self: T) -> T {
        if is_fast::<T>() { raw::approximate_sin(self) } else { trig::sin(self) }
    }
    fn cos(self: T) -> T {
        if is_fast::<T>() { raw::approximate_cos(self) } else { trig::cos(self) }
    }
    fn sin_cos(self: T) -> (T, T) {
        if is_fast::<T>() { (raw::approximate_sin(self), raw::approximate_cos(self)) } else { trig::sin_cos(self) }
    }
    fn tan(self: T) -> T {
        if is_fast::<T>() {
            raw::approximate_div(raw::approximate_sin(self), raw::approximate_cos(self))
        } else {
            trig::tan(self)
        }
    }

    fn exp_m1(self: T) -> T {
        exp::exp_m1(self)
    }
    fn ln_1p(self: T) -> T {
        log::ln_1p(self)
    }
    fn log(self: T, base: T) -> T {
        log::log(self, base)
    }
    fn powf(self: T, exponent: T) -> T {
        pow::powf(self, exponent)
    }
    fn cbrt(self: T) -> T {
        root::cbrt(self)
    }
    fn hypot(self: T, other: T) -> T {
        root::hypot(self, other)
    }
    fn asin(self: T) -> T {
        inverse_trig::asin(self)
    }
    fn acos(self: T) -> T {
        inverse_trig::acos(self)
    }
    fn atan(self: T) -> T {
        inverse_trig::atan(self)
    }
    fn atan2(self: T, x: T) -> T {
        inverse_trig::atan2(self, x)
    }
    fn sinh(self: T) -> T {
        hyperbolic::sinh(self)
    }
    fn cosh(self: T) -> T {
        hyperbolic::cosh(self)
    }
    fn tanh(self: T) -> T {
        hyperbolic::tanh(self)
    }
    fn asinh(self: T) -> T {
        hyperbolic::asinh(self)
    }
    fn acosh(self: T) -> T {
        hyperbolic::acosh(self)
    }
    fn atanh(self: T) -> T {
        hyperbolic::atanh(self)
    }
}
