//! Falx's code generators and drivers for CPUs, NVIDIA and AMD.

pub use falx_compiler::abi;
