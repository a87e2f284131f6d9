//! Tests of the passes and code generators, on IR that is built by hand or at random.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod amd;
mod assembly;
mod emulated;
mod fuse;
mod fuzz;
mod groups;
mod hoist;
mod interpret;
mod launch;
mod operations;
mod random;
mod random_groups;
mod running;
mod samples;
mod simplify;
mod sketch;
mod specialize;
mod threads;
mod verify;
