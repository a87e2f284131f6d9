//! Any plain value as 32-bit words, so that generic code can pass one through atomics.

use falx_compiler::source::{Callee, Intrinsic};

use crate::{DeviceType, Plain, device};

/// The value with four of its bytes replaced, and what they were. The word of index 0 is the first in memory.
///
/// Bytes of padding and those past the value's end are dropped. Padding reads as anything, and the others as 0.
pub fn replace_word<T: DeviceType + Plain>(value: T, index: usize, word: u32) -> (T, u32) {
    let (mut value, mut old) = (std::mem::MaybeUninit::new(value), [0; 4]);
    // SAFETY: these are the value's own bytes, of which nothing is asked.
    let bytes = unsafe { std::slice::from_raw_parts_mut(value.as_mut_ptr().cast(), size_of::<T>()) };
    if let Some(part) = falx_backends::driver::freeze(bytes).chunks_mut(4).nth(index) {
        old[..part.len()].copy_from_slice(part);
        part.copy_from_slice(&word.to_le_bytes()[..part.len()]);
    }
    // SAFETY: any bits are a valid `T`.
    (unsafe { value.assume_init() }, u32::from_le_bytes(old))
}

#[device(model)]
pub fn replace_word<T: DeviceType + Plain>(value: T, index: usize, word: u32) -> (T, u32) {
    built_in!(Callee::Intrinsic(Intrinsic::ReplaceWord(T::layout)))
}
