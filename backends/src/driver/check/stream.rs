//! The device's own memory. Work is done by the time that the call for it returns, so there is never any to wait for.

use std::{
    alloc::{self, Layout},
    mem::MaybeUninit,
    ptr::{self, NonNull},
    sync::{Mutex, PoisonError},
};

use rustc_hash::FxHashMap;

use crate::{
    abi::GPU_BUFFER_ALIGN,
    driver::{DriverError, Marker, Result, Stream, block::freeze},
};

/// What new memory is filled with, so that a missed copy does not pass for zeros.
const JUNK: u8 = 0xa5;

#[derive(Default)]
pub struct CheckStream {
    allocations: Mutex<FxHashMap<u64, Layout>>,
}

fn pointer(address: u64) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

fn filled(size: usize, byte: u8) -> Result<(NonNull<u8>, Layout)> {
    let refused = || DriverError::OutOfMemory(format!("cannot allocate {size} bytes on the `check` device"));
    let layout = Layout::from_size_align(size.max(1), GPU_BUFFER_ALIGN as usize).map_err(|_| refused())?;
    // SAFETY: the layout is not empty.
    let start = NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(refused)?;
    // SAFETY: that many bytes were just allocated.
    unsafe { start.write_bytes(byte, size) };
    Ok((start, layout))
}

impl Stream for CheckStream {
    fn allocate(&self, size: usize) -> Result<u64> {
        let (start, layout) = filled(size, JUNK)?;
        let address = start.as_ptr().expose_provenance() as u64;
        self.allocations.lock().unwrap_or_else(PoisonError::into_inner).insert(address, layout);
        Ok(address)
    }

    unsafe fn free(&self, address: u64) {
        let layout = self.allocations.lock().unwrap_or_else(PoisonError::into_inner).remove(&address);
        // SAFETY: it was allocated with this layout, and the caller promises that nothing uses it.
        unsafe { alloc::dealloc(pointer(address), layout.expect("only what was allocated is freed, and once")) };
    }

    fn allocate_mapped(&self, size: usize) -> Result<(NonNull<u8>, u64)> {
        filled(size, 0).map(|(start, _)| (start, start.as_ptr().expose_provenance() as u64))
    }

    unsafe fn zero(&self, address: u64, size: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { pointer(address).write_bytes(0, size) };
        Ok(())
    }

    unsafe fn copy(&self, from: u64, to: u64, size: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { pointer(to).copy_from_nonoverlapping(pointer(from), size) };
        Ok(())
    }

    unsafe fn upload(&self, from: &[MaybeUninit<u8>], to: u64) -> Result<()> {
        // SAFETY: the caller's promise, and the host has no references to the device's memory.
        let to = unsafe { std::slice::from_raw_parts_mut(pointer(to).cast(), from.len()) };
        to.copy_from_slice(from);
        // A kernel reads the payload of an enum before it knows the variant.
        freeze(to);
        Ok(())
    }

    unsafe fn download(&self, from: u64, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        // SAFETY: as in `upload`.
        unsafe { pointer(from).copy_to_nonoverlapping(to.as_mut_ptr().cast(), to.len()) };
        Ok(())
    }

    fn new_marker(&self) -> Result<Marker> {
        Ok(Marker(0))
    }

    fn mark(&self, _: Marker) -> Result<()> {
        Ok(())
    }

    fn wait_for(&self, _: Marker) -> Result<()> {
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}
