//! Shortcuts for operations on a linear index that would otherwise go lane by lane.

use smallvec::smallvec;

use super::body::Widener;
use super::shapes::Shape;
use crate::ir::{Binary, Cast, Compare, Op, Scalar, Value, Values};

impl Widener<'_> {
    /// The lanes of an operation whose result is a vector.
    pub(super) fn compute(&mut self, op: &Op, result: Value, mask: Value) -> Value {
        let general = |this: &mut Self| smallvec![this.lane_wise(op, result, mask)];
        let (ty, lanes) = (self.source.type_of(result).scalar, self.gang.lanes);
        match *op {
            // Lanes in one row of a flattened grid need one division among them.
            Op::Binary(kind @ (Binary::UnsignedDiv | Binary::UnsignedRem), index, divisor)
                if self.shapes.of(index) == Shape::Linear(1) && self.shapes.of(divisor) == Shape::UNIFORM =>
            {
                let (first, divisor) = (self.get(index), self.get(divisor));
                let (span, column) =
                    (self.out.constant(ty, (lanes - 1).into()), self.out.binary(Binary::UnsignedRem, first, divisor));
                let (in_row, before_wrap) = (self.out.binary(Binary::Sub, divisor, column), self.out.not(first));
                let room = self.out.binary(Binary::UnsignedMin, in_row, before_wrap);
                let fits = self.out.compare(Compare::UnsignedLess, span, room);
                let shortcut = |this: &mut Self| {
                    let first = this.out.binary(kind, first, divisor);
                    smallvec![this.ramp(first, (kind == Binary::UnsignedRem).into())]
                };
                self.fork(fits, shortcut, general)[0]
            }
            // So do lanes that mostly share a row, such as those of `i / width % channels`.
            Op::Binary(kind @ (Binary::UnsignedDiv | Binary::UnsignedRem), row, divisor)
                if self.shapes.of(row) == Shape::Mostly(0) && self.shapes.of(divisor) == Shape::UNIFORM =>
            {
                let divisor = self.get(divisor);
                self.if_shared(row, mask, |this, row| this.out.binary(kind, row, divisor), general)
            }
            // Only AVX-512 converts 64-bit lanes, and at half the rate.
            Op::Cast(Cast::UnsignedToFloat | Cast::SignedToFloat, index)
                if self.shapes.of(index) == Shape::Linear(1) && self.source.type_of(index).scalar == Scalar::I64 =>
            {
                let (first, limit) = (self.get(index), self.out.index((1 << 31) - u64::from(lanes)));
                let fits = self.out.compare(Compare::UnsignedLess, first, limit);
                let shortcut = |this: &mut Self| {
                    let first = this.out.cast(Cast::Truncate, first, Scalar::I32);
                    let narrow = this.ramp(first, 1);
                    smallvec![this.out.cast(Cast::SignedToFloat, narrow, ty)]
                };
                self.fork(fits, shortcut, general)[0]
            }
            _ => general(self)[0],
        }
    }

    /// Gives every lane what `once` makes of a value, if the active lanes all have the same, and else what `general` gives.
    pub(super) fn if_shared(
        &mut self,
        value: Value,
        mask: Value,
        once: impl FnOnce(&mut Self, Value) -> Value,
        general: impl FnOnce(&mut Self) -> Values,
    ) -> Value {
        let (lane, lanes) = (self.first_lane(mask), self.gang.lanes);
        let (first, all) = (self.lane(value, lane), self.vector(value));
        let firsts = self.out.splat(first, lanes);
        let are_same = self.out.compare(Compare::Equal, all, firsts);
        let strays = self.except(mask, are_same);
        let differ = self.out.any(strays);
        self.fork(differ, general, |this| {
            let result = once(this, first);
            smallvec![this.out.splat(result, lanes)]
        })[0]
    }

    fn lane_wise(&mut self, op: &Op, result: Value, mask: Value) -> Value {
        let (mut wide, ty) = (op.map_operands(|operand| self.vector(operand)), self.type_of(result));
        // Only a division can trap, and an inactive lane may hold anything.
        if let (Op::Binary(_, _, divisor), false) = (&mut wide, self.source.is_speculable(op)) {
            let one = self.out.constant(ty, 1);
            *divisor = self.out.select(mask, *divisor, one);
        }
        self.out.define(wide, ty)
    }
}
