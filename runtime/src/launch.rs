//! One launch, from bound arguments to the back end. Repeating a launch allocates nothing here.

use std::mem::MaybeUninit;

use falx_backends::{
    abi::{Header, PanicRecord},
    driver::Block,
};

use crate::{
    Arguments, Error, ErrorKind, Event, Queue, Result, Storage,
    arguments::{Access, Argument, Source, bytes_of},
    buffer::RawBuffer,
    event::Progress,
    kernels::Kernel,
    print::Log,
    range::Extents,
    reduction,
    timeline::{Timeline, Uses},
};

/// A launch without its arguments.
#[derive(Clone, Copy)]
pub struct Launch {
    pub source: Source,
    pub extents: Extents,
    /// The groups of a plain range that has reductions.
    pub covering_group: Option<[usize; 3]>,
    /// The kernel whose reductions it combines, as a later step of what the user sees as one launch.
    pub continues: Option<&'static Kernel>,
}

/// What is needed to word a launch's failure.
#[derive(Clone, Copy)]
pub struct Origin {
    offset: [usize; 3],
    continues: Option<&'static Kernel>,
}

impl Origin {
    /// The failure of a launch that uses a failed buffer.
    pub fn inherit(self, failure: Error) -> Error {
        if self.continues.is_some() { failure } else { failure.inherit() }
    }

    /// The failure of a launch that has left a record.
    pub fn panic(self, kernel: &Kernel, record: &PanicRecord) -> Error {
        let error = Error::panic(&kernel.program, record, self.offset);
        match self.continues {
            Some(first) => error.in_reduction_of(&first.program),
            None => error,
        }
    }
}

pub fn parallel_for(queue: &Queue, extents: Extents, source: Source, arguments: &dyn Arguments) -> Result<Event> {
    let launch = Launch { source, extents, covering_group: None, continues: None };
    if arguments.reduces() { reduction::submit(queue, launch, arguments) } else { submit(queue, launch, arguments) }
}

/// Submits a launch that has no reductions left among its arguments.
#[inline]
pub fn submit(queue: &Queue, launch: Launch, arguments: &dyn Arguments) -> Result<Event> {
    let progress = queue.device().0.kernels.get(&launch).and_then(|kernel| {
        start(queue, kernel, &launch, arguments)
            .map_err(|error| error.in_kernel(&launch.continues.unwrap_or(kernel).program))
    });
    if let Ok(Progress::Over(Some(error))) = &progress {
        queue.failures.push(fail_outputs(arguments, error.clone()));
    }
    progress.map(Event).map_err(|error| fail_outputs(arguments, error))
}

/// Leaves all that a launch would have written failed.
pub fn fail_outputs(arguments: &dyn Arguments, error: Error) -> Error {
    arguments.visit(&mut |argument| {
        if let Argument::Buffer { buffer, access: Access::Write | Access::Replace }
        | Argument::Linked { buffer, .. }
        | Argument::Reduction { result: buffer, .. } = argument
        {
            buffer.replace_failure(Some(error.clone()));
        }
    });
    error
}

fn start(queue: &Queue, kernel: &'static Kernel, launch: &Launch, arguments: &dyn Arguments) -> Result<Progress> {
    let (extents, items) = (&launch.extents, launch.extents.items());
    if items == 0 {
        return Ok(Progress::Over(None));
    }
    if items > isize::MAX as u64 {
        let range = extents.own(&extents.size);
        return Err(Error::new(ErrorKind::Invalid, format!("the range {range:?} has more than {} items", isize::MAX)));
    }
    let origin = Origin { offset: extents.offset.unwrap_or_default(), continues: launch.continues };
    let mut block = Block::new();
    block.header().range = extents.size.map(|extent| extent as u64);
    let log = kernel.prints.then(Log::new);
    let mut binder = Binder { timeline: queue.device().0.timeline.as_ref(), uses: Uses::new() };
    if let Some(error) = binder.fill(&mut block, arguments)? {
        return Ok(Progress::Over(Some(origin.inherit(error))));
    }
    if let Some(offset) = &extents.offset {
        block.push(bytes_of(extents.own(offset)), align_of::<u64>());
    }
    if kernel.program.kernel.group.is_some() {
        check_local_memory(kernel, block.header().local_size, queue)?;
    }
    block.finish(kernel.program.kernel.arguments_size as usize);
    if let Some(log) = &log {
        block.header().log = binder.address(log.0.raw(), Access::Write)?;
    }

    let progress = match binder.timeline {
        Some(timeline) => {
            // SAFETY: the block holds this kernel's arguments, and `uses` has all the memory that they name.
            Progress::Queued(unsafe { timeline.launch(kernel, origin, &mut block, &binder.uses, &queue.failures) }?)
        }
        // SAFETY: the block holds this kernel's arguments, whose buffers stay borrowed until this returns.
        None => Progress::Over(unsafe { run_on_host(kernel, origin, &mut block) }?),
    };
    if let Some(log) = &log {
        log.print(&kernel.program)?;
    }
    Ok(progress)
}

fn check_local_memory(kernel: &Kernel, sized_by_launch: u64, queue: &Queue) -> Result<()> {
    let (fixed, most) = (kernel.local_size, queue.device().local_memory_size() as u64);
    if fixed.saturating_add(sized_by_launch) <= most {
        return Ok(());
    }
    let needs = match (fixed, sized_by_launch) {
        (size, 0) | (0, size) => format!("{size} bytes of local memory"),
        _ => format!("{fixed} bytes of local memory and {sized_by_launch} more for its `#[local]` parameters"),
    };
    let message = format!("each group needs {needs}, but the device has {most}");
    Err(Error::new(ErrorKind::Invalid, message))
}

/// Brings a launch's buffers to its device.
struct Binder<'a> {
    timeline: Option<&'static Timeline>,
    uses: Uses<'a>,
}

impl<'a> Binder<'a> {
    /// Appends the arguments, and gives the failure of the first buffer that is known to have one.
    fn fill(&mut self, block: &mut Block, arguments: &'a dyn Arguments) -> Result<Option<Error>> {
        let mut outcome = Ok(None);
        arguments.visit(&mut |argument| match argument {
            Argument::Value { bytes, align } => block.push(bytes, align),
            Argument::Buffer { buffer, access } if matches!(outcome, Ok(None)) => {
                outcome = self.address(buffer, access).map(|address| {
                    block.push(bytes_of(&[address, buffer.len() as u64]), align_of::<u64>());
                    self.failure(buffer, access)
                });
            }
            Argument::Linked { buffer, access } if matches!(outcome, Ok(None)) => {
                outcome = self.address(buffer, access).map(|_| self.failure(buffer, access));
            }
            Argument::Local { length, element } => {
                let size = &mut block.header().local_size;
                let offset = size.checked_next_multiple_of(element.align() as u64).unwrap_or(u64::MAX);
                *size = offset.saturating_add((length as u64).saturating_mul(element.size() as u64));
                block.push(bytes_of(&[offset, length as u64]), align_of::<u64>());
            }
            Argument::Buffer { .. } | Argument::Linked { .. } => {}
            Argument::Reduction { .. } => unreachable!("a buffer of totals has taken its place"),
        });
        outcome
    }

    /// The failure that the launch takes over from a buffer.
    #[inline]
    fn failure(&self, buffer: &RawBuffer, access: Access) -> Option<Error> {
        if access != Access::Replace {
            return buffer.lasting_failure();
        }
        // A timeline ends the old failure when it retires the launch.
        if self.timeline.is_none() {
            buffer.replace_failure(None);
        }
        None
    }

    #[inline]
    fn address(&mut self, buffer: &'a RawBuffer, access: Access) -> Result<u64> {
        let Some(timeline) = self.timeline else {
            return Ok(buffer.on_host(access.writes())?.as_ptr().expose_provenance() as u64);
        };
        let replica = buffer.on_device(timeline, access.writes())?;
        self.uses.push((replica, access));
        Ok(replica.address())
    }
}

/// Runs a kernel to its end on a device without a stream, and gives its panic.
///
/// # Safety
///
/// That of [`Executable::launch`](falx_backends::driver::Executable::launch), but for the header's panic fields.
unsafe fn run_on_host(kernel: &Kernel, origin: Origin, block: &mut Block) -> Result<Option<Error>> {
    let (mut claim, mut record) = (0_u64, MaybeUninit::<PanicRecord>::zeroed());
    *block.header() = Header {
        serial: 1,
        claim: (&raw mut claim).expose_provenance() as u64,
        panic: record.as_mut_ptr().expose_provenance() as u64,
        ..*block.header()
    };
    // SAFETY: the caller's promise, and without a stream the launch ends before `claim` and `record` do.
    unsafe { kernel.executable.launch(block, Default::default()) }?;
    // SAFETY: a record is all integers, and began as zeros.
    let record = unsafe { record.assume_init_ref() };
    Ok((record.serial != 0).then(|| origin.panic(kernel, record)))
}
