//! The parts of `core` that device code may use, written in Falx over a few [`intrinsics`].
//!
//! `#[device(model)]` makes twins alone, since the host has `core` itself. A type on `self` says how a device represents
//! the receiver. A bound under another name, such as `HostIterator`, is one that must not be mirrored.

#![allow(missing_docs, reason = "these are twins of documented items, and only generated code names them")]

mod compare;
pub mod core_functions;
pub mod float;
pub mod integer;
pub mod intrinsics;
mod iter;
pub mod option;
mod slice;
pub mod support;

pub mod in_scope {
    pub use super::compare::{BoolMethods as _, OrderingMethods as _};
    pub use super::float::FloatMethods as _;
    pub use super::integer::IntegerMethods as _;
    pub use super::iter::range::{RangeInclusiveMethods as _, RangeMethods as _};
    pub use super::option::{OptionMethods as _, OptionOfReference as _, ResultMethods as _};
    pub use super::slice::{ArrayMethods as _, SliceMethods as _};
}
