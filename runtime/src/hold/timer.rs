//! Releases the batches that nothing else does.
//!
//! Waking a thread costs more than a launch. So the timer ticks for as long as there are batches and a little longer, and
//! a new batch seldom has to wake it.

use std::{
    sync::{Arc, Condvar, Mutex, PoisonError, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use super::Batch;
use crate::{jobs::guard_exit, lock};

/// A batch that has not grown from one tick to the next is released.
const TICK: Duration = Duration::from_micros(100);

/// So is one of this age.
const MAX_AGE: Duration = Duration::from_millis(1);

/// The only limit under eager settings, so that what a test fuses seldom depends on its speed.
const MAX_EAGER_AGE: Duration = Duration::from_millis(500);

/// How many ticks without an open batch come before the timer sleeps.
const IDLE_TICKS: u32 = 8;

struct Watched {
    batch: Arc<Batch>,
    deadline: Instant,
    /// Its length at the last tick, unless it is eager.
    len: Option<usize>,
}

struct Timer {
    batches: Vec<Watched>,
    has_thread: bool,
    /// Since the last batch was opened.
    idle_ticks: u32,
}

static TIMER: Mutex<Timer> = Mutex::new(Timer { batches: Vec::new(), has_thread: false, idle_ticks: 0 });
static NEWS: Condvar = Condvar::new();

/// Keeps a batch until it is done. Gives false if there is no thread to release it.
pub(super) fn watch(batch: Arc<Batch>, is_eager: bool) -> bool {
    let deadline = Instant::now() + if is_eager { MAX_EAGER_AGE } else { MAX_AGE };
    let mut timer = lock(&TIMER);
    if !timer.has_thread {
        guard_exit();
        timer.has_thread = thread::Builder::new().name("falx-timer".into()).spawn(tick).is_ok();
    }
    timer.batches.retain(|it| !it.batch.job.is_done());
    timer.batches.push(Watched { batch, deadline, len: (!is_eager).then_some(0) });
    if std::mem::take(&mut timer.idle_ticks) >= IDLE_TICKS {
        NEWS.notify_one();
    }
    timer.has_thread
}

/// Releases every thread's batch, so that none keeps dropped buffers alive. Gives whether there was any.
pub fn release_all() -> bool {
    let jobs = Vec::from_iter(lock(&TIMER).batches.iter().map(|it| it.batch.job.clone()).filter(|job| !job.is_done()));
    jobs.iter().for_each(|job| _ = job.wait());
    !jobs.is_empty()
}

fn tick() {
    loop {
        thread::sleep(TICK);
        let (mut timer, now, mut overdue) = (lock(&TIMER), Instant::now(), Vec::new());
        let mut open = timer.batches.iter_mut().filter(|it| !it.batch.job.is_under_way()).peekable();
        let is_idle = open.peek().is_none();
        for Watched { batch, deadline, len } in open {
            let latest = batch.len.load(Relaxed);
            let has_stalled = len.as_mut().is_some_and(|len| std::mem::replace(len, latest) == latest);
            overdue.extend((has_stalled || now >= *deadline).then(|| batch.job.clone()));
        }
        timer.idle_ticks += u32::from(is_idle);
        drop(NEWS.wait_while(timer, |it| it.idle_ticks >= IDLE_TICKS).unwrap_or_else(PoisonError::into_inner));
        overdue.into_iter().for_each(|job| job.hurry());
    }
}
