//! Where kernels are submitted.

use std::{
    fmt, mem,
    sync::{Arc, Mutex},
};

use crate::{Arguments, Device, Error, Event, KernelCall, LaunchRange, Result, launch, lock};

/// Submits kernels to one device. Clones are the same queue.
///
/// Work runs as if in submission order for each buffer, whichever queues, threads and devices it goes through.
#[derive(Clone)]
pub struct Queue {
    device: Device,
    pub(crate) failures: Arc<Failures>,
}

impl Queue {
    /// A queue on [`Device::best`].
    pub fn new() -> Result<Self> {
        Device::best().map(Self::on)
    }

    /// A queue on the given device.
    pub fn on(device: Device) -> Self {
        Self { device, failures: Arc::default() }
    }

    /// The device that this queue submits to.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Runs a kernel once for each item of `range`, such as `n`, `[rows, columns]` or an `NdRange`: see [`LaunchRange`].
    ///
    /// The first launch of a kernel compiles it. The call may return before the kernel has run, and its buffers can be
    /// used or dropped at once. A panic comes back from a later wait or read.
    ///
    /// # Errors
    ///
    /// The kernel cannot be compiled, its arguments or range are too large, memory runs out, or the driver refuses the
    /// launch. The buffers that it would have written are then failed.
    pub fn parallel_for<Item, A: Arguments>(
        &self,
        range: impl LaunchRange<Item>,
        call: KernelCall<Item, A>,
    ) -> Result<Event> {
        launch::parallel_for(self, range.extents(), call.source, &call.arguments)
    }

    /// Blocks until all that was submitted to this queue is over.
    ///
    /// # Errors
    ///
    /// The first failure on this queue since its last wait, unless an event or a buffer has already returned it.
    pub fn wait(&self) -> Result<()> {
        if let Some(timeline) = &self.device.0.timeline {
            timeline.wait_for_all();
        }
        let failures = mem::take(&mut *lock(&self.failures.0));
        failures.into_iter().find(|error| !error.is_reported()).map_or(Ok(()), |error| Err(error.report()))
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Queue").field(&self.device).finish()
    }
}

/// A queue's failures since its last wait, oldest first.
#[derive(Default)]
pub(crate) struct Failures(Mutex<Vec<Error>>);

impl Failures {
    /// A wait returns only one, so a program that never waits need not keep them all.
    const MOST: usize = 64;

    pub fn push(&self, error: Error) {
        let mut failures = lock(&self.0);
        failures.retain(|error| !error.is_reported());
        if failures.len() < Self::MOST {
            failures.push(error);
        }
    }
}
