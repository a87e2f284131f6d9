//! Makes random kernels with barriers, collectives and atomics, whose results do not depend on the order of items.

use falx_compiler::ir::{
    AtomicOp, Binary, Cast, Compare, Exit, Label, Memory, Op, Ordering, Scalar, Scope, Space, Value,
};
use fastrand::Rng;

use crate::launch::Data;
use crate::random::{Author, Case, begin};
use crate::sketch::{Sketch, break_with, continue_with};

const SIZES: [[u32; 3]; 14] = [
    [1, 1, 1],
    [1, 1, 5],
    [1, 1, 16],
    [1, 1, 33],
    [1, 1, 64],
    [1, 1, 100],
    [1, 1, 256],
    [1, 1, 1024],
    [1, 7, 9],
    [1, 8, 8],
    [1, 3, 32],
    [1, 20, 1],
    [2, 3, 5],
    [2, 2, 16],
];
const MAX_DEPTH: usize = 3;
const RELAXED: (Ordering, Scope) = (Ordering::Relaxed, Scope::Device);

/// Each has four cells of its own, since only like operations commute.
const OPS: [AtomicOp; 9] = {
    use AtomicOp::*;
    [Add, Sub, And, Or, Xor, SignedMin, UnsignedMin, SignedMax, UnsignedMax]
};
/// The cells after those: a counter of tickets, a sum over the tickets, a product, a lock, and what the lock guards.
const TICKETS: u64 = 4 * OPS.len() as u64;
const CELLS: u64 = TICKETS + 5;

struct Team {
    author: Author,
    items: u32,
    sub_group_size: u32,
    has_sub_groups: bool,
    may_lock: bool,
    index: Value,
    /// Values that are the same throughout a scope.
    uniform: Vec<(Value, Scope)>,
    /// Constructs that all items of a scope are in together, and their results.
    enclosing: Vec<(Label, Vec<Scalar>, Scope)>,
    tile: Memory,
    /// `I32` cells in a buffer and in local memory, and a float in a buffer.
    cells: [Memory; 2],
    sum: Memory,
    /// The number of the only item that may panic.
    doomed: Option<u128>,
}

/// A lock would hang where the items of a sub-group run in step.
pub fn case(seed: u64, sub_group_size: u32, allows_locks: bool) -> Case {
    let mut rng = Rng::with_seed(seed);
    let size = Author::pick(&mut rng, &SIZES);
    let (items, dimensions) =
        (size.iter().product::<u32>(), 3 - size[..2].iter().take_while(|&&it| it == 1).count() as u8);
    let mut range = size.map(u64::from);
    range[3 - rng.usize(1..=dimensions.into())] *= if items > 256 { 1 } else { rng.u64(1..4) };
    let (s, mut author, mut buffers) = begin(rng, dimensions, range);
    let mut s = s.in_groups(size, sub_group_size);
    (author.may_panic, author.may_return) = (false, false);
    buffers.extend([
        Data::new(Scalar::I32, (0..CELLS).map(|cell| if cell == TICKETS + 3 { 0 } else { 0x5555 })),
        Data::new(Scalar::F32, [0]),
    ]);
    let (cells, sum) = (s.slice(Scalar::I32, true).memory, s.slice(Scalar::F32, true).memory);
    let [tile, local_cells] = [8 * items, 4 * CELLS as u32].map(|size| s.new_memory(Space::Local { size }, 8));
    let [index, group, id] =
        [Op::LocalIndex, Op::GroupId(0), Op::LocalId(dimensions - 1)].map(|op| s.define(op, Scalar::I64));
    author.visible.extend([index, group, id]);
    let uniform =
        vec![(group, Scope::Group), (s.with(Binary::UnsignedDiv, index, sub_group_size.into()), Scope::SubGroup)];
    let (has_sub_groups, may_lock) = (author.one_in(2), items <= 100 && author.one_in(4) && allows_locks);
    let doomed = author.one_in(6).then(|| author.rng.u64(..range.iter().product::<u64>()).into());
    let cells = [cells, local_cells];
    let mut team = Team {
        author,
        items,
        sub_group_size,
        has_sub_groups,
        may_lock,
        index,
        uniform,
        enclosing: Vec::new(),
        tile,
        cells,
        sum,
        doomed,
    };

    team.each_local_cell(&mut s, |s, offset| {
        let zero = s.constant(Scalar::I32, 0);
        s.store(local_cells, offset, zero);
    });
    s.barrier(Scope::Group);
    while team.author.statements_left > 0 {
        team.statement(&mut s, Scope::Group);
    }
    s.barrier(Scope::Group);
    team.each_local_cell(&mut s, |s, offset| {
        let cell = s.load(local_cells, offset, Scalar::I32);
        team.author.observe(s, cell);
    });
    let condition = team.author.condition(&mut s);
    s.when(condition, |_, _| Exit::Return);
    team.author.observe_array(&mut s);
    Case { kernel: s.finish(), range, buffers }
}

impl Team {
    /// The items share out the cells' offsets.
    fn each_local_cell(&self, s: &mut Sketch, visit: impl FnOnce(&mut Sketch, Value)) {
        s.repeat(&[self.index], &[], |s, label, cell| {
            let is_past = s.test(Compare::UnsignedLess, cell[0], CELLS.into());
            let is_past = s.not(is_past);
            s.when(is_past, |_, _| break_with(label, &[]));
            let offset = s.with(Binary::Mul, cell[0], 4);
            visit(s, offset);
            continue_with(label, &[s.with(Binary::Add, cell[0], self.items.into())])
        });
    }

    fn reveal(&mut self, s: &mut Sketch, value: Value) {
        self.author.visible.push(value);
        self.author.observe(s, value);
    }

    /// A number below four that is the same throughout a scope.
    fn agreed(&mut self, s: &mut Sketch, scope: Scope) -> Value {
        let fitting: Vec<_> = self.uniform.iter().filter(|it| it.1 >= scope).collect();
        let value = Author::pick(&mut self.author.rng, &fitting).0;
        let value = s.resize(value, false, Scalar::I64);
        let value = s.with(Binary::Add, value, self.author.rng.u128(..4));
        s.with(Binary::And, value, 3)
    }

    /// A statement that all items of `together` reach.
    fn statement(&mut self, s: &mut Sketch, together: Scope) {
        self.author.statements_left = self.author.statements_left.saturating_sub(1);
        let scope = if self.has_sub_groups && self.author.one_in(3) { Scope::SubGroup } else { together };
        let may_nest = self.enclosing.len() < MAX_DEPTH;
        match self.author.rng.u8(..14) {
            0 | 1 if may_nest => self.branch(s, scope),
            2 | 3 if may_nest => self.repeat(s, scope),
            4 | 5 => self.exchange(s, scope, together),
            6 | 7 => self.collective(s, scope),
            8 | 9 => {
                let condition = if self.author.one_in(2) { s.boolean(true) } else { self.author.condition(s) };
                let known = self.author.visible.len();
                s.when(condition, |s, label| {
                    self.atomic(s);
                    break_with(label, &[])
                });
                self.author.visible.truncate(known);
            }
            10 if let Some(doomed) = self.doomed => {
                let word = self.author.value(s, Scalar::I64);
                let (holds, report) = (s.test(Compare::NotEqual, self.author.number, doomed), s.report(&[word]));
                s.assert(holds, report);
            }
            _ => self.author.statement(s),
        }
    }

    fn branch(&mut self, s: &mut Sketch, scope: Scope) {
        let (number, results) = (self.agreed(s, scope), self.author.some_types());
        let condition = s.test(Compare::UnsignedLess, number, 2);
        let values = s.branch(condition, &results, |s, label, _| {
            self.region(s, (label, results.clone(), scope), &|this, s| {
                break_with(label, &this.author.values(s, &results))
            })
        });
        values.into_iter().for_each(|value| self.reveal(s, value));
    }

    fn repeat(&mut self, s: &mut Sketch, scope: Scope) {
        let (limit, types) = (self.agreed(s, scope), self.author.some_types());
        let initial = [vec![s.index(0)], self.author.values(s, &types)].concat();
        let outside = (self.author.visible.len(), self.uniform.len());
        let values = s.repeat(&initial, &types, |s, label, parameters| {
            self.author.visible.extend(parameters);
            self.uniform.push((parameters[0], scope));
            let (is_done, next) =
                (s.compare(Compare::UnsignedLess, limit, parameters[0]), s.with(Binary::Add, parameters[0], 1));
            s.when(is_done, |_, _| break_with(label, &parameters[1..]));
            self.region(s, (label, types.clone(), scope), &|this, s| {
                continue_with(label, &[vec![next], this.author.values(s, &types)].concat())
            })
        });
        self.author.visible.truncate(outside.0);
        self.uniform.truncate(outside.1);
        values.into_iter().for_each(|value| self.reveal(s, value));
    }

    /// Collectives, then maybe an exit that all take, and last one that only some take to where all are going.
    fn region(
        &mut self,
        s: &mut Sketch,
        own: (Label, Vec<Scalar>, Scope),
        end: &dyn Fn(&mut Self, &mut Sketch) -> Exit,
    ) -> Exit {
        let (outside, scope) = ((self.author.visible.len(), self.uniform.len()), own.2);
        self.enclosing.push(own);
        for _ in 0..self.author.rng.u8(1..4) {
            self.statement(s, scope);
        }
        if self.author.one_in(3) {
            let reachable: Vec<_> = self.enclosing.iter().filter(|it| it.2 == scope).cloned().collect();
            let ((label, results, _), number) = (Author::pick(&mut self.author.rng, &reachable), self.agreed(s, scope));
            let condition = s.test(Compare::Equal, number, 0);
            s.when(condition, |s, _| break_with(label, &self.author.values(s, &results)));
        }
        if self.author.one_in(3) {
            let condition = self.author.condition(s);
            s.when(condition, |s, _| end(self, s));
            self.author.statement(s);
        }
        let exit = end(self, s);
        self.enclosing.pop();
        self.author.visible.truncate(outside.0);
        self.uniform.truncate(outside.1);
        exit
    }

    /// The first local index of the item's scope, and the scope's true size.
    fn extent(&self, s: &mut Sketch, scope: Scope) -> (Value, Value) {
        let items = s.index(self.items.into());
        if scope == Scope::Group {
            return (s.index(0), items);
        }
        let first = s.with(Binary::And, self.index, !u128::from(self.sub_group_size - 1));
        let rest = s.binary(Binary::Sub, items, first);
        (first, s.with(Binary::UnsignedMin, rest, self.sub_group_size.into()))
    }

    /// A position in the item's scope, and whether it is the same for all.
    fn partner(&mut self, s: &mut Sketch, scope: Scope) -> (Value, bool) {
        let ((first, size), kind) = (self.extent(s, scope), self.author.rng.u8(..4));
        let own = s.binary(Binary::Sub, self.index, first);
        let position = match kind {
            0 => self.agreed(s, scope),
            1 => s.with(Binary::Xor, own, 1 << self.author.rng.u8(..5)),
            2 => s.with(Binary::Add, own, self.author.rng.u128(..20)),
            _ => self.author.small(s, 63),
        };
        (s.binary(Binary::UnsignedRem, position, size), kind == 0)
    }

    /// Passes a value through local memory, and has some items change theirs.
    fn exchange(&mut self, s: &mut Sketch, scope: Scope, together: Scope) {
        let (value, own) = (self.author.value(s, Scalar::I64), s.with(Binary::Mul, self.index, 8));
        s.store(self.tile, own, value);
        let (condition, changed) = (self.author.condition(s), s.with(Binary::Add, value, 3));
        s.when(condition, |s, label| {
            s.store(self.tile, own, changed);
            break_with(label, &[])
        });
        s.barrier(scope);
        let ((first, _), (position, is_uniform)) = (self.extent(s, scope), self.partner(s, scope));
        let other = s.binary(Binary::Add, first, position);
        let offset = s.with(Binary::Mul, other, 8);
        let received = s.load(self.tile, offset, Scalar::I64);
        s.barrier(together);
        self.uniform.extend(is_uniform.then_some((received, scope)));
        self.reveal(s, received);
    }

    fn collective(&mut self, s: &mut Sketch, scope: Scope) {
        let (condition, ty) =
            (self.author.condition(s), Author::pick(&mut self.author.rng, &[Scalar::I32, Scalar::I64]));
        let (result, is_uniform) = if scope == Scope::Group {
            (s.define(Op::Count(condition), Scalar::I32), true)
        } else if self.author.one_in(3) {
            (s.define(Op::Ballot(condition), Scalar::I64), true)
        } else {
            let (value, (position, is_uniform)) = (self.author.value(s, ty), self.partner(s, scope));
            let lane = s.cast(Cast::Truncate, position, Scalar::I32);
            (s.define(Op::Shuffle { value, lane }, ty), is_uniform)
        };
        self.uniform.extend(is_uniform.then_some((result, scope)));
        self.reveal(s, result);
    }

    fn atomic(&mut self, s: &mut Sketch) {
        let memory = Author::pick(&mut self.author.rng, &self.cells);
        let [tickets, total, product, lock, guarded] =
            [0, 1, 2, 3, 4].map(|cell| (memory, s.index(TICKETS + cell), Scalar::I32));
        let (value, [zero, one]) =
            (self.author.value(s, Scalar::I32), [0, 1].map(|bits| s.constant(Scalar::I32, bits)));
        match self.author.rng.u8(..8) {
            // The tickets are all different, or their squares would have another sum.
            0 | 1 => {
                let ticket = s.atomic(AtomicOp::Add, tickets, &[one], RELAXED);
                let square = s.binary(Binary::Mul, ticket, ticket);
                s.atomic(AtomicOp::Add, total, &[square], RELAXED);
            }
            2 => {
                let (factor, first) = (s.with(Binary::Or, value, 1), s.atomic(AtomicOp::Load, product, &[], RELAXED));
                s.repeat(&[first], &[], |s, label, old| {
                    let odd = s.with(Binary::Or, old[0], 1);
                    let new = s.binary(Binary::Mul, odd, factor);
                    let found = s.atomic(AtomicOp::CompareExchange, product, &[old[0], new], RELAXED);
                    let succeeded = s.compare(Compare::Equal, found, old[0]);
                    s.when(succeeded, |_, _| break_with(label, &[]));
                    continue_with(label, &[found])
                });
            }
            3 => {
                let (small, place) = (self.author.small(s, 7), (self.sum, s.index(0), Scalar::F32));
                let term = s.cast(Cast::UnsignedToFloat, small, Scalar::F32);
                s.atomic(AtomicOp::FloatAdd, place, &[term], RELAXED);
            }
            4 | 5 if self.may_lock => {
                s.repeat(&[], &[], |s, label, _| {
                    let held =
                        s.atomic(AtomicOp::CompareExchange, lock, &[zero, one], (Ordering::Acquire, Scope::Device));
                    let is_taken = s.test(Compare::Equal, held, 0);
                    s.when(is_taken, |_, _| break_with(label, &[]));
                    continue_with(label, &[])
                });
                let offset = s.with(Binary::Mul, guarded.1, 4);
                let before = s.load(memory, offset, Scalar::I32);
                let after = s.binary(Binary::Add, before, value);
                s.store(memory, offset, after);
                s.atomic(AtomicOp::Store, lock, &[zero], (Ordering::Release, Scope::Device));
            }
            _ => {
                let (kind, mask) = (self.author.rng.usize(..OPS.len()), 3 * self.author.rng.u128(..2));
                let cell = self.author.small(s, mask);
                let cell = s.with(Binary::Add, cell, 4 * kind as u128);
                s.atomic(OPS[kind], (memory, cell, Scalar::I32), &[value], RELAXED);
            }
        }
    }
}
