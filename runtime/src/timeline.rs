//! The launches in flight on a GPU.
//!
//! They run in order on one stream, and each has a serial number. A launch is *retired* once it is known to be over:
//! its panic record is read, failure passes from its buffers to those that it wrote, and dropped ones are freed.
//! Retiring in order makes that the same as if each launch had been waited for. Nothing retires in the background; it
//! happens on a wait, when the ring is full, and when much memory has been allocated.
//!
//! An atomic operation costs about a 300th of the driver's launch, so a launch counts no references to its buffers.
//!
//! Locks are taken in this order: a buffer's copies, the ring, then any one failure slot or list.

use std::{
    collections::VecDeque,
    ptr::{self, NonNull},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
};

use falx_backends::{
    abi::PanicRecord,
    driver::{Accelerator, Block, Direction, DriverError, Marker, Stream},
};
use smallvec::SmallVec;

use crate::{
    Error, Result, arguments::Access, buffer::Replica, kernels::Kernel, launch::Origin, lock, queue::Failures,
};

/// The most launches in flight. Each has its own panic record and claim word.
const DEPTH: u64 = 1024;

/// A marker follows each launch whose serial is a multiple of this. One for each launch would cost as much as it does.
const MARK_EVERY: u64 = 256;

/// After this many bytes of new memory, pending work is waited for, since it may be all that holds dropped buffers.
const ALLOCATE_AHEAD: usize = 1 << 30;

/// Freed memory of at most this many bytes is kept for the next allocation of its size. The driver's own calls take
/// longer than a small reduction, which needs such memory each time.
const SPARE_SIZE: usize = 4 << 20;

/// How many of those are kept.
const SPARES: usize = 16;

/// The buffers of a launch.
pub type Uses<'a> = SmallVec<[(&'a Replica, Access); 32]>;

pub struct Timeline {
    pub stream: &'static dyn Accelerator,
    pub queue: Stream,
    ring: Mutex<Ring>,
    /// The serial of the last launch retired.
    retired: AtomicU64,
    allocated_since_idle: AtomicUsize,
    /// Addresses and sizes, the oldest first.
    spares: Mutex<VecDeque<(u64, usize)>>,
    markers: Vec<Marker>,
    claims: u64,
    records: Records,
}

/// [`DEPTH`] panic records in host memory that the device can write.
struct Records {
    on_host: NonNull<PanicRecord>,
    on_device: u64,
}

// SAFETY: the memory is never freed, and a record is read only under the ring's lock, after its launch is over.
unsafe impl Send for Records {}
// SAFETY: as for `Send`.
unsafe impl Sync for Records {}

#[derive(Default)]
struct Ring {
    /// The serial of the last launch submitted.
    submitted: u64,
    /// Oldest first.
    pending: VecDeque<Pending>,
    /// The buffers of all of `pending`, in the same order. Each is kept alive by its buffer, or else by `orphans`.
    uses: VecDeque<(&'static Replica, Access)>,
    /// The replicas of dropped buffers that pending launches use.
    orphans: Vec<Arc<Replica>>,
    /// The queues of all of `pending`, each with the last serial of its run of launches.
    queues: VecDeque<(Arc<Failures>, u64)>,
    /// Unset outcomes that no event holds, for the next launches.
    spare_outcomes: Vec<Outcome>,
}

struct Pending {
    serial: u64,
    kernel: &'static Kernel,
    origin: Origin,
    uses: usize,
    /// Whether a marker follows it.
    marked: bool,
    outcome: Outcome,
}

/// Set before its launch is retired, if that failed.
type Outcome = Arc<OnceLock<Error>>;

/// A launch's place on a timeline.
#[derive(Clone)]
pub struct Ticket {
    timeline: &'static Timeline,
    serial: u64,
    outcome: Outcome,
}

impl Ticket {
    /// Waits for the launch, and gives its failure.
    pub fn wait(&self) -> Option<&Error> {
        self.timeline.wait_for(self.serial);
        self.outcome.get()
    }
}

impl Timeline {
    pub fn new(stream: &'static dyn Accelerator) -> Result<Self, DriverError> {
        let markers = (0..DEPTH / MARK_EVERY).map(|_| stream.new_marker(false)).collect::<Result<_, _>>()?;
        let queue = stream.new_stream()?;
        let (on_host, on_device) = stream.allocate_pinned(DEPTH as usize * size_of::<PanicRecord>())?;
        // SAFETY: that is the size just allocated.
        unsafe { on_host.cast::<PanicRecord>().write_bytes(0, DEPTH as usize) };
        let claims = stream.allocate(DEPTH as usize * 8)?;
        // SAFETY: that is the size just allocated.
        unsafe { stream.fill(queue, claims, DEPTH as usize * 8, &[0]) }?;
        Ok(Self {
            stream,
            queue,
            ring: Mutex::default(),
            retired: AtomicU64::new(0),
            allocated_since_idle: AtomicUsize::new(0),
            spares: Mutex::default(),
            markers,
            claims,
            records: Records { on_host: on_host.cast(), on_device },
        })
    }

    /// Queues a launch.
    ///
    /// # Safety
    ///
    /// That of [`Executable::launch`](falx_backends::driver::Executable::launch), but for the header's panic fields.
    /// The kernel is this device's, and `uses` has all the memory that the block names.
    #[inline]
    pub unsafe fn launch(
        &'static self,
        kernel: &'static Kernel,
        origin: Origin,
        block: &mut Block,
        uses: &[(&Replica, Access)],
        queue: &Arc<Failures>,
    ) -> Result<Ticket> {
        let mut ring = lock(&self.ring);
        while ring.pending.len() as u64 == DEPTH {
            let oldest = ring.pending[0].serial;
            drop(ring);
            self.wait_for(oldest);
            ring = lock(&self.ring);
        }
        ring.submitted += 1;
        let (serial, slot) = (ring.submitted, ring.submitted % DEPTH);
        let panic = self.records.on_device + slot * size_of::<PanicRecord>() as u64;
        let header = block.header();
        (header.serial, header.claim, header.panic) = (serial, self.claims + slot * 8, panic);
        // SAFETY: the caller's promise, and no other launch in flight has this slot.
        let launched = unsafe { kernel.executable.launch(block, self.queue) };

        // Even a refused launch is entered, since a part of its range may be running.
        for &(replica, access) in uses {
            replica.note_use(serial, access.writes());
            // SAFETY: a replica ends only through `release`, which keeps it until this launch has left `uses`.
            ring.uses.push_back((unsafe { &*ptr::from_ref(replica) }, access));
        }
        match ring.queues.back_mut() {
            Some((last, through)) if Arc::ptr_eq(last, queue) => *through = serial,
            _ => ring.queues.push_back((queue.clone(), serial)),
        }
        let marked = serial.is_multiple_of(MARK_EVERY) && self.stream.mark(self.queue, self.marker(serial)).is_ok();
        let outcome = ring.spare_outcomes.pop().unwrap_or_default();
        ring.pending.push_back(Pending { serial, kernel, origin, uses: uses.len(), marked, outcome: outcome.clone() });
        launched?;
        Ok(Ticket { timeline: self, serial, outcome })
    }

    /// Copies after all that is queued, and waits for that.
    ///
    /// # Safety
    ///
    /// That of [`Accelerator::copy`].
    pub unsafe fn copy(&self, direction: Direction, from: u64, to: u64, size: usize) -> Result<(), DriverError> {
        // SAFETY: the caller's promise.
        unsafe { self.stream.copy(self.queue, direction, from, to, size) }?;
        self.stream.wait(self.queue)
    }

    fn marker(&self, serial: u64) -> Marker {
        self.markers[(serial % DEPTH / MARK_EVERY) as usize]
    }

    /// Retires all launches up to this one. Other threads can submit meanwhile.
    pub fn wait_for(&self, serial: u64) {
        if self.retired.load(Ordering::Acquire) >= serial {
            return;
        }
        let ring = lock(&self.ring);
        let (next_mark, last) = (serial.next_multiple_of(MARK_EVERY), ring.submitted);
        let place = ring.pending.front().and_then(|oldest| next_mark.checked_sub(oldest.serial));
        let marked = place.and_then(|place| ring.pending.get(place as usize)).is_some_and(|it| it.marked);
        drop(ring);
        // If the marker has been used again by now, this only waits for longer.
        let (over, waited) = if marked {
            (next_mark, self.stream.wait_for(self.marker(next_mark)))
        } else {
            (last, self.stream.wait(self.queue))
        };
        self.retire(over, waited.err().map(Error::from));
    }

    pub fn wait_for_all(&self) {
        let last = lock(&self.ring).submitted;
        self.allocated_since_idle.store(0, Ordering::Relaxed);
        self.wait_for(last);
    }

    /// `lost` is the driver's error if waiting failed. Nothing is then known of these launches, so all of them fail.
    fn retire(&self, through: u64, lost: Option<Error>) {
        let mut guard = lock(&self.ring);
        let ring = &mut *guard;
        while let Some(launch) = ring.pending.pop_front_if(|it| it.serial <= through) {
            let mut inputs = ring.uses.iter().take(launch.uses).filter(|(_, access)| *access != Access::Replace);
            let inherited = inputs.find_map(|(replica, _)| replica.health.failure());
            let failure = inherited
                .map(|it| launch.origin.inherit(it))
                .or_else(|| lost.clone())
                .or_else(|| self.panic_of(&launch));
            for (replica, access) in ring.uses.drain(..launch.uses) {
                if access == Access::Replace || access == Access::Write && failure.is_some() {
                    replica.health.replace(failure.clone());
                }
            }
            if let Some(error) = failure {
                ring.queues[0].0.push(error.clone());
                _ = launch.outcome.set(error);
            } else if Arc::strong_count(&launch.outcome) == 1 {
                ring.spare_outcomes.push(launch.outcome);
            }
            ring.queues.pop_front_if(|(_, through)| *through == launch.serial);
            self.retired.store(launch.serial, Ordering::Release);
        }
        let unused: Vec<_> = ring.orphans.extract_if(.., |replica| replica.last_use() <= through).collect();
        // Freeing can wait for the device.
        drop(guard);
        drop(unused);
    }

    /// Frees the replica of a dropped buffer, now or when the last launch that uses it is retired.
    pub fn release(&self, replica: Arc<Replica>) {
        let mut ring = lock(&self.ring);
        if replica.last_use() > self.retired.load(Ordering::Relaxed) {
            ring.orphans.push(replica);
        }
    }

    fn panic_of(&self, launch: &Pending) -> Option<Error> {
        // SAFETY: the slot is in bounds and was zeroed. Its launch is over, and its next one needs the ring's lock.
        let record = unsafe { self.records.on_host.add((launch.serial % DEPTH) as usize).as_ref() };
        (record.serial == launch.serial).then(|| launch.origin.panic(launch.kernel, record))
    }

    /// Device memory, taking back first what only finished launches still hold.
    pub fn allocate(&self, size: usize) -> Result<u64, DriverError> {
        let mut spares = lock(&self.spares);
        if let Some((address, _)) = spares.iter().position(|spare| spare.1 == size).and_then(|at| spares.remove(at)) {
            return Ok(address);
        }
        drop(spares);
        if self.allocated_since_idle.fetch_add(size, Ordering::Relaxed) > ALLOCATE_AHEAD {
            self.wait_for_all();
        }
        self.stream.allocate(size).or_else(|_| {
            self.wait_for_all();
            self.trim_spares(0);
            self.stream.allocate(size)
        })
    }

    /// Takes back memory from [`Self::allocate`].
    ///
    /// # Safety
    ///
    /// No launch uses it any more. Queued copies may, since its next user comes after them on the stream.
    pub unsafe fn free(&self, address: u64, size: usize) {
        if size > SPARE_SIZE {
            // SAFETY: the caller's promise.
            return unsafe { self.stream.free(address) };
        }
        lock(&self.spares).push_back((address, size));
        self.trim_spares(SPARES);
    }

    fn trim_spares(&self, kept: usize) {
        let mut spares = lock(&self.spares);
        let excess = spares.len().saturating_sub(kept);
        let oldest: Vec<_> = spares.drain(..excess).collect();
        drop(spares);
        // SAFETY: each was given to `free`, and is in the list no more.
        oldest.into_iter().for_each(|(address, _)| unsafe { self.stream.free(address) });
    }
}
