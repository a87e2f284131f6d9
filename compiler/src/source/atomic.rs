//! The types that items may share and change: plain data, and atomics.

use std::fmt;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicIsize, AtomicU32, AtomicU64, AtomicUsize, Ordering};

use super::{DeviceType, Layout, Parameter, ParameterShape, Plain};

/// The type of a group's local memory, or of an element of it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be in local memory",
    note = "local memory holds atomics, or a `DeviceType` for which any bits are valid, or arrays of these"
)]
pub trait LocalType {
    #[doc(hidden)]
    fn local_layout() -> Layout;
}

#[diagnostic::do_not_recommend]
impl<T: DeviceType + Plain> LocalType for T {
    fn local_layout() -> Layout {
        T::layout()
    }
}

/// A 32- or 64-bit atomic number. A kernel's `&[A]` takes a `&mut Buffer<A::Value>`.
#[diagnostic::on_unimplemented(message = "a device has no `{Self}`", note = "it has atomics of 32 and 64 bits")]
pub trait Atomic: LocalType + 'static {
    /// The number that it holds.
    type Value: DeviceType + Plain;
}

/// A number that has an atomic type.
#[diagnostic::on_unimplemented(message = "a device has no atomic `{Self}`", note = "it has atomics of 32 and 64 bits")]
pub trait HasAtomic {
    /// That type.
    type Atomic: Atomic<Value = Self>;
}

macro_rules! atomics {
    ($($atomic:ident $value:ty,)*) => {$(
        impl Atomic for $atomic {
            type Value = $value;
        }

        impl HasAtomic for $value {
            type Atomic = $atomic;
        }

        impl Parameter for &[$atomic] {
            fn shape() -> ParameterShape {
                ParameterShape::Buffer { element: <$value>::layout(), writable: true }
            }
        }

        atomics!(@local [] $atomic, $value);
        atomics!(@local [N] [$atomic; N], [$value; N]);
        atomics!(@local [N M] [[$atomic; N]; M], [[$value; N]; M]);
    )*};
    (@local [$($length:ident)*] $ty:ty, $plain:ty) => {
        impl<$(const $length: usize),*> LocalType for $ty {
            fn local_layout() -> Layout {
                <$plain>::layout()
            }
        }
    };
}
atomics! {
    AtomicU32 u32, AtomicI32 i32, AtomicU64 u64, AtomicI64 i64, AtomicUsize usize, AtomicIsize isize,
    AtomicF32 f32, AtomicF64 f64,
}

macro_rules! floats {
    ($($name:ident $float:ident $bits:ident,)*) => {$(
        #[doc = concat!("An `", stringify!($float), "` with the methods of `std`'s atomics. Comparisons are of its bits.")]
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name($bits);

        impl $name {
            /// An atomic that holds `value`.
            pub const fn new(value: $float) -> Self {
                Self($bits::new(value.to_bits()))
            }

            /// The value, which nothing else can reach meanwhile.
            pub fn get_mut(&mut self) -> &mut $float {
                // SAFETY: the integer has the float's size, at least its alignment, and any bits are valid for both.
                unsafe { &mut *std::ptr::from_mut(self.0.get_mut()).cast() }
            }

            /// Gives up the atomic for its value.
            pub fn into_inner(self) -> $float {
                $float::from_bits(self.0.into_inner())
            }

            /// Reads the value.
            pub fn load(&self, order: Ordering) -> $float {
                $float::from_bits(self.0.load(order))
            }

            /// Replaces the value.
            pub fn store(&self, value: $float, order: Ordering) {
                self.0.store(value.to_bits(), order);
            }

            /// Replaces the value, and gives the old one.
            pub fn swap(&self, value: $float, order: Ordering) -> $float {
                $float::from_bits(self.0.swap(value.to_bits(), order))
            }

            /// Stores `new` if the value has the bits of `current`. Gives the old value, as `Ok` if it was replaced.
            pub fn compare_exchange(&self, current: $float, new: $float, success: Ordering, failure: Ordering) -> Result<$float, $float> {
                let outcome = self.0.compare_exchange(current.to_bits(), new.to_bits(), success, failure);
                outcome.map($float::from_bits).map_err($float::from_bits)
            }

            /// As [`compare_exchange`](Self::compare_exchange), but it may fail even so, and belongs in a loop.
            pub fn compare_exchange_weak(&self, current: $float, new: $float, success: Ordering, failure: Ordering) -> Result<$float, $float> {
                self.compare_exchange(current, new, success, failure)
            }

            /// Tries to store what `update` makes of the value, until that succeeds or is `None`. Gives the old value.
            pub fn fetch_update(&self, set: Ordering, fetch: Ordering, mut update: impl FnMut($float) -> Option<$float>) -> Result<$float, $float> {
                let outcome = self.0.fetch_update(set, fetch, |bits| update($float::from_bits(bits)).map($float::to_bits));
                outcome.map($float::from_bits).map_err($float::from_bits)
            }

            /// Adds `value`, and gives the old value.
            pub fn fetch_add(&self, value: $float, order: Ordering) -> $float {
                self.change(order, |old| old + value)
            }

            /// Subtracts `value`, and gives the old value.
            pub fn fetch_sub(&self, value: $float, order: Ordering) -> $float {
                self.change(order, |old| old - value)
            }

            /// Keeps the lesser of the two, ignoring a NaN, and gives the old value.
            pub fn fetch_min(&self, value: $float, order: Ordering) -> $float {
                self.change(order, |old| old.min(value))
            }

            /// Keeps the greater of the two, ignoring a NaN, and gives the old value.
            pub fn fetch_max(&self, value: $float, order: Ordering) -> $float {
                self.change(order, |old| old.max(value))
            }

            fn change(&self, order: Ordering, new: impl Fn($float) -> $float) -> $float {
                self.fetch_update(order, Ordering::Relaxed, |old| Some(new(old))).unwrap_or_else(|old| old)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.load(Ordering::Relaxed).fmt(f)
            }
        }
    )*};
}
floats!(AtomicF32 f32 AtomicU32, AtomicF64 f64 AtomicU64,);
