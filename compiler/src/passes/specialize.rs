//! Puts what is known of a kernel's launches into its code.
//!
//! Each number that a launch gives is an [`Input`], and knowledge of it is a set of known bits. That one form says that a
//! scalar is a constant, that a length fits in 32 bits or is a multiple of four, and that a buffer is aligned.

use std::collections::BTreeMap;

use super::write::Write;
use crate::abi::{ARGUMENTS_AT, Header};
use crate::ir::{Binary, Builder, FloatMode, Instruction, Kernel, Known, Op, Scalar, Space, Value};

/// More would make each launch slow to match.
const MAX_INPUTS: usize = 64;
/// The low bits that say how a 16-byte access is aligned.
const ALIGNMENT: u64 = 15;
/// The high bits that are zero in a number which, with any other such added, fits in 32 bits.
const LARGE: u64 = u64::MAX << 31;

/// A number in a launch's block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Input {
    /// Its offset in the block.
    pub at: usize,
    /// Its bytes, at most 8.
    pub size: usize,
    /// What it is.
    pub role: Role,
}

/// What an [`Input`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A dimension of the range, or the length of a slice.
    Size,
    /// Where a buffer starts.
    Address,
    /// Any other integer.
    Integer,
    /// Any other float.
    Float,
}

impl Input {
    /// Its value in a block.
    #[inline]
    pub fn read(self, words: &[u64]) -> u64 {
        words[self.at / 8] >> (self.at % 8 * 8) & self.mask()
    }

    /// Which word of a block it is in, and what is known of that if this is known of it.
    pub fn in_word(self, known: Known) -> (usize, Known) {
        let [mask, bits] = [known.mask, known.bits].map(|bits| (bits & self.mask()) << (self.at % 8 * 8));
        (self.at / 8, Known { mask, bits })
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - 8 * self.size)
    }

    /// What is worth knowing of an input that has only been seen as `number`.
    ///
    /// A `Fast` kernel's floats stay unknown, since a product with a constant 1 would no longer flush a subnormal.
    pub fn first(self, number: u64, float_mode: FloatMode) -> Known {
        match self.role {
            Role::Address => Known::exactly(number).keeping(ALIGNMENT),
            Role::Float if float_mode == FloatMode::Fast => Known::default(),
            _ => Known::exactly(number),
        }
    }

    /// What is left of that when it is also seen as `number`. Each change loses a bit for good.
    pub fn widen(self, known: Known, number: u64) -> Known {
        if known.admits(number) { known } else { self.loosen(known, number) }
    }

    /// What is known of it if it is not to be a constant, and can be `number`.
    pub fn loosen(self, known: Known, number: u64) -> Known {
        let run_below = |differing: u64| differing.wrapping_sub(1) & !differing & ALIGNMENT;
        let ones = known.most() | number;
        known.keeping(match self.role {
            Role::Address => run_below(!known.mask | (known.bits ^ number)),
            Role::Float => 0,
            _ if self.size == 8 && ones & LARGE == 0 => LARGE | run_below(ones),
            _ => run_below(ones),
        })
    }

    /// The least that is still of use, for an input that keeps changing.
    pub fn loosest(self, known: Known) -> Known {
        if self.role == Role::Address { known } else { self.loosen(known, 1) }
    }
}

/// The numbers in its block that a kernel is specialised on. Sizes and addresses come first.
pub fn inputs(kernel: &Kernel) -> Vec<Input> {
    let mut inputs = all_inputs(kernel);
    inputs.sort_by_key(|input| input.role);
    inputs.truncate(MAX_INPUTS);
    inputs
}

/// The numbers that a kernel's code reads from its block.
pub fn all_inputs(kernel: &Kernel) -> Vec<Input> {
    let mut found = BTreeMap::new();
    let mut add = |at, size, role| _ = found.entry((at, size)).or_insert(Input { at, size, role });
    (0..kernel.dimensions).for_each(|dimension| add(range_at(kernel.axis(dimension)), 8, Role::Size));
    for memory in kernel.used_memories() {
        match kernel.memories[memory].space {
            Space::Buffer { address_at, .. } => {
                add(ARGUMENTS_AT + address_at as usize, 8, Role::Address);
                add(ARGUMENTS_AT + address_at as usize + 8, 8, Role::Size);
            }
            Space::SizedLocal { offset_at } => add(ARGUMENTS_AT + offset_at as usize + 8, 8, Role::Size),
            _ => {}
        }
    }
    for (at, ty) in kernel.instructions().filter_map(|it| argument(kernel, it)) {
        add(at, ty.size() as usize, if ty.is_float() { Role::Float } else { Role::Integer });
    }
    found.into_values().collect()
}

fn range_at(axis: usize) -> usize {
    std::mem::offset_of!(Header, range) + 8 * axis
}

/// The place in the block and the type of the argument that an instruction loads.
fn argument(kernel: &Kernel, Instruction { op, results }: &Instruction) -> Option<(usize, Scalar)> {
    let &Op::Load { offset, .. } = op else { return None };
    let (at, ty) = (kernel.constant(offset).filter(|_| kernel.is_speculable(op))?, kernel.type_of(results[0]).scalar);
    (ty.size() <= 8 && at % u128::from(ty.size()) == 0 && at + u128::from(ty.size()) <= kernel.arguments_size.into())
        .then(|| (ARGUMENTS_AT + at as usize, ty))
}

/// Gives a kernel in which these arguments are constants, and that knows nothing else of its launch.
pub fn with_constants(source: &Kernel, values: impl Iterator<Item = (Input, u64)>) -> Kernel {
    let facts: Vec<_> = values.map(|(input, value)| (input, Known::exactly(value))).collect();
    Kernel { range: source.range, ..specialize(source, &facts) }
}

/// Gives a kernel that does the same for each launch whose inputs have these known bits.
pub fn specialize(source: &Kernel, facts: &[(Input, Known)]) -> Kernel {
    let known = |at: usize, size: usize| {
        facts.iter().find(|(input, _)| (input.at, input.size) == (at, size)).map_or(Known::default(), |fact| fact.1)
    };
    let mut out = Builder::resume(source.clone());
    out.kernel.range = [0, 1, 2].map(|axis| match axis < source.axis(0) {
        true => Known::exactly(1),
        // No range is as large as this, and with one bit known the kernel counts as specialised.
        false => Known { mask: known(range_at(axis), 8).mask | 1 << 63, ..known(range_at(axis), 8) },
    });
    for memory in out.kernel.memories.values_mut() {
        if let Space::Buffer { address_at, .. } = memory.space {
            memory.address = known(ARGUMENTS_AT + address_at as usize, 8);
        }
    }
    for region in source.reachable_regions() {
        out.region = region;
        for instruction in std::mem::take(&mut out.kernel.regions[region].instructions) {
            out.follow(source, &instruction);
            let op = match (argument(source, &instruction), instruction.op) {
                (Some((at, ty)), op) => {
                    let Some(op) = with_known_bits(&mut out, op, instruction.results[0], known(at, ty.size() as usize))
                    else {
                        continue;
                    };
                    op
                }
                (None, Op::GroupId(dimension)) => {
                    let (axis, id) = (source.axis(dimension), out.define(Op::GroupId(dimension), Scalar::I64));
                    let size = source.group.map_or(1, |group| group.size[axis].into());
                    let last = out.kernel.range[axis].most().saturating_sub(1) / size;
                    Op::Binary(Binary::UnsignedMin, id, out.index(last))
                }
                (None, op) => op,
            };
            out.push(op, instruction.results);
        }
    }
    out.kernel
}

/// What gives the result of a load of which these bits are known, unless that is now a constant.
fn with_known_bits(out: &mut Builder, load: Op, result: Value, known: Known) -> Option<Op> {
    let ty = out.kernel.type_of(result);
    if let Some(bits) = known.exact() {
        out.kernel.values[result].constant = Some(bits.into());
        return None;
    }
    if known.mask == 0 || ty.scalar.is_float() {
        return Some(load);
    }
    let loaded = out.define(load, ty);
    let unknown = out.with(Binary::And, loaded, !known.mask);
    Some(Op::Binary(Binary::Or, unknown, out.constant(ty, known.bits.into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(role: Role, numbers: &[u64]) -> Known {
        let input = Input { at: 0, size: 8, role };
        let known = numbers.iter().fold(input.first(numbers[0], FloatMode::Exact), |known, &it| input.widen(known, it));
        assert!(numbers.iter().all(|&number| known.admits(number)));
        known
    }

    #[test]
    fn a_number_that_changes_keeps_its_width_and_alignment() {
        assert_eq!(seen(Role::Size, &[1000, 1000]).exact(), Some(1000));
        assert_eq!(seen(Role::Size, &[1000, 1004]), Known { mask: LARGE | 3, bits: 0 });
        assert_eq!(seen(Role::Size, &[64, 1 << 31]), Known { mask: 15, bits: 0 });
        assert_eq!(seen(Role::Integer, &[1, 3, 5]), Known { mask: LARGE, bits: 0 });
        assert_eq!(seen(Role::Float, &[0, 64]), Known::default());
        assert_eq!(seen(Role::Address, &[0x104, 0x204]), Known { mask: 15, bits: 4 });
        assert_eq!(seen(Role::Address, &[0x104, 0x20c, 0x104]), Known { mask: 7, bits: 4 });
    }
}
