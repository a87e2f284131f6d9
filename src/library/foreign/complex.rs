//! The methods of num-complex's `Complex`.

use num_complex::Complex;

use super::complex_operators::{div_real, mul, mul_real, real};
use crate::library::integer::power;
use crate::library::intrinsics::negate;
use crate::{Float, Number, device};

impl<T: Number> ComplexMethods<T> for Complex<T> {}

#[device(model)]
pub trait ComplexMethods<T: Number>: Sized {
    fn new(re: T, im: T) -> Complex<T> {
        Complex { re, im }
    }
    fn i() -> Complex<T> {
        Complex { re: T::ZERO, im: T::ONE }
    }
    fn conj(self: &Complex<T>) -> Complex<T> {
        Complex { re: self.re, im: negate(self.im) }
    }
    fn norm_sqr(self: &Complex<T>) -> T {
        self.re * self.re + self.im * self.im
    }
    fn scale(self: &Complex<T>, factor: T) -> Complex<T> {
        mul_real(*self, factor)
    }
    fn unscale(self: &Complex<T>, divisor: T) -> Complex<T> {
        div_real(*self, divisor)
    }

    fn inv(self: &Complex<T>) -> Complex<T> {
        let square = self.norm_sqr();
        div_real(self.conj(), square)
    }

    fn l1_norm(self: &Complex<T>) -> T {
        let magnitude = |x: T| if x < T::ZERO { negate(x) } else { x };
        // Adding zero clears the sign of a float's zero.
        magnitude(self.re) + magnitude(self.im) + T::ZERO
    }

    /// Starts from no factor, since multiplying by one changes zeros' signs and infinities.
    fn powu(self: &Complex<T>, exponent: u32) -> Complex<T> {
        let times = |a: Option<Complex<T>>, b: Option<Complex<T>>| if let Some(a) = a { Some(mul(a, b?)) } else { b };
        power(Some(*self), exponent, None, times).unwrap_or(real(T::ONE))
    }

    fn powi(self: &Complex<T>, exponent: i32) -> Complex<T> {
        (if exponent < 0 { self.inv() } else { *self }).powu(exponent.unsigned_abs())
    }
}

impl<T: Float> ComplexFloatMethods<T> for Complex<T> {}

#[device(model)]
pub trait ComplexFloatMethods<T: Float>: Sized {
    fn is_nan(self: Complex<T>) -> bool {
        self.re.is_nan() || self.im.is_nan()
    }
    fn is_finite(self: Complex<T>) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }
    fn is_infinite(self: Complex<T>) -> bool {
        !self.is_finite() && !self.is_nan()
    }
    fn is_normal(self: Complex<T>) -> bool {
        self.re.is_normal() && self.im.is_normal()
    }

    fn norm(self: Complex<T>) -> T {
        self.re.hypot(self.im)
    }
    fn arg(self: Complex<T>) -> T {
        self.im.atan2(self.re)
    }
    fn to_polar(self: Complex<T>) -> (T, T) {
        (self.norm(), self.arg())
    }

    fn cis(angle: T) -> Complex<T> {
        let (im, re) = angle.sin_cos();
        Complex { re, im }
    }

    fn from_polar(radius: T, angle: T) -> Complex<T> {
        Complex::cis(angle).scale(radius)
    }
    fn finv(self: Complex<T>) -> Complex<T> {
        self.conj().unscale(self.norm()).unscale(self.norm())
    }
    fn fdiv(self: Complex<T>, divisor: Complex<T>) -> Complex<T> {
        mul(self, divisor.finv())
    }

    fn exp(self: Complex<T>) -> Complex<T> {
        let Complex { re, im } = self;
        if re == T::NEG_INFINITY && !im.is_finite() {
            real(T::ZERO)
        } else if re == T::INFINITY && !im.is_finite() {
            Complex { re, im: T::NAN }
        } else if im == T::ZERO && !(re < T::INFINITY) {
            self
        } else {
            Complex::from_polar(re.exp(), im)
        }
    }

    fn exp2(self: Complex<T>) -> Complex<T> {
        Complex::from_polar(self.re.exp2(), self.im * T::LN_2)
    }
    fn ln(self: Complex<T>) -> Complex<T> {
        Complex { re: self.norm().ln(), im: self.arg() }
    }
    fn log2(self: Complex<T>) -> Complex<T> {
        self.ln().unscale(T::LN_2)
    }
    fn log10(self: Complex<T>) -> Complex<T> {
        self.ln().unscale(T::LN_10)
    }

    fn powf(self: Complex<T>, exponent: T) -> Complex<T> {
        if exponent == T::ZERO {
            return real(T::ONE);
        }
        Complex::from_polar(self.norm().powf(exponent), self.arg() * exponent)
    }

    fn powc(self: Complex<T>, exponent: Complex<T>) -> Complex<T> {
        if exponent == real(T::ZERO) { real(T::ONE) } else { mul(exponent, self.ln()).exp() }
    }

    /// Roots of numbers on an axis avoid the angle, and its rounding.
    fn sqrt(self: Complex<T>) -> Complex<T> {
        let (Complex { re, im }, two) = (self, T::ONE + T::ONE);
        if im == T::ZERO {
            let root = re.abs().sqrt();
            if re.is_sign_positive() {
                Complex { re: root, im }
            } else {
                Complex { re: T::ZERO, im: root.copysign(im) }
            }
        } else if re == T::ZERO {
            let root = (im.abs() / two).sqrt();
            Complex { re: root, im: root.copysign(im) }
        } else {
            Complex::from_polar(self.norm().sqrt(), self.arg() / two)
        }
    }

    fn sin(self: Complex<T>) -> Complex<T> {
        let (sin, cos) = self.re.sin_cos();
        Complex { re: sin * self.im.cosh(), im: cos * self.im.sinh() }
    }

    fn cos(self: Complex<T>) -> Complex<T> {
        let (sin, cos) = self.re.sin_cos();
        Complex { re: cos * self.im.cosh(), im: -sin * self.im.sinh() }
    }

    fn tan(self: Complex<T>) -> Complex<T> {
        let ((sin, cos), im) = ((self.re + self.re).sin_cos(), self.im + self.im);
        Complex { re: sin, im: im.sinh() }.unscale(cos + im.cosh())
    }

    fn sinh(self: Complex<T>) -> Complex<T> {
        exchanged(exchanged(self).sin())
    }
    fn cosh(self: Complex<T>) -> Complex<T> {
        exchanged(self).cos().conj()
    }
    fn tanh(self: Complex<T>) -> Complex<T> {
        exchanged(exchanged(self).tan())
    }
}

/// Exchanging the parts turns a circular function into its hyperbolic one.
#[device(model)]
fn exchanged<T>(z: Complex<T>) -> Complex<T> {
    Complex { re: z.im, im: z.re }
}
