//! Builds structured control flow, and SSA values for mutable variables.
//!
//! Reads are resolved on demand, as by Braun et al. (2013). In structured code the search is short: the latest
//! assignment before the read is either in a region around it, or inside a finished construct, which then gains a
//! result. A read that would cross the top of a loop gains a parameter.

use std::ops::RangeInclusive;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::sharing::share_memories;
use crate::ir::{Builder, Exit, Label, Memory, Op, Region, Scalar, Value, Values};

/// An `If`, a `Block` or a `Loop`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Construct(u32);
entity_impl!(Construct);

/// A mutable scalar.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Variable {
    /// Tells it from the other variables.
    pub id: (u32, u32),
    /// The variables that are declared together with it.
    pub group: u32,
    pub ty: Scalar,
    /// Whether it keeps the value that it was first given.
    pub is_immutable: bool,
}

/// A moment in a region. Times order all events as the source does.
#[derive(Clone, Copy)]
struct Point {
    region: Region,
    time: u32,
}

struct ConstructData {
    label: Label,
    start: Point,
    /// The index of its instruction in the region of `start`.
    index: usize,
    end: Option<u32>,
    loop_body: Option<Region>,
    breaks: Vec<Point>,
    continues: Vec<Point>,
}

#[derive(Clone, Copy, Default)]
struct RegionStart {
    owner: Option<Construct>,
    time: u32,
}

/// How long an access needs its memory's contents to last.
enum Access {
    At(u32),
    /// Through every round of a loop that began after the declaration.
    Throughout(Construct),
    /// It may run without the declaration, as through a reference to a promoted constant.
    Always,
}

pub(super) struct Ssa {
    pub builder: Builder,
    time: u32,
    open_loops: u32,
    constructs: PrimaryMap<Construct, ConstructData>,
    regions: SecondaryMap<Region, RegionStart>,
    assignments: FxHashMap<(u32, u32), Vec<(Point, Value)>>,
    declarations: FxHashMap<u32, Vec<Point>>,
    results: FxHashMap<(Variable, Construct), Value>,
    parameters: FxHashMap<(Variable, Construct), Value>,
    /// Loop parameters in order of creation. Their edges are filled in last, when all are known.
    unfilled: Vec<(Variable, Construct)>,
    accesses: FxHashMap<Memory, Vec<Access>>,
}

impl Ssa {
    pub fn new(mut builder: Builder) -> Self {
        builder.exit(Exit::Unreachable);
        Self {
            builder,
            time: 0,
            open_loops: 0,
            constructs: PrimaryMap::new(),
            regions: SecondaryMap::new(),
            assignments: FxHashMap::default(),
            declarations: FxHashMap::default(),
            results: FxHashMap::default(),
            parameters: FxHashMap::default(),
            unfilled: Vec::new(),
            accesses: FxHashMap::default(),
        }
    }

    /// Drops the code, and keeps the memories that shapes refer to.
    pub fn restart(&mut self) {
        let old = &mut self.builder.kernel;
        let mut builder = Builder::new(old.dimensions, old.float_mode);
        builder.kernel.memories = std::mem::take(&mut old.memories);
        builder.kernel.arguments_size = old.arguments_size;
        builder.kernel.group = old.group;
        *self = Self::new(builder);
    }

    pub fn label(&self, construct: Construct) -> Label {
        self.constructs[construct].label
    }

    pub fn is_in_loop(&self) -> bool {
        self.open_loops > 0
    }

    fn now(&mut self) -> Point {
        self.time += 1;
        Point { region: self.builder.region, time: self.time }
    }

    fn open(&mut self, loop_body: Option<Region>, op: impl FnOnce(Label) -> Op) -> Construct {
        let label = self.builder.new_label();
        let index = self.builder.kernel.regions[self.builder.region].instructions.len();
        self.builder.push(op(label), Values::new());
        let start = self.now();
        let (breaks, continues) = (Vec::new(), Vec::new());
        self.constructs.push(ConstructData { label, start, index, end: None, loop_body, breaks, continues })
    }

    /// Opens an `If`, whose two regions must each be entered.
    pub fn open_if(&mut self, condition: Value) -> (Construct, [Region; 2]) {
        let [then, otherwise] = [self.builder.new_region(), self.builder.new_region()];
        (self.open(None, |label| Op::If { label, condition, then, otherwise }), [then, otherwise])
    }

    pub fn open_block(&mut self) -> Construct {
        let body = self.builder.new_region();
        let construct = self.open(None, |label| Op::Block { label, body });
        self.enter(construct, body);
        construct
    }

    pub fn open_loop(&mut self) -> Construct {
        let body = self.builder.new_region();
        let construct = self.open(Some(body), |label| Op::Loop { label, initial: Values::new(), body });
        self.open_loops += 1;
        self.enter(construct, body);
        construct
    }

    pub fn enter(&mut self, construct: Construct, region: Region) {
        self.builder.region = region;
        self.regions[region] = RegionStart { owner: Some(construct), time: self.now().time };
    }

    /// Goes on after a construct, and says whether control can get there.
    pub fn close(&mut self, construct: Construct) -> bool {
        let end = self.now().time;
        let data = &mut self.constructs[construct];
        data.end = Some(end);
        self.open_loops -= u32::from(data.loop_body.is_some());
        self.builder.region = data.start.region;
        !data.breaks.is_empty()
    }

    pub fn break_to(&mut self, construct: Construct) {
        let point = self.now();
        self.constructs[construct].breaks.push(point);
        self.builder.exit(Exit::Break(self.constructs[construct].label, Values::new()));
    }

    pub fn continue_at(&mut self, construct: Construct) {
        let point = self.now();
        self.constructs[construct].continues.push(point);
        self.builder.exit(Exit::Continue(self.constructs[construct].label, Values::new()));
    }

    /// Makes a group's variables zero, so that no loop carries their earlier values.
    pub fn declare(&mut self, group: u32) {
        let point = self.now();
        self.declarations.entry(group).or_default().push(point);
    }

    /// Notes an access to the memory that holds part of a group.
    pub fn touch(&mut self, group: u32, memory: Memory) {
        let Point { mut region, time } = self.now();
        let declared_in = self.declarations.get(&group).and_then(|all| all.last()).map(|point| point.region);
        let mut access = Access::At(time);
        while Some(region) != declared_in {
            let Some(construct) = self.regions[region].owner else {
                access = Access::Always;
                break;
            };
            if self.constructs[construct].loop_body.is_some() {
                access = Access::Throughout(construct);
            }
            region = self.constructs[construct].start.region;
        }
        self.accesses.entry(memory).or_default().push(access);
    }

    fn lifetime(&self, accesses: &[Access]) -> RangeInclusive<u32> {
        let spans = accesses.iter().map(|access| match *access {
            Access::At(time) => (time, time),
            Access::Throughout(construct) => {
                let ConstructData { start, end, .. } = self.constructs[construct];
                (start.time, end.unwrap_or(u32::MAX))
            }
            Access::Always => (0, u32::MAX),
        });
        let (first, last) = spans.fold((u32::MAX, 0), |(first, last), (start, end)| (first.min(start), last.max(end)));
        first..=last
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        let point = self.now();
        self.assignments.entry(variable.id).or_default().push((point, value));
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        let point = self.now();
        self.value_at(variable, point)
    }

    /// The latest assignment or declaration before a time.
    fn latest(&self, variable: Variable, time: u32) -> Option<(Point, Option<Value>)> {
        let assignments = self.assignments.get(&variable.id).map_or(&[][..], Vec::as_slice);
        let declarations = self.declarations.get(&variable.group).map_or(&[][..], Vec::as_slice);
        let assigned = assignments[..assignments.partition_point(|(at, _)| at.time < time)].last();
        let declared = declarations[..declarations.partition_point(|at| at.time < time)].last();
        let events = assigned.map(|&(at, value)| (at, Some(value))).into_iter().chain(declared.map(|&at| (at, None)));
        events.max_by_key(|(at, _)| at.time)
    }

    fn value_at(&mut self, variable: Variable, mut point: Point) -> Value {
        loop {
            let start = self.regions[point.region];
            let latest = self.latest(variable, point.time);
            if let Some((at, value)) = latest.filter(|(at, _)| at.time > start.time) {
                return match self.child_holding(point.region, at.region) {
                    Some(construct) => self.result(variable, construct),
                    None => value.unwrap_or_else(|| self.builder.constant(variable.ty, 0)),
                };
            }
            let Some(construct) = start.owner else { return self.builder.constant(variable.ty, 0) };
            let data = &self.constructs[construct];
            let may_change = match data.end {
                Some(end) => self.latest(variable, end).is_some_and(|(at, _)| at.time > start.time),
                None => !(variable.is_immutable && latest.is_some()),
            };
            if let Some(body) = data.loop_body.filter(|_| may_change) {
                return self.parameter(variable, construct, body);
            }
            point = data.start;
        }
    }

    /// The construct directly in `outer` that `inner` lies in, unless they are the same region.
    fn child_holding(&self, outer: Region, mut inner: Region) -> Option<Construct> {
        let mut child = None;
        while inner != outer {
            child = self.regions[inner].owner;
            inner = self.constructs[child?].start.region;
        }
        child
    }

    fn result(&mut self, variable: Variable, construct: Construct) -> Value {
        if let Some(&known) = self.results.get(&(variable, construct)) {
            return known;
        }
        let breaks = self.constructs[construct].breaks.clone();
        let values: Values = breaks.iter().map(|&point| self.value_at(variable, point)).collect();
        let result = match values.first() {
            Some(&first) if self.builder.kernel.constant(first).is_some() && values.iter().all(|&it| it == first) => {
                first
            }
            _ => {
                std::iter::zip(breaks, values).for_each(|(point, value)| self.pass_along(point, value));
                let result = self.builder.new_value(variable.ty);
                let ConstructData { start, index, .. } = self.constructs[construct];
                self.builder.kernel.regions[start.region].instructions[index].results.push(result);
                result
            }
        };
        self.results.insert((variable, construct), result);
        result
    }

    fn parameter(&mut self, variable: Variable, construct: Construct, body: Region) -> Value {
        *self.parameters.entry((variable, construct)).or_insert_with(|| {
            let parameter = self.builder.new_value(variable.ty);
            self.builder.kernel.regions[body].parameters.push(parameter);
            self.unfilled.push((variable, construct));
            parameter
        })
    }

    fn pass_along(&mut self, exit: Point, value: Value) {
        if let Exit::Break(_, values) | Exit::Continue(_, values) = &mut self.builder.kernel.regions[exit.region].exit {
            values.push(value);
        }
    }

    pub fn finish(mut self) -> Builder {
        let mut next = 0;
        while let Some(&(variable, construct)) = self.unfilled.get(next) {
            next += 1;
            let ConstructData { start, index, .. } = self.constructs[construct];
            let first = self.value_at(variable, start);
            if let Op::Loop { initial, .. } = &mut self.builder.kernel.regions[start.region].instructions[index].op {
                initial.push(first);
            }
            for point in self.constructs[construct].continues.clone() {
                let value = self.value_at(variable, point);
                self.pass_along(point, value);
            }
        }
        let lifetimes = self.accesses.iter().map(|(&memory, accesses)| (memory, self.lifetime(accesses))).collect();
        share_memories(&mut self.builder.kernel, lifetimes);
        self.builder
    }
}
