//! Waits for entries, and settles what they leave behind.

use std::sync::{Arc, MutexGuard};

use falx_backends::driver::DriverError;
use smallvec::SmallVec;

use super::{
    Ending, Stamp, State, Timeline, Track,
    lane::{Pending, Role},
};
use crate::{Error, arguments::Access, hazards::Span, lock, queue::Ledger};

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
        let mut state = lock(&self.state);
        if state.orphans.len() < 2 || state.orphans.iter().map(|orphan| orphan.1).sum::<usize>() <= size {
            return false;
        }
        let (oldest, State { lanes, .. }) = (state.orphans[0].0, &mut *state);
        let ends = (0..).zip(lanes.iter()).filter_map(|(lane, it)| {
            let mut uses = it.uses.iter();
            let users =
                it.pending.iter().filter(|it| uses.by_ref().take(it.uses).filter(|it| it.track == oldest).count() != 0);
            users.fold(None, |_, pending| Some(Stamp { lane, serial: pending.serial }))
        });
        let ends: Stamps = ends.collect();
        drop(state);
        self.wait_for_each(|_| ends);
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
        lock(&self.state).retire(self, through, lost.map(Error::from).as_ref(), &mut leftovers);
    }
}

impl State {
    fn conflicts(&self, track: Track, span: Span, writes: bool) -> impl Iterator<Item = Stamp> {
        self.tracks[track.0 as usize].hazards.conflicts(span, writes).copied().filter(|stamp| !self.is_retired(*stamp))
    }

    /// An entry follows only older ones, so this recurses through each lane once at most.
    fn retire(&mut self, timeline: &Timeline, through: Stamp, lost: Option<&Error>, leftovers: &mut Leftovers) {
        let index = through.lane;
        while let Some(pending) = self.lanes[index].pending.pop_front_if(|it| it.serial <= through.serial) {
            let serial = pending.serial;
            while let Some((_, followed)) = self.lanes[index].follows.pop_front_if(|it| it.0 <= serial) {
                self.retire(timeline, followed, lost, leftovers);
            }
            let failure = self.failure_of(timeline, index, &pending, lost);
            self.settle_uses(index, pending.uses, failure.as_ref(), leftovers);
            self.conclude(timeline, index, pending, failure, leftovers);
            let lane = &mut self.lanes[index];
            lane.ledgers.pop_front_if(|(_, through)| *through == serial);
            self.spare_markers.extend(lane.markers.pop_front_if(|it| it.0 <= serial).map(|it| it.1));
            lane.retired = serial;
        }
    }

    #[inline]
    fn failure_of(&self, timeline: &Timeline, lane: usize, pending: &Pending, lost: Option<&Error>) -> Option<Error> {
        let extras = pending.extras.as_deref();
        let mut inputs = self.lanes[lane].uses.iter().take(pending.uses).filter(|it| it.access.inherits());
        let inherited = inputs
            .find_map(|it| self.tracks[it.track.0 as usize].health.as_ref()?.failure(it.span))
            .or_else(|| extras?.after.iter().find_map(|earlier| earlier.failure.get().cloned()));
        match (inherited, lost, pending.ending) {
            (Some(failure), _, Ending::Launch(origin)) => Some(origin.inherit(failure)),
            (Some(failure), ..) => Some(failure.inherit()),
            (_, Some(lost), _) => Some(lost.clone()),
            // SAFETY: the entry is over, and its slot goes to another only once it is retired.
            (.., Ending::Launch(origin)) => unsafe {
                timeline.reports.get()?.panic(pending.slot.into(), pending.serial, origin)
            },
            _ => extras?.verdict.as_ref()?(),
        }
    }

    #[inline]
    fn settle_uses(&mut self, lane: usize, count: usize, failure: Option<&Error>, leftovers: &mut Leftovers) {
        for _ in 0..count {
            let it = self.lanes[lane].uses.pop_front().expect("each entry has its uses");
            let track = &mut self.tracks[it.track.0 as usize];
            if it.access == Access::Replace || it.access.writes() && failure.is_some() {
                track.health.as_ref().expect("a track in use has one").replace(it.span, failure.cloned());
            }
            track.uses -= 1;
            if track.uses == 0 && track.owner.is_some() {
                let place = self.orphans.iter().position(|orphan| orphan.0 == it.track);
                self.orphans.remove(place.expect("only an orphan has an owner"));
                leftovers.extend(self.end_track(it.track));
            }
        }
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
        let Pending { slot, outcome, extras, .. } = pending;
        self.spare_slots.push(slot);
        let times = extras.as_ref().and_then(|extras| extras.times);
        leftovers.extend(extras.map(|extras| extras as _));
        if let Some(times) = times {
            _ = outcome.timing.set(timeline.clock.read(timeline.accelerator, times));
        }
        if let Some(error) = failure {
            self.lanes[lane].ledgers[0].0.iter().for_each(|ledger| ledger.note_failure(error.clone()));
            _ = outcome.failure.set(error);
        } else if times.is_none() && Arc::strong_count(&outcome) == 1 {
            self.spare_outcomes.push(outcome);
        }
    }
}
