//! The operators and methods of every integer type, on its edge values.

#![allow(clippy::op_ref, reason = "the forms on references are under test")]

use crate::edges::integers;
use crate::harness::{each_agrees, pairs};

macro_rules! of_any_sign {
    ($name:ident $ty:ident; $($own:expr),*; $a:ident $b:ident) => {
        #[test]
        fn $name() {
            each_agrees!(for ($a, $b): ($ty, $ty), in pairs(integers!($ty), integers!($ty));
                $a + $b, $a - $b, $a * $b, $a / $b, $a % $b, $a << $b, $a >> $b,
                [$a & $b, $a | $b, $a ^ $b, !$a, &$a & &$b, $a.min($b), $a.max($b), $a.midpoint($b)],
                [$a == $b, $a != $b, $a < $b, $a <= $b, $a > $b, $a >= $b],
                { let mut x = $a; x ^= $b; x |= 5; x &= &$b; x >>= 1u8; x <<= 2i64; x /= 3; x %= 100; x -= $b; x },
                ($a.cmp(&$b), $a.partial_cmp(&$b), $a.abs_diff($b)),
                $a.clamp($b, 100),
                [$a.wrapping_add($b), $a.wrapping_sub($b), $a.wrapping_mul($b), $a.wrapping_neg()],
                [$a.saturating_add($b), $a.saturating_sub($b), $a.saturating_mul($b)],
                [$a.overflowing_add($b), $a.overflowing_sub($b), $a.overflowing_mul($b), $a.overflowing_neg()],
                [$a.checked_add($b), $a.checked_sub($b), $a.checked_mul($b), $a.checked_neg()],
                [$a.checked_div($b), $a.checked_rem($b), $a.checked_div_euclid($b), $a.checked_rem_euclid($b)],
                [$a.wrapping_div($b), $a.wrapping_rem($b), $a.saturating_div($b)],
                $a.div_euclid($b), $a.rem_euclid($b),
                [$a.count_ones(), $a.count_zeros(), $a.leading_zeros(), $a.leading_ones(), $a.trailing_zeros(), $a.trailing_ones()],
                [$a.swap_bytes(), $a.reverse_bits(), $a.rotate_left($b as u32), $a.rotate_right($b as u32)],
                [$a.wrapping_shl($b as u32), $a.wrapping_shr($b as u32), $a.unbounded_shl($b as u32), $a.unbounded_shr($b as u32)],
                ([$a.checked_shl($b as u32), $a.checked_shr($b as u32)], [$a.overflowing_shl($b as u32), $a.overflowing_shr($b as u32)]),
                $a.pow($b as u32),
                ($a.wrapping_pow($b as u32), $a.saturating_pow($b as u32), $a.checked_pow($b as u32), $a.overflowing_pow($b as u32)),
                $a.ilog2(), $a.ilog10(), $a.max(1).ilog($b), $a.isqrt(), [$a.checked_ilog2(), $a.checked_ilog10()],
                [$a.to_le_bytes(), $a.to_be_bytes(), $a.to_ne_bytes()],
                [$ty::from_le_bytes($a.to_be_bytes()), $ty::from_be_bytes($a.to_be_bytes()), $ty::from_ne_bytes($a.to_le_bytes())],
                [$a, $b].iter().sum::<$ty>(), [$a, $b].into_iter().product::<$ty>(),
                $($own),*
            );
        }
    };
}

macro_rules! signed {
    ($($name:ident $ty:ident)*) => {$(of_any_sign! { $name $ty;
        -a, a.abs(),
        ([a.signum(), a.wrapping_abs(), a.saturating_abs(), a.saturating_neg()], a.checked_abs()),
        (a.unsigned_abs(), a.cast_unsigned(), a.is_positive(), a.is_negative()),
        { let b = b.cast_unsigned(); (a.wrapping_add_unsigned(b), a.checked_add_unsigned(b), a.saturating_add_unsigned(b)) };
        a b
    })*};
}
signed!(of_i8 i8 of_i16 i16 of_i32 i32 of_i64 i64 of_i128 i128 of_isize isize);

macro_rules! unsigned {
    ($($name:ident $ty:ident)*) => {$(of_any_sign! { $name $ty;
        a.div_ceil(b), a.next_multiple_of(b), a.next_power_of_two(),
        (a.is_power_of_two(), a.is_multiple_of(b), a.checked_next_power_of_two(), a.checked_next_multiple_of(b)),
        [a.carrying_add(b, true), a.carrying_add(b, false), a.borrowing_sub(b, true), a.borrowing_sub(b, false)],
        { let b = b.cast_signed(); (a.wrapping_add_signed(b), a.checked_add_signed(b), a.saturating_add_signed(b)) };
        a b
    })*};
}
unsigned!(of_u8 u8 of_u16 u16 of_u32 u32 of_u64 u64 of_u128 u128 of_usize usize);

#[test]
fn wrapping_has_its_operators() {
    use std::num::Wrapping;

    each_agrees!(for (a, b): (Wrapping<i16>, Wrapping<i16>), in pairs(integers!(i16), integers!(i16)).into_iter().map(|(a, b)| (Wrapping(a), Wrapping(b)));
        [a + b, a - b, a * b, a & b, a | b, a ^ b, -a, !a, a << b.0 as usize, a >> b.0 as usize].map(|it| it.0),
        (a / b).0, (a % b).0,
        { let mut c = a; c += b; c *= 3; c ^= &b; c >>= 17; c.0 },
        ([a == b, a < b], a.max(b).0),
        ([a, b, a].iter().sum::<Wrapping<i16>>().0, [a, b].into_iter().product::<Wrapping<i16>>().0),
    );
}
