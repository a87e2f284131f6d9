//! An LLVM that cannot be used is an error with its fix.

use std::fs;

use falx::Result;
use libtest_mimic::Trial;

use crate::support::{Outcome, compiles, scenario, trials};

pub fn trials() -> Vec<Trial> {
    trials![if !cfg!(feature = "link-llvm") && compiles() => a_wrong_falx_llvm_is_never_passed_over, the_jumps_are_not_exported]
}

fn a_wrong_falx_llvm_is_never_passed_over() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (text, absent) = (folder.path().join("libLLVM-14.so.1"), folder.path().join("absent"));
    fs::write(&text, "no library").unwrap();
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let libc = maps.split_whitespace().find(|word| word.contains("/libc.so")).unwrap();
    for (path, reason) in [
        (absent.as_path(), "No such file"),
        (text.as_path(), "too short"),
        (folder.path(), "LLVM 14 there is too old"),
        (libc.as_ref(), "it is not LLVM"),
    ] {
        let parts = ["Compile: kernel `compute`", path.to_str().unwrap(), reason, "19 to 23", "Set FALX_LLVM"];
        scenario("compute").arg("plain").env("FALX_LLVM", path).fails_with(&parts);
    }
    Ok(())
}

/// Another library's calls to LLVM are bound through this same look-up.
fn the_jumps_are_not_exported() -> Result<()> {
    falx_compiler::llvm::open().unwrap();
    // SAFETY: the symbol is not used.
    assert!(unsafe { libloading::os::unix::Library::this().get::<*const ()>("LLVMContextCreate") }.is_err());
    Ok(())
}
