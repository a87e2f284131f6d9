//! num-complex's `Complex`.

#![allow(clippy::op_ref, reason = "the forms on references are under test")]

use falx::prelude::*;
use num_complex::{Complex, Complex32, Complex64};

use crate::harness::{each_agrees, pairs, queue};

fn grid<T: Copy>(parts: &[T]) -> Vec<Complex<T>> {
    pairs(parts.to_vec(), parts.to_vec()).into_iter().map(|(re, im)| Complex { re, im }).collect()
}

macro_rules! arithmetic {
    ($($name:ident $ty:ident $parts:expr;)*) => {$(
        #[test]
        fn $name() {
            let values = grid::<$ty>(&$parts);
            each_agrees!(for (a, b): (Complex<$ty>, Complex<$ty>), in pairs(values.clone(), values);
                [a + b, a - b, a * b, -a, &a + b, a - &b, &a * &b, -&b],
                [a + b.re, a - b.re, a * b.re, &a * &b.im, b.re + a, b.re - a, b.re * a, &b.im * &a],
                [a / b, a % b],
                [a / b.re, a % b.re, a.unscale(b.re)],
                [b.re / a, b.re % a, a.inv()],
                { let mut z = a; z += b; z *= &b; z -= a.re; z *= b.im; z += &a.im; z -= a; z },
                { let mut z = a; z /= b; z /= b.re; z %= b; z %= &b.re; z },
                (a == b, a != b, a.norm_sqr(), a.l1_norm()),
                [a.conj(), a.scale(b.im), Complex::new(a.im, b.re), Complex::i(), Complex::I, a.re.into(), Complex::default()],
                [0, 1, 2, 5, 6].map(|n| a.powu(n)),
                [-3, 0, 3].map(|n| a.powi(n)),
                ([a, b].iter().sum::<Complex<$ty>>(), [a, b].into_iter().product::<Complex<$ty>>()),
            );
        }
    )*};
}
arithmetic! {
    arithmetic_on_f32_has_the_crates_bits f32 [0.0, -0.0, 0.1, -7.3, 1e30, f32::INFINITY, f32::NAN];
    arithmetic_on_f64_has_the_crates_bits f64 [0.0, -0.0, 0.1, -7.3, 1e-200, f64::NEG_INFINITY];
    arithmetic_on_integers_matches_the_crate i32 [0, 1, -3, 8];
}

#[test]
fn elementary_functions_are_close_and_their_special_values_exact() {
    #[device]
    fn functions(z: Complex64) -> [Complex64; 19] {
        let (radius, angle) = z.to_polar();
        let classes = [z.is_nan(), z.is_finite(), z.is_infinite(), z.is_normal()];
        let class = classes.iter().fold(0.0, |bits, &it| 2.0 * bits + f64::from(it));
        let (polar, exponent) = (Complex::new(radius, angle), Complex::new(0.3, -1.2));
        let (powf, powc, quotient) = (z.powf(1.7), z.powc(exponent), exponent.fdiv(z));
        let (from_polar, cis) = (Complex::from_polar(z.re, z.im), Complex::cis(z.im));
        let (exp, exp2, ln, log2, log10, sqrt) = (z.exp(), z.exp2(), z.ln(), z.log2(), z.log10(), z.sqrt());
        let (sin, cos, tan, sinh, cosh, tanh) = (z.sin(), z.cos(), z.tan(), z.sinh(), z.cosh(), z.tanh());
        let class = class.into();
        [
            class, polar, powf, powc, quotient, from_polar, cis, exp, exp2, ln, log2, log10, sqrt, sin, cos, tan, sinh,
            cosh, tanh,
        ]
    }
    let values = grid(&[0.0, -0.0, 0.4, -1.0, 2.0, -7.3, f64::INFINITY, f64::NEG_INFINITY, f64::NAN]);
    let (inputs, mut outputs) = (Buffer::from(values.clone()), Buffer::zeroed(values.len()));
    queue().parallel_for(values.len(), lambda!(|i| outputs[i] = functions(inputs[i]))).unwrap();
    for (z, found) in values.into_iter().zip(outputs.to_vec().unwrap()) {
        for (index, (found, expected)) in found.into_iter().zip(functions(z)).enumerate() {
            let is_close = |a: f64, b: f64| match b {
                _ if b.is_nan() => a.is_nan(),
                _ if b == 0.0 || b.is_infinite() => a.to_bits() == b.to_bits(),
                _ => (a - b).abs() <= 1e-14 * expected.norm().clamp(1.0, 1e4),
            };
            let agrees = is_close(found.re, expected.re) && is_close(found.im, expected.im);
            assert!(agrees, "function {index} of {z:?} is {found:?}, not {expected:?}");
        }
    }
}

#[test]
fn the_mandelbrot_set_is_the_hosts() {
    #[device]
    fn escape(c: Complex32) -> Option<usize> {
        let mut z = Complex32::ZERO;
        (0..200).position(|_| {
            z = z * z + c;
            z.norm_sqr() > 4.0
        })
    }
    let parts: Vec<_> = (-20..20i8).map(|n| f32::from(n) / 13.0).collect();
    each_agrees!(for c: Complex32, in grid(&parts); escape(c));
}
