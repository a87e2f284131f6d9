//! One stream and the entries on it, and the choice of a lane.

use std::{collections::VecDeque, iter, sync::Arc};

use falx_backends::driver::{Accelerator, DriverError, Marker, Stream};

use super::{Ending, Joint, Outcome, Stamp, State, Ticket, Timeline, Use, Verdict};
use crate::{Result, lock, queue::Ledger};

/// How many lanes all ordinary queues share. With the two streams for transfers, each gets a hardware queue of its own.
const SHARED_LANES: usize = 4;

/// A lane has a marker at least this often, so that a full timeline can wait for only a part of it.
const MARK_EVERY: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Shared,
    /// One queue has it alone.
    Leased,
    /// Its lease has ended, and its stream can be leased again.
    Spare,
    /// One queue has it alone, and its stream is the user's.
    Foreign,
    /// The user's stream is gone.
    Vacant,
}

pub struct Lane {
    pub stream: Stream,
    pub role: Role,
    /// The serials of its last entry, and of its last retired one.
    pub last: u64,
    pub retired: u64,
    /// This and the lists below have the oldest first.
    pub pending: VecDeque<Pending>,
    /// Those of all of `pending`.
    pub uses: VecDeque<Use>,
    /// The queues of all of `pending`, each with the last serial of its run of entries.
    pub ledgers: VecDeque<(Option<Arc<Ledger>>, u64)>,
    /// Each with the serial of the entry before it.
    pub markers: VecDeque<(u64, Marker)>,
    /// Entries on other lanes, each with the serial of the first entry here that follows it.
    pub follows: VecDeque<(u64, Stamp)>,
    /// For each other lane, the last serial that this one follows.
    pub followed: Vec<u64>,
    /// How many entries come after its last marker.
    pub unmarked: usize,
    /// Whether its last entry is a fill that waits for nothing, which is no reason to avoid the lane.
    pub ends_lightly: bool,
}

pub struct Pending {
    pub serial: u64,
    pub slot: u16,
    pub uses: usize,
    pub ending: Ending,
    pub outcome: Arc<Outcome>,
    pub extras: Option<Box<Extras>>,
}

/// What a plain launch does without.
pub struct Extras {
    /// Entries whose failure it takes over.
    pub after: Vec<Ticket>,
    /// Timed markers around it.
    pub times: Option<[Marker; 2]>,
    pub verdict: Option<Verdict>,
    pub joint: Option<Joint>,
}

impl Lane {
    fn new(stream: Stream, role: Role) -> Self {
        let (pending, uses, ledgers, markers, follows, followed) = Default::default();
        let (last, retired, unmarked, ends_lightly) = Default::default();
        Self { stream, role, last, retired, pending, uses, ledgers, markers, follows, followed, unmarked, ends_lightly }
    }

    /// Whether something may want its last entry without the next, which overwrites the elements of the entry with this serial.
    /// A marker costs a 20th of a launch.
    #[inline(always)]
    pub fn wants_marker(&self, overwritten: u64) -> bool {
        let has_event = |last: &Pending| Arc::strong_count(&last.outcome) > 1;
        self.pending
            .back()
            .is_some_and(|last| last.serial != overwritten || self.unmarked >= MARK_EVERY || has_event(last))
    }

    /// Notes that its entries up to this one are retired, and gives their markers to `spares`.
    pub fn advance(&mut self, serial: u64, spares: &mut VecDeque<Marker>) {
        spares.extend(iter::from_fn(|| self.markers.pop_front_if(|it| it.0 <= serial)).map(|(_, marker)| marker));
        while self.ledgers.pop_front_if(|(_, through)| *through <= serial).is_some() {}
        self.retired = serial;
    }

    /// The first marker that comes after an entry, with the serial before it.
    pub fn marker_after(&self, serial: u64) -> Option<(u64, Marker)> {
        self.markers.get(self.markers.partition_point(|(before, _)| *before < serial)).copied()
    }
}

impl State {
    /// The lane for an entry that follows `earlier`. It continues a lane that ends in one of them, which costs the driver
    /// nothing.
    #[inline]
    pub(super) fn choose_lane(&mut self, accelerator: &dyn Accelerator) -> Result<usize> {
        let mut latest = None::<Stamp>;
        for &stamp in &self.earlier {
            let lane = &self.lanes[stamp.lane];
            if lane.role == Role::Shared
                && lane.last == stamp.serial
                && latest.is_none_or(|it| it.serial < stamp.serial)
            {
                latest = Some(stamp);
            }
        }
        latest.map_or_else(|| self.quietest_lane(accelerator), |stamp| Ok(stamp.lane))
    }

    /// The lane for an entry that may overlap with the end of any.
    #[inline(never)]
    fn quietest_lane(&mut self, accelerator: &dyn Accelerator) -> Result<usize> {
        let shared = || self.lanes.iter().enumerate().filter(|(_, lane)| lane.role == Role::Shared);
        let load = |lane: &Lane| {
            if lane.pending.is_empty() {
                1
            } else if lane.ends_lightly {
                0
            } else {
                2 + lane.last
            }
        };
        match shared().map(|(index, lane)| (load(lane), index)).min() {
            Some((load, index)) if load < 2 || shared().count() == SHARED_LANES => Ok(index),
            _ => {
                self.lanes.push(Lane::new(accelerator.new_stream()?, Role::Shared));
                Ok(self.lanes.len() - 1)
            }
        }
    }

    /// A marker after an entry that is not retired, with the serial before it. If there is none, it goes at the end.
    pub(super) fn mark_after(
        &mut self,
        accelerator: &dyn Accelerator,
        stamp: Stamp,
    ) -> Result<(u64, Marker), DriverError> {
        let lane = &mut self.lanes[stamp.lane];
        if let Some(found) = lane.marker_after(stamp.serial) {
            return Ok(found);
        }
        let marker = self.spare_markers.pop_front().map_or_else(|| accelerator.new_marker(false), Ok)?;
        accelerator.mark(lane.stream, marker).inspect_err(|_| self.spare_markers.push_back(marker))?;
        lane.markers.push_back((lane.last, marker));
        lane.unmarked = 0;
        Ok((lane.last, marker))
    }

    /// Has a lane's next entry start after an entry of another lane.
    pub(super) fn follow(&mut self, accelerator: &dyn Accelerator, index: usize, stamp: Stamp) -> Result<()> {
        if self.lanes[index].followed.get(stamp.lane).is_some_and(|&serial| serial >= stamp.serial) {
            return Ok(());
        }
        let (serial, marker) = self.mark_after(accelerator, stamp)?;
        let lane = &mut self.lanes[index];
        accelerator.follow(lane.stream, marker)?;
        lane.follows.push_back((self.submitted + 1, Stamp { serial, ..stamp }));
        lane.followed.resize(lane.followed.len().max(stamp.lane + 1), 0);
        lane.followed[stamp.lane] = serial;
        Ok(())
    }
}

/// A lane that one queue has alone.
pub struct Lease {
    timeline: &'static Timeline,
    pub lane: usize,
    pub stream: Stream,
    /// What keeps a user's stream alive.
    owner: Option<Box<dyn Send + Sync>>,
}

impl Timeline {
    /// Leases a lane on a stream of the user's, or else on one of Falx's.
    pub fn lease(&'static self, foreign: Option<(Stream, Box<dyn Send + Sync>)>) -> Result<Lease> {
        let mut state = lock(&self.state);
        let (stream, owner) = foreign.unzip();
        let (free, taken) = if owner.is_some() { (Role::Vacant, Role::Foreign) } else { (Role::Spare, Role::Leased) };
        let lane = match state.lanes.iter().position(|lane| lane.role == free) {
            Some(lane) => lane,
            None => {
                state.lanes.push(Lane::new(stream.map_or_else(|| self.accelerator.new_stream(), Ok)?, free));
                state.lanes.len() - 1
            }
        };
        let leased = &mut state.lanes[lane];
        (leased.role, leased.stream) = (taken, stream.unwrap_or(leased.stream));
        Ok(Lease { timeline: self, lane, stream: leased.stream, owner })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.owner.is_some() {
            // Waiting for an entry later would need the stream.
            let serial = lock(&self.timeline.state).lanes[self.lane].last;
            self.timeline.wait_for(Stamp { lane: self.lane, serial });
        }
        let lane = &mut lock(&self.timeline.state).lanes[self.lane];
        lane.role = if self.owner.is_some() { Role::Vacant } else { Role::Spare };
        // The next stream follows nothing yet.
        lane.followed.clear();
    }
}
