//! A small launch with three buffers, over and over, beside a bare `cuLaunchKernel`.

use anyhow::{Result, ensure};
use cudarc::driver::DevicePtr;
use falx::{DeviceKind, prelude::*};
use falx_benches::{Nvcc, median, seconds};

const LEN: usize = 256;
const ROUNDS: usize = 31;
const LAUNCHES: usize = 10_000;

#[kernel]
fn accumulate(i: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    c[i] += a[i] + b[i];
}

const SOURCE: &str = r#"
extern "C" __global__ void accumulate(const float* a, const float* b, float* c, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) c[i] += a[i] + b[i];
}
"#;

/// What `c` ends as, if every launch ran.
const EXPECTED: [f32; LEN] = [(3 * ROUNDS * LAUNCHES) as f32; LEN];

pub fn compare(queue: &Queue) -> Result<()> {
    let (a, b, mut c) = (Buffer::from([1.0; LEN]), Buffer::from([2.0; LEN]), Buffer::zeroed(LEN));
    let mut falx = || {
        seconds(|| {
            for _ in 0..LAUNCHES {
                queue.parallel_for(LEN, accumulate(&a, &b, &mut c))?;
            }
            Ok(queue.wait()?)
        })
    };
    println!("a repeated launch of {LEN} items; median of {ROUNDS} rounds of {LAUNCHES} launches and a wait");
    let show = |name: &str, round: f64| println!("  {name:<16}{:>8.3} us", round * 1e6 / LAUNCHES as f64);
    if queue.device().kind() == DeviceKind::Cpu {
        show("Falx", median((0..ROUNDS).map(|_| falx()).collect::<Result<Vec<_>>>()?));
    } else {
        let (ours, bare) = alternate_with_driver(falx)?;
        show("Falx", ours);
        show("cuLaunchKernel", bare);
        println!("  {:<16}{:>8.3}", "ratio", ours / bare);
    }
    ensure!(c.as_slice()? == EXPECTED, "Falx's result is wrong");
    Ok(())
}

/// The median round of Falx, and of the driver.
fn alternate_with_driver(mut falx: impl FnMut() -> Result<f64>) -> Result<(f64, f64)> {
    let nvcc = Nvcc::compile(SOURCE)?;
    let function = nvcc.module.load_function("accumulate")?;
    let [a, b, c] = [1.0_f32, 2.0, 0.0].map(|value| nvcc.stream.clone_htod(&[value; LEN]));
    let arrays = [a?, b?, c?];
    let [a, b, c] = arrays.each_ref().map(|array| array.device_ptr(&nvcc.stream).0);
    let mut values = [a, b, c, LEN as u64];
    let mut parameters = values.each_mut().map(|value| std::ptr::from_mut(value).cast());
    let mut bare = || {
        seconds(|| {
            for _ in 0..LAUNCHES {
                // SAFETY: these are the kernel's parameters.
                unsafe { nvcc.launch(function.cu_function(), LEN, LEN as u32, &mut parameters) }?;
            }
            Ok(nvcc.stream.synchronize()?)
        })
    };
    let (ours, bare): (Vec<_>, Vec<_>) = (0..ROUNDS).map(|_| Ok((falx()?, bare()?))).collect::<Result<_>>()?;
    ensure!(nvcc.stream.clone_dtoh(&arrays[2])? == EXPECTED, "the driver's result is wrong");
    Ok((median(ours), median(bare)))
}
