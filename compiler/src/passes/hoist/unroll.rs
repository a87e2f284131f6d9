//! Unrolls a loop that has checks left on what it loads, with the first loads of several rounds ahead of them.
//!
//! In `sum += values[at] * vector[columns[at]]`, each round would otherwise wait for its column before the next began.
//! A loop with square roots or quotients is unrolled too, so that those of several rounds can overlap.

use smallvec::smallvec;

use super::{Counter, Hoister};
use crate::ir::{Binary, Exit, Instruction, Op, Region, Value, Values};
use crate::passes::{rounding, write::Write};

const ROUNDS: u64 = 4;
/// The most instructions of a loop that is worth it.
const MAX_SIZE: usize = 64;

impl<'a> Hoister<'a> {
    /// The loads that can go ahead, if the loop is straight code that only its counter ends. Each comes with its
    /// [`Self::in_buffer`].
    pub(super) fn leading_loads(
        &mut self,
        body: Region,
        counter: Counter,
        proved: &[Value],
    ) -> (Vec<&'a Instruction>, Vec<(Value, Value)>) {
        let (source, data) = (self.source, &self.source.regions[body]);
        let (steps, is_counted) = self.steps(body, counter);
        let is_straight = steps.clone().all(|it| match it.op.label() {
            Some(_) => source.only_computes(&it.op),
            None => !it.op.observes_others() || matches!(it.op, Op::Atomic(_)),
        });
        let is_checked =
            steps.clone().any(|it| matches!(it.op, Op::Assert { condition, .. } if !proved.contains(&condition)));
        let rounds = data.instructions.iter().any(|it| rounding::branches(source, it));
        let is_suited = source.is_specialized() && is_counted && is_straight && (is_checked || rounds);
        let is_short = source.instructions_in(body).count() <= MAX_SIZE && matches!(data.exit, Exit::Continue(..));
        let (mut loads, mut checks) = (Vec::new(), Vec::new());
        for step in steps.filter(|_| is_suited && is_short) {
            if let Some(check) = self.in_buffer(step, counter) {
                checks.push(check);
                loads.push(step);
            }
        }
        (loads, checks)
    }

    /// Appends a loop that runs as many whole batches of rounds as there are, and gives the parameters after them.
    pub(super) fn unrolled(&mut self, op: &Op, counter: Counter, proved: &[Value], loads: &[&Instruction]) -> Values {
        let Op::Loop { initial, body, .. } = op else { unreachable!("it is a loop") };
        let (source, data) = (self.source, &self.source.regions[*body]);
        let place = data.parameters.iter().position(|&it| it == counter.parameter).expect("the counter is one");
        let limit = self.evaluate(counter.limit, counter, counter.first);
        let end = self.with(Binary::UnsignedSaturatingSub, limit, (ROUNDS - 1) * counter.step);
        let guard = data.instructions.iter().find(|it| !source.is_speculable(&it.op));
        self.repeat(initial, |this, parameters, stop| {
            this.go_on_if_less(parameters[place], end, stop.clone());
            let mut loaded: Vec<Values> = Vec::new();
            for round in 0..ROUNDS {
                let round = this.with(Binary::Add, parameters[place], round * counter.step);
                loaded.push(smallvec![]);
                for Instruction { op, results } in loads {
                    let op = op.map_operands(|offset| this.evaluate(offset, counter, round));
                    loaded.last_mut().expect("it was pushed").push(this.out.define(op, source.type_of(results[0])));
                }
            }
            loaded.into_iter().fold(parameters.into(), |parameters: Values, loaded| {
                this.copies.extend(data.parameters.iter().copied().zip(parameters));
                this.copies.extend(loads.iter().map(|load| load.results[0]).zip(loaded));
                for instruction in data.instructions.iter().filter(|it| Some(*it) != guard && !loads.contains(it)) {
                    this.copy(instruction, proved);
                }
                data.exit.operands().iter().map(|&value| this.copy_of(value)).collect()
            })
        })
    }
}
