//! Gives each thread of a GPU a small block of items, whose instructions are interleaved: unroll-and-jam.
//!
//! What is the same for the items is computed once. A construct in which they may part is written out for each in turn.
//! Every kernel comes out with groups, which are its threads', and with its items named in its panics.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::shapes::{Neighbours, Shape, Shapes, Target};
use super::with_one_return;
use crate::ir::{
    Binary, Builder, Compare, Exit, Group, Instruction, Kernel, Label, Launch, Memory, MemoryData, Op, Region, Report,
    Scalar, Space, Value, Values,
};
use crate::passes::write::Write;

/// How a GPU's threads share out items. All triples are `[z, y, x]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// The threads of a group.
    pub threads: [u32; 3],
    /// The items of a thread.
    pub items: [u32; 3],
    /// Whether a thread's items in `x` are a row of threads apart, rather than neighbours.
    pub is_spread: bool,
}

impl Tiling {
    /// The items of a group.
    pub fn extent(self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.threads[axis] * self.items[axis])
    }

    /// How many items a thread has.
    pub fn copies(self) -> usize {
        self.items.iter().product::<u32>() as usize
    }
}

impl std::fmt::Display for Tiling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = |sizes: [u32; 3]| {
            let first = sizes.iter().position(|&size| size > 1).unwrap_or(2);
            sizes[first..].iter().map(u32::to_string).collect::<Vec<_>>().join("×")
        };
        write!(f, "groups of {} threads", text(self.threads))?;
        let layout = if self.is_spread { "spread" } else { "neighbouring" };
        if self.copies() > 1 { write!(f, " with {} {layout} items each", text(self.items)) } else { Ok(()) }
    }
}

/// A kernel, and what differs between the items of a thread.
pub(super) struct Analysis {
    pub source: Kernel,
    /// The branches at which a thread goes on only if all its items agree, and else starts over with one at a time.
    agreed: EntitySet<Label>,
}

impl Analysis {
    /// `extent` is the items of a group, which may overhang a range without groups.
    pub fn new(kernel: &Kernel, extent: [u32; 3]) -> Self {
        let mut out = Builder::resume(kernel.clone());
        let body = std::mem::take(&mut out.kernel.regions[kernel.body].instructions);
        for dimension in (0..kernel.dimensions).filter(|_| kernel.group.is_none()) {
            let (range, size) = (kernel.range[kernel.axis(dimension)], extent[kernel.axis(dimension)].into());
            if range.exact().is_none_or(|range| !range.is_multiple_of(size)) {
                let [id, end] = [Op::GlobalId, Op::Range].map(|op| out.define(op(dimension), Scalar::I64));
                out.go_on_if_less(id, end, Exit::Return);
            }
        }
        out.kernel.regions[kernel.body].instructions.extend(body);
        let mut survey = Survey { kernel: &out.kernel, loaded: EntitySet::new(), agreed: EntitySet::new() };
        if !kernel.instructions().any(|it| it.op.collective_scope().is_some()) {
            survey.region(kernel.body, true);
        }
        let agreed = survey.agreed;
        enclose_tail(&mut out, &agreed);
        Self { agreed, source: with_one_return(out.kernel) }
    }

    pub fn shapes(&self, items: [u32; 3]) -> Shapes<'_> {
        Shapes::with_agreement(&self.source, Neighbours::InTile(items.map(|count| count > 1)), self.agreed.clone())
    }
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
        let writes = |op: &Op| op.has_effect() && !matches!(op, Op::Assert { .. } | Op::At(_));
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

/// The code of one thread. The tiling is one that [`tilings`](super::tilings) gave for this kernel.
pub fn tile(kernel: &Kernel, tiling: Tiling, sub_group_size: u32) -> Kernel {
    let analysis = Analysis::new(kernel, tiling.extent());
    let (source, shapes) = (&analysis.source, &analysis.shapes(tiling.items));
    let mut out = Builder::like(source);
    out.kernel.group = Some(Group { size: tiling.threads, sub_group_size });
    let (retreat, agreed) = (out.new_label(), &analysis.agreed);
    let mut jam = Jam { source, shapes, agreed, tiling, out, items: Vec::new(), labels: SecondaryMap::new(), retreat };
    for copy in 0..tiling.copies() {
        let copy = jam.out.index(copy as u64);
        jam.add_item(copy);
    }
    let body = jam.region(source.body, 0..tiling.copies());
    jam.out.push(Op::Block { label: retreat, body }, Values::new());
    let end = jam.out.index(tiling.copies() as u64);
    // It is zero, but a constant would have this rare path unrolled.
    let range = jam.launch(Launch::Thread, 0);
    let first = jam.with(Binary::UnsignedShr, range, 63);
    jam.sweep(first, end, |jam, copy, _| {
        let item = jam.add_item(copy);
        source.regions[source.body].instructions.iter().for_each(|it| jam.instruction(it, item..item + 1));
        jam.with(Binary::Add, copy, 1)
    });
    jam.out.kernel
}

type Copies = std::ops::Range<usize>;

/// One copy of the source.
struct Item {
    local: Values,
    global: Values,
    values: SecondaryMap<Value, Option<Value>>,
    privates: FxHashMap<Memory, Memory>,
}

struct Jam<'a> {
    source: &'a Kernel,
    shapes: &'a Shapes<'a>,
    agreed: &'a EntitySet<Label>,
    tiling: Tiling,
    out: Builder,
    items: Vec<Item>,
    labels: SecondaryMap<Label, Option<Label>>,
    retreat: Label,
}

impl Write for Jam<'_> {
    fn out(&mut self) -> &mut Builder {
        &mut self.out
    }
}

impl Jam<'_> {
    /// Works out the position of the thread's item of this number.
    fn add_item(&mut self, number: Value) -> usize {
        let Tiling { threads, items, is_spread } = self.tiling;
        let (mut local, mut global) = (Values::new(), Values::new());
        for dimension in 0..self.source.dimensions {
            let axis = self.source.axis(dimension);
            let steps = self.with(Binary::UnsignedDiv, number, items[axis + 1..].iter().product::<u32>().into());
            let own = self.with(Binary::UnsignedRem, steps, items[axis].into());
            let (thread_step, own_step) = if is_spread && axis == 2 { (1, threads[axis]) } else { (items[axis], 1) };
            let [thread, group] = [Op::LocalId, Op::GroupId].map(|op| self.out.define(op(dimension), Scalar::I64));
            let extent = self.tiling.extent()[axis].into();
            let group =
                self.with(Binary::UnsignedMin, group, self.source.range[axis].most().saturating_sub(1) / extent);
            let (start, thread) =
                (self.with(Binary::Mul, group, extent), self.with(Binary::Mul, thread, thread_step.into()));
            let (own, first) =
                (self.with(Binary::Mul, own, own_step.into()), self.out.binary(Binary::Add, start, thread));
            local.push(self.out.binary(Binary::Add, thread, own));
            global.push(self.out.binary(Binary::Add, first, own));
        }
        self.items.push(Item { local, global, values: SecondaryMap::new(), privates: FxHashMap::default() });
        self.items.len() - 1
    }

    fn get(&mut self, value: Value, copy: usize) -> Value {
        match self.source.constant(value) {
            Some(bits) => self.out.constant(self.source.type_of(value), bits),
            None => self.items[copy].values[value].expect("a value is defined before its use"),
        }
    }

    /// The copies that have a value of their own.
    fn owners(&self, value: Value, copies: &Copies) -> Copies {
        if self.shapes.of(value) == Shape::UNIFORM { copies.start..copies.start + 1 } else { copies.clone() }
    }

    /// Makes new values for results or parameters.
    fn define(&mut self, values: &[Value], copies: &Copies) -> Values {
        let mut defined = Values::new();
        for &value in values {
            let owners = self.owners(value, copies);
            for copy in copies.clone() {
                if owners.contains(&copy) {
                    defined.push(self.out.new_value(self.source.type_of(value)));
                }
                self.items[copy].values[value] = defined.last().copied();
            }
        }
        defined
    }

    /// What an exit carries to results or parameters.
    fn carry(&mut self, values: &[Value], receivers: &[Value], copies: &Copies) -> Values {
        let mut carried = Values::new();
        for (&value, &receiver) in values.iter().zip(receivers) {
            carried.extend(self.owners(receiver, copies).map(|copy| self.get(value, copy)));
        }
        carried
    }

    fn report(&mut self, report: &Report, copy: usize) -> Report {
        let mut words = self.items[copy].global.clone();
        words.extend(report.words.iter().map(|&word| self.get(word, copy)));
        Report { site: report.site, words }
    }

    fn region(&mut self, region: Region, copies: Copies) -> Region {
        let data = &self.source.regions[region];
        let parameters = self.define(&data.parameters, &copies);
        let (copy, exit) = self.inside_new_region(|this| {
            data.instructions.iter().for_each(|instruction| this.instruction(instruction, copies.clone()));
            let Some(target) = Target::of(&data.exit) else {
                return match &data.exit {
                    Exit::Panic(report) => Exit::Panic(this.report(report, copies.start)),
                    exit => exit.clone(),
                };
            };
            let values = this.carry(data.exit.operands(), this.shapes.edges(target).receivers, &copies);
            let label = |label: Label| this.labels[label].expect("an exit aims at an enclosing construct");
            match data.exit {
                Exit::Break(target, _) => Exit::Break(label(target), values),
                Exit::Continue(target, _) => Exit::Continue(label(target), values),
                _ => unreachable!("it has a target"),
            }
        });
        (self.out.kernel.regions[copy].parameters, self.out.kernel.regions[copy].exit) = (parameters, exit);
        copy
    }

    fn instruction(&mut self, instruction: &Instruction, copies: Copies) {
        let Instruction { op, results } = instruction;
        self.out.follow(self.source, instruction);
        if let Some(label) = op.label() {
            if copies.len() > 1 && self.shapes.is_masked(label) {
                return copies.for_each(|copy| self.construct(instruction, label, copy..copy + 1));
            }
            return self.construct(instruction, label, copies);
        }
        let is_shared = match *op {
            Op::Barrier(_) | Op::Fence(..) | Op::At(_) => true,
            Op::Assert { condition, .. } => self.shapes.of(condition) == Shape::UNIFORM,
            _ => !op.has_effect() && self.shapes.of(results[0]) == Shape::UNIFORM,
        };
        for copy in copies.clone() {
            if is_shared && copy > copies.start {
                results.iter().for_each(|&it| self.items[copy].values[it] = self.items[copies.start].values[it]);
            } else {
                self.operation(instruction, copy);
            }
        }
    }

    fn operation(&mut self, Instruction { op, results }: &Instruction, copy: usize) {
        let id = match *op {
            Op::GlobalId(dimension) => self.items[copy].global[usize::from(dimension)],
            Op::LocalId(dimension) => self.items[copy].local[usize::from(dimension)],
            Op::LocalIndex => (0..self.source.dimensions).fold(self.out.index(0), |index, dimension| {
                let rows = self.with(Binary::Mul, index, self.tiling.extent()[self.source.axis(dimension)].into());
                self.out.binary(Binary::Add, rows, self.items[copy].local[usize::from(dimension)])
            }),
            Op::Assert { condition, ref report } => {
                let (condition, report) = (self.get(condition, copy), self.report(report, copy));
                return self.out.assert(condition, report);
            }
            _ => {
                let mut op = op.map_operands(|operand| self.get(operand, copy));
                if let Op::Load { memory, .. } | Op::Store { memory, .. } = &mut op
                    && let data @ MemoryData { space: Space::Private { .. }, .. } = &self.source.memories[*memory]
                {
                    let memories = &mut self.out.kernel.memories;
                    *memory = *self.items[copy].privates.entry(*memory).or_insert_with(|| memories.push(data.clone()));
                }
                let results = self.define(results, &(copy..copy + 1));
                return self.out.push(op, results);
            }
        };
        self.items[copy].values[results[0]] = Some(id);
    }

    fn construct(&mut self, Instruction { op, results }: &Instruction, label: Label, copies: Copies) {
        let mut joint = op.map_operands(|operand| self.get(operand, copies.start));
        match (op, &mut joint) {
            (&Op::If { condition, .. }, &mut Op::If { condition: first, .. }) if self.agreed.contains(label) => {
                let mut differ = self.out.boolean(false);
                for copy in self.owners(condition, &copies).skip(1) {
                    let own = self.get(condition, copy);
                    let differs = self.out.compare(Compare::NotEqual, first, own);
                    differ = self.out.binary(Binary::Or, differ, differs);
                }
                if copies.len() > 1 {
                    self.when(differ, |this| Some(Exit::Break(this.retreat, Values::new())));
                }
            }
            (Op::Loop { initial, body, .. }, Op::Loop { initial: carried, .. }) => {
                *carried = self.carry(initial, &self.source.regions[*body].parameters, &copies);
            }
            _ => {}
        }
        let new = *self.labels[label].insert(self.out.new_label());
        let joint = joint.rebuild(new, |region| self.region(region, copies.clone()));
        let results = self.define(results, &copies);
        self.out.push(joint, results);
    }
}
