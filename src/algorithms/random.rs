//! Random numbers from a counter, so that each item can have its own with no state in memory.
//!
//! The generator is Philox4x32-10, of Salmon, Moraes, Dror and Shaw. It is not for secrets. A seed gives the same bits on
//! every device and on the host.

use super::len;
use crate::{DeviceType, Event, Float, Queue, Result, StorageMut, device, kernel, math};

/// A sequence of random numbers, for a kernel or the host.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Philox {
    seed: u64,
    stream: u64,
    /// How many blocks it has made.
    blocks: u64,
    /// The last block's words that are left, the next one first, and their number.
    words: [u32; 4],
    left: u32,
}

#[device]
impl Philox {
    /// The start of one of a seed's independent streams, such as that of an item's position.
    pub fn new(seed: u64, stream: u64) -> Self {
        Self { seed, stream, blocks: 0, words: [0; 4], left: 0 }
    }

    /// The generator's function. A stream's counters are a block's number and then the stream's, and its key is the seed,
    /// each with the low word first.
    pub fn block(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
        for _ in 0..10 {
            let [a, b, c, d] = counter;
            let ([a_low, a_high], [c_low, c_high]) = (product(a, 0xD251_1F53), product(c, 0xCD9E_8D57));
            counter = [c_high ^ b ^ key[0], c_low, a_high ^ d ^ key[1], a_low];
            key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
        }
        counter
    }

    /// The next 32 bits.
    pub fn next_u32(&mut self) -> u32 {
        if self.left == 0 {
            let ([a, b], [c, d]) = (halves(self.blocks), halves(self.stream));
            self.words = Self::block([a, b, c, d], halves(self.seed));
            (self.blocks, self.left) = (self.blocks.wrapping_add(1), 4);
        }
        let [next, b, c, d] = self.words;
        (self.words, self.left) = ([b, c, d, 0], self.left - 1);
        next
    }

    /// The next 64 bits, the low half first.
    pub fn next_u64(&mut self) -> u64 {
        u64::from(self.next_u32()) | u64::from(self.next_u32()) << 32
    }

    /// Any value of an integer type, or a float that is at least 0 and below 1.
    pub fn uniform<T: Uniform>(&mut self) -> T {
        T::draw(self)
    }

    /// A float from the normal distribution of mean 0 and variance 1.
    pub fn normal<T: Normal>(&mut self) -> T {
        self.normal_pair().0
    }

    /// Two independent ones for little more than the cost of one, by the method of Box and Muller.
    pub fn normal_pair<T: Normal>(&mut self) -> (T, T) {
        let (logarithm, (sine, cosine)) = T::ln_and_sin_cos(T::ONE - T::draw(self), T::TAU * T::draw(self));
        let radius = (-(logarithm + logarithm)).sqrt();
        (radius * cosine, radius * sine)
    }
}

#[device]
fn halves(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}

#[device]
fn product(a: u32, b: u32) -> [u32; 2] {
    halves(u64::from(a).wrapping_mul(u64::from(b)))
}

/// A number that can be drawn with equal chances.
#[device]
pub trait Uniform: crate::Number {
    #[doc(hidden)]
    fn draw(from: &mut Philox) -> Self;
}

macro_rules! uniform {
    ($(|$from:ident| $bits:expr => $($number:ident)*;)*) => {$($(
        #[device(library)]
        #[allow(clippy::unnecessary_cast, reason = "one of the types is each cast's own")]
        impl Uniform for $number {
            fn draw($from: &mut Philox) -> Self {
                $bits as $number
            }
        }
    )*)*};
}
uniform! {
    |from| from.next_u32() => u8 u16 u32 i8 i16 i32;
    |from| from.next_u64() => u64 usize i64 isize;
    |from| (from.next_u32() >> 8) as f32 * (f32::EPSILON / 2.0) => f32;
    |from| (from.next_u64() >> 11) as f64 * (f64::EPSILON / 2.0) => f64;
}

/// A float that can be drawn from the normal distribution.
#[device]
pub trait Normal: Uniform + Float {
    /// With a device's bits on the host too.
    #[doc(hidden)]
    fn ln_and_sin_cos(x: Self, angle: Self) -> (Self, (Self, Self));
}

#[device]
impl Normal for f32 {
    fn ln_and_sin_cos(x: f32, angle: f32) -> (f32, (f32, f32)) {
        (math::f32::ln(x), math::f32::sin_cos(angle))
    }
}

#[device]
impl Normal for f64 {
    fn ln_and_sin_cos(x: f64, angle: f64) -> (f64, (f64, f64)) {
        (math::f64::ln(x), math::f64::sin_cos(angle))
    }
}

/// How many elements in a row come from one stream.
const RUN: usize = 4;

/// Fills `output` as [`Philox::uniform`] does. Elements `4 * s` to `4 * s + 3` are the first four of stream `s`.
pub fn uniform<T: Uniform>(queue: &Queue, output: &mut impl StorageMut<Element = T>, seed: u64) -> Result<Event> {
    #[kernel]
    fn uniform<T: Uniform>(i: usize, seed: u64, output: &mut [T]) {
        let mut random = Philox::new(seed, i as u64);
        put(output, i, [random.uniform(), random.uniform(), random.uniform(), random.uniform()]);
    }
    queue.parallel_for(len(output).div_ceil(RUN), uniform(seed, output))
}

/// Fills `output` as [`Philox::normal_pair`] does. Elements `4 * s` to `4 * s + 3` are the first two pairs of stream `s`.
pub fn normal<T: Normal>(queue: &Queue, output: &mut impl StorageMut<Element = T>, seed: u64) -> Result<Event> {
    #[kernel]
    fn normal<T: Normal>(i: usize, seed: u64, output: &mut [T]) {
        let mut random = Philox::new(seed, i as u64);
        let ((a, b), (c, d)) = (random.normal_pair(), random.normal_pair());
        put(output, i, [a, b, c, d]);
    }
    queue.parallel_for(len(output).div_ceil(RUN), normal(seed, output))
}

#[device]
fn put<T: Copy>(output: &mut [T], stream: usize, numbers: [T; RUN]) {
    let rest = &mut output[stream * RUN..];
    match rest.first_chunk_mut() {
        Some(run) => *run = numbers,
        None => rest.iter_mut().zip(numbers).for_each(|(element, number)| *element = number),
    }
}
