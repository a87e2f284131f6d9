//! The `half` crate's `f16` and `bf16`.

#![allow(clippy::op_ref, reason = "the forms on references are under test")]

use falx::prelude::*;
use half::{bf16, f16};

use crate::edges::{floats, random_words};
use crate::harness::{each_agrees, pairs, queue};

macro_rules! tests {
    ($($module:ident $ty:ident)*) => {$(
        mod $module {
            use super::*;

            fn every_value() -> impl Iterator<Item = $ty> {
                (0..=u16::MAX).map($ty::from_bits)
            }

            #[test]
            fn every_value_widens_and_is_classified() {
                each_agrees!(for x: $ty, in every_value();
                    (x.to_bits(), x.to_f32(), x.to_f64(), (f32::from(x), f64::from(x), x.to_f32_const())),
                    [x.is_nan(), x.is_finite(), x.is_infinite(), x.is_normal(), x.is_sign_negative(), x.is_sign_positive()],
                    (x.signum(), -x, -&x, $ty::from_bits(x.to_bits() ^ 1)),
                    ($ty::from(x.to_bits() as u8), $ty::from(x.to_bits() as i8)),
                );
            }

            #[test]
            fn narrowing_rounds_alike_around_every_value_and_tie() {
                let ties = every_value().zip(every_value().skip(1)).map(|(a, b)| a.to_f64().midpoint(b.to_f64()));
                let near = ties.flat_map(|tie| [-1e-6, -1e-9, 0.0, 1e-9, 1e-6].map(|offset| tie * (1.0 + offset)));
                let ends = [65519.99, 65520.0, 3.396e38, 3.397e38, f64::from_bits(f64::INFINITY.to_bits() + 1)];
                let inputs = near.chain(every_value().map($ty::to_f64)).chain(floats!(f64)).chain(ends);
                each_agrees!(for x: f64, in inputs;
                    ($ty::from_f64(x), $ty::from_f32(x as f32), $ty::from_f32_const((x as f32).next_up())),
                );
            }

            #[test]
            fn operators_and_methods_match_the_crate() {
                let edges: Vec<_> = floats!(f32).into_iter().map($ty::from_f32).chain([$ty::MAX, $ty::from_bits(1)]).collect();
                let random = random_words(2000).map(|word| ($ty::from_bits(word as u16), $ty::from_bits((word >> 16) as u16)));
                each_agrees!(for (a, b): ($ty, $ty), in pairs(edges.clone(), edges).into_iter().chain(random);
                    [a + b, a - b, a * b, a / b, a % b],
                    [&a + b, a - &b, &a * &b, a * b + $ty::ONE],
                    { let mut x = a; x += b; x *= &b; x -= a; x /= b; x %= &a; x },
                    [a == b, a != b, a < b, a <= b, a > b, a >= b],
                    (a.partial_cmp(&b), a.total_cmp(&b)),
                    [a.min(b), a.max(b), a.copysign(b), $ty::default()],
                    a.clamp(b, $ty::PI),
                    ([a, b, a].iter().sum::<$ty>(), [a, b].into_iter().sum::<$ty>()),
                    ([a, b, a].iter().product::<$ty>(), [a, b].into_iter().product::<$ty>()),
                );
            }
        }
    )*};
}
tests!(ieee f16 brain bf16);

#[test]
fn halves_are_elements_and_arguments() {
    #[kernel]
    fn scale(i: usize, factor: bf16, values: &mut [f16]) {
        values[i] *= f16::from_f32(factor.into());
    }
    let mut values = Buffer::from((0..100u8).map(f16::from).collect::<Vec<_>>());
    queue().parallel_for(100, scale(bf16::from(2u8), &mut values)).unwrap();
    assert_eq!(values.to_vec().unwrap(), (0..100u8).map(|n| f16::from(2 * n)).collect::<Vec<_>>());
}
