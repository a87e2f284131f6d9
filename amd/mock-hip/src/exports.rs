//! HIP's functions, with the signatures of `hip_runtime_api.h`.

use std::ffi::{CStr, CString, c_char, c_void};
use std::{alloc, cell::Cell, ptr, slice, time::Instant};

use falx_amd_emulator::{Architecture, Launch};

use crate::{CURRENT_DEVICE, Failure, MEMORY_SIZE, Object, Outcome, Runtime, bad_handle, invalid};

thread_local!(static LAST_CAUSE: Cell<&'static CStr> = const { Cell::new(c"no error") });

macro_rules! exports {
    ($runtime:ident; $($name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, unused_variables, reason = "some only touch the mock's state, and some not even that")]
        unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            let call = |$runtime: &mut Runtime| -> Outcome {
                // SAFETY: the caller passes the pointers that HIP's documentation asks for.
                unsafe { $body };
                Ok(())
            };
            let Err(Failure(status, cause)) = call(&mut Runtime::lock()) else { return 0 };
            LAST_CAUSE.set(Box::leak(CString::new(cause).unwrap_or_default().into_boxed_c_str()));
            status
        }
    )*};
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(status: u32) -> *const c_char {
    let name = match status {
        1 => c"hipErrorInvalidValue",
        2 => c"hipErrorOutOfMemory",
        100 => c"hipErrorNoDevice",
        101 => c"hipErrorInvalidDevice",
        209 => c"hipErrorNoBinaryForGpu",
        400 => c"hipErrorInvalidHandle",
        500 => c"hipErrorNotFound",
        719 => c"hipErrorLaunchFailure",
        _ => c"hipErrorUnknown",
    };
    name.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(_: u32) -> *const c_char {
    LAST_CAUSE.get().as_ptr()
}

fn pinned_layout(size: usize) -> Outcome<alloc::Layout> {
    let layout = alloc::Layout::from_size_align(size, 4096).ok().filter(|_| (1..=MEMORY_SIZE).contains(&size));
    layout.ok_or_else(|| Failure(2, "out of memory".into()))
}

/// # Safety
///
/// The text and a NUL fit.
unsafe fn write_text(to: *mut u8, text: &str) {
    // SAFETY: the caller's promise.
    unsafe { to.copy_from(format!("{text}\0").as_ptr(), text.len() + 1) }
}

/// The length of an ELF file that ends with its section headers.
///
/// # Safety
///
/// `image` has an ELF header.
unsafe fn elf_length(image: *const u8) -> usize {
    // SAFETY: both fields are in the header.
    unsafe {
        image.add(40).cast::<usize>().read_unaligned() + 64 * image.add(60).cast::<u16>().read_unaligned() as usize
    }
}

exports! { runtime;
    hipInit(_flags: u32) {
        runtime.device(0).map_err(|_| Failure(100, "no ROCm-capable device is detected".into()))?;
    }
    hipRuntimeGetVersion(version: *mut i32) { *version = runtime.version }
    hipGetDeviceCount(count: *mut i32) { *count = runtime.devices.len() as i32 }
    hipGetDevice(device: *mut i32) { *device = CURRENT_DEVICE.get() as i32 }
    hipSetDevice(device: i32) { runtime.device(device as usize).map(|_| CURRENT_DEVICE.set(device as usize))? }
    hipDeviceGetName(name: *mut u8, _size: i32, _device: i32) { write_text(name, "Emulated GPU") }
    hipDeviceTotalMem(size: *mut usize, _device: i32) { *size = MEMORY_SIZE }
    // This is ROCm 5's layout. The newer function is left to the tests with the real library.
    hipGetDeviceProperties(properties: *mut u8, device: i32) {
        write_text(properties.add(396), &format!("{}:xnack-", runtime.device(device as usize)?.name))
    }
    hipDeviceGetAttribute(value: *mut u32, attribute: u32, device: i32) {
        *value = match attribute {
            26..=28 | 56 => 1024,
            57 => 2048,
            63 => 4,
            74 => Architecture::LOCAL_MEMORY,
            87 => runtime.device(device as usize)?.name.parse().map_or(32, Architecture::wave_size),
            _ => return Err(invalid("the mock lacks this attribute")),
        }
    }

    hipMemGetInfo(free: *mut usize, total: *mut usize) {
        (*free, *total) = (MEMORY_SIZE - runtime.current()?.allocated, MEMORY_SIZE)
    }
    hipMalloc(address: *mut u64, size: usize) {
        if size > MEMORY_SIZE - runtime.current()?.allocated {
            return Err(Failure(2, "out of memory".into()));
        }
        *address = runtime.gpu()?.memory.allocate(size);
        runtime.current()?.allocated += size;
    }
    hipFree(address: u64) {
        let size = runtime.gpu()?.memory.remove(address).ok_or_else(|| invalid("it is not allocated"))?;
        runtime.current()?.allocated -= size as usize;
    }
    hipHostMalloc(memory: *mut *mut u8, size: usize, _flags: u32) {
        *memory = alloc::alloc(pinned_layout(size)?);
        runtime.gpu()?.memory.map(*memory as u64, *memory, size);
    }
    hipHostGetDevicePointer(address: *mut u64, memory: *mut u8, _flags: u32) { *address = memory as u64 }
    hipHostFree(memory: *mut u8) {
        let size = runtime.gpu()?.memory.remove(memory as u64).ok_or_else(|| invalid("it is not pinned"))?;
        alloc::dealloc(memory, pinned_layout(size as usize)?);
    }
    hipMemsetD8Async(address: u64, byte: u8, count: usize, stream: usize) {
        runtime.bytes(stream, address, count)?.fill(byte)
    }
    hipMemsetD32Async(address: u64, word: u32, count: usize, stream: usize) {
        runtime.bytes(stream, address, 4 * count)?.as_chunks_mut().0.fill(word.to_le_bytes())
    }
    hipMemcpyHtoDAsync(to: u64, from: *const u8, size: usize, stream: usize) {
        ptr::copy(from, runtime.bytes(stream, to, size)?.as_mut_ptr(), size)
    }
    hipMemcpyDtoHAsync(to: *mut u8, from: u64, size: usize, stream: usize) {
        ptr::copy(runtime.bytes(stream, from, size)?.as_ptr(), to, size)
    }
    hipMemcpyDtoDAsync(to: u64, from: u64, size: usize, stream: usize) {
        let bytes = runtime.bytes(stream, from, size)?.to_vec();
        runtime.bytes(stream, to, size)?.copy_from_slice(&bytes);
    }

    hipStreamCreateWithFlags(stream: *mut usize, _flags: u32) { *stream = runtime.add(Object::Stream) }
    hipStreamSynchronize(stream: usize) { runtime.check_stream(stream)? }
    hipStreamWaitEvent(stream: usize, event: usize, _flags: u32) { runtime.event(event).and(runtime.check_stream(stream))? }
    hipEventCreateWithFlags(event: *mut usize, flags: u32) {
        *event = runtime.add(Object::Event { is_timed: flags & 2 == 0, recorded: None })
    }
    hipEventRecord(event: usize, stream: usize) {
        runtime.check_stream(stream)?;
        let Object::Event { recorded, .. } = runtime.object(event)? else { return Err(bad_handle()) };
        *recorded = Some(Instant::now());
    }
    hipEventQuery(event: usize) { runtime.event(event)? }
    hipEventSynchronize(event: usize) { runtime.event(event)? }
    hipEventElapsedTime(milliseconds: *mut f32, first: usize, second: usize) {
        let ((true, Some(start)), (true, Some(end))) = (runtime.event(first)?, runtime.event(second)?) else {
            return Err(Failure(400, "an event has no time".into()));
        };
        *milliseconds = (end - start).as_secs_f32() * 1e3;
    }

    hipModuleLoadData(module: *mut usize, image: *const u8) {
        let loaded = runtime.gpu()?.load(slice::from_raw_parts(image, elf_length(image))).map_err(|it| Failure(209, it))?;
        if loaded.version > if runtime.version < 60_000_000 { 4 } else { 5 } {
            return Err(Failure(209, format!("this runtime lacks code object version {}", loaded.version)));
        }
        *module = runtime.add(Object::Module(loaded));
    }
    hipModuleUnload(module: usize) {
        let Object::Module(module) = std::mem::replace(runtime.object(module)?, Object::Destroyed) else {
            return Err(bad_handle());
        };
        runtime.gpu()?.memory.remove(module.address);
    }
    hipModuleGetFunction(function: *mut usize, module: usize, name: *const c_char) {
        let Object::Module(module) = runtime.object(module)? else { return Err(bad_handle()) };
        let kernel = module.kernel(&CStr::from_ptr(name).to_string_lossy()).cloned();
        *function = runtime.add(Object::Function(kernel.ok_or_else(|| Failure(500, "named symbol not found".into()))?));
    }
    hipModuleLaunchKernel(
        function: usize, wide: u32, high: u32, deep: u32, x: u32, y: u32, z: u32,
        local_size: u32, stream: usize, parameters: *const *const u8, _extra: *mut c_void,
    ) {
        runtime.check_stream(stream)?;
        let Object::Function(kernel) = runtime.object(function)? else { return Err(bad_handle()) };
        if high.max(deep) > 65_536 {
            return Err(invalid("the grid has too many groups"));
        }
        let (kernel, argument) = (kernel.clone(), |(index, size)| slice::from_raw_parts(*parameters.add(index), size));
        let arguments = &kernel.argument_sizes().enumerate().map(argument).collect::<Vec<_>>();
        let launch = Launch { groups: [wide, high, deep], group: [x, y, z], local_size, arguments };
        runtime.gpu()?.launch(&kernel, &launch).map_err(|cause| Failure(719, cause))?;
    }
}
