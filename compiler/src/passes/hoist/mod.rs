//! Takes bounds checks out of counted loops.
//!
//! An index that is linear in the counter is in bounds throughout if it is so in the first and the last round. A test of
//! that picks a copy of the loop without those checks, or else the loop as it was, which panics where it always did.

mod prefetch;
mod unroll;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::simplify;
use super::write::Write;
use crate::ir::{
    Binary, Builder, Compare, Exit, Instruction, Kernel, Label, MemoryData, Op, Region, RegionData, Scalar, Scope,
    Space, Value, Values,
};

/// A longer loop hides the cost of its checks.
const MAX_LOOP_SIZE: usize = 256;
/// A specialised kernel may have several items in each round.
const MAX_SPECIALIZED_LOOP_SIZE: usize = 2_048;
/// The most instructions to add to one kernel.
const MAX_GROWTH: usize = 2_048;
/// How far to look into the definition of an index.
const MAX_DEPTH: u32 = 8;
/// An index whose slope and rounds are both below this cannot wrap all the way round.
const SMALL: u64 = 1 << 32;

/// Gives a simplified kernel's innermost loops, and those with collectives, a copy with fewer checks.
/// Also gives their number.
pub fn hoist_checks(kernel: Kernel) -> (Kernel, usize) {
    let source = &kernel;
    let definitions = source.definitions();
    let (inner, copies, labels) = Default::default();
    let out = Builder::resume(source.clone());
    let mut hoister = Hoister { source, out, definitions, inner, copies, labels, room: MAX_GROWTH };
    let mut loops = 0;
    for region in source.reachable_regions() {
        hoister.out.region = region;
        for instruction in std::mem::take(&mut hoister.out.kernel.regions[region].instructions) {
            match hoister.version(&instruction) {
                Some(()) => loops += 1,
                None => hoister.out.push(instruction.op, instruction.results),
            }
        }
    }
    (if loops == 0 { kernel } else { simplify(hoister.out.kernel) }, loops)
}

/// A loop parameter that rises by `step` while it is below `limit`.
#[derive(Clone, Copy)]
struct Counter {
    parameter: Value,
    first: Value,
    step: u64,
    limit: Value,
}

struct Hoister<'a> {
    source: &'a Kernel,
    out: Builder,
    definitions: SecondaryMap<Value, Option<&'a Op>>,
    /// The values that the current loop defines.
    inner: EntitySet<Value>,
    copies: FxHashMap<Value, Value>,
    labels: FxHashMap<Label, Label>,
    room: usize,
}

impl Write for Hoister<'_> {
    fn out(&mut self) -> &mut Builder {
        &mut self.out
    }
}

impl<'a> Hoister<'a> {
    /// Appends both versions of a loop, if there is a check to save.
    fn version(&mut self, instruction: &Instruction) -> Option<()> {
        let Op::Loop { label, ref initial, body } = instruction.op else { return None };
        let source = self.source;
        let most = if source.is_specialized() { MAX_SPECIALIZED_LOOP_SIZE } else { MAX_LOOP_SIZE };
        let ops = source.instructions_in(body).map(|it| &it.op).take(most + 1).collect::<Vec<_>>();
        let (size, scope) = (ops.len(), ops.iter().filter_map(|op| op.collective_scope()).max());
        if scope.is_none() && ops.iter().any(|op| matches!(op, Op::Loop { .. })) {
            return None;
        }
        let room = self.room.checked_sub(size).filter(|_| size <= most)?;
        self.inner.clear();
        let parameters = source.regions_from(body).flat_map(|region| &source.regions[region].parameters);
        self.inner.extend(source.instructions_in(body).flat_map(|it| &it.results).chain(parameters).copied());
        let counter = self.counter(label, initial, body)?;
        let checks = source.instructions_in(body).filter_map(|it| match it.op {
            Op::Assert { condition, .. } => self.linear_check(condition, counter).map(|sides| (condition, sides)),
            _ => None,
        });
        let (conditions, mut sides): (Vec<_>, Vec<_>) = checks.unzip();
        let (early_loads, early_checks) = self.early_loads(label, body, counter, &conditions);
        let (leading_loads, in_buffers) = self.leading_loads(body, counter, &conditions);
        if conditions.is_empty() && leading_loads.is_empty() && (early_loads.is_empty() || !source.is_specialized()) {
            return None;
        }
        sides.extend(in_buffers.into_iter().chain(early_checks));
        self.room = room;
        let (label, is_safe) = (self.out.new_label(), self.all_pass(counter, &sides));
        let is_safe = scope
            .filter(|_| self.out.kernel.constant(is_safe).is_none())
            .map_or(is_safe, |scope| self.agree(is_safe, scope));
        let [then, otherwise] = [true, false].map(|is_safe| {
            let (arm, results) = self.inside_new_region(|this| {
                if !is_safe {
                    return this.copy(instruction, &[]);
                }
                let mut rest = instruction.clone();
                if let (Op::Loop { initial, .. }, [_, ..]) = (&mut rest.op, &leading_loads[..]) {
                    *initial = this.unrolled(&instruction.op, counter, &conditions, &leading_loads);
                }
                let results = this.copy(&rest, &conditions);
                this.prefetch(&early_loads, counter);
                results
            });
            self.out.kernel.regions[arm].exit = Exit::Break(label, results);
            arm
        });
        self.out.push(Op::If { label, condition: is_safe, then, otherwise }, instruction.results.clone());
        Some(())
    }

    /// Whether a condition holds for all items of a scope, which must all take the same copy.
    fn agree(&mut self, condition: Value, scope: Scope) -> Value {
        let objects = self.out.not(condition);
        let objections = match scope {
            Scope::SubGroup => self.out.define(Op::Ballot(objects), Scalar::I64),
            _ => self.out.define(Op::Count(objects), Scalar::I32),
        };
        self.test(Compare::Equal, objections, 0)
    }

    /// The counter that the loop tests before it does anything else.
    fn counter(&self, label: Label, initial: &[Value], body: Region) -> Option<Counter> {
        let data = &self.source.regions[body];
        let guard = &data.instructions.iter().find(|it| !self.source.is_speculable(&it.op))?.op;
        let (leaves_if, arm) = self.source.guarded_arm(guard)?;
        let leaves = match self.source.regions[arm].exit {
            Exit::Break(target, _) => Some(target) != guard.label(),
            Exit::Continue(target, _) => target != label,
            _ => true,
        };
        let is_unchecked =
            self.source.instructions_in(arm).all(|it| !matches!(it.op, Op::Assert { .. }) && it.op.label().is_none());
        let (parameter, limit) =
            self.upper_limit(guard.operands()[0], !leaves_if).filter(|_| leaves && is_unchecked)?;
        let index = data.parameters.iter().position(|&it| it == parameter)?;
        let mut nexts = self.source.regions_from(body).filter_map(|region| match &self.source.regions[region].exit {
            Exit::Continue(target, values) if *target == label => Some(values[index]),
            _ => None,
        });
        let next = nexts.next().filter(|&next| nexts.all(|other| other == next))?;
        let &Op::Binary(Binary::Add, base, step) = self.definitions[next]? else { return None };
        let step = self.source.constant(step).filter(|&step| base == parameter && (1..SMALL.into()).contains(&step))?;
        let counter = Counter { parameter, first: initial[index], step: step as u64, limit };
        (self.source.type_of(parameter) == Scalar::I64.into() && self.degree(limit, counter, MAX_DEPTH)? == 0)
            .then_some(counter)
    }

    /// The instructions of a loop's body that do more than compute, after its guard, and whether that tests only the counter.
    fn steps(&self, body: Region, counter: Counter) -> (impl Iterator<Item = &'a Instruction> + Clone + use<'a>, bool) {
        let source = self.source;
        let mut steps = source.regions[body].instructions.iter().filter(|it| !source.is_speculable(&it.op));
        let test = steps.next().and_then(|guard| self.definitions[guard.op.operands()[0]]);
        (steps, test == Some(&Op::Compare(Compare::UnsignedLess, counter.parameter, counter.limit)))
    }

    /// Some `a` and `b` for which `a < b` follows from a condition's outcome.
    fn upper_limit(&self, condition: Value, truth: bool) -> Option<(Value, Value)> {
        match (self.definitions[condition]?, truth) {
            (&Op::Compare(Compare::UnsignedLess, a, b), true) => Some((a, b)),
            (&Op::Binary(Binary::Xor, a, b), _) if self.source.constant(b) == Some(1) => self.upper_limit(a, !truth),
            (&Op::Binary(Binary::And, a, b), true) | (&Op::Binary(Binary::Or, a, b), false) => {
                self.upper_limit(a, truth).or_else(|| self.upper_limit(b, truth))
            }
            _ => None,
        }
    }

    /// For a load from a read-only buffer whose offset is linear in the counter, that offset and a limit below which it is in
    /// the buffer. A load that passes this check may go ahead of anything in the loop.
    fn in_buffer(&mut self, Instruction { op, results }: &Instruction, counter: Counter) -> Option<(Value, Value)> {
        let (source, &Op::Load { memory, offset }) = (self.source, op) else { return None };
        let MemoryData { space: Space::Buffer { address_at, writable: false }, element_size: each @ 1.., .. } =
            source.memories[memory]
        else {
            return None;
        };
        self.degree(offset, counter, MAX_DEPTH).filter(|&degree| degree == 1)?;
        let (arguments, _) = source.memories.iter().find(|(_, data)| data.space == Space::Arguments)?;
        let at = self.out.index(u64::from(address_at) + 8);
        let length = self.out.load(arguments, at, Scalar::I64);
        let (size, rest) = (self.with(Binary::Mul, length, each.into()), source.type_of(results[0]).scalar.size() - 1);
        Some((offset, self.with(Binary::UnsignedSaturatingSub, size, rest.into())))
    }

    /// The index and length of a check whose index is linear in the counter.
    fn linear_check(&self, condition: Value, counter: Counter) -> Option<(Value, Value)> {
        let &Op::Compare(Compare::UnsignedLess, index, length) = self.definitions[condition]? else { return None };
        let [of_index, of_length] = [index, length].map(|value| self.degree(value, counter, MAX_DEPTH));
        (self.source.type_of(index) == Scalar::I64.into() && of_index? <= 1 && of_length? == 0)
            .then_some((index, length))
    }

    /// A value's degree as a polynomial in the counter, if it is one that can be computed before the loop.
    fn degree(&self, value: Value, counter: Counter, depth: u32) -> Option<u32> {
        if value == counter.parameter || !self.inner.contains(value) {
            return Some((value == counter.parameter).into());
        }
        let (op, depth) = (self.definitions[value]?, depth.checked_sub(1)?);
        let of = |operand| self.degree(operand, counter, depth);
        match *op {
            Op::Binary(Binary::Add | Binary::Sub, a, b) => Some(of(a)?.max(of(b)?)),
            Op::Binary(Binary::Mul, a, b) => Some(of(a)? + of(b)?),
            _ => (self.source.is_speculable(op) && op.operands().into_iter().all(|it| of(it) == Some(0))).then_some(0),
        }
    }

    /// Computes a value that has a degree, as it is in the round whose counter is `round`.
    fn evaluate(&mut self, value: Value, counter: Counter, round: Value) -> Value {
        let Some(op) = self.definitions[value].filter(|_| self.inner.contains(value)) else {
            return if value == counter.parameter { round } else { value };
        };
        let op = op.map_operands(|operand| self.evaluate(operand, counter, round));
        self.out.define(op, self.source.type_of(value))
    }

    /// Whether each index is below its length in every round. If there is no round, the answer does not matter.
    fn all_pass(&mut self, counter: Counter, checks: &[(Value, Value)]) -> Value {
        let Counter { first, step, .. } = counter;
        let limit = self.evaluate(counter.limit, counter, first);
        let (second, distance) = (self.with(Binary::Add, first, 1), self.out.binary(Binary::Sub, limit, first));
        let distance = self.with(Binary::Sub, distance, 1);
        let steps = self.with(Binary::UnsignedDiv, distance, step);
        let span = self.with(Binary::Mul, steps, step);
        let last = self.out.binary(Binary::Add, first, span);
        let mut conditions = vec![self.test(Compare::UnsignedLess, limit, SMALL)];
        for &(index, length) in checks {
            let [lowest, next, highest] = [first, second, last].map(|round| self.evaluate(index, counter, round));
            let (slope, length) = (self.out.binary(Binary::Sub, next, lowest), self.evaluate(length, counter, first));
            conditions.push(self.test(Compare::UnsignedLess, slope, SMALL));
            conditions.push(self.out.compare(Compare::UnsignedLessOrEqual, lowest, highest));
            conditions.push(self.out.compare(Compare::UnsignedLess, highest, length));
        }
        let yes = self.out.boolean(true);
        conditions.into_iter().fold(yes, |all, condition| self.out.binary(Binary::And, all, condition))
    }

    /// Appends a copy of an instruction without the asserts of the `proved` conditions, and gives its results.
    fn copy(&mut self, instruction @ Instruction { op, results }: &Instruction, proved: &[Value]) -> Values {
        self.out.follow(self.source, instruction);
        if matches!(op, Op::Assert { condition, .. } if proved.contains(condition)) {
            return Values::new();
        }
        let mut op = op.map_operands(|operand| self.copy_of(operand));
        if let Some(label) = op.label() {
            self.labels.insert(label, self.out.new_label());
            op = op.rebuild(self.labels[&label], |region| self.copy_region(region, proved));
        }
        let copies = self.define_all(results);
        self.out.push(op, copies.clone());
        copies
    }

    fn copy_of(&self, value: Value) -> Value {
        if self.inner.contains(value) { self.copies[&value] } else { value }
    }

    fn copy_region(&mut self, region: Region, proved: &[Value]) -> Region {
        let RegionData { parameters, instructions, exit } = &self.source.regions[region];
        let parameters = self.define_all(parameters);
        let (copy, ()) = self.inside_new_region(|this| instructions.iter().for_each(|it| _ = this.copy(it, proved)));
        let exit = exit
            .map_operands(|value| self.copy_of(value))
            .map_label(|label| *self.labels.get(&label).unwrap_or(&label));
        (self.out.kernel.regions[copy].parameters, self.out.kernel.regions[copy].exit) = (parameters, exit);
        copy
    }

    fn define_all(&mut self, values: &[Value]) -> Values {
        let copies = self.fresh(values);
        self.copies.extend(values.iter().copied().zip(copies.iter().copied()));
        copies
    }
}
