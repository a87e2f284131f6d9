//! Gives each thread of a GPU a small block of items, whose instructions are interleaved: unroll-and-jam.
//!
//! The items may be of several of the kernel's groups. `analysis` finds along which axes each value differs, and `jam`
//! computes it once for the items that share it. That is register tiling. `model` says which tilings are worth trying.

mod analysis;
mod jam;
mod model;

use std::fmt;

pub use jam::tile;
pub use model::{Capacity, tilings};

/// Three of groups, and then three of items.
const AXES: usize = 6;

/// How a GPU's threads share out items. All triples are `[z, y, x]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// The threads of one of the GPU's groups.
    pub threads: [u32; 3],
    /// How many of the kernel's own groups they run side by side.
    pub groups: [u32; 3],
    /// The items that a thread has of each.
    pub items: [u32; 3],
    /// Whether a thread's items in `x` are a row of threads apart, rather than neighbours.
    pub is_spread: bool,
}

impl Tiling {
    /// The items that one of the GPU's groups runs.
    pub fn extent(self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.threads[axis] * self.items[axis] * self.groups[axis])
    }

    /// How many items a thread has.
    pub fn copies(self) -> usize {
        self.counts().iter().product::<u32>() as usize
    }

    /// The size of a thread's block of items along each axis.
    fn counts(self) -> [u32; AXES] {
        std::array::from_fn(|axis| [self.groups, self.items][axis / 3][axis % 3])
    }

    /// How many copies there are of what differs along these axes.
    fn copies_along(self, axes: analysis::Axes) -> usize {
        (0..AXES).filter(|axis| axes >> axis & 1 != 0).map(|axis| self.counts()[axis] as usize).product()
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |sizes: [u32; 3]| {
            let first = sizes.iter().position(|&size| size > 1).unwrap_or(2);
            sizes[first..].iter().map(u32::to_string).collect::<Vec<_>>().join("×")
        };
        write!(f, "{} threads", text(self.threads))?;
        if self.groups != [1; 3] {
            write!(f, " for {} groups", text(self.groups))?;
        }
        let layout = if self.is_spread { "spread" } else { "neighbouring" };
        if self.items != [1; 3] { write!(f, " with {} {layout} items each", text(self.items)) } else { Ok(()) }
    }
}
