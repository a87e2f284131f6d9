//! The threads that compile better code while launches go on with what there is.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    process,
    sync::{
        Condvar, LazyLock, Mutex, PoisonError,
        atomic::{AtomicU32, Ordering},
    },
    thread,
    time::Duration,
};

use crate::lock;

const MAX_THREADS: usize = 4;
/// How long an exit waits for a compile. Only one that a driver holds up behind a kernel takes so long.
const MAX_EXIT_DELAY: Duration = Duration::from_secs(10);

struct Pool {
    waiting: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
    is_exiting: bool,
}

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, MAX_THREADS)));
static POOL: Mutex<Pool> = Mutex::new(Pool { waiting: VecDeque::new(), threads: 0, is_exiting: false });
static THREAD_ENDED: Condvar = Condvar::new();
/// The process that has the threads. A forked one has none of them, and starts none: they may have held locks.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Runs a compile on another thread. It is dropped if the process exits first.
pub fn compile_in_background(compile: impl FnOnce() + Send + 'static) {
    match OWNER.compare_exchange(0, process::id(), Ordering::Relaxed, Ordering::Relaxed) {
        Ok(_) => stop_at_exit(),
        Err(owner) if owner != process::id() => return,
        Err(_) => {}
    }
    let mut pool = lock(&POOL);
    pool.waiting.push_back(Box::new(compile));
    if pool.threads < *THREADS && !pool.is_exiting {
        match thread::Builder::new().name("falx-optimiser".into()).spawn(serve) {
            Ok(_) => pool.threads += 1,
            Err(_) if pool.threads == 0 => pool.waiting.clear(),
            Err(_) => {}
        }
    }
}

/// Blocks until no kernel is being compiled in the background.
pub fn wait_for_compiles() {
    if OWNER.load(Ordering::Relaxed) == process::id() {
        drop(THREAD_ENDED.wait_while(lock(&POOL), |pool| pool.threads > 0).unwrap_or_else(PoisonError::into_inner));
    }
}

fn serve() {
    let mut pool = lock(&POOL);
    while !pool.is_exiting
        && let Some(compile) = pool.waiting.pop_front()
    {
        drop(pool);
        // The panic has been printed, and launches go on with the code that they have.
        _ = catch_unwind(AssertUnwindSafe(compile));
        pool = lock(&POOL);
    }
    pool.threads -= 1;
    THREAD_ENDED.notify_all();
}

/// Lets the compiles that are running end, before the destructors of LLVM and the drivers run.
extern "C" fn stop() {
    if OWNER.load(Ordering::Relaxed) == process::id() {
        let mut pool = lock(&POOL);
        if !std::mem::replace(&mut pool.is_exiting, true) {
            drop(THREAD_ENDED.wait_timeout_while(pool, MAX_EXIT_DELAY, |pool| pool.threads > 0));
        }
    }
}

/// Exit handlers run last first, so this is called again once LLVM is open.
pub(super) fn stop_at_exit() {
    // SAFETY: the handler does not unwind.
    unsafe { libc::atexit(stop) };
}

/// LLVM registers more destructors in the middle of a compile. Only those of the exiting thread run before them all.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static STOP_WITH_MAIN_THREAD: extern "C" fn() = {
    struct Stop;
    impl Drop for Stop {
        fn drop(&mut self) {
            stop();
        }
    }
    thread_local!(static STOP: Stop = const { Stop });
    extern "C" fn register() {
        // SAFETY: the call takes nothing and cannot fail.
        if unsafe { libc::syscall(libc::SYS_gettid) } == process::id().into() {
            STOP.with(|_| {});
        }
    }
    register
};
