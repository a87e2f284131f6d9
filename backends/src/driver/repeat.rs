//! Spreading one element over memory.

use std::mem::MaybeUninit;

/// Fills host memory with copies of an element, whose size divides its own.
pub fn repeat(element: &[u8], memory: &mut [MaybeUninit<u8>]) {
    /// What is copied again and again stays in the nearest cache.
    const SOURCE_SIZE: usize = 8 << 10;
    if memory.is_empty() {
        return;
    }
    let (first, rest) = memory.split_at_mut(SOURCE_SIZE.next_multiple_of(element.len()).min(memory.len()));
    first[..element.len()].write_copy_of_slice(element);
    doublings(element.len(), first.len()).for_each(|(done, more)| first.copy_within(..more, done));
    rest.chunks_mut(first.len()).for_each(|chunk| chunk.copy_from_slice(&first[..chunk.len()]));
}

/// The steps that spread the first `first` bytes over `size`: with `done` bytes filled, copy `more` of them to `done`.
pub fn doublings(first: usize, size: usize) -> impl Iterator<Item = (usize, usize)> {
    std::iter::successors(Some(first), |done| done.checked_mul(2))
        .take_while(move |&done| done < size)
        .map(move |done| (done, done.min(size - done)))
}
