//! Slices and arrays. A device does not tell `&` from `&mut`, so each mutable method is its shared one.

use core::cmp::Ordering;
use core::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};
use core::slice::{Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, SliceIndex, Windows};

use super::core_functions::from_fn;
use super::intrinsics::{element, length, represent, subslice};
use crate::device;

#[diagnostic::on_unimplemented(message = "a device cannot index a slice with `{Self}`")]
#[device(model)]
pub trait Indexes<T>: SliceIndex<[T]> + Sized {
    fn is_inside(&self, length: usize) -> bool;

    /// Panics as `core` does for an index that is not inside.
    fn fail(&self, length: usize) -> !;

    fn first_position(&self, length: usize) -> usize;

    fn part_of(self, slice: &[T]) -> &Self::Output;
}

#[device(model)]
impl<T> Indexes<T> for usize {
    fn is_inside(&self, length: usize) -> bool {
        *self < length
    }
    fn fail(&self, length: usize) -> ! {
        panic!("index out of bounds: the len is {length} but the index is {self}")
    }
    fn first_position(&self, _: usize) -> usize {
        *self
    }
    fn part_of(self, slice: &[T]) -> &T {
        element(slice, self)
    }
}

/// Implements [`Indexes`] from a range's start, its end as written, and whether that is included.
macro_rules! ranges {
    ($($ty:ty: |$range:ident, $length:ident| $bounds:expr;)*) => {$(
        #[device(model)]
        impl<T> Indexes<T> for $ty {
            fn is_inside(&self, $length: usize) -> bool {
                let $range = self;
                let (start, end, is_included): (usize, usize, bool) = $bounds;
                if is_included { end < $length && start <= end.wrapping_add(1) } else { end <= $length && start <= end }
            }

            fn fail(&self, $length: usize) -> ! {
                let $range = self;
                let (start, end, is_included) = $bounds;
                fail_range(start, end, is_included, $length)
            }

            fn first_position(&self, $length: usize) -> usize {
                let $range = self;
                $bounds.0
            }

            fn part_of(self, slice: &[T]) -> &[T] {
                let ($range, $length) = (self, slice.len());
                let (start, end, is_included): (usize, usize, bool) = $bounds;
                subslice(slice, start, end.wrapping_sub(start).wrapping_add(is_included as usize))
            }
        }
    )*};
}
ranges! {
    Range<usize>: |range, length| (range.start, range.end, false);
    RangeFrom<usize>: |range, length| (range.start, length, false);
    RangeTo<usize>: |range, length| (0, range.end, false);
    RangeFull: |range, length| (0, length, false);
    RangeInclusive<usize>: |range, length| (*range.start(), *range.end(), true);
    RangeToInclusive<usize>: |range, length| (0, range.end, true);
}

#[device(model)]
fn fail_range(start: usize, end: usize, is_included: bool, length: usize) -> ! {
    let end = if is_included && end < length { end.wrapping_add(1) } else { end };
    assert!(start <= length, "range start index {start} out of range for slice of length {length}");
    assert!(end > length || start <= end, "slice index starts at {start} but ends at {end}");
    panic!("range end index {end} out of range for slice of length {length}")
}

macro_rules! indexed {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        #[device(model)]
        impl<T, I: Indexes<T>, $($generics)*> Index<I> for $ty {
            fn index(&self, index: I) -> &Self::Output {
                if !index.is_inside(self.len()) {
                    index.fail(self.len());
                }
                index.part_of(self)
            }
        }

        #[device(model)]
        impl<T, I: Indexes<T>, $($generics)*> IndexMut<I> for $ty {
            fn index_mut(&mut self, index: I) -> &mut Self::Output { represent(&self[index]) }
        }
    )*};
}
indexed!([] [T]; [const N: usize] [T; N];);

impl<T> SliceMethods<T> for [T] {}

#[device(model)]
pub trait SliceMethods<T> {
    fn len(self: &[T]) -> usize {
        length(self)
    }
    fn is_empty(self: &[T]) -> bool {
        self.len() == 0
    }

    fn get<'a, I: Indexes<T>>(self: &'a [T], index: I) -> Option<&'a I::Output>
    where
        T: 'a,
    {
        if index.is_inside(self.len()) { Some(index.part_of(self)) } else { None }
    }
    fn get_mut<'a, I: Indexes<T>>(self: &'a mut [T], index: I) -> Option<&'a mut I::Output>
    where
        T: 'a,
    {
        represent(self.get(index))
    }
    unsafe fn get_unchecked<'a, I: Indexes<T>>(self: &'a [T], index: I) -> &'a I::Output
    where
        T: 'a,
    {
        index.part_of(self)
    }
    unsafe fn get_unchecked_mut<'a, I: Indexes<T>>(self: &'a mut [T], index: I) -> &'a mut I::Output
    where
        T: 'a,
    {
        represent(index.part_of(self))
    }

    fn first(self: &[T]) -> Option<&T> {
        self.get(0)
    }
    fn last(self: &[T]) -> Option<&T> {
        self.get(self.len().wrapping_sub(1))
    }
    fn first_mut(self: &mut [T]) -> Option<&mut T> {
        self.get_mut(0)
    }
    fn last_mut(self: &mut [T]) -> Option<&mut T> {
        represent(self.last())
    }
    fn split_first(self: &[T]) -> Option<(&T, &[T])> {
        if let [first, rest @ ..] = self { Some((first, rest)) } else { None }
    }
    fn split_last(self: &[T]) -> Option<(&T, &[T])> {
        if let [rest @ .., last] = self { Some((last, rest)) } else { None }
    }

    fn split_first_mut(self: &mut [T]) -> Option<(&mut T, &mut [T])> {
        represent(self.split_first())
    }
    fn split_last_mut(self: &mut [T]) -> Option<(&mut T, &mut [T])> {
        represent(self.split_last())
    }
    fn first_chunk<const N: usize>(self: &[T]) -> Option<&[T; N]> {
        represent(self.get(..N))
    }
    fn last_chunk<const N: usize>(self: &[T]) -> Option<&[T; N]> {
        self.get(self.len().checked_sub(N)?..)?.first_chunk()
    }
    fn first_chunk_mut<const N: usize>(self: &mut [T]) -> Option<&mut [T; N]> {
        represent(self.first_chunk::<N>())
    }
    fn last_chunk_mut<const N: usize>(self: &mut [T]) -> Option<&mut [T; N]> {
        represent(self.last_chunk::<N>())
    }

    fn split_at_checked(self: &[T], middle: usize) -> Option<(&[T], &[T])> {
        (middle <= self.len()).then(|| self.split_at(middle))
    }
    fn split_at(self: &[T], middle: usize) -> (&[T], &[T]) {
        assert!(middle <= self.len(), "mid > len");
        (subslice(self, 0, middle), subslice(self, middle, self.len().wrapping_sub(middle)))
    }
    fn split_at_mut(self: &mut [T], middle: usize) -> (&mut [T], &mut [T]) {
        represent(self.split_at(middle))
    }

    fn iter(self: &[T]) -> Iter<'_, T> {
        represent((self, 0..self.len()))
    }
    fn iter_mut(self: &mut [T]) -> IterMut<'_, T> {
        represent(self.iter())
    }

    fn windows(self: &[T], size: usize) -> Windows<'_, T> {
        assert!(size != 0, "window size must be non-zero");
        represent((self, 0..self.len().saturating_sub(size.wrapping_sub(1)), size))
    }

    fn chunks(self: &[T], size: usize) -> Chunks<'_, T> {
        assert!(size != 0, "chunk size must be non-zero");
        represent((self, 0..self.len().div_ceil(size), size))
    }

    fn chunks_exact(self: &[T], size: usize) -> ChunksExact<'_, T> {
        assert!(size != 0, "chunk size must be non-zero");
        represent((self, 0..self.len() / size, size))
    }
    fn chunks_mut(self: &mut [T], size: usize) -> ChunksMut<'_, T> {
        represent(self.chunks(size))
    }
    fn chunks_exact_mut(self: &mut [T], size: usize) -> ChunksExactMut<'_, T> {
        represent(self.chunks_exact(size))
    }

    fn contains(self: &[T], wanted: &T) -> bool
    where
        T: PartialEq,
    {
        self.iter().any(|element| *element == *wanted)
    }
    fn starts_with(self: &[T], start: &[T]) -> bool
    where
        T: PartialEq,
    {
        self.get(..start.len()).is_some_and(|own| *own == *start)
    }
    fn ends_with(self: &[T], end: &[T]) -> bool
    where
        T: PartialEq,
    {
        self.len().checked_sub(end.len()).is_some_and(|start| self[start..] == *end)
    }

    /// Probes the elements that `core` probes, so that it finds the same one of several matches.
    fn binary_search_by<'a, F: FnMut(&'a T) -> Ordering>(self: &'a [T], mut compare: F) -> Result<usize, usize>
    where
        T: 'a,
    {
        let (mut base, mut size) = (0usize, self.len());
        if size == 0 {
            return Err(0);
        }
        while size > 1 {
            let middle = base.wrapping_add(size >> 1);
            base = if compare(element(self, middle)).is_gt() { base } else { middle };
            size = size.wrapping_sub(size >> 1);
        }
        let order = compare(element(self, base));
        if order.is_eq() { Ok(base) } else { Err(base.wrapping_add(order.is_lt() as usize)) }
    }

    fn binary_search(self: &[T], wanted: &T) -> Result<usize, usize>
    where
        T: Ord,
    {
        self.binary_search_by(|element| T::cmp(element, wanted))
    }

    fn binary_search_by_key<'a, B: Ord, F: FnMut(&'a T) -> B>(
        self: &'a [T],
        wanted: &B,
        mut key: F,
    ) -> Result<usize, usize>
    where
        T: 'a,
    {
        self.binary_search_by(|element| B::cmp(&key(element), wanted))
    }

    fn partition_point<P: FnMut(&T) -> bool>(self: &[T], mut is_before: P) -> usize {
        self.binary_search_by(|element| if is_before(element) { Ordering::Less } else { Ordering::Greater })
            .unwrap_or_else(|at| at)
    }

    fn swap(self: &mut [T], a: usize, b: usize) {
        (self[a], self[b]) = {
            let first = self[a];
            (self[b], first)
        };
    }

    fn reverse(self: &mut [T]) {
        for low in 0..self.len() >> 1 {
            self.swap(low, self.len().wrapping_sub(1).wrapping_sub(low));
        }
    }

    fn rotate_left(self: &mut [T], middle: usize) {
        assert!(middle <= self.len(), "assertion failed: mid <= self.len()");
        let (front, back) = self.split_at_mut(middle);
        front.reverse();
        back.reverse();
        self.reverse();
    }

    fn rotate_right(self: &mut [T], count: usize) {
        assert!(count <= self.len(), "assertion failed: k <= self.len()");
        self.rotate_left(self.len().wrapping_sub(count));
    }

    fn fill_with<F: FnMut() -> T>(self: &mut [T], mut value: F) {
        for element in self {
            *element = value();
        }
    }

    fn swap_with_slice(self: &mut [T], other: &mut [T]) {
        assert!(self.len() == other.len(), "destination and source slices have different lengths");
        for (a, b) in self.iter_mut().zip(other) {
            core::mem::swap(a, b);
        }
    }

    fn fill(self: &mut [T], value: T)
    where
        T: Clone,
    {
        // As in `core`, the last element gets the value itself.
        if let Some((last, rest)) = self.split_last_mut() {
            rest.fill_with(|| T::clone(&value));
            *last = value;
        }
    }

    fn copy_from_slice(self: &mut [T], source: &[T]) {
        assert!(
            self.len() == source.len(),
            "copy_from_slice: source slice length ({}) does not match destination slice length ({})",
            source.len(),
            self.len()
        );
        for (index, to) in self.iter_mut().enumerate() {
            *to = *element(source, index);
        }
    }

    fn copy_within<R: Indexes<T, Output = [T]>>(self: &mut [T], source: R, destination: usize) {
        let (start, count) = (source.first_position(self.len()), self[source].len());
        assert!(destination <= self.len().wrapping_sub(count), "dest is out of bounds");
        for step in 0..count {
            let offset = if destination <= start { step } else { count.wrapping_sub(1).wrapping_sub(step) };
            self[destination.wrapping_add(offset)] = *element(self, start.wrapping_add(offset));
        }
    }
}

impl<T, const N: usize> ArrayMethods<T, N> for [T; N] {}

#[device(model)]
pub trait ArrayMethods<T, const N: usize>: Sized {
    fn as_slice(self: &[T; N]) -> &[T] {
        self
    }
    fn as_mut_slice(self: &mut [T; N]) -> &mut [T] {
        self
    }
    fn map<F: FnMut(T) -> U, U>(self: [T; N], mut f: F) -> [U; N] {
        from_fn(|index| f(self[index]))
    }
}
