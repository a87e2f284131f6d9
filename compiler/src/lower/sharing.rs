//! Lets long arrays that are never alive together use one memory.
//!
//! Every call is inlined, so without this a function's arrays would take room again for each place that calls it.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::storage::SHORT_ARRAY;
use crate::ir::{Kernel, Memory, Op, Space};

/// Merges private memories by linear scan, given the times in which each matters.
pub(super) fn share_memories(kernel: &mut Kernel, mut lifetimes: Vec<(Memory, RangeInclusive<u32>)>) {
    lifetimes.sort_by_key(|(memory, lifetime)| (*lifetime.start(), *memory));
    // Each memory that is kept, and the time until which it is taken.
    let mut kept: Vec<(Memory, u32)> = Vec::new();
    let mut replacements = FxHashMap::default();
    for (memory, lifetime) in lifetimes {
        let array = |memory| match kernel.memories[memory].space {
            Space::Private { element, count } => (element, count),
            _ => unreachable!("only private memories have lifetimes"),
        };
        let (element, count) = array(memory);
        // A short array may yet move to registers, unless it is tied to another.
        if u64::from(count) <= SHORT_ARRAY {
            continue;
        }
        let free = kept.iter_mut().filter(|(other, end)| end < lifetime.start() && array(*other).0 == element);
        match free.min_by_key(|(other, _)| array(*other).1.abs_diff(count)) {
            Some((other, end)) => {
                *end = *lifetime.end();
                kernel.memories[*other].space = Space::Private { element, count: count.max(array(*other).1) };
                replacements.insert(memory, *other);
            }
            None => kept.push((memory, *lifetime.end())),
        }
    }
    for instruction in kernel.regions.values_mut().flat_map(|region| &mut region.instructions) {
        if let Op::Load { memory, .. } | Op::Store { memory, .. } = &mut instruction.op {
            *memory = replacements.get(memory).copied().unwrap_or(*memory);
        }
    }
}
