//! The receiver types that method lookup tries before the one at which a twin was found.
//!
//! A shadow cannot tell which method the host calls, but it can ask whether any trait in scope has one of that name for
//! a given receiver type: a decoy trait that has it for every type is then ambiguous. If none does before the twin's
//! receiver, the host gets as far as the twin did, and there a second trait's method is ambiguous on the host itself.

use std::marker::PhantomData;
use std::ops::Deref;

use super::gate::Inherent;
use super::probe::{Slot, Twin, never};
use crate::Number;

/// Lookup that has got to `T` on its way to `Taken`, and has tried the types in `Tried`. It dereferences as lookup does.
pub struct Lookup<'a, T: ?Sized, Taken: ?Sized, Tried>(PhantomData<&'a T>, PhantomData<Taken>, Tried);

/// Room for three rounds of three types. `Free` has the decoys as inherent methods, so it is never ambiguous.
type Untried<Free> = ((Free, Free, Free), (Free, Free, Free), (Free, Free, Free));

impl<R, D, Taken> Twin<R, D, Taken> {
    pub fn lookup<'a, Written: ?Sized, F>(&self, _: Slot<Written>, _: F) -> Lookup<'a, Written, Taken, Untried<F>> {
        never()
    }
}

macro_rules! rounds {
    ($([$($generics:tt)*] $from:ty => $to:ty;)*) => {$(
        impl<'a, $($generics)*, Taken: ?Sized, A, B, F> Deref for Lookup<'a, $from, Taken, (A, B, (F, F, F))> {
            type Target = Lookup<'a, $to, Taken, (($from, &'a $from, &'a mut $from), A, B)>;

            fn deref(&self) -> &Self::Target {
                never()
            }
        }
    )*};
}
rounds! {
    [T: ?Sized] &'a T => T;
    [T: ?Sized] &'a mut T => T;
    [T, const N: usize] [T; N] => [T];
}

macro_rules! ends {
    ($([$($bound:tt)*] $reached:ty, $taken:ty => $last:ty;)*) => {$(
        impl<'a, T: $($bound)*, A, B, F> Lookup<'a, $reached, $taken, (A, B, (F, F, F))> {
            pub fn tried(&self) -> ($last, A, B) {
                never()
            }
        }
    )*};
}
ends! {
    [Sized] T, &'a T => (T, F, F);
    [Sized] T, &'a mut T => (T, &'a T, F);
    [Number] T, Inherent<T> => (F, F, F);
    [Number] T, Inherent<&'a T> => (F, F, F);
    [Number] T, &'a Inherent<T> => (T, F, F);
}

impl<T: ?Sized, Tried> Lookup<'_, T, T, Tried> {
    pub fn tried(&self) -> Tried {
        never()
    }
}

/// The ends that would overlap with those above. No method takes an unsized value, so such a type is not tried.
pub trait OtherEnd {
    type Tried;

    fn tried(&self) -> Self::Tried {
        never()
    }
}

impl<'a, T: ?Sized, Tried> OtherEnd for Lookup<'a, T, &'a T, Tried> {
    type Tried = Tried;
}

impl<'a, T: ?Sized, A, B, F> OtherEnd for Lookup<'a, T, &'a mut T, (A, B, (F, F, F))> {
    type Tried = ((&'a T, F, F), A, B);
}

impl<'a, T, Tried> OtherEnd for Lookup<'a, &'a T, &'a Inherent<&'a T>, Tried> {
    type Tried = Tried;
}
