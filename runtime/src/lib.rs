//! Falx's devices, queues, buffers and events.
//!
//! A launch goes from [`Queue`] through `launch`, which finds the compiled kernel in `kernels` and has each buffer
//! bring its data to the device. The CPU then runs it at once. A GPU gets it through its `timeline`, which holds all
//! that the launch uses until it is known to be over.

mod arguments;
mod buffer;
mod device;
mod error;
mod event;
mod findings;
mod kernels;
mod launch;
mod print;
mod queue;
mod range;
mod reduction;
mod timeline;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use arguments::{Arguments, ByValue, KernelCall, LocalLength, Read, Reduce, Source, Storage, Write};
pub use buffer::Buffer;
pub use device::Device;
pub use error::{Error, ErrorKind, Result};
pub use event::Event;
pub use falx_backends::driver::DeviceKind;
pub use queue::Queue;
pub use range::{GroupItem, LaunchRange, NdRange, check_shape};
pub use reduction::TOTALS_PER_ITEM;

/// No user code runs under the runtime's locks, so a poisoned one holds nothing half done by it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
