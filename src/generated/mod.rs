//! The other half of the code that the macros generate.

#![allow(missing_docs, reason = "only generated code names these")]

pub mod binding;
pub mod checks;
pub mod gate;
pub mod hiding;
pub mod lookup;
pub mod probe;
pub mod variants;

pub mod exports {
    // A crate of device code may be `no_std`.
    pub use std::{format, vec};

    pub use falx_compiler::source::{
        Constant, ConstantValue, Definition, DeviceType, EnumLayout, Layout, LocalType, Nominal, Parameter,
        ParameterShape, Plain, Variant, Words,
    };
    pub use falx_macros::check_hiding;
    pub use falx_runtime::{Arguments, ByValue, LocalLength, Read, Reduce, Write};

    pub use super::binding::*;
    pub use super::gate::{Gate, MutableForm, Visible};
    pub use super::probe::*;
    pub use super::variants::Sampled;
    pub use super::{checks, hiding};
    pub use crate::groups::reduction::Reduction;
    pub use crate::library::core_functions;
    pub use crate::library::float::FloatMethods;
    pub use crate::library::integer::IntegerMethods;
    pub use crate::library::option::{FromResidual, Try};
    pub use crate::library::signedness::{SignedMethods, UnsignedMethods};

    /// Lets a struct expression start with any type.
    pub type Same<T> = T;

    /// A shadow sees the operators' mirrors whatever the user imports, so a function's copy must see the operators. Another
    /// trait's `add` is then ambiguous, where it would have silently become `+`.
    pub mod host_operators {
        pub use std::iter::{Product as _, Sum as _};
        pub use std::ops::{
            Add as _, AddAssign as _, BitAnd as _, BitAndAssign as _, BitOr as _, BitOrAssign as _, BitXor as _,
            BitXorAssign as _, Div as _, DivAssign as _, Index as _, IndexMut as _, Mul as _, MulAssign as _, Neg as _,
            Not as _, Rem as _, RemAssign as _, Shl as _, ShlAssign as _, Shr as _, ShrAssign as _, Sub as _,
            SubAssign as _,
        };
    }

    /// Importing one of these names under a glob of them is ambiguous if the user has another macro of that name.
    pub mod std_macros {
        pub use std::{
            assert, assert_eq, assert_ne, debug_assert, debug_assert_eq, debug_assert_ne, matches, print, println,
            todo, unimplemented, unreachable,
        };
    }

    /// The traits whose methods a shadow calls. They have no names here, so that they hide none of the user's.
    pub mod in_scope {
        pub use crate::generated::gate::{AnyReceiver as _, Broken as _, NoMutableForm as _, Sound as _};
        pub use crate::generated::lookup::OtherEnd as _;
        pub use crate::generated::probe::{HasDeviceCode as _, Printable as _, Unconfirmed as _};
        pub use crate::generated::variants::Unsampled as _;
        pub use crate::library::in_scope::*;
        pub use crate::mirror::in_scope::*;
    }
}
