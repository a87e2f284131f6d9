//! Copies, fills and transfers that the user asks for.

use std::io::Read;

use falx_backends::driver::{Direction, DriverError, Stream, repeat};
use falx_compiler::Plain;

use super::Queue;
use crate::{
    Error, Event, Result, Storage, StorageMut,
    arguments::{Access, Argument, buffers, bytes_of},
    buffer::{Pattern, Region, Replica, Target, check_lengths},
    event::Progress,
    hold::offer_move,
    submit::{Command, refuse, submit},
    timeline::{Ending, Entry, Timeline},
};

/// The host memory through which elements go from one device to another.
const RELAY_SIZE: usize = 32 << 20;

impl Queue {
    /// Replaces the elements of `to`, and their failure, by those of `from`. They end up on this queue's device, unless `to`
    /// is explicit memory.
    ///
    /// Within a GPU, or between it and its [`PinnedMemory`](crate::PinnedMemory), the call returns at once. From ordinary
    /// host memory it returns when the copy is over, which kernels may overlap with.
    ///
    /// # Errors
    ///
    /// The lengths differ, memory runs out, or the driver refuses. `to` is then failed.
    pub fn copy<T: Plain>(
        &self,
        from: &impl Storage<Element = T>,
        to: &mut impl StorageMut<Element = T>,
    ) -> Result<Event> {
        let (from, to) = (from.region(), Storage::region(&*to));
        let arguments = [Argument::buffer(from, Access::Read), Argument::buffer(to, Access::Replace)];
        check_lengths(from.len, to.len, "buffer").map_err(|error| refuse(self, error, &arguments))?;
        offer_move(self, &arguments, None).map_or_else(|| submit(self, Command::Copy, &arguments), Ok)
    }

    /// Sets every element on this queue's device, and ends their failure. [`Buffer::fill`](crate::Buffer::fill) leaves that
    /// to wherever they are next used.
    ///
    /// # Errors
    ///
    /// Memory runs out, or the driver refuses.
    pub fn fill<T: Plain>(&self, to: &mut impl StorageMut<Element = T>, value: T) -> Result<Event> {
        let arguments = [Argument::buffer(Storage::region(&*to), Access::Replace)];
        let pattern = Pattern::of(bytes_of(&[value]));
        offer_move(self, &arguments, Some(&pattern))
            .map_or_else(|| submit(self, Command::Fill(pattern), &arguments), Ok)
    }

    /// Starts to bring elements to this queue's device, and returns at once.
    pub fn prefetch(&self, elements: &impl Storage) -> Result<Event> {
        submit(self, Command::Prefetch, &[Argument::buffer(elements.region(), Access::Read)])
    }

    /// Replaces the elements of `to`, and ends their failure. They go straight to this queue's device, unless `to` is explicit
    /// memory, and are there when the call returns.
    ///
    /// # Errors
    ///
    /// The lengths differ, which changes nothing. Or memory runs out or the transfer fails, and `to` is then failed.
    pub fn upload<T: Plain>(&self, from: &[T], to: &mut impl StorageMut<Element = T>) -> Result<()> {
        let to = Storage::region(&*to);
        check_lengths(from.len(), to.len, "buffer")?;
        // SAFETY: there are as many elements, which are `T`s and so `Plain`. They are borrowed exclusively.
        self.overwrite(to, || to.overwrite(self.timeline(), |mut target| unsafe { target.write(0, bytes_of(from)) }))
    }

    /// [`upload`](Self::upload) from a reader of the elements' bytes, through 2 MiB of pinned memory. Gives how many elements
    /// it read. If the reader ends early, the others are zeros.
    ///
    /// # Errors
    ///
    /// The reader fails or ends within an element, memory runs out, or a transfer fails. `to` is then failed.
    pub fn read_from<T: Plain>(&self, mut from: impl Read, to: &mut impl StorageMut<Element = T>) -> Result<usize> {
        let to = Storage::region(&*to);
        self.overwrite(to, || to.read_from(self.timeline(), &mut from))
    }

    /// Writes a region in its turn. After an error it is failed, so that its old elements are not taken for the new.
    fn overwrite<T>(&self, to: Region, write: impl FnOnce() -> Result<T>) -> Result<T> {
        let to = to.after_jobs(true);
        let outcome = self.wait_for_events(None).map_or_else(write, Err);
        outcome.map_err(Error::report).inspect_err(|error| to.set_failure(Some(error.clone())))
    }
}

/// Copies the first argument to the second.
pub fn copy(queue: &Queue, arguments: &[Argument]) -> Result<Progress> {
    let mut regions = buffers(arguments).map(|(region, _)| region);
    let [from, to] = [(); 2].map(|()| regions.next().expect("a copy has two"));
    let is_at_home = |region: Region| region.check_home(queue.timeline()).is_ok();
    match queue.timeline() {
        Some(timeline) if is_at_home(from) && is_at_home(to) && !from.must_upload_to(timeline) => {
            enqueue(queue, timeline, from, to)
        }
        timeline => queue.run_on_host(|| match from.failure() {
            Some(failure) => Ok(Some(failure.inherit())),
            None => to.overwrite(timeline, |target| through_host(from, target)).map(|()| None),
        }),
    }
}

fn enqueue(queue: &Queue, timeline: &'static Timeline, from: Region, to: Region) -> Result<Progress> {
    let (source, target, size) = (from.on_device(timeline, false)?, to.room_on(timeline)?, to.size());
    let direction = match (source.is_pinned(), target.is_pinned()) {
        (true, false) => Direction::ToDevice,
        (false, true) => Direction::ToHost,
        _ => Direction::Within,
    };
    let address = |region: Region, replica: &Replica| match replica.is_pinned() && direction != Direction::Within {
        true => region.on_host_as_it_is().map(|start| start.as_ptr().expose_provenance() as u64),
        false => Ok(region.address(replica)),
    };
    let (from_address, to_address) = (address(from, source)?, address(to, target)?);
    let uses = [from.used(source, Access::Read), to.used(target, Access::Replace)];
    let _span = tracing::debug_span!("copy", ?direction, bytes = size).entered();
    let entry = Entry::new(Some(queue), &uses, Ending::Other);
    // SAFETY: the entry keeps both, and one is borrowed exclusively, so they do not overlap.
    let work = |stream| unsafe { timeline.accelerator.copy(stream, direction, from_address, to_address, size) };
    replace_on_device(queue, (to, target), from.known_failure(), entry, work)
}

/// Fills the one argument.
pub fn fill(queue: &Queue, arguments: &[Argument], pattern: &Pattern) -> Result<Progress> {
    let (to, _) = buffers(arguments).next().expect("a fill has one");
    to.check_home(queue.timeline())?;
    let Some(timeline) = queue.timeline() else {
        return queue.run_on_host(|| {
            to.overwrite(None, |target| {
                let Target::Host(bytes) = target else { unreachable!("the elements have no other home") };
                repeat(pattern.unit(), bytes);
                Ok(None)
            })
        });
    };
    let target = to.room_on(timeline)?;
    let uses = [to.used(target, Access::Replace)];
    let entry = Entry { verdict: pattern.keeper(), ..Entry::new(Some(queue), &uses, Ending::Fill) };
    // SAFETY: the entry keeps both the replica and the pattern, whose unit divides an element's size.
    let work = |stream| unsafe { timeline.accelerator.fill(stream, to.address(target), to.size(), pattern.unit()) };
    replace_on_device(queue, (to, target), None, entry, work)
}

/// Enqueues work that writes all of a region, unless it has a failure to take over.
fn replace_on_device(
    queue: &Queue,
    (to, target): (Region, &Replica),
    failure: Option<Error>,
    entry: Entry,
    work: impl FnOnce(Stream) -> Result<(), DriverError>,
) -> Result<Progress> {
    if let Some(failure) = failure {
        return queue.run_on_host(|| Ok(Some(failure.inherit())));
    }
    let work = |stream, _| if to.size() == 0 { Ok(()) } else { work(stream) };
    queue.after_events(|| to.replace(Some(target), || target.timeline.enqueue(entry, work)))
}

fn through_host(from: Region, mut target: Target) -> Result<()> {
    if let Target::Host(bytes) = target {
        return from.read_into(bytes);
    }
    if from.check_home(None).is_ok() {
        let start = from.on_host(false)?.as_ptr().cast();
        // SAFETY: the host's copy is current and is not written while shared. The target has its size.
        return unsafe { target.write(0, std::slice::from_raw_parts(start, from.size())) };
    }
    let step = RELAY_SIZE.div_ceil(from.element_size().max(1));
    let mut relay = Box::new_uninit_slice(step.min(from.len) * from.element_size());
    (0..from.len).step_by(step).try_for_each(|start| {
        let part = from.part(start, step.min(from.len - start));
        let bytes = &mut relay[..part.size()];
        part.read_into(bytes)?;
        // SAFETY: the target has as many elements as `from`.
        unsafe { target.write(start * from.element_size(), bytes) }
    })
}
