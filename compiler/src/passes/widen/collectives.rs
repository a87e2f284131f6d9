//! Collectives on the CPU. A gang is either a whole sub-group or one item, and gangs talk through local memory.
//!
//! Each collective has memory of its own, and needs no barrier after reading it: all gangs leave a barrier and run to the
//! next loop head before any goes round to write it again.

use super::body::Widener;
use super::shapes::Shape;
use crate::ir::{Binary, Cast, Group, Memory, Op, Scalar, Scope, Space, Unary, Value, Values};
use crate::passes::write::Write;

impl Widener<'_> {
    fn group(&self) -> Group {
        self.source.group.expect("a verified collective has a group")
    }

    /// Lanes are in step anyway.
    pub(super) fn barrier(&mut self, scope: Scope) {
        if scope == Scope::Group || self.gang.lanes == 1 {
            self.out.push(Op::Barrier(scope), Values::new());
        }
    }

    pub(super) fn count(&mut self, condition: Value, mask: Value) -> Value {
        let (bits, cell) = (self.true_lanes(condition, mask), self.out.index(0));
        let own = self.out.unary(Unary::CountOnes, bits);
        let total = self.sum(own, cell, Scope::Group);
        self.out.cast(Cast::Truncate, total, Scalar::I32)
    }

    pub(super) fn ballot(&mut self, condition: Value, mask: Value) -> Value {
        let bits = self.true_lanes(condition, mask);
        if self.gang.lanes > 1 {
            return bits;
        }
        let (index, size) = (self.gang.local[0], self.group().sub_group_size.into());
        let (cell, position) =
            (self.with(Binary::UnsignedDiv, index, size), self.with(Binary::UnsignedRem, index, size));
        let own = self.out.binary(Binary::Shl, bits, position);
        self.sum(own, cell, Scope::SubGroup)
    }

    pub(super) fn shuffle(&mut self, value: Value, lane: Value) -> Value {
        let (ty, size) = (self.source.type_of(value).scalar, u64::from(self.group().sub_group_size));
        if self.gang.lanes > 1 && self.shapes.of(value) == Shape::UNIFORM {
            return self.get(value);
        }
        if self.shapes.of(lane) != Shape::UNIFORM {
            let permute = Op::Permute { vector: self.vector(value), lanes: self.vector(lane) };
            return self.out.define(permute, self.widened(ty));
        }
        let lane = self.get(lane);
        let lane = self.out.resize(lane, false, Scalar::I64);
        let lane = self.with(Binary::And, lane, size - 1);
        if self.gang.lanes > 1 {
            return self.lane(value, lane);
        }
        let cells = self.cells(self.group().items().next_multiple_of(size as u32), ty);
        let (index, value) = (self.gang.local[0], self.get(value));
        let first = self.with(Binary::And, index, !(size - 1));
        let [own, other] =
            [index, self.out.binary(Binary::Add, first, lane)].map(|it| self.with(Binary::Mul, it, ty.size().into()));
        self.out.store(cells, own, value);
        self.barrier(Scope::SubGroup);
        self.out.load(cells, other, ty)
    }

    fn true_lanes(&mut self, condition: Value, mask: Value) -> Value {
        let condition = self.vector(condition);
        let holds = self.out.binary(Binary::And, mask, condition);
        self.out.mask_bits(holds)
    }

    /// The sum of an `I64` over the gangs of a scope, each of which has the cell of this number.
    fn sum(&mut self, own: Value, cell: Value, scope: Scope) -> Value {
        let count = if scope == Scope::Group { 1 } else { self.group().items().div_ceil(self.group().sub_group_size) };
        let (cells, offset, zero) =
            (self.cells(count, Scalar::I64), self.with(Binary::Mul, cell, 8), self.out.index(0));
        self.out.store(cells, offset, zero);
        self.barrier(scope);
        let before = self.out.load(cells, offset, Scalar::I64);
        let after = self.out.binary(Binary::Add, before, own);
        self.out.store(cells, offset, after);
        self.barrier(scope);
        self.out.load(cells, offset, Scalar::I64)
    }

    fn cells(&mut self, count: u32, ty: Scalar) -> Memory {
        self.out.new_memory(Space::Local { size: count * ty.size() }, ty.size())
    }
}
