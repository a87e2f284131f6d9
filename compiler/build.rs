//! Records where the toolchain's LLVM is, or links one under the `link-llvm` feature.

use std::{env, ffi::OsStr, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // For the back ends, whose cache keys cover these sources.
    println!("cargo::metadata=root={}", env::var("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    if env::var_os("CARGO_FEATURE_LINK_LLVM").is_some() {
        link_llvm();
    } else {
        let rustc = env::var_os("RUSTC").expect("cargo sets RUSTC");
        println!("cargo::rustc-env=FALX_BUILD_SYSROOT={}", output(&rustc, &["--print", "sysroot"]));
    }
}

/// llvm-sys cannot do this: features only add up, so its `no-llvm-linking` is always on.
fn link_llvm() {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    let program = env::var_os("LLVM_CONFIG").unwrap_or("llvm-config".into());
    let ask = |question| output(&program, &[question]);
    let version = ask("--version");
    let supported = version
        .split('.')
        .next()
        .and_then(|major| major.parse().ok())
        .is_some_and(|major: u32| (19..=23).contains(&major));
    assert!(supported, "{program:?} is of LLVM {version}; set LLVM_CONFIG to the llvm-config of LLVM 19 to 23");
    println!("cargo::rustc-env=FALX_LINKED_LLVM={version}");
    println!("cargo::rustc-link-search=native={}", ask("--libdir"));
    let runtime = if ask("--shared-mode") == "static" { "-lstdc++" } else { "" };
    for flag in format!("{} {} {runtime}", ask("--libs"), ask("--system-libs")).split_whitespace() {
        match flag.strip_prefix("-l") {
            Some(name) => println!("cargo::rustc-link-lib={name}"),
            None => println!("cargo::rustc-link-lib=dylib:+verbatim={}", flag.rsplit('/').next().unwrap_or(flag)),
        }
    }
}

fn output(program: &OsStr, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {program:?}: {error}"));
    assert!(output.status.success(), "{program:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
