//! Transfers between ordinary host memory and a device.
//!
//! The driver's own go at the speed of one core's `memcpy`. Here several threads each copy pieces through two pinned
//! chunks, one of which is with the device while the host works on the other. A transfer has its own stream, so it
//! overlaps with kernels, and it is over when its call returns, so it is no entry.

use std::{
    ops::Range,
    ptr::NonNull,
    slice,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use falx_backends::{
    cpu::with_helpers,
    driver::{Direction, Marker, Stream},
};

use super::{Memory, MemoryKind, Timeline, get_or_try_init};
use crate::{Byte, Result, lock};

/// Larger chunks fall out of a core's cache.
const CHUNK: usize = 1 << 20;

/// More do not help one PCIe link.
const MAX_THREADS: usize = 16;

/// The least that is worth waking a thread for.
const SIZE_PER_THREAD: usize = 2 * CHUNK;

#[derive(Default)]
pub struct Staging {
    /// To the device and to the host, so that the two overlap.
    streams: [OnceLock<Stream>; 2],
    spare_markers: Mutex<Vec<Marker>>,
}

/// One thread's share of a transfer.
struct Channel {
    timeline: &'static Timeline,
    direction: Direction,
    stream: Stream,
    chunks: Memory,
    /// Each follows its chunk's last copy.
    markers: [Marker; 2],
    /// Whether each chunk may be with the device.
    is_busy: [bool; 2],
}

impl Timeline {
    pub(super) fn transfer_stream(&self, direction: Direction) -> Result<Stream> {
        let stream = &self.staging.streams[usize::from(direction == Direction::ToHost)];
        get_or_try_init(stream, || Ok(self.accelerator.new_stream()?)).copied()
    }

    /// Copies `size` bytes to or from the device.
    ///
    /// # Safety
    ///
    /// Both sides have that many, nothing else uses the destination, and nothing writes the source.
    pub unsafe fn transfer(
        &'static self,
        direction: Direction,
        host: NonNull<u8>,
        device: u64,
        size: usize,
    ) -> Result<()> {
        let _span = tracing::debug_span!("copy", ?direction, bytes = size).entered();
        let host = host.as_ptr().expose_provenance();
        if size == 0 {
            return Ok(());
        }
        if size <= CHUNK {
            let stream = self.transfer_stream(direction)?;
            // SAFETY: the caller's promise, which lasts until the wait has seen the copy end.
            let copied = unsafe { self.copy_with_host(stream, direction, host as u64, device, size) };
            return copied.and(self.accelerator.wait(stream).map_err(Into::into));
        }
        let (taken, failure) = (AtomicUsize::new(0), OnceLock::new());
        let next = || Some(taken.fetch_add(CHUNK, Relaxed)).filter(|&at| at < size).map(|at| at..size.min(at + CHUNK));
        let on_host = |piece: &Range<usize>| std::ptr::with_exposed_provenance_mut::<Byte>(host + piece.start);
        let work = || {
            // SAFETY: the caller's promise, and each piece goes to one thread.
            let moved = unsafe {
                if direction == Direction::ToDevice {
                    self.send(device, |chunk| {
                        Ok(next()
                            .inspect(|piece| chunk.as_mut_ptr().copy_from_nonoverlapping(on_host(piece), piece.len())))
                    })
                } else {
                    self.receive(device, std::iter::from_fn(next), |piece, chunk| {
                        on_host(&piece).copy_from_nonoverlapping(chunk.as_ptr(), chunk.len());
                        Ok(())
                    })
                }
            };
            if let Err(error) = moved {
                taken.store(size, Relaxed);
                _ = failure.set(error);
            }
        };
        with_helpers((size / SIZE_PER_THREAD).clamp(1, MAX_THREADS) as u64 - 1, &work, work);
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Sends pieces for as long as `produce` writes one to the start of a chunk, and says where after `device` it goes.
    ///
    /// # Safety
    ///
    /// Each piece is allocated there, fits a chunk and is not empty, and nothing else uses it.
    pub unsafe fn send(
        &'static self,
        device: u64,
        mut produce: impl FnMut(&mut [Byte]) -> Result<Option<Range<usize>>>,
    ) -> Result<()> {
        let mut channel = Channel::open(self, Direction::ToDevice)?;
        for turn in [0, 1].into_iter().cycle() {
            let Some(piece) = produce(channel.chunk(turn)?)? else { break };
            // SAFETY: the caller's promise.
            unsafe { channel.start_copy(turn, device, &piece) }?;
        }
        (0..2).try_for_each(|turn| channel.chunk(turn).map(drop))
    }

    /// Shows `consume` each piece of the memory after `device`.
    ///
    /// # Safety
    ///
    /// Each piece is allocated there, fits a chunk and is not empty, and nothing writes it.
    unsafe fn receive(
        &'static self,
        device: u64,
        pieces: impl Iterator<Item = Range<usize>>,
        mut consume: impl FnMut(Range<usize>, &mut [Byte]) -> Result<()>,
    ) -> Result<()> {
        let (mut channel, mut previous) = (Channel::open(self, Direction::ToHost)?, None::<Range<usize>>);
        for (piece, turn) in pieces.map(Some).chain([None]).zip([0, 1].into_iter().cycle()) {
            if let Some(piece) = &piece {
                // SAFETY: the caller's promise.
                unsafe { channel.start_copy(turn, device, piece) }?;
            }
            if let Some(piece) = std::mem::replace(&mut previous, piece) {
                consume(piece.clone(), &mut channel.chunk(1 - turn)?[..piece.len()])?;
            }
        }
        Ok(())
    }

    /// Shows `consume` all of some device memory, in order.
    ///
    /// # Safety
    ///
    /// That many bytes are allocated there, and nothing writes them.
    pub unsafe fn receive_in_order(
        &'static self,
        device: u64,
        size: usize,
        mut consume: impl FnMut(&mut [Byte]) -> Result<()>,
    ) -> Result<()> {
        let pieces = (0..size).step_by(CHUNK).map(|at| at..size.min(at + CHUNK));
        // SAFETY: the caller's promise.
        unsafe { self.receive(device, pieces, |_, chunk| consume(chunk)) }
    }

    /// # Safety
    ///
    /// That of [`Accelerator::copy`](falx_backends::driver::Accelerator::copy).
    unsafe fn copy_with_host(
        &self,
        stream: Stream,
        direction: Direction,
        host: u64,
        device: u64,
        size: usize,
    ) -> Result<()> {
        let (from, to) = if direction == Direction::ToDevice { (host, device) } else { (device, host) };
        // SAFETY: the caller's promise.
        Ok(unsafe { self.accelerator.copy(stream, direction, from, to, size) }?)
    }
}

impl Channel {
    fn open(timeline: &'static Timeline, direction: Direction) -> Result<Self> {
        let (stream, chunks) =
            (timeline.transfer_stream(direction)?, timeline.allocate(MemoryKind::Pinned, 2 * CHUNK)?);
        let mut spares = lock(&timeline.staging.spare_markers);
        while spares.len() < 2 {
            spares.push(timeline.accelerator.new_marker(false)?);
        }
        let markers = [(); 2].map(|()| spares.pop().expect("there are enough"));
        Ok(Self { timeline, direction, stream, chunks, markers, is_busy: [false; 2] })
    }

    fn parts(&self, turn: usize) -> (*mut Byte, Marker) {
        (self.chunks.on_host().as_ptr().wrapping_add(turn * CHUNK).cast(), self.markers[turn])
    }

    /// Waits until the device is done with a chunk.
    fn chunk(&mut self, turn: usize) -> Result<&mut [Byte]> {
        let (start, marker) = self.parts(turn);
        if self.is_busy[turn] {
            self.timeline.accelerator.wait_for(marker)?;
            self.is_busy[turn] = false;
        }
        // SAFETY: the chunk is this channel's alone, and the device is done with it.
        Ok(unsafe { slice::from_raw_parts_mut(start, CHUNK) })
    }

    /// # Safety
    ///
    /// The piece is allocated after `device` and fits the chunk, with which the device is done.
    unsafe fn start_copy(&mut self, turn: usize, device: u64, piece: &Range<usize>) -> Result<()> {
        let (start, marker) = self.parts(turn);
        let (host, device) = (start.expose_provenance() as u64, device + piece.start as u64);
        self.is_busy[turn] = true;
        // SAFETY: the caller's promise, and dropping the channel waits for the copy.
        unsafe { self.timeline.copy_with_host(self.stream, self.direction, host, device, piece.len()) }?;
        Ok(self.timeline.accelerator.mark(self.stream, marker)?)
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        if self.is_busy.contains(&true) {
            // The transfer has failed already.
            _ = self.timeline.accelerator.wait(self.stream);
        }
        lock(&self.timeline.staging.spare_markers).extend(self.markers);
    }
}
