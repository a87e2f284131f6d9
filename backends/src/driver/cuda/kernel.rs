//! From PTX to a launch.

use std::{
    ffi::{CStr, CString, c_void},
    ptr, slice,
};

use cudarc::driver::sys::{CUfunction, CUfunction_attribute, CUjit_option, CUjitInputType};

use super::{api::call, stream::CudaStream};
use crate::{
    Code, GroupNeeds,
    abi::{ENTRY, Header},
    driver::{
        Block, DriverError, Executable, Result,
        grid::{self, Grid, Limits},
    },
};

/// The same on every GPU that CUDA 12 supports.
const LIMITS: Limits = Limits { group: [64, 1024, 1024], groups: [65_535, 65_535, i32::MAX as u32] };

/// Has the driver load its compiler, as it does for its first linker. A failure will show again in [`assemble`].
pub fn load_compiler(stream: &CudaStream) {
    let mut linker = ptr::null_mut();
    // SAFETY: there are no options, and the linker is destroyed once.
    _ = stream.context.enter(|| unsafe {
        call!(cuLinkCreate_v2(0, ptr::null_mut(), ptr::null_mut(), &mut linker))?;
        call!(cuLinkDestroy(linker))
    });
}

/// Has the driver compile PTX for the current context. Its linker is the only way to get the machine code back.
pub fn assemble(mut ptx: Vec<u8>) -> Result<Vec<u8>> {
    if ptx.last() != Some(&0) {
        ptx.push(0);
    }
    let mut log = [0_u8; 4096];
    let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(log.len() - 1)];
    let (mut linker, mut cubin, mut size) = (ptr::null_mut(), ptr::null_mut(), 0);
    // SAFETY: the options and the log outlive the linker, and its output is copied before it is destroyed.
    let machine_code = unsafe {
        call!(cuLinkCreate_v2(options.len() as u32, options.as_mut_ptr(), values.as_mut_ptr(), &mut linker))?;
        let (kind, text, name) = (CUjitInputType::CU_JIT_INPUT_PTX, ptx.as_mut_ptr().cast(), c"kernel".as_ptr());
        let machine_code =
            call!(cuLinkAddData_v2(linker, kind, text, ptx.len(), name, 0, ptr::null_mut(), ptr::null_mut()))
                .and_then(|()| call!(cuLinkComplete(linker, &mut cubin, &mut size)))
                .map(|()| slice::from_raw_parts(cubin.cast::<u8>(), size).to_vec());
        _ = call!(cuLinkDestroy(linker));
        machine_code
    };
    machine_code.map_err(|error| {
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        DriverError::Compile(format!("{error}\n{log}").trim_end().to_owned())
    })
}

/// A kernel in a module that is never unloaded, since queued launches may need it until the process ends.
pub struct CudaKernel {
    stream: CudaStream,
    function: CUfunction,
    items_per_thread: u32,
    group: Option<GroupNeeds>,
    /// The device's limit for one group.
    local_memory: u32,
}

// SAFETY: the driver's handles may be used from any thread, also at the same time.
unsafe impl Send for CudaKernel {}
// SAFETY: as for `Send`.
unsafe impl Sync for CudaKernel {}

impl CudaKernel {
    /// # Safety
    ///
    /// The code's bytes came from [`assemble`], for the driver is not told their length.
    pub unsafe fn load(stream: CudaStream, code: &Code, local_memory: u32) -> Result<Self> {
        let entry = CString::new(ENTRY).expect("the name has no NUL");
        let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the caller's promise. The driver copies what it needs of the image.
        stream.context.enter(|| unsafe {
            call!(cuModuleLoadData(&mut module, code.bytes.as_ptr().cast()))?;
            call!(cuModuleGetFunction(&mut function, module, entry.as_ptr()))?;
            if code.group.is_some() {
                // A launch gets more than 48 KiB only if its function has asked beforehand.
                let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                call!(cuFuncSetAttribute(function, limit, local_memory as i32))?;
            }
            Ok(())
        })?;
        Ok(Self { stream, function, items_per_thread: code.items_per_thread, group: code.group, local_memory })
    }
}

impl Executable for CudaKernel {
    unsafe fn launch(&self, block: &mut Block) -> Result<()> {
        let Header { range, local_size, .. } = *block.header();
        let mut shared = 0;
        if let Some(group) = self.group {
            group.admit(local_size, self.local_memory.into()).map_err(DriverError::refusal)?;
            shared = (group.area_size + local_size) as u32;
        }
        let launch = |Grid { origin, groups: [deep, high, wide], group: [z, y, x] }| {
            block.header().origin = origin;
            let (mut parameter, stream) = (block.bytes().as_mut_ptr().cast::<c_void>(), self.stream.handle);
            // SAFETY: the block is the kernel's one parameter, which the driver copies before it returns.
            unsafe {
                call!(cuLaunchKernel(
                    self.function,
                    wide,
                    high,
                    deep,
                    x,
                    y,
                    z,
                    shared,
                    stream,
                    &mut parameter,
                    ptr::null_mut()
                ))
            }
            .map_err(|error| error.context(format!("cannot launch {wide}×{high}×{deep} groups of {x}×{y}×{z} threads")))
        };
        self.stream.context.enter(|| match self.group {
            Some(group) => grid::cover_groups(group.groups(range), group.size, &LIMITS, launch),
            None => grid::cover(range, self.items_per_thread, &LIMITS, launch),
        })
    }
}
