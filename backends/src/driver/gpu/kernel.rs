//! From machine code to a launch.

use std::{ffi::CString, sync::Arc};

use super::{
    Api, Refusal, Vendor,
    grid::{self, Grid},
};
use crate::{
    Code, GroupNeeds,
    abi::{Header, MIN_GPU_AREA_SIZE},
    driver::{Block, DeviceKind, DriverError, Executable, Result, Stream},
};

/// Loads machine code on the current GPU, and shows its function to `keep`. It stays loaded only if that says so.
///
/// # Safety
///
/// The code is whole and is for this GPU, since the driver is not told its length. It outlives a module that is kept.
pub unsafe fn with_function(
    api: &Api,
    machine_code: &[u8],
    entry: &str,
    keep: impl FnOnce(usize) -> Result<bool>,
) -> Result<usize> {
    let entry = CString::new(entry).expect("the name has no NUL");
    let (mut module, mut function) = (0, 0);
    // SAFETY: the caller's promise. Nothing has launched from a module that is unloaded.
    unsafe {
        api.load_module(&mut module, machine_code.as_ptr())?;
        let found = api.get_function(&mut function, module, entry.as_ptr()).map_err(DriverError::from);
        let is_kept = found.and_then(|()| keep(function));
        if !matches!(is_kept, Ok(true)) {
            _ = api.unload_module(module);
        }
        is_kept.map(|_| function)
    }
}

/// A kernel in a module that is never unloaded, since queued launches may need it until the process ends.
pub struct Kernel<V> {
    vendor: Arc<V>,
    /// HIP goes on pointing at it.
    _machine_code: Vec<u8>,
    function: usize,
    items_per_thread: u32,
    group: Option<GroupNeeds>,
    least_area: u32,
}

impl<V: Vendor> Kernel<V> {
    /// # Safety
    ///
    /// The code came from this vendor's [`Vendor::compile`].
    pub unsafe fn load(vendor: Arc<V>, code: &Code) -> Result<Self> {
        let machine_code = code.bytes.clone();
        let prepare = |function| vendor.prepare(function, code).map(|()| true);
        // SAFETY: the caller's promise.
        let function = vendor.enter(|| unsafe { with_function(vendor.api(), &machine_code, &code.entry, prepare) })?;
        // Only AMD's votes need it, and on NVIDIA any local memory comes out of the cache.
        let least_area = if vendor.facts().kind == DeviceKind::Cuda { 0 } else { MIN_GPU_AREA_SIZE };
        Ok(Self {
            least_area,
            vendor,
            _machine_code: machine_code,
            function,
            items_per_thread: code.items_per_thread,
            group: code.group,
        })
    }
}

impl<V: Vendor> Executable for Kernel<V> {
    unsafe fn launch(&self, block: &mut Block, Stream(stream): Stream) -> Result<()> {
        let Header { range, local_size, .. } = *block.header();
        let shared = self.group.map_or(0, |group| self.least_area.max((group.area_size + local_size) as u32));
        let limits = &self.vendor.facts().grid;
        self.vendor.enter(|| match self.group {
            // SAFETY: the caller's promise.
            Some(group) => grid::cover_groups(
                group.groups(range),
                group.threads,
                limits,
                #[inline(always)]
                |grid| unsafe { self.launch_grid(block, grid, shared, stream) },
            ),
            // SAFETY: the caller's promise.
            None => grid::cover(
                range,
                self.items_per_thread,
                limits,
                #[inline(always)]
                |grid| unsafe { self.launch_grid(block, grid, shared, stream) },
            ),
        })
    }
}

impl<V: Vendor> Kernel<V> {
    /// # Safety
    ///
    /// That of [`Executable::launch`], and the grid is a part of the block's range.
    #[inline(always)]
    unsafe fn launch_grid(&self, block: &mut Block, grid: Grid, shared_size: u32, stream: usize) -> Result<()> {
        block.header().origin = grid.origin;
        // SAFETY: the caller's promise, and the block is the kernel's one parameter.
        unsafe { self.vendor.launch(self.function, grid, shared_size, stream, block.bytes().as_mut_ptr().cast()) }
            .map_err(|refusal| refused(refusal, grid.groups, grid.group))
    }
}

#[cold]
fn refused(refusal: Refusal, [deep, high, wide]: [u32; 3], [z, y, x]: [u32; 3]) -> DriverError {
    DriverError::from(refusal).context(format!("cannot launch {wide}×{high}×{deep} groups of {x}×{y}×{z} threads"))
}
