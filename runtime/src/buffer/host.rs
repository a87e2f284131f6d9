//! A buffer's memory on the host.

use std::{
    alloc::{self, Layout},
    mem::ManuallyDrop,
    ptr::NonNull,
};

use memmap2::{Advice, MmapMut};

use crate::Byte;

const HUGE_PAGE: usize = 2 << 20;

/// So that no vector access straddles two cache lines.
const CACHE_LINE: usize = 64;

/// Bytes that never move.
pub struct HostMemory {
    start: NonNull<u8>,
    owner: Owner,
}

enum Owner {
    /// The global allocator, unless the size is zero.
    Heap(Layout),
    Other(#[expect(dead_code, reason = "dropping it frees the memory")] Box<dyn Send + Sync>),
}

// SAFETY: it only gives out its address, and its buffer decides who may touch the bytes.
unsafe impl Send for HostMemory {}
// SAFETY: as for `Send`.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    pub fn from_vec<T: Copy + Send + Sync>(elements: Vec<T>) -> Self {
        let mut elements = ManuallyDrop::new(elements);
        let layout = Layout::array::<T>(elements.capacity()).expect("the vector has this layout");
        let start = NonNull::new(elements.as_mut_ptr()).expect("a vector's pointer is never null");
        Self { start: start.cast(), owner: Owner::Heap(layout) }
    }

    /// # Safety
    ///
    /// The buffer's elements are at `start` for as long as `owner` lives.
    pub unsafe fn owned_by(start: NonNull<u8>, owner: Box<dyn Send + Sync>) -> Self {
        Self { start, owner: Owner::Other(owner) }
    }

    /// # Safety
    ///
    /// The buffer's elements are at `start` for as long as the buffer is used.
    pub unsafe fn borrowed(start: NonNull<u8>) -> Self {
        Self { start, owner: Owner::Other(Box::new(())) }
    }

    /// Zeros, or `None` if there is no room.
    pub fn zeroed(size: usize, align: usize) -> Option<Self> {
        let layout = Layout::from_size_align(size, align.max(CACHE_LINE)).ok()?;
        if size >= HUGE_PAGE {
            return Self::huge(layout);
        }
        let start = match size {
            0 => layout.dangling_ptr(),
            // SAFETY: the size is not zero.
            _ => NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?,
        };
        Some(Self { start, owner: Owner::Heap(layout) })
    }

    fn huge(layout: Layout) -> Option<Self> {
        let align = layout.align().max(HUGE_PAGE);
        let mut mapping = MmapMut::map_anon(layout.size().checked_add(align)?).ok()?;
        _ = mapping.advise(Advice::HugePage);
        let skip = mapping.as_ptr().align_offset(align);
        Some(Self { start: NonNull::from(&mut mapping[skip..]).cast(), owner: Owner::Other(Box::new(mapping)) })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }
}

/// Many systems give huge pages only to memory that asks for them before it is first touched. Filling it is then several
/// times as fast.
pub fn advise_huge_pages(memory: &mut [Byte]) {
    let skip = memory.as_ptr().align_offset(HUGE_PAGE);
    if let Some(pages) = memory.get_mut(skip..).filter(|pages| pages.len() >= HUGE_PAGE) {
        // SAFETY: the pages are within the memory, and the advice changes none of its bytes.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len() / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        if let Owner::Heap(layout) = self.owner
            && layout.size() != 0
        {
            // SAFETY: the global allocator gave this memory for this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), layout) };
        }
    }
}
