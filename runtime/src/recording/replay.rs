//! Runs a plan on a device.

use std::{convert::Infallible, ptr, slice, sync::Arc};

use falx_backends::driver::{Accelerator, Block, Direction, DriverError, Stream, repeat};

use super::{
    instances::{Instances, Room, SERIAL, Script},
    sequence::{Place, Plan, Step},
};
use crate::{
    Byte, Error, Queue, Result,
    arguments::{Argument, Kept, buffers},
    event::Progress,
    launch::Launch,
    submit::Bound,
    timeline::{Ending, Entry, Reports},
};

/// The most replays of one recording in flight. It is even, so that buffers which are swapped each time keep their graphs.
const MAX_INSTANCES: usize = 4;

pub struct Replay {
    pub(super) plan: Arc<Plan>,
    pub(super) instances: Arc<Instances<Planned>>,
}

/// What a replay's graph is captured from.
pub struct Planned {
    plan: Arc<Plan>,
    addresses: Vec<u64>,
    /// The sum of its kernels' generations.
    generation: usize,
}

impl PartialEq for Planned {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.plan, &other.plan)
            && (&self.addresses, self.generation) == (&other.addresses, other.generation)
    }
}

impl Script for Planned {
    fn steps(&self) -> usize {
        self.plan.steps.len()
    }

    fn has_steps_like(&self, other: &Self) -> bool {
        self.plan.has_steps_like(&other.plan)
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
        let generation = self.plan.launches().map(|(_, launch, _)| launch.kernel.generation()).sum();
        let planned = Planned { plan: self.plan.clone(), addresses: addresses.clone(), generation };
        // SAFETY: the plan fits these buffers. A graph is launched only for this plan and these addresses.
        let enqueue =
            |stream, reports: &Reports| unsafe { self.plan.enqueue(timeline.accelerator, stream, &addresses, reports) };
        let room = Room { most: MAX_INSTANCES, may_wait: true };
        let instance = self.instances.prepare(timeline, planned, room, &enqueue)?.expect("it may wait for one");
        let (plan, reports) = (self.plan.clone(), instance.reports());
        // SAFETY: the replay is over by then, and the instance has no other before it is retired.
        let verdict = Box::new(move || unsafe { plan.first_panic(&reports) });
        let entry = Entry { verdict: Some(verdict), ..bound.entry(queue, Ending::Other) };
        // SAFETY: the entry keeps the buffers, the plan and the reports.
        unsafe { self.instances.launch(instance, queue, entry, &enqueue) }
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
                        if let Some(panic) = launch.run_on_host(&mut block, launch.origin())? {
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
