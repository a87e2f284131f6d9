//! What has been learnt of one kernel by holding its launches back.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use falx_compiler::passes::fuse::{Obstacle, Stage};

use crate::kernels::{Kernel, Settings, compile_in_background};

/// After batches that gained nothing, up to `2^this` times their length goes by before the next. A large launch feels no
/// delay, and loses more by a missed chance.
const MAX_BACKOFF_SMALL: usize = 12;
const MAX_BACKOFF_LARGE: usize = 4;

/// And never more launches than this, so that a program which changes its ways is noticed.
const MAX_TO_PASS: usize = 1 << 14;

/// The counts are only a guide, so threads may lose each other's updates.
pub struct Habits {
    /// How many launches go by before one opens a batch.
    to_pass: AtomicUsize,
    /// How many batches in a row have gained nothing.
    misses: AtomicUsize,
    stage: Later<Result<Stage, Obstacle>>,
    /// How many fused kernels start with it.
    pub(super) fusions: AtomicUsize,
    /// Its code as a small step of a graph.
    pub(super) as_step: LaterKernel,
}

impl Default for Habits {
    /// The first launch is never held, so a program that makes one starts no thread for it.
    fn default() -> Self {
        let (misses, stage, fusions, as_step) = Default::default();
        Self { to_pass: AtomicUsize::new(1), misses, stage, fusions, as_step }
    }
}

impl Habits {
    /// Whether a launch should open a batch. Otherwise it counts as gone by.
    #[inline(always)]
    pub(super) fn is_due(&self) -> bool {
        self.to_pass.load(Relaxed).checked_sub(1).inspect(|&left| self.to_pass.store(left, Relaxed)).is_none()
    }

    /// Notes what came of a batch of `len` launches that it was in.
    pub(super) fn learn(&self, has_promise: bool, len: usize, is_small: bool) {
        let most = 2 + if is_small { MAX_BACKOFF_SMALL } else { MAX_BACKOFF_LARGE };
        let misses = if has_promise { 0 } else { most.min(self.misses.load(Relaxed) + 1) };
        self.misses.store(misses, Relaxed);
        self.to_pass.store(misses.checked_sub(2).map_or(0, |doublings| MAX_TO_PASS.min(len << doublings)), Relaxed);
    }
}

/// A kernel as fusion takes it, once that is ready.
pub fn stage(kernel: &'static Kernel) -> Option<Result<&'static Stage, Obstacle>> {
    if !kernel.program.constants.is_empty() {
        return Some(Err(Obstacle::Constants));
    }
    let stage = kernel.habits.stage.get(kernel.settings(), || Stage::new(&kernel.program.kernel))?;
    Some(stage.as_ref().map_err(|obstacle| *obstacle))
}

/// `None` if it could not be compiled.
pub type LaterKernel = Later<Option<&'static Kernel>>;

/// A value that is made in the background, from the first time that it is asked for.
pub struct Later<T> {
    is_asked: AtomicBool,
    value: OnceLock<T>,
}

impl<T> Default for Later<T> {
    fn default() -> Self {
        Self { is_asked: AtomicBool::new(false), value: OnceLock::new() }
    }
}

impl<T: Send + Sync> Later<T> {
    /// It is made at once under eager settings.
    pub fn get(&'static self, settings: Settings, make: impl FnOnce() -> T + Send + 'static) -> Option<&'static T> {
        if settings.is_eager() {
            return Some(self.value.get_or_init(make));
        }
        if self.value.get().is_none() && !self.is_asked.swap(true, Relaxed) {
            compile_in_background(|| _ = self.value.get_or_init(make));
        }
        self.ready()
    }

    pub fn ready(&self) -> Option<&T> {
        self.value.get()
    }
}
