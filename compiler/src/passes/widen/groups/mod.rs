//! Runs work-groups on the CPU, each on one thread.
//!
//! A group is cut into *gangs* of neighbouring items. Widening gives the code of one gang, with barriers still in it.
//! That is a kernel again, whose items are gangs, and `split` makes its items take turns from barrier to barrier.

mod flatten;
mod skeleton;
mod slots;
mod split;

use super::body::{self, Gang};
use super::plan::{MAX_WIDENED_SIZE, Planner};
use super::shapes::{Neighbours, Shapes};
use super::waits::waiting_loops;
use super::{Hardware, STREAMING_FOOTPRINT, Simd, ThreadProgram, Widening, first_lanes, with_one_return};
use crate::ir::{Binary, Builder, Compare, Group, Kernel, Memory, MemoryData, Op, Scalar, Scope, Space, Type, Value};
use crate::passes::simplify;
use crate::passes::write::Write;

/// The most instructions, counted for each register, that writing out every gang may make.
const MAX_UNROLLED_SIZE: usize = 6_000;
/// Shorter rows would leave most of a register idle, so gangs run across them.
const MIN_ROW: u32 = 4;

/// How a group is cut into gangs.
#[derive(Clone, Copy)]
struct Layout {
    group: Group,
    lanes: u16,
    /// Whether gangs follow the local index. Otherwise each row starts a new one.
    is_flat: bool,
}

impl Layout {
    fn choose(kernel: &Kernel, group: Group, simd: Simd, widening: Widening) -> Self {
        let has_sub_groups = kernel.instructions().any(|it| it.op.collective_scope() == Some(Scope::SubGroup));
        let (width, items) = (group.size[2], group.items());
        let is_flat = width < items && if has_sub_groups { width % group.sub_group_size != 0 } else { width < MIN_ROW };
        let mut layout = Self { group, lanes: group.sub_group_size as u16, is_flat };
        let shapes = &Shapes::new(kernel, Neighbours::InGroup { lanes: layout.lanes, is_flat: false });
        let planner = Planner { kernel, shapes, widening };
        if items == 1 || !planner.is_possible(MAX_WIDENED_SIZE) {
            return Self { group, lanes: 1, is_flat: false };
        }
        if !has_sub_groups {
            let register = simd.register_size / 4;
            // More vectors hide a loop's latency, or save rounds of the loop over gangs.
            let mut lanes = register << planner.vectors_in_flight(simd).ilog2();
            while lanes > register && !layout.row().is_multiple_of(lanes) {
                lanes /= 2;
            }
            layout.lanes = lanes.min(layout.row().next_power_of_two()).min(Type::MAX_LANES.into()) as u16;
        }
        layout
    }

    /// The items from which gangs are cut.
    fn row(self) -> u32 {
        if self.is_flat { self.group.items() } else { self.group.size[2] }
    }

    fn gangs_in_row(self) -> u32 {
        self.row().div_ceil(self.lanes.into())
    }

    fn gangs(self) -> u32 {
        self.group.items() / self.row() * self.gangs_in_row()
    }
}

pub(super) fn distribute(kernel: &Kernel, group: Group, simd: Simd, widening: Widening) -> ThreadProgram {
    let mut source = with_one_return(kernel.clone());
    let layout = Layout::choose(&source, group, simd, widening);
    if layout.is_flat {
        source = with_one_return(simplify(flatten::flatten(kernel.clone(), group)));
    }
    let hardware = Hardware::Cpu(simd);
    let register_lanes = layout.lanes.min((simd.register_size / 4) as u16);
    let mut gang = gang_kernel(&source, layout, hardware);
    // A lone gang has no other to meet or to give way to.
    let is_alone = layout.gangs() == 1;
    for region in gang.regions.values_mut().filter(|_| is_alone) {
        region.instructions.retain(|it| !matches!(it.op, Op::Barrier(_)));
    }
    // Local atomics are plain accesses by now, so the source must say who waits.
    let may_wait = !is_alone && !waiting_loops(&source).is_empty();
    let gang = with_one_return(simplify(gang));
    let registers = layout.gangs() as usize * usize::from(layout.lanes / register_lanes);
    let is_unrolled = is_alone
        || layout.lanes > 1
            && gang.instructions().any(|it| matches!(it.op, Op::Barrier(_)))
            && registers * gang.instructions().count() <= MAX_UNROLLED_SIZE;
    let kernel = split::split(&gang, is_unrolled, may_wait);
    ThreadProgram { kernel: Kernel { group: Some(group), ..kernel }, items: 1, register_lanes, hardware, tiling: None }
}

/// The code of one gang, as a kernel in which the local index numbers the gangs.
fn gang_kernel(source: &Kernel, layout: Layout, hardware: Hardware) -> Kernel {
    let Layout { group, lanes, is_flat } = layout;
    let mut out = Builder::like(source);
    out.kernel.group = Some(Group { size: [1, 1, layout.gangs()], ..group });
    let number = out.define(Op::LocalIndex, Scalar::I64);
    let [row, in_row] =
        [Binary::UnsignedDiv, Binary::UnsignedRem].map(|op| out.with(op, number, layout.gangs_in_row().into()));
    let (x, row_start) = (out.with(Binary::Mul, in_row, lanes.into()), out.with(Binary::Mul, row, layout.row().into()));
    let (mut local, mut first) = (vec![out.binary(Binary::Add, row_start, x)], Vec::new());
    if !is_flat {
        let [z, y] = [Binary::UnsignedDiv, Binary::UnsignedRem].map(|op| out.with(op, row, group.size[1].into()));
        for dimension in 0..source.dimensions {
            let (axis, id) = (source.axis(dimension), out.define(Op::GroupId(dimension), Scalar::I64));
            let start = out.with(Binary::Mul, id, group.size[axis].into());
            local.push([z, y, x][axis]);
            first.push(out.binary(Binary::Add, start, [z, y, x][axis]));
        }
    }
    let mask = if layout.row().is_multiple_of(lanes.into()) {
        out.constant(Type { scalar: Scalar::Bool, lanes }, 1)
    } else {
        let end = out.index(layout.row().into());
        let left = out.binary(Binary::Sub, end, x);
        let count = out.with(Binary::UnsignedMin, left, lanes.into());
        first_lanes(&mut out, count, lanes)
    };
    let shapes = if lanes == 1 {
        Shapes::of_one_item(source)
    } else {
        Shapes::new(source, Neighbours::InGroup { lanes, is_flat })
    };
    let outputs = Planner { kernel: source, shapes: &shapes, widening: Widening::default() }.write_only_outputs();
    let streams = Some((&outputs[..], is_any_large(&mut out, &outputs)));
    let gang = Gang { lanes, first: &first, local: &local, mask, hardware, streams, retreat: None };
    body::append(&mut out, source, &shapes, gang);
    out.kernel
}

/// Whether one of some outputs, with an input of its size, is more than the caches hold. A group's range does not tell.
fn is_any_large(out: &mut Builder, outputs: &[Memory]) -> Value {
    let arguments = out.kernel.memories.iter().find(|(_, it)| it.space == Space::Arguments).map(|(memory, _)| memory);
    let mut is_large = out.boolean(false);
    for &output in outputs {
        let MemoryData { space: Space::Buffer { address_at, .. }, element_size, .. } = out.kernel.memories[output]
        else {
            continue;
        };
        let Some(arguments) = arguments else { break };
        let at = out.index(u64::from(address_at) + 8);
        let length = out.load(arguments, at, Scalar::I64);
        let is_small =
            out.test(Compare::UnsignedLess, length, STREAMING_FOOTPRINT / 2 / u64::from(element_size).max(1));
        let is_this_large = out.not(is_small);
        is_large = out.binary(Binary::Or, is_large, is_this_large);
    }
    is_large
}
