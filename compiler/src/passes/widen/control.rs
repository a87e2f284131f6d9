//! Control flow under masks.
//!
//! Outside a masked group, constructs and exits are copied as they are. Inside one, an exit only notes its lanes as
//! waiting at the target, and the code goes on with the others. Code that is not safe with no lane active, such as a
//! uniform load, stands in a branch on the mask, so it runs only if some item would have run it.

use std::collections::BTreeSet;

use super::body::Widener;
use super::shapes::{Shape, Target};
use crate::ir::{Binary, Exit, Instruction, Label, Op, Region, Space, Value, Values};
use crate::passes::write::Write;

/// Running this many instructions for no lane costs about as much as a branch round them.
const MAX_UNGUARDED: usize = 12;

impl Widener<'_> {
    /// Appends a region from its instruction `start` on. Some lane is active unless [`Self::needs_no_lane`] holds.
    pub(super) fn run(&mut self, region: Region, start: usize, mask: Value) {
        let data = &self.source.regions[region];
        for (index, instruction) in data.instructions.iter().enumerate().skip(start) {
            // What a loop stores comes before its next round's checks.
            if matches!(instruction.op, Op::Store { .. } | Op::Atomic(_) | Op::Loop { .. }) {
                self.gang.retreat = None;
            }
            match instruction.op.label() {
                None => self.operation(instruction, mask),
                Some(label) if !self.shapes.is_masked(label) => self.copy_construct(label, instruction, mask),
                Some(label) if let Some((condition, leaving)) = self.uniform_guard(label, &instruction.op) => {
                    let leave = |this: &mut Self| this.run(leaving, 0, mask);
                    return self.fork_control(condition, leave, |this| this.run(region, index + 1, mask));
                }
                Some(label) => {
                    let arrived =
                        self.masked_construct(label, &instruction.op, data.instructions.len() - index - 1, mask);
                    self.bind(&instruction.results, &arrived[1..]);
                    if !self.shapes.is_root(label) {
                        return self.run_if_any(region, index + 1, arrived[0]);
                    }
                }
            }
        }
        self.exit(&data.exit, mask);
    }

    fn exit(&mut self, exit: &Exit, mask: Value) {
        match (exit, Target::of(exit)) {
            (Exit::Break(label, values) | Exit::Continue(label, values), Some(target)) => {
                let values = self.carry(values, self.shapes.edges(target).receivers);
                match (self.labels[*label], target) {
                    (None, _) => self.wait_at(target, values, mask),
                    (Some(copy), Target::Break(_)) => self.out.exit(Exit::Break(copy, values)),
                    (Some(copy), Target::Continue(_)) => self.out.exit(Exit::Continue(copy, values)),
                }
            }
            // The code of other lanes may follow, so this cannot be the region's exit.
            (Exit::Panic(report), _) => {
                let lane = self.first_lane(mask);
                let (never, report) = (self.out.boolean(false), self.report(report, lane));
                self.out.assert(never, report);
            }
            _ => {}
        }
    }

    fn copy_construct(&mut self, label: Label, Instruction { op, results }: &Instruction, mask: Value) {
        let copy = self.out.new_label();
        self.labels[label] = Some(copy);
        let op = match *op {
            Op::If { condition, then, otherwise, .. } => {
                let (then, otherwise) = (self.copy_region(then, mask), self.copy_region(otherwise, mask));
                Op::If { label: copy, condition: self.get(condition), then, otherwise }
            }
            Op::Loop { ref initial, body, .. } => {
                let initial = self.carry(initial, &self.source.regions[body].parameters);
                Op::Loop { label: copy, initial, body: self.copy_region(body, mask) }
            }
            _ => Op::Block { label: copy, body: self.copy_region(op.regions()[0], mask) },
        };
        let results = self.define_all(results);
        self.out.push(op, results);
    }

    fn copy_region(&mut self, region: Region, mask: Value) -> Region {
        let parameters = self.define_all(&self.source.regions[region].parameters);
        let (copy, ()) = self.inside_new_region(|this| this.run(region, 0, mask));
        self.out.kernel.regions[copy].parameters = parameters;
        copy
    }

    fn define_all(&mut self, values: &[Value]) -> Values {
        let forms: Values = values.iter().map(|&value| self.out.new_value(self.type_of(value))).collect();
        self.bind(values, &forms);
        forms
    }

    /// Takes apart an `If` at which all active lanes leave or all go on: the condition for leaving, and its region.
    fn uniform_guard(&mut self, label: Label, op: &Op) -> Option<(Value, Region)> {
        let ((outcome, leaving), condition) = (self.source.guarded_arm(op)?, op.operands()[0]);
        if self.shapes.of(condition) != Shape::UNIFORM || self.shapes.edges(Target::Break(label)).carried.len() != 1 {
            return None;
        }
        let condition = self.get(condition);
        Some((if outcome { condition } else { self.out.not(condition) }, leaving))
    }

    /// Gives the mask of the lanes that reach the construct's end, and then its results.
    fn masked_construct(&mut self, label: Label, op: &Op, rest: usize, mask: Value) -> Values {
        match *op {
            Op::If { condition, then, otherwise, .. } if self.shapes.of(condition) == Shape::UNIFORM => {
                let condition = self.get(condition);
                self.fork_control(condition, |this| this.run(then, 0, mask), |this| this.run(otherwise, 0, mask));
            }
            Op::If { .. } if let Some(arm) = self.insist(op, rest) => self.run(arm, 0, mask),
            Op::If { condition, then, otherwise, .. } => {
                let condition = self.vector(condition);
                let (taking, skipping) = (self.out.binary(Binary::And, mask, condition), self.except(mask, condition));
                self.run_if_any(then, 0, taking);
                self.run_if_any(otherwise, 0, skipping);
            }
            Op::Loop { ref initial, body, .. } => self.masked_loop(label, initial, body, mask),
            _ => self.run(op.regions()[0], 0, mask),
        }
        self.take_waiting(Target::Break(label))
    }

    /// The loop runs while any lane continues, and carries along those that have left it.
    fn masked_loop(&mut self, label: Label, initial: &[Value], body: Region, mask: Value) {
        let parameters = &self.source.regions[body].parameters;
        let outside = [self.shapes.escapes(label), &[Target::Break(label)]].concat();
        let mut initial = self.carry(initial, parameters);
        initial.insert(0, mask);
        let own = initial.len();
        initial.extend(self.take_all_waiting(&outside));
        let received = self.fresh(&initial);
        let (copy, test) = (self.out.new_label(), self.out.new_label());
        let (body, ()) = self.inside_new_region(|this| {
            this.bind(parameters, &received[1..own]);
            this.restore_waiting(&outside, &received[own..]);
            this.run(body, 0, received[0]);
            let (mut next, left) = (this.take_waiting(Target::Continue(label)), this.take_all_waiting(&outside));
            let condition = this.out.any(next[0]);
            next.extend_from_slice(&left);
            let (then, ()) = this.inside_new_region(|this| this.out.exit(Exit::Continue(copy, next)));
            let (otherwise, ()) = this.inside_new_region(|this| this.out.exit(Exit::Break(copy, left)));
            this.out.push(Op::If { label: test, condition, then, otherwise }, Values::new());
        });
        let results = self.fresh(&initial[own..]);
        self.restore_waiting(&outside, &results);
        self.out.kernel.regions[body].parameters = received;
        self.out.push(Op::Loop { label: copy, initial, body }, results);
    }

    fn wait_at(&mut self, target: Target, mut arriving: Values, mask: Value) {
        arriving.insert(0, mask);
        if let Some(earlier) = self.waiting.get(&target) {
            arriving[0] = self.out.binary(Binary::Or, earlier[0], mask);
            // A scalar is the same on every edge.
            for (value, &earlier) in arriving.iter_mut().zip(earlier).skip(1) {
                if self.out.kernel.type_of(*value).lanes > 1 {
                    *value = self.out.select(mask, *value, earlier);
                }
            }
        }
        self.waiting.insert(target, arriving);
    }

    fn take_waiting(&mut self, target: Target) -> Values {
        self.waiting.remove(&target).unwrap_or_else(|| self.nobody(target))
    }

    fn nobody(&mut self, target: Target) -> Values {
        let mut types = vec![self.out.kernel.type_of(self.gang.mask)];
        types.extend(self.shapes.edges(target).receivers.iter().map(|&receiver| self.type_of(receiver)));
        types.into_iter().map(|ty| self.out.constant(ty, 0)).collect()
    }

    fn take_all_waiting(&mut self, targets: &[Target]) -> Values {
        targets.iter().flat_map(|&target| self.take_waiting(target)).collect()
    }

    /// The inverse of [`Self::take_all_waiting`].
    fn restore_waiting(&mut self, targets: &[Target], mut values: &[Value]) {
        for &target in targets {
            let (own, rest) = values.split_at(1 + self.shapes.edges(target).receivers.len());
            self.waiting.insert(target, own.into());
            values = rest;
        }
    }

    fn run_if_any(&mut self, region: Region, start: usize, mask: Value) {
        if self.out.kernel.constant(mask) == Some(0) {
            return;
        }
        if self.is_full(mask) || self.needs_no_lane(region, start) {
            return self.run(region, start, mask);
        }
        let any = self.out.any(mask);
        self.fork_control(any, |this| this.run(region, start, mask), |_| {});
    }

    /// Whether the rest of a region is short, and harmless with no lane active.
    fn needs_no_lane(&self, region: Region, start: usize) -> bool {
        let region = &self.source.regions[region];
        let is_harmless = |it: &Instruction| match it.op {
            Op::Load { memory, offset } | Op::Store { memory, offset, .. } => {
                self.shapes.of(offset) != Shape::UNIFORM
                    && !self.shapes.of(offset).is_vector()
                    && !matches!(self.source.memories[memory].space, Space::Private { .. } | Space::Local { .. })
            }
            Op::Assert { condition, .. } => self.shapes.of(condition) != Shape::UNIFORM,
            _ => self.source.is_speculable(&it.op),
        };
        let rest = &region.instructions[start..];
        rest.len() <= MAX_UNGUARDED && rest.iter().all(is_harmless) && !matches!(region.exit, Exit::Panic(_))
    }

    /// Branches on a scalar, and merges the lanes that each side leaves waiting.
    fn fork_control(&mut self, condition: Value, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let before = self.waiting.clone();
        let (then, ()) = self.inside_new_region(then);
        let after_then = std::mem::replace(&mut self.waiting, before);
        let (otherwise, ()) = self.inside_new_region(otherwise);
        let targets: BTreeSet<Target> = after_then.keys().chain(self.waiting.keys()).copied().collect();
        let targets = Vec::from_iter(targets);
        let from_otherwise = self.take_all_waiting(&targets);
        self.waiting = after_then;
        let from_then = self.take_all_waiting(&targets);
        let merged = self.join(condition, (then, from_then), (otherwise, from_otherwise));
        self.restore_waiting(&targets, &merged);
    }

    /// Branches on a scalar, and merges the values that each side gives.
    pub(super) fn fork(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Values,
        otherwise: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let (then, otherwise) = (self.inside_new_region(then), self.inside_new_region(otherwise));
        self.join(condition, then, otherwise)
    }

    fn join(&mut self, condition: Value, then: (Region, Values), otherwise: (Region, Values)) -> Values {
        let (label, results) = (self.out.new_label(), self.fresh(&then.1));
        let op = Op::If { label, condition, then: then.0, otherwise: otherwise.0 };
        for (region, values) in [then, otherwise] {
            self.out.kernel.regions[region].exit = Exit::Break(label, values);
        }
        self.out.push(op, results.clone());
        results
    }
}
