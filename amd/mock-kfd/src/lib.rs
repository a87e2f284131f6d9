//! A stand-in for AMD's kernel driver, so that the real HIP and HSA runtimes drive the emulator.
//!
//! It works within one process, through `LD_PRELOAD`, by taking over the few calls with which those runtimes reach the
//! kernel: opening `/dev/kfd` and the render node, their `ioctl`s, reading the topology, and part of libdrm. All other
//! calls pass through.
//!
//! | variable | meaning |
//! | --- | --- |
//! | `MOCK_KFD_GPU` | the architecture |
//! | `MOCK_KFD_TOPOLOGY` | the folder that stands for the topology in `/sys` |

mod driver;
mod queues;

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_ulong, c_void};
use std::{env, mem, os::unix::ffi::OsStrExt};

const TOPOLOGY: &[u8] = b"/sys/devices/virtual/kfd/kfd/topology";

/// The function of this name that would have been called without this library.
macro_rules! next {
    ($name:literal as $type:ty) => {
        mem::transmute::<*mut c_void, $type>(libc::dlsym(libc::RTLD_NEXT, $name.as_ptr()))
    };
}

/// # Safety
///
/// `path` is a C string.
unsafe fn redirect(path: *const c_char) -> CString {
    // SAFETY: the caller's promise.
    let path = unsafe { CStr::from_ptr(path) };
    let moved = path
        .to_bytes()
        .strip_prefix(TOPOLOGY)
        .and_then(|rest| CString::new([env::var_os("MOCK_KFD_TOPOLOGY")?.as_bytes(), rest].concat()).ok());
    moved.unwrap_or_else(|| path.into())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut c_void {
    // SAFETY: that is its signature, and the arguments are the caller's.
    unsafe { next!(c"fopen" as unsafe extern "C" fn(*const c_char, *const c_char) -> _)(redirect(path).as_ptr(), mode) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut c_void {
    // SAFETY: as in `fopen`.
    unsafe { next!(c"opendir" as unsafe extern "C" fn(*const c_char) -> _)(redirect(path).as_ptr()) }
}

/// On x86-64, variadic arguments arrive where fixed ones would.
#[unsafe(no_mangle)]
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    // SAFETY: as in `fopen`.
    unsafe {
        match CStr::from_ptr(path).to_bytes() {
            name if name == b"/dev/kfd" || name.starts_with(b"/dev/dri/renderD") => driver::open(),
            _ => next!(c"open" as unsafe extern "C" fn(*const c_char, c_int, ...) -> c_int)(path, flags, mode),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: as in `fopen`. `errno` is the thread's own.
    unsafe {
        if !driver::owns(file) {
            return next!(c"ioctl" as unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int)(file, request, argument);
        }
        let Err(error) = driver::control(request, argument) else { return 0 };
        *libc::__errno_location() = error;
        -1
    }
}

#[unsafe(no_mangle)]
extern "C" fn drmOpenRender(_minor: c_int) -> c_int {
    driver::open()
}

/// A device's handle is its file descriptor.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_initialize(_file: c_int, major: &mut u32, minor: &mut u32, device: &mut usize) -> c_int {
    (*major, *minor, *device) = (3, 57, driver::open() as usize);
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(device: usize) -> c_int {
    device as c_int
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_device: usize) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_device: usize) -> *const c_char {
    c"Emulated GPU".as_ptr()
}

/// Fills the start of `amdgpu_gpu_info`, of which the runtime needs only the counter's frequency in kHz.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_query_gpu_info(_device: usize, info: &mut [u32; 16]) -> c_int {
    *info = [0; _];
    info[10] = 1_000_000;
    0
}
