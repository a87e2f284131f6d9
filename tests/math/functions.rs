//! The functions under test, and the measure of their error. `scripts/accuracy` shares this file.

use falx::math;

/// One function in both precisions. A function of one argument ignores the second.
pub struct Function {
    pub name: &'static str,
    pub arity: usize,
    /// Replaces each first argument with the result, in a loop that can be vectorised.
    pub single: fn(&mut [f32], f32),
    pub double: fn(f64, f64) -> f64,
    /// An independent implementation, good to an ULP or two of `f64`.
    pub reference: fn(f64, f64) -> f64,
}

macro_rules! unary {
    ($name:ident, $reference:expr) => {
        Function {
            name: stringify!($name),
            arity: 1,
            single: |xs, _| xs.iter_mut().for_each(|x| *x = math::f32::$name(*x)),
            double: |x, _| math::f64::$name(x),
            reference: |x, _| $reference(x),
        }
    };
}

macro_rules! binary {
    ($name:ident, $reference:expr) => {
        Function {
            name: stringify!($name),
            arity: 2,
            single: |xs, y| xs.iter_mut().for_each(|x| *x = math::f32::$name(*x, y)),
            double: math::f64::$name,
            reference: $reference,
        }
    };
}

/// The references are `std`'s where it has accurate ones.
pub const FUNCTIONS: &[Function] = &[
    unary!(exp, f64::exp),
    unary!(exp2, f64::exp2),
    unary!(exp_m1, f64::exp_m1),
    unary!(ln, f64::ln),
    unary!(log2, f64::log2),
    unary!(log10, f64::log10),
    unary!(ln_1p, f64::ln_1p),
    unary!(cbrt, libm::cbrt),
    unary!(sin, f64::sin),
    unary!(cos, f64::cos),
    unary!(tan, f64::tan),
    unary!(asin, f64::asin),
    unary!(acos, f64::acos),
    unary!(atan, f64::atan),
    unary!(sinh, f64::sinh),
    unary!(cosh, f64::cosh),
    unary!(tanh, f64::tanh),
    unary!(asinh, libm::asinh),
    unary!(acosh, |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    unary!(atanh, libm::atanh),
    unary!(erf, libm::erf),
    unary!(erfc, libm::erfc),
    binary!(log, f64::log),
    binary!(powf, f64::powf),
    binary!(hypot, f64::hypot),
    binary!(atan2, f64::atan2),
    binary!(rem, |x, y| x % y),
];

/// `f32` or `f64`, with values of both held in `f64`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    /// The promised bound in ULP.
    pub fn bound(self) -> f64 {
        match self {
            Self::Single => 2.0,
            Self::Double => 4.0,
        }
    }

    pub fn epsilon(self) -> f64 {
        match self {
            Self::Single => f32::EPSILON.into(),
            Self::Double => f64::EPSILON,
        }
    }

    pub fn min_positive(self) -> f64 {
        match self {
            Self::Single => f32::MIN_POSITIVE.into(),
            Self::Double => f64::MIN_POSITIVE,
        }
    }

    pub fn round(self, x: f64) -> f64 {
        match self {
            Self::Single => (x as f32).into(),
            Self::Double => x,
        }
    }

    pub fn call(self, function: &Function, x: f64, y: f64) -> f64 {
        match self {
            Self::Single => {
                let mut values = [x as f32];
                (function.single)(&mut values, y as f32);
                values[0].into()
            }
            Self::Double => (function.double)(x, y),
        }
    }

    /// The distance in ULP from `actual` to the true value `high + low`.
    ///
    /// It is infinite for the wrong sign, even of zero, and where only one of the two is NaN or overflows.
    #[inline]
    pub fn error(self, actual: f64, high: f64, low: f64) -> f64 {
        const EXPONENT_FIELD: u64 = f64::INFINITY.to_bits();
        let rounded = self.round(high);
        if !rounded.is_finite() || !actual.is_finite() {
            return if actual == rounded || (actual.is_nan() && rounded.is_nan()) { 0.0 } else { f64::INFINITY };
        }
        if actual.is_sign_negative() != high.is_sign_negative() {
            return f64::INFINITY;
        }
        // A true value just inside a power of two has the smaller ULP.
        let inner = high.to_bits().wrapping_sub(u64::from(low != 0.0 && (low < 0.0) != (high < 0.0)));
        let binade = f64::from_bits(inner & EXPONENT_FIELD).max(self.min_positive());
        ((actual - high) - low).abs() / (binade * self.epsilon())
    }
}
