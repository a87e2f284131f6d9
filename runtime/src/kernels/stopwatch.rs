//! Times single launches without waiting for them.

use std::{sync::Mutex, time::Instant};

use falx_backends::driver::{Accelerator, Marker, Stream};

use crate::lock;

/// The time of one launch.
pub enum Lap {
    Running([Marker; 2]),
    /// In seconds. It is infinite if it could not be taken.
    Over(f64),
}

pub struct Stopwatch {
    accelerator: Option<&'static dyn Accelerator>,
    /// Markers are never destroyed.
    spares: Mutex<Vec<[Marker; 2]>>,
}

impl Stopwatch {
    pub fn new(accelerator: Option<&'static dyn Accelerator>) -> Self {
        Self { accelerator, spares: Mutex::default() }
    }

    pub fn time<T>(&self, stream: Stream, launch: impl FnOnce() -> T) -> (T, Lap) {
        let Some(accelerator) = self.accelerator else {
            let start = Instant::now();
            return (launch(), Lap::Over(start.elapsed().as_secs_f64()));
        };
        let spare = lock(&self.spares).pop();
        let markers = spare.or_else(|| Some([accelerator.new_marker(true).ok()?, accelerator.new_marker(true).ok()?]));
        let markers = markers.filter(|markers| accelerator.mark(stream, markers[0]).is_ok());
        let launched = launch();
        let markers = markers.filter(|markers| accelerator.mark(stream, markers[1]).is_ok());
        (launched, markers.map_or(Lap::Over(f64::INFINITY), Lap::Running))
    }

    /// The seconds, once the launch is over.
    pub fn read(&self, lap: &mut Lap) -> Option<f64> {
        if let (Lap::Running([start, end]), Some(accelerator)) = (&*lap, self.accelerator)
            && accelerator.is_reached(*end).unwrap_or(true)
        {
            let seconds = accelerator.seconds_between(*start, *end).unwrap_or(f64::INFINITY);
            lock(&self.spares).push([*start, *end]);
            *lap = Lap::Over(seconds);
        }
        if let Lap::Over(seconds) = *lap { Some(seconds) } else { None }
    }
}
