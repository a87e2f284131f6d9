//! Reads elements from wherever they are, and overwrites them in one place, with no other copy made on the way.

use std::{
    io::{self, Read, Write},
    ptr::NonNull,
    slice,
};

use falx_backends::driver::{Direction, freeze, repeat};

use super::{
    Region, Replica,
    contents::{HOST, Pattern, Whereabouts},
    region::Source,
};
use crate::{
    Byte, Error, ErrorKind, Result,
    arguments::Access,
    hold,
    timeline::{Ending, Entry, MemoryKind, Timeline},
};

/// The most bytes that are read in one go with the work that writes them.
pub const MAX_SMALL_READ: usize = 4096;

/// Where a region is being overwritten.
pub enum Target<'a> {
    Host(&'a mut [Byte]),
    /// With its address.
    Device(&'static Timeline, u64),
}

/// Leaves a region failed unless it is forgotten, since a write that stopped half way leaves copies that disagree.
struct Unfinished<'a>(Region<'a>, Option<Error>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.0.fill(Pattern::Zeros);
        let panicked = || Error::new(ErrorKind::Io, "the reader panicked while it filled the buffer");
        self.0.set_failure(Some(self.1.take().unwrap_or_else(panicked)));
    }
}

impl<'a> Region<'a> {
    /// Waits for its writers, and gives its parts in order, each with its bytes. They last while the region is borrowed.
    fn sources(self) -> Result<impl Iterator<Item = (Source<'a>, usize)>> {
        self.raw.size()?;
        self.settle(false, None);
        let parts = self.raw.contents.lock().of(self.span());
        Ok(parts.into_iter().map(move |(span, it)| (self.source(span, &it), self.raw.bytes(span).len())))
    }

    /// Whether only a transfer from the host can bring it to a timeline.
    pub(crate) fn must_upload_to(self, timeline: &Timeline) -> bool {
        self.absences(timeline).all(|is_absent| is_absent)
    }

    /// For each of its parts, whether only a transfer can bring that to a timeline.
    pub(super) fn absences(self, timeline: &Timeline) -> impl Iterator<Item = bool> {
        let here = self.raw.known_replica(timeline).map_or(0, |replica| replica.place);
        let parts = self.raw.contents.lock().of(self.span());
        parts.into_iter().map(move |(_, it)| it.pattern.is_none() && it.current & here == 0)
    }

    /// Copies its bytes out, whether it is failed or not.
    pub(crate) fn read_into(self, mut to: &mut [Byte]) -> Result<()> {
        for (source, size) in self.sources()? {
            let part = to.split_off_mut(..size).expect("the destination has the region's size");
            // SAFETY: the part has this size and is borrowed exclusively, and the region is not written while shared.
            unsafe { source.copy_to(NonNull::from(part).cast(), size) }?;
        }
        Ok(())
    }

    /// Waits for its writers, and copies its bytes out unless it is failed.
    pub(crate) fn read_checked(self, to: &mut [Byte]) -> Result<()> {
        let early = hold::read_with_batch(self, to).or_else(|| self.after_jobs(false).read_behind_writers(to));
        self.checked(false)?;
        early.map_or_else(|| self.read_into(to), Ok)
    }

    /// Queues the copy of a few bytes behind the work that writes them, so that one wait does for both. A loop that tests for
    /// convergence does this in each round.
    fn read_behind_writers(self, to: &mut [Byte]) -> Option<()> {
        let is_sole = |it: &&Replica| self.raw.contents.is_ready(it.place, true) && !it.is_pinned();
        let replica = self.raw.replicas().find(is_sole).filter(|_| (1..=MAX_SMALL_READ).contains(&to.len()))?;
        let (timeline, uses) = (replica.timeline, [self.used(replica, Access::Read)]);
        let pinned = timeline.has_conflicts(replica.track, self.span(), false);
        let pinned = pinned.then(|| timeline.allocate(MemoryKind::Pinned, MAX_SMALL_READ))?.ok()?;
        let _span = tracing::debug_span!("copy", direction = ?Direction::ToHost, bytes = to.len()).entered();
        let (from, host) = (self.address(replica), pinned.on_host().as_ptr());
        // SAFETY: both have this many bytes. The entry keeps the one, and is over before the other is dropped.
        let ticket = timeline.enqueue(Entry::new(None, &uses, Ending::Other), |stream, _| unsafe {
            timeline.accelerator.copy(stream, Direction::ToHost, from, host.expose_provenance() as u64, to.len())
        });
        let ticket = ticket.inspect_err(|_| self.settle(true, None)).ok()?;
        // SAFETY: the copy is over, and has written this many bytes.
        ticket.wait().is_none().then(|| unsafe { to.as_mut_ptr().copy_from_nonoverlapping(host.cast(), to.len()) })
    }

    /// Has `write` set all of its bytes in a replica, or else on the host. If `write` can fail, zeros must be valid.
    pub(crate) fn replace<T>(self, replica: Option<&Replica>, write: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut unfinished = Unfinished(self, None);
        let value = write().inspect_err(|error| unfinished.1 = Some(error.clone()))?;
        std::mem::forget(unfinished);
        self.raw.contents.lock().set(self.span(), Whereabouts::only(replica.map_or(HOST, |it| it.place)));
        Ok(value)
    }

    /// Its memory on a device, for an entry that overwrites all of it.
    pub(crate) fn room_on(self, timeline: &'static Timeline) -> Result<&'a Replica> {
        self.settle(true, Some(timeline));
        self.raw.replica_on(timeline)
    }

    /// [`Self::replace`] for a write that is over when it returns, which ends any failure. It goes to the region's home, or
    /// else to `timeline` or the host.
    pub(crate) fn overwrite<T>(
        self,
        timeline: Option<&'static Timeline>,
        write: impl FnOnce(Target) -> Result<T>,
    ) -> Result<T> {
        let timeline = self.home().map_or(timeline, |home| home.timeline());
        let replica = timeline.map(|timeline| self.raw.replica_on(timeline)).transpose()?.filter(|it| !it.is_pinned());
        self.settle(true, None);
        let target = match replica {
            Some(replica) => Target::Device(replica.timeline, self.address(replica)),
            None => {
                let start = self.on_host_as_it_is()?.as_ptr().cast();
                // SAFETY: the region is held exclusively, and no entry uses it any more.
                Target::Host(unsafe { slice::from_raw_parts_mut(start, self.size()) })
            }
        };
        let value = self.replace(replica, || write(target))?;
        self.raw.health.replace(self.span(), None);
        Ok(value)
    }

    /// Fills it from a reader, and with zeros after the reader's end. Gives the number of elements read.
    pub(crate) fn read_from(self, timeline: Option<&'static Timeline>, reader: &mut dyn Read) -> Result<usize> {
        let count = self.overwrite(timeline, |target| {
            let _span = tracing::debug_span!("copy", direction = "FromReader", bytes = self.size()).entered();
            let size = target.fill_from(reader, self.size())?;
            match (size.checked_div(self.element_size()), size.checked_rem(self.element_size())) {
                (Some(count), Some(0)) => Ok(count),
                (Some(count), Some(more)) => Err(Error::from(io::Error::new(
                    io::ErrorKind::UnexpectedEof,
                    format!("the reader ended {more} bytes into element {count}, which has {}", self.element_size()),
                ))),
                _ => Ok(self.len),
            }
        })?;
        if count < self.len {
            self.part(count, self.len - count).fill(Pattern::Zeros);
        }
        Ok(count)
    }

    /// Writes its bytes, none of which may be padding.
    pub(crate) fn write_to(self, writer: &mut dyn Write) -> Result<()> {
        const PATTERN_SIZE: usize = 64 << 10;
        let sources = self.sources()?;
        let _span = tracing::debug_span!("copy", direction = "ToWriter", bytes = self.size()).entered();
        let mut write = |bytes: &[u8]| Ok(writer.write_all(bytes)?);
        for (source, size) in sources {
            match source {
                Source::Pattern(pattern) => {
                    let mut chunk = Box::new_uninit_slice(PATTERN_SIZE.next_multiple_of(pattern.unit().len()));
                    repeat(pattern.unit(), &mut chunk);
                    let chunk = freeze(&mut chunk);
                    (0..size).step_by(chunk.len()).try_for_each(|at| write(&chunk[..chunk.len().min(size - at)]))
                }
                // SAFETY: the part has this size and no padding, and is not written while the region is shared.
                Source::Host(start) => write(unsafe { slice::from_raw_parts(start.as_ptr(), size) }),
                // SAFETY: as for the host.
                Source::Device(replica, address) => unsafe {
                    replica.timeline.receive_in_order(address, size, |chunk| write(freeze(chunk)))
                },
            }?;
        }
        Ok(())
    }
}

impl Target<'_> {
    /// Writes bytes at an offset.
    ///
    /// # Safety
    ///
    /// They end within the target's region.
    pub unsafe fn write(&mut self, offset: usize, bytes: &[Byte]) -> Result<()> {
        match self {
            Self::Host(memory) => memory[offset..][..bytes.len()].copy_from_slice(bytes),
            // SAFETY: the caller's promise, and a transfer to the device only reads the host's bytes.
            Self::Device(timeline, address) => unsafe {
                timeline.transfer(
                    Direction::ToDevice,
                    NonNull::from(bytes).cast(),
                    *address + offset as u64,
                    bytes.len(),
                )?
            },
        }
        Ok(())
    }

    /// Reads up to all of its `size` bytes, and gives their number.
    fn fill_from(self, reader: &mut dyn Read, size: usize) -> Result<usize> {
        let (timeline, address) = match self {
            Self::Host(memory) => return read_fully(reader, memory),
            Self::Device(timeline, address) => (timeline, address),
        };
        let (mut done, mut has_ended) = (0, false);
        let produce = |chunk: &mut [Byte]| {
            let room = if has_ended { 0 } else { chunk.len().min(size - done) };
            // The reader must not see what other transfers left in the two chunks.
            if done < 2 * chunk.len() {
                chunk[..room].fill(Byte::new(0));
            }
            let count = read_fully(reader, &mut chunk[..room])?;
            (done, has_ended) = (done + count, count < room);
            Ok((count != 0).then(|| done - count..done))
        };
        // SAFETY: the pieces are within the target, which nothing else uses.
        unsafe { timeline.send(address, produce) }?;
        Ok(done)
    }
}

/// Reads until the memory is full or the reader ends.
fn read_fully(reader: &mut dyn Read, memory: &mut [Byte]) -> Result<usize> {
    let (memory, mut done) = (freeze(memory), 0);
    while done < memory.len() {
        match reader.read(&mut memory[done..]) {
            Ok(0) => break,
            Ok(count) => done += count.min(memory.len() - done),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(done)
}
