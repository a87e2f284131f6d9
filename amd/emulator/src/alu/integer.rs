//! The vector unit's integer instructions. The scalar unit shares most of them.

use super::operation::{Operation, Type, U32, extend, integers, ones};

pub fn operation(verb: &str, types: &[Type]) -> Option<Operation> {
    match *types {
        [ty] => arithmetic(verb, ty).or_else(|| bitwise(verb, ty)).or_else(|| carrying(verb)),
        [result, ty] => widening(verb, result, ty),
        _ => None,
    }
}

fn arithmetic(verb: &str, ty: Type) -> Option<Operation> {
    Some(match verb {
        "add" => integers(ty, |[a, b]| a.wrapping_add(b)),
        "sub" => integers(ty, |[a, b]| a.wrapping_sub(b)),
        "subrev" => integers(ty, |[a, b]| b.wrapping_sub(a)),
        "add3" => integers(ty, |[a, b, c]| a + b + c),
        "mul" | "mul_lo" => integers(ty, |[a, b]| a.wrapping_mul(b)),
        "mul_hi" => integers(ty, |[a, b]| a.wrapping_mul(b) >> 32),
        "mad" | "mad_legacy" => integers(ty, |[a, b, c]| a * b + c),
        "sad" if ty == U32 => integers(ty, |[a, b, c]| (a - b).abs() + c),
        "sad" if ty.bits() == 8 => {
            let byte = |word: i64, index: i64| word >> (8 * index) & 0xff;
            integers(U32, move |[a, b, c]| (0..4).fold(c, |sum, at| sum + (byte(a, at) - byte(b, at)).abs()))
        }
        "min" => integers(ty, |[a, b]| a.min(b)),
        "max" => integers(ty, |[a, b]| a.max(b)),
        "min3" => integers(ty, |[a, b, c]| a.min(b).min(c)),
        "max3" => integers(ty, |[a, b, c]| a.max(b).max(c)),
        "med3" => integers(ty, |[a, b, c]| c.clamp(a.min(b), a.max(b))),
        "minmax" => integers(ty, |[a, b, c]| a.min(b).max(c)),
        "maxmin" => integers(ty, |[a, b, c]| a.max(b).min(c)),
        "xad" => integers(ty, |[a, b, c]| (a ^ b) + c),
        "add_lshl" => integers(ty, |[a, b, by]| (a + b) << (by & 31)),
        // The 64-bit one shifts by at most 4.
        "lshl_add" if ty.bits() == 64 => integers(ty, |[a, by, b]| (a << (by & 7)).wrapping_add(b)).taking(1, U32),
        "lshl_add" => integers(ty, |[a, by, b]| (a << (by & 31)).wrapping_add(b)),
        _ => return None,
    })
}

fn bitwise(verb: &str, ty: Type) -> Option<Operation> {
    let (bits, is_signed) = (ty.bits(), matches!(ty, Type::Signed(_)));
    let last = i64::from(bits) - 1;
    let amount = Type::Unsigned(bits.min(32));
    Some(match verb {
        "mov" | "accvgpr_mov" | "accvgpr_read" | "accvgpr_write" => integers(ty, |[a]| a),
        "cndmask" => integers(ty, |[a, b, flag]| if flag == 0 { a } else { b }).taking(2, Type::Flag),
        "not" => integers(ty, |[a]| !a),
        "and" => integers(ty, |[a, b]| a & b),
        "or" => integers(ty, |[a, b]| a | b),
        "xor" => integers(ty, |[a, b]| a ^ b),
        "xnor" => integers(ty, |[a, b]| !(a ^ b)),
        "or3" => integers(ty, |[a, b, c]| a | b | c),
        "xor3" => integers(ty, |[a, b, c]| a ^ b ^ c),
        "and_or" => integers(ty, |[a, b, c]| a & b | c),
        "bfi" => integers(ty, |[mask, a, b]| mask & a | !mask & b),
        "lshl_or" => integers(ty, |[a, by, b]| a << (by & 31) | b),
        "lshlrev" => integers(ty, move |[by, a]| a << (by & last)).taking(0, amount),
        "lshrrev" => integers(ty, move |[by, a]| (a as u64 >> (by & last)) as i64).taking(0, amount),
        "ashrrev" => integers(ty, move |[by, a]| a >> (by & last)).taking(0, amount),
        "alignbit" => integers(ty, |[high, low, by]| (high << 32 | low) >> (by & 31)),
        "alignbyte" => integers(ty, |[high, low, by]| (high << 32 | low) >> (8 * (by & 3))),
        "bfe" => integers(ty, move |[a, start, width]| extend(a >> (start & 31), width as u32 & 31, is_signed)),
        "bfm" => integers(ty, move |[width, start]| ones((width & last) as u32) << (start & last)),
        "bfrev" | "brev" => integers(ty, move |[a]| a.reverse_bits() >> (64 - bits)),
        "ffbh" | "cls" if is_signed => integers(ty, move |[a]| leading_zeros(if a < 0 { !a } else { a }, bits)),
        "ffbh" => integers(ty, move |[a]| leading_zeros(a, bits)),
        "ffbl" => integers(ty, |[a]| trailing_zeros(a)),
        "perm" => integers(ty, |[high, low, picks]| permute(high << 32 | low, picks)),
        _ => return None,
    })
}

/// 32-bit sums and differences that give a carry, and may take one.
pub fn carrying(verb: &str) -> Option<Operation> {
    fn with_carry<const N: usize>(sum: impl Fn([i64; N]) -> i64 + Copy + Send + 'static) -> Operation {
        let operation = integers(U32, sum).with_flag(move |inputs| sum(inputs) >> 32 != 0);
        if N == 3 { operation.taking(2, Type::Flag) } else { operation }
    }
    Some(match verb {
        "add_co" => with_carry(|[a, b]| a + b),
        "sub_co" => with_carry(|[a, b]| a - b),
        "subrev_co" => with_carry(|[a, b]| b - a),
        "addc_co" | "add_co_ci" => with_carry(|[a, b, carry]| a + b + carry),
        "subb_co" | "sub_co_ci" => with_carry(|[a, b, borrow]| a - b - borrow),
        "subbrev_co" | "subrev_co_ci" => with_carry(|[a, b, borrow]| b - a - borrow),
        _ => return None,
    })
}

/// Those whose name has the result's type, and then the inputs'.
fn widening(verb: &str, result: Type, ty: Type) -> Option<Operation> {
    let bits = ty.bits();
    let operation = match verb {
        "mul" | "mul_hi" => arithmetic(verb, ty)?,
        "mad" if result.bits() == 64 => {
            // Bit 64 of the exact result.
            let exact = move |[a, b, c]: [i64; 3]| {
                i128::from(a) * i128::from(b) + if ty == U32 { i128::from(c as u64) } else { c.into() }
            };
            let operation = integers(ty, |[a, b, c]| a.wrapping_mul(b).wrapping_add(c)).taking(2, result);
            operation.with_flag(move |inputs| exact(inputs) >> 64 & 1 == 1)
        }
        "mad" => arithmetic(verb, ty)?.taking(2, result),
        "cvt" => integers(ty, |[a]| a),
        "cvt_pk" => {
            let (least, most) = if ty == U32 { (0, 0xffff) } else { (-0x8000, 0x7fff) };
            return Some(integers(ty, move |[low, high]| {
                high.clamp(least, most) << 16 | low.clamp(least, most) & 0xffff
            }));
        }
        "bcnt" => integers(ty, |[a, start]| i64::from(a.count_ones()) + start),
        "clz" => integers(ty, move |[a]| leading_zeros(a, bits)),
        "ctz" => integers(ty, |[a]| trailing_zeros(a)),
        _ => return None,
    };
    Some(operation.giving(result))
}

fn leading_zeros(a: i64, bits: u32) -> i64 {
    if a == 0 { -1 } else { (a.leading_zeros() - (64 - bits)).into() }
}

fn trailing_zeros(a: i64) -> i64 {
    if a == 0 { -1 } else { a.trailing_zeros().into() }
}

/// Each byte of `picks` names one of eight bytes, the sign of one of four halves, or a constant.
fn permute(bytes: i64, picks: i64) -> i64 {
    let byte = |pick: i64| match pick {
        0..8 => bytes >> (8 * pick) & 0xff,
        8..12 => 0xff * (bytes >> (16 * (pick - 8) + 15) & 1),
        12 => 0,
        _ => 0xff,
    };
    [0, 8, 16, 24].into_iter().map(|shift| byte(picks >> shift & 0xff) << shift).sum()
}
