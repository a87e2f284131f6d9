//! Writes an angle as a number of quarter turns and a rest of at most about π/4.
//!
//! Only the two low bits of the count mean anything.

use super::coefficients::FRAC_2_PI_WORDS;
use super::pair::Pair;
use super::real::{Real, is_finite, negate_if, power_of_two, round_product};
use crate::device;

/// Subtracts a multiple of π/2 part by part (Cody and Waite). The first step is exact.
#[device(library)]
#[inline]
pub(super) fn reduce<T: Real>(x: T) -> (i32, T) {
    if x.abs() >= T::HUGE_ANGLE {
        let (quadrant, rest) = reduce_huge(x);
        return (quadrant, rest.high);
    }
    let (multiple, quadrant) = round_product(x, T::FRAC_2_PI);
    let exact = multiple.mul_add(-T::FRAC_PI_2[0], x);
    (quadrant, multiple.mul_add(-T::FRAC_PI_2[2], multiple.mul_add(-T::FRAC_PI_2[1], exact)))
}

/// As [`reduce`], keeping the rounding errors.
#[device(library)]
#[inline]
pub(super) fn reduce_precisely<T: Real>(x: T) -> (i32, Pair<T>) {
    if x.abs() >= T::HUGE_ANGLE {
        return reduce_huge(x);
    }
    let (multiple, quadrant) = round_product(x, T::FRAC_2_PI);
    let exact = multiple.mul_add(-T::FRAC_PI_2[0], x);
    (quadrant, Pair::new(-T::FRAC_PI_2[1], -T::FRAC_PI_2[2]).scaled(multiple).plus(exact).normalized())
}

#[device(library)]
#[inline]
fn reduce_huge<T: Real>(x: T) -> (i32, Pair<T>) {
    let (high, low) = quarter_turns(x.abs());
    // Reading the fraction as signed rounds the count to nearest.
    let quadrant = (high.wrapping_add(1 << 61) >> 62) as i32;
    let upper = ((high << 2) | (low >> 62)) as i64;
    let lower = ((low << 2) >> 1) as i64;
    let head = T::from_i64(upper);
    let tail = T::from_i64(lower).mul_add(power_of_two(-63), T::from_i64(upper.wrapping_sub(head.to_i64())));
    let unit = if is_finite(x) { negate_if(x < T::ZERO, power_of_two(-64)) } else { T::NAN };
    let rest = Pair::ordered_sum(head, tail).times(Pair::new(T::FRAC_PI_2[0] * unit, T::FRAC_PI_2[1] * unit));
    (if x < T::ZERO { quadrant.wrapping_neg() } else { quadrant }, rest.normalized())
}

/// `x * 2/π` modulo 4, as the halves of a 128-bit number with two integer bits (Payne and Hanek).
///
/// The significand is multiplied by a window of 2/π: earlier bits add only whole turns, and later ones are too small to
/// matter even at the floats nearest to a multiple of π/2. The limbs have 32 bits, which SIMD lanes can multiply.
#[device(library)]
#[inline]
fn quarter_turns<T: Real>(x: T) -> (u64, u64) {
    const LIMB: u64 = 0xffff_ffff;
    let leading_bit = 1u64 << T::FRACTION_BITS;
    let significand = (x.bits() & (leading_bit - 1)) | leading_bit;
    // The bit that is worth 2 when multiplied by the significand's last bit.
    let first_bit = x.exponent_over(T::ONE).wrapping_add(30 - T::FRACTION_BITS) as u32;
    let window_words = if T::FRACTION_BITS < 32 { 3 } else { 6 };
    // The remainder changes nothing, but shows the compiler that the window lies in the table.
    let mut word = (first_bit / 32 % 32).wrapping_add(window_words);
    let mut bits = (FRAC_2_PI_WORDS[word as usize] as u64) << 32;
    let (mut high, mut low, mut carry) = (0u64, 0u64, 0u64);
    for _ in 0..window_words {
        word = word.wrapping_sub(1);
        bits = ((FRAC_2_PI_WORDS[word as usize] as u64) << 32) | (bits >> 32);
        let limb = (bits << (first_bit % 32)) >> 32;
        let column = (significand & LIMB).wrapping_mul(limb).wrapping_add(carry & LIMB);
        carry = (significand >> 32).wrapping_mul(limb).wrapping_add(carry >> 32).wrapping_add(column >> 32);
        low = (high << 32) | (low >> 32);
        high = (column << 32) | (high >> 32);
    }
    (high, low)
}
