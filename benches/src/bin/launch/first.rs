//! The first launch of a kernel, in fresh processes, beside NVRTC's compile time.
//!
//! A child prints the seconds of each of its kernels. The first in a process also pays for what is done once: opening
//! the compiler, and in Falx's case finding the cache and putting the buffers on the device.

use std::{env, fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use cudarc::{
    driver::CudaContext,
    nvrtc::{result, sys},
};
use falx::{DeviceKind, prelude::*};
use falx_benches::{median, seconds};

pub const FALX_CHILD: &str = "--falx-child";
pub const NVRTC_CHILD: &str = "--nvrtc-child";

const PROCESSES: usize = 7;
const LEN: usize = 256;
const OPENED: &str = "LLVM was opened";

#[kernel]
fn scale_and_add<const FACTOR: u32>(i: usize, a: &[f32], c: &mut [f32]) {
    c[i] += a[i] * FACTOR as f32;
}

const SOURCE: &str = r#"
extern "C" __global__ void scale_and_add(const float* a, float* c, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) c[i] += a[i] * FACTOR;
}
"#;

pub fn compare(queue: &Queue) -> Result<()> {
    let [mut new, mut cached, mut widened, mut nvrtc] = [const { Vec::new() }; 4];
    for _ in 0..PROCESSES {
        let cache = tempfile::tempdir()?;
        let (miss, hit) = (child(FALX_CHILD, cache.path(), "")?, child(FALX_CHILD, cache.path(), "")?);
        ensure!(miss.contains(OPENED) && !hit.contains(OPENED), "only the first run should open LLVM");
        new.push(miss);
        cached.push(hit);
        if queue.device().kind() == DeviceKind::Cuda {
            widened.push(child(FALX_CHILD, cache.path(), "always")?);
            nvrtc.push(child(NVRTC_CHILD, cache.path(), "")?);
        }
    }
    println!("a kernel's first launch and wait, in ms; median over {PROCESSES} processes");
    println!("  {:<28}{:>14}{:>14}", "", "first kernel", "later kernels");
    for (name, outputs) in [
        ("Falx, new", new),
        ("Falx, new, large-range code", widened),
        ("Falx, from disk, no LLVM", cached),
        ("NVRTC, compiling only", nvrtc),
    ] {
        let times: Vec<Vec<f64>> =
            outputs.iter().map(|it| it.lines().filter_map(|line| line.parse().ok()).collect()).collect();
        if !times.is_empty() {
            let (first, later) =
                (median(times.iter().map(|it| it[0])), median(times.iter().flat_map(|it| it[1..].to_vec())));
            println!("  {name:<28}{:>14.3}{:>14.3}", first * 1e3, later * 1e3);
        }
    }
    Ok(())
}

fn child(role: &str, cache: &Path, widen: &str) -> Result<String> {
    let mut command = Command::new(env::current_exe()?);
    command.env("FALX_WIDEN", widen);
    // The driver and NVRTC have a disk cache too, which would hide their part.
    let output = command.arg(role).env("FALX_CACHE_DIR", cache).env("CUDA_CACHE_DISABLE", "1").output()?;
    ensure!(output.status.success(), "{role}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

pub fn launch_new_kernels() -> Result<()> {
    let (queue, a, mut c) = (Queue::new()?, Buffer::from([1.0; LEN]), Buffer::zeroed(LEN));
    macro_rules! time {
        ($($factor:literal)*) => {
            [$(seconds(|| Ok(queue.parallel_for(LEN, scale_and_add::<$factor>(&a, &mut c))?.wait()?))?),*]
        };
    }
    time!(3 5 7 9 11 13).iter().for_each(|time| println!("{time}"));
    ensure!(c.as_slice()? == [48.0; LEN], "the result is wrong");
    if fs::read_to_string("/proc/self/maps")?.contains("libLLVM") {
        println!("{OPENED}");
    }
    Ok(())
}

/// To machine code, as Falx's first launch goes. Opening NVRTC's library is not timed.
pub fn compile_with_nvrtc() -> Result<()> {
    let (major, minor) = CudaContext::new(0)?.compute_capability()?;
    // SAFETY: these only open the library.
    unsafe {
        ensure!(sys::is_culib_present(), "libnvrtc.so is not on the library path");
        sys::culib();
    }
    let source = std::ffi::CString::new(SOURCE)?;
    for factor in [3, 5, 7, 9, 11, 13] {
        let options = [format!("-arch=sm_{major}{minor}"), format!("-DFACTOR={factor}.0f")];
        let (program, mut size) = (result::create_program(&source, None)?, 0);
        // SAFETY: the program is live, and its source outlives it.
        println!("{}", seconds(|| Ok(unsafe { result::compile_program(program, &options) }?))?);
        // SAFETY: the program is compiled, and is not used afterwards.
        unsafe { sys::nvrtcGetCUBINSize(program, &mut size).result().and_then(|()| result::destroy_program(program)) }?;
        ensure!(size > 0, "NVRTC made no machine code");
    }
    Ok(())
}
