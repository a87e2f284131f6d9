//! Single-source kernels for stable Rust.
