//! Kernels that are set up while the one before them ends: NVIDIA's programmatic dependent launch.
//!
//! Such a kernel waits for the one before it by itself, as its first instruction. That takes a quarter off a small step
//! of a graph.

use std::{ffi::c_void, ptr};

use crate::driver::gpu::{Grid, Refusal, table};

/// Older drivers cannot capture these launches.
pub const OLDEST_VERSION: i32 = 12_030;

pub const OLDEST_CAPABILITY: (u32, u32) = (9, 0);

const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;

/// `CUlaunchConfig`.
#[repr(C)]
pub struct Configuration {
    groups: [u32; 3],
    group: [u32; 3],
    shared_size: u32,
    stream: usize,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C)]
struct Attribute {
    id: u32,
    value: [u64; 8],
}

table! {
    Chain named by ChainNames {
        launch(configuration: *const Configuration, function: usize, parameters: *mut *mut c_void, extra: *mut *mut c_void);
    }
}

pub const NAMES: ChainNames = ChainNames { launch: "cuLaunchKernelEx" };

/// Adds the wait. The assembler may move a load from read-only memory above it, so none is left.
pub fn with_wait(ptx: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(ptx).replace("ld.global.nc", "ld.global");
    let entry = text.find(".entry").expect("the code has one");
    let (head, body) = text.split_at(entry + text[entry..].find('{').expect("it has a body") + 1);
    format!("{head}\n\tgriddepcontrol.wait;{body}").into_bytes()
}

impl Chain {
    /// # Safety
    ///
    /// That of [`Vendor::launch`](crate::driver::gpu::Vendor::launch), and the function's code is from [`with_wait`].
    pub unsafe fn launch_early(
        &self,
        function: usize,
        Grid { groups: [deep, high, wide], group: [z, y, x], .. }: Grid,
        shared_size: u32,
        stream: usize,
        mut parameter: *mut c_void,
    ) -> Result<(), Refusal> {
        let attributes = &Attribute { id: PROGRAMMATIC_STREAM_SERIALIZATION, value: [1, 0, 0, 0, 0, 0, 0, 0] };
        let (groups, group) = ([wide, high, deep], [x, y, z]);
        let configuration = Configuration { groups, group, shared_size, stream, attributes, attribute_count: 1 };
        // SAFETY: the caller's promise, and the driver copies the configuration before it returns.
        unsafe { self.launch(&configuration, function, &mut parameter, ptr::null_mut()) }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_wait_comes_before_every_load() {
        let ptx = b".global .b8 t[1] = {1};\n.visible .entry k()\n{\n\tld.global.nc.v2.b32 {%r1, %r2}, [t];\n}";
        let expected = ".global .b8 t[1] = {1};\n.visible .entry k()\n{\n\tgriddepcontrol.wait;\n\tld.global.v2.b32 {%r1, %r2}, [t];\n}";
        assert_eq!(super::with_wait(ptx), expected.as_bytes());
    }
}
