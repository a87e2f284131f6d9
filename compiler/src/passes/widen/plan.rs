//! Chooses how many items to run at once.

use super::access::{LINE, short_stride};
use super::shapes::{Shape, Shapes};
use super::waits::waiting_loops;
use crate::abi::GPU_BUFFER_ALIGN;
use crate::ir::{Binary, Instruction, Kernel, Memory, Op, Ordering, Region, Scalar, Space, Type, Value};

/// A longer kernel stays scalar, since its vectors would take LLVM many seconds.
pub(super) const MAX_WIDENED_SIZE: usize = 10_000;
/// The most instructions to spend on the unmasked copy of a body, counting each vector in flight.
const MAX_UNMASKED_SIZE: usize = 1_200;
/// The most stack that the lanes' private arrays may take.
const MAX_WIDENED_PRIVATE_SIZE: u64 = 128 << 10;
/// A longer kernel gains little on a GPU, and its lanes would take too many registers.
const MAX_GPU_SIZE: usize = 320;
/// How many rounds a loop is assumed to run.
const ROUNDS: f64 = 32.0;

/// A processor's vector unit.
#[derive(Clone, Copy, Debug)]
pub struct Simd {
    /// The size of a register in bytes.
    pub register_size: u32,
    /// The number of registers.
    pub registers: u32,
    /// The narrowest element that it loads and stores under a mask.
    pub maskable_size: u32,
}

impl Simd {
    /// Whether a masked store costs about as much as a plain one, as with AVX-512.
    pub fn has_cheap_masks(self) -> bool {
        self.maskable_size == 1
    }
}

/// When to widen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Widening {
    /// Where it is expected to be faster.
    #[default]
    WherePays,
    /// Wherever it is possible.
    Always,
    /// Nowhere.
    Never,
}

/// The lanes of a CPU's two copies of the body.
#[derive(Clone, Copy)]
pub(super) struct CpuPlan {
    /// Those of the copy that takes any number of items. One register holds as many.
    pub(super) masked: u16,
    /// Those of the copy that takes only full vectors, if there is one.
    pub(super) unmasked: Option<u16>,
}

/// An access whose offset differs between lanes.
pub(super) struct Traffic {
    pub(super) memory: Memory,
    pub(super) offset: Value,
    pub(super) size: u32,
    pub(super) is_consecutive: bool,
}

pub(super) struct Planner<'a> {
    pub(super) kernel: &'a Kernel,
    pub(super) shapes: &'a Shapes<'a>,
    pub(super) widening: Widening,
}

impl Planner<'_> {
    pub(super) fn traffic(&self) -> impl Iterator<Item = Traffic> {
        self.kernel.instructions().filter_map(|instruction| self.traffic_of(instruction))
    }

    fn traffic_of(&self, Instruction { op, results }: &Instruction) -> Option<Traffic> {
        let (memory, offset, value) = match *op {
            Op::Load { memory, offset } => (memory, offset, results[0]),
            Op::Store { memory, offset, value } => (memory, offset, value),
            _ => return None,
        };
        let (size, shape) = (self.kernel.type_of(value).scalar.size(), self.shapes.of(offset));
        let is_private = matches!(self.kernel.memories[memory].space, Space::Private { .. });
        let is_consecutive = !is_private && shape == Shape::Linear(size.into());
        (shape != Shape::UNIFORM).then_some(Traffic { memory, offset, size, is_consecutive })
    }

    /// The buffers that are stored to only in vectors, and never loaded. A line that bypasses the caches is slow to touch again.
    pub(super) fn write_only_outputs(&self) -> Vec<Memory> {
        let kernel = self.kernel;
        let mut outputs: Vec<_> = self.traffic().filter(|it| it.is_consecutive).map(|it| it.memory).collect();
        outputs.retain(|&memory| matches!(kernel.memories[memory].space, Space::Buffer { writable: true, .. }));
        for scattered in self.traffic().filter(|it| self.shapes.of(it.offset) == Shape::Varying) {
            outputs.retain(|&output| output != scattered.memory);
        }
        for instruction in kernel.instructions() {
            match instruction.op {
                Op::Load { memory, .. } => outputs.retain(|&output| output != memory),
                Op::Atomic(ref atomic) if atomic.ordering == Ordering::Relaxed => {
                    outputs.retain(|&output| output != atomic.memory);
                }
                // No ordering holds for streaming stores.
                Op::Atomic(_) | Op::Fence(..) => outputs.clear(),
                _ => {}
            }
        }
        outputs
    }

    fn is_table(&self, memory: Memory) -> bool {
        matches!(self.kernel.memories[memory].space, Space::Constant(_))
    }

    pub(super) fn gathers(&self) -> bool {
        self.traffic().any(|it| self.shapes.of(it.offset) == Shape::Varying && !self.is_table(it.memory))
    }

    /// A lane that waits in a loop would hold up the lane that it waits for.
    pub(super) fn is_possible(&self, max_size: usize) -> bool {
        self.widening != Widening::Never
            && self.kernel.instructions().count() <= max_size
            && !self.kernel.prints()
            && waiting_loops(self.kernel).is_empty()
    }

    /// The items per thread that make each access of a small streaming kernel a wide, aligned one.
    pub(super) fn gpu_lanes(&self) -> u16 {
        let traffic = || self.traffic().filter(|it| !self.is_table(it.memory));
        let Some(widest) = traffic().map(|traffic| traffic.size).max() else { return 1 };
        let lanes = GPU_BUFFER_ALIGN / widest;
        let is_wide = |traffic: Traffic| {
            traffic.is_consecutive
                && matches!(self.kernel.memories[traffic.memory].space, Space::Buffer { .. })
                && self.shapes.trailing_zeros(traffic.offset, lanes.ilog2()) >= (traffic.size * lanes).ilog2()
        };
        let streams = self.is_possible(MAX_GPU_SIZE)
            && self.kernel.private_size() == 0
            && self.kernel.instructions().all(|it| match it.op {
                // A warp would go round until the slowest of several times as many items was done.
                Op::Loop { label, .. } => !self.shapes.is_masked(label),
                Op::Atomic(_) | Op::Prefetch { .. } => false,
                _ => !it.op.is_volatile_assembly(),
            })
            && traffic().all(is_wide);
        if streams { lanes as u16 } else { 1 }
    }

    pub(super) fn cpu(&self, simd: Simd) -> CpuPlan {
        const SCALAR: CpuPlan = CpuPlan { masked: 1, unmasked: None };
        let fitting = MAX_WIDENED_PRIVATE_SIZE / self.kernel.private_size().max(1);
        let most = (1 << fitting.max(1).ilog2()).min(Type::MAX_LANES.into());
        let lanes = (simd.register_size / self.element_size()).min(most);
        if lanes == 1 || !self.is_possible(MAX_WIDENED_SIZE) {
            return SCALAR;
        }
        let (scalar, vector) = self.cost(self.kernel.body, simd, lanes.into());
        if vector >= scalar && self.widening != Widening::Always {
            return SCALAR;
        }
        let affordable = (MAX_UNMASKED_SIZE / self.kernel.instructions().count().max(1)) as u32;
        let vectors = self.vectors_in_flight(simd).min(affordable).min(most / lanes);
        CpuPlan { masked: lanes as u16, unmasked: vectors.checked_ilog2().map(|log| (lanes << log) as u16) }
    }

    /// The size of the elements that should fill a register. Other integers are indices, or LLVM narrows them.
    fn element_size(&self) -> u32 {
        let type_of = |value: &Value| self.shapes.of(*value).is_vector().then(|| self.kernel.type_of(*value).scalar);
        let floats =
            self.kernel.instructions().flat_map(|it| &it.results).filter_map(type_of).filter(|ty| ty.is_float());
        let carried =
            self.kernel.reachable_regions().flat_map(|it| &self.kernel.regions[it].parameters).filter_map(type_of);
        let moved = self.traffic().map(|it| if it.is_consecutive { it.size } else { 4 });
        floats.chain(carried).map(Scalar::size).chain(moved).max().unwrap_or(4).min(4)
    }

    /// Independent vectors hide the latency of a loop's chain of operations, as long as they fit in registers.
    pub(super) fn vectors_in_flight(&self, simd: Simd) -> u32 {
        let carried = |region: Region| -> u32 {
            let vectors = self.kernel.regions[region].parameters.iter().filter(|&&it| self.shapes.of(it).is_vector());
            vectors.map(|&parameter| self.kernel.type_of(parameter).scalar.size().div_ceil(4)).sum()
        };
        // Gathers have many loads in flight already. A look-up in a table is more often a rare path than the main work.
        if self.gathers() {
            return 1;
        }
        match self.kernel.reachable_regions().map(carried).max() {
            None | Some(0) => (2 * LINE / simd.register_size).min(4),
            Some(registers) => (simd.registers / (2 * registers)).clamp(1, 4),
        }
    }

    /// Roughly the instructions that one item costs, as scalar and as vector code.
    fn cost(&self, region: Region, simd: Simd, lanes: f64) -> (f64, f64) {
        let mut total = (0.0, 0.0);
        for instruction in &self.kernel.regions[region].instructions {
            total = (total.0 + 1.0, total.1 + self.vector_cost(instruction, simd, lanes));
            let weight = if matches!(instruction.op, Op::Loop { .. }) { ROUNDS } else { 1.0 };
            for inner in instruction.op.regions() {
                let (scalar, vector) = self.cost(inner, simd, lanes);
                total = (total.0 + weight * scalar, total.1 + weight * vector);
            }
        }
        total
    }

    fn vector_cost(&self, instruction: &Instruction, simd: Simd, lanes: f64) -> f64 {
        /// Taking a lane out of its vectors, working on it and putting it back.
        const LANE_BY_LANE: f64 = 4.0;
        if let Some(traffic) = self.traffic_of(instruction) {
            let offset = self.shapes.of(traffic.offset);
            let may_span = simd.has_cheap_masks() || !instruction.op.has_effect();
            return match short_stride(offset, traffic.size) {
                _ if traffic.is_consecutive || offset == Shape::Mostly(traffic.size.into()) => 2.0 / lanes,
                _ if offset == Shape::Mostly(0) && !instruction.op.has_effect() => LANE_BY_LANE / lanes,
                Some(stride) if may_span => 2.0 * f64::from(stride.unsigned_abs()) / lanes,
                Some(_) => LANE_BY_LANE / 2.0,
                None => 2.0 * LANE_BY_LANE,
            };
        }
        if let Op::Atomic(atomic) = &instruction.op {
            // Lanes with one place share one access, which costs as much as many other instructions.
            return if self.shapes.of(atomic.operands[0]) == Shape::UNIFORM { -LANE_BY_LANE } else { LANE_BY_LANE };
        }
        let vector = instruction.results.iter().find(|&&result| self.shapes.of(result).is_vector());
        match (vector.map(|&result| self.kernel.type_of(result).scalar), &instruction.op) {
            (None, _) => 1.0 / lanes,
            (Some(Scalar::I128), _) => LANE_BY_LANE,
            (Some(_), &Op::Binary(Binary::UnsignedDiv | Binary::UnsignedRem, index, divisor))
                if matches!(
                    (self.shapes.of(index), self.shapes.of(divisor)),
                    (Shape::Linear(1) | Shape::Mostly(0), Shape::UNIFORM)
                ) =>
            {
                LANE_BY_LANE / lanes
            }
            (Some(_), op @ Op::Binary(..)) if !self.kernel.is_speculable(op) => LANE_BY_LANE,
            (Some(ty), _) => (f64::from(ty.size()) / f64::from(simd.register_size)).max(1.0 / lanes),
        }
    }
}
