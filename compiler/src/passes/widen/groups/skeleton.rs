//! Finds the control flow that a group's gangs must go through together.

use cranelift_entity::EntitySet;

use crate::ir::{Instruction, Kernel, Label, Op, Region, Scope};
use crate::passes::widen::shapes::Shapes;

/// The constructs inside which a gang's turn can end.
#[derive(Default)]
pub(super) struct Skeleton {
    pub(super) constructs: EntitySet<Label>,
    /// The loops after each round of which the other gangs get a turn, since this one may be waiting for them.
    pub(super) yielding: EntitySet<Label>,
}

/// What a region has at any depth.
#[derive(Clone, Copy, Default)]
struct Contents {
    ends_turn: bool,
    polls: bool,
    has_group_barrier: bool,
}

impl Skeleton {
    pub(super) fn find(kernel: &Kernel, shapes: &Shapes, may_wait: bool) -> Self {
        let mut skeleton = Self::default();
        skeleton.survey(kernel, kernel.body, may_wait);
        // An exit from a phase to the skeleton would have to be sorted out gang by gang, so it joins the skeleton.
        for op in kernel.instructions().map(|it| &it.op) {
            if op.label().is_some_and(|label| skeleton.constructs.contains(label)) {
                let inner = op.regions().into_iter().flat_map(|region| &kernel.regions[region].instructions);
                skeleton
                    .constructs
                    .extend(inner.filter_map(|it| it.op.label()).filter(|&label| !shapes.is_root(label)));
            }
        }
        skeleton
    }

    fn survey(&mut self, kernel: &Kernel, region: Region, may_wait: bool) -> Contents {
        let mut all = Contents::default();
        for Instruction { op, .. } in &kernel.regions[region].instructions {
            let is_local = op.memory().is_some_and(|memory| kernel.memories[memory].space.is_local());
            let mut own = Contents {
                ends_turn: matches!(op, Op::Barrier(_)),
                polls: matches!(op, Op::Atomic(_)) || matches!(op, Op::Load { .. }) && is_local,
                has_group_barrier: *op == Op::Barrier(Scope::Group),
            };
            op.regions().into_iter().for_each(|inner| own.add(self.survey(kernel, inner, may_wait)));
            if let Op::Loop { label, .. } = *op
                && may_wait
                && own.polls
                && !own.has_group_barrier
            {
                self.yielding.insert(label);
                own.ends_turn = true;
            }
            self.constructs.extend(op.label().filter(|_| own.ends_turn));
            all.add(own);
        }
        all
    }
}

impl Contents {
    fn add(&mut self, other: Self) {
        self.ends_turn |= other.ends_turn;
        self.polls |= other.polls;
        self.has_group_barrier |= other.has_group_barrier;
    }
}
