//! Runs generated code on the host's processor.

mod helpers;
mod imports;
mod loaded;
mod schedule;

pub use helpers::with_helpers;
pub use loaded::Loaded;
