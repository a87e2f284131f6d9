//! Removes unused instructions, results and loop parameters, by marking what is used and sweeping the rest.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::ir::{Exit, Instruction, Kernel, Label, Op, Region, Value, Values};

pub(super) fn remove(kernel: &mut Kernel) {
    let (origins, constructs, live, entered, pending) = Default::default();
    let mut marker = Marker { kernel, origins, constructs, live, entered, pending };
    marker.survey(kernel.body, 0);
    marker.enter_region(kernel.body);
    while let Some(value) = marker.pending.pop() {
        marker.mark(value);
    }
    let Marker { live, entered, .. } = marker;
    let (results, parameters) = Default::default();
    Sweeper { live, entered, results, parameters }.sweep(kernel, kernel.body);
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    Operation(&'a Op),
    Result(&'a Op, usize),
    Parameter(Label, usize),
}

#[derive(Clone, Default)]
struct Construct<'a> {
    depth: u32,
    /// Whether it does more than give its results.
    is_needed: bool,
    breaks: Vec<&'a [Value]>,
    /// With the initial values.
    continues: Vec<&'a [Value]>,
}

struct Marker<'a> {
    kernel: &'a Kernel,
    origins: SecondaryMap<Value, Option<Origin<'a>>>,
    constructs: SecondaryMap<Label, Construct<'a>>,
    live: EntitySet<Value>,
    entered: EntitySet<Label>,
    pending: Vec<Value>,
}

impl Marker<'_> {
    /// Gives the depth of the outermost construct that an exit in the region aims at, or 0 if it has an effect.
    fn survey(&mut self, region: Region, depth: u32) -> u32 {
        let region = &self.kernel.regions[region];
        let mut reach = u32::MAX;
        for Instruction { op, results } in &region.instructions {
            let Some(label) = op.label() else {
                results.iter().for_each(|&result| self.origins[result] = Some(Origin::Operation(op)));
                reach = if op.has_effect() { 0 } else { reach };
                continue;
            };
            for (index, &result) in results.iter().enumerate() {
                self.origins[result] = Some(Origin::Result(op, index));
            }
            self.constructs[label].depth = depth + 1;
            let mut inner =
                op.regions().into_iter().map(|inner| self.survey(inner, depth + 1)).fold(u32::MAX, u32::min);
            if let Op::Loop { initial, body, .. } = op {
                for (index, &parameter) in self.kernel.regions[*body].parameters.iter().enumerate() {
                    self.origins[parameter] = Some(Origin::Parameter(label, index));
                }
                self.constructs[label].continues.push(initial);
                // Not ending is an effect.
                inner = 0;
            }
            self.constructs[label].is_needed = inner <= depth;
            reach = reach.min(inner);
        }
        let (construct, values) = match &region.exit {
            Exit::Break(label, values) | Exit::Continue(label, values) => (&mut self.constructs[*label], values),
            Exit::Return | Exit::Panic(_) => return 0,
            Exit::Unreachable => return reach,
        };
        if matches!(region.exit, Exit::Break(..)) { &mut construct.breaks } else { &mut construct.continues }
            .push(values);
        reach.min(construct.depth)
    }

    fn enter_region(&mut self, region: Region) {
        let region = &self.kernel.regions[region];
        for Instruction { op, .. } in &region.instructions {
            if op.has_effect() {
                self.pending.extend(op.operands());
            } else if op.label().is_some_and(|label| self.constructs[label].is_needed) {
                self.enter(op);
            }
        }
        if let Exit::Panic(report) = &region.exit {
            self.pending.extend_from_slice(&report.words);
        }
    }

    fn enter(&mut self, construct: &Op) {
        if construct.label().is_some_and(|label| self.entered.insert(label)) {
            if let Op::If { condition, .. } = *construct {
                self.pending.push(condition);
            }
            construct.regions().into_iter().for_each(|region| self.enter_region(region));
        }
    }

    fn mark(&mut self, value: Value) {
        let (edges, index) = match self.origins[value].filter(|_| self.live.insert(value)) {
            None => return,
            Some(Origin::Operation(op)) => return self.pending.extend(op.operands()),
            Some(Origin::Parameter(label, index)) => (&self.constructs[label].continues, index),
            Some(Origin::Result(construct, index)) => {
                self.enter(construct);
                (&self.constructs[construct.label().expect("it is a construct")].breaks, index)
            }
        };
        self.pending.extend(edges.iter().map(|edge| edge[index]));
    }
}

struct Sweeper {
    live: EntitySet<Value>,
    entered: EntitySet<Label>,
    /// Those of each construct, before the sweep.
    results: SecondaryMap<Label, Values>,
    parameters: SecondaryMap<Label, Values>,
}

impl Sweeper {
    fn sweep(&mut self, kernel: &mut Kernel, region: Region) {
        let mut instructions = std::mem::take(&mut kernel.regions[region].instructions);
        instructions.retain(|it| match it.op.label() {
            Some(label) => self.entered.contains(label),
            None => it.op.has_effect() || self.live.contains(it.results[0]),
        });
        for Instruction { op, results } in &mut instructions {
            let Some(label) = op.label() else { continue };
            self.results[label] = results.clone();
            results.retain(|result| self.live.contains(*result));
            if let Op::Loop { initial, body, .. } = op {
                let parameters = &mut kernel.regions[*body].parameters;
                self.parameters[label] = parameters.clone();
                self.keep_received(initial, parameters);
                parameters.retain(|parameter| self.live.contains(*parameter));
            }
            op.regions().into_iter().for_each(|inner| self.sweep(kernel, inner));
        }
        let region = &mut kernel.regions[region];
        region.instructions = instructions;
        match &mut region.exit {
            Exit::Break(label, values) => self.keep_received(values, &self.results[*label]),
            Exit::Continue(label, values) => self.keep_received(values, &self.parameters[*label]),
            _ => {}
        }
    }

    fn keep_received(&self, values: &mut Values, receivers: &[Value]) {
        let mut receivers = receivers.iter();
        values.retain(|_| receivers.next().is_some_and(|&receiver| self.live.contains(receiver)));
    }
}
