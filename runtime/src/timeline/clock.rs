//! Reads a device's clock, as the host's instants.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use falx_backends::driver::{Accelerator, Direction, Marker};

use super::Timeline;
use crate::{Result, Timing, lock};

/// Drivers give the time between two markers as an `f32`, which resolves a tenth of a microsecond up to this many seconds.
const MAX_EPOCH_AGE: f64 = 1.0;

#[derive(Default)]
pub struct Clock(Mutex<Markers>);

#[derive(Default)]
struct Markers {
    /// One that has been reached, and when.
    epoch: Option<(Marker, Instant)>,
    spares: Vec<Marker>,
}

impl Clock {
    /// Two timed markers. The first call also sets the clock by the host's.
    pub fn markers(&self, timeline: &Timeline) -> Result<[Marker; 2]> {
        let (accelerator, mut markers) = (timeline.accelerator, lock(&self.0));
        while markers.spares.len() < 3 {
            markers.spares.push(accelerator.new_marker(true)?);
        }
        if markers.epoch.is_none() {
            let marker = markers.spares[0];
            accelerator.mark(timeline.transfer_stream(Direction::ToHost)?, marker)?;
            accelerator.wait_for(marker)?;
            markers.epoch = Some((markers.spares.swap_remove(0), Instant::now()));
        }
        Ok([(); 2].map(|()| markers.spares.pop().expect("there were enough")))
    }

    pub fn take_back(&self, markers: Option<[Marker; 2]>) {
        lock(&self.0).spares.extend(markers.into_iter().flatten());
    }

    /// When two of its markers were reached. It takes them back.
    pub fn read(&self, accelerator: &dyn Accelerator, [first, second]: [Marker; 2]) -> Result<Timing> {
        let Markers { epoch: Some((epoch, at)), spares } = &mut *lock(&self.0) else {
            unreachable!("`markers` set it")
        };
        spares.extend([second, first]);
        let (offset, length) =
            (accelerator.seconds_between(*epoch, first)?, accelerator.seconds_between(first, second)?);
        let positive = |seconds: f64| Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let start = *at + positive(offset) - positive(-offset);
        if offset > MAX_EPOCH_AGE {
            std::mem::swap(epoch, spares.last_mut().expect("it is `first`"));
            *at = start;
        }
        Ok(Timing { start, end: start + positive(length) })
    }
}
