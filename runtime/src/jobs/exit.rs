//! Keeps Falx's own threads out of a driver that is shutting down, as it does when the process exits.

use std::{
    sync::{
        Once,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

/// A thread that is inside for longer is waiting for a kernel, which must not keep the process alive.
const MAX_DELAY: Duration = Duration::from_secs(2);

static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// How many of the threads may be calling a driver.
static INSIDE: AtomicUsize = AtomicUsize::new(0);

/// Called by each of the threads as it starts.
pub fn guard_exit() {
    static FIRST: Once = Once::new();
    FIRST.call_once(guard_exit_before_drivers);
}

/// Exit handlers run last first, so this is called again after each driver has started.
pub fn guard_exit_before_drivers() {
    extern "C" fn stop_threads() {
        if !IS_EXITING.swap(true, SeqCst) {
            let start = Instant::now();
            while INSIDE.load(SeqCst) != 0 && start.elapsed() < MAX_DELAY {
                thread::sleep(Duration::from_micros(100));
            }
        }
    }
    // SAFETY: the handler takes no lock and does not unwind.
    unsafe { libc::atexit(stop_threads) };
}

fn enter() {
    INSIDE.fetch_add(1, SeqCst);
    if IS_EXITING.load(SeqCst) {
        INSIDE.fetch_sub(1, SeqCst);
        loop {
            thread::park();
        }
    }
}

/// Runs work that may call a driver, and does not unwind. Once the process is exiting, this never returns.
pub fn holding_off_exit<T>(work: impl FnOnce() -> T) -> T {
    enter();
    let value = work();
    INSIDE.fetch_sub(1, SeqCst);
    value
}

/// Within [`holding_off_exit`], runs the user's code, for which an exit does not wait.
pub fn letting_exit<T>(work: impl FnOnce() -> T) -> T {
    struct Return;
    impl Drop for Return {
        fn drop(&mut self) {
            enter();
        }
    }
    INSIDE.fetch_sub(1, SeqCst);
    let _return = Return;
    work()
}
