//! Work that waits on the host: host tasks, and whatever must follow one or must follow another device.
//!
//! A job *claims* the elements that it will use. Later work that conflicts with a claim becomes a job too, or waits. A
//! job runs on a worker once those before it are done, and a job for a device is done as soon as it has submitted.

mod exit;
mod workers;

use std::{
    mem,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

pub use exit::{guard_exit, guard_exit_before_drivers, holding_off_exit, letting_exit};
pub use workers::is_worker;

use crate::{Event, event::Progress, lock, span::Span};

type Work = Box<dyn FnOnce() -> Event + Send>;

pub struct Job {
    /// What it did or submitted.
    result: OnceLock<Event>,
    /// The unfinished jobs before it, and one more until it is released.
    blockers: AtomicUsize,
    work: Mutex<Option<Work>>,
    successors: Mutex<Vec<Arc<Job>>>,
    /// Whether it is a batch of held launches, which follows no job. Whoever first waits for it runs it.
    is_batch: bool,
}

impl Job {
    /// A job that runs after these, and not before [`Self::release`]. `work` does not unwind.
    pub fn new(earlier: &[Arc<Self>], work: Work) -> Arc<Self> {
        let job = Self::blocked(work, false);
        for earlier in earlier {
            let mut successors = lock(&earlier.successors);
            if !earlier.is_done() {
                job.blockers.fetch_add(1, Ordering::Relaxed);
                successors.push(job.clone());
            }
        }
        job
    }

    /// A job that runs when it is waited for, or after [`Self::hurry`]. `work` does not unwind.
    pub fn for_batch(work: Work) -> Arc<Self> {
        Self::blocked(work, true)
    }

    fn blocked(work: Work, is_batch: bool) -> Arc<Self> {
        let (result, successors) = Default::default();
        Arc::new(Self { result, blockers: AtomicUsize::new(1), work: Mutex::new(Some(work)), successors, is_batch })
    }

    pub fn is_batch(&self) -> bool {
        self.is_batch
    }

    /// Has a worker run a batch, unless it is under way.
    pub fn hurry(self: Arc<Self>) {
        if self.blockers.swap(0, Ordering::AcqRel) == 1 {
            workers::run(self);
        }
    }

    pub fn is_under_way(&self) -> bool {
        self.blockers.load(Ordering::Acquire) == 0
    }

    /// Takes away one blocker.
    pub fn release(self: Arc<Self>) {
        if self.blockers.fetch_sub(1, Ordering::AcqRel) == 1 {
            workers::run(self);
        }
    }

    fn run(&self) {
        self.run_with(holding_off_exit);
    }

    /// A batch's work may have been taken by a thread that waits for it.
    fn run_with(&self, run: impl FnOnce(Work) -> Event) {
        let Some(work) = lock(&self.work).take() else { return };
        _ = self.result.set(run(work));
        let successors = mem::take(&mut *lock(&self.successors));
        successors.into_iter().for_each(Self::release);
    }

    pub fn result(&self) -> Option<&Event> {
        self.result.get()
    }

    pub fn is_done(&self) -> bool {
        self.result().is_some()
    }

    pub fn wait(&self) -> &Event {
        if self.is_batch && !self.is_done() {
            self.blockers.store(0, Ordering::Release);
            self.run_with(|work| work());
        }
        self.result().unwrap_or_else(|| workers::standing_aside(|| self.result.wait()))
    }
}

/// Drops a value on a worker, where no lock is held.
pub fn drop_later(value: impl Send + 'static) {
    let work = move || {
        _ = panic::catch_unwind(AssertUnwindSafe(|| letting_exit(|| drop(value))));
        Progress::Over(None, None).into()
    };
    Job::new(&[], Box::new(work)).release();
}

/// The jobs that will use one buffer.
#[derive(Default)]
pub struct Claims {
    /// Spares a buffer without jobs the lock.
    unfinished: AtomicUsize,
    /// Each with its elements, and whether it writes them.
    jobs: Mutex<Vec<(Span, bool, Arc<Job>)>>,
}

impl Claims {
    #[inline]
    pub fn are_none(&self) -> bool {
        self.unfinished.load(Ordering::Acquire) == 0
    }

    pub fn count(&self) -> usize {
        self.unfinished.load(Ordering::Acquire)
    }

    /// The unfinished jobs that a use would follow.
    pub fn conflicts(&self, span: Span, writes: bool) -> Vec<Arc<Job>> {
        if self.are_none() {
            return Vec::new();
        }
        let conflicts = |(theirs, written, job): &&(Span, bool, Arc<Job>)| {
            (writes || *written) && span.overlaps(*theirs) && !job.is_done()
        };
        lock(&self.jobs).iter().filter(conflicts).map(|(.., job)| job.clone()).collect()
    }

    /// Adds a job that follows its conflicts. Its work ends the claim.
    pub fn add(&self, span: Span, writes: bool, job: &Arc<Job>) {
        self.unfinished.fetch_add(1, Ordering::Relaxed);
        let mut jobs = lock(&self.jobs);
        // A write stands in for the jobs whose elements it covers, so the list stays short.
        jobs.retain(|(theirs, _, earlier)| !(earlier.is_done() || writes && span.covers(*theirs)));
        jobs.push((span, writes, job.clone()));
    }

    pub fn end_one(&self) {
        self.unfinished.fetch_sub(1, Ordering::Release);
    }
}
