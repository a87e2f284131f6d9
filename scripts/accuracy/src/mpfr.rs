//! True values for `f64`, from MPFR.

use rug::Float;
use rug::ops::Pow;

const BITS: u32 = 80;

/// The value of the function of this name, as the nearest `f64` and what that leaves.
pub fn true_value(name: &str, x: f64, y: f64) -> (f64, f64) {
    let (x, y) = (Float::with_val(BITS, x), Float::with_val(BITS, y));
    let value = match name {
        "exp" => x.exp(),
        "exp2" => x.exp2(),
        "exp_m1" => x.exp_m1(),
        "ln" => x.ln(),
        "log2" => x.log2(),
        "log10" => x.log10(),
        "ln_1p" => x.ln_1p(),
        "cbrt" => x.cbrt(),
        "sin" => x.sin(),
        "cos" => x.cos(),
        "tan" => x.tan(),
        "asin" => x.asin(),
        "acos" => x.acos(),
        "atan" => x.atan(),
        "sinh" => x.sinh(),
        "cosh" => x.cosh(),
        "tanh" => x.tanh(),
        "asinh" => x.asinh(),
        "acosh" => x.acosh(),
        "atanh" => x.atanh(),
        "erf" => x.erf(),
        "erfc" => x.erfc(),
        "log" => x.ln() / y.ln(),
        "powf" => x.pow(y),
        "hypot" => x.hypot(&y),
        "atan2" => x.atan2(&y),
        "rem" => x % y,
        _ => panic!("`{name}` has no MPFR reference"),
    };
    let high = value.to_f64();
    (high, (value - high).to_f64())
}
