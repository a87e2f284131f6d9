//! Checks the emulator on `kernels.cpp`, as clang compiles it and lld links it. No part of Falx is involved, so a fault
//! of the emulator cannot hide one of Falx.
//!
//! The tests are skipped without clang, unless `FALX_CLANG` names one.

use std::{env, ffi::OsString, fs, path::Path, process::Command, sync::LazyLock};

use falx_amd_emulator::{Architecture, Gpu, Launch, Module};
use libtest_mimic::{Arguments, Trial};

const TYPES: [&str; 11] = ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "f32", "f64"];
/// The words that an item of a `*_row` function may write.
const ROW: usize = 256;

static CLANG: LazyLock<Option<OsString>> = LazyLock::new(|| {
    let works = |name: &OsString| Command::new(name).arg("--version").output().is_ok();
    env::var_os("FALX_CLANG").or_else(|| (19..=23).map(|major| format!("clang-{major}").into()).find(works))
});

fn main() {
    let mut trials = Vec::new();
    for architecture in Architecture::ALL {
        // Unoptimised code has calls, flat addresses and spills.
        for level in ["O0", "O2"] {
            let trial = Trial::test(format!("{architecture}_{level}"), move || {
                let mut subject = Subject::new(architecture, level);
                TYPES.into_iter().for_each(|ty| arithmetic_agrees_with_the_host(&mut subject, ty));
                only_old_instructions_clear_the_high_half(&mut subject, architecture);
                items_work_together(&mut subject);
                mistakes_stop_the_launch(&mut subject);
                Ok(())
            });
            trials.push(trial.with_ignored_flag(CLANG.is_none()));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn compile(flags: &[&str], output: &Path) {
    let mut clang = Command::new(CLANG.as_ref().expect("clang is installed"));
    clang.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels.cpp")).args(flags).arg("-o").arg(output);
    clang.args(["-std=c++20", "-fwrapv", "-ffp-contract=off", "-fno-math-errno", "-fno-exceptions", "-fPIC"]);
    assert!(clang.status().is_ok_and(|status| status.success()), "{clang:?} failed");
}

static HOST: LazyLock<libloading::Library> = LazyLock::new(|| {
    let file = tempfile::NamedTempFile::new().unwrap();
    compile(&["-shared", "-Xclang", "-ffloat16-excess-precision=none", "-lm"], file.path());
    // SAFETY: it has no initialisers.
    unsafe { libloading::Library::new(file.path()) }.unwrap()
});

struct Subject {
    gpu: Gpu,
    module: Module,
    lanes: usize,
    is_optimised: bool,
}

impl Subject {
    fn new(architecture: Architecture, level: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        let flags = ["--target=amdgcn-amd-amdhsa", "-nogpulib", "-fvisibility=hidden", "-mcode-object-version=5"];
        compile(&[&flags[..], &[&format!("-mcpu={architecture}"), &format!("-{level}")]].concat(), file.path());
        let mut gpu = Gpu::new(architecture).unwrap();
        let module = gpu.load(&fs::read(file.path()).unwrap()).unwrap();
        Self { gpu, module, lanes: architecture.wave_size() as usize, is_optimised: level != "O0" }
    }

    /// Gives `length` words of output, which start as zeros.
    fn run(
        &mut self,
        name: &str,
        [groups, size]: [usize; 2],
        input: &[u64],
        length: usize,
    ) -> Result<Vec<u64>, String> {
        let buffers = [input, &vec![0; length]].map(|words| self.gpu.memory.allocate_with(bytemuck::cast_slice(words)));
        let arguments = &buffers.each_ref().map(bytemuck::bytes_of);
        let launch = Launch { groups: [groups as u32, 1, 1], group: [size as u32, 1, 1], local_size: 0, arguments };
        self.gpu.launch(self.module.kernel(name).unwrap(), &launch)?;
        let output =
            self.gpu.memory.bytes(buffers[1], 8 * length)?.chunks(8).map(bytemuck::pod_read_unaligned).collect();
        buffers.into_iter().for_each(|address| _ = self.gpu.memory.remove(address));
        Ok(output)
    }
}

/// Often near a limit of its type. A float's exponent is often extreme, and its fraction often short.
fn awkward(ty: &str, random: &mut fastrand::Rng) -> u64 {
    let mut field = |bits: u32| {
        let (all, small) = (u64::MAX >> (64 - bits), random.u64(..3));
        let shift = random.u32(..bits);
        let choices = [small, all - small, all / 2 + small, random.u64(..=all), random.u64(..=all) << shift & all];
        if random.u8(..6) == 0 { random.u64(..=all) >> shift } else { random.choice(choices).unwrap() }
    };
    let (exponent, fraction) = match ty {
        "f16" => (5, 10),
        "f32" => (8, 23),
        "f64" => (11, 52),
        _ => return field(ty[1..].parse().unwrap()),
    };
    (field(2) << exponent | field(exponent)) << fraction | field(fraction)
}

fn arithmetic_agrees_with_the_host(subject: &mut Subject, ty: &str) {
    let mut random = fastrand::Rng::with_seed(1);
    // SAFETY: that is its signature.
    let row = unsafe { HOST.get::<unsafe extern "C" fn(*const u64, *mut u64, usize)>(format!("{ty}_row")) }.unwrap();
    let scale = if subject.is_optimised { 20 } else { 1 };
    for (form, shape @ [groups, size]) in [("varying", [10 * scale, 100]), ("uniform", [10 * scale, 1])] {
        let input: Vec<_> = (0..3 * groups * size).map(|_| awkward(ty, &mut random)).collect();
        let output = subject.run(&format!("{ty}_{form}"), shape, &input, groups * size * ROW).unwrap();
        for (abc, found) in input.chunks(3).zip(output.chunks(ROW)) {
            let mut expected = [0; ROW];
            // SAFETY: it reads three words, and writes no more than a row.
            unsafe { row(abc.as_ptr(), expected.as_mut_ptr(), 0) };
            assert_ne!(expected[0], 0, "the host wrote nothing");
            for (found, expected) in found.chunks(2).zip(expected.chunks(2)) {
                let (line, value) = (expected[0], expected[1]);
                assert!(found == expected, "{form} {ty}, line {line}, on {abc:x?}: {:x} is not {value:x}", found[1]);
            }
        }
    }
}

fn only_old_instructions_clear_the_high_half(subject: &mut Subject, architecture: Architecture) {
    let cleared = if architecture == Architecture::Gfx942 { 3 } else { 0 };
    let expected = [vec![0xffff_0009; 4], vec![9; cleared]].concat();
    assert_eq!(subject.run("high_halves", [1, 1], &[0], expected.len()).unwrap(), expected);
}

fn items_work_together(subject: &mut Subject) {
    let mut random = fastrand::Rng::with_seed(2);
    let words: Vec<_> = (0..768).map(|_| random.u64(..)).collect();
    let sum = |words: &[u64]| words.iter().fold(0, |sum: u64, &word| sum.wrapping_add(word));
    assert_eq!(subject.run("group_sums", [3, 256], &words, 3).unwrap(), Vec::from_iter(words.chunks(256).map(sum)));

    let expected = words.chunks(subject.lanes).flat_map(|wave| {
        let odd = wave.iter().rev().fold(0, |mask, word| mask << 1 | word & 1);
        wave.iter().rev().flat_map(move |word| [word & 0xffff_ffff, odd])
    });
    assert_eq!(subject.run("across_lanes", [3, 256], &words, 2 * 768).unwrap(), Vec::from_iter(expected));

    let [parity, most] = [|a, b| a ^ b, u64::max].map(|join| words.iter().copied().reduce(join).unwrap());
    let least = *words.iter().min_by_key(|&&word| word as i64).unwrap();
    let totals = [sum(&words), sum(&words).wrapping_neg(), parity, most, least, 3 * 768];
    assert_eq!(subject.run("atomics", [1, 768], &words, 12).unwrap(), totals.repeat(2));
    assert_eq!(subject.run("relay", [4, 1], &[0], 1).unwrap(), [4]);
}

fn mistakes_stop_the_launch(subject: &mut Subject) {
    for (name, index, problem) in [
        ("stray_global", 4, "are outside every allocation"),
        ("stray_global", u64::MAX, "are outside every allocation"),
        ("stray_local", 4, "8 bytes at 32 are outside the 32 of local memory"),
        ("stray_scratch", 5000, "of scratch memory"),
    ] {
        subject.run(name, [1, 1], &[3], 4).unwrap();
        let error = subject.run(name, [1, 1], &[index], 4).unwrap_err();
        assert!(error.contains(problem), "{name}: {error}");
    }
    let error = subject.run("unknown_opcode", [1, 1], &[0], 1).unwrap_err();
    assert!(error.contains("`v_cubeid_f32 v0, v0, v0, v0`: the emulator does not know this opcode"), "{error}");
}
