//! The three instructions around the Newton steps of a division.
//!
//! AMD's guides give factors for `v_div_fmas` that do not undo those of `v_div_scale`, and scale one case the wrong way.
//! These follow the stated purpose instead, and the test on clang's kernels shows that quotients come out exact.

use libm::scalbn;

use super::float::multiply_add;
use super::operation::{Lane, Operation, Type, floats};

/// The figures of a float type.
#[derive(Clone, Copy)]
pub struct Format {
    pub fraction_bits: i32,
    bias: i32,
    /// The power of two that operands are scaled by.
    scale: i32,
}

impl Format {
    pub fn of(bits: u32) -> Self {
        match bits {
            16 => Self { fraction_bits: 10, bias: 15, scale: 0 },
            32 => Self { fraction_bits: 23, bias: 127, scale: 64 },
            _ => Self { fraction_bits: 52, bias: 1023, scale: 128 },
        }
    }

    /// The exponent's field, which is zero for a subnormal.
    fn exponent(self, a: f64) -> i32 {
        ((a.to_bits() >> 52 & 0x7ff) as i32 - 1023 + self.bias).max(0)
    }

    /// The power of two for `own`, which is one of the other two, and whether the quotient must be scaled back.
    fn scaling(self, [own, divisor, dividend]: [f64; 3]) -> (i32, bool) {
        let only = |chosen: f64, power| (if own == chosen { power } else { 0 }, true);
        let is_tiny = |a| self.exponent(a) == 0;
        if self.exponent(dividend) - self.exponent(divisor) >= (self.bias + 1) * 3 / 4 {
            only(divisor, self.scale)
        } else if is_tiny(divisor) {
            (self.scale, false)
        } else {
            match (is_tiny(divisor.recip()), is_tiny(dividend / divisor)) {
                (true, true) => only(divisor, -self.scale),
                (true, false) => (-self.scale, false),
                (false, true) => only(dividend, self.scale),
                _ => (if self.exponent(dividend) <= self.fraction_bits + 1 { self.scale } else { 0 }, false),
            }
        }
    }

    /// `a * b + quotient`, scaled back and rounded once.
    fn scaled_sum(self, a: f64, b: f64, quotient: f64) -> f64 {
        let power = if self.exponent(quotient) > self.bias { self.scale } else { -self.scale };
        let sum = a.mul_add(b, quotient);
        // Where the sum may be a tie for the rounding that follows, what its own rounding lost decides.
        let (lost, scaled) = (a.mul_add(b, quotient - sum), scalbn(sum, power));
        let is_tie = match self.fraction_bits {
            52 => (sum - scalbn(scaled, -power)).abs() == scalbn(1.0, self.scale - 1075),
            _ => sum.to_bits() & 1 == 0,
        };
        match lost {
            _ if !is_tie || lost == 0.0 => scaled,
            _ => scalbn(if lost > 0.0 { sum.next_up() } else { sum.next_down() }, power),
        }
    }

    fn fix_up(self, [quotient, divisor, dividend]: [f64; 3]) -> f64 {
        let is_special = |a: f64| a == 0.0 || !a.is_finite();
        let magnitude = if is_special(divisor) || is_special(dividend) {
            return dividend / divisor;
        } else if self.exponent(dividend) - self.exponent(divisor) < -self.bias - self.fraction_bits {
            0.0
        } else if quotient.is_nan() {
            f64::INFINITY
        } else {
            quotient.abs()
        };
        magnitude.copysign(dividend.signum() * divisor.signum())
    }
}

pub fn operation(verb: &str, ty: Type) -> Option<Operation> {
    let format = Format::of(ty.bits());
    Some(match verb {
        "div_scale" => {
            let scale = move |all @ [own, divisor, dividend]: [f64; 3]| {
                if divisor == 0.0 || dividend == 0.0 { f64::NAN } else { scalbn(own, format.scaling(all).0) }
            };
            floats(ty, scale).with_flag(move |all| format.scaling(all).1)
        }
        "div_fmas" => {
            let finish = move |[a, b, c, is_scaled]: [f64; 4]| {
                if is_scaled.to_lane() == 0 { multiply_add(ty, a, b, c) } else { format.scaled_sum(a, b, c) }
            };
            floats(ty, finish).taking(3, Type::Flag)
        }
        "div_fixup" => floats(ty, move |all| format.fix_up(all)),
        _ => return None,
    })
}
