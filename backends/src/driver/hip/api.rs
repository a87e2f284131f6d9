//! Starting the HIP runtime, and finding its functions.

use std::{
    ffi::{CStr, c_char},
    fs::File,
    io::ErrorKind,
    sync::OnceLock,
};

use libloading::Library;

use super::{exit, search};
use crate::driver::{
    DriverError, Result,
    gpu::{Api, ApiNames, GraphApi, GraphApiNames, Refusal, Status, find, table},
};

/// A major and a minor version of HIP, which are also ROCm's.
pub type Version = (i32, i32);

const OLDEST: Version = (5, 7);
/// The first whose graphs have been tested.
const OLDEST_WITH_GRAPHS: Version = (6, 3);
/// Seen in 6.3. Later ones have not been tried, and the guard does no harm where it is not needed.
const OLDEST_FREEING_TWICE_AT_EXIT: Version = (6, 3);

const NEEDED: &str = "Falx needs the HIP runtime of ROCm 5.7 to 7; ROCM_PATH names its folder";

table! {
    /// The calls that only HIP has.
    Own named by OwnNames {
        version(version: *mut i32);
        initialize(flags: u32);
        device_count(count: *mut i32);
        device_name(name: *mut u8, size: i32, device: i32);
        device_attribute(value: *mut u32, attribute: u32, device: i32);
        device_properties(properties: *mut u64, device: i32);
        device_memory(size: *mut usize, device: i32);
        current_device(device: *mut i32);
        set_device(device: i32);
    }
}

const OWN: OwnNames = OwnNames {
    version: "hipRuntimeGetVersion",
    initialize: "hipInit",
    device_count: "hipGetDeviceCount",
    device_name: "hipDeviceGetName",
    device_attribute: "hipDeviceGetAttribute",
    device_properties: "hipGetDevicePropertiesR0600",
    device_memory: "hipDeviceTotalMem",
    current_device: "hipGetDevice",
    set_device: "hipSetDevice",
};

/// Each function that gives `hipDeviceProp_t`, newest first, and where its layout has `gcnArchName`.
const PROPERTIES: [(&str, usize); 2] = [(OWN.device_properties, 1160), ("hipGetDeviceProperties", 396)];

const SHARED: ApiNames = ApiNames {
    memory_info: "hipMemGetInfo",
    allocate: "hipMalloc",
    free: "hipFree",
    allocate_pinned: "hipHostMalloc",
    pinned_address: "hipHostGetDevicePointer",
    free_pinned: "hipHostFree",
    set_bytes: "hipMemsetD8Async",
    set_words: "hipMemsetD32Async",
    copy_to_device: "hipMemcpyHtoDAsync",
    copy_to_host: "hipMemcpyDtoHAsync",
    copy_within: "hipMemcpyDtoDAsync",
    create_stream: "hipStreamCreateWithFlags",
    synchronize_stream: "hipStreamSynchronize",
    stream_wait_event: "hipStreamWaitEvent",
    create_event: "hipEventCreateWithFlags",
    record_event: "hipEventRecord",
    query_event: "hipEventQuery",
    synchronize_event: "hipEventSynchronize",
    elapsed_time: "hipEventElapsedTime",
    load_module: "hipModuleLoadData",
    unload_module: "hipModuleUnload",
    get_function: "hipModuleGetFunction",
    launch: "hipModuleLaunchKernel",
};

const GRAPHS: GraphApiNames = GraphApiNames {
    begin_capture: "hipStreamBeginCapture",
    end_capture: "hipStreamEndCapture",
    destroy_template: "hipGraphDestroy",
    instantiate: "hipGraphInstantiateWithFlags",
    update: "hipGraphExecUpdate",
    launch: "hipGraphLaunch",
    destroy: "hipGraphExecDestroy",
};

/// The runtime's library, which is not safe to unload.
static LIBRARY: OnceLock<Library> = OnceLock::new();

/// A runtime that has started.
pub struct Runtime {
    pub version: Version,
    pub own: Own,
    pub shared: Api,
    pub graphs: Option<GraphApi>,
    architecture_at: usize,
}

impl Runtime {
    /// Starts the runtime, or says what was found and what is needed. HIP tries only once, and two threads that start it
    /// together can crash it.
    pub fn get() -> Result<&'static Self> {
        static STARTED: OnceLock<Result<Runtime>> = OnceLock::new();
        STARTED.get_or_init(Self::start).as_ref().map_err(|error| DriverError::Unavailable(error.to_string()))
    }

    fn start() -> Result<Self> {
        let unfit = |reason: &str| DriverError::Unavailable(format!("{reason}. {NEEDED}"));
        let lacks = |name| unfit(&format!("the HIP runtime lacks `{name}`"));
        let library = search::open().map(|library| LIBRARY.get_or_init(|| library)).map_err(|reason| unfit(&reason))?;
        // SAFETY: the names are those of `hip_runtime_api.h` for these signatures, and the version is one integer.
        unsafe {
            let has = |name| find::<unsafe extern "C" fn()>(library, name).is_ok();
            let (device_properties, architecture_at) = PROPERTIES[usize::from(!has(PROPERTIES[0].0))];
            let own = Own::load(library, &OwnNames { device_properties, ..OWN }, explain).map_err(lacks)?;
            let mut number = 0;
            own.version(&mut number).map_err(cannot_start)?;
            let version @ (major, minor) = (number / 10_000_000, number / 100_000 % 100);
            if version < OLDEST {
                return Err(unfit(&format!("the HIP runtime is version {major}.{minor}")));
            }
            let shared = Api::load(library, &SHARED, explain).map_err(lacks)?;
            own.initialize(0).map_err(cannot_start)?;
            exit::guard(version >= OLDEST_FREEING_TWICE_AT_EXIT);
            let graphs = GraphApi::load(library, &GRAPHS, explain).ok().filter(|_| version >= OLDEST_WITH_GRAPHS);
            Ok(Self { version, own, shared, graphs, architecture_at })
        }
    }

    pub fn count(&self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: it writes one integer.
        unsafe { self.own.device_count(&mut count) }.map_err(cannot_start)?;
        Ok(count as usize)
    }

    /// A device's architecture without its features: `gfx942` of `gfx942:sramecc+:xnack-`. Code that names no features
    /// runs with any.
    pub fn architecture(&self, device: i32) -> Result<String> {
        let mut properties = [0; 512];
        // SAFETY: the larger of the two layouts has 1,472 bytes.
        unsafe { self.own.device_properties(properties.as_mut_ptr(), device) }?;
        let bytes = properties.iter().flat_map(|word| word.to_ne_bytes()).skip(self.architecture_at);
        Ok(bytes.take_while(|byte| !matches!(byte, 0 | b':')).map(char::from).collect())
    }
}

/// HIP gives the same errors for a missing GPU, a missing kernel driver and a missing permission.
fn cannot_start(refusal: Refusal) -> DriverError {
    let hint = match File::options().read(true).write(true).open("/dev/kfd").map_err(|error| error.kind()) {
        Err(ErrorKind::NotFound) => ". There is no /dev/kfd: no AMD GPU, or no amdgpu driver, or a container hides it",
        Err(ErrorKind::PermissionDenied) => ". This user may not open /dev/kfd: join its group, usually `render`",
        _ => "",
    };
    DriverError::Unavailable(format!("the HIP runtime finds no GPU: {}{hint}", DriverError::from(refusal)))
}

fn explain(status: Status) -> String {
    let Some(library) = LIBRARY.get() else { unreachable!("a status comes from a runtime that is open") };
    let [name, meaning] = ["hipGetErrorName", "hipGetErrorString"].map(|function| {
        // SAFETY: each has this signature, and gives a static C string for any code.
        unsafe {
            let text = find::<unsafe extern "C" fn(Status) -> *const c_char>(library, function).map(|it| it.0(status));
            text.ok().filter(|text| !text.is_null()).map_or("unknown".into(), |it| CStr::from_ptr(it).to_string_lossy())
        }
    });
    // ROCm 5 gives the name for both.
    if name == meaning { name.into_owned() } else { format!("{name} ({meaning})") }
}
