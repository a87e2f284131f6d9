//! A buffer without its element type, and the memory that it has on the host and on devices.

use std::{
    alloc::Layout,
    iter,
    ops::Range,
    ptr::{self, NonNull},
    sync::{Arc, Mutex, OnceLock, Weak, atomic::AtomicBool},
};

use falx_backends::abi::GPU_BUFFER_ALIGN;

use super::{
    Health, Region,
    contents::{Contents, HOST, Pattern, Places, Whereabouts},
    host::HostMemory,
};
use crate::{
    Device, Error, ErrorKind, Result, hold,
    jobs::Claims,
    span::Span,
    timeline::{MemoryKind, Timeline, Track, get_or_try_init},
};

pub struct RawBuffer {
    pub(super) len: usize,
    pub(super) element: Layout,
    pub(super) health: Arc<Health>,
    pub(super) contents: Contents,
    pub(crate) claims: Claims,
    /// The one device that may hold explicit device memory.
    pub(super) home: Option<Device>,
    /// Without this, the host's copy is zeros wherever it is current. It stays in place for the life of the buffer.
    pub(super) host: OnceLock<HostMemory>,
    /// The first of a list that only grows, under the lock of `contents`.
    replicas: OnceLock<Replica>,
    pub(crate) this: Weak<Self>,
    /// The buffers of totals from the last reduction into it, with the element that took the result.
    pub(crate) totals: Mutex<(usize, Vec<Arc<Self>>)>,
    /// Whether an algorithm has it for contents that depend on the device, which `falx compare` then leaves out.
    pub(crate) is_scratch: AtomicBool,
}

/// A buffer's memory on one device that has its own.
pub struct Replica {
    pub timeline: &'static Timeline,
    pub track: Track,
    pub(super) address: u64,
    /// [`HOST`] for pinned memory, where the two are the same bytes.
    pub(super) place: Places,
    /// Keeps the memory alive.
    owner: Option<Box<dyn Send + Sync>>,
    size: usize,
    next: OnceLock<Box<Replica>>,
}

impl Replica {
    pub fn is_pinned(&self) -> bool {
        self.place == HOST
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.timeline.release(self.track, self.owner.take().expect("only dropping takes it"), self.size);
    }
}

impl RawBuffer {
    /// Holds zeros if there is no `host` memory.
    pub fn new(len: usize, element: Layout, host: Option<HostMemory>) -> Arc<Self> {
        let whereabouts = Whereabouts { current: HOST, pattern: host.is_none().then_some(Pattern::Zeros) };
        Self::with(len, element, host, whereabouts, None)
    }

    fn with(
        len: usize,
        element: Layout,
        host: Option<HostMemory>,
        first: Whereabouts,
        home: Option<Device>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            len,
            element,
            health: Arc::default(),
            contents: Contents::new(Span { start: 0, end: len.max(1) }, first),
            claims: Claims::default(),
            home,
            host: host.map_or_else(OnceLock::new, OnceLock::from),
            replicas: OnceLock::new(),
            this: this.clone(),
            totals: Mutex::default(),
            is_scratch: AtomicBool::new(false),
        })
    }

    /// Zeros that stay on one device, and are allocated at once.
    pub fn on_device(device: Device, len: usize, element: Layout) -> Result<Arc<Self>> {
        let raw =
            Self::with(len, element, None, Whereabouts { current: HOST, pattern: Some(Pattern::Zeros) }, Some(device));
        match device.timeline() {
            Some(timeline) => raw.replica_on(timeline).map(drop),
            None => raw.host_memory().map(drop),
        }?;
        Ok(raw)
    }

    /// Zeros in host memory that a device can reach.
    pub fn pinned(device: Device, len: usize, element: Layout) -> Result<Arc<Self>> {
        let raw = Self::new(len, element, None);
        let size = raw.size()?;
        let Some(timeline) = device.timeline().filter(|_| size != 0) else {
            return raw.host_memory().map(|_| raw.clone());
        };
        let memory = timeline.allocate(MemoryKind::Pinned, raw.padded_size()?)?;
        let skip = memory.on_host().align_offset(element.align());
        // SAFETY: the padding leaves `size` bytes after `skip`. The replica keeps them until the buffer is dropped.
        unsafe {
            memory.on_host().add(skip).write_bytes(0, size);
            _ = raw.host.set(HostMemory::borrowed(memory.on_host().add(skip)));
        }
        raw.add_replica(timeline, memory.address() + skip as u64, Box::new(memory), true);
        Ok(raw)
    }

    /// Elements that are at `address` on a device already.
    ///
    /// # Safety
    ///
    /// They are valid and aligned, and this buffer's alone for as long as `owner` lives.
    pub unsafe fn adopt(
        device: Device,
        address: u64,
        len: usize,
        element: Layout,
        owner: Box<dyn Send + Sync>,
    ) -> Arc<Self> {
        let Some(timeline) = device.timeline() else {
            let start =
                NonNull::new(ptr::with_exposed_provenance_mut(address as usize)).unwrap_or(element.dangling_ptr());
            // SAFETY: the caller's promise.
            let host = unsafe { HostMemory::owned_by(start, owner) };
            return Self::with(len, element, Some(host), Whereabouts::only(HOST), Some(device));
        };
        let raw = Self::with(len, element, None, Whereabouts::only(HOST << 1), Some(device));
        raw.add_replica(timeline, address, owner, false);
        raw
    }

    pub fn all(&self) -> Region<'_> {
        Region { raw: self, start: 0, len: self.len }
    }

    pub(super) fn share(&self) -> Arc<Self> {
        self.this.upgrade().expect("a buffer is only reached through its `Arc`")
    }

    #[inline]
    pub(super) fn replicas(&self) -> impl Iterator<Item = &Replica> {
        iter::successors(self.replicas.get(), |replica| replica.next.get().map(Box::as_ref))
    }

    #[inline]
    pub(super) fn known_replica(&self, timeline: &Timeline) -> Option<&Replica> {
        let mut replica = self.replicas.get()?;
        while !ptr::eq(replica.timeline, timeline) {
            replica = replica.next.get()?;
        }
        Some(replica)
    }

    /// Its memory on a device, which is allocated on the first call.
    pub(super) fn replica_on(&self, timeline: &'static Timeline) -> Result<&Replica> {
        if let Some(replica) = self.known_replica(timeline) {
            return Ok(replica);
        }
        // Held launches may be all that keeps other buffers alive. They have their own memory already.
        match self.make_replica(timeline) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && hold::release_all() => self.make_replica(timeline),
            made => made,
        }
    }

    fn make_replica(&self, timeline: &'static Timeline) -> Result<&Replica> {
        let _parts = self.contents.lock();
        if let Some(replica) = self.known_replica(timeline) {
            return Ok(replica);
        }
        if self.replicas().count() + 1 == Places::BITS as usize {
            return Err(Error::new(ErrorKind::Invalid, "a buffer can be used on at most 63 devices besides the CPU"));
        }
        if self.size()? == 0 {
            return Ok(self.add_replica(timeline, GPU_BUFFER_ALIGN.into(), Box::new(()), false));
        }
        let memory = timeline.allocate(MemoryKind::Device, self.padded_size()?)?;
        let address = memory.address().next_multiple_of(self.element.align() as u64);
        Ok(self.add_replica(timeline, address, Box::new(memory), false))
    }

    fn add_replica(
        &self,
        timeline: &'static Timeline,
        address: u64,
        owner: Box<dyn Send + Sync>,
        is_pinned: bool,
    ) -> &Replica {
        let place = if is_pinned { HOST } else { HOST << (self.replicas().count() + 1) };
        let (track, size) = (timeline.track(self.health.clone()), self.len * self.element.size());
        let replica = Replica { timeline, track, address, place, owner: Some(owner), size, next: OnceLock::new() };
        match self.replicas().last() {
            Some(last) => last.next.get_or_init(|| Box::new(replica)),
            None => self.replicas.get_or_init(|| replica),
        }
    }

    pub(super) fn host_memory(&self) -> Result<NonNull<u8>> {
        let make = || HostMemory::zeroed(self.size()?, self.element.align()).ok_or_else(|| self.no_room());
        get_or_try_init(&self.host, make).map(HostMemory::start)
    }

    /// The bytes of some elements, in memory that has been allocated.
    pub(super) fn bytes(&self, span: Span) -> Range<usize> {
        span.start * self.element.size()..span.end.min(self.len) * self.element.size()
    }

    pub(crate) fn size(&self) -> Result<usize> {
        let size = self.len.checked_mul(self.element.size());
        size.filter(|&size| size <= isize::MAX as usize).ok_or_else(|| self.no_room())
    }

    /// With room to align elements that ask for more than drivers give.
    fn padded_size(&self) -> Result<usize> {
        const DRIVERS_ALIGN: usize = 256;
        Ok(self.size()? + self.element.align().saturating_sub(DRIVERS_ALIGN))
    }

    pub(super) fn no_room(&self) -> Error {
        let (len, each) = (self.len, self.element.size());
        let size = len as u128 * each as u128;
        Error::new(ErrorKind::OutOfMemory, format!("cannot allocate {size} bytes for a buffer of {len} elements"))
    }
}
