//! Lets the correctly rounded square roots and quotients of a stretch of code overlap on an NVIDIA GPU.
//!
//! The assembler gives each a Newton step on the hardware's estimate, and a branch for extreme operands, which keeps the
//! next from starting. Here all of a stretch take that step without a branch. One test after them redoes the stretch with
//! the plain operations if any operand was extreme, so the bits are the same.

use rustc_hash::{FxHashMap, FxHashSet};

use super::write::Write;
use crate::ir::{
    Assembly, Binary, Builder, Compare, Dialect, Exit, Instruction, Kernel, Op, Scalar, Unary, Value, Values,
};

/// The powers of two between which each operand needs no scaling, and leaves no remainder that underflows.
const ROOT_RANGE: [i32; 2] = [-100, 126];
const RECIPROCAL_RANGE: [i32; 2] = [-124, 124];
const QUOTIENT_RANGE: [i32; 2] = [-62, 62];

/// Whether the assembler would give an instruction such a branch.
pub(super) fn branches(kernel: &Kernel, Instruction { op, results }: &Instruction) -> bool {
    matches!(op, Op::Unary(Unary::Sqrt, _) | Op::Binary(Binary::FloatDiv, ..))
        && kernel.type_of(results[0]) == Scalar::F32.into()
}

/// Rewrites a thread program whose floats are exact. Also gives how many operations lost their branch.
pub fn overlap_rounding(source: &Kernel) -> (Kernel, usize) {
    let (mut out, mut count) = (Builder::resume(source.clone()), 0);
    for region in source.reachable_regions() {
        out.region = region;
        out.kernel.regions[region].instructions.clear();
        let mut rest = &source.regions[region].instructions[..];
        while let [first, ..] = rest {
            let (stretch, after) =
                rest.split_at(if branches(source, first) { stretch_length(source, rest) } else { 1 });
            match stretch.iter().filter(|it| branches(source, it)).count() {
                0 | 1 => stretch.iter().for_each(|it| out.push(it.op.clone(), it.results.clone())),
                several => {
                    speculate(&mut out, source, stretch);
                    count += several;
                }
            }
            rest = after;
        }
    }
    (out.kernel, count)
}

/// How many instructions can run on values that may be wrong, and run again.
fn stretch_length(source: &Kernel, instructions: &[Instruction]) -> usize {
    let mut doubtful = FxHashSet::<Value>::default();
    let fits = |it: &&Instruction| {
        let is_doubtful = branches(source, it) || it.op.operands().iter().any(|operand| doubtful.contains(operand));
        doubtful.extend(it.results.iter().filter(|_| is_doubtful));
        source.is_speculable(&it.op) || !is_doubtful && matches!(it.op, Op::Load { .. } | Op::LoadLanes(_))
    };
    instructions.iter().take_while(fits).count()
}

fn speculate(out: &mut Builder, source: &Kernel, stretch: &[Instruction]) {
    let mut steps = Steps { is_safe: out.boolean(true), out };
    let (mut guesses, mut doubtful) = (FxHashMap::default(), Vec::new());
    for instruction @ Instruction { op, results } in stretch {
        steps.out.follow(source, instruction);
        let guessed = op.map_operands(|operand| *guesses.get(&operand).unwrap_or(&operand));
        let guess = match guessed {
            Op::Unary(_, a) if branches(source, instruction) => steps.root(a),
            Op::Binary(_, a, b) if branches(source, instruction) => steps.quotient(a, b),
            _ if guessed != *op => steps.out.define(guessed, source.type_of(results[0])),
            _ => {
                steps.out.push(guessed, results.clone());
                continue;
            }
        };
        guesses.insert(results[0], guess);
        doubtful.push(instruction);
    }
    let (condition, label, then) = (steps.is_safe, out.new_label(), out.new_region());
    let results: Values = doubtful.iter().map(|it| it.results[0]).collect();
    out.kernel.regions[then].exit = Exit::Break(label, results.iter().map(|result| guesses[result]).collect());
    let (otherwise, exact) = out.inside_new_region(|out| {
        let mut exact = FxHashMap::default();
        for Instruction { op, results } in doubtful {
            let op = op.map_operands(|operand| *exact.get(&operand).unwrap_or(&operand));
            exact.insert(results[0], out.define(op, source.type_of(results[0])));
        }
        exact
    });
    out.kernel.regions[otherwise].exit = Exit::Break(label, results.iter().map(|result| exact[result]).collect());
    out.push(Op::If { label, condition, then, otherwise }, results);
}

struct Steps<'a> {
    out: &'a mut Builder,
    /// Whether every operand so far has been within its range.
    is_safe: Value,
}

impl Steps<'_> {
    fn float(&mut self, number: f32) -> Value {
        self.out.constant(Scalar::F32, number.to_bits().into())
    }

    fn require(&mut self, value: Value, powers: [i32; 2]) {
        let [low, high] = powers.map(|power| self.float(2_f64.powi(power) as f32));
        for (a, b) in [(low, value), (value, high)] {
            let holds = self.out.compare(Compare::FloatLessOrEqual, a, b);
            self.is_safe = self.out.binary(Binary::And, self.is_safe, holds);
        }
    }

    fn require_magnitude(&mut self, value: Value, powers: [i32; 2]) {
        let magnitude = self.out.unary(Unary::Abs, value);
        self.require(magnitude, powers);
    }

    fn estimate(&mut self, function: &str, a: Value) -> Value {
        let (text, operands) = (format!("{function}.approx.ftz.f32 %0, %1;"), [a].into_iter().collect());
        let assembly = Assembly { dialect: Dialect::Ptx, text, operands, is_volatile: false };
        self.out.define(Op::Assembly(Box::new(assembly)), Scalar::F32)
    }

    /// Adds to a guess `slope` times what its product with `factor` leaves of `target`.
    fn correct(&mut self, guess: Value, factor: Value, target: Value, slope: Value) -> Value {
        let negated = self.out.unary(Unary::Negate, factor);
        let remainder = self.out.define(Op::MulAdd(negated, guess, target), Scalar::F32);
        self.out.define(Op::MulAdd(remainder, slope, guess), Scalar::F32)
    }

    fn root(&mut self, a: Value) -> Value {
        self.require(a, ROOT_RANGE);
        let (inverse, half) = (self.estimate("rsqrt", a), self.float(0.5));
        let [guess, slope] = [a, half].map(|factor| self.out.binary(Binary::FloatMul, factor, inverse));
        self.correct(guess, guess, a, slope)
    }

    /// By Markstein's theorem, a correction with the correctly rounded reciprocal rounds a quotient correctly that was
    /// within one unit. The first correction makes it so.
    fn quotient(&mut self, a: Value, b: Value) -> Value {
        let one = self.float(1.0);
        let reciprocal = match self.out.kernel.constant(b) {
            Some(_) => self.out.binary(Binary::FloatDiv, one, b),
            None => {
                let guess = self.estimate("rcp", b);
                self.correct(guess, b, one, guess)
            }
        };
        if a == one {
            self.require_magnitude(b, RECIPROCAL_RANGE);
            return reciprocal;
        }
        [a, b].into_iter().for_each(|operand| self.require_magnitude(operand, QUOTIENT_RANGE));
        let guess = self.out.binary(Binary::FloatMul, a, reciprocal);
        (0..2).fold(guess, |guess, _| self.correct(guess, b, a, reciprocal))
    }
}
