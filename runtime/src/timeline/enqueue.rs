//! Puts an entry on a lane, after all that it depends on.

use std::{ptr, sync::Arc};

use falx_backends::driver::{DriverError, Stream};
use smallvec::SmallVec;

use super::{
    Report, Stamp, State, Ticket, Timeline, Track,
    lane::{Extras, Pending},
};
use crate::{Error, Queue, Result, arguments::Access, hazards::Span, launch::Origin, lock, queue::Ledger};

/// A lane has a marker at least this often, so that a full timeline can wait for only a part of it.
const MARK_EVERY: usize = 128;

/// Some elements of a buffer that an entry uses.
#[derive(Clone, Copy)]
pub struct Use {
    pub track: Track,
    pub span: Span,
    pub access: Access,
}

/// How an entry can fail by itself.
#[derive(Clone, Copy)]
pub enum Ending {
    /// A kernel may leave a panic record in the entry's slot.
    Launch(Origin),
    /// It cannot, and it is quick.
    Fill,
    /// Only as its verdict says.
    Other,
}

/// Gives an entry's failure once it is over. Until then it keeps alive whatever else the entry needs.
pub type Verdict = Box<dyn Fn() -> Option<Error> + Send>;

pub struct Entry<'a> {
    /// `None` for the runtime's own work.
    pub queue: Option<&'a Queue>,
    pub uses: &'a [Use],
    pub ending: Ending,
    pub verdict: Option<Verdict>,
    /// The lane that it must have.
    pub lane: Option<usize>,
    /// Whether it follows all of its queue's entries.
    pub joins_queue: bool,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn new(queue: Option<&'a Queue>, uses: &'a [Use], ending: Ending) -> Self {
        Self { queue, uses, ending, verdict: None, lane: queue.and_then(Queue::lane), joins_queue: false }
    }
}

impl Timeline {
    /// Has `work` give something to a stream, in its turn. `uses` must have all the buffers that it touches. If the queue
    /// is to follow events, those that are not entries of this timeline are over.
    #[inline]
    pub fn enqueue(
        &'static self,
        mut entry: Entry,
        work: impl FnOnce(Stream, Report) -> Result<(), DriverError>,
    ) -> Result<Ticket> {
        let (reports, mut earlier) = (self.start()?, SmallVec::<[Stamp; 16]>::new());
        let extras = self.extras(&mut entry, &mut earlier)?;
        let mut guard = lock(&self.state);
        while guard.spare_slots.is_empty() {
            guard = self.make_room(guard);
        }
        let state = &mut *guard;
        let lane = match state.line_up(self, &entry, &mut earlier) {
            Ok(lane) => lane,
            Err(error) => {
                drop(guard);
                self.clock.take_back(extras.and_then(|extras| extras.times));
                return Err(error);
            }
        };
        state.submitted += 1;
        let (stamp, stream) = (Stamp { lane, serial: state.submitted }, state.lanes[lane].stream);
        let slot = state.spare_slots.pop().expect("room was made");
        let report = reports.slot(slot.into(), stamp.serial);
        let times = extras.as_ref().and_then(|extras| extras.times);
        let mark = |end: usize| times.map_or(Ok(()), |times| self.accelerator.mark(stream, times[end]));
        let worked = mark(0).and_then(|()| work(stream, report)).and_then(|()| mark(1));

        // Even work that was refused is entered, since a part of it may be running.
        let outcome = state.spare_outcomes.pop().unwrap_or_default();
        let (serial, uses, ending) = (stamp.serial, entry.uses.len(), entry.ending);
        state.enter(stamp, &entry, Pending { serial, slot, uses, ending, outcome: outcome.clone(), extras });
        state.lanes[lane].ends_lightly = matches!(ending, Ending::Fill) && earlier.is_empty();
        worked?;
        Ok(Ticket { timeline: self, stamp, outcome })
    }

    #[inline]
    fn extras(&'static self, entry: &mut Entry, earlier: &mut SmallVec<[Stamp; 16]>) -> Result<Option<Box<Extras>>> {
        if entry.verdict.is_none() && entry.queue.is_none_or(Queue::is_plain) {
            return Ok(None);
        }
        let mut extras = Extras { verdict: entry.verdict.take(), ..Extras::default() };
        let Some(queue) = entry.queue else { return Ok(Some(extras.into())) };
        for ticket in queue.awaited_tickets().filter(|ticket| ptr::eq(ticket.timeline, self)) {
            earlier.push(ticket.stamp);
            extras.after.push(ticket.outcome.clone());
        }
        if queue.is_timed() {
            extras.times = Some(self.clock.markers(self)?);
        }
        Ok(Some(extras.into()))
    }
}

impl State {
    /// Picks an entry's lane, and has it follow what is elsewhere. It leaves all that the entry follows in `earlier`.
    #[inline]
    fn line_up(&mut self, timeline: &Timeline, entry: &Entry, earlier: &mut SmallVec<[Stamp; 16]>) -> Result<usize> {
        earlier.retain(|stamp| !self.is_retired(*stamp));
        if let Some(queue) = entry.queue.filter(|_| entry.joins_queue) {
            earlier.extend(self.ends_of(queue.ledger()));
        }
        for it in entry.uses {
            for &stamp in self.tracks[it.track.0 as usize].hazards.conflicts(it.span, it.access.writes()) {
                if !self.is_retired(stamp) {
                    match earlier.iter_mut().find(|known| known.lane == stamp.lane) {
                        Some(known) => known.serial = known.serial.max(stamp.serial),
                        None => earlier.push(stamp),
                    }
                }
            }
        }
        let accelerator = timeline.accelerator;
        let lane = entry.lane.map_or_else(|| self.choose_lane(accelerator, earlier), Ok)?;
        if self.end_is_worth_marking(lane, entry.uses) {
            // Without the marker a wait only takes longer.
            _ = self.mark_after(accelerator, Stamp { lane, serial: self.lanes[lane].last });
        }
        for &stamp in earlier.iter().filter(|stamp| stamp.lane != lane) {
            self.follow(accelerator, lane, stamp)?;
        }
        Ok(lane)
    }

    /// Whether something may want a lane's last entry without the next one, which has these uses. A marker costs a 20th
    /// of a launch, so a loop that keeps overwriting its own buffers gets few.
    #[inline]
    fn end_is_worth_marking(&self, lane: usize, next: &[Use]) -> bool {
        let lane = &self.lanes[lane];
        let Some(last) = lane.pending.back().filter(|_| lane.unmarked != 0) else { return false };
        let is_overwritten = |old: &Use| {
            next.iter().any(|new| new.track == old.track && new.access.writes() && new.span.overlaps(old.span))
        };
        lane.unmarked >= MARK_EVERY
            || Arc::strong_count(&last.outcome) > 1
            || !lane.uses.iter().rev().take(last.uses).any(is_overwritten)
    }

    #[inline]
    fn enter(&mut self, stamp: Stamp, entry: &Entry, pending: Pending) {
        for it in entry.uses {
            let (track, lanes) = (&mut self.tracks[it.track.0 as usize], &self.lanes);
            track.uses += 1;
            let is_over = |old: &Stamp| lanes[old.lane].retired >= old.serial;
            track.hazards.add(it.span, it.access.writes(), stamp, is_over, |old| old.lane == stamp.lane);
        }
        let (lane, ledger) = (&mut self.lanes[stamp.lane], entry.queue.map(Queue::ledger));
        match lane.ledgers.back_mut() {
            Some((last, through)) if last.as_ref().map(Arc::as_ptr) == ledger.map(Arc::as_ptr) => {
                *through = stamp.serial
            }
            _ => lane.ledgers.push_back((ledger.cloned(), stamp.serial)),
        }
        entry.uses.iter().for_each(|it| lane.uses.push_back(*it));
        lane.pending.push_back(pending);
        (lane.last, lane.unmarked) = (stamp.serial, lane.unmarked + 1);
    }

    /// A queue's last entry on each lane, unless that is retired.
    pub(super) fn ends_of(&self, ledger: &Arc<Ledger>) -> impl Iterator<Item = Stamp> {
        self.lanes.iter().enumerate().filter_map(move |(lane, it)| {
            let run = it.ledgers.iter().rev().find(|run| run.0.as_ref().is_some_and(|it| Arc::ptr_eq(it, ledger)))?;
            Some(Stamp { lane, serial: run.1 })
        })
    }
}
