//! The receiver types that method lookup tries before the one at which a twin was found.
//!
//! A shadow cannot tell which method the host calls, but it can ask whether any trait in scope has one of that name for
//! a given receiver type: a decoy trait that has it for every type is then ambiguous. If none does before the twin's
//! receiver, the host gets as far as the twin did, and there only an inherent method or a bound could win.

use std::marker::PhantomData;
use std::ops::Deref;

use super::gate::Inherent;
use super::probe::{Slot, Twin, never};
use crate::Number;

/// Lookup that has got to `T` on its way to `Taken`. It dereferences as lookup does, from a type of the kind `Via`.
/// `Tried` is a list of the form `(Last, (Earlier, …))`.
pub struct Lookup<'a, T: ?Sized, Taken: ?Sized, Via, Tried>(PhantomData<&'a T>, PhantomData<Taken>, Via, Tried);

/// Pads the list to the length that a shadow reads. `F` has the decoys as inherent methods, so it is never ambiguous.
type Untried<F> = (F, (F, (F, (F, (F, (F, (F, (F, (F, (F, (F, ())))))))))));

impl<R, D, Taken> Twin<R, D, Taken> {
    pub fn lookup<'a, Written: ?Sized, F>(&self, _: Slot<Written>, _: F) -> Lookup<'a, Written, Taken, (), Untried<F>> {
        never()
    }
}

pub struct Shared;
pub struct Unique;

/// Lookup tries a type, then `&` and `&mut` of it. The one that it came by is in the list already.
macro_rules! rounds {
    ($($generics:tt $from:ty => $to:ty, $via:ty;)*) => {$(
        rounds!(@one $generics (), $from => $to, $via, (&'a mut $from, (&'a $from, ($from, Tried))));
        rounds!(@one $generics Shared, $from => $to, $via, (&'a mut $from, ($from, Tried)));
        rounds!(@one $generics Unique, $from => $to, $via, (&'a $from, ($from, Tried)));
    )*};
    (@one [$($generics:tt)*] $before:ty, $from:ty => $to:ty, $via:ty, $tried:ty) => {
        impl<'a, $($generics)*, Taken: ?Sized, Tried> Deref for Lookup<'a, $from, Taken, $before, Tried> {
            type Target = Lookup<'a, $to, Taken, $via, $tried>;

            fn deref(&self) -> &Self::Target {
                never()
            }
        }
    };
}
rounds! {
    [T: ?Sized] &'a T => T, Shared;
    [T: ?Sized] &'a mut T => T, Unique;
    [T, const N: usize] [T; N] => [T], ();
}

macro_rules! ends {
    ($([$($bound:tt)*] $reached:ty, $taken:ty => $tried:ty;)*) => {$(
        impl<'a, T: $($bound)*, Via, Tried> Lookup<'a, $reached, $taken, Via, Tried> {
            pub fn tried(&self) -> $tried {
                never()
            }
        }
    )*};
}
ends! {
    [?Sized] T, T => Tried;
    [Sized] T, &'a T => (T, Tried);
    [Sized] T, &'a mut T => (&'a T, (T, Tried));
    [Number] T, Inherent<T> => Tried;
    [Number] T, Inherent<&'a T> => Tried;
    [Number] T, &'a Inherent<T> => (T, Tried);
}

/// The ends that would overlap with those above. No method takes an unsized value, so such a type is not tried.
pub trait OtherEnd {
    type Tried;

    fn tried(&self) -> Self::Tried {
        never()
    }
}

impl<'a, T: ?Sized, Via, Tried> OtherEnd for Lookup<'a, T, &'a T, Via, Tried> {
    type Tried = Tried;
}

impl<'a, T: ?Sized, Via, Tried> OtherEnd for Lookup<'a, T, &'a mut T, Via, Tried> {
    type Tried = (&'a T, Tried);
}

impl<'a, T, Via, Tried> OtherEnd for Lookup<'a, &'a T, &'a Inherent<&'a T>, Via, Tried> {
    type Tried = Tried;
}
