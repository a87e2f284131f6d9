//! The bytes that a launch hands to its kernel.

use std::{mem::MaybeUninit, slice};

use crate::abi::{ARGUMENTS_AT, Header};

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Chunk([u8; 16]);

const CHUNK: usize = size_of::<Chunk>();

/// How many chunks need no allocation.
const INLINE: usize = 256;

/// A [`Header`] and the arguments after it. Up to 4 KiB it needs no allocation.
pub struct Block {
    inline: [MaybeUninit<Chunk>; INLINE],
    /// All of it, once it has outgrown `inline`.
    spilled: Vec<MaybeUninit<Chunk>>,
    /// In bytes, with the header.
    size: usize,
}

impl Block {
    /// A zeroed header and no arguments.
    #[inline(always)]
    pub fn new() -> Self {
        let mut block = Self { inline: [const { MaybeUninit::uninit() }; _], spilled: Vec::new(), size: ARGUMENTS_AT };
        block.inline[..ARGUMENTS_AT / CHUNK].fill(MaybeUninit::zeroed());
        block
    }

    /// The header.
    #[inline]
    pub fn header(&mut self) -> &mut Header {
        const { assert!(align_of::<Header>() <= CHUNK) };
        // SAFETY: the first chunks began as zeros and change only through here, and a header is all integers.
        unsafe { &mut *self.bytes().as_mut_ptr().cast() }
    }

    /// Appends an argument at the next multiple of its alignment, which is a power of two.
    #[inline(always)]
    pub fn push(&mut self, bytes: &[MaybeUninit<u8>], align: usize) {
        let at = ARGUMENTS_AT + ((self.size - ARGUMENTS_AT + align - 1) & !(align - 1));
        self.grow(at + bytes.len());
        // SAFETY: the block has just grown to hold them.
        unsafe { self.bytes().as_mut_ptr().add(at).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }

    /// The word at an offset among the arguments.
    pub fn word(&mut self, at: usize) -> u64 {
        let bytes = freeze(&mut self.bytes()[ARGUMENTS_AT + at..][..8]);
        u64::from_ne_bytes(bytes.try_into().expect("there are eight"))
    }

    /// Pads the arguments to the size that the kernel expects.
    ///
    /// # Panics
    ///
    /// If they are larger, as they then cannot be that kernel's.
    #[inline]
    pub fn finish(&mut self, arguments_size: usize) {
        assert!(self.size <= ARGUMENTS_AT + arguments_size, "the kernel was lowered for other arguments");
        self.grow(ARGUMENTS_AT + arguments_size);
    }

    #[inline]
    fn grow(&mut self, size: usize) {
        if size > INLINE * CHUNK {
            self.spill(size);
        }
        self.size = size;
    }

    #[cold]
    fn spill(&mut self, size: usize) {
        if self.spilled.is_empty() {
            self.spilled.extend(&self.inline);
        }
        self.spilled.resize(size.div_ceil(CHUNK), MaybeUninit::uninit());
    }

    /// All of it, 16-aligned and padded to a multiple of 16.
    #[inline]
    pub(super) fn bytes(&mut self) -> &mut [MaybeUninit<u8>] {
        let chunks = if self.size > INLINE * CHUNK { self.spilled.as_mut_ptr() } else { self.inline.as_mut_ptr() };
        // SAFETY: these are the chunks' own bytes.
        unsafe { slice::from_raw_parts_mut(chunks.cast(), self.size.next_multiple_of(CHUNK)) }
    }
}

impl Default for Block {
    fn default() -> Self {
        Self::new()
    }
}

/// Gives some fixed value to each byte that has none, such as padding.
#[inline]
pub fn freeze(bytes: &mut [MaybeUninit<u8>]) -> &mut [u8] {
    let start = bytes.as_mut_ptr().cast::<u8>();
    // SAFETY: the empty assembly may have written the bytes, so they now count as initialised.
    unsafe {
        std::arch::asm!("/* {} */", in(reg) start, options(nostack, preserves_flags));
        slice::from_raw_parts_mut(start, bytes.len())
    }
}
