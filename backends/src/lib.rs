//! Falx's code generators and drivers for CPUs, NVIDIA and AMD.

pub mod abi;
