//! Measures the greatest error of each function of `falx::math` on all cores, and prints a Markdown table.

#[path = "../../../tests/math/functions.rs"]
mod functions;
mod mpfr;
#[path = "../../../tests/math/samples.rs"]
mod samples;

use std::array;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::Parser;
use rayon::prelude::*;

use functions::{FUNCTIONS, Function, Precision};
use samples::Samples;

const BLOCK: usize = 128;
const SAMPLES_PER_SEED: usize = 1000;

/// Measures the error of falx::math, and fails if a function passes its bound.
#[derive(Parser)]
struct Options {
    /// Check only every n-th block of f32 inputs of the one-argument functions
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    stride: u32,
    /// Samples for each two-argument f32 function
    #[arg(long, default_value = "100000000")]
    f32_samples: NonZeroUsize,
    /// Samples for each f64 function
    #[arg(long, default_value = "10000000")]
    f64_samples: NonZeroUsize,
    /// The functions to measure [default: all]
    #[arg(value_parser = FUNCTIONS.iter().map(|function| function.name).collect::<Vec<_>>())]
    names: Vec<String>,
}

/// An error in ULP and its arguments. The order is by error first.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Worst {
    error: f64,
    x: f64,
    y: f64,
}

impl Worst {
    fn measure(function: &Function, precision: Precision, x: f64, y: f64) -> Self {
        let (high, low) = match precision {
            Precision::Single => ((function.reference)(x, y), 0.0),
            Precision::Double => mpfr::true_value(function.name, x, y),
        };
        Self { error: precision.error(precision.call(function, x, y), high, low), x, y }
    }

    fn max(self, other: Self) -> Self {
        if other > self { other } else { self }
    }

    fn cells(self, function: &Function, precision: Precision) -> String {
        let show = |x: f64| if precision == Precision::Single { format!("{:?}", x as f32) } else { format!("{x:?}") };
        let arguments = if self.error > 0.0 { &[show(self.x), show(self.y)][..function.arity] } else { &[] };
        format!("{:.2} | {}", (self.error * 100.0).ceil() / 100.0, arguments.join(", "))
    }
}

/// The s in f(-x) = s f(x), if there is one. It halves the calls of the reference, which take most of a sweep's time.
fn parity(function: &Function) -> Option<f64> {
    match function.name {
        "cos" | "cosh" => Some(1.0),
        "cbrt" | "sin" | "tan" | "asin" | "atan" | "sinh" | "tanh" | "asinh" | "atanh" | "erf" => Some(-1.0),
        _ => None,
    }
}

fn sweep(function: &Function, stride: u32) -> Worst {
    let reference = |x: f32| (function.reference)(x.into(), 0.0);
    let blocks = (0..(1 << 31) / BLOCK as u32).into_par_iter().step_by(stride as usize).map(|block| {
        let positive = array::from_fn(|i| f32::from_bits(block * BLOCK as u32 + i as u32));
        let negative = positive.map(|x| -x);
        let expected = positive.map(reference);
        let mirrored = parity(function).map_or_else(|| negative.map(reference), |sign| expected.map(|y| sign * y));
        worst_of_block(function, positive, expected).max(worst_of_block(function, negative, mirrored))
    });
    blocks.reduce(Worst::default, Worst::max)
}

fn worst_of_block(function: &Function, inputs: [f32; BLOCK], expected: [f64; BLOCK]) -> Worst {
    let mut actual = inputs;
    (function.single)(&mut actual, 0.0);
    // Errors are never negative, so their bits are in the same order, and an integer maximum vectorises.
    let errors: [u64; BLOCK] =
        array::from_fn(|i| Precision::Single.error(actual[i].into(), expected[i], 0.0).to_bits());
    let greatest = errors.into_iter().fold(0, u64::max);
    let at = errors.iter().position(|&error| error == greatest).expect("the maximum is an element");
    Worst { error: f64::from_bits(greatest), x: inputs[at].into(), y: 0.0 }
}

fn sample(function: &Function, precision: Precision, count: NonZeroUsize) -> Worst {
    (0..count.get().div_ceil(SAMPLES_PER_SEED) as u64)
        .into_par_iter()
        .flat_map_iter(|seed| Samples::new(precision, seed).take(SAMPLES_PER_SEED))
        .map(|(x, y)| Worst::measure(function, precision, x, y))
        .reduce(Worst::default, Worst::max)
}

fn main() -> ExitCode {
    let options = Options::parse();
    let chosen = |function: &&Function| options.names.is_empty() || options.names.iter().any(|it| it == function.name);
    let mut within_bounds = true;
    println!("| function | `f32` | at | `f64` | at |\n| --- | --- | --- | --- | --- |");
    for function in FUNCTIONS.iter().filter(chosen) {
        let single = match function.arity {
            1 => sweep(function, options.stride),
            _ => sample(function, Precision::Single, options.f32_samples),
        };
        let double = sample(function, Precision::Double, options.f64_samples);
        within_bounds &= single.error <= Precision::Single.bound() && double.error <= Precision::Double.bound();
        let (single, double) = (single.cells(function, Precision::Single), double.cells(function, Precision::Double));
        println!("| `{}` | {single} | {double} |", function.name);
    }
    if within_bounds { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
