//! `falx::algorithms` against `std`, on the device that `FALX_DEVICE` names.

mod compact;
mod elementwise;
mod histogram;
mod huge;
mod matrix;
mod random;
mod reduce;
mod scan;
mod scratch;
mod sort;
mod support;

#[test]
fn emulated_gfx942() {
    falx_emulate::run_tests_again(falx_emulate::Architecture::Gfx942);
}

/// Its name keeps it from the emulator's run, and from its own.
#[test]
fn emulated_by_the_check_device() {
    let mut tests = std::process::Command::new(std::env::current_exe().unwrap());
    let output = tests.env("FALX_DEVICE", "check").args(["--quiet", "--skip", "emulated"]).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && !report.contains("ok. 0 passed"), "{report}");
}
