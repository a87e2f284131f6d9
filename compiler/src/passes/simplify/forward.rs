//! Jump threading: a `Break` whose values decide a later branch goes straight to where that branch leaves for.
//!
//! This is what turns the `None` of an inlined `next()` or `?` into an exit from the loop or function around it.

use smallvec::SmallVec;

use super::rewrite::{Place, Rewriter};
use crate::ir::{Exit, Instruction, Label, Op, Value};

/// How many instructions and exits to look through.
const MAX_STEPS: usize = 24;

impl Rewriter<'_> {
    /// Takes and gives an exit with a label of the source and values of the copy.
    pub(super) fn forward(&mut self, mut exit: Exit) -> Exit {
        if let Exit::Break(..) = exit {
            // What is computed on the way goes into a region that nothing owns.
            self.nested(|this| {
                this.follow(&mut exit);
                Exit::Unreachable
            });
        }
        exit
    }

    /// Runs the source from `best` on for as long as its course is known, and updates `best` on the way.
    ///
    /// It never gives a `Continue`: a loop with one way round is kept so, as widening then keeps its counter scalar.
    fn follow(&mut self, best: &mut Exit) -> Option<()> {
        let first_new = self.out.builder.kernel.values.next_key();
        let mut entered: SmallVec<[(Label, Place); 4]> = SmallVec::new();
        let (mut exit, mut steps, mut has_decided) = (best.clone(), 0..MAX_STEPS, false);
        loop {
            let inner = entered.iter().find(|(label, _)| matches!(exit, Exit::Break(target, _) if target == *label));
            let inner = inner.map(|&(_, place)| place);
            let exists = |&value: &Value| value < first_new || self.out.constant(value).is_some();
            let is_way_out = inner.is_none() && !matches!(exit, Exit::Continue(..));
            if has_decided && is_way_out && exit.operands().iter().all(exists) {
                (*best, has_decided) = (exit.clone(), false);
            }
            let Exit::Break(label, values) = &exit else { return None };
            let Place { construct, mut rest, exit: mut end } = inner.unwrap_or_else(|| self.target(*label).place);
            self.bind(&construct.results, values);
            while let ([construct @ Instruction { op, .. }, tail @ ..], _) = (rest, steps.next()?) {
                rest = tail;
                let (label, region) = match *op {
                    Op::Block { label, body } => (label, body),
                    Op::If { label, condition, then, otherwise } => {
                        has_decided = true;
                        (label, if self.known(condition)? { then } else { otherwise })
                    }
                    Op::Assert { condition, .. } if self.known(condition)? => continue,
                    _ if self.source.is_speculable(op) => {
                        self.compute(construct);
                        continue;
                    }
                    _ => return None,
                };
                entered.push((label, Place { construct, rest, exit: end }));
                (rest, end) = (&self.source.regions[region].instructions, &self.source.regions[region].exit);
            }
            exit = end.map_operands(|value| self.get(value));
        }
    }

    fn known(&mut self, condition: Value) -> Option<bool> {
        let condition = self.get(condition);
        self.out.constant(condition).map(|bits| bits == 1)
    }
}
