//! What generated programs name. It is device code in another crate than theirs.

use std::ops::{Index, IndexMut, Neg};

pub use falx::operators::{Maximum, Minimum, Plus, Xor};
pub use falx::prelude::*;
pub use half::{bf16, f16};
pub use num_complex::Complex;

pub use crate::digest::{Digest, Observe};
pub use crate::groups::MAX_GROUP;
pub use crate::input::{FIXED_INPUT, Input};

/// One generated function.
#[device]
pub trait Program {
    /// What it returns.
    type Result: Observe;

    /// The digest and the cells are in a buffer.
    fn run(input: &Input, digest: &mut Digest, cells: &mut [u32; 4]) -> Self::Result;
}

/// A trait with each kind of item, for generated types to implement.
#[device]
pub trait Measure: Copy {
    /// What [`Self::part`] gives.
    type Part: Observe;
    /// A factor of the default score.
    const WEIGHT: u32;

    /// Anything that depends on the value.
    fn part(self, input: &Input) -> Self::Part;

    /// Some impls replace this.
    fn score(self, input: &Input) -> u64 {
        self.part(input).digest().wrapping_mul(u64::from(Self::WEIGHT))
    }
}

/// Calls a method through a bound.
#[device]
pub fn part_of<M: Measure>(value: M, input: &Input) -> M::Part {
    value.part(input)
}

/// Gives every NaN the same bits, since devices may differ in them.
#[device]
pub fn canonical<F: falx::Float>(x: F) -> F {
    if x.is_nan() { F::NAN } else { x }
}

/// One of two values, which are both evaluated.
#[device]
pub fn either<T>(takes_first: bool, first: T, second: T) -> T {
    if takes_first { first } else { second }
}

/// Applies a step several times.
#[device]
pub fn repeat<T>(times: usize, mut value: T, mut step: impl FnMut(T) -> T) -> T {
    for _ in 0..times {
        value = step(value);
    }
    value
}

/// One function after another.
#[device]
pub fn compose<A, B, C>(first: impl Fn(A) -> B, second: impl Fn(B) -> C) -> impl Fn(A) -> C {
    move |value| second(first(value))
}

/// A closure that returns the argument of its previous call.
#[device]
pub fn delay<T>(mut held: T) -> impl FnMut(T) -> T {
    move |value| std::mem::replace(&mut held, value)
}

/// An array whose indices wrap.
#[derive(Clone, Copy, DeviceType)]
pub struct Ring<T, const N: usize>(pub [T; N]);

#[device]
impl<T: Copy, const N: usize> Ring<T, N> {
    /// The first elements, going round as often as it takes.
    pub fn walk(self, steps: usize) -> impl Iterator<Item = T> {
        (0..steps).map(move |step| self[step as isize])
    }
}

#[device]
impl<T, const N: usize> Index<isize> for Ring<T, N> {
    type Output = T;

    fn index(&self, index: isize) -> &T {
        &self.0[index.rem_euclid(N as isize) as usize]
    }
}

#[device]
impl<T, const N: usize> IndexMut<isize> for Ring<T, N> {
    fn index_mut(&mut self, index: isize) -> &mut T {
        &mut self.0[index.rem_euclid(N as isize) as usize]
    }
}

#[device]
impl<T, const N: usize> Neg for Ring<T, N> {
    type Output = Self;

    fn neg(mut self) -> Self {
        self.0.reverse();
        self
    }
}
