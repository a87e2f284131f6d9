//! NVIDIA GPUs, through the driver alone.

mod api;
mod kernel;
mod occupancy;
mod stream;

use std::{ffi::CStr, fs, ptr, sync::Once, thread};

use api::{Context, call};
use cudarc::driver::sys::{CUdevice_attribute as Attribute, CUstream_flags};
use falx_compiler::ir;
use stream::CudaStream;

use super::{Backend, Compiler, DeviceKind, DriverError, Engine, Executable, GroupLimits, Result, Stream};
use crate::{Generator, Target, Widening};

pub struct Cuda {
    name: String,
    target: Target,
    driver: String,
    groups: GroupLimits,
    /// How many threads the GPU runs at once.
    resident_threads: u64,
    /// How many each multiprocessor does.
    threads_each: u32,
    stream: CudaStream,
    compiler_loaded: Once,
}

impl Cuda {
    pub fn open(index: usize) -> Result<Self> {
        let version = api::initialize().map_err(DriverError::Unavailable)?;
        Self::attach(index, version)
            .map_err(|error| DriverError::Unavailable(format!("CUDA device {index} cannot be used: {error}")))
    }

    fn attach(index: usize, version: i32) -> Result<Self> {
        let (mut count, mut device) = (0, 0);
        let (mut name, mut context, mut stream) = ([0_u8; 256], ptr::null_mut(), ptr::null_mut());
        // SAFETY: the driver has started, and each call writes only the variables that it is given.
        unsafe {
            call!(cuDeviceGetCount(&mut count))?;
            if index >= count as usize {
                return Err(DriverError::Unavailable(format!("the driver has {count}, numbered from 0")));
            }
            call!(cuDeviceGet(&mut device, index as i32))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device))?;
            call!(cuDevicePrimaryCtxRetain(&mut context, device))?;
            call!(in Context(context), cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?;
        }
        let ask = |attribute| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value as u32)
        };
        let major = ask(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = ask(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let processors = ask(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let threads_each = ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
        let groups = GroupLimits {
            sub_group_size: ask(Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
            max_items: ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            max_size: [
                ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
                ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            ],
            local_memory: ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        };
        // Releases for one CUDA version differ in their compiler, and only the kernel module tells them apart.
        let release = fs::read_to_string("/proc/driver/nvidia/version").unwrap_or_default();
        Ok(Self {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            target: Target::Cuda { compute_capability: (major, minor) },
            resident_threads: u64::from(processors * threads_each),
            threads_each,
            driver: format!("{version} {}", release.lines().next().unwrap_or_default()),
            groups,
            compiler_loaded: Once::new(),
            stream: CudaStream { context: Context(context), handle: stream },
        })
    }
}

impl Backend for Cuda {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Cuda
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn groups(&self) -> GroupLimits {
        self.groups
    }

    /// Until each thread that the GPU can hold has an item, several items in a thread only leave more of it idle. Code
    /// without them also compiles in about half the time.
    fn widening(&self, items: u64) -> Widening {
        if items <= self.resident_threads { Widening::Never } else { Widening::WherePays }
    }

    fn engine(&self) -> Engine<'_> {
        Engine::Compiler(self)
    }

    fn stream(&self) -> Option<&dyn Stream> {
        Some(&self.stream)
    }
}

impl Compiler for Cuda {
    fn target(&self) -> &Target {
        &self.target
    }

    fn compiling_driver(&self) -> Option<&str> {
        Some(&self.driver)
    }

    fn compile(&self, kernel: &ir::Kernel, widening: Widening) -> Result<Vec<u8>> {
        let generate = || Generator { widening, ..Generator::new(&self.target) }.code(kernel);
        let mut code = thread::scope(|scope| {
            self.compiler_loaded.call_once(|| {
                // The driver's compiler is a large library, which can load while LLVM does.
                _ = thread::Builder::new().spawn_scoped(scope, || kernel::load_compiler(&self.stream));
            });
            generate()
        })?;
        code.bytes = self.stream.context.enter(|| match kernel.group {
            Some(group) => occupancy::assemble_densely(&code.bytes, group.items(), self.threads_each),
            None => kernel::assemble(code.bytes),
        })?;
        Ok(super::image::pack(code))
    }

    unsafe fn load(&self, image: &[u8]) -> Result<Box<dyn Executable>> {
        // SAFETY: by the caller's promise, the image is one that `compile` made.
        Ok(Box::new(unsafe {
            kernel::CudaKernel::load(self.stream, &super::image::unpack(image)?, self.groups.local_memory)
        }?))
    }
}
