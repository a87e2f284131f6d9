//! The device's side of `core`'s traits.
//!
//! `DeviceAdd` says that a type's `Add` can run on a device, and so on. `#[device]` on an impl implements the mirror, and
//! on a generic function adds it beside each bound. You name one only in unmarked generic code that launches a kernel,
//! where [`Number`](crate::Number) and [`Float`](crate::Float) are usually shorter.

mod compare;
mod convert;
mod iter;
mod ops;

pub use compare::{DeviceOrd, DevicePartialEq, DevicePartialOrd};
pub use convert::{DeviceClone, DeviceDefault, DeviceFrom, DeviceInto, DeviceTryFrom, DeviceTryInto};
pub use iter::{
    DeviceDoubleEndedIterator, DeviceExactSizeIterator, DeviceIntoIterator, DeviceIterator, DeviceProduct, DeviceSum,
};
pub use ops::*;

pub(crate) mod in_scope {
    pub use super::{
        DeviceAdd as _, DeviceAddAssign as _, DeviceBitAnd as _, DeviceBitAndAssign as _, DeviceBitOr as _,
        DeviceBitOrAssign as _, DeviceBitXor as _, DeviceBitXorAssign as _, DeviceClone as _, DeviceDefault as _,
        DeviceDiv as _, DeviceDivAssign as _, DeviceDoubleEndedIterator as _, DeviceExactSizeIterator as _,
        DeviceFrom as _, DeviceIndex as _, DeviceIndexMut as _, DeviceInto as _, DeviceIntoIterator as _,
        DeviceIterator as _, DeviceMul as _, DeviceMulAssign as _, DeviceNeg as _, DeviceNot as _, DeviceOrd as _,
        DevicePartialEq as _, DevicePartialOrd as _, DeviceRem as _, DeviceRemAssign as _, DeviceShl as _,
        DeviceShlAssign as _, DeviceShr as _, DeviceShrAssign as _, DeviceSub as _, DeviceSubAssign as _,
        DeviceTryFrom as _, DeviceTryInto as _,
    };
}
