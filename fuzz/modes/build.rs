//! Generates the programs of the seeds in `FALX_FUZZ_SEEDS`, or a fixed sample.

use std::fmt::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::{env, fs};

use falx_fuzz_generator::Kind;

const SAMPLE_SIZE: u64 = 25;

fn main() {
    println!("cargo::rerun-if-env-changed=FALX_FUZZ_SEEDS");
    println!("cargo::rerun-if-env-changed=FALX_FUZZ_ONLY");
    let kinds = match env::var("FALX_FUZZ_ONLY").unwrap_or_default().as_str() {
        "" => [Kind::Functions, Kind::Groups].as_slice(),
        "functions" => &[Kind::Functions],
        "groups" => &[Kind::Groups],
        other => panic!("FALX_FUZZ_ONLY is `functions` or `groups`, not `{other}`"),
    };
    let checks_overflow = env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some();
    let seeds = match env::var("FALX_FUZZ_SEEDS") {
        Ok(text) => parse(&text).expect("FALX_FUZZ_SEEDS is a range such as 0..100"),
        Err(_) if checks_overflow => 0..SAMPLE_SIZE,
        Err(_) => SAMPLE_SIZE..2 * SAMPLE_SIZE,
    };
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo runs this"));
    let (mut modules, mut cases) = (String::new(), String::new());
    for module in falx_fuzz_generator::modules(seeds, kinds, checks_overflow) {
        let (name, path) = (&module.name, folder.join(&module.name).with_extension("rs"));
        fs::write(&path, &module.source).expect("OUT_DIR is writable");
        let lints =
            "warnings, arithmetic_overflow, unconditional_panic, clippy::all, clippy::undocumented_unsafe_blocks";
        writeln!(modules, "#[allow({lints})] #[path = {path:?}] mod {name};").unwrap();
        for (seed, lines) in module.programs {
            writeln!(cases, "Case::of::<{name}::Seed{seed}>({seed}, {path:?}, {lines:?}),").unwrap();
        }
        for (seed, lines) in module.kernels {
            let launch = format!("falx_fuzz::launch!({name}::groups{seed})");
            writeln!(cases, "Case::of_groups({seed}, {path:?}, {lines:?}, {launch}),").unwrap();
        }
    }
    fs::write(folder.join("cases.rs"), format!("{modules}const CASES: &[Case] = &[{cases}];"))
        .expect("OUT_DIR is writable");
}

fn parse(range: &str) -> Option<Range<u64>> {
    let (start, end) = range.split_once("..")?;
    Some(start.parse().ok()?..end.parse().ok()?)
}
