//! Each algorithm's tile sizes. Those of GPUs are meant for NVIDIA's Hopper.

pub use super::tiling::{Recipe, Tiling};

pub const REDUCE: Recipe = Recipe { gpu: (512, 64), cpu: (16, 256 << 10), is_wide: true };
pub const SCAN: Recipe = Recipe { gpu: (256, 128), cpu: (16, 128 << 10), is_wide: true };
/// With one element of each row for each item, a ballot gives the places of a row's.
pub const COMPACT: Recipe = Recipe { gpu: (256, 128), cpu: (16, 128 << 10), is_wide: false };
pub const HISTOGRAM: Recipe = Recipe { gpu: (512, 64), cpu: (1, 256 << 10), is_wide: true };
pub const SORT: Recipe = Recipe { gpu: (384, 96), cpu: (1, 128 << 10), is_wide: false };
/// For elements so few that one group keeps them through all passes.
pub const SORT_ONE_TILE: Recipe = Recipe { gpu: (512, 32), cpu: (1, 0), is_wide: false };
