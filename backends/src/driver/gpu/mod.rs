//! The driver for every GPU, over what a [`Vendor`] supplies.

mod accelerator;
mod graphs;
mod grid;
mod kernel;
mod table;
mod vendor;

use std::sync::{Arc, Mutex};

use falx_compiler::ir;
pub use grid::{Grid, Limits};
pub use kernel::with_function;
pub(crate) use table::table;
pub use table::{Explain, Refusal, Status, find};
pub use vendor::{Api, ApiNames, Facts, GraphApi, GraphApiNames, Vendor};

use super::{Accelerator, Backend, Compiler, DeviceKind, Engine, Executable, GroupLimits, Result, Stream, image};
use crate::{Options, Target, Widening};

/// A vendor's GPU as a back end.
pub struct Gpu<V> {
    vendor: Arc<V>,
    /// Streams that only ever capture, and are not doing so now.
    capturing_streams: Mutex<Vec<Stream>>,
}

impl<V: Vendor> Gpu<V> {
    pub fn new(vendor: V) -> Self {
        Self { vendor: Arc::new(vendor), capturing_streams: Mutex::default() }
    }

    /// Makes one call with this GPU current.
    fn call(&self, call: impl FnOnce(&Api) -> Result<(), Refusal>) -> Result<()> {
        self.vendor.enter(|| Ok(call(self.vendor.api())?))
    }
}

impl<V: Vendor> Backend for Gpu<V> {
    fn kind(&self) -> DeviceKind {
        self.vendor.facts().kind
    }

    fn name(&self) -> &str {
        &self.vendor.facts().name
    }

    fn groups(&self) -> GroupLimits {
        self.vendor.facts().groups
    }

    fn processors(&self) -> usize {
        self.vendor.facts().processors as usize
    }

    /// Until each thread that the GPU can hold has an item, several items in a thread only leave more of it idle. Code
    /// without them also compiles in about half the time.
    fn widening(&self, items: u64) -> Widening {
        if items <= self.resident_threads() { Widening::Never } else { Widening::WherePays }
    }

    fn engine(&self) -> Engine<'_> {
        Engine::Compiler(self)
    }

    fn for_graph_steps(&self) -> Option<Box<dyn Backend>> {
        Some(Box::new(Self::new(self.vendor.for_graph_steps()?)))
    }

    fn accelerator(&self) -> Option<&dyn Accelerator> {
        Some(self)
    }
}

impl<V: Vendor> Compiler for Gpu<V> {
    fn target(&self) -> &Target {
        &self.vendor.facts().target
    }

    fn compiling_driver(&self) -> Option<&str> {
        self.vendor.facts().compiling_driver.as_deref()
    }

    #[inline]
    fn resident_threads(&self) -> u64 {
        let Facts { processors, threads_each, .. } = self.vendor.facts();
        u64::from(processors * threads_each)
    }

    fn compile(&self, kernel: &ir::Kernel, options: Options) -> Result<Vec<u8>> {
        self.vendor.compile(kernel, options).map(image::pack)
    }

    fn finish(&self, kernel: &ir::Kernel, image: &[u8]) -> Result<Vec<u8>> {
        self.vendor.finish(kernel, image::unpack(image)?).map(image::pack)
    }

    unsafe fn resources(&self, image: &[u8]) -> Option<[u32; 2]> {
        // SAFETY: the caller's promise.
        unsafe { self.vendor.resources(&image::unpack(image).ok()?) }
    }

    unsafe fn load(&self, image: &[u8]) -> Result<Box<dyn Executable>> {
        // SAFETY: by the caller's promise, the image is one that `compile` made.
        Ok(Box::new(unsafe { kernel::Kernel::load(self.vendor.clone(), &image::unpack(image)?) }?))
    }
}
