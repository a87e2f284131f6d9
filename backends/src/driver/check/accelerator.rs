//! The device's own memory. Work is done by the time that the call for it returns, so there is never any to wait for.

use std::{
    alloc::{self, Layout},
    mem::MaybeUninit,
    ptr::{self, NonNull},
    slice,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use rustc_hash::FxHashMap;

use crate::driver::{Accelerator, Direction, DriverError, Graphs, Marker, Result, Stream, freeze, repeat};

/// What it claims to have. Its shadows take several times as much again.
const MEMORY_SIZE: u64 = 16 << 30;

/// That of a GPU's allocations.
const ALIGN: usize = 256;

/// What new memory is filled with, so that a missed copy does not pass for zeros.
const JUNK: u8 = 0xa5;

#[derive(Default)]
pub struct OwnMemory {
    allocations: Mutex<FxHashMap<u64, Layout>>,
    /// When each marker was last moved.
    markers: Mutex<Vec<Instant>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn pointer(address: u64) -> *mut MaybeUninit<u8> {
    ptr::with_exposed_provenance_mut(address as usize)
}

impl Accelerator for OwnMemory {
    fn memory_size(&self) -> u64 {
        MEMORY_SIZE
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(MEMORY_SIZE.saturating_sub(lock(&self.allocations).values().map(|layout| layout.size() as u64).sum()))
    }

    fn allocate(&self, size: usize) -> Result<u64> {
        self.allocate_pinned(size).map(|(_, address)| address)
    }

    unsafe fn free(&self, address: u64) {
        let layout = lock(&self.allocations).remove(&address).expect("only what was allocated is freed, and once");
        // SAFETY: it was allocated with this layout, and the caller promises that nothing uses it.
        unsafe { alloc::dealloc(pointer(address).cast(), layout) };
    }

    fn allocate_pinned(&self, size: usize) -> Result<(NonNull<u8>, u64)> {
        let refused = || DriverError::OutOfMemory(format!("cannot allocate {size} bytes on the `check` device"));
        let layout = Layout::from_size_align(size.max(1), ALIGN).ok().filter(|_| size as u64 <= MEMORY_SIZE);
        let layout = layout.ok_or_else(refused)?;
        // SAFETY: the layout is not empty.
        let start = NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(refused)?;
        // SAFETY: that many bytes were just allocated.
        unsafe { start.write_bytes(JUNK, size) };
        let address = start.as_ptr().expose_provenance() as u64;
        lock(&self.allocations).insert(address, layout);
        Ok((start, address))
    }

    unsafe fn free_pinned(&self, memory: NonNull<u8>) {
        // SAFETY: the caller's promise, and both kinds of memory are the same.
        unsafe { self.free(memory.addr().get() as u64) }
    }

    fn new_stream(&self) -> Result<Stream> {
        Ok(Stream::default())
    }

    unsafe fn fill(&self, _: Stream, address: u64, size: usize, element: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise, and the host has no references to memory that is being written.
        repeat(element, unsafe { slice::from_raw_parts_mut(pointer(address), size) });
        Ok(())
    }

    unsafe fn copy(&self, _: Stream, _: Direction, from: u64, to: u64, size: usize) -> Result<()> {
        // SAFETY: as in `fill`.
        let (from, to) =
            unsafe { (slice::from_raw_parts(pointer(from), size), slice::from_raw_parts_mut(pointer(to), size)) };
        to.copy_from_slice(from);
        // A kernel reads the payload of an enum before it knows the variant.
        freeze(to);
        Ok(())
    }

    fn wait(&self, _: Stream) -> Result<()> {
        Ok(())
    }

    fn new_marker(&self, _: bool) -> Result<Marker> {
        let mut markers = lock(&self.markers);
        markers.push(Instant::now());
        Ok(Marker(markers.len() - 1))
    }

    fn mark(&self, _: Stream, marker: Marker) -> Result<()> {
        lock(&self.markers)[marker.0] = Instant::now();
        Ok(())
    }

    fn follow(&self, _: Stream, _: Marker) -> Result<()> {
        Ok(())
    }

    fn is_reached(&self, _: Marker) -> Result<bool> {
        Ok(true)
    }

    fn wait_for(&self, _: Marker) -> Result<()> {
        Ok(())
    }

    fn seconds_between(&self, first: Marker, second: Marker) -> Result<f64> {
        let [first, second] = [first, second].map(|marker| lock(&self.markers)[marker.0]);
        Ok((second - first).as_secs_f64() - (first - second).as_secs_f64())
    }

    fn while_current(&self, calls: &mut dyn FnMut()) -> Result<()> {
        calls();
        Ok(())
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        None
    }
}
