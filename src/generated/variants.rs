//! Finds the variant that a name without its enum stands for, which `use … as` may have given it.
//!
//! A shadow supplies a test that matches the name, and it is tried on a value of each variant.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::sync::atomic;

use falx_compiler::source::{Answer, Answers, Definition, DeviceType, Nominal, Words};

use super::probe::{Probe, Slot, conjure};

/// An enum, or a reference to one, that has the variants of a type whose values can be made.
pub trait Sampled {
    type Sample: DeviceType + Nominal;
}

impl<T: Sampled> Sampled for &T {
    type Sample = T::Sample;
}

impl<T: Sampled> Sampled for &mut T {
    type Sample = T::Sample;
}

impl<T> Sampled for Option<T> {
    type Sample = Option<()>;
}

impl<T, E> Sampled for Result<T, E> {
    type Sample = Result<(), ()>;
}

impl Sampled for Ordering {
    type Sample = Self;
}

impl Sampled for atomic::Ordering {
    type Sample = Self;
}

/// The type of what a name builds or matches.
pub struct Named<T>(PhantomData<T>);

/// The variant of `T` that passes the test `F`.
pub struct Passing<T, F>(PhantomData<(T, F)>);

impl<T: Sampled> Named<T> {
    pub fn variant<F: Fn(T::Sample) -> bool>(self, _: &Slot<Passing<T::Sample, F>>, _: F) {}
}

/// A struct, or an enum that holds references.
pub trait Unsampled<T>: Sized {
    fn variant(self, _: &Slot<Unknown>, _: impl Fn(T) -> bool) {}
}

impl<T> Unsampled<T> for Named<T> {}

pub struct Unknown;

impl Probe for Slot<Unknown> {
    const ANSWERS: Answers = Answers::One(|| Answer::Count(usize::MAX));
}

impl<T: DeviceType + Nominal, F: Fn(T) -> bool> Probe for Slot<Passing<T, F>> {
    const ANSWERS: Answers = Answers::One(|| {
        let Definition::Enum(variants) = T::DEFINITION else { unreachable!("only enums are sampled") };
        let passes = |index| conjure::<F>()(T::decode(&mut Words::of(&[index])));
        Answer::Count((0..variants.len() as u64).position(passes).expect("a name is that of some variant"))
    });
}
