//! Removes what inlining and on-the-fly SSA leave behind, so that widening sees plain loops and branches.
//!
//! A round takes linear time: `copies` finds the parameters and results that are another value, `rewrite` copies the
//! kernel while it folds control flow and `values` folds the rest, and `dead` drops what is then unused.

mod bounds;
mod copies;
mod dead;
mod forward;
mod loops;
mod rewrite;
mod speculate;
mod values;

use cranelift_entity::SecondaryMap;

use super::interval::Bounds;
use crate::ir::{Kernel, Value};

/// Most kernels settle in three, and one more for each level of nested loops that is unrolled.
const MAX_ROUNDS: usize = 8;

/// Gives a kernel that does the same with less.
pub fn simplify(kernel: Kernel) -> Kernel {
    simplify_unrolling(kernel, 0)
}

/// The same, where unrolling a loop that uses a private array may make this many values more than usual.
pub(super) fn simplify_unrolling(mut kernel: Kernel, for_arrays: usize) -> Kernel {
    let mut before = None;
    for _ in 0..MAX_ROUNDS {
        kernel = rewrite::rewrite(&kernel, for_arrays).0;
        dead::remove(&mut kernel);
        let size = kernel.instructions().fold((0, 0), |(count, results), it| (count + 1, results + it.results.len()));
        if before.replace(size) == Some(size) {
            break;
        }
    }
    kernel
}

/// A copy of a kernel, and the bounds that hold for each of its values wherever that is defined.
pub(super) fn bounded(kernel: &Kernel) -> (Kernel, SecondaryMap<Value, Option<Bounds>>) {
    rewrite::rewrite(kernel, 0)
}
