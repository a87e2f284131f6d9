//! Kernels mean what Rust means. The suite runs on the device that `FALX_DEVICE` names.

mod harness;
mod references;
mod regressions;
