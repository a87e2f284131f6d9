//! Puts generated code in executable memory, and calls it.

use falx_compiler::abi::{AREA_ALIGN, Header, Tile};
use memmap2::{Mmap, MmapMut};

use super::imports;
use super::schedule::Scheduler;
use crate::link::{Image, LinkError};
use crate::{Code, CpuLevel, GenerateError, GroupNeeds};

type Entry = unsafe extern "C" fn(block: *const u8, tile: &Tile, area: *mut Line) -> bool;

#[repr(C, align(64))]
struct Line([u8; AREA_ALIGN]);

/// A kernel that is ready to run on this machine's processor.
#[derive(Debug)]
pub struct Loaded {
    memory: Mmap,
    entry: usize,
    scheduler: Scheduler,
    group: Option<GroupNeeds>,
}

impl Loaded {
    /// Loads code that was generated for [`Target::Cpu`](crate::Target::Cpu). This needs no LLVM.
    pub fn new(code: &Code) -> Result<Self, GenerateError> {
        CpuLevel::detect()?;
        let image = Image::link(&code.bytes, 0, imports::jump_to)?;
        let map = || {
            let mut memory = MmapMut::map_anon(image.bytes.len())?;
            memory.copy_from_slice(&image.bytes);
            memory.make_exec()
        };
        let memory = map().map_err(|error| LinkError(format!("no executable memory: {error}")))?;
        let scheduler = Scheduler::new(code.items_per_thread.into());
        Ok(Self { memory, entry: image.find(&code.entry)?, scheduler, group: code.group })
    }

    /// Runs the range in the block's header, and returns when all items are done or one has panicked.
    ///
    /// # Safety
    ///
    /// The code was generated for a level that this machine has. `block` is 16-aligned and is what [`crate::abi`] asks
    /// for this kernel: each address in it is valid for what the kernel may do there, and nothing else uses what the
    /// kernel may write.
    pub unsafe fn run(&self, block: &[u8]) {
        // SAFETY: the caller vouches that the block is aligned and starts with a header.
        let Header { range, local_size, .. } = unsafe { *block.as_ptr().cast::<Header>() };
        let (range, area_size) = self.group.map_or((range, 0), |it| (it.groups(range), it.area_size + local_size));
        // SAFETY: the entry point has this signature, and `self` keeps it mapped.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(self.memory[self.entry..].as_ptr()) };
        self.scheduler.run(range, &|tile| {
            let mut area = Vec::<Line>::with_capacity((area_size as usize).div_ceil(AREA_ALIGN));
            // SAFETY: the caller vouches for the block, the scheduler's tiles lie in its range, and the area is as large
            // as the code asked for.
            let panicked = unsafe { entry(block.as_ptr(), tile, area.as_mut_ptr()) };
            // SAFETY: every x86-64 has SSE. Other fences do not order streaming stores.
            #[cfg(target_arch = "x86_64")]
            unsafe {
                std::arch::x86_64::_mm_sfence();
            }
            !panicked
        });
    }
}
