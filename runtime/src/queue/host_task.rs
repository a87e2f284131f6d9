//! The user's own code, ordered with kernels by its buffers.

use std::error;

use super::Queue;
use crate::{
    Buffers, Error, Event, Result,
    arguments::{Argument, List, buffers},
    event::Progress,
    jobs::letting_exit,
    lists::{Located, Shape},
    submit::{Command, submit},
};

/// What a host task or an [`interop`](Queue::interop) call returns. `?` turns any error into it.
pub type TaskResult = std::result::Result<(), Box<dyn error::Error + Send + Sync>>;

/// Takes where its buffers are on the host.
pub struct HostTask(Box<dyn FnOnce(Located) -> TaskResult + Send>);

impl Queue {
    /// Runs `task` on another thread, in its turn for each of `buffers`, and returns at once. The task gets a slice for each
    /// buffer: `(&a, &mut b)` gives `(&[A], &mut [B])`.
    ///
    /// If it panics or returns an error, it fails as a launch does. It does not run if one of its buffers is failed.
    /// Submitting work that depends on it does not block, except on a queue with a stream of its own.
    pub fn host_task<B: Buffers>(
        &self,
        buffers: B,
        task: impl for<'a> FnOnce(<B::Shape as Shape>::Slices<'a>) -> TaskResult + Send + 'static,
    ) -> Result<Event> {
        let mut list = List::new();
        buffers.list(&mut list);
        // SAFETY: `run` passes these buffers, whose elements the job holds as they were borrowed here.
        let task = move |located: Located| task(unsafe { B::Shape::slices(located) });
        submit(self, Command::HostTask(HostTask(Box::new(task))), &list)
    }
}

impl HostTask {
    pub fn run(self, queue: &Queue, arguments: &[Argument]) -> Result<Progress> {
        if let Some(failure) = buffers(arguments).find_map(|(region, _)| region.failure()) {
            return queue.run_on_host(|| Ok(Some(failure.inherit())));
        }
        let locate = |(region, access): (crate::buffer::Region, crate::arguments::Access)| {
            Ok((region.on_host(access.writes())?.as_ptr(), region.len))
        };
        let located = buffers(arguments).map(locate).collect::<Result<Vec<_>>>()?;
        queue.run_on_host(|| {
            let _span = tracing::debug_span!("host_task").entered();
            let outcome = queue.ledger.run_task(|| letting_exit(|| self.0(&mut located.into_iter())));
            Ok(outcome.err().map(|error| Error::from_task("a host task", error)))
        })
    }
}
