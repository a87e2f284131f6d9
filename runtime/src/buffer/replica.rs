//! The parts of a buffer that queued launches share with it, and may keep after it is dropped.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use falx_backends::abi::GPU_BUFFER_ALIGN;

use crate::{Error, Result, lock, timeline::Timeline};

/// A buffer's memory on one GPU. Its buffer hands it to [`Timeline::release`] instead of dropping it.
pub struct Replica {
    pub timeline: &'static Timeline,
    pub health: Arc<Health>,
    /// `None` if the buffer has no bytes.
    address: Option<u64>,
    size: usize,
    // Serials on the timeline. Whoever must wait for one has the buffer by a later borrow than its launch had, which
    // orders the accesses.
    last_use: AtomicU64,
    last_write: AtomicU64,
}

impl Replica {
    pub fn new(timeline: &'static Timeline, size: usize, health: Arc<Health>) -> Result<Self> {
        let address = (size != 0).then(|| timeline.allocate(size)).transpose()?;
        Ok(Self { timeline, health, address, size, last_use: AtomicU64::new(0), last_write: AtomicU64::new(0) })
    }

    pub fn address(&self) -> u64 {
        self.address.unwrap_or(GPU_BUFFER_ALIGN.into())
    }

    /// Called under the timeline's lock, so serials only grow.
    pub fn note_use(&self, serial: u64, writes: bool) {
        self.last_use.store(serial, Relaxed);
        if writes {
            self.last_write.store(serial, Relaxed);
        }
    }

    pub fn last_use(&self) -> u64 {
        self.last_use.load(Relaxed)
    }

    pub fn wait_for_writers(&self) {
        self.timeline.wait_for(self.last_write.load(Relaxed));
    }

    pub fn wait_for_users(&self) {
        self.timeline.wait_for(self.last_use());
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        if let Some(address) = self.address {
            // SAFETY: it came from this stream, and `Timeline::release` kept it until its last launch was over.
            unsafe { self.timeline.free(address, self.size) };
        }
    }
}

/// Why a buffer is failed, if it is, as of the launches retired so far.
#[derive(Default)]
pub struct Health {
    /// Spares healthy buffers the lock.
    failed: AtomicBool,
    failure: Mutex<Option<Error>>,
}

impl Health {
    #[inline]
    pub fn failure(&self) -> Option<Error> {
        if self.failed.load(Relaxed) { lock(&self.failure).clone() } else { None }
    }

    pub fn replace(&self, failure: Option<Error>) -> Option<Error> {
        let mut slot = lock(&self.failure);
        self.failed.store(failure.is_some(), Relaxed);
        std::mem::replace(&mut slot, failure)
    }
}
