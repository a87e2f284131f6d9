//! Copies, defaults and conversions.

use core::convert::{TryFrom as HostTryFrom, TryInto as HostTryInto};
use core::default::Default as HostDefault;

use crate::library::integer::Integer;
use crate::library::intrinsics::{convert, represent};
use crate::{DeviceType, device};

/// [`Clone`] on a device.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be cloned on a device",
    note = "make it `Copy`, or put `#[device]` on its `impl Clone` or above the `#[derive(Clone)]`"
)]
#[device(mirror)]
pub trait DeviceClone: Clone {
    fn clone(&self) -> Self;
}

#[device(model)]
#[diagnostic::do_not_recommend]
impl<T: Copy> DeviceClone for T {
    fn clone(&self) -> Self {
        *self
    }
}

/// [`Default`] on a device. The host computes the value when the kernel is compiled.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no default on a device",
    note = "it must be `Default` and a `DeviceType`"
)]
#[device(model)]
pub trait DeviceDefault: HostDefault + DeviceType {
    fn default() -> Self {
        on_host!(<Self as HostDefault>::default())
    }
}

#[diagnostic::do_not_recommend]
impl<T: HostDefault + DeviceType> DeviceDefault for T {}

/// [`From`] on a device.
#[diagnostic::on_unimplemented(
    message = "a device cannot convert `{T}` to `{Self}`",
    note = "put `#[device]` on the `impl From`"
)]
#[device(mirror)]
pub trait DeviceFrom<T>: From<T> {
    fn from(value: T) -> Self;
}

/// [`Into`] on a device.
#[diagnostic::on_unimplemented(
    message = "a device cannot convert `{Self}` to `{T}`",
    note = "put `#[device]` on the `impl From`"
)]
#[device(mirror)]
pub trait DeviceInto<T>: Into<T> {
    fn into(self) -> T;
}

#[device(model)]
impl<T, U: From<T>> DeviceInto<U> for T {
    fn into(self) -> U {
        U::from(self)
    }
}

#[device(model)]
impl<T> From<T> for T {
    fn from(value: T) -> T {
        value
    }
}

#[device(model)]
impl<T> From<T> for Option<T> {
    fn from(value: T) -> Self {
        Some(value)
    }
}

macro_rules! lossless {
    ($($from:ty => $($to:ty)*;)*) => {$($(
        #[device(model)]
        impl From<$from> for $to {
            fn from(value: $from) -> $to {
                convert(value, on_host!(<$to as HostDefault>::default()))
            }
        }
    )*)*};
}
lossless! {
    bool => u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize;
    u8 => u16 u32 u64 u128 usize i16 i32 i64 i128 isize f32 f64 char;
    u16 => u32 u64 u128 usize i32 i64 i128 f32 f64;
    u32 => u64 u128 i64 i128 f64;
    u64 => u128 i128;
    i8 => i16 i32 i64 i128 isize f32 f64;
    i16 => i32 i64 i128 isize f32 f64;
    i32 => i64 i128 f64;
    i64 => i128;
    f32 => f64;
    char => u32 u64 u128;
}

macro_rules! floats_from_bool {
    ($($float:ty)*) => {$(
        #[device(model)]
        impl From<bool> for $float {
            fn from(value: bool) -> $float {
                if value { 1.0 } else { 0.0 }
            }
        }
    )*};
}
floats_from_bool!(f32 f64);

/// [`TryFrom`] on a device.
#[diagnostic::on_unimplemented(
    message = "a device cannot convert `{T}` to `{Self}`",
    note = "put `#[device]` on the `impl TryFrom`"
)]
#[device(mirror)]
pub trait DeviceTryFrom<T>: HostTryFrom<T> {
    fn try_from(value: T) -> Result<Self, Self::Error>;
}

/// [`TryInto`] on a device.
#[device(model)]
pub trait DeviceTryInto<T>: HostTryInto<T> {
    fn try_into(self) -> Result<T, Self::Error>;
}

#[device(model)]
impl<T, U: TryFrom<T>> DeviceTryInto<U> for T {
    fn try_into(self) -> Result<U, Self::Error> {
        U::try_from(self)
    }
}

#[device(model)]
impl<A: Integer, B: Integer + HostTryFrom<A>> TryFrom<A> for B {
    fn try_from(value: A) -> Result<B, Self::Error> {
        let converted = convert(value, B::ZERO);
        let fits = convert(converted, A::ZERO) == value && (converted < B::ZERO) == (value < A::ZERO);
        if fits { Ok(converted) } else { Err(represent(())) }
    }
}

#[device(model)]
impl<T: Copy, const N: usize> TryFrom<&[T]> for [T; N] {
    fn try_from(slice: &[T]) -> Result<Self, Self::Error> {
        if slice.len() == N { Ok(core::array::from_fn(|index| slice[index])) } else { Err(represent(())) }
    }
}

#[device(model)]
impl<'a, T, const N: usize> TryFrom<&'a [T]> for &'a [T; N] {
    fn try_from(slice: &'a [T]) -> Result<Self, Self::Error> {
        if slice.len() == N { Ok(represent(slice)) } else { Err(represent(())) }
    }
}
