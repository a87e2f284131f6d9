//! What the runtime needs of a device, and each back end's answer.
//!
//! A back end implements [`Backend`] and [`Executable`], and one with its own memory also [`Accelerator`]. These are thin
//! calls with no policy: ordering, data movement and failures are handled once, in the runtime. `gpu` implements all
//! three for any vendor.

mod accelerator;
mod block;
mod check;
mod cpu;
mod cuda;
mod gpu;
mod hip;
mod image;
mod repeat;

use std::fmt;

pub use accelerator::{Accelerator, Direction, Graph, Graphs, Marker, Stream};
pub use block::{ArgumentWriter, Block, freeze};
pub use check::{AccessKind, Finding, Step};
use falx_compiler::ir;
pub use image::{notes, pack};
use repeat::doublings;
pub use repeat::repeat;

use crate::{GenerateError, Options, Target, Widening};

/// Which back end runs a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's processor.
    Cpu,
    /// An NVIDIA GPU.
    Cuda,
    /// An AMD GPU.
    Hip,
    /// An interpreter that finds data races and other mistakes.
    Check,
}

impl DeviceKind {
    /// The kinds of GPU, the preferred one first.
    pub const GPUS: &[Self] = &[Self::Cuda, Self::Hip];
}

/// The name that `FALX_DEVICE` uses.
impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::Check => "check",
        })
    }
}

/// How many devices of a kind the machine has, or why its back end is absent.
pub fn count(kind: DeviceKind) -> Result<usize> {
    match kind {
        DeviceKind::Cpu | DeviceKind::Check => Ok(1),
        DeviceKind::Cuda => cuda::Cuda::count(),
        DeviceKind::Hip => hip::Hip::count(),
    }
}

/// Opens the device of this kind and number, which for `check` is its sub-group size. It is meant to stay open until
/// the process ends.
pub fn open(kind: DeviceKind, index: usize) -> Result<Box<dyn Backend>> {
    Ok(match kind {
        DeviceKind::Cpu => Box::new(cpu::Cpu::open(index)?),
        DeviceKind::Cuda => Box::new(gpu::Gpu::new(cuda::Cuda::open(index)?)),
        DeviceKind::Hip => Box::new(gpu::Gpu::new(hip::Hip::open(index)?)),
        DeviceKind::Check => Box::new(check::Check::open(index)?),
    })
}

/// Why a back end could not do what it was asked.
#[derive(Debug, thiserror::Error)]
pub enum DriverError {
    /// There is no such device, or no driver that works.
    #[error("{0}")]
    Unavailable(String),
    /// No code came of a kernel.
    #[error("{0}")]
    Compile(String),
    /// An allocation failed.
    #[error("{0}")]
    OutOfMemory(String),
    /// Any other call failed.
    #[error("{0}")]
    Failed(String),
}

impl DriverError {
    /// Puts what was being done in front of the message.
    fn context(mut self, doing: String) -> Self {
        let (Self::Unavailable(text) | Self::Compile(text) | Self::OutOfMemory(text) | Self::Failed(text)) = &mut self;
        *text = format!("{doing}: {text}");
        self
    }
}

impl From<GenerateError> for DriverError {
    fn from(error: GenerateError) -> Self {
        Self::Compile(error.to_string())
    }
}

type Result<T, E = DriverError> = std::result::Result<T, E>;

/// What a device allows of work-groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupLimits {
    /// The items of a full sub-group.
    pub sub_group_size: u32,
    /// The most items of a group.
    pub max_items: u32,
    /// The most items of a group in each dimension, as `[z, y, x]`.
    pub max_size: [u32; 3],
    /// The most bytes of local memory for one group, fixed and sized at launch together.
    pub local_memory: u32,
}

/// An open device. Every method works on any thread.
pub trait Backend: Send + Sync {
    /// Which back end this is.
    fn kind(&self) -> DeviceKind;

    /// The product's name.
    fn name(&self) -> &str;

    /// What it allows of work-groups.
    fn groups(&self) -> GroupLimits;

    /// How many groups it can run side by side, at the least: a CPU's threads or a GPU's multiprocessors.
    fn processors(&self) -> usize;

    /// How to compile for a launch of this many items.
    fn widening(&self, items: u64) -> Widening;

    /// Its own memory and streams. A device without them works in the host's memory, and is done with a launch when that
    /// returns.
    fn accelerator(&self) -> Option<&dyn Accelerator>;

    /// How it comes by its kernels.
    fn engine(&self) -> Engine<'_>;

    /// The same device with other code, which is quicker as a small step of a graph. Only its kernels are used.
    fn for_graph_steps(&self) -> Option<Box<dyn Backend>> {
        None
    }

    /// Whether its kernels should name the source of their accesses and collectives, with [`ir::Op::At`].
    fn traces(&self) -> bool {
        false
    }
}

/// How a device comes by a kernel that it can launch.
pub enum Engine<'a> {
    /// Through machine code.
    Compiler(&'a dyn Compiler),
    /// Straight from the IR, which is too quick to be worth caching.
    Interpreter(fn(&ir::Kernel) -> Result<Box<dyn Executable>>),
}

/// The code generator and loader of a device.
pub trait Compiler {
    /// What code is generated for.
    fn target(&self) -> &Target;

    /// The driver's version, if the driver has a part in [`compile`](Self::compile).
    fn compiling_driver(&self) -> Option<&str>;

    /// How many threads the device holds at once, if it is a GPU.
    fn resident_threads(&self) -> u64 {
        0
    }

    /// Turns a kernel into an image, which is worth caching: loading it compiles nothing and needs no LLVM.
    fn compile(&self, kernel: &ir::Kernel, options: Options) -> Result<Vec<u8>>;

    /// Does the driver's part of [`compile`](Self::compile), on a [`pack`]ed [`Code`](crate::Code) of this kernel for a
    /// target that the device runs. It needs no LLVM.
    fn finish(&self, _kernel: &ir::Kernel, image: &[u8]) -> Result<Vec<u8>> {
        Ok(image.to_vec())
    }

    /// A thread's registers and its bytes of stack, where only the driver knows them.
    ///
    /// # Safety
    ///
    /// That of [`load`](Self::load).
    unsafe fn resources(&self, _image: &[u8]) -> Option<[u32; 2]> {
        None
    }

    /// Makes an image ready to launch.
    ///
    /// # Safety
    ///
    /// The image came from [`compile`](Self::compile) or [`finish`](Self::finish), on a back end with the same
    /// [`generator`](Self::generator).
    unsafe fn load(&self, image: &[u8]) -> Result<Box<dyn Executable>>;

    /// Names all that an image depends on besides the kernel and LLVM.
    fn generator(&self, options: Options) -> String {
        format!("{} {} {options:?} {:?}", crate::SOURCE_HASH, self.target(), self.compiling_driver())
    }
}

/// A loaded kernel.
pub trait Executable: Send + Sync {
    /// Queues the whole of the header's range on a stream, or runs it if the device has none. It sets the header's
    /// `origin`.
    ///
    /// # Safety
    ///
    /// The block is as [`abi`](crate::abi) says for this kernel, and its addresses stay valid on the device until the
    /// launch is over. A group's local memory is within the device's limit. After an error, part of the range may still
    /// be running.
    unsafe fn launch(&self, block: &mut Block, stream: Stream) -> Result<()>;
}
