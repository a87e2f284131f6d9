//! Atomic accesses, which the active lanes make in turn. Lanes with one place share one access.

use smallvec::smallvec;

use super::Hardware;
use super::body::Widener;
use super::shapes::Shape;
use crate::ir::{Atomic, AtomicOp, Binary, Cast, Compare, Op, Ordering, Scalar, Unary, Value, Values};
use crate::passes::write::Write;

impl Widener<'_> {
    /// Gives the old value, unless it is a store.
    pub(super) fn atomic(&mut self, atomic: &Atomic, results: &[Value], mask: Value) -> Option<Value> {
        let ty = self.source.type_of(*results.first().unwrap_or_else(|| &atomic.operands[1])).scalar;
        let has_one_place = self.shapes.of(atomic.operands[0]) == Shape::UNIFORM;
        let old = if self.gang.lanes == 1 || has_one_place && atomic.op == AtomicOp::Load {
            let operands = atomic.operands.iter().map(|&operand| self.get(operand)).collect();
            self.access(Atomic { operands, ..*atomic }, ty)
        } else if has_one_place && let Some(op) = atomic.op.arithmetic() {
            self.combined(atomic, op, ty, mask)
        } else {
            let unused = self.out.constant(ty, 0);
            let access = |this: &mut Self, _, lane| {
                let operands = atomic.operands.iter().map(|&operand| this.lane(operand, lane)).collect();
                (unused, this.access(Atomic { operands, ..*atomic }, ty))
            };
            self.in_turn(mask, unused, access).1
        };
        results.first().map(|_| old)
    }

    /// Runs `step` for each active lane. It takes and gives a running scalar, and gives the lane's part of a vector.
    fn in_turn(
        &mut self,
        mask: Value,
        first: Value,
        step: impl FnOnce(&mut Self, Value, Value) -> (Value, Value),
    ) -> (Value, Value) {
        let (ty, lanes) = (self.out.kernel.type_of(first).scalar, self.gang.lanes);
        let initial = [self.out.mask_bits(mask), first, self.out.constant(self.widened(ty), 0)];
        let last = self.repeat(&initial, |this, state, stop| {
            let (left, is_done) = (state[0], this.test(Compare::Equal, state[0], 0));
            this.when(is_done, |_| Some(stop.clone()));
            let lane = this.out.unary(Unary::TrailingZeros, left);
            let (running, own) = step(this, state[1], lane);
            let (ids, lane) =
                (this.out.define(Op::LaneIds, this.widened(Scalar::I32)), this.out.resize(lane, false, Scalar::I32));
            let (lane, own) = (this.out.splat(lane, lanes), this.out.splat(own, lanes));
            let (is_own, below) = (this.out.compare(Compare::Equal, ids, lane), this.with(Binary::Sub, left, 1));
            smallvec![this.out.binary(Binary::And, left, below), running, this.out.select(is_own, own, state[2])]
        });
        (last[1], last[2])
    }

    /// One access that has the effect of all lanes' in turn.
    fn combined(&mut self, atomic: &Atomic, op: Binary, ty: Scalar, mask: Value) -> Value {
        let offset = self.get(atomic.operands[0]);
        let accumulate = |this: &mut Self, op, first| {
            this.in_turn(mask, first, |this, running, lane| {
                let operand = this.lane(atomic.operands[1], lane);
                (this.out.binary(op, running, operand), running)
            })
        };
        if ty.is_integer() {
            let identity = match op {
                Binary::And | Binary::UnsignedMin => ty.mask(),
                Binary::SignedMin => ty.mask() >> 1,
                Binary::SignedMax => !(ty.mask() >> 1),
                _ => 0,
            };
            let identity = self.out.constant(ty, identity);
            let (total, before) = accumulate(self, if op == Binary::Sub { Binary::Add } else { op }, identity);
            let old = self.access(Atomic { operands: smallvec![offset, total], ..*atomic }, ty);
            let old = self.out.splat(old, self.gang.lanes);
            return self.out.binary(op, old, before);
        }
        // Floats must be added to the old value one by one, to round as they would have.
        let (bits, nothing) = (ty.to_integer(), self.out.constant(self.widened(ty), 0));
        let load = Atomic { op: AtomicOp::Load, operands: smallvec![offset], ordering: Ordering::Relaxed, ..*atomic };
        let initial = [self.access(load, bits), nothing, self.out.boolean(false)];
        self.repeat(&initial, |this, state, stop| {
            this.when(state[2], |_| Some(stop.clone()));
            let first = this.out.cast(Cast::Bits, state[0], ty);
            let (total, olds) = accumulate(this, op, first);
            let operands = smallvec![offset, state[0], this.out.cast(Cast::Bits, total, bits)];
            let found = this.access(Atomic { op: AtomicOp::CompareExchange, operands, ..*atomic }, bits);
            smallvec![found, olds, this.out.compare(Compare::Equal, found, state[0])]
        })[1]
    }

    /// One access with scalar operands. Local memory on the CPU is one thread's own, so it needs no lock.
    fn access(&mut self, atomic: Atomic, ty: Scalar) -> Value {
        let Atomic { op, memory, ref operands, .. } = atomic;
        if !(matches!(self.gang.hardware, Hardware::Cpu(_)) && self.source.memories[memory].space.is_local()) {
            let results: Values = (op != AtomicOp::Store).then(|| self.out.new_value(ty)).into_iter().collect();
            let old = results.first().copied().unwrap_or_else(|| operands[1]);
            self.out.push(Op::Atomic(atomic), results);
            return old;
        }
        let old = self.out.load(memory, operands[0], ty);
        let new = match (op, op.arithmetic()) {
            (AtomicOp::Load, _) => return old,
            (AtomicOp::CompareExchange, _) => {
                let is_expected = self.out.compare(Compare::Equal, old, operands[1]);
                self.out.select(is_expected, operands[2], old)
            }
            (_, Some(op)) => self.out.binary(op, old, operands[1]),
            (_, None) => operands[1],
        };
        self.out.store(memory, operands[0], new);
        old
    }
}
