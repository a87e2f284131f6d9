//! The past accesses to one shared memory, and which of them a new one races with.
//!
//! For each kind of access, a cell keeps the latest and the one from the item farthest from that. Whoever comes next is
//! at least as far from one of the two as from any that was dropped, so no race that only barriers could have prevented
//! is missed, and a cell's size does not depend on how many items use it.

use falx_compiler::ir::Site;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    finding::AccessKind,
    order::{Clock, Order, Released, Time},
};

const PAGE_CELLS: u64 = 32;

type Cell = SmallVec<[Record; 2]>;

/// A past access.
#[derive(Clone, Copy)]
pub struct Record {
    pub item: u32,
    pub site: Site,
    pub kind: AccessKind,
    time: Time,
    /// It happens before a later store, which stands in for it against all but another store of the same value.
    is_superseded: bool,
}

/// An access that is about to happen.
pub struct Attempt<'a> {
    pub clock: &'a Clock,
    pub site: Site,
    pub kind: AccessKind,
    pub offset: u64,
    pub size: u32,
    /// For a plain store, the bits that it flips.
    pub flips: u128,
}

pub struct Shadow {
    /// A cell stands for `1 << shift` bytes: the kernel's smallest access to this memory.
    shift: u32,
    cells: Vec<[Cell; PAGE_CELLS as usize]>,
    /// Where each page that was touched stands in `cells`.
    pages: FxHashMap<u64, usize>,
    last_page: (u64, usize),
    /// The release sequences, by byte offset.
    pub released: FxHashMap<u64, Released>,
}

impl Shadow {
    pub fn new(cell_size: u32) -> Self {
        let (pages, released) = Default::default();
        Self { shift: cell_size.ilog2(), cells: Vec::new(), pages, last_page: (u64::MAX, 0), released }
    }

    fn cell(&mut self, index: u64) -> &mut Cell {
        let page = index / PAGE_CELLS;
        if self.last_page.0 != page {
            let place = *self.pages.entry(page).or_insert(self.cells.len());
            if place == self.cells.len() {
                self.cells.push(Default::default());
            }
            self.last_page = (page, place);
        }
        &mut self.cells[self.last_page.1][(index % PAGE_CELLS) as usize]
    }

    /// Records an access, and gives the offset of its first byte that nothing had written.
    ///
    /// # Errors
    ///
    /// The offset of the first byte on which it races, and the earlier access.
    pub fn access(&mut self, attempt: &Attempt, order: &mut Order) -> Result<Option<u64>, (u64, Record)> {
        let &Attempt { clock, site, kind, offset, size, flips } = attempt;
        let new = Record { item: clock.item(), site, kind, time: order.now(), is_superseded: false };
        let (shift, mut unwritten) = (self.shift, None);
        let mut within = 0;
        while within < size {
            let at = offset + u64::from(within);
            let keeps_value = kind == AccessKind::Write && (flips >> (8 * within)) << (128 - (8 << shift)) == 0;
            let cell = self.cell(at >> shift);
            let mut is_written = false;
            // Latest first, as that is the nearest to blame.
            for old in cell.iter().rev() {
                is_written |= old.kind.writes();
                if conflicts(old, kind, keeps_value, clock) && !order.precedes(old.item, old.time, clock) {
                    return Err((at, *old));
                }
            }
            if !is_written && unwritten.is_none() {
                unwritten = Some(at);
            }
            if kind == AccessKind::Write {
                supersede(cell, keeps_value);
            }
            remember(cell, new, clock);
            within += 1 << shift;
        }
        if kind == AccessKind::Write && !self.released.is_empty() {
            (offset & !3..offset + u64::from(size)).step_by(4).for_each(|at| _ = self.released.remove(&at));
        }
        Ok(unwritten)
    }
}

fn conflicts(old: &Record, new: AccessKind, keeps_value: bool, clock: &Clock) -> bool {
    if old.is_superseded {
        return keeps_value;
    }
    match (old.kind.scope(), new.scope()) {
        _ if !old.kind.writes() && !new.writes() => false,
        (Some(a), Some(b)) => !clock.shares_scope(a.min(b), old.item),
        _ => !(keeps_value && old.kind == AccessKind::Write),
    }
}

/// Keeps only the latest of the accesses that a store has just been found to follow.
fn supersede(cell: &mut Cell, keeps_value: bool) {
    let is_followed = |old: &Record| old.is_superseded || !(keeps_value && old.kind == AccessKind::Write);
    if let Some(&latest) = cell.iter().filter(|old| is_followed(old)).max_by_key(|old| old.time) {
        cell.retain(|old| !is_followed(old));
        cell.insert(0, Record { is_superseded: true, ..latest });
    }
}

fn remember(cell: &mut Cell, new: Record, clock: &Clock) {
    let mut farthest: Option<Record> = None;
    cell.retain(|old| {
        let is_alike = old.kind == new.kind && !old.is_superseded;
        if is_alike
            && !clock.has_passed(old.item, old.time)
            && farthest.is_none_or(|it| clock.distance(it.item) <= clock.distance(old.item))
        {
            farthest = Some(*old);
        }
        !is_alike
    });
    if let Some(farthest) = farthest {
        cell.push(farthest);
    }
    cell.push(new);
}
