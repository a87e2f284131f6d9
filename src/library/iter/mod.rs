//! How a device represents each of `core`'s iterators, and steps it.

mod adapters;
pub mod clone;
mod generators;
pub mod range;
pub mod sequences;
pub mod stateful;
