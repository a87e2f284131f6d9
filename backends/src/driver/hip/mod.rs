//! AMD GPUs, through the HIP runtime alone.

mod api;
mod exit;
mod search;

use std::ffi::CStr;

use api::Runtime;

use super::{
    DeviceKind, DriverError, GroupLimits, Result,
    gpu::{Api, Facts, GraphApi, Limits, Vendor},
};
use crate::{Target, machine};

/// A launch counts its threads in 32 bits in each dimension, and HIP allows 16 bits of groups in `y` and `z`.
const GRID: Limits = Limits { group: [1024; 3], groups: [65_535, 65_535, u32::MAX / 1024] };

/// Values of `hipDeviceAttribute_t`, which have not changed since ROCm 5.
mod attribute {
    pub const BLOCK_X: u32 = 26;
    pub const BLOCK_Y: u32 = 27;
    pub const BLOCK_Z: u32 = 28;
    pub const THREADS_PER_BLOCK: u32 = 56;
    pub const THREADS_PER_MULTIPROCESSOR: u32 = 57;
    pub const MULTIPROCESSORS: u32 = 63;
    pub const SHARED_MEMORY: u32 = 74;
    pub const WARP_SIZE: u32 = 87;
}

pub struct Hip {
    runtime: &'static Runtime,
    device: i32,
    facts: Facts,
}

impl Hip {
    pub fn count() -> Result<usize> {
        Runtime::get()?.count()
    }

    pub fn open(index: usize) -> Result<Self> {
        Self::attach(Runtime::get()?, index)
            .map_err(|error| DriverError::Unavailable(format!("HIP device {index} cannot be used: {error}")))
    }

    fn attach(runtime: &'static Runtime, index: usize) -> Result<Self> {
        let count = runtime.count()?;
        if index >= count {
            return Err(DriverError::Unavailable(format!("the runtime has {count}, numbered from 0")));
        }
        let (device, mut name, mut memory_size) = (index as i32, [0_u8; 257], 0);
        // SAFETY: the runtime has started, and each call writes only the variables that it is given.
        unsafe {
            runtime.own.device_name(name.as_mut_ptr(), name.len() as i32 - 1, device)?;
            runtime.own.device_memory(&mut memory_size, device)?;
        }
        let ask = |attribute| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { runtime.own.device_attribute(&mut value, attribute, device) }.map(|()| value)
        };
        let (architecture, wave_size) = (runtime.architecture(device)?, ask(attribute::WARP_SIZE)?);
        // Found here rather than at the first launch, so that the best device is one that works.
        let known = machine::amd_architectures(u32::MAX);
        if !known.contains(&architecture.as_str()) {
            return Err(DriverError::Unavailable(format!(
                "it is a {architecture}, and Falx knows {}",
                known.join(", ")
            )));
        }
        // The name comes from a list in libdrm, which may lack the card.
        let name = CStr::from_bytes_until_nul(&name).ok().filter(|name| !name.is_empty()).unwrap_or(c"AMD GPU");
        // Each release's own compiler made these. Version 6 adds nothing that Falx uses.
        let code_object_version = if runtime.version < (6, 0) { 4 } else { 5 };
        let facts = Facts {
            kind: DeviceKind::Hip,
            name: name.to_string_lossy().into_owned(),
            target: Target::Amd { architecture, wave_size, code_object_version },
            compiling_driver: None,
            groups: GroupLimits {
                sub_group_size: wave_size,
                max_items: ask(attribute::THREADS_PER_BLOCK)?,
                max_size: [ask(attribute::BLOCK_Z)?, ask(attribute::BLOCK_Y)?, ask(attribute::BLOCK_X)?],
                local_memory: ask(attribute::SHARED_MEMORY)?,
            },
            grid: GRID,
            memory_size: memory_size as u64,
            processors: ask(attribute::MULTIPROCESSORS)?,
            threads_each: ask(attribute::THREADS_PER_MULTIPROCESSOR)?,
        };
        Ok(Self { runtime, device, facts })
    }
}

impl Vendor for Hip {
    // Each update takes memory for its arguments, which HIP frees only with the graph.
    const UPDATES_GRAPHS: bool = false;

    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn api(&self) -> &Api {
        &self.runtime.shared
    }

    fn graph_api(&self) -> Option<&GraphApi> {
        self.runtime.graphs.as_ref()
    }

    #[inline]
    fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let (api, mut current, _inside) = (&self.runtime.own, 0, exit::Inside::new());
        // SAFETY: the first call writes one integer, and the others take a device that exists.
        unsafe {
            api.current_device(&mut current)?;
            if current == self.device {
                return calls();
            }
            api.set_device(self.device)?;
            let outcome = calls();
            _ = api.set_device(current);
            outcome
        }
    }
}
