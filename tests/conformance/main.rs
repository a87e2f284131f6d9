//! Kernels mean what Rust means. The suite runs on the device that `FALX_DEVICE` names.

mod atomics;
mod casts;
mod collectives;
mod complex;
mod control;
mod digest;
mod edges;
mod faults;
mod floats;
mod groups;
mod halves;
mod harness;
mod integers;
mod iterators;
mod kernels;
mod layout;
mod math;
mod messages;
mod options;
mod paths;
mod patterns;
mod references;
mod regressions;
mod slices;
mod traits;
mod views;
