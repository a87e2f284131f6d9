//! If-conversion: a cheap `If` or `Block` with no effect becomes its operations and some selects.

use super::rewrite::Rewriter;
use crate::ir::{Binary, Exit, Instruction, Kernel, Label, Op, Region, Unary, Value, Values};

/// About the cost of a mispredicted or divergent branch, in simple operations.
const BUDGET: u32 = 10;

/// What it costs to run an operation needlessly, if that is allowed.
pub(super) fn cost(kernel: &Kernel, op: &Op) -> Option<u32> {
    use Binary::{FloatDiv, SignedDiv, SignedRem, UnsignedDiv, UnsignedRem};
    kernel.is_speculable(op).then_some(match op {
        Op::Binary(SignedDiv | SignedRem | UnsignedDiv | UnsignedRem, ..) => 4,
        Op::Binary(Binary::ApproximateDiv, ..) | Op::Unary(Unary::ApproximateSqrt, _) => 4,
        Op::Binary(FloatDiv, ..) | Op::Unary(Unary::Sqrt, _) | Op::Extract { .. } | Op::FirstLane(_) => BUDGET + 1,
        _ => 1,
    })
}

impl Rewriter<'_> {
    pub(super) fn is_cheap(&self, construct: &Instruction) -> bool {
        self.afford_construct(construct, BUDGET + 1).is_some()
    }

    /// Gives what is left of the budget.
    fn afford_construct(&self, Instruction { op, results }: &Instruction, budget: u32) -> Option<u32> {
        // A select takes a condition with as many lanes as its values.
        if matches!(op, Op::Loop { .. }) || results.iter().any(|&result| self.source.type_of(result).lanes > 1) {
            return None;
        }
        let label = op.label()?;
        op.regions().into_iter().try_fold(budget.checked_sub(1)?, |budget, region| self.afford(region, label, budget))
    }

    fn afford(&self, region: Region, label: Label, budget: u32) -> Option<u32> {
        let region = &self.source.regions[region];
        if !matches!(region.exit, Exit::Break(target, _) if target == label) {
            return None;
        }
        region.instructions.iter().try_fold(budget, |budget, it| match self.early_exit(&it.op, label) {
            Some((_, arm)) => self.afford(arm, label, budget.checked_sub(1)?),
            None if it.op.label().is_some() => self.afford_construct(it, budget),
            None => budget.checked_sub(cost(self.source, &it.op)?),
        })
    }

    /// The outcome and arm of a guard that breaks to `label`.
    fn early_exit(&self, op: &Op, label: Label) -> Option<(bool, Region)> {
        let breaks = |arm| matches!(self.source.regions[arm].exit, Exit::Break(target, _) if target == label);
        self.source.guarded_arm(op).filter(|&(_, arm)| breaks(arm))
    }

    /// Copies a construct that [`Self::is_cheap`].
    pub(super) fn speculate(&mut self, Instruction { op, results }: &Instruction) {
        let values = match *op {
            Op::If { label, condition, then, otherwise } => {
                let (then, otherwise) = (self.flatten(then, 0, label), self.flatten(otherwise, 0, label));
                self.select_all(condition, then, otherwise)
            }
            _ => self.flatten(op.regions()[0], 0, op.label().expect("it is a construct")),
        };
        self.bind(results, &values);
    }

    /// Copies a region from its instruction `start` on, and gives what it breaks with.
    fn flatten(&mut self, region: Region, start: usize, label: Label) -> Values {
        let data = &self.source.regions[region];
        for (index, instruction) in data.instructions.iter().enumerate().skip(start) {
            match self.early_exit(&instruction.op, label) {
                Some((outcome, arm)) => {
                    let (early, late) = (self.flatten(arm, 0, label), self.flatten(region, index + 1, label));
                    let (then, otherwise) = if outcome { (early, late) } else { (late, early) };
                    return self.select_all(instruction.op.operands()[0], then, otherwise);
                }
                None if instruction.op.label().is_some() => self.speculate(instruction),
                None => self.compute(instruction),
            }
        }
        self.get_all(data.exit.operands())
    }

    fn select_all(&mut self, condition: Value, then: Values, otherwise: Values) -> Values {
        let condition = self.get(condition);
        then.into_iter().zip(otherwise).map(|(a, b)| self.out.select(condition, a, b)).collect()
    }
}
