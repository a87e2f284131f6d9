//! Sends the code that devices get, and times each launch where it reaches the back end.

use std::{
    cell::Cell,
    collections::{HashMap, VecDeque, hash_map::Entry},
    process,
    sync::Once,
    time::{Duration, Instant},
};

use falx_backends::{
    Options, Target,
    driver::{Accelerator, Backend, Block, DriverError, Executable, Marker, Stream},
};
use falx_compiler::{Program, cache::Key, ir};

use super::{
    Tool, connected, identify,
    protocol::{CodeId, Record},
};
use crate::{
    kernels::{Notes, with_llvm},
    lock,
};

/// The bytes of records that are held back, to keep writes out of the way of short launches.
const BATCH: usize = 64 << 10;

thread_local!(static LAST_LAUNCHED: Cell<CodeId> = const { Cell::new([0; 32]) });

/// Notes which code a launch has picked.
struct Marked(Box<dyn Executable>, CodeId);

impl Executable for Marked {
    unsafe fn launch(&self, block: &mut Block, stream: Stream) -> Result<(), DriverError> {
        LAST_LAUNCHED.set(self.1);
        // SAFETY: the caller's promise.
        unsafe { self.0.launch(block, stream) }
    }
}

#[derive(Default)]
pub struct Watch {
    /// The kernels by their numbers, and those numbers.
    kernels: Vec<(Notes, &'static dyn Backend)>,
    numbers: HashMap<Notes, u32>,
    first_launch: Option<Instant>,
    /// By the address of each GPU's back end.
    clocks: HashMap<usize, Clock>,
    unsent: Vec<u8>,
}

/// The markers of one GPU.
struct Clock {
    accelerator: &'static dyn Accelerator,
    /// The start of its first launch, and when that was submitted.
    origin: (Marker, Duration),
    spare: Vec<Marker>,
    running: VecDeque<(u32, CodeId, [Marker; 2])>,
}

impl Tool {
    /// The same code, whose launches can be told from those of other code.
    pub fn mark(&self, executable: Box<dyn Executable>, key: Key) -> Box<dyn Executable> {
        if self.orders.watches { Box::new(Marked(executable, key.0)) } else { executable }
    }

    /// Sends code that has just been compiled.
    pub fn compiled(
        &self,
        key: Key,
        (kernel, target, options): (&ir::Kernel, &Target, Options),
        time: Duration,
        resources: Option<[u32; 2]>,
    ) {
        // The same steps have just succeeded.
        if let Ok(listing) = with_llvm(|| self.listing(kernel, target, options)) {
            self.send(&Record::Compiled { code: key.0, time, listing, resources });
        }
    }

    /// Numbers a kernel, which is known by the place of its notes.
    pub fn ready(&self, program: &Program, source: usize, notes: Notes, backend: &'static dyn Backend, code: Key) {
        static AT_EXIT: Once = Once::new();
        // SAFETY: the handler does not unwind. It runs before those of the drivers that have started.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(send_the_rest) });
        let mut watch = lock(&self.watch);
        let number = watch.kernels.len() as u32;
        watch.kernels.push((notes, backend));
        watch.numbers.insert(notes, number);
        let (kernel, device) = (identify(program, source), backend.name().into());
        self.send(&Record::Ready { process: process::id(), number, kernel, device, code: code.0 });
    }

    /// Makes a launch, on a stream that is not capturing.
    #[cold]
    pub fn time(
        &self,
        kernel: Notes,
        stream: Stream,
        launch: &mut dyn FnMut() -> Result<(), DriverError>,
    ) -> Result<(), DriverError> {
        let mut watch = lock(&self.watch);
        let Some(&number) = watch.numbers.get(&kernel) else {
            drop(watch);
            return launch();
        };
        let (backend, first_launch) =
            (watch.kernels[number as usize].1, *watch.first_launch.get_or_insert_with(Instant::now));
        let Some(accelerator) = backend.accelerator() else {
            drop(watch);
            let start = Instant::now();
            launch()?;
            let (time, start, code) = (start.elapsed(), start - first_launch, LAST_LAUNCHED.get());
            let mut watch = lock(&self.watch);
            Record::Ran { process: process::id(), number, code, start, time }.encode(&mut watch.unsent);
            self.collect(&mut watch, BATCH);
            return Ok(());
        };
        let gpu = std::ptr::from_ref(backend).addr();
        let Clock { spare, .. } = match watch.clocks.entry(gpu) {
            Entry::Occupied(clock) => clock.into_mut(),
            Entry::Vacant(place) => {
                let origin = (accelerator.new_marker(true)?, first_launch.elapsed());
                accelerator.mark(stream, origin.0)?;
                place.insert(Clock { accelerator, origin, spare: Vec::new(), running: VecDeque::new() })
            }
        };
        let mut marker = || spare.pop().map_or_else(|| accelerator.new_marker(true), Ok);
        let markers = [marker()?, marker()?];
        drop(watch);
        accelerator.mark(stream, markers[0])?;
        launch()?;
        accelerator.mark(stream, markers[1])?;
        let mut watch = lock(&self.watch);
        watch.clocks.get_mut(&gpu).expect("none is removed").running.push_back((number, LAST_LAUNCHED.get(), markers));
        self.collect(&mut watch, BATCH);
        Ok(())
    }

    /// Notes the launches that GPUs are done with, and sends the records if they have over `batch` bytes.
    fn collect(&self, Watch { clocks, unsent, .. }: &mut Watch, batch: usize) {
        for Clock { accelerator, origin, spare, running } in clocks.values_mut() {
            let between = |first, second| {
                accelerator.seconds_between(first, second).map(|seconds| Duration::from_secs_f64(seconds.max(0.0)))
            };
            while let Some((number, code, [first, last])) =
                running.pop_front_if(|(_, _, [_, last])| accelerator.is_reached(*last).unwrap_or(false))
            {
                if let (Ok(start), Ok(time)) = (between(origin.0, first), between(first, last)) {
                    Record::Ran { process: process::id(), number, code, start: origin.1 + start, time }.encode(unsent);
                }
                spare.extend([first, last]);
            }
        }
        if unsent.len() > batch {
            self.write(&std::mem::take(unsent));
        }
    }
}

/// Launches that are still running are left out.
extern "C" fn send_the_rest() {
    let Some(tool) = connected() else { return };
    let watch = &mut *lock(&tool.watch);
    for (number, (notes, _)) in (0..).zip(&watch.kernels) {
        let notes = notes.get().iter().map(|note| (note.is_done, note.to_string())).collect();
        Record::Notes { process: process::id(), number, notes }.encode(&mut watch.unsent);
    }
    tool.collect(watch, 0);
}
