//! One stopwatch for the host and for devices.

use std::time::{Duration, Instant};

use crate::{
    Error, ErrorKind, Event, Queue, Result,
    timeline::{Ending, Entry},
};

/// Measures the time from [`start`](Self::start) to [`stop`](Self::stop), on the host's clock or on a device's.
#[derive(Debug)]
pub struct Timer {
    queue: Option<Queue>,
    started: Option<Instant>,
}

impl Timer {
    /// One for the calling thread's own work.
    pub fn host() -> Self {
        Self { queue: None, started: None }
    }

    /// One for the work that is submitted to a queue, on its device's clock.
    pub fn on(queue: &Queue) -> Self {
        Self { queue: Some(queue.timed()), started: None }
    }

    /// Waits for the queue's earlier work, and starts anew.
    ///
    /// # Errors
    ///
    /// The driver refuses.
    pub fn start(&mut self) -> Result<()> {
        self.started = None;
        self.started = Some(self.now()?);
        Ok(())
    }

    /// Waits for the queue's work, and gives the time from the start to its end.
    ///
    /// # Errors
    ///
    /// The timer is not running, or as for [`Queue::wait`].
    pub fn stop(&mut self) -> Result<Duration> {
        let start = self.started.take().ok_or_else(|| Error::new(ErrorKind::Invalid, "the timer was not started"))?;
        let end = self.now()?;
        self.queue.as_ref().map_or(Ok(()), Queue::wait).map(|()| end - start)
    }

    /// When all of the queue's work is over.
    fn now(&self) -> Result<Instant> {
        let Some(queue) = &self.queue else { return Ok(Instant::now()) };
        queue.ledger().wait_for_jobs()?;
        if queue.timeline().is_none() {
            return Ok(Instant::now());
        }
        let entry = Entry { joins_queue: true, ..Entry::new(Some(queue), &[], Ending::Other) };
        Ok(Event::from(queue.enqueue(entry, |_, _| Ok(()))?).timing()?.end)
    }
}
