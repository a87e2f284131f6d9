use falx::prelude::*;

#[kernel]
fn item(#[constant] _i: usize) {}

#[kernel]
fn slice(_i: usize, #[constant] _weights: &[f32]) {}

fn main() {}
