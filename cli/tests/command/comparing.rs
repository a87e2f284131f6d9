//! `falx compare`.

use std::fs;

use falx_emulate::Machine;

use crate::{Desk, Outcome};

crate::tests! {
    each_device_and_target_has_its_figures_and_source_stays_text
    results_that_differ_are_named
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
    let table = desk.falx("compare --device cpu --target cpu:x86-64,x86-64-v2 -- level").succeeds();
    let is_named = |line: &str| line.contains("cpu:x86-64-v2") && line.ends_with("DIFFERENT");
    assert!(table.lines().any(is_named) && table.contains("Some results differ"), "{table}");
    desk.falx("compare --device cpu --target hip:gfx942 -- level").fails_with("runs hip:gfx942; `falx emit`");
}
