//! Memory that stays where the user put it: SYCL's unified shared memory.

use std::{alloc::Layout, marker::PhantomData, sync::Arc};

use falx_compiler::Plain;

use super::{RawBuffer, as_mut_slice, as_slice, reading_methods, storage, writing_methods};
use crate::{Device, Error, ErrorKind, Result};

/// An array on one device, like SYCL's `malloc_device`. Its elements leave only by a copy that the user asks for, and
/// using it anywhere else is an error.
///
/// It goes wherever a [`Buffer`](crate::Buffer) does, and work on it is ordered in the same way.
pub struct DeviceMemory<T>(Arc<RawBuffer>, PhantomData<T>);

/// An array in page-locked host memory, like SYCL's `malloc_host`. [`Queue::copy`](crate::Queue::copy) between it and its
/// device returns at once, and overlaps with kernels. That device's kernels work on it in place, over the bus.
///
/// It goes wherever a [`Buffer`](crate::Buffer) does, and work on it is ordered in the same way.
pub struct PinnedMemory<T>(Arc<RawBuffer>, PhantomData<T>);

impl<T: Plain> DeviceMemory<T> {
    /// Allocates `len` zeros.
    ///
    /// # Errors
    ///
    /// The device has too little memory.
    pub fn zeroed(device: Device, len: usize) -> Result<Self> {
        Ok(Self(RawBuffer::on_device(device, len, Layout::new::<T>())?, PhantomData))
    }

    /// Allocates a copy of some elements.
    ///
    /// # Errors
    ///
    /// The device has too little memory, or the transfer fails.
    pub fn from_slice(device: Device, elements: &[T]) -> Result<Self> {
        let mut memory = Self::zeroed(device, elements.len())?;
        memory.copy_from_slice(elements).map(|()| memory)
    }

    /// Adopts memory that another library allocated. `owner` is dropped after this value, once no queued work uses the
    /// memory, on whichever thread learns of that.
    ///
    /// # Errors
    ///
    /// The address is null or is not aligned for `T`, or no memory holds so many elements.
    ///
    /// # Safety
    ///
    /// `len` initialised elements are at `address` in the device's memory, which for CUDA belongs to its primary context.
    /// For HIP it is neither managed nor fine-grained, where a kernel's float atomics could be lost.
    /// They stay there for as long as `owner` lives. No other work on them is unfinished, and until then none starts but
    /// through [`Queue::interop`](crate::Queue::interop).
    pub unsafe fn adopt(
        device: Device,
        address: *mut T,
        len: usize,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        if address.is_null() || !address.is_aligned() || Layout::array::<T>(len).is_err() {
            let message = format!("{address:p} cannot be the address of {len} `{}`", std::any::type_name::<T>());
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let address = address.expose_provenance() as u64;
        // SAFETY: the caller's promise.
        Ok(Self(unsafe { RawBuffer::adopt(device, address, len, Layout::new::<T>(), Box::new(owner)) }, PhantomData))
    }
}

impl<T> DeviceMemory<T> {
    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.0.home.expect("it was made with one")
    }

    reading_methods!();
    writing_methods!();
}

impl<T: Plain> PinnedMemory<T> {
    /// Allocates `len` zeros, which the device can reach.
    ///
    /// # Errors
    ///
    /// The host cannot lock so much memory.
    pub fn zeroed(device: Device, len: usize) -> Result<Self> {
        Ok(Self(RawBuffer::pinned(device, len, Layout::new::<T>())?, PhantomData))
    }
}

impl<T> PinnedMemory<T> {
    reading_methods!();
    writing_methods!();
    as_slice!();
    as_mut_slice!();
}

storage!(mut DeviceMemory<T>: memory => memory.0.all());
storage!(mut PinnedMemory<T>: memory => memory.0.all());
