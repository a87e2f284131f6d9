//! Slots, whose types rustc infers in a shadow, and how each type answers the compiler.

use std::any::type_name;
use std::marker::PhantomData;

use falx_compiler::source::{
    Answer, Answers, Callee, Constant, ConstantValue, Describer, DeviceType, Layout, LayoutKind, Nominal, Primitive,
    Source, Words,
};

/// What a twin returns: its function's result, a describer of that very instantiation, and the type of any `self`.
pub struct Twin<R, D, S: ?Sized = ()>(pub R, pub D, pub PhantomData<S>);

/// A closure that captures nothing but slots.
pub trait Describe: Fn() -> Callee {}

impl<D: Fn() -> Callee> Describe for D {}

/// A variable of a shadow that exists for its type alone.
pub struct Slot<T: ?Sized>(PhantomData<fn() -> *const T>);

impl<T: ?Sized> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Slot<T> {}

pub fn slot<T: ?Sized>() -> Slot<T> {
    Slot(PhantomData)
}

/// A type of no size that holds answers.
pub trait Probe: Copy {
    const ANSWERS: Answers;
}

// What a slot can hold.
pub struct Typed<T>(PhantomData<T>);
pub struct Operands<L: ?Sized, R: ?Sized>(Slot<L>, Slot<R>);
pub struct OfPrimitive<T>(PhantomData<T>);
pub struct Depth<T>(PhantomData<T>);
pub struct Length<const N: usize>;
pub struct Call<D>(PhantomData<D>);
/// A call of `F`, which was taken for a function of `core` if it has no twin of its own.
pub struct GuessedCall<F, D>(PhantomData<(F, D)>);
/// A call of `F` through the twin in the companion `C`.
pub struct ConfirmedCall<F, C, D>(PhantomData<(F, C, D)>);
pub struct Constructed<T, Owner>(PhantomData<(T, Owner)>);
pub struct Evaluated<T, F>(PhantomData<(T, F)>);
pub struct Formatted<A, F>(PhantomData<(A, F)>);

macro_rules! answers {
    ($([$($generics:tt)*] $content:ty => $answer:expr;)*) => {$(
        impl<$($generics)*> Probe for Slot<$content> {
            const ANSWERS: Answers = Answers::One(|| $answer);
        }
    )*};
}
answers! {
    [T: DeviceType] OfPrimitive<T> => primitive_answer(&T::layout());
    [const N: usize] Length<N> => Answer::Count(N);
    [F, D: Describe] GuessedCall<F, D> => Answer::Callee(|| confirm(describer::<D>(), type_name::<F>()));
    [F, C, D: Describe] ConfirmedCall<F, C, D> => {
        Answer::Callee(|| unless_hidden(describer::<D>, type_name::<F>(), type_name::<C>()))
    };
    [T: Nominal<Owner>, Owner] Constructed<T, Owner> => Answer::Definition(T::DEFINITION);
    [T: Constant, F: Fn(&mut Out<T>)] Evaluated<T, F> => {
        let mut out = Out(None, T::value);
        conjure::<F>()(&mut out);
        Answer::Constant(out.0.expect("the closure puts a value"))
    };
    [A: FormatArguments, F: Fn(A::Values) -> String] Formatted<A, F> => {
        Answer::Format(A::layouts(), |words| conjure::<F>()(A::decode(words)))
    };
}

impl<T> Probe for Slot<Depth<T>> {
    const ANSWERS: Answers = Answers::Depth(type_name::<T>);
}

impl<D: Describe> Probe for Slot<Call<D>> {
    const ANSWERS: Answers = Answers::Callee(describer::<D>);
}

/// The answers of a block.
pub struct Group<P>(PhantomData<P>);

impl<P: Probe> Probe for Slot<Group<P>> {
    const ANSWERS: Answers = P::ANSWERS;
}

macro_rules! tuples {
    () => {
        impl Probe for () {
            const ANSWERS: Answers = Answers::Many(&[]);
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Probe, $($rest: Probe),*> Probe for ($first, $($rest),*) {
            const ANSWERS: Answers = Answers::Many(&[$first::ANSWERS, $($rest::ANSWERS),*]);
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L);

/// Hides a tuple's parts, so that rustc looks at each of them once.
#[rustfmt::skip] // rustc shows the next line when functions call each other.
pub fn group<P: Probe>(_: P) -> impl Probe { // A device cannot recurse: use a loop.
    slot::<Group<P>>()
}

pub fn tie<P>(_: &Slot<Group<P>>, _: P) {}

#[inline(always)]
pub fn describe<P: Probe>(_: P, tree: &'static [u8], checks_overflow: bool, mutable_form: Option<Describer>) -> Callee {
    Callee::Source(Source { tree, answers: P::ANSWERS, checks_overflow, mutable_form })
}

pub fn describer<D: Describe>() -> Callee {
    conjure::<D>()()
}

/// The describer of the twin that a closure, which is never run, would call.
pub fn describer_of<R, D: Describe, S>(_: impl FnOnce() -> Twin<R, D, S>) -> Describer {
    describer::<D>
}

#[inline(always)]
pub(super) fn conjure<F>() -> F {
    const { assert!(size_of::<F>() == 0, "a constant or a format string in device code uses a variable") };
    // SAFETY: the type has no size, and generated code passes only closures, whose captures are slots.
    unsafe { std::mem::zeroed() }
}

/// A value for code that never runs.
pub fn never<T>() -> T {
    unreachable!("twins are never run")
}

/// The twin of a function that has no body.
pub fn missing<R, S: ?Sized>() -> Twin<R, Describer, S> {
    never()
}

/// `!`, where stable Rust will not have it spelled so.
pub type Never = <fn() -> ! as Returns>::Output;

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

/// Stands in for the companion type of a function that has none.
pub struct Unmarked;

/// Keeps a function with no twin to the one error below.
pub trait Unconfirmed {
    fn __falx_confirm<S, F, G, T>(_: S, _: F, _: G, twin: T) -> T {
        twin
    }
}

impl<T> Unconfirmed for T {}

#[diagnostic::on_unimplemented(
    message = "this function cannot run on a device",
    label = "it has no `#[device]`",
    note = "put `#[device]` on its definition"
)]
pub trait MarkedDevice {}

/// Exists so that rustc reports the bound above.
pub trait HasDeviceCode {
    fn device_code() {}
}

impl<T: MarkedDevice> HasDeviceCode for T {}

fn primitive_answer(layout: &Layout) -> Answer {
    match layout.kind {
        LayoutKind::Primitive(primitive) => Answer::Primitive(primitive),
        _ => Answer::Count(0),
    }
}

/// A twin in the library, or in a mirror, is right only for the function of `core` that it was written for.
fn confirm(callee: Callee, written: &'static str) -> Callee {
    let is_stand_in = matches!(callee, Callee::Source(source) if source.stands_in());
    let is_of_core = written.starts_with("core::") || (written.starts_with('<') && written.contains(" as core::"));
    if is_stand_in && !is_of_core { Callee::Unmarked(written) } else { callee }
}

/// A function and its companion have one path, but for the function's generic arguments.
fn unless_hidden(describer: Describer, function: &'static str, companion: &str) -> Callee {
    let is_own = function.strip_prefix(companion).is_some_and(|rest| rest.is_empty() || rest.starts_with('<'));
    if is_own { describer() } else { Callee::Unmarked(function) }
}

/// Takes a constant by reference, since a `static` cannot be moved.
pub struct Out<T>(Option<ConstantValue>, fn(&T) -> ConstantValue);

impl<T> Out<T> {
    pub fn put(&mut self, value: &T) {
        self.0 = Some(self.1(value));
    }
}

/// What a format string can show. Method lookup finds it behind any references.
#[diagnostic::on_unimplemented(
    message = "a device cannot format `{Self}`",
    note = "it formats strings and any `DeviceType`; give a generic type that bound"
)]
pub trait Printable {
    type Value;

    fn layout() -> Layout;

    fn decode(words: &mut Words<'_>) -> Self::Value;

    fn printable(&self) -> Slot<Self> {
        slot()
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeviceType> Printable for T {
    type Value = T;

    fn layout() -> Layout {
        <T as DeviceType>::layout()
    }

    fn decode(words: &mut Words<'_>) -> T {
        <T as DeviceType>::decode(words)
    }
}

impl Printable for str {
    type Value = String;

    fn layout() -> Layout {
        Layout::of::<u32>(LayoutKind::Primitive(Primitive::Text))
    }

    fn decode(words: &mut Words<'_>) -> String {
        words.text()
    }
}

/// A list of the form `(Slot<A>, (Slot<B>, ()))`.
pub trait FormatArguments {
    type Values;

    fn layouts() -> Vec<Layout>;

    fn decode(words: &mut Words<'_>) -> Self::Values;
}

impl FormatArguments for () {
    type Values = ();

    fn layouts() -> Vec<Layout> {
        Vec::new()
    }

    fn decode(_: &mut Words<'_>) {}
}

impl<T: Printable + ?Sized, Rest: FormatArguments> FormatArguments for (Slot<T>, Rest) {
    type Values = (T::Value, Rest::Values);

    fn layouts() -> Vec<Layout> {
        std::iter::once(T::layout()).chain(Rest::layouts()).collect()
    }

    fn decode(words: &mut Words<'_>) -> Self::Values {
        (T::decode(words), Rest::decode(words))
    }
}
