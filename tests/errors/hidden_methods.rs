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

mod extension {
    use falx::prelude::*;

    trait Pairs {
        fn contains(&self, value: &u32) -> bool;
    }

    impl Pairs for [u32; 2] {
        fn contains(&self, value: &u32) -> bool {
            (self[0]..self[1]).contains(value)
        }
    }

    #[device]
    fn before_the_slice(pair: [u32; 2]) -> bool {
        pair.contains(&1)
    }

    #[derive(Clone, Copy, DeviceType)]
    struct Cell(u32);

    #[device]
    impl Cell {
        fn level(&self) -> u32 {
            self.0
        }
    }

    trait Level {
        fn level(self) -> u32;
    }

    impl Level for Cell {
        fn level(self) -> u32 {
            0
        }
    }

    #[device]
    fn before_the_reference(cell: Cell) -> u32 {
        cell.level()
    }

    trait Sign {
        fn signum(self) -> Self;
    }

    impl Sign for u32 {
        fn signum(self) -> u32 {
            7
        }
    }

    #[device]
    fn where_only_signed_types_have_one(n: u32) -> u32 {
        n.signum()
    }
}

#[kernel]
fn in_a_kernel(i: usize, values: &mut [i32]) {
    values[i] = values[i].rem(5);
}

mod generic {
    use falx::prelude::*;

    #[derive(DeviceType)]
    struct Boxed<T>(T);

    #[device]
    trait Measure {
        fn size(&self) -> u32 {
            1
        }
        fn size_with<U>(&self, other: U) -> u32;
    }

    #[device]
    impl<T> Measure for Boxed<T> {
        fn size_with<U>(&self, _: U) -> u32 {
            2
        }
    }

    impl Boxed<u32> {
        fn size(&self) -> u32 {
            4
        }
    }

    impl<T: Copy> Boxed<T> {
        fn size_with<U>(&self, _: U) -> u32 {
            8
        }
    }
}

mod behind_a_reference {
    use falx::prelude::*;

    #[derive(Clone, Copy, DeviceType)]
    struct Disc<T>(T);

    impl<T> Disc<T> {
        fn clone(&self) -> u32 {
            0
        }
    }

    impl Disc<f32> {
        fn area(&self) -> f32 {
            1.0
        }
    }

    #[device]
    trait Area {
        fn area(self) -> f32;
    }

    #[device]
    impl Area for &Disc<f32> {
        fn area(self) -> f32 {
            2.0
        }
    }

    #[device(?Sized)]
    trait Text {
        fn is_ascii(&self) -> bool;
    }

    #[device]
    impl Text for [u8] {
        fn is_ascii(&self) -> bool {
            true
        }
    }
}

mod own_panic {
    macro_rules! panic {
        ($($anything:tt)*) => {
            ()
        };
    }

    #[falx::device]
    fn goes_on(n: i32) {
        if n < 0 {
            panic!("negative");
        }
    }
}

fn main() {}
