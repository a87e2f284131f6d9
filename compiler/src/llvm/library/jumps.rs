//! Defines each of LLVM's C functions as a jump through a table, and fills the table from a library.
//!
//! The jumps are hidden symbols and the library is opened `RTLD_LOCAL`, so a `cdylib` exports none of them, and neither
//! they nor the library are seen by another LLVM in the process.

use std::{
    error::Error,
    ffi::c_void,
    path::Path,
    sync::atomic::{AtomicPtr, Ordering},
};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use super::{GetVersion, Version, search::VERSIONS, symbols::with_symbols};

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
compile_error!("Falx can open LLVM at run time only on x86-64 Linux; elsewhere turn on its `link-llvm` feature");

macro_rules! define_jumps {
    ($($name:ident)*) => {
        const NAMES: &[&str] = &[$(concat!(stringify!($name), "\0")),*];

        // The table is defined here too, so that a linker which needs it takes the jumps along, whatever the order of
        // the archives.
        std::arch::global_asm!(
            ".pushsection .bss.falx_llvm_table, \"aw\", @nobits",
            ".balign 8",
            ".globl falx_llvm_table",
            ".hidden falx_llvm_table",
            "falx_llvm_table:",
            ".popsection",
            $(concat!(
                ".pushsection .bss.falx_llvm_table, \"aw\", @nobits\n",
                ".Lslot_", stringify!($name), ": .zero 8\n",
                ".popsection\n",
                ".pushsection .text.", stringify!($name), ", \"ax\", @progbits\n",
                ".globl ", stringify!($name), "\n",
                ".hidden ", stringify!($name), "\n",
                ".type ", stringify!($name), ", @function\n",
                stringify!($name), ": jmp *.Lslot_", stringify!($name), "(%rip)\n",
                ".popsection",
            ),)*
            options(att_syntax),
        );
    };
}
with_symbols!(define_jumps);

// SAFETY: the assembly above defines one aligned, zeroed word for each name.
unsafe extern "C" {
    safe static falx_llvm_table: [AtomicPtr<c_void>; NAMES.len()];
}

/// Stands in for the initialisers of a target that this LLVM was built without. Looking that target up then fails with
/// LLVM's own message, and the other targets work.
extern "C" fn skip_target() {}

/// Opens the library for good and points the jumps at it, or says why it will not do.
pub fn bind(path: &Path) -> Result<Version, String> {
    // SAFETY: the file is the toolchain's, the system's or the user's own choice, and LLVM's initialisers ask nothing
    // of their caller.
    let library = unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_LOCAL) }
        .map_err(|error| error.source().unwrap_or(&error).to_string())?;
    // SAFETY: this has been the function's signature since it appeared, in LLVM 16.
    let version = unsafe { library.get::<GetVersion>(c"LLVMGetVersion").map(|get| Version::ask(*get)) }
        .map_err(|_| "it is not LLVM, or is older than LLVM 16")?;
    if !VERSIONS.contains(&version.major) {
        return Err(format!("it is LLVM {version}"));
    }
    for (name, slot) in NAMES.iter().zip(&falx_llvm_table) {
        // SAFETY: only the address is taken.
        let address = match unsafe { library.get::<*mut c_void>(*name) } {
            Ok(symbol) => symbol.into_raw(),
            Err(_) if name.starts_with("LLVMInitialize") => skip_target as *mut c_void,
            Err(_) => return Err(format!("this LLVM {version} lacks {}", name.trim_end_matches('\0'))),
        };
        slot.store(address, Ordering::Relaxed);
    }
    library.into_raw();
    Ok(version)
}
