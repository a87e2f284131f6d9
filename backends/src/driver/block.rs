//! The bytes that a launch hands to its kernel.

use std::{mem::MaybeUninit, slice};

use smallvec::SmallVec;

use crate::abi::{ARGUMENTS_AT, Header};

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Chunk([u8; 16]);

const CHUNK: usize = size_of::<Chunk>();

/// A [`Header`] and the arguments after it. Up to 4 KiB it needs no allocation.
pub struct Block {
    chunks: SmallVec<[MaybeUninit<Chunk>; 256]>,
    arguments_size: usize,
}

impl Block {
    /// A zeroed header and no arguments.
    #[inline]
    pub fn new() -> Self {
        let mut block = Self { chunks: SmallVec::new(), arguments_size: 0 };
        block.chunks.extend_from_slice(&[MaybeUninit::zeroed(); ARGUMENTS_AT / CHUNK]);
        block
    }

    /// The header.
    #[inline]
    pub fn header(&mut self) -> &mut Header {
        const { assert!(align_of::<Header>() <= CHUNK) };
        // SAFETY: the first chunks began as zeros and change only through here, and a header is all integers.
        unsafe { &mut *self.chunks.as_mut_ptr().cast() }
    }

    /// Appends an argument at the next multiple of its alignment, which is a power of two.
    #[inline]
    pub fn push(&mut self, bytes: &[MaybeUninit<u8>], align: usize) {
        let at = (self.arguments_size + align - 1) & !(align - 1);
        self.grow(at + bytes.len());
        self.bytes()[ARGUMENTS_AT + at..][..bytes.len()].copy_from_slice(bytes);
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
        assert!(self.arguments_size <= arguments_size, "the kernel was lowered for other arguments");
        self.grow(arguments_size);
    }

    #[inline]
    fn grow(&mut self, arguments_size: usize) {
        self.arguments_size = arguments_size;
        while self.chunks.len() * CHUNK < ARGUMENTS_AT + arguments_size {
            self.chunks.push(MaybeUninit::uninit());
        }
    }

    /// All of it, 16-aligned and padded to a multiple of 16.
    #[inline]
    pub(super) fn bytes(&mut self) -> &mut [MaybeUninit<u8>] {
        // SAFETY: these are the chunks' own bytes.
        unsafe { slice::from_raw_parts_mut(self.chunks.as_mut_ptr().cast(), self.chunks.len() * CHUNK) }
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
