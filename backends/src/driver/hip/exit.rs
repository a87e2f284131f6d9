//! Keeps HIP 6.3 from crashing a process as it ends.
//!
//! That release frees a thread's record among the thread's locals, and the record of the thread that calls `exit` once
//! more among its statics. Only the thread that loaded the library is spared. So where another thread ends the process,
//! the destructors that remain run on a new thread, which has no record.

use std::{
    ffi::c_void,
    mem::MaybeUninit,
    ptr,
    sync::{Barrier, OnceLock},
    thread,
};

unsafe extern "C" {
    fn __cxa_finalize(library: *mut c_void);
}

/// The thread that loaded HIP, by the kernel's number, which is not soon given to another.
static LOADER: OnceLock<libc::pid_t> = OnceLock::new();

/// Called by the thread that has just loaded a release with this fault.
pub fn guard() {
    let mut own = MaybeUninit::uninit();
    // SAFETY: `dladdr` fills `own` where it succeeds, and the handler takes nothing.
    unsafe {
        LOADER.get_or_init(|| libc::gettid());
        // A shared library's handlers would also run when it is unloaded, so one that holds Falx stays.
        if libc::dladdr(finish as *const c_void, own.as_mut_ptr()) != 0 {
            libc::dlopen(own.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
        libc::atexit(finish);
    }
}

/// Runs before HIP's destructors, since it was registered after them.
extern "C" fn finish() {
    static DONE: Barrier = Barrier::new(2);
    // SAFETY: it takes nothing.
    if LOADER.get() == Some(&unsafe { libc::gettid() }) {
        return;
    }
    let finalize = || {
        // SAFETY: the process is ending, and each destructor runs once and in its order, as it would have from `exit`.
        unsafe { __cxa_finalize(ptr::null_mut()) };
        DONE.wait();
        // Ending this thread would free its record a second time.
        loop {
            thread::park();
        }
    };
    if thread::Builder::new().spawn(finalize).is_ok() {
        DONE.wait();
    }
}
