//! `falx info`, `falx cache` and `FALX_TARGETS`.

use std::fs;

use falx_emulate::Machine;

use crate::{Desk, Outcome};

crate::tests! {
    info_lists_devices_and_says_what_is_missing
    the_cache_is_listed_and_cleared_and_other_files_stay
    a_program_runs_under_the_targets_that_it_is_given
}

fn info_lists_devices_and_says_what_is_missing(desk: &Desk) {
    let gpu = Machine::with_mock_hip(&["gfx942"]).unwrap();
    let info = gpu.host(&mut desk.falx("info --json")).json();
    let default = info["devices"].as_array().unwrap().iter().find(|it| it["is_default"] == true).unwrap();
    assert_eq!([&default["id"], &default["target"]], ["hip:0", "hip:gfx942"]);
    assert!(default["sub_group_size"] == 64 && info["llvm"]["version"].is_string(), "{info}");

    let none = Machine::with_mock_hip(&["gfx803"]).unwrap();
    let text = none.host(&mut desk.falx("info")).env("FALX_LLVM", "/absent").succeeds();
    for part in ["hip: missing", "it is a gfx803", "fix: ", "no default device", "cannot use /absent"] {
        assert!(text.contains(part), "{text}");
    }
}

fn the_cache_is_listed_and_cleared_and_other_files_stay(desk: &Desk) {
    assert_eq!(desk.falx("cache size --json").json()["count"], 0);
    desk.sample("scale").succeeds();
    fs::write(desk.path("cache/notes.kernel"), "mine").unwrap();
    let listing = desk.falx("cache list --json").json();
    assert!(listing["count"] == 1 && listing["entries"][0]["bytes"] == listing["bytes"], "{listing}");
    assert!(desk.falx("cache clear").succeeds().starts_with("Removed 1 file ("));
    assert_eq!(fs::read_dir(desk.path("cache")).unwrap().count(), 1);
}

fn a_program_runs_under_the_targets_that_it_is_given(desk: &Desk) {
    let under = |targets, sample| {
        let mut command = desk.sample(sample);
        command.env("FALX_TARGETS", targets);
        command
    };
    assert_eq!(under(" cuda:sm_90 , CPU:x86-64 , generic", "level").succeeds(), "level 1\n");
    assert_eq!(under("cpu:x86-64, cpu:x86-64-v2", "level").succeeds(), "level 2\n");
    under("cuda:sm_90", "level").fails_with("has nothing for cpu:x86-64");
    under("cuda", "level").fails_with("FALX_TARGETS is wrong: `cuda` needs an architecture");

    let specialises = |targets| {
        let output = under(targets, "all 99").env("FALX_JIT", "eager").env("FALX_REPORT", "1").output().unwrap();
        assert!(output.status.success());
        String::from_utf8_lossy(&output.stderr).contains("proved")
    };
    assert!(specialises("generic") && !specialises("cpu:x86-64"));
}
