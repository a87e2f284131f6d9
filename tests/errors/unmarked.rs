use falx::prelude::*;

#[derive(Clone, Copy, PartialEq, DeviceType)]
struct Meters(f32);

#[derive(Clone, Copy)]
struct Feet(f32);

impl Meters {
    fn doubled(self) -> f32 {
        self.0 * 2.0
    }
}

impl std::ops::Add for Meters {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Meters(self.0 + other.0)
    }
}

fn helper(x: f32) -> f32 {
    x
}

#[kernel]
fn function(i: usize, c: &mut [f32]) {
    c[i] = helper(c[i]);
}

#[kernel]
fn method(i: usize, c: &mut [f32]) {
    c[i] = Meters(c[i]).doubled();
}

#[kernel]
fn operator(i: usize, c: &mut [Meters]) {
    c[i] = c[i] + c[i];
}

#[kernel]
fn derived(i: usize, a: &[Meters], c: &mut [u32]) {
    c[i] = (a[i] == a[0]) as u32;
}

#[kernel]
fn constructor(i: usize, c: &mut [f32]) {
    c[i] = Feet(1.0).0;
}

#[kernel]
fn iterator(i: usize, c: &mut [u32]) {
    for _ in "text".chars() {
        c[i] += 1;
    }
}

#[device]
trait Shape {
    fn area(&self) -> f32;
}

impl Shape for Meters {
    fn area(&self) -> f32 {
        self.0
    }
}

struct Lone;

#[device]
impl std::fmt::Display for Lone {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "lone")
    }
}

fn main() {}
