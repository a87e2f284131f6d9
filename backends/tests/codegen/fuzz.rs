//! Random kernels against the reference. `FALX_FUZZ_SEEDS=1000..5000` runs other seeds than the usual few.

use std::ops::Range;

use falx_amd_emulator::Architecture;
use falx_backends::abi::PanicRecord;
use falx_backends::cpu::Loaded;
use falx_backends::driver::{self, DeviceKind, Engine};
use falx_backends::{Generator, Options, Stage, Widening};
use falx_compiler::ir::Kernel;
use falx_compiler::passes::{hoist_checks, loads_first, simplify};

use crate::emulated::emulate;
use crate::interpret::interpret;
use crate::launch::{Data, cpus, gpus, load, run};
use crate::random::{Case, case};
use crate::random_groups;

pub fn seeds(usual: u64) -> Range<u64> {
    let Ok(text) = std::env::var("FALX_FUZZ_SEEDS") else { return 0..usual };
    let (start, end) = text.split_once("..").expect("FALX_FUZZ_SEEDS is a range");
    start.parse().unwrap()..end.parse().unwrap()
}

/// Compiled code gives the reference's buffers, or one of its panics.
pub fn check(kernel: &Kernel, loaded: &Loaded, range: [u64; 3], buffers: &[Data], what: &str) {
    check_with(kernel, range, buffers, what, |buffers| run(loaded, range, buffers));
}

/// The same on an emulated AMD GPU.
pub fn check_emulated(kernel: &Kernel, how: (Architecture, Options), range: [u64; 3], buffers: &[Data], what: &str) {
    check_with(kernel, range, buffers, what, |buffers| emulate(kernel, how, range, buffers).expect(what));
}

fn check_with(
    kernel: &Kernel,
    range: [u64; 3],
    buffers: &[Data],
    what: &str,
    run: impl FnOnce(&mut [Data]) -> Option<PanicRecord>,
) {
    let (mut expected, mut actual) = (buffers.to_vec(), buffers.to_vec());
    let panics = interpret(kernel, range, &mut expected);
    if let Some(record) = run(&mut actual) {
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
        let mut simplified = hoist_checks(simplify(kernel.clone())).0;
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

#[test]
fn each_emulated_gpu_keeps_the_meaning() {
    for (seed, architecture) in seeds(24).map(|seed| (seed, Architecture::ALL[seed as usize % 2])) {
        let Case { kernel, range, buffers } = case(seed);
        let widening = if seed % 3 == 0 { Widening::Always } else { Widening::WherePays };
        check_emulated(
            &kernel,
            (architecture, widening.into()),
            range,
            &buffers,
            &format!("seed {seed} on {architecture}"),
        );
    }
}

/// The reference is the `check` device, which would also report a race or a missed barrier in the kernel itself.
pub fn check_groups(
    Case { kernel, range, buffers }: &Case,
    what: &str,
    compiled: impl FnOnce(&mut [Data]) -> Option<PanicRecord>,
) {
    let device = driver::open(DeviceKind::Check, kernel.group.unwrap().sub_group_size as usize).unwrap();
    let Engine::Interpreter(prepare) = device.engine() else { panic!("`check` interprets") };
    let (mut expected, mut actual) = (buffers.clone(), buffers.clone());
    let [expected_panic, panic] = [run(&*prepare(kernel).unwrap(), *range, &mut expected), compiled(&mut actual)]
        .map(|record| record.map(|it| (it.site, it.item, it.words[0])));
    assert_eq!(panic, expected_panic, "{what}");
    if panic.is_none() {
        compare(&actual, &expected, what);
    }
}

#[test]
fn each_cpu_level_keeps_the_meaning_of_groups() {
    let targets: Vec<_> = cpus().collect();
    for seed in seeds(48) {
        let (case, target) = (random_groups::case(seed, 16, true), &targets[seed as usize % targets.len()]);
        let loaded = load(&case.kernel, target, if seed % 7 == 0 { Widening::Never } else { Widening::WherePays });
        check_groups(&case, &format!("seed {seed} on {target}"), |buffers| run(&loaded, case.range, buffers));
    }
}

#[test]
fn each_emulated_gpu_keeps_the_meaning_of_groups() {
    for (seed, architecture) in seeds(18).map(|seed| (seed, Architecture::ALL[seed as usize % 2])) {
        let case = random_groups::case(seed, architecture.wave_size(), false);
        let (how, what) = ((architecture, Options::default()), &format!("seed {seed} on {architecture}"));
        check_groups(&case, what, |buffers| emulate(&case.kernel, how, case.range, buffers).expect(what));
    }
}

#[test]
fn each_gpu_compiles_any_kernel_with_groups() {
    for (seed, target) in seeds(18).zip(gpus().collect::<Vec<_>>().iter().cycle()) {
        let code = Generator::new(target).code(&random_groups::case(seed, target.sub_group_size(), true).kernel);
        assert!(code.unwrap_or_else(|error| panic!("seed {seed} on {target}: {error}")).group.is_some());
    }
}
