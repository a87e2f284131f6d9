//! Memory, copies and waits.

use std::ptr::{self, NonNull};

use super::{Gpu, Refusal, Status, Vendor};
use crate::driver::{Accelerator, Direction, DriverError, Graphs, Marker, Result, Stream, doublings};

const NOT_READY: Status = 600;
const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_DISABLE_TIMING: u32 = 2;
const HOST_MAPPED: u32 = 2;

impl<V: Vendor> Accelerator for Gpu<V> {
    fn memory_size(&self) -> u64 {
        self.vendor.facts().memory_size
    }

    fn free_memory(&self) -> Result<u64> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes the two integers.
        self.call(|api| unsafe { api.memory_info(&mut free, &mut total) })?;
        Ok(free as u64)
    }

    fn allocate(&self, size: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: it writes one address.
        self.call(|api| unsafe { api.allocate(&mut address, size) }).map_err(|error| {
            error.context(match self.free_memory() {
                Ok(free) => format!("cannot allocate {size} bytes on a GPU with {free} of {} free", self.memory_size()),
                Err(_) => format!("cannot allocate {size} bytes on the GPU"),
            })
        })?;
        Ok(address)
    }

    unsafe fn free(&self, address: u64) {
        // This fails once the driver has shut down or lost the device, and then the memory is gone anyway.
        // SAFETY: the caller's promise.
        _ = self.call(|api| unsafe { api.free(address) });
    }

    fn allocate_pinned(&self, size: usize) -> Result<(NonNull<u8>, u64)> {
        let (mut on_host, mut on_device) = (ptr::null_mut(), 0);
        // SAFETY: each call writes one address, and only memory that nothing else has seen is freed.
        self.call(|api| unsafe {
            api.allocate_pinned(&mut on_host, size, HOST_MAPPED)?;
            api.pinned_address(&mut on_device, on_host, 0).inspect_err(|_| _ = api.free_pinned(on_host))
        })
        .map_err(|error| error.context(format!("cannot allocate {size} bytes of pinned memory")))?;
        Ok((NonNull::new(on_host).expect("the allocation succeeded"), on_device))
    }

    unsafe fn free_pinned(&self, memory: NonNull<u8>) {
        // SAFETY: the caller's promise.
        _ = self.call(|api| unsafe { api.free_pinned(memory.as_ptr()) });
    }

    fn new_stream(&self) -> Result<Stream> {
        let mut stream = 0;
        // SAFETY: it writes one handle.
        self.call(|api| unsafe { api.create_stream(&mut stream, STREAM_NON_BLOCKING) })?;
        Ok(Stream(stream))
    }

    unsafe fn fill(&self, Stream(stream): Stream, address: u64, size: usize, element: &[u8]) -> Result<()> {
        let repeats = |unit: &[u8]| element.chunks(unit.len()).all(|chunk| chunk == unit);
        // SAFETY: the caller's promise. Each doubling is inside the memory, and `more <= done` keeps its parts apart.
        self.call(|api| unsafe {
            match element.first_chunk() {
                _ if repeats(&element[..1]) => api.set_bytes(address, element[0], size, stream),
                Some(word) if repeats(word) && address.is_multiple_of(4) => {
                    api.set_words(address, u32::from_le_bytes(*word), size / 4, stream)
                }
                _ => {
                    api.copy_to_device(address, element.as_ptr().expose_provenance() as u64, element.len(), stream)?;
                    doublings(element.len(), size)
                        .try_for_each(|(done, more)| api.copy_within(address + done as u64, address, more, stream))
                }
            }
        })
    }

    unsafe fn copy(&self, Stream(stream): Stream, direction: Direction, from: u64, to: u64, size: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call(|api| unsafe {
            match direction {
                Direction::ToDevice => api.copy_to_device(to, from, size, stream),
                Direction::ToHost => api.copy_to_host(to, from, size, stream),
                Direction::Within => api.copy_within(to, from, size, stream),
            }
        })
    }

    fn wait(&self, Stream(stream): Stream) -> Result<()> {
        // SAFETY: the stream is live.
        self.call_to_wait(|api| unsafe { api.synchronize_stream(stream) })
    }

    fn new_marker(&self, timed: bool) -> Result<Marker> {
        let mut event = 0;
        // SAFETY: it writes one handle.
        self.call(|api| unsafe { api.create_event(&mut event, if timed { 0 } else { EVENT_DISABLE_TIMING }) })?;
        Ok(Marker(event))
    }

    fn mark(&self, Stream(stream): Stream, Marker(event): Marker) -> Result<()> {
        // SAFETY: the stream is live, and events are never destroyed.
        self.call(|api| unsafe { api.record_event(event, stream) })
    }

    fn follow(&self, Stream(stream): Stream, Marker(event): Marker) -> Result<()> {
        // SAFETY: as in `mark`.
        self.call(|api| unsafe { api.stream_wait_event(stream, event, 0) })
    }

    fn is_reached(&self, Marker(event): Marker) -> Result<bool> {
        // SAFETY: events are never destroyed.
        self.vendor.enter(|| match unsafe { self.vendor.api().query_event(event) } {
            Ok(()) => Ok(true),
            Err(Refusal { status: NOT_READY, .. }) => Ok(false),
            Err(refusal) => Err(DriverError::from(refusal)),
        })
    }

    fn wait_for(&self, Marker(event): Marker) -> Result<()> {
        // SAFETY: events are never destroyed.
        self.call_to_wait(|api| unsafe { api.synchronize_event(event) })
    }

    fn seconds_between(&self, Marker(first): Marker, Marker(second): Marker) -> Result<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: it writes one float, and events are never destroyed.
        self.call(|api| unsafe { api.elapsed_time(&mut milliseconds, first, second) })?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    fn while_current(&self, calls: &mut dyn FnMut()) -> Result<()> {
        self.vendor.enter(|| {
            calls();
            Ok(())
        })
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        self.vendor.graph_api().map(|_| self as _)
    }
}

impl<V: Vendor> Gpu<V> {
    /// The memory of work is freed after a wait has failed, so the wait is made even if the GPU cannot be made current.
    fn call_to_wait(&self, wait: impl Fn(&super::Api) -> Result<(), Refusal>) -> Result<()> {
        self.call(&wait).inspect_err(|_| _ = wait(self.vendor.api()))
    }
}
