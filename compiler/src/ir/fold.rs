//! Evaluates operations on constants. Each function takes and gives zero-extended bits, and gives `None` where the
//! answer is left to the device.

use half::f16;

use super::{AtomicOp, Binary, Cast, Compare, Scalar, Unary};

/// Runs the same expression on `f32` or `f64` operands.
macro_rules! on_floats {
    ($ty:expr, |$($operand:ident),*| $body:expr) => {
        if $ty == Scalar::F32 {
            $(let $operand = f32::from_bits($operand as u32);)*
            u128::from($body)
        } else {
            $(let $operand = f64::from_bits($operand as u64);)*
            u128::from($body)
        }
    };
}

/// Evaluates [`Op::Unary`](super::Op::Unary).
pub fn unary(op: Unary, ty: Scalar, a: u128) -> Option<u128> {
    let spare = 128 - ty.bits();
    Some(match op {
        Unary::CountOnes => a.count_ones().into(),
        Unary::LeadingZeros => (a.leading_zeros() - spare).into(),
        Unary::TrailingZeros => a.trailing_zeros().min(ty.bits()).into(),
        Unary::SwapBytes => a.swap_bytes() >> spare,
        Unary::ReverseBits => a.reverse_bits() >> spare,
        Unary::Negate => on_floats!(ty, |a| (-a).to_bits()),
        Unary::Abs => on_floats!(ty, |a| a.abs().to_bits()),
        Unary::Sqrt | Unary::ApproximateSqrt => on_floats!(ty, |a| a.sqrt().to_bits()),
        Unary::Floor => on_floats!(ty, |a| a.floor().to_bits()),
        Unary::Ceil => on_floats!(ty, |a| a.ceil().to_bits()),
        Unary::Trunc => on_floats!(ty, |a| a.trunc().to_bits()),
        Unary::RoundTiesEven => on_floats!(ty, |a| a.round_ties_even().to_bits()),
        Unary::ApproximateExp2 | Unary::ApproximateLog2 | Unary::ApproximateSin | Unary::ApproximateCos => return None,
    })
}

/// Evaluates [`Op::Binary`](super::Op::Binary).
pub fn binary(op: Binary, ty: Scalar, a: u128, b: u128) -> Option<u128> {
    let (signed_a, signed_b) = (ty.to_signed(a), ty.to_signed(b));
    let signed_max = (ty.mask() >> 1).cast_signed();
    let saturate = |exact: i128| exact.clamp(-signed_max - 1, signed_max).cast_unsigned();
    let amount = b as u32 % ty.bits();
    let bits = match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::SignedDiv => signed_a.checked_div(signed_b)?.cast_unsigned(),
        Binary::UnsignedDiv => a.checked_div(b)?,
        Binary::SignedRem => signed_a.checked_rem(signed_b)?.cast_unsigned(),
        Binary::UnsignedRem => a.checked_rem(b)?,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << amount,
        Binary::SignedShr => (signed_a >> amount).cast_unsigned(),
        Binary::UnsignedShr => a >> amount,
        Binary::SignedMin => signed_a.min(signed_b).cast_unsigned(),
        Binary::UnsignedMin => a.min(b),
        Binary::SignedMax => signed_a.max(signed_b).cast_unsigned(),
        Binary::UnsignedMax => a.max(b),
        Binary::SignedSaturatingAdd => saturate(signed_a.saturating_add(signed_b)),
        Binary::UnsignedSaturatingAdd => a.saturating_add(b).min(ty.mask()),
        Binary::SignedSaturatingSub => saturate(signed_a.saturating_sub(signed_b)),
        Binary::UnsignedSaturatingSub => a.saturating_sub(b),
        Binary::FloatAdd => on_floats!(ty, |a, b| (a + b).to_bits()),
        Binary::FloatSub => on_floats!(ty, |a, b| (a - b).to_bits()),
        Binary::FloatMul => on_floats!(ty, |a, b| (a * b).to_bits()),
        Binary::FloatDiv | Binary::ApproximateDiv => on_floats!(ty, |a, b| (a / b).to_bits()),
        Binary::FloatMin => on_floats!(ty, |a, b| a.min(b).to_bits()),
        Binary::FloatMax => on_floats!(ty, |a, b| a.max(b).to_bits()),
    };
    Some(bits & ty.mask())
}

/// Evaluates [`Op::MulAdd`](super::Op::MulAdd).
pub fn mul_add(ty: Scalar, a: u128, b: u128, c: u128) -> u128 {
    on_floats!(ty, |a, b, c| a.mul_add(b, c).to_bits())
}

/// What an atomic access leaves in a place that held `old`. `operands` are those after the offset.
pub fn atomic(op: AtomicOp, ty: Scalar, old: u128, operands: &[u128]) -> u128 {
    match (op, op.arithmetic()) {
        (_, Some(op)) => binary(op, ty, old, operands[0]).expect("it is no division"),
        (AtomicOp::Store | AtomicOp::Swap, _) => operands[0],
        (AtomicOp::CompareExchange, _) if old == operands[0] => operands[1],
        _ => old,
    }
}

/// Evaluates [`Op::Compare`](super::Op::Compare).
pub fn compare(op: Compare, ty: Scalar, a: u128, b: u128) -> bool {
    let (signed_a, signed_b) = (ty.to_signed(a), ty.to_signed(b));
    match op {
        Compare::Equal => a == b,
        Compare::NotEqual => a != b,
        Compare::SignedLess => signed_a < signed_b,
        Compare::SignedLessOrEqual => signed_a <= signed_b,
        Compare::UnsignedLess => a < b,
        Compare::UnsignedLessOrEqual => a <= b,
        Compare::FloatEqual => on_floats!(ty, |a, b| a == b) == 1,
        Compare::FloatLess => on_floats!(ty, |a, b| a < b) == 1,
        Compare::FloatLessOrEqual => on_floats!(ty, |a, b| a <= b) == 1,
        Compare::SignedMulOverflows => ty.to_signed((signed_a * signed_b).cast_unsigned()) != signed_a * signed_b,
        Compare::UnsignedMulOverflows => a * b > ty.mask(),
    }
}

/// Evaluates [`Op::Cast`](super::Op::Cast).
pub fn cast(op: Cast, from: Scalar, to: Scalar, a: u128) -> Option<u128> {
    macro_rules! to_float {
        ($number:expr) => {
            if to == Scalar::F32 { ($number as f32).to_bits().into() } else { ($number as f64).to_bits().into() }
        };
    }
    let float = if from == Scalar::F32 { f32::from_bits(a as u32).into() } else { f64::from_bits(a as u64) };
    let signed_max = (to.mask() >> 1).cast_signed();
    let bits = match op {
        Cast::Truncate | Cast::ZeroExtend | Cast::Bits => a,
        Cast::SignExtend => from.to_signed(a).cast_unsigned(),
        Cast::SignedToFloat => to_float!(from.to_signed(a)),
        Cast::UnsignedToFloat => to_float!(a),
        Cast::FloatToSigned => (float as i128).clamp(-signed_max - 1, signed_max).cast_unsigned(),
        Cast::FloatToUnsigned => (float as u128).min(to.mask()),
        Cast::FloatToFloat => to_float!(float),
        Cast::HalfToFloat => f16::from_bits(a as u16).to_f32().to_bits().into(),
        Cast::FloatToHalf => f16::from_f32(f32::from_bits(a as u32)).to_bits().into(),
    };
    Some(bits & to.mask())
}
