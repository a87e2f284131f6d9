//! The inverse trigonometric functions. Each is some quarter turns plus an odd polynomial of a small argument.

use super::real::{Real, is_sign_negative, negate_if, polynomial};
use crate::device;

#[device(library)]
#[inline]
pub(crate) fn asin<T: Real>(x: T) -> T {
    let (folded, argument, square) = fold_sine(x.abs());
    let (turns, argument) = if folded { (T::ONE, -argument) } else { (T::ZERO, argument) };
    add_quarter_turns(turns, argument, square, T::ASIN).copysign(x)
}

#[device(library)]
#[inline]
pub(crate) fn acos<T: Real>(x: T) -> T {
    let (folded, argument, square) = fold_sine(x.abs());
    let argument = argument.copysign(x);
    let (turns, argument) = if folded { (T::ONE - T::ONE.copysign(x), argument) } else { (T::ONE, -argument) };
    add_quarter_turns(turns, argument, square, T::ASIN)
}

/// Above 1/2, uses acos a = 2 asin √((1 - a) / 2).
///
/// Gives whether it did, and the argument and square with which the series gives acos a if so and asin a if not.
#[device(library)]
#[inline]
fn fold_sine<T: Real>(a: T) -> (bool, T, T) {
    let square = a.mul_add(-T::HALF, T::HALF);
    if a > T::HALF { (true, square.sqrt() * T::TWO, square) } else { (false, a, a * a) }
}

#[device(library)]
#[inline]
pub(crate) fn atan<T: Real>(x: T) -> T {
    atan2(x, T::ONE)
}

#[device(library)]
#[inline]
pub(crate) fn atan2<T: Real>(y: T, x: T) -> T {
    let (rise, run) = (y.abs(), x.abs());
    let (turns, numerator, denominator) = if rise > run { (T::ONE, -run, rise) } else { (T::ZERO, rise, run) };
    let slope = numerator / denominator;
    // Equal sides include two zeros and two infinities, which have no quotient.
    let (turns, slope) =
        if rise == run { (if run == T::ZERO { T::ZERO } else { T::HALF }, T::ZERO) } else { (turns, slope) };
    let leftward = is_sign_negative(x);
    let turns = if leftward { T::TWO - turns } else { turns };
    add_quarter_turns(turns, negate_if(leftward, slope), slope * slope, T::ATAN).copysign(y)
}

/// `turns * π/2 + argument * (1 + square * P(square))`.
#[device(library)]
#[inline]
fn add_quarter_turns<T: Real>(turns: T, argument: T, square: T, coefficients: &[T]) -> T {
    let tail = (argument * square).mul_add(polynomial(square, coefficients), turns * T::FRAC_PI_2[1]);
    let head = turns.mul_add(T::FRAC_PI_2[0], argument);
    head + (tail + (turns.mul_add(T::FRAC_PI_2[0], -head) + argument))
}
