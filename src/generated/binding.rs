//! Pairs a kernel's code with its arguments.

use std::marker::PhantomData;

use falx_compiler::source::{
    DeviceType, FloatChoice, HasAtomic, ItemForm, KernelSource, LocalType, Parameter, ParameterShape, Plain,
    Specialization,
};
use falx_compiler::{LowerError, Program};
use falx_runtime::{Arguments, ByValue, KernelCall, Read, Source, Storage, StorageMut, Write};

use super::probe::{Describe, Twin, describer, never};
use crate::NdItem;
use crate::library::support::SUPPORT;

/// The choices of `#[kernel(fp = …)]`, as types.
pub mod floats {
    use super::FloatChoice;

    pub trait Choice {
        const CHOICE: FloatChoice;
    }

    macro_rules! choices {
        ($($name:ident)*) => {$(
            pub struct $name;

            impl Choice for $name {
                const CHOICE: FloatChoice = FloatChoice::$name;
            }
        )*};
    }
    choices!(Strict Contract Fast);
}

/// One parameter, in a tree of pairs.
pub struct One<P>(pub P);

/// A kernel's parameters after its item.
pub trait Parameters {
    fn list(shapes: &mut Vec<ParameterShape>);
}

impl Parameters for () {
    fn list(_: &mut Vec<ParameterShape>) {}
}

impl<P: Parameter> Parameters for One<P> {
    fn list(shapes: &mut Vec<ParameterShape>) {
        shapes.push(P::shape());
    }
}

impl<A: Parameters, B: Parameters> Parameters for (A, B) {
    fn list(shapes: &mut Vec<ParameterShape>) {
        A::list(shapes);
        B::list(shapes);
    }
}

/// A `#[constant]` parameter.
pub struct OneConstant<T>(PhantomData<T>);

impl<T: DeviceType> Parameters for OneConstant<T> {
    fn list(shapes: &mut Vec<ParameterShape>) {
        shapes.push(ParameterShape::Constant(T::layout()));
    }
}

/// A slice of local memory with this element, among the parameters.
pub struct OneLocal<T>(PhantomData<T>);

impl<T: LocalType> Parameters for OneLocal<T> {
    fn list(shapes: &mut Vec<ParameterShape>) {
        shapes.push(ParameterShape::Local(T::local_layout()));
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an item",
    note = "a kernel's first parameter is `usize`, `[usize; 2]`, `[usize; 3]` or `NdItem<D>`"
)]
pub trait Item {
    const FORM: ItemForm;
    const DIMENSIONS: u8;
}

macro_rules! items {
    ($([$($generics:tt)*] $ty:ty: $form:ident $dimensions:expr;)*) => {$(
        impl<$($generics)*> Item for $ty {
            const FORM: ItemForm = ItemForm::$form;
            const DIMENSIONS: u8 = $dimensions as u8;
        }
    )*};
}
items! {
    [] usize: Number 1;
    [const D: usize] [usize; D]: Array D;
    [const D: usize] NdItem<D>: Grouped D;
}

fn program<I: Item, P: Parameters, F: floats::Choice, D: Describe>(
    specialization: Specialization,
) -> Result<Program, LowerError> {
    let source = KernelSource {
        function: describer::<D>,
        item: I::FORM,
        dimensions: I::DIMENSIONS,
        parameters: P::list,
        floats: F::CHOICE,
        support: &SUPPORT,
    };
    falx_compiler::lower(source, specialization)
}

/// The kernel whose twin a closure, which is never run, would call.
pub fn source_of<I: Item, P: Parameters, F: floats::Choice, D: Describe>(_: impl FnOnce() -> Twin<(), D>) -> Source {
    program::<I, P, F, D>
}

/// # Safety
///
/// `arguments` are those of the parameters `P`, and the twin is that of a function of `I` and `P`.
#[inline]
pub unsafe fn bind<I: Item, P: Parameters, F: floats::Choice, A, D: Describe>(
    arguments: A,
    _: impl FnOnce() -> Twin<(), D>,
) -> KernelCall<I, A> {
    // SAFETY: lowering lays out `P` as the runtime lays out its arguments, checks every index, and writes only to
    // buffers that `P` has by `&mut`.
    unsafe { KernelCall::new(program::<I, P, F, D>, arguments) }
}

/// The value of a kernel that did not compile.
pub fn missing_kernel<I, A>() -> KernelCall<I, A> {
    never()
}

/// A view or a struct of slices `P`, with a buffer bound to each slice. A kernel takes it for a `P`.
pub struct Bound<P, A>(A, PhantomData<P>);

impl<P, A: Copy> Clone for Bound<P, A> {
    fn clone(&self) -> Self {
        *self
    }
}

/// One that only reads can be given to several launches.
impl<P, A: Copy> Copy for Bound<P, A> {}

/// How a lambda takes one from its scope.
#[doc(hidden)]
impl<P, A> Bound<P, A> {
    pub fn capture_to_read(self) -> Self {
        self
    }

    pub fn capture_to_write(self) -> Self {
        self
    }
}

/// # Safety
///
/// `arguments` are those of `P`'s fields.
pub unsafe fn wrap_bound<P, A>(arguments: A) -> Bound<P, A> {
    Bound(arguments, PhantomData)
}

pub fn unwrap_bound<P, A>(bound: Bound<P, A>) -> A {
    bound.0
}

/// How a lambda takes a buffer from its scope.
pub trait CaptureBuffer: Storage<Element: DeviceType> + Sized {
    fn capture_to_read(&self) -> Bound<&[Self::Element], Read<'_>> {
        Bound(Read::new(self), PhantomData)
    }

    fn capture_to_write(&mut self) -> Bound<&mut [Self::Element], Write<'_>>
    where
        Self: StorageMut<Element: Plain>,
    {
        Bound(Write::new(self), PhantomData)
    }

    fn capture_as_atomics(&mut self) -> Bound<&[<Self::Element as HasAtomic>::Atomic], Write<'_>>
    where
        Self: StorageMut<Element: Plain + HasAtomic>,
    {
        Bound(Write::new(self), PhantomData)
    }
}

impl<S: Storage<Element: DeviceType>> CaptureBuffer for S {}

/// How a lambda takes a value from its scope.
pub trait CaptureValue: DeviceType + Copy {
    fn capture_to_read(&self) -> Bound<Self, ByValue<Self>> {
        Bound(ByValue::new(*self), PhantomData)
    }

    fn capture_to_write(&self) -> Bound<Self, ByValue<Self>>
    where
        Self: SharedByItems,
    {
        self.capture_to_read()
    }
}

impl<T: DeviceType + Copy> CaptureValue for T {}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot change a captured `{Self}`",
    label = "each item has only a copy of this",
    note = "write results to a `Buffer`"
)]
pub trait SharedByItems {}

/// A tree of pairs of captures.
pub trait Captures {
    type Parameters;
    type Arguments: Arguments;

    fn arguments(self) -> Self::Arguments;
}

impl Captures for () {
    type Parameters = ();
    type Arguments = ();

    fn arguments(self) {}
}

impl<P, A: Arguments> Captures for Bound<P, A> {
    type Parameters = One<P>;
    type Arguments = A;

    fn arguments(self) -> A {
        self.0
    }
}

impl<A: Captures, B: Captures> Captures for (A, B) {
    type Parameters = (A::Parameters, B::Parameters);
    type Arguments = (A::Arguments, B::Arguments);

    fn arguments(self) -> Self::Arguments {
        (self.0.arguments(), self.1.arguments())
    }
}

/// All that a lambda captures.
pub struct Captured<C>(C);

impl<C: Captures> Captured<C> {
    pub fn new(captures: C) -> Self {
        Self(captures)
    }

    /// Has rustc check the lambda as it was written.
    pub fn check<I>(&self, _: impl Fn(I, C::Parameters)) {}

    pub fn bind<I: Item, F: floats::Choice, D: Describe>(
        self,
        _: impl FnOnce(I, C::Parameters) -> Twin<(), D>,
    ) -> KernelCall<I, C::Arguments>
    where
        C::Parameters: Parameters,
    {
        // SAFETY: each capture pairs a parameter with its own argument, and the twin takes those parameters.
        unsafe { bind::<I, C::Parameters, F, _, D>(self.0.arguments(), never) }
    }
}
