//! Writes one copy of a kernel's body for a number of neighbouring items. This file does values.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Hardware;
use super::shapes::{Shape, Shapes, Target};
use crate::ir::{Binary, Builder, Exit, Instruction, Kernel, Label, Memory, Op, Report, Scalar, Type, Value, Values};
use crate::passes::write::Write;

/// What one copy of the body is for.
#[derive(Clone, Copy)]
pub(super) struct Gang<'a> {
    pub(super) lanes: u16,
    /// The item of lane 0, or nothing if the kernel's panics name their items themselves.
    pub(super) first: &'a [Value],
    /// In a group, the local index of lane 0 and then its local ids.
    pub(super) local: &'a [Value],
    /// The lanes that have an item. There is at least one.
    pub(super) mask: Value,
    pub(super) hardware: Hardware,
    /// The buffers whose stores bypass the caches, and the condition on which they do.
    pub(super) streams: Option<(&'a [Memory], Value)>,
    /// The exit that leaves the items to another copy, for as long as they can start over.
    pub(super) retreat: Option<&'a Exit>,
}

pub(super) struct Widener<'a> {
    pub(super) out: &'a mut Builder,
    pub(super) source: &'a Kernel,
    pub(super) shapes: &'a Shapes<'a>,
    pub(super) gang: Gang<'a>,
    /// Each source value in the form of its shape: a vector, or the scalar of lane 0.
    pub(super) values: SecondaryMap<Value, Option<Value>>,
    pub(super) labels: SecondaryMap<Label, Option<Label>>,
    /// The arrays that hold every lane's copy of a private one.
    pub(super) privates: FxHashMap<Memory, Memory>,
    /// The lanes that took a masked exit and wait at its target: their mask, and then what they carry.
    pub(super) waiting: BTreeMap<Target, Values>,
}

/// Appends the body of the kernel that `shapes` describes to `out`.
pub(super) fn append<'a>(out: &'a mut Builder, source: &'a Kernel, shapes: &'a Shapes<'a>, gang: Gang<'a>) {
    let (values, labels, privates, waiting) = Default::default();
    let mut widener = Widener { out, source, shapes, gang, values, labels, privates, waiting };
    widener.run(source.body, 0, gang.mask);
}

impl Write for Widener<'_> {
    fn out(&mut self) -> &mut Builder {
        self.out
    }
}

impl Widener<'_> {
    /// A source value in the form of its shape.
    pub(super) fn get(&mut self, value: Value) -> Value {
        match self.source.constant(value) {
            Some(bits) => self.out.constant(self.source.type_of(value), bits),
            None => self.values[value].expect("a value is defined before its use"),
        }
    }

    /// A source value with all its lanes.
    pub(super) fn vector(&mut self, value: Value) -> Value {
        let form = self.get(value);
        match self.shapes.of(value) {
            Shape::Linear(stride) => self.ramp(form, stride),
            _ => form,
        }
    }

    pub(super) fn ramp(&mut self, first: Value, stride: i64) -> Value {
        let firsts = self.out.splat(first, self.gang.lanes);
        if stride == 0 {
            return firsts;
        }
        let ty = self.out.kernel.type_of(firsts);
        let (ids, stride) = (self.out.define(Op::LaneIds, ty), self.out.constant(ty, stride as u128));
        let steps = self.out.binary(Binary::Mul, ids, stride);
        self.out.binary(Binary::Add, firsts, steps)
    }

    /// One lane of a source value.
    pub(super) fn lane(&mut self, value: Value, lane: Value) -> Value {
        let (form, ty) = (self.get(value), self.source.type_of(value).scalar);
        match self.shapes.of(value) {
            Shape::UNIFORM => form,
            Shape::Linear(stride) => {
                let (lane, stride) = (self.out.resize(lane, false, ty), self.out.constant(ty, stride as u128));
                let step = self.out.binary(Binary::Mul, lane, stride);
                self.out.binary(Binary::Add, form, step)
            }
            _ => self.out.define(Op::Extract { vector: form, lane }, ty),
        }
    }

    pub(super) fn first_lane(&mut self, mask: Value) -> Value {
        if self.is_full(mask) { self.out.index(0) } else { self.out.define(Op::FirstLane(mask), Scalar::I64) }
    }

    pub(super) fn is_full(&self, mask: Value) -> bool {
        self.out.kernel.constant(mask) == Some(1)
    }

    pub(super) fn widened(&self, scalar: Scalar) -> Type {
        Type { scalar, lanes: self.gang.lanes }
    }

    /// The type of a source value's form.
    pub(super) fn type_of(&self, value: Value) -> Type {
        let ty = self.source.type_of(value);
        if self.shapes.of(value).is_vector() { self.widened(ty.scalar) } else { ty }
    }

    /// Source values in the forms of those that receive them.
    pub(super) fn carry(&mut self, values: &[Value], receivers: &[Value]) -> Values {
        let form = |(&value, &receiver)| {
            if self.shapes.of(receiver).is_vector() { self.vector(value) } else { self.get(value) }
        };
        values.iter().zip(receivers).map(form).collect()
    }

    pub(super) fn bind(&mut self, values: &[Value], forms: &[Value]) {
        values.iter().zip(forms).for_each(|(&value, &form)| self.values[value] = Some(form));
    }

    /// Appends an instruction that owns no region.
    pub(super) fn operation(&mut self, instruction @ Instruction { op, results }: &Instruction, mask: Value) {
        self.out.follow(self.source, instruction);
        let form = match *op {
            Op::GlobalId(dimension) => self.gang.first[usize::from(dimension)],
            Op::LocalIndex => self.gang.local[0],
            Op::LocalId(dimension) => self.gang.local[1 + usize::from(dimension)],
            Op::Barrier(scope) => return self.barrier(scope),
            Op::Count(condition) => self.count(condition, mask),
            Op::Ballot(condition) => self.ballot(condition, mask),
            Op::Shuffle { value, lane } => self.shuffle(value, lane),
            Op::Atomic(ref atomic) => {
                let old = self.atomic(atomic, results, mask);
                return self.bind(results, old.as_slice());
            }
            Op::Fence(..) | Op::At(_) => return self.out.push(op.clone(), Values::new()),
            // A CPU's thread leaves at the question itself.
            Op::HasFailed if matches!(self.gang.hardware, Hardware::Cpu(_)) => {
                self.out.define(Op::HasFailed, Scalar::Bool);
                self.out.boolean(false)
            }
            Op::Assert { condition, ref report } => return self.assert(condition, report, mask),
            Op::Store { memory, offset, value } => return self.store(memory, offset, value, mask),
            Op::Prefetch { memory, offset } => return self.prefetch(memory, offset),
            Op::Load { memory, offset } => self.load(memory, offset, results[0], mask),
            Op::Print(_) | Op::Assembly(_) if results.is_empty() => {
                assert_eq!(self.gang.lanes, 1, "a kernel that prints is not widened");
                let op = op.map_operands(|word| self.get(word));
                return self.out.push(op, Values::new());
            }
            _ if self.shapes.of(results[0]).is_vector() => self.compute(op, results[0], mask),
            _ => {
                let scalar = op.map_operands(|operand| self.get(operand));
                self.out.define(scalar, self.source.type_of(results[0]))
            }
        };
        self.values[results[0]] = Some(form);
    }

    /// The report of one lane, with its item in front.
    pub(super) fn report(&mut self, report: &Report, lane: Value) -> Report {
        let mut words = Values::from_slice(self.gang.first);
        if let Some(last) = words.last_mut() {
            *last = self.out.binary(Binary::Add, *last, lane);
        }
        words.extend(report.words.iter().map(|&word| self.lane(word, lane)));
        Report { site: report.site, words }
    }

    /// The lanes of `mask` in which `condition` is false.
    pub(super) fn except(&mut self, mask: Value, condition: Value) -> Value {
        let negated = self.out.not(condition);
        self.out.binary(Binary::And, mask, negated)
    }
}
