//! Falx's devices, queues, buffers and events.
//!
//! All work goes from a [`Queue`] through `submit`, but for the launches that `hold` collects. If it must wait on the host, it becomes one of the `jobs`. In its turn,
//! each `buffer` brings its elements to the device. The CPU then runs the work at once. A GPU gets it through its
//! `timeline`, which picks a stream, and holds all that the work uses until it is known to be over.

mod arguments;
mod buffer;
mod bundle;
mod device;
mod error;
mod event;
mod findings;
mod future;
mod hold;
mod jobs;
mod kernels;
mod launch;
mod lists;
mod print;
mod queue;
mod range;
mod recording;
mod reduction;
mod span;
mod submit;
mod timeline;
mod timer;
#[doc(hidden)]
pub mod tool;

use std::{
    mem::MaybeUninit,
    sync::{Mutex, MutexGuard, PoisonError},
};

pub use arguments::{
    Arguments, ByValue, KernelCall, LocalLength, Read, Reduce, Source, Storage, StorageMut, Write, len_of,
};
pub use buffer::{Buffer, DeviceMemory, PinnedMemory, Scope, SubBuffer, SubBufferMut, WriteOnly, scope};
pub use bundle::load_bundle;
pub use device::Device;
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, Timing};
pub use falx_backends::driver::DeviceKind;
pub use future::EventFuture;
pub use lists::{Buffers, Shape};
pub use queue::{NativeStream, Queue, TaskResult};
pub use range::{GroupItem, LaunchRange, NdRange, check_shape};
pub use recording::{Recording, Sequence};
pub use reduction::{Replaced, TOTALS_PER_ITEM, as_scratch, with_scratch};
pub use timer::Timer;

/// What the optimiser does, and how to steer it.
pub mod jit {
    pub use falx_compiler::passes::{Note, Pass};

    pub use crate::kernels::{KernelReport, Settings, report, wait_for_compiles};
}

/// A byte that may be padding.
type Byte = MaybeUninit<u8>;

/// No user code runs under the runtime's locks, so a poisoned one holds nothing half done by it.
#[inline(always)]
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
