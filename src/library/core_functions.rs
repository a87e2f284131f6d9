//! Free functions of `core`. A call is taken for one of these by its last name, if it has no twin of its own.

use core::iter::{Empty, Once, Repeat, RepeatN, RepeatWith, Successors, Zip};

use super::intrinsics::{represent, undefined};
use crate::device;

#[device(model)]
pub fn min<T: Ord>(a: T, b: T) -> T {
    Ord::min(a, b)
}

#[device(model)]
pub fn max<T: Ord>(a: T, b: T) -> T {
    Ord::max(a, b)
}

#[device(model)]
pub fn drop<T>(_: T) {}

#[device(model)]
pub fn replace<T>(place: &mut T, value: T) -> T {
    let old = *place;
    *place = value;
    old
}

#[device(model)]
pub fn swap<T>(a: &mut T, b: &mut T) {
    *a = replace(b, *a);
}

#[device(model)]
pub fn take<T: Default>(place: &mut T) -> T {
    replace(place, T::default())
}

#[device(model)]
pub fn size_of<T>() -> usize {
    const { core::mem::size_of::<T>() }
}

#[device(model)]
pub fn align_of<T>() -> usize {
    const { core::mem::align_of::<T>() }
}

#[device(model)]
pub fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(mut element: F) -> [T; N] {
    let mut array = [undefined(); N];
    for index in 0..N {
        array[index] = element(index);
    }
    array
}

#[device(model)]
pub fn zip<A: IntoIterator, B: IntoIterator>(a: A, b: B) -> Zip<A::IntoIter, B::IntoIter> {
    A::into_iter(a).zip(b)
}

#[device(model)]
pub fn empty<T>() -> Empty<T> {
    represent(())
}

#[device(model)]
pub fn once<T>(value: T) -> Once<T> {
    represent(Some(value))
}

#[device(model)]
pub fn repeat<T>(value: T) -> Repeat<T> {
    represent((value,))
}

#[device(model)]
pub fn repeat_n<T>(value: T, count: usize) -> RepeatN<T> {
    represent((value, count))
}

#[device(model)]
pub fn repeat_with<T, F: FnMut() -> T>(item: F) -> RepeatWith<F> {
    represent((item,))
}

#[device(model)]
pub fn successors<T, F: FnMut(&T) -> Option<T>>(first: Option<T>, next: F) -> Successors<T, F> {
    represent((first, next))
}

#[device(model)]
pub fn fence(order: core::sync::atomic::Ordering) {
    crate::atomic::scoped_fence(order, crate::atomic::Scope::Device);
}
