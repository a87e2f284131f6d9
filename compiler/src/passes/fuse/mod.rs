//! Joins consecutive launches over one range into a kernel in which each item runs all of their bodies in turn.
//!
//! That is right only if no item needs what another does in a different launch, which depends on the launches' sizes
//! and scalars. So a kernel is first made a [`Stage`], once. `survey` then finds what one launch of it touches, and
//! `group` compares surveys. Its [`Recipe`] holds all that the code depends on, and serves any launches that give the
//! same one. `write` follows it and forwards stored values, and `stores` drops the stores that nothing reads.

mod group;
mod numbers;
mod stores;
mod survey;
mod write;

use std::collections::BTreeSet;

use cranelift_entity::{EntitySet, SecondaryMap};

pub use self::group::{Binding, Group, Member, Recipe};
pub use self::survey::Survey;
pub use self::write::{ARGUMENTS_ALIGN, Fused, fuse};
use super::simplify;
use crate::ir::{Exit, Kernel, Label, Op, Region, Space, Value, Values};

/// The most instructions of a fused kernel. In a larger one, arithmetic outweighs the traffic that fusion saves.
const MAX_SIZE: usize = 4000;

/// A survey recurses this deep on the thread that launches.
const MAX_DEPTH: usize = 24;

/// Simplifying recurses this deep, with larger frames, on a thread with an ordinary stack.
const MAX_LOWERED_DEPTH: usize = 96;

/// Why a launch does not join those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says it")]
pub enum Obstacle {
    #[error("one of them prints")]
    Prints,
    #[error("in one of them, items wait for each other")]
    Waits,
    #[error("one of them has assembly with effects")]
    Assembly,
    #[error("one of them prefetches")]
    Prefetches,
    #[error("one of them has `#[constant]` parameters")]
    Constants,
    #[error("the fused kernel would be too large")]
    TooLarge,
    #[error("their ranges differ")]
    Ranges,
    #[error("only one of them has `fp = fast`")]
    FloatModes,
    #[error("a kernel with groups or a reduction can only come last")]
    Groups,
    #[error("its sizes do not prove that the later one cannot panic")]
    MayPanic,
    #[error("the first may panic, which would not fail the later one")]
    SurvivesPanic,
    #[error("they use overlapping parts of a buffer that start at different elements")]
    Overlap,
    #[error("an item may use an element that another item writes")]
    CrossesItems,
    #[error("they are independent and have loops, so they are left to overlap")]
    Independent,
    #[error("one of them has scattered accesses, which would slow the other's vectors")]
    Scattered,
}

/// A kernel that is ready to be surveyed and fused.
pub struct Stage {
    kernel: Kernel,
    size: usize,
    private_size: u64,
    has_loops: bool,
    inputs: Vec<(usize, usize)>,
}

impl Stage {
    /// Simplifies a kernel, or says why it can never be fused.
    pub fn new(kernel: &Kernel) -> Result<Self, Obstacle> {
        if !nests_within(kernel, kernel.body, MAX_LOWERED_DEPTH) {
            return Err(Obstacle::TooLarge);
        }
        let kernel = simplify(kernel.clone());
        let has = |is_wanted: fn(&Op) -> bool| kernel.instructions().any(|it| is_wanted(&it.op));
        if kernel.prints() {
            return Err(Obstacle::Prints);
        }
        if has(|op| matches!(op, Op::HasFailed | Op::Fence(..))) {
            return Err(Obstacle::Waits);
        }
        if has(Op::is_volatile_assembly) {
            return Err(Obstacle::Assembly);
        }
        if has(|op| matches!(op, Op::Prefetch { .. })) {
            return Err(Obstacle::Prefetches);
        }
        let size = kernel.instructions().count();
        if size > MAX_SIZE || !nests_within(&kernel, kernel.body, MAX_DEPTH) {
            return Err(Obstacle::TooLarge);
        }
        let (has_loops, inputs) = (has(|op| matches!(op, Op::Loop { .. })), inputs(&kernel));
        Ok(Self { private_size: kernel.private_size(), kernel, size, has_loops, inputs })
    }

    /// Whether an item's work has no bound that its code shows.
    pub fn has_loops(&self) -> bool {
        self.has_loops
    }

    /// Where each of its buffers stands in the arguments, in their order.
    pub fn buffers(&self) -> impl Iterator<Item = u32> {
        self.kernel.memories.values().filter_map(|memory| match memory.space {
            Space::Buffer { address_at, .. } => Some(address_at),
            _ => None,
        })
    }

    /// The offset and size of each argument that a survey depends on.
    pub fn inputs(&self) -> &[(usize, usize)] {
        &self.inputs
    }
}

fn nests_within(kernel: &Kernel, region: Region, depth: usize) -> bool {
    let mut inner = kernel.regions[region].instructions.iter().flat_map(|it| it.op.regions());
    inner.all(|region| depth > 0 && nests_within(kernel, region, depth - 1))
}

/// The arguments from which integer arithmetic leads to a condition or an offset.
fn inputs(kernel: &Kernel) -> Vec<(usize, usize)> {
    let mut sources = SecondaryMap::<Value, Values>::new();
    let mut results = SecondaryMap::<Label, Values>::new();
    let (mut pending, mut arguments) = (Vec::new(), Vec::new());
    for region in kernel.reachable_regions().map(|region| &kernel.regions[region]) {
        for it in &region.instructions {
            it.op.label().inspect(|&label| results[label] = it.results.clone());
            match it.op {
                Op::Load { memory, offset } if kernel.memories[memory].space == Space::Arguments => {
                    arguments.extend(kernel.constant(offset).map(|at| (it.results[0], at as usize)));
                }
                Op::If { condition: root, .. }
                | Op::Assert { condition: root, .. }
                | Op::Load { offset: root, .. }
                | Op::Store { offset: root, .. } => pending.push(root),
                Op::Atomic(ref atomic) => pending.push(atomic.operands[0]),
                Op::Loop { .. } => {}
                _ => it.results.iter().for_each(|&result| sources[result] = it.op.operands()),
            }
        }
        if let Exit::Break(label, values) = &region.exit {
            results[*label].iter().zip(values).for_each(|(&result, &value)| sources[result].push(value));
        }
    }
    let mut reached = EntitySet::new();
    while let Some(value) = pending.pop() {
        if !kernel.type_of(value).scalar.is_float() && reached.insert(value) {
            pending.extend(&sources[value]);
        }
    }
    let inputs = arguments.into_iter().filter(|&(value, _)| reached.contains(value));
    BTreeSet::from_iter(inputs.map(|(value, at)| (at, kernel.type_of(value).scalar.size() as usize)))
        .into_iter()
        .collect()
}
