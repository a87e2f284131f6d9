use falx::prelude::*;

#[kernel]
fn no_item(c: &mut [f32]) {}

#[kernel]
fn returns(i: usize) -> usize {
    i
}

#[kernel]
fn reference(i: usize, x: &f32) {}

#[kernel(fp = quick)]
fn option(i: usize) {}

#[kernel]
fn flags(i: usize, c: &mut [bool]) {
    c[i] = true;
}

#[kernel]
fn owned(_i: usize, _c: std::time::Duration) {}

#[kernel]
fn fill(i: usize, c: &mut [f32]) {
    c[i] = 1.0;
}

fn calls(queue: &Queue, mut vector: Vec<f32>, mut buffer: Buffer<f32>, mut total: f32) {
    let _ = queue.parallel_for(4, fill(&mut vector));
    let _ = queue.parallel_for([2, 2], fill(&mut buffer));
    let _ = queue.parallel_for(4, lambda!(|i| total += buffer[i]));
}

fn main() {}
