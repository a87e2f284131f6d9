//! The entry point, address spaces and thread ids of each instruction set.

use std::mem::offset_of;

use inkwell::AddressSpace;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::module::{FlagBehavior, Module};
use inkwell::values::{FunctionValue, InstructionOpcode as Opcode, PointerValue};

use super::{Built, Emitter, Isa, Machine, Part};
use crate::abi::{ARGUMENTS_AT, Header, MAX_GROUP_SIZE, Tile};
use crate::ir::{FloatMode, Group, Kernel, Launch, Scalar};

pub(super) const THREAD_IN_GROUP: [&str; 2] = ["nvvm.read.ptx.sreg.tid", "amdgcn.workitem.id"];
pub(super) const GROUP_IN_GRID: [&str; 2] = ["nvvm.read.ptx.sreg.ctaid", "amdgcn.workgroup.id"];

/// Two bits each for the outputs and inputs of other floats and then of `f32`, where 1 flushes and keeps the sign.
const FLUSH_F32: u64 = 0b0101_0000;
const PTX_KERNEL_CONVENTION: u32 = 71;
const AMDGPU_KERNEL_CONVENTION: u32 = 91;
const GPU_GLOBAL_SPACE: u16 = 1;
const GPU_LOCAL_SPACE: u16 = 3;
const AMDGPU_CONSTANT_SPACE: u16 = 4;
/// Inputs that AMD's runtime would otherwise prepare for each launch.
const AMDGPU_UNUSED_INPUTS: [&str; 8] = [
    "completion-action",
    "default-queue",
    "dispatch-id",
    "heap-ptr",
    "hostcall-ptr",
    "lds-kernel-id",
    "multigrid-sync-arg",
    "queue-ptr",
];

pub(super) fn declare_entry<'c>(
    context: &'c Context,
    module: &Module<'c>,
    kernel: &Kernel,
    &Machine { isa, code_object_version, .. }: &Machine,
) -> FunctionValue<'c> {
    let pointer = |space: u16| context.ptr_type(space.into()).into();
    let signature = match isa {
        Isa::X86 => context.i8_type().fn_type(&[pointer(0), pointer(0), pointer(0)], false),
        Isa::Nvptx => context.void_type().fn_type(&[pointer(0)], false),
        Isa::Amdgpu => context.void_type().fn_type(&[pointer(AMDGPU_CONSTANT_SPACE)], false),
    };
    let function = module.add_function(&kernel.entry(), signature, None);
    let kind = Attribute::get_named_enum_kind_id;
    let flag = |place, name, value| function.add_attribute(place, context.create_enum_attribute(kind(name), value));
    let option = |name: &str, value: &str| {
        function.add_attribute(AttributeLoc::Function, context.create_string_attribute(name, value));
    };
    let number = |number: u32| context.i32_type().const_int(number.into(), false).into();
    let block_size = ARGUMENTS_AT as u32 + kernel.arguments_size;
    let pass_block = |how| {
        let block = context.i8_type().array_type(block_size.next_multiple_of(16));
        function.add_attribute(AttributeLoc::Param(0), context.create_type_attribute(kind(how), block.into()));
        flag(AttributeLoc::Param(0), "align", 16);
    };
    flag(AttributeLoc::Function, "nounwind", 0);
    if isa != Isa::X86 {
        flag(AttributeLoc::Function, "convergent", 0);
    }
    match isa {
        Isa::X86 => {
            flag(AttributeLoc::Param(0), "dereferenceable", block_size.into());
            flag(AttributeLoc::Param(0), "align", 16);
            flag(AttributeLoc::Param(1), "dereferenceable", size_of::<Tile>() as u64);
            flag(AttributeLoc::Param(1), "align", 8);
            option("prefer-vector-width", "512");
            option("min-legal-vector-width", "512");
            option("probe-stack", "inline-asm");
        }
        Isa::Nvptx => {
            function.set_call_conventions(PTX_KERNEL_CONVENTION);
            pass_block("byval");
            if let Some(Group { size: [z, y, x], .. }) = kernel.group {
                // This keeps the registers few enough for the group. Up to LLVM 20 it is read from the annotations.
                option("nvvm.reqntid", &format!("{x},{y},{z}"));
                for (name, size) in [("reqntidx", x), ("reqntidy", y), ("reqntidz", z)] {
                    let (entry, name) = (function.as_global_value().as_pointer_value(), context.metadata_string(name));
                    let node = context.metadata_node(&[entry.into(), name.into(), number(size)]);
                    module.add_global_metadata("nvvm.annotations", &node).expect("it is a node");
                }
            }
        }
        Isa::Amdgpu => {
            function.set_call_conventions(AMDGPU_KERNEL_CONVENTION);
            pass_block("byref");
            let (least, most) = kernel.group.map_or((1, MAX_GROUP_SIZE), |group| (group.items(), group.items()));
            option("amdgpu-flat-work-group-size", &format!("{least},{most}"));
            if let Some(Group { size: [z, y, x], .. }) = kernel.group {
                let node = context.metadata_node(&[x, y, z].map(number));
                function.as_global_value().set_metadata(node, context.get_kind_id("reqd_work_group_size"));
            }
            // LLVM 19's way to allow the instructions that add floats atomically.
            option("amdgpu-unsafe-fp-atomics", "true");
            option("uniform-work-group-size", "true");
            AMDGPU_UNUSED_INPUTS.iter().for_each(|input| option(&format!("amdgpu-no-{input}"), ""));
            if code_object_version > 4 {
                option("amdgpu-no-dispatch-ptr", "");
            }
            let version = context.i32_type().const_int(100 * u64::from(code_object_version), false);
            module.add_basic_value_flag("amdhsa_code_object_version", FlagBehavior::Error, version);
        }
    }
    if kernel.float_mode == FloatMode::Fast && isa != Isa::X86 {
        // LLVM 23 has replaced the text by a number.
        match kind("denormal_fpenv") {
            0 => option("denormal-fp-math-f32", "preserve-sign,preserve-sign"),
            _ => flag(AttributeLoc::Function, "denormal_fpenv", FLUSH_F32),
        }
    }
    function
}

impl<'c> Emitter<'_, 'c> {
    /// Uses the stack at once, so that LLVM cannot move x86's prologue past the first branch. The loop that probes a
    /// large frame overwrites `r11` even where that holds a value.
    pub(super) fn pin_prologue(&self) -> Built<()> {
        if self.isa == Isa::X86 {
            let byte = self.context.i8_type();
            let store = self.builder.build_store(self.builder.build_alloca(byte, "")?, byte.const_zero())?;
            store.set_volatile(true).expect("a store can be volatile");
        }
        Ok(())
    }

    fn parameter(&self, index: u32) -> PointerValue<'c> {
        self.function.get_nth_param(index).expect("the entry point has it").into_pointer_value()
    }

    /// The launch's block of bytes.
    pub(super) fn block(&self) -> PointerValue<'c> {
        self.parameter(0)
    }

    pub(super) fn global_space(&self) -> AddressSpace {
        if self.isa == Isa::X86 { AddressSpace::default() } else { GPU_GLOBAL_SPACE.into() }
    }

    /// NVIDIA's constant bank is small, and serialises lanes that read different entries.
    pub(super) fn table_space(&self) -> AddressSpace {
        if self.isa == Isa::Amdgpu { AMDGPU_CONSTANT_SPACE.into() } else { self.global_space() }
    }

    pub(super) fn leave(&self, panicked: bool) -> Built<()> {
        let status = self.constant(Scalar::I8, panicked.into());
        self.builder.build_return(if self.isa == Isa::X86 { Some(&status) } else { None })?;
        Ok(())
    }

    pub(super) fn launch(&self, fact: Launch, dimension: u8) -> Built<Part<'c>> {
        let axis = self.kernel.axis(dimension);
        let read = |base, array| self.read_fixed(base, array + axis * size_of::<u64>(), self.llvm_type(Scalar::I64));
        match (fact, self.isa) {
            (Launch::First, Isa::X86) => read(self.parameter(1), offset_of!(Tile, first)),
            (Launch::End, Isa::X86) => read(self.parameter(1), offset_of!(Tile, end)),
            (Launch::Range | Launch::End, _) => read(self.block(), offset_of!(Header, range)),
            (Launch::First, _) => read(self.block(), offset_of!(Header, origin)),
            (Launch::Thread, _) => self.thread_id(dimension),
        }
    }

    /// The thread's position in the grid.
    fn thread_id(&self, dimension: u8) -> Built<Part<'c>> {
        let size = match self.isa {
            Isa::X86 => return Ok(self.word(0)),
            Isa::Nvptx => self.id_register(["nvvm.read.ptx.sreg.ntid", ""], dimension)?,
            Isa::Amdgpu => {
                // The three sizes are in the dispatch packet, and from version 5 also in the implicit arguments, which
                // are quicker to read.
                let (holder, start) =
                    if self.machine.code_object_version > 4 { ("implicitarg", 12) } else { ("dispatch", 4) };
                let holder = self.compute(&format!("amdgcn.{holder}.ptr"), &[])?.into_pointer_value();
                let at = start + (2 - self.kernel.axis(dimension)) * size_of::<u16>();
                let (size, _) = self.read(self.field(holder, at), self.llvm_type(Scalar::I16), 2)?;
                self.convert(Opcode::ZExt, size, self.llvm_type(Scalar::I64))?
            }
        };
        let first = self.apply(Opcode::Mul, self.id_register(GROUP_IN_GRID, dimension)?, size)?;
        self.apply(Opcode::Add, first, self.id_register(THREAD_IN_GROUP, dimension)?)
    }

    /// Reads one dimension of a GPU's register, named for NVIDIA and for AMD, as an `i64`.
    pub(super) fn id_register(&self, names: [&str; 2], dimension: u8) -> Built<Part<'c>> {
        let (name, letter) =
            (names[usize::from(self.isa == Isa::Amdgpu)], ["z", "y", "x"][self.kernel.axis(dimension)]);
        self.convert(Opcode::ZExt, self.compute(&format!("{name}.{letter}"), &[])?, self.llvm_type(Scalar::I64))
    }

    /// The start of the group's area.
    pub(super) fn area_start(&self) -> PointerValue<'c> {
        if self.isa == Isa::X86 {
            return self.parameter(2);
        }
        let declare = || {
            let area = self.module.add_global(self.context.i8_type().array_type(0), Some(self.local_space()), "area");
            area.set_alignment(self.area.align);
            area
        };
        self.module.get_global("area").unwrap_or_else(declare).as_pointer_value()
    }

    pub(super) fn local_space(&self) -> AddressSpace {
        GPU_LOCAL_SPACE.into()
    }
}
