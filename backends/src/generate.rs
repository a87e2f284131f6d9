//! From a kernel's IR to the code that a device loads.

use std::fmt;

use falx_compiler::abi::ARGUMENTS_AT;
use falx_compiler::ir::{Kernel, VerifyError};
use falx_compiler::llvm::{self, CompileError, OpenError, Output};
use falx_compiler::passes::{Note, Passes, ThreadProgram, Tiling, Widening};

use crate::link::{LinkError, link_code_object};
use crate::{Target, machine};

/// The most bytes of private arrays that an item may have. Any thread's stack and any GPU's scratch memory hold it.
pub const MAX_PRIVATE_SIZE: u64 = 64 << 10;

/// The most bytes of arguments on a GPU: with the header, what every CUDA driver takes.
pub const MAX_GPU_ARGUMENTS_SIZE: u32 = 4096 - ARGUMENTS_AT as u32;

/// The passes and LLVM recurse as deep as a kernel nests. Only the pages that they touch cost memory.
const COMPILER_STACK_SIZE: usize = 256 << 20;

/// A compiled kernel. Using it needs no LLVM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    /// For the CPU a relocatable ELF file, for CUDA the text of PTX with no final NUL, and for AMD a code object.
    pub bytes: Vec<u8>,
    /// The symbol to call.
    pub entry: String,
    /// How many neighbouring items in `x` a thread runs at once.
    pub items_per_thread: u32,
    /// What its groups need, if it has any.
    pub group: Option<GroupNeeds>,
    /// What the passes did.
    pub notes: Vec<Note>,
}

/// How to launch a kernel with groups, or one that is tiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GroupNeeds {
    /// The items of a group, as `[z, y, x]`.
    pub size: [u32; 3],
    /// The threads that run them on a GPU.
    pub threads: [u32; 3],
    /// The bytes of each group's area, before those that the launch sizes.
    pub area_size: u64,
}

impl GroupNeeds {
    /// The groups that cover a range.
    #[inline(always)]
    pub fn groups(&self, range: [u64; 3]) -> [u64; 3] {
        let count = |axis: usize| divide_up(range[axis], self.size[axis].into());
        [count(0), count(1), count(2)]
    }
}

/// Divisors here are mostly powers of two, and a launch would feel the divisions.
#[inline]
pub(crate) fn divide_up(count: u64, each: u64) -> u64 {
    if each.is_power_of_two() { (count + each - 1) >> each.trailing_zeros() } else { count.div_ceil(each) }
}

/// A stage of compilation that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The simplified IR of one item.
    Simplified,
    /// The IR of one thread.
    Widened,
    /// LLVM IR before any of its passes.
    PlainLlvmIr,
    /// Optimised LLVM IR.
    LlvmIr,
    /// Assembly or PTX.
    Assembly,
}

/// Why there is no code.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says it")]
pub enum GenerateError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Invalid(#[from] VerifyError),
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error("kernels run on the CPU only on x86-64 Linux")]
    UnsupportedHost,
    #[error("FALX_CPU is `{0}`, but must be x86-64, x86-64-v2, x86-64-v3 or x86-64-v4")]
    UnknownCpuLevel(String),
    #[error("cannot compile for `{target}`: with LLVM {llvm}, Falx knows {known}")]
    UnknownArchitecture { target: String, llvm: u32, known: String },
    #[error(
        "the kernel's local arrays take {0} bytes for each item, and the limit is {MAX_PRIVATE_SIZE}: \
         keep large data in a buffer"
    )]
    PrivateArraysTooLarge(u64),
    #[error(
        "the kernel's arguments take {0} bytes, and a GPU's limit is {MAX_GPU_ARGUMENTS_SIZE}: \
         pass large values in a buffer"
    )]
    ArgumentsTooLarge(u32),
    #[error("the kernel was made for sub-groups of {kernel}, and the target has sub-groups of {target}")]
    WrongSubGroupSize { kernel: u32, target: u32 },
    #[error("cannot start the compiler's thread: {0}")]
    NoThread(String),
}

/// Compiles a kernel with the default choices.
pub fn generate(kernel: &Kernel, target: &Target) -> Result<Code, GenerateError> {
    Generator::new(target).code(kernel)
}

/// The choices of a compilation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// When to run several items in one thread's lanes.
    pub widening: Widening,
    /// The passes that do not run.
    pub off: Passes,
    /// For a specialised kernel on a GPU, one of its [`choices`](Generator::choices). It takes the place of `widening`.
    pub tiling: Option<Tiling>,
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.tiling, self.widening) {
            (Some(tiling), _) => tiling.fmt(f),
            (None, Widening::WherePays) => f.write_str("vectors where they seem to pay"),
            (None, Widening::Always) => f.write_str("vectors"),
            (None, Widening::Never) => f.write_str("one item at a time"),
        }
    }
}

impl From<Widening> for Options {
    fn from(widening: Widening) -> Self {
        Self { widening, ..Self::default() }
    }
}

/// Compiles kernels for one target.
#[derive(Clone, Copy, Debug)]
pub struct Generator<'a> {
    /// What to compile for.
    pub target: &'a Target,
    /// How to compile.
    pub options: Options,
}

impl<'a> Generator<'a> {
    /// The default choices.
    pub fn new(target: &'a Target) -> Self {
        Self { target, options: Options::default() }
    }

    /// Compiles a kernel.
    pub fn code(self, kernel: &Kernel) -> Result<Code, GenerateError> {
        on_deep_stack(|| {
            let (kernel, mut notes) = (self.simplify(kernel)?, Vec::new());
            let program = self.widen(&kernel, &mut notes)?;
            let sizes =
                program.tiling.map(|it| [it.extent(), it.threads]).or(kernel.group.map(|group| [group.size; 2]));
            let group = sizes.map(|[size, threads]| GroupNeeds { size, threads, area_size: program.area().size });
            let bytes = match self.target {
                Target::Cpu(_) => self.compile(&program, Output::Object)?,
                Target::Cuda { .. } => self.compile(&program, Output::Assembly)?,
                Target::Amd { .. } => link_code_object(&self.compile(&program, Output::Object)?)?,
            };
            Ok(Code { bytes, entry: kernel.entry(), items_per_thread: program.items.into(), group, notes })
        })
    }

    /// Compiles a kernel as far as a stage, and gives that as text.
    pub fn text(self, kernel: &Kernel, stage: Stage) -> Result<String, GenerateError> {
        on_deep_stack(|| {
            let kernel = &self.simplify(kernel)?;
            let output = match stage {
                Stage::Simplified => return Ok(kernel.to_string()),
                Stage::Widened => return Ok(self.widen(kernel, &mut Vec::new())?.kernel.to_string()),
                Stage::PlainLlvmIr => Output::PlainLlvmIr,
                Stage::LlvmIr => Output::LlvmIr,
                Stage::Assembly => Output::Assembly,
            };
            Ok(String::from_utf8_lossy(&self.compile(&self.widen(kernel, &mut Vec::new())?, output)?).into_owned())
        })
    }

    fn compile(self, program: &ThreadProgram, output: Output) -> Result<Vec<u8>, GenerateError> {
        let library = llvm::open()?;
        let machine = machine::select(self.target, library.version().major)?;
        let is_ptx = matches!((self.target, &output), (Target::Cuda { .. }, Output::Assembly));
        let code = llvm::compile(library, program, &machine, output)?;
        Ok(if is_ptx { crate::ptx_faults::avoid(&code) } else { code })
    }
}

pub(crate) fn on_deep_stack<T: Send>(
    work: impl FnOnce() -> Result<T, GenerateError> + Send,
) -> Result<T, GenerateError> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("falx-compiler".into()).stack_size(COMPILER_STACK_SIZE);
        let thread = builder.spawn_scoped(scope, work).map_err(|error| GenerateError::NoThread(error.to_string()))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
