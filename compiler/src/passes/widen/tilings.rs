//! The model of which tilings suit a specialised kernel on a GPU.

use super::shapes::Shape;
use super::tile::{Analysis, Tiling};
use super::waits::waiting_loops;
use crate::ir::{FloatMode, Instruction, Kernel, Op, Scope, Space};
use crate::passes::affine::{Affine, WIDEST};

/// The most instructions that a thread's items may have in all.
const MAX_SIZE: usize = 3_200;
/// The most bytes of private arrays that they may have, which should stay in registers.
const MAX_PRIVATE_SIZE: u64 = 256;
const MAX_TILINGS: usize = 6;
/// A kernel with groups that is longer than this has been shaped by hand, so timing must show that tiling it pays.
const MAX_NAIVE_SIZE: usize = 200;

/// What the model needs to know of a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// The items of a sub-group.
    pub sub_group_size: u32,
    /// How many threads it can hold at once.
    pub threads: u64,
}

/// The tilings that are worth timing for a simplified kernel, the likeliest first. If none gives a thread several items,
/// this also says why.
pub fn tilings(kernel: &Kernel, capacity: Capacity) -> (Vec<Tiling>, Option<&'static str>) {
    let model = Model { kernel, capacity, range: kernel.range.map(|size| size.exact().unwrap_or(1 << 20)) };
    let (mut tilings, mut obstacle) = (Vec::new(), None);
    for tiling in kernel.group.map_or_else(|| model.for_range(), |group| model.for_group(group.size)) {
        match model.obstacle(tiling) {
            Some(reason) => obstacle = Some(reason),
            None if tilings.len() < MAX_TILINGS && !tilings.contains(&tiling) => tilings.push(tiling),
            None => {}
        }
    }
    let is_widened = tilings.iter().any(|it| it.copies() > 1);
    (tilings, (!is_widened).then(|| obstacle.unwrap_or("its groups are too small to share out")))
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
        let is_x = |affine: &Affine, value| matches!(affine.definitions[value], Some(&(Op::GlobalId(dimension) | Op::LocalId(dimension))) if dimension + 1 == kernel.dimensions);
        let (mut widest, mut is_aligned) = (None, true);
        for Instruction { op, .. } in kernel.instructions() {
            let (Op::Load { memory, offset } | Op::Store { memory, offset, .. }) = *op else { continue };
            let mut sum = affine.sum(offset);
            let Some(x) = sum.terms.iter().position(|term| is_x(&affine, term.0)) else { continue };
            let stride = sum.terms.remove(x).1.cast_signed().unsigned_abs();
            if matches!(kernel.memories[memory].space, Space::Buffer { .. }) && stride <= 4 * WIDEST {
                widest = widest.max(Some(1 << stride.trailing_zeros()));
                let (modulus, remainder) = affine.alignment(memory, &sum.terms);
                is_aligned &=
                    modulus == WIDEST && (remainder.wrapping_add(sum.constant) % WIDEST == 0 || !op.has_effect());
            }
        }
        widest.map_or((4, false), |widest: u64| ((WIDEST / widest).max(1) as u32, is_aligned))
    }

    fn for_range(&self) -> Vec<Tiling> {
        let (wide, is_aligned) = self.vector();
        let (deep, high, row) = (self.range[0] >= 8, self.range[1] >= 8, wide.max(4));
        let shaped = |items, is_spread, threads| self.shaped(items, is_spread, threads, 64);
        let mut tilings = Vec::new();
        if self.reuses_rows() {
            if is_aligned {
                tilings.extend([[1, 4, wide], [1, 2, wide], [1, 8, wide]].map(|items| shaped(items, false, 128)));
            }
            tilings.extend([[8, 1, 1], [4, 2, 1], [4, 1, 1]].iter().filter(|_| deep).map(|&it| shaped(it, false, 128)));
            tilings.extend([[1, 8, 1], [1, 4, 1]].iter().filter(|_| high).map(|&it| shaped(it, false, 128)));
        }
        if is_aligned {
            tilings.extend([256, 512, 128].map(|threads| shaped([1, 1, wide], false, threads)));
            tilings.push(shaped([1, 1, 2 * wide], false, 128));
        }
        tilings.push(shaped([1, 1, row], true, 256));
        tilings.extend(high.then(|| shaped([1, 4, 1], false, 256)));
        tilings.extend((!is_aligned).then(|| shaped([1, 1, wide], false, 256)));
        tilings.push(shaped([1, 1, 2], true, 256));
        // One item for each thread is always tried, and where items part, so are warps that cover a patch.
        let fits = |tiling: &Tiling| self.obstacle(*tiling).is_none();
        let (mut tilings, refused): (Vec<_>, Vec<_>) = tilings.into_iter().partition(fits);
        tilings.truncate(MAX_TILINGS - 1);
        tilings.extend([256, 128].map(|threads| shaped([1; 3], false, threads)));
        tilings.extend([(128, 8), (256, 16)].iter().filter(|_| high).map(|&(n, x)| self.shaped([1; 3], false, n, x)));
        tilings.extend([64, 512].map(|threads| shaped([1; 3], false, threads)));
        tilings.extend(refused.last());
        tilings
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
        self.range[0] * self.range[1] >= 8 && (loops && !loads.is_empty() || loads.windows(3).any(|it| it[0] == it[2]))
    }

    /// A group of about so many threads, which is at most `row` wide if it can have several rows.
    fn shaped(&self, items: [u32; 3], is_spread: bool, threads: u32, row: u32) -> Tiling {
        let needed = [0, 1, 2].map(|axis| self.range[axis].div_ceil(items[axis].into()).min(threads.into()) as u32);
        let warp = self.capacity.sub_group_size;
        // A narrower group wastes less on a row that is no multiple of its width.
        let row = if self.range[2] < 8 * u64::from(row * items[2]) { row.min(warp) } else { row };
        let x = needed[2].min(row);
        let y = needed[1].min(threads / x);
        let z = needed[0].min(threads / (x * y)).min(64);
        let x = needed[2].min((threads / (y * z) / warp * warp).max(x));
        Tiling { threads: [z, y, x], items, is_spread }
    }

    fn for_group(&self, size: [u32; 3]) -> Vec<Tiling> {
        let (wide, is_aligned) = self.vector();
        let mut choices = match size[0] * size[1] {
            1 => vec![([1, 1, 4], true), ([1, 1, 8], true), ([1, 1, 2], true)],
            _ => [[1, 4, 2], [1, 2, 2], [1, 4, 4], [1, 4, 1], [1, 2, 1], [1, 8, 1]].map(|it| (it, false)).to_vec(),
        };
        if is_aligned && size[0] * size[1] == 1 {
            choices.extend([wide, 4, 8].map(|items| ([1, 1, items], false)));
        }
        let place = if self.kernel.instructions().count() <= MAX_NAIVE_SIZE { 1 } else { 0 };
        let divide = |(items, is_spread): ([u32; 3], bool)| {
            let tiling = Tiling { threads: [0, 1, 2].map(|axis| size[axis] / items[axis]), items, is_spread };
            let threads = tiling.threads.iter().product::<u32>();
            (tiling.extent() == size && threads >= self.capacity.sub_group_size).then_some(tiling)
        };
        let mut tilings: Vec<_> = choices.into_iter().filter_map(divide).collect();
        tilings.insert(place.min(tilings.len()), Tiling { threads: size, items: [1; 3], is_spread: false });
        tilings
    }

    /// Why a tiling cannot or should not be used.
    fn obstacle(&self, tiling: Tiling) -> Option<&'static str> {
        let (kernel, copies) = (self.kernel, tiling.copies());
        let has = |wanted: &dyn Fn(&Op) -> bool| kernel.instructions().any(|it| wanted(&it.op));
        let items = self.range.iter().fold(1_u64, |items, &size| items.saturating_mul(size));
        let is_constant = |axis: usize| tiling.items[axis] > 1 && tiling.threads[axis] == 1;
        if copies == 1 {
            return None;
        } else if kernel.prints() || has(&|op| matches!(op, Op::Assembly(_))) {
            return Some("it prints or has assembly");
        } else if has(&|op| op.collective_scope().is_some() && *op != Op::Barrier(Scope::Group)) {
            return Some("it has sub-group operations or votes");
        } else if has(&|op| *op == Op::HasFailed) || !waiting_loops(kernel).is_empty() {
            return Some("its items may wait for one another");
        } else if items / (copies as u64) < self.capacity.threads / 4 {
            return Some("its range would leave the GPU short of threads");
        } else if kernel.instructions().count() * copies > MAX_SIZE
            || kernel.private_size() * copies as u64 > MAX_PRIVATE_SIZE
        {
            return Some("it is too long, or its arrays are too large");
        } else if kernel.float_mode == FloatMode::Fast && (0..3).any(is_constant) {
            return Some("constant ids would change what `fp = fast` approximates");
        }
        let analysis = Analysis::new(kernel, tiling.extent());
        let (source, shapes) = (&analysis.source, analysis.shapes(tiling.items));
        let parts = |it: &Instruction| {
            let is_long = |op: &Op| matches!(op, Op::Loop { .. } | Op::Barrier(_));
            let inner = || it.op.regions().into_iter().flat_map(|region| source.instructions_in(region));
            it.op.label().is_some_and(|label| shapes.is_masked(label) && shapes.is_root(label))
                && (is_long(&it.op) || inner().any(|it| is_long(&it.op)))
        };
        let stays = |it: &Instruction| it.results.iter().all(|&result| shapes.of(result) == Shape::UNIFORM);
        let whole = &source.regions[source.body].instructions[0].op;
        if source.instructions().any(parts) || whole.label().is_some_and(|label| shapes.is_masked(label)) {
            Some("its items take different paths")
        } else {
            source.instructions().all(stays).then_some("its items do not differ")
        }
    }
}
