//! Offsets as sums of multiples of other values, from which their distances and alignments follow.

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

use crate::ir::{Binary, Cast, Kernel, Memory, Op, Space, Value};

/// How far to look into the definitions of an offset.
const MAX_DEPTH: u32 = 16;
const MAX_TERMS: usize = 8;
/// The bytes of a GPU's widest access.
pub(super) const WIDEST: u64 = 16;

/// Values in order, each with a factor that is not zero.
pub(super) type Terms = SmallVec<[(Value, u64); 4]>;

/// An `I64` as its terms plus a constant, modulo 2^64.
#[derive(Clone, Default)]
pub(super) struct Sum {
    pub terms: Terms,
    pub constant: u64,
}

impl Sum {
    fn plus(mut self, other: &Self, factor: u64) -> Self {
        for &(value, own) in &other.terms {
            let more = own.wrapping_mul(factor);
            match self.terms.binary_search_by_key(&value, |term| term.0) {
                Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(more),
                Err(at) => self.terms.insert(at, (value, more)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        Self { constant: self.constant.wrapping_add(other.constant.wrapping_mul(factor)), ..self }
    }
}

pub(super) struct Affine<'a> {
    kernel: &'a Kernel,
    pub definitions: SecondaryMap<Value, Option<&'a Op>>,
    sums: SecondaryMap<Value, Option<Sum>>,
    /// The low bits that are zero in each loop parameter.
    pub parameter_zeros: SecondaryMap<Value, u32>,
}

impl<'a> Affine<'a> {
    pub fn new(kernel: &'a Kernel) -> Self {
        let (sums, parameter_zeros) = Default::default();
        let mut this = Self { kernel, definitions: kernel.definitions(), sums, parameter_zeros };
        let rounds = kernel.continuations();
        for instruction in kernel.instructions() {
            let Op::Loop { label, ref initial, body } = instruction.op else { continue };
            for (index, &parameter) in kernel.regions[body].parameters.iter().enumerate() {
                let step = |values: &&[Value]| match this.definitions[values[index]] {
                    Some(&Op::Binary(Binary::Add, from, step)) if from == parameter => this.zeros(step, MAX_DEPTH),
                    _ => 0,
                };
                let zeros = rounds[label].iter().map(step).fold(this.zeros(initial[index], MAX_DEPTH), u32::min);
                this.parameter_zeros[parameter] = zeros;
            }
        }
        this
    }

    pub fn sum(&mut self, value: Value) -> Sum {
        self.sum_within(value, MAX_DEPTH)
    }

    fn sum_within(&mut self, value: Value, depth: u32) -> Sum {
        if let Some(bits) = self.kernel.constant(value) {
            return Sum { terms: Terms::new(), constant: bits as u64 };
        }
        if let Some(sum) = &self.sums[value] {
            return sum.clone();
        }
        let sum = match self.definitions[value].filter(|_| depth > 0) {
            Some(&Op::Binary(op, a, b)) => match (op, self.kernel.constant(b).map(|bits| bits as u64)) {
                (Binary::Add, _) => Some(self.sum_within(a, depth - 1).plus(&self.sum_within(b, depth - 1), 1)),
                (Binary::Sub, _) => Some(self.sum_within(a, depth - 1).plus(&self.sum_within(b, depth - 1), u64::MAX)),
                (Binary::Mul, Some(factor)) => Some(Sum::default().plus(&self.sum_within(a, depth - 1), factor)),
                (Binary::Shl, Some(by)) => Some(Sum::default().plus(&self.sum_within(a, depth - 1), 1 << (by % 64))),
                _ => None,
            },
            _ => None,
        };
        let sum = sum.filter(|sum| sum.terms.len() <= MAX_TERMS);
        self.sums[value].insert(sum.unwrap_or(Sum { terms: smallvec![(value, 1)], constant: 0 })).clone()
    }

    /// A power of two, at most [`WIDEST`], and the remainder that it leaves of the memory's address plus the terms.
    pub fn alignment(&self, memory: Memory, terms: &Terms) -> (u64, u64) {
        let data = &self.kernel.memories[memory];
        let of_start = match data.space {
            Space::Local { .. } => WIDEST.ilog2(),
            _ => data.address.low_bits().max(data.align.ilog2()),
        };
        let of_terms = terms.iter().map(|&(value, factor)| factor.trailing_zeros() + self.zeros(value, MAX_DEPTH / 2));
        let modulus = 1 << of_terms.fold(of_start.min(WIDEST.ilog2()), u32::min);
        (modulus, data.address.bits % modulus)
    }

    /// How many of a value's lowest bits are surely zero.
    fn zeros(&self, value: Value, depth: u32) -> u32 {
        if let Some(bits) = self.kernel.constant(value) {
            return (bits as u64).trailing_zeros();
        }
        let of = |operand| self.zeros(operand, depth.min(MAX_DEPTH / 2) - 1);
        match self.definitions[value].filter(|_| depth > 0) {
            Some(&Op::Binary(Binary::Add | Binary::Sub | Binary::Or | Binary::Xor | Binary::UnsignedMin, a, b))
            | Some(&Op::Select(_, a, b)) => of(a).min(of(b)),
            Some(&Op::Binary(Binary::And, a, b)) => of(a).max(of(b)),
            Some(&Op::Binary(Binary::Mul, a, b)) => (of(a) + of(b)).min(64),
            Some(&Op::Binary(Binary::Shl, a, b)) => {
                let bits = self.kernel.type_of(a).scalar.bits();
                (of(a) + self.kernel.constant(b).map_or(0, |amount| amount as u32 % bits)).min(64)
            }
            Some(&Op::Cast(Cast::Truncate | Cast::ZeroExtend | Cast::SignExtend, a)) => of(a),
            Some(&Op::Range(dimension)) => self.kernel.range[self.kernel.axis(dimension)].most().trailing_zeros(),
            _ => self.parameter_zeros[value],
        }
    }
}
