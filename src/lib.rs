//! Single-source kernels for stable Rust. A kernel means what the same Rust means, on every device, and no launch can
//! touch memory outside its buffers.
//!
//! ```
//! use falx::prelude::*;
//!
//! #[kernel]
//! fn add(i: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
//!     c[i] = a[i] + b[i];
//! }
//!
//! let queue = Queue::new()?;
//! let a = Buffer::from(vec![1.0, 2.0, 3.0]);
//! let b = Buffer::from(vec![-1.0, 2.0, -3.0]);
//! let mut c = Buffer::zeroed(3);
//! queue.parallel_for(3, add(&a, &b, &mut c))?;
//! assert_eq!(c.to_vec()?, [0.0, 4.0, 0.0]);
//! # Ok::<(), falx::Error>(())
//! ```
//!
//! The program carries each kernel's syntax. Its first launch compiles it for the queue's device, and a cache keeps the
//! result for later runs.

// Generated code names `::falx`, in this crate too.
extern crate self as falx;

pub mod algorithms;
pub mod atomic;
mod generated;
mod groups;
mod hint;
mod library;
pub mod math;
pub mod mirror;
mod number;

pub mod target;
mod view;
mod words;

pub use falx_compiler::Location;
pub use falx_compiler::source::{DeviceType, Plain};
pub use falx_macros::{DeviceType, device, kernel, lambda};
pub use falx_runtime::{
    Buffer, Buffers, Device, DeviceKind, DeviceMemory, Error, ErrorKind, Event, EventFuture, KernelCall, LaunchRange,
    NativeStream, NdRange, PinnedMemory, Queue, Recording, Result, Scope, Sequence, Shape, Storage, StorageMut,
    SubBuffer, SubBufferMut, TaskResult, Timer, Timing, WriteOnly, jit, load_bundle, scope,
};
pub use generated::binding::Bound;
pub use groups::{Group, NdItem, Reducer, SubGroup, operators};
pub use hint::prefetch;
pub use number::{Float, Number};
pub use view::{View, ViewMut};

/// What most programs need.
pub mod prelude {
    pub use crate::atomic::{
        AtomicF32, AtomicF64, AtomicI32, AtomicI64, AtomicScope as _, AtomicU32, AtomicU64, AtomicUsize, Ordering,
    };
    pub use crate::{
        Buffer, Device, DeviceType, Event, NdItem, NdRange, Queue, Reducer, View, ViewMut, device, kernel, lambda,
    };
}

/// [`lambda!`] under SYCL's name for it.
///
/// One module cannot have both `#[kernel]` and `kernel!`, so write `use falx::lambda::kernel;` inside a function.
pub mod lambda {
    pub use falx_macros::lambda as kernel;
}

/// What generated code names. None of it is a stable interface, or safe to use by hand.
#[doc(hidden)]
pub mod __private {
    pub use crate::generated::exports::*;
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/language.md")]
struct LanguagePage;

#[cfg(doctest)]
#[doc = include_str!("../docs/groups.md")]
struct GroupsPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/algorithms.md")]
struct AlgorithmsPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/math.md")]
struct MathPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/runtime.md")]
struct RuntimePage;

#[cfg(doctest)]
#[doc = include_str!("../docs/buffers.md")]
struct BuffersPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/fusion.md")]
struct FusionPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/replay.md")]
struct ReplayPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/interop.md")]
struct InteropPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/optimiser.md")]
struct OptimiserPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/targets.md")]
struct TargetsPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/bundles.md")]
struct BundlesPage;
