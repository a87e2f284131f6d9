//! The parts of `core` that device code may use, written in Falx over a few [`intrinsics`].
//!
//! `#[device(model)]` makes twins alone, since the host has `core` itself. A type on `self` says how a device represents
//! the receiver. A bound under another name, such as `HostIterator`, is one that must not be mirrored.

#![allow(missing_docs, reason = "these are twins of documented items, and only generated code names them")]

pub mod atomic;
mod bytes;
mod compare;
pub mod core_functions;
pub mod float;
mod foreign;
pub mod integer;
pub mod intrinsics;
pub mod iter;
pub mod option;
pub mod signedness;
mod slice;
mod sort;
pub mod support;

pub mod in_scope {
    pub use super::atomic::AtomicMethods as _;
    pub use super::compare::{BoolMethods as _, OrderingMethods as _};
    pub use super::float::FloatMethods as _;
    pub use super::foreign::complex::{ComplexFloatMethods as _, ComplexMethods as _};
    pub use super::foreign::half::HalfMethods as _;
    pub use super::integer::IntegerMethods as _;
    pub use super::iter::clone::ClonedByCopy as _;
    pub use super::iter::range::{RangeInclusiveMethods as _, RangeMethods as _};
    pub use super::iter::sequences::ChunksExactMethods as _;
    pub use super::iter::stateful::PeekableMethods as _;
    pub use super::option::{OptionMethods as _, OptionOfReference as _, ResultMethods as _};
    pub use super::signedness::{SignedMethods as _, UnsignedMethods as _};
    pub use super::slice::{ArrayMethods as _, SliceMethods as _};
    pub use super::sort::SortMethods as _;
}
