//! Finds the loops in which an item may wait for another, such as a spin lock's.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use super::shapes::Target;
use crate::ir::{AtomicOp, Exit, Instruction, Kernel, Label, Op, Region, Scope, Space, Value};

/// The loops that branch on what their atomic accesses find, and have no barrier to bring the group along.
pub(super) fn waiting_loops(kernel: &Kernel) -> EntitySet<Label> {
    let mut waiting = EntitySet::new();
    if !kernel.instructions().any(|it| matches!(it.op, Op::Atomic(_))) {
        return waiting;
    }
    let (sources, observed) = observations(kernel);
    let is_one_sub_group = kernel.group.is_some_and(|group| group.items() <= group.sub_group_size);
    let whole_group = if is_one_sub_group { Scope::SubGroup } else { Scope::Group };
    for instruction in kernel.instructions() {
        let Op::Loop { label, body, .. } = instruction.op else { continue };
        let has = |wanted: &dyn Fn(&Instruction) -> bool| kernel.instructions_in(body).any(wanted);
        if has(&|it| it.results.first().is_some_and(|&result| sources.contains(result)))
            && has(&|it| matches!(it.op, Op::If { condition, .. } if observed.contains(condition)))
            && !has(&|it| it.op.collective_scope() >= Some(whole_group))
        {
            waiting.insert(label);
        }
    }
    waiting
}

/// The results of the atomic accesses that an item could wait on, and all values that depend on those.
fn observations(kernel: &Kernel) -> (EntitySet<Value>, EntitySet<Value>) {
    let (mut sources, mut retries, mut pending) = (EntitySet::new(), EntitySet::new(), Vec::new());
    let (mut users, mut receivers) = (FxHashMap::<Value, Vec<Value>>::default(), FxHashMap::default());
    for Instruction { op, results } in kernel.instructions() {
        let mut defined = results;
        match *op {
            Op::Loop { label, body, .. } => {
                defined = &kernel.regions[body].parameters;
                receivers.insert(Target::Continue(label), defined);
                retries.extend(retried_exchanges(kernel, label, body));
            }
            Op::Atomic(_) => sources.extend(results.iter().copied().filter(|&result| !retries.contains(result))),
            // An array may hold what was observed.
            Op::Load { memory, .. } if matches!(kernel.memories[memory].space, Space::Private { .. }) => {
                pending.push(results[0]);
            }
            _ => {}
        }
        receivers.extend(op.label().map(|label| (Target::Break(label), results)));
        op.operands().into_iter().for_each(|operand| users.entry(operand).or_default().extend(defined));
    }
    for exit in kernel.reachable_regions().map(|region| &kernel.regions[region].exit) {
        for (&value, &receiver) in
            exit.operands().iter().zip(Target::of(exit).into_iter().flat_map(|it| receivers[&it]))
        {
            users.entry(value).or_default().push(receiver);
        }
    }
    pending.extend(sources.iter());
    let mut observed = EntitySet::new();
    while let Some(value) = pending.pop() {
        if observed.insert(value) {
            pending.extend(users.get(&value).into_iter().flatten());
        }
    }
    (sources, observed)
}

/// The compare-and-exchanges that each next round tries again with the value found. One fails only if another item got
/// on, so its loop waits for nobody.
fn retried_exchanges(kernel: &Kernel, label: Label, body: Region) -> impl Iterator<Item = Value> {
    kernel.instructions_in(body).filter_map(move |Instruction { op, results }| {
        let Op::Atomic(atomic) = op else { return None };
        let expected = atomic.operands.get(1).filter(|_| atomic.op == AtomicOp::CompareExchange)?;
        let index = kernel.regions[body].parameters.iter().position(|parameter| parameter == expected)?;
        let retries = |region: Region| match &kernel.regions[region].exit {
            Exit::Continue(target, values) if *target == label => values[index] == results[0],
            _ => true,
        };
        kernel.regions_from(body).all(retries).then_some(results[0])
    })
}
