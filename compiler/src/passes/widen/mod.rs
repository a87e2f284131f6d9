//! Makes a thread program, in which one instruction stream runs several neighbouring items as the lanes of vectors.
//!
//! This is SPMD vectorisation in the manner of ISPC. `shapes` finds what differs between lanes, `plan` picks their
//! number, `body` and the other files write the kernel's body for that many, and this file puts copies of it in
//! the loops and tests that cover the range. `groups` does that for a kernel with groups.

mod access;
mod area;
mod atomics;
mod body;
mod checks;
mod collectives;
mod control;
mod groups;
mod linear;
mod plan;
mod shapes;
mod tile;
mod waits;

use self::access::LINE;
pub use self::area::Area;
use self::body::Gang;
use self::plan::{CpuPlan, Planner};
pub use self::plan::{Simd, Widening};
use self::shapes::{Neighbours, Shapes};
pub use self::tile::{Capacity, Tiling, tile, tilings};
use super::write::Write;
use crate::ir::{
    Binary, Builder, Compare, Exit, Instruction, Kernel, Launch, Memory, Op, RegionData, Scalar, Space, Type, Value,
    Values,
};

/// A launch that touches this many bytes would push its outputs from the caches before anything read them.
const STREAMING_FOOTPRINT: u64 = 32 << 20;
/// A row of fewer vectors is not worth a masked step to align it.
const MIN_ALIGNED_VECTORS: u64 = 16;

/// What runs a thread program.
#[derive(Clone, Copy, Debug)]
pub enum Hardware {
    /// A thread runs a whole [`Tile`](crate::abi::Tile).
    Cpu(Simd),
    /// A thread runs a few items.
    Gpu,
}

/// The code of one thread.
#[derive(Clone, Debug)]
pub struct ThreadProgram {
    /// The code, not yet simplified.
    pub kernel: Kernel,
    /// The most items that it runs at once.
    pub items: u16,
    /// How many lanes a register should hold.
    pub register_lanes: u16,
    /// What it was made for.
    pub hardware: Hardware,
    /// How [`tile`] shared out its items, if it did.
    pub tiling: Option<Tiling>,
}

/// Turns the simplified code of one item into the code of one thread.
pub fn distribute(kernel: &Kernel, hardware: Hardware, widening: Widening) -> ThreadProgram {
    match (kernel.group, hardware) {
        (Some(group), Hardware::Cpu(simd)) => return groups::distribute(kernel, group, simd, widening),
        (Some(_), Hardware::Gpu) => {
            return ThreadProgram { kernel: kernel.clone(), items: 1, register_lanes: 1, hardware, tiling: None };
        }
        (None, _) => {}
    }
    let source = &with_one_return(kernel.clone());
    let (shapes, one_item) = (&Shapes::new(source, Neighbours::Items), &Shapes::of_one_item(source));
    let planner = Planner { kernel: source, shapes, widening };
    let mut frame = Frame { out: Builder::like(source), planner, one_item, hardware, item: Vec::new() };
    let (items, register_lanes) = match hardware {
        Hardware::Cpu(simd) => {
            let plan = frame.planner.cpu(simd);
            frame.tile(plan);
            (plan.unmasked.unwrap_or(plan.masked), plan.masked)
        }
        Hardware::Gpu => {
            let lanes = frame.planner.gpu_lanes();
            frame.thread(lanes);
            // A GPU has no wide access under a mask.
            if has_masked_access(&frame.out.kernel) {
                return distribute(kernel, hardware, Widening::Never);
            }
            (lanes, 1)
        }
    };
    ThreadProgram { kernel: frame.out.kernel, items, register_lanes, hardware, tiling: None }
}

/// Whether a simplified kernel loads or stores at places that have no pattern from one item to the next.
pub fn has_gathers(kernel: &Kernel) -> bool {
    let source = &with_one_return(kernel.clone());
    let planner =
        Planner { kernel: source, shapes: &Shapes::new(source, Neighbours::Items), widening: Widening::Never };
    planner.gathers()
}

fn has_masked_access(kernel: &Kernel) -> bool {
    kernel.instructions().any(|it| match it.op {
        Op::LoadLanes(access) | Op::StoreLanes { access, .. } => {
            matches!(kernel.memories[access.memory].space, Space::Buffer { .. })
                && kernel.constant(access.mask).is_none()
        }
        _ => false,
    })
}

/// Wraps the body in a block, and makes each `Return` a `Break` from it.
fn with_one_return(kernel: Kernel) -> Kernel {
    let mut builder = Builder::resume(kernel);
    let (label, mut kernel) = (builder.new_label(), builder.kernel);
    for region in kernel.regions.values_mut().filter(|region| region.exit == Exit::Return) {
        region.exit = Exit::Break(label, Values::new());
    }
    let instructions = vec![Instruction { op: Op::Block { label, body: kernel.body }, results: Values::new() }];
    kernel.body = kernel.regions.push(RegionData { parameters: Values::new(), instructions, exit: Exit::Return });
    kernel
}

/// The mask of the first `count` lanes, which are at most all.
fn first_lanes(out: &mut Builder, count: Value, lanes: u16) -> Value {
    let scalar = if lanes > 16 { Scalar::I8 } else { Scalar::I32 };
    let (ids, count) = (out.define(Op::LaneIds, Type { scalar, lanes }), out.resize(count, false, scalar));
    let counts = out.splat(count, lanes);
    out.compare(Compare::SignedLess, ids, counts)
}

/// What a copy of the body is for.
#[derive(Clone, Copy)]
enum Role<'a> {
    /// Full vectors, on the terms of [`Gang`].
    Full { retreat: &'a Exit, streams: Option<(&'a [Memory], Value)> },
    /// The rest: this many items, or one.
    Partial(Option<Value>),
}

/// Builds the code around the copies of the body.
struct Frame<'a> {
    out: Builder,
    planner: Planner<'a>,
    one_item: &'a Shapes<'a>,
    hardware: Hardware,
    /// The position in each dimension but the last.
    item: Vec<Value>,
}

impl Write for Frame<'_> {
    fn out(&mut self) -> &mut Builder {
        &mut self.out
    }
}

impl Frame<'_> {
    fn last_dimension(&self) -> u8 {
        self.out.kernel.dimensions - 1
    }

    /// Appends the body for the items from `x` on, and gives the position after them.
    fn body(&mut self, x: Value, lanes: u16, role: Role) -> Value {
        let (count, retreat, streams) = match role {
            Role::Full { retreat, streams } => (None, Some(retreat), streams),
            Role::Partial(count) => (count, None, None),
        };
        let mask = match count.filter(|_| lanes > 1) {
            None => self.out.constant(Type { scalar: Scalar::Bool, lanes }, 1),
            Some(count) => first_lanes(&mut self.out, count, lanes),
        };
        let first = &[&self.item[..], &[x]].concat();
        let shapes = if lanes == 1 { self.one_item } else { self.planner.shapes };
        let gang = Gang { lanes, first, local: &[], mask, hardware: self.hardware, streams, retreat };
        body::append(&mut self.out, self.planner.kernel, shapes, gang);
        let count = count.unwrap_or_else(|| self.out.index(lanes.into()));
        self.out.binary(Binary::Add, x, count)
    }

    /// A GPU's thread runs one vector, or else its items in turn.
    fn thread(&mut self, lanes: u16) {
        let mut end = self.out.index(0);
        for dimension in 0..=self.last_dimension() {
            let items = if dimension == self.last_dimension() { lanes.into() } else { 1 };
            let [first, thread] = [Launch::First, Launch::Thread].map(|fact| self.launch(fact, dimension));
            let skipped = self.with(Binary::Mul, thread, items);
            let position = self.out.binary(Binary::Add, first, skipped);
            end = self.launch(Launch::End, dimension);
            self.go_on_if_less(position, end, Exit::Return);
            self.item.push(position);
        }
        let x = self.item.pop().expect("a range has a dimension");
        if lanes == 1 {
            self.body(x, 1, Role::Partial(None));
            return;
        }
        let (label, body) = (self.out.new_label(), self.out.new_region());
        let (outer, retreat) = (std::mem::replace(&mut self.out.region, body), &Exit::Break(label, Values::new()));
        let last = self.with(Binary::Add, x, (lanes - 1).into());
        self.go_on_if_less(last, end, retreat.clone());
        self.body(x, lanes, Role::Full { retreat, streams: None });
        self.out.exit(Exit::Return);
        self.out.region = outer;
        self.out.push(Op::Block { label, body }, Values::new());
        let end = self.one_step_on(x, lanes, end);
        self.sweep(x, end, |this, x, _| this.body(x, 1, Role::Partial(None)));
    }

    fn one_step_on(&mut self, x: Value, lanes: u16, end: Value) -> Value {
        let next = self.with(Binary::Add, x, lanes.into());
        self.out.binary(Binary::UnsignedMin, next, end)
    }

    fn tile(&mut self, plan: CpuPlan) {
        let dimension = self.item.len() as u8;
        let (first, end) = (self.launch(Launch::First, dimension), self.launch(Launch::End, dimension));
        if dimension == self.last_dimension() {
            return self.row(first, end, plan);
        }
        self.sweep(first, end, |this, position, _| {
            this.item.push(position);
            this.tile(plan);
            this.with(Binary::Add, position, 1)
        });
    }

    /// Masked steps up to an aligned position, then full ones, then masked ones to the end. One copy does both ends,
    /// and the steps from which the other retreats.
    fn row(&mut self, first: Value, end: Value, plan: CpuPlan) {
        let masked_step = |this: &mut Self, x, end| {
            let left = this.out.binary(Binary::Sub, end, x);
            let count = (plan.masked > 1).then(|| this.with(Binary::UnsignedMin, left, plan.masked.into()));
            this.body(x, plan.masked, Role::Partial(count))
        };
        let Some(lanes) = plan.unmasked else {
            self.sweep(first, end, |this, x, _| masked_step(this, x, end));
            return;
        };
        let (outputs, is_large) = (self.planner.write_only_outputs(), self.is_large());
        let aligned = self.first_aligned(first, end, lanes, &outputs);
        let full_end = self.with(Binary::UnsignedSaturatingSub, end, (lanes - 1).into());
        self.sweep(first, end, |this, x, _| {
            let in_head = this.out.compare(Compare::UnsignedLess, x, aligned);
            let (full_end, streams) = (this.out.select(in_head, x, full_end), Some((&outputs[..], is_large)));
            let x = this.sweep(x, full_end, |this, x, retreat| this.body(x, lanes, Role::Full { retreat, streams }));
            let next = this.one_step_on(x, lanes, end);
            let masked_end = this.out.select(in_head, aligned, next);
            this.sweep(x, masked_end, |this, x, _| masked_step(this, x, masked_end))
        });
    }

    /// Whether the launch touches more than the caches hold.
    fn is_large(&mut self) -> Value {
        let mut buffers: Vec<_> =
            self.planner.traffic().filter(|it| it.is_consecutive).map(|it| (it.memory, it.size)).collect();
        buffers.sort_unstable();
        buffers.dedup();
        let item_size: u64 = buffers.iter().map(|&(_, size)| u64::from(size)).sum();
        let mut items = self.out.index(1);
        for dimension in 0..=self.last_dimension() {
            let range = self.launch(Launch::Range, dimension);
            items = self.out.binary(Binary::Mul, items, range);
        }
        let threshold = self.out.index(STREAMING_FOOTPRINT / item_size.max(1));
        self.out.compare(Compare::UnsignedLessOrEqual, threshold, items)
    }

    /// The first position of a long row at which an output starts a cache line, supposing that the output is laid out
    /// as the range is. A wrong guess costs only speed.
    fn first_aligned(&mut self, first: Value, end: Value, lanes: u16, outputs: &[Memory]) -> Value {
        let kernel = self.planner.kernel;
        let buffers = self
            .planner
            .traffic()
            .filter(|it| it.is_consecutive && matches!(kernel.memories[it.memory].space, Space::Buffer { .. }));
        let Some(traffic) = buffers.min_by_key(|it| !outputs.contains(&it.memory)) else { return first };
        let mut index = self.out.index(0);
        for (dimension, position) in (0..).zip([&self.item[..], &[first]].concat()) {
            let range = self.launch(Launch::Range, dimension);
            let scaled = self.out.binary(Binary::Mul, index, range);
            index = self.out.binary(Binary::Add, scaled, position);
        }
        let start = self.out.define(Op::Address(traffic.memory), Scalar::I64);
        let start = self.with(Binary::UnsignedShr, start, traffic.size.ilog2().into());
        let element = self.out.binary(Binary::Add, start, index);
        let negated = self.with(Binary::Mul, element, u64::MAX);
        let head = self.with(Binary::And, negated, (LINE / traffic.size - 1).into());
        let aligned = self.out.binary(Binary::Add, first, head);
        let length = self.out.binary(Binary::Sub, end, first);
        let long = self.out.index((MIN_ALIGNED_VECTORS * u64::from(lanes)).max(LINE.into()));
        let is_long = self.out.compare(Compare::UnsignedLessOrEqual, long, length);
        self.out.select(is_long, aligned, first)
    }
}
