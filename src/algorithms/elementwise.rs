//! The algorithms in which an item has one element to itself.

use super::{Element, Function, Key, expect_len, len};
use crate::{DeviceType, Event, Number, Queue, Result, Storage, StorageMut, device, kernel};

/// Sets every element. This is [`Queue::fill`].
pub fn fill<T: Element>(queue: &Queue, output: &mut impl StorageMut<Element = T>, value: T) -> Result<Event> {
    queue.fill(output, value)
}

/// Sets the element at each position `i` to `start + i as T`. Integers wrap.
pub fn iota<T: Number>(queue: &Queue, output: &mut impl StorageMut<Element = T>, start: T) -> Result<Event> {
    #[kernel]
    fn iota<T: Number>(i: usize, start: T, output: &mut [T]) {
        // A position may pass a signed type's `MAX` where the sum does not.
        output[i] = start.wrapping_plus(T::from_usize(i));
    }
    queue.parallel_for(len(output), iota(start, output))
}

/// Sets each element of `output` to what a function gives for that of `input`.
pub fn transform<T: DeviceType + Copy, U: Element, F: Function<T, Output = U>>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    output: &mut impl StorageMut<Element = U>,
    function: F,
) -> Result<Event> {
    #[kernel]
    fn transform<T: Copy, U, F: Function<T, Output = U>>(i: usize, input: &[T], function: F, output: &mut [U]) {
        output[i] = function.call(input[i]);
    }
    expect_len("transform", "output", output, len(input))?;
    queue.parallel_for(len(input), transform(input, function, output))
}

/// As [`transform`], of pairs of elements from two inputs.
pub fn zip_transform<A: DeviceType + Copy, B: DeviceType + Copy, U: Element, F: Function<(A, B), Output = U>>(
    queue: &Queue,
    (first, second): (&impl Storage<Element = A>, &impl Storage<Element = B>),
    output: &mut impl StorageMut<Element = U>,
    function: F,
) -> Result<Event> {
    #[kernel]
    fn zip_transform<A: Copy, B: Copy, U, F: Function<(A, B), Output = U>>(
        i: usize,
        first: &[A],
        second: &[B],
        function: F,
        output: &mut [U],
    ) {
        output[i] = function.call((first[i], second[i]));
    }
    expect_len("zip_transform", "second", second, len(first))?;
    expect_len("zip_transform", "output", output, len(first))?;
    queue.parallel_for(len(first), zip_transform(first, second, function, output))
}

/// An integer that can stand for a position in a buffer. A negative one is out of bounds.
#[device]
pub trait Position: Element {
    /// `self as usize`.
    fn to_usize(self) -> usize;
}

macro_rules! positions {
    ($($integer:ident)*) => {$(
        #[device(library)]
        #[allow(clippy::unnecessary_cast, reason = "one of the types is the cast's own")]
        impl Position for $integer {
            fn to_usize(self) -> usize {
                self as usize
            }
        }
    )*};
}
positions!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

/// Sets each `output[i]` to `input[positions[i]]`. A position that is out of bounds fails the launch.
pub fn gather<T: Element, P: Position>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    positions: &impl Storage<Element = P>,
    output: &mut impl StorageMut<Element = T>,
) -> Result<Event> {
    #[kernel]
    fn gather<T: Copy, P: Position>(i: usize, input: &[T], positions: &[P], output: &mut [T]) {
        output[i] = input[positions[i].to_usize()];
    }
    expect_len("gather", "output", output, len(positions))?;
    queue.parallel_for(len(positions), gather(input, positions, output))
}

/// Sets each `output[positions[i]]` to `input[i]`. A position that is out of bounds fails the launch, and one that is
/// there twice is a race.
pub fn scatter<T: Element, P: Position>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    positions: &impl Storage<Element = P>,
    output: &mut impl StorageMut<Element = T>,
) -> Result<Event> {
    #[kernel]
    fn scatter<T: Copy, P: Position>(i: usize, input: &[T], positions: &[P], output: &mut [T]) {
        output[positions[i].to_usize()] = input[i];
    }
    expect_len("scatter", "positions", positions, len(input))?;
    queue.parallel_for(len(input), scatter(input, positions, output))
}

/// Sets each of `positions` to the number of `sorted` keys that precede the one in its place among `sought`.
pub fn lower_bound<K: Key>(
    queue: &Queue,
    sorted: &impl Storage<Element = K>,
    sought: &impl Storage<Element = K>,
    positions: &mut impl StorageMut<Element = usize>,
) -> Result<Event> {
    expect_len("lower_bound", "positions", positions, len(sought))?;
    queue.parallel_for(len(sought), search::<K, false>(sorted, sought, positions))
}

/// As [`lower_bound`], but also counts the keys that equal it.
pub fn upper_bound<K: Key>(
    queue: &Queue,
    sorted: &impl Storage<Element = K>,
    sought: &impl Storage<Element = K>,
    positions: &mut impl StorageMut<Element = usize>,
) -> Result<Event> {
    expect_len("upper_bound", "positions", positions, len(sought))?;
    queue.parallel_for(len(sought), search::<K, true>(sorted, sought, positions))
}

#[kernel]
fn search<K: Key, const COUNTS_EQUAL: bool>(i: usize, sorted: &[K], sought: &[K], positions: &mut [usize]) {
    let key = sought[i];
    positions[i] =
        sorted.partition_point(|&other| if COUNTS_EQUAL { !key.precedes(other) } else { other.precedes(key) });
}
