//! Borrowed parts of buffers.

use std::marker::PhantomData;

use super::{Region, as_mut_slice, as_slice, reading_methods, storage, writing_methods};
use crate::{StorageMut, arguments::Access};

/// Some neighbouring elements of a buffer, to be read. A kernel's `&[T]` takes a reference to it, and counts from its
/// first element.
pub struct SubBuffer<'a, T>(Region<'a>, PhantomData<&'a [T]>);

/// Some neighbouring elements of a buffer, to be read and written. It goes wherever a `&mut Buffer<T>` does.
pub struct SubBufferMut<'a, T>(Region<'a>, PhantomData<&'a mut [T]>);

/// Elements whose old values do not matter, from [`Buffer::write_only`](crate::Buffer::write_only).
pub struct WriteOnly<'a, T>(Region<'a>, PhantomData<&'a mut [T]>);

impl<'a, T> SubBuffer<'a, T> {
    /// The region is one of `T`s, which nothing writes for `'a`.
    pub(crate) fn new(region: Region<'a>) -> Self {
        Self(region, PhantomData)
    }

    reading_methods!();
    as_slice!();
}

impl<'a, T> SubBufferMut<'a, T> {
    /// The region is one of `T`s, which nothing else uses for `'a`.
    pub(crate) fn new(region: Region<'a>) -> Self {
        Self(region, PhantomData)
    }

    reading_methods!();
    writing_methods!();
    as_slice!();
    as_mut_slice!();
}

impl<'a, T> WriteOnly<'a, T> {
    /// As for [`SubBufferMut::new`], and `T` is `Plain`.
    pub(crate) fn new(region: Region<'a>) -> Self {
        Self(region, PhantomData)
    }
}

impl<T> Clone for SubBuffer<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SubBuffer<'_, T> {}

storage!(SubBuffer<'_, T>: view => view.0);
storage!(mut SubBufferMut<'_, T>: view => view.0);
storage!(WriteOnly<'_, T>: view => view.0);

impl<T> StorageMut for WriteOnly<'_, T> {
    fn access(&self) -> Access {
        Access::WriteOnly
    }
}
