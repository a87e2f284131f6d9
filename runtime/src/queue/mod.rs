//! Where work is submitted.

pub mod copy;
mod host_task;
mod interop;
mod ledger;
mod scratch;

use std::{fmt, ptr, sync::Arc, time::Instant};

use falx_backends::driver::{DriverError, Stream};
pub use host_task::{HostTask, TaskResult};
pub use interop::NativeStream;
pub use ledger::Ledger;

use crate::{
    Arguments, Device, Error, Event, KernelCall, LaunchRange, Result, Timing,
    arguments::List,
    event::Progress,
    jobs::Job,
    launch::{self, Request},
    timeline::{Entry, Lease, Report, Ticket, Timeline},
};

/// Submits work to one device. Clones are the same queue.
///
/// Work runs as if in submission order for each element of each buffer, whichever queues, threads and devices it goes
/// through. Work that shares no elements, or only reads them, may overlap, also within one queue.
#[derive(Clone)]
pub struct Queue {
    device: Device,
    ledger: Arc<Ledger>,
    /// The stream that has all its work, if it has one.
    lease: Option<Arc<Lease>>,
    awaited: Vec<Event>,
    is_timed: bool,
}

impl Queue {
    /// A queue on [`Device::best`].
    pub fn new() -> Result<Self> {
        Device::best().map(Self::on)
    }

    /// A queue on the given device.
    pub fn on(device: Device) -> Self {
        Self { device, ledger: Arc::default(), lease: None, awaited: Vec::new(), is_timed: false }
    }

    /// The device that this queue submits to.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The same queue, but work that is submitted through the result starts after this event, and fails if it did.
    /// Calls can be chained: `queue.after(&a).after(&b).parallel_for(…)`.
    #[must_use = "only work that is submitted through the result follows the event"]
    pub fn after(&self, event: &Event) -> Self {
        event.release();
        let mut queue = self.clone();
        queue.awaited.push(event.clone());
        queue
    }

    /// The same queue, but the events of work that is submitted through the result have a [`timing`](Event::timing).
    #[must_use = "only work that is submitted through the result is timed"]
    pub fn timed(&self) -> Self {
        Self { is_timed: true, ..self.clone() }
    }

    /// Runs a kernel once for each item of `range`, such as `n`, `[rows, columns]` or an `NdRange`: see [`LaunchRange`].
    ///
    /// The first launch of a kernel compiles it. The call may return before the kernel has run, on any device, and its
    /// buffers can be used or dropped at once. A panic comes back from a later wait or read.
    ///
    /// # Errors
    ///
    /// The kernel cannot be compiled, its arguments or range are too large, memory runs out, or the driver refuses the
    /// launch. The buffers that it would have written are then failed.
    pub fn parallel_for<Item, A: Arguments>(
        &self,
        range: impl LaunchRange<Item>,
        call: KernelCall<Item, A>,
    ) -> Result<Event> {
        let request = Request {
            source: call.source,
            extents: range.extents(),
            covering_group: None,
            continues: None,
            is_recorded: false,
        };
        self.launch(&request, &call.arguments)
    }

    fn launch(&self, request: &Request, arguments: &dyn Arguments) -> Result<Event> {
        let mut list = List::new();
        arguments.list(&mut list);
        if let Some(tool) = crate::tool::connected() {
            return tool.launch(self, request, &list);
        }
        launch::parallel_for(self, request, &list)
    }

    /// Blocks until all that was submitted to this queue is over.
    ///
    /// # Errors
    ///
    /// The first failure on this queue since its last wait, unless an event or a buffer has already returned it. A host
    /// task of this queue gets an error at once, since it would wait for itself.
    pub fn wait(&self) -> Result<()> {
        self.drain()?;
        self.ledger.take_failure().map_or(Ok(()), |error| Err(error.report()))
    }

    /// Waits, and leaves the failures to a later wait.
    pub(crate) fn drain(&self) -> Result<()> {
        self.ledger.wait_for_jobs()?;
        self.timeline().inspect(|timeline| timeline.wait_for_queue(&self.ledger));
        Ok(())
    }

    #[inline]
    pub(crate) fn timeline(&self) -> Option<&'static Timeline> {
        self.device.timeline()
    }

    pub(crate) fn ledger(&self) -> &Arc<Ledger> {
        &self.ledger
    }

    #[inline]
    pub(crate) fn lane(&self) -> Option<usize> {
        self.lease.as_ref().map(|lease| lease.lane)
    }

    pub(crate) fn is_timed(&self) -> bool {
        self.is_timed
    }

    /// Whether its work neither follows events nor is timed.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.awaited.is_empty() && !self.is_timed
    }

    pub(crate) fn awaited_jobs(&self) -> impl Iterator<Item = &Arc<Job>> {
        self.awaited.iter().filter_map(Event::unfinished_job)
    }

    pub(crate) fn awaited_tickets(&self) -> impl Iterator<Item = &Ticket> {
        self.awaited.iter().filter_map(Event::ticket)
    }

    /// Whether it follows a job, or is for a timeline and follows another's unfinished entry.
    pub(crate) fn awaits_the_host(&self) -> bool {
        let is_elsewhere = |ticket: &Ticket| self.timeline().is_some_and(|own| !ptr::eq(own, ticket.timeline));
        self.awaited_jobs().next().is_some() || self.awaited_tickets().any(|it| is_elsewhere(it) && !it.is_over())
    }

    /// Waits for its events, but for the entries of one timeline, and gives the failure that its work takes over.
    fn wait_for_events(&self, besides: Option<&Timeline>) -> Option<Error> {
        let is_left = |event: &&Event| event.ticket().zip(besides).is_some_and(|(it, own)| ptr::eq(it.timeline, own));
        let failures = self.awaited.iter().filter(|event| !is_left(event)).map(Event::failure);
        failures.fold(None, Option::or).map(Error::inherit)
    }

    /// Does work on this thread, after the queue's events. It gives its own failure, or an error if it cannot start.
    #[inline]
    pub(crate) fn run_on_host(&self, work: impl FnOnce() -> Result<Option<Error>>) -> Result<Progress> {
        let inherited = if self.awaited.is_empty() { None } else { self.wait_for_events(None) };
        let start = self.is_timed.then(Instant::now);
        let failure = inherited.map_or_else(work, |failure| Ok(Some(failure)))?;
        Ok(Progress::Over(failure, start.map(|start| Box::new(Timing { start, end: Instant::now() }))))
    }

    /// Puts work on its timeline, after the queue's events.
    #[inline]
    pub(crate) fn enqueue(
        &self,
        entry: Entry,
        work: impl FnOnce(Stream, Report) -> Result<(), DriverError>,
    ) -> Result<Progress> {
        self.after_events(|| self.timeline().expect("the caller has seen that there is one").enqueue(entry, work))
    }

    /// Makes an entry, once those of the queue's events are over that its timeline cannot follow.
    #[inline]
    pub(crate) fn after_events(&self, enqueue: impl FnOnce() -> Result<Ticket>) -> Result<Progress> {
        match self.wait_for_events(self.timeline()) {
            Some(failure) => Ok(Progress::Over(Some(failure), None)),
            None => enqueue().map(Progress::Queued),
        }
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Queue").field(&self.device).finish()
    }
}
