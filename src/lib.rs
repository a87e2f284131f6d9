//! Single-source kernels for stable Rust.

pub mod math;
