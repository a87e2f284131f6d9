//! Runs LLVM on a thread program: emit, optimise, generate code.

use std::ffi::c_void;
use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::llvm_sys::prelude::LLVMDiagnosticInfoRef;
use inkwell::llvm_sys::{LLVMDiagnosticSeverity, core};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, FileType, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple};

use super::{Library, amd_faults, emit, signed_zeros};
use crate::ir::{Kernel, Op};
use crate::passes::ThreadProgram;

// Past these sizes only LLVM's linear passes run: `instcombine` and `indvars` take up to cubic time in the number of
// conditions above an instruction.
const MAX_CHECKS: usize = 256;
const MAX_LOOPS: usize = 128;
const MAX_INSTRUCTIONS: usize = 20_000;
/// Past this size LLVM's optimising code generator can take minutes, so its quick one runs.
const MAX_OPTIMISED_INSTRUCTIONS: usize = 60_000;

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Isa {
    X86,
    Nvptx,
    Amdgpu,
}

/// What to compile for.
#[derive(Clone, Debug)]
pub struct Machine {
    /// The instruction set.
    pub isa: Isa,
    /// A processor that this LLVM knows.
    pub processor: String,
    /// LLVM's feature string.
    pub features: String,
    /// AMD's code object version. The other instruction sets ignore it.
    pub code_object_version: u32,
}

/// What to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// LLVM IR before any pass, as text.
    PlainLlvmIr,
    /// Optimised LLVM IR, as text.
    LlvmIr,
    /// Assembly or PTX.
    Assembly,
    /// A relocatable ELF file.
    Object,
}

/// LLVM refused a kernel.
#[derive(Clone, Debug, thiserror::Error)]
#[error("LLVM cannot compile the kernel: {0}")]
pub struct CompileError(pub(super) String);

impl CompileError {
    fn new(reason: impl ToString) -> Self {
        Self(reason.to_string())
    }
}

/// Compiles a verified thread program.
pub fn compile(
    library: &Library,
    program: &ThreadProgram,
    machine: &Machine,
    output: Output,
) -> Result<Vec<u8>, CompileError> {
    let mut errors: Vec<String> = Vec::new();
    let context = Context::create();
    // SAFETY: `errors` outlives the context, and is read only after the last call that could report one.
    unsafe { core::LLVMContextSetDiagnosticHandler(context.raw(), Some(collect_error), (&raw mut errors).cast()) };
    let target = target_machine(machine, &program.kernel)?;
    // Comments name the spills, and give AMD's counts of registers.
    let is_for_reading = machine.isa != Isa::Nvptx && output == Output::Assembly && !program.kernel.lines.is_empty();
    target.set_asm_verbosity(is_for_reading);
    let module = context.create_module("falx");
    module.set_triple(&target.get_triple());
    module.set_data_layout(&target.get_target_data().get_data_layout());
    emit::kernel(&context, &module, program, machine)?;
    module.verify().map_err(CompileError::new)?;
    if output == Output::PlainLlvmIr {
        return Ok(module.to_string().into_bytes());
    }
    module.run_passes(&pipeline(&program.kernel), &target, PassBuilderOptions::create()).map_err(CompileError::new)?;
    if machine.isa != Isa::X86 {
        signed_zeros::keep(&module);
    }
    if machine.isa == Isa::Amdgpu {
        amd_faults::avoid(&module, library.version().major)?;
    }
    let file_type = match output {
        Output::PlainLlvmIr | Output::LlvmIr => return Ok(module.to_string().into_bytes()),
        Output::Assembly => FileType::Assembly,
        Output::Object => FileType::Object,
    };
    let buffer = target.write_to_memory_buffer(&module, file_type).map_err(CompileError::new)?;
    if errors.is_empty() { Ok(buffer.as_slice().to_vec()) } else { Err(CompileError(errors.join("; "))) }
}

/// Without a handler, LLVM prints warnings and exits the process on an error.
extern "C" fn collect_error(info: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic, and the pointer that `compile` gave it. The text is ours to dispose of.
    unsafe {
        if core::LLVMGetDiagInfoSeverity(info) == LLVMDiagnosticSeverity::LLVMDSError {
            let text = core::LLVMGetDiagInfoDescription(info);
            (*errors.cast::<Vec<String>>()).push(std::ffi::CStr::from_ptr(text).to_string_lossy().into_owned());
            core::LLVMDisposeMessage(text);
        }
    }
}

fn target_machine(machine: &Machine, kernel: &Kernel) -> Result<TargetMachine, CompileError> {
    // LLVM's registry of targets has no lock, so all are registered before any is looked up.
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        let config = InitializationConfig { asm_parser: false, disassembler: false, ..Default::default() };
        Target::initialize_x86(&config);
        Target::initialize_nvptx(&config);
        Target::initialize_amd_gpu(&InitializationConfig { asm_parser: true, ..config });
    });
    let triple = TargetTriple::create(match machine.isa {
        Isa::X86 => "x86_64-unknown-linux-gnu",
        Isa::Nvptx => "nvptx64-nvidia-cuda",
        Isa::Amdgpu => "amdgcn-amd-amdhsa",
    });
    // AMD's quick one spills every value, which a large kernel's scratch memory would not hold.
    let is_quick = machine.isa != Isa::Amdgpu && kernel.instructions().count() > MAX_OPTIMISED_INSTRUCTIONS;
    let (level, model) =
        (if is_quick { OptimizationLevel::None } else { OptimizationLevel::Default }, CodeModel::Default);
    Target::from_triple(&triple)
        .map_err(CompileError::new)?
        .create_target_machine(&triple, &machine.processor, &machine.features, level, RelocMode::PIC, model)
        .ok_or_else(|| CompileError(format!("it has no code generator for {}", machine.processor)))
}

/// Everything is inlined, simplified and widened already, so most of `default<O2>` would only cost time.
fn pipeline(kernel: &Kernel) -> String {
    const TIDY: &str = "instcombine<no-verify-fixpoint>,simplifycfg";
    let count = |wanted: fn(&Op) -> bool| kernel.instructions().filter(|it| wanted(&it.op)).count();
    let loops = count(|op| matches!(op, Op::Loop { .. }));
    let checks = count(|op| matches!(op, Op::Assert { .. }));
    if checks > MAX_CHECKS || loops > MAX_LOOPS || count(|_| true) > MAX_INSTRUCTIONS {
        return "function(sroa,early-cse,simplifycfg)".into();
    }
    let mut passes = format!("sroa,early-cse<memssa>,{TIDY}");
    if loops > 0 {
        passes += &format!(
            ",jump-threading,correlated-propagation,loop-mssa(loop-rotate,licm,simple-loop-unswitch),{TIDY},\
             loop(indvars,loop-deletion,loop-unroll-full),sroa,gvn,dse,loop-unroll<O2>,{TIDY},loop-mssa(licm)"
        );
    }
    format!("function({passes})")
}
