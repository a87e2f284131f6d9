//! Chains of calls of one function, beside CUDA's default and fast forms of it.

use anyhow::Result;
use falx::prelude::*;

use crate::{Bench, Expected, Twin, random};

const CALLS: usize = 64;

/// Each step keeps its value in a range where rounding errors die out.
macro_rules! chains {
    ($bench:ident: $($name:literal $(fp = $mode:ident)?, |$x:ident| $step:expr, $in_c:literal;)*) => {$({
        #[device]
        fn chain(mut $x: f32, calls: usize) -> f32 {
            for _ in 0..calls {
                $x = $step;
            }
            $x
        }

        #[kernel$((fp = $mode))?]
        fn each(i: usize, a: &[f32], calls: usize, c: &mut [f32]) {
            c[i] = chain(a[i], calls);
        }

        compare($bench, $name, $in_c, chain, |queue, a, c| queue.parallel_for(a.len(), each(a, CALLS, c)))?;
    })*};
}

pub fn run(bench: &mut Bench) -> Result<()> {
    chains! { bench:
        "exp", |x| (-x).exp(), "exp(-x)";
        "ln", |x| (x + 2.0).ln(), "log(x + 2)";
        "sin", |x| (x + 2.0).sin(), "sin(x + 2)";
    }
    if bench.on_gpu() {
        chains! { bench:
            "fast-exp" fp = fast, |x| (-x).exp(), "__expf(-x)";
            "fast-ln" fp = fast, |x| (x + 2.0).ln(), "__logf(x + 2)";
            "fast-sin" fp = fast, |x| (x + 2.0).sin(), "__sinf(x + 2)";
        }
    }
    Ok(())
}

fn compare(
    bench: &mut Bench,
    name: &str,
    step: &str,
    chain: fn(f32, usize) -> f32,
    launch: impl Fn(&Queue, &Buffer<f32>, &mut Buffer<f32>) -> falx::Result<Event>,
) -> Result<()> {
    let len = bench.size(1 << 18, 1 << 24);
    let (a, b) = (&random(len, 1)?, &random(1, 2)?);
    let body =
        &format!("size_t i = get_global_id(0); float x = a[i]; for (size_t k = 0; k < n; k++) x = {step}; c[i] = x;");
    let (twin, starts) = (Twin { name, body, range: &[len], n: CALLS, ..Twin::OF_FLOATS }, a.as_slice()?);
    let element = |i: usize| chain(starts[i], CALLS).into();
    bench.compare(twin, (a, b), Expected::new(len, &element), |queue, c| launch(queue, a, c))
}
