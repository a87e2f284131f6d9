//! Which of a buffer's elements are failed.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use rangemap::RangeMap;

use crate::{Error, arguments::Access, lock, span::Span};

/// How many buffers have failed elements. Mostly none do, which spares each launch a look at its own.
static FAILED_BUFFERS: AtomicUsize = AtomicUsize::new(0);

/// The failures that retired work has left. Queued work shares it with the buffer.
#[derive(Default)]
pub struct Health {
    /// Spares healthy buffers the lock. Whoever must see a change has waited for it, or has a later borrow.
    has_failures: AtomicBool,
    failures: Mutex<RangeMap<usize, Failure>>,
}

#[derive(Clone)]
struct Failure(Error);

impl PartialEq for Failure {
    fn eq(&self, other: &Self) -> bool {
        self.0.is(&other.0)
    }
}

impl Eq for Failure {}

impl Health {
    #[inline]
    pub fn any_is_failed() -> bool {
        FAILED_BUFFERS.load(Relaxed) != 0
    }

    /// The failure of the first of these elements that has one.
    #[inline]
    pub fn failure(&self, span: Span) -> Option<Error> {
        if self.has_failures.load(Relaxed) { self.find(span) } else { None }
    }

    #[cold]
    fn find(&self, span: Span) -> Option<Error> {
        let failures = lock(&self.failures);
        failures.overlapping(span.range()).next().filter(|_| !span.is_empty()).map(|(_, failure)| failure.0.clone())
    }

    /// Passes failure from the inputs of work that is over to its outputs. `failure` gets that of the inputs, and gives the
    /// work's.
    #[inline]
    pub fn settle<'a>(
        uses: impl Iterator<Item = (&'a Self, Span, Access)> + Clone,
        failure: impl FnOnce(Option<Error>) -> Option<Error>,
    ) -> Option<Error> {
        let failure =
            failure(uses.clone().filter(|it| it.2.inherits()).find_map(|(health, span, _)| health.failure(span)));
        let settled = uses.filter(|&(.., access)| access == Access::Replace || access.writes() && failure.is_some());
        settled.for_each(|(health, span, _)| health.replace(span, failure.clone()));
        failure
    }

    pub fn replace(&self, span: Span, failure: Option<Error>) {
        if span.is_empty() || failure.is_none() && !self.has_failures.load(Relaxed) {
            return;
        }
        let mut failures = lock(&self.failures);
        match failure {
            Some(error) => failures.insert(span.range(), Failure(error)),
            None => failures.remove(span.range()),
        }
        self.note(!failures.is_empty());
    }

    fn note(&self, has_failures: bool) {
        match (self.has_failures.swap(has_failures, Relaxed), has_failures) {
            (false, true) => _ = FAILED_BUFFERS.fetch_add(1, Relaxed),
            (true, false) => _ = FAILED_BUFFERS.fetch_sub(1, Relaxed),
            _ => {}
        }
    }
}

impl Drop for Health {
    fn drop(&mut self) {
        self.note(false);
    }
}
