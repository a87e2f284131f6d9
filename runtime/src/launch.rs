//! One launch, from bound arguments to the back end. Repeating a launch allocates nothing here.

use std::mem::MaybeUninit;

use falx_backends::{
    abi::PanicRecord,
    driver::{Block, DriverError, Stream},
};

use crate::{
    Byte, Device, Error, ErrorKind, Event, Queue, Result, Storage,
    arguments::{Access, Argument, ArgumentOf, Source, buffers, bytes_of},
    buffer::{Health, Region},
    event::Progress,
    hold,
    kernels::Kernel,
    print::Log,
    range::Extents,
    reduction,
    submit::{Bound, Command, refuse, submit},
    timeline::{Ending, Entry, Report, Ticket, Timeline, Use, Uses},
};

/// What picks a kernel's code, besides its arguments.
#[derive(Clone, Copy)]
pub struct Request {
    pub source: Source,
    pub extents: Extents,
    /// The groups of a plain range that has reductions.
    pub covering_group: Option<[usize; 3]>,
    /// The kernel whose reductions it combines, as a later step of what the user sees as one launch.
    pub continues: Option<&'static Kernel>,
    pub is_recorded: bool,
}

/// A compiled kernel and its range, without arguments.
#[derive(Clone, Copy)]
pub struct Launch {
    pub kernel: &'static Kernel,
    extents: Extents,
    continues: Option<&'static Kernel>,
}

/// What is needed to word a launch's failure.
#[derive(Clone, Copy)]
pub struct Origin {
    kernel: &'static Kernel,
    offset: [usize; 3],
    continues: Option<&'static Kernel>,
}

impl Origin {
    /// The failure of a launch that uses a failed buffer.
    pub fn inherit(self, failure: Error) -> Error {
        if self.continues.is_some() { failure } else { failure.inherit() }
    }

    /// The failure of a launch that has left a record.
    pub fn panic(self, record: &PanicRecord) -> Error {
        let error = Error::panic(&self.kernel.program, record, self.offset);
        match self.continues {
            Some(first) => error.in_reduction_of(&first.program),
            None => error,
        }
    }
}

/// Submits the launches that one call of `parallel_for` stands for.
#[inline]
pub fn parallel_for(queue: &Queue, request: &Request, arguments: &[Argument]) -> Result<Event> {
    submit_ready(queue, request, arguments).unwrap_or_else(|| submit_steps(queue, request, arguments))
}

/// What [`submit`] would do with a launch that was made lately, and whose buffers are ready on a timeline, in far fewer
/// instructions. Any other launch gives `None`.
#[inline(always)]
fn submit_ready(queue: &Queue, request: &Request, arguments: &[Argument]) -> Option<Result<Event>> {
    let timeline = queue.timeline().filter(|_| queue.is_plain() && !Health::any_is_failed())?;
    let kernel = queue.device().0.kernels.recent(request).filter(|kernel| !kernel.prints)?;
    let launch = Launch { kernel, extents: request.extents, continues: None };
    let has_groups = kernel.program.kernel.group.is_some();
    if launch.is_empty()
        || has_groups && reduction::is_among(arguments)
        || launch.check(queue.device(), arguments).is_err()
        || hold::wants(queue, &launch)
    {
        return None;
    }
    let mut block = Block::new();
    let mut uses = Uses::new();
    launch.fill_if_ready(timeline, arguments, &mut block, &mut uses)?;
    let _span = launch.span();
    // SAFETY: the block holds this kernel's arguments, whose buffers are these uses.
    let enqueued = unsafe { launch.enter(timeline, queue, &mut block, &uses) };
    Some(
        enqueued
            .map(|ticket| Progress::Queued(ticket).into())
            .map_err(|error| refuse(queue, launch.blame(error), arguments)),
    )
}

#[inline(never)]
fn submit_steps(queue: &Queue, request: &Request, arguments: &[Argument]) -> Result<Event> {
    if !reduction::is_among(arguments) {
        let launch =
            Launch::new(queue.device(), request, arguments).map_err(|error| refuse(queue, error, arguments))?;
        return launch.hold_or_submit(queue, arguments);
    }
    let mut event = None::<Event>;
    let steps = reduction::each_step(queue.device(), request, arguments, &mut |launch, arguments| {
        let step = launch.hold_or_submit(queue, arguments)?;
        event = Some(step.beginning_with(event.take().filter(|_| queue.is_timed())));
        Ok(())
    });
    steps.map(|()| event.expect("there is a step")).map_err(|error| refuse(queue, error, arguments))
}

impl Launch {
    /// Finds or compiles the code for arguments that have no reductions left among them.
    #[inline]
    pub fn new(device: Device, request: &Request, arguments: &[Argument]) -> Result<Self> {
        let is_aligned =
            device.timeline().is_none() || buffers(arguments).all(|(region, _)| region.misalignment() == 0);
        let kernel = device.kernels_for(request).get(request, is_aligned)?;
        let launch = Self { kernel, extents: request.extents, continues: request.continues };
        launch.check(device, arguments).map(|()| launch).map_err(|error| launch.blame(error))
    }

    /// Refuses what the device cannot run.
    #[inline(always)]
    fn check(&self, device: Device, arguments: &[Argument]) -> Result<()> {
        if self.extents.items > isize::MAX as u64 {
            return Err(self.extents.too_many_items());
        }
        if self.kernel.program.kernel.group.is_none() { Ok(()) } else { self.check_groups(device, arguments) }
    }

    #[inline]
    fn hold_or_submit(self, queue: &Queue, arguments: &[Argument]) -> Result<Event> {
        hold::offer(queue, &self, arguments).map_or_else(|| submit(queue, Command::Launch(self), arguments), Ok)
    }

    /// A launch of a kernel of the runtime's own, over a range that the device can run.
    pub fn of(kernel: &'static Kernel, extents: Extents) -> Self {
        Self { kernel, extents, continues: None }
    }

    /// The same range for a kernel that stands in for this one.
    pub fn with_kernel(&self, kernel: &'static Kernel) -> Self {
        Self { kernel, ..*self }
    }

    /// The name of the user's kernel.
    pub fn name(&self) -> &'static str {
        &self.continues.unwrap_or(self.kernel).program.name
    }

    /// As `[z, y, x]`.
    #[inline(always)]
    pub fn range(&self) -> [u64; 3] {
        let [z, y, x] = self.extents.size;
        [z as u64, y as u64, x as u64]
    }

    #[inline(always)]
    pub fn items(&self) -> u64 {
        self.extents.items
    }

    pub fn has_groups(&self) -> bool {
        self.kernel.program.kernel.group.is_some()
    }

    /// Whether it combines the totals of a reduction.
    pub fn is_combining(&self) -> bool {
        self.continues.is_some()
    }

    #[inline(always)]
    pub fn span(&self) -> tracing::span::EnteredSpan {
        tracing::trace_span!("launch", kernel = self.kernel.program.name, items = self.extents.items).entered()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.extents.items == 0
    }

    #[inline]
    pub fn origin(&self) -> Origin {
        Origin { kernel: self.kernel, offset: self.extents.offset.unwrap_or_default(), continues: self.continues }
    }

    /// Names the user's kernel in an error that has just been made.
    pub fn blame(&self, error: Error) -> Error {
        error.in_kernel(&self.continues.unwrap_or(self.kernel).program)
    }

    #[inline(never)]
    fn check_groups(&self, device: Device, arguments: &[Argument]) -> Result<()> {
        device.0.kernels.check_group(&self.extents)?;
        let mut sized_by_launch = 0;
        for argument in arguments {
            if let ArgumentOf::Local { length, element } = *argument {
                place_local(&mut sized_by_launch, length, element);
            }
        }
        let (fixed, most) = (self.kernel.local_size, device.local_memory_size() as u64);
        if fixed.saturating_add(sized_by_launch) <= most || self.is_empty() {
            return Ok(());
        }
        let needs = match (fixed, sized_by_launch) {
            (size, 0) | (0, size) => format!("{size} bytes of local memory"),
            _ => format!("{fixed} bytes of local memory and {sized_by_launch} more for its `#[local]` parameters"),
        };
        Err(Error::new(ErrorKind::Invalid, format!("each group needs {needs}, but the device has {most}")))
    }

    /// Fills a new block, but for its panic fields and log. `locate` gives each buffer's address and length.
    #[inline(always)]
    pub fn fill<B, V: AsRef<[Byte]>, E>(
        &self,
        block: &mut Block,
        arguments: &[ArgumentOf<B, V>],
        mut locate: impl FnMut(&B, Access) -> Result<[u64; 2], E>,
    ) -> Result<(), E> {
        let (header, mut writer) = block.lay_out(self.kernel.program.kernel.arguments_size as usize);
        header.range = self.range();
        for argument in arguments {
            match argument {
                ArgumentOf::Buffer { buffer, access } | ArgumentOf::Linked { buffer, access } => {
                    let words = locate(buffer, *access)?;
                    if matches!(argument, ArgumentOf::Buffer { .. }) {
                        writer.push(bytes_of(&words), align_of::<u64>());
                    }
                }
                ArgumentOf::Value { bytes, align } => writer.push(bytes.as_ref(), *align),
                ArgumentOf::Local { length, element } => {
                    let offset = place_local(&mut header.local_size, *length, *element);
                    writer.push(bytes_of(&[offset, *length as u64]), align_of::<u64>());
                }
                ArgumentOf::Reduction { .. } => unreachable!("a buffer of totals has taken its place"),
            }
        }
        if let Some(offset) = &self.extents.offset {
            writer.push(bytes_of(self.extents.own(offset)), align_of::<u64>());
        }
        Ok(())
    }

    /// Fills a new block with what [`Self::fill`] gave before.
    #[inline]
    pub fn refill(&self, block: &mut Block, arguments: &[u8], local_size: u64) {
        let (header, mut writer) = block.lay_out(self.kernel.program.kernel.arguments_size as usize);
        (header.range, header.local_size) = (self.range(), local_size);
        writer.push(bytes_of(arguments), 1);
    }

    #[inline(never)]
    fn fill_if_ready(
        &self,
        timeline: &Timeline,
        arguments: &[Argument],
        block: &mut Block,
        uses: &mut Uses,
    ) -> Option<()> {
        let locate = |region: &Region, access: Access| {
            let replica =
                region.ready_on(timeline, access.writes()).filter(|_| access != Access::WriteOnly).ok_or(())?;
            uses.push(region.used(replica, access));
            Ok::<_, ()>([region.address(replica), region.len as u64])
        };
        self.fill(block, arguments, locate).ok()
    }

    /// Refuses a block that would have the kernel's atomics work on pinned memory, where GPUs do not keep them atomic.
    pub fn check_atomics(&self, block: &mut Block, is_pinned: impl Fn(u64) -> bool) -> Result<()> {
        if self.kernel.atomic_buffers.iter().any(|&at| is_pinned(block.word(at as usize))) {
            let message = "atomics cannot work on `PinnedMemory`; use a `Buffer` or `DeviceMemory`";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        Ok(())
    }

    #[inline]
    pub fn start(&self, queue: &Queue, arguments: &[Argument]) -> Result<Progress> {
        let _span = self.span();
        if self.is_empty() {
            return queue.run_on_host(|| Ok(None));
        }
        self.bind_and_start(queue, arguments).map_err(|error| self.blame(error))
    }

    #[inline]
    fn bind_and_start(&self, queue: &Queue, arguments: &[Argument]) -> Result<Progress> {
        let mut block = Block::new();
        let mut bound = Bound::default();
        self.fill(&mut block, arguments, |&region, access| {
            Ok::<_, Error>([bound.add(queue, region, access)?, region.len as u64])
        })?;
        self.start_bound(queue, &mut block, &mut bound, arguments)
    }

    /// [`Self::start`] for a block that has the addresses that these buffers have on the queue's device.
    pub fn start_filled(&self, queue: &Queue, block: &mut Block, arguments: &[Argument]) -> Result<Progress> {
        let (_span, mut bound) = (self.span(), Bound::default());
        let added = buffers(arguments).try_for_each(|(region, access)| bound.add(queue, region, access).map(drop));
        added.and_then(|()| self.start_bound(queue, block, &mut bound, arguments)).map_err(|error| self.blame(error))
    }

    #[inline(always)]
    fn start_bound(
        &self,
        queue: &Queue,
        block: &mut Block,
        bound: &mut Bound,
        arguments: &[Argument],
    ) -> Result<Progress> {
        if let Some(failure) = bound.failure.take() {
            return queue.run_on_host(|| Ok(Some(self.origin().inherit(failure))));
        }
        if bound.has_pinned {
            let pinned: Vec<_> =
                buffers(arguments).filter_map(|(it, _)| it.pinned_address(queue.timeline()?)).collect();
            self.check_atomics(block, |address| pinned.contains(&address))?;
        }
        let log = self.kernel.prints.then(Log::new);
        if let Some(log) = &log {
            block.header().log = bound.add(queue, log.0.region(), Access::Write)?;
        }
        // SAFETY: the block holds this kernel's arguments. Their buffers are the entry's uses, or else stay borrowed.
        let progress = unsafe {
            match queue.timeline() {
                Some(timeline) => queue.after_events(|| self.enter(timeline, queue, block, &bound.uses)),
                None => queue.run_on_host(|| self.run_on_host(block, self.origin())),
            }
        }?;
        if let Some(log) = &log {
            log.print(&self.kernel.program)?;
        }
        Ok(progress)
    }

    /// # Safety
    ///
    /// [`Self::fill`] made the block, and `uses` has all of its buffers.
    #[inline(never)]
    unsafe fn enter(
        &self,
        timeline: &'static Timeline,
        queue: &Queue,
        block: &mut Block,
        uses: &[Use],
    ) -> Result<Ticket> {
        let entry = Entry::new(Some(queue), uses, Ending::Launch(self.origin()));
        // SAFETY: the caller's promise, and the entry keeps the buffers.
        timeline.enqueue(entry, |stream, report| unsafe { self.enqueue(block, stream, report) })
    }

    /// # Safety
    ///
    /// [`Self::fill`] made the block, whose addresses stay valid until the launch is over. The report is its alone.
    #[inline]
    pub unsafe fn enqueue(&self, block: &mut Block, stream: Stream, report: Report) -> Result<(), DriverError> {
        report.write_to(block.header());
        if let Some(tool) = crate::tool::connected() {
            // SAFETY: as below.
            return tool.time(self.kernel.notes, stream, &mut || unsafe { self.kernel.launch(block, stream) });
        }
        // SAFETY: the caller's promise, and `new` has checked the local memory.
        unsafe { self.kernel.launch(block, stream) }
    }

    /// The same as a step of a replay, whose stream may be capturing.
    ///
    /// # Safety
    ///
    /// That of [`Self::enqueue`].
    pub unsafe fn capture(&self, block: &mut Block, stream: Stream, report: Report) -> Result<(), DriverError> {
        report.write_to(block.header());
        // SAFETY: as in `enqueue`.
        unsafe { self.kernel.capture(block, stream) }
    }

    /// Runs to its end on a device without streams, and gives its panic as that of `origin`.
    ///
    /// # Safety
    ///
    /// [`Self::fill`] made the block, whose addresses are valid.
    pub unsafe fn run_on_host(&self, block: &mut Block, origin: Origin) -> Result<Option<Error>> {
        let (mut claim, mut record) = (0_u64, MaybeUninit::<PanicRecord>::zeroed());
        let [claim, panic] = [(&raw mut claim).expose_provenance(), record.as_mut_ptr().expose_provenance()];
        let report = Report { serial: 1, claim: claim as u64, panic: panic as u64 };
        // SAFETY: the caller's promise, and without a stream the launch ends before `claim` and `record` do.
        unsafe { self.enqueue(block, Stream::default(), report) }?;
        // SAFETY: a record is all integers, and began as zeros.
        let record = unsafe { record.assume_init_ref() };
        Ok((record.serial != 0).then(|| origin.panic(record)))
    }
}

/// Adds a `#[local]` parameter to the `size` bytes before it, and gives its offset.
fn place_local(size: &mut u64, length: usize, element: std::alloc::Layout) -> u64 {
    let offset = size.checked_next_multiple_of(element.align() as u64).unwrap_or(u64::MAX);
    *size = offset.saturating_add((length as u64).saturating_mul(element.size() as u64));
    offset
}
