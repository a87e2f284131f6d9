//! `as`, `From` and `TryFrom` between the primitives, and literals under them.

// Macros write each conversion for every type, its own included.
#![allow(clippy::unnecessary_cast, clippy::useless_conversion, clippy::unnecessary_fallible_conversions)]
#![allow(clippy::char_lit_as_u8, clippy::excessive_precision)]

use falx::prelude::*;

use crate::edges::{floats, integers, random_words};
use crate::harness::{each_agrees, pairs};

/// Integers of every length, on and just past the ties of both floats.
fn near_ties() -> impl Iterator<Item = u128> {
    let tie = |(top, digits): (u32, u32)| 1u128 << top | (1u128 << top) >> digits;
    let ties = pairs(0..128, [24, 53]).into_iter().map(tie);
    ties.flat_map(|tie| [tie - 1, tie, tie + 1, (tie + 1).wrapping_neg()])
}

macro_rules! from_numbers {
    ($($name:ident $ty:ident)*; $($float_name:ident $float:ident)*) => {
        $(from_numbers!(@test $name $ty, integers!($ty).into_iter().chain(near_ties().map(|n| n as $ty)), x,
            (u8::try_from(x).ok(), i8::try_from(x).ok(), u32::try_from(x).ok(), i32::try_from(x).ok()),
            (usize::try_from(x).ok(), i128::try_from(x).ok(), { let fitted: Option<u128> = x.try_into().ok(); fitted }),
        );)*
        $(from_numbers!(@test $float_name $float, {
            let powers = (0..130).map(|n| (2.0 as $float).powi(n)).flat_map(|x| [x.next_down(), x, x.next_up(), x + 0.5]);
            let random = random_words(2000).map(|word| $float::from_bits(word as _));
            powers.flat_map(|x| [x, -x]).chain(floats!($float)).chain(random)
        }, x,);)*
    };
    (@test $name:ident $ty:ident, $inputs:expr, $x:ident, $($own:expr,)*) => {
        #[test]
        fn $name() {
            each_agrees!(for $x: $ty, in $inputs;
                ($x as u8, $x as u16, $x as u32), ($x as u64, $x as u128, $x as usize),
                ($x as i8, $x as i16, $x as i32), ($x as i64, $x as i128, $x as isize),
                $x as f32, $x as f64,
                ($x as i8 as u32, $x as u8 as i64, $x as f32 as f64, $x as u8 as char),
                $($own),*
            );
        }
    };
}
from_numbers! {
    from_u8 u8 from_u16 u16 from_u32 u32 from_u64 u64 from_u128 u128 from_usize usize
    from_i8 i8 from_i16 i16 from_i32 i32 from_i64 i64 from_i128 i128 from_isize isize;
    from_f32 f32 from_f64 f64
}

#[test]
fn lossless_conversions() {
    #[device]
    fn widened(value: impl Into<f64>) -> f64 {
        value.into()
    }
    each_agrees!(for x: i32, in integers!(i32);
        (u16::from(x as u8), i64::from(x as u32), usize::from(x as u16), u128::from(x as u64)),
        (i16::from(x as i8), isize::from(x as i16), i128::from(x), i32::from(x)),
        (f32::from(x as i16), f64::from(x as u32), f64::from(x as f32), f32::from(x > 0)),
        (u8::from(x > 0), (x > 0) as i64, char::from(x as u8), u32::from(x as u8 as char)),
        [widened(x), widened(x as u8), widened(x as f32)],
        Option::from(x).unwrap_or(0),
    );
}

#[test]
fn literals_take_their_types_as_in_rust() {
    #[derive(Clone, Copy, DeviceType)]
    #[repr(i8)]
    enum Level {
        Low = -3,
        Middle,
        High = 100,
    }
    each_agrees!(for n: usize, in 0..3;
        (5_000_000_000 as u64, -128i8, -170141183460469231731687303715884105728i128, u128::MAX),
        (0xff_u8, 0o17, 0b1010_i64, 1_000usize << n),
        (0.1 as f32, 16_777_217 as f32, 1e-45f32, 1.000_000_059_604_644_775_390_626_f32),
        (b'a', '€' as u32, '€' as u8, b"bytes"[n]),
        (65 as char, -1i32 as usize, !0 as u16, (1 << 31) as u64),
        { let level = [Level::Low, Level::Middle, Level::High][n]; (level as i32, level as u8, level as u128) },
        { let mut inferred = 200; inferred += n as u8 * 28; inferred },
    );
}
