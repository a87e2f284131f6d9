//! Reduces any value to plain words, by the same code on the host and on the device.

use std::cmp::Ordering;

use falx::prelude::*;
use half::{bf16, f16};
use num_complex::Complex;

/// A hash of a value's words, and the last of them to show in a failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceType)]
pub struct Digest {
    hash: u64,
    last: u64,
}

#[device]
impl Digest {
    /// Each step is a bijection, so a change in one word always shows.
    fn push(&mut self, word: u64) {
        self.hash = (self.hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
        self.last = word;
    }
}

/// A value that can be digested. All NaNs are alike, and the two zeros differ.
#[device]
pub trait Observe {
    fn observe(&self, digest: &mut Digest);
}

#[device]
pub fn digest<T: Observe>(value: &T) -> Digest {
    let mut digest = Digest::default();
    value.observe(&mut digest);
    digest
}

/// The digest of all that an iterator gives.
#[device]
pub fn items<T: Observe>(items: impl Iterator<Item = T>) -> Digest {
    let mut digest = Digest::default();
    for item in items {
        item.observe(&mut digest);
    }
    digest
}

/// The same by `fold`, which adapters implement apart from `next`.
#[device]
pub fn folded<T: Observe>(items: impl Iterator<Item = T>) -> Digest {
    let mut digest = Digest::default();
    items.for_each(|item| item.observe(&mut digest));
    digest
}

macro_rules! observe {
    ($($generics:tt $($ty:ty),+ => |$value:ident, $digest:ident| $body:expr;)*) => {
        $($(observe!(@one $generics $ty, $value, $digest, $body);)+)*
    };
    (@one [$($generics:tt)*] $ty:ty, $value:ident, $digest:ident, $body:expr) => {
        #[device]
        #[allow(clippy::unnecessary_cast, reason = "one of the types is `u64`")]
        impl<$($generics)*> Observe for $ty {
            fn observe(&self, $digest: &mut Digest) {
                let $value = self;
                $body
            }
        }
    };
}
observe! {
    [] u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, bool, char, Ordering => |it, digest| digest.push(*it as u64);
    [] u128, i128 => |it, digest| ((*it >> 64) as u64, *it as u64).observe(digest);
    [] f32, f64, f16, bf16 => |it, digest| digest.push(if it.is_nan() { u64::MAX } else { it.to_bits() as u64 });
    [] () => |_it, digest| digest.push(0);
    [] Digest => |it, digest| (it.hash, it.last).observe(digest);
    [T: Observe] Complex<T> => |it, digest| (&it.re, &it.im).observe(digest);
    [T: Observe] &T, &mut T => |it, digest| T::observe(it, digest);
    [T: Observe] &[T], &mut [T] => |it, digest| items(it.iter()).observe(digest);
    [T: Observe, const N: usize] [T; N] => |it, digest| items(it.iter()).observe(digest);
    [T: Observe] Option<T> => |it, digest| match it {
        Some(value) => (1u8, value).observe(digest),
        None => digest.push(0),
    };
    [T: Observe, E: Observe] Result<T, E> => |it, digest| match it {
        Ok(value) => (0u8, value).observe(digest),
        Err(error) => (1u8, error).observe(digest),
    };
    [A: Observe, B: Observe] (A, B) => |it, digest| {
        it.0.observe(digest);
        it.1.observe(digest);
    };
    [A: Observe, B: Observe, C: Observe] (A, B, C) => |it, digest| (&it.0, (&it.1, &it.2)).observe(digest);
    [A: Observe, B: Observe, C: Observe, D: Observe] (A, B, C, D) => |it, digest| {
        ((&it.0, &it.1), (&it.2, &it.3)).observe(digest);
    };
}
