use falx::prelude::*;

#[kernel]
fn writes_input(i: usize, a: &[f32]) {
    a[i] = 1.0;
}

#[device]
fn assigns_twice(x: u32) -> u32 {
    let y = x;
    y = 2;
    y
}

#[kernel]
fn copy(i: usize, from: &[f32], to: &mut [f32]) {
    to[i] = from[i];
}

fn aliases(queue: &Queue, mut a: Buffer<f32>) {
    let _ = queue.parallel_for(4, copy(&a, &mut a));
}

fn main() {}
