//! What generated code and the drivers agree on.
//!
//! Every kernel takes one block of bytes: a [`Header`], and at [`ARGUMENTS_AT`] the arguments as
//! [`Space::Arguments`](crate::ir::Space::Arguments) lays them out. A GPU gets the block by value, as its only
//! parameter, 16-aligned and padded to a multiple of 16. The CPU gets its address, that of a [`Tile`] and that of the
//! area, and returns whether an item panicked.
//!
//! On a GPU, `x` runs along the range's last dimension, `y` along the one before, and `z` along the one before that.
//! In each, a thread's first item is `origin + (group * group size + thread) * items`, where `items` is the code's
//! items per thread in `x` and 1 otherwise. Any group shape of at most [`MAX_GROUP_SIZE`] threads works, and threads
//! past the range do nothing.
//!
//! A kernel with groups must be launched with its own group shape, and its origin and tiles count groups, not items.
//! Each running group needs an *area* of its own: as many bytes as its code asks for, and [`Header::local_size`] more.
//! On a GPU that is the launch's dynamic shared memory, and on the CPU it starts at a multiple of [`AREA_ALIGN`].

use crate::MAX_PANIC_WORDS;

/// The name of the entry point in code without lines: see [`Kernel::entry`](crate::ir::Kernel::entry).
pub const ENTRY: &str = "falx_kernel";

/// Where the arguments start in a launch's block.
pub const ARGUMENTS_AT: usize = size_of::<Header>();

/// The most threads that a GPU launch puts in a group.
pub const MAX_GROUP_SIZE: u32 = 256;

/// A buffer on a GPU starts at a multiple of this. On the CPU it is only aligned for its element.
pub const GPU_BUFFER_ALIGN: u32 = 16;

/// The least that an AMD GPU's area has, whatever its code asks for: a word for each sub-group of the largest group.
pub const MIN_GPU_AREA_SIZE: u32 = 128;

/// The alignment of a group's area on the CPU.
pub const AREA_ALIGN: usize = 64;

/// The start of a launch's block.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub struct Header {
    /// The range as `[z, y, x]`, with ones in front of a range of fewer dimensions. None is zero.
    pub range: [u64; 3],
    /// The first item of this part of the range, as `[z, y, x]`, for a range that one grid cannot cover. In `x` it is
    /// a multiple of the items per thread.
    pub origin: [u64; 3],
    /// Tells this launch from earlier ones that had the same `claim` and `panic`. Never zero.
    pub serial: u64,
    /// The address of a `u64` in device memory. An item that panics swaps `serial` in, and reports only if the word
    /// held something else.
    pub claim: u64,
    /// The address of a [`PanicRecord`], which may be in the host's memory.
    pub panic: u64,
    /// The address of the print log, if the kernel prints: a [`LogHeader`] and then its words.
    pub log: u64,
    /// The bytes of [`Space::SizedLocal`](crate::ir::Space::SizedLocal) memory that each group gets.
    pub local_size: u64,
    /// Fills the header, which must have no padding.
    pub spare: u64,
}

/// What the one item that claimed a failure writes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PanicRecord {
    /// The failed launch's [`Header::serial`].
    pub serial: u64,
    /// The index of the [`Site`](crate::ir::Site).
    pub site: u64,
    /// The item, as `[z, y, x]`.
    pub item: [u64; 3],
    /// The message's arguments.
    pub words: [u64; MAX_PANIC_WORDS],
}

/// The start of the print log, which is zeroed before the launch.
///
/// A print adds its record's length to `used` atomically, and writes the record there if all of it fits. A record is
/// one word, with the site in its high half and the record's length in words in its low half, and then the arguments.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LogHeader {
    /// How many words the prints asked for.
    pub used: u64,
    /// How many words follow this header.
    pub capacity: u64,
}

/// The box of items that one call of CPU code runs. It is not empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Tile {
    /// The first item, as `[z, y, x]`.
    pub first: [u64; 3],
    /// What the items stay below, as `[z, y, x]`.
    pub end: [u64; 3],
}
