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

    /// The serial of the last use, if this lane is all that uses it, and only these elements.
    #[inline(always)]
    pub fn only(&self, lane: usize, span: Span) -> Option<u64> {
        match self.0.as_slice() {
            [only] if only.lane == lane && only.span == span => Some(only.used),
            _ => None,
        }
    }

    /// [`Self::add`] for the lane and the elements that [`Self::only`] has taken.
    #[inline(always)]
    pub fn add_to_only(&mut self, writes: bool, serial: u64) {
        self.0[0].note(writes, serial);
    }

    /// Adds an entry that follows its conflicts. A write stands in for the entries whose elements it covers, so the list stays
    /// short.
    pub fn add(&mut self, span: Span, writes: bool, Stamp { lane, serial }: Stamp, lanes: &[Lane]) {
        self.0
            .retain(|it| lanes[it.lane].retired < it.used && !(writes && span.covers(it.span) && !it.span.is_empty()));
        let hazard = match self.0.iter().position(|it| it.lane == lane && it.span == span) {
            Some(place) => &mut self.0[place],
            None => self.0.push_mut(Hazard { span, lane, written: 0, used: 0 }),
        };
        hazard.note(writes, serial);
    }
}

impl Hazard {
    #[inline(always)]
    fn note(&mut self, writes: bool, serial: u64) {
        self.used = serial;
        if writes {
            self.written = serial;
        }
    }
}
