//! Records the toolchain's library folder, where the disassembler is.

use std::{env, process::Command};

fn main() {
    let rustc = env::var_os("RUSTC").expect("cargo sets RUSTC");
    let sysroot = Command::new(rustc).args(["--print", "sysroot"]).output().expect("rustc runs").stdout;
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=TOOLCHAIN_LIBRARIES={}/lib", String::from_utf8_lossy(&sysroot).trim());
}
