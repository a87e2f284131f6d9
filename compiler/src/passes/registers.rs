//! Keeps an item's arrays in registers.
//!
//! An array that is indexed at run time is in memory. So loops of few rounds that use arrays are unrolled far
//! beyond the usual size, and each array whose indices are then all constant becomes one value for each element.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::SecondaryMap;

use super::simplify::{simplify, simplify_unrolling};
use crate::ir::{Builder, Exit, Instruction, Kernel, Label, Memory, Op, Region, Scalar, Space, Value};

/// The most instructions that a kernel may grow to. LLVM optimises a longer one less, and the CPU multiplies its code.
const MAX_GPU_SIZE: usize = 16_000;
const MAX_CPU_SIZE: usize = 4_000;
/// No thread has registers for a longer array.
const MAX_ELEMENTS: u32 = 256;

/// An array and a byte offset in it.
type Slot = (Memory, u128);

/// Gives a simplified kernel with as few private arrays as it can have.
pub fn arrays_to_registers(kernel: Kernel, is_gpu: bool) -> Kernel {
    // Without groups, the CPU's registers go to running several vectors of items at once.
    if kernel.private_size() == 0 || !is_gpu && kernel.group.is_none() {
        return kernel;
    }
    let most = if is_gpu { MAX_GPU_SIZE } else { MAX_CPU_SIZE };
    let unrolled = simplify_unrolling(kernel.clone(), most);
    let arrays = constantly_indexed(&unrolled);
    if arrays.is_empty() {
        return kernel;
    }
    let (body, carried, loaded) = (unrolled.body, SecondaryMap::new(), SecondaryMap::new());
    let mut promoter = Promoter { out: Builder::resume(unrolled), arrays, carried, loaded };
    promoter.region(body, BTreeMap::new());
    let promoted = simplify(promoter.out.kernel);
    if promoted.instructions().count() > most { kernel } else { promoted }
}

fn constantly_indexed(kernel: &Kernel) -> BTreeSet<Memory> {
    let mut arrays = kernel.used_memories();
    arrays.retain(|&it| matches!(kernel.memories[it].space, Space::Private { count, .. } if count <= MAX_ELEMENTS));
    for Instruction { op, .. } in kernel.instructions() {
        if let Some(memory) = op.memory().filter(|_| slot_of(kernel, op).is_none()) {
            arrays.remove(&memory);
        }
    }
    arrays
}

fn slot_of(kernel: &Kernel, op: &Op) -> Option<Slot> {
    let (Op::Load { memory, offset } | Op::Store { memory, offset, .. }) = *op else { return None };
    Some((memory, kernel.constant(offset)?))
}

struct Promoter {
    out: Builder,
    arrays: BTreeSet<Memory>,
    /// The slots that each construct stores to. Its exits carry their values.
    carried: SecondaryMap<Label, Vec<Slot>>,
    /// What each load from a slot gave.
    loaded: SecondaryMap<Value, Option<Value>>,
}

impl Promoter {
    fn slot(&self, op: &Op) -> Option<Slot> {
        slot_of(&self.out.kernel, op).filter(|slot| self.arrays.contains(&slot.0))
    }

    fn element(&self, (memory, _): Slot) -> Scalar {
        let Space::Private { element, .. } = self.out.kernel.memories[memory].space else {
            unreachable!("a slot is in a private array")
        };
        element
    }

    fn current(&mut self, slots: &BTreeMap<Slot, Value>, slot: Slot) -> Value {
        slots.get(&slot).copied().unwrap_or_else(|| self.out.constant(self.element(slot), 0))
    }

    /// Gives new values to the slots that a construct carries, and lists them.
    fn renew(&mut self, label: Label, slots: &mut BTreeMap<Slot, Value>) -> Vec<Value> {
        let carried = self.carried[label].clone();
        let renew = |slot| {
            let value = self.out.new_value(self.element(slot));
            slots.insert(slot, value);
            value
        };
        carried.into_iter().map(renew).collect()
    }

    fn region(&mut self, region: Region, mut slots: BTreeMap<Slot, Value>) {
        for Instruction { op, mut results } in std::mem::take(&mut self.out.kernel.regions[region].instructions) {
            let mut op = op.map_operands(|value| self.loaded[value].unwrap_or(value));
            match (self.slot(&op), &op) {
                (Some(slot), &Op::Store { value, .. }) => _ = slots.insert(slot, value),
                (Some(slot), _) => self.loaded[results[0]] = Some(self.current(&slots, slot)),
                (None, _) => {
                    if let Some(label) = op.label() {
                        self.construct(label, &mut op, slots.clone());
                        results.extend(self.renew(label, &mut slots));
                    }
                    self.out.kernel.regions[region].instructions.push(Instruction { op, results });
                }
            }
        }
        let mut exit = self.out.kernel.regions[region].exit.map_operands(|value| self.loaded[value].unwrap_or(value));
        if let Exit::Break(label, values) | Exit::Continue(label, values) = &mut exit {
            values.extend(self.carried[*label].clone().into_iter().map(|slot| self.current(&slots, slot)));
        }
        self.out.kernel.regions[region].exit = exit;
    }

    fn construct(&mut self, label: Label, op: &mut Op, mut slots: BTreeMap<Slot, Value>) {
        let inner = op.regions().into_iter().flat_map(|region| self.out.kernel.instructions_in(region));
        let stored = inner.filter(|it| it.op.has_effect()).filter_map(|it| self.slot(&it.op));
        self.carried[label] = Vec::from_iter(stored.collect::<BTreeSet<_>>());
        if let Op::Loop { initial, body, .. } = op {
            initial.extend(self.carried[label].clone().into_iter().map(|slot| self.current(&slots, slot)));
            let parameters = self.renew(label, &mut slots);
            self.out.kernel.regions[*body].parameters.extend(parameters);
        }
        op.regions().into_iter().for_each(|region| self.region(region, slots.clone()));
    }
}
