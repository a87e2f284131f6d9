//! Keeps HIP's destructors from crashing a process as it ends.
//!
//! They free what a thread inside HIP is waiting on, so with such a thread the process ends before them.
//!
//! HIP 6.3 also frees a thread's record among the thread's locals, and the record of the thread that calls `exit` once
//! more among its statics. Only the thread that loaded the library is spared. So where another thread ends the process,
//! the destructors run on a new thread, which has no record.

use std::{
    ffi::{c_int, c_void},
    mem::MaybeUninit,
    ptr,
    sync::{
        Barrier,
        atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, usize), argument: usize) -> c_int;
    fn __cxa_finalize(library: *mut c_void);
}

/// glibc has a function for this only from 2.30.
fn gettid() -> c_int {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as c_int }
}

/// How many calls into HIP are under way.
static CALLS: AtomicUsize = AtomicUsize::new(0);

/// The thread that runs the exit handlers, once one does.
static EXITING: AtomicI32 = AtomicI32::new(0);

/// Called by the thread that has loaded and started HIP, so that the handler runs before HIP's own.
pub fn guard(frees_records_twice: bool) {
    let mut own = MaybeUninit::uninit();
    // SAFETY: `dladdr` fills `own` where it succeeds. The handler stays in memory, and does not unwind.
    unsafe {
        // If it is in a shared library, that must not be unloaded.
        if libc::dladdr(finish as *const c_void, own.as_mut_ptr()) != 0 {
            libc::dlopen(own.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
        on_exit(finish, if frees_records_twice { gettid() as usize } else { 0 });
    }
}

/// Held during calls into HIP.
pub struct Inside(());

impl Inside {
    /// Once another thread is ending the process, this never returns.
    #[inline]
    pub fn new() -> Self {
        CALLS.fetch_add(1, SeqCst);
        match EXITING.load(SeqCst) {
            exiting if exiting == 0 || exiting == gettid() => Self(()),
            _ => stay(),
        }
    }
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        CALLS.fetch_sub(1, SeqCst);
    }
}

fn stay() -> ! {
    loop {
        thread::park();
    }
}

/// `spared` is the only thread on which the destructors work, or zero if they do on all.
extern "C" fn finish(status: c_int, spared: usize) {
    static DONE: Barrier = Barrier::new(2);
    EXITING.store(gettid(), SeqCst);
    if CALLS.load(SeqCst) != 0 {
        // SAFETY: a null stream stands for all of C's, and the kernel frees what the process holds.
        unsafe {
            libc::fflush(ptr::null_mut());
            libc::_exit(status);
        }
    }
    let finalize = || {
        EXITING.store(gettid(), SeqCst);
        // SAFETY: the process is ending, and each destructor runs once and in its order, as it would have from `exit`.
        unsafe { __cxa_finalize(ptr::null_mut()) };
        DONE.wait();
        // Ending this thread would free its record a second time.
        stay()
    };
    if spared != 0 && spared != gettid() as usize && thread::Builder::new().spawn(finalize).is_ok() {
        DONE.wait();
    }
}
