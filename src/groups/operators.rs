//! The operators of reductions and scans, named as in SYCL.

use crate::library::integer::Integer;
use crate::{DeviceType, Number, device};

/// An associative way to combine values. For a [`Reducer`](super::Reducer) it must be commutative too.
///
/// Implement it, with `#[device]`, on a unit struct that derives `DeviceType`.
#[device]
pub trait Operator<T> {
    /// Whether the order of two values does not matter, which lets [the algorithms](crate::algorithms) do less.
    const COMMUTES: bool = false;

    /// The value that changes no other.
    fn identity() -> T;

    /// Combines an earlier value with a later one.
    fn combine(a: T, b: T) -> T;
}

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident: $bound:ident, $identity:expr, |$a:ident, $b:ident| $combined:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, DeviceType)]
        pub struct $name;

        #[device(library)]
        impl<T: $bound> Operator<T> for $name {
            const COMMUTES: bool = true;

            fn identity() -> T {
                $identity
            }

            fn combine($a: T, $b: T) -> T {
                $combined
            }
        }
    )*};
}
operators! {
    /// `a + b`.
    Plus: Number, T::ZERO, |a, b| a + b;
    /// `a * b`.
    Multiplies: Number, T::ONE, |a, b| a * b;
    /// The lesser, which is NaN only if both are. Its identity is infinity, or an integer's `MAX`.
    Minimum: Number, T::from_f64(f64::INFINITY), |a, b| if b < a || is_nan(a) { b } else { a };
    /// The greater, which is NaN only if both are. Its identity is negative infinity, or an integer's `MIN`.
    Maximum: Number, T::from_f64(f64::NEG_INFINITY), |a, b| if b > a || is_nan(a) { b } else { a };
    /// `a & b`.
    And: Integer, !T::ZERO, |a, b| a & b;
    /// `a | b`.
    Or: Integer, T::ZERO, |a, b| a | b;
    /// `a ^ b`.
    Xor: Integer, T::ZERO, |a, b| a ^ b;
}

#[device(library)]
#[expect(clippy::eq_op, reason = "only NaN differs from itself")]
fn is_nan<T: Number>(value: T) -> bool {
    value != value
}
