//! Equality and order.

use core::cmp::Ordering;

use crate::device;

/// [`PartialEq`] on a device.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be compared with `==` on a device",
    note = "put `#[device]` on its `impl PartialEq`, or above the `#[derive(PartialEq)]`"
)]
#[device(mirror)]
pub trait DevicePartialEq<R: ?Sized = Self>: PartialEq<R> {
    fn eq(&self, other: &R) -> bool;

    fn ne(&self, other: &R) -> bool {
        !Self::eq(self, other)
    }
}

/// [`PartialOrd`] on a device.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be ordered on a device",
    note = "put `#[device]` on its `impl PartialOrd`, or above the `#[derive(PartialOrd)]`"
)]
#[device(mirror)]
pub trait DevicePartialOrd<R: ?Sized = Self>: PartialOrd<R> + DevicePartialEq<R> {
    fn partial_cmp(&self, other: &R) -> Option<Ordering>;

    fn lt(&self, other: &R) -> bool {
        matches!(Self::partial_cmp(self, other), Some(Ordering::Less))
    }

    fn le(&self, other: &R) -> bool {
        matches!(Self::partial_cmp(self, other), Some(Ordering::Less | Ordering::Equal))
    }

    fn gt(&self, other: &R) -> bool {
        matches!(Self::partial_cmp(self, other), Some(Ordering::Greater))
    }

    fn ge(&self, other: &R) -> bool {
        matches!(Self::partial_cmp(self, other), Some(Ordering::Greater | Ordering::Equal))
    }
}

/// [`Ord`] on a device.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no total order on a device",
    note = "put `#[device]` on its `impl Ord`, or above the `#[derive(Ord)]`"
)]
#[device(mirror)]
pub trait DeviceOrd: Ord + DevicePartialOrd {
    fn cmp(&self, other: &Self) -> Ordering;

    fn max(self, other: Self) -> Self
    where
        Self: Sized,
    {
        if other < self { self } else { other }
    }

    fn min(self, other: Self) -> Self
    where
        Self: Sized,
    {
        if other < self { other } else { self }
    }

    fn clamp(self, min: Self, max: Self) -> Self
    where
        Self: Sized,
    {
        assert!(min <= max);
        if self < min {
            min
        } else if self > max {
            max
        } else {
            self
        }
    }
}
