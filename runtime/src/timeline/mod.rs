//! The work in flight on a device that has its own memory.
//!
//! Each launch, fill or copy is an *entry* on one of the device's *lanes*, which are streams. `enqueue` picks the lane,
//! and has it follow the entries on other lanes that use the same elements. An entry is *retired* once it is known to be
//! over: its panic record is read, failure passes from its inputs to its outputs, and the memory of dropped buffers goes
//! back to the pool. An entry is retired after all that it follows, which makes that the same as if each had been
//! waited for. Nothing retires in the background; it happens on a wait or a poll, and when too much is in flight.
//!
//! An atomic operation costs about a 300th of the driver's launch, so an entry counts no references to its buffers.
//!
//! Locks are taken in this order: a buffer's contents, the timeline's state, then any one other. The state is never
//! locked during a wait for the device.

mod clock;
mod enqueue;
mod hazards;
mod lane;
mod memory;
mod reports;
mod retire;
mod staging;

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, OnceLock},
};

pub use enqueue::{Ending, Entry, Joint, Use, Uses, Verdict};
use falx_backends::driver::{Accelerator, Marker};
pub use lane::Lease;
pub use memory::{Memory, MemoryKind};
pub use reports::{Report, Reports};

use self::{clock::Clock, hazards::Hazards, lane::Lane, memory::Pool, staging::Staging};
use crate::{Error, Result, Timing, buffer::Health, jobs::guard_exit_before_drivers, lock, span::Span};

/// The most entries in flight.
pub const DEPTH: usize = 1024;

pub struct Timeline {
    pub accelerator: &'static dyn Accelerator,
    state: Mutex<State>,
    /// A slot for each entry in flight.
    reports: OnceLock<Reports>,
    /// By [`MemoryKind`].
    pools: [Pool; 2],
    staging: Staging,
    clock: Clock,
}

#[derive(Default)]
struct State {
    lanes: Vec<Lane>,
    /// The serial of the last entry. Serials count across lanes.
    submitted: u64,
    /// The lane of that entry.
    last_lane: usize,
    tracks: Vec<TrackState>,
    /// Dropped buffers that entries still use, the oldest first.
    orphans: Vec<Orphan>,
    /// What the entry that is being made follows: the last on each lane, unless that is retired.
    earlier: Vec<Stamp>,
    spare_tracks: Vec<Track>,
    spare_slots: Vec<u16>,
    spare_markers: VecDeque<Marker>,
    /// Unset outcomes that no event holds.
    spare_outcomes: Vec<Arc<Outcome>>,
}

/// Names what a timeline knows of one buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Track(u32);

#[derive(Default)]
struct TrackState {
    hazards: Hazards,
    /// `None` while the track is spare.
    health: Option<Arc<Health>>,
}

struct Orphan {
    track: Track,
    /// Keeps `size` bytes alive.
    owner: Box<dyn Send>,
    size: usize,
}

/// Names an entry.
#[derive(Clone, Copy)]
struct Stamp {
    lane: usize,
    serial: u64,
}

/// Set before its entry is retired.
#[derive(Default)]
struct Outcome {
    failure: OnceLock<Error>,
    /// Those of a [`Joint`] entry's launches.
    parts: OnceLock<Vec<Option<Error>>>,
    timing: OnceLock<Result<Timing>>,
}

/// An entry, as its event holds it.
#[derive(Clone)]
pub struct Ticket {
    pub timeline: &'static Timeline,
    stamp: Stamp,
    outcome: Arc<Outcome>,
    /// Which of a [`Joint`] entry's launches it is for, unless it is for all.
    part: Option<u16>,
}

impl Ticket {
    pub fn part(&self, index: usize) -> Self {
        Self { part: Some(index.try_into().expect("a batch is shorter")), ..self.clone() }
    }

    /// That of an entry which is retired.
    fn failure(&self) -> Option<&Error> {
        match (self.outcome.parts.get(), self.part) {
            (Some(parts), Some(index)) => parts[usize::from(index)].as_ref(),
            (Some(parts), None) => parts.iter().flatten().next(),
            (None, _) => self.outcome.failure.get(),
        }
    }

    /// Waits for the entry, and gives its failure.
    pub fn wait(&self) -> Option<&Error> {
        self.timeline.wait_for(self.stamp);
        self.failure()
    }

    pub fn is_over(&self) -> bool {
        self.timeline.poll(self.stamp)
    }

    /// [`Self::is_over`], but without asking the driver.
    pub fn is_retired(&self) -> bool {
        lock(&self.timeline.state).is_retired(self.stamp)
    }

    /// Only a timed entry has one, after a wait.
    pub fn timing(&self) -> Option<&Result<Timing>> {
        self.outcome.timing.get()
    }

    pub fn lane(&self) -> usize {
        self.stamp.lane
    }
}

impl Timeline {
    /// This asks nothing of the driver.
    pub fn new(accelerator: &'static dyn Accelerator) -> Self {
        Self {
            accelerator,
            state: Mutex::new(State { spare_slots: (0..DEPTH as u16).collect(), ..State::default() }),
            reports: OnceLock::new(),
            pools: [MemoryKind::Device, MemoryKind::Pinned].map(|kind| Pool::new(accelerator, kind)),
            staging: Staging::default(),
            clock: Clock::default(),
        }
    }

    /// Allocates what any entry needs, which shows that the device can be used.
    #[inline]
    pub fn start(&'static self) -> Result<&'static Reports> {
        get_or_try_init(&self.reports, || Reports::new(self, DEPTH).inspect(|_| guard_exit_before_drivers()))
    }

    /// Begins to order the uses of a buffer.
    pub fn track(&self, health: Arc<Health>) -> Track {
        let mut state = lock(&self.state);
        let track = state.spare_tracks.pop().unwrap_or_else(|| {
            state.tracks.push(TrackState::default());
            Track(state.tracks.len() as u32 - 1)
        });
        state.tracks[track.0 as usize].health = Some(health);
        track
    }

    /// Ends a track, and drops the owner of its `size` bytes, now or when the last entry that uses it is retired.
    pub fn release(&self, track: Track, owner: Box<dyn Send>, size: usize) {
        let mut state = lock(&self.state);
        if state.users(track).next().is_some() {
            state.orphans.push(Orphan { track, owner, size });
        } else {
            state.end_track(track);
        }
    }
}

impl State {
    #[inline]
    fn is_retired(&self, stamp: Stamp) -> bool {
        self.lanes[stamp.lane].retired >= stamp.serial
    }

    /// The entries that a use would follow.
    fn conflicts(&self, track: Track, span: Span, writes: bool) -> impl Iterator<Item = Stamp> {
        self.tracks[track.0 as usize].hazards.conflicts(span, writes).filter(|stamp| !self.is_retired(*stamp))
    }

    fn users(&self, track: Track) -> impl Iterator<Item = Stamp> {
        self.tracks[track.0 as usize].hazards.users().filter(|stamp| !self.is_retired(*stamp))
    }

    fn end_track(&mut self, track: Track) {
        self.spare_tracks.push(track);
        self.tracks[track.0 as usize] = TrackState::default();
    }
}

/// Threads that race may each make a value, of which one is kept.
#[inline]
pub fn get_or_try_init<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    #[cold]
    fn init<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        make().map(|value| cell.get_or_init(|| value))
    }
    cell.get().map_or_else(|| init(cell, make), Ok)
}
