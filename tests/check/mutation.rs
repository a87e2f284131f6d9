//! Breaks a real kernel after it is lowered.

use std::sync::OnceLock;

use falx::KernelCall;
use falx_compiler::ir::{Builder, Compare, Exit, Instruction, Label, Op, Region, Scalar, Values};
use falx_compiler::{LowerError, Program, source::Specialization};
use falx_runtime::Source;

/// Each variant counts from 0, in the order of the source.
#[derive(Clone, Copy, Debug)]
pub enum Mutation {
    DropBarrier(usize),
    /// An atomic update becomes a load, the operation and a store.
    MakePlain(usize),
    /// Takes away lowering's guard: only the first item reaches the barrier.
    SkipBarrier(usize),
}

/// A launch finds its kernel by the address of its source, so each mutant needs a function of its own.
const SOURCES: [Source; 16] = {
    macro_rules! each {
        ($($slot:literal)*) => { [$(mutant::<$slot>),*] };
    }
    each!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
};

static MUTANTS: [OnceLock<(Source, Mutation)>; SOURCES.len()] = [const { OnceLock::new() }; _];

pub fn mutate<Item, A>(call: KernelCall<Item, A>, mutation: Mutation) -> KernelCall<Item, A> {
    let (source, arguments) = call.into_parts();
    let slot = MUTANTS.iter().position(|slot| slot.set((source, mutation)).is_ok()).expect("a slot is free");
    // SAFETY: the mutant has the original's arguments and bounds checks.
    unsafe { KernelCall::new(SOURCES[slot], arguments) }
}

fn mutant<const SLOT: usize>(specialization: Specialization) -> Result<Program, LowerError> {
    let (source, mutation) = *MUTANTS[SLOT].get().unwrap();
    let mut program = source(specialization)?;
    let (region, index) = target(&program, mutation);
    let mut builder = Builder::like(&program.kernel);
    (builder.kernel, builder.region) = (program.kernel, region);
    let mut rest = builder.kernel.regions[region].instructions.split_off(index);
    replace(&mut builder, rest.remove(0), mutation);
    builder.kernel.regions[region].instructions.extend(rest);
    program.kernel = builder.kernel;
    Ok(program)
}

/// Where the instruction stands that a mutation is for.
fn target(program: &Program, mutation: Mutation) -> (Region, usize) {
    let (number, is_candidate): (_, fn(&Op) -> bool) = match mutation {
        Mutation::DropBarrier(number) | Mutation::SkipBarrier(number) => (number, |op| matches!(op, Op::Barrier(_))),
        Mutation::MakePlain(number) => (number, |op| matches!(op, Op::Atomic(_))),
    };
    let mut candidates = Vec::new();
    for region in program.kernel.reachable_regions() {
        let mut line = 0;
        for (index, instruction) in program.kernel.regions[region].instructions.iter().enumerate() {
            match &instruction.op {
                Op::At(site) => line = program.messages[*site].location.line,
                op if is_candidate(op) => candidates.push((line, (region, index))),
                _ => {}
            }
        }
    }
    candidates.sort();
    candidates[number].1
}

fn replace(builder: &mut Builder, Instruction { op, results }: Instruction, mutation: Mutation) {
    match (mutation, op) {
        (Mutation::MakePlain(_), Op::Atomic(atomic)) => {
            let (memory, offset, old) = (atomic.memory, atomic.operands[0], results[0]);
            builder.push(Op::Load { memory, offset }, results);
            let new = builder.binary(atomic.op.arithmetic().unwrap(), old, atomic.operands[1]);
            builder.store(memory, offset, new);
        }
        (Mutation::SkipBarrier(_), barrier) => {
            // Far past those that these small kernels have.
            let label = Label::from_u32(10_000);
            let [then, otherwise] = [(); 2].map(|()| builder.new_region());
            builder.kernel.regions[then].instructions.push(Instruction { op: barrier, results });
            for arm in [then, otherwise] {
                builder.kernel.regions[arm].exit = Exit::Break(label, Values::new());
            }
            let (index, zero) = (builder.define(Op::LocalIndex, Scalar::I64), builder.index(0));
            let condition = builder.compare(Compare::Equal, index, zero);
            builder.push(Op::If { label, condition, then, otherwise }, Values::new());
        }
        _ => {}
    }
}
