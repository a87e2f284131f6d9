//! Runs machine code for AMD's gfx942 and gfx1100, for tests. It shares no code with Falx.
//!
//! LLVM's disassembler turns an instruction into text, once, and tables turn the text into a closure that does what
//! AMD's instruction set guides say. An unknown opcode or modifier stops the launch, and so does an access outside an
//! allocation, a group's local memory or a lane's scratch memory. Whatever a kernel has not written holds junk.
//!
//! Every access completes at once, so waits, caches and fences mean nothing here. The approximate instructions are
//! more exact than the hardware's.

mod access;
mod alu;
mod code;
mod control;
mod disassembler;
mod dispatch;
mod loader;
mod memory;
mod syntax;
mod wave;

use std::{fmt, str::FromStr};

pub use dispatch::Packet;
pub use loader::{Kernel, Launch, Module};
pub use memory::Memory;

/// An error is a sentence for whoever reads the failed test.
pub type Result<T> = std::result::Result<T, String>;

/// Fills what has not been written.
const JUNK: u8 = 0xcd;

/// A GPU that can be emulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// CDNA 3, as in the Instinct MI300.
    Gfx942,
    /// RDNA 3, as in the Radeon RX 7900.
    Gfx1100,
}

impl Architecture {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Gfx942, Self::Gfx1100];

    /// The bytes of local memory that a group can have.
    pub const LOCAL_MEMORY: u32 = 64 << 10;

    /// The lanes of a wave, unless a kernel asks for 64.
    pub fn wave_size(self) -> u32 {
        match self {
            Self::Gfx942 => 64,
            Self::Gfx1100 => 32,
        }
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gfx942 => "gfx942",
            Self::Gfx1100 => "gfx1100",
        })
    }
}

impl FromStr for Architecture {
    type Err = String;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|it| it.to_string() == name);
        found.ok_or_else(|| format!("the emulator runs gfx942 and gfx1100, not `{name}`"))
    }
}

/// An emulated GPU. It runs one launch at a time, on the calling thread.
pub struct Gpu {
    /// All that its kernels can reach.
    pub memory: Memory,
    architecture: Architecture,
    code: code::Code,
    /// Waves that have ended, whose registers are worth keeping.
    idle_waves: Vec<wave::Wave>,
}

impl Gpu {
    /// A GPU with no memory yet. This opens LLVM.
    pub fn new(architecture: Architecture) -> Result<Self> {
        Ok(Self { memory: Memory::default(), architecture, code: code::Code::new(architecture)?, idle_waves: vec![] })
    }
}
