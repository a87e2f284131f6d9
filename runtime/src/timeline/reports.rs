//! Where a device's kernels report their panics.

use falx_backends::{
    abi::{Header, PanicRecord},
    driver::Direction,
};

use super::{Memory, MemoryKind, Timeline};
use crate::Result;

/// Some slots, each with a claim word on the device and a panic record that the host can read.
pub struct Reports {
    claims: Memory,
    records: Memory,
    pub count: usize,
}

/// One launch's panic fields of a [`Header`].
#[derive(Clone, Copy)]
pub struct Report {
    pub serial: u64,
    pub claim: u64,
    pub panic: u64,
}

impl Report {
    #[inline]
    pub fn write_to(self, header: &mut Header) {
        (header.serial, header.claim, header.panic) = (self.serial, self.claim, self.panic);
    }
}

impl Reports {
    pub fn new(timeline: &'static Timeline, count: usize) -> Result<Self> {
        let claims = timeline.allocate(MemoryKind::Device, count * size_of::<u64>())?;
        let records = timeline.allocate(MemoryKind::Pinned, count * size_of::<PanicRecord>())?;
        // SAFETY: both were just allocated with these sizes, and the zeroed records are larger than the claims.
        unsafe {
            records.on_host().cast::<PanicRecord>().write_bytes(0, count);
            timeline.transfer(Direction::ToDevice, records.on_host(), claims.address(), count * size_of::<u64>())?;
        }
        Ok(Self { claims, records, count })
    }

    /// A slot for a launch, whose serial no launch that failed there has had.
    #[inline]
    pub fn slot(&self, slot: usize, serial: u64) -> Report {
        assert!(slot < self.count);
        let at = |memory: &Memory, each: usize| memory.address() + (slot * each) as u64;
        Report { serial, claim: at(&self.claims, size_of::<u64>()), panic: at(&self.records, size_of::<PanicRecord>()) }
    }

    /// The record of the launch that had a slot, if that panicked.
    ///
    /// # Safety
    ///
    /// [`Self::slot`] took these numbers, and no launch with that slot is running.
    #[inline]
    pub unsafe fn record(&self, slot: usize, serial: u64) -> Option<&PanicRecord> {
        // SAFETY: the caller's promise, and the record began as zeros.
        let record = unsafe { self.records.on_host().cast::<PanicRecord>().add(slot).as_ref() };
        (record.serial == serial).then_some(record)
    }
}
