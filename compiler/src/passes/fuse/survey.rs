//! Finds whether one launch can panic, and which bytes each of its items touches, by abstract interpretation.
//!
//! One pass does it, since nothing is assumed of a loop's parameters but what the conditions inside it show.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::Stage;
use super::numbers::{Items, Linear, Number};
use crate::ir::{Binary, Compare, Exit, Instruction, Kernel, Label, Op, Region, Scalar, Space, Value, fold};
use crate::passes::interval::Bounds;

/// How far an assumption looks into the definition of its condition.
const MAX_DEPTH: u32 = 8;

/// No buffer has this many bytes, so an offset that stays closer to zero has not wrapped.
const MAX_OFFSET: i128 = 1 << 62;

/// What one launch of a [`Stage`] does. Its lists are in the order of the code, without what no item reaches.
pub struct Survey {
    pub(super) range: [u64; 3],
    pub(super) may_panic: bool,
    /// For each `If`, the outcome that all items have.
    pub(super) outcomes: Vec<Option<bool>>,
    pub(super) touches: Vec<Touch>,
}

/// An access to a buffer.
pub(super) struct Touch {
    /// Where the buffer stands in the arguments.
    pub address_at: u32,
    pub writes: bool,
    pub ty: Scalar,
    /// Those of all items.
    pub bytes: Range<u128>,
    /// Each item's offset, exactly. An atomic access has none.
    pub offset: Option<Linear>,
}

impl Stage {
    /// Surveys a launch over a range, as `[z, y, x]`, that has from 1 to `isize::MAX` items.
    pub fn survey(&self, range: [u64; 3], arguments: &[u8]) -> Survey {
        let kernel = &self.kernel;
        let group = kernel.group.map_or([1; 3], |group| group.size.map(u128::from));
        let items = [0, 1, 2].map(|axis| Bounds::up_to(u128::from(range[axis]).next_multiple_of(group[axis]) - 1));
        let (numbers, definitions, arrivals, log) = Default::default();
        let survey = Survey { range, may_panic: false, outcomes: Vec::new(), touches: Vec::new() };
        let mut surveyor =
            Surveyor { stage: self, kernel, arguments, items, numbers, definitions, arrivals, log, survey };
        surveyor.region(kernel.body);
        surveyor.survey
    }
}

struct Surveyor<'a> {
    stage: &'a Stage,
    kernel: &'a Kernel,
    arguments: &'a [u8],
    /// Those that can be here.
    items: Items,
    numbers: SecondaryMap<Value, Number>,
    definitions: SecondaryMap<Value, Option<&'a Op>>,
    /// How many exits break to each label, and what they carry.
    arrivals: SecondaryMap<Label, (usize, SmallVec<[Number; 2]>)>,
    /// The bounds that assumptions have narrowed, as they were.
    log: Vec<(Value, Bounds)>,
    survey: Survey,
}

impl<'a> Surveyor<'a> {
    fn scalar(&self, value: Value) -> Scalar {
        self.kernel.type_of(value).scalar
    }

    fn number(&self, value: Value) -> Number {
        let ty = self.scalar(value);
        let Number { bounds, linear } = match self.kernel.constant(value) {
            _ if ty.is_float() => return Bounds::all(ty).into(),
            Some(bits) => return Number::constant(ty, bits),
            None => self.numbers[value],
        };
        let bounds = linear.and_then(|it| it.exact(&self.items, ty)).map_or(bounds, |exact| bounds.meet(exact));
        Number { bounds, linear: linear.or_else(|| Number::constant(ty, bounds.only()?).linear) }
    }

    fn truth(&self, condition: Value) -> Option<bool> {
        self.number(condition).bounds.only().map(|bits| bits == 1)
    }

    /// Surveys a region under an assumption, which ends with it.
    fn nested(&mut self, region: Region, assumption: Option<(Value, bool)>) {
        let (items, known) = (self.items, self.log.len());
        assumption.inspect(|&(condition, truth)| self.assume(condition, truth, MAX_DEPTH));
        self.region(region);
        self.items = items;
        self.log.drain(known..).rev().for_each(|(value, bounds)| self.numbers[value].bounds = bounds);
    }

    fn region(&mut self, region: Region) {
        let region = &self.kernel.regions[region];
        region.parameters.iter().for_each(|&it| self.numbers[it] = Bounds::all(self.scalar(it)).into());
        for instruction in &region.instructions {
            match instruction.op.label() {
                Some(label) if !self.construct(label, instruction) => return,
                Some(_) => {}
                None => self.instruction(instruction),
            }
        }
        match &region.exit {
            Exit::Break(label, values) => {
                let (count, earlier) = &self.arrivals[*label];
                let joined = |(index, &value)| {
                    let number = self.number(value);
                    earlier.get(index).map_or(number, |earlier: &Number| earlier.or(number))
                };
                self.arrivals[*label] = (count + 1, values.iter().enumerate().map(joined).collect());
            }
            Exit::Panic(_) => self.survey.may_panic = true,
            _ => {}
        }
    }

    /// Gives whether control goes on after it.
    fn construct(&mut self, label: Label, Instruction { op, results }: &Instruction) -> bool {
        if let Op::If { condition, then, otherwise, .. } = *op {
            let outcome = self.truth(condition);
            self.survey.outcomes.push(outcome);
            let arrives = [(true, then), (false, otherwise)].map(|(truth, arm)| {
                let before = self.arrivals[label].0;
                if outcome != Some(!truth) {
                    self.nested(arm, Some((condition, truth)));
                }
                self.arrivals[label].0 > before
            });
            if arrives[0] != arrives[1] {
                self.assume(condition, arrives[0], MAX_DEPTH);
            }
        } else {
            self.nested(op.regions()[0], None);
        }
        let (count, numbers) = &self.arrivals[label];
        results.iter().zip(numbers).for_each(|(&result, &number)| self.numbers[result] = number);
        *count > 0
    }

    fn instruction(&mut self, Instruction { op, results }: &'a Instruction) {
        if let Op::Assert { condition, .. } = *op {
            self.survey.may_panic |= self.truth(condition) != Some(true);
            self.assume(condition, true, MAX_DEPTH);
        }
        if let Some(Space::Buffer { address_at, .. }) = op.memory().map(|it| &self.kernel.memories[it].space) {
            let operands = op.operands();
            self.touch(*address_at, op, operands[0], self.scalar(*results.first().unwrap_or_else(|| &operands[1])));
        }
        for &result in results {
            let ty = self.scalar(result);
            self.numbers[result] = self.compute(op, ty).unwrap_or(Bounds::all(ty).into());
            self.definitions[result] = Some(op);
        }
    }

    fn touch(&mut self, address_at: u32, op: &Op, offset: Value, ty: Scalar) {
        let (Number { bounds, linear }, range) = (self.number(offset), self.survey.range);
        let all = range.map(|size| Bounds::up_to((size - 1).into()));
        // An item that only fills its group takes no part in the other launches.
        let is_in_range = (0..3).all(|axis| self.items[axis].high <= all[axis].high);
        let is_exact = |it: &Linear| it.extremes(&all).iter().all(|extreme| extreme.abs() < MAX_OFFSET);
        let offset = linear.filter(|it| is_in_range && is_exact(it) && !matches!(op, Op::Atomic(_))).map(|it| Linear {
            strides: [0, 1, 2].map(|axis| if range[axis] == 1 { 0 } else { it.strides[axis] }),
            ..it
        });
        let (writes, bytes) = (op.has_effect(), bounds.low..bounds.high + u128::from(ty.size()));
        self.survey.touches.push(Touch { address_at, writes, ty, bytes, offset });
    }

    fn compute(&self, op: &Op, ty: Scalar) -> Option<Number> {
        let (kernel, range) = (self.kernel, self.survey.range);
        let below = |count: u64| Bounds::up_to((count - 1).into()).into();
        let group = |dimension| kernel.group.map_or(1, |group| u64::from(group.size[kernel.axis(dimension)]));
        Some(match *op {
            _ if ty.is_float() => return None,
            Op::GlobalId(dimension) => {
                let strides = [0, 1, 2].map(|axis| (axis == kernel.axis(dimension)).into());
                Number { bounds: Bounds::all(ty), linear: Some(Linear { strides, constant: 0 }) }
            }
            Op::Range(dimension) => Number::constant(ty, range[kernel.axis(dimension)].into()),
            Op::LocalId(dimension) => below(group(dimension)),
            Op::LocalIndex => below(kernel.group?.items().into()),
            Op::GroupId(dimension) => below(range[kernel.axis(dimension)].div_ceil(group(dimension))),
            Op::Load { memory, offset } if kernel.memories[memory].space == Space::Arguments => {
                let (at, size) = (kernel.constant(offset)? as usize, ty.size() as usize);
                self.stage.inputs.binary_search(&(at, size)).ok()?;
                let bytes = self.arguments.get(at..at + size)?.iter().rev();
                Number::constant(ty, bytes.fold(0, |bits, &byte| bits << 8 | u128::from(byte)))
            }
            Op::Binary(op, a, b) => self.number(a).binary(op, self.number(b), ty),
            Op::Cast(op, a) => self.number(a).cast(op, self.scalar(a), ty, &self.items),
            Op::Compare(op, a, b) => Number::constant(ty, self.compare(op, a, b)?.into()),
            Op::Select(condition, a, b) => match self.truth(condition) {
                Some(truth) => self.number(if truth { a } else { b }),
                None => self.number(a).or(self.number(b)),
            },
            _ => return None,
        })
    }

    /// Takes signed values that are not negative as unsigned.
    fn unsigned(&self, op: Compare, a: Value, b: Value) -> Compare {
        let are_positive = || [a, b].iter().all(|&it| self.number(it).bounds.is_natural(self.scalar(it)));
        if op == Compare::SignedLess && are_positive() { Compare::UnsignedLess } else { op }
    }

    fn compare(&self, op: Compare, a: Value, b: Value) -> Option<bool> {
        let (ty, Number { bounds: x, linear }, Number { bounds: y, linear: other }) =
            (self.scalar(a), self.number(a), self.number(b));
        if let Some((x, y)) = x.only().zip(y.only()) {
            return Some(fold::compare(op, ty, x, y));
        }
        let [least, most] = linear.zip(other).and_then(|(a, b)| a.difference(b, &self.items, ty)).unwrap_or([-1, 1]);
        let fits = |most: u128| x.high.checked_mul(y.high).is_some_and(|product| product <= most);
        match self.unsigned(op, a, b) {
            Compare::UnsignedLess if x.high < y.low || most < 0 => Some(true),
            Compare::UnsignedLess if x.low >= y.high || least >= 0 || self.is_exact_sum(a, b) => Some(false),
            Compare::Equal if x.high < y.low || x.low > y.high || most < 0 || least > 0 => Some(false),
            Compare::UnsignedMulOverflows if fits(ty.mask()) => Some(false),
            Compare::SignedMulOverflows if fits(ty.mask() / 2) => Some(false),
            _ => None,
        }
    }

    /// Whether `sum` is `a` plus something, and cannot have wrapped.
    fn is_exact_sum(&self, sum: Value, a: Value) -> bool {
        let Some(&Op::Binary(Binary::Add, x, y)) = self.definitions[sum] else { return false };
        let most = self.number(x).bounds.high.checked_add(self.number(y).bounds.high);
        (x == a || y == a) && most.is_some_and(|most| most <= self.scalar(sum).mask())
    }

    fn assume(&mut self, condition: Value, truth: bool, depth: u32) {
        self.narrow(condition, truth.into(), truth.into());
        match (self.definitions[condition].filter(|_| depth > 0), truth) {
            (Some(&Op::Binary(Binary::Xor, a, b)), _) if let Some(flips) = self.kernel.constant(b) => {
                self.assume(a, truth != (flips == 1), depth - 1);
            }
            (Some(&Op::Binary(Binary::And, a, b)), true) | (Some(&Op::Binary(Binary::Or, a, b)), false) => {
                [a, b].into_iter().for_each(|part| self.assume(part, truth, depth - 1));
            }
            (Some(&Op::Compare(op, a, b)), _) => {
                let (x, y) = (self.number(a).bounds, self.number(b).bounds);
                match (self.unsigned(op, a, b), truth) {
                    (Compare::UnsignedLess, true) => {
                        self.narrow(a, 0, y.high.saturating_sub(1));
                        self.narrow(b, x.low.saturating_add(1), u128::MAX);
                    }
                    (Compare::UnsignedLess, false) => {
                        self.narrow(a, y.low, u128::MAX);
                        self.narrow(b, 0, x.high);
                    }
                    (Compare::Equal, true) => {
                        self.narrow(a, y.low, y.high);
                        self.narrow(b, x.low, x.high);
                    }
                    (Compare::Equal, false) => {
                        self.exclude(a, y.only());
                        self.exclude(b, x.only());
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn exclude(&mut self, value: Value, bits: Option<u128>) {
        let Bounds { low, high } = self.number(value).bounds;
        if low < high {
            self.narrow(value, low + u128::from(bits == Some(low)), high - u128::from(bits == Some(high)));
        }
    }

    /// Bounds on a position plus a constant also bound the position.
    fn narrow(&mut self, value: Value, low: u128, high: u128) {
        if self.kernel.constant(value).is_some() {
            return;
        }
        let Number { bounds, linear } = self.number(value);
        let bounds = bounds.meet(Bounds { low, high });
        self.log.push((value, std::mem::replace(&mut self.numbers[value].bounds, bounds)));
        let Some(linear) = linear.filter(|it| it.exact(&self.items, self.scalar(value)).is_some()) else { return };
        let axis = match linear.strides {
            [1, 0, 0] => 0,
            [0, 1, 0] => 1,
            [0, 0, 1] => 2,
            _ => return,
        };
        let [low, high] = [bounds.low, bounds.high].map(|it| it.saturating_sub_signed(linear.constant.into()));
        self.items[axis] = self.items[axis].meet(Bounds { low, high });
    }
}
