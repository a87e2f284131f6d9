//! Arrays that kernels read and write.

mod contents;
mod explicit;
mod health;
mod host;
mod methods;
mod raw;
mod region;
mod scope;
mod transfer;
mod views;

use std::{alloc::Layout, marker::PhantomData, sync::Arc};

pub use contents::Pattern;
pub use explicit::{DeviceMemory, PinnedMemory};
use falx_compiler::Plain;
pub use health::Health;
use host::HostMemory;
pub use methods::check_lengths;
use methods::{as_mut_slice, as_slice, reading_methods, storage, writing_methods};
pub use raw::{RawBuffer, Replica};
pub use region::{KeptRegion, Region};
pub use scope::{Scope, scope};
pub use transfer::{MAX_SMALL_READ, Target};
pub use views::{SubBuffer, SubBufferMut, WriteOnly};

/// An array for kernels. It belongs to no device: its elements move when they are needed elsewhere, and the CPU device
/// works on them in place.
///
/// Elements are *failed* once work that could write them has failed, or has used failed elements. Reading them gives that
/// error until they are replaced, or until [`clear_failure`](Self::clear_failure).
pub struct Buffer<T> {
    /// Holds only valid `T`s: a device writes only to buffers of `Plain` elements.
    raw: Arc<RawBuffer>,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    fn new(len: usize, contents: Option<HostMemory>) -> Self {
        Self { raw: RawBuffer::new(len, Layout::new::<T>(), contents), element: PhantomData }
    }

    /// # Safety
    ///
    /// Its elements are valid `T`s, and no other handle is used while this one lives.
    pub(crate) unsafe fn from_raw(raw: Arc<RawBuffer>) -> Self {
        Self { raw, element: PhantomData }
    }

    pub(crate) fn into_raw(self) -> Arc<RawBuffer> {
        self.raw
    }

    reading_methods!();
    writing_methods!();
    as_slice!();
    as_mut_slice!();
}

impl<T: Plain> Buffer<T> {
    /// A buffer of `len` zeros. Its memory is allocated where it is first used, and a lack of it is reported there.
    pub fn zeroed(len: usize) -> Self {
        Self::new(len, None)
    }
}

storage!(mut Buffer<T>: buffer => buffer.raw.all());

/// Takes the vector's memory as it is, without a copy.
impl<T: Copy + Send + Sync + 'static> From<Vec<T>> for Buffer<T> {
    fn from(elements: Vec<T>) -> Self {
        Self::new(elements.len(), Some(HostMemory::from_vec(elements)))
    }
}

impl<T: Copy + Send + Sync + 'static> From<&[T]> for Buffer<T> {
    fn from(elements: &[T]) -> Self {
        elements.to_vec().into()
    }
}

impl<T: Copy + Send + Sync + 'static, const N: usize> From<[T; N]> for Buffer<T> {
    fn from(elements: [T; N]) -> Self {
        elements.as_slice().into()
    }
}

impl<T: Copy + Send + Sync + 'static, const N: usize> From<&[T; N]> for Buffer<T> {
    fn from(elements: &[T; N]) -> Self {
        elements.as_slice().into()
    }
}

impl<T: Copy + Send + Sync + 'static> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Vec::from_iter(elements).into()
    }
}
