//! Random kernels against the reference. `FALX_FUZZ_SEEDS=1000..5000` runs other seeds than the usual few.

use std::ops::Range;

use falx_backends::cpu::Loaded;
use falx_backends::driver::{self, DeviceKind, Engine};
use falx_backends::{Generator, Stage, Widening};
use falx_compiler::ir::Kernel;
use falx_compiler::passes::{hoist_checks, loads_first, simplify};

use crate::interpret::interpret;
use crate::launch::{Data, cpus, gpus, load, run};
use crate::random::{Case, case};
use crate::random_groups;

fn seeds(usual: u64) -> Range<u64> {
    let Ok(text) = std::env::var("FALX_FUZZ_SEEDS") else { return 0..usual };
    let (start, end) = text.split_once("..").expect("FALX_FUZZ_SEEDS is a range");
    start.parse().unwrap()..end.parse().unwrap()
}

/// Compiled code gives the reference's buffers, or one of its panics.
pub fn check(kernel: &Kernel, loaded: &Loaded, range: [u64; 3], buffers: &[Data], what: &str) {
    let (mut expected, mut actual) = (buffers.to_vec(), buffers.to_vec());
    let panics = interpret(kernel, range, &mut expected);
    if let Some(record) = run(loaded, range, &mut actual) {
        let (site, words) = panics.get(&record.item).unwrap_or_else(|| panic!("{what}: {record:?} is no real panic"));
        return assert_eq!((record.site, &record.words[..words.len()]), (*site, &words[..]), "{what}");
    }
    assert_eq!(panics.first_key_value(), None, "{what}: a panic was missed");
    compare(&actual, &expected, what);
}

fn compare(actual: &[Data], expected: &[Data], what: &str) {
    for (buffer, (actual, expected)) in actual.iter().zip(expected).enumerate().filter(|(_, (a, b))| a != b) {
        for (index, (actual, expected)) in actual.values().into_iter().zip(expected.values()).enumerate() {
            assert!(actual == expected, "{what}: element {index} of buffer {buffer} is {actual:#x}, not {expected:#x}");
        }
    }
}

#[test]
fn the_passes_on_one_item_keep_the_meaning() {
    for seed in seeds(200) {
        let Case { kernel, range, buffers } = case(seed);
        let mut simplified = hoist_checks(simplify(kernel.clone()));
        loads_first(&mut simplified);
        simplified.verify().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let [before, after] = [kernel, simplified].map(|kernel| {
            let mut buffers = buffers.clone();
            (interpret(&kernel, range, &mut buffers), buffers)
        });
        assert!(before == after, "seed {seed}");
    }
}

#[test]
fn each_cpu_level_keeps_the_meaning() {
    let targets: Vec<_> = cpus().collect();
    for seed in seeds(80) {
        let Case { kernel, range, buffers } = case(seed);
        let target = &targets[seed as usize % targets.len()];
        let widening = if seed % 7 == 0 { Widening::Never } else { Widening::Always };
        check(&kernel, &load(&kernel, target, widening), range, &buffers, &format!("seed {seed} on {target}"));
    }
}

#[test]
fn each_gpu_compiles_any_kernel() {
    for (seed, target) in seeds(24).zip(gpus().collect::<Vec<_>>().iter().cycle()) {
        let text = Generator::new(target).text(&case(seed).kernel, Stage::Assembly);
        assert!(text.unwrap_or_else(|error| panic!("seed {seed} on {target}: {error}")).contains("falx_kernel"));
    }
}

/// The reference is the `check` device, which would also report a race or a missed barrier in the kernel itself.
#[test]
fn each_cpu_level_keeps_the_meaning_of_groups() {
    let (targets, device) = (cpus().collect::<Vec<_>>(), driver::open(DeviceKind::Check, 16).unwrap());
    let Engine::Interpreter(prepare) = device.engine() else { panic!("`check` interprets") };
    for seed in seeds(48) {
        let (Case { kernel, range, buffers }, target) =
            (random_groups::case(seed, 16), &targets[seed as usize % targets.len()]);
        let widening = if seed % 7 == 0 { Widening::Never } else { Widening::WherePays };
        let (mut expected, mut actual, what) = (buffers.clone(), buffers, format!("seed {seed} on {target}"));
        let [expected_panic, panic] = [
            run(&*prepare(&kernel).unwrap(), range, &mut expected),
            run(&load(&kernel, target, widening), range, &mut actual),
        ]
        .map(|record| record.map(|it| (it.site, it.item, it.words[0])));
        assert_eq!(panic, expected_panic, "{what}");
        if panic.is_none() {
            compare(&actual, &expected, &what);
        }
    }
}

#[test]
fn each_gpu_compiles_any_kernel_with_groups() {
    for (seed, target) in seeds(18).zip(gpus().collect::<Vec<_>>().iter().cycle()) {
        let code = Generator::new(target).code(&random_groups::case(seed, target.sub_group_size()).kernel);
        assert!(code.unwrap_or_else(|error| panic!("seed {seed} on {target}: {error}")).group.is_some());
    }
}
