//! Device code across modules, crates, renamings and `macro_rules!`.

use falx::prelude::*;
use second_crate::{Columns, Figure, Point, Shape};

use crate::harness::{agrees, each_agrees, queue};

mod outer {
    use falx::prelude::*;

    pub use self::inner::triple as exported;

    const OFFSET: u32 = 7;

    #[device]
    pub fn shift(n: u32) -> u32 {
        n + OFFSET
    }

    /// It shares its name with a function of `core` that the library has.
    #[device]
    pub fn max(a: u32, b: u32) -> u32 {
        a * 100 + b
    }

    pub mod inner {
        #[falx::device]
        pub fn triple(n: u32) -> u32 {
            super::shift(n) * 3 + self::shift(super::OFFSET)
        }

        #[falx::device]
        fn shift(n: u32) -> u32 {
            n << 8
        }
    }
}

#[test]
fn paths_and_renamings_reach_the_same_function() {
    use std::cmp::Ordering::{self as Order, Less};

    use outer::inner::{self as module, triple as renamed};
    use outer::*;
    use second_crate::Point as Place;
    type Plane = Point<u32>;

    each_agrees!(for n: u32, in 0..5;
        [shift(n), exported(n), renamed(n), module::triple(n), crate::paths::outer::inner::triple(n)],
        [max(n, 2), std::cmp::max(n, 2), ::core::cmp::min(n, 2)],
        (Place { x: n, y: 1 } + Plane { x: 2, y: n }).x,
        match n.cmp(&2) { Less => 0, Order::Equal => 1, Order::Greater => 2 },
        { let r#loop = n; let shift = |n: u32| n + r#loop; shift(1) },
    );
}

#[test]
fn another_crates_functions_and_traits_run() {
    #[derive(DeviceType)]
    struct Strip(f32);
    #[device]
    impl Shape for Strip {
        fn area(&self) -> f32 {
            self.0
        }
    }
    each_agrees!(for n: u8, in 0..4;
        second_crate::scramble(n.into()),
        second_crate::Counter((n > 1).then_some(n.into())).doubled(),
        (Point { x: f32::from(n), y: 4.0 }.length(), Point { x: f64::from(n), y: 4.0 }.length()),
        Point { x: 5, y: 6 }[usize::from(n)],
        (Point { x: n, y: 1 } < Point { x: 2, y: 0 }, Point { x: n, y: 0 } == Point::default()),
        (Strip(n.into()).is_large(), Figure::Square(n.into()).is_large(), Figure::Empty.area()),
    );
}

#[test]
fn another_crates_kernels_launch() {
    let (queue, mut lengths) = (queue(), Buffer::zeroed(2));
    let (x, y) = (Buffer::from(vec![3.0, 5.0]), Buffer::from(vec![4.0, 12.0]));
    queue.parallel_for(2, second_crate::lengths(Columns::from_buffers(&x, &y), &mut lengths)).unwrap();
    second_crate::offset(&queue, &mut lengths, 0.5).unwrap();
    assert_eq!(lengths.to_vec().unwrap(), [5.5, 13.5]);
}

#[test]
fn a_macros_names_and_labels_are_its_own() {
    macro_rules! generate {
        ($name:ident($parameter:ident), $label:lifetime, $inner:stmt, $result:expr) => {
            #[device]
            fn $name($parameter: u32) -> [u32; 3] {
                let x = 1000;
                let mut rounds = 0;
                $label: for _ in 0..3 {
                    'again: for x in 0..4 {
                        rounds += x;
                        if x == 2 {
                            break 'again;
                        }
                        $inner
                    }
                    rounds += 10;
                }
                [x, rounds, $result * 2]
            }
        };
    }
    generate!(run(x), 'again, if x == 1 { break 'again }, x + 1);
    assert_eq!([run(0), run(1)], [[1000, 39, 2], [1000, 0, 4]]);
    agrees!(run, 0..3);
}

#[test]
fn a_macro_writes_types_impls_and_kernels() {
    macro_rules! record {
        ($name:ident, $kernel:ident: $($field:ident: $ty:ty),*) => {
            #[derive(Clone, Copy, DeviceType)]
            struct $name { $($field: $ty),* }
            #[device]
            impl $name {
                fn total(&self) -> f64 {
                    0.0 $(+ <f64 as From<$ty>>::from(self.$field))*
                }
            }
            #[kernel]
            fn $kernel(i: usize, $($field: $ty,)* totals: &mut [f64]) {
                totals[i] = $name { $($field),* }.total();
            }
        };
    }
    record!(Sample, total: i: u8, totals: f32);
    let mut totals = Buffer::zeroed(2);
    queue().parallel_for(2, total(3, 0.5, &mut totals)).unwrap();
    assert_eq!(totals.to_vec().unwrap(), [3.5; 2]);
}

mod marked {
    #[falx::device]
    pub fn step<T: falx::Number>(x: T) -> T {
        x + x
    }
}

mod hiding {
    pub use super::marked::*;

    pub fn step<T>(x: T) -> T {
        x
    }
}

#[test]
fn an_unmarked_function_that_hides_a_marked_one_is_refused() {
    #[kernel]
    fn calls(i: usize, out: &mut [u32]) {
        out[i] = hiding::step(3);
    }
    #[kernel]
    fn passes(i: usize, out: &mut [u32]) {
        out[i] = Some(3).map_or(0, hiding::step);
    }
    let mut out = Buffer::zeroed(1);
    for launched in [queue().parallel_for(1, calls(&mut out)), queue().parallel_for(1, passes(&mut out))] {
        let error = launched.unwrap_err();
        assert!(error.message().contains("hiding::step<u32>` cannot run on a device"), "{error}");
    }
    assert_eq!((marked::step(3), hiding::step(3)), (6, 3));
}

#[test]
fn a_renamed_variant_is_the_one_that_rustc_finds() {
    use std::option::Option::{None as Nothing, Some as Just};

    use Side::{Far as Near, Left as Right, Near as Far, Right as Left, Up as Down};

    #[derive(Clone, Copy, DeviceType)]
    enum Side<T> {
        Left(T),
        Right(T),
        Near { by: u32 },
        Far { by: u32 },
        Up,
        Down,
    }

    #[device]
    fn rank<T>(side: &Side<T>) -> u32 {
        match side {
            Right(_) => 1,
            Left(_) => 2,
            Near { by } => 3 + by,
            Far { by: 0 } | Down => 20,
            Far { .. } | Side::Down => 21,
        }
    }

    #[device]
    fn side(n: u32) -> Side<u32> {
        [Side::Left(n), Side::Right(n), Side::Near { by: n % 4 }, Side::Far { by: n }, Side::Up, Side::Down]
            [n as usize % 6]
    }

    each_agrees!(for n: u32, in 0..12;
        rank(&side(n)),
        [rank(&Left(&n)), rank(&Right(|| n)), rank::<u8>(&Near { by: n }), rank::<u8>(&Down)],
        matches!(Left(n), Side::Left(_)),
        if let Just(Right(x)) = (n > 0).then_some(side(n)) { Just(x) } else { Nothing },
        { let Left(x): Side<u32> = side(n) else { return crate::digest::digest(&0) }; x },
        {
            use Result::{Err as Good, Ok as Bad};
            let outcome = if n > 5 { Good((n, 1)) } else { Bad((2, n)) };
            let first = |(Good((x, _)) | Bad((_, x))): Result<(u32, u32), (u32, u32)>| x;
            let mut sum = first(outcome);
            for Good((_, x)) | Bad((x, _)) in [outcome; 2] {
                sum += 100 * x;
            }
            sum
        },
    );
}

#[test]
fn a_method_that_only_one_signedness_has_may_be_the_users_on_the_other() {
    #[device]
    trait Other {
        fn signum(self) -> Self;
        fn is_power_of_two(&self) -> bool;
    }

    macro_rules! others {
        ($($ty:ty)*) => {$(
            #[device]
            impl Other for $ty {
                fn signum(self) -> Self {
                    self / 2
                }
                fn is_power_of_two(&self) -> bool {
                    *self == 3
                }
            }
        )*};
    }
    others!(u32 i32);

    each_agrees!(for n: u32, in 0..9;
        [n.signum(), u32::signum(n)], [(n as i32).signum(), i32::signum(n as i32)],
        [n.is_power_of_two(), (n as i32).is_power_of_two()],
    );
}

#[test]
fn an_unmarked_function_that_hides_a_marked_one_is_refused_beside_unsafe_code() {
    use outer::*;

    #[device]
    unsafe fn first<T: Copy>(values: &[T]) -> T {
        // SAFETY: the caller gives at least one value.
        unsafe { *values.get_unchecked(0) }
    }

    let mut values = Buffer::from([5]);
    // SAFETY: there is one value.
    queue().parallel_for(1, lambda!(|i| values[i] = shift(unsafe { first(values) }))).unwrap();
    assert_eq!(values.to_vec().unwrap(), [12]);
    {
        fn shift(n: u32) -> u32 {
            n
        }
        // SAFETY: as above.
        let outcome = queue().parallel_for(1, lambda!(|i| values[i] = shift(unsafe { first(values) })));
        assert!(outcome.unwrap_err().message().contains("shift` cannot run on a device"));
    }
}

#[test]
fn a_constant_may_be_a_reference() {
    const ORIGIN: &Point<u32> = &Point { x: 3, y: 4 };
    const STEP: &u32 = &5;

    const RAGGED: [&[u32]; 3] = [&[], &[7], &[8, 9]];

    each_agrees!(for n: u32, in 0..4;
        ORIGIN.y + n * STEP, (*ORIGIN + *ORIGIN).x,
        RAGGED[n as usize].iter().sum::<u32>(), RAGGED.iter().map(|row| row.len()).max(),
    );
}

#[test]
fn a_method_is_found_behind_several_references() {
    each_agrees!(for n: u32, in 0..4;
        { let (mut a, mut b) = ([n, 1], [2, n]); for row in &mut [&mut a, &mut b] { row.reverse() } (a, b) },
        [&[n, 1], &[1, 2]].iter().max_by_key(|row| row.iter().sum::<u32>()).map(|row| row[0]),
        { let deep = &&&&n; deep.count_ones() },
    );
}

#[test]
fn an_inherent_function_is_not_taken_for_that_of_cores_trait() {
    #[derive(Clone, Copy, Default, DeviceType)]
    struct Level<T>(T);

    impl Level<u32> {
        fn from(level: Self) -> Self {
            Self(level.0 + 1)
        }

        fn default() -> Self {
            Self(1)
        }
    }

    let mut values = Buffer::from([5u32]);
    let converted = queue().parallel_for(1, lambda!(|i| values[i] = Level::from(Level(values[i])).0));
    let made = queue().parallel_for(1, lambda!(|i| values[i] = Level::<u32>::default().0));
    for (outcome, name) in [(converted, "from"), (made, "default")] {
        assert!(outcome.unwrap_err().message().contains(&format!("{name}` cannot run on a device")));
    }
}

#[test]
fn a_namesake_of_cores_function_takes_a_closure_from_an_operator() {
    #[derive(Clone, Copy, DeviceType)]
    struct Level(u32);

    #[device]
    fn repeat(value: u32, step: impl Fn(u32) -> u32) -> u32 {
        step(step(value))
    }

    #[device]
    impl std::ops::Neg for Level {
        type Output = u32;

        fn neg(self) -> u32 {
            repeat(self.0, |value| value * 3)
        }
    }

    each_agrees!(for n: u32, in 0..3; -Level(n));
}
