//! Which entries use which elements of one buffer.

use super::{Stamp, lane::Lane};
use crate::span::Span;

/// The serials of the last entries on a lane that wrote some elements, and that used them at all.
struct Hazard {
    span: Span,
    lane: usize,
    written: u64,
    used: u64,
}

#[derive(Default)]
pub struct Hazards(Vec<Hazard>);

impl Hazards {
    /// The entries that a use would follow, retired or not. Any other that conflicts with it comes before one of them.
    #[inline(always)]
    pub fn conflicts(&self, span: Span, writes: bool) -> impl Iterator<Item = Stamp> {
        let stamp = move |it: &Hazard| Stamp { lane: it.lane, serial: if writes { it.used } else { it.written } };
        self.0.iter().filter(move |it| (writes || it.written != 0) && it.span.overlaps(span)).map(stamp)
    }

    /// The last use of each lane, of any elements or of none.
    pub fn users(&self) -> impl Iterator<Item = Stamp> {
        self.0.iter().map(|it| Stamp { lane: it.lane, serial: it.used })
    }

    /// Its elements and the serial of their last use, if one lane is all that uses it, and always the same ones.
    #[inline(always)]
    pub fn only_on(&self, lane: usize) -> Option<(Span, u64)> {
        match self.0.as_slice() {
            [only] if only.lane == lane => Some((only.span, only.used)),
            _ => None,
        }
    }

    /// Adds an entry that follows its conflicts.
    #[inline(always)]
    pub fn add(&mut self, span: Span, writes: bool, stamp: Stamp, lanes: &[Lane]) {
        let hazard = match self.0.as_mut_slice() {
            [only] if only.lane == stamp.lane && only.span == span => only,
            _ => self.find_or_add(span, writes, stamp.lane, lanes),
        };
        hazard.used = stamp.serial;
        if writes {
            hazard.written = stamp.serial;
        }
    }

    /// A write stands in for the entries whose elements it covers, so the list stays short.
    #[inline(never)]
    fn find_or_add(&mut self, span: Span, writes: bool, lane: usize, lanes: &[Lane]) -> &mut Hazard {
        self.0
            .retain(|it| lanes[it.lane].retired < it.used && !(writes && span.covers(it.span) && !it.span.is_empty()));
        match self.0.iter().position(|it| it.lane == lane && it.span == span) {
            Some(place) => &mut self.0[place],
            None => self.0.push_mut(Hazard { span, lane, written: 0, used: 0 }),
        }
    }
}
