//! The model of which tilings suit a specialised kernel on a GPU.

use super::Tiling;
use super::analysis::Analysis;
use crate::ir::{Instruction, Kernel, Op, Scope, Space};
use crate::passes::affine::{Affine, WIDEST};
use crate::passes::widen::has_gathers;
use crate::passes::widen::waits::waiting_loops;

/// The most instructions that a thread's items may have in all.
const MAX_SIZE: usize = 3_200;
/// The most bytes of private arrays that they may have, which should stay in registers.
const MAX_PRIVATE_SIZE: u64 = 256;
/// The most bytes of local memory for several groups together. Every GPU has room for that twice.
const MAX_LOCAL_SIZE: u64 = 24 << 10;
const MAX_TILINGS: usize = 7;
/// A kernel with groups that is longer than this has been shaped by hand, so timing must show that tiling it pays.
const MAX_NAIVE_SIZE: usize = 250;

/// What the model needs to know of a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// The items of a sub-group.
    pub sub_group_size: u32,
    /// The most items for each thread with which a launch still keeps it busy.
    pub items_per_thread: u64,
}

/// The tilings that are worth timing for a simplified kernel, the likeliest first. If none gives a thread several items,
/// this also says why.
pub fn tilings(kernel: &Kernel, capacity: Capacity) -> (Vec<Tiling>, Option<&'static str>) {
    let model = Model { kernel, capacity, range: kernel.range.map(|size| size.exact().unwrap_or(1 << 20)) };
    let (wide, plain) = kernel.group.map_or_else(|| model.for_range(), |group| model.for_group(group.size));
    let (mut tilings, mut obstacle) = (Vec::new(), "its groups are too small or too few to share out");
    for tiling in wide {
        if tilings.len() < MAX_TILINGS - 1 && !tilings.contains(&tiling) {
            model.obstacle(tiling).map_or_else(|| tilings.push(tiling), |reason| obstacle = reason);
        }
    }
    let (obstacle, place) = (tilings.is_empty().then_some(obstacle), tilings.len());
    for tiling in plain {
        if tilings.len() < MAX_TILINGS && !tilings.contains(&tiling) {
            tilings.push(tiling);
        }
    }
    if kernel.group.is_some() && kernel.instructions().count() > MAX_NAIVE_SIZE {
        tilings[..=place].rotate_right(1);
    }
    (tilings, obstacle)
}

struct Model<'a> {
    kernel: &'a Kernel,
    capacity: Capacity,
    /// A size that is not known is taken to be large.
    range: [u64; 3],
}

impl Model<'_> {
    /// How many neighbouring items fill the widest access, and whether all their rows are aligned for it.
    fn vector(&self) -> (u32, bool) {
        let (kernel, mut affine) = (self.kernel, Affine::new(self.kernel));
        let is_x = |op: &Op| matches!(*op, Op::GlobalId(at) | Op::LocalId(at) if at + 1 == kernel.dimensions);
        let (mut widest, mut is_aligned) = (None, true);
        for Instruction { op, .. } in kernel.instructions() {
            let (Op::Load { memory, offset } | Op::Store { memory, offset, .. }) = *op else { continue };
            let mut sum = affine.sum(offset);
            let Some(x) = sum.terms.iter().position(|term| affine.definitions[term.0].is_some_and(is_x)) else {
                continue;
            };
            let stride = sum.terms.remove(x).1.cast_signed().unsigned_abs();
            if matches!(kernel.memories[memory].space, Space::Buffer { .. }) && stride <= 4 * WIDEST {
                widest = widest.max(Some(1 << stride.trailing_zeros()));
                let (modulus, remainder) = affine.alignment(memory, &sum.terms);
                let is_at_start = remainder.wrapping_add(sum.constant) % WIDEST == 0;
                is_aligned &= modulus == WIDEST && (is_at_start || !op.has_effect());
            }
        }
        widest.map_or((4, false), |widest: u64| ((WIDEST / widest).max(1) as u32, is_aligned))
    }

    /// The tilings with several items for each thread, and those with one.
    fn for_range(&self) -> (Vec<Tiling>, Vec<Tiling>) {
        let (wide, is_aligned) = self.vector();
        let (deep, high) = (self.range[0] >= 8, self.range[1] >= 8);
        let shaped = |items, threads| self.shaped(items, threads, 64);
        let spread = |items| Tiling { is_spread: true, ..shaped([1, 1, items], 256) };
        let mut tilings = Vec::new();
        if self.reuses_rows() {
            let blocks = [([1, 4, wide], is_aligned), ([1, 2, wide], is_aligned), ([4, 1, 1], deep), ([4, 2, 1], deep)];
            let rows = [([1, 8, wide], is_aligned), ([1, 8, 1], high), ([1, 4, 1], high)];
            tilings.extend(blocks.iter().chain(&rows).filter(|it| it.1).map(|it| shaped(it.0, 128)));
            tilings.extend(deep.then(|| self.shaped([4, 1, 1], 512, 512)));
        }
        if is_aligned {
            tilings.extend([(1, 256), (2, 128), (1, 512), (1, 128)].map(|(times, n)| shaped([1, 1, times * wide], n)));
        }
        tilings.push(spread(wide.max(4)));
        tilings.extend(high.then(|| shaped([1, 4, 1], 256)));
        tilings.extend([shaped([1, 1, wide.max(2)], 256), spread(2)]);
        // Neighbours often gather from the same lines, and only those of one group are sure to share a cache.
        let sizes = if has_gathers(self.kernel) && self.capacity.items_per_thread >= 4 {
            [512, 1024, 256]
        } else {
            [256, 512, 128]
        };
        // Where items part, those of a patch part less than those of a row.
        let patches = [(256, 16), (128, 8)].into_iter().filter(|_| high).map(|(n, x)| self.shaped([1; 3], n, x));
        (tilings, sizes.map(|threads| shaped([1; 3], threads)).into_iter().chain(patches).collect())
    }

    /// Whether items in different rows may load the same elements: some buffer is read several times by each.
    fn reuses_rows(&self) -> bool {
        let kernel = self.kernel;
        let buffer = |it: &Instruction| match it.op {
            Op::Load { memory, .. } => matches!(kernel.memories[memory].space, Space::Buffer { .. }).then_some(memory),
            _ => None,
        };
        let mut loads: Vec<_> = kernel.instructions().filter_map(buffer).collect();
        let loops = kernel.instructions().any(|it| matches!(it.op, Op::Loop { .. }));
        loads.sort_unstable();
        self.range[0].max(self.range[1]) >= 8
            && (loops && !loads.is_empty() || loads.windows(3).any(|it| it[0] == it[2]))
    }

    /// A group of about so many threads, which is at most `row` wide if it can have several rows.
    fn shaped(&self, items: [u32; 3], threads: u32, row: u32) -> Tiling {
        let needed = [0, 1, 2].map(|axis| self.range[axis].div_ceil(items[axis].into()).min(threads.into()) as u32);
        let warp = self.capacity.sub_group_size;
        // A narrower group wastes less on a row that is no multiple of its width.
        let row = if self.range[2] < 8 * u64::from(row * items[2]) && row < threads { row.min(warp) } else { row };
        let x = needed[2].min(row);
        let y = needed[1].min(threads / x);
        let z = needed[0].min(threads / (x * y)).min(64);
        let x = needed[2].min((threads / (y * z) / warp * warp).max(x));
        Tiling { threads: [z, y, x], groups: [1; 3], items, is_spread: false }
    }

    fn for_group(&self, size: [u32; 3]) -> (Vec<Tiling>, Vec<Tiling>) {
        let is_row = size[0] * size[1] == 1;
        // The groups and the items in `y` and `x`.
        let shapes: &[[u32; 4]] = match is_row {
            true => &[
                [1, 4, 1, 4],
                [1, 8, 1, 1],
                [1, 4, 1, 1],
                [1, 16, 1, 1],
                [1, 8, 1, 2],
                [1, 2, 1, 8],
                [1, 2, 1, 1],
                [1, 1, 1, 4],
                [1, 1, 1, 8],
                [1, 1, 1, 2],
            ],
            false if self.shares_tiles(size) => &[
                [4, 4, 2, 2],
                [4, 2, 2, 4],
                [2, 4, 4, 1],
                [4, 2, 2, 2],
                [4, 4, 1, 1],
                [2, 2, 2, 2],
                [2, 2, 1, 1],
                [1, 1, 8, 1],
                [1, 1, 2, 2],
            ],
            false => {
                &[[1, 1, 2, 1], [1, 2, 1, 1], [2, 1, 1, 1], [2, 2, 1, 1], [1, 1, 4, 1], [1, 1, 2, 2], [1, 1, 8, 1]]
            }
        };
        let divide = |&[high, wide, rows, columns]: &[u32; 4]| {
            let (groups, items) = ([1, high, wide], [1, rows, columns]);
            let threads = [0, 1, 2].map(|axis| size[axis] / items[axis]);
            let is_whole = |axis: usize| {
                let count = self.kernel.range[axis].exact().map(|range| range.div_ceil(size[axis].into()));
                size[axis].is_multiple_of(items[axis])
                    && (groups[axis] == 1 || count.is_some_and(|it| it % u64::from(groups[axis]) == 0))
            };
            let is_full = items == [1; 3] || threads.iter().product::<u32>() >= self.capacity.sub_group_size;
            ((0..3).all(is_whole) && is_full).then_some(Tiling { threads, groups, items, is_spread: is_row })
        };
        (shapes.iter().filter_map(divide).collect(), divide(&[1; 4]).into_iter().collect())
    }

    /// Whether neighbouring groups fill some local memory alike, as those of a matrix product do.
    fn shares_tiles(&self, threads: [u32; 3]) -> bool {
        let analysis =
            Analysis::new(self.kernel, Tiling { threads, groups: [1, 2, 2], items: [1; 3], is_spread: false });
        let mut local = self.kernel.used_memories().into_iter().filter(|&it| self.kernel.memories[it].space.is_local());
        local.any(|memory| analysis.memories[memory].count_ones() < 2)
    }

    /// Why a tiling with several items for each thread cannot or should not be used.
    fn obstacle(&self, tiling: Tiling) -> Option<&'static str> {
        let (kernel, copies) = (self.kernel, tiling.copies() as u64);
        let has = |wanted: &dyn Fn(&Op) -> bool| kernel.instructions().any(|it| wanted(&it.op));
        let is_sized =
            |op: &Op| op.memory().is_some_and(|it| matches!(kernel.memories[it].space, Space::SizedLocal { .. }));
        if kernel.prints() || has(&|op| matches!(op, Op::Assembly(_))) {
            return Some("it prints or has assembly");
        } else if 2 * kernel.instructions().count() > MAX_SIZE {
            return Some("it is too long");
        } else if has(&|op| *op == Op::HasFailed) || !waiting_loops(kernel).is_empty() {
            return Some("its items may wait for one another");
        } else if tiling.items != [1; 3]
            && has(&|op| op.collective_scope().is_some() && *op != Op::Barrier(Scope::Group))
        {
            return Some("it has sub-group operations or votes, and its groups cannot run side by side");
        } else if tiling.groups != [1; 3] && has(&is_sized) {
            return Some("the launch sizes its local memory");
        } else if copies > self.capacity.items_per_thread {
            return Some("its range would leave the GPU short of threads");
        }
        let analysis = Analysis::new(kernel, tiling);
        let source = &analysis.source;
        let local_size = |memory| match source.memories[memory].space {
            Space::Local { size } => u64::from(size) * tiling.copies_along(analysis.memories[memory]) as u64,
            _ => 0,
        };
        let size: usize = source.instructions().map(|it| tiling.copies_along(analysis.axes_of(it))).sum();
        let parts = |it: &Instruction| {
            let must_stay = |op: &Op| matches!(op, Op::Loop { .. }) || op.collective_scope().is_some();
            let mut inner = it.op.regions().into_iter().flat_map(|region| source.instructions_in(region));
            it.op.label().is_some()
                && analysis.axes_of(it) != 0
                && (must_stay(&it.op) || inner.any(|it| must_stay(&it.op)))
        };
        if source.instructions().any(parts) || analysis.axes_of(&source.regions[source.body].instructions[0]) != 0 {
            Some("its items take different paths")
        } else if size > MAX_SIZE
            || kernel.private_size() * copies > MAX_PRIVATE_SIZE
            || tiling.groups != [1; 3]
                && source.used_memories().into_iter().map(local_size).sum::<u64>() > MAX_LOCAL_SIZE
        {
            Some("it is too long, or its arrays are too large")
        } else {
            None
        }
    }
}
