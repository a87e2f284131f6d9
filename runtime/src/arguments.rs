//! What `#[kernel]` binds a call's arguments to.
//!
//! Everything generic here is instantiated for each kernel in users' debug builds, so it only erases types.

use std::{alloc::Layout, marker::PhantomData, mem::MaybeUninit, slice};

use falx_compiler::{LowerError, Plain, Program, source::Specialization};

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
#[derive(Clone, Copy)]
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
#[derive(Clone, Copy)]
pub struct ByValue<T>(T);

impl<T: Copy> ByValue<T> {
    /// Holds the value until the call is submitted.
    pub fn new(value: T) -> Self {
        Self(value)
    }
}

/// Binds a `#[local]` parameter.
pub struct LocalLength(usize, Layout);

impl LocalLength {
    /// Gives each group this many elements.
    pub fn new<T>(length: usize) -> Self {
        Self(length, Layout::new::<T>())
    }
}

/// Binds a `&mut Reducer<T, O>` parameter.
pub struct Reduce<'a>(&'a RawBuffer, Source);

impl<'a> Reduce<'a> {
    /// Borrows the result exclusively until the call is submitted.
    ///
    /// # Safety
    ///
    /// `combine` is as for [`KernelCall::new`], with an `NdItem<1>`, a [`Read`] and a [`Write`] of the result's element.
    /// Each group writes the element of its own index, from its items' share of [`TOTALS_PER_ITEM`](crate::TOTALS_PER_ITEM).
    pub unsafe fn new(result: &'a mut impl Storage<Element: Plain>, combine: Source) -> Self {
        Self(Storage::raw(&*result), combine)
    }
}

/// What a launch does with a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// A write that owes nothing to the old contents, and so ends their failure.
    Replace,
}

impl Access {
    #[inline]
    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

/// One argument, without its type. A `Linked` buffer is not passed to the kernel, but fails with it.
pub enum Argument<'a> {
    Buffer { buffer: &'a RawBuffer, access: Access },
    Linked { buffer: &'a RawBuffer, access: Access },
    Value { bytes: &'a [MaybeUninit<u8>], align: usize },
    Local { length: usize, element: Layout },
    Reduction { result: &'a RawBuffer, combine: Source },
}

/// A call's arguments: [`Read`], [`Write`], [`ByValue`], [`LocalLength`], [`Reduce`], `()`, or a pair of these, nested in any way.
pub trait Arguments {
    /// Passes each argument, depth first.
    #[doc(hidden)]
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(Argument<'a>));

    /// Whether any is a reduction.
    #[doc(hidden)]
    #[inline]
    fn reduces(&self) -> bool {
        false
    }
}

impl Arguments for LocalLength {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(Argument<'a>)) {
        visitor(Argument::Local { length: self.0, element: self.1 });
    }
}

impl Arguments for Reduce<'_> {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(Argument<'a>)) {
        visitor(Argument::Reduction { result: self.0, combine: self.1 });
    }

    fn reduces(&self) -> bool {
        true
    }
}

impl Arguments for Read<'_> {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(Argument<'a>)) {
        visitor(Argument::Buffer { buffer: self.0, access: Access::Read });
    }
}

impl Arguments for Write<'_> {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(Argument<'a>)) {
        visitor(Argument::Buffer { buffer: self.0, access: Access::Write });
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

    fn reduces(&self) -> bool {
        self.0.reduces() || self.1.reduces()
    }
}

/// The bytes of some values, padding included.
pub fn bytes_of<T: Copy>(values: &[T]) -> &[MaybeUninit<u8>] {
    // SAFETY: any byte is a valid `MaybeUninit`, and a `Copy` type has no cell that could change under the borrow.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// Lowers one instantiation of a kernel. Its address names that instantiation.
pub type Source = fn(Specialization) -> Result<Program, LowerError>;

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
    /// `source` always gives the same valid program for one specialization. That program has as many dimensions as `Item`, expects exactly
    /// these arguments, stays within their buffers, and writes only to those bound by [`Write`].
    pub unsafe fn new(source: Source, arguments: A) -> Self {
        Self { source, arguments, item: PhantomData }
    }

    /// Undoes [`new`](Self::new), for a tool that looks at a kernel's IR or rewrites it.
    pub fn into_parts(self) -> (Source, A) {
        (self.source, self.arguments)
    }
}
