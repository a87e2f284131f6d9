//! What a queue's wait must cover, besides entries on a timeline.

use std::{
    cell::Cell,
    mem, ptr,
    sync::{Arc, Mutex, Weak},
};

use crate::{
    Error, ErrorKind, Result,
    buffer::{RawBuffer, Region},
    jobs::{Job, is_worker},
    lock,
};

/// A wait returns only one, so a program that never waits need not keep them all.
const MAX_FAILURES: usize = 64;

/// The most unfinished jobs, so that memory stays level when the host submits faster than they run.
const MAX_JOBS: usize = 1024;

/// The most bytes of dropped buffers that jobs may keep alive, unless it is one job.
const MAX_HELD_SIZE: usize = 256 << 20;

/// Each list has the oldest first.
#[derive(Default)]
pub struct Ledger {
    /// Since the last wait.
    failures: Mutex<Vec<Error>>,
    /// Some may be done.
    jobs: Mutex<Vec<Arc<Job>>>,
    /// The large buffers of those jobs.
    held: Mutex<Vec<(Arc<Job>, Weak<RawBuffer>)>>,
}

thread_local! {
    /// That of the host task that this thread is running.
    static RUNNING_FOR: Cell<*const Ledger> = const { Cell::new(ptr::null()) };
}

impl Ledger {
    pub fn note_failure(&self, error: Error) {
        let mut failures = lock(&self.failures);
        failures.retain(|error| !error.is_reported());
        if failures.len() < MAX_FAILURES {
            failures.push(error);
        }
    }

    pub fn take_failure(&self) -> Option<Error> {
        mem::take(&mut *lock(&self.failures)).into_iter().find(|error| !error.is_reported())
    }

    pub fn note_job<'a>(&self, job: Arc<Job>, regions: impl Iterator<Item = Region<'a>>) {
        let large = regions.filter(|region| region.raw.size().is_ok_and(|size| size > MAX_HELD_SIZE / MAX_JOBS));
        lock(&self.held).extend(large.map(|region| (job.clone(), region.raw.this.clone())));
        lock(&self.jobs).push(job);
    }

    pub fn note_batch(&self, job: Arc<Job>) {
        let mut jobs = lock(&self.jobs);
        jobs.retain(|job| !job.is_done());
        jobs.push(job);
    }

    /// Blocks while there are too many. A worker does not, since the others may be waiting for its own job.
    pub fn make_room_for_a_job(&self) {
        let mut jobs = lock(&self.jobs);
        if jobs.len() >= MAX_JOBS {
            jobs.retain(|job| !job.is_done());
        }
        if jobs.len() >= MAX_JOBS && !is_worker() {
            let oldest = jobs[0].clone();
            drop(jobs);
            oldest.wait();
        } else {
            drop(jobs);
        }
        while let Some(oldest) = self.job_that_holds_too_much().filter(|_| !is_worker()) {
            oldest.wait();
        }
    }

    /// The oldest of several jobs that keep dropped buffers alive, if those are too large in all.
    fn job_that_holds_too_much(&self) -> Option<Arc<Job>> {
        // A last reference may run the user's code as it goes, so it outlives the lock.
        let mut last_references = Vec::new();
        let mut held = lock(&self.held);
        held.retain(|(job, _)| !job.is_done());
        // Each claim comes with a reference, and the user's own is one more.
        let mut share = |raw: &Weak<RawBuffer>| {
            let (references, raw) = (raw.strong_count(), raw.upgrade()?);
            let share = (references <= raw.claims.count()).then(|| raw.size().unwrap_or(0) / references.max(1));
            last_references.extend(Arc::into_inner(raw));
            share
        };
        let mut dropped = held.iter().filter_map(|(job, raw)| Some((job, share(raw)?)));
        let (oldest, first) = dropped.next()?;
        let (newest, size) = dropped.fold((oldest, first), |(_, size), (job, share)| (job, share.saturating_add(size)));
        (size > MAX_HELD_SIZE && !Arc::ptr_eq(oldest, newest)).then(|| oldest.clone())
    }

    pub fn wait_for_jobs(&self) -> Result<()> {
        if ptr::eq(RUNNING_FOR.get(), self) {
            return Err(Error::new(
                ErrorKind::Invalid,
                "a host task cannot wait for its own queue; wait for events instead",
            ));
        }
        let jobs = lock(&self.jobs).clone();
        if !jobs.is_empty() {
            jobs.iter().for_each(|job| _ = job.wait());
            lock(&self.jobs).retain(|job| !job.is_done());
        }
        Ok(())
    }

    /// Runs one of the queue's host tasks.
    pub fn run_task<T>(&self, task: impl FnOnce() -> T) -> T {
        struct Restore(*const Ledger);
        impl Drop for Restore {
            fn drop(&mut self) {
                RUNNING_FOR.set(self.0);
            }
        }
        let _restore = Restore(RUNNING_FOR.replace(self));
        task()
    }
}
