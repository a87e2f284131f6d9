//! What `#[kernel]` binds a call's arguments to.
//!
//! Everything generic here is instantiated for each kernel in users' debug builds, so it only erases types.

use std::{alloc::Layout, marker::PhantomData, slice};

use falx_compiler::{LowerError, Plain, Program, source::Specialization};

use smallvec::SmallVec;

use crate::{Byte, buffer::Region};

/// Elements that a kernel can take as a slice: a [`Buffer`](crate::Buffer), a part of one, or explicit memory.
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
    fn region(&self) -> Region<'_>;
}

/// The number of elements.
#[doc(hidden)]
pub fn len_of(storage: &impl Storage) -> usize {
    storage.region().len
}

/// A [`Storage`] whose elements can be written through `&mut`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot write to `{Self}`",
    label = "not a `Buffer`, or only for reading",
    note = "put the data in a buffer with `Buffer::from`, and pass `&mut buffer` or a part from `slice_mut`"
)]
pub trait StorageMut: Storage {
    /// What work that gets it does with it.
    #[doc(hidden)]
    fn access(&self) -> Access {
        Access::Write
    }
}

#[diagnostic::do_not_recommend]
impl<S: Storage> Storage for &mut S {
    type Element = S::Element;

    fn region(&self) -> Region<'_> {
        S::region(self)
    }
}

#[diagnostic::do_not_recommend]
impl<S: StorageMut> StorageMut for &mut S {
    fn access(&self) -> Access {
        S::access(self)
    }
}

/// Binds a `&[T]` parameter.
#[derive(Clone, Copy)]
pub struct Read<'a>(Region<'a>);

impl<'a> Read<'a> {
    /// Borrows the elements until the call is submitted.
    pub fn new(storage: &'a impl Storage) -> Self {
        Self(storage.region())
    }
}

/// Binds a `&mut [T]` parameter.
pub struct Write<'a>(Region<'a>, Access);

impl<'a> Write<'a> {
    /// Borrows the elements exclusively until the call is submitted.
    pub fn new<S: StorageMut<Element: Plain>>(storage: &'a mut S) -> Self {
        Self(S::region(storage), S::access(storage))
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
pub struct Reduce<'a>(Region<'a>, Source);

impl<'a> Reduce<'a> {
    /// Borrows the result exclusively until the call is submitted.
    ///
    /// # Safety
    ///
    /// `combine` is as for [`KernelCall::new`], with an `NdItem<1>`, a [`Read`] and a [`Write`] of the result's element.
    /// Each group writes the element of its own index, from its items' share of [`TOTALS_PER_ITEM`](crate::TOTALS_PER_ITEM).
    pub unsafe fn new(result: &'a mut impl StorageMut<Element: Plain>, combine: Source) -> Self {
        Self(Storage::region(&*result), combine)
    }
}

/// What work does with a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// A write of elements that are first set to zeros.
    WriteOnly,
    /// A write that owes nothing to the old contents, and so ends their failure.
    Replace,
    /// Brings a copy up to date, which neither takes over a failure nor ends one.
    Refresh,
}

impl Access {
    #[inline]
    pub fn writes(self) -> bool {
        self != Self::Read
    }

    /// Whether the work fails if the elements are failed.
    #[inline]
    pub fn inherits(self) -> bool {
        !matches!(self, Self::Replace | Self::Refresh)
    }
}

/// One argument, without its type. A `Linked` buffer is not passed to the kernel, but fails with it.
#[derive(Clone, Copy)]
// With a narrower tag, a push copies the rest at an odd offset, which stalls the processor.
#[repr(usize)]
pub enum ArgumentOf<B, V> {
    Buffer { buffer: B, access: Access },
    Linked { buffer: B, access: Access },
    Value { bytes: V, align: usize },
    Local { length: usize, element: Layout },
    Reduction { result: B, combine: Source },
}

/// An argument as its call borrows it.
pub type Argument<'a> = ArgumentOf<Region<'a>, &'a [Byte]>;

/// An argument that outlives its call.
pub type Kept<B> = ArgumentOf<B, SmallVec<[Byte; 16]>>;

pub type List<'a> = SmallVec<[Argument<'a>; 64]>;

impl<B, V: AsRef<[Byte]>> ArgumentOf<B, V> {
    pub fn buffer(buffer: B, access: Access) -> Self {
        Self::Buffer { buffer, access }
    }

    pub fn keep<C>(&self, buffer: impl FnOnce(&B) -> C) -> Kept<C> {
        self.map(buffer, SmallVec::from_slice)
    }

    pub fn borrow<'a>(&'a self, buffer: impl FnOnce(&'a B) -> Region<'a>) -> Argument<'a> {
        self.map(buffer, |bytes| bytes)
    }

    fn map<'a, C, W>(
        &'a self,
        other: impl FnOnce(&'a B) -> C,
        value: impl FnOnce(&'a [Byte]) -> W,
    ) -> ArgumentOf<C, W> {
        match *self {
            Self::Buffer { ref buffer, access } => ArgumentOf::Buffer { buffer: other(buffer), access },
            Self::Linked { ref buffer, access } => ArgumentOf::Linked { buffer: other(buffer), access },
            Self::Value { ref bytes, align } => ArgumentOf::Value { bytes: value(bytes.as_ref()), align },
            Self::Local { length, element } => ArgumentOf::Local { length, element },
            Self::Reduction { ref result, combine } => ArgumentOf::Reduction { result: other(result), combine },
        }
    }
}

/// All the buffers among some arguments.
#[inline]
pub fn buffers<'a>(arguments: &[Argument<'a>]) -> impl Iterator<Item = (Region<'a>, Access)> {
    arguments.iter().filter_map(|argument| match *argument {
        Argument::Buffer { buffer, access } | Argument::Linked { buffer, access } => Some((buffer, access)),
        Argument::Reduction { result, .. } => Some((result, Access::Replace)),
        Argument::Value { .. } | Argument::Local { .. } => None,
    })
}

/// A call's arguments: [`Read`], [`Write`], [`ByValue`], [`LocalLength`], [`Reduce`], `()`, or a pair of these, nested in any way.
pub trait Arguments {
    /// Appends each argument, depth first.
    #[doc(hidden)]
    fn list<'a>(&'a self, list: &mut List<'a>);
}

impl Arguments for LocalLength {
    fn list<'a>(&'a self, list: &mut List<'a>) {
        list.push(Argument::Local { length: self.0, element: self.1 });
    }
}

impl Arguments for Reduce<'_> {
    fn list<'a>(&'a self, list: &mut List<'a>) {
        list.push(Argument::Reduction { result: self.0, combine: self.1 });
    }
}

impl Arguments for Read<'_> {
    #[inline]
    fn list<'a>(&'a self, list: &mut List<'a>) {
        list.push(Argument::buffer(self.0, Access::Read));
    }
}

impl Arguments for Write<'_> {
    #[inline]
    fn list<'a>(&'a self, list: &mut List<'a>) {
        list.push(Argument::buffer(self.0, self.1));
    }
}

impl<T: Copy> Arguments for ByValue<T> {
    fn list<'a>(&'a self, list: &mut List<'a>) {
        list.push(Argument::Value { bytes: bytes_of(slice::from_ref(&self.0)), align: align_of::<T>() });
    }
}

impl Arguments for () {
    fn list<'a>(&'a self, _: &mut List<'a>) {}
}

impl<A: Arguments, B: Arguments> Arguments for (A, B) {
    #[inline]
    fn list<'a>(&'a self, list: &mut List<'a>) {
        self.0.list(list);
        self.1.list(list);
    }
}

/// The bytes of some values, padding included.
pub fn bytes_of<T: Copy>(values: &[T]) -> &[Byte] {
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
