//! `Option`, `Result` and `?`.

use core::option::Iter;

use super::intrinsics::{represent, undefined};
use crate::device;

impl<T> OptionMethods<T> for Option<T> {}

#[device(model)]
pub trait OptionMethods<T>: Sized {
    fn is_some(self: &Option<T>) -> bool {
        matches!(self, Some(_))
    }
    fn is_none(self: &Option<T>) -> bool {
        !self.is_some()
    }
    fn is_some_and(self: Option<T>, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, test)
    }
    fn is_none_or(self: Option<T>, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(true, test)
    }
    fn as_ref<'a>(self: &'a Option<T>) -> Option<&'a T> {
        if let Some(value) = self { Some(value) } else { None }
    }
    fn as_mut<'a>(self: &'a mut Option<T>) -> Option<&'a mut T> {
        if let Some(value) = self { Some(value) } else { None }
    }

    fn unwrap(self: Option<T>) -> T {
        if let Some(value) = self { value } else { panic!("called `Option::unwrap()` on a `None` value") }
    }

    unsafe fn unwrap_unchecked(self: Option<T>) -> T {
        self.unwrap_or(undefined())
    }
    fn iter<'a>(self: &'a Option<T>) -> Iter<'a, T> {
        represent(self.as_ref().into_iter())
    }

    fn expect(self: Option<T>, message: &str) -> T {
        if let Some(value) = self { value } else { panic!("{message}") }
    }
    fn unwrap_or(self: Option<T>, default: T) -> T {
        if let Some(value) = self { value } else { default }
    }
    fn unwrap_or_else<F: FnOnce() -> T>(self: Option<T>, default: F) -> T {
        if let Some(value) = self { value } else { default() }
    }

    fn unwrap_or_default(self: Option<T>) -> T
    where
        T: Default,
    {
        self.unwrap_or(T::default())
    }

    fn map<U, F: FnOnce(T) -> U>(self: Option<T>, f: F) -> Option<U> {
        if let Some(value) = self { Some(f(value)) } else { None }
    }
    fn map_or<U, F: FnOnce(T) -> U>(self: Option<T>, default: U, f: F) -> U {
        if let Some(value) = self { f(value) } else { default }
    }
    fn map_or_else<U, D: FnOnce() -> U, F: FnOnce(T) -> U>(self: Option<T>, default: D, f: F) -> U {
        if let Some(value) = self { f(value) } else { default() }
    }
    fn and<U>(self: Option<T>, other: Option<U>) -> Option<U> {
        self.and_then(|_| other)
    }
    fn and_then<U, F: FnOnce(T) -> Option<U>>(self: Option<T>, f: F) -> Option<U> {
        self.map_or(None, f)
    }
    fn filter<P: FnOnce(&T) -> bool>(self: Option<T>, test: P) -> Option<T> {
        self.and_then(|value| test(&value).then_some(value))
    }
    fn or(self: Option<T>, other: Option<T>) -> Option<T> {
        self.or_else(|| other)
    }
    fn or_else<F: FnOnce() -> Option<T>>(self: Option<T>, other: F) -> Option<T> {
        if self.is_some() { self } else { other() }
    }
    fn xor(self: Option<T>, other: Option<T>) -> Option<T> {
        if self.is_some() == other.is_some() { None } else { self.or(other) }
    }
    fn zip<U>(self: Option<T>, other: Option<U>) -> Option<(T, U)> {
        Some((self?, other?))
    }
    fn ok_or<E>(self: Option<T>, error: E) -> Result<T, E> {
        self.ok_or_else(|| error)
    }
    fn ok_or_else<E, F: FnOnce() -> E>(self: Option<T>, error: F) -> Result<T, E> {
        if let Some(value) = self { Ok(value) } else { Err(error()) }
    }

    fn take(self: &mut Option<T>) -> Option<T> {
        core::mem::replace(self, None)
    }
    fn replace(self: &mut Option<T>, value: T) -> Option<T> {
        core::mem::replace(self, Some(value))
    }
    fn take_if<P: FnOnce(&mut T) -> bool>(self: &mut Option<T>, test: P) -> Option<T> {
        if test(self.as_mut()?) { self.take() } else { None }
    }
    fn insert<'a>(self: &'a mut Option<T>, value: T) -> &'a mut T {
        *self = Some(value);
        self.as_mut().unwrap()
    }
    fn get_or_insert<'a>(self: &'a mut Option<T>, value: T) -> &'a mut T {
        self.get_or_insert_with(|| value)
    }

    fn get_or_insert_with<'a, F: FnOnce() -> T>(self: &'a mut Option<T>, value: F) -> &'a mut T {
        if self.is_none() {
            *self = Some(value());
        }
        self.as_mut().unwrap()
    }

    fn flatten<U>(self: Option<T>) -> Option<U>
    where
        T: Is<Option<U>>,
    {
        represent(self?)
    }
}

/// Says that two types are the same.
pub trait Is<T> {}

impl<T> Is<T> for T {}

impl<T> OptionOfReference<T> for Option<&T> {}
impl<T> OptionOfReference<T> for Option<&mut T> {}

#[device(model)]
pub trait OptionOfReference<T>: Sized {
    fn copied(self: Option<&T>) -> Option<T> {
        self.map(|value| *value)
    }

    fn cloned(self: Option<&T>) -> Option<T>
    where
        T: Clone,
    {
        self.map(|value| T::clone(value))
    }
}

impl<T, E> ResultMethods<T, E> for Result<T, E> {}

/// A panic leaves out the error, which need not be a type that a device can format.
#[device(model)]
pub trait ResultMethods<T, E>: Sized {
    fn is_ok(self: &Result<T, E>) -> bool {
        matches!(self, Ok(_))
    }
    fn is_err(self: &Result<T, E>) -> bool {
        !self.is_ok()
    }
    fn is_ok_and(self: Result<T, E>, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, test)
    }
    fn is_err_and(self: Result<T, E>, test: impl FnOnce(E) -> bool) -> bool {
        self.err().is_some_and(test)
    }
    fn as_ref<'a>(self: &'a Result<T, E>) -> Result<&'a T, &'a E> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(error),
        }
    }
    fn unwrap_err(self: Result<T, E>) -> E {
        self.err().expect("called `Result::unwrap_err()` on an `Ok` value")
    }
    fn ok(self: Result<T, E>) -> Option<T> {
        if let Ok(value) = self { Some(value) } else { None }
    }
    fn err(self: Result<T, E>) -> Option<E> {
        if let Err(error) = self { Some(error) } else { None }
    }
    fn unwrap(self: Result<T, E>) -> T {
        self.expect("called `Result::unwrap()` on an `Err` value")
    }
    fn expect(self: Result<T, E>, message: &str) -> T {
        self.ok().expect(message)
    }
    fn unwrap_or(self: Result<T, E>, default: T) -> T {
        self.ok().unwrap_or(default)
    }

    fn unwrap_or_default(self: Result<T, E>) -> T
    where
        T: Default,
    {
        self.ok().unwrap_or_default()
    }

    fn unwrap_or_else<F: FnOnce(E) -> T>(self: Result<T, E>, default: F) -> T {
        match self {
            Ok(value) => value,
            Err(error) => default(error),
        }
    }

    fn map_or<U, F: FnOnce(T) -> U>(self: Result<T, E>, default: U, f: F) -> U {
        self.ok().map_or(default, f)
    }
    fn map<U, F: FnOnce(T) -> U>(self: Result<T, E>, f: F) -> Result<U, E> {
        self.and_then(|value| Ok(f(value)))
    }
    fn map_or_else<U, D: FnOnce(E) -> U, F: FnOnce(T) -> U>(self: Result<T, E>, default: D, f: F) -> U {
        self.map(f).unwrap_or_else(default)
    }
    fn and<U>(self: Result<T, E>, other: Result<U, E>) -> Result<U, E> {
        self.and_then(|_| other)
    }
    fn or<G>(self: Result<T, E>, other: Result<T, G>) -> Result<T, G> {
        self.or_else(|_| other)
    }
    fn map_err<G, O: FnOnce(E) -> G>(self: Result<T, E>, f: O) -> Result<T, G> {
        self.or_else(|error| Err(f(error)))
    }

    fn and_then<U, F: FnOnce(T) -> Result<U, E>>(self: Result<T, E>, f: F) -> Result<U, E> {
        match self {
            Ok(value) => f(value),
            Err(error) => Err(error),
        }
    }

    fn or_else<G, O: FnOnce(E) -> Result<T, G>>(self: Result<T, E>, f: O) -> Result<T, G> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => f(error),
        }
    }
}

/// What `?` takes: it gives the value to go on with, or what to return.
#[diagnostic::on_unimplemented(message = "on a device, `?` takes an `Option` or a `Result`, not `{Self}`")]
#[device(model)]
pub trait Try: Sized {
    type Output;
    type Residual;

    fn branch(self) -> Result<Self::Output, Self::Residual>;
    fn from_output(output: Self::Output) -> Self;
}

#[device(model)]
pub trait FromResidual<R>: Sized {
    fn from_residual(residual: R) -> Self;
}

#[device(model)]
impl<T> Try for Option<T> {
    type Output = T;
    type Residual = ();

    fn branch(self) -> Result<T, ()> {
        if let Some(value) = self { Ok(value) } else { Err(()) }
    }
    fn from_output(output: T) -> Self {
        Some(output)
    }
}

#[device(model)]
impl<T> FromResidual<()> for Option<T> {
    fn from_residual(_: ()) -> Self {
        None
    }
}

#[device(model)]
impl<T, E> Try for Result<T, E> {
    type Output = T;
    type Residual = E;

    fn branch(self) -> Result<T, E> {
        self
    }
    fn from_output(output: T) -> Self {
        Ok(output)
    }
}

#[device(model)]
impl<T, E, F: From<E>> FromResidual<E> for Result<T, F> {
    fn from_residual(error: E) -> Self {
        Err(F::from(error))
    }
}
