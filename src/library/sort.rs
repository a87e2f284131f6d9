//! Sorting in place, by one item and with no memory to spare.

use core::cmp::Ordering;

use super::intrinsics::{element, represent};
use crate::device;

/// Up to this length `core` sorts by insertion too, so equal elements end in the host's order.
const SHORT: usize = 20;

impl<T> SortMethods<T> for [T] {}

#[device(model)]
pub trait SortMethods<T> {
    fn sort_by<F: FnMut(&T, &T) -> Ordering>(self: &mut [T], mut compare: F) {
        shell_sort(self, 1, |a, b| compare(a, b).is_lt());
    }
    fn sort_by_key<K: Ord, F: FnMut(&T) -> K>(self: &mut [T], mut key: F) {
        shell_sort(self, 1, |a, b| key(a) < key(b));
    }
    fn sort(self: &mut [T])
    where
        T: Ord,
    {
        shell_sort(self, 1, |a, b| *a < *b);
    }

    fn sort_unstable_by<F: FnMut(&T, &T) -> Ordering>(self: &mut [T], mut compare: F) {
        shell_sort(self, first_gap(self.len()), |a, b| compare(a, b).is_lt());
    }
    fn sort_unstable_by_key<K: Ord, F: FnMut(&T) -> K>(self: &mut [T], mut key: F) {
        shell_sort(self, first_gap(self.len()), |a, b| key(a) < key(b));
    }
    fn sort_unstable(self: &mut [T])
    where
        T: Ord,
    {
        shell_sort(self, first_gap(self.len()), |a, b| *a < *b);
    }

    fn is_sorted(self: &[T]) -> bool
    where
        T: PartialOrd,
    {
        self.windows(2).all(|pair| *element(pair, 0) <= *element(pair, 1))
    }
}

#[device(model)]
fn first_gap(length: usize) -> usize {
    if length <= SHORT { 1 } else { (length >> 2) | 1 }
}

/// Shell's sort, with odd gaps that shrink by about 8/3. From a gap of 1 it is an insertion sort, and stable.
#[device(model)]
fn shell_sort<T>(slice: &mut [T], mut gap: usize, mut is_less: impl FnMut(&T, &T) -> bool) {
    loop {
        for next in gap..slice.len() {
            let (moving, mut hole) = (*element(slice, next), next);
            while hole >= gap && is_less(&moving, element(slice, hole.wrapping_sub(gap))) {
                put(slice, hole, *element(slice, hole.wrapping_sub(gap)));
                hole = hole.wrapping_sub(gap);
            }
            put(slice, hole, moving);
        }
        if gap == 1 {
            return;
        }
        gap = (gap >> 2).wrapping_add(gap >> 3) | 1;
    }
}

#[device(model)]
fn put<T>(slice: &[T], index: usize, value: T) {
    let place: &mut T = represent(element(slice, index));
    *place = value;
}
