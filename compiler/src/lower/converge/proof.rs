//! Proves that the items of the first group disagree on a condition, by working it out for each.

use rustc_hash::FxHashMap;

use crate::ir::{Group, Kernel, Op, Scope, Value, fold};

/// How many operations deep a condition is followed.
const DEPTH: u32 = 32;

/// Whether some items of one scope find a condition true, and others false.
pub(super) fn disagree(kernel: &Kernel, definitions: &FxHashMap<Value, Op>, condition: Value, scope: Scope) -> bool {
    let Some(group) = kernel.group else { return false };
    let evaluate =
        |index| Item { kernel, definitions, group, index, known: FxHashMap::default() }.value(condition, DEPTH);
    let Some(truths) = (0..group.items()).map(evaluate).collect::<Option<Vec<_>>>() else { return false };
    let together = if scope == Scope::SubGroup { group.sub_group_size } else { group.items() };
    truths.chunks(together as usize).any(|truths| truths.iter().any(|&truth| truth != truths[0]))
}

struct Item<'k> {
    kernel: &'k Kernel,
    definitions: &'k FxHashMap<Value, Op>,
    group: Group,
    index: u32,
    known: FxHashMap<Value, u128>,
}

impl Item<'_> {
    fn value(&mut self, value: Value, depth: u32) -> Option<u128> {
        if let Some(bits) = self.kernel.constant(value).or(self.known.get(&value).copied()) {
            return Some(bits);
        }
        let (op, depth, kernel) = (self.definitions.get(&value)?, depth.checked_sub(1)?, self.kernel);
        let ty = |value| kernel.type_of(value).scalar;
        let bits = match *op {
            Op::GroupId(_) => 0,
            Op::LocalIndex => self.index.into(),
            Op::GlobalId(dimension) | Op::LocalId(dimension) => {
                let (own, faster) = self.group.size[usize::from(3 - kernel.dimensions + dimension)..].split_first()?;
                (self.index / faster.iter().product::<u32>() % own).into()
            }
            Op::Binary(op, a, b) => fold::binary(op, ty(a), self.value(a, depth)?, self.value(b, depth)?)?,
            Op::Compare(op, a, b) => fold::compare(op, ty(a), self.value(a, depth)?, self.value(b, depth)?).into(),
            Op::Cast(op, a) => fold::cast(op, ty(a), ty(value), self.value(a, depth)?)?,
            _ => return None,
        };
        self.known.insert(value, bits);
        Some(bits)
    }
}
