//! Gives a released batch to its device.

use std::{ops::Range, ptr, slice, sync::Arc};

use falx_backends::driver::Block;

use super::{failures::Failures, graphs, list::List, schedule::Schedule};
use crate::{
    Error, Event, Result,
    arguments::Access,
    event::Progress,
    kernels::Kernel,
    launch::Launch,
    submit::{self, Bound},
    timeline::{Ending, Entry},
};

/// One launch on the device: one of the user's, or a fused run of them.
pub struct Step {
    pub launches: Range<usize>,
    pub kernel: &'static Kernel,
    /// [`Fused::uses`](super::schedule::Fused::uses), if it is fused.
    uses: Option<&'static [bool]>,
}

impl Step {
    fn single(list: &List, at: usize) -> Self {
        Self { launches: at..at + 1, kernel: list.launches[at].launch.kernel, uses: None }
    }

    /// The same with other code for its kernel.
    pub fn with_kernel(&self, kernel: &'static Kernel) -> Self {
        Self { launches: self.launches.clone(), kernel, uses: self.uses }
    }

    /// Fills a new block, but for its panic fields.
    pub fn fill(&self, list: &List, block: &mut Block) -> Launch {
        let (first, last) = (&list.launches[self.launches.start], &list.launches[self.launches.end - 1]);
        let launch = last.launch.with_kernel(self.kernel);
        launch.refill(block, &list.bytes[first.bytes.start..last.bytes.end], last.local_size);
        launch
    }
}

pub fn start(list: List) {
    let mut batch = Started { dropped: list.dropped(), list: &list, events: Vec::new() };
    let all = 0..list.launches.len();
    match submit::catching_panics(|| Ok(batch.start())) {
        Ok(has_promise) => {
            let is_small = list.launches.iter().all(|it| it.launch.items() <= graphs::MAX_ITEMS);
            let mut kernels = Vec::<&Kernel>::new();
            for kernel in list.launches.iter().map(|it| it.launch.kernel) {
                if !kernels.iter().any(|&it| ptr::eq(it, kernel)) {
                    kernels.push(kernel);
                    kernel.habits.learn(has_promise, all.len(), is_small);
                }
            }
        }
        Err(error) => batch.fail(batch.events.len()..all.end, error),
    }
    _ = list.receipts.events.set(batch.events);
}

pub struct Started<'a> {
    pub list: &'a List,
    dropped: Vec<bool>,
    /// Those of the launches so far, if the user has kept any.
    events: Vec<Event>,
}

impl Started<'_> {
    /// Gives whether holding them back has gained anything, or soon will.
    fn start(&mut self) -> bool {
        let (list, memory) = (self.list, &self.list.queue.device().0.held);
        if list.launches.len() == 1 {
            self.singly(0..1);
            return false;
        }
        let schedule = memory.schedules.get(list, &self.dropped);
        let steps = self.steps(&schedule);
        let (has_started, may_become_graph) = memory.graphs.try_to_start(self, &schedule, &steps);
        steps.iter().filter(|_| !has_started).for_each(|step| self.start_step(step));
        let may_fuse = schedule.runs.iter().any(|(_, fusion)| !matches!(fusion.ready(), Some(None)));
        may_fuse || may_become_graph || schedule.is_provisional
    }

    fn steps(&self, schedule: &Schedule) -> Vec<Step> {
        let (mut steps, mut done) = (Vec::with_capacity(self.list.launches.len()), 0);
        for (run, fused) in schedule.runs.iter().filter_map(|(run, it)| Some((run, it.ready()?.as_ref()?))) {
            steps.extend((done..run.start).map(|at| Step::single(self.list, at)));
            steps.push(Step { launches: run.clone(), kernel: &fused.kernel, uses: Some(&fused.uses) });
            done = run.end;
        }
        steps.extend((done..self.list.launches.len()).map(|at| Step::single(self.list, at)));
        steps
    }

    /// A kept event costs a marker.
    fn note(&mut self, events: impl Iterator<Item = Progress>) {
        if Arc::strong_count(&self.list.receipts) > 1 {
            self.events.extend(events.map(Event::from));
        }
    }

    pub fn start_step(&mut self, step: &Step) {
        let is_own_kernel = ptr::eq(step.kernel, self.list.launches[step.launches.start].launch.kernel);
        if is_own_kernel || self.standing_in(step).is_none() {
            self.singly(step.launches.clone());
        }
    }

    fn singly(&mut self, launches: Range<usize>) {
        let (list, queue) = (self.list, &self.list.queue);
        for at in launches {
            let (buffers, mut block) = (list.buffers_of(&(at..at + 1)), Block::new());
            let launch = Step::single(list, at).fill(list, &mut block);
            let event = submit::run_for_later(queue, &buffers, || launch.start_filled(queue, &mut block, &buffers));
            self.note([event.into_progress()].into_iter());
        }
    }

    /// Brings the buffers of some steps to the device, unless one is failed or cannot be brought.
    pub fn bind(&self, steps: &[Step]) -> Option<Bound> {
        let (list, mut bound) = (self.list, Bound::default());
        let mut is_touched = vec![None; list.claims.len()];
        for step in steps {
            for (index, used) in list.uses_of(&step.launches).iter().enumerate() {
                let is_spared = self.dropped[used.claim] && step.uses.is_some_and(|uses| !uses[index]);
                *is_touched[used.claim].get_or_insert(false) |= !is_spared;
            }
        }
        for (claim, is_touched) in list.claims.iter().zip(is_touched) {
            let access = if claim.writes { Access::Write } else { Access::Read };
            match is_touched {
                Some(true) => _ = bound.add(&list.queue, claim.region(), access).ok()?,
                Some(false) => bound.add_untouched(&list.queue, claim.region(), access).ok()?,
                None => {}
            }
        }
        bound.failure.is_none().then_some(bound)
    }

    /// Starts a kernel that the runtime has made. Gives `None` if nothing has started.
    fn standing_in(&mut self, step: &Step) -> Option<()> {
        let (list, steps, mut block) = (self.list, slice::from_ref(step), Block::new());
        let (bound, launch) = (self.bind(steps)?, step.fill(list, &mut block));
        let (_span, first) = (launch.span(), list.launches[step.launches.start].launch.origin());
        if list.queue.timeline().is_none() {
            // SAFETY: the block holds the arguments of launches that give this kernel, and the list keeps their buffers.
            match unsafe { launch.run_on_host(&mut block, first) } {
                Ok(None) => self.note(step.launches.clone().map(|_| Progress::Over(None, None))),
                Ok(panic) => {
                    let failures = Failures::new(list, steps).settle(|_, own| own.and(panic.clone()));
                    self.note(failures.into_iter().map(|failure| Progress::Over(failure, None)));
                }
                Err(error) => self.fail(step.launches.clone(), error),
            }
            return Some(());
        }
        let failures = Failures::new(list, steps);
        let joint = Box::new(move |record: Option<&_>, lost: Option<&Error>| {
            failures.settle(|origin, own| lost.cloned().or_else(|| Some(origin.panic(own.and(record)?))))
        });
        let entry = Entry { joint: Some(joint), ..bound.entry(&list.queue, Ending::Other) };
        // SAFETY: as on the host, and the entry keeps the buffers.
        let progress =
            list.queue.enqueue(entry, |stream, report| unsafe { launch.enqueue(&mut block, stream, report) });
        self.conclude(step.launches.clone(), progress);
        Some(())
    }

    /// Notes what came of one entry for several launches.
    pub fn conclude(&mut self, launches: Range<usize>, progress: Result<Progress>) {
        match progress {
            Ok(Progress::Queued(ticket)) => {
                self.note((0..launches.len()).map(|part| Progress::Queued(ticket.part(part))))
            }
            Ok(_) => unreachable!("a batch's queue follows no events"),
            Err(error) => self.fail(launches, error),
        }
    }

    fn fail(&mut self, launches: Range<usize>, error: Error) {
        let Some(first) = self.list.launches.get(launches.start) else { return };
        let refuse = || Err(first.launch.blame(error));
        let progress =
            submit::run_for_later(&self.list.queue, &self.list.buffers_of(&launches), refuse).into_progress();
        self.note(launches.map(|_| progress.clone()));
    }
}
