//! Comparisons, for both the scalar and the vector unit.

use super::operation::{Operation, Type, U32, ones};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

pub fn operation(relation: &str, types: &[Type]) -> Option<Operation> {
    let &[ty] = types else { return None };
    if relation == "class" {
        let is_in = move |[bits, classes]: [i64; 2]| classes >> class(bits, ty.bits()) & 1 == 1;
        return Some(Operation::new(Type::Unsigned(ty.bits()), is_in).taking(1, U32).giving(Type::Flag));
    }
    let accepted = outcomes(relation)?;
    let [less, equal, greater, unordered] = [LESS, EQUAL, GREATER, UNORDERED].map(|it| accepted & it != 0);
    let operation = if let Type::Float(_) = ty {
        Operation::new(ty, move |[a, b]: [f64; 2]| {
            less & (a < b) | equal & (a == b) | greater & (a > b) | unordered & (a.is_nan() | b.is_nan())
        })
    } else {
        let bias = if ty == Type::Unsigned(64) { i64::MIN } else { 0 };
        Operation::new(ty, move |[a, b]: [i64; 2]| {
            less & (a ^ bias < b ^ bias) | equal & (a == b) | greater & (a ^ bias > b ^ bias)
        })
    };
    Some(operation.giving(Type::Flag))
}

/// The outcomes for which a relation holds.
fn outcomes(relation: &str) -> Option<u8> {
    Some(match relation {
        "lt" => LESS,
        "eq" => EQUAL,
        "le" => LESS | EQUAL,
        "gt" => GREATER,
        "lg" | "ne" => LESS | GREATER,
        "ge" => GREATER | EQUAL,
        "o" => LESS | EQUAL | GREATER,
        "u" => UNORDERED,
        _ => !outcomes(relation.strip_prefix('n')?)?,
    })
}

/// The two kinds of NaN, and then from negative infinity up to positive infinity.
fn class(float: i64, bits: u32) -> u32 {
    let fraction_bits = super::division::Format::of(bits).fraction_bits as u32;
    let (magnitude, infinity) = (float & ones(bits - 1), ones(bits - 1) & !ones(fraction_bits));
    let size = match magnitude {
        _ if magnitude > infinity => return (float >> (fraction_bits - 1) & 1) as u32,
        _ if magnitude == infinity => 3,
        _ if magnitude > ones(fraction_bits) => 2,
        _ => u32::from(magnitude > 0),
    };
    if float == magnitude { 6 + size } else { 5 - size }
}
