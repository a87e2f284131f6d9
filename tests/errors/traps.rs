use falx::prelude::*;

#[derive(DeviceType)]
struct Smart(f32);

impl std::ops::Deref for Smart {
    type Target = f32;

    fn deref(&self) -> &f32 {
        &1.0
    }
}

#[derive(DeviceType)]
struct Guard(f32);

impl Drop for Guard {
    fn drop(&mut self) {}
}

#[device]
trait Shape {
    fn area(&self) -> f32;

    fn twice(&self) -> f32 {
        self.area() * 2.0
    }
}

#[derive(DeviceType)]
struct Disc;

impl Disc {
    fn area(&self) -> f32 {
        3.0
    }
}

#[device]
impl Shape for Disc {
    fn area(&self) -> f32 {
        0.0
    }
}

#[derive(DeviceType)]
struct Ring;

impl Ring {
    fn twice(&self) -> f32 {
        3.0
    }
}

#[device]
impl Shape for Ring {
    fn area(&self) -> f32 {
        0.0
    }
}

#[derive(DeviceType)]
struct Square<T>(T);

impl<T> Square<T> {
    fn area(&self) -> f32 {
        3.0
    }
}

#[device]
impl<T> Shape for Square<T> {
    fn area(&self) -> f32 {
        0.0
    }
}

#[allow(non_upper_case_globals)]
const limit: u32 = 7;

#[device]
fn lower_case_constant(n: u32) -> bool {
    matches!(n, limit)
}

#[kernel]
fn uses(i: usize, c: &mut [f32]) {
    c[i] = Disc.area() + Ring.twice() + Square(1u8).area();
}

fn main() {}
