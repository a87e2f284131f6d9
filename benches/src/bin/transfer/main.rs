//! How fast 1 GiB moves between ordinary host memory and an NVIDIA GPU, and what overlaps with it.

mod overlap;

use std::{hint::black_box, io};

use anyhow::{Result, ensure};
use falx::{DeviceMemory, PinnedMemory, prelude::*};
use falx_benches::{median, nvcc, seconds};
use libloading::Library;

const LEN: usize = 1 << 28;
const ROUNDS: usize = 7;

const SOURCE: &str = r#"
static void* device;
extern "C" int copy(void* host, size_t size, bool up) {
    if (!device && cudaMalloc(&device, size)) return 1;
    if (up) return cudaMemcpy(device, host, size, cudaMemcpyHostToDevice) || cudaDeviceSynchronize();
    return cudaMemcpy(host, device, size, cudaMemcpyDeviceToHost);
}
"#;

#[kernel]
fn flip(i: usize, data: &mut [u32]) {
    data[i] = !data[i];
}

fn main() -> Result<()> {
    let queue = Queue::on(Device::cuda(0)?);
    println!("{}", queue.device());
    compare(&queue)?;
    overlap::measure(&queue)
}

fn compare(queue: &Queue) -> Result<()> {
    let folder = nvcc(SOURCE, &["-shared", "-Xcompiler=-fPIC"])?;
    // SAFETY: the library is the source above. CUDA's runtime is not safe to unload.
    let library = Box::leak(Box::new(unsafe { Library::new(folder.path().join("peer")) }?));
    // SAFETY: that is the function's signature.
    let copy = unsafe { library.get::<unsafe extern "C" fn(*mut u32, usize, bool) -> i32>("copy") }?;
    let cuda_memcpy = |host: *mut u32, up| {
        // SAFETY: each caller passes room for `LEN` elements.
        ensure!(unsafe { copy(host, 4 * LEN, up) } == 0, "cudaMemcpy failed");
        Ok(())
    };
    let mut random = fastrand::Rng::with_seed(1);
    let mut data = Vec::from_iter((0..LEN).map(|_| random.u32(..)));
    let is_flipped = |back: &[u32], data: &[u32]| back.len() == LEN && back.iter().zip(data).all(|(a, b)| *a == !b);
    let (mut back, mut pinned) = (vec![1; LEN], PinnedMemory::<u32>::zeroed(queue.device(), LEN)?);
    let mut memory = DeviceMemory::<u32>::zeroed(queue.device(), LEN)?;

    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let mut buffer = Buffer::from(data.clone());
        let up = seconds(|| Ok(queue.prefetch(&buffer)?.wait()?))?;
        queue.parallel_for(LEN, flip(&mut buffer))?.wait()?;
        let down = seconds(|| Ok(buffer.copy_to_slice(&mut back)?))?;
        let mut new = Vec::new();
        let down_to_new = seconds(|| Ok(buffer.to_vec().map(|elements| new = elements)?))?;
        ensure!(is_flipped(&back, &data) && is_flipped(&new, &data), "Falx's result is wrong");

        let peer_up = seconds(|| cuda_memcpy(data.as_mut_ptr(), true))?;
        let peer_down = seconds(|| cuda_memcpy(back.as_mut_ptr(), false))?;
        let mut new = Vec::<u32>::with_capacity(LEN);
        let peer_down_to_new = seconds(|| cuda_memcpy(black_box(new.as_mut_ptr()), false))?;
        ensure!(back == data, "cudaMemcpy's result is wrong");

        let bytes: &[u8] = bytemuck::cast_slice(&data);
        let read = seconds(|| Ok(queue.read_from(bytes, &mut memory).map(drop)?))?;
        let pinned_down = seconds(|| Ok(queue.copy(&memory, &mut pinned)?.wait()?))?;
        let pinned_up = seconds(|| Ok(queue.copy(&pinned, &mut memory)?.wait()?))?;
        back.fill(0);
        let write = seconds(|| Ok(memory.write_to(io::Cursor::new(bytemuck::cast_slice_mut(&mut back)))?))?;
        ensure!(back == data, "the streamed result is wrong");
        rounds.push([up, down, down_to_new, pinned_up, pinned_down, read, write, peer_up, peer_down, peer_down_to_new]);
    }

    let rate = |column: usize| 4.0 * LEN as f64 / median(rounds.iter().map(|round| round[column])) / 1e9;
    println!("1 GiB, in GB/s; median of {ROUNDS} rounds\n  {:<26}{:>8}{:>12}{:>8}", "", "Falx", "cudaMemcpy", "ratio");
    for (column, name) in ["up from a Vec", "down into a Vec", "down into a new Vec"].into_iter().enumerate() {
        let (ours, peer) = (rate(column), rate(7 + column));
        println!("  {name:<26}{ours:>8.1}{peer:>12.1}{:>8.2}", ours / peer);
    }
    for (column, name) in
        (3..).zip(["up from pinned memory", "down to pinned memory", "up from a Read", "down to a Write"])
    {
        println!("  {name:<26}{:>8.1}", rate(column));
    }
    Ok(())
}
