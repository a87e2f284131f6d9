//! A handle on submitted work.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{Error, ErrorKind, Result, hold::Receipts, jobs::Job, timeline::Ticket};

/// Work that was submitted. Dropping this changes nothing about it.
///
/// `event.await` gives what [`wait`](Self::wait) does, on any executor.
#[derive(Clone)]
pub struct Event {
    progress: Progress,
    /// The first step of timed work that has several.
    first: Option<Box<Event>>,
}

#[derive(Clone)]
pub enum Progress {
    /// With its failure.
    Over(Option<Error>, Option<Box<Timing>>),
    Queued(Ticket),
    Deferred(Arc<Job>),
    /// With its place in its batch.
    Held(Arc<Receipts>, usize),
}

/// When work ran. A GPU's times are from its own clock, which is set once by the host's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// When it started, with its buffers in place.
    pub start: Instant,
    /// When it ended.
    pub end: Instant,
}

impl Timing {
    /// The time from its start to its end.
    pub fn duration(&self) -> Duration {
        self.end - self.start
    }
}

impl From<Progress> for Event {
    #[inline]
    fn from(progress: Progress) -> Self {
        Self { progress, first: None }
    }
}

impl Event {
    /// Blocks until the work is over.
    ///
    /// # Errors
    ///
    /// The work failed, or depended on work that did. Each call gives the same answer.
    pub fn wait(&self) -> Result<()> {
        self.failure().map_or(Ok(()), |error| Err(error.report()))
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_over(&self) -> bool {
        match self.latest() {
            Progress::Over(..) => true,
            Progress::Queued(ticket) => ticket.is_over(),
            Progress::Deferred(_) => false,
            Progress::Held(receipts, _) => {
                receipts.job.clone().hurry();
                false
            }
        }
    }

    /// Waits, and gives the times of work that was submitted through [`Queue::timed`](crate::Queue::timed).
    ///
    /// # Errors
    ///
    /// The work failed, or was not timed.
    pub fn timing(&self) -> Result<Timing> {
        self.wait()?;
        let timing = match self.latest() {
            Progress::Over(_, timing) => timing.as_deref().copied(),
            Progress::Queued(ticket) => ticket.timing().cloned().transpose()?,
            Progress::Deferred(_) | Progress::Held(..) => None,
        };
        let untimed = || Error::new(ErrorKind::Invalid, "this work was not timed; submit it through `queue.timed()`");
        let Timing { start, end } = timing.ok_or_else(untimed)?;
        Ok(Timing { start: self.first.as_ref().map_or(Ok(start), |first| first.timing().map(|it| it.start))?, end })
    }

    /// Makes it the last step of work whose earlier steps have this event.
    pub(crate) fn beginning_with(self, earlier: Option<Self>) -> Self {
        Self { first: earlier.map(|mut earlier| earlier.first.take().unwrap_or_else(|| Box::new(earlier))), ..self }
    }

    /// Its progress, or that of what its job has submitted.
    fn latest(&self) -> &Progress {
        match &self.progress {
            Progress::Deferred(job) if let Some(event) = job.result() => &event.progress,
            Progress::Held(receipts, at) if let Some(events) = receipts.events.get() => &events[*at].progress,
            progress => progress,
        }
    }

    pub(crate) fn into_progress(self) -> Progress {
        self.progress
    }

    /// Submits its launch, if that is held back.
    pub(crate) fn release(&self) {
        if let Progress::Held(receipts, _) = &self.progress {
            receipts.job.wait();
        }
    }

    /// Waits, and gives the failure without counting it as returned to the user.
    pub(crate) fn failure(&self) -> Option<Error> {
        self.release();
        match self.latest() {
            Progress::Held(..) => unreachable!("its batch has been released"),
            Progress::Over(failure, _) => failure.clone(),
            Progress::Queued(ticket) => ticket.wait().cloned(),
            Progress::Deferred(job) => job.wait().failure(),
        }
    }

    pub(crate) fn ticket(&self) -> Option<&Ticket> {
        if let Progress::Queued(ticket) = self.latest() { Some(ticket) } else { None }
    }

    pub(crate) fn unfinished_job(&self) -> Option<&Arc<Job>> {
        if let Progress::Deferred(job) = self.latest() { Some(job) } else { None }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").finish_non_exhaustive()
    }
}
