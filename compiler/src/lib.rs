//! Falx's compiler: typed syntax to structured IR to LLVM IR.

pub mod abi;
pub mod cache;
pub mod ir;
pub mod llvm;
mod lower;
pub mod passes;
mod program;
pub mod source;

pub use lower::lower;
pub use program::{Declaration, Location, LowerError, MAX_PANIC_WORDS, Message, Origin, Program};
pub use source::Plain;
