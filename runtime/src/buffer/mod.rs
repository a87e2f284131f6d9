//! Arrays that kernels read and write.

mod host;
mod raw;
mod replica;

use std::{alloc::Layout, fmt, marker::PhantomData, slice};

use falx_compiler::Plain;
pub use raw::RawBuffer;
pub use replica::Replica;

use crate::{Error, ErrorKind, Result, Storage, arguments::bytes_of};
use host::HostMemory;

/// An array for kernels. It belongs to no device: its data moves when it is needed elsewhere, and the CPU device works
/// on it in place.
///
/// A buffer is *failed* once a launch that could write it has failed, or has used a failed buffer. Reading it gives
/// that error until [`fill`](Self::fill), [`copy_from_slice`](Self::copy_from_slice) or
/// [`clear_failure`](Self::clear_failure).
pub struct Buffer<T> {
    /// Holds only valid `T`s: kernels write only to buffers of `Plain` elements.
    raw: RawBuffer,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.raw.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Waits for the launches that use this buffer, and accepts its contents as they stand. Gives the failure that it
    /// had. Elements that a failed launch could have written are valid but unspecified.
    pub fn clear_failure(&mut self) -> Option<Error> {
        self.raw.replace_failure(None).map(Error::report)
    }

    fn new(len: usize, contents: Option<HostMemory>) -> Self {
        Self { raw: RawBuffer::new(len, Layout::new::<T>(), contents), element: PhantomData }
    }
}

impl<T: Plain> Buffer<T> {
    /// A buffer of `len` zeros. Its memory is allocated where it is first used, and a lack of it is reported there.
    pub fn zeroed(len: usize) -> Self {
        Self::new(len, None)
    }
}

impl<T: Copy + Send + Sync + 'static> Buffer<T> {
    /// Waits for the launches that write this buffer, and borrows its elements in the host's memory.
    ///
    /// # Errors
    ///
    /// The buffer is failed, or its data cannot be brought to the host.
    pub fn as_slice(&self) -> Result<&[T]> {
        let start = self.raw.checked_on_host(false)?;
        // SAFETY: the host's copy is current and aligned. Changing or freeing it takes `&mut self`.
        Ok(unsafe { slice::from_raw_parts(start.as_ptr().cast(), self.len()) })
    }

    /// Waits for the launches that use this buffer, and borrows its elements in the host's memory to change them.
    ///
    /// # Errors
    ///
    /// As for [`as_slice`](Self::as_slice).
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        let start = self.raw.checked_on_host(true)?;
        // SAFETY: the host's copy is current and aligned, and nothing else can reach it during the borrow.
        Ok(unsafe { slice::from_raw_parts_mut(start.as_ptr().cast(), self.len()) })
    }

    /// Waits for the launches that write this buffer, and copies its elements out.
    ///
    /// # Errors
    ///
    /// As for [`as_slice`](Self::as_slice).
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.as_slice().map(<[T]>::to_vec)
    }

    /// Sets every element, and ends any failure. The elements are written where they are next used, with no transfer.
    pub fn fill(&mut self, value: T) {
        self.raw.fill(bytes_of(&[value]));
    }

    /// Replaces every element, and ends any failure.
    ///
    /// # Errors
    ///
    /// The lengths differ, or the host is out of memory.
    pub fn copy_from_slice(&mut self, source: &[T]) -> Result<()> {
        if source.len() != self.len() {
            let message = format!("cannot copy {} elements into a buffer of {}", source.len(), self.len());
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        self.raw.overwrite(bytes_of(source))
    }
}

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

impl<T> Storage for Buffer<T> {
    type Element = T;

    fn raw(&self) -> &RawBuffer {
        &self.raw
    }
}

/// Shows no elements, since that could wait and fail.
impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>(len {})", std::any::type_name::<T>(), self.len())
    }
}
