//! The sine, cosine and tangent.

use super::angle::{reduce, reduce_precisely};
use super::pair::Pair;
use super::real::{Real, negate_if, polynomial};
use crate::device;

#[device(library)]
#[inline]
pub(crate) fn sin<T: Real>(x: T) -> T {
    let (quadrant, r) = reduce(x);
    sin_in_quadrant(quadrant, r)
}

#[device(library)]
#[inline]
pub(crate) fn cos<T: Real>(x: T) -> T {
    let (quadrant, r) = reduce(x);
    sin_in_quadrant(quadrant.wrapping_add(1), r)
}

#[device(library)]
#[inline]
pub(crate) fn sin_cos<T: Real>(x: T) -> (T, T) {
    let (quadrant, r) = reduce(x);
    (sin_in_quadrant(quadrant, r), sin_in_quadrant(quadrant.wrapping_add(1), r))
}

/// Evaluates both polynomials, since neighbouring lanes seldom share a quadrant.
#[device(library)]
#[inline]
fn sin_in_quadrant<T: Real>(quadrant: i32, r: T) -> T {
    let square = r * r;
    // Adding zero makes the cube of -0 positive, and so keeps the sine of -0 negative.
    let sine = r.mul_add(square, T::ZERO).mul_add(polynomial(square, T::SIN), r);
    let cosine = square.mul_add(polynomial(square, T::COS), T::ONE);
    negate_if(quadrant & 2 != 0, if quadrant & 1 == 0 { sine } else { cosine })
}

#[device(library)]
#[inline]
pub(crate) fn tan<T: Real>(x: T) -> T {
    let (quadrant, r) = reduce_precisely(x);
    let square = r.high * r.high;
    let tail = (r.high * square).mul_add(polynomial(square, T::TAN), r.low.mul_add(square, r.low));
    let tangent = Pair::ordered_sum(r.high, tail);
    let result = if quadrant & 1 == 0 { tangent.high } else { Pair::new(-T::ONE, -T::ZERO).over(tangent).rounded() };
    if x == T::ZERO { x } else { result }
}
