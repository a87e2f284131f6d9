//! Puts an entry on a lane, after all that it depends on.

use std::{ptr, sync::Arc};

use falx_backends::{
    abi::PanicRecord,
    driver::{Accelerator, DriverError, Stream},
};

use super::{
    Outcome, Report, Stamp, State, Ticket, Timeline, Track,
    lane::{Extras, Lane, Pending, Role},
};
use crate::{Error, Queue, Result, arguments::Access, launch::Origin, lock, queue::Ledger, span::Span};

/// Some elements of a buffer that an entry uses.
#[derive(Clone, Copy)]
pub struct Use {
    pub track: Track,
    pub span: Span,
    pub access: Access,
}

pub type Uses = smallvec::SmallVec<[Use; 32]>;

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

/// Settles the failures of an entry that stands for several launches, once it is over, and gives each one's. It gets the
/// record in the entry's slot, and the driver's error if waiting failed.
pub type Joint = Box<dyn Fn(Option<&PanicRecord>, Option<&Error>) -> Vec<Option<Error>> + Send>;

pub struct Entry<'a> {
    /// `None` for the runtime's own work.
    pub queue: Option<&'a Queue>,
    pub uses: &'a [Use],
    pub ending: Ending,
    pub verdict: Option<Verdict>,
    pub joint: Option<Joint>,
    /// The lane that it must have.
    pub lane: Option<usize>,
    /// Whether it follows all of its queue's entries.
    pub joins_queue: bool,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn new(queue: Option<&'a Queue>, uses: &'a [Use], ending: Ending) -> Self {
        Self { queue, uses, ending, verdict: None, joint: None, lane: queue.and_then(Queue::lane), joins_queue: false }
    }
}

impl Timeline {
    /// Has `work` give something to a stream, in its turn. `uses` must have all the buffers that it touches. If the queue
    /// is to follow events, those that are not entries of this timeline are over.
    #[inline(always)]
    pub fn enqueue(
        &'static self,
        mut entry: Entry,
        work: impl FnOnce(Stream, Report) -> Result<(), DriverError>,
    ) -> Result<Ticket> {
        let reports = self.start()?;
        let is_plain = entry.verdict.is_none()
            && entry.joint.is_none()
            && !entry.joins_queue
            && entry.queue.is_none_or(Queue::is_plain);
        let mut extras = if is_plain { None } else { Some(self.extras(&mut entry)?) };
        let mut guard = lock(&self.state);
        while guard.spare_slots.is_empty() {
            guard = self.make_room(guard);
        }
        let state = &mut *guard;
        let continues = is_plain && state.try_to_continue(state.last_lane, &entry);
        let lane = if continues { state.last_lane } else { state.line_up(self, &entry, &mut extras)? };
        (state.submitted, state.last_lane) = (state.submitted + 1, lane);
        let (stamp, stream) = (Stamp { lane, serial: state.submitted }, state.lanes[lane].stream);
        let slot = state.spare_slots.pop().expect("room was made");
        let report = reports.slot(slot.into(), stamp.serial);
        let worked = match &mut extras {
            None => work(stream, report),
            Some(extras) => self.between_times(extras, stream, || work(stream, report)),
        };
        // Even work that was refused is entered, since a part of it may be running.
        let outcome = state.enter(stamp, slot, &entry, extras);
        worked?;
        Ok(Ticket { timeline: self, stamp, outcome, part: None })
    }

    #[inline(never)]
    fn between_times(
        &self,
        extras: &mut Extras,
        stream: Stream,
        work: impl FnOnce() -> Result<(), DriverError>,
    ) -> Result<(), DriverError> {
        let mark = |end: usize| extras.times.map_or(Ok(()), |times| self.accelerator.mark(stream, times[end]));
        mark(0).and_then(|()| work()).and_then(|()| mark(1)).inspect_err(|_| self.clock.take_back(extras.times.take()))
    }

    #[inline(never)]
    fn extras(&self, entry: &mut Entry) -> Result<Box<Extras>> {
        let tickets = entry.queue.iter().flat_map(|queue| queue.awaited_tickets());
        let after = tickets.filter(|ticket| ptr::eq(ticket.timeline, self)).cloned().collect();
        let times = entry.queue.filter(|queue| queue.is_timed()).map(|_| self.clock.markers(self)).transpose()?;
        Ok(Box::new(Extras { after, times, verdict: entry.verdict.take(), joint: entry.joint.take() }))
    }
}

/// Adds an entry to those that a new one follows.
fn note(earlier: &mut Vec<Stamp>, lanes: &[Lane], stamp: Stamp) {
    match earlier.iter_mut().find(|known| known.lane == stamp.lane) {
        Some(known) => known.serial = known.serial.max(stamp.serial),
        None if lanes[stamp.lane].retired < stamp.serial => earlier.push(stamp),
        None => {}
    }
}

impl State {
    /// Does what [`Self::line_up`] would, if that would only pick this lane: the entry overwrites what the lane's last one
    /// used, and no other lane has its buffers. Most loops' launches are such.
    #[inline(always)]
    fn try_to_continue(&mut self, index: usize, entry: &Entry) -> bool {
        let Some(lane) = self.lanes.get_mut(index) else { return false };
        let (tracks, last, mut overwrites) = (self.tracks.as_mut_slice(), lane.last, false);
        for it in entry.uses {
            let Some(last_use) = tracks[it.track.0 as usize].hazards.only(index, it.span) else { return false };
            overwrites |= it.access.writes() & (last_use == last);
        }
        if !overwrites || !entry.lane.map_or(lane.role == Role::Shared, |own| own == index) || lane.wants_marker(last) {
            return false;
        }
        for it in entry.uses {
            tracks[it.track.0 as usize].hazards.add_to_only(it.access.writes(), self.submitted + 1);
        }
        lane.ends_lightly &= matches!(entry.ending, Ending::Fill);
        true
    }

    /// Notes what an entry follows whatever its uses are.
    fn note_explicit(&mut self, entry: &Entry, extras: &Extras) {
        let joined =
            entry.queue.filter(|_| entry.joins_queue).into_iter().flat_map(|queue| self.ends_of(queue.ledger()));
        for stamp in Vec::from_iter(joined.chain(extras.after.iter().map(|ticket| ticket.stamp))) {
            note(&mut self.earlier, &self.lanes, stamp);
        }
    }

    /// Picks the next entry's lane, has it follow what is elsewhere, and notes its uses.
    #[inline(never)]
    fn line_up(&mut self, timeline: &Timeline, entry: &Entry, extras: &mut Option<Box<Extras>>) -> Result<usize> {
        self.earlier.clear();
        extras.as_deref().inspect(|extras| self.note_explicit(entry, extras));
        self.line_up_uses(timeline.accelerator, entry)
            .inspect_err(|_| timeline.clock.take_back(extras.as_mut().and_then(|extras| extras.times.take())))
    }

    fn line_up_uses(&mut self, accelerator: &dyn Accelerator, entry: &Entry) -> Result<usize> {
        // The serial of the last entry whose elements this one overwrites.
        let mut overwritten = 0;
        for it in entry.uses {
            let writes = it.access.writes();
            for stamp in self.tracks[it.track.0 as usize].hazards.conflicts(it.span, writes) {
                note(&mut self.earlier, &self.lanes, stamp);
                overwritten = overwritten.max(if writes { stamp.serial } else { 0 });
            }
        }
        let index = entry.lane.map_or_else(|| self.choose_lane(accelerator), Ok)?;
        if self.lanes[index].wants_marker(overwritten) {
            // Without the marker a wait only takes longer.
            _ = self.mark_after(accelerator, Stamp { lane: index, serial: self.lanes[index].last });
        }
        for place in 0..self.earlier.len() {
            if self.earlier[place].lane != index {
                self.follow(accelerator, index, self.earlier[place])?;
            }
        }
        self.lanes[index].ends_lightly = matches!(entry.ending, Ending::Fill) && self.earlier.is_empty();
        let stamp = Stamp { lane: index, serial: self.submitted + 1 };
        for it in entry.uses {
            self.tracks[it.track.0 as usize].hazards.add(it.span, it.access.writes(), stamp, &self.lanes);
        }
        Ok(index)
    }

    #[inline(always)]
    fn enter(&mut self, stamp: Stamp, slot: u16, entry: &Entry, extras: Option<Box<Extras>>) -> Arc<Outcome> {
        let uses = entry.uses.len();
        let (lane, ledger) = (&mut self.lanes[stamp.lane], entry.queue.map(Queue::ledger));
        match lane.ledgers.back_mut() {
            Some((last, through)) if last.as_ref().map(Arc::as_ptr) == ledger.map(Arc::as_ptr) => {
                *through = stamp.serial
            }
            _ => lane.ledgers.push_back((ledger.cloned(), stamp.serial)),
        }
        let (serial, ending, outcome) = (stamp.serial, entry.ending, self.spare_outcomes.pop().unwrap_or_default());
        lane.uses.extend(entry.uses);
        lane.pending.push_back(Pending { serial, slot, uses, ending, outcome: outcome.clone(), extras });
        (lane.last, lane.unmarked) = (serial, lane.unmarked + 1);
        outcome
    }

    /// A queue's last entry on each lane, unless that is retired.
    pub(super) fn ends_of(&self, ledger: &Arc<Ledger>) -> impl Iterator<Item = Stamp> {
        self.lanes.iter().enumerate().filter_map(move |(lane, it)| {
            let run = it.ledgers.iter().rev().find(|run| run.0.as_ref().is_some_and(|it| Arc::ptr_eq(it, ledger)))?;
            Some(Stamp { lane, serial: run.1 })
        })
    }
}
