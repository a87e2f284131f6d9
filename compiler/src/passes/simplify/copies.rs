//! Finds the loop parameters that never change, and the results that are one outer value on every edge.
//!
//! Inner constructs go first, so a value that passes unchanged through any nest of them is found in one walk.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::ir::{Exit, Instruction, Kernel, Label, Op, Region, Value};

#[derive(Default)]
pub(super) struct Copies {
    originals: SecondaryMap<Value, Option<Value>>,
    /// The loops that some exit continues.
    pub(super) repeating: EntitySet<Label>,
    /// The loops that have no other inside them.
    pub(super) innermost: EntitySet<Label>,
}

impl Copies {
    pub(super) fn find(kernel: &Kernel) -> Self {
        let (copies, depths, breaks, continues) = Default::default();
        let mut search = Search { kernel, copies, depths, breaks, continues, last_loop: None };
        search.region(kernel.body, 0);
        search.copies
    }

    /// The value that this one is a copy of, or itself.
    pub(super) fn original(&mut self, value: Value) -> Value {
        let Some(next) = self.originals[value] else { return value };
        let original = self.original(next);
        self.originals[value] = Some(original);
        original
    }
}

struct Search<'a> {
    kernel: &'a Kernel,
    copies: Copies,
    /// How many constructs are around each definition.
    depths: SecondaryMap<Value, u32>,
    breaks: SecondaryMap<Label, Vec<&'a [Value]>>,
    continues: SecondaryMap<Label, Vec<&'a [Value]>>,
    last_loop: Option<Label>,
}

impl Search<'_> {
    fn region(&mut self, region: Region, depth: u32) {
        let region = &self.kernel.regions[region];
        region.parameters.iter().for_each(|&parameter| self.depths[parameter] = depth);
        for Instruction { op, results } in &region.instructions {
            results.iter().for_each(|&result| self.depths[result] = depth);
            let Some(label) = op.label() else { continue };
            let loop_before = self.last_loop;
            op.regions().into_iter().for_each(|inner| self.region(inner, depth + 1));
            if let Op::Loop { initial, body, .. } = op {
                if self.last_loop.replace(label) == loop_before {
                    self.copies.innermost.insert(label);
                }
                self.parameters(label, &self.kernel.regions[*body].parameters, initial);
            }
            self.results(label, results, depth);
        }
        match &region.exit {
            Exit::Break(label, values) => self.breaks[*label].push(values),
            Exit::Continue(label, values) => {
                self.copies.repeating.insert(*label);
                self.continues[*label].push(values);
            }
            _ => {}
        }
    }

    fn parameters(&mut self, label: Label, parameters: &[Value], initial: &[Value]) {
        for (index, &parameter) in parameters.iter().enumerate() {
            let first = self.copies.original(initial[index]);
            if self.continues[label].iter().all(|edge| [parameter, first].contains(&self.copies.original(edge[index])))
            {
                self.copies.originals[parameter] = Some(first);
            }
        }
    }

    fn results(&mut self, label: Label, results: &[Value], depth: u32) {
        for (index, &result) in results.iter().enumerate() {
            let mut values = self.breaks[label].iter().map(|edge| self.copies.original(edge[index]));
            let Some(first) = values.next() else { return };
            if self.depths[first] <= depth && values.all(|value| value == first) {
                self.copies.originals[result] = Some(first);
            }
        }
    }
}
