//! The greatest and least unsigned values that an integer can have, which decide most bounds checks on local memory.

use super::values::Folder;
use crate::ir::{Binary, Cast, Compare, Op, Type, Unary, Value};

impl Folder {
    /// No lane of the value exceeds this.
    pub(super) fn ceiling(&self, value: Value) -> u128 {
        self.constant(value).or(self.ceilings[value]).unwrap_or_else(|| self.type_of(value).scalar.mask())
    }

    /// The ceiling of an operation's result, if its operands give one.
    pub(super) fn ceiling_of(&self, op: &Op, ty: Type) -> Option<u128> {
        let kernel = &self.builder.kernel;
        let ceiling = match *op {
            Op::LocalId(dimension) => (kernel.group?.size[kernel.axis(dimension)] - 1).into(),
            Op::LocalIndex => (kernel.group?.items() - 1).into(),
            Op::LaneIds => (ty.lanes - 1).into(),
            Op::Splat(a) | Op::Cast(Cast::ZeroExtend | Cast::Truncate, a) => self.ceiling(a),
            Op::Select(_, a, b) => self.ceiling(a).max(self.ceiling(b)),
            Op::Unary(Unary::CountOnes | Unary::LeadingZeros | Unary::TrailingZeros, _) => ty.scalar.bits().into(),
            Op::Binary(op, a, b) => {
                let (left, right) = (self.ceiling(a), self.ceiling(b));
                let amount = self.constant(b).map(|amount| amount as u32 % ty.scalar.bits());
                match op {
                    // Subtracting a constant has become adding its negation.
                    Binary::Add
                        if let Some(less) = self.constant(b).map(|bits| bits.wrapping_neg() & ty.scalar.mask())
                            && less <= self.floor(a) =>
                    {
                        left.checked_sub(less)?
                    }
                    Binary::Add => left.checked_add(right)?,
                    Binary::Sub if right <= self.floor(a) => left,
                    Binary::Mul => left.checked_mul(right)?,
                    Binary::Shl => left.checked_mul(1 << amount?)?,
                    Binary::UnsignedShr => left >> amount.unwrap_or(0),
                    Binary::UnsignedDiv => left.checked_div(self.constant(b).unwrap_or(1))?,
                    Binary::UnsignedRem => left.min(right.checked_sub(1)?),
                    Binary::And | Binary::UnsignedMin => left.min(right),
                    Binary::Or | Binary::Xor => u128::MAX.unbounded_shr((left | right).leading_zeros()),
                    Binary::UnsignedMax => left.max(right),
                    Binary::UnsignedSaturatingSub => left,
                    _ => return None,
                }
            }
            _ => return None,
        };
        (ty.scalar.is_integer() && ceiling < ty.scalar.mask()).then_some(ceiling)
    }

    /// An operation's result, if the ceilings of its operands decide it.
    pub(super) fn reduce_by_ceilings(&mut self, op: &Op, ty: Type) -> Option<Value> {
        let is_below = |a, b| self.constant(b).is_some_and(|limit| self.ceiling(a) < limit);
        let bits = match *op {
            _ if self.ceiling_of(op, ty) == Some(0) => 0,
            Op::Compare(Compare::UnsignedLess, a, b) if is_below(a, b) => 1,
            Op::Compare(Compare::UnsignedLess, a, b) if self.floor(a) >= self.ceiling(b) => 0,
            Op::Compare(Compare::UnsignedLess, sum, a) if self.is_exact_sum(sum, a) => 0,
            Op::Compare(Compare::Equal, a, b) if is_below(a, b) || self.floor(a) > self.ceiling(b) => 0,
            Op::Compare(Compare::UnsignedMulOverflows, a, b)
                if self.ceiling(a) * self.ceiling(b) <= self.type_of(a).scalar.mask() =>
            {
                0
            }
            Op::Binary(Binary::UnsignedRem, a, b) if is_below(a, b) => return Some(a),
            _ => return None,
        };
        Some(self.builder.constant(ty, bits))
    }

    /// No lane of the value is less than this.
    pub(super) fn floor(&self, value: Value) -> u128 {
        match self.definitions[value] {
            Some(Op::Binary(Binary::Add, a, b)) if self.is_exact_sum(value, a) => self.constant(b),
            _ => self.constant(value),
        }
        .unwrap_or(0)
        .max(self.floors[value])
    }

    /// Whether `sum` is `a` plus something, and cannot have wrapped.
    fn is_exact_sum(&self, sum: Value, a: Value) -> bool {
        let Some(Op::Binary(Binary::Add, x, y)) = self.definitions[sum] else { return false };
        let most = self.ceiling(x).checked_add(self.ceiling(y));
        (x == a || y == a) && most.is_some_and(|most| most <= self.type_of(sum).scalar.mask())
    }
}
