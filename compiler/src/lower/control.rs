//! Branches, blocks and loops.

use falx_syntax::{Arm, Expr, ExprKind, Label, Pattern, Probe, Statement};

use super::ssa::Construct;
use super::storage::Key;
use super::value::{Operand, Spot, Value};
use super::{Flow, Lowering, Stop};
use crate::ir::{self, Binary, Compare};
use crate::source::Primitive;

/// A construct that control can leave, and the temporary that takes its value.
#[derive(Clone)]
pub(super) struct Target {
    construct: Construct,
    result: Spot,
}

impl<'a> Lowering<'a> {
    /// Leaves a construct with a value.
    pub(super) fn leave<T>(&mut self, target: &Target, value: Value<'a>) -> Flow<T> {
        self.write_spot(&target.result, value)?;
        self.ssa.break_to(target.construct);
        Err(Stop::Diverged)
    }

    /// Ends the current region: if its code came to an end, by leaving with its value.
    fn end_region(&mut self, target: &Target, outcome: Flow<Value<'a>>) -> Flow<()> {
        match outcome.and_then(|value| self.leave(target, value)) {
            Err(Stop::Diverged) => Ok(()),
            other => other,
        }
    }

    fn close(&mut self, target: &Target) -> Flow<Value<'a>> {
        if self.ssa.close(target.construct) { self.read_spot(&target.result) } else { Err(Stop::Diverged) }
    }

    pub(super) fn branch(
        &mut self,
        condition: ir::Value,
        then: impl FnOnce(&mut Self) -> Flow<Value<'a>>,
        otherwise: impl FnOnce(&mut Self) -> Flow<Value<'a>>,
    ) -> Flow<Value<'a>> {
        if let Some(truth) = self.known(condition) {
            return if truth == 1 { then(self) } else { otherwise(self) };
        }
        let result = self.scratch();
        let (construct, [then_region, otherwise_region]) = self.ssa.open_if(condition);
        if let (Some(position), Some(_)) = (self.position, self.specialization.group) {
            self.branches.insert(self.ssa.label(construct), position);
        }
        let target = Target { construct, result };
        self.ssa.enter(construct, then_region);
        let outcome = then(self);
        self.end_region(&target, outcome)?;
        self.ssa.enter(construct, otherwise_region);
        let outcome = otherwise(self);
        self.end_region(&target, outcome)?;
        self.close(&target)
    }

    pub(super) fn block(&mut self, body: impl FnOnce(&mut Self, &Target) -> Flow<Value<'a>>) -> Flow<Value<'a>> {
        let target = Target { result: self.scratch(), construct: self.ssa.open_block() };
        let outcome = body(self, &target);
        self.end_region(&target, outcome)?;
        self.close(&target)
    }

    /// Runs `body` until it leaves.
    fn repeat(&mut self, body: impl FnOnce(&mut Self, &Target) -> Flow<()>) -> Flow<Value<'a>> {
        let target = Target { result: self.scratch(), construct: self.ssa.open_loop() };
        let outcome = body(self, &target).and_then(|()| self.next_round(&target));
        self.end_region(&target, outcome)?;
        self.close(&target)
    }

    fn next_round(&mut self, target: &Target) -> Flow<Value<'a>> {
        self.ssa.continue_at(target.construct);
        Err(Stop::Diverged)
    }

    /// Runs `body` for each index below a length.
    pub(super) fn count_up_to(&mut self, length: u64, body: impl FnOnce(&mut Self, ir::Value) -> Flow<()>) -> Flow<()> {
        let (counter, length) = (self.counter_from_zero()?, self.ir().index(length));
        self.repeat(|this, done| this.count_or_leave(&counter, length, done).and_then(|index| body(this, index)))
            .map(drop)
    }

    fn counter_from_zero(&mut self) -> Flow<Spot> {
        let (counter, zero) = (self.counter(), self.ir().index(0));
        self.write_spot(&counter, Value::Scalar(Primitive::Usize, zero)).map(|()| counter)
    }

    pub(super) fn leave_unless(&mut self, condition: ir::Value, target: &Target) -> Flow<()> {
        self.branch(condition, |_| Ok(Value::unit()), |this| this.leave(target, Value::unit())).map(drop)
    }

    /// Evaluates a condition, which may bind with `let`, and leaves `failed` if it does not hold.
    pub(super) fn require(&mut self, condition: &'a Expr, failed: &Target) -> Flow<()> {
        match &*condition.kind {
            ExprKind::And(left, right) => self.require(left, failed).and_then(|()| self.require(right, failed)),
            ExprKind::Let(pattern, value) => {
                let place = self.place(value, pattern.borrows_mutably())?;
                self.placed_at(value, |this| this.test(pattern, place, failed))
            }
            _ => {
                let truth = self.truth(condition)?;
                self.leave_unless(truth, failed)
            }
        }
    }

    /// Gives the value of `attempt`, or that of `fallback` if `attempt` leaves the target that it is handed.
    pub(super) fn attempt(
        &mut self,
        attempt: impl FnOnce(&mut Self, &Target) -> Flow<Value<'a>>,
        fallback: impl FnOnce(&mut Self) -> Flow<Value<'a>>,
    ) -> Flow<Value<'a>> {
        self.block(|this, done| {
            this.block(|this, failed| attempt(this, failed).and_then(|value| this.leave(done, value)))?;
            fallback(this)
        })
    }

    pub(super) fn if_else(
        &mut self,
        condition: &'a Expr,
        then: &'a Expr,
        otherwise: Option<&'a Expr>,
    ) -> Flow<Value<'a>> {
        let otherwise = |this: &mut Self| this.value_or_unit(otherwise);
        if binds(condition) {
            return self
                .attempt(|this, failed| this.require(condition, failed).and_then(|()| this.value(then)), otherwise);
        }
        let truth = self.truth(condition)?;
        self.branch(truth, |this| this.value(then), otherwise)
    }

    pub(super) fn match_arms(&mut self, scrutinee: &'a Expr, arms: &'a [Arm]) -> Flow<Value<'a>> {
        let place = self.place(scrutinee, arms.iter().any(|arm| arm.pattern.borrows_mutably()))?;
        let Some((last, others)) = arms.split_last() else { return self.unreachable() };
        self.block(|this, done| {
            for arm in others {
                this.block(|this, failed| {
                    this.test_guarded(arm, &place, failed)?;
                    let value = this.value(&arm.value)?;
                    this.leave(done, value)
                })?;
            }
            // rustc has proved that what gets this far matches.
            this.assume(&last.pattern, place)?;
            this.value(&last.value)
        })
    }

    pub(super) fn statements(&mut self, statements: &'a [Statement]) -> Flow<()> {
        statements.iter().try_for_each(|statement| match statement {
            Statement::Expr(expr) => self.operand(expr, false).map(drop),
            Statement::Let { pattern, value: None, .. } => {
                self.declare_all(pattern);
                Ok(())
            }
            Statement::Let { pattern, value: Some(value), otherwise: None } => {
                let operand = self.operand(value, pattern.borrows_mutably())?;
                self.placed_at(value, |this| this.bind(pattern, operand))
            }
            Statement::Let { pattern, value: Some(value), otherwise: Some(otherwise) } => {
                let place = self.place(value, pattern.borrows_mutably())?;
                let test = |this: &mut Self, failed: &Target| {
                    this.placed_at(value, |this| this.test(pattern, place, failed)).map(|()| Value::unit())
                };
                self.attempt(test, |this| this.value(otherwise)).map(drop)
            }
        })
    }

    pub(super) fn labelled(&mut self, label: Label, body: &'a Expr) -> Flow<Value<'a>> {
        self.block(|this, target| {
            this.frame().labels.insert(label, target.clone());
            this.value(body)
        })
    }

    pub(super) fn loop_while(&mut self, label: Label, condition: Option<&'a Expr>, body: &'a Expr) -> Flow<Value<'a>> {
        self.repeat(|this, target| {
            this.frame().labels.insert(label, target.clone());
            condition.map_or(Ok(()), |condition| this.require(condition, target))?;
            this.value(body).map(drop)
        })
    }

    pub(super) fn for_each(
        &mut self,
        label: Label,
        pattern: &'a Pattern,
        source: &'a Expr,
        [into_iter, counted_rounds, item_at, has_empty_rounds, next, next_round]: &'a [Probe; 6],
        body: &'a Expr,
    ) -> Flow<Value<'a>> {
        let source = self.value(source)?;
        let iterator = self.call(into_iter, vec![source])?;
        let iterator = self.temporary(Key::of(into_iter), false, iterator)?;
        let iterator = Value::Reference(iterator);
        let counted = match &self.call(counted_rounds, vec![iterator.clone()])? {
            Value::Enum(_, _, payloads) if let [None, Some(Value::Record(_, rounds))] = &payloads[..] => {
                Some((self.counter_from_zero()?, self.scalar_in(rounds[0].clone())?.1))
            }
            _ => None,
        };
        let has_empty_rounds = self.call(has_empty_rounds, Vec::new())?;
        let has_empty_rounds = self.scalar_in(has_empty_rounds)?.1;
        let run = |this: &mut Self, item| this.bind(pattern, Operand::Value(item)).and_then(|()| this.value(body));
        self.repeat(|this, target| {
            this.frame().labels.insert(label, target.clone());
            let outcome = if let Some((counter, rounds)) = &counted {
                let index = Value::Scalar(Primitive::Usize, this.count_or_leave(counter, *rounds, target)?);
                this.call(item_at, vec![iterator, index]).and_then(|item| run(this, item))
            } else if this.known(has_empty_rounds) == Some(0) {
                let option = this.call(next, vec![iterator])?;
                this.some_or_leave(option, target).and_then(|item| run(this, item))
            } else {
                let round = this.call(next_round, vec![iterator])?;
                let option = this.some_or_leave(round, target)?;
                this.block(|this, skipped| this.some_or_leave(option, skipped).and_then(|item| run(this, item)))
            };
            outcome.map(drop)
        })
    }

    /// Gives a counter's value and advances it, if it is below `limit`.
    fn count_or_leave(&mut self, counter: &Spot, limit: ir::Value, target: &Target) -> Flow<ir::Value> {
        let index = self.read_spot(counter)?;
        let (index, one) = (self.scalar_in(index)?.1, self.ir().index(1));
        let is_below = self.ir().compare(Compare::UnsignedLess, index, limit);
        let next = self.ir().binary(Binary::Add, index, one);
        self.leave_unless(is_below, target)?;
        self.write_spot(counter, Value::Scalar(Primitive::Usize, next))?;
        Ok(index)
    }

    fn some_or_leave(&mut self, option: Value<'a>, target: &Target) -> Flow<Value<'a>> {
        let Value::Enum(_, tag, mut payloads) = option else { return self.mismatch("an `Option`") };
        let Some(Some(Value::Record(_, mut fields))) = payloads.pop() else { return self.leave(target, Value::unit()) };
        let is_some = self.has_code(tag, 1);
        self.leave_unless(is_some, target)?;
        Ok(fields.remove(0))
    }

    pub(super) fn break_to(&mut self, label: Label, value: Option<&'a Expr>) -> Flow<Value<'a>> {
        let value = self.value_or_unit(value)?;
        let target = self.frame().labels[&label].clone();
        self.leave(&target, value)
    }

    pub(super) fn continue_at(&mut self, label: Label) -> Flow<Value<'a>> {
        let target = self.frame().labels[&label].clone();
        self.next_round(&target)
    }
}

fn binds(condition: &Expr) -> bool {
    match &*condition.kind {
        ExprKind::Let(..) => true,
        ExprKind::And(left, right) => binds(right) || binds(left),
        _ => false,
    }
}
