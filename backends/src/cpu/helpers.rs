//! Lends work to rayon's threads without depending on them.
//!
//! A `rayon::scope` waits until each of its jobs has started, and a waiting pool thread runs other jobs meanwhile.
//! Either can deadlock a program that launches kernels from rayon's threads, as a launch holds its buffers' locks.
//! Here the caller waits only for the threads that are at work, and a job that starts late does nothing.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};

type Work<'a> = &'a (dyn Fn() + Sync);

/// Withdraws the work when dropped, once no thread is running it.
struct Offer(Arc<RwLock<Option<Work<'static>>>>);

impl Drop for Offer {
    fn drop(&mut self) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Runs `own` on this thread, and meanwhile `work` on at most `count` of the pool's.
pub fn with_helpers(count: u64, work: Work, own: impl FnOnce()) {
    let seats = AtomicU64::new(count);
    let seated = || _ = seats.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).map(|_| work());
    // SAFETY: the reference is used only under the read lock, and `offer` takes it back under the write lock before
    // this function returns or unwinds.
    let work = unsafe { std::mem::transmute::<Work, Work<'static>>(&seated) };
    let offer = Offer(Arc::new(RwLock::new(Some(work))));
    // Rayon wakes no thread for a job while one is looking for work, but that one may be waiting for this thread's core.
    for _ in 0..count + u64::from(count > 0) {
        let offered = Arc::clone(&offer.0);
        rayon::spawn(move || {
            if let Ok(guard) = offered.try_read()
                && let Some(work) = *guard
            {
                work();
            }
        });
    }
    own();
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    #[test]
    fn a_pool_with_no_free_thread_delays_nothing() {
        let (pool, calls) = (rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap(), AtomicU32::new(0));
        pool.install(|| {
            super::with_helpers(3, &|| _ = calls.fetch_add(10, Relaxed), || _ = calls.fetch_add(1, Relaxed));
            while rayon::yield_now() == Some(rayon::Yield::Executed) {}
        });
        assert_eq!(calls.into_inner(), 1);
    }
}
