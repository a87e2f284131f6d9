//! Compile-time checks for code that the host would run and a probe cannot see.
//!
//! Each asks a question by method lookup, where an inherent method whose bounds hold wins over a trait's.

use std::ops::Deref;

pub struct Yes;
pub struct No;

pub struct Pair<A, B>(pub A, pub B);

impl<T> Pair<T, T> {
    pub fn compare(self) -> Yes {
        Yes
    }
}

pub trait Unlike: Sized {
    fn compare(self) -> No {
        No
    }
}

impl<A, B> Unlike for Pair<A, B> {}

/// The type of an item that is not there.
pub struct Absent;

/// Carries a type into another module.
pub trait Holds {
    type Type: ?Sized;
}

#[diagnostic::on_unimplemented(
    message = "an inherent method hides this trait's on the host, but a device cannot run it",
    label = "this type has a method of that name with no `#[device]`",
    note = "the method's name ends this path: `{Method}`",
    note = "put `#[device]` on the inherent `impl` too, or rename one of the two"
)]
pub trait Agree<Method> {}

#[diagnostic::do_not_recommend]
impl<Method> Agree<Method> for (Yes, Yes) {}
#[diagnostic::do_not_recommend]
impl<Method> Agree<Method> for (No, No) {}

pub fn agree<Method, Both: Agree<Method>>(_: Both) {}

#[diagnostic::on_unimplemented(
    message = "an inherent method hides this trait's on the host, and a device cannot tell for which types",
    label = "this generic type has a method of that name",
    note = "the method's name ends this path: `{Method}`",
    note = "rename one of the two"
)]
pub trait Alone<Method> {}

#[diagnostic::do_not_recommend]
impl<Method> Alone<Method> for Yes {}

pub fn alone<Method, IsSame: Alone<Method>>(_: IsSame) {}

pub struct Inspect<'a, T>(pub &'a T);

impl<T: Deref> Inspect<'_, T> {
    pub fn has_deref(self) -> Yes {
        Yes
    }
}

#[expect(drop_bounds, reason = "the question is whether the user wrote an impl")]
impl<T: Drop> Inspect<'_, T> {
    pub fn has_drop(self) -> Yes {
        Yes
    }
}

pub trait Lacks: Sized {
    fn has_deref(self) -> No {
        No
    }

    fn has_drop(self) -> No {
        No
    }
}

impl<T> Lacks for Inspect<'_, T> {}

#[diagnostic::on_unimplemented(
    message = "a `DeviceType` cannot implement `Deref` or `Drop`",
    label = "a device would not run that code",
    note = "use an ordinary method instead"
)]
pub trait Allowed {}

impl Allowed for No {}

pub fn allowed(_: impl Allowed) {}

#[diagnostic::on_unimplemented(
    message = "this glob import hides a variable, which a device would go on using",
    label = "it brings in `{Self}`",
    note = "rename the variable, or import by name"
)]
pub trait Variable {}

#[diagnostic::do_not_recommend]
impl Variable for Absent {}

pub fn is_variable(_: &impl Variable) {}
