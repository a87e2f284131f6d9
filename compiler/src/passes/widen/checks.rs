//! Asserts and branches on linear indices, decided for all lanes by a few scalar tests.
//!
//! Until it has stored anything, a copy for full vectors can *retreat*: leave its items to the slower copy that takes
//! the ends of rows. It does so where a check might fail or a boundary might divide its lanes, and so goes on unmasked.

use super::body::Widener;
use super::shapes::Shape;
use crate::ir::{Binary, Compare, Exit, Op, Region, Report, Scalar, Value, Values};
use crate::passes::write::Write;

/// How many levels of `and`, `or` and `not` to look through.
const MAX_DEPTH: u32 = 8;

impl Widener<'_> {
    pub(super) fn assert(&mut self, condition: Value, report: &Report, mask: Value) {
        let sure = self.surely(condition, true, MAX_DEPTH);
        let doubt = sure.map(|sure| self.out.not(sure));
        let test_each = |this: &mut Self| {
            let holds = this.vector(condition);
            let failing = this.except(mask, holds);
            let fails = this.out.any(failing);
            this.fail_if(fails, report, |this| this.first_lane(failing));
            Values::new()
        };
        match doubt {
            None => _ = test_each(self),
            Some(doubt) if self.gang.retreat.is_some() || self.shapes.of(condition) == Shape::UNIFORM => {
                self.fail_if(doubt, report, |this| this.first_lane(mask));
            }
            // For consecutive indices the scalar test is exact, and the first to fail is the limit or lane 0.
            Some(doubt)
                if let Some(&Op::Compare(Compare::UnsignedLess, index, limit)) = self.shapes.definition(condition)
                    && (self.shapes.of(index), self.shapes.of(limit)) == (Shape::Linear(1), Shape::UNIFORM)
                    && self.is_full(mask) =>
            {
                self.fail_if(doubt, report, |this| {
                    let (first, limit) = (this.get(index), this.get(limit));
                    let room = this.out.binary(Binary::UnsignedSaturatingSub, limit, first);
                    this.out.resize(room, false, Scalar::I64)
                });
            }
            Some(doubt) => _ = self.fork(doubt, test_each, |_| Values::new()),
        }
    }

    /// If `fails` holds, retreats, or else panics for the lane that `find_lane` picks.
    fn fail_if(&mut self, fails: Value, report: &Report, find_lane: impl FnOnce(&mut Self) -> Value) {
        self.leave_if(fails, |this| {
            this.gang.retreat.cloned().unwrap_or_else(|| {
                let lane = find_lane(this);
                Exit::Panic(this.report(report, lane))
            })
        });
    }

    fn leave_if(&mut self, condition: Value, leave: impl FnOnce(&mut Self) -> Exit) {
        self.when(condition, |this| Some(leave(this)));
    }

    /// If it can, retreats unless all lanes take the main arm of an `If`, and gives that arm.
    /// `rest` is the number of instructions after the `If`.
    pub(super) fn insist(&mut self, op: &Op, rest: usize) -> Option<Region> {
        let (retreat, (outcome, arm)) = (self.gang.retreat?, self.source.guarded_arm(op)?);
        let arm = &self.source.regions[arm];
        let is_main = arm.instructions.len() > rest && !matches!(arm.exit, Exit::Panic(_));
        let expected = outcome == is_main;
        let sure = self.surely(op.operands()[0], expected, MAX_DEPTH)?;
        let doubt = self.out.not(sure);
        self.leave_if(doubt, |_| retreat.clone());
        Some(op.regions()[usize::from(!expected)])
    }

    /// A scalar that is true only if `condition` is `truth` in every lane, and that usually is then.
    fn surely(&mut self, condition: Value, truth: bool, depth: u32) -> Option<Value> {
        if self.shapes.of(condition) == Shape::UNIFORM {
            let condition = self.get(condition);
            return Some(if truth { condition } else { self.out.not(condition) });
        }
        let depth = depth.checked_sub(1)?;
        match *self.shapes.definition(condition)? {
            Op::Binary(Binary::Xor, a, b) if self.source.constant(b) == Some(1) => self.surely(a, !truth, depth),
            Op::Binary(op @ (Binary::And | Binary::Or), a, b) => {
                let (a, b) = (self.surely(a, truth, depth)?, self.surely(b, truth, depth)?);
                Some(self.out.binary(if (op == Binary::And) == truth { Binary::And } else { Binary::Or }, a, b))
            }
            Op::Compare(Compare::UnsignedLess, index, limit) if truth && self.shapes.of(limit) == Shape::UNIFORM => {
                let (lowest, span) = self.extent(index)?;
                let limit = self.get(limit);
                let safe_end = self.out.binary(Binary::UnsignedSaturatingSub, limit, span);
                Some(self.out.compare(Compare::UnsignedLess, lowest, safe_end))
            }
            // Between two ends with no wrap, a comparison of linear values changes at most once.
            Op::Compare(op @ (Compare::UnsignedLess | Compare::SignedLess), a, b) => {
                let ((a, a_is_straight), (b, b_is_straight)) = (self.ends(a, op)?, self.ends(b, op)?);
                let straight = self.out.binary(Binary::And, a_is_straight, b_is_straight);
                Some(a.into_iter().zip(b).fold(straight, |sure, (a, b)| {
                    let less = self.out.compare(op, a, b);
                    let agrees = if truth { less } else { self.out.not(less) };
                    self.out.binary(Binary::And, sure, agrees)
                }))
            }
            Op::Compare(Compare::Equal, a, b) if !truth => {
                let (index, other) = if self.shapes.of(a) == Shape::UNIFORM { (b, a) } else { (a, b) };
                let (lowest, span) = self.extent(index).filter(|_| self.shapes.of(other) == Shape::UNIFORM)?;
                let other = self.get(other);
                let distance = self.out.binary(Binary::Sub, other, lowest);
                Some(self.out.compare(Compare::UnsignedLess, span, distance))
            }
            _ => None,
        }
    }

    /// The lane that a linear value rises from, and how far it rises, if that is less than once round its type.
    fn extent(&mut self, value: Value) -> Option<(Value, Value)> {
        let (Shape::Linear(stride), ty) = (self.shapes.of(value), self.source.type_of(value)) else { return None };
        let last = self.gang.lanes - 1;
        let span =
            Some(u128::from(stride.unsigned_abs()) * u128::from(last)).filter(|&span| span <= ty.scalar.mask())?;
        let lane = self.out.index(if stride < 0 { last.into() } else { 0 });
        Some((self.lane(value, lane), self.out.constant(ty, span)))
    }

    /// The first and last lanes of a linear value, and whether it does not wrap between them in the order `less`.
    fn ends(&mut self, value: Value, less: Compare) -> Option<([Value; 2], Value)> {
        let (lowest, span) = self.extent(value)?;
        let highest = self.out.binary(Binary::Add, lowest, span);
        let wraps = self.out.compare(less, highest, lowest);
        let is_falling = matches!(self.shapes.of(value), Shape::Linear(..0));
        Some((if is_falling { [highest, lowest] } else { [lowest, highest] }, self.out.not(wraps)))
    }
}
