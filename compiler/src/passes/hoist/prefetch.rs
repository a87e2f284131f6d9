//! In a loop without checks, loads each round's tile a round ahead.
//!
//! A group that stores a tile and then meets at a barrier has nothing else to do while its loads are on their way.

use super::{Counter, Hoister, MAX_DEPTH};
use crate::ir::{Binary, Compare, Exit, Instruction, Label, MemoryData, Op, Region, Space, Value, Values};
use crate::passes::write::Write;

/// Each takes a register for the whole loop.
const MAX_PREFETCHED: usize = 4;
/// A tiled thread has few neighbours to wait beside, and the registers of the threads that it replaces.
const MAX_SPECIALIZED_PREFETCHED: usize = 32;

impl<'a> Hoister<'a> {
    /// The loads to make a round ahead. Unless the loop would surely have made them too, each needs its [`Self::in_buffer`].
    pub(super) fn early_loads(
        &mut self,
        label: Label,
        body: Region,
        counter: Counter,
        proved: &[Value],
    ) -> (Vec<&'a Instruction>, Vec<(Value, Value)>) {
        let loads = self.loads_before_barrier(body, counter, proved);
        if loads.is_empty() || self.runs_every_round(label, body, counter, proved) {
            return (loads, Vec::new());
        }
        loads.into_iter().filter_map(|load| Some((load, self.in_buffer(load, counter)?))).unzip()
    }

    /// Whether only its counter ends a loop, once `proved` holds.
    fn runs_every_round(&self, label: Label, body: Region, counter: Counter, proved: &[Value]) -> bool {
        let (source, (steps, is_counted)) = (self.source, self.steps(body, counter));
        let regions: Vec<_> = steps.flat_map(|it| it.op.regions()).flat_map(|it| source.regions_from(it)).collect();
        let inner: Vec<_> = source.instructions_in(body).filter_map(|it| it.op.label()).collect();
        let stays = |region: Region| match source.regions[region].exit {
            Exit::Break(target, _) => inner.contains(&target),
            Exit::Continue(target, _) => target == label || inner.contains(&target),
            _ => false,
        };
        let may_fail = |it: &Instruction| matches!(it.op, Op::Assert { condition, .. } if !proved.contains(&condition));
        is_counted && regions.into_iter().chain([body]).all(stays) && !source.instructions_in(body).any(may_fail)
    }

    /// The loads from buffers before a loop's first barrier, if every check there is among the `proved`.
    fn loads_before_barrier(&self, body: Region, counter: Counter, proved: &[Value]) -> Vec<&'a Instruction> {
        let (source, (steps, _)) = (self.source, self.steps(body, counter));
        let most = if source.is_specialized() { MAX_SPECIALIZED_PREFETCHED } else { MAX_PREFETCHED };
        let mut loads = Vec::new();
        for step in steps {
            match step.op {
                Op::Load { memory, offset }
                    if matches!(source.memories[memory].space, Space::Buffer { writable: false, .. })
                        && self.degree(offset, counter, MAX_DEPTH) == Some(1) =>
                {
                    loads.push(step);
                }
                Op::Assert { condition, .. } if proved.contains(&condition) => {}
                Op::Load { .. } | Op::Store { .. } => {}
                Op::Barrier(_) if loads.len() <= most => return loads,
                _ => break,
            }
        }
        Vec::new()
    }

    /// Makes those loads parameters of the loop that was just copied.
    pub(super) fn prefetch(&mut self, loads: &[&Instruction], counter: Counter) {
        if loads.is_empty() {
            return;
        }
        let mut copy = self.out.kernel.regions[self.out.region].instructions.pop().expect("it was just copied");
        let Op::Loop { label, ref mut initial, body } = copy.op else { unreachable!("the copy is a loop") };
        initial.extend(self.load_round(loads, counter, counter.first));
        self.out.kernel.regions[self.out.region].instructions.push(copy);

        let loaded: Values = loads.iter().map(|load| self.copies[&load.results[0]]).collect();
        let data = &mut self.out.kernel.regions[body];
        data.parameters.extend_from_slice(&loaded);
        data.instructions.retain(|it| !it.results.iter().any(|result| loaded.contains(result)));
        let barrier = data.instructions.iter().position(|it| matches!(it.op, Op::Barrier(_)));
        let rest = data.instructions.split_off(barrier.expect("the loads stand before one"));
        let next = self.inside(body, |this| {
            let round = this.with(Binary::Add, this.copies[&counter.parameter], counter.step);
            this.load_round(loads, counter, round)
        });
        self.out.kernel.regions[body].instructions.extend(rest);
        for region in self.out.kernel.regions_from(body).collect::<Vec<_>>() {
            match &mut self.out.kernel.regions[region].exit {
                Exit::Continue(target, values) if *target == label => values.extend_from_slice(&next),
                _ => {}
            }
        }
    }

    /// What the loads give in a round, or zeros if the loop has no such round.
    fn load_round(&mut self, loads: &[&Instruction], counter: Counter, round: Value) -> Values {
        let (label, limit) = (self.out.new_label(), self.evaluate(counter.limit, counter, round));
        let condition = self.out.compare(Compare::UnsignedLess, round, limit);
        let zeros: Values =
            loads.iter().map(|load| self.out.constant(self.source.type_of(load.results[0]), 0)).collect();
        let (then, values) = self.inside_new_region(|this| {
            let load = |&Instruction { op, results }: &&Instruction| {
                let Op::Load { memory, offset } = *op else { unreachable!("it is a load") };
                let data = this.source.memories[memory].clone();
                let Space::Buffer { address_at, .. } = data.space else { unreachable!("it is from a buffer") };
                // NVIDIA's assembler would move a load of what it knows to be read-only back past the barriers.
                let twin = MemoryData { space: Space::Buffer { address_at, writable: true }, ..data };
                let memories = &mut this.out.kernel.memories;
                let known = memories.iter().find(|(_, data)| **data == twin).map(|(memory, _)| memory);
                let memory = known.unwrap_or_else(|| memories.push(twin));
                let offset = this.evaluate(offset, counter, round);
                this.out.load(memory, offset, this.source.type_of(results[0]).scalar)
            };
            loads.iter().map(load).collect()
        });
        let (otherwise, results) = (self.out.new_region(), self.fresh(&zeros));
        self.out.kernel.regions[then].exit = Exit::Break(label, values);
        self.out.kernel.regions[otherwise].exit = Exit::Break(label, zeros);
        self.out.push(Op::If { label, condition, then, otherwise }, results.clone());
        results
    }
}
