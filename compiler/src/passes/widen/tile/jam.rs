//! Writes the code of a thread that has several items. A construct in which they may part is written out for each part.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::analysis::{Analysis, Axes};
use super::{AXES, Tiling};
use crate::ir::{
    Binary, Builder, Compare, Exit, Group, Instruction, Kernel, Label, Launch, Memory, Op, Region, Report, Scalar,
    Value, Values,
};
use crate::passes::write::Write;

/// The code of one thread, for one of the kernel's [`tilings`](super::tilings). It has groups, which are of threads, and
/// its panics name their items.
pub fn tile(kernel: &Kernel, tiling: Tiling, sub_group_size: u32) -> Kernel {
    let analysis = &Analysis::new(kernel, tiling);
    let source = &analysis.source;
    let mut out = Builder::like(source);
    out.kernel.group = Some(Group { size: tiling.threads, sub_group_size });
    let (retreat, (items, targets, memories)) = (out.new_label(), Default::default());
    let mut jam = Jam { source, analysis, tiling, out, items, targets, memories, retreat };
    for copy in 0..tiling.copies() {
        let copy = jam.out.index(copy as u64);
        jam.add_item(copy);
    }
    let body = jam.region(source.body, &Vec::from_iter(0..tiling.copies()));
    jam.out.push(Op::Block { label: retreat, body }, Values::new());
    if !analysis.agreed.is_empty() {
        // It is zero, but a constant would have this rare path unrolled.
        let thread = jam.launch(Launch::Thread, 0);
        let (first, end) = (jam.with(Binary::UnsignedShr, thread, 63), jam.out.index(tiling.copies() as u64));
        jam.sweep(first, end, |jam, copy, _| {
            let item = jam.add_item(copy);
            source.regions[source.body].instructions.iter().for_each(|it| jam.instruction(it, &[item]));
            jam.with(Binary::Add, copy, 1)
        });
    }
    jam.out.kernel
}

/// Its coordinate along each axis.
type Place = [u32; AXES];

/// One copy of the source.
#[derive(Default)]
struct Item {
    place: Place,
    group: Values,
    local: Values,
    global: Values,
    values: SecondaryMap<Value, Option<Value>>,
}

/// A construct that is being written.
#[derive(Clone, Copy)]
struct Target<'a> {
    label: Label,
    results: &'a [Value],
    parameters: &'a [Value],
}

struct Jam<'a> {
    source: &'a Kernel,
    analysis: &'a Analysis,
    tiling: Tiling,
    out: Builder,
    items: Vec<Item>,
    targets: SecondaryMap<Label, Option<Target<'a>>>,
    /// The copies of private and local memories.
    memories: FxHashMap<(Memory, Place), Memory>,
    retreat: Label,
}

impl Write for Jam<'_> {
    fn out(&mut self) -> &mut Builder {
        &mut self.out
    }
}

impl<'a> Jam<'a> {
    /// Works out the position of the thread's item of this number.
    fn add_item(&mut self, number: Value) -> usize {
        let (Tiling { threads, groups, items, is_spread }, counts) = (self.tiling, self.tiling.counts());
        let coordinates: [Value; AXES] = std::array::from_fn(|axis| {
            let steps = self.with(Binary::UnsignedDiv, number, counts[axis + 1..].iter().product::<u32>().into());
            self.with(Binary::UnsignedRem, steps, counts[axis].into())
        });
        let place = coordinates.map(|coordinate| self.out.kernel.constant(coordinate).unwrap_or(0) as u32);
        let mut item = Item { place, ..Item::default() };
        for dimension in 0..self.source.dimensions {
            let axis = self.source.axis(dimension);
            let (thread_step, own_step) = if is_spread && axis == 2 { (1, threads[axis]) } else { (items[axis], 1) };
            let [thread, block] = [Op::LocalId, Op::GroupId].map(|op| self.out.define(op(dimension), Scalar::I64));
            let last = self.source.range[axis].most().saturating_sub(1) / u64::from(self.tiling.extent()[axis]);
            let block = self.with(Binary::UnsignedMin, block, last);
            let group = self.scaled(block, groups[axis], coordinates[axis]);
            let thread = self.with(Binary::Mul, thread, thread_step.into());
            let first = self.scaled(group, threads[axis] * items[axis], thread);
            item.group.push(group);
            item.local.push(self.scaled(coordinates[3 + axis], own_step, thread));
            item.global.push(self.scaled(coordinates[3 + axis], own_step, first));
        }
        self.items.push(item);
        self.items.len() - 1
    }

    fn scaled(&mut self, value: Value, factor: u32, more: Value) -> Value {
        let product = self.with(Binary::Mul, value, factor.into());
        self.out.binary(Binary::Add, product, more)
    }

    fn place(&self, copy: usize, axes: Axes) -> Place {
        std::array::from_fn(|axis| if axes >> axis & 1 != 0 { self.items[copy].place[axis] } else { 0 })
    }

    /// The copies in sets, within which they differ along none of these axes.
    fn alike(&self, copies: &[usize], axes: Axes) -> Vec<SmallVec<[usize; 4]>> {
        let mut sorted = copies.to_vec();
        sorted.sort_by_key(|&copy| self.place(copy, axes));
        sorted.chunk_by(|&a, &b| self.place(a, axes) == self.place(b, axes)).map(SmallVec::from_slice).collect()
    }

    fn get(&mut self, value: Value, copy: usize) -> Value {
        match self.source.constant(value) {
            Some(bits) => self.out.constant(self.source.type_of(value), bits),
            None => self.items[copy].values[value].expect("a value is defined before its use"),
        }
    }

    fn bind(&mut self, value: Value, copies: &[usize], own: Value) {
        copies.iter().for_each(|&copy| self.items[copy].values[value] = Some(own));
    }

    /// Makes new values for results or parameters.
    fn define(&mut self, values: &[Value], copies: &[usize]) -> Values {
        let mut defined = Values::new();
        for &value in values {
            for set in self.alike(copies, self.analysis.values[value]) {
                defined.push(self.out.new_value(self.source.type_of(value)));
                self.bind(value, &set, defined[defined.len() - 1]);
            }
        }
        defined
    }

    /// What an exit carries to results or parameters.
    fn carry(&mut self, values: &[Value], receivers: &[Value], copies: &[usize]) -> Values {
        let mut carried = Values::new();
        for (&value, &receiver) in values.iter().zip(receivers) {
            carried
                .extend(self.alike(copies, self.analysis.values[receiver]).iter().map(|set| self.get(value, set[0])));
        }
        carried
    }

    fn report(&mut self, report: &Report, copy: usize) -> Report {
        let mut words = self.items[copy].global.clone();
        words.extend(report.words.iter().map(|&word| self.get(word, copy)));
        Report { site: report.site, words }
    }

    fn region(&mut self, region: Region, copies: &[usize]) -> Region {
        let data = &self.source.regions[region];
        let parameters = self.define(&data.parameters, copies);
        let (copy, exit) = self.inside_new_region(|this| {
            data.instructions.iter().for_each(|instruction| this.instruction(instruction, copies));
            let target = |label| this.targets[label].expect("an exit aims at an enclosing construct");
            match data.exit {
                Exit::Break(label, ref values) => {
                    let Target { label, results, .. } = target(label);
                    Exit::Break(label, this.carry(values, results, copies))
                }
                Exit::Continue(label, ref values) => {
                    let Target { label, parameters, .. } = target(label);
                    Exit::Continue(label, this.carry(values, parameters, copies))
                }
                Exit::Panic(ref report) => Exit::Panic(this.report(report, copies[0])),
                Exit::Return | Exit::Unreachable => data.exit.clone(),
            }
        });
        (self.out.kernel.regions[copy].parameters, self.out.kernel.regions[copy].exit) = (parameters, exit);
        copy
    }

    fn instruction(&mut self, instruction: &'a Instruction, copies: &[usize]) {
        self.out.follow(self.source, instruction);
        for set in self.alike(copies, self.analysis.axes_of(instruction)) {
            match instruction.op.label() {
                Some(label) => self.construct(instruction, label, &set),
                None => self.operation(instruction, &set),
            }
        }
    }

    /// Appends an instruction once, for copies that share it.
    fn operation(&mut self, Instruction { op, results }: &Instruction, copies: &[usize]) {
        let copy = copies[0];
        let id = match *op {
            Op::GlobalId(dimension) => self.items[copy].global[usize::from(dimension)],
            Op::LocalId(dimension) => self.items[copy].local[usize::from(dimension)],
            Op::GroupId(dimension) => self.items[copy].group[usize::from(dimension)],
            Op::LocalIndex => (0..self.source.dimensions).fold(self.out.index(0), |index, dimension| {
                let (axis, id) = (self.source.axis(dimension), self.items[copy].local[usize::from(dimension)]);
                self.scaled(index, self.tiling.threads[axis] * self.tiling.items[axis], id)
            }),
            Op::Assert { condition, ref report } => {
                let (condition, report) = (self.get(condition, copy), self.report(report, copy));
                return self.out.assert(condition, report);
            }
            _ => {
                let mut op = op.map_operands(|operand| self.get(operand, copy));
                match &mut op {
                    Op::Load { memory, .. } | Op::Store { memory, .. } => *memory = self.memory(*memory, copy),
                    Op::Atomic(atomic) => atomic.memory = self.memory(atomic.memory, copy),
                    _ => {}
                }
                let results = self.define(results, copies);
                return self.out.push(op, results);
            }
        };
        self.bind(results[0], copies, id);
    }

    fn memory(&mut self, memory: Memory, copy: usize) -> Memory {
        let place = self.place(copy, self.analysis.memories[memory]);
        let another = || self.out.kernel.memories.push(self.source.memories[memory].clone());
        if place == Place::default() { memory } else { *self.memories.entry((memory, place)).or_insert_with(another) }
    }

    fn construct(&mut self, Instruction { op, results }: &'a Instruction, label: Label, copies: &[usize]) {
        let (mut joint, parameters) =
            (op.map_operands(|operand| self.get(operand, copies[0])), &self.source.regions[op.regions()[0]].parameters);
        match (op, &mut joint) {
            (&Op::If { condition, .. }, &mut Op::If { condition: first, .. })
                if self.analysis.agreed.contains(label) =>
            {
                let sets = self.alike(copies, self.analysis.values[condition]);
                let differences = sets[1..].iter().fold(None, |any, set| {
                    let own = self.get(condition, set[0]);
                    let differs = self.out.compare(Compare::NotEqual, first, own);
                    Some(any.map_or(differs, |any| self.out.binary(Binary::Or, any, differs)))
                });
                if let Some(differ) = differences {
                    self.when(differ, |this| Some(Exit::Break(this.retreat, Values::new())));
                }
            }
            (Op::Loop { initial, .. }, Op::Loop { initial: carried, .. }) => {
                *carried = self.carry(initial, parameters, copies)
            }
            _ => {}
        }
        let target = *self.targets[label].insert(Target { label: self.out.new_label(), results, parameters });
        let joint = joint.rebuild(target.label, |region| self.region(region, copies));
        let results = self.define(results, copies);
        self.out.push(joint, results);
    }
}
