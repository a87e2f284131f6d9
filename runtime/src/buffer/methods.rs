//! The methods that buffers, their parts and explicit memory share. Each type has a `region`, and takes the sets that
//! suit it.

use std::{
    mem::MaybeUninit,
    ops::{Bound, RangeBounds},
    ptr::NonNull,
    slice,
};

use super::{Region, host::advise_huge_pages};
use crate::{Error, ErrorKind, Result, arguments::bytes_of};

/// For any type with a region of `T`.
macro_rules! reading_methods {
    () => {
        /// The number of elements.
        pub fn len(&self) -> usize {
            $crate::Storage::region(self).len
        }

        /// Whether there are no elements.
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// Some of the elements, for a kernel to read. This waits for nothing.
        ///
        /// # Errors
        ///
        /// The range is not within the elements.
        pub fn slice(&self, range: impl std::ops::RangeBounds<usize>) -> $crate::Result<$crate::SubBuffer<'_, T>> {
            $crate::Storage::region(self).slice(range).map($crate::SubBuffer::new)
        }

        /// Waits for the work that writes one element, and fetches only that.
        ///
        /// # Errors
        ///
        /// There is no such element, or it is failed, or a transfer fails.
        pub fn get(&self, index: usize) -> $crate::Result<T>
        where
            T: Copy,
        {
            // SAFETY: the region holds valid `T`s.
            unsafe { $crate::Storage::region(self).get(index) }
        }

        /// Waits for the work that writes these elements, and copies them out.
        ///
        /// # Errors
        ///
        /// One of them is failed, or memory runs out, or a transfer fails.
        pub fn to_vec(&self) -> $crate::Result<Vec<T>>
        where
            T: Copy,
        {
            // SAFETY: the region holds valid `T`s.
            unsafe { $crate::Storage::region(self).to_vec() }
        }

        /// Waits for the work that writes these elements, and copies them into memory that the caller has.
        ///
        /// # Errors
        ///
        /// The lengths differ, an element is failed, or a transfer fails.
        pub fn copy_to_slice(&self, destination: &mut [T]) -> $crate::Result<()>
        where
            T: Copy,
        {
            // SAFETY: the region holds valid `T`s.
            unsafe { $crate::Storage::region(self).copy_to_slice(destination) }
        }

        /// Waits for the work that writes these elements, and writes their bytes. From a GPU they go through 2 MiB of
        /// pinned memory.
        ///
        /// # Errors
        ///
        /// An element is failed, or a transfer or the writer fails.
        pub fn write_to(&self, mut writer: impl std::io::Write) -> $crate::Result<()>
        where
            T: bytemuck::NoUninit,
        {
            $crate::Storage::region(self).checked(false)?.write_to(&mut writer)
        }
    };
}

/// For a type that holds its region exclusively.
macro_rules! writing_methods {
    () => {
        /// Some of the elements, for a kernel to write. This waits for nothing.
        ///
        /// # Errors
        ///
        /// The range is not within the elements.
        pub fn slice_mut(
            &mut self,
            range: impl std::ops::RangeBounds<usize>,
        ) -> $crate::Result<$crate::SubBufferMut<'_, T>> {
            $crate::Storage::region(&*self).slice(range).map($crate::SubBufferMut::new)
        }

        /// The elements before `middle` and those from there on. Work on one part does not wait for work on the other,
        /// and they can go to different threads and devices.
        ///
        /// # Errors
        ///
        /// `middle` is past the end.
        pub fn split_at_mut(
            &mut self,
            middle: usize,
        ) -> $crate::Result<($crate::SubBufferMut<'_, T>, $crate::SubBufferMut<'_, T>)> {
            let region = $crate::Storage::region(&*self);
            Ok(($crate::SubBufferMut::new(region.slice(..middle)?), $crate::SubBufferMut::new(region.slice(middle..)?)))
        }

        /// The elements as an argument whose old values do not matter, like SYCL's `no_init`. They are not transferred,
        /// and their failure ends. The work that gets the argument finds zeros.
        pub fn write_only(&mut self) -> $crate::WriteOnly<'_, T>
        where
            T: falx_compiler::Plain,
        {
            $crate::WriteOnly::new($crate::Storage::region(&*self))
        }

        /// Sets every element, and ends any failure. The elements are written where they are next used, with no transfer.
        pub fn fill(&mut self, value: T)
        where
            T: Copy,
        {
            let pattern = $crate::buffer::Pattern::of($crate::arguments::bytes_of(&[value]));
            $crate::Storage::region(&*self).after_jobs(true).fill(pattern);
        }

        /// Replaces every element, and ends any failure.
        ///
        /// # Errors
        ///
        /// The lengths differ, memory runs out, or a transfer fails.
        pub fn copy_from_slice(&mut self, source: &[T]) -> $crate::Result<()>
        where
            T: Copy,
        {
            // SAFETY: the region is one of `T`s.
            unsafe { $crate::Storage::region(&*self).copy_from_slice(source) }
        }

        /// Waits for the work that uses these elements, and accepts them as they stand. Gives the failure that they had.
        /// Elements that failed work could have written are valid but unspecified.
        pub fn clear_failure(&mut self) -> Option<$crate::Error> {
            let region = $crate::Storage::region(&*self).after_jobs(true);
            region.failure().inspect(|_| region.set_failure(None)).map($crate::Error::report)
        }
    };
}

/// For a type whose elements may be on the host.
macro_rules! as_slice {
    () => {
        /// Waits for the work that writes these elements, and borrows them in the host's memory.
        ///
        /// # Errors
        ///
        /// One of them is failed, or they cannot be brought to the host.
        pub fn as_slice(&self) -> $crate::Result<&[T]> {
            let start = $crate::Storage::region(self).checked(false)?.on_host(false)?;
            // SAFETY: the host's copy is current and aligned. Changing or freeing it takes an exclusive borrow.
            Ok(unsafe { std::slice::from_raw_parts(start.as_ptr().cast(), self.len()) })
        }
    };
}

macro_rules! as_mut_slice {
    () => {
        /// Waits for the work that uses these elements, and borrows them in the host's memory to change them.
        ///
        /// # Errors
        ///
        /// One of them is failed, or they cannot be brought to the host.
        pub fn as_mut_slice(&mut self) -> $crate::Result<&mut [T]> {
            let start = $crate::Storage::region(&*self).checked(true)?.on_host(true)?;
            // SAFETY: the host's copy is current and aligned, and nothing else can reach it during the borrow.
            Ok(unsafe { std::slice::from_raw_parts_mut(start.as_ptr().cast(), self.len()) })
        }
    };
}

/// Makes a type a [`Storage`](crate::Storage), whose `Debug` shows no elements, since that could wait and fail.
macro_rules! storage {
    (mut $($rest:tt)*) => {
        $crate::buffer::storage!($($rest)*);
        $crate::buffer::storage!(@mut $($rest)*);
    };
    (@mut $name:ident<$($lifetime:lifetime,)? T> $($rest:tt)*) => {
        impl<T> $crate::StorageMut for $name<$($lifetime,)? T> {}
    };
    ($name:ident<$($lifetime:lifetime,)? T>: $this:ident => $region:expr) => {
        impl<T> $crate::Storage for $name<$($lifetime,)? T> {
            type Element = T;

            #[inline]
            fn region(&self) -> $crate::buffer::Region<'_> {
                let $this = self;
                $region
            }
        }

        impl<T> std::fmt::Debug for $name<$($lifetime,)? T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let len = $crate::Storage::region(self).len;
                write!(f, "{}<{}>(len {len})", stringify!($name), std::any::type_name::<T>())
            }
        }
    };
}

pub(crate) use {as_mut_slice, as_slice, reading_methods, storage, writing_methods};

/// Refuses a copy between two lengths that differ.
pub fn check_lengths(from: usize, to: usize, destination: &str) -> Result<()> {
    if from == to {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Invalid, format!("cannot copy {from} elements into a {destination} of {to}")))
}

impl Region<'_> {
    pub(crate) fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&start) => start as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len as u128,
        };
        if start > end || end > self.len as u128 {
            let message = format!("the range {start}..{end} is not within a buffer of {} elements", self.len);
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        Ok(self.part(start as usize, (end - start) as usize))
    }

    /// Waits for the jobs that a use would follow.
    pub(crate) fn after_jobs(self, writes: bool) -> Self {
        self.raw.claims.conflicts(self.span(), writes).iter().for_each(|job| _ = job.wait());
        self
    }

    /// Waits as the user's own access must, and gives the failure instead if there is one.
    pub(crate) fn checked(self, writes: bool) -> Result<Self> {
        self.after_jobs(writes).failure().map_or(Ok(self), |error| Err(error.report()))
    }

    /// # Safety
    ///
    /// The region's elements are `T`s, here and below.
    pub(crate) unsafe fn get<T: Copy>(self, index: usize) -> Result<T> {
        if index >= self.len {
            let message = format!("index out of bounds: the len is {} but the index is {index}", self.len);
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let mut element = [MaybeUninit::<T>::uninit()];
        self.part(index, 1).read_checked(bytes_of_mut(&mut element))?;
        // SAFETY: it was just copied from a `T`.
        Ok(unsafe { element[0].assume_init() })
    }

    pub(crate) unsafe fn to_vec<T: Copy>(self) -> Result<Vec<T>> {
        self.checked(false)?;
        let mut elements = Vec::new();
        elements.try_reserve_exact(self.len).map_err(|_| self.raw.no_room())?;
        let room = bytes_of_mut(&mut elements.spare_capacity_mut()[..self.len]);
        advise_huge_pages(room);
        self.read_into(room)?;
        // SAFETY: that many were just copied from `T`s.
        unsafe { elements.set_len(self.len) };
        Ok(elements)
    }

    pub(crate) unsafe fn copy_to_slice<T: Copy>(self, destination: &mut [T]) -> Result<()> {
        check_lengths(self.len, destination.len(), "slice")?;
        // SAFETY: only the bytes of `T`s are written. A copy can stop within one only if it is from a device, and a
        // device alone holds only `Plain` elements.
        let room = unsafe { &mut *(std::ptr::from_mut(destination) as *mut [MaybeUninit<T>]) };
        self.read_checked(bytes_of_mut(room))
    }

    /// The region must also be held exclusively.
    pub(crate) unsafe fn copy_from_slice<T: Copy>(self, source: &[T]) -> Result<()> {
        check_lengths(source.len(), self.len, "buffer")?;
        // SAFETY: the sizes are equal.
        self.after_jobs(true).overwrite(None, |mut target| unsafe { target.write(0, bytes_of(source)) })
    }
}

fn bytes_of_mut<T>(values: &mut [MaybeUninit<T>]) -> &mut [crate::Byte] {
    let size = size_of_val(values);
    // SAFETY: these are the same bytes, and neither type asks anything of them.
    unsafe { slice::from_raw_parts_mut(NonNull::from(values).as_ptr().cast(), size) }
}
