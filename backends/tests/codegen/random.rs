//! Makes random kernels that end and have no races, with nested divergent loops, far exits, panics and private arrays.

use falx_compiler::ir::{Binary, Cast, Compare, Exit, Kernel, Label, Memory, Op, Scalar, Space, Value};
use fastrand::Rng;

use crate::launch::Data;
use crate::operations::{TYPES, append, edge_cases, operations, storable};
use crate::sketch::{Sketch, Slice, break_with, continue_with};

const PRIVATE_COUNT: u32 = 4;
const MAX_DEPTH: usize = 5;

pub struct Case {
    pub kernel: Kernel,
    pub range: [u64; 3],
    pub buffers: Vec<Data>,
}

/// A construct that an exit may aim at.
#[derive(Clone)]
struct Enclosing {
    label: Label,
    results: Vec<Scalar>,
    /// For a loop, the next value of its counter, and the types of its other parameters.
    round: Option<(Value, Vec<Scalar>)>,
}

pub struct Author {
    pub rng: Rng,
    types: Vec<Scalar>,
    pub visible: Vec<Value>,
    enclosing: Vec<Enclosing>,
    inputs: Vec<Slice>,
    /// Each with the number of elements that an item owns.
    outputs: Vec<(Slice, u128)>,
    /// Holds a checksum for each item, so that few values are dead.
    trace: Slice,
    private: Memory,
    table: Memory,
    /// The item's number in the range.
    pub number: Value,
    pub statements_left: u32,
    pub may_panic: bool,
    pub may_return: bool,
}

pub fn case(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let dimensions = [1, 1, 2, 3][rng.usize(..4)];
    let mut range = [rng.u64(1..3), rng.u64(1..4), [rng.u64(1..20), rng.u64(60..200)][rng.usize(..2)]];
    range[..usize::from(3 - dimensions)].fill(1);
    let (mut s, mut author, buffers) = begin(rng, dimensions, range);
    if author.one_in(2) {
        let condition = author.boundary(&mut s);
        s.when(condition, |_, _| Exit::Return);
    }
    while author.statements_left > 0 {
        author.statement(&mut s);
    }
    author.observe_array(&mut s);
    Case { kernel: s.finish(), range, buffers }
}

/// Starts a kernel, with some buffers and with values to choose from.
pub fn begin(mut rng: Rng, dimensions: u8, range: [u64; 3]) -> (Sketch, Author, Vec<Data>) {
    let items: u64 = range.iter().product();
    let mut types = vec![Scalar::Bool, Scalar::I32, Scalar::I64];
    types.extend([(); 2].map(|()| TYPES[rng.usize(1..TYPES.len())]));

    let (mut s, mut buffers, mut visible) = (Sketch::new(dimensions), Vec::new(), Vec::new());
    let mut number = s.index(0);
    for dimension in 0..dimensions {
        let scaled = s.with(Binary::Mul, number, range[usize::from(3 - dimensions + dimension)].into());
        let id = s.id(dimension);
        number = s.binary(Binary::Add, scaled, id);
        visible.extend([id, number]);
    }
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    for &ty in &types[1..] {
        let (cases, owned) = (edge_cases(ty), [1, 1, 1, 2, 3, 7][rng.usize(..6)]);
        let values = (0..items + 3)
            .map(|_| if ty.is_float() || rng.u8(..4) == 0 { cases[rng.usize(..cases.len())] } else { rng.u128(..9) });
        buffers.extend([Data::new(ty, values), Data::new(ty, vec![5; (items * owned) as usize])]);
        let input = s.slice(ty, false);
        let zero = s.index(0);
        visible.extend([s.read(input, zero), s.read(input, number), s.length(input)]);
        inputs.push(input);
        outputs.push((s.slice(ty, true), owned.into()));
    }
    let trace = s.slice(Scalar::I64, true);
    buffers.push(Data::new(Scalar::I64, vec![0; items as usize]));
    let private = s.new_memory(Space::Private { element: Scalar::I32, count: PRIVATE_COUNT }, 4);
    for index in 0..PRIVATE_COUNT {
        let (offset, value) = (s.index((4 * index).into()), s.constant(Scalar::I32, index.into()));
        s.store(private, offset, value);
    }
    let table = s.new_memory(Space::Constant((0..4 * PRIVATE_COUNT).map(|_| rng.u8(..)).collect()), 4);
    let (statements_left, may_panic) = (rng.u32(10..50), rng.u8(..3) == 0);
    let author = Author {
        rng,
        types,
        visible,
        enclosing: Vec::new(),
        inputs,
        outputs,
        trace,
        private,
        table,
        number,
        statements_left,
        may_panic,
        may_return: true,
    };
    (s, author, buffers)
}

impl Author {
    pub fn observe_array(&self, s: &mut Sketch) {
        for index in 0..PRIVATE_COUNT {
            let offset = s.index((4 * index).into());
            let element = s.load(self.private, offset, Scalar::I32);
            self.observe(s, element);
        }
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
        choices[rng.usize(..choices.len())].clone()
    }

    pub fn some_types(&mut self) -> Vec<Scalar> {
        (0..self.rng.u8(..4)).map(|_| Self::pick(&mut self.rng, &self.types)).collect()
    }

    /// A constant, a recent value or any value.
    pub fn value(&mut self, s: &mut Sketch, ty: Scalar) -> Value {
        let fitting: Vec<_> =
            self.visible.iter().copied().filter(|&value| s.kernel.type_of(value).scalar == ty).collect();
        match self.rng.u8(..6) {
            1..4 if !fitting.is_empty() => Self::pick(&mut self.rng, &fitting[fitting.len().saturating_sub(3)..]),
            4.. if !fitting.is_empty() => Self::pick(&mut self.rng, &fitting),
            _ if ty.is_float() || self.one_in(5) => s.constant(ty, Self::pick(&mut self.rng, &edge_cases(ty))),
            _ => s.constant(ty, self.rng.u128(..3)),
        }
    }

    pub fn values(&mut self, s: &mut Sketch, types: &[Scalar]) -> Vec<Value> {
        types.iter().map(|&ty| self.value(s, ty)).collect()
    }

    pub fn small(&mut self, s: &mut Sketch, mask: u128) -> Value {
        let ty = Self::pick(&mut self.rng, &[Scalar::I32, Scalar::I64]);
        let value = self.value(s, ty);
        let mut value = s.resize(value, false, Scalar::I64);
        if self.one_in(3) {
            value = s.binary(Binary::Add, value, self.number);
        }
        s.with(Binary::And, value, mask)
    }

    pub fn condition(&mut self, s: &mut Sketch) -> Value {
        let condition = match self.rng.u8(..6) {
            0 => return self.value(s, Scalar::Bool),
            4 => self.boundary(s),
            5 => {
                let (a, b) = (self.boundary(s), self.boundary(s));
                s.binary(Self::pick(&mut self.rng, &[Binary::And, Binary::Or]), a, b)
            }
            1 => {
                let tag = self.value(s, Scalar::I32);
                s.test(Compare::Equal, tag, self.rng.u128(..3))
            }
            _ => {
                let small = self.small(s, 7);
                s.test(Compare::UnsignedLess, small, self.rng.u128(1..7))
            }
        };
        self.visible.push(condition);
        condition
    }

    /// A comparison of values that are linear in the item, and that may wrap.
    fn boundary(&mut self, s: &mut Sketch) -> Value {
        use Compare::{Equal, NotEqual, SignedLess, SignedLessOrEqual, UnsignedLess, UnsignedLessOrEqual};
        let ty = Self::pick(&mut self.rng, &[Scalar::I8, Scalar::I64, Scalar::I64]);
        let number = s.resize(self.number, false, ty);
        let [a, b] = [(); 2].map(|()| {
            let scaled = s.with(Binary::Mul, number, Self::pick(&mut self.rng, &[0, 0, 1, 1, 5, u128::MAX]));
            s.with(Binary::Add, scaled, self.rng.i128(-70..130).cast_unsigned())
        });
        s.compare(
            Self::pick(
                &mut self.rng,
                &[Equal, NotEqual, SignedLess, SignedLessOrEqual, UnsignedLess, UnsignedLessOrEqual],
            ),
            a,
            b,
        )
    }

    pub fn observe(&self, s: &mut Sketch, value: Value) {
        let value = storable(s, value);
        let integer = s.kernel.type_of(value).scalar.to_integer();
        let bits = s.cast(Cast::Bits, value, integer);
        let (word, before) = (s.resize(bits, false, Scalar::I64), s.read(self.trace, self.number));
        let scaled = s.with(Binary::Mul, before, 0x9e37_79b9);
        let after = s.binary(Binary::Add, scaled, word);
        s.write(self.trace, self.number, after);
    }

    pub fn statement(&mut self, s: &mut Sketch) {
        let known = self.visible.len();
        self.unobserved_statement(s);
        // Some regions stay free of effects, for if-conversion and jump threading.
        if self.enclosing.is_empty() || self.one_in(3) {
            self.visible[known..].iter().for_each(|&value| self.observe(s, value));
        }
    }

    fn unobserved_statement(&mut self, s: &mut Sketch) {
        self.statements_left = self.statements_left.saturating_sub(1);
        let may_nest = self.enclosing.len() < MAX_DEPTH && self.statements_left > 0;
        match self.rng.u8(..18) {
            0..4 if may_nest => self.branch(s),
            4 | 5 if may_nest => self.repeat(s),
            6 if may_nest => {
                let results = self.some_types();
                let values = s.block(&results, |s, label| {
                    self.region(s, Enclosing { label, results: results.clone(), round: None })
                });
                self.visible.extend(values);
            }
            7 | 8 => self.output(s),
            9 => self.input(s),
            10 | 14 => self.array(s),
            15 if self.may_panic => {
                let (holds, report) = (self.boundary(s), s.report(&[]));
                s.assert(holds, report);
            }
            11 if self.may_panic => {
                let (small, other) = (self.small(s, 3), self.value(s, Scalar::I64));
                let word = s.binary(Binary::Add, self.number, small);
                let (holds, report) = (s.test(Compare::NotEqual, word, self.rng.u128(..100)), s.report(&[word, other]));
                s.assert(holds, report);
            }
            13 => {
                let (dividend, divisor) = (self.value(s, Scalar::I64), self.small(s, 3));
                let op = Self::pick(&mut self.rng, &[Binary::UnsignedDiv, Binary::SignedRem]);
                self.visible.push(append(s, Op::Binary(op, dividend, divisor), Scalar::I64));
            }
            12 => {
                let (ty, condition) = (Self::pick(&mut self.rng, &self.types), self.condition(s));
                let (a, b) = (self.value(s, ty), self.value(s, ty));
                self.visible.push(s.select(condition, a, b));
            }
            _ => {
                let ty = Self::pick(&mut self.rng, &self.types);
                let all = operations(ty, self.value(s, ty), self.value(s, ty));
                let (op, result) = Self::pick(&mut self.rng, &all);
                self.visible.push(append(s, op, result));
            }
        }
    }

    fn branch(&mut self, s: &mut Sketch) {
        let condition = self.condition(s);
        for _ in 0..=u8::from(self.one_in(6)) {
            let results = self.some_types();
            let values = s.branch(condition, &results, |s, label, _| {
                self.region(s, Enclosing { label, results: results.clone(), round: None })
            });
            self.visible.extend(values);
        }
    }

    fn repeat(&mut self, s: &mut Sketch) {
        let (results, carried, limit) = (self.some_types(), self.some_types(), self.small(s, 3));
        let initial = [vec![s.index(0)], self.values(s, &carried)].concat();
        let outside = self.visible.len();
        let values = s.repeat(&initial, &results, |s, label, parameters| {
            self.visible.extend(parameters);
            let is_done = s.compare(Compare::UnsignedLess, limit, parameters[0]);
            s.when(is_done, |s, _| {
                let mut values = self.values(s, &results);
                // A value that is uniform in each round, but not after the loop.
                if let Some(index) = results.iter().position(|&ty| ty == Scalar::I64) {
                    values[index] = parameters[0];
                }
                break_with(label, &values)
            });
            let round = Some((s.with(Binary::Add, parameters[0], 1), carried));
            self.region(s, Enclosing { label, results: results.clone(), round })
        });
        self.visible.truncate(outside);
        self.visible.extend(values);
    }

    fn region(&mut self, s: &mut Sketch, own: Enclosing) -> Exit {
        let outside = self.visible.len();
        self.enclosing.push(own.clone());
        for _ in 0..self.rng.u32(..4) + u32::from(own.round.is_some()) {
            self.statement(s);
        }
        let target = if self.one_in(3) { Self::pick(&mut self.rng, &self.enclosing) } else { own };
        let exit = match (self.rng.u8(..40), target.round) {
            (0, _) if self.one_in(2) && self.may_return => Exit::Return,
            (1, _) if self.may_panic && self.one_in(3) => {
                let word = self.value(s, Scalar::I64);
                Exit::Panic(s.report(&[word]))
            }
            (10.., Some((next, carried))) => {
                continue_with(target.label, &[vec![next], self.values(s, &carried)].concat())
            }
            _ => break_with(target.label, &self.values(s, &target.results)),
        };
        self.enclosing.pop();
        self.visible.truncate(outside);
        exit
    }

    /// Changes an element that the item owns. An integer keeps a trace of each earlier store.
    fn output(&mut self, s: &mut Sketch) {
        let (output, owned) = Self::pick(&mut self.rng, &self.outputs);
        let start = s.with(Binary::Mul, self.number, owned);
        let index = s.with(Binary::Add, start, self.rng.u128(..owned));
        let value = self.value(s, output.element);
        let mut value = storable(s, value);
        if output.element.is_integer() && !self.one_in(8) {
            let before = s.read(output, index);
            let scaled = s.with(Binary::Mul, before, 3);
            value = s.binary(Binary::Add, scaled, value);
        }
        s.write(output, index, value);
    }

    fn input(&mut self, s: &mut Sketch) {
        let input = Self::pick(&mut self.rng, &self.inputs);
        let (length, near) = (s.length(input), s.with(Binary::Add, self.number, self.rng.u128(..4)));
        let index = match self.rng.u8(..7) {
            0 => near,
            4 => {
                let last = s.with(Binary::Sub, length, 1);
                s.binary(Binary::Sub, last, near)
            }
            1 => {
                let narrow = s.cast(Cast::Truncate, near, Scalar::I8);
                s.cast(Cast::ZeroExtend, narrow, Scalar::I64)
            }
            2 => s.with(Binary::UnsignedSaturatingSub, near, 5),
            3 if self.may_panic => {
                let scaled = s.with(Binary::Mul, near, self.rng.u128(1..3));
                s.with(Binary::Add, scaled, self.rng.i128(-2..3).cast_unsigned())
            }
            _ => {
                let any = self.value(s, Scalar::I64);
                s.binary(Binary::UnsignedRem, any, length)
            }
        };
        self.visible.push(s.read(input, index));
    }

    fn array(&mut self, s: &mut Sketch) {
        let index = self.small(s, (PRIVATE_COUNT - 1).into());
        let offset = s.with(Binary::Shl, index, 2);
        match self.rng.u8(..5) {
            0 => self.visible.push(s.load(self.table, offset, Scalar::I32)),
            1 | 2 => self.visible.push(s.load(self.private, offset, Scalar::I32)),
            _ => {
                let value = self.value(s, Scalar::I32);
                s.store(self.private, offset, value);
            }
        }
    }
}
