//! `falx bundle`, and programs that run from a bundle.

use std::{fs, process::Command};

use falx_emulate::Machine;
use falx_runtime::tool::format::Contents;

use crate::{Desk, Outcome};

crate::tests! {
    a_bundle_serves_other_sizes_and_devices_without_llvm
    the_algorithms_bring_their_kernels_for_other_sizes_and_devices
    a_stale_or_damaged_bundle_is_never_run
    runs_add_up_and_a_failure_keeps_the_old_bundle
    other_versions_are_told_apart_by_their_sources_and_orders
}

fn without_llvm(desk: &Desk, sample: &str) -> Command {
    let mut command = desk.sample(sample);
    command.env("FALX_LLVM", "/absent").env("FALX_BUNDLE", "b.falx").env("FALX_JIT", "eager");
    command
}

fn a_bundle_serves_other_sizes_and_devices_without_llvm(desk: &Desk) {
    desk.falx("bundle --target CPU:x86-64,hip:gfx942 --out b.falx -- all 64").succeeds();
    let gpu = Machine::with_mock_hip(&["gfx942"]).unwrap();
    for sample in ["all 1", "all 99", "all 70001"] {
        without_llvm(desk, sample).succeeds();
        gpu.host(&mut without_llvm(desk, sample)).succeeds();
    }
    without_llvm(desk, "all 99").env_remove("FALX_BUNDLE").env("SAMPLE_BUNDLE", "b.falx").succeeds();
    without_llvm(desk, "level").fails_with("the bundle lacks this kernel");
    let other = Machine::with_mock_hip(&["gfx1100"]).unwrap();
    other.host(&mut without_llvm(desk, "all")).fails_with("this device needs hip:gfx1100");

    let listing = desk.falx("bundle --list b.falx --json").json();
    let is_listed = |it: &serde_json::Value| it["kernel"] == "reverse" && it["variant"] == "groups of 64";
    assert!(listing["format"] == 1 && listing["entries"].as_array().unwrap().iter().any(is_listed), "{listing}");
}

fn the_algorithms_bring_their_kernels_for_other_sizes_and_devices(desk: &Desk) {
    let own = falx::Device::cpu().unwrap().target().unwrap();
    desk.falx(&format!("bundle --target {own},hip:gfx942 --out b.falx -- algorithms 9")).succeeds();
    let gpu = Machine::with_mock_hip(&["gfx942"]).unwrap();
    for sample in ["algorithms 0", "algorithms 99", "algorithms 70001"] {
        without_llvm(desk, sample).succeeds();
        gpu.host(&mut without_llvm(desk, sample)).succeeds();
    }
}

fn a_stale_or_damaged_bundle_is_never_run(desk: &Desk) {
    let own = falx::Device::cpu().unwrap().target().unwrap();
    desk.falx(&format!("bundle -t {own} -o b.falx -- scale")).succeeds();
    without_llvm(desk, "scale").succeeds();
    without_llvm(desk, "edited").fails_with("the bundle has other code of this name");
    desk.sample("edited").env("FALX_BUNDLE", "b.falx").succeeds();

    let whole = fs::read(desk.path("b.falx")).unwrap();
    let (mut flipped, mut newer) = (whole.clone(), whole.clone());
    flipped[whole.len() / 2] ^= 1;
    newer[8] = 2;
    let foreign = Contents { sources: "other", ..Contents::decode(&whole).unwrap() }.encode();
    let cases = [
        (&flipped[..], "it is damaged"),
        (&whole[..whole.len() - 1], "it is damaged"),
        (&newer, "it has format 2"),
        (&foreign, "(sources other)"),
        (&whole[1..], "it is not a Falx bundle"),
        (&[], "it is empty"),
    ];
    for (bytes, reason) in cases {
        fs::write(desk.path("b.falx"), bytes).unwrap();
        desk.sample("scale").env("FALX_BUNDLE", "b.falx").fails_with(reason);
        desk.sample("scale").env("SAMPLE_BUNDLE", "b.falx").fails_with(reason);
    }
    // A program that embeds an empty file can still be bundled.
    desk.falx(&format!("bundle -t {own} -o b.falx -- scale")).env("SAMPLE_BUNDLE", "b.falx").succeeds();
    assert_eq!(fs::read(desk.path("b.falx")).unwrap(), whole);
}

fn runs_add_up_and_a_failure_keeps_the_old_bundle(desk: &Desk) {
    desk.falx("bundle -t cpu:x86-64 -o b.falx -- scale").succeeds();
    desk.falx("bundle --add -t cpu:x86-64 -o b.falx -- level").succeeds();
    desk.falx("bundle -t cuda:sm_90,hip:gfx942 -o b.falx -- ptx")
        .fails_with("for hip:gfx942, kernel `closure` cannot be compiled at cli/tests/command/sample.rs");
    desk.falx("bundle -t cpu:x86-64 -o b.falx -- nothing").fails_with("launched no kernel");
    desk.falx("bundle -t generic -o b.falx -- scale").fails_with("a bundle cannot hold it");
    desk.falx("bundle -t cpu:x86-64 -o b.falx -- fails").fails_with("failed with exit status: 1");
    desk.falx("bundle -t cpu:x86-64 -o new/ -- scale").fails_with("new/ is a folder");
    without_llvm(desk, "scale").succeeds();
    assert_eq!(without_llvm(desk, "level").succeeds(), "level 1\n");
}

fn other_versions_are_told_apart_by_their_sources_and_orders(desk: &Desk) {
    desk.falx("bundle -t cpu:x86-64 -o b.falx -- scale").succeeds();
    let whole = fs::read(desk.path("b.falx")).unwrap();
    let own = Contents::decode(&whole).unwrap();
    fs::write(desk.path("b.falx"), Contents { release: "9.9.9", ..own.clone() }.encode()).unwrap();
    without_llvm(desk, "scale").succeeds();

    let foreign = Contents { release: "9.9.9", sources: "other", ..own }.encode();
    fs::write(desk.path("b.falx"), &foreign).unwrap();
    without_llvm(desk, "scale").fails_with("it is from Falx 9.9.9");
    assert_eq!(desk.falx("bundle --list b.falx --json").json()["falx"], "9.9.9");
    desk.falx("bundle --add -t cpu:x86-64 -o b.falx -- scale").fails_with("from another version of Falx");
    assert_eq!(fs::read(desk.path("b.falx")).unwrap(), foreign);

    fs::write(desk.path("orders-999"), "").unwrap();
    desk.sample("scale").env("FALX_TOOL", desk.path(".")).fails_with("does not match the program's Falx");
}
