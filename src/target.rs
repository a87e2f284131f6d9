//! Vendor-specific code inside a portable kernel.
//!
//! [`current`] is answered when the kernel is compiled, so the branches for other targets cost nothing and may hold
//! instructions that this one lacks.
//!
//! ```
//! use falx::prelude::*;
//! use falx::target::{self, Target};
//!
//! #[device]
//! fn high_product(a: u32, b: u32) -> u32 {
//!     match target::current() {
//!         // SAFETY: the instruction only computes its result.
//!         Target::Cuda { .. } => unsafe { target::ptx("mul.hi.u32 %0, %1, %2;", (a, b)) },
//!         // SAFETY: the same.
//!         Target::Hip { .. } => unsafe { target::amdgcn("v_mul_hi_u32 %0, %1, %2", (a, b)) },
//!         _ => ((u64::from(a) * u64::from(b)) >> 32) as u32,
//!     }
//! }
//! assert_eq!(high_product(1 << 31, 6), 3);
//! ```

use falx_compiler::ir::Dialect;
use falx_compiler::source::{Callee, Intrinsic, Primitive};

use crate::{DeviceType, device};

/// What code is being compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
pub enum Target {
    /// Nothing that has instructions of its own: ordinary Rust on the host, or the `check` device.
    Portable,
    /// A kernel on the CPU.
    Cpu {
        /// 1 for `x86-64`, up to 4 for `x86-64-v4`.
        level: u32,
    },
    /// An NVIDIA GPU.
    Cuda {
        /// 90 for `sm_90`.
        sm: u32,
    },
    /// An AMD GPU.
    Hip {
        /// `0x942` for `gfx942`, and `0x90a` for `gfx90a`.
        gfx: u32,
    },
}

/// The target of the kernel that calls this.
pub fn current() -> Target {
    Target::Portable
}

#[device(model)]
pub fn current() -> Target {
    match architecture() {
        (1, level) => Target::Cpu { level },
        (2, sm) => Target::Cuda { sm },
        (3, gfx) => Target::Hip { gfx },
        _ => Target::Portable,
    }
}

#[device(model)]
fn architecture() -> (u32, u32) {
    built_in!(Callee::Intrinsic(Intrinsic::Architecture))
}

mod sealed {
    pub trait Typed {
        const TYPE: Option<super::Primitive>;
    }

    pub trait Tuple {}
}

/// A number that fits a register: an integer of 16, 32 or 64 bits, or a float.
pub trait Register: Output {}

/// What volatile assembly may give: a [`Register`], or `()`.
pub trait Output: sealed::Typed {}

/// A tuple of up to eight [`Register`]s.
pub trait Operands: sealed::Tuple {}

impl sealed::Typed for () {
    const TYPE: Option<Primitive> = None;
}

impl Output for () {}

macro_rules! registers {
    ($($ty:ident $primitive:ident),*) => {$(
        impl sealed::Typed for $ty {
            const TYPE: Option<Primitive> = Some(Primitive::$primitive);
        }
        impl Output for $ty {}
        impl Register for $ty {}
    )*};
}
registers!(u16 U16, i16 I16, u32 U32, i32 I32, u64 U64, i64 I64, usize Usize, isize Isize, f32 F32, f64 F64);

macro_rules! tuples {
    ($(($($name:ident)*))*) => {$(
        impl<$($name: Register),*> sealed::Tuple for ($($name,)*) {}
        impl<$($name: Register),*> Operands for ($($name,)*) {}
    )*};
}
tuples!(() (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F) (A B C D E F G) (A B C D E F G H));

macro_rules! assembly {
    ($($(#[$doc:meta])* fn $name:ident -> $bound:ident = $dialect:ident, $is_volatile:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// # Panics
        ///
        /// On the host. In a kernel for another target it is a compile error, unless [`current`] has ruled it out.
        pub unsafe fn $name<R: $bound>(text: &'static str, operands: impl Operands) -> R {
            let _ = operands;
            panic!("the host cannot run `{text}`; ask `falx::target::current()` first")
        }

        #[device(model)]
        pub unsafe fn $name<R: $bound>(text: &'static str, operands: impl Operands) -> R {
            built_in!(Callee::Intrinsic(Intrinsic::Assembly {
                dialect: Dialect::$dialect,
                is_volatile: $is_volatile,
                result: <R as sealed::Typed>::TYPE,
            }))
        }
    )*};
}
assembly! {
    /// PTX that computes `%0` from the operands `%1`, `%2` and so on. It may be moved, merged, repeated or dropped.
    ///
    /// # Safety
    ///
    /// The result depends on the operands alone. For any operands, the instructions write nothing but `%0` and registers
    /// that they declare, touch no memory, and go on to what follows.
    fn ptx -> Register = Ptx, false;

    /// PTX that runs exactly where it stands, such as a read of `%clock64`. Without a result the operands start at `%0`.
    ///
    /// # Safety
    ///
    /// The instructions write nothing but the result and registers that they declare, touch none of the kernel's memory,
    /// and go on to what follows. Items that they wait for must reach them too.
    fn ptx_volatile -> Output = Ptx, true;

    /// AMD's instructions, as for [`ptx`]. The result and the operands are in vector registers.
    ///
    /// # Safety
    ///
    /// As for [`ptx`], but they may write `vcc` and `scc` too. They include the waits that their hazards need, also
    /// against the instructions around them.
    fn amdgcn -> Register = Amdgcn, false;

    /// AMD's instructions, as for [`ptx_volatile`].
    ///
    /// # Safety
    ///
    /// As for [`ptx_volatile`], with the registers and waits of [`amdgcn`].
    fn amdgcn_volatile -> Output = Amdgcn, true;
}
