//! Seeded arguments that cover the whole range and crowd at the hard places. `scripts/accuracy` shares this file.

use std::f64::consts::FRAC_PI_2;

use crate::functions::Precision;

/// An endless stream of argument pairs.
pub struct Samples {
    precision: Precision,
    random: fastrand::Rng,
}

impl Samples {
    pub fn new(precision: Precision, seed: u64) -> Self {
        Self { precision, random: fastrand::Rng::with_seed(seed) }
    }

    /// Uniform from -1 to 1, with random low bits at small values too.
    fn signed_unit(&mut self) -> f64 {
        self.random.i64(..) as f64 / i64::MAX as f64
    }

    fn scaled(&mut self, exponents: std::ops::Range<i32>) -> f64 {
        self.signed_unit() * 2f64.powi(self.random.i32(exponents))
    }

    fn argument(&mut self) -> f64 {
        let digits = -self.precision.epsilon().log2() as i32;
        let value = match self.random.u32(0..10) {
            0 | 1 if self.precision == Precision::Single => f32::from_bits(self.random.u32(..)).into(),
            0 | 1 => f64::from_bits(self.random.u64(..)),
            2..=4 => self.scaled(0..3),
            5 => self.scaled(3..11),
            6 => self.scaled(-digits..digits),
            7 => (1.0 + self.scaled(-digits..0)).copysign(self.signed_unit()),
            8 => self.scaled(0..digits).round() * FRAC_PI_2,
            _ => self.scaled(-digits..digits) * self.precision.min_positive(),
        };
        self.precision.round(value)
    }
}

impl Iterator for Samples {
    type Item = (f64, f64);

    fn next(&mut self) -> Option<(f64, f64)> {
        let x = self.argument();
        let y = match self.random.u32(0..5) {
            0 | 1 => self.argument(),
            2 => x * self.scaled(0..3),
            // Exponents that spread x^y from underflow to overflow.
            kind => {
                let y = 1.2 * self.signed_unit() * self.precision.min_positive().ln() / x.abs().ln();
                if kind == 3 { y } else { y.round() }
            }
        };
        Some((x, self.precision.round(y)))
    }
}
