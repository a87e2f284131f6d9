//! Splits a kernel at its barriers into *phases*, each of which all gangs run in turn.
//!
//! The constructs around barriers are the *skeleton*. Where all gangs provably go one way through it, it is copied once,
//! around the phases. Elsewhere they are *scattered*: each notes the *station* that it has got to, and the phases follow
//! each other in the order of the code, each for the gangs at its station. So gangs meet again as early as they can.
//!
//! If a gang may wait for another in a loop, that order would never end. Such a loop gives way after each round, all
//! phases repeat until no gang has, and barriers count who has arrived.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::skeleton::Skeleton;
use super::slots::{Home, Slot, Turn};
use crate::ir::{
    Binary, Builder, Compare, Exit, Instruction, Kernel, Label, Launch, Memory, Op, Region, Scalar, Scope, Value,
    Values,
};
use crate::passes::widen::shapes::{Neighbours, Shapes, Target};
use crate::passes::write::Write;

/// Enough chains to keep two units busy through a latency of four cycles.
const INTERLEAVED: u32 = 8;

/// A place in the code at which scattered gangs stand.
#[derive(Clone, Copy)]
struct Station {
    number: u64,
    /// For the place after a barrier that counts: how many gangs of each scope have arrived.
    arrivals: Option<(Slot, Scope)>,
}

/// Where an exit in the skeleton leads.
#[derive(Clone, Copy)]
enum Route {
    /// All gangs jump, to the construct of this label.
    Jump(Label),
    /// Each goes to a station, and sets the flag that repeats a loop if there is one.
    Walk(Station, Option<Slot>),
}

pub(super) struct Splitter<'a> {
    pub(super) out: Builder,
    pub(super) source: &'a Kernel,
    pub(super) shapes: &'a Shapes<'a>,
    pub(super) gangs: u32,
    /// The group's ids.
    pub(super) group: Vec<Value>,
    pub(super) turn: Turn,
    pub(super) homes: SecondaryMap<Value, Option<Home>>,
    pub(super) unread: EntitySet<Memory>,
    /// The bytes of each gang's part of a private array.
    pub(super) array_sizes: SecondaryMap<Memory, u32>,
    skeleton: Skeleton,
    is_unrolled: bool,
    routes: FxHashMap<Target, Route>,
    /// The station of the gangs that run the next phase, unless all do.
    here: Option<Station>,
    stations: u64,
    /// The number of each gang's station.
    positions: Option<Slot>,
    /// The flag that repeats all phases, if a loop can give way.
    again: Option<Slot>,
    /// Zeroed counts of arrivals, for the barriers still to come.
    counters: Vec<Slot>,
}

/// Gives the thread program that runs a tile of groups. `source` has one `Return`, and one item for each gang.
pub(super) fn split(source: &Kernel, is_unrolled: bool, may_wait: bool) -> Kernel {
    let (shapes, mut out) = (&Shapes::new(source, Neighbours::InTurn), Builder::like(source));
    let (values, labels, shared, homes, unread, array_sizes, routes) = Default::default();
    let mut splitter = Splitter {
        turn: Turn { gang: out.index(0), own: out.region, outer: out.region, values, labels, shared },
        out,
        source,
        shapes,
        gangs: source.group.expect("the gangs are a group").items(),
        group: Vec::new(),
        homes,
        unread,
        array_sizes,
        skeleton: Skeleton::find(source, shapes, may_wait),
        is_unrolled,
        routes,
        here: None,
        stations: 0,
        positions: None,
        again: None,
        counters: Vec::new(),
    };
    if !splitter.skeleton.constructs.is_empty() {
        splitter.multiply_arrays();
    }
    splitter.tile();
    splitter.drop_unread();
    splitter.out.kernel
}

impl Write for Splitter<'_> {
    fn out(&mut self) -> &mut Builder {
        &mut self.out
    }
}

impl<'a> Splitter<'a> {
    fn tile(&mut self) {
        let dimension = self.group.len() as u8;
        if dimension == self.source.dimensions {
            return self.whole_group();
        }
        let (first, end) = (self.launch(Launch::First, dimension), self.launch(Launch::End, dimension));
        self.sweep(first, end, |this, id, _| {
            this.group.push(id);
            this.tile();
            this.with(Binary::Add, id, 1)
        });
    }

    fn whole_group(&mut self) {
        let body = &self.source.regions[self.source.body].instructions;
        if self.skeleton.yielding.is_empty() {
            let rest = self.up_to_last_phase(body);
            return self.phase(rest, &|_| None);
        }
        let (start, again) = (self.new_station(), self.new_slot(Scalar::Bool, true));
        let barriers = self.source.instructions().filter(|it| matches!(it.op, Op::Barrier(_)));
        let (counters, zero) =
            (barriers.map(|_| self.new_slot(Scalar::I64, false)).collect::<Vec<_>>(), self.out.index(0));
        self.phase(&[], &|this| {
            counters.iter().for_each(|&counter| this.write(counter, this.turn.gang, zero));
            this.walk_to(start)
        });
        (self.here, self.again, self.counters) = (Some(start), Some(again), counters);
        self.repeat_while(again, |this| _ = this.up_to_last_phase(body));
    }

    fn new_station(&mut self) -> Station {
        self.stations += 1;
        Station { number: self.stations, arrivals: None }
    }

    fn positions(&mut self) -> Slot {
        let slot = self.positions.unwrap_or_else(|| self.new_slot(Scalar::I32, false));
        *self.positions.insert(slot)
    }

    fn number(&mut self, station: Station) -> Value {
        self.out.constant(Scalar::I32, station.number.into())
    }

    fn walk_to(&mut self, station: Station) -> Option<Exit> {
        let (positions, number) = (self.positions(), self.number(station));
        self.write(positions, self.turn.gang, number);
        None
    }

    /// Repeats some phases for as long as a gang sets the flag in them.
    fn repeat_while(&mut self, flag: Slot, round: impl FnOnce(&mut Self)) {
        let (any, no) = (self.out.index(0), self.out.boolean(false));
        self.repeat(&[], |this, _, stop| {
            this.write(flag, any, no);
            round(this);
            let is_set = this.read(flag, any);
            let is_done = this.out.not(is_set);
            this.when(is_done, |_| Some(stop.clone()));
            Values::new()
        });
    }

    /// Appends all phases but the last, and gives the instructions of that.
    fn up_to_last_phase(&mut self, mut rest: &'a [Instruction]) -> &'a [Instruction] {
        let ends_phase = |this: &Self, op: &Op| {
            matches!(op, Op::Barrier(_)) || op.label().is_some_and(|label| this.skeleton.constructs.contains(label))
        };
        while let Some(index) = rest.iter().position(|it| ends_phase(self, &it.op)) {
            match rest[index].op {
                Op::Barrier(scope) => self.barrier(&rest[..index], scope),
                _ => self.construct(&rest[..index], &rest[index]),
            }
            rest = &rest[index + 1..];
        }
        rest
    }

    /// Appends a region of the skeleton.
    fn region(&mut self, region: Region) {
        let region = &self.source.regions[region];
        let rest = self.up_to_last_phase(&region.instructions);
        let Some(target) = Target::of(&region.exit) else {
            return self.phase(rest, &|this| Some(region.exit.map_operands(|word| this.get(word))));
        };
        let route = self.routes[&target];
        self.phase(rest, &|this| {
            let values = this.get_all(region.exit.operands());
            this.keep(this.shapes.edges(target).receivers, &values);
            let Route::Walk(station, flag) = route else { return None };
            if let Some(flag) = flag {
                let yes = this.out.boolean(true);
                this.write(flag, this.turn.gang, yes);
            }
            this.walk_to(station)
        });
        match (route, target) {
            (Route::Jump(label), Target::Break(_)) => self.out.exit(Exit::Break(label, Values::new())),
            (Route::Jump(label), Target::Continue(_)) => self.out.exit(Exit::Continue(label, Values::new())),
            (Route::Walk(..), _) => {}
        }
    }

    /// Appends the phase before a barrier.
    fn barrier(&mut self, before: &[Instruction], scope: Scope) {
        if self.again.is_none() {
            self.phase(before, &|_| None);
            return self.out.push(Op::Barrier(scope), Values::new());
        }
        let arrivals = self.counters.pop().expect("each barrier has a counter");
        let after = Station { arrivals: Some((arrivals, scope)), ..self.new_station() };
        self.phase(before, &|this| {
            let (first, _) = this.team(scope);
            let count = this.read(arrivals, first);
            let count = this.with(Binary::Add, count, 1);
            this.write(arrivals, first, count);
            this.walk_to(after)
        });
        self.here = Some(after);
    }

    /// The first gang of the current one's scope, and how many that has. Gangs that can wait are single items.
    fn team(&mut self, scope: Scope) -> (Value, Value) {
        let group = self.source.group.expect("the gangs are a group");
        let size = u64::from(if scope == Scope::Group { self.gangs } else { group.sub_group_size });
        let (position, all) = (self.with(Binary::UnsignedRem, self.turn.gang, size), self.out.index(self.gangs.into()));
        let first = self.out.binary(Binary::Sub, self.turn.gang, position);
        let rest = self.out.binary(Binary::Sub, all, first);
        (first, self.with(Binary::UnsignedMin, rest, size))
    }

    /// Appends a construct of the skeleton, and the phase before it.
    fn construct(&mut self, before: &[Instruction], Instruction { op, results }: &Instruction) {
        let label = op.label().expect("it is a construct");
        let is_together = self.here.is_none() && !self.shapes.is_masked(label);
        let parameters = &self.source.regions[op.regions()[0]].parameters;
        results.iter().chain(parameters).for_each(|&receiver| self.house(receiver, is_together));
        let enter = |this: &mut Self| {
            if let Op::Loop { initial, .. } = op {
                let values = this.get_all(initial);
                this.keep(parameters, &values);
            }
        };
        if is_together {
            self.phase(before, &|this| {
                enter(this);
                None
            });
            return self.copy_once(label, op);
        }
        let (was_together, [first, second, end]) = (self.here.is_none(), [(); 3].map(|()| self.new_station()));
        self.routes.insert(Target::Break(label), Route::Walk(end, None));
        match *op {
            Op::If { condition, then, otherwise, .. } => {
                self.phase(before, &|this| {
                    let (condition, first, second) = (this.get(condition), this.number(first), this.number(second));
                    let (positions, number) = (this.positions(), this.out.select(condition, first, second));
                    this.write(positions, this.turn.gang, number);
                    None
                });
                self.region_at(first, then);
                self.region_at(second, otherwise);
            }
            Op::Loop { body, .. } => {
                self.phase(before, &|this| {
                    enter(this);
                    this.walk_to(first)
                });
                let again = self.again.filter(|_| self.skeleton.yielding.contains(label));
                let flag = again.unwrap_or_else(|| self.new_slot(Scalar::Bool, true));
                self.routes.insert(Target::Continue(label), Route::Walk(first, Some(flag)));
                match again {
                    Some(_) => self.region_at(first, body),
                    None => self.repeat_while(flag, |this| this.region_at(first, body)),
                }
            }
            _ if was_together => {
                self.phase(before, &|_| None);
                self.region(op.regions()[0]);
            }
            _ => {
                self.phase(before, &|this| this.walk_to(first));
                self.region_at(first, op.regions()[0]);
            }
        }
        self.here = (!(was_together && self.shapes.is_root(label))).then_some(end);
    }

    fn region_at(&mut self, station: Station, region: Region) {
        self.here = Some(station);
        self.region(region);
    }

    /// Copies a construct through which all gangs go one way.
    fn copy_once(&mut self, own: Label, op: &Op) {
        let label = self.out.new_label();
        self.routes.extend([Target::Break(own), Target::Continue(own)].map(|target| (target, Route::Jump(label))));
        let copy = |this: &mut Self, region| this.inside_new_region(|this| this.region(region)).0;
        let op = match *op {
            Op::If { condition, then, otherwise, .. } => {
                let any = self.out.index(0);
                self.turn.shared.clear();
                self.begin_turn(any, self.out.region);
                Op::If {
                    label,
                    condition: self.get(condition),
                    then: copy(self, then),
                    otherwise: copy(self, otherwise),
                }
            }
            Op::Loop { body, .. } => Op::Loop { label, initial: Values::new(), body: copy(self, body) },
            _ => Op::Block { label, body: copy(self, op.regions()[0]) },
        };
        self.out.push(op, Values::new());
    }

    fn begin_turn(&mut self, gang: Value, outer: Region) {
        (self.turn.gang, self.turn.own, self.turn.outer) = (gang, self.out.region, outer);
        self.turn.values.clear();
    }

    /// Appends each gang's turn at some instructions. `end` finishes a turn, and may leave the thread.
    fn phase(&mut self, instructions: &[Instruction], end: &dyn Fn(&mut Self) -> Option<Exit>) {
        instructions.iter().for_each(|instruction| self.house_results(instruction, self.here.is_none()));
        self.turn.shared.clear();
        let outer = self.out.region;
        let only_reads = instructions.iter().all(|it| !it.op.has_effect() && it.op.label().is_none());
        if self.is_unrolled && self.here.is_none() && only_reads && !instructions.is_empty() {
            self.interleave(instructions);
            return self.phase(&[], end);
        }
        let turn = |this: &mut Self, gang| {
            this.turn.gang = gang;
            let is_due = this.is_due();
            this.when(is_due, |this| {
                this.begin_turn(gang, outer);
                instructions.iter().for_each(|instruction| this.step(instruction));
                end(this)
            });
        };
        if self.is_unrolled {
            for gang in 0..self.gangs {
                let gang = self.out.index(gang.into());
                turn(self, gang);
            }
            return;
        }
        let (first, end) = (self.out.index(0), self.out.index(self.gangs.into()));
        self.sweep(first, end, |this, gang, _| {
            turn(this, gang);
            this.with(Binary::Add, gang, 1)
        });
    }

    /// Runs several gangs instruction by instruction, so that the processor sees their chains side by side.
    fn interleave(&mut self, instructions: &[Instruction]) {
        for first in (0..self.gangs).step_by(INTERLEAVED as usize) {
            let gangs = first..self.gangs.min(first + INTERLEAVED);
            let mut turns: Vec<_> = gangs.map(|gang| (self.out.index(gang.into()), FxHashMap::default())).collect();
            for instruction in instructions {
                for (gang, values) in &mut turns {
                    self.begin_turn(*gang, self.out.region);
                    std::mem::swap(&mut self.turn.values, values);
                    self.step(instruction);
                    std::mem::swap(&mut self.turn.values, values);
                }
            }
        }
    }

    /// Runs an instruction for the current gang, unless each of its users will.
    fn step(&mut self, instruction: &Instruction) {
        if !matches!(instruction.results[..], [result] if matches!(self.homes[result], Some(Home::Recomputed(_)))) {
            let values = self.copy(instruction);
            self.keep(&instruction.results, &values);
        }
    }

    /// Whether the current gang runs the next phase.
    fn is_due(&mut self) -> Value {
        let Some(station) = self.here else { return self.out.boolean(true) };
        let positions = self.positions();
        let position = self.read(positions, self.turn.gang);
        let is_here = self.test(Compare::Equal, position, station.number);
        let Some((arrivals, scope)) = station.arrivals else { return is_here };
        let (first, size) = self.team(scope);
        let count = self.read(arrivals, first);
        let excess = self.out.binary(Binary::UnsignedRem, count, size);
        let is_complete = self.test(Compare::Equal, excess, 0);
        self.out.binary(Binary::And, is_here, is_complete)
    }
}
