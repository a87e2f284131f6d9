//! Translates a thread program to LLVM IR. This file does control flow.
//!
//! A vector becomes several LLVM values, its *parts*, each as wide as a register. LLVM would split wide vectors itself,
//! but it keeps their masks whole and shuffles them at each use. On a GPU a part is one scalar.

mod approximate;
mod arithmetic;
mod assembly;
mod atomics;
mod build;
mod groups;
mod isa;
mod lanes;
mod lines;
mod memory;
mod ptx;
mod report;
mod strided;
mod unroll;

use cranelift_entity::SecondaryMap;
use inkwell::basic_block::BasicBlock;
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::values::{BasicValueEnum, FunctionValue, MetadataValue, PhiValue, PointerValue};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use self::lines::Locator;
pub(super) use self::memory::freeze;
pub(super) use self::ptx::PURE;
use super::{CompileError, Isa, Machine};
use crate::ir::{Exit, Instruction, Kernel, Label, Launch, Memory, Op, Region, Value};
use crate::passes::{Area, Hardware, ThreadProgram};

type Part<'c> = BasicValueEnum<'c>;
type Parts<'c> = SmallVec<[Part<'c>; 1]>;
type Built<T> = Result<T, CompileError>;

impl From<BuilderError> for CompileError {
    fn from(error: BuilderError) -> Self {
        Self(error.to_string())
    }
}

/// A block and the phis that receive its values.
#[derive(Clone)]
struct Landing<'c> {
    block: BasicBlock<'c>,
    phis: Vec<PhiValue<'c>>,
}

struct Emitter<'a, 'c> {
    context: &'c Context,
    module: &'a Module<'c>,
    builder: Builder<'c>,
    function: FunctionValue<'c>,
    kernel: &'a Kernel,
    isa: Isa,
    machine: &'a Machine,
    area: Area,
    /// Whether a panic ends its AMD wave on the spot; see [`Self::end_wave`].
    ends_waves: bool,
    /// Where a wave that has ended would go on: the next round of the innermost loop, or the end of a nearer construct.
    sequel: Option<Landing<'c>>,
    hardware: Hardware,
    /// Whether a panic's item is its thread, which its words then leave out.
    threads_are_items: bool,
    register_lanes: u16,
    values: SecondaryMap<Value, Parts<'c>>,
    memories: SecondaryMap<Memory, Option<PointerValue<'c>>>,
    /// The shared memories in use.
    writable: Vec<Memory>,
    /// The local memories that a CPU should keep out of its registers.
    broadcast: Vec<Memory>,
    /// Where a scatter's inactive lanes store, on a CPU that would otherwise branch on each lane.
    sink: Option<PointerValue<'c>>,
    breaks: SecondaryMap<Label, Option<Landing<'c>>>,
    continues: SecondaryMap<Label, Option<Landing<'c>>>,
    /// The metadata of the loops that LLVM should unroll.
    unrolling: SecondaryMap<Label, Option<MetadataValue<'c>>>,
    /// The code that reports a panic, shared by all with the same number of words.
    panics: FxHashMap<usize, Landing<'c>>,
    own_reports: u32,
    /// `None` for a kernel without lines.
    locator: Option<Locator>,
}

/// Adds the entry point to `module`.
pub(super) fn kernel<'c>(
    context: &'c Context,
    module: &Module<'c>,
    program: &ThreadProgram,
    machine: &Machine,
) -> Built<()> {
    let &ThreadProgram { ref kernel, register_lanes, hardware, .. } = program;
    let isa = machine.isa;
    let (values, memories, writable, broadcast, breaks, continues, panics) = Default::default();
    let (builder, function) = (context.create_builder(), isa::declare_entry(context, module, kernel, machine));
    let mut emitter = Emitter {
        context,
        module,
        builder,
        function,
        kernel,
        isa,
        machine,
        area: program.area(),
        ends_waves: isa == Isa::Amdgpu
            && kernel.instructions().any(|it| it.op == Op::HasFailed || it.op.collective_scope().is_some()),
        sequel: None,
        hardware,
        threads_are_items: kernel.group.is_some() && isa != Isa::X86 && program.tiling.is_none(),
        register_lanes,
        values,
        memories,
        writable,
        broadcast,
        breaks,
        continues,
        panics,
        sink: None,
        own_reports: 0,
        unrolling: SecondaryMap::new(),
        locator: None,
    };
    emitter.builder.position_at_end(emitter.new_block());
    if let Some(first) =
        kernel.lines.start.as_ref().or_else(|| kernel.instructions().find_map(|it| kernel.lines.of(it)))
    {
        emitter.locator.insert(Locator::new(module, function, first)).move_to(&emitter.builder, first);
    }
    emitter.pin_prologue()?;
    emitter.locate_memories()?;
    emitter.find_broadcast_tiles()?;
    emitter.region(kernel.body)
}

impl<'c> Emitter<'_, 'c> {
    fn region(&mut self, region: Region) -> Built<()> {
        let region = &self.kernel.regions[region];
        region.instructions.iter().try_for_each(|instruction| self.instruction(instruction))?;
        match &region.exit {
            Exit::Break(label, values) => self.jump(self.breaks[*label].as_ref(), values),
            Exit::Continue(label, values) => {
                self.jump(self.continues[*label].as_ref(), values)?;
                self.advise_unrolling(*label);
                Ok(())
            }
            Exit::Return => self.leave(false),
            Exit::Panic(report) if self.ends_waves => self.end_wave(report).and_then(|()| self.pretend_to_go_on()),
            Exit::Unreachable if self.ends_waves => self.pretend_to_go_on(),
            Exit::Panic(report) => {
                let block = self.panic_edge(report)?;
                Ok(self.builder.build_unconditional_branch(block).map(drop)?)
            }
            Exit::Unreachable => Ok(self.builder.build_unreachable().map(drop)?),
        }
    }

    fn instruction(&mut self, instruction: &Instruction) -> Built<()> {
        let Instruction { op, results } = instruction;
        if let Some((locator, line)) = self.locator.as_mut().zip(self.kernel.lines.of(instruction)) {
            locator.move_to(&self.builder, line);
        }
        let parts = match *op {
            Op::If { label, .. } | Op::Block { label, .. } | Op::Loop { label, .. } => {
                return self.construct(label, instruction);
            }
            Op::Assert { condition, ref report } => return self.assert(self.scalar(condition), report),
            Op::Barrier(scope) => return self.barrier(scope),
            Op::Fence(ordering, scope) => return self.fence(ordering, scope),
            Op::At(_) => return Ok(()),
            Op::Atomic(ref atomic) => match self.atomic(atomic, results)? {
                Some(old) => smallvec![old],
                None => return Ok(()),
            },
            Op::Assembly(ref assembly) => match results.first() {
                Some(&result) => self.users_assembly(assembly, Some(self.kernel.type_of(result)))?,
                None => return self.users_assembly(assembly, None).map(drop),
            },
            Op::HasFailed => smallvec![self.has_failed()?],
            Op::Count(a) => smallvec![self.count(self.scalar(a))?],
            Op::Ballot(a) => smallvec![self.ballot(self.scalar(a))?],
            Op::Shuffle { value, lane } => smallvec![self.shuffle_items(value, lane)?],
            Op::GlobalId(dimension) => smallvec![self.global_id(dimension)?],
            Op::LocalId(dimension) => smallvec![self.local_id(dimension)?],
            Op::LocalIndex => smallvec![self.local_index()?],
            Op::GroupId(dimension) => smallvec![self.group_id(dimension)?],
            Op::Range(dimension) => smallvec![self.launch(Launch::Range, dimension)?],
            Op::MaskBits(mask) => smallvec![self.all_mask_bits(mask)?],
            Op::Permute { vector, lanes } => self.permute(vector, lanes)?,
            Op::Print(ref report) => return self.print(report),
            Op::Store { memory, offset, value } => return self.store(memory, offset, value),
            Op::Prefetch { memory, offset } => return self.prefetch(memory, offset),
            Op::StoreLanes { access, value, streaming } => return self.store_lanes(access, value, streaming),
            Op::Load { memory, offset } => smallvec![self.load(memory, offset, self.kernel.type_of(results[0]))?],
            Op::LoadLanes(access) => self.load_lanes(access, self.kernel.type_of(results[0]))?,
            Op::Address(memory) => smallvec![self.address(memory)?],
            Op::Launch(fact, dimension) => smallvec![self.launch(fact, dimension)?],
            Op::Splat(a) => self.splat(a, self.kernel.type_of(results[0]))?,
            Op::Join(ref values) => values.iter().map(|&value| self.scalar(value)).collect(),
            Op::LaneIds => self.lane_ids(self.kernel.type_of(results[0])),
            Op::Extract { vector, lane } => smallvec![self.extract(vector, lane)?],
            Op::Any(mask) => smallvec![self.any(mask)?],
            Op::FirstLane(mask) => smallvec![self.first_lane(mask)?],
            Op::Unary(..) | Op::Binary(..) | Op::Compare(..) | Op::Cast(..) | Op::MulAdd(..) | Op::Select(..) => {
                self.arithmetic(op, self.kernel.type_of(results[0]))?
            }
            Op::HasApproximations => return Err(CompileError("it is not a thread program".into())),
        };
        self.values[results[0]] = parts;
        Ok(())
    }

    fn construct(&mut self, label: Label, Instruction { op, results }: &Instruction) -> Built<()> {
        let end = self.landing(results)?;
        let end_block = end.block;
        let outer_sequel = self.sequel.replace(end.clone());
        self.breaks[label] = Some(end);
        match *op {
            Op::If { condition, then, otherwise, .. } => {
                let blocks = [self.new_block(), self.new_block()];
                let (then_is_cold, otherwise_is_cold) = (self.is_cold(then), self.is_cold(otherwise));
                let likely = (then_is_cold != otherwise_is_cold).then_some(otherwise_is_cold);
                self.branch(self.scalar(condition), blocks[0], blocks[1], likely)?;
                for (block, region) in blocks.into_iter().zip([then, otherwise]) {
                    self.builder.position_at_end(block);
                    self.region(region)?;
                }
            }
            Op::Loop { ref initial, body, .. } => {
                let head = self.landing(&self.kernel.regions[body].parameters)?;
                self.jump(Some(&head), initial)?;
                self.builder.position_at_end(head.block);
                self.sequel = Some(head.clone());
                self.continues[label] = Some(head);
                self.unrolling[label] = self.unrolling_advice(body);
                self.region(body)?;
            }
            _ => self.region(op.regions()[0])?,
        }
        self.sequel = outer_sequel;
        self.builder.position_at_end(end_block);
        Ok(())
    }

    /// Whether a region panics, or only looks for a lane that does.
    fn is_cold(&self, region: Region) -> bool {
        let panics = |region: Region| matches!(self.kernel.regions[region].exit, Exit::Panic(_));
        let last = self.kernel.regions[region].instructions.last();
        panics(region) || last.is_some_and(|it| it.op.regions().into_iter().any(panics))
    }

    /// Makes a block whose phis define `values`.
    fn landing(&mut self, values: &[Value]) -> Built<Landing<'c>> {
        let (here, block) = (self.current_block(), self.new_block());
        self.builder.position_at_end(block);
        let mut phis = Vec::new();
        for &value in values {
            let ty = self.kernel.type_of(value);
            for _ in 0..self.part_count(ty) {
                let phi = self.builder.build_phi(self.part_type(ty), "")?;
                self.values[value].push(phi.as_basic_value());
                phis.push(phi);
            }
        }
        self.builder.position_at_end(here);
        Ok(Landing { block, phis })
    }

    fn jump(&self, landing: Option<&Landing<'c>>, values: &[Value]) -> Built<()> {
        let landing = landing.expect("a verified exit aims at an enclosing construct");
        for (phi, part) in landing.phis.iter().zip(values.iter().flat_map(|&value| self.parts(value))) {
            phi.add_incoming(&[(&part, self.current_block())]);
        }
        Ok(self.builder.build_unconditional_branch(landing.block).map(drop)?)
    }
}
