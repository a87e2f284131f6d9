//! The operators and conversions of num-complex's `Complex`.

use core::convert::From as HostFrom;
use core::iter::{Product as HostProduct, Sum as HostSum};
use core::ops::Neg as HostNeg;

use num_complex::Complex;

use crate::library::intrinsics::negate;
use crate::{Number, device};

macro_rules! formulas {
    ($($name:ident($a:ident: $left:ty, $b:ident: $right:ty) = $re:expr, $im:expr;)*) => {$(
        #[device(model)]
        pub(super) fn $name<T: Number>($a: $left, $b: $right) -> Complex<T> {
            Complex { re: $re, im: $im }
        }
    )*};
}
formulas! {
    add(a: Complex<T>, b: Complex<T>) = a.re + b.re, a.im + b.im;
    sub(a: Complex<T>, b: Complex<T>) = a.re - b.re, a.im - b.im;
    mul(a: Complex<T>, b: Complex<T>) = a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re;

    add_real(a: Complex<T>, b: T) = a.re + b, a.im;
    sub_real(a: Complex<T>, b: T) = a.re - b, a.im;
    mul_real(a: Complex<T>, b: T) = a.re * b, a.im * b;
    div_real(a: Complex<T>, b: T) = a.re / b, a.im / b;
    rem_real(a: Complex<T>, b: T) = a.re % b, a.im % b;

    real_add(a: T, b: Complex<T>) = a + b.re, b.im;
    real_sub(a: T, b: Complex<T>) = a - b.re, T::ZERO - b.im;
    real_mul(a: T, b: Complex<T>) = a * b.re, a * b.im;
    real_div(a: T, b: Complex<T>) = a * b.re / b.norm_sqr(), T::ZERO - a * b.im / b.norm_sqr();
}

#[device(model)]
pub(super) fn real<T: Number>(re: T) -> Complex<T> {
    Complex { re, im: T::ZERO }
}

#[device(model)]
pub(super) fn div<T: Number>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    let square = b.norm_sqr();
    div_real(Complex { re: a.re * b.re + a.im * b.im, im: a.im * b.re - a.re * b.im }, square)
}

/// What is left by the quotient with both its parts truncated.
#[device(model)]
fn rem<T: Number>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    let quotient = div(a, b);
    sub(a, mul(b, sub(quotient, rem_real(quotient, T::ONE))))
}

#[device(model)]
fn real_rem<T: Number>(a: T, b: Complex<T>) -> Complex<T> {
    rem(real(a), b)
}

arithmetic!([T: Number] Complex<T>, Complex<T> = add, sub, mul, div, rem);
arithmetic!([T: Number] Complex<T>, T = add_real, sub_real, mul_real, div_real, rem_real);
operator!([T: Number] Add add: T, Complex<T> => Complex<T> = real_add);
operator!([T: Number] Sub sub: T, Complex<T> => Complex<T> = real_sub);
operator!([T: Number] Mul mul: T, Complex<T> => Complex<T> = real_mul);
operator!([T: Number] Div div: T, Complex<T> => Complex<T> = real_div);
operator!([T: Number] Rem rem: T, Complex<T> => Complex<T> = real_rem);

macro_rules! of_values_and_references {
    ($([$($lifetime:lifetime)?] $item:ty;)*) => {$(
        #[device(model)]
        impl<$($lifetime,)? T: Number> Neg for $item where Self: HostNeg<Output = Complex<T>> {
            fn neg(self) -> Complex<T> {
                Complex { re: negate(self.re), im: negate(self.im) }
            }
        }

        #[device(model)]
        impl<$($lifetime,)? T: Number> Sum<$item> for Complex<T> where Self: HostSum<$item> {
            fn sum<I: Iterator<Item = $item>>(items: I) -> Self {
                items.fold(real(T::ZERO), |sum, item| add(sum, Complex { re: item.re, im: item.im }))
            }
        }

        #[device(model)]
        impl<$($lifetime,)? T: Number> Product<$item> for Complex<T> where Self: HostProduct<$item> {
            fn product<I: Iterator<Item = $item>>(items: I) -> Self {
                items.fold(real(T::ONE), |product, item| mul(product, Complex { re: item.re, im: item.im }))
            }
        }
    )*};
}
of_values_and_references!([] Complex<T>; ['a] &'a Complex<T>;);

#[device(model)]
impl<T: PartialEq> PartialEq for Complex<T> {
    fn eq(&self, other: &Self) -> bool {
        self.re == other.re && self.im == other.im
    }
}

#[device(model)]
impl<T: Number> From<T> for Complex<T>
where
    Self: HostFrom<T>,
{
    fn from(re: T) -> Self {
        real(re)
    }
}
