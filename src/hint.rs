//! A hint that a kernel will soon need an element.

use falx_compiler::source::{Callee, Intrinsic};

use crate::device;
use crate::library::intrinsics::element;

/// Starts to bring the cache line of `slice[index]` from a buffer into the cache that the device's groups share.
///
/// It never waits or panics, and changes no result. It does nothing past the slice's end, outside buffers, on the host, on
/// `check` or on AMD's GPUs.
pub fn prefetch<T>(slice: &[T], index: usize) {
    let _ = (slice, index);
}

#[device(model)]
pub fn prefetch<T>(slice: &[T], index: usize) {
    if index < slice.len() {
        prefetch_element(element(slice, index));
    }
}

#[device(model)]
fn prefetch_element<T>(element: &T) {
    built_in!(Callee::Intrinsic(Intrinsic::Prefetch))
}
