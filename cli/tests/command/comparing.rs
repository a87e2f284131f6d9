//! `falx compare`.

use std::fs;

use falx_emulate::Machine;

use crate::{Desk, Outcome};

crate::tests! {
    each_device_and_target_has_its_figures_and_source_stays_text
    results_that_differ_are_named
    an_algorithms_scratch_memory_is_no_result
    a_kernel_counts_only_for_the_device_that_ran_it
}

fn each_device_and_target_has_its_figures_and_source_stays_text(desk: &Desk) {
    let gpu = Machine::with_mock_hip(&["gfx1100"]).unwrap();
    let mut compare = desk.falx("compare --json --device cpu,hip --html out/page.html -- all 99 <img/src=x>");
    let report = gpu.host(&mut compare).json();
    let targets = Vec::from_iter(report["setups"].as_array().unwrap().iter().map(|it| it["target"].as_str().unwrap()));
    assert_eq!(targets[1..], ["generic", "hip:gfx1100", "generic"]);
    assert_eq!(report["results_agree"], true);
    let reverse = report["kernels"].as_array().unwrap().iter().find(|it| it["name"] == "reverse").unwrap();
    for setup in 0..4 {
        let row = &reverse["rows"][setup];
        assert_eq!(row["results"], if setup == 0 { "reference" } else { "same" });
        assert_eq!([&row["launches"], &row["local_memory_bytes"]], [1, 256], "{row}");
        assert!(
            ["median_seconds", "compile_seconds", "registers"].iter().all(|it| row[it].as_f64() > Some(0.0)),
            "{row}"
        );
        assert!(row["spill_bytes"].is_u64() && row["notes"].to_string().contains("specialize"), "{row}");
    }

    let page = fs::read_to_string(desk.path("out/page.html")).unwrap();
    assert!(page.contains("to[i] = from[i] * 2.5; // &lt;script&gt;") && page.contains("&lt;img"));
    assert!(page.contains("v_mul_f32") && page.contains("<rect"));
    assert!(["<script", "<img", "<link", "http:", "https:"].iter().all(|it| !page.contains(it)));
}

fn results_that_differ_are_named(desk: &Desk) {
    let mut compare = desk.falx("compare --device cpu, CPU, --target cpu:x86-64,x86-64-v2 -- level");
    let table = compare.env("FALX_TARGETS", "cuda:sm_90").env("FALX_BUNDLE", "absent").succeeds();
    assert_eq!(table.matches("cpu:x86-64-v2").count(), 2, "{table}");
    let is_named = |line: &str| line.contains("cpu:x86-64-v2") && line.ends_with("DIFFERENT");
    assert!(table.lines().any(is_named) && table.contains("Some results differ"), "{table}");
    desk.falx("compare --device cpu --target hip:gfx942 -- level").fails_with("runs hip:gfx942; `falx emit`");
}

fn an_algorithms_scratch_memory_is_no_result(desk: &Desk) {
    let gpu = Machine::with_mock_hip(&["gfx1100"]).unwrap();
    let report = gpu.host(&mut desk.falx("compare --json -d cpu,hip -t generic -- scan 9000")).json();
    assert_eq!(report["results_agree"], true, "{report}");
}

fn a_kernel_counts_only_for_the_device_that_ran_it(desk: &Desk) {
    let gpu = Machine::with_mock_hip(&["gfx1100"]).unwrap();
    let report = gpu.host(&mut desk.falx("compare --json -d hip -t hip:gfx1100 -- beside-the-cpu")).json();
    let [kernel] = &report["kernels"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(kernel["name"], "scale");
    assert_eq!(kernel["rows"][0]["compile_seconds"], report["setups"][0]["compile_seconds"]);
}
