//! Waits for entries, and settles what they leave behind.

use std::{
    mem,
    sync::{Arc, MutexGuard},
};

use falx_backends::{abi::PanicRecord, driver::DriverError};
use smallvec::SmallVec;

use super::{
    Ending, Orphan, Stamp, State, Timeline, Track, Use,
    lane::{Pending, Role},
};
use crate::{Error, buffer::Health, lock, queue::Ledger, span::Span};

/// What retired entries held. It is dropped with the state unlocked, since that can wait or run the user's code.
type Leftovers = Vec<Box<dyn Send>>;

type Stamps = SmallVec<[Stamp; 16]>;

impl Timeline {
    /// Retires an entry. Other threads can submit meanwhile.
    pub(super) fn wait_for(&self, stamp: Stamp) {
        let mut state = lock(&self.state);
        if state.is_retired(stamp) {
            return;
        }
        let lane = &state.lanes[stamp.lane];
        let (stream, last) = (lane.stream, lane.last);
        let marked = match lane.role {
            // The user's stream may have later work, and may be gone once the lock is.
            Role::Foreign => state.mark_after(self.accelerator, stamp).ok(),
            _ => lane.marker_after(stamp.serial),
        };
        drop(state);
        // If the marker has been used again by now, its entry is retired, and this only waits for longer.
        let (serial, waited) = match marked {
            Some((serial, marker)) => (serial, self.accelerator.wait_for(marker)),
            None => (last, self.accelerator.wait(stream)),
        };
        self.retire(Stamp { serial, ..stamp }, waited.err());
    }

    /// Retires an entry if it is over, and says whether it was.
    pub(super) fn poll(&self, stamp: Stamp) -> bool {
        let mut state = lock(&self.state);
        if state.is_retired(stamp) {
            return true;
        }
        let asked =
            state.mark_after(self.accelerator, stamp).and_then(|(_, marker)| self.accelerator.is_reached(marker));
        drop(state);
        // A wait says more of a driver's error, and leaves nothing running.
        let is_over = !matches!(asked, Ok(false));
        if is_over {
            self.wait_for(stamp);
        }
        is_over
    }

    fn wait_for_each(&self, choose: impl FnOnce(&State) -> Stamps) {
        let mut stamps = choose(&lock(&self.state));
        // The last one's wait often covers the others.
        stamps.sort_unstable_by_key(|stamp| std::cmp::Reverse(stamp.serial));
        stamps.into_iter().for_each(|stamp| self.wait_for(stamp));
    }

    /// Waits for the entries that a use of these elements would follow.
    pub fn wait_for_conflicts(&self, track: Track, span: Span, writes: bool) {
        self.wait_for_each(|state| state.conflicts(track, span, writes).collect());
    }

    pub fn has_conflicts(&self, track: Track, span: Span, writes: bool) -> bool {
        lock(&self.state).conflicts(track, span, writes).next().is_some()
    }

    pub fn wait_for_queue(&self, ledger: &Arc<Ledger>) {
        self.wait_for_each(|state| state.ends_of(ledger).collect());
    }

    pub(super) fn wait_for_all(&self) {
        self.wait_for_each(|state| (0..).zip(&state.lanes).map(|(lane, it)| Stamp { lane, serial: it.last }).collect());
    }

    /// Waits until the oldest dropped buffer is unused, if there are several and they hold more than `size` bytes.
    pub(super) fn wait_for_orphans_over(&self, size: usize) -> bool {
        let state = lock(&self.state);
        if state.orphans.len() < 2 || state.orphans.iter().map(|orphan| orphan.size).sum::<usize>() <= size {
            return false;
        }
        let users = state.users(state.orphans[0].track).collect();
        drop(state);
        self.wait_for_each(|_| users);
        true
    }

    /// Retires a quarter of the fullest lane, so that the next entries need no wait.
    #[cold]
    pub(super) fn make_room<'a>(&'a self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let lanes = state.lanes.iter().map(|lane| &lane.pending).enumerate();
        let (lane, pending) = lanes.max_by_key(|(_, pending)| pending.len()).expect("the timeline is full");
        let stamp = Stamp { lane, serial: pending[pending.len() / 4].serial };
        drop(state);
        self.wait_for(stamp);
        lock(&self.state)
    }

    /// `lost` is the driver's error if waiting failed. Nothing is then known of these entries, so all of them fail.
    fn retire(&self, through: Stamp, lost: Option<DriverError>) {
        let mut leftovers = Leftovers::new();
        let mut state = lock(&self.state);
        state.retire(self, through, lost.map(Error::from).as_ref(), &mut leftovers);
        let mut orphans = mem::take(&mut state.orphans);
        let is_unused = |orphan: &mut Orphan| state.users(orphan.track).next().is_none();
        for orphan in Vec::from_iter(orphans.extract_if(.., is_unused)) {
            state.end_track(orphan.track);
            leftovers.push(orphan.owner);
        }
        state.orphans = orphans;
    }
}

impl State {
    /// An entry follows only older ones, so this recurses through each lane once at most.
    fn retire(&mut self, timeline: &Timeline, through: Stamp, lost: Option<&Error>, leftovers: &mut Leftovers) {
        let index = through.lane;
        loop {
            if lost.is_none() {
                self.retire_uneventful(timeline, through);
            }
            let Some(pending) = self.lanes[index].pending.pop_front_if(|it| it.serial <= through.serial) else { break };
            let serial = pending.serial;
            while let Some((_, followed)) = self.lanes[index].follows.pop_front_if(|it| it.0 <= serial) {
                self.retire(timeline, followed, lost, leftovers);
            }
            let health = |it: &Use| self.tracks[it.track.0 as usize].health.as_ref().expect("a track in use has one");
            let uses = self.lanes[index].uses.range(..pending.uses).map(|it| (&**health(it), it.span, it.access));
            let failure = match pending.extras.as_ref().and_then(|extras| extras.joint.as_ref()) {
                Some(joint) => {
                    _ = pending.outcome.parts.set(joint(pending.record(timeline), lost));
                    None
                }
                None => Health::settle(uses, |inherited| pending.failure(timeline, inherited, lost)),
            };
            self.lanes[index].uses.drain(..pending.uses);
            self.conclude(timeline, index, pending, failure, leftovers);
        }
    }

    /// Retires a run of entries that have nothing to settle, in a tight loop. With no buffer failed, none ends a failure.
    fn retire_uneventful(&mut self, timeline: &Timeline, through: Stamp) {
        let Some(reports) = timeline.reports.get().filter(|_| !Health::any_is_failed()) else { return };
        let lane = &mut self.lanes[through.lane];
        let end = lane.follows.front().map_or(through.serial, |first| through.serial.min(first.0 - 1));
        // SAFETY: the entry is over, and its slot goes to another only once it is retired.
        let has_panicked = |it: &Pending| unsafe { reports.record(it.slot.into(), it.serial) }.is_some();
        let is_uneventful = |it: &&Pending| it.serial <= end && it.extras.is_none() && !has_panicked(it);
        let (count, mut uses, mut last) = (lane.pending.iter().take_while(is_uneventful).count(), 0, lane.retired);
        for pending in lane.pending.drain(..count) {
            (uses, last) = (uses + pending.uses, pending.serial);
            self.spare_slots.push(pending.slot);
            if Arc::strong_count(&pending.outcome) == 1 {
                self.spare_outcomes.push(pending.outcome);
            }
        }
        lane.uses.drain(..uses);
        lane.advance(last, &mut self.spare_markers);
    }

    #[inline]
    fn conclude(
        &mut self,
        timeline: &Timeline,
        lane: usize,
        pending: Pending,
        failure: Option<Error>,
        leftovers: &mut Leftovers,
    ) {
        let (Pending { serial, slot, outcome, extras, .. }, lane) = (pending, &mut self.lanes[lane]);
        let is_plain = extras.is_none();
        if let Some(extras) = extras {
            extras.times.inspect(|&times| _ = outcome.timing.set(timeline.clock.read(timeline.accelerator, times)));
            leftovers.push(extras);
        }
        if let Some(error) = failure {
            lane.ledgers[0].0.iter().for_each(|ledger| ledger.note_failure(error.clone()));
            _ = outcome.failure.set(error);
        } else if is_plain && Arc::strong_count(&outcome) == 1 {
            self.spare_outcomes.push(outcome);
        }
        self.spare_slots.push(slot);
        lane.advance(serial, &mut self.spare_markers);
    }
}

impl Pending {
    /// That of an entry which is over, if it panicked.
    fn record<'a>(&self, timeline: &'a Timeline) -> Option<&'a PanicRecord> {
        // SAFETY: the entry is over, and its slot goes to another only once it is retired.
        unsafe { timeline.reports.get()?.record(self.slot.into(), self.serial) }
    }

    /// That of an entry which is over, given that of its inputs.
    #[inline]
    fn failure(&self, timeline: &Timeline, of_inputs: Option<Error>, lost: Option<&Error>) -> Option<Error> {
        let extras = self.extras.as_deref();
        let inherited = of_inputs.or_else(|| extras?.after.iter().find_map(|it| it.failure().cloned()));
        match (inherited, lost, &self.ending) {
            (Some(failure), _, Ending::Launch(origin)) => Some(origin.inherit(failure)),
            (Some(failure), ..) => Some(failure.inherit()),
            (_, Some(lost), _) => Some(lost.clone()),
            (.., Ending::Launch(origin)) => self.record(timeline).map(|record| origin.panic(record)),
            _ => extras?.verdict.as_ref()?(),
        }
    }
}
