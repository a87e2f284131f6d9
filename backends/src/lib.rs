//! Falx's code generators and drivers for CPUs, NVIDIA and AMD.

pub mod cpu;
pub mod driver;
mod generate;
mod link;
mod machine;
mod pipeline;
mod ptx_faults;
mod target;
mod target_list;

pub use falx_compiler::abi;
pub use falx_compiler::passes::Widening;
pub use generate::{
    Code, GenerateError, Generator, GroupNeeds, MAX_GPU_ARGUMENTS_SIZE, MAX_PRIVATE_SIZE, Options, Stage, generate,
};
pub use link::LinkError;
pub use target::{CpuLevel, Target};
pub use target_list::{GENERIC, TargetError, TargetList};

/// A hash of the sources of the compiler and the back ends. Code from other sources may expect another launch.
pub const SOURCE_HASH: &str = env!("FALX_SOURCE_HASH");
