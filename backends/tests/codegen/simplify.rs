//! What simplification makes of the shapes that lowering leaves.

use falx_compiler::ir::{Binary, Compare, Exit, Op, Scalar, Space, Value};
use falx_compiler::passes::simplify;

use crate::samples::for_loop;
use crate::sketch::{Sketch, Slice, break_with, continue_with};

/// Builds a kernel of a buffer and the item, and compares its simplified body with `expected`.
#[track_caller]
fn check(build: impl FnOnce(&mut Sketch, Slice, Value), expected: &str) {
    let mut s = Sketch::new(1);
    let (slice, i) = (s.slice(Scalar::I64, true), s.id(0));
    build(&mut s, slice, i);
    let kernel = simplify(s.finish());
    kernel.verify().unwrap();
    let text = kernel.to_string();
    let body: Vec<_> = text.lines().skip(1).map(str::trim).filter(|line| !line.starts_with('m')).collect();
    let expected: Vec<_> = expected.trim().lines().map(str::trim).chain(["}"]).collect();
    assert!(body == expected, "{text}");
}

/// An effect that keeps a value alive.
fn keep(s: &mut Sketch, slice: Slice, value: Value) {
    let start = s.index(0);
    s.store(slice.memory, start, value);
}

#[test]
fn a_for_loop_becomes_a_counted_loop_with_no_bounds_check() {
    let build = |s: &mut Sketch, slice, i| {
        let length = s.length(slice);
        let results = for_loop(s, length, &[i, i], |s, index, state| {
            let element = s.read(slice, index);
            vec![s.binary(Binary::Add, state[0], element), s.binary(Binary::Mul, state[1], element)]
        });
        keep(s, slice, results[0]);
    };
    let expected = "
        v0: i64 = load m0[8_i64]
        v1: i64 = global_id 0
        v2: i64 = loop '0(v3: i64 = 0_i64, v4: i64 = v1) {
          v5: bool = unsigned_less v3, v0
          v6: i64 = add v3, 1_i64
          if '1 v5 {
            v7: i64 = mul v3, 8_i64
            v8: i64 = load m1[v7]
            v9: i64 = add v4, v8
            continue '0(v6, v9)
          } else {
            break '1()
          }
          break '0(v4)
        }
        store m1[0_i64], v2
        return";
    check(build, expected);
}

#[test]
fn a_short_loop_over_a_table_is_unrolled() {
    let build = |s: &mut Sketch, slice, i| {
        let table = s.new_memory(Space::Constant([3_u64, 5, 7].map(u64::to_le_bytes).concat()), 8);
        let count = s.index(3);
        let results = for_loop(s, count, &[i], |s, index, state| {
            let offset = s.with(Binary::Mul, index, 8);
            let entry = s.load(table, offset, Scalar::I64);
            vec![s.binary(Binary::UnsignedShr, state[0], entry)]
        });
        keep(s, slice, results[0]);
    };
    let expected = "
        v0: i64 = global_id 0
        v1: i64 = unsigned_shr v0, 3_i64
        v2: i64 = unsigned_shr v1, 5_i64
        v3: i64 = unsigned_shr v2, 7_i64
        store m0[0_i64], v3
        return";
    check(build, expected);
}

#[test]
fn the_none_of_an_inlined_call_goes_straight_to_the_exit() {
    let build = |s: &mut Sketch, slice: Slice, i| {
        let (none, some) = (s.index(0), s.index(1));
        let option = s.block(&[Scalar::I64; 2], |s, call| {
            let is_far = s.test(Compare::UnsignedLess, i, 9);
            s.when(is_far, |_, _| break_with(call, &[none, none]));
            break_with(call, &[some, s.load(slice.memory, i, Scalar::I64)])
        });
        let is_none = s.compare(Compare::Equal, option[0], none);
        s.when(is_none, |_, _| Exit::Return);
        keep(s, slice, option[1]);
    };
    let expected = "
        v0: i64 = global_id 0
        v1: bool = unsigned_less v0, 9_i64
        if '0 v1 {
          return
        } else {
          break '0()
        }
        v2: i64 = load m0[v0]
        store m0[0_i64], v2
        return";
    check(build, expected);
}

#[test]
fn branches_on_one_tag_merge() {
    let build = |s: &mut Sketch, slice: Slice, i| {
        let is_low = s.test(Compare::UnsignedLess, i, 9);
        let variant = s.branch(is_low, &[Scalar::I64; 2], |s, label, truth| {
            let offset = s.index(if truth { 8 } else { 16 });
            break_with(label, &[s.index(truth.into()), s.load(slice.memory, offset, Scalar::I64)])
        });
        let is_second = s.test(Compare::NotEqual, variant[0], 1);
        s.branch(is_second, &[], |s, label, truth| {
            let value = s.with(if truth { Binary::Add } else { Binary::Mul }, variant[1], 5);
            keep(s, slice, value);
            break_with(label, &[])
        });
    };
    let expected = "
        v0: i64 = global_id 0
        v1: bool = unsigned_less v0, 9_i64
        if '0 v1 {
          v2: i64 = load m0[8_i64]
          v3: i64 = mul v2, 5_i64
          store m0[0_i64], v3
          break '0()
        } else {
          v4: i64 = load m0[16_i64]
          v5: i64 = add v4, 5_i64
          store m0[0_i64], v5
          break '0()
        }
        return";
    check(build, expected);
}

#[test]
fn a_cheap_early_return_becomes_a_select() {
    let build = |s: &mut Sketch, slice, i| {
        let result = s.block(&[Scalar::I64], |s, call| {
            let is_zero = s.test(Compare::Equal, i, 0);
            s.when(is_zero, |s, _| break_with(call, &[s.index(7)]));
            break_with(call, &[s.with(Binary::Sub, i, 1)])
        });
        keep(s, slice, result[0]);
    };
    let expected = "
        v0: i64 = global_id 0
        v1: bool = equal v0, 0_i64
        v2: i64 = add v0, -1_i64
        v3: i64 = select v1, 7_i64, v2
        store m0[0_i64], v3
        return";
    check(build, expected);
}

#[test]
fn a_division_stays_behind_its_test_and_a_panic_becomes_an_assert() {
    let build = |s: &mut Sketch, slice, i| {
        let (length, is_zero) = (s.length(slice), s.test(Compare::Equal, i, 0));
        let quotient = s.branch(is_zero, &[Scalar::I64], |s, label, is_zero| {
            break_with(label, &[if is_zero { i } else { s.binary(Binary::UnsignedDiv, length, i) }])
        });
        let is_large = s.compare(Compare::UnsignedLessOrEqual, length, quotient[0]);
        s.when(is_large, |s, _| Exit::Panic(s.report(&[i])));
        s.write(slice, quotient[0], i);
    };
    let expected = "
        v0: i64 = load m0[8_i64]
        v1: i64 = global_id 0
        v2: bool = equal v1, 0_i64
        v3: i64 = if '0 v2 {
          break '0(v1)
        } else {
          v4: i64 = unsigned_div v0, v1
          break '0(v4)
        }
        v5: bool = unsigned_less v3, v0
        assert v5, site0(v1)
        v6: i64 = mul v3, 8_i64
        store m1[v6], v1
        return";
    check(build, expected);
}

#[test]
fn a_loop_that_may_not_end_stays_and_a_racing_load_is_not_reused() {
    let build = |s: &mut Sketch, slice: Slice, i| {
        let first = s.load(slice.memory, i, Scalar::I64);
        s.repeat(&[i], &[], |s, label, unused| {
            let again = s.load(slice.memory, i, Scalar::I64);
            let is_same = s.compare(Compare::Equal, first, again);
            s.when(is_same, |s, _| continue_with(label, &[s.with(Binary::Add, unused[0], 1)]));
            break_with(label, &[])
        });
    };
    let expected = "
        v0: i64 = global_id 0
        v1: i64 = load m0[v0]
        loop '0() {
          v2: i64 = load m0[v0]
          v3: bool = equal v1, v2
          if '1 v3 {
            continue '0()
          } else {
            break '1()
          }
          break '0()
        }
        return";
    check(build, expected);
}

#[test]
fn a_long_kernel_of_deep_nests_loses_all_its_unchanged_parameters() {
    fn nest(s: &mut Sketch, slice: Slice, depth: u32, unchanged: Value) -> Value {
        let length = s.length(slice);
        for_loop(s, length, &[unchanged], |s, index, state| {
            s.write(slice, index, state[0]);
            vec![if depth > 1 { nest(s, slice, depth - 1, state[0]) } else { state[0] }]
        })[0]
    }
    let simplified = || {
        let mut s = Sketch::new(1);
        let (slice, i) = (s.slice(Scalar::I64, true), s.id(0));
        (0..40).fold(i, |value, _| nest(&mut s, slice, 200, value));
        assert!(s.kernel.instructions().count() >= 100_000);
        simplify(s.finish())
    };
    let kernel = std::thread::Builder::new().stack_size(64 << 20).spawn(simplified).unwrap().join().unwrap();
    let carried = kernel.instructions().filter_map(|it| match &it.op {
        Op::Loop { initial, .. } => Some((initial.len(), it.results.len())),
        _ => None,
    });
    assert!(carried.eq([(1, 0); 8_000]));
}
