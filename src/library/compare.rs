//! Comparisons of `core`'s types.

use core::cmp::Ordering;

use falx_compiler::source::{Callee, CompareOp, Operator};

use super::intrinsics::{integer_max, integer_min};
use crate::device;

macro_rules! primitives {
    (floats: $($float:ty)*; integers: $($integer:ty)*; others: $($other:ty)*;) => {
        $(primitives!(@partial $float);)*
        $(primitives!(@total $other {});)*
        $(primitives!(@total $integer {
            fn min(self, other: Self) -> Self { integer_min(self, other) }
            fn max(self, other: Self) -> Self { integer_max(self, other) }
            fn clamp(self, min: Self, max: Self) -> Self {
                assert!(min <= max, "min > max. min = {min:?}, max = {max:?}");
                integer_min(integer_max(self, min), max)
            }
        });)*
    };
    (@total $ty:ty { $($method:tt)* }) => {
        primitives!(@partial $ty);

        #[device(model)]
        impl Ord for $ty {
            fn cmp(&self, other: &Self) -> Ordering {
                if *self < *other { Ordering::Less } else if *self == *other { Ordering::Equal } else { Ordering::Greater }
            }
            $($method)*
        }
    };
    (@partial $ty:ty) => {
        #[device(model)]
        impl PartialEq for $ty {
            fn eq(&self, other: &Self) -> bool { built_in!(compare(CompareOp::Eq)) }
            fn ne(&self, other: &Self) -> bool { built_in!(compare(CompareOp::Ne)) }
        }

        #[device(model)]
        impl PartialOrd for $ty {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> { order(*self, *other) }
            fn lt(&self, other: &Self) -> bool { built_in!(compare(CompareOp::Lt)) }
            fn le(&self, other: &Self) -> bool { built_in!(compare(CompareOp::Le)) }
            fn gt(&self, other: &Self) -> bool { built_in!(compare(CompareOp::Gt)) }
            fn ge(&self, other: &Self) -> bool { built_in!(compare(CompareOp::Ge)) }
        }
    };
}
primitives! {
    floats: f32 f64;
    integers: u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize;
    others: bool char;
}

fn compare(op: CompareOp) -> Callee {
    Callee::Operator(Operator::Compare(op))
}

#[device(model)]
fn order<T: PartialOrd>(a: T, b: T) -> Option<Ordering> {
    if a < b {
        Some(Ordering::Less)
    } else if a > b {
        Some(Ordering::Greater)
    } else if a == b {
        Some(Ordering::Equal)
    } else {
        None
    }
}

macro_rules! references {
    (equal: $([$($left:tt)*] [$($right:tt)*])*; ordered: $([$($both:tt)*])*;) => {
        $(#[device(model)]
        impl<A: PartialEq<B> + ?Sized, B: ?Sized> PartialEq<$($right)* B> for $($left)* A {
            fn eq(&self, other: &$($right)* B) -> bool { **self == **other }
            fn ne(&self, other: &$($right)* B) -> bool { **self != **other }
        })*
        $(#[device(model)]
        impl<A: PartialOrd<B> + ?Sized, B: ?Sized> PartialOrd<$($both)* B> for $($both)* A {
            fn partial_cmp(&self, other: &$($both)* B) -> Option<Ordering> { A::partial_cmp(*self, *other) }
            fn lt(&self, other: &$($both)* B) -> bool { **self < **other }
            fn le(&self, other: &$($both)* B) -> bool { **self <= **other }
            fn gt(&self, other: &$($both)* B) -> bool { **self > **other }
            fn ge(&self, other: &$($both)* B) -> bool { **self >= **other }
        }

        #[device(model)]
        impl<A: Ord + ?Sized> Ord for $($both)* A {
            fn cmp(&self, other: &Self) -> Ordering { A::cmp(*self, *other) }
        })*
    };
}
references! {
    equal: [&] [&] [&] [&mut] [&mut] [&] [&mut] [&mut];
    ordered: [&] [&mut];
}

macro_rules! tuples {
    ($(($($element:ident $index:tt)*))*) => {$(
        #[device(model)]
        impl<$($element: PartialEq),*> PartialEq for ($($element,)*) {
            fn eq(&self, other: &Self) -> bool { true $(&& self.$index == other.$index)* }
        }

        #[device(model)]
        impl<$($element: PartialOrd),*> PartialOrd for ($($element,)*) {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                $(match $element::partial_cmp(&self.$index, &other.$index) { Some(Ordering::Equal) => {} decided => return decided })*
                Some(Ordering::Equal)
            }
        }

        #[device(model)]
        impl<$($element: Ord),*> Ord for ($($element,)*) {
            fn cmp(&self, other: &Self) -> Ordering {
                $(match $element::cmp(&self.$index, &other.$index) { Ordering::Equal => {} decided => return decided })*
                Ordering::Equal
            }
        }
    )*};
}
tuples!(() (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5));

#[device(model)]
fn same_elements<A: PartialEq<B>, B>(a: &[A], b: &[B]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| *a == *b)
}

macro_rules! sequences {
    (equal: $([$($length:tt)*] $left:ty, $right:ty;)* ordered: $([$($own_length:tt)*] $ty:ty;)*) => {
        $(#[device(model)]
        impl<A: PartialEq<B>, B, $($length)*> PartialEq<$right> for $left {
            fn eq(&self, other: &$right) -> bool { same_elements(self, other) }
        })*
        $(#[device(model)]
        impl<A: PartialOrd, $($own_length)*> PartialOrd for $ty {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                let mut orders = self.iter().zip(other).map(|(a, b)| A::partial_cmp(a, b));
                orders.find(|order| !matches!(order, Some(Ordering::Equal))).unwrap_or(Some(self.len().cmp(&other.len())))
            }
        }

        #[device(model)]
        impl<A: Ord, $($own_length)*> Ord for $ty {
            fn cmp(&self, other: &Self) -> Ordering {
                let mut orders = self.iter().zip(other).map(|(a, b)| A::cmp(a, b));
                orders.find(|order| order.is_ne()).unwrap_or(self.len().cmp(&other.len()))
            }
        })*
    };
}
sequences! {
    equal:
    [] [A], [B];
    [const N: usize] [A; N], [B; N];
    [const N: usize] [A; N], [B];
    [const N: usize] [A], [B; N];
    [const N: usize] [A; N], &[B];
    [const N: usize] &[A], [B; N];
    ordered:
    [] [A];
    [const N: usize] [A; N];
}

#[device(model)]
impl<T: PartialEq> PartialEq for Option<T> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Some(a), Some(b)) => *a == *b,
            _ => self.is_some() == other.is_some(),
        }
    }
}

#[device(model)]
impl<T: PartialOrd> PartialOrd for Option<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Some(a), Some(b)) => T::partial_cmp(a, b),
            _ => Some(self.is_some().cmp(&other.is_some())),
        }
    }
}

#[device(model)]
impl<T: Ord> Ord for Option<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Some(a), Some(b)) => T::cmp(a, b),
            _ => self.is_some().cmp(&other.is_some()),
        }
    }
}

#[device(model)]
impl<T: PartialEq, E: PartialEq> PartialEq for Result<T, E> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Ok(a), Ok(b)) => *a == *b,
            (Err(a), Err(b)) => *a == *b,
            _ => false,
        }
    }
}

#[device(model)]
impl<T: PartialOrd, E: PartialOrd> PartialOrd for Result<T, E> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Ok(a), Ok(b)) => T::partial_cmp(a, b),
            (Err(a), Err(b)) => E::partial_cmp(a, b),
            _ => Some(self.is_err().cmp(&other.is_err())),
        }
    }
}

#[device(model)]
impl<T: Ord, E: Ord> Ord for Result<T, E> {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Ok(a), Ok(b)) => T::cmp(a, b),
            (Err(a), Err(b)) => E::cmp(a, b),
            _ => self.is_err().cmp(&other.is_err()),
        }
    }
}

#[device(model)]
impl PartialOrd for Ordering {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(Ord::cmp(self, other))
    }
}

#[device(model)]
impl Ord for Ordering {
    fn cmp(&self, other: &Self) -> Ordering {
        (*self as i8).cmp(&(*other as i8))
    }
}

#[device(model)]
impl PartialEq for Ordering {
    fn eq(&self, other: &Self) -> bool {
        *self as i8 == *other as i8
    }
}

#[device(model)]
impl<T: ?Sized> PartialEq for core::marker::PhantomData<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl OrderingMethods for Ordering {}

#[device(model)]
pub trait OrderingMethods: Sized {
    fn is_eq(self: Ordering) -> bool {
        matches!(self, Ordering::Equal)
    }
    fn is_lt(self: Ordering) -> bool {
        matches!(self, Ordering::Less)
    }
    fn is_gt(self: Ordering) -> bool {
        matches!(self, Ordering::Greater)
    }
    fn is_ne(self: Ordering) -> bool {
        !self.is_eq()
    }
    fn is_le(self: Ordering) -> bool {
        !self.is_gt()
    }
    fn is_ge(self: Ordering) -> bool {
        !self.is_lt()
    }
    fn reverse(self: Ordering) -> Ordering {
        0.cmp(&(self as i8))
    }
    fn then(self: Ordering, other: Ordering) -> Ordering {
        self.then_with(|| other)
    }
    fn then_with<F: FnOnce() -> Ordering>(self: Ordering, other: F) -> Ordering {
        if self.is_eq() { other() } else { self }
    }
}

impl BoolMethods for bool {}

#[device(model)]
pub trait BoolMethods: Sized {
    fn then_some<T>(self: bool, value: T) -> Option<T> {
        self.then(|| value)
    }
    fn then<T, F: FnOnce() -> T>(self: bool, value: F) -> Option<T> {
        if self { Some(value()) } else { None }
    }
}
