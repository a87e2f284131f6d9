//! Settles the failures of launches that ran as one piece of work, as if each had run by itself.

use std::{ops::Range, sync::Arc};

use super::{list::List, start::Step};
use crate::{Error, arguments::Access, buffer::Health, launch::Origin, queue::Ledger, span::Span};

/// It keeps no buffer alive.
pub struct Failures {
    ledger: Arc<Ledger>,
    /// Each with the step whose panic would be its own, and its part of `uses`.
    launches: Vec<(Origin, Option<usize>, Range<usize>)>,
    /// Each with its place in `claims`.
    uses: Vec<(usize, Access)>,
    claims: Vec<(Arc<Health>, Span)>,
}

impl Failures {
    pub fn new(list: &List, steps: &[Step]) -> Self {
        let mut launches = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            // In a fused kernel only the first can panic.
            let mut own = Some(index);
            let held = list.launches[step.launches.clone()].iter();
            launches.extend(held.map(|it| (it.launch.origin(), own.take(), it.uses.clone())));
        }
        let uses = list.uses.iter().map(|it| (it.claim, it.access)).collect();
        let claims = list.claims.iter().map(|it| (it.region().health().clone(), it.region().span())).collect();
        Self { ledger: list.queue.ledger().clone(), launches, uses, claims }
    }

    /// Gives each launch's failure, once they are over. `own` gives that of a launch whose buffers are good.
    pub fn settle(&self, own: impl Fn(Origin, Option<usize>) -> Option<Error>) -> Vec<Option<Error>> {
        let settle = |(origin, step, uses): &(Origin, Option<usize>, Range<usize>)| {
            let uses = self.uses[uses.clone()].iter().map(|&(claim, access)| {
                let (health, span) = &self.claims[claim];
                (&**health, *span, access)
            });
            let failure = Health::settle(uses, |inherited| {
                inherited.map(|it| origin.inherit(it)).or_else(|| own(*origin, *step))
            });
            failure.inspect(|error| self.ledger.note_failure(error.clone()))
        };
        self.launches.iter().map(settle).collect()
    }
}
