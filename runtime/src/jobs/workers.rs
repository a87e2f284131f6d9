//! The threads that run jobs. A job may block for long, so a thread starts whenever none is idle, and rayon's stay free.

use std::{
    cell::Cell,
    collections::VecDeque,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use super::{Job, guard_exit};
use crate::lock;

const MAX_THREADS: usize = 64;
const IDLE_LIFE: Duration = Duration::from_secs(10);

struct Workers {
    ready: VecDeque<Arc<Job>>,
    threads: usize,
    idle: usize,
}

static WORKERS: Mutex<Workers> = Mutex::new(Workers { ready: VecDeque::new(), threads: 0, idle: 0 });
static READY: Condvar = Condvar::new();

thread_local!(static IS_WORKER: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is running a job.
pub fn is_worker() -> bool {
    IS_WORKER.get()
}

pub fn run(job: Arc<Job>) {
    let mut workers = lock(&WORKERS);
    // Held launches must start in time, however many host tasks there are.
    if job.is_batch() {
        workers.ready.push_front(job)
    } else {
        workers.ready.push_back(job)
    }
    READY.notify_one();
    start_thread_if_needed(workers);
}

/// Runs a wait for another job. A worker does not count meanwhile, since that job may need its place.
pub fn standing_aside<T>(wait: impl FnOnce() -> T) -> T {
    if !is_worker() {
        return wait();
    }
    let mut workers = lock(&WORKERS);
    workers.threads -= 1;
    start_thread_if_needed(workers);
    let value = wait();
    lock(&WORKERS).threads += 1;
    value
}

fn start_thread_if_needed(mut workers: MutexGuard<Workers>) {
    let is_full = workers.threads >= MAX_THREADS && !workers.ready.front().is_some_and(|job| job.is_batch());
    if workers.ready.len() <= workers.idle || is_full {
        return;
    }
    if thread::Builder::new().name("falx-worker".into()).spawn(|| serve(IDLE_LIFE)).is_ok() {
        workers.threads += 1;
    } else if workers.threads == 0 {
        workers.threads += 1;
        drop(workers);
        serve(Duration::ZERO);
    }
}

fn serve(idle_life: Duration) {
    guard_exit();
    let was_worker = IS_WORKER.replace(true);
    let mut workers = lock(&WORKERS);
    loop {
        workers.idle += 1;
        let woken = READY.wait_timeout_while(workers, idle_life, |workers| workers.ready.is_empty());
        workers = woken.unwrap_or_else(PoisonError::into_inner).0;
        workers.idle -= 1;
        let Some(job) = workers.ready.pop_front() else { break };
        drop(workers);
        job.run();
        drop(job);
        workers = lock(&WORKERS);
        if workers.threads > MAX_THREADS && !workers.ready.front().is_some_and(|job| job.is_batch()) {
            break;
        }
    }
    workers.threads -= 1;
    IS_WORKER.set(was_worker);
}
