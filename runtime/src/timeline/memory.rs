//! Device and pinned memory, through pools. The driver's own calls take longer than a small launch, and its `free` waits
//! for the whole device.

use std::{
    collections::VecDeque,
    ptr::NonNull,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use falx_backends::driver::{Accelerator, DriverError};

use super::Timeline;
use crate::{Result, lock};

/// Once dropped buffers that queued work still uses hold more than this, an allocation waits for them.
const MAX_ORPHANED_SIZE: usize = 256 << 20;

/// The most idle blocks of a pool: one for each of a few buffers of each entry in flight.
const MAX_IDLE_BLOCKS: usize = 4 * super::DEPTH;

const MAX_IDLE_PINNED_SIZE: usize = 256 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryKind {
    Device,
    /// Page-locked on the host, where the device can reach it.
    Pinned,
}

#[derive(Clone, Copy)]
struct Block {
    address: u64,
    /// Only pinned memory has one.
    on_host: Option<NonNull<u8>>,
    size: usize,
}

// SAFETY: a block is only addresses. Its one holder decides who may touch the bytes.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

/// An allocation with unspecified contents. It goes back to its pool when dropped, so no queued work may use it then.
pub struct Memory {
    pool: &'static Pool,
    block: Block,
}

impl Memory {
    /// Where the device reaches it.
    pub fn address(&self) -> u64 {
        self.block.address
    }

    /// Where the host reaches pinned memory.
    pub fn on_host(&self) -> NonNull<u8> {
        self.block.on_host.expect("the memory is pinned")
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let mut idle = lock(&self.pool.idle);
        idle.size += self.block.size;
        // One that is too large to keep goes first, so that it pushes out no others.
        if self.block.size > self.pool.limit {
            idle.blocks.push_front(self.block)
        } else {
            idle.blocks.push_back(self.block)
        }
        drop(idle);
        self.pool.trim(self.pool.limit);
    }
}

pub struct Pool {
    accelerator: &'static dyn Accelerator,
    kind: MemoryKind,
    /// The most idle bytes.
    limit: usize,
    idle: Mutex<Idle>,
    /// The bytes that it has been asked for, in all.
    asked: AtomicU64,
}

#[derive(Default)]
struct Idle {
    /// The oldest first.
    blocks: VecDeque<Block>,
    size: usize,
}

/// Sizes are rounded up by an eighth at most, so that buffers of nearly one size share blocks.
fn rounded(size: usize) -> usize {
    size.next_multiple_of(((1 << size.ilog2()) / 8_usize).max(256))
}

impl Pool {
    pub fn new(accelerator: &'static dyn Accelerator, kind: MemoryKind) -> Self {
        let limit = match kind {
            MemoryKind::Device => accelerator.memory_size() as usize / 8,
            MemoryKind::Pinned => MAX_IDLE_PINNED_SIZE,
        };
        Self { accelerator, kind, limit, idle: Mutex::default(), asked: AtomicU64::new(0) }
    }

    fn take(&self, size: usize) -> Option<Block> {
        let (mut idle, fitting) = (lock(&self.idle), size..=rounded(size));
        let place = idle.blocks.iter().rposition(|block| fitting.contains(&block.size))?;
        idle.blocks.remove(place).inspect(|block| idle.size -= block.size)
    }

    fn make(&self, size: usize) -> Result<Block, DriverError> {
        let (on_host, address) = match self.kind {
            MemoryKind::Device => (None, self.accelerator.allocate(size)?),
            MemoryKind::Pinned => {
                self.accelerator.allocate_pinned(size).map(|(host, address)| (Some(host), address))?
            }
        };
        Ok(Block { address, on_host, size })
    }

    /// Frees the oldest idle blocks, until at most `kept` bytes are left.
    fn trim(&self, kept: usize) {
        let next = || {
            let mut idle = lock(&self.idle);
            let is_over = idle.size > kept || idle.blocks.len() > MAX_IDLE_BLOCKS;
            idle.blocks.pop_front_if(|_| is_over).inspect(|block| idle.size -= block.size)
        };
        while let Some(block) = next() {
            // SAFETY: it came from this accelerator, was idle, and is in the list no more.
            unsafe {
                match block.on_host {
                    Some(memory) => self.accelerator.free_pinned(memory),
                    None => self.accelerator.free(block.address),
                }
            }
        }
    }
}

impl Timeline {
    /// Memory of at least this size, which is from 1 to `isize::MAX`. All that can be given back is, before this reports
    /// that there is none.
    pub fn allocate(&'static self, kind: MemoryKind, size: usize) -> Result<Memory> {
        let pool = &self.pools[kind as usize];
        pool.asked.fetch_add(size as u64, Relaxed);
        loop {
            if let Some(block) = pool.take(size) {
                return Ok(Memory { pool, block });
            }
            if !self.wait_for_orphans_over(MAX_ORPHANED_SIZE) {
                break;
            }
        }
        // A block that is too large to be kept has nothing to gain from rounding.
        let block = match pool.make(if size > pool.limit { size } else { rounded(size) }) {
            Err(DriverError::OutOfMemory(_)) => {
                self.trim();
                pool.make(size)
            }
            made => made,
        }?;
        Ok(Memory { pool, block })
    }

    pub fn memory_requested(&self) -> u64 {
        self.pools[MemoryKind::Device as usize].asked.load(Relaxed)
    }

    /// Waits for all entries, and gives the driver back what no buffer holds.
    pub fn trim(&self) {
        self.wait_for_all();
        self.pools.iter().for_each(|pool| pool.trim(0));
    }
}
