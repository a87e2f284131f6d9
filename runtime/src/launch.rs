//! One launch, from bound arguments to the back end. Repeating a launch allocates nothing here.

use std::mem::MaybeUninit;

use falx_backends::{
    abi::{Header, PanicRecord},
    driver::Block,
};

use crate::{
    Arguments, Error, ErrorKind, Event, Queue, Result, Storage,
    arguments::{Argument, Source, bytes_of},
    buffer::RawBuffer,
    event::Progress,
    kernels::Kernel,
    print::Log,
    range::Extents,
    timeline::{Timeline, Uses},
};

pub fn submit(queue: &Queue, Extents(range): Extents, source: Source, arguments: &dyn Arguments) -> Result<Event> {
    let items = range.iter().fold(1, |items: u64, &extent| items.saturating_mul(extent as u64));
    let kernel = queue.device().0.kernels.get(source, items);
    let progress = kernel
        .and_then(|kernel| start(queue, kernel, range, items, arguments).map_err(|it| it.in_kernel(&kernel.program)));
    if let Err(error) | Ok(Progress::Over(Some(error))) = &progress {
        arguments.visit(&mut |argument| {
            if let Argument::Buffer { buffer, writes: true } = argument {
                buffer.replace_failure(Some(error.clone()));
            }
        });
        if progress.is_ok() {
            queue.failures.push(error.clone());
        }
    }
    progress.map(Event)
}

fn start(
    queue: &Queue,
    kernel: &'static Kernel,
    range: [usize; 3],
    items: u64,
    arguments: &dyn Arguments,
) -> Result<Progress> {
    if items == 0 {
        return Ok(Progress::Over(None));
    }
    if items > isize::MAX as u64 {
        let range = &range[3 - usize::from(kernel.program.kernel.dimensions)..];
        return Err(Error::new(ErrorKind::Invalid, format!("the range {range:?} has more than {} items", isize::MAX)));
    }
    let mut block = Block::new();
    block.header().range = range.map(|extent| extent as u64);
    let log = kernel.prints.then(Log::new);
    let mut binder = Binder { timeline: queue.device().0.timeline.as_ref(), uses: Uses::new() };
    if let Some(error) = binder.fill(&mut block, arguments)? {
        return Ok(Progress::Over(Some(error.inherit())));
    }
    block.finish(kernel.program.kernel.arguments_size as usize);
    if let Some(log) = &log {
        block.header().log = binder.address(log.0.raw(), true)?;
    }

    let progress = match binder.timeline {
        Some(timeline) => {
            // SAFETY: the block holds this kernel's arguments, and `uses` has all the memory that they name.
            Progress::Queued(unsafe { timeline.launch(kernel, &mut block, &binder.uses, &queue.failures) }?)
        }
        // SAFETY: the block holds this kernel's arguments, whose buffers stay borrowed until this returns.
        None => Progress::Over(unsafe { run_on_host(kernel, &mut block) }?),
    };
    if let Some(log) = &log {
        log.print(&kernel.program)?;
    }
    Ok(progress)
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
            Argument::Buffer { buffer, writes } if matches!(outcome, Ok(None)) => {
                outcome = self.address(buffer, writes).map(|address| {
                    block.push(bytes_of(&[address, buffer.len() as u64]), align_of::<u64>());
                    buffer.known_failure()
                });
            }
            Argument::Buffer { .. } => {}
        });
        outcome
    }

    #[inline]
    fn address(&mut self, buffer: &'a RawBuffer, writes: bool) -> Result<u64> {
        let Some(timeline) = self.timeline else {
            return Ok(buffer.on_host(writes)?.as_ptr().expose_provenance() as u64);
        };
        let replica = buffer.on_device(timeline, writes)?;
        self.uses.push((replica, writes));
        Ok(replica.address())
    }
}

/// Runs a kernel to its end on a device without a stream, and gives its panic.
///
/// # Safety
///
/// That of [`Executable::launch`](falx_backends::driver::Executable::launch), but for the header's panic fields.
unsafe fn run_on_host(kernel: &Kernel, block: &mut Block) -> Result<Option<Error>> {
    let (mut claim, mut record) = (0_u64, MaybeUninit::<PanicRecord>::zeroed());
    *block.header() = Header {
        serial: 1,
        claim: (&raw mut claim).expose_provenance() as u64,
        panic: record.as_mut_ptr().expose_provenance() as u64,
        ..*block.header()
    };
    // SAFETY: the caller's promise, and without a stream the launch ends before `claim` and `record` do.
    unsafe { kernel.executable.launch(block) }?;
    // SAFETY: a record is all integers, and began as zeros.
    let record = unsafe { record.assume_init_ref() };
    Ok((record.serial != 0).then(|| Error::panic(&kernel.program, record)))
}
