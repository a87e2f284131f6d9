#![forbid(missing_docs)]
//! Unmarked methods that the host would call instead of the ones that a device sees.

use falx::prelude::*;

#[device]
#[derive(PartialEq, Eq, PartialOrd, Ord, DeviceType)]
struct Corner(u32, u32);

impl Corner {
    fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }
}

#[derive(Default, DeviceType)]
struct Scale(f32);

impl Scale {
    fn default() -> Self {
        Self(1.0)
    }
}

trait Modulo {
    fn rem(self, modulus: Self) -> Self;
}

impl Modulo for i32 {
    fn rem(self, modulus: i32) -> i32 {
        self.rem_euclid(modulus)
    }
}

/// Is public, so that the lint applies.
#[device]
pub fn wrapped(n: i32) -> i32 {
    n.rem(5)
}

#[device]
fn hides_a_marked_function(n: i32) -> i32 {
    const fn wrapped(n: i32) -> i32 {
        n
    }
    wrapped(n)
}

mod own_macro {
    macro_rules! matches {
        ($($anything:tt)*) => {
            true
        };
    }

    #[falx::device]
    fn uses_it(_n: i32) -> bool {
        matches!(_n, 1)
    }
}

mod steps {
    #[falx::device]
    pub fn step(n: i32) -> i32 {
        n + 1
    }
}

#[device]
fn hides_a_variable(n: i32) -> i32 {
    let step = |n: i32| n + 2;
    let first = step(n);
    {
        use steps::*;
        step(first)
    }
}

fn main() {}
