//! The passes that keep bounds checks out of a GPU's way.

use falx_backends::{Generator, Stage, Widening};
use falx_compiler::ir::{Binary, Compare, Kernel, Op, Scalar, Scope};
use falx_compiler::passes::{hoist_checks, simplify};

use crate::assembly::H100;
use crate::interpret::interpret;
use crate::launch::{Data, cpus, load, run};
use crate::sketch::{Sketch, break_with, continue_with};

/// Sums `a[slope * j + i]` for `j` from `first` below `limit` in steps, with those three numbers from a buffer.
fn strided_sum(step: u128, has_barrier: bool) -> Kernel {
    let mut s = if has_barrier { Sketch::new(1).in_groups([1, 1, 4], 16) } else { Sketch::new(1) };
    let (a, numbers, out, i) =
        (s.slice(Scalar::I64, false), s.slice(Scalar::I64, false), s.slice(Scalar::I64, true), s.id(0));
    let [first, limit, slope] = [0, 1, 2].map(|index| s.index(index)).map(|index| s.read(numbers, index));
    let zero = s.index(0);
    let sum = s.repeat(&[first, zero], &[Scalar::I64], |s, label, state| {
        let is_done = s.compare(Compare::UnsignedLessOrEqual, limit, state[0]);
        s.when(is_done, |_, _| break_with(label, &state[1..]));
        let scaled = s.binary(Binary::Mul, slope, state[0]);
        let index = s.binary(Binary::Add, scaled, i);
        let term = s.read(a, index);
        if has_barrier {
            s.barrier(Scope::Group);
        }
        continue_with(label, &[s.with(Binary::Add, state[0], step), s.binary(Binary::Add, state[1], term)])
    });
    s.write(out, i, sum[0]);
    s.finish()
}

#[test]
fn a_loop_without_its_checks_runs_only_where_all_would_pass() {
    const MAX: u128 = u64::MAX as u128;
    for step in [1, 3] {
        let (kernel, hoisted) = (strided_sum(step, false), hoist_checks(simplify(strided_sum(step, false))).0);
        let checks = |body| hoisted.instructions_in(body).filter(|it| matches!(it.op, Op::Assert { .. })).count();
        let loops = hoisted.instructions().filter(|it| matches!(it.op, Op::Loop { .. }));
        let mut checks: Vec<_> = loops.map(|it| checks(it.op.regions()[0])).collect();
        checks.sort_unstable();
        assert_eq!(checks, [0, 1]);
        let bounds = [(0, 0), (5, 2), (0, 3), (0, 7), (2, 8), (0, 10), (1, 11), (MAX - 2, MAX)];
        for ((first, limit), slope) in
            bounds.into_iter().flat_map(|it| [0, 1, 2, 1 << 63, MAX].map(|slope| (it, slope)))
        {
            let buffers = [
                Data::new(Scalar::I64, 1..11),
                Data::new(Scalar::I64, [first, limit, slope]),
                Data::new(Scalar::I64, [0; 4]),
            ];
            // A counter that wraps would never stop with no index to fail.
            if first < MAX - 2 || slope != 0 && slope != 1 << 63 {
                let [before, after] = [&kernel, &hoisted].map(|kernel| {
                    let mut buffers = buffers.clone();
                    (interpret(kernel, [1, 1, 4], &mut buffers), buffers)
                });
                assert_eq!(before, after, "{first}..{limit} by {step}, times {slope}");
            }
        }
    }
}

/// The buffer ends at an unmapped page, so a load for a round past the last would fault.
#[test]
fn a_loop_with_a_barrier_loads_a_round_ahead_and_no_further() {
    let (kernel, target) = (strided_sum(3, true), cpus().next().unwrap());
    let hoisted = hoist_checks(simplify(kernel.clone())).0;
    let most_parameters = hoisted.reachable_regions().map(|region| hoisted.regions[region].parameters.len()).max();
    assert_eq!(most_parameters, Some(3), "{hoisted}");
    let codes = [&kernel, &hoisted].map(|kernel| load(kernel, &target, Widening::Never));
    for (first, limit) in [(0, 0), (20, 9), (0, 1), (0, 7), (0, 9), (0, 10), (1, 9)] {
        let [before, after] = codes.each_ref().map(|code| {
            let mut buffers = [
                Data::new(Scalar::I64, 1..11),
                Data::new(Scalar::I64, [first, limit, 1]),
                Data::new(Scalar::I64, [0; 4]),
            ];
            (run(code, [1, 1, 4], &mut buffers).map(|record| (record.item, record.words[0])), buffers)
        });
        assert_eq!(before, after, "{first}..{limit}");
    }
}

#[test]
fn a_gpu_checks_all_indices_and_then_starts_all_loads() {
    let mut s = Sketch::new(1);
    let (a, out, i) = (s.slice(Scalar::I32, false), s.slice(Scalar::I32, true), s.id(0));
    let product = (1..4).fold(s.constant(Scalar::I32, 3), |product, shift| {
        let index = s.with(Binary::Add, i, shift);
        let factor = s.read(a, index);
        s.binary(Binary::Mul, product, factor)
    });
    s.write(out, i, product);
    let text = Generator::new(&H100).text(&s.finish(), Stage::Widened).unwrap();
    assert!(
        text.rfind("assert") < text.find("i32 = load") && text.rfind("i32 = load") < text.find("i32 = mul"),
        "{text}"
    );
}
