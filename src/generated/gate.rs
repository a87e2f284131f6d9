//! The probes of a shadow. Each gives back what it wraps, and ties its type to a slot.
//!
//! They are methods so that all can be turned off at once: where a function has a type error, its gate has no type, and
//! rustc says nothing more about what passes through it.

use std::marker::PhantomData;
use std::ops::Deref;

use falx_compiler::source::Describer;

use super::probe::{
    Call, ConfirmedCall, Depth, Evaluated, FormatArguments, Formatted, GuessedCall, Length, OfPrimitive, Operands, Out,
    Slot, Twin, Typed, describer_of, never,
};
use super::variants::Named;
use crate::mirror::{DeviceIndexMut, Operand};

#[derive(Clone, Copy)]
pub struct Gate;

/// Chosen where the function's copy has errors, which makes its result count as `Send`.
pub trait Broken {
    fn gate<Unknown>(&self) -> Unknown {
        never()
    }
}

impl<T: Send> Broken for (T,) {}

pub trait Sound {
    fn gate(&self) -> Gate {
        Gate
    }
}

impl<T> Sound for &(T,) {}

macro_rules! probes {
    ($(fn $name:ident[$($generics:tt)*]($($argument:ty),*) -> $result:ty;)*) => {
        impl Gate {
            $(pub fn $name<$($generics)*>(&self, $(_: $argument),*) -> $result {
                never()
            })*
        }
    };
}
probes! {
    fn pass[T](T) -> T;
    fn typed[T](&Slot<Typed<T>>, T) -> T;
    fn operand['a, T](&Slot<Typed<T>>, &'a T) -> &'a T;
    fn depth[T](&Slot<Depth<T>>, T) -> T;
    fn primitive[T](&Slot<OfPrimitive<T>>, T) -> T;
    fn left[L, R: ?Sized](&Slot<Operands<L, R>>, L) -> L;
    fn right[L: ?Sized, R](&Slot<Operands<L, R>>, R) -> R;
    fn left_place['a, L: ?Sized, R: ?Sized](&Slot<Operands<L, R>>, &'a L) -> &'a mut L;
    fn right_place['a, L: ?Sized, R: ?Sized](&Slot<Operands<L, R>>, &'a R) -> &'a R;
    fn repeat[T, const N: usize](&Slot<Length<N>>, T, [(); N]) -> [T; N];
    // The shadow takes the field, so that the type expected of a call is not demanded of the twin before any coercion.
    fn call[R, D, S: ?Sized](&Slot<Call<D>>, Twin<R, D, S>) -> (R,);
    fn written['a, T: ?Sized](&Slot<T>, &'a T) -> &'a mut T;
    fn first[T](T, ()) -> T;
    fn place['a, T: ?Sized](&'a T) -> &'a mut T;
    fn matched[T](T) -> Named<T>;
    fn built[T](Slot<Typed<T>>) -> Named<T>;
    fn confirmed_call[F, C, R, D](&Slot<ConfirmedCall<F, C, D>>, Twin<R, D>) -> (R,);
    fn constant[T, F: Fn(&mut Out<T>)](&Slot<Evaluated<T, F>>, F) -> T;
    fn format[A: FormatArguments, F: Fn(A::Values) -> String](&Slot<Formatted<A, F>>, A, F) -> ();
    fn function[F, A, D](&Slot<Call<D>>, F, impl TwinOf<F, A, D>) -> F;
    fn confirmed_function[F, C, D, G, A](&Slot<ConfirmedCall<F, C, D>>, G, impl TwinOf<G, A, D>) -> G;
    fn guessed[F, A, D](&Slot<GuessedCall<F, D>>, F, impl TwinOf<F, A, D>) -> F;
    fn receiver['a, T: ?Sized](&'a T) -> Receiver<'a, T>;
}

/// Holds a twin to the same arguments as the function that is passed by name.
pub trait TwinOf<F, Arguments, D> {}

macro_rules! arities {
    ($(($($argument:ident)*))*) => {$(
        impl<F, T, R, D, S, $($argument),*> TwinOf<F, ($($argument,)*), D> for T
        where
            F: Fn($($argument),*) -> R,
            T: Fn($($argument),*) -> Twin<R, D, S>,
        {
        }
    )*};
}
arities!(() (A) (A B) (A B C) (A B C E) (A B C E G) (A B C E G H));

/// Whether a binding of one hygiene can be seen from another.
pub struct Visible<const IS_VISIBLE: bool>;

/// The receiver of a method whose name numbers have too.
pub struct Receiver<'a, T: ?Sized>(&'a T);

impl<'a, T: Operand> Receiver<'a, T> {
    pub fn inherent_first(self) -> &'a mut Inherent<T> {
        never()
    }
}

pub trait AnyReceiver<'a, T: ?Sized>: Sized {
    fn inherent_first(self) -> &'a mut T {
        never()
    }
}

impl<'a, T: ?Sized> AnyReceiver<'a, T> for Receiver<'a, T> {}

/// A number that has the twins of its inherent methods, and no others until it is dereferenced.
pub struct Inherent<T>(T);

impl<T> Deref for Inherent<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Finds `IndexMut<I>` for a type, if that has been marked.
pub struct MutableForm<I, T: ?Sized = ()>(PhantomData<I>, PhantomData<T>);

impl<I> MutableForm<I> {
    pub fn on<T: ?Sized>() -> MutableForm<I, T> {
        MutableForm(PhantomData, PhantomData)
    }
}

impl<I, T: DeviceIndexMut<I> + ?Sized> MutableForm<I, T> {
    pub fn find(self) -> Option<Describer> {
        Some(describer_of(|| T::index_mut__marked_device(never(), never())))
    }
}

pub trait NoMutableForm: Sized {
    fn find(self) -> Option<Describer> {
        None
    }
}

impl<I, T: ?Sized> NoMutableForm for MutableForm<I, T> {}
