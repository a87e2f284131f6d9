//! Removes the stores to fields that nothing reads, by a backward analysis of which fields are live.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Exit, Kernel, Label, Op, Region};

/// The field of each access that has one, by its region and its place there.
pub type Accesses = FxHashMap<(Region, usize), usize>;

/// A bit for each field.
type Fields = u64;

pub fn remove_unread(kernel: &mut Kernel, accesses: &Accesses, outlasting: Fields) {
    let (after, rounds, unread) = Default::default();
    let mut liveness = Liveness { kernel, accesses, outlasting, after, rounds, has_grown: true, unread };
    while std::mem::take(&mut liveness.has_grown) {
        liveness.unread.clear();
        liveness.before(kernel.body);
    }
    let unread = liveness.unread;
    for (region, data) in &mut kernel.regions {
        let mut indices = 0..;
        data.instructions.retain(|_| indices.next().is_some_and(|index| !unread.contains(&(region, index))));
    }
}

struct Liveness<'a> {
    kernel: &'a Kernel,
    accesses: &'a Accesses,
    outlasting: Fields,
    /// What is live after each construct, and at the start of each loop's round.
    after: SecondaryMap<Label, Fields>,
    rounds: SecondaryMap<Label, Fields>,
    has_grown: bool,
    unread: FxHashSet<(Region, usize)>,
}

impl Liveness<'_> {
    fn before(&mut self, region: Region) -> Fields {
        let data = &self.kernel.regions[region];
        let mut live = match data.exit {
            Exit::Break(label, _) => self.after[label],
            Exit::Continue(label, _) => self.rounds[label],
            Exit::Return => self.outlasting,
            Exit::Panic(_) | Exit::Unreachable => 0,
        };
        for (index, op) in data.instructions.iter().map(|it| &it.op).enumerate().rev() {
            if let Some(label) = op.label() {
                self.after[label] = live;
                live = op.regions().into_iter().fold(0, |live, inner| live | self.before(inner));
                if matches!(op, Op::Loop { .. }) {
                    self.has_grown |= std::mem::replace(&mut self.rounds[label], live) != live;
                }
            } else if let Some(field) = self.accesses.get(&(region, index)).map(|field| 1 << field) {
                let is_store = op.has_effect();
                if is_store && live & field == 0 {
                    self.unread.insert((region, index));
                }
                live = if is_store { live & !field } else { live | field };
            }
        }
        live
    }
}
