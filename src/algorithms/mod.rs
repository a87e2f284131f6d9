//! Parallel algorithms on buffers: reductions, scans, compaction, sorting, histograms and matrix products.
//!
//! Each is written once, in Falx, and runs on every device. A call queues its work and returns. Its result goes to a
//! buffer, even where that is one number, so that later work can use it with no wait.
//!
//! ```
//! use falx::algorithms::{self, function};
//! use falx::{operators::Plus, prelude::*};
//!
//! let (queue, values, mut sum) = (Queue::new()?, Buffer::from([3.0, 4.0]), Buffer::zeroed(1));
//! algorithms::transform_reduce(&queue, &values, &mut sum, function!(|x: f32| -> f32 { x * x }), Plus)?;
//! assert_eq!(sum.get(0)?, 25.0);
//! # Ok::<(), falx::Error>(())
//! ```
//!
//! # Errors
//!
//! Lengths that do not fit each other are an error of kind [`Invalid`](crate::ErrorKind::Invalid), which changes nothing.
//! Other errors are those of [`Queue::parallel_for`](crate::Queue::parallel_for).

#![allow(
    clippy::needless_range_loop,
    reason = "a loop over slots has a constant count, and uses only some of an array"
)]

mod board;
mod compact;
mod elementwise;
mod function;
mod histogram;
mod key;
mod matrix;
pub mod random;
/// For tests, which look for the ends of tiles.
#[doc(hidden)]
pub mod recipes;
mod reduce;
mod scan;
mod sort;
#[allow(missing_docs, reason = "only tests see it")]
mod tiling;

pub use compact::{filter, partition, unique};
pub use elementwise::{Position, fill, gather, iota, lower_bound, scatter, transform, upper_bound, zip_transform};
pub use function::{Function, function};
pub use histogram::histogram;
pub use key::Key;
pub use matrix::{matrix_product, transpose};
pub use reduce::{all, any, count, max_with_position, min_with_position, reduce, transform_reduce};
pub use scan::{exclusive_scan, inclusive_scan, reduce_by_key};
pub use sort::{sort, sort_pairs};

use crate::{DeviceType, Error, Plain, Result, Storage};

/// What the algorithms can store: a number, or an array, tuple or struct of them.
pub trait Element: DeviceType + Plain {}

impl<T: DeviceType + Plain> Element for T {}

fn len(storage: &impl Storage) -> usize {
    falx_runtime::len_of(storage)
}

/// Refuses an argument whose length is not the one that the others call for.
fn expect_len(algorithm: &str, argument: &str, storage: &impl Storage, expected: usize) -> Result<()> {
    match len(storage) {
        found if found == expected => Ok(()),
        found => {
            Err(Error::invalid(format!("`{algorithm}` needs a length of {expected} for `{argument}`, not {found}")))
        }
    }
}
