//! Cloning iterators. `core` makes none of them `Copy`, but may, so they cannot have `DeviceClone` beside those that are.

use core::array;
use core::iter::{Chain, Cloned, Copied, Cycle, Enumerate, Filter, FilterMap, Map, Rev, Skip, StepBy, Take, Zip};
use core::ops::{Range, RangeFrom, RangeInclusive};
use core::slice::{Chunks, ChunksExact, Iter, Windows};

use crate::device;

/// An iterator whose clone is a copy of its bits.
#[diagnostic::on_unimplemented(message = "a device cannot clone `{Self}`; build the iterator twice")]
#[device(model)]
pub trait ClonedByCopy: Sized {
    fn clone(&self) -> Self {
        *self
    }
}

macro_rules! cloned_by_copy {
    ($($generics:tt $($ty:ty),*;)*) => {$($(cloned_by_copy!(@one $generics $ty);)*)*};
    (@one [$($generics:tt)*] $ty:ty) => {
        impl<$($generics)*> ClonedByCopy for $ty {}
    };
}
cloned_by_copy! {
    [T: Copy] Range<T>, RangeFrom<T>, RangeInclusive<T>;
    [T] Iter<'_, T>, Windows<'_, T>, Chunks<'_, T>, ChunksExact<'_, T>;
    [T: Copy, const N: usize] array::IntoIter<T, N>;
    [I: ClonedByCopy] Cloned<I>, Copied<I>, Cycle<I>, Enumerate<I>, Rev<I>, Skip<I>, StepBy<I>, Take<I>;
    [I: ClonedByCopy, F: Copy] Filter<I, F>, FilterMap<I, F>, Map<I, F>;
    [A: ClonedByCopy, B: ClonedByCopy] Chain<A, B>, Zip<A, B>;
}
