//! Elementary functions that give the same bits on the host and on every device.
//!
//! Each is named after a method of `std`'s floats and treats zeros, infinities and NaN as that does. Errors stay within
//! 2 ULP for `f32` and 4 ULP for `f64` on the whole range. Only a NaN's sign and payload may differ between devices.
//!
//! ```
//! use falx::math;
//!
//! assert_eq!(math::f32::powf(2.0, 10.0), 1024.0);
//! assert_eq!(math::f64::log10(1e-300), -300.0);
//! ```

// This is device code: it uses only operations that IEEE 754 defines exactly, and never panics. Lanes that hold NaN or
// an out-of-range value compute meaningless integers before a select discards them, so integer arithmetic wraps.

mod angle;
mod coefficients;
pub(crate) mod erf;
pub(crate) mod exp;
pub(crate) mod hyperbolic;
pub(crate) mod inverse_trig;
pub(crate) mod log;
mod pair;
pub(crate) mod pow;
pub(crate) mod real;
pub(crate) mod rem;
pub(crate) mod root;
pub(crate) mod trig;

macro_rules! functions {
    ($($(#[$doc:meta])* $module:ident::$name:ident($($argument:ident),*) -> $result:ty;)*) => {
        functions!(@for f32 $($(#[$doc])* $module::$name($($argument),*) -> $result;)*);
        functions!(@for f64 $($(#[$doc])* $module::$name($($argument),*) -> $result;)*);
    };
    (@for $float:ident $($(#[$doc:meta])* $module:ident::$name:ident($($argument:ident),*) -> $result:ty;)*) => {
        #[doc = concat!("The functions on `", stringify!($float), "`.")]
        pub mod $float {
            type Float = $float;
            $(
                $(#[$doc])*
                #[crate::device(library)]
                #[inline]
                #[must_use]
                pub fn $name($($argument: Float),*) -> $result {
                    super::$module::$name($($argument),*)
                }
            )*
        }
    };
}

functions! {
    /// e to the power `x`.
    exp::exp(x) -> Float;
    /// 2 to the power `x`. Exact for integers.
    exp::exp2(x) -> Float;
    /// `exp(x) - 1`, accurate near zero too.
    exp::exp_m1(x) -> Float;
    /// The natural logarithm.
    log::ln(x) -> Float;
    /// The logarithm to base 2. Exact for powers of 2.
    log::log2(x) -> Float;
    /// The logarithm to base 10. Exact for powers of 10.
    log::log10(x) -> Float;
    /// The logarithm to any base. Exact for the base's integer powers.
    log::log(x, base) -> Float;
    /// `ln(1 + x)`, accurate near zero too.
    log::ln_1p(x) -> Float;
    /// `x` to the power `y`. Exact for powers of 2, and where small integers give a representable integer.
    pow::powf(x, y) -> Float;
    /// The cube root. Exact for cubes.
    root::cbrt(x) -> Float;
    /// `sqrt(x² + y²)`, with no overflow or underflow on the way.
    root::hypot(x, y) -> Float;
    /// The sine of an angle in radians.
    trig::sin(x) -> Float;
    /// The cosine of an angle in radians.
    trig::cos(x) -> Float;
    /// `(sin(x), cos(x))`, for little more than the cost of one.
    trig::sin_cos(x) -> (Float, Float);
    /// The tangent of an angle in radians.
    trig::tan(x) -> Float;
    /// The arcsine, from -π/2 to π/2.
    inverse_trig::asin(x) -> Float;
    /// The arccosine, from 0 to π.
    inverse_trig::acos(x) -> Float;
    /// The arctangent, from -π/2 to π/2.
    inverse_trig::atan(x) -> Float;
    /// The angle of the point (`x`, `y`), from -π to π.
    inverse_trig::atan2(y, x) -> Float;
    /// The hyperbolic sine.
    hyperbolic::sinh(x) -> Float;
    /// The hyperbolic cosine.
    hyperbolic::cosh(x) -> Float;
    /// The hyperbolic tangent.
    hyperbolic::tanh(x) -> Float;
    /// The inverse hyperbolic sine.
    hyperbolic::asinh(x) -> Float;
    /// The inverse hyperbolic cosine.
    hyperbolic::acosh(x) -> Float;
    /// The inverse hyperbolic tangent.
    hyperbolic::atanh(x) -> Float;
    /// The error function.
    erf::erf(x) -> Float;
    /// `1 - erf(x)`, accurate for large `x` too.
    erf::erfc(x) -> Float;
    /// `x % y`: the exact remainder of the truncated quotient, with the sign of `x`.
    rem::rem(x, y) -> Float;
}
