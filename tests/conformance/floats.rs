//! The operators and exact methods of floats, and the options that relax them.

use falx::prelude::*;
use falx::{DeviceKind, Float};

use crate::edges::{floats, random_words};
use crate::harness::{agrees, each_agrees, pairs, queue};

macro_rules! tests {
    ($($module:ident $ty:ident)*) => {$(
        mod $module {
            use super::*;

            #[test]
            fn exact_operations_match_on_edge_values() {
                each_agrees!(for (a, b): ($ty, $ty), in pairs(floats!($ty), floats!($ty));
                    [a + b, a - b, a * b, a / b, -a], a % b,
                    { let mut x = a; x += b; x *= a; x -= &b; x /= b; x %= 3.0; x },
                    ([a == b, a != b, a < b, a <= b, a > b, a >= b], a.partial_cmp(&b), a.total_cmp(&b)),
                    // Rust leaves open which zero these pick.
                    [a.min(b) + 0.0, a.max(b) + 0.0],
                    a.clamp(b, 100.0),
                    [a.abs(), a.signum(), a.copysign(b), a.recip(), a.sqrt(), a.to_degrees(), a.to_radians()],
                    [a.floor(), a.ceil(), a.trunc(), a.round(), a.round_ties_even(), a.fract()],
                    [a.mul_add(b, 0.1), a.mul_add(b, -(a * b))],
                    [a.div_euclid(b), a.rem_euclid(b)],
                    [a.next_up(), a.next_down(), a.midpoint(b)],
                    [a.powi(0), a.powi(1), a.powi(2), a.powi(-1), (2.0 as $ty).powi(b as i32 % 100)],
                    [a.is_nan(), a.is_finite(), a.is_infinite(), a.is_normal(), a.is_subnormal()],
                    (a.is_sign_negative(), a.is_sign_positive(), a.to_bits(), $ty::from_bits(a.to_bits() >> 1)),
                    [a.to_le_bytes(), a.to_be_bytes(), a.to_ne_bytes()],
                    [$ty::from_le_bytes(a.to_be_bytes()), $ty::from_be_bytes(a.to_be_bytes()), $ty::from_ne_bytes(a.to_le_bytes())],
                    ([a, b].iter().sum::<$ty>(), [a, b].into_iter().product::<$ty>(), [a][..0].iter().sum::<$ty>()),
                );
            }

            #[test]
            fn division_roots_and_unfused_products_have_the_hosts_bits() {
                #[device]
                fn run([a, b, c]: [$ty; 3]) -> [$ty; 3] {
                    [a / b, a.abs().sqrt(), a * b + c]
                }
                // A third of the triples are of any size, a third are subnormal, and a third are near 1 and so cancel.
                let sizes: [fn(u64) -> $ty; 3] = [
                    |word| $ty::from_bits(word as _),
                    |word| $ty::from_bits((word >> (65 - $ty::MANTISSA_DIGITS)) as _),
                    |word| word as i64 as $ty / i64::MAX as $ty,
                ];
                let words: Vec<_> = random_words(1_000_002).collect();
                let triples = words.windows(3).enumerate().map(|(n, it)| [it[0], it[1], it[2]].map(sizes[n % 3]));
                agrees!(run, triples);
            }
        }
    )*};
}
tests!(single f32 double f64);

#[test]
fn generic_code_runs_in_either_precision() {
    #[device]
    fn horner<T: Float>(x: T) -> [T; 3] {
        let terms = [1.5, -0.25, 3.0].map(T::from_f64);
        let value = terms.iter().fold(T::ZERO, |sum, &term| sum.mul_add(x, term));
        [value.abs().sqrt() / T::PI, -x.max(T::EPSILON), T::from(0.1) + T::from_usize(3) * x.floor()]
    }
    #[kernel]
    fn evaluate<T: Float>(i: usize, inputs: &[T], outputs: &mut [[T; 3]]) {
        outputs[i] = horner(inputs[i]);
    }
    fn check<T: Float>() {
        let inputs: Vec<_> = (0..50).map(|n| T::from_f64(f64::from(n) / 7.0 - 3.0)).collect();
        let mut outputs = Buffer::zeroed(50);
        queue().parallel_for(50, evaluate(&Buffer::from(inputs.clone()), &mut outputs)).unwrap();
        assert_eq!(outputs.to_vec().unwrap(), inputs.into_iter().map(horner).collect::<Vec<_>>());
    }
    check::<f32>();
    check::<f64>();
}

#[test]
fn contraction_fuses_the_products_that_the_source_adds() {
    #[kernel(fp = contract)]
    fn fused(i: usize, inputs: &[f32], outputs: &mut [[f32; 5]]) {
        let (a, b, c) = (inputs[i], inputs[i + 1], inputs[i + 2]);
        let (product, mut total) = (a * b, c);
        total += a * b;
        outputs[i] = [a * b + c, c - a * b, a * b - c, total, product + c];
    }
    let inputs: Vec<_> = random_words(1002).map(|word| f32::from(word as i16) / 777.0).collect();
    let mut outputs = Buffer::zeroed(1000);
    queue().parallel_for(1000, fused(&Buffer::from(inputs.clone()), &mut outputs)).unwrap();
    let expected = inputs
        .array_windows()
        .map(|&[a, b, c]| [a.mul_add(b, c), (-a).mul_add(b, c), a.mul_add(b, -c), a.mul_add(b, c), a * b + c]);
    let expected: Vec<_> = expected.collect();
    assert!(expected.iter().any(|row| row[0] != row[4]), "the inputs must tell the two apart");
    assert_eq!(outputs.to_vec().unwrap(), expected);
}

#[test]
fn fast_math_is_close_and_leaves_f64_functions_accurate() {
    #[device]
    fn functions<T: Float>(x: T) -> [T; 11] {
        let (sin, cos) = x.sin_cos();
        [
            x.exp(),
            x.exp2(),
            x.ln(),
            x.log2(),
            x.log10(),
            x.sin(),
            x.cos(),
            sin * cos,
            (x / T::PI).tan(),
            x.sqrt(),
            x.recip(),
        ]
    }
    #[kernel(fp = fast)]
    fn fast<T: Float>(i: usize, inputs: &[T], outputs: &mut [[T; 11]]) {
        outputs[i] = functions(inputs[i]);
    }
    fn check<T: Float>(tolerance: f64) {
        let inputs: Vec<_> = (1..=300).map(|n| T::from_f64(f64::from(n) / 100.0)).collect();
        let mut outputs = Buffer::zeroed(300);
        queue().parallel_for(300, fast(&Buffer::from(inputs.clone()), &mut outputs)).unwrap();
        for (x, found) in inputs.into_iter().zip(outputs.to_vec().unwrap()) {
            for (index, (found, exact)) in found.into_iter().zip(functions(x.to_f64())).enumerate() {
                let error = (found.to_f64() - exact).abs() / exact.abs().max(1.0);
                assert!(error <= tolerance, "function {index} of {x} is {found}, not {exact}");
            }
        }
    }
    check::<f32>(if queue().device().kind() == DeviceKind::Cpu { 1e-6 } else { 1e-5 });
    check::<f64>(2e-15);
}
