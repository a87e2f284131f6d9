//! The one path by which work reaches a device.
//!
//! [`submit`] takes a command with its arguments. If it would have to wait on the host, it becomes a job. In its turn,
//! now or later, [`run`] has it bring its buffers to the device and start. Every launch comes through
//! `launch::parallel_for`, where one with nothing to prepare takes a shortcut.

use std::{
    any::Any,
    panic::{self, AssertUnwindSafe},
    sync::Arc,
};

use crate::{
    Error, ErrorKind, Event, Queue, Result,
    arguments::{Access, Argument, Kept, buffers},
    buffer::{KeptRegion, Pattern, Region},
    event::Progress,
    hold,
    jobs::Job,
    launch::Launch,
    queue::{HostTask, copy},
    recording::Replay,
    timeline::{Ending, Entry, Uses},
};

/// What to do with some arguments.
pub enum Command {
    Launch(Launch),
    Replay(Replay),
    /// From the first argument to the second.
    Copy,
    Fill(Pattern),
    Prefetch,
    HostTask(HostTask),
    /// Leaves the outputs of work that could not be submitted failed.
    Refusal(Error),
}

#[inline]
pub fn submit(queue: &Queue, command: Command, arguments: &[Argument]) -> Result<Event> {
    hold::release_own();
    let is_for_a_worker = matches!(command, Command::HostTask(_) | Command::Prefetch);
    let must_still_wait = || {
        hold::release_conflicts(arguments);
        must_wait(queue, arguments)
    };
    if is_for_a_worker || must_wait(queue, arguments) && must_still_wait() {
        // A queue with a stream of its own promises that its work is on that stream when the call returns.
        if is_for_a_worker || queue.lane().is_none() {
            return Ok(defer(queue, command, arguments));
        }
        wait_for_jobs(queue, arguments);
    }
    run(queue, arguments, || command.start(queue, arguments))
}

/// Gives back an error, for which the outputs are left failed.
#[cold]
pub fn refuse(queue: &Queue, error: Error, arguments: &[Argument]) -> Error {
    _ = submit(queue, Command::Refusal(error.clone().report()), arguments);
    error
}

impl Command {
    #[inline]
    fn start(self, queue: &Queue, arguments: &[Argument]) -> Result<Progress> {
        match self {
            Self::Launch(launch) => launch.start(queue, arguments),
            Self::Replay(replay) => replay.start(queue, arguments),
            Self::Copy => copy::copy(queue, arguments),
            Self::Fill(pattern) => copy::fill(queue, arguments, &pattern),
            Self::Prefetch => {
                let mut bound = Bound::default();
                match (bound.add_all(queue, arguments)?, queue.timeline()) {
                    (None, Some(_)) => queue.enqueue(bound.entry(queue, Ending::Other), |_, _| Ok(())),
                    (failure, _) => queue.run_on_host(|| Ok(failure.map(Error::inherit))),
                }
            }
            Self::HostTask(task) => task.run(queue, arguments),
            Self::Refusal(error) => Err(error),
        }
    }
}

/// Whether starting now would block on a job, or on a device other than the queue's. Work for the CPU takes the calling
/// thread anyway, so it may wait there for a device.
#[inline]
fn must_wait(queue: &Queue, arguments: &[Argument]) -> bool {
    let is_blocked = |(region, access): (Region, Access)| {
        let claims = &region.raw.claims;
        !claims.are_none() && !claims.conflicts(region.span(), access.writes()).is_empty()
            || queue.timeline().is_some_and(|timeline| region.is_busy_elsewhere(timeline, access.writes()))
    };
    buffers(arguments).any(is_blocked) || !queue.is_plain() && queue.awaits_the_host()
}

fn earlier_jobs(queue: &Queue, arguments: &[Argument]) -> Vec<Arc<Job>> {
    let claims =
        buffers(arguments).flat_map(|(region, access)| region.raw.claims.conflicts(region.span(), access.writes()));
    claims.chain(queue.awaited_jobs().cloned()).collect()
}

pub fn wait_for_jobs(queue: &Queue, arguments: &[Argument]) {
    earlier_jobs(queue, arguments).iter().for_each(|job| _ = job.wait());
}

#[cold]
fn defer(queue: &Queue, command: Command, arguments: &[Argument]) -> Event {
    queue.ledger().make_room_for_a_job();
    let kept: Vec<Kept<KeptRegion>> = arguments.iter().map(|argument| argument.keep(|region| region.keep())).collect();
    let (own_queue, span) = (queue.clone(), tracing::Span::current());
    let work = move || {
        let (_span, queue) = (span.entered(), own_queue);
        let arguments: Vec<_> = kept.iter().map(|argument| argument.borrow(KeptRegion::get)).collect();
        let event = run_for_later(&queue, &arguments, || catching_panics(|| command.start(&queue, &arguments)));
        // A wait for a host task covers the launches that it made.
        hold::release_own();
        buffers(&arguments).for_each(|(region, _)| region.raw.claims.end_one());
        event
    };
    let job = Job::new(&earlier_jobs(queue, arguments), Box::new(work));
    buffers(arguments).for_each(|(region, access)| region.raw.claims.add(region.span(), access.writes(), &job));
    queue.ledger().note_job(job.clone(), buffers(arguments).map(|(region, _)| region));
    job.clone().release();
    Progress::Deferred(job).into()
}

/// [`run`] for work whose call has returned, so that an error must come back from a wait.
pub fn run_for_later(queue: &Queue, arguments: &[Argument], start: impl FnOnce() -> Result<Progress>) -> Event {
    run(queue, arguments, start).unwrap_or_else(|error| {
        queue.ledger().note_failure(error.clone());
        Progress::Over(Some(error), None).into()
    })
}

pub fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(panicked(payload)))
}

fn panicked(payload: Box<dyn Any + Send>) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    Error::new(ErrorKind::Task, format!("a host task panicked: {}", text.unwrap_or("with no message")))
}

/// Starts work whose turn it is, and leaves its outputs failed if it is known at once to have failed.
#[inline]
pub fn run(queue: &Queue, arguments: &[Argument], start: impl FnOnce() -> Result<Progress>) -> Result<Event> {
    for (region, _) in buffers(arguments).filter(|(_, access)| *access == Access::WriteOnly) {
        region.fill(Pattern::Zeros);
    }
    let progress = start();
    if let Ok(Progress::Over(Some(error), _)) | Err(error) = &progress {
        buffers(arguments)
            .filter(|(_, access)| access.writes())
            .for_each(|(it, _)| it.set_failure(Some(error.clone())));
        if progress.is_ok() {
            queue.ledger().note_failure(error.clone());
        }
    }
    progress.map(Event::from)
}

/// Buffers that have been brought to a queue's device.
#[derive(Default)]
pub struct Bound {
    /// Those on a timeline.
    pub uses: Uses,
    /// Of the first one that is known to have one.
    pub failure: Option<Error>,
    pub has_pinned: bool,
}

impl Bound {
    /// Brings a buffer, and gives its address there.
    #[inline]
    pub fn add(&mut self, queue: &Queue, region: Region, access: Access) -> Result<u64> {
        let address = match queue.timeline() {
            Some(timeline) => {
                let replica = region.on_device(timeline, access.writes())?;
                self.uses.push(region.used(replica, access));
                self.has_pinned |= replica.is_pinned();
                region.address(replica)
            }
            None => Self::add_on_host(region, access)?,
        };
        if access.inherits() && self.failure.is_none() {
            self.failure = region.known_failure();
        }
        Ok(address)
    }

    /// Orders the work by a dropped buffer and takes over its failure, but leaves its elements where they are.
    pub fn add_untouched(&mut self, queue: &Queue, region: Region, access: Access) -> Result<()> {
        let failure = match queue.timeline() {
            Some(timeline) => {
                self.uses.push(region.used(region.room_on(timeline)?, access));
                region.known_failure()
            }
            None => region.failure(),
        };
        self.failure = self.failure.take().or(failure);
        Ok(())
    }

    fn add_on_host(region: Region, access: Access) -> Result<u64> {
        let start = region.on_host(access.writes())?;
        // A timeline ends the old failure when it retires the entry.
        if access == Access::Replace {
            region.set_failure(None);
        }
        Ok(start.as_ptr().expose_provenance() as u64)
    }

    /// Brings all, and takes the failure.
    pub fn add_all(&mut self, queue: &Queue, arguments: &[Argument]) -> Result<Option<Error>> {
        self.addresses(queue, arguments).map(|_| self.failure.take())
    }

    /// Brings all, and gives their addresses.
    pub fn addresses(&mut self, queue: &Queue, arguments: &[Argument]) -> Result<Vec<u64>> {
        buffers(arguments).map(|(region, access)| self.add(queue, region, access)).collect()
    }

    #[inline]
    pub fn entry<'a>(&'a self, queue: &'a Queue, ending: Ending) -> Entry<'a> {
        Entry::new(Some(queue), &self.uses, ending)
    }
}
