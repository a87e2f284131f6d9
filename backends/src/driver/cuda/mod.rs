//! NVIDIA GPUs, through the driver alone.

mod api;
mod assemble;
mod chain;
mod occupancy;

use std::{
    ffi::{CStr, c_void},
    fs,
    sync::{Once, OnceLock},
    thread,
};

use api::Driver;
use falx_compiler::ir;

use super::{
    DeviceKind, DriverError, GroupLimits, Result,
    gpu::{Api, Facts, GraphApi, Grid, Limits, Refusal, Vendor},
};
use crate::{Code, Generator, Options, Target};

/// The same on every GPU that CUDA 12 supports.
const GRID: Limits = Limits { group: [64, 1024, 1024], groups: [65_535, 65_535, i32::MAX as u32] };

/// Values of `CUdevice_attribute`.
mod attribute {
    pub const THREADS_PER_BLOCK: u32 = 1;
    pub const BLOCK_X: u32 = 2;
    pub const BLOCK_Y: u32 = 3;
    pub const BLOCK_Z: u32 = 4;
    pub const WARP_SIZE: u32 = 10;
    pub const MULTIPROCESSORS: u32 = 16;
    pub const THREADS_PER_MULTIPROCESSOR: u32 = 39;
    pub const CAPABILITY_MAJOR: u32 = 75;
    pub const CAPABILITY_MINOR: u32 = 76;
    pub const SHARED_MEMORY_OPT_IN: u32 = 97;
}

const FUNCTION_MAX_DYNAMIC_SHARED_SIZE: u32 = 8;

pub struct Cuda {
    driver: Driver,
    index: usize,
    device: i32,
    /// Whether its kernels are those of `chain`.
    is_chained: bool,
    facts: Facts,
    /// The primary context, which other CUDA libraries in the process share. It takes much of the GPU's memory, so it
    /// is retained on first use. It is never released.
    context: OnceLock<usize>,
    compiler_loaded: Once,
}

impl Cuda {
    pub fn count() -> Result<usize> {
        Driver::start()?.count()
    }

    pub fn open(index: usize) -> Result<Self> {
        Self::attach(Driver::start()?, index)
            .map_err(|error| DriverError::Unavailable(format!("CUDA device {index} cannot be used: {error}")))
    }

    fn attach(driver: Driver, index: usize) -> Result<Self> {
        let count = driver.count()?;
        if index >= count {
            return Err(DriverError::Unavailable(format!("the driver has {count}, numbered from 0")));
        }
        let (mut device, mut name, mut memory_size) = (0, [0_u8; 256], 0);
        // SAFETY: the driver has started, and each call writes only the variables that it is given.
        unsafe {
            driver.own.device(&mut device, index as i32)?;
            driver.own.device_name(name.as_mut_ptr(), name.len() as i32 - 1, device)?;
            driver.own.device_memory(&mut memory_size, device)?;
        }
        let ask = |attribute| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { driver.own.device_attribute(&mut value, attribute, device) }.map(|()| value)
        };
        // Releases for one CUDA version differ in their compiler, and only the kernel module tells them apart.
        let release = fs::read_to_string("/proc/driver/nvidia/version").unwrap_or_default();
        let compute_capability = (ask(attribute::CAPABILITY_MAJOR)?, ask(attribute::CAPABILITY_MINOR)?);
        let facts = Facts {
            kind: DeviceKind::Cuda,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            target: Target::Cuda { compute_capability },
            compiling_driver: Some(format!("{} {}", driver.version, release.lines().next().unwrap_or_default())),
            groups: GroupLimits {
                sub_group_size: ask(attribute::WARP_SIZE)?,
                max_items: ask(attribute::THREADS_PER_BLOCK)?,
                max_size: [ask(attribute::BLOCK_Z)?, ask(attribute::BLOCK_Y)?, ask(attribute::BLOCK_X)?],
                local_memory: ask(attribute::SHARED_MEMORY_OPT_IN)?,
            },
            grid: GRID,
            memory_size: memory_size as u64,
            processors: ask(attribute::MULTIPROCESSORS)?,
            threads_each: ask(attribute::THREADS_PER_MULTIPROCESSOR)?,
        };
        Ok(Self {
            driver,
            index,
            device,
            is_chained: false,
            facts,
            context: OnceLock::new(),
            compiler_loaded: Once::new(),
        })
    }

    #[cold]
    fn retain_context(&self) -> Result<usize> {
        let mut context = 0;
        // SAFETY: it writes one handle, which is the same for each call.
        unsafe { self.driver.own.retain_primary_context(&mut context, self.device) }?;
        Ok(*self.context.get_or_init(|| context))
    }
}

impl Vendor for Cuda {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn api(&self) -> &Api {
        &self.driver.shared
    }

    fn graph_api(&self) -> Option<&GraphApi> {
        self.driver.graphs.as_ref()
    }

    #[inline]
    fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let context = self.context.get().map_or_else(|| self.retain_context(), |&context| Ok(context))?;
        let (api, mut current) = (&self.driver.own, 0);
        // SAFETY: the context is live, and each push has its pop.
        unsafe {
            api.current_context(&mut current)?;
            let borrowed = current != 0 && current != context;
            if borrowed {
                api.push_context(context)?;
            } else if current == 0 {
                api.set_context(context)?;
            }
            let outcome = calls();
            if borrowed {
                _ = api.pop_context(&mut current);
            }
            outcome
        }
    }

    fn compile(&self, kernel: &ir::Kernel, options: Options) -> Result<Code> {
        let code = thread::scope(|scope| {
            self.compiler_loaded.call_once(|| {
                // The driver's compiler is a large library, which can load while LLVM does. A failure will show again.
                let load = || self.enter(|| assemble::load_compiler(&self.driver.own));
                _ = thread::Builder::new().spawn_scoped(scope, load);
            });
            Generator { target: &self.facts.target, options }.code(kernel)
        })?;
        self.finish(kernel, code)
    }

    unsafe fn resources(&self, code: &Code) -> Option<[u32; 2]> {
        self.enter(|| occupancy::resources(&self.driver, &code.bytes, &code.entry)).ok()
    }

    fn finish(&self, _kernel: &ir::Kernel, mut code: Code) -> Result<Code> {
        if self.is_chained {
            code.bytes = chain::with_wait(&code.bytes);
        }
        code.bytes = self.enter(|| match code.group {
            Some(group) => occupancy::assemble_densely(
                &self.driver,
                &code,
                group.threads.iter().product(),
                self.facts.threads_each,
            ),
            None => assemble::assemble(&self.driver.own, code.bytes.clone()),
        })?;
        Ok(code)
    }

    fn for_graph_steps(&self) -> Option<Self> {
        let is_new_enough = matches!(self.facts.target, Target::Cuda { compute_capability } if compute_capability >= chain::OLDEST_CAPABILITY);
        self.driver.chain.as_ref().and(self.driver.graphs.as_ref()).filter(|_| is_new_enough)?;
        let mut chained = Self { is_chained: true, ..Self::open(self.index).ok()? };
        // This is a part of the cache's key.
        chained.facts.compiling_driver.get_or_insert_default().push_str(" chained");
        Some(chained)
    }

    #[inline(always)]
    unsafe fn launch(
        &self,
        function: usize,
        grid: Grid,
        shared_size: u32,
        stream: usize,
        parameter: *mut c_void,
    ) -> Result<(), Refusal> {
        // SAFETY: the caller's promise, and `compile` has added the wait.
        unsafe {
            match &self.driver.chain {
                Some(chain) if self.is_chained => chain.launch_early(function, grid, shared_size, stream, parameter),
                _ => self.api().launch_grid(function, grid, shared_size, stream, parameter),
            }
        }
    }

    /// A launch gets more than 48 KiB of local memory only if its function has asked beforehand.
    fn prepare(&self, function: usize, code: &Code) -> Result<()> {
        if code.group.is_some() {
            let size = self.facts.groups.local_memory;
            // SAFETY: the function is loaded.
            unsafe { self.driver.own.set_function_attribute(function, FUNCTION_MAX_DYNAMIC_SHARED_SIZE, size) }?;
        }
        Ok(())
    }
}
