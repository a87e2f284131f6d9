//! The vector unit's float instructions.

use std::f64::consts::TAU;

use super::division::{self, Format};
use super::operation::{I32, Lane, Operation, Type, U32, floats, integers};

pub fn operation(verb: &str, types: &[Type]) -> Option<Operation> {
    match *types {
        [ty] => exact(verb, ty).or_else(|| approximate(verb, ty)).or_else(|| division::operation(verb, ty)),
        [result, ty] => conversion(verb, result, ty),
        _ => None,
    }
}

fn exact(verb: &str, ty: Type) -> Option<Operation> {
    Some(match verb {
        "add" => floats(ty, |[a, b]| a + b),
        "sub" => floats(ty, |[a, b]| a - b),
        "subrev" => floats(ty, |[a, b]| b - a),
        "mul" => floats(ty, |[a, b]| a * b),
        "fma" | "fmac" | "fmaak" | "fmamk" => floats(ty, move |[a, b, c]| multiply_add(ty, a, b, c)),
        "min" => floats(ty, |[a, b]| min(a, b)),
        "max" => floats(ty, |[a, b]| max(a, b)),
        "min3" => floats(ty, |[a, b, c]| min(min(a, b), c)),
        "max3" => floats(ty, |[a, b, c]| max(max(a, b), c)),
        "minmax" => floats(ty, |[a, b, c]| max(min(a, b), c)),
        "maxmin" => floats(ty, |[a, b, c]| min(max(a, b), c)),
        "med3" => floats(ty, |all @ [a, b, c]| {
            if all.iter().any(|it| it.is_nan()) { min(min(a, b), c) } else { max(min(a, b), min(max(a, b), c)) }
        }),
        "floor" => floats(ty, |[a]| a.floor()),
        "ceil" => floats(ty, |[a]| a.ceil()),
        "trunc" => floats(ty, |[a]| a.trunc()),
        "rndne" => floats(ty, |[a]| a.round_ties_even()),
        "fract" => {
            let below_one = 1.0 - libm::scalbn(1.0, -Format::of(ty.bits()).fraction_bits - 1);
            floats(ty, move |[a]| if a - a.floor() > below_one { below_one } else { a - a.floor() })
        }
        "ldexp" => {
            let scale = |[a, by]: [i64; 2]| libm::scalbn(f64::from_lane(a), by as i32);
            Operation::new(ty, scale).taking(1, Type::Signed(ty.bits().min(32)))
        }
        "frexp_mant" => floats(ty, |[a]| libm::frexp(a).0),
        _ if let Some(byte) = verb.strip_prefix("cvt_ubyte") => {
            let shift = 8 * byte.parse::<u32>().ok()?;
            Operation::new(U32, move |[a]: [i64; 1]| (a >> shift & 0xff) as f64).giving(ty)
        }
        _ => return None,
    })
}

fn approximate(verb: &str, ty: Type) -> Option<Operation> {
    let function: fn(f64) -> f64 = match verb {
        "rcp" | "rcp_iflag" => f64::recip,
        "sqrt" => f64::sqrt,
        "rsq" => |a| a.sqrt().recip(),
        "exp" => f64::exp2,
        "log" => f64::log2,
        "sin" => |turns| (turns.fract() * TAU).sin(),
        "cos" => |turns| (turns.fract() * TAU).cos(),
        _ => return None,
    };
    // Those for `f32` flush subnormals in any mode.
    let least = if ty == Type::Float(32) { f32::MIN_POSITIVE.into() } else { 0.0 };
    let flush = move |a: f64| if a.abs() < least { 0_f64.copysign(a) } else { a };
    Some(floats(ty, move |[a]| flush(function(flush(a)))))
}

fn conversion(verb: &str, result: Type, ty: Type) -> Option<Operation> {
    let operation = match (verb, result, ty) {
        ("cvt", Type::Float(_), Type::Float(_)) => floats(ty, |[a]| a),
        ("cvt", Type::Float(_), _) => Operation::new(ty, |[a]: [i64; 1]| a as f64),
        ("cvt", ..) => Operation { saturates: true, ..Operation::new(ty, |[a]: [f64; 1]| a as i64) },
        ("cvt_flr" | "cvt_floor", I32, _) => {
            Operation { saturates: true, ..Operation::new(ty, |[a]: [f64; 1]| a.floor() as i64) }
        }
        ("frexp_exp", ..) => Operation::new(ty, |[a]: [f64; 1]| i64::from(libm::frexp(a).1)),
        ("pack", ..) => integers(Type::Unsigned(16), |[low, high]| high << 16 | low),
        _ => return None,
    };
    Some(operation.giving(result))
}

/// An `f64` has too few bits to stand in for the exact result with `f32`.
pub fn multiply_add(ty: Type, a: f64, b: f64, c: f64) -> f64 {
    if ty == Type::Float(32) { (a as f32).mul_add(b as f32, c as f32).into() } else { a.mul_add(b, c) }
}

/// As in IEEE mode, which kernels run in: a quiet NaN loses, a signalling one wins, and zeros have an order.
fn min(a: f64, b: f64) -> f64 {
    const QUIET: u64 = 1 << 51;
    match [a, b].into_iter().find(|it| it.is_nan() && it.to_bits() & QUIET == 0) {
        Some(signalling) => f64::from_bits(signalling.to_bits() | QUIET),
        None if a.is_nan() || b < a || b == a && b.is_sign_negative() => b,
        None => a,
    }
}

fn max(a: f64, b: f64) -> f64 {
    -min(-a, -b)
}
