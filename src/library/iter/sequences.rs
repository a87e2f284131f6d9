//! Iterators over slices, arrays and options. Each is its source and a range of positions in it.

use core::ops::Range;
use core::slice::{Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, Windows};
use core::{array, option};

use crate::device;
use crate::library::intrinsics::{element, represent, subslice};

macro_rules! positioned {
    ($($([$($generics:tt)*] $ty:ty),*: $parts:ty, |$this:ident, $position:ident| $item:expr;)*) => {$($(
        #[device(model)]
        impl<$($generics)*> Iterator for $ty {
            fn next(self: &mut $parts) -> Option<Self::Item> {
                let ($position, $this) = (self.1.next()?, self);
                Some(represent($item))
            }

            fn nth(self: &mut $parts, n: usize) -> Option<Self::Item> {
                let ($position, $this) = (self.1.nth(n)?, self);
                Some(represent($item))
            }

            fn known_len(self: &$parts) -> Option<usize> {
                self.1.known_len()
            }

            fn item_at(self: &mut $parts, index: usize) -> Self::Item {
                let ($position, $this) = (self.1.item_at(index), self);
                represent($item)
            }

            /// The start may pass the end, so that passes see it as a plain sum.
            fn skip_early(self: &mut $parts, n: usize) -> usize {
                let (start, wraps) = self.1.start.overflowing_add(n);
                self.1 = start..if wraps { 0 } else { self.1.end };
                0
            }

            fn next_in_steps(self: &mut $parts, skipped: &mut usize, gap: usize) -> Option<Self::Item> {
                let ($position, $this) = (self.1.next_in_steps(skipped, gap)?, self);
                Some(represent($item))
            }
        }

        #[device(model)]
        impl<$($generics)*> DoubleEndedIterator for $ty {
            fn next_back(self: &mut $parts) -> Option<Self::Item> {
                let ($position, $this) = (self.1.next_back()?, self);
                Some(represent($item))
            }

            fn nth_back(self: &mut $parts, n: usize) -> Option<Self::Item> {
                let ($position, $this) = (self.1.nth_back(n)?, self);
                Some(represent($item))
            }
        }

        #[device(model)]
        impl<$($generics)*> ExactSizeIterator for $ty {
            fn len(self: &$parts) -> usize {
                self.1.len()
            }
        }
    )*)*};
}
positioned! {
    [T] Iter<'_, T>, [T] IterMut<'_, T>: (&[T], Range<usize>), |this, at| element(this.0, at);
    [T, const N: usize] array::IntoIter<T, N>: ([T; N], Range<usize>), |this, at| *element(&this.0, at);
    [T] option::IntoIter<T>, [T] option::Iter<'_, T>: (Option<T>, Range<usize>), |this, at| this.0.unwrap();
    [T] Windows<'_, T>: (&[T], Range<usize>, usize), |this, at| subslice(this.0, at, this.2);
    [T] ChunksExact<'_, T>, [T] ChunksExactMut<'_, T>: (&[T], Range<usize>, usize),
        |this, at| subslice(this.0, at.wrapping_mul(this.2), this.2);
    [T] Chunks<'_, T>, [T] ChunksMut<'_, T>: (&[T], Range<usize>, usize), |this, at| {
        let start = at.wrapping_mul(this.2);
        subslice(this.0, start, this.2.min(this.0.len().wrapping_sub(start)))
    };
}

macro_rules! sources {
    ($([$($generics:tt)*] $ty:ty: |$this:ident| $length:expr;)*) => {$(
        #[device(model)]
        impl<$($generics)*> IntoIterator for $ty {
            fn into_iter(self) -> Self::IntoIter {
                let $this = self;
                let length = $length;
                represent(($this, 0..length))
            }
        }
    )*};
}
sources! {
    [T] &[T]: |this| this.len();
    [T] &mut [T]: |this| this.len();
    [T, const N: usize] &[T; N]: |this| N;
    [T, const N: usize] &mut [T; N]: |this| N;
    [T, const N: usize] [T; N]: |this| N;
    [T] Option<T>: |this| this.is_some() as usize;
}

impl<'a, T> ChunksExactMethods<'a, T> for ChunksExact<'a, T> {}

#[device(model)]
pub trait ChunksExactMethods<'a, T: 'a> {
    fn remainder(self: &(&'a [T], Range<usize>, usize)) -> &'a [T] {
        let length = self.0.len() % self.2;
        subslice(self.0, self.0.len().wrapping_sub(length), length)
    }
}
