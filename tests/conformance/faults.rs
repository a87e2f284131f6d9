//! Kinds of fault that users of other kernel tools have met in the language and its scalars.

use falx::prelude::*;

use crate::harness::{gives, queue};

#[test]
fn or_does_not_evaluate_its_right_side() {
    #[kernel]
    fn run_starts(i: usize, a: &[u32], starts: &mut [u8]) {
        starts[i] = u8::from(i == 0 || a[i] != a[i - 1]);
    }
    let mut starts = Buffer::zeroed(3);
    queue().parallel_for(3, run_starts(&Buffer::from(vec![5, 5, 7]), &mut starts)).unwrap();
    assert_eq!(starts.to_vec().unwrap(), [1, 0, 1]);

    #[device]
    fn starts_run(i: usize) -> bool {
        let a = [5, 5, 7];
        i == 0 || a[i] != a[i - 1]
    }
    gives!(starts_run, usize: 0 => Ok(true), 1 => Ok(false), 2 => Ok(true));
}

#[test]
fn arms_may_be_bare_literals() {
    macro_rules! choose {
        ($($one:literal $two:literal $three:literal: $($ty:ident)*;)*) => {
            #[device]
            fn choose(n: u8) -> [(u8, u8); 14] {
                [$($({
                    let by_if: $ty = if n == 0 { $one } else if n == 1 { $two } else { $three };
                    let by_match: $ty = match n { 0 => $one, 1 => $two, _ => $three };
                    (by_if as u8, by_match as u8)
                },)*)*]
            }
        };
    }
    choose! { 1 2 3: u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize; 1.5 2.5 3.5: f32 f64; }
    gives!(choose, u8: 0 => Ok([(1, 1), .., (1, 1)]), 1 => Ok([(2, 2), .., (2, 2)]), 9 => Ok([(3, 3), .., (3, 3)]));
}

#[test]
fn return_leaves_only_the_helper() {
    #[device]
    fn first_factor(n: u32, calls: &mut u32) -> u32 {
        *calls += 1;
        for factor in 2..n {
            if n.is_multiple_of(factor) {
                return factor;
            }
        }
        n
    }
    #[device]
    fn run(end: u32) -> (u32, u32) {
        let (mut total, mut calls) = (0, 0);
        for n in 2..end {
            first_factor(n + 1, &mut calls);
            total += first_factor(n, &mut calls);
        }
        (total, calls)
    }
    gives!(run, u32: 2 => Ok((0, 0)), 10 => Ok((26, 16)));
}

#[test]
fn ranges_end_at_their_types_limit() {
    #[device]
    fn rounds((start, end, step): (u8, u8, usize)) -> (u32, usize) {
        let mut rounds = 0;
        for _ in start..=end {
            rounds += 1;
        }
        (rounds, (start..end).step_by(step).count())
    }
    gives!(rounds, (u8, u8, usize): (250, 255, 2) => Ok((6, 3)), (9, 3, 1) => Ok((0, 0)), (0, 9, 0) => Err(_));
}

#[test]
fn division_truncates_and_panics() {
    #[device]
    fn divide((a, b): (i32, i32)) -> [i32; 4] {
        [a / b, a % b, a.div_euclid(b), a.rem_euclid(b)]
    }
    gives!(divide, (i32, i32): (-7, 2) => Ok([-3, -1, -4, 1]), (1, 0) => Err(_), (i32::MIN, -1) => Err(_));
}

#[test]
fn shifts_keep_the_sign_and_follow_the_profile() {
    #[device]
    fn shift((a, n): (i32, u32)) -> [i32; 2] {
        [a >> n, a << n]
    }
    #[cfg(debug_assertions)]
    gives!(shift, (i32, u32): (-8, 1) => Ok([-4, -16]), (-8, 32) => Err(_), (-8, 33) => Err(_));
    #[cfg(not(debug_assertions))]
    gives!(shift, (i32, u32): (-8, 1) => Ok([-4, -16]), (-8, 32) => Ok([-8, -8]), (-8, 33) => Ok([-4, -16]));
}

#[test]
fn float_casts_saturate() {
    #[device]
    fn byte(x: f32) -> u8 {
        x as u8
    }
    gives!(byte, f32: -1.5 => Ok(0), 300.0 => Ok(255), f32::NAN => Ok(0), f32::INFINITY => Ok(255));
}

#[test]
fn min_and_max_ignore_nan() {
    #[device]
    fn extremes((a, b): (f32, f32)) -> ([f32; 2], [f64; 2]) {
        ([a.min(b), a.max(b)], [f64::min(a.into(), b.into()), f64::max(a.into(), b.into())])
    }
    gives!(extremes, (f32, f32):
        (2.0, f32::NAN) => Ok(([2.0, 2.0], [2.0, 2.0])),
        (f32::NAN, 2.0) => Ok(([2.0, 2.0], [2.0, 2.0])),
    );
}

#[test]
fn constants_round_as_loaded_values_do() {
    #[device]
    fn bits((a, b, c): (f32, f32, f32)) -> [u32; 3] {
        [a / b, a.sqrt(), a * b + c].map(f32::to_bits)
    }
    // Fusing would leave a rest in the first case, and flushing to zero would empty the second.
    const NEAR_ONE: f32 = 1.0 + f32::EPSILON;
    const SUBNORMAL: f32 = f32::from_bits(8);
    gives!(bits, (f32, f32, f32):
        (NEAR_ONE, NEAR_ONE, -NEAR_ONE * NEAR_ONE) => Ok([0x3f80_0000, 0x3f80_0000, 0]),
        (SUBNORMAL, 4.0, SUBNORMAL) => Ok([2, 0x1b00_0000, 40]),
    );
}
