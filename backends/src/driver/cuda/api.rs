//! Finding the CUDA driver and its functions.

use std::{
    error::Error,
    ffi::{CStr, c_char, c_void},
    ptr,
    sync::OnceLock,
};

use libloading::Library;

use super::chain::{self, Chain};
use crate::driver::{
    DriverError, Result,
    gpu::{Api, ApiNames, GraphApi, GraphApiNames, Status, table},
};

/// CUDA 12.0, as `cuDriverGetVersion` gives it.
const OLDEST_VERSION: i32 = 12_000;

const NEEDED: &str = "Falx needs NVIDIA's driver for CUDA 12.0 or later (release 525 or later)";

table! {
    /// What even a driver that is too old has.
    Basics named by BasicsNames {
        version(version: *mut i32);
        error_name(status: Status, text: *mut *const c_char);
        error_meaning(status: Status, text: *mut *const c_char);
    }
}

const BASICS: BasicsNames =
    BasicsNames { version: "cuDriverGetVersion", error_name: "cuGetErrorName", error_meaning: "cuGetErrorString" };

table! {
    /// The calls that only CUDA has.
    Own named by OwnNames {
        initialize(flags: u32);
        device_count(count: *mut i32);
        device(device: *mut i32, index: i32);
        device_name(name: *mut u8, size: i32, device: i32);
        device_attribute(value: *mut u32, attribute: u32, device: i32);
        device_memory(size: *mut usize, device: i32);
        retain_primary_context(context: *mut usize, device: i32);
        current_context(context: *mut usize);
        set_context(context: usize);
        push_context(context: usize);
        pop_context(context: *mut usize);
        create_linker(options: u32, names: *mut u32, values: *mut *mut c_void, linker: *mut usize);
        add_to_linker(
            linker: usize, kind: u32, data: *mut u8, size: usize, name: *const c_char,
            options: u32, names: *mut u32, values: *mut *mut c_void,
        );
        complete_linker(linker: usize, machine_code: *mut *const u8, size: *mut usize);
        destroy_linker(linker: usize);
        function_attribute(value: *mut u32, attribute: u32, function: usize);
        set_function_attribute(function: usize, attribute: u32, value: u32);
    }
}

const OWN: OwnNames = OwnNames {
    initialize: "cuInit",
    device_count: "cuDeviceGetCount",
    device: "cuDeviceGet",
    device_name: "cuDeviceGetName",
    device_attribute: "cuDeviceGetAttribute",
    device_memory: "cuDeviceTotalMem_v2",
    retain_primary_context: "cuDevicePrimaryCtxRetain",
    current_context: "cuCtxGetCurrent",
    set_context: "cuCtxSetCurrent",
    push_context: "cuCtxPushCurrent_v2",
    pop_context: "cuCtxPopCurrent_v2",
    create_linker: "cuLinkCreate_v2",
    add_to_linker: "cuLinkAddData_v2",
    complete_linker: "cuLinkComplete",
    destroy_linker: "cuLinkDestroy",
    function_attribute: "cuFuncGetAttribute",
    set_function_attribute: "cuFuncSetAttribute",
};

const SHARED: ApiNames = ApiNames {
    memory_info: "cuMemGetInfo_v2",
    allocate: "cuMemAlloc_v2",
    free: "cuMemFree_v2",
    allocate_pinned: "cuMemHostAlloc",
    pinned_address: "cuMemHostGetDevicePointer_v2",
    free_pinned: "cuMemFreeHost",
    set_bytes: "cuMemsetD8Async",
    set_words: "cuMemsetD32Async",
    copy_to_device: "cuMemcpyHtoDAsync_v2",
    copy_to_host: "cuMemcpyDtoHAsync_v2",
    copy_within: "cuMemcpyDtoDAsync_v2",
    create_stream: "cuStreamCreate",
    synchronize_stream: "cuStreamSynchronize",
    stream_wait_event: "cuStreamWaitEvent",
    create_event: "cuEventCreate",
    record_event: "cuEventRecord",
    query_event: "cuEventQuery",
    synchronize_event: "cuEventSynchronize",
    elapsed_time: "cuEventElapsedTime",
    load_module: "cuModuleLoadData",
    unload_module: "cuModuleUnload",
    get_function: "cuModuleGetFunction",
    launch: "cuLaunchKernel",
};

const GRAPHS: GraphApiNames = GraphApiNames {
    begin_capture: "cuStreamBeginCapture_v2",
    end_capture: "cuStreamEndCapture",
    destroy_template: "cuGraphDestroy",
    instantiate: "cuGraphInstantiateWithFlags",
    update: "cuGraphExecUpdate",
    launch: "cuGraphLaunch",
    destroy: "cuGraphExecDestroy",
};

/// The driver's library, which is not safe to unload, and its [`Basics`].
static OPENED: OnceLock<Result<(&'static Library, Basics), String>> = OnceLock::new();

/// A driver that has started.
pub struct Driver {
    /// As `cuDriverGetVersion` gives it.
    pub version: i32,
    pub own: Own,
    pub shared: Api,
    pub graphs: Option<GraphApi>,
    pub chain: Option<Chain>,
}

impl Driver {
    /// Starts the driver, or says what was found and what is needed.
    pub fn start() -> Result<Self> {
        let unavailable = DriverError::Unavailable;
        let cannot_start =
            |refusal| unavailable(format!("the CUDA driver cannot start: {}", DriverError::from(refusal)));
        let (library, basics) = OPENED.get_or_init(open).as_ref().map_err(|reason| unavailable(reason.clone()))?;
        let mut version = 0;
        // SAFETY: it writes one integer, and may come before `cuInit`.
        unsafe { basics.version(&mut version) }.map_err(cannot_start)?;
        if version < OLDEST_VERSION {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            return Err(unavailable(format!("the driver is for CUDA {major}.{minor}. {NEEDED}")));
        }
        // SAFETY: the names are those of `cuda.h` for these signatures. `cuInit` may be called any number of times.
        unsafe {
            let own = Own::load(library, &OWN, explain).map_err(|name| unavailable(lacks(name)))?;
            let shared = Api::load(library, &SHARED, explain).map_err(|name| unavailable(lacks(name)))?;
            own.initialize(0).map_err(cannot_start)?;
            let chain = Chain::load(library, &chain::NAMES, explain).ok().filter(|_| version >= chain::OLDEST_VERSION);
            Ok(Self { version, own, shared, chain, graphs: GraphApi::load(library, &GRAPHS, explain).ok() })
        }
    }

    pub fn count(&self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: it writes one integer.
        unsafe { self.own.device_count(&mut count) }?;
        Ok(count as usize)
    }
}

fn open() -> Result<(&'static Library, Basics), String> {
    // SAFETY: these are the driver's names, and its initialisers ask nothing of their caller. The versioned one comes
    // first, since a toolkit has a stub under the other.
    let library =
        unsafe { Library::new("libcuda.so.1").or_else(|error| Library::new("libcuda.so").map_err(|_| error)) }
            .map_err(|error| format!("there is no CUDA driver ({}). {NEEDED}", error.source().unwrap_or(&error)))?;
    let library = &*Box::leak(Box::new(library));
    // SAFETY: the names are those of `cuda.h` for these signatures.
    Ok((library, unsafe { Basics::load(library, &BASICS, explain) }.map_err(lacks)?))
}

fn lacks(name: &str) -> String {
    format!("the CUDA driver lacks `{name}`. {NEEDED}")
}

fn explain(status: Status) -> String {
    let Some(Ok((_, basics))) = OPENED.get() else { unreachable!("a status comes from a driver that is open") };
    let [name, meaning] = [Basics::error_name, Basics::error_meaning].map(|get| {
        let mut text = ptr::null();
        // SAFETY: each gives a static C string, or null for a code that it does not know.
        unsafe { (get(basics, status, &mut text).is_ok() && !text.is_null()).then(|| CStr::from_ptr(text)) }
            .map_or("unknown".into(), CStr::to_string_lossy)
    });
    format!("{name} ({meaning})")
}
