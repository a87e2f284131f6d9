//! Atomics in buffers and in local memory.
//!
//! They are `std`'s own types, and two for floats. An operation is atomic for all items on the device unless
//! [`scoped`](AtomicScope::scoped) says otherwise.

use std::ops::Deref;
pub use std::sync::atomic::{AtomicI32, AtomicI64, AtomicIsize, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence};

pub use falx_compiler::source::{Atomic, AtomicF32, AtomicF64};

use crate::DeviceType;
pub use crate::words::replace_word;

/// The items that an atomic operation or a fence concerns. A narrower scope can be faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
pub enum Scope {
    /// Those of the same sub-group.
    SubGroup,
    /// Those of the same group.
    Group,
    /// All on the device.
    Device,
    /// Those on any device, and the host.
    System,
}

/// An atomic whose operations concern one scope. The host ignores the scope.
pub struct Scoped<'a, A>(&'a A);

impl<A> Deref for Scoped<'_, A> {
    type Target = A;

    fn deref(&self) -> &A {
        self.0
    }
}

/// Gives atomics [`scoped`](Self::scoped).
pub trait AtomicScope: Atomic + Sized {
    /// The same atomic, for operations that concern only this scope.
    fn scoped(&self, _scope: Scope) -> Scoped<'_, Self> {
        Scoped(self)
    }
}

impl<A: Atomic> AtomicScope for A {}

/// A [`fence`] that concerns only this scope.
pub fn scoped_fence(order: Ordering, _scope: Scope) {
    fence(order);
}

#[crate::device(model)]
pub fn scoped_fence(order: Ordering, scope: Scope) {
    assert!(!matches!(order, Ordering::Relaxed), "there is no such thing as a relaxed fence");
    crate::library::atomic::raw_fence(order, scope);
}
