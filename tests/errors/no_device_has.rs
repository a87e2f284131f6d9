use falx::prelude::*;

macro_rules! twice {
    ($x:expr) => {
        $x * 2
    };
}

#[kernel]
fn heap(i: usize, c: &mut [usize]) {
    c[i] = vec![1, 2][i];
}

#[kernel]
fn heap_type(i: usize, c: &mut [usize]) {
    c[i] = Vec::<u8>::new().len();
}

#[kernel]
fn boxed(i: usize, c: &mut [usize]) {
    c[i] = *Box::new(i);
}

#[kernel]
fn unknown_macro(i: usize, c: &mut [usize]) {
    c[i] = twice!(i);
}

#[device]
fn dynamic(f: &dyn Fn() -> u32) -> u32 {
    f()
}

#[device]
fn pointer(f: fn() -> u32) -> u32 {
    f()
}

#[device]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[device]
async fn later() {}

#[device]
fn conditional(mut n: u32) -> u32 {
    #[cfg(unix)]
    {
        n += 1;
    }
    n
}

fn main() {}
