//! Builds operations with value numbering, algebra, and what the branches and asserts above them have shown.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::ir::{Binary, Builder, Cast, Compare, Kernel, Op, Region, Scalar, Space, Type, Value};
use crate::passes::interval::Bounds;

/// How far a rule looks into the definitions of its operands.
const MAX_DEPTH: u32 = 4;
/// How far an assumption looks into a condition: enough for both ends of three dimensions.
const MAX_CONDITION_DEPTH: u32 = 7;

enum Undo {
    Number((Op, Type), Option<Value>),
    Fact(Value),
    Bounds(Value, Option<Bounds>),
}

/// How much was known at some point.
#[derive(Clone, Copy)]
pub(super) struct Scope(usize);

pub(super) struct Folder {
    pub(super) builder: Builder,
    /// Holds the loads of arguments, which go in front of the body.
    prelude: Region,
    pub(super) definitions: SecondaryMap<Value, Option<Op>>,
    numbers: FxHashMap<(Op, Type), Value>,
    facts: SecondaryMap<Value, Option<bool>>,
    pub(super) known_bounds: SecondaryMap<Value, Option<Bounds>>,
    /// How many low bits are zero in each loop parameter, which tightens its bounds.
    pub(super) zeros: SecondaryMap<Value, u32>,
    log: Vec<Undo>,
}

impl Folder {
    pub(super) fn new(mut builder: Builder) -> Self {
        let (definitions, numbers, facts, known_bounds, zeros, log) = Default::default();
        Self { prelude: builder.new_region(), builder, definitions, numbers, facts, known_bounds, zeros, log }
    }

    pub(super) fn finish(mut self) -> (Kernel, SecondaryMap<Value, Option<Bounds>>) {
        self.leave(Scope(0));
        let mut kernel = self.builder.kernel;
        let prelude = std::mem::take(&mut kernel.regions[self.prelude].instructions);
        kernel.regions[kernel.body].instructions.splice(..0, prelude);
        (kernel, self.known_bounds)
    }

    pub(super) fn scope(&self) -> Scope {
        Scope(self.log.len())
    }

    /// Forgets what was built and learnt since.
    pub(super) fn leave(&mut self, scope: Scope) {
        for undo in self.log.drain(scope.0..).rev() {
            match undo {
                Undo::Number(key, Some(before)) => _ = self.numbers.insert(key, before),
                Undo::Number(key, None) => _ = self.numbers.remove(&key),
                Undo::Fact(value) => self.facts[value] = None,
                Undo::Bounds(value, before) => self.known_bounds[value] = before,
            }
        }
    }

    fn number(&mut self, key: (Op, Type), value: Value) {
        let before = self.numbers.insert(key.clone(), value);
        self.log.push(Undo::Number(key, before));
    }

    pub(super) fn set_bounds(&mut self, value: Value, bounds: Bounds) {
        let high = bounds.high & u128::MAX << self.zeros[value];
        let bounds = Bounds { high: high.max(bounds.low), ..bounds };
        self.log.push(Undo::Bounds(value, self.known_bounds[value].replace(bounds)));
    }

    pub(super) fn constant(&self, value: Value) -> Option<u128> {
        self.builder.kernel.constant(value)
    }

    pub(super) fn type_of(&self, value: Value) -> Type {
        self.builder.kernel.type_of(value)
    }

    /// Notes a scalar condition's value for the rest of the scope.
    pub(super) fn assume(&mut self, condition: Value, truth: bool) {
        self.assume_within(condition, truth, MAX_CONDITION_DEPTH);
    }

    fn assume_within(&mut self, condition: Value, truth: bool, depth: u32) {
        if self.facts[condition].is_some() || self.constant(condition).is_some() {
            return;
        }
        self.facts[condition] = Some(truth);
        self.log.push(Undo::Fact(condition));
        if let Some(Op::Compare(op, a, b)) = self.definitions[condition] {
            self.learn_bounds(op, a, b, truth);
        }
        match (self.definitions[condition].clone().filter(|_| depth > 0), truth) {
            (Some(_), _) if let Some(negated) = self.negated(condition) => self.assume_within(negated, !truth, depth),
            (Some(Op::Binary(Binary::And, a, b)), true) | (Some(Op::Binary(Binary::Or, a, b)), false) => {
                self.assume_within(a, truth, depth - 1);
                self.assume_within(b, truth, depth - 1);
            }
            (Some(Op::Compare(op @ (Compare::UnsignedLess | Compare::SignedLess), a, b)), true) => {
                let never = self.builder.boolean(false);
                self.number((Op::Compare(op, b, a), Scalar::Bool.into()), never);
            }
            _ => {}
        }
    }

    /// The simplest value that this one is known to equal here.
    pub(super) fn refine(&mut self, mut value: Value) -> Value {
        while let Some(Op::Select(condition, then, otherwise)) = self.definitions[value]
            && let Some(truth) = self.facts[condition].or_else(|| self.decide_again(condition))
        {
            value = if truth { then } else { otherwise };
        }
        let negation = self.negated(value).and_then(|negated| self.facts[negated]).map(|truth| !truth);
        self.facts[value].or(negation).map_or(value, |truth| self.builder.boolean(truth))
    }

    /// What a `Bool` is the negation of.
    pub(super) fn negated(&self, value: Value) -> Option<Value> {
        match self.definitions[value] {
            Some(Op::Binary(Binary::Xor, a, b))
                if self.type_of(a).scalar == Scalar::Bool && self.constant(b) == Some(1) =>
            {
                Some(a)
            }
            _ => None,
        }
    }

    pub(super) fn not(&mut self, a: Value) -> Value {
        let truth = self.builder.constant(self.type_of(a), 1);
        self.binary(Binary::Xor, a, truth)
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.compute(Op::Binary(op, a, b), self.type_of(a))
    }

    pub(super) fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.compute(Op::Select(condition, then, otherwise), self.type_of(then))
    }

    /// The result of an operation that has no effect and owns no region.
    pub(super) fn compute(&mut self, op: Op, ty: Type) -> Value {
        let space = op.memory().map(|memory| &self.builder.kernel.memories[memory].space);
        if op.observes_others() {
            return self.reduce_collective(&op).unwrap_or_else(|| self.builder.define(op, ty));
        }
        if !matches!(op, Op::Address(_)) && space.is_some_and(|space| !space.is_read_only()) {
            return self.builder.define(op, ty);
        }
        let is_argument = space == Some(&Space::Arguments) && self.builder.kernel.is_speculable(&op);
        let key = (self.ordered(op), ty);
        let value = if let Some(&value) = self.numbers.get(&key) {
            value
        } else if is_argument {
            let here = std::mem::replace(&mut self.builder.region, self.prelude);
            let value = self.builder.define(key.0.clone(), ty);
            self.builder.region = here;
            self.numbers.insert(key, value);
            value
        } else {
            let value = self.reduce_by_bounds(&key.0, ty).or_else(|| self.reduce(&key.0, ty));
            let value = value.unwrap_or_else(|| self.build(&key.0, ty));
            self.number(key, value);
            value
        };
        self.refine(value)
    }

    /// Puts the operands of a commutative operation in one order, with a constant last.
    fn ordered(&self, op: Op) -> Op {
        use Binary::{Add, And, Mul, Or, Xor};
        let is_reversed = |a: Value, b: Value| (self.constant(a).is_some(), a) > (self.constant(b).is_some(), b);
        match op {
            Op::Binary(op @ (Add | Mul | And | Or | Xor), a, b) if is_reversed(a, b) => Op::Binary(op, b, a),
            Op::Compare(Compare::Equal, a, b) if is_reversed(a, b) => Op::Compare(Compare::Equal, b, a),
            op => op,
        }
    }

    fn build(&mut self, op: &Op, ty: Type) -> Value {
        let (fresh, builder) = (self.builder.kernel.values.next_key(), &mut self.builder);
        let value = match *op {
            Op::Unary(op, a) => builder.unary(op, a),
            Op::Binary(op, a, b) => builder.binary(op, a, b),
            Op::Compare(op, a, b) => builder.compare(op, a, b),
            Op::Cast(op, a) => builder.cast(op, a, ty.scalar),
            Op::Select(condition, then, otherwise) => builder.select(condition, then, otherwise),
            Op::Load { memory, offset } => builder.load(memory, offset, ty.scalar),
            Op::Splat(a) => builder.splat(a, ty.lanes),
            Op::Any(mask) => builder.any(mask),
            Op::MaskBits(mask) => builder.mask_bits(mask),
            Op::Extract { vector, .. } if let Some(bits) = builder.kernel.constant(vector) => {
                builder.constant(ty, bits)
            }
            _ => builder.define(op.clone(), ty),
        };
        if value >= fresh && self.constant(value).is_none() {
            self.definitions[value] = Some(op.clone());
            self.known_bounds[value] = self.bounds_of(op, ty, 1);
        }
        value
    }

    /// A group of one item has nobody to ask. In a larger one an operand that is constant here may not be so for an item
    /// that has strayed, which is just what a vote is there to find.
    fn reduce_collective(&mut self, op: &Op) -> Option<Value> {
        self.builder.kernel.group.filter(|group| group.items() == 1)?;
        match *op {
            Op::Count(a) => Some(self.compute(Op::Cast(Cast::ZeroExtend, a), Scalar::I32.into())),
            Op::Ballot(a) => Some(self.compute(Op::Cast(Cast::ZeroExtend, a), Scalar::I64.into())),
            Op::Shuffle { value, .. } => Some(value),
            _ => None,
        }
    }

    /// Applies the rules that need more than constant operands, which [`Builder`] folds.
    fn reduce(&mut self, op: &Op, ty: Type) -> Option<Value> {
        match *op {
            Op::Binary(op, a, b) => self.reduce_binary(op, a, b, ty),
            Op::Compare(op, a, b) => self.reduce_compare(op, a, b, ty),
            Op::Select(condition, then, otherwise) => self.reduce_select(condition, then, otherwise, ty),
            Op::Cast(cast, a) => match (cast, self.definitions[a].clone()?) {
                (Cast::Truncate, Op::Cast(Cast::ZeroExtend | Cast::SignExtend, inner))
                | (Cast::Bits, Op::Cast(Cast::Bits, inner))
                    if self.type_of(inner) == ty =>
                {
                    Some(inner)
                }
                _ => self.distribute(a, ty, |choice| Op::Cast(cast, choice)),
            },
            _ => None,
        }
    }

    fn reduce_binary(&mut self, op: Binary, a: Value, b: Value, ty: Type) -> Option<Value> {
        use Binary::{Add, And, Mul, Or, Sub, Xor};
        Some(match (op, self.definitions[a].clone(), self.constant(b)) {
            (And | Or, ..) if a == b => a,
            (Sub | Xor, ..) if a == b => self.builder.constant(ty, 0),
            (Sub, _, Some(bits)) => {
                let negated = self.builder.constant(ty, bits.wrapping_neg());
                self.binary(Add, a, negated)
            }
            (Sub, Some(Op::Binary(Add, x, y)), _) if x == b || y == b => {
                if x == b {
                    y
                } else {
                    x
                }
            }
            (Add | Mul | And | Or | Xor, Some(Op::Binary(inner, x, y)), Some(_))
                if inner == op && self.constant(y).is_some() =>
            {
                let both = self.builder.binary(op, y, b);
                self.binary(op, x, both)
            }
            _ => return None,
        })
    }

    /// Leaves only `Equal` and `Less` on integers, so that a test and its opposite share a value.
    fn reduce_compare(&mut self, op: Compare, a: Value, b: Value, ty: Type) -> Option<Value> {
        use Compare::{Equal, NotEqual, SignedLess, SignedLessOrEqual, UnsignedLess, UnsignedLessOrEqual};
        let opposite = match (op, self.definitions[a].clone(), self.constant(b)) {
            (NotEqual, ..) => Op::Compare(Equal, a, b),
            (SignedLessOrEqual, ..) => Op::Compare(SignedLess, b, a),
            (UnsignedLessOrEqual, ..) => Op::Compare(UnsignedLess, b, a),
            (Equal | SignedLess | UnsignedLess, ..) if a == b => {
                return Some(self.builder.constant(ty, (op == Equal).into()));
            }
            (UnsignedLess, _, Some(0)) => return Some(self.builder.constant(ty, 0)),
            (UnsignedLess, Some(Op::Binary(Binary::UnsignedRem, _, divisor)), _) if divisor == b => {
                return Some(self.builder.constant(ty, 1));
            }
            (Equal, _, Some(bits)) if self.type_of(a) == ty => return Some(if bits == 1 { a } else { self.not(a) }),
            (Equal, Some(Op::Cast(Cast::ZeroExtend, narrow)), Some(bits))
                if bits <= self.type_of(narrow).scalar.mask() =>
            {
                let bits = self.builder.constant(self.type_of(narrow), bits);
                return Some(self.compute(Op::Compare(Equal, narrow, bits), ty));
            }
            (_, _, Some(_)) => return self.distribute(a, ty, |choice| Op::Compare(op, choice, b)),
            _ => return None,
        };
        let opposite = self.compute(opposite, ty);
        Some(self.not(opposite))
    }

    fn reduce_select(&mut self, condition: Value, then: Value, otherwise: Value, ty: Type) -> Option<Value> {
        if let Some(negated) = self.negated(condition) {
            return Some(self.select(negated, otherwise, then));
        }
        match (&self.definitions[then], &self.definitions[otherwise]) {
            (&Some(Op::Select(inner, then, _)), _) if inner == condition => {
                return Some(self.select(condition, then, otherwise));
            }
            (_, &Some(Op::Select(inner, _, otherwise))) if inner == condition => {
                return Some(self.select(condition, then, otherwise));
            }
            _ if ty.scalar != Scalar::Bool => return None,
            _ => {}
        }
        let (op, is_negated, other) = match (self.constant(then), self.constant(otherwise)) {
            (Some(1), _) => (Binary::Or, false, otherwise),
            (_, Some(0)) => (Binary::And, false, then),
            (Some(_), _) => (Binary::And, true, otherwise),
            (_, Some(_)) => (Binary::Or, true, then),
            (None, None) => return None,
        };
        let condition = if is_negated { self.not(condition) } else { condition };
        Some(self.binary(op, condition, other))
    }

    /// Applies an operation to each side of a choice among constants, such as an enum's tag.
    fn distribute(&mut self, choice: Value, ty: Type, op: impl Fn(Value) -> Op) -> Option<Value> {
        let Some(Op::Select(condition, then, otherwise)) = self.definitions[choice] else { return None };
        self.chooses_constant(choice, MAX_DEPTH).then(|| {
            let (then, otherwise) = (self.compute(op(then), ty), self.compute(op(otherwise), ty));
            self.select(condition, then, otherwise)
        })
    }

    fn chooses_constant(&self, value: Value, depth: u32) -> bool {
        match self.definitions[value] {
            Some(Op::Select(_, a, b)) => {
                depth > 0 && self.chooses_constant(a, depth - 1) && self.chooses_constant(b, depth - 1)
            }
            _ => self.constant(value).is_some(),
        }
    }
}
