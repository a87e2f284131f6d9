//! Three plain kernels to try `falx compare` on. `targets.cu` has the same in CUDA C++.
//!
//! ```sh
//! cargo build --release --example targets
//! falx compare --html report.html -- target/release/examples/targets
//! ```

use falx::prelude::*;

const SIDE: usize = 4096;
const LAUNCHES: usize = 60;

/// Memory sets its pace, so knowing the launch can gain little.
#[kernel(fp = contract)]
fn saxpy(i: usize, a: f32, x: &[f32], y: &mut [f32]) {
    y[i] += a * x[i];
}

/// A known `window` unrolls the loop, and turns the division into a product.
#[kernel]
fn smooth(i: usize, window: usize, from: &[u32], to: &mut [u32]) {
    let mut sum = 0;
    for k in 0..window {
        sum += from[i + k];
    }
    to[i] = sum / window as u32;
}

/// With known sizes, a thread that has several pixels loads their common neighbours once.
#[kernel(fp = contract)]
fn convolve([y, x]: [usize; 2], side: usize, taps: usize, weights: &[f32], from: &[f32], to: &mut [f32]) {
    let mut sum = 0.0;
    for dy in 0..taps {
        for dx in 0..taps {
            sum += weights[dy * taps + dx] * from[(y + dy) * (side + taps - 1) + x + dx];
        }
    }
    to[y * side + x] = sum;
}

fn repeat(mut launch: impl FnMut() -> falx::Result<Event>) -> falx::Result<()> {
    for _ in 0..LAUNCHES {
        launch()?.wait()?;
        // So short a program would end before its better code arrives.
        falx::jit::wait_for_compiles();
    }
    Ok(())
}

fn main() -> falx::Result<()> {
    let (queue, n, taps) = (Queue::new()?, SIDE * SIDE, 5);
    let words = Buffer::from_iter((0..(SIDE + taps - 1).pow(2) as u32).map(|it| it % 251));
    let floats = Buffer::from_iter(words.as_slice()?.iter().map(|&it| it as f32));
    let weights = Buffer::from_iter((0..taps * taps).map(|it| it as f32));
    let (mut sums, mut means, mut image) = (Buffer::zeroed(n), Buffer::zeroed(n), Buffer::zeroed(n));
    repeat(|| queue.parallel_for(n, saxpy(2.0, &floats, &mut sums)))?;
    repeat(|| queue.parallel_for(n, smooth(taps, &words, &mut means)))?;
    repeat(|| queue.parallel_for([SIDE, SIDE], convolve(SIDE, taps, &weights, &floats, &mut image)))?;
    println!("last elements: {} {} {}", sums.get(n - 1)?, means.get(n - 1)?, image.get(n - 1)?);
    Ok(())
}
