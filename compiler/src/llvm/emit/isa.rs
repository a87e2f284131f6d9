//! The entry point, address spaces and thread ids of each instruction set.

use std::mem::offset_of;

use inkwell::AddressSpace;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::module::{FlagBehavior, Module};
use inkwell::values::{FunctionValue, InstructionOpcode as Opcode, PointerValue};

use super::{Built, Emitter, Isa, Part};
use crate::abi::{ARGUMENTS_AT, ENTRY, Header, MAX_GROUP_SIZE, Tile};
use crate::ir::{FloatMode, Kernel, Launch, Scalar};

const PTX_KERNEL_CONVENTION: u32 = 71;
const AMDGPU_KERNEL_CONVENTION: u32 = 91;
const GPU_GLOBAL_SPACE: u16 = 1;
const AMDGPU_CONSTANT_SPACE: u16 = 4;
/// Where code object version 5 keeps the group's three `u16` sizes among the implicit arguments.
const AMDGPU_GROUP_SIZE_AT: usize = 12;
/// Inputs that AMD's runtime would otherwise prepare for each launch.
const AMDGPU_UNUSED_INPUTS: [&str; 9] = [
    "completion-action",
    "default-queue",
    "dispatch-id",
    "dispatch-ptr",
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
    isa: Isa,
) -> FunctionValue<'c> {
    let pointer = |space: u16| context.ptr_type(space.into()).into();
    let signature = match isa {
        Isa::X86 => context.i8_type().fn_type(&[pointer(0), pointer(0)], false),
        Isa::Nvptx => context.void_type().fn_type(&[pointer(0)], false),
        Isa::Amdgpu => context.void_type().fn_type(&[pointer(AMDGPU_CONSTANT_SPACE)], false),
    };
    let function = module.add_function(ENTRY, signature, None);
    let kind = Attribute::get_named_enum_kind_id;
    let flag = |place, name, value| function.add_attribute(place, context.create_enum_attribute(kind(name), value));
    let option = |name: &str, value: &str| {
        function.add_attribute(AttributeLoc::Function, context.create_string_attribute(name, value));
    };
    let block_size = ARGUMENTS_AT as u32 + kernel.arguments_size;
    let pass_block = |how| {
        let block = context.i8_type().array_type(block_size.next_multiple_of(16));
        function.add_attribute(AttributeLoc::Param(0), context.create_type_attribute(kind(how), block.into()));
        flag(AttributeLoc::Param(0), "align", 16);
    };
    flag(AttributeLoc::Function, "nounwind", 0);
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
        }
        Isa::Amdgpu => {
            function.set_call_conventions(AMDGPU_KERNEL_CONVENTION);
            pass_block("byref");
            option("amdgpu-flat-work-group-size", &format!("1,{MAX_GROUP_SIZE}"));
            option("uniform-work-group-size", "true");
            AMDGPU_UNUSED_INPUTS.iter().for_each(|input| option(&format!("amdgpu-no-{input}"), ""));
            let version = context.i32_type().const_int(500, false);
            module.add_basic_value_flag("amdhsa_code_object_version", FlagBehavior::Error, version);
        }
    }
    if kernel.float_mode == FloatMode::Fast && isa != Isa::X86 {
        option("denormal-fp-math-f32", "preserve-sign,preserve-sign");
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
        let axis = usize::from(self.kernel.dimensions - 1 - dimension);
        let read =
            |base, array| self.read_fixed(base, array + (2 - axis) * size_of::<u64>(), self.llvm_type(Scalar::I64));
        match (fact, self.isa) {
            (Launch::First, Isa::X86) => read(self.parameter(1), offset_of!(Tile, first)),
            (Launch::End, Isa::X86) => read(self.parameter(1), offset_of!(Tile, end)),
            (Launch::Range | Launch::End, _) => read(self.block(), offset_of!(Header, range)),
            (Launch::First, _) => read(self.block(), offset_of!(Header, origin)),
            (Launch::Thread, _) => self.thread_id(axis),
        }
    }

    /// The thread's position in the grid, where axis 0 is `x`.
    fn thread_id(&self, axis: usize) -> Built<Part<'c>> {
        let letter = ["x", "y", "z"][axis];
        let register = |name: &str| self.compute(&format!("{name}.{letter}"), &[]);
        let [group, size, thread] = match self.isa {
            Isa::X86 => return Ok(self.word(0)),
            Isa::Nvptx => ["ctaid", "ntid", "tid"].map(|name| register(&format!("nvvm.read.ptx.sreg.{name}"))),
            Isa::Amdgpu => {
                let implicit = self.compute("amdgcn.implicitarg.ptr", &[])?.into_pointer_value();
                let place = self.field(implicit, AMDGPU_GROUP_SIZE_AT + axis * size_of::<u16>());
                let (size, _) = self.read(place, self.llvm_type(Scalar::I16), 2)?;
                [register("amdgcn.workgroup.id"), Ok(size), register("amdgcn.workitem.id")]
            }
        }
        .map(|number| self.convert(Opcode::ZExt, number?, self.llvm_type(Scalar::I64)));
        self.apply(Opcode::Add, self.apply(Opcode::Mul, group?, size?)?, thread?)
    }
}
