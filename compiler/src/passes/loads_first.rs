//! Reorders straight code into checks, then loads from buffers, then the rest.
//!
//! A GPU waits at the first use of a load, and its compilers move no load above a branch. So with a check before each,
//! loads would wait one after the other. Checks keep their order, and pass nothing that a failed launch could show.

use rustc_hash::FxHashMap;

use crate::ir::{Instruction, Kernel, Op, Space, Value};

/// More loads in flight would only take registers.
const MAX_LOADS: usize = 16;
/// The loads of a specialised kernel are merged afterwards, and many of them are the same.
const MAX_UNMERGED_LOADS: usize = 512;

/// Reorders each region of a kernel.
pub fn loads_first(kernel: &mut Kernel) {
    for region in kernel.reachable_regions().collect::<Vec<_>>() {
        let instructions = std::mem::take(&mut kernel.regions[region].instructions);
        let (placed, held, definers, loads) = Default::default();
        let mut order = Order { kernel, placed, held, definers, loads, holds_store: false };
        instructions.into_iter().for_each(|instruction| order.add(instruction));
        order.place_all();
        kernel.regions[region].instructions = order.placed;
    }
}

struct Order<'a> {
    kernel: &'a Kernel,
    placed: Vec<Instruction>,
    /// What is held back, and where in that each value is defined and each load from a buffer stands.
    held: Vec<Option<Instruction>>,
    definers: FxHashMap<Value, usize>,
    loads: Vec<usize>,
    /// Whether a store to local memory is among it.
    holds_store: bool,
}

impl Order<'_> {
    fn add(&mut self, instruction: Instruction) {
        let op = &instruction.op;
        match (op, op.memory().map(|memory| &self.kernel.memories[memory].space)) {
            (Op::Assert { .. }, _) => {
                self.place_operands(&instruction);
                // While it waits for one load, the others can be on their way.
                if self.loads.iter().any(|&index| self.held[index].is_none()) {
                    self.place_loads();
                }
                return self.placed.push(instruction);
            }
            (Op::Load { .. } | Op::LoadLanes(_), Some(Space::Buffer { .. })) => {
                if self.loads.len() == if self.kernel.is_specialized() { MAX_UNMERGED_LOADS } else { MAX_LOADS } {
                    self.place_all();
                }
                self.loads.push(self.held.len());
            }
            (Op::Load { .. }, Some(space)) if space.is_local() && self.holds_store => self.place_all(),
            (Op::Load { .. }, Some(space)) if space.is_local() => {}
            (Op::Store { .. }, Some(space)) if space.is_local() => self.holds_store = true,
            _ if self.kernel.only_computes(op) => {}
            _ => {
                self.place_all();
                return self.placed.push(instruction);
            }
        }
        self.definers.extend(instruction.results.iter().map(|&result| (result, self.held.len())));
        self.held.push(Some(instruction));
    }

    fn place_operands(&mut self, Instruction { op, .. }: &Instruction) {
        let mut used = op.operands().to_vec();
        for region in op.regions().into_iter().flat_map(|region| self.kernel.regions_from(region)) {
            used.extend(self.kernel.regions[region].instructions.iter().flat_map(|it| it.op.operands()));
            used.extend(self.kernel.regions[region].exit.operands());
        }
        for value in used {
            if let Some(&index) = self.definers.get(&value) {
                self.place(index);
            }
        }
    }

    fn place(&mut self, index: usize) {
        if let Some(instruction) = self.held[index].take() {
            self.place_operands(&instruction);
            self.placed.push(instruction);
        }
    }

    fn place_loads(&mut self) {
        std::mem::take(&mut self.loads).into_iter().for_each(|index| self.place(index));
    }

    fn place_all(&mut self) {
        self.place_loads();
        self.placed.extend(self.held.drain(..).flatten());
        self.definers.clear();
        self.holds_store = false;
    }
}
