//! Makes sure that all items of a group or a sub-group reach each of its collectives together, and that none waits for
//! ever on one that has panicked.
//!
//! A branch matters if a collective lies between it and the place where its paths are sure to meet. Where its items are
//! not known to agree, they vote, and panic if they differ. Code that has no such collective of its own is first run to
//! its end, and the vote is on which way each item left it. So a divergent branch that merely *could* jump is no error.

mod analysis;
mod outline;
mod proof;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use self::analysis::{Analysis, Split};
use self::outline::{Collective, Destination, Outline, Outlines};
use super::messages::Messages;
use crate::Location;
use crate::ir::{Binary, Builder, Compare, Exit, Instruction, Label, Op, Region, Report, Scalar, Scope, Value, Values};

/// A loop that waits on other items asks once in this many rounds whether one has panicked.
const ROUNDS_BETWEEN_POLLS: u128 = 256;

/// Divergence that is certain: the collective's place, and what is wrong.
type Refusal = (Location, String);

pub(super) fn converge(
    builder: &mut Builder,
    messages: &mut Messages,
    locate: &dyn Fn(Label) -> Location,
) -> Result<(), Refusal> {
    let communicates =
        |op: &Op| matches!(op, Op::Barrier(_) | Op::Count(_) | Op::Ballot(_) | Op::Shuffle { .. } | Op::Atomic(_));
    if !builder.kernel.instructions().any(|instruction| communicates(&instruction.op)) {
        return Ok(());
    }
    let kernel = &builder.kernel;
    let analysis = Analysis::new(kernel);
    let definitions = kernel.instructions().filter_map(|it| Some((*it.results.first()?, it.op.clone()))).collect();
    let body = kernel.body;
    let mut guard =
        Guard { builder, messages, locate, analysis, definitions, outlines: Outlines::default(), around: Vec::new() };
    guard.region(body, None, true)?;
    guard.add_polls();
    Ok(())
}

/// A region around the instruction at hand.
struct Enclosing {
    /// The construct that owns it, unless it is the kernel's body.
    label: Option<Label>,
    /// All of it, if it is a loop's body.
    repeated: Option<Outline>,
    /// What follows in it.
    rest: Outline,
}

struct Guard<'a> {
    builder: &'a mut Builder,
    messages: &'a mut Messages,
    locate: &'a dyn Fn(Label) -> Location,
    analysis: Analysis,
    definitions: FxHashMap<Value, Op>,
    outlines: Outlines,
    around: Vec<Enclosing>,
}

impl Guard<'_> {
    /// `is_certain` says that the first group is sure to get here.
    fn region(&mut self, region: Region, owner: Option<&Op>, mut is_certain: bool) -> Result<(), Refusal> {
        let data = &mut self.builder.kernel.regions[region];
        let (instructions, exit) = (std::mem::take(&mut data.instructions), data.exit.clone());
        let outlines = self.outlines.each(&self.builder.kernel, &instructions, &exit);
        let mut suffixes = vec![Outline::default(); outlines.len() + 1];
        for (index, outline) in outlines.iter().enumerate().rev() {
            suffixes[index] = outline.clone().then(&suffixes[index + 1]);
        }
        let repeated = matches!(owner, Some(Op::Loop { .. })).then(|| suffixes[0].clone());
        self.around.push(Enclosing { label: owner.and_then(Op::label), repeated, rest: Outline::default() });

        let mut pending = instructions.into_iter().enumerate();
        while let Some((index, mut instruction)) = pending.next() {
            self.builder.region = region;
            let outline = &outlines[index];
            let Some(label) = instruction.op.label() else {
                self.builder.push(instruction.op, instruction.results);
                continue;
            };
            self.around.last_mut().expect("it was pushed").rest = suffixes[index + 1].clone();
            let passed = self.passed_by(outline).filter(|it| !self.analysis.splits[label].fact.is_uniform_in(it.scope));
            match passed {
                Some(collective) if suffixes[index].scope() < Some(collective.scope) => {
                    let rest =
                        std::iter::once(instruction).chain(pending.map(|(_, instruction)| instruction)).collect();
                    self.funnel(rest, Some(exit), &outlines[index..], collective)?;
                    break;
                }
                Some(collective) if outline.scope() < Some(collective.scope) => {
                    self.refuse_certain_escape(&instruction.op, collective, is_certain)?;
                    self.funnel(vec![instruction], None, &outlines[index..=index], collective)?;
                }
                _ => {
                    if let (Op::If { condition, .. }, Some(collective)) = (&mut instruction.op, outline.collective)
                        && !self.analysis.facts[*condition].is_uniform_in(collective.scope)
                    {
                        self.refuse_if_certain(*condition, label, collective, is_certain)?;
                        *condition = self.vote(*condition, Some(label), collective);
                    }
                    let op = instruction.op.clone();
                    self.builder.push(instruction.op, instruction.results);
                    for inner in op.regions().into_iter().filter(|_| outline.collective.is_some()) {
                        self.region(inner, Some(&op), is_certain && !matches!(op, Op::If { .. }))?;
                    }
                }
            }
            is_certain &= outline.escapes.is_empty();
        }
        self.around.pop();
        Ok(())
    }

    /// The widest collective that items could miss or repeat, between leaving this code and meeting the others again.
    fn passed_by(&self, outline: &Outline) -> Option<Collective> {
        let mut span = Outline { collective: None, escapes: outline.escapes.clone() };
        for Enclosing { label, repeated, rest } in self.around.iter().rev() {
            if span.escapes.is_empty() {
                break;
            }
            span = span.then(rest);
            if let Some(whole) = repeated
                && span.escapes.iter().any(|&escape| Some(escape) != label.map(Destination::Continue))
            {
                span = span.then(whole);
            }
            span.escapes.retain(|escape| escape.label() != *label);
        }
        span.collective
    }

    /// Appends code inside a block that all its exits leave, and then a vote on each way that they would have gone. With
    /// an `exit`, the code is the rest of its region. Without, it is one construct.
    fn funnel(
        &mut self,
        mut code: Vec<Instruction>,
        exit: Option<Exit>,
        outlines: &[Outline],
        collective: Collective,
    ) -> Result<(), Refusal> {
        let (outer, label, body) = (self.builder.region, self.builder.new_label(), self.builder.new_region());
        let all = outlines.iter().fold(Outline::default(), Outline::then);
        let escaping = std::iter::zip(&code, outlines).filter(|(_, outline)| !outline.escapes.is_empty());
        let split = escaping
            .filter_map(|(it, _)| it.op.label())
            .fold(Split::default(), |all, it| all.join(self.analysis.splits[it]));

        // The block's results are the way out, the construct's own results, and the values of each way.
        let mut results: Values = smallvec![self.builder.new_value(Scalar::I32)];
        let ends_region = exit.is_some();
        let own_results = if ends_region { Values::new() } else { code[0].results.clone() };
        results.extend(own_results.iter().copied());
        let fresh: Values = own_results.iter().map(|&it| self.like(it)).collect();
        if !ends_region {
            code[0].results = fresh.clone();
        }
        self.builder.kernel.regions[body].instructions = code;
        self.builder.kernel.regions[body].exit = exit.unwrap_or(Exit::Break(label, fresh));
        let regions = self.regions_in(body);
        let mut ways = vec![(Destination::Break(label), 1..results.len())];
        for &destination in &all.escapes {
            let mut exits = regions.iter().map(|&region| &self.builder.kernel.regions[region].exit);
            let carried =
                exits.find(|exit| Destination::of(exit) == Some(destination)).map(|exit| exit.operands().to_vec());
            let start = results.len();
            results.extend(carried.into_iter().flatten().map(|value| self.like(value)));
            ways.push((destination, start..results.len()));
        }
        for region in regions {
            let exit = self.builder.kernel.regions[region].exit.clone();
            let Some(way) = ways.iter().position(|(destination, _)| Destination::of(&exit) == Some(*destination))
            else {
                continue;
            };
            let mut values: Values =
                results.iter().map(|&it| self.builder.constant(self.builder.kernel.type_of(it), 0)).collect();
            values[0] = self.builder.constant(Scalar::I32, way as u128);
            values[ways[way].1.clone()].copy_from_slice(exit.operands());
            self.builder.kernel.regions[region].exit = Exit::Break(label, values);
        }

        let block = Op::Block { label, body };
        self.builder.push(block.clone(), results.clone());
        if all.collective.is_some() {
            self.region(body, Some(&block), false)?;
            self.builder.region = outer;
        }
        for (way, (destination, slots)) in ways.iter().enumerate().skip(1) {
            let exit = destination.exit(results[slots.clone()].into());
            if ends_region && way + 1 == ways.len() {
                self.builder.exit(exit);
                break;
            }
            let way = self.builder.constant(Scalar::I32, way as u128);
            let went = self.builder.compare(Compare::Equal, results[0], way);
            let went = self.vote(went, split.culprit, collective);
            self.exit_if(went, exit);
        }
        Ok(())
    }

    /// A region and all inside it, whose outlines are forgotten.
    fn regions_in(&mut self, outermost: Region) -> Vec<Region> {
        let mut regions = vec![outermost];
        for index in 0.. {
            let Some(&region) = regions.get(index) else { break };
            for Instruction { op, .. } in &self.builder.kernel.regions[region].instructions {
                regions.extend(op.regions());
                op.label().into_iter().for_each(|label| self.outlines.forget(label));
            }
        }
        regions
    }

    fn like(&mut self, value: Value) -> Value {
        self.builder.new_value(self.builder.kernel.type_of(value))
    }

    fn exit_if(&mut self, condition: Value, exit: Exit) {
        let (label, then, otherwise) = (self.builder.new_label(), self.builder.new_region(), self.builder.new_region());
        self.builder.kernel.regions[then].exit = exit;
        self.builder.kernel.regions[otherwise].exit = Exit::Break(label, Values::new());
        self.builder.push(Op::If { label, condition, then, otherwise }, Values::new());
    }

    /// Gives a condition that the collective's items agree on, or panics.
    fn vote(&mut self, condition: Value, culprit: Option<Label>, collective: Collective) -> Value {
        let (location, text) = self.complaint(culprit, collective);
        let report = Report { site: self.messages.add(location, text), words: Values::new() };
        let ir = &mut *self.builder;
        ir.push(Op::At(collective.site), Values::new());
        let (votes, all) = if collective.scope == Scope::SubGroup {
            let yes = ir.boolean(true);
            (ir.define(Op::Ballot(condition), Scalar::I64), ir.define(Op::Ballot(yes), Scalar::I64))
        } else {
            let items = ir.kernel.group.map_or(1, |group| group.items());
            (ir.define(Op::Count(condition), Scalar::I32), ir.constant(Scalar::I32, items.into()))
        };
        let zero = ir.constant(ir.kernel.type_of(votes), 0);
        let (none_did, all_did) = (ir.compare(Compare::Equal, votes, zero), ir.compare(Compare::Equal, votes, all));
        let agree = ir.binary(Binary::Or, none_did, all_did);
        ir.assert(agree, report);
        all_did
    }

    fn complaint(&self, culprit: Option<Label>, Collective { scope, site }: Collective) -> Refusal {
        let scope = if scope == Scope::SubGroup { "sub-group" } else { "group" };
        let blame = culprit.map(|label| format!(": they disagree on the condition at {}", (self.locate)(label)));
        let text = format!(
            "not all items of the {scope} reach this barrier or {scope} operation{}",
            blame.unwrap_or_default()
        );
        (self.messages.location(site).clone(), text)
    }

    fn refuse_if_certain(
        &self,
        condition: Value,
        branch: Label,
        collective: Collective,
        is_certain: bool,
    ) -> Result<(), Refusal> {
        let is_proved =
            is_certain && proof::disagree(&self.builder.kernel, &self.definitions, condition, collective.scope);
        if is_proved { Err(self.complaint(Some(branch), collective)) } else { Ok(()) }
    }

    /// Refuses an `If` of which one arm always escapes and the other never does, if its items are sure to disagree.
    fn refuse_certain_escape(&mut self, op: &Op, collective: Collective, is_certain: bool) -> Result<(), Refusal> {
        let &Op::If { label, condition, then, otherwise } = op else { return Ok(()) };
        let [then, otherwise] = [then, otherwise].map(|arm| self.outlines.region(&self.builder.kernel, arm).escapes);
        let stays = |escapes: &[Destination]| escapes.contains(&Destination::Break(label));
        let is_clear = then.len() == 1 && otherwise.len() == 1 && stays(&then) != stays(&otherwise);
        self.refuse_if_certain(condition, label, collective, is_certain && is_clear)
    }

    /// Has each loop whose end depends on other items stop once one has panicked.
    fn add_polls(&mut self) {
        let mut counters = FxHashMap::default();
        for region in self.builder.kernel.reachable_regions().collect::<Vec<_>>() {
            for index in 0..self.builder.kernel.regions[region].instructions.len() {
                let &Op::Loop { label, body, .. } = &self.builder.kernel.regions[region].instructions[index].op else {
                    continue;
                };
                if self.analysis.splits[label].fact.is_communicated {
                    let (zero, rounds) = (self.builder.constant(Scalar::I32, 0), self.builder.new_value(Scalar::I32));
                    if let Op::Loop { initial, .. } = &mut self.builder.kernel.regions[region].instructions[index].op {
                        initial.push(zero);
                    }
                    self.builder.kernel.regions[body].parameters.push(rounds);
                    counters.insert(label, self.poll(body, rounds));
                }
            }
            if let Exit::Continue(label, values) = &mut self.builder.kernel.regions[region].exit {
                values.extend(counters.get(label).copied());
            }
        }
    }

    /// Starts a loop's body with a poll, and gives the next count of rounds.
    fn poll(&mut self, body: Region, rounds: Value) -> Value {
        let rest = std::mem::take(&mut self.builder.kernel.regions[body].instructions);
        let ir = &mut *self.builder;
        ir.region = body;
        let [zero, one, mask] = [0, 1, ROUNDS_BETWEEN_POLLS - 1].map(|number| ir.constant(Scalar::I32, number));
        let next = ir.binary(Binary::Add, rounds, one);
        let phase = ir.binary(Binary::And, next, mask);
        let condition = ir.compare(Compare::Equal, phase, zero);
        let (label, then, otherwise) = (ir.new_label(), ir.new_region(), ir.new_region());
        [then, otherwise].into_iter().for_each(|arm| ir.kernel.regions[arm].exit = Exit::Break(label, Values::new()));
        ir.push(Op::If { label, condition, then, otherwise }, Values::new());
        ir.kernel.regions[body].instructions.extend(rest);
        ir.region = then;
        let has_failed = ir.define(Op::HasFailed, Scalar::Bool);
        self.exit_if(has_failed, Exit::Return);
        next
    }
}
