//! Launches on the CPU that random kernels do not reach: large ones, prints, and limits.

use falx_backends::{GenerateError, MAX_PRIVATE_SIZE, Target, Widening, generate};
use falx_compiler::ir::{Binary, Cast, Compare, Kernel, Op, Scalar, Space};

use crate::fuzz::check;
use crate::launch::{Data, cpus, gpus, load, run, run_logging};
use crate::samples::{all_pairs, cross_products, for_loop, mandelbrot, triad};
use crate::sketch::{Sketch, break_with};

fn floats(count: u64) -> Data {
    Data::new(Scalar::F32, (0..count).map(|number| (number as f32 / 7.0).to_bits().into()))
}

#[track_caller]
fn check_each_cpu(kernel: &Kernel, launches: &[([u64; 3], Vec<Data>)]) {
    for target in cpus() {
        let loaded = load(kernel, &target, Widening::Always);
        for (range, buffers) in launches {
            check(kernel, &loaded, *range, buffers, &format!("{range:?} on {target}"));
        }
    }
}

#[test]
fn heads_and_tails_of_any_length_are_exact() {
    let counts = (1..70).chain(1020..1040).chain([2111]);
    let bytes = |count| Data::new(Scalar::I8, 0..u128::from(count));
    let launches =
        |data: &dyn Fn(u64) -> Data| Vec::from_iter(counts.clone().map(|count| ([1, 1, count], vec![data(count); 3])));
    check_each_cpu(&triad(Scalar::F32), &launches(&floats));
    check_each_cpu(&triad(Scalar::I8), &launches(&bytes));
}

#[test]
fn a_bad_index_in_any_lane_is_reported_as_its_own() {
    let launches = (0..140).map(|length| ([1, 1, 140], vec![floats(140), floats(length), floats(140)]));
    check_each_cpu(&triad(Scalar::F32), &Vec::from_iter(launches));
    // After a loop the items cannot start over in the masked copy.
    check_each_cpu(&all_pairs(), &Vec::from_iter((0..70).map(|length| ([1, 1, 70], vec![floats(70), floats(length)]))));
}

#[test]
fn loops_with_several_vectors_in_flight_are_exact() {
    check_each_cpu(&all_pairs(), &[([1, 1, 83], vec![floats(83); 2])]);
    check_each_cpu(&mandelbrot(), &[([1, 3, 777], vec![Data::new(Scalar::I32, vec![0; 3 * 1024])])]);
}

#[test]
fn fields_of_structs_are_exact_up_to_both_ends_of_a_buffer() {
    let launches = [1, 31, 32, 64, 100, 1024].map(|count| ([1, 1, count], vec![floats(3 * count); 2]));
    check_each_cpu(&cross_products(), &launches);
}

#[test]
fn a_launch_that_streams_past_the_caches_writes_every_element() {
    const COUNT: u64 = (2 << 20) + 3;
    let data = |byte| Data { element: Scalar::I64, bytes: vec![byte; 8 * COUNT as usize] };
    for target in cpus() {
        let mut buffers = [data(3), data(0), data(9)];
        assert!(run(&load(&triad(Scalar::I64), &target, Widening::WherePays), [1, 1, COUNT], &mut buffers).is_none());
        assert!(buffers[2] == buffers[0], "{target}");
    }
}

#[test]
fn rows_and_columns_from_a_flat_index_are_exact() {
    let mut s = Sketch::new(1);
    let (a, widths, out, i) =
        (s.slice(Scalar::F32, false), s.slice(Scalar::I64, false), s.slice(Scalar::F32, true), s.id(0));
    let [width, start] = [0, 1].map(|index| {
        let index = s.index(index);
        s.read(widths, index)
    });
    let flat = s.binary(Binary::Add, i, start);
    let (row, column) = (s.binary(Binary::UnsignedDiv, flat, width), s.binary(Binary::UnsignedRem, flat, width));
    let (element, flat) = (s.read(a, column), s.cast(Cast::UnsignedToFloat, flat, Scalar::F32));
    let row = s.cast(Cast::SignedToFloat, row, Scalar::F32);
    let value = s.define(Op::MulAdd(element, row, flat), Scalar::F32);
    s.write(out, i, value);
    let cases = [1, 7, 64, 100]
        .into_iter()
        .flat_map(|width| [0, (1 << 31) - 90, u128::from(u64::MAX) - 90].map(|start| [width, start]));
    let launches = cases.map(|case| ([1, 1, 300], vec![floats(100), Data::new(Scalar::I64, case), floats(300)]));
    check_each_cpu(&s.finish(), &Vec::from_iter(launches));
}

#[test]
fn prints_fill_the_log_and_count_what_does_not_fit() {
    let mut s = Sketch::new(1);
    let i = s.id(0);
    let is_late = s.test(Compare::NotEqual, i, 0);
    s.when(is_late, |s, label| {
        let (_, report) = (s.report(&[]), s.report(&[i]));
        s.push(Op::Print(report), Default::default());
        break_with(label, &[])
    });
    let (kernel, mut log) = (s.finish(), [0, 5, 0, 0, 0, 0, 0]);
    run_logging(&load(&kernel, &Target::host().unwrap(), Widening::Always), [1, 1, 4], &mut [], &mut log);
    assert_eq!(log, [6, 5, 1 << 32 | 2, 1, 1 << 32 | 2, 2, 0]);
    gpus().for_each(|target| assert!(generate(&kernel, &target).is_ok()));
}

/// Fills a private array and reads one element back.
fn with_private_array(size: u64) -> Kernel {
    let mut s = Sketch::new(1);
    let array = s.new_memory(Space::Private { element: Scalar::I64, count: size as u32 / 8 }, 8);
    let (out, i, count) = (s.slice(Scalar::I64, true), s.id(0), s.index(size / 8));
    for_loop(&mut s, count, &[], |s, index, _| {
        let (offset, value) = (s.with(Binary::Mul, index, 8), s.binary(Binary::Mul, index, i));
        s.store(array, offset, value);
        vec![]
    });
    let offset = s.with(Binary::Mul, i, 8);
    let value = s.load(array, offset, Scalar::I64);
    s.write(out, i, value);
    s.finish()
}

#[test]
fn private_arrays_work_up_to_the_limit_and_are_refused_past_it() {
    let largest = with_private_array(MAX_PRIVATE_SIZE);
    check_each_cpu(&largest, &[([1, 1, 5], vec![Data::new(Scalar::I64, [0; 5])])]);
    gpus().for_each(|target| assert!(generate(&largest, &target).is_ok()));
    let error = generate(&with_private_array(MAX_PRIVATE_SIZE + 8), &Target::host().unwrap()).unwrap_err();
    assert!(error.to_string().contains("take 65544 bytes for each item, and the limit is 65536"), "{error}");
}

#[test]
fn what_a_target_cannot_take_is_an_error() {
    let mut kernel = triad(Scalar::F32);
    let error = generate(&kernel, &Target::amd("gfx9999")).unwrap_err();
    assert!(matches!(error, GenerateError::UnknownArchitecture { .. }), "{error}");
    kernel.arguments_size = 5000;
    gpus()
        .for_each(|target| assert!(matches!(generate(&kernel, &target), Err(GenerateError::ArgumentsTooLarge(5000)))));
    assert!(generate(&kernel, &Target::host().unwrap()).is_ok());
}
