//! Falx's compiler: typed syntax to structured IR to LLVM IR.

pub mod abi;
pub mod cache;
pub mod ir;
pub mod llvm;
pub mod passes;
mod plain;
mod program;

pub use plain::Plain;
pub use program::{Location, LowerError, MAX_PANIC_WORDS, Message, Program};
