//! A handle on one launch.

use std::fmt;

use crate::{Error, Result, timeline::Ticket};

/// A launch that was submitted. Dropping this changes nothing about it.
#[derive(Clone)]
pub struct Event(pub(crate) Progress);

#[derive(Clone)]
pub(crate) enum Progress {
    Over(Option<Error>),
    Queued(Ticket),
}

impl Event {
    /// Blocks until the launch is over.
    ///
    /// # Errors
    ///
    /// The launch failed, or used a failed buffer. Each call gives the same answer.
    pub fn wait(&self) -> Result<()> {
        let failure = match &self.0 {
            Progress::Over(failure) => failure.as_ref(),
            Progress::Queued(ticket) => ticket.wait(),
        };
        failure.map_or(Ok(()), |error| Err(error.clone().report()))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").finish_non_exhaustive()
    }
}
