use falx::prelude::*;

#[derive(Clone, Copy, DeviceType)]
struct Meters(f32);

#[device]
fn helper(x: f32, n: u32) -> f32 {
    x + n
}

#[device]
impl Meters {
    fn doubled(self) -> u32 {
        self.0 * 2.0
    }
}

#[device]
impl std::ops::Add for Meters {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Meters(self.0 + other)
    }
}

#[device]
trait Shape {
    fn area(&self) -> f32;

    fn count(&self) -> u32 {
        self.area() * 2.0
    }
}

#[kernel]
fn mismatched(i: usize, a: &[f32], c: &mut [u32]) {
    c[i] = a[i];
}

#[kernel]
fn wrong_argument(i: usize, c: &mut [f32]) {
    c[i] = helper(1.0, i);
}

#[kernel]
fn wrong_count(i: usize, c: &mut [f32]) {
    c[i] = helper(1.0);
}

#[kernel]
fn no_method(i: usize, c: &mut [f32]) {
    c[i] = c[i].squirt();
}

#[kernel]
fn no_variable(i: usize, c: &mut [f32]) {
    c[i] = missing;
}

fn lambda(queue: &Queue, a: &Buffer<f32>, c: &mut Buffer<u32>) {
    let _ = queue.parallel_for(4, lambda!(|i| c[i] = a[i]));
}

fn main() {}
