//! Shares streams and buffers with the vendor's other libraries.

use std::{
    ffi::c_void,
    panic::{self, AssertUnwindSafe},
    ptr,
    sync::Arc,
};

use falx_backends::driver::Stream;

use super::{Queue, TaskResult};
use crate::{
    Buffers, Device, Error, ErrorKind, Event, Result,
    arguments::{List, buffers},
    event::Progress,
    lists::Shape,
    submit::{self, Bound},
    timeline::{Ending, Entry},
};

/// A driver's own handle of a stream: a `CUstream` or a `hipStream_t`. It is null on the CPU and on `check`.
pub type NativeStream = *mut c_void;

fn native(stream: Stream) -> NativeStream {
    ptr::with_exposed_provenance_mut(stream.0)
}

impl Queue {
    /// A queue that puts all its launches, copies and fills on one stream, in order, before each call returns.
    /// [`stream`](Self::stream) lends that stream. A copy from ordinary host memory takes another, and is over when it returns.
    ///
    /// # Errors
    ///
    /// The device is the CPU, or the driver refuses.
    pub fn with_own_stream(device: Device) -> Result<Self> {
        Self::leasing(device, None)
    }

    /// As [`with_own_stream`](Self::with_own_stream), on another library's stream. Dropping the queue's last clone waits
    /// for its work, and then drops `owner`.
    ///
    /// # Safety
    ///
    /// The stream is one of this device's, which for CUDA means of its primary context. It is live for as long as `owner`
    /// is, and is not being captured while Falx uses it.
    pub unsafe fn adopt_stream(
        device: Device,
        stream: NativeStream,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        Self::leasing(device, Some((Stream(stream.expose_provenance()), Box::new(owner))))
    }

    fn leasing(device: Device, foreign: Option<(Stream, Box<dyn Send + Sync>)>) -> Result<Self> {
        let timeline =
            device.timeline().ok_or_else(|| Error::new(ErrorKind::Invalid, format!("{device} has no streams")))?;
        Ok(Self { lease: Some(Arc::new(timeline.lease(foreign)?)), ..Self::on(device) })
    }

    /// The stream that has all of this queue's work. Only a queue from [`with_own_stream`](Self::with_own_stream) or
    /// [`adopt_stream`](Self::adopt_stream) has one.
    pub fn stream(&self) -> Option<NativeStream> {
        self.lease.as_ref().map(|lease| native(lease.stream))
    }

    /// Lends buffers to another library, between the work on them before and after. `calls` runs now, with the device
    /// current. It gets a stream, and a pointer for each buffer on the device: `(&a, &mut b)` gives
    /// `(*const [A], *mut [B])`. What it queues on that stream counts as this call's work, and only that may use the
    /// pointers. On the CPU they are the host's, and the work must be over when `calls` returns.
    ///
    /// # Errors
    ///
    /// `calls` returns one, memory runs out, or the driver refuses. The buffers that it could write are then failed.
    pub fn interop<B: Buffers>(
        &self,
        lent: B,
        calls: impl FnOnce(NativeStream, <B::Shape as Shape>::Pointers) -> TaskResult,
    ) -> Result<Event> {
        let (mut list, mut first, mut panic) = (List::new(), None, None);
        lent.list(&mut list);
        submit::wait_for_jobs(self, &list);
        let event = submit::run(self, &list, || {
            let mut bound = Bound::default();
            let addresses =
                bound.addresses(self, &list)?.into_iter().map(|it| ptr::with_exposed_provenance_mut(it as usize));
            let pointers = B::Shape::pointers(&mut addresses.zip(buffers(&list).map(|(region, _)| region.len)));
            let call = |stream| {
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| calls(native(stream), pointers)));
                let outcome = outcome.unwrap_or_else(|payload| {
                    panic = Some(payload);
                    Err("it panicked".into())
                });
                outcome.map_err(|error| Error::from_task("an interop call", error))
            };
            match (bound.failure.take(), self.timeline()) {
                (Some(failure), _) => self.run_on_host(|| Ok(Some(failure.inherit()))),
                (_, None) => self.run_on_host(|| call(Stream::default()).map(|()| None)),
                (_, Some(_)) => self.between_entries(&bound, &mut first, call),
            }
        });
        if let Some(payload) = panic {
            panic::resume_unwind(payload);
        }
        event.map(|event| event.beginning_with(first))
    }

    /// One entry has a lane follow the buffers' earlier users, and a second has their later users follow the lane. The
    /// user's code runs between them, where no lock is held.
    fn between_entries(
        &self,
        bound: &Bound,
        first: &mut Option<Event>,
        call: impl FnOnce(Stream) -> Result<()>,
    ) -> Result<Progress> {
        let mut stream = Stream::default();
        let opening = self.enqueue(bound.entry(self, Ending::Other), |given, _| {
            stream = given;
            Ok(())
        })?;
        let Progress::Queued(ticket) = &opening else { return Ok(opening) };
        let (accelerator, lane, mut call, mut called) =
            (ticket.timeline.accelerator, ticket.lane(), Some(call), Ok(()));
        accelerator.while_current(&mut || called = call.take().map_or(Ok(()), |call| call(stream)))?;
        *first = Some(opening.into()).filter(|_| self.is_timed);
        let closing = self.enqueue(Entry { lane: Some(lane), ..bound.entry(self, Ending::Other) }, |_, _| Ok(()));
        // Without that entry, nothing else would keep the buffers for the user's work.
        called.and(closing.inspect_err(|_| _ = accelerator.wait(stream)))
    }
}
