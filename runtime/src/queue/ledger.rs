//! What a queue's wait must cover, besides entries on a timeline.

use std::{
    cell::Cell,
    mem, ptr,
    sync::{Arc, Mutex},
};

use crate::{
    Error, ErrorKind, Result,
    jobs::{Job, is_worker},
    lock,
};

/// A wait returns only one, so a program that never waits need not keep them all.
const MAX_FAILURES: usize = 64;

/// The most unfinished jobs, so that memory stays level when the host submits faster than they run.
const MAX_JOBS: usize = 1024;

/// Each list has the oldest first.
#[derive(Default)]
pub struct Ledger {
    /// Since the last wait.
    failures: Mutex<Vec<Error>>,
    /// Some may be done.
    jobs: Mutex<Vec<Arc<Job>>>,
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

    pub fn note_job(&self, job: Arc<Job>) {
        lock(&self.jobs).push(job);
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
        }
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
