//! LLVM: finding it, and emitting its IR.

mod library;

pub use library::{Library, OpenError, Version, identity, open};
