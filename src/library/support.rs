//! The operators and casts that not every target has an instruction for.

use falx_compiler::source::Support;

use super::float::Ieee;
use super::intrinsics::convert;
use crate::device;
use crate::generated::probe::{describer_of, never};
use crate::math::real::power_of_two;
use crate::math::rem::rem;

macro_rules! describer {
    ($function:ident $(::<$ty:ty>)? ($($argument:tt)*)) => {
        || describer_of(|| $function::device_code $(::<$ty>)? ($(ignore!($argument)),*))()
    };
}
macro_rules! ignore {
    ($argument:tt) => {
        never()
    };
}

pub static SUPPORT: Support = Support {
    float_remainder: [describer!(rem::<f32>(_ _)), describer!(rem::<f64>(_ _))],
    wide_to_float: [
        [describer!(unsigned_to_float::<f32>(_)), describer!(unsigned_to_float::<f64>(_))],
        [describer!(signed_to_float::<f32>(_)), describer!(signed_to_float::<f64>(_))],
    ],
    float_to_wide: [describer!(float_to_unsigned(_)), describer!(float_to_signed(_))],
    wide_mul_overflows: [describer!(unsigned_mul_overflows(_ _)), describer!(signed_mul_overflows(_ _))],
};

/// Keeps the top 64 bits, and in the last of them whether any below were set, which is all that rounding needs.
#[device(model)]
fn unsigned_to_float<T: Ieee>(value: u128) -> T {
    let dropped = 64u32.saturating_sub(value.leading_zeros());
    let top = value.wrapping_shr(dropped);
    let sticky = u64::from(top.wrapping_shl(dropped) != value);
    convert(top as u64 | sticky, T::ZERO) * power_of_two::<T>(dropped as i32)
}

#[device(model)]
fn signed_to_float<T: Ieee>(value: i128) -> T {
    let magnitude = unsigned_to_float::<T>(value.unsigned_abs());
    if value < 0 { -magnitude } else { magnitude }
}

#[device(model)]
fn float_to_unsigned(value: f64) -> u128 {
    const WORD: f64 = (1u128 << 64) as f64;
    if value >= WORD * WORD {
        return u128::MAX;
    }
    // The high word has at most 53 bits set, so taking it away is exact.
    let high = (value * (1.0 / WORD)) as u64;
    u128::from(high) << 64 | u128::from((high as f64).mul_add(-WORD, value) as u64)
}

#[device(model)]
fn float_to_signed(value: f64) -> i128 {
    let magnitude = float_to_unsigned(value.abs());
    if value < 0.0 { magnitude.min(1 << 127).wrapping_neg() as i128 } else { magnitude.min(i128::MAX as u128) as i128 }
}

#[device(model)]
fn unsigned_mul_overflows(a: u128, b: u128) -> bool {
    let (small, large) = (a.min(b), a.max(b));
    let low = small.wrapping_mul(u128::from(large as u64));
    small >> 64 != 0 || small.wrapping_mul(large >> 64).wrapping_add(low >> 64) >> 64 != 0
}

#[device(model)]
fn signed_mul_overflows(a: i128, b: i128) -> bool {
    let (x, y) = (a.unsigned_abs(), b.unsigned_abs());
    let limit = (i128::MAX as u128).wrapping_add(u128::from((a < 0) != (b < 0)));
    unsigned_mul_overflows(x, y) || x.wrapping_mul(y) > limit
}
