//! What `#[kernel]` binds a call's arguments to.
//!
//! Everything generic here is instantiated for each kernel in users' debug builds, so it only erases types.

use std::{marker::PhantomData, mem::MaybeUninit, slice};

use falx_compiler::{LowerError, Plain, Program};

use crate::buffer::RawBuffer;

/// Elements that a kernel can take as a slice.
#[diagnostic::on_unimplemented(
    message = "a kernel's slice cannot be bound to `{Self}`",
    label = "not a `Buffer`",
    note = "put the data in a buffer with `Buffer::from`, and pass `&buffer` or `&mut buffer`"
)]
pub trait Storage {
    /// The type of the elements.
    type Element;

    /// Its type cannot be named outside this crate, which seals the trait.
    #[doc(hidden)]
    fn raw(&self) -> &RawBuffer;
}

impl<S: Storage> Storage for &mut S {
    type Element = S::Element;

    fn raw(&self) -> &RawBuffer {
        S::raw(self)
    }
}

/// Binds a `&[T]` parameter.
pub struct Read<'a>(&'a RawBuffer);

impl<'a> Read<'a> {
    /// Borrows the elements until the call is submitted.
    pub fn new(storage: &'a impl Storage) -> Self {
        Self(storage.raw())
    }
}

/// Binds a `&mut [T]` parameter.
pub struct Write<'a>(&'a RawBuffer);

impl<'a> Write<'a> {
    /// Borrows the elements exclusively until the call is submitted.
    pub fn new(storage: &'a mut impl Storage<Element: Plain>) -> Self {
        Self(Storage::raw(&*storage))
    }
}

/// Binds any other parameter, as its bytes.
pub struct ByValue<T>(T);

impl<T: Copy> ByValue<T> {
    /// Holds the value until the call is submitted.
    pub fn new(value: T) -> Self {
        Self(value)
    }
}

/// One argument, without its type.
pub enum Argument<'a> {
    Buffer { buffer: &'a RawBuffer, writes: bool },
    Value { bytes: &'a [MaybeUninit<u8>], align: usize },
}

/// A call's arguments: [`Read`], [`Write`], [`ByValue`], `()`, or a pair of these, nested in any way.
pub trait Arguments {
    /// Passes each argument, depth first.
    #[doc(hidden)]
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(Argument<'a>));
}

impl Arguments for Read<'_> {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(Argument<'a>)) {
        visitor(Argument::Buffer { buffer: self.0, writes: false });
    }
}

impl Arguments for Write<'_> {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(Argument<'a>)) {
        visitor(Argument::Buffer { buffer: self.0, writes: true });
    }
}

impl<T: Copy> Arguments for ByValue<T> {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(Argument<'a>)) {
        visitor(Argument::Value { bytes: bytes_of(slice::from_ref(&self.0)), align: align_of::<T>() });
    }
}

impl Arguments for () {
    fn visit<'a>(&'a self, _: &mut dyn FnMut(Argument<'a>)) {}
}

impl<A: Arguments, B: Arguments> Arguments for (A, B) {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(Argument<'a>)) {
        self.0.visit(visitor);
        self.1.visit(visitor);
    }
}

/// The bytes of some values, padding included.
pub fn bytes_of<T: Copy>(values: &[T]) -> &[MaybeUninit<u8>] {
    // SAFETY: any byte is a valid `MaybeUninit`, and a `Copy` type has no cell that could change under the borrow.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// Lowers one instantiation of a kernel. Its address names that instantiation.
pub type Source = fn() -> Result<Program, LowerError>;

/// A kernel with its arguments bound, for [`Queue::parallel_for`](crate::Queue::parallel_for). `Item` is the type of
/// the kernel's first parameter.
#[must_use = "calling a kernel only binds its arguments; pass the result to `Queue::parallel_for`"]
pub struct KernelCall<Item, A> {
    pub(crate) source: Source,
    pub(crate) arguments: A,
    item: PhantomData<fn(Item)>,
}

impl<Item, A> KernelCall<Item, A> {
    /// Pairs a kernel with its arguments. `#[kernel]` writes this call.
    ///
    /// # Safety
    ///
    /// `source` always gives the same valid program. That program has as many dimensions as `Item`, expects exactly
    /// these arguments, stays within their buffers, and writes only to those bound by [`Write`].
    pub unsafe fn new(source: fn() -> Result<Program, LowerError>, arguments: A) -> Self {
        Self { source, arguments, item: PhantomData }
    }
}
