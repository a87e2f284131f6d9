//! LLVM: finding it, and emitting its IR.

mod amd_faults;
mod compile;
mod emit;
mod library;
mod signed_zeros;

pub use compile::{CompileError, Isa, Machine, Output, compile};
pub use library::{Library, OpenError, Version, identity, is_open, open};
