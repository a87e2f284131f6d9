//! Makes a graph of a batch of small launches, once batches with the same kernels have come often enough to pay for it.

use std::{
    collections::VecDeque,
    ptr,
    sync::{Arc, Mutex},
    thread::ThreadId,
};

use falx_backends::driver::Block;
use falx_compiler::passes::Pass;

use super::{
    failures::Failures,
    list::List,
    schedule::Schedule,
    start::{Started, Step},
};
use crate::{
    Error, Queue,
    kernels::Kernel,
    launch::Launch,
    lock,
    recording::{Instances, Room, SERIAL, Script},
    timeline::{DEPTH, Ending, Entry, Reports},
};

/// A larger launch takes the GPU longer than it takes the host to submit.
pub const MAX_ITEMS: u64 = 1 << 20;

/// Launching a graph costs about as much as two launches do, and giving it other arguments several more.
const MIN_STEPS: usize = 3;
const MIN_STEPS_TO_UPDATE: usize = 12;

/// Making a graph costs about as much as this many launches lose without one.
const MIN_LAUNCHES: usize = 200;

/// The most graphs of one run, and the most runs of a device. The least recently used one goes.
const MAX_INSTANCES: usize = 16;
const MAX_RUNS: usize = 64;

/// While a kernel is being tuned, one batch in this many does without its graph, so that its launches can be timed.
const TUNING_PERIOD: usize = 8;

/// How many of a run's latest arguments count as recurring.
const MAX_RECENT: usize = 4;

pub fn could_take(queue: &Queue, launch: &Launch) -> bool {
    let has_graphs = queue.timeline().is_some_and(|it| it.accelerator.graphs().is_some());
    launch.items() <= MAX_ITEMS && launch.kernel.settings().allows(Pass::Graphs) && has_graphs
}

/// The least recently used first.
#[derive(Default)]
pub struct Runs(Mutex<VecDeque<Run>>);

/// One thread's batches of certain kernels.
struct Run {
    thread: ThreadId,
    kernels: Vec<usize>,
    /// How many launches they have had.
    launches: usize,
    recent: VecDeque<Arc<Arguments>>,
    instances: Arc<Instances<Arc<Arguments>>>,
}

/// All that a graph is captured from.
#[derive(PartialEq)]
struct Arguments {
    /// The address and the generation of each step's code.
    code: Vec<[usize; 2]>,
    /// Each step's range and local memory.
    sizes: Vec<([u64; 3], u64)>,
    bytes: Vec<u8>,
}

impl Script for Arc<Arguments> {
    fn steps(&self) -> usize {
        self.code.len()
    }

    fn has_steps_like(&self, other: &Self) -> bool {
        self.code.iter().map(|[kernel, _]| kernel).eq(other.code.iter().map(|[kernel, _]| kernel))
    }
}

impl Runs {
    pub fn clear(&self) {
        let runs = std::mem::take(&mut *lock(&self.0));
        drop(runs);
    }

    /// Gives whether it has started the batch, and whether one like it may become a graph.
    pub fn try_to_start(&self, batch: &mut Started, schedule: &Schedule, steps: &[Step]) -> (bool, bool) {
        let list = batch.list;
        let is_eager = steps[0].kernel.settings().is_eager();
        if !list.is_small || steps.len() < if is_eager { 2 } else { MIN_STEPS } {
            return (false, false);
        }
        if let Some(at) = schedule.overlapping {
            let reason = "it has loops and does not depend on the launch before it, so the two are left to overlap";
            list.launches[at].launch.kernel.notes.add(Pass::Graphs.skipped(reason));
            return (false, false);
        }
        let launches = self.with_run(list, steps, |run| {
            run.launches += list.launches.len();
            run.launches
        });
        let has_recurred = launches > list.launches.len();
        if schedule.is_provisional || !is_eager && (!has_recurred || launches < MIN_LAUNCHES) {
            return (false, has_recurred);
        }
        let quick = Vec::from_iter(steps.iter().map(|it| it.with_kernel(as_step(list, it))));
        let last = |step: &Step| &list.launches[step.launches.end - 1];
        let arguments = Arc::new(Arguments {
            code: quick.iter().map(|it| [ptr::from_ref(it.kernel).addr(), it.kernel.generation()]).collect(),
            sizes: quick.iter().map(last).map(|it| (it.launch.range(), it.local_size)).collect(),
            bytes: list.bytes.clone(),
        });
        let (recurs, instances) = self.with_run(list, steps, |run| (run.note(&arguments), run.instances.clone()));
        let is_tuning = |step: &Step| {
            let mut block = Block::new();
            step.fill(list, &mut block).kernel.is_tuning(&mut block)
        };
        if (launches / list.launches.len()).is_multiple_of(TUNING_PERIOD) && quick.iter().any(is_tuning) {
            quick.iter().for_each(|step| batch.start_step(step));
            return (true, true);
        }
        let graphs = list.queue.timeline().and_then(|it| it.accelerator.graphs());
        let can_update = steps.len() >= MIN_STEPS_TO_UPDATE && graphs.is_some_and(|it| it.can_update());
        if !(recurs || can_update || is_eager) {
            let reason = "the arguments of its run keep changing, and new graphs would cost more than they save";
            // The first few that are compared have nothing to be compared with.
            let is_early = launches < MIN_LAUNCHES + (MAX_RECENT + 1) * list.launches.len();
            (!is_early).then(|| steps[0].kernel.notes.add(Pass::Graphs.skipped(reason)));
            return (false, is_early);
        }
        (start(batch, &quick, arguments, &instances).is_some(), true)
    }

    fn with_run<T>(&self, list: &List, steps: &[Step], work: impl FnOnce(&mut Run) -> T) -> T {
        let kernels = || steps.iter().map(|it| ptr::from_ref(it.kernel).addr());
        let mut runs = lock(&self.0);
        let place = runs.iter().rposition(|it| it.thread == list.thread && kernels().eq(it.kernels.iter().copied()));
        let run = place.and_then(|place| runs.remove(place)).unwrap_or_else(|| {
            let (launches, recent, instances) = Default::default();
            Run { thread: list.thread, kernels: kernels().collect(), launches, recent, instances }
        });
        let oldest = (runs.len() >= MAX_RUNS).then(|| runs.pop_front());
        let value = work(runs.push_back_mut(run));
        drop((runs, oldest));
        value
    }
}

impl Run {
    /// Gives whether it has had these arguments lately.
    fn note(&mut self, arguments: &Arc<Arguments>) -> bool {
        let known = self.recent.iter().position(|it| it.bytes == arguments.bytes && it.sizes == arguments.sizes);
        known.or((self.recent.len() >= MAX_RECENT).then_some(0)).inspect(|&place| _ = self.recent.remove(place));
        self.recent.push_back(arguments.clone());
        known.is_some()
    }
}

/// The step's kernel with the device's code for small steps, once it has that.
fn as_step(list: &List, step: &Step) -> &'static Kernel {
    let (kernel, device) = (step.kernel, list.queue.device());
    if !kernel.program.constants.is_empty() {
        return kernel;
    }
    let items = list.launches[step.launches.start].launch.items();
    let Some(kernels) = device.step_kernels(items) else { return kernel };
    let compile = move || {
        let name = format!("{} as a step", kernel.program.name);
        kernels.adopt(name, kernel.program.kernel.clone(), &[kernel]).ok().map(|it| &*Box::leak(Box::new(it)))
    };
    kernel.habits.as_step.get(kernel.settings(), compile).copied().flatten().unwrap_or(kernel)
}

/// Gives `None` if nothing has started.
fn start(
    batch: &mut Started,
    steps: &[Step],
    arguments: Arc<Arguments>,
    instances: &Instances<Arc<Arguments>>,
) -> Option<()> {
    let (list, len) = (batch.list, batch.list.launches.len());
    let enqueue = |stream, reports: &Reports| {
        steps.iter().enumerate().try_for_each(|(index, step)| {
            let mut block = Block::new();
            // SAFETY: the graph is launched only for batches with these arguments, whose entry keeps the buffers and reports.
            unsafe { step.fill(list, &mut block).capture(&mut block, stream, reports.slot(index, SERIAL)) }
        })
    };
    let note = || {
        let kernels = Vec::from_iter(list.launches.iter().map(|it| it.launch.kernel));
        let firsts = kernels.iter().enumerate().filter(|&(at, &it)| !kernels[..at].iter().any(|&old| ptr::eq(old, it)));
        firsts.for_each(|(_, it)| it.notes.add(Pass::Graphs.did("runs in a graph with the launches around it")));
    };
    // A call may block only while a full timeline's worth of launches is in flight.
    let enough = DEPTH.div_ceil(len);
    let room = Room { most: enough.min(MAX_INSTANCES), may_wait: enough <= MAX_INSTANCES };
    let (bound, is_first) = (batch.bind(steps)?, instances.is_empty());
    let instance = instances.prepare(list.queue.timeline()?, arguments, room, &enqueue).ok()??;
    is_first.then(note);
    let (_span, failures) = (tracing::trace_span!("replay", steps = steps.len()).entered(), Failures::new(list, steps));
    let reports = instance.reports();
    let joint = Box::new(move |_: Option<&_>, lost: Option<&Error>| {
        // SAFETY: the graph is over by then, and the instance is not launched again before it is retired.
        let record = |step: usize| unsafe { reports.record(step, SERIAL) };
        failures.settle(|origin, step| lost.cloned().or_else(|| Some(origin.panic(record(step?)?))))
    });
    let entry = Entry { joint: Some(joint), ..bound.entry(&list.queue, Ending::Other) };
    // SAFETY: the entry keeps the buffers and the reports.
    batch.conclude(0..len, unsafe { instances.launch(instance, &list.queue, entry, &enqueue) });
    Some(())
}
