//! Kernels that know their launch: the same results in every tiling, with fewer checks and wider accesses.

use falx_amd_emulator::Architecture;
use falx_backends::abi::ARGUMENTS_AT;
use falx_backends::{Generator, Options, Stage, Target, Widening};
use falx_compiler::ir::{Binary, Cast, Compare, Exit, FloatMode, Kernel, Op, Scalar, Scope, Space};
use falx_compiler::passes::{Input, inputs, simplify, specialize};

use crate::emulated::emulate;
use crate::fuzz::{check, check_emulated, check_groups, seeds};
use crate::interpret::interpret;
use crate::launch::{Data, cpus, load, run};
use crate::random::{Case, case};
use crate::random_groups;
use crate::sketch::{Sketch, break_with, continue_with};

const H100: Target = Target::Cuda { compute_capability: (9, 0) };

/// Knows all of a launch on aligned buffers or, unless `is_exact`, only widths and alignments.
fn for_launch(Case { kernel, range, buffers }: &Case, is_exact: bool) -> Kernel {
    let mut words = range.to_vec();
    words.resize(ARGUMENTS_AT / 8, 0);
    words.extend(buffers.iter().flat_map(|data| [0, data.length()]));
    let know = |input: Input| {
        let (number, known) = (input.read(&words), input.first(input.read(&words), FloatMode::Exact));
        (input, if is_exact { known } else { input.loosen(known, number) })
    };
    let facts: Vec<_> = inputs(kernel).into_iter().map(know).collect();
    specialize(kernel, &facts)
}

fn choices(kernel: &Kernel, target: &Target) -> Vec<Options> {
    Generator::new(target).choices(kernel, u64::MAX).unwrap().0
}

fn first_ptx(kernel: &Kernel) -> String {
    Generator { target: &H100, options: choices(kernel, &H100)[0] }.text(kernel, Stage::Assembly).unwrap()
}

fn checks(kernel: &Kernel) -> usize {
    simplify(kernel.clone()).instructions().filter(|it| matches!(it.op, Op::Assert { .. })).count()
}

/// Runs the specialised kernel in each way on an emulated GPU, against the original in the interpreter.
fn check_each_choice(case: &Case, is_exact: bool) {
    let (special, architecture) = (for_launch(case, is_exact), Architecture::ALL[usize::from(is_exact)]);
    let outcome = |kernel| {
        let mut buffers = case.buffers.clone();
        (interpret(kernel, case.range, &mut buffers), buffers)
    };
    assert!(outcome(&case.kernel) == outcome(&special));
    for options in choices(&special, &Target::amd(&architecture.to_string())) {
        check_emulated(&special, (architecture, options), case.range, &case.buffers, &options.to_string());
    }
}

#[test]
fn bounds_from_a_launch_keep_the_meaning() {
    for seed in seeds(150) {
        let case = case(seed);
        let [before, after] = [&case.kernel, &simplify(for_launch(&case, seed % 3 > 0))].map(|kernel| {
            let mut buffers = case.buffers.clone();
            (interpret(kernel, case.range, &mut buffers), buffers)
        });
        assert!(before == after, "seed {seed}");
    }
}

#[test]
fn specialised_kernels_keep_their_meaning_on_the_cpu() {
    for (seed, target) in seeds(16).zip(cpus().collect::<Vec<_>>().iter().cycle()) {
        let (case, what) = (case(seed), &format!("seed {seed} on {target}"));
        let loaded = load(&for_launch(&case, seed % 3 > 0), target, Widening::Always);
        check(&case.kernel, &loaded, case.range, &case.buffers, what);
        let case = random_groups::case(seed, 16, true);
        let loaded = load(&for_launch(&case, seed % 3 > 0), target, Widening::WherePays);
        check_groups(&case, what, |buffers| run(&loaded, case.range, buffers));
    }
}

#[test]
fn tiled_kernels_keep_their_meaning() {
    let mut tiled = 0;
    for (seed, architecture) in seeds(20).map(|seed| (seed, Architecture::ALL[seed as usize % 2])) {
        let mut prepare = |case: &Case| {
            let special = for_launch(case, seed % 3 > 0);
            let mut choices = choices(&special, &Target::amd(&architecture.to_string()));
            let is_tiled = |options: &Options| options.tiling.is_some_and(|tiling| tiling.copies() > 1);
            if choices.iter().any(is_tiled) {
                choices.retain(is_tiled);
                tiled += 1;
            }
            let options = choices[seed as usize / 2 % choices.len()];
            (special, (architecture, options), format!("seed {seed} on {architecture} in {options}"))
        };
        let case = case(seed);
        let (special, how, what) = prepare(&case);
        check_emulated(&special, how, case.range, &case.buffers, &what);
        let case = random_groups::case(seed, architecture.wave_size(), false);
        let (special, how, what) = prepare(&case);
        check_groups(&case, &what, |buffers| emulate(&special, how, case.range, buffers).expect(&what));
    }
    assert!(tiled > 0, "no kernel had several items in a thread");
}

/// The sum of a square of `side` elements for each inner item of a grid, whose input is `missing` elements short.
fn box_filter(element: Scalar, [high, wide]: [u64; 2], side: u64, missing: u64) -> Case {
    let mut s = Sketch::new(2);
    let (from, to, [y, x]) = (s.slice(element, false), s.slice(element, true), [s.id(0), s.id(1)]);
    let row = s.with(Binary::Mul, y, wide.into());
    let place = s.binary(Binary::Add, row, x);
    let [is_low, is_left] =
        [(y, high), (x, wide)].map(|(id, size)| s.test(Compare::UnsignedLess, id, (size + 1 - side).into()));
    let is_inner = s.binary(Binary::And, is_low, is_left);
    s.when(is_inner, |s, label| {
        let mut sum = s.constant(element, 0);
        for step in (0..side * side).map(|tap| tap / side * wide + tap % side) {
            let index = s.with(Binary::Add, place, step.into());
            let value = s.read(from, index);
            sum = s.binary(Binary::Add, sum, value);
        }
        s.write(to, place, sum);
        break_with(label, &[])
    });
    let values = |count| Data::new(element, (0..count).map(|index| u128::from(index * index % 251)));
    Case {
        kernel: s.finish(),
        range: [1, high, wide],
        buffers: vec![values(high * wide - missing), values(high * wide)],
    }
}

#[test]
fn a_stencil_is_right_in_every_tiling() {
    check_each_choice(&box_filter(Scalar::I32, [18, 72], 3, 0), true);
    check_each_choice(&box_filter(Scalar::I8, [9, 80], 2, 0), false);
    check_each_choice(&box_filter(Scalar::I16, [11, 37], 2, 1), true);
}

#[test]
fn sizes_prove_the_checks_that_cannot_fail() {
    let [whole, short] = [0, 1].map(|missing| box_filter(Scalar::I32, [16, 64], 3, missing));
    assert_eq!(
        [checks(&whole.kernel), checks(&for_launch(&whole, true)), checks(&for_launch(&short, true))],
        [10, 0, 1]
    );
}

#[test]
fn neighbouring_items_share_wide_loads() {
    let ptx = first_ptx(&for_launch(&box_filter(Scalar::I32, [64, 1024], 3, 0), true));
    // Six rows for 4×4 items, and the nine loads of the path that takes one item at a time.
    let count = |text| ptx.matches(text).count();
    assert_eq!([count("ld.global.nc.v4"), count("ld.global.nc.v2"), count("st.global.v4")], [6, 6, 4], "{ptx}");
}

/// Each item sums `table[columns[at]]` over its own run of `at`.
fn sparse_sum(columns: Vec<u128>) -> Case {
    let mut s = Sketch::new(1);
    let [from, table] = [(); 2].map(|()| s.slice(Scalar::I32, false));
    let (to, id, zero) = (s.slice(Scalar::I32, true), s.id(0), s.constant(Scalar::I32, 0));
    let end = s.with(Binary::Mul, id, 2);
    let sum = s.repeat(&[id, zero], &[Scalar::I32], |s, label, state| {
        let is_over = s.compare(Compare::UnsignedLessOrEqual, end, state[0]);
        s.when(is_over, |_, _| break_with(label, &state[1..]));
        let column = s.read(from, state[0]);
        let column = s.cast(Cast::ZeroExtend, column, Scalar::I64);
        let value = s.read(table, column);
        continue_with(label, &[s.with(Binary::Add, state[0], 1), s.binary(Binary::Add, state[1], value)])
    });
    s.write(to, id, sum[0]);
    let buffers = [columns, (100..150).collect(), vec![0; 20]].map(|values| Data::new(Scalar::I32, values)).to_vec();
    Case { kernel: s.finish(), range: [1, 1, 20], buffers }
}

#[test]
fn loads_go_ahead_of_checks_only_within_their_buffer() {
    let columns: Vec<u128> = (0..38).map(|at| at * 7 % 50).collect();
    let mut stray = columns.clone();
    stray[37] = 50;
    for columns in [&columns[..], &columns[..37], &stray] {
        check_each_choice(&sparse_sum(columns.to_vec()), true);
    }
    let special = for_launch(&sparse_sum(columns), true);
    let text = Generator::new(&H100).text(&special, Stage::Widened).unwrap();
    let loads = |line: &&str| line.contains("load") || line.contains("assert");
    let steps: String = text.lines().filter(loads).map(|line| if line.contains("load") { 'l' } else { 'a' }).collect();
    assert!(steps.contains("llllaaaallll"), "{text}");
}

#[test]
fn a_group_that_turns_a_tile_is_right_in_every_tiling() {
    for architecture in Architecture::ALL {
        let mut s = Sketch::new(2).in_groups([1, 16, 16], architecture.wave_size());
        let (from, to, [y, x]) = (s.slice(Scalar::I32, false), s.slice(Scalar::I32, true), [s.id(0), s.id(1)]);
        let tile = s.new_memory(Space::Local { size: 1024 }, 4);
        let [v, u] = [0, 1].map(|dimension| s.define(Op::LocalId(dimension), Scalar::I64));
        let [place, own, turned] = [(y, x, 32), (v, u, 16), (u, v, 16)].map(|(row, column, wide)| {
            let start = s.with(Binary::Mul, row, wide);
            s.binary(Binary::Add, start, column)
        });
        let [own, turned] = [own, turned].map(|index| s.with(Binary::Mul, index, 4));
        let value = s.read(from, place);
        s.store(tile, own, value);
        s.barrier(Scope::Group);
        let value = s.load(tile, turned, Scalar::I32);
        let is_small = s.test(Compare::UnsignedLess, value, 100);
        s.when(is_small, |_, _| Exit::Return);
        s.write(to, place, value);
        let kernel = s.finish();
        for length in [1024, 1023] {
            let buffers = vec![Data::new(Scalar::I32, 0..1024), Data::new(Scalar::I32, vec![0; length])];
            let case = Case { kernel: kernel.clone(), range: [1, 32, 32], buffers };
            let special = for_launch(&case, true);
            let choices = choices(&special, &Target::amd(&architecture.to_string()));
            assert!(choices.len() > 2);
            for options in choices {
                let run = |buffers: &mut _| emulate(&special, (architecture, options), case.range, buffers).unwrap();
                check_groups(&case, &options.to_string(), run);
            }
        }
    }
}

/// A binary search among ten keys, whose upper end moves to the middle plus `overshoot`.
fn search(overshoot: u128) -> Case {
    let mut s = Sketch::new(1);
    let (keys, to, id) = (s.slice(Scalar::I64, false), s.slice(Scalar::I64, true), s.id(0));
    let (zero, length, fuel) = (s.index(0), s.length(keys), s.constant(Scalar::I32, 50));
    let found = s.repeat(&[zero, length, fuel], &[Scalar::I64], |s, label, state| {
        let [is_over, is_spent] =
            [s.compare(Compare::UnsignedLessOrEqual, state[1], state[0]), s.test(Compare::Equal, state[2], 0)];
        [is_over, is_spent].into_iter().for_each(|stops| s.when(stops, |_, _| break_with(label, &state[..1])));
        let sum = s.binary(Binary::Add, state[0], state[1]);
        let middle = s.with(Binary::UnsignedDiv, sum, 2);
        let key = s.read(keys, middle);
        let is_below = s.compare(Compare::UnsignedLess, key, id);
        let [low, high] = [1, overshoot].map(|more| s.with(Binary::Add, middle, more));
        let next =
            [s.select(is_below, low, state[0]), s.select(is_below, state[1], high), s.with(Binary::Sub, state[2], 1)];
        continue_with(label, &next)
    });
    s.write(to, id, found[0]);
    let buffers = vec![Data::new(Scalar::I64, (0..10).map(|key| 3 * key)), Data::new(Scalar::I64, vec![0; 32])];
    Case { kernel: s.finish(), range: [1, 1, 32], buffers }
}

#[test]
fn a_loop_keeps_its_checks_unless_its_bounds_hold_in_every_round() {
    let cases = [search(0), search(7)];
    assert_eq!(cases.each_ref().map(|case| checks(&for_launch(case, true))), [0, 1]);
    cases.iter().for_each(|case| check_each_choice(case, true));
}
