//! The kernel cache: compiled code by [`Key`], in memory ([`OnceMap`]) and on disk ([`Disk`]).
//!
//! The disk is never trusted and never needed. Any damage is a miss, and a folder that cannot be used costs one
//! warning.

mod disk;
mod evict;
mod key;
mod once_map;

pub use disk::Disk;
pub use key::Key;
pub use once_map::OnceMap;
