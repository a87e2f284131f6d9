//! Elementary functions have the same bits on a device as `falx::math` has on the host.

use falx::math;
use falx::prelude::*;

use crate::edges::{floats, random_words};
use crate::harness::{compare, pairs};

macro_rules! same_bits {
    ($name:ident $ty:ident; $($unary:ident)*; $($binary:ident)*) => {
        #[test]
        fn $name() {
            const COUNT: usize = [$(stringify!($unary),)* $(stringify!($binary),)*].len() + 4;

            #[kernel]
            fn methods(i: usize, inputs: &[($ty, $ty)], outputs: &mut [[$ty; COUNT]]) {
                let (x, y) = inputs[i];
                let (sin, cos) = x.sin_cos();
                outputs[i] = [$(x.$unary(),)* $(x.$binary(y),)* sin, cos, math::$ty::erf(x), math::$ty::erfc(x)];
            }
            let on_host = |(x, y)| {
                use math::$ty::*;
                [$($unary(x),)* $($binary(x, y),)* sin(x), cos(x), erf(x), erfc(x)]
            };
            let words: Vec<_> = random_words(10_000).collect();
            let any = words.iter().map(|&word| $ty::from_bits(word as _));
            let moderate = words.iter().map(|&word| word as i32 as $ty / (1u64 << (22 + (word >> 60))) as $ty);
            let values: Vec<_> = any.chain(moderate).collect();
            let inputs = values.array_windows().map(|&[x, y]| (x, y)).chain(pairs(floats!($ty), floats!($ty)));
            compare(inputs, |input| format!("{input:?}"), on_host, |queue, inputs, outputs| {
                queue.parallel_for(inputs.len(), methods(inputs, outputs))
            });
        }
    };
    ($($name:ident $ty:ident),*) => {$(
        same_bits!($name $ty;
            exp exp2 exp_m1 ln log2 log10 ln_1p cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh;
            log powf hypot atan2
        );
    )*};
}
same_bits!(of_f32 f32, of_f64 f64);
