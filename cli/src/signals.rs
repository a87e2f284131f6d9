//! Ends by a signal only once the program has ended too, and the temporary folders are gone.

use std::{
    process::Child,
    sync::atomic::{AtomicI32, Ordering},
};

use libc::{SIG_DFL, SIG_IGN, SIGHUP, SIGINT, SIGTERM, c_int};

static CAUGHT: AtomicI32 = AtomicI32::new(0);

/// From now on a request to end is only noted.
pub fn catch() {
    extern "C" fn note(signal: c_int) {
        CAUGHT.store(signal, Ordering::Relaxed);
    }
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        // SAFETY: the handler only stores an atomic. What `nohup` ignores stays ignored.
        unsafe {
            if libc::signal(signal, note as extern "C" fn(c_int) as usize) == SIG_IGN {
                libc::signal(signal, SIG_IGN);
            }
        }
    }
}

pub fn caught() -> Option<c_int> {
    Some(CAUGHT.load(Ordering::Relaxed)).filter(|&signal| signal != 0)
}

/// Asks a child that has not been waited for to end.
pub fn pass_on(signal: c_int, child: &Child) {
    // SAFETY: it takes no memory, and the id is still the child's.
    unsafe { libc::kill(child.id() as libc::pid_t, signal) };
}

/// Ends the process as the signal would have, if one came.
pub fn obey() {
    if let Some(signal) = caught() {
        // SAFETY: neither call takes memory.
        unsafe {
            libc::signal(signal, SIG_DFL);
            libc::raise(signal);
        }
    }
}
