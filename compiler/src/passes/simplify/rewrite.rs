//! Copies a kernel, folding its control flow.
//!
//! A construct that only its own end leaves is dissolved. An `If` with one arm that leaves becomes a *guard*, whose
//! other arm is empty and whose outcome is known in the rest of the region. A guard that only panics is an `Assert`.

use cranelift_entity::SecondaryMap;

use super::copies::Copies;
use super::speculate::cost;
use super::values::Folder;
use crate::ir::{Builder, Exit, Instruction, Kernel, Label, Op, Region, RegionData, Value, Values};
use crate::passes::affine::Affine;
use crate::passes::interval::Bounds;

/// The most instructions that may move in front of an `Assert` to compute its words.
const MAX_REPORT_SIZE: usize = 6;

pub(super) fn rewrite(source: &Kernel, for_arrays: usize) -> (Kernel, SecondaryMap<Value, Option<Bounds>>) {
    let (values, targets, edges, continues, guesses) = Default::default();
    let (out, copies) = (Folder::new(Builder::like(source)), Copies::find(source));
    let zeros = if source.is_specialized() { Affine::new(source).parameter_zeros } else { SecondaryMap::new() };
    let mut rewriter = Rewriter { source, zeros, out, copies, values, targets, edges, continues, guesses, for_arrays };
    let exit = rewriter.region(source.body);
    rewriter.out.builder.exit(exit);
    rewriter.out.finish()
}

/// A construct in the source, and what follows it.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) construct: &'a Instruction,
    pub(super) rest: &'a [Instruction],
    pub(super) exit: &'a Exit,
}

/// A construct that is being copied.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub(super) place: Place<'a>,
    copy: Label,
    /// Source values that each `Break` carries after its own.
    extra: &'a [Value],
}

pub(super) struct Rewriter<'a> {
    pub(super) source: &'a Kernel,
    pub(super) out: Folder,
    pub(super) copies: Copies,
    /// How many low bits are zero in each loop parameter.
    zeros: SecondaryMap<Value, u32>,
    values: SecondaryMap<Value, Option<Value>>,
    targets: SecondaryMap<Label, Option<Target<'a>>>,
    /// How many exits break to each label of the copy, or more after an attempt was given up.
    pub(super) edges: SecondaryMap<Label, u32>,
    pub(super) continues: SecondaryMap<Label, u32>,
    /// What the budget for unrolling grows by for a loop that uses a private array.
    pub(super) for_arrays: usize,
    /// For a loop of the copy, the most that each parameter is supposed to be, until a round contradicts that.
    pub(super) guesses: SecondaryMap<Label, Vec<Option<u128>>>,
}

/// The exit that ends the current region, if control cannot go on in it.
pub(super) type Diverted = Option<Exit>;

impl<'a> Rewriter<'a> {
    pub(super) fn get(&mut self, value: Value) -> Value {
        let value = self.copies.original(value);
        match self.source.constant(value) {
            Some(bits) => self.out.builder.constant(self.source.type_of(value), bits),
            None => self.out.refine(self.values[value].expect("a value is defined before its use")),
        }
    }

    pub(super) fn get_all(&mut self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub(super) fn bind(&mut self, values: &[Value], copies: &[Value]) {
        values.iter().zip(copies).for_each(|(&value, &copy)| self.values[value] = Some(copy));
    }

    pub(super) fn define_all(&mut self, values: &[Value]) -> Values {
        let copies: Values =
            values.iter().map(|&value| self.out.builder.new_value(self.source.type_of(value))).collect();
        self.bind(values, &copies);
        values.iter().zip(&copies).for_each(|(&value, &copy)| self.out.zeros[copy] = self.zeros[value]);
        copies
    }

    /// Copies an instruction that has a result and no region.
    pub(super) fn compute(&mut self, instruction @ Instruction { op, results }: &Instruction) {
        self.out.builder.follow(self.source, instruction);
        let op = op.map_operands(|operand| self.get(operand));
        self.values[results[0]] = Some(self.out.compute(op, self.source.type_of(results[0])));
    }

    pub(super) fn here(&mut self) -> &mut Vec<Instruction> {
        &mut self.out.builder.kernel.regions[self.out.builder.region].instructions
    }

    /// Appends a region's instructions to the current one, and gives its exit.
    pub(super) fn region(&mut self, region: Region) -> Exit {
        let RegionData { instructions, exit, .. } = &self.source.regions[region];
        let mut rest = &instructions[..];
        while let [construct, tail @ ..] = rest {
            rest = tail;
            let place = Place { construct, rest, exit };
            let diverted = match rest {
                [second, tail @ ..] if self.is_same_branch(construct, second) => {
                    rest = tail;
                    self.branch(Some(place), Place { construct: second, rest, exit })
                }
                _ => self.instruction(place),
            };
            if let Some(exit) = diverted {
                return exit;
            }
        }
        let exit = exit.map_operands(|value| self.get(value));
        match self.forward(exit) {
            Exit::Break(label, mut values) => {
                let Target { copy, extra, .. } = self.target(label);
                values.extend(self.get_all(extra));
                self.edges[copy] += 1;
                Exit::Break(copy, values)
            }
            Exit::Continue(label, values) => {
                let copy = self.target(label).copy;
                self.continues[copy] += 1;
                for (guess, &value) in self.guesses[copy].iter_mut().zip(&values) {
                    *guess = guess.filter(|&most| self.out.close_bounds(value).high <= most);
                }
                Exit::Continue(copy, values)
            }
            exit => exit,
        }
    }

    pub(super) fn target(&self, label: Label) -> Target<'a> {
        self.targets[label].expect("an exit aims at an enclosing construct")
    }

    pub(super) fn open(&mut self, place: Place<'a>, extra: &'a [Value]) -> Label {
        let copy = self.out.builder.new_label();
        self.targets[place.construct.op.label().expect("it is a construct")] = Some(Target { place, copy, extra });
        copy
    }

    fn instruction(&mut self, place: Place<'a>) -> Diverted {
        let Instruction { op, results } = place.construct;
        self.out.builder.follow(self.source, place.construct);
        match *op {
            Op::If { .. } | Op::Block { .. } if self.is_cheap(place.construct) => self.speculate(place.construct),
            Op::If { .. } => return self.branch(None, place),
            Op::Block { body, .. } => return self.block(place, body),
            Op::Loop { label, body, .. } if !self.copies.repeating.contains(label) => return self.block(place, body),
            Op::Loop { label, body, .. }
                if self.copies.innermost.contains(label)
                    && let Some(diverted) = self.unroll(place, body) =>
            {
                return diverted;
            }
            Op::Loop { ref initial, body, .. } => {
                let initial = self.get_all(initial);
                let (label, body) = self.loop_body(place, &initial, body);
                let results = self.define_all(results);
                self.out.builder.push(Op::Loop { label, initial, body }, results);
                return (self.edges[label] == 0).then_some(Exit::Unreachable);
            }
            _ if op.has_effect() => match op.map_operands(|operand| self.get(operand)) {
                Op::Assert { condition, report } if self.out.constant(condition) == Some(0) => {
                    return Some(Exit::Panic(report));
                }
                Op::Assert { condition, report } => {
                    self.out.builder.assert(condition, report);
                    self.out.assume(condition, true);
                }
                op => {
                    let results = self.define_all(results);
                    self.out.builder.push(op, results);
                }
            },
            _ => self.compute(place.construct),
        }
        None
    }

    /// Fills a new region in a scope of its own.
    pub(super) fn nested(&mut self, fill: impl FnOnce(&mut Self) -> Exit) -> Region {
        let (region, scope) = (self.out.builder.new_region(), self.out.scope());
        let outer = std::mem::replace(&mut self.out.builder.region, region);
        let exit = fill(self);
        self.out.builder.exit(exit);
        self.out.builder.region = outer;
        self.out.leave(scope);
        region
    }

    /// Copies `body` as the one region of a construct, which is built only if an exit needs it.
    fn block(&mut self, place: Place<'a>, body: Region) -> Diverted {
        let (label, scope, start) = (self.open(place, &[]), self.out.scope(), self.here().len());
        match (self.region(body), self.edges[label]) {
            (exit, 0) => return Some(exit),
            (Exit::Break(target, values), 1) if target == label => self.bind(&place.construct.results, &values),
            (exit, _) => {
                self.out.leave(scope);
                let instructions = self.here().split_off(start);
                let body =
                    self.out.builder.kernel.regions.push(RegionData { parameters: Values::new(), instructions, exit });
                let results = self.define_all(&place.construct.results);
                self.out.builder.push(Op::Block { label, body }, results);
            }
        }
        None
    }

    fn is_same_branch(&self, first: &Instruction, second: &Instruction) -> bool {
        matches!((&first.op, &second.op), (Op::If { condition: a, .. }, Op::If { condition: b, .. }) if a == b)
            && !self.is_cheap(first)
    }

    /// Copies an `If`, and into the front of its arms those of an `If` on the same condition just before it.
    fn branch(&mut self, before: Option<Place<'a>>, place: Place<'a>) -> Diverted {
        let arm_of = |place: Place, truth: bool| place.construct.op.regions()[usize::from(!truth)];
        let mut condition = self.get(place.construct.op.operands()[0]);
        if let Some(bits) = self.out.constant(condition) {
            return before.into_iter().chain([place]).find_map(|place| self.block(place, arm_of(place, bits == 1)));
        }
        let extra = before.map_or(&[][..], |before| &before.construct.results);
        let label = self.open(place, extra);
        let mut arms = [true, false].map(|truth| {
            self.nested(|this| {
                this.out.assume(condition, truth);
                let diverted = before.and_then(|before| this.block(before, arm_of(before, truth)));
                diverted.unwrap_or_else(|| this.region(arm_of(place, truth)))
            })
        });
        if let Some(negated) = self.out.negated(condition) {
            condition = negated;
            arms.reverse();
        }
        self.finish_branch(label, condition, arms, &[&place.construct.results[..], extra].concat())
    }

    fn finish_branch(&mut self, label: Label, condition: Value, arms: [Region; 2], results: &[Value]) -> Diverted {
        let data = arms.map(|arm| &self.out.builder.kernel.regions[arm]);
        let arriving = data.map(|arm| match &arm.exit {
            Exit::Break(target, values) if *target == label => Some(values.clone()),
            _ => None,
        });
        let weight = |arm: &RegionData| {
            (!matches!(arm.exit, Exit::Panic(_)), matches!(arm.exit, Exit::Continue(..)), arm.instructions.len())
        };
        match (self.edges[label], arriving) {
            (0, _) => return Some(self.guard(label, condition, arms, weight(data[0]) > weight(data[1]))),
            (1, [ref then, ref otherwise]) if let Some(values) = then.as_ref().or(otherwise.as_ref()) => {
                self.guard(label, condition, arms, then.is_some());
                self.bind(results, values);
            }
            (edges, arriving) => {
                let copies = self.define_all(results);
                self.out.builder.push(Op::If { label, condition, then: arms[0], otherwise: arms[1] }, copies);
                // As a select, a tag that the arms set lets a later test of it become one of `condition`.
                if let (2, [Some(then), Some(otherwise)]) = (edges, arriving) {
                    for ((&result, a), b) in results.iter().zip(then).zip(otherwise) {
                        if self.out.constant(a).is_some()
                            && self.out.constant(b).is_some()
                            && self.source.type_of(result).lanes == 1
                        {
                            self.values[result] = Some(self.out.select(condition, a, b));
                        }
                    }
                }
            }
        }
        None
    }

    /// Moves the arm for the outcome `stays` behind the `If`, and gives that arm's exit.
    fn guard(&mut self, label: Label, condition: Value, [then, otherwise]: [Region; 2], stays: bool) -> Exit {
        let (staying, leaving) = if stays { (then, otherwise) } else { (otherwise, then) };
        let kernel = &mut self.out.builder.kernel;
        let empty =
            RegionData { parameters: Values::new(), instructions: Vec::new(), exit: Exit::Break(label, Values::new()) };
        let moved = std::mem::replace(&mut kernel.regions[staying], empty);
        let leaving = &kernel.regions[leaving];
        let is_light = |it: &Instruction| cost(kernel, &it.op) == Some(1);
        let is_bare = leaving.instructions.len() <= MAX_REPORT_SIZE && leaving.instructions.iter().all(is_light);
        match leaving.exit.clone() {
            Exit::Unreachable if is_bare => {}
            Exit::Panic(report) if is_bare => {
                let words = leaving.instructions.clone();
                self.here().extend(words);
                let holds = if stays { condition } else { self.out.not(condition) };
                self.out.builder.assert(holds, report);
            }
            _ => self.out.builder.push(Op::If { label, condition, then, otherwise }, Values::new()),
        }
        self.out.assume(condition, stays);
        self.here().extend(moved.instructions);
        moved.exit
    }
}
