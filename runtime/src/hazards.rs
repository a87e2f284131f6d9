//! Which unfinished work uses which elements of one buffer.

use std::ops::Range;

/// Some of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    #[inline]
    pub fn within(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        !self.within(other).is_empty()
    }

    #[inline]
    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

impl From<Range<usize>> for Span {
    fn from(Range { start, end }: Range<usize>) -> Self {
        Self { start, end }
    }
}

/// Users, each with its elements and whether it writes them.
pub struct Hazards<T>(Vec<(Span, bool, T)>);

impl<T> Hazards<T> {
    /// The users that a new one must follow.
    #[inline]
    pub fn conflicts(&self, span: Span, writes: bool) -> impl Iterator<Item = &T> {
        self.0.iter().filter(move |(theirs, written, _)| (writes || *written) && span.overlaps(*theirs)).map(|it| &it.2)
    }

    /// Adds a user that follows its conflicts. It stands in for those of them that it overwrites, and for the readers of
    /// its elements that it `follows` anyway, so the list stays short.
    #[inline]
    pub fn add(
        &mut self,
        span: Span,
        writes: bool,
        user: T,
        is_over: impl Fn(&T) -> bool,
        follows: impl Fn(&T) -> bool,
    ) {
        if span.is_empty() {
            return;
        }
        let is_replaced = |(theirs, written, earlier): &(Span, bool, T)| {
            span.covers(*theirs) && (writes || !written && follows(earlier))
        };
        match self.0.as_mut_slice() {
            [only] if is_replaced(only) => *only = (span, writes, user),
            _ => {
                self.0.retain(|entry| !is_replaced(entry) && !is_over(&entry.2));
                self.0.push((span, writes, user));
            }
        }
    }
}

impl<T> Default for Hazards<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}
