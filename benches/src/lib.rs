//! What the benchmarks share.

use std::{
    ffi::c_void,
    fs,
    process::Command,
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use cudarc::{
    driver::{CudaContext, CudaModule, CudaStream, result, sys::CUfunction},
    nvrtc::Ptx,
};
use tempfile::TempDir;

/// How many seconds some work takes.
pub fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64())
}

/// Repeats some work until the optimiser has no more to do to it, and gives the seconds that this took.
pub fn warm_up(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    /// More than the launches on which a kernel is tuned.
    const QUIET_ROUNDS: usize = 28;
    let notes = || falx::jit::report().iter().map(|kernel| kernel.notes.len()).sum::<usize>();
    let (start, mut seconds, mut quiet) = (Instant::now(), 0.0, 0);
    while quiet < QUIET_ROUNDS {
        let before = notes();
        work()?;
        falx::jit::wait_for_compiles();
        (seconds, quiet) = if notes() == before { (seconds, quiet + 1) } else { (start.elapsed().as_secs_f64(), 0) };
    }
    Ok(seconds)
}

/// The middle sample.
pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Runs an inlined closure as rustc compiles it for the widest vectors of this CPU. `target-cpu=native` would tie the
/// binary to the machine that built it.
pub fn with_widest_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[target_feature(enable = "avx512f")]
    fn avx512<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[target_feature(enable = "avx2")]
    fn avx2<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    if is_x86_feature_detected!("avx512f") {
        // SAFETY: just detected.
        unsafe { avx512(work) }
    } else if is_x86_feature_detected!("avx2") {
        // SAFETY: just detected.
        unsafe { avx2(work) }
    } else {
        work()
    }
}

/// Compiles for the GPU that is there, to the file `peer` in a new folder.
pub fn nvcc(source: &str, flags: &[&str]) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("peer.cu"), source)?;
    let mut nvcc = Command::new("nvcc");
    let status = nvcc.args(["-O3", "-arch=native", "peer.cu", "-o", "peer"]).args(flags).current_dir(&folder).status();
    ensure!(status.context("cannot run nvcc")?.success(), "nvcc failed");
    Ok(folder)
}

/// CUDA C++ as `nvcc -O3` compiles it, on a stream of the first GPU.
pub struct Nvcc {
    /// The compiled source.
    pub module: Arc<CudaModule>,
    /// A stream like Falx's own.
    pub stream: Arc<CudaStream>,
}

impl Nvcc {
    /// Compiles for the GPU that is there.
    pub fn compile(source: &str) -> Result<Self> {
        static LATEST: Mutex<(String, Vec<u8>)> = Mutex::new((String::new(), Vec::new()));
        let mut latest = LATEST.lock().expect("no thread has panicked");
        if latest.0 != source {
            *latest = (source.into(), fs::read(nvcc(source, &["-cubin"])?.path().join("peer"))?);
        }
        let context = CudaContext::new(0)?;
        // SAFETY: all work goes to one stream.
        unsafe { context.disable_event_tracking() };
        let module = context.load_module(Ptx::from_binary(latest.1.clone()))?;
        Ok(Self { module, stream: context.new_stream()? })
    }

    /// One bare `cuLaunchKernel`, of a thread for each item.
    ///
    /// # Safety
    ///
    /// The function is this module's, and the parameters point to valid values of the types that it takes.
    pub unsafe fn launch(
        &self,
        function: CUfunction,
        items: usize,
        block: u32,
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        let blocks = items.div_ceil(block as usize) as u32;
        // SAFETY: the caller's promise.
        Ok(unsafe {
            result::launch_kernel(function, (blocks, 1, 1), (block, 1, 1), 0, self.stream.cu_stream(), parameters)
        }?)
    }
}
