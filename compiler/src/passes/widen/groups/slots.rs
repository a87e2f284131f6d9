//! Copies a phase for one gang, and carries values from phase to phase.
//!
//! A value that is cheap to derive from the gang's number is computed again where it is used. Any other has a *slot*: an
//! array with a cell for each gang, or one cell if all agree. LLVM turns cells at constant places into registers.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use super::split::Splitter;
use crate::ir::{
    Access, Binary, Cast, Compare, Instruction, Label, Memory, Op, Region, Scalar, Space, Type, Value, Values,
};
use crate::passes::widen::access::LINE;
use crate::passes::widen::shapes::Shape;
use crate::passes::write::Write;

/// The most operations to repeat for one value.
const MAX_RECOMPUTED: u32 = 32;

#[derive(Clone, Copy)]
pub(super) struct Slot {
    memory: Memory,
    ty: Type,
    is_shared: bool,
}

/// How a later phase gets a value.
#[derive(Clone, Copy)]
pub(super) enum Home {
    /// By this many operations.
    Recomputed(u32),
    Slot(Slot),
}

/// One gang's run of one phase.
pub(super) struct Turn {
    pub(super) gang: Value,
    /// The region that holds the turn, and the one that holds all gangs' turns.
    pub(super) own: Region,
    pub(super) outer: Region,
    pub(super) values: FxHashMap<Value, Value>,
    pub(super) labels: FxHashMap<Label, Label>,
    /// Shared cells as they were before any gang's turn.
    pub(super) shared: FxHashMap<Value, Value>,
}

impl Splitter<'_> {
    pub(super) fn new_slot(&mut self, ty: impl Into<Type>, is_shared: bool) -> Slot {
        let ty = ty.into();
        let (element, cells) = (stored(ty).scalar, if is_shared { 1 } else { self.gangs });
        let memory =
            self.out.new_memory(Space::Private { element, count: cells * u32::from(ty.lanes) }, cell_align(ty));
        self.unread.insert(memory);
        Slot { memory, ty, is_shared }
    }

    /// Gives a value a slot. It can be shared only if all gangs are there to write it.
    pub(super) fn house(&mut self, value: Value, is_together: bool) {
        let slot = self.new_slot(self.source.type_of(value), is_together && self.shapes.of(value) == Shape::UNIFORM);
        self.homes[value] = Some(Home::Slot(slot));
    }

    /// Decides how later phases get an instruction's results.
    pub(super) fn house_results(&mut self, Instruction { op, results }: &Instruction, is_together: bool) {
        let cost = |operand| match self.homes[operand] {
            Some(Home::Recomputed(cost)) => Some(cost),
            _ => (self.shapes.of(operand) == Shape::UNIFORM).then_some(0),
        };
        let total = op.operands().into_iter().try_fold(1, |total, operand| Some(total + cost(operand)?));
        match total.filter(|&total| total <= MAX_RECOMPUTED && self.source.is_speculable(op)) {
            Some(total) => self.homes[results[0]] = Some(Home::Recomputed(total)),
            None => results.iter().for_each(|&result| self.house(result, is_together)),
        }
    }

    fn cell(&mut self, slot: Slot, gang: Value) -> Access {
        let Slot { memory, ty, is_shared } = slot;
        let offset = self.with(Binary::Mul, gang, if is_shared { 0 } else { cell_size(ty).into() });
        let mask = self.out.constant(Type { scalar: Scalar::Bool, ..ty }, 1);
        Access { memory, offset, stride: 1, mask, align: cell_align(ty) }
    }

    pub(super) fn read(&mut self, slot: Slot, gang: Value) -> Value {
        let (access @ Access { memory, offset, .. }, ty) = (self.cell(slot, gang), slot.ty);
        self.unread.remove(memory);
        let value = self
            .out
            .define(if ty.lanes == 1 { Op::Load { memory, offset } } else { Op::LoadLanes(access) }, stored(ty));
        if ty.scalar == Scalar::Bool { self.test(Compare::NotEqual, value, 0) } else { value }
    }

    pub(super) fn write(&mut self, slot: Slot, gang: Value, value: Value) {
        let (access, value) = (self.cell(slot, gang), self.out.cast(Cast::ZeroExtend, value, stored(slot.ty).scalar));
        if slot.ty.lanes == 1 {
            return self.out.store(access.memory, access.offset, value);
        }
        self.out.push(Op::StoreLanes { access, value, streaming: false }, Values::new());
    }

    /// Writes the slots of source values.
    pub(super) fn keep(&mut self, receivers: &[Value], values: &[Value]) {
        for (&receiver, &value) in receivers.iter().zip(values) {
            if let Some(Home::Slot(slot)) = self.homes[receiver] {
                self.write(slot, self.turn.gang, value);
            }
        }
    }

    /// Removes the writes to slots that no phase has read.
    pub(super) fn drop_unread(&mut self) {
        let unread: &EntitySet<Memory> = &self.unread;
        for region in self.out.kernel.regions.values_mut() {
            region.instructions.retain(|it| !it.op.memory().is_some_and(|memory| unread.contains(memory)));
        }
    }

    pub(super) fn get_all(&mut self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.get(value)).collect()
    }

    /// The current gang's copy of a source value.
    pub(super) fn get(&mut self, value: Value) -> Value {
        let ty = self.source.type_of(value);
        if let Some(bits) = self.source.constant(value) {
            return self.out.constant(ty, bits);
        }
        if let Some(&copy) = self.turn.values.get(&value).or(self.turn.shared.get(&value)) {
            return copy;
        }
        let copy = match self.homes[value].expect("a value is defined before its use") {
            Home::Slot(slot) if slot.is_shared => {
                let copy = self.inside(self.turn.outer, |this| this.read(slot, this.turn.gang));
                self.turn.shared.insert(value, copy);
                copy
            }
            Home::Slot(slot) => self.inside(self.turn.own, |this| this.read(slot, this.turn.gang)),
            Home::Recomputed(_) => {
                let op = self.shapes.definition(value).expect("it is an operation's result");
                self.inside(self.turn.own, |this| this.compute(op, ty))
            }
        };
        self.turn.values.insert(value, copy);
        copy
    }

    fn compute(&mut self, op: &Op, ty: Type) -> Value {
        match *op {
            Op::LocalIndex => self.turn.gang,
            Op::GroupId(dimension) => self.group[usize::from(dimension)],
            _ => {
                let op = op.map_operands(|operand| self.get(operand));
                self.out.define(op, ty)
            }
        }
    }

    /// Copies an instruction of a phase, and gives its results.
    pub(super) fn copy(&mut self, instruction @ Instruction { op, results }: &Instruction) -> Values {
        self.out.follow(self.source, instruction);
        if let Op::LocalIndex | Op::GroupId(_) = op {
            let id = self.compute(op, Scalar::I64.into());
            self.turn.values.insert(results[0], id);
            return Values::from_slice(&[id]);
        }
        let mut op = op.map_operands(|operand| self.get(operand));
        if let Some(label) = op.label() {
            self.turn.labels.insert(label, self.out.new_label());
            op = op.rebuild(self.turn.labels[&label], |region| self.copy_region(region));
        }
        match &mut op {
            Op::Load { memory, offset }
            | Op::Store { memory, offset, .. }
            | Op::LoadLanes(Access { memory, offset, .. })
            | Op::StoreLanes { access: Access { memory, offset, .. }, .. } => *offset = self.own_part(*memory, *offset),
            _ => {}
        }
        let copies = self.define_all(results);
        self.out.push(op, copies.clone());
        copies
    }

    fn copy_region(&mut self, region: Region) -> Region {
        let region = &self.source.regions[region];
        let parameters = self.define_all(&region.parameters);
        let (copy, exit) = self.inside_new_region(|this| {
            region.instructions.iter().for_each(|instruction| _ = this.copy(instruction));
            region.exit.map_operands(|value| this.get(value))
        });
        let exit = exit.map_label(|label| self.turn.labels[&label]);
        (self.out.kernel.regions[copy].parameters, self.out.kernel.regions[copy].exit) = (parameters, exit);
        copy
    }

    fn define_all(&mut self, values: &[Value]) -> Values {
        let copies: Values = values.iter().map(|&value| self.out.new_value(self.source.type_of(value))).collect();
        self.turn.values.extend(values.iter().copied().zip(copies.iter().copied()));
        copies
    }

    /// Makes room in each private array for all gangs, which only a kernel with several phases needs.
    pub(super) fn multiply_arrays(&mut self) {
        for (memory, data) in self.out.kernel.memories.iter_mut() {
            if let Space::Private { element, count } = &mut data.space {
                let size = (*count * element.size()).next_multiple_of(data.align.max(element.size()));
                *count = size / element.size() * self.gangs;
                self.array_sizes[memory] = size;
            }
        }
    }

    /// Moves an offset in a private array to the current gang's part of it.
    fn own_part(&mut self, memory: Memory, offset: Value) -> Value {
        let start = self.with(Binary::Mul, self.turn.gang, self.array_sizes[memory].into());
        let start = self.out.splat(start, self.out.kernel.type_of(offset).lanes);
        self.out.binary(Binary::Add, offset, start)
    }
}

/// A `Bool` is kept as a byte.
fn stored(ty: Type) -> Type {
    if ty.scalar == Scalar::Bool { Type { scalar: Scalar::I8, ..ty } } else { ty }
}

fn cell_size(ty: Type) -> u32 {
    ty.scalar.size() * u32::from(ty.lanes)
}

fn cell_align(ty: Type) -> u32 {
    cell_size(ty).min(LINE)
}
