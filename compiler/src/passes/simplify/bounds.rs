//! The least and greatest unsigned values that an integer can have. With a launch's sizes, they decide most bounds checks.

use super::values::Folder;
use crate::ir::{Binary, Cast, Compare, Launch, Op, Type, Unary, Value};
use crate::passes::interval::Bounds;

/// How far a comparison looks into its operands, for what has been learnt since they were computed.
const MAX_DEPTH: u32 = 6;

impl Folder {
    /// What is known of a value without looking into it.
    pub(super) fn bounds(&self, value: Value) -> Bounds {
        match self.constant(value) {
            Some(bits) => Bounds { low: bits, high: bits },
            None => self.known_bounds[value].unwrap_or_else(|| Bounds::all(self.type_of(value).scalar)),
        }
    }

    fn bounds_within(&self, value: Value, depth: u32) -> Bounds {
        let op = self.definitions[value].as_ref().filter(|_| depth > 0);
        let fresh = op.and_then(|op| self.bounds_of(op, self.type_of(value), depth - 1));
        fresh.map_or(self.bounds(value), |fresh| fresh.meet(self.bounds(value)))
    }

    /// What is known of a value here, with all that has been learnt of its operands.
    pub(super) fn close_bounds(&self, value: Value) -> Bounds {
        self.bounds_within(value, MAX_DEPTH)
    }

    /// The bounds of an operation's result, if its operands give any.
    pub(super) fn bounds_of(&self, op: &Op, ty: Type, depth: u32) -> Option<Bounds> {
        let (kernel, of) = (&self.builder.kernel, |operand| self.bounds_within(operand, depth));
        let range = |dimension| kernel.range[kernel.axis(dimension)];
        let group_size = |dimension| kernel.group.map_or(1, |group| u128::from(group.size[kernel.axis(dimension)]));
        let bounds = match *op {
            _ if !ty.scalar.is_integer() => return None,
            Op::GlobalId(dimension) => {
                Bounds::up_to(u128::from(range(dimension).most().max(1)).next_multiple_of(group_size(dimension)) - 1)
            }
            Op::Range(dimension) | Op::Launch(Launch::Range, dimension) => {
                Bounds { low: range(dimension).bits.into(), high: range(dimension).most().into() }
            }
            Op::Launch(Launch::First | Launch::End, dimension) => Bounds::up_to(range(dimension).most().into()),
            Op::LocalId(dimension) => Bounds::up_to(group_size(dimension) - 1),
            Op::LocalIndex => Bounds::up_to((kernel.group?.items() - 1).into()),
            Op::LaneIds => Bounds::up_to((ty.lanes - 1).into()),
            Op::Splat(a) | Op::Cast(Cast::ZeroExtend | Cast::Truncate, a) => of(a),
            Op::Cast(Cast::SignExtend, a) => Some(of(a)).filter(|it| it.is_natural(self.type_of(a).scalar))?,
            Op::Select(_, a, b) => of(a).join(of(b)),
            Op::Unary(Unary::CountOnes | Unary::LeadingZeros | Unary::TrailingZeros, _) => {
                Bounds::up_to(ty.scalar.bits().into())
            }
            Op::Binary(op, a, b) => Bounds::of_binary(op, of(a), of(b), ty.scalar)?,
            _ => return None,
        };
        bounds.wrapped(ty.scalar)
    }

    /// An operation's result, if the bounds of its operands decide it.
    pub(super) fn reduce_by_bounds(&mut self, op: &Op, ty: Type) -> Option<Value> {
        let bits = match *op {
            Op::Compare(op, a, b) if self.type_of(a).scalar.is_integer() => self.decide(op, a, b)?.into(),
            Op::Binary(Binary::UnsignedRem, a, b) if self.bounds(a).high < self.bounds(b).low => return Some(a),
            Op::Binary(Binary::UnsignedMin, a, b) if self.bounds(a).high <= self.bounds(b).low => return Some(a),
            _ => self.bounds_of(op, ty, 0)?.only()?,
        };
        Some(self.builder.constant(ty, bits))
    }

    /// A comparison's outcome, if what has been learnt since it was made decides it.
    pub(super) fn decide_again(&self, condition: Value) -> Option<bool> {
        let Op::Compare(op, a, b) = *self.definitions[condition].as_ref()? else { return None };
        (self.builder.kernel.is_specialized() && self.type_of(a).scalar.is_integer()).then(|| self.decide(op, a, b))?
    }

    fn decide(&self, op: Compare, a: Value, b: Value) -> Option<bool> {
        use Compare::{Equal, SignedLess, SignedMulOverflows, UnsignedLess, UnsignedMulOverflows};
        if !matches!(op, Equal | SignedLess | UnsignedLess | SignedMulOverflows | UnsignedMulOverflows) {
            return None;
        }
        let (left, right, ty) = (self.close_bounds(a), self.close_bounds(b), self.type_of(a).scalar);
        match op {
            Equal => (left.high < right.low || right.high < left.low).then_some(false),
            UnsignedMulOverflows => (left.high * right.high <= ty.mask()).then_some(false),
            _ if op != UnsignedLess && !(left.is_natural(ty) && right.is_natural(ty)) => None,
            SignedMulOverflows => (left.high * right.high <= ty.mask() >> 1).then_some(false),
            _ if left.high < right.low => Some(true),
            _ => (left.low >= right.high || op == UnsignedLess && self.is_exact_sum(a, b)).then_some(false),
        }
    }

    /// Whether `sum` is `a` plus something, and cannot have wrapped.
    fn is_exact_sum(&self, sum: Value, a: Value) -> bool {
        let Some(Op::Binary(Binary::Add, x, y)) = self.definitions[sum] else { return false };
        let most = || self.close_bounds(x).high.checked_add(self.close_bounds(y).high);
        (x == a || y == a) && most().is_some_and(|most| most <= self.type_of(sum).scalar.mask())
    }

    /// Narrows the bounds of a scalar comparison's operands by its outcome.
    pub(super) fn learn_bounds(&mut self, op: Compare, a: Value, b: Value, truth: bool) {
        let ty = self.type_of(a).scalar;
        if !ty.is_integer() {
            return;
        }
        let (left, right) = (self.close_bounds(a), self.close_bounds(b));
        let most = if op == Compare::SignedLess { ty.mask() >> 1 } else { ty.mask() };
        let (of_a, of_b) = match (op, truth) {
            (Compare::Equal, true) => (right, left),
            (Compare::Equal, false) if right.low == right.high && left.low < left.high => {
                let (low, high) = (left.low == right.low, left.high == right.low);
                (Bounds { low: left.low + u128::from(low), high: left.high - u128::from(high) }, right)
            }
            // With signs, the lesser side must be known not to be negative. Then neither is.
            (Compare::SignedLess | Compare::UnsignedLess, true) if left.high <= most => (
                Bounds::up_to(right.high.min(most).saturating_sub(1)),
                Bounds { low: left.low.saturating_add(1), high: most },
            ),
            (Compare::SignedLess | Compare::UnsignedLess, false) if right.high <= most => {
                (Bounds { low: right.low, high: most }, Bounds::up_to(left.high))
            }
            _ => return,
        };
        self.set_bounds(a, left.meet(of_a));
        self.set_bounds(b, right.meet(of_b));
    }
}
