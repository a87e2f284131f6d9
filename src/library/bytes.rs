//! Numbers as arrays of bytes.

use super::integer::Integer;
use super::intrinsics::convert;
use crate::device;

/// An integer's bytes, the least significant first.
#[device(model)]
pub trait Bytes: Copy {
    fn split<T: Integer>(value: T) -> Self;
    fn join<T: Integer>(self) -> T;
}

macro_rules! lengths {
    ($($length:literal: $($index:literal)*;)*) => {$(
        #[device(model)]
        impl Bytes for [u8; $length] {
            fn split<T: Integer>(value: T) -> Self {
                [$(convert(value.wrapping_shr(8 * $index), 0u8)),*]
            }
            fn join<T: Integer>(self) -> T {
                T::ZERO $(| convert(self[$index], T::ZERO).wrapping_shl(8 * $index))*
            }
        }
    )*};
}
lengths! {
    1: 0;
    2: 0 1;
    4: 0 1 2 3;
    8: 0 1 2 3 4 5 6 7;
    16: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15;
}
