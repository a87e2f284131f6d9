//! Memory, copies and waits.

use std::{
    mem::MaybeUninit,
    ptr::{self, NonNull},
};

use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUevent, CUevent_flags, CUstream};

use super::api::{Context, call};
use crate::driver::{Marker, Result, Stream};

/// A stream that is never destroyed.
#[derive(Clone, Copy)]
pub struct CudaStream {
    pub context: Context,
    pub handle: CUstream,
}

// SAFETY: the driver's handles may be used from any thread, also at the same time.
unsafe impl Send for CudaStream {}
// SAFETY: as for `Send`.
unsafe impl Sync for CudaStream {}

fn event(marker: Marker) -> CUevent {
    ptr::with_exposed_provenance_mut(marker.0)
}

impl Stream for CudaStream {
    fn allocate(&self, size: usize) -> Result<u64> {
        let (mut address, mut free, mut total) = (0, 0, 0);
        // SAFETY: each call writes only the variables that it is given.
        self.context.enter(|| unsafe {
            call!(cuMemAlloc_v2(&mut address, size)).map_err(|error| {
                match call!(cuMemGetInfo_v2(&mut free, &mut total)) {
                    Ok(()) => {
                        error.context(format!("cannot allocate {size} bytes on a GPU with {free} of {total} free"))
                    }
                    Err(_) => error.context(format!("cannot allocate {size} bytes on the GPU")),
                }
            })
        })?;
        Ok(address)
    }

    unsafe fn free(&self, address: u64) {
        // This fails once the driver has shut down or lost the device, and then the memory is gone anyway.
        // SAFETY: the caller's promise. The call waits for work that is queued.
        _ = unsafe { call!(in self.context, cuMemFree_v2(address)) };
    }

    fn allocate_mapped(&self, size: usize) -> Result<(NonNull<u8>, u64)> {
        let (mut on_host, mut on_device) = (ptr::null_mut(), 0);
        // SAFETY: the zeros go to the memory just allocated.
        self.context.enter(|| unsafe {
            call!(cuMemHostAlloc(&mut on_host, size, CU_MEMHOSTALLOC_DEVICEMAP))?;
            on_host.cast::<u8>().write_bytes(0, size);
            call!(cuMemHostGetDevicePointer_v2(&mut on_device, on_host, 0))
        })?;
        Ok((NonNull::new(on_host.cast()).expect("the allocation succeeded"), on_device))
    }

    unsafe fn zero(&self, address: u64, size: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(in self.context, cuMemsetD8Async(address, 0, size, self.handle)) }
    }

    unsafe fn copy(&self, from: u64, to: u64, size: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(in self.context, cuMemcpyDtoDAsync_v2(to, from, size, self.handle)) }
    }

    unsafe fn upload(&self, from: &[MaybeUninit<u8>], to: u64) -> Result<()> {
        // SAFETY: the caller's promise, and the borrow lasts until the wait below has seen the copy end.
        unsafe { call!(in self.context, cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), self.handle)) }?;
        self.wait()
    }

    unsafe fn download(&self, from: u64, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        // SAFETY: the caller's promise, and the borrow lasts until the wait below has seen the copy end.
        unsafe { call!(in self.context, cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), self.handle)) }?;
        self.wait()
    }

    fn new_marker(&self) -> Result<Marker> {
        let mut event = ptr::null_mut();
        // SAFETY: it writes one handle.
        unsafe { call!(in self.context, cuEventCreate(&mut event, CUevent_flags::CU_EVENT_DISABLE_TIMING as u32)) }?;
        Ok(Marker(event.expose_provenance()))
    }

    fn mark(&self, marker: Marker) -> Result<()> {
        // SAFETY: events and streams are never destroyed.
        unsafe { call!(in self.context, cuEventRecord(event(marker), self.handle)) }
    }

    fn wait_for(&self, marker: Marker) -> Result<()> {
        // SAFETY: events are never destroyed.
        unsafe { call!(in self.context, cuEventSynchronize(event(marker))) }
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        unsafe { call!(in self.context, cuStreamSynchronize(self.handle)) }
    }
}
