//! Copies the stages into one kernel. A load of a field whose value the item has at hand becomes that value.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::group::{Part, Recipe};
use super::{Stage, simplify, stores};
use crate::ir::{
    Binary, Builder, Cast, Compare, Exit, Instruction, Kernel, Label, Memory, Op, Region, Scalar, Space, Value, Values,
};

/// The arguments of a fused kernel are those of its stages, each lot at the next multiple of this.
pub const ARGUMENTS_ALIGN: usize = 16;

/// What [`fuse`] gives.
pub struct Fused {
    /// Its panics are those of the first stage.
    pub kernel: Kernel,
    /// For each binding of each member in turn, whether the code has any access to its elements.
    pub uses: Vec<bool>,
    /// How many fewer loads from buffers it has than the launches had, and how many fewer stores.
    pub saved: [usize; 2],
}

/// The value that each field holds, where it is at hand.
type Known = Vec<Option<Value>>;

/// Makes the kernel for a recipe from its members' stages. It recurses as deep as they nest.
pub fn fuse(stages: &[&Stage], recipe: &Recipe) -> Fused {
    let last = &stages[stages.len() - 1].kernel;
    let mut out = Builder::new(last.dimensions, last.float_mode);
    out.kernel.group = last.group;
    let arguments = out.new_memory(Space::Arguments, ARGUMENTS_ALIGN as u32);
    let (slots, arrivals, accesses) = Default::default();
    let mut writer =
        Writer { out, recipe, arguments, slots, known: vec![None; recipe.fields.len()], arrivals, accesses };
    let mut parts = stages.iter().map(|stage| &stage.kernel).zip(&recipe.parts);
    let closing = last.group.and_then(|_| parts.next_back());
    let plain = |writer: &mut Writer| parts.for_each(|(kernel, part)| writer.stage(kernel, part));
    match closing {
        None => plain(&mut writer),
        Some((kernel, part)) => {
            writer.within_range(plain);
            writer.stage(kernel, part);
        }
    }
    let Writer { out: Builder { mut kernel, .. }, slots, accesses, .. } = writer;
    let outlasting = recipe.fields.iter().enumerate().map(|(field, &(_, outlasts))| u64::from(outlasts) << field);
    stores::remove_unread(&mut kernel, &accesses, outlasting.sum());
    let kernel = simplify(kernel);
    let used = kernel.used_memories();
    let uses = recipe
        .parts
        .iter()
        .flat_map(|it| &it.slots)
        .map(|(_, slot)| slots.get(slot).is_some_and(|it| used.contains(it)));
    let saved = [false, true].map(|stores| {
        let before: usize = stages.iter().map(|it| count_accesses(&it.kernel, stores)).sum();
        before.saturating_sub(count_accesses(&kernel, stores))
    });
    Fused { uses: uses.collect(), saved, kernel }
}

fn count_accesses(kernel: &Kernel, stores: bool) -> usize {
    let is_buffer = |memory: Memory| matches!(kernel.memories[memory].space, Space::Buffer { .. });
    kernel.instructions().filter(|it| it.op.has_effect() == stores && it.op.memory().is_some_and(is_buffer)).count()
}

struct Writer<'a> {
    out: Builder,
    recipe: &'a Recipe,
    arguments: Memory,
    slots: FxHashMap<usize, Memory>,
    known: Known,
    /// The regions that break to each label, with what is known at their ends.
    arrivals: SecondaryMap<Label, Vec<(Region, Known)>>,
    accesses: stores::Accesses,
}

/// A stage that is being copied. It meets its branches and accesses in the order that its survey did.
struct Source<'a> {
    kernel: &'a Kernel,
    may_panic: bool,
    outcomes: &'a [Option<bool>],
    fields: &'a [Option<usize>],
    /// Where its arguments start.
    base: u32,
    /// Where a `Return` goes.
    end: Label,
    memories: Vec<Memory>,
    values: SecondaryMap<Value, Option<Value>>,
    labels: SecondaryMap<Label, Option<Label>>,
}

impl Writer<'_> {
    fn stage(&mut self, kernel: &Kernel, part: &Part) {
        let base = self.out.kernel.arguments_size.next_multiple_of(ARGUMENTS_ALIGN as u32);
        self.out.kernel.arguments_size = base + kernel.arguments_size;
        let memories = kernel.memories.values().map(|it| self.memory(&it.space, it.align, base, part)).collect();
        let (end, (values, labels)) = (self.out.new_label(), Default::default());
        let Part { may_panic, ref outcomes, ref fields, .. } = *part;
        let mut source = Source { kernel, may_panic, outcomes, fields, base, end, memories, values, labels };
        let before = self.known.clone();
        let body = self.region(&mut source, kernel.body);
        self.close(Op::Block { label: end, body }, Values::new(), &before);
    }

    fn memory(&mut self, space: &Space, align: u32, base: u32, part: &Part) -> Memory {
        match *space {
            Space::Arguments => self.arguments,
            Space::SizedLocal { offset_at } => {
                self.out.new_memory(Space::SizedLocal { offset_at: base + offset_at }, align)
            }
            Space::Buffer { address_at, writable } => {
                let &(_, slot) = part.slots.iter().find(|it| it.0 == address_at).expect("each buffer is bound");
                let first = Space::Buffer { address_at: base + address_at, writable };
                let memory = *self.slots.entry(slot).or_insert_with(|| self.out.new_memory(first, align));
                if let Space::Buffer { writable: by_any, .. } = &mut self.out.kernel.memories[memory].space {
                    *by_any |= writable;
                }
                memory
            }
            _ => self.out.new_memory(space.clone(), align),
        }
    }

    /// Keeps some code from the items that only fill their group. No field is theirs, so any value does for one.
    fn within_range(&mut self, write: impl FnOnce(&mut Self)) {
        let mut condition = self.out.boolean(true);
        for dimension in 0..self.out.kernel.dimensions {
            let [id, range] =
                [Op::GlobalId(dimension), Op::Range(dimension)].map(|op| self.out.define(op, Scalar::I64));
            let is_inside = self.out.compare(Compare::UnsignedLess, id, range);
            condition = self.out.binary(Binary::And, condition, is_inside);
        }
        let (label, before) = (self.out.new_label(), self.known.clone());
        let then = self.nested(|this| {
            write(this);
            Exit::Break(label, Values::new())
        });
        self.known = self.recipe.fields.iter().map(|&(ty, _)| Some(self.out.constant(ty, 0))).collect();
        let otherwise = self.nested(|_| Exit::Break(label, Values::new()));
        self.close(Op::If { label, condition, then, otherwise }, Values::new(), &before);
    }

    fn nested(&mut self, fill: impl FnOnce(&mut Self) -> Exit) -> Region {
        let region = self.out.new_region();
        let outer = std::mem::replace(&mut self.out.region, region);
        let exit = fill(self);
        if let Exit::Break(label, _) = exit {
            self.arrivals[label].push((region, self.known.clone()));
        }
        self.out.exit(exit);
        self.out.region = outer;
        region
    }

    /// Appends a construct, with one more result for each field that has changed and is at hand on every way out. Gives
    /// whether there is any way.
    fn close(&mut self, op: Op, mut results: Values, before: &Known) -> bool {
        let arrivals = std::mem::take(&mut self.arrivals[op.label().expect("it is a construct")]);
        for (field, &(ty, _)) in self.recipe.fields.iter().enumerate() {
            let values: Option<Values> = arrivals.iter().map(|(_, known)| known[field]).collect();
            self.known[field] = values.and_then(|values| {
                if values.iter().all(|&value| Some(value) == before[field]) {
                    return before[field];
                }
                for ((region, _), value) in arrivals.iter().zip(values) {
                    let Exit::Break(_, carried) = &mut self.out.kernel.regions[*region].exit else { unreachable!() };
                    carried.push(value);
                }
                results.push(self.out.new_value(ty));
                results.last().copied()
            });
        }
        self.out.push(op, results);
        !arrivals.is_empty()
    }

    fn value(&mut self, source: &Source, value: Value) -> Value {
        match source.kernel.constant(value) {
            Some(bits) => self.out.constant(source.kernel.type_of(value), bits),
            None => source.values[value].expect("a value is defined before its use"),
        }
    }

    fn define(&mut self, source: &mut Source, values: &[Value]) -> Values {
        values.iter().map(|&it| *source.values[it].insert(self.out.new_value(source.kernel.type_of(it)))).collect()
    }

    fn region(&mut self, source: &mut Source, region: Region) -> Region {
        let region = &source.kernel.regions[region];
        let parameters = self.define(source, &region.parameters);
        let copy = self.nested(|this| {
            for instruction in &region.instructions {
                this.out.follow(source.kernel, instruction);
                match instruction.op.label() {
                    Some(label) if !this.construct(source, label, instruction) => return Exit::Unreachable,
                    Some(_) => {}
                    None => this.instruction(source, instruction),
                }
            }
            match region.exit.map_operands(|it| this.value(source, it)) {
                Exit::Return => Exit::Break(source.end, Values::new()),
                exit => exit.map_label(|it| source.labels[it].expect("an exit aims at an enclosing construct")),
            }
        });
        self.out.kernel.regions[copy].parameters = parameters;
        copy
    }

    fn construct(&mut self, source: &mut Source, label: Label, Instruction { op, results }: &Instruction) -> bool {
        let label = *source.labels[label].insert(self.out.new_label());
        let op = match op.map_operands(|it| self.value(source, it)) {
            Op::If { then, otherwise, .. }
                if let Some(truth) = *source.outcomes.split_off_first().expect("it was met") =>
            {
                Op::Block { label, body: if truth { then } else { otherwise } }
            }
            op => op,
        };
        if let Op::Loop { body, .. } = op {
            self.forget_what_a_loop_stores(source, body);
        }
        let before = self.known.clone();
        let op = op.rebuild(label, |region| {
            self.known.clone_from(&before);
            self.region(source, region)
        });
        let results = self.define(source, results);
        self.close(op, results, &before)
    }

    fn forget_what_a_loop_stores(&mut self, source: &Source, body: Region) {
        let stores = source.kernel.instructions_in(body).filter(|it| it.op.has_effect());
        let stored = Vec::from_iter(stores.filter_map(|it| Some(source.memories[it.op.memory()?.as_u32() as usize])));
        for (&(region, index), &field) in &self.accesses {
            if self.out.kernel.regions[region].instructions[index].op.memory().is_some_and(|it| stored.contains(&it)) {
                self.known[field] = None;
            }
        }
    }

    fn instruction(&mut self, source: &mut Source, Instruction { op, results }: &Instruction) {
        let mut op = op.map_operands(|it| self.value(source, it));
        let mut field = None;
        if let Op::Load { memory, .. } | Op::Store { memory, .. } | Op::Atomic(crate::ir::Atomic { memory, .. }) =
            &mut op
        {
            if matches!(source.kernel.memories[*memory].space, Space::Buffer { .. }) {
                field = *source.fields.split_off_first().expect("it was met");
            }
            *memory = source.memories[memory.as_u32() as usize];
        }
        match (&mut op, field.and_then(|field| self.known[field])) {
            (Op::Assert { .. }, _) if !source.may_panic => return,
            (Op::Load { .. }, Some(value)) => {
                let ty = source.kernel.type_of(results[0]).scalar;
                source.values[results[0]] = Some(self.out.cast(Cast::Bits, value, ty));
                return;
            }
            (Op::Load { memory, offset }, _) if *memory == self.arguments => {
                let base = self.out.index(source.base.into());
                *offset = self.out.binary(Binary::Add, *offset, base);
            }
            _ => {}
        }
        let (results, region) = (self.define(source, results), self.out.region);
        let value = if let Op::Store { value, .. } = op { Some(value) } else { results.first().copied() };
        let index = self.out.kernel.regions[region].instructions.len();
        self.out.push(op, results);
        if let Some((field, value)) = field.zip(value) {
            self.accesses.insert((region, index), field);
            self.known[field] = Some(self.out.cast(Cast::Bits, value, self.recipe.fields[field].0));
        }
    }
}
