//! How a device represents each of `core`'s iterators, and steps it.

mod adapters;
pub mod range;
mod sequences;
