//! Finds along which axes of a tile each value differs, and at which constructs the items part.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{AXES, Tiling};
use crate::ir::{Builder, Exit, Instruction, Kernel, Label, Memory, Op, Region, Scalar, Space, Value, Values};
use crate::passes::widen::shapes::{Given, Neighbours, Shape, Shapes};
use crate::passes::widen::with_one_return;
use crate::passes::write::Write;

/// A bit for each of a tiling's [`counts`](Tiling::counts).
pub(super) type Axes = u8;

pub(super) const ALL: Axes = (1 << AXES) - 1;

pub(super) struct Analysis {
    /// The kernel with one return, and with a test for the items past its range.
    pub source: Kernel,
    /// The branches at which a thread goes on only if all its items agree, and else starts over with one at a time.
    pub agreed: EntitySet<Label>,
    /// Along which each value may differ.
    pub values: SecondaryMap<Value, Axes>,
    /// Along which items may take different paths through each construct.
    pub constructs: SecondaryMap<Label, Axes>,
    /// Along which each memory needs copies. Groups that fill local memory alike share it.
    pub memories: SecondaryMap<Memory, Axes>,
}

impl Analysis {
    pub fn new(kernel: &Kernel, tiling: Tiling) -> Self {
        let mut out = Builder::resume(kernel.clone());
        let body = std::mem::take(&mut out.kernel.regions[kernel.body].instructions);
        for dimension in (0..kernel.dimensions).filter(|_| kernel.group.is_none()) {
            let (range, size) = (kernel.range[kernel.axis(dimension)], tiling.extent()[kernel.axis(dimension)].into());
            if range.exact().is_none_or(|range| !range.is_multiple_of(size)) {
                let [id, end] = [Op::GlobalId, Op::Range].map(|op| out.define(op(dimension), Scalar::I64));
                out.go_on_if_less(id, end, Exit::Return);
            }
        }
        out.kernel.regions[kernel.body].instructions.extend(body);
        let mut survey = Survey { kernel: &out.kernel, loaded: EntitySet::new(), agreed: EntitySet::new() };
        if kernel.group.is_none() {
            survey.region(kernel.body, true);
        }
        let (agreed, (values, constructs, memories)) = (survey.agreed, Default::default());
        enclose_tail(&mut out, &agreed);
        let mut this = Self { agreed, source: with_one_return(out.kernel), values, constructs, memories };
        (0..AXES).filter(|&axis| tiling.counts()[axis] > 1).for_each(|axis| this.follow(axis));
        this
    }

    /// Supposes that no local memory differs along an axis, and then adds those that are seen to until none is left.
    fn follow(&mut self, axis: usize) {
        let (source, is_of_groups) = (&self.source, axis < 3);
        let mut own = EntitySet::new();
        own.extend(source.memories.keys().filter(|&it| matches!(source.memories[it].space, Space::Private { .. })));
        let shapes = loop {
            let given = Given { agreed: self.agreed.clone(), own_memories: own.clone() };
            let shapes = Shapes::given(source, Neighbours::InTile { axis: axis % 3, is_of_groups }, given);
            if !is_of_groups || !add_differing(source, &shapes, source.body, false, &mut own) {
                break shapes;
            }
        };
        for value in source.values.keys().filter(|&value| shapes.of(value) != Shape::UNIFORM) {
            self.values[value] |= 1 << axis;
        }
        for label in source.instructions().filter_map(|it| it.op.label()).filter(|&label| shapes.is_masked(label)) {
            // Once one part of a thread's items has written, the next could not start over.
            self.constructs[label] |= if source.group.is_none() { ALL } else { 1 << axis };
        }
        own.iter().for_each(|memory| self.memories[memory] |= 1 << axis);
    }

    /// The axes along which an instruction must be written out again.
    pub fn axes_of(&self, Instruction { op, results }: &Instruction) -> Axes {
        let of = |values: &[Value]| values.iter().fold(0, |axes, &value| axes | self.values[value]);
        match *op {
            Op::Atomic(_) => ALL,
            Op::Assert { condition, .. } => self.values[condition],
            Op::Store { memory, .. } | Op::Prefetch { memory, .. } => of(&op.operands()) | self.memories[memory],
            _ => op.label().map_or_else(|| of(results), |label| self.constructs[label]),
        }
    }
}

/// Adds the local memories that neighbouring groups may write differently, and gives whether any is new.
fn add_differing(
    source: &Kernel,
    shapes: &Shapes,
    region: Region,
    is_parted: bool,
    own: &mut EntitySet<Memory>,
) -> bool {
    let mut has_grown = false;
    for Instruction { op, .. } in &source.regions[region].instructions {
        let is_parted = is_parted || op.label().is_some_and(|label| shapes.is_masked(label));
        for inner in op.regions() {
            has_grown |= add_differing(source, shapes, inner, is_parted, own);
        }
        let is_alike = !is_parted && op.operands().into_iter().all(|operand| shapes.of(operand) == Shape::UNIFORM);
        if let Some(memory) = op.memory().filter(|&memory| op.has_effect() && source.memories[memory].space.is_local())
            && !(is_alike && matches!(op, Op::Store { .. }))
        {
            has_grown |= own.insert(memory);
        }
    }
    has_grown
}

/// Puts a block around the end of the body, from the first place where only some items may return. Those before it then
/// run together.
fn enclose_tail(out: &mut Builder, agreed: &EntitySet<Label>) {
    let (kernel, body) = (&out.kernel, out.kernel.body);
    let regions = |it: &Instruction| {
        it.op.regions().into_iter().flat_map(|region| kernel.regions_from(region)).collect::<Vec<_>>()
    };
    let has = |it: &Instruction, wanted: &dyn Fn(&Op) -> bool| {
        wanted(&it.op)
            || regions(it).iter().flat_map(|&region| &kernel.regions[region].instructions).any(|it| wanted(&it.op))
    };
    let parts = |it: &Instruction| {
        regions(it).iter().any(|&region| kernel.regions[region].exit == Exit::Return)
            && has(it, &|op| matches!(*op, Op::If { label, .. } if !agreed.contains(label)))
    };
    let instructions = &kernel.regions[body].instructions;
    let first =
        instructions.iter().rposition(|it| has(it, &|op| op.collective_scope().is_some())).map_or(0, |last| last + 1);
    let Some(start) = instructions[first..].iter().position(parts) else { return };
    let (label, tail) = (out.new_label(), out.new_region());
    let regions = &mut out.kernel.regions;
    regions[tail].instructions = regions[body].instructions.split_off(first + start);
    regions[tail].exit = std::mem::replace(&mut regions[body].exit, Exit::Return);
    for region in out.kernel.regions_from(tail).collect::<Vec<_>>() {
        if out.kernel.regions[region].exit == Exit::Return {
            out.kernel.regions[region].exit = Exit::Break(label, Values::new());
        }
    }
    out.push(Op::Block { label, body: tail }, Values::new());
}

/// Finds the branches on positions and arguments that come before anything is written. They divide few threads' items.
struct Survey<'a> {
    kernel: &'a Kernel,
    /// The values that may depend on memory.
    loaded: EntitySet<Value>,
    agreed: EntitySet<Label>,
}

impl Survey<'_> {
    /// Gives whether nothing has been written by an item that gets past the region.
    fn region(&mut self, region: Region, was_clean: bool) -> bool {
        let (kernel, mut is_clean) = (self.kernel, was_clean);
        let writes = |op: &Op| op.has_effect() && !matches!(op, Op::Assert { .. } | Op::At(_) | Op::Prefetch { .. });
        for Instruction { op, results } in &kernel.regions[region].instructions {
            match *op {
                Op::Loop { body, .. } => is_clean &= !kernel.instructions_in(body).any(|it| writes(&it.op)),
                Op::If { label, condition, .. } if is_clean && !self.loaded.contains(condition) => {
                    self.agreed.insert(label);
                }
                _ => is_clean &= !writes(op),
            }
            if !matches!(op, Op::Loop { .. }) {
                let before = is_clean;
                op.regions().into_iter().for_each(|inner| is_clean &= self.region(inner, before));
            }
            let is_loaded = op.operands().into_iter().any(|operand| self.loaded.contains(operand));
            if is_loaded || (op.memory().is_some() || op.label().is_some() || writes(op)) && !kernel.is_speculable(op) {
                self.loaded.extend(results.iter().copied());
            }
        }
        let data = &kernel.regions[region];
        let ends = matches!(data.exit, Exit::Return | Exit::Panic(_));
        is_clean || was_clean && ends && data.instructions.iter().all(|it| it.op.label().is_none())
    }
}
