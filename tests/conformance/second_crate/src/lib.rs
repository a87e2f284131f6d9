//! Uses each macro under strict lints, so that a warning in generated code fails the build.

#![forbid(unsafe_code)]
#![warn(clippy::pedantic, missing_docs, missing_debug_implementations, rust_2018_idioms, unreachable_pub)]
#![warn(unused_qualifications, unused_results, trivial_casts, trivial_numeric_casts)]

use std::ops::{Add, Index};

use falx::prelude::*;
use falx::Float;

/// A struct from a crate that knows nothing of devices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pixel {
    /// Its coverage.
    pub alpha: u8,
    /// Its brightness.
    pub level: f32,
}

/// A point in the plane.
#[device]
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, DeviceType)]
pub struct Point<T> {
    /// Across.
    pub x: T,
    /// Up.
    pub y: T,
}

const SECRET: u32 = 0x9e37;

#[device]
fn square<T: Float>(value: T) -> T {
    value * value
}

#[device]
impl<T: Float> Point<T> {
    /// The distance from the origin.
    #[must_use]
    pub fn length(self) -> T {
        (square(self.x) + square(self.y)).sqrt()
    }
}

#[device]
impl<T: Add<Output = T>> Add for Point<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y }
    }
}

#[device]
impl<T> Index<usize> for Point<T> {
    type Output = T;

    fn index(&self, axis: usize) -> &T {
        match axis {
            0 => &self.x,
            1 => &self.y,
            _ => panic!("a point has no axis {axis}"),
        }
    }
}

/// Something with an extent.
#[device]
pub trait Shape {
    /// How much it covers.
    fn area(&self) -> f32;

    /// Whether it covers more than a unit square.
    fn is_large(&self) -> bool {
        self.area() > 1.0
    }
}

/// A shape of this crate's own.
#[derive(Clone, Copy, Debug, DeviceType)]
pub enum Figure {
    /// A square, by its side.
    Square(f32),
    /// Nothing.
    Empty,
}

#[device]
impl Shape for Figure {
    fn area(&self) -> f32 {
        match *self {
            Self::Square(side) => square(side),
            Self::Empty => 0.0,
        }
    }
}

/// Mixes a number's bytes with a private constant.
#[device]
#[must_use]
pub fn scramble(value: u32) -> u32 {
    value.to_le_bytes().iter().fold(SECRET, |hash, &byte| hash.rotate_left(5) ^ u32::from(byte))
}

/// Points, one coordinate to a slice.
#[derive(Debug, DeviceType)]
pub struct Columns<'a> {
    /// Across.
    pub x: &'a [f32],
    /// Up.
    pub y: &'a [f32],
}

/// Finds each point's distance from the origin.
#[kernel]
pub fn lengths(i: usize, points: Columns<'_>, lengths: &mut [f32]) {
    lengths[i] = Point { x: points.x[i], y: points.y[i] }.length();
}

/// Adds to each value.
///
/// # Errors
///
/// If the kernel cannot be launched.
pub fn offset(queue: &Queue, values: &mut Buffer<f32>, by: f32) -> falx::Result<Event> {
    queue.parallel_for(values.len(), lambda!(|i| values[i] += by))
}

/// A counter, written with a name and patterns that only this edition allows.
#[derive(Debug, DeviceType)]
pub struct Counter(pub Option<u32>);

#[device]
impl Counter {
    fn gen(&self) -> u32 {
        #[allow(clippy::ref_binding_to_reference, clippy::needless_borrow, reason = "the pattern is the test")]
        match self {
            Self(Some(ref count)) => *count,
            Self(None) => 0,
        }
    }

    /// Twice the count.
    #[must_use]
    pub fn doubled(&self) -> u32 {
        match &self.0.as_ref() {
            Some(&count) => count + self.gen(),
            None => self.gen(),
        }
    }
}
