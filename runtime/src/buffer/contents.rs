//! Which copies of a buffer hold which of its elements.

use std::sync::{
    Arc, Mutex, MutexGuard,
    atomic::{AtomicU64, Ordering},
};

use falx_backends::driver::freeze;
use rangemap::RangeMap;
use smallvec::SmallVec;

use crate::{Byte, lock, span::Span, timeline::Verdict};

/// A set of a buffer's copies: a bit for the host's, and one for each replica.
pub type Places = u64;

pub const HOST: Places = 1;

/// Contents that can be made anywhere without a transfer.
#[derive(Clone, PartialEq, Eq)]
pub enum Pattern {
    Zeros,
    /// Every element has these bytes.
    Repeat(Arc<[u8]>),
}

impl Pattern {
    pub fn of(element: &[Byte]) -> Self {
        let mut element = element.to_vec();
        let bytes = freeze(&mut element);
        if bytes.iter().all(|&byte| byte == 0) { Self::Zeros } else { Self::Repeat(bytes.into()) }
    }

    /// What is repeated.
    pub fn unit(&self) -> &[u8] {
        match self {
            Self::Zeros => &[0],
            Self::Repeat(element) => element,
        }
    }

    /// Keeps the unit alive for a queued fill.
    pub fn keeper(&self) -> Option<Verdict> {
        let Self::Repeat(element) = self.clone() else { return None };
        Some(Box::new(move || {
            let _kept = &element;
            None
        }))
    }
}

/// Where some elements are. A pattern or at least one current copy always gives them.
#[derive(Clone, PartialEq, Eq)]
pub struct Whereabouts {
    pub current: Places,
    pub pattern: Option<Pattern>,
}

impl Whereabouts {
    pub fn only(place: Places) -> Self {
        Self { current: place, pattern: None }
    }
}

pub struct Contents {
    parts: Mutex<RangeMap<usize, Whereabouts>>,
    /// The places that hold all elements, and the one that holds them alone. They spare a repeated launch the lock.
    ready: [AtomicU64; 2],
}

impl Contents {
    pub fn new(all: Span, whereabouts: Whereabouts) -> Self {
        let contents = Self { parts: Mutex::default(), ready: Default::default() };
        contents.lock().set(all, whereabouts);
        contents
    }

    /// Whether a place can be read, or written, with no change here.
    #[inline]
    pub fn is_ready(&self, place: Places, writes: bool) -> bool {
        self.ready[usize::from(writes)].load(Ordering::Acquire) & place != 0
    }

    pub fn lock(&self) -> Parts<'_> {
        Parts { map: lock(&self.parts), ready: &self.ready }
    }
}

pub struct Parts<'a> {
    map: MutexGuard<'a, RangeMap<usize, Whereabouts>>,
    ready: &'a [AtomicU64; 2],
}

impl Parts<'_> {
    pub fn of(&self, span: Span) -> SmallVec<[(Span, Whereabouts); 4]> {
        let parts = self.map.overlapping(span.range()).map(|(part, it)| (span.within(part.clone().into()), it.clone()));
        parts.filter(|(part, _)| !part.is_empty()).collect()
    }

    pub fn set(&mut self, span: Span, whereabouts: Whereabouts) {
        if span.is_empty() {
            return;
        }
        self.map.insert(span.range(), whereabouts);
        // Neighbours that agree are one part. A buffer in many parts always takes the lock.
        let is_whole = self.map.len() == 1;
        let whole = self.map.first_range_value().map(|(_, it)| it).filter(|_| is_whole);
        let alone = whole.filter(|it| it.pattern.is_none() && it.current.is_power_of_two());
        for (ready, whereabouts) in self.ready.iter().zip([whole, alone]) {
            ready.store(whereabouts.map_or(0, |it| it.current), Ordering::Release);
        }
    }
}
