//! Every function stays within its bound, on special values and on samples.

use crate::functions::{FUNCTIONS, Precision};
use crate::samples::Samples;

const PRECISIONS: [Precision; 2] = [Precision::Single, Precision::Double];

fn assert_within_bounds(precision: Precision, x: f64, y: f64) {
    for function in FUNCTIONS {
        let (actual, expected) = (precision.call(function, x, y), (function.reference)(x, y));
        let error = precision.error(actual, expected, 0.0);
        let bound = if function.name == "rem" { 0.0 } else { precision.bound() };
        let arguments = &[x, y][..function.arity];
        assert!(error <= bound, "{precision:?} {} of {arguments:?} is {actual:?}, not {expected:?}", function.name);
    }
}

#[test]
fn special_values() {
    for precision in PRECISIONS {
        let (epsilon, normal) = (precision.epsilon(), precision.min_positive());
        let subnormals = [0.0, normal * epsilon, normal * (1.0 - epsilon), normal];
        let small = [epsilon, 0.5, 1.0 - epsilon / 2.0, 1.0, 1.0 + epsilon, 1.5, 2.0, 3.0];
        let last_odd = 2.0 / epsilon - 1.0;
        let large = [last_odd / 2.0, last_odd, last_odd + 1.0, (4.0 - 2.0 * epsilon) / normal, f64::INFINITY, f64::NAN];
        let values: Vec<f64> = [&subnormals[..], &small, &large].concat().into_iter().flat_map(|x| [x, -x]).collect();
        for &x in &values {
            for &y in &values {
                assert_within_bounds(precision, x, y);
            }
        }
    }
}

#[test]
fn seeded_samples() {
    for precision in PRECISIONS {
        for (x, y) in Samples::new(precision, 1).take(100_000) {
            assert_within_bounds(precision, x, y);
        }
    }
}

#[test]
fn thresholds_of_overflow_and_underflow() {
    for precision in PRECISIONS {
        let (epsilon, least) = (precision.epsilon(), precision.min_positive().log2());
        let exponents = [2.0 - least, 3.0 - least, least, least + epsilon.log2(), least + epsilon.log2() - 1.0];
        for threshold in exponents.into_iter().flat_map(|it| [it, it * std::f64::consts::LN_2]) {
            for step in -50..=50 {
                let x = precision.round(threshold * (1.0 + f64::from(step) * epsilon / 2.0));
                assert_within_bounds(precision, x, 2.0);
                assert_within_bounds(precision, 2.0, x);
            }
        }
    }
}

/// The floats nearest to a multiple of π/2 lose about 30 and 61 bits in the reduction.
#[test]
fn angles_next_to_a_right_angle() {
    assert_within_bounds(Precision::Single, 16_367_173.0 * 2f64.powi(72), 1.0);
    let hardest = 6_381_956_970_095_103.0 * 2f64.powi(797);
    // From mpmath, since not every platform's `cos` gets this right.
    let error = Precision::Double.error(falx::math::f64::cos(hardest), -4.687_165_924_254_628e-19, 0.0);
    assert!(error <= Precision::Double.bound(), "{error} ULP");
}

#[test]
fn error_is_measured_in_the_last_place_of_the_true_value() {
    assert_eq!(Precision::Single.error(1.0, 1.0 - 2f64.powi(-25), 0.0), 0.5);
    assert_eq!(Precision::Double.error(1.0, 1.0, -2f64.powi(-55)), 0.25);
    assert_eq!(Precision::Single.error(0.0, 2f64.powi(-148), 0.0), 2.0);
    for (actual, expected) in [(0.0, -0.0), (f64::NAN, 1.0), (1.0, f64::NAN), (f32::MAX.into(), 1e39)] {
        assert_eq!(Precision::Single.error(actual, expected, 0.0), f64::INFINITY);
    }
}
