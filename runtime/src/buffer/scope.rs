//! Buffers over memory that the user only lends.

use std::{
    alloc::Layout,
    marker::PhantomData,
    mem,
    panic::{self, AssertUnwindSafe},
    ptr::NonNull,
    sync::{Arc, Mutex},
};

use super::{RawBuffer, Region, SubBuffer, SubBufferMut, host::HostMemory};
use crate::{Result, lock};

/// Lets kernels and host tasks work on borrowed slices. The CPU device works on them in place.
///
/// Before it returns or unwinds, it waits for all work that uses them, and brings what devices wrote back to them.
///
/// # Errors
///
/// That of `body`, or else the failure of a slice that was lent mutably. Its failed elements are then valid but unspecified.
pub fn scope<'env, T>(body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T>) -> Result<T> {
    let scope = Scope { loans: Mutex::default(), scope: PhantomData };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| body(&scope)));
    let loans = mem::take(&mut *lock(&scope.loans));
    // Each loan must end, whatever became of the ones before it.
    let ended = loans.into_iter().map(Loan::end).fold(Ok(()), Result::and);
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)).and_then(|value| ended.map(|()| value))
}

/// Turns slices into buffers until [`scope`] returns.
pub struct Scope<'scope, 'env: 'scope> {
    loans: Mutex<Vec<Loan<'env>>>,
    /// Invariant in both, as `std::thread::Scope` is.
    scope: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// Takes the first element of a buffer that stood in for the user's memory, once it is current on the host.
type WriteBack<'env> = Box<dyn FnOnce(NonNull<u8>) + Send + 'env>;

/// A buffer, with what is left to do if it may have been written.
struct Loan<'env>(Arc<RawBuffer>, Option<WriteBack<'env>>);

impl Loan<'_> {
    /// Only jobs and transfers touch the host's memory, and a transfer is over when its call returns.
    fn end(self) -> Result<()> {
        let region = self.0.all().after_jobs(true);
        let Some(write_back) = self.1 else { return Ok(()) };
        // Elements beside the failed ones still have their results.
        let health = region.checked(true).map(drop);
        health.and(region.on_host(false).map(write_back))
    }
}

impl<'scope, 'env> Scope<'scope, 'env> {
    /// A buffer for kernels to read these elements through.
    pub fn borrow<T: Copy + Send + Sync + 'static>(&'scope self, elements: &'env [T]) -> SubBuffer<'scope, T> {
        // SAFETY: the elements outlive the loan. Nothing writes them, since a `SubBuffer` only reads.
        let memory = unsafe { HostMemory::borrowed(NonNull::from(elements).cast()) };
        SubBuffer::new(self.lend::<T>(elements.len(), memory, None))
    }

    /// A buffer for kernels to read and write these elements through.
    pub fn borrow_mut<T: Copy + Send + Sync + 'static>(
        &'scope self,
        elements: &'env mut [T],
    ) -> SubBufferMut<'scope, T> {
        // SAFETY: the elements outlive the loan, and are its alone.
        let (len, memory) = (elements.len(), unsafe { HostMemory::borrowed(NonNull::from(elements).cast()) });
        SubBufferMut::new(self.lend::<T>(len, memory, Some(Box::new(drop))))
    }

    fn lend<T>(&'scope self, len: usize, memory: HostMemory, write_back: Option<WriteBack<'env>>) -> Region<'scope> {
        let raw = RawBuffer::new(len, Layout::new::<T>(), Some(memory));
        // SAFETY: the list keeps the buffer until the body is over, and no reference for `'scope` leaves the body.
        let region = unsafe { &*Arc::as_ptr(&raw) }.all();
        lock(&self.loans).push(Loan(raw, write_back));
        region
    }
}

/// With the `ndarray` feature. The elements are in row-major order, so `View::of` takes the array's own shape. An array
/// that is laid out in another way goes through a copy.
#[cfg(feature = "ndarray")]
impl<'scope, 'env> Scope<'scope, 'env> {
    /// [`borrow`](Self::borrow) for a view of an array.
    pub fn borrow_array<T: Copy + Send + Sync + 'static, D: ndarray::Dimension>(
        &'scope self,
        array: ndarray::ArrayView<'env, T, D>,
    ) -> SubBuffer<'scope, T> {
        match array.to_slice() {
            Some(elements) => self.borrow(elements),
            None => {
                SubBuffer::new(self.lend::<T>(array.len(), HostMemory::from_vec(array.iter().copied().collect()), None))
            }
        }
    }

    /// [`borrow_mut`](Self::borrow_mut) for a view of an array.
    pub fn borrow_array_mut<T: Copy + Send + Sync + 'static, D: ndarray::Dimension + 'env>(
        &'scope self,
        mut array: ndarray::ArrayViewMut<'env, T, D>,
    ) -> SubBufferMut<'scope, T> {
        if array.is_standard_layout() {
            return self.borrow_mut(array.into_slice().expect("the layout is standard"));
        }
        let (len, memory) = (array.len(), HostMemory::from_vec(array.iter().copied().collect()));
        let write_back = move |start: NonNull<u8>| {
            // SAFETY: the buffer has as many `T`s as the array.
            let elements = unsafe { std::slice::from_raw_parts(start.as_ptr().cast::<T>(), len) };
            array.iter_mut().zip(elements).for_each(|(place, element)| *place = *element);
        };
        SubBufferMut::new(self.lend::<T>(len, memory, Some(Box::new(write_back))))
    }
}
