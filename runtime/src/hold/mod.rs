//! Holds launches back briefly, so that several can be fused or become a graph.
//!
//! A thread collects its launches in a *batch*. That is a job which claims their buffers, so whatever needs one of them
//! *releases* it first, as does any other work of that thread, and at the latest the `timer`. A release follows the
//! `schedule` of which launches to fuse, and `start`s them singly or through `graphs`. `habits` learns from that which
//! kernels are worth holding back at all.

mod failures;
mod graphs;
mod habits;
mod list;
mod moves;
mod schedule;
mod start;
mod timer;

use std::{
    cell::Cell,
    sync::{
        Arc, Mutex, OnceLock, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use falx_compiler::passes::Pass;
pub use habits::Habits;
use list::List;
pub use moves::{offer_move, read_with_batch};
pub use timer::release_all;

use crate::{
    Event, Queue,
    arguments::{Access, Argument, buffers},
    buffer::{Pattern, Region},
    event::Progress,
    jobs::Job,
    launch::Launch,
    lock,
};

/// Fusing two smaller launches saves a CPU less than the microsecond that a batch costs.
const MIN_CPU_ITEMS: u64 = 1 << 15;

/// What a device has learnt from its batches.
#[derive(Default)]
pub struct Memory {
    schedules: schedule::Schedules,
    graphs: graphs::Runs,
    moves: moves::Moves,
}

impl Memory {
    /// Frees the graphs and the pinned memory.
    pub fn trim(&self) {
        self.graphs.clear();
        self.moves.trim();
    }
}

struct Batch {
    job: Arc<Job>,
    /// `None` once it is released.
    list: Mutex<Option<List>>,
    /// The list's length, for the timer.
    len: AtomicUsize,
}

/// What the events of a batch's launches share.
pub struct Receipts {
    pub job: Arc<Job>,
    /// Set before the job is done.
    pub events: OnceLock<Vec<Event>>,
}

thread_local!(static OWN: Cell<Option<Arc<Batch>>> = const { Cell::new(None) });

#[inline(always)]
fn take_own() -> Option<Arc<Batch>> {
    OWN.try_with(Cell::take).ok().flatten()
}

#[inline(always)]
fn put_own(batch: Option<Arc<Batch>>) {
    _ = OWN.try_with(|own| own.set(batch));
}

/// Releases this thread's batch, and waits until all of it is submitted.
#[inline]
pub fn release_own() {
    if let Some(batch) = take_own() {
        batch.job.wait();
    }
}

/// Releases the batches that work on these arguments would follow.
pub fn release_conflicts(arguments: &[Argument]) {
    let jobs = buffers(arguments).flat_map(|(it, access)| it.raw.claims.conflicts(it.span(), access.writes()));
    jobs.filter(|job| job.is_batch()).for_each(|job| _ = job.wait());
}

/// Whether [`offer`] might take a launch. Any other counts as one that has gone by.
#[inline(always)]
pub fn wants(queue: &Queue, launch: &Launch) -> bool {
    has_batch() || may_open(queue, launch)
}

#[inline(always)]
fn has_batch() -> bool {
    let own = take_own();
    let has_batch = own.is_some();
    put_own(own);
    has_batch
}

#[inline(always)]
fn may_open(queue: &Queue, launch: &Launch) -> bool {
    let is_worth_it = || {
        let is_worth_a_look = queue.timeline().is_some() || launch.items() >= MIN_CPU_ITEMS;
        is_worth_a_look && launch.kernel.habits.is_due()
    };
    (launch.kernel.settings().is_eager() || is_worth_it()) && may_hold(queue, launch)
}

#[inline(never)]
fn may_hold(queue: &Queue, launch: &Launch) -> bool {
    let may_fuse = launch.kernel.settings().allows(Pass::Fuse) && queue.device().0.kernels.is_jit();
    // The timer would run a CPU's launch outside the pool that the user chose.
    let is_in_a_pool = || queue.timeline().is_none() && rayon::current_thread_index().is_some();
    let is_ordinary = queue.is_plain() && queue.lane().is_none() && !launch.kernel.prints && !launch.is_empty();
    is_ordinary && (may_fuse || graphs::could_take(queue, launch)) && !is_in_a_pool()
}

/// Holds a launch back, or leaves it to the caller to submit.
#[inline]
pub fn offer(queue: &Queue, launch: &Launch, arguments: &[Argument]) -> Option<Event> {
    match take_own() {
        Some(batch) => join(batch, queue, launch, arguments),
        None if may_open(queue, launch) => open(queue, launch, arguments),
        None => None,
    }
}

fn join(batch: Arc<Batch>, queue: &Queue, launch: &Launch, arguments: &[Argument]) -> Option<Event> {
    let add = |list: &mut List, addresses: &[u64]| {
        batch.len.store(list.launches.len() + 1, Relaxed);
        list.push(launch, arguments, addresses)
    };
    let mut list = lock(&batch.list);
    let event = match list.as_mut().filter(|it| may_hold(queue, launch) && it.takes(queue, launch, arguments)) {
        None => {
            drop(list);
            None
        }
        Some(open) if let Some(addresses) = open.addresses(arguments) => {
            let event = add(open, &addresses);
            drop(list);
            Some(event)
        }
        Some(_) => {
            drop(list);
            let addresses = prepare(queue, arguments, Some(&batch.job));
            addresses.and_then(|addresses| Some(add(lock(&batch.list).as_mut()?, &addresses)))
        }
    };
    if event.is_some() {
        put_own(Some(batch));
        return event;
    }
    batch.job.wait();
    offer(queue, launch, arguments)
}

fn open(queue: &Queue, launch: &Launch, arguments: &[Argument]) -> Option<Event> {
    let addresses = prepare(queue, arguments, None)?;
    let batch = Arc::new_cyclic(|batch: &Weak<Batch>| {
        let batch = batch.clone();
        let job = Job::for_batch(Box::new(move || {
            let list = batch.upgrade().and_then(|batch| lock(&batch.list).take());
            list.into_iter().for_each(start::start);
            Progress::Over(None, None).into()
        }));
        Batch { list: Mutex::new(Some(List::new(queue, &job))), job, len: AtomicUsize::new(1) }
    });
    let event = lock(&batch.list).as_mut().map(|list| list.push(launch, arguments, &addresses));
    queue.ledger().note_batch(batch.job.clone());
    put_own(Some(batch.clone()));
    if !timer::watch(batch, launch.kernel.settings().is_eager()) {
        release_own();
    }
    event
}

/// Gives each buffer its memory, and gives their addresses, unless the launch would wait on the host or be refused. So a
/// batch follows no job, and what a call reports at once stays the same.
fn prepare(queue: &Queue, arguments: &[Argument], own: Option<&Arc<Job>>) -> Option<list::Addresses> {
    let timeline = queue.timeline();
    let locate = |(region, access): (Region, Access)| {
        let jobs = region.raw.claims.conflicts(region.span(), access.writes());
        for job in jobs.iter().filter(|job| own.is_none_or(|own| !Arc::ptr_eq(own, job))) {
            job.is_batch().then(|| job.wait())?;
        }
        let is_elsewhere =
            |timeline| region.is_busy_elsewhere(timeline, access.writes()) || region.pinned_address(timeline).is_some();
        if timeline.is_some_and(is_elsewhere) {
            None
        } else {
            region.reserve(timeline, access != Access::WriteOnly).ok()
        }
    };
    let addresses = buffers(arguments).map(locate).collect::<Option<_>>()?;
    buffers(arguments).filter(|(_, access)| *access == Access::WriteOnly).for_each(|(it, _)| it.fill(Pattern::Zeros));
    Some(addresses)
}
