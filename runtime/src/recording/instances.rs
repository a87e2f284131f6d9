//! The graphs of steps that run again and again.
//!
//! A graph's parameters are fixed, and they name its panic records. So runs that are in flight together need an *instance*
//! each: the records, and the graph that was captured with them.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use falx_backends::driver::{Accelerator, DriverError, Graph, Stream};

use crate::{
    Queue, Result,
    event::Progress,
    lock,
    timeline::{Entry, Reports, Ticket, Timeline},
};

/// An instance is not used again after a panic, so its records need no other serial.
pub const SERIAL: u64 = 1;

/// Says what a graph was captured from. Equal ones can share it.
pub trait Script: PartialEq {
    fn steps(&self) -> usize;

    /// Whether the driver may be able to turn the graph of one into that of the other.
    fn has_steps_like(&self, other: &Self) -> bool;
}

/// Gives a script's steps to a stream, each with the report of its own index.
pub type Enqueue<'a> = &'a dyn Fn(Stream, &Reports) -> Result<(), DriverError>;

/// How many instances there may be, and what to do when all are in flight.
#[derive(Clone, Copy)]
pub struct Room {
    pub most: usize,
    pub may_wait: bool,
}

/// The least recently used first.
pub struct Instances<S>(Mutex<VecDeque<Instance<S>>>);

pub struct Instance<S> {
    accelerator: &'static dyn Accelerator,
    /// A slot for each step.
    reports: Arc<Reports>,
    graph: Option<(Graph, S)>,
    last_run: Option<Ticket>,
}

impl<S> Default for Instances<S> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<S: Script> Instances<S> {
    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// Takes out one that is not in flight, and has the script's graph if the driver has graphs.
    pub fn prepare(
        &self,
        timeline: &'static Timeline,
        script: S,
        room: Room,
        enqueue: Enqueue,
    ) -> Result<Option<Instance<S>>> {
        // A poll may run the destructor of a user's value, so no lock is held.
        let oldest = lock(&self.0).front().and_then(|it| it.last_run.clone());
        let has_idle = oldest.is_none_or(|ticket| ticket.is_over());
        let mut instances = lock(&self.0);
        let is_ready = |it: &Instance<S>| it.suits(&script) && it.last_run.as_ref().is_none_or(Ticket::is_retired);
        let place = match instances.iter().position(is_ready) {
            None if instances.len() >= room.most && !has_idle && !room.may_wait => return Ok(None),
            ready => ready.or((instances.len() >= room.most).then_some(0)),
        };
        let old = place.and_then(|place| instances.remove(place));
        drop(instances);
        let steps = script.steps().max(1);
        let is_clean = |it: &Instance<S>| it.last_run.as_ref().is_none_or(|ticket| ticket.wait().is_none());
        let mut instance = match old.filter(|it| is_clean(it) && it.reports.count >= steps) {
            Some(instance) => instance,
            None => {
                let reports = Arc::new(Reports::new(timeline, steps)?);
                Instance { accelerator: timeline.accelerator, reports, graph: None, last_run: None }
            }
        };
        instance.capture(script, enqueue).map(|()| Some(instance))
    }

    /// Makes an entry of a prepared instance, and takes that back.
    ///
    /// # Safety
    ///
    /// The entry keeps the instance's reports, and all that its steps use.
    pub unsafe fn launch(
        &self,
        mut instance: Instance<S>,
        queue: &Queue,
        entry: Entry,
        enqueue: Enqueue,
    ) -> Result<Progress> {
        let progress =
            queue.enqueue(entry, |stream, _| match instance.graph.as_ref().zip(instance.accelerator.graphs()) {
                // SAFETY: the caller's promise.
                Some(((graph, _), graphs)) => unsafe { graphs.launch(graph, stream) },
                None => enqueue(stream, &instance.reports),
            })?;
        if let Progress::Queued(ticket) = &progress {
            instance.last_run = Some(ticket.clone());
        }
        lock(&self.0).push_back(instance);
        Ok(progress)
    }
}

impl<S: Script> Instance<S> {
    pub fn reports(&self) -> Arc<Reports> {
        self.reports.clone()
    }

    fn suits(&self, script: &S) -> bool {
        self.graph.as_ref().map_or(self.accelerator.graphs().is_none(), |(_, captured)| captured == script)
    }

    fn capture(&mut self, script: S, enqueue: Enqueue) -> Result<()> {
        let Some(graphs) = self.accelerator.graphs().filter(|_| !self.suits(&script)) else { return Ok(()) };
        let _span = tracing::debug_span!("capture", steps = script.steps()).entered();
        // The driver would refuse to update it, which its debugging tools report.
        self.graph.take_if(|(_, old)| !old.has_steps_like(&script)).into_iter().for_each(|old| graphs.destroy(old.0));
        let graph = graphs.capture(self.graph.take().map(|(graph, _)| graph), &mut |it| enqueue(it, &self.reports))?;
        self.graph = Some((graph, script));
        Ok(())
    }
}

impl<S> Drop for Instance<S> {
    fn drop(&mut self) {
        if let Some(((graph, _), graphs)) = self.graph.take().zip(self.accelerator.graphs()) {
            graphs.destroy(graph);
        }
    }
}
