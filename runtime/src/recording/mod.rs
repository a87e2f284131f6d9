//! A sequence of launches that is recorded once and replayed.
//!
//! Recording runs the user's closure, which leaves a plan: steps whose buffers are places in the list that a replay is
//! given. A replay is one command. Where the driver has graphs it is one graph launch, and elsewhere a plain loop.

mod instances;
mod replay;
mod sequence;

use std::{fmt, sync::Arc};

pub use instances::{Instances, Room, SERIAL, Script};
pub use replay::Replay;
use sequence::Plan;
pub use sequence::Sequence;

use crate::{
    Buffers, Event, Queue, Result,
    arguments::{Access, Argument, List, buffers},
    lists::Shape,
    submit::{Command, refuse, submit},
};

type Describe<B, S> = dyn for<'a> FnMut(&mut Sequence<'a>, <B as Shape>::Views<'a>, S) -> Result<()> + Send;

/// What [`Queue::record`] gives. `B` is its buffers' [`Shape`](Buffers::Shape), and `S` its scalars.
pub struct Recording<B: Shape, S = ()> {
    queue: Queue,
    describe: Box<Describe<B, S>>,
    scalars: S,
    /// `None` if the last description failed.
    plan: Option<Arc<Plan>>,
    instances: Arc<Instances<replay::Planned>>,
}

impl Queue {
    /// Records the steps that `describe` gives to its [`Sequence`], and compiles them. Nothing runs yet.
    ///
    /// `describe` gets a [`SubBuffer`](crate::SubBuffer) or [`SubBufferMut`](crate::SubBufferMut) for each of `buffers`, and
    /// the steps can use no others. It is called again when a replay has new scalars, or buffers of other lengths.
    ///
    /// # Errors
    ///
    /// That of `describe`.
    pub fn record<B: Buffers, S: Clone>(
        &self,
        buffers: B,
        scalars: S,
        describe: impl for<'a> FnMut(&mut Sequence<'a>, <B::Shape as Shape>::Views<'a>, S) -> Result<()> + Send + 'static,
    ) -> Result<Recording<B::Shape, S>> {
        let (describe, instances) = (Box::new(describe), Default::default());
        let (mut recording, mut list) =
            (Recording { queue: self.clone(), describe, scalars, plan: None, instances }, List::new());
        buffers.list(&mut list);
        recording.plan_for(&list)?;
        Ok(recording)
    }
}

impl<B: Shape, S: Clone> Recording<B, S> {
    /// Submits the steps as one piece of work, in their order, on these buffers and with the last scalars.
    ///
    /// If a step fails, so does the replay, with all the buffers that it was given to write.
    ///
    /// # Errors
    ///
    /// As for [`Queue::parallel_for`].
    pub fn replay(&mut self, buffers: impl Buffers<Shape = B>) -> Result<Event> {
        let mut list = List::new();
        buffers.list(&mut list);
        let plan = self.plan_for(&list).map_err(|error| refuse(&self.queue, error, &list))?;
        let scratch = plan.scratch.iter().map(|buffer| Argument::buffer(buffer.get(), Access::Replace));
        let list: Vec<_> = list.iter().copied().chain(scratch).collect();
        submit(&self.queue, Command::Replay(Replay { plan: plan.clone(), instances: self.instances.clone() }), &list)
    }

    /// [`replay`](Self::replay) with new scalars, which later replays keep.
    pub fn replay_with(&mut self, buffers: impl Buffers<Shape = B>, scalars: S) -> Result<Event> {
        (self.scalars, self.plan) = (scalars, None);
        self.replay(buffers)
    }

    /// `given` has the shape `B`.
    fn plan_for(&mut self, given: &[Argument]) -> Result<Arc<Plan>> {
        if let Some(plan) = self.plan.as_ref().filter(|plan| plan.fits(given)) {
            return Ok(plan.clone());
        }
        self.plan = None;
        let mut sequence = Sequence::new(self.queue.device(), given);
        // SAFETY: the buffers have this shape, and the caller borrows them.
        let views = unsafe { B::views(&mut buffers(given).map(|(region, _)| region)) };
        (self.describe)(&mut sequence, views, self.scalars.clone())?;
        Ok(self.plan.insert(Arc::new(sequence.finish()?)).clone())
    }
}

impl<B: Shape, S> fmt::Debug for Recording<B, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("queue", &self.queue).finish_non_exhaustive()
    }
}
