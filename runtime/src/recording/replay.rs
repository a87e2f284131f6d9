//! Runs a plan on a device.
//!
//! A graph's parameters are fixed, and they name its panic records. So replays that are in flight together need an
//! *instance* each: the records, and the graph that was captured with them.

use std::{
    collections::VecDeque,
    convert::Infallible,
    ptr, slice,
    sync::{Arc, Mutex},
};

use falx_backends::driver::{Accelerator, Block, Direction, DriverError, Graph, Stream, repeat};

use super::sequence::{Place, Plan, Step};
use crate::{
    Byte, Error, Queue, Result,
    arguments::{Argument, Kept, buffers},
    event::Progress,
    launch::Launch,
    lock,
    submit::Bound,
    timeline::{Ending, Entry, Reports, Ticket, Timeline},
};

/// The most replays of one recording in flight. It is even, so that buffers which are swapped each time keep their graphs.
const MAX_INSTANCES: usize = 4;

/// An instance is not used again after a panic, so its records need no other serial.
const SERIAL: u64 = 1;

pub struct Replay {
    pub(super) plan: Arc<Plan>,
    pub(super) instances: Instances,
}

/// The least recently used first.
pub type Instances = Arc<Mutex<VecDeque<Instance>>>;

pub struct Instance {
    accelerator: &'static dyn Accelerator,
    /// A slot for each step.
    reports: Arc<Reports>,
    /// With the plan and the addresses that it was captured for.
    graph: Option<(Graph, Arc<Plan>, Vec<u64>)>,
    last_replay: Option<Ticket>,
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(((graph, ..), graphs)) = self.graph.take().zip(self.accelerator.graphs()) {
            graphs.destroy(graph);
        }
    }
}

impl Replay {
    pub fn start(self, queue: &Queue, arguments: &[Argument]) -> Result<Progress> {
        let _span = tracing::trace_span!("replay", steps = self.plan.steps.len()).entered();
        let mut bound = Bound::default();
        let addresses = bound.addresses(queue, arguments)?;
        if let Some(failure) = bound.failure.take() {
            return queue.run_on_host(|| Ok(Some(failure.inherit())));
        }
        let Some(timeline) = queue.timeline() else {
            // SAFETY: the plan fits these buffers, which stay borrowed.
            return queue.run_on_host(|| unsafe { self.plan.run_on_host(&addresses) });
        };
        if bound.has_pinned {
            let is_pinned: Vec<_> = buffers(arguments).map(|(it, _)| it.pinned_address(timeline).is_some()).collect();
            self.plan.check_atomics(&is_pinned)?;
        }
        let mut instance = self.idle_instance(timeline, &addresses)?;
        self.capture(&mut instance, &addresses)?;
        let (plan, reports, accelerator) = (self.plan.clone(), instance.reports.clone(), timeline.accelerator);
        // SAFETY: the replay is over by then, and the instance has no other before it is retired.
        let verdict = Box::new(move || unsafe { plan.first_panic(&reports) });
        let entry = Entry { verdict: Some(verdict), ..bound.entry(queue, Ending::Other) };
        // SAFETY: the plan fits these buffers, and the entry keeps them, the plan and the reports.
        let progress = queue.enqueue(entry, |stream, _| unsafe {
            match instance.graph.as_ref().zip(accelerator.graphs()) {
                Some(((graph, ..), graphs)) => graphs.launch(graph, stream),
                None => self.plan.enqueue(accelerator, stream, &addresses, &instance.reports),
            }
        })?;
        if let Progress::Queued(ticket) = &progress {
            instance.last_replay = Some(ticket.clone());
        }
        lock(&self.instances).push_back(instance);
        Ok(progress)
    }

    /// One with no replay in flight, and if possible with the right graph.
    fn idle_instance(&self, timeline: &'static Timeline, addresses: &[u64]) -> Result<Instance> {
        let mut instances = lock(&self.instances);
        let is_ready =
            |it: &Instance| self.suits(it, addresses) && it.last_replay.as_ref().is_none_or(Ticket::is_retired);
        let place = instances.iter().position(is_ready).or((instances.len() >= MAX_INSTANCES).then_some(0));
        let old = place.and_then(|place| instances.remove(place));
        drop(instances);
        let steps = self.plan.steps.len().max(1);
        let is_clean = |it: &Instance| it.last_replay.as_ref().is_none_or(|ticket| ticket.wait().is_none());
        match old.filter(|it| is_clean(it) && it.reports.count >= steps) {
            Some(instance) => Ok(instance),
            None => {
                let reports = Arc::new(Reports::new(timeline, steps)?);
                Ok(Instance { accelerator: timeline.accelerator, reports, graph: None, last_replay: None })
            }
        }
    }

    fn suits(&self, instance: &Instance, addresses: &[u64]) -> bool {
        match &instance.graph {
            Some((_, plan, captured)) => Arc::ptr_eq(plan, &self.plan) && captured == addresses,
            None => instance.accelerator.graphs().is_none(),
        }
    }

    fn capture(&self, instance: &mut Instance, addresses: &[u64]) -> Result<()> {
        let accelerator = instance.accelerator;
        let Some(graphs) = accelerator.graphs().filter(|_| !self.suits(instance, addresses)) else { return Ok(()) };
        let _span = tracing::debug_span!("capture", steps = self.plan.steps.len()).entered();
        // SAFETY: nothing runs now, and the graph is launched only for this plan and these addresses.
        let mut enqueue = |stream| unsafe { self.plan.enqueue(accelerator, stream, addresses, &instance.reports) };
        // The driver would refuse to update it, which its debugging tools report.
        instance
            .graph
            .take_if(|(_, old, _)| !old.has_steps_like(&self.plan))
            .into_iter()
            .for_each(|old| graphs.destroy(old.0));
        let graph = graphs.capture(instance.graph.take().map(|(graph, ..)| graph), &mut enqueue)?;
        instance.graph = Some((graph, self.plan.clone(), addresses.to_vec()));
        Ok(())
    }
}

impl Place {
    fn address(&self, addresses: &[u64]) -> u64 {
        addresses[self.buffer] + self.offset as u64
    }
}

fn fill_block(block: &mut Block, launch: &Launch, arguments: &[Kept<Place>], address: impl Fn(&Place) -> u64) {
    let Ok(()) = launch.fill(block, arguments, |place, _| Ok::<_, Infallible>([address(place), place.len as u64]));
}

impl Plan {
    fn launches(&self) -> impl Iterator<Item = (usize, &Launch, &[Kept<Place>])> {
        self.steps.iter().enumerate().filter_map(|(index, step)| match step {
            Step::Launch(launch, arguments) => Some((index, launch, arguments.as_slice())),
            _ => None,
        })
    }

    fn has_steps_like(&self, other: &Self) -> bool {
        let are_alike = |steps: (&Step, &Step)| match steps {
            (Step::Launch(..), Step::Launch(..)) | (Step::Copy(..), Step::Copy(..)) => true,
            (Step::Fill(to, pattern), Step::Fill(other_to, other)) => to.size == other_to.size && pattern == other,
            _ => false,
        };
        self.steps.len() == other.steps.len() && self.steps.iter().zip(&other.steps).all(are_alike)
    }

    fn check_atomics(&self, is_pinned: &[bool]) -> Result<()> {
        self.launches().try_for_each(|(_, launch, arguments)| {
            let mut block = Block::new();
            fill_block(&mut block, launch, arguments, |place| place.buffer as u64);
            launch.check_atomics(&mut block, |buffer| is_pinned[buffer as usize]).map_err(|error| launch.blame(error))
        })
    }

    /// # Safety
    ///
    /// The addresses are of buffers that the plan fits. They, the plan and the reports last until the work is over.
    unsafe fn enqueue(
        &self,
        accelerator: &dyn Accelerator,
        stream: Stream,
        addresses: &[u64],
        reports: &Reports,
    ) -> Result<(), DriverError> {
        let at = |place: &Place| place.address(addresses);
        // SAFETY: the caller's promise. Each step's places were borrowed together, so none that is written overlaps another.
        self.steps.iter().enumerate().try_for_each(|(index, step)| unsafe {
            match step {
                Step::Launch(launch, arguments) => {
                    let mut block = Block::new();
                    fill_block(&mut block, launch, arguments, at);
                    launch.capture(&mut block, stream, reports.slot(index, SERIAL))
                }
                Step::Fill(to, pattern) => accelerator.fill(stream, at(to), to.size, pattern.unit()),
                Step::Copy(from, to) => accelerator.copy(stream, Direction::Within, at(from), at(to), to.size),
            }
        })
    }

    /// # Safety
    ///
    /// A replay with these reports is over.
    unsafe fn first_panic(&self, reports: &Reports) -> Option<Error> {
        // SAFETY: the caller's promise.
        self.launches()
            .find_map(|(index, launch, _)| Some(launch.origin().panic(unsafe { reports.record(index, SERIAL) }?)))
    }

    /// Runs the steps up to the first panic, and gives that.
    ///
    /// # Safety
    ///
    /// The addresses are of buffers on the host that the plan fits.
    unsafe fn run_on_host(&self, addresses: &[u64]) -> Result<Option<Error>> {
        let at = |place: &Place| ptr::with_exposed_provenance_mut::<Byte>(place.address(addresses) as usize);
        for step in &self.steps {
            // SAFETY: as in `enqueue`.
            unsafe {
                match step {
                    Step::Launch(launch, arguments) => {
                        let mut block = Block::new();
                        fill_block(&mut block, launch, arguments, |place| place.address(addresses));
                        if let Some(panic) = launch.run_on_host(&mut block)? {
                            return Ok(Some(panic));
                        }
                    }
                    Step::Fill(to, pattern) => repeat(pattern.unit(), slice::from_raw_parts_mut(at(to), to.size)),
                    Step::Copy(from, to) => at(to).copy_from_nonoverlapping(at(from), to.size),
                }
            }
        }
        Ok(None)
    }
}
