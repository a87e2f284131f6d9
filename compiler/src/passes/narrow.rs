//! Computes in 32 bits the 64-bit integers that fit, which takes a GPU half the registers and instructions.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::interval::Bounds;
use super::simplify::bounded;
use crate::ir::{Binary, Builder, Cast, Compare, Exit, Instruction, Kernel, Op, Scalar, Value};

/// Narrows a thread program, and leaves it to be simplified.
pub fn narrow(kernel: &Kernel) -> Kernel {
    let (source, bounds) = &bounded(kernel);
    let mut narrower = Narrower { source, out: Builder::resume(source.clone()), fitting: fitting(source, bounds) };
    let addresses = address_arithmetic(source);
    let mut loops = SecondaryMap::<_, &[Value]>::new();
    for region in source.reachable_regions() {
        let data = &source.regions[region];
        narrower.out.region = region;
        narrower.out.kernel.regions[region].instructions.clear();
        for (index, &wide) in data.parameters.iter().enumerate().filter(|&(_, &it)| narrower.fitting.contains(it)) {
            let narrow = narrower.out.new_value(Scalar::I32);
            narrower.out.kernel.regions[region].parameters[index] = narrow;
            narrower.out.push(Op::Cast(Cast::ZeroExtend, narrow), [wide].into_iter().collect());
        }
        for instruction @ Instruction { op, results } in &data.instructions {
            narrower.out.follow(source, instruction);
            let mut op = op.clone();
            if let Op::Loop { label, ref mut initial, body } = op {
                loops[label] = &source.regions[body].parameters;
                narrower.pass(initial, loops[label]);
            } else if let [result] = results[..]
                && !addresses.contains(result)
            {
                op = narrower.operation(&op, result).unwrap_or(op);
            }
            narrower.out.push(op, results.clone());
        }
        if let Exit::Continue(label, mut values) = data.exit.clone() {
            narrower.pass(&mut values, loops[label]);
            narrower.out.exit(Exit::Continue(label, values));
        }
    }
    narrower.out.kernel
}

/// The scalar `I64`s that are below 2^32. A loop's parameter is, if all that it receives is.
fn fitting(kernel: &Kernel, bounds: &SecondaryMap<Value, Option<Bounds>>) -> EntitySet<Value> {
    let fits = |&value: &Value| {
        let most = kernel.constant(value).or(bounds[value].map(|it| it.high));
        kernel.type_of(value) == Scalar::I64.into() && most.is_some_and(|most| most <= u32::MAX.into())
    };
    let mut fitting: EntitySet<Value> = EntitySet::new();
    fitting.extend(kernel.values.keys().filter(fits));
    let carried = kernel.continuations();
    for instruction in kernel.instructions() {
        let Op::Loop { label, ref initial, body } = instruction.op else { continue };
        for (index, &parameter) in kernel.regions[body].parameters.iter().enumerate() {
            if fitting.contains(initial[index]) && carried[label].iter().all(|values| fitting.contains(values[index])) {
                fitting.insert(parameter);
            }
        }
    }
    fitting
}

/// The last steps to each offset, which a GPU's address modes and widening multiplication do for nothing.
fn address_arithmetic(kernel: &Kernel) -> EntitySet<Value> {
    let (definitions, mut steps) = (kernel.definitions(), EntitySet::new());
    for instruction in kernel.instructions().filter(|it| it.op.memory().is_some()) {
        let Some(&(mut offset)) = instruction.op.operands().first() else { continue };
        while let Some(&Op::Binary(op @ (Binary::Add | Binary::Mul), inner, constant)) = definitions[offset]
            && kernel.constant(constant).is_some()
            && steps.insert(offset)
            && op == Binary::Add
        {
            offset = inner;
        }
    }
    steps
}

struct Narrower<'a> {
    source: &'a Kernel,
    out: Builder,
    fitting: EntitySet<Value>,
}

impl Narrower<'_> {
    fn low_half(&mut self, value: Value) -> Value {
        self.out.cast(Cast::Truncate, value, Scalar::I32)
    }

    /// Narrows the values that narrowed parameters receive.
    fn pass(&mut self, values: &mut [Value], parameters: &[Value]) {
        for (value, &parameter) in values.iter_mut().zip(parameters) {
            if self.fitting.contains(parameter) {
                *value = self.low_half(*value);
            }
        }
    }

    /// What gives the same result from narrower operands.
    fn operation(&mut self, op: &Op, result: Value) -> Option<Op> {
        use Binary::{
            Add, And, Mul, Or, Shl, Sub, UnsignedDiv, UnsignedMax, UnsignedMin, UnsignedRem, UnsignedShr, Xor,
        };
        let fits = self.fitting.contains(result);
        let operands_fit = op.operands().into_iter().all(|operand| self.fitting.contains(operand));
        let is_short = |amount| self.source.constant(amount).is_some_and(|amount| amount < 32);
        let is_narrow = match *op {
            Op::Compare(Compare::Equal | Compare::UnsignedLess, ..) | Op::Cast(Cast::UnsignedToFloat, _) => {
                return operands_fit.then(|| op.map_operands(|operand| self.low_half(operand)));
            }
            // The low half of these depends only on the low halves of their operands.
            Op::Binary(Add | Sub | Mul | And | Or | Xor, ..) => fits,
            Op::Binary(Shl, _, amount) => fits && is_short(amount),
            Op::Binary(UnsignedShr, _, amount) => operands_fit && is_short(amount),
            Op::Binary(UnsignedDiv | UnsignedRem | UnsignedMin | UnsignedMax, ..) => operands_fit,
            _ => false,
        };
        let narrow = is_narrow.then(|| op.map_operands(|operand| self.low_half(operand)))?;
        Some(Op::Cast(Cast::ZeroExtend, self.out.define(narrow, Scalar::I32)))
    }
}
