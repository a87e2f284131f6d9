//! Tests of the passes and code generators, on IR that is built by hand or at random.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod fuzz;
mod interpret;
mod launch;
mod operations;
mod random;
mod sketch;
