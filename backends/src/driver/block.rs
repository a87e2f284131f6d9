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

    /// Makes room for arguments of this size, and gives the header and what writes them.
    #[inline(always)]
    pub fn lay_out(&mut self, arguments_size: usize) -> (&mut Header, ArgumentWriter<'_>) {
        let size = ARGUMENTS_AT + arguments_size;
        if size > INLINE * CHUNK {
            self.spill(size);
        }
        self.size = self.size.max(size);
        let (header, arguments) = self.bytes().split_at_mut(ARGUMENTS_AT);
        // SAFETY: as in `header`.
        (unsafe { &mut *header.as_mut_ptr().cast() }, ArgumentWriter { room: &mut arguments[..arguments_size], at: 0 })
    }

    /// Makes room for arguments of this size, and sets them and the gaps between them to zeros.
    #[inline]
    pub fn clear_arguments(&mut self, arguments_size: usize) {
        self.lay_out(arguments_size).1.room.fill(MaybeUninit::zeroed());
    }

    /// The bytes of the arguments.
    #[inline]
    pub fn arguments(&mut self) -> &[u8] {
        let end = self.size;
        freeze(&mut self.bytes()[ARGUMENTS_AT..end])
    }

    /// The word at an offset among the arguments.
    pub fn word(&mut self, at: usize) -> u64 {
        self.words()[(ARGUMENTS_AT + at) / 8]
    }

    /// All of it, with some fixed value in each byte that had none.
    #[inline]
    pub fn words(&mut self) -> &[u64] {
        let bytes = freeze(self.bytes());
        // SAFETY: they are initialised and whole chunks, which are aligned for words.
        unsafe { slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len() / 8) }
    }

    #[cold]
    fn spill(&mut self, size: usize) {
        if self.spilled.is_empty() {
            self.spilled.extend(&self.inline);
        }
        self.spilled.resize(size.max(self.size).div_ceil(CHUNK), MaybeUninit::uninit());
    }

    /// All of it, 16-aligned and padded to a multiple of 16.
    #[inline]
    pub(super) fn bytes(&mut self) -> &mut [MaybeUninit<u8>] {
        let chunks = if self.size > INLINE * CHUNK { self.spilled.as_mut_ptr() } else { self.inline.as_mut_ptr() };
        // SAFETY: these are the chunks' own bytes.
        unsafe { slice::from_raw_parts_mut(chunks.cast(), self.size.next_multiple_of(CHUNK)) }
    }
}

/// Writes a block's arguments, one after the other.
pub struct ArgumentWriter<'a> {
    room: &'a mut [MaybeUninit<u8>],
    at: usize,
}

impl ArgumentWriter<'_> {
    /// Appends an argument at the next multiple of its alignment, which is a power of two.
    ///
    /// # Panics
    ///
    /// If there is no room, as the arguments then cannot be the kernel's.
    #[inline(always)]
    pub fn push(&mut self, bytes: &[MaybeUninit<u8>], align: usize) {
        let at = (self.at + align - 1) & !(align - 1);
        self.at = at + bytes.len();
        self.room[at..self.at].copy_from_slice(bytes);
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
