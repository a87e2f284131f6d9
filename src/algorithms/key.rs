//! The order in which elements are sorted and searched.

use half::{bf16, f16};

use super::Element;
use crate::device;

/// An element whose order is that of a number made of bytes.
///
/// Integers have their usual order, and floats that of `total_cmp`. Implement it, with `#[device]`, for a type of your own
/// to sort that in any other.
#[device]
pub trait Key: Element {
    /// The bytes of that number, from 1 to 32. A sort takes a pass for each.
    const BYTES: usize;
    /// A key whose bytes are all 255.
    const LAST: Self;

    /// One of the bytes. The first is the least significant.
    fn byte(self, index: usize) -> u8;

    /// Whether its number is less than the other's.
    fn precedes(self, other: Self) -> bool {
        let differing = (0..Self::BYTES).rfind(|&index| self.byte(index) != other.byte(index));
        differing.is_some_and(|index| self.byte(index) < other.byte(index))
    }
}

macro_rules! keys {
    ($($key:ident: $last:expr, |$own:ident| $number:expr;)*) => {$(
        #[device(library)]
        impl Key for $key {
            const BYTES: usize = size_of::<$key>();
            const LAST: Self = $last;

            fn byte(self, index: usize) -> u8 {
                let $own = self;
                $number.wrapping_shr((index as u32).wrapping_mul(8)) as u8
            }

            fn precedes(self, other: Self) -> bool {
                let number = |$own: Self| $number;
                number(self) < number(other)
            }
        }
    )*};
}

macro_rules! families {
    (integers: $($unsigned:ident $signed:ident),*; floats: $($float:ident $bits:ident),*) => {
        keys! {
            $($unsigned: $unsigned::MAX, |key| key;)*
            $($signed: $signed::MAX, |key| (key ^ $signed::MIN).cast_unsigned();)*
            // A negative float has all its bits flipped, and any other its sign.
            $($float: $float::from_bits($bits::MAX.cast_unsigned()), |key| {
                let bits = key.to_bits().cast_signed();
                (bits ^ (bits >> ($bits::BITS - 1) | $bits::MIN)).cast_unsigned()
            };)*
        }
    };
}
families! {
    integers: u8 i8, u16 i16, u32 i32, u64 i64, u128 i128, usize isize;
    floats: f16 i16, bf16 i16, f32 i32, f64 i64
}
