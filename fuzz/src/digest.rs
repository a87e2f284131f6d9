//! How a program shows what it has computed.

use bytemuck::{Pod, Zeroable};
use falx::prelude::*;

use crate::support::{Complex, bf16, canonical, f16};

/// A hash of all that a program has seen, in order.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType, Pod, Zeroable)]
#[repr(transparent)]
pub struct Digest(u64);

#[device]
impl Digest {
    /// Adds a value.
    pub fn see<T: Observe>(&mut self, value: T) {
        self.0 = mix(self.0, value.digest());
    }
}

/// A change to either argument alone always changes the result.
#[device]
fn mix(hash: u64, word: u64) -> u64 {
    (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23) ^ 1
}

/// A value that can be hashed.
#[device]
pub trait Observe: Copy {
    /// Its hash, which is the same for all NaNs.
    fn digest(self) -> u64;
}

macro_rules! observe {
    ($([$($generics:tt)*] $ty:ty, $this:pat => $digest:expr;)*) => {$(
        #[device]
        impl<$($generics)*> Observe for $ty {
            fn digest(self) -> u64 {
                let $this = self;
                $digest
            }
        }
    )*};
    ($($ty:ty)*) => { observe! { $([] $ty, this => this as u64;)* } };
}

observe!(bool char i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
observe! {
    [] u128, this => mix(mix(0, this as u64), (this >> 64) as u64);
    [] i128, this => (this as u128).digest();
    [] f32, this => canonical(this).to_bits().digest();
    [] f64, this => canonical(this).to_bits();
    [] f16, this => this.to_f32().digest();
    [] bf16, this => this.to_f32().digest();
    [T: Observe] Complex<T>, this => (this.re, this.im).digest();
    [] (), () => 0;
    [A: Observe] (A,), (a,) => a.digest();
    [A: Observe, B: Observe] (A, B), (a, b) => mix(mix(0, a.digest()), b.digest());
    [A: Observe, B: Observe, C: Observe] (A, B, C), (a, b, c) => mix((a, b).digest(), c.digest());
    [A: Observe, B: Observe, C: Observe, D: Observe] (A, B, C, D), (a, b, c, d) => mix((a, b, c).digest(), d.digest());
    [T: Observe] &T, this => T::digest(*this);
    [T: Observe, const N: usize] [T; N], this => this.as_slice().digest();
    [T: Observe] Option<T>, this => match this { Some(value) => mix(1, value.digest()), None => 0 };
    [T: Observe, E: Observe] Result<T, E>, this => match this {
        Ok(value) => mix(1, value.digest()),
        Err(error) => !mix(2, error.digest()),
    };
    [T: Observe] &[T], this => {
        let (mut hash, mut index) = (0, 0);
        while index < this.len() {
            hash = mix(hash, T::digest(this[index]));
            index += 1;
        }
        hash
    };
}
