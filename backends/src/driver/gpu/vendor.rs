//! All that one maker of GPUs supplies.

use std::ffi::{c_char, c_void};

use falx_compiler::ir;

use super::{Grid, Limits, Refusal, table};
use crate::{
    Code, Generator, Options, Target,
    driver::{DeviceKind, GroupLimits, Result},
};

table! {
    /// The calls that CUDA's driver and HIP share. Their flags and statuses have the same numbers too.
    Api named by ApiNames {
        memory_info(free: *mut usize, total: *mut usize);
        allocate(address: *mut u64, size: usize);
        free(address: u64);
        allocate_pinned(memory: *mut *mut u8, size: usize, flags: u32);
        pinned_address(address: *mut u64, memory: *mut u8, flags: u32);
        free_pinned(memory: *mut u8);
        set_bytes(address: u64, byte: u8, count: usize, stream: usize);
        set_words(address: u64, word: u32, count: usize, stream: usize);
        copy_to_device(to: u64, from: u64, size: usize, stream: usize);
        copy_to_host(to: u64, from: u64, size: usize, stream: usize);
        copy_within(to: u64, from: u64, size: usize, stream: usize);
        create_stream(stream: *mut usize, flags: u32);
        synchronize_stream(stream: usize);
        stream_wait_event(stream: usize, event: usize, flags: u32);
        create_event(event: *mut usize, flags: u32);
        record_event(event: usize, stream: usize);
        query_event(event: usize);
        synchronize_event(event: usize);
        elapsed_time(milliseconds: *mut f32, first: usize, second: usize);
        load_module(module: *mut usize, image: *const u8);
        unload_module(module: usize);
        get_function(function: *mut usize, module: usize, name: *const c_char);
        launch(
            function: usize, groups_x: u32, groups_y: u32, groups_z: u32, x: u32, y: u32, z: u32,
            shared_size: u32, stream: usize, parameters: *mut *mut c_void, extra: *mut *mut c_void,
        );
    }
}

impl Api {
    /// # Safety
    ///
    /// That of [`Vendor::launch`].
    #[inline(always)]
    pub unsafe fn launch_grid(
        &self,
        function: usize,
        Grid { groups: [deep, high, wide], group: [z, y, x], .. }: Grid,
        shared_size: u32,
        stream: usize,
        mut parameter: *mut c_void,
    ) -> Result<(), Refusal> {
        // SAFETY: the caller's promise, and the driver copies the parameter before it returns.
        unsafe {
            self.launch(function, wide, high, deep, x, y, z, shared_size, stream, &mut parameter, std::ptr::null_mut())
        }
    }
}

table! {
    /// The calls for graphs. Without them a recording is replayed launch by launch.
    GraphApi named by GraphApiNames {
        begin_capture(stream: usize, mode: u32);
        end_capture(stream: usize, template: *mut usize);
        destroy_template(template: usize);
        instantiate(graph: *mut usize, template: usize, flags: u64);
        update(graph: usize, template: usize, failed_node: *mut usize, outcome: *mut u32);
        launch(graph: usize, stream: usize);
        destroy(graph: usize);
    }
}

/// What is known of a GPU before anything is allocated on it.
pub struct Facts {
    pub kind: DeviceKind,
    pub name: String,
    pub target: Target,
    /// The driver's version, if the driver has a part in [`Vendor::compile`].
    pub compiling_driver: Option<String>,
    pub groups: GroupLimits,
    /// What one launch call takes.
    pub grid: Limits,
    pub memory_size: u64,
    /// Its multiprocessors, or compute units.
    pub processors: u32,
    /// How many threads each of them runs at once.
    pub threads_each: u32,
}

/// One GPU of one maker. Making this value must be cheap, since listing devices makes one for each.
pub trait Vendor: Send + Sync + Sized + 'static {
    /// Whether a graph may be given new parameters, rather than made again.
    const UPDATES_GRAPHS: bool = true;

    fn facts(&self) -> &Facts;

    fn api(&self) -> &Api;

    fn graph_api(&self) -> Option<&GraphApi> {
        None
    }

    /// Makes calls with this GPU as the thread's current one. A thread that had another gets it back. Each launch comes
    /// through here.
    fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T>;

    /// Code that [`Api::load_module`] takes without compiling.
    fn compile(&self, kernel: &ir::Kernel, options: Options) -> Result<Code> {
        Ok(Generator { target: &self.facts().target, options }.code(kernel)?)
    }

    /// See [`Compiler::finish`](crate::driver::Compiler::finish).
    fn finish(&self, _kernel: &ir::Kernel, code: Code) -> Result<Code> {
        Ok(code)
    }

    /// See [`Compiler::resources`](crate::driver::Compiler::resources).
    ///
    /// # Safety
    ///
    /// The code is from [`compile`](Self::compile) or [`finish`](Self::finish).
    unsafe fn resources(&self, _code: &Code) -> Option<[u32; 2]> {
        None
    }

    /// See [`Backend::for_graph_steps`](crate::driver::Backend::for_graph_steps).
    fn for_graph_steps(&self) -> Option<Self> {
        None
    }

    /// Queues one grid. The GPU is current.
    ///
    /// # Safety
    ///
    /// The function is from [`compile`](Self::compile), and `parameter` points to its one parameter, whose addresses stay
    /// valid until the launch is over.
    #[inline(always)]
    unsafe fn launch(
        &self,
        function: usize,
        grid: Grid,
        shared_size: u32,
        stream: usize,
        parameter: *mut c_void,
    ) -> Result<(), Refusal> {
        // SAFETY: the caller's promise.
        unsafe { self.api().launch_grid(function, grid, shared_size, stream, parameter) }
    }

    /// Readies a function that has just been loaded. The GPU is current.
    fn prepare(&self, _function: usize, _code: &Code) -> Result<()> {
        Ok(())
    }
}
