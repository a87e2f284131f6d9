//! The functions that users hand to algorithms.

use crate::{DeviceType, device};

/// A function that an algorithm can call on a device. Its fields are what a closure would capture.
///
/// [`function!`] writes one in place. In generic code, implement it with `#[device]` on a struct.
#[device]
pub trait Function<T>: DeviceType + Copy {
    /// What it gives.
    type Output;

    /// Calls it. An algorithm may do so more than once for an element.
    fn call(&self, argument: T) -> Self::Output;
}

/// Makes a [`Function`] from a closure whose types are written out. The variables that it copies go in front.
///
/// ```
/// use falx::algorithms::{Function, function};
///
/// let (low, high) = (1.0, 2.0);
/// let is_between = function!([low: f32, high: f32] |x: f32| -> bool { low <= x && x < high });
/// assert!(is_between.call(1.5));
/// assert_eq!(function!(|(x, y): (u32, u32)| -> u32 { x * y }).call((6, 7)), 42);
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __falx_function {
    ($([$($captured:ident: $captured_type:ty),* $(,)?])? |$argument:tt: $input:ty| -> $output:ty { $($body:tt)* }) => {{
        #[derive(Clone, Copy, $crate::DeviceType)]
        struct FalxFunction {
            $($($captured: $captured_type,)*)?
        }

        #[$crate::device]
        impl $crate::algorithms::Function<$input> for FalxFunction {
            type Output = $output;

            fn call(&self, $argument: $input) -> $output {
                $($(let $captured = self.$captured;)*)?
                $($body)*
            }
        }
        FalxFunction { $($($captured,)*)? }
    }};
}
#[doc(inline)]
pub use __falx_function as function;

/// Gives its argument.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Same;

#[device]
impl<T> Function<T> for Same {
    type Output = T;

    fn call(&self, argument: T) -> T {
        argument
    }
}
