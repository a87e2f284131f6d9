//! Checked calls into the CUDA driver.
//!
//! cudarc panics on a missing library or function, so [`initialize`] looks for them all before any is called.

use std::{error::Error, ffi::CStr, mem::ManuallyDrop, ptr};

use cudarc::driver::sys::{self, CUcontext, CUresult};
use libloading::Library;

use crate::driver::{DriverError, Result};

/// CUDA 12.0, as `cuDriverGetVersion` gives it.
const OLDEST_VERSION: i32 = 12_000;

const NEEDED: &str = "Falx needs NVIDIA's driver for CUDA 12.0 or later (release 525 or later)";

/// Calls a driver function, and makes an error that names it if it fails. Only those in [`FUNCTIONS`] compile.
macro_rules! call {
    (in $context:expr, $($call:tt)*) => { $context.enter(|| call!($($call)*)) };
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::cuda::api::check(
            $crate::driver::cuda::api::names::$function,
            cudarc::driver::sys::$function($($argument),*),
        )
    };
}
pub(super) use call;

macro_rules! functions {
    ($($name:ident)*) => {
        const FUNCTIONS: &[&str] = &[$(names::$name),*];

        #[expect(non_upper_case_globals)]
        pub mod names {
            $(pub const $name: &str = stringify!($name);)*
        }
    };
}
functions! {
    cuDriverGetVersion cuGetErrorName cuGetErrorString cuInit
    cuDeviceGet cuDeviceGetAttribute cuDeviceGetCount cuDeviceGetName cuDevicePrimaryCtxRetain
    cuCtxGetCurrent cuCtxPopCurrent_v2 cuCtxPushCurrent_v2 cuCtxSetCurrent
    cuEventCreate cuEventRecord cuEventSynchronize cuStreamCreate cuStreamSynchronize
    cuLinkAddData_v2 cuLinkComplete cuLinkCreate_v2 cuLinkDestroy cuModuleGetFunction cuModuleLoadData cuLaunchKernel
    cuFuncGetAttribute cuFuncSetAttribute cuModuleUnload
    cuMemAlloc_v2 cuMemFree_v2 cuMemGetInfo_v2 cuMemHostAlloc cuMemHostGetDevicePointer_v2
    cuMemcpyDtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyHtoDAsync_v2 cuMemsetD8Async
}

/// Starts the driver and gives its CUDA version, or says what was found and what is needed.
pub fn initialize() -> Result<i32, String> {
    // SAFETY: these are the driver's names, in cudarc's order, and its initialisers ask nothing of their caller.
    let library = unsafe { Library::new("libcuda.so").or_else(|_| Library::new("libcuda.so.1")) }
        .map_err(|error| format!("there is no CUDA driver ({}). {NEEDED}", error.source().unwrap_or(&error)))?;
    // cudarc is about to open it again, and a driver is not safe to unload.
    let library = ManuallyDrop::new(library);
    let require = |names: &[&str]| {
        // SAFETY: the symbol is not used.
        match names.iter().find(|name| unsafe { library.get::<*const ()>(**name) }.is_err()) {
            Some(name) => Err(format!("the CUDA driver lacks `{name}`. {NEEDED}")),
            None => Ok(()),
        }
    };
    let cannot_start = |error| format!("the CUDA driver cannot start: {error}");

    require(&[names::cuDriverGetVersion, names::cuGetErrorName, names::cuGetErrorString])?;
    let mut version = 0;
    // SAFETY: it writes one integer, and may come before `cuInit`.
    unsafe { call!(cuDriverGetVersion(&mut version)) }.map_err(cannot_start)?;
    if version < OLDEST_VERSION {
        return Err(format!("the driver is for CUDA {}.{}. {NEEDED}", version / 1000, version % 1000 / 10));
    }
    require(FUNCTIONS)?;
    // SAFETY: it may be called any number of times.
    unsafe { call!(cuInit(0)) }.map_err(cannot_start)?;
    Ok(version)
}

#[inline]
pub fn check(function: &str, status: CUresult) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(describe(function, status)) }
}

#[cold]
fn describe(function: &str, status: CUresult) -> DriverError {
    let [name, meaning] = [sys::cuGetErrorName, sys::cuGetErrorString].map(|get| {
        let mut text = ptr::null();
        // SAFETY: each gives a static C string, or null for a code that it does not know.
        unsafe { (get(status, &mut text) == CUresult::CUDA_SUCCESS && !text.is_null()).then(|| CStr::from_ptr(text)) }
            .map_or("unknown".into(), CStr::to_string_lossy)
    });
    let message = format!("{function} gave error {}, {name} ({meaning})", status as u32);
    if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
        DriverError::OutOfMemory(message)
    } else {
        DriverError::Failed(message)
    }
}

/// A device's primary context, which other CUDA libraries in the process share. It is never released.
#[derive(Clone, Copy)]
pub struct Context(pub CUcontext);

impl Context {
    /// Makes calls with this context current. A thread that had another one current gets it back.
    #[inline]
    pub fn enter<T>(self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut current = ptr::null_mut();
        // SAFETY: the context is live, and each push has its pop.
        unsafe {
            call!(cuCtxGetCurrent(&mut current))?;
            let borrowed = !current.is_null() && current != self.0;
            if borrowed {
                call!(cuCtxPushCurrent_v2(self.0))?;
            } else if current.is_null() {
                call!(cuCtxSetCurrent(self.0))?;
            }
            let outcome = calls();
            if borrowed {
                _ = call!(cuCtxPopCurrent_v2(&mut current));
            }
            outcome
        }
    }
}
