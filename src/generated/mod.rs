//! The other half of the code that the macros generate.

#![allow(missing_docs, reason = "only generated code names these")]

pub mod binding;
pub mod checks;
pub mod gate;
pub mod hiding;
pub mod probe;

pub mod exports {
    pub use falx_compiler::source::{
        Definition, DeviceType, EnumLayout, Layout, LocalType, Nominal, Parameter, ParameterShape, Plain, Variant,
        Words,
    };
    pub use falx_macros::check_hiding;
    pub use falx_runtime::{Arguments, ByValue, LocalLength, Read, Reduce, Write};

    pub use super::binding::*;
    pub use super::gate::{Gate, MutableForm, Visible};
    pub use super::probe::*;
    pub use super::{checks, hiding};
    pub use crate::groups::reduction::Reduction;
    pub use crate::library::core_functions;
    pub use crate::library::float::FloatMethods;
    pub use crate::library::integer::IntegerMethods;
    pub use crate::library::option::{FromResidual, Try};

    /// Lets a struct expression start with any type.
    pub type Same<T> = T;

    /// The traits whose methods a shadow calls. They have no names here, so that they hide none of the user's.
    pub mod in_scope {
        pub use crate::generated::gate::{AnyReceiver as _, Broken as _, NoMutableForm as _, Sound as _};
        pub use crate::generated::probe::{HasDeviceCode as _, Printable as _};
        pub use crate::library::in_scope::*;
        pub use crate::mirror::in_scope::*;
    }
}
