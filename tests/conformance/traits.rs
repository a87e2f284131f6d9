//! Generics, traits, methods and overloaded operators.

use std::cmp::Ordering;
use std::iter::Sum;
use std::ops::{Add, AddAssign, BitOr, Index, IndexMut, Mul, Neg, Not, Shl};

use falx::prelude::*;

use crate::harness::{each_agrees, pairs, queue};

#[device]
#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
struct Vector<T, const N: usize>([T; N]);

#[device]
impl<T: Copy + Add<Output = T>, const N: usize> Add for Vector<T, N> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|axis| self[axis] + other[axis]))
    }
}

#[device]
impl<T, const N: usize> AddAssign<&Self> for Vector<T, N>
where
    T: Copy + AddAssign,
{
    fn add_assign(&mut self, other: &Self) {
        for axis in 0..N {
            self[axis] += other[axis];
        }
    }
}

#[device]
impl<const N: usize> Mul<Vector<f32, N>> for f32 {
    type Output = Vector<f32, N>;

    fn mul(self, vector: Vector<f32, N>) -> Self::Output {
        Vector(vector.0.map(|x| self * x))
    }
}

#[device]
impl<T: Neg<Output = T>, const N: usize> Neg for Vector<T, N> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.map(T::neg))
    }
}

#[device]
impl<T, const N: usize> Index<usize> for Vector<T, N> {
    type Output = T;

    fn index(&self, axis: usize) -> &T {
        &self.0[axis]
    }
}

#[device]
impl<T, const N: usize> IndexMut<usize> for Vector<T, N> {
    fn index_mut(&mut self, axis: usize) -> &mut T {
        &mut self.0[axis]
    }
}

#[device]
impl<const N: usize> Sum for Vector<f32, N> {
    fn sum<I: Iterator<Item = Self>>(vectors: I) -> Self {
        vectors.fold(Self([0.0; N]), Add::add)
    }
}

#[test]
fn operators_are_overloaded() {
    #[derive(Clone, Copy, DeviceType)]
    struct Flags(u8);
    #[device]
    impl BitOr for Flags {
        type Output = Self;

        fn bitor(self, other: Self) -> Self {
            Self(self.0 | other.0)
        }
    }
    #[device]
    impl Not for Flags {
        type Output = bool;

        fn not(self) -> bool {
            self.0 == 0
        }
    }
    #[device]
    impl Shl<usize> for &Flags {
        type Output = Flags;

        fn shl(self, by: usize) -> Flags {
            Flags(self.0 << by)
        }
    }
    each_agrees!(for (x, at): (f32, usize), in pairs([0.0, 1.5, -2.0], 0..4);
        (2.0 * Vector([x, 1.0]) + -Vector([0.5, x])).0,
        { let mut v = Vector([1, 2, 3]); v += &Vector([at; 3]); v[at] *= 10; (v.0, v == Vector([10, 2, 3])) },
        { let mut m = Vector([Vector([x; 2]); 3]); m[at][1] = 7.0; m[0].0.reverse(); (m + m).0.map(|row| row.0) },
        (0..at).map(|n| n as f32 * Vector([x, 1.0])).sum::<Vector<f32, 2>>().0,
        !(Flags(x as u8) | &Flags(at as u8) << at),
    );
}

#[test]
fn index_and_index_mut_are_told_apart() {
    #[derive(DeviceType)]
    struct Grid {
        cells: [u32; 6],
        writes: u32,
    }
    #[device]
    impl Index<(usize, usize)> for Grid {
        type Output = u32;

        fn index(&self, (row, column): (usize, usize)) -> &u32 {
            &self.cells[row * 3 + column]
        }
    }
    #[device]
    impl IndexMut<(usize, usize)> for Grid {
        fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut u32 {
            self.writes += 1;
            &mut self.cells[row * 3 + column]
        }
    }
    #[device]
    fn run(at: (usize, usize)) -> ([u32; 6], u32) {
        let mut grid = Grid { cells: [1; 6], writes: 0 };
        grid[at] = grid[(0, 0)].pow(2) + 4;
        grid[(1, 2)] += grid[at];
        let cell = &mut grid[(0, 1)];
        *cell += 1;
        grid[(0, 2)].add_assign(3);
        (grid.cells, grid.writes)
    }
    each_agrees!(for at: (usize, usize), in pairs(0..3, 0..3); run(at));
}

#[test]
fn traits_have_defaults_types_and_constants() {
    #[device]
    trait Monoid {
        type Value: Copy + From<u8>;
        const COST: u32 = 1;

        fn identity() -> Self::Value;
        fn combine(&self, a: Self::Value, b: Self::Value) -> Self::Value;

        fn reduce(&self, bytes: &[u8]) -> Self::Value {
            bytes.iter().fold(Self::identity(), |total, &byte| self.combine(total, byte.into()))
        }
    }
    #[device]
    trait Priced: Monoid {
        fn price(&self, count: u32) -> u32 {
            count * Self::COST
        }
    }
    #[device]
    impl<M: Monoid> Priced for M {}

    #[derive(DeviceType)]
    struct Modular<const MODULUS: u64>;
    #[device]
    impl<const MODULUS: u64> Monoid for Modular<MODULUS> {
        type Value = u64;
        const COST: u32 = MODULUS as u32;

        fn identity() -> u64 {
            1
        }
        fn combine(&self, a: u64, b: u64) -> u64 {
            a * b % MODULUS
        }
    }
    #[derive(DeviceType)]
    struct Decay(f32);
    #[device]
    impl Monoid for Decay {
        type Value = f32;

        fn identity() -> f32 {
            0.0
        }
        fn combine(&self, a: f32, b: f32) -> f32 {
            a * self.0 + b
        }
        fn reduce(&self, bytes: &[u8]) -> f32 {
            self.combine(bytes[0].into(), bytes[1].into())
        }
    }
    #[device]
    fn priced<M>(monoid: &M, bytes: &[u8]) -> (M::Value, u32)
    where
        M: Priced,
    {
        (monoid.reduce(bytes), Priced::price(monoid, 3) + M::COST)
    }
    each_agrees!(for n: u8, in 0..20;
        priced(&Modular::<7>, &[n, 3, 5]),
        priced(&Modular::<11>, &[n, 3, 5]),
        priced(&Decay(0.5), &[n, 3, 5]),
        (<Decay as Monoid>::identity(), Decay::combine(&Decay(2.0), n.into(), 1.0)),
    );
}

#[test]
fn derived_traits_mean_what_they_do_on_the_host() {
    #[device]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, DeviceType)]
    enum Rank {
        Number(u8),
        #[default]
        Face,
        Joker {
            is_red: bool,
        },
    }
    #[device]
    #[derive(Clone, Debug, Default, PartialEq, PartialOrd, DeviceType)]
    struct Card<T> {
        rank: Rank,
        weight: T,
    }
    let ranks =
        [Rank::Number(2), Rank::Number(9), Rank::Face, Rank::Joker { is_red: false }, Rank::Joker { is_red: true }];
    each_agrees!(for ((a, b), weight): ((Rank, Rank), f32), in pairs(pairs(ranks, ranks), [0.0, 1.0, f32::NAN]);
        ([a == b, a != b, a < b, a >= b, a.max(b) == a, a == Rank::default()], a.cmp(&b)),
        {
            let (first, second) = (Card { rank: a, weight }, Card { rank: b, ..Default::default() });
            (first.clone() == second, first.partial_cmp(&second), first <= second)
        },
    );
}

#[test]
fn written_comparisons_and_clones_are_the_ones_called() {
    #[derive(Debug, DeviceType)]
    struct Clock(u32);
    #[device]
    impl Clone for Clock {
        fn clone(&self) -> Self {
            Self(self.0 + 12)
        }
    }
    #[device]
    impl PartialEq for Clock {
        fn eq(&self, other: &Self) -> bool {
            self.0 % 12 == other.0 % 12
        }
    }
    #[device]
    impl PartialOrd for Clock {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            (self.0 % 12).partial_cmp(&(other.0 % 12))
        }
    }
    each_agrees!(for hour: u32, in 0..30;
        (Clock(hour) != Clock(3), Clock(hour) > Clock(3), Some(Clock(hour)) == Some(Clock(3)), [Clock(3)].contains(&Clock(hour))),
        (Clock(hour).clone().0, Some(&Clock(hour)).cloned().map(|it| it.0)),
        { let mut clocks = [Clock(0), Clock(0), Clock(0)]; clocks.fill(Clock(hour)); clocks.map(|it| it.0) },
    );
}

#[test]
fn an_inherent_float_method_wins_over_a_traits() {
    #[device]
    trait Odd: Copy {
        fn sqrt(self) -> Self;
        fn abs(self) -> Self;
    }
    #[device]
    impl Odd for f32 {
        fn sqrt(self) -> Self {
            self.sqrt() + 100.0
        }
        fn abs(self) -> Self {
            Self::abs(self) + 1000.0
        }
    }
    #[device]
    impl Odd for u8 {
        fn sqrt(self) -> Self {
            self.isqrt()
        }
        fn abs(self) -> Self {
            self + 1
        }
    }
    #[device]
    fn generic<T: Odd>(x: T) -> T {
        x.abs().sqrt()
    }
    each_agrees!(for x: f32, in [4.0, -9.0];
        [x.sqrt(), x.abs(), f32::abs(x), Odd::abs(x), <f32 as Odd>::sqrt(x), generic(x)],
        ((x as u8).sqrt(), generic(x as u8)),
    );
}

#[test]
fn a_marked_trait_is_still_ordinary_rust_on_the_host() {
    #[device]
    trait Filter {
        fn apply(&self, x: f32) -> f32;

        #[host]
        fn describe(&self) -> String;
    }
    #[derive(Clone, Copy, DeviceType)]
    struct Gain(f32);
    #[device]
    impl Gain {
        fn new(factor: f32) -> Self {
            Self(factor)
        }

        #[host]
        fn parse(text: &str) -> Self {
            Self::new(text.parse().unwrap())
        }
    }
    #[device]
    impl Filter for Gain {
        fn apply(&self, x: f32) -> f32 {
            x * Self::new(self.0).0
        }

        #[host]
        fn describe(&self) -> String {
            format!("gain {}", self.0)
        }
    }
    #[kernel]
    fn filter<F: Filter + DeviceType + Copy>(i: usize, filter: F, samples: &mut [f32]) {
        samples[i] = filter.apply(samples[i]);
    }
    let boxed: Box<dyn Filter> = Box::new(Gain::parse("2.5"));
    let mut samples = Buffer::from(vec![2.0]);
    queue().parallel_for(1, filter(Gain::parse("2.5"), &mut samples)).unwrap();
    assert_eq!((samples.to_vec().unwrap(), &*boxed.describe()), (vec![boxed.apply(2.0)], "gain 2.5"));
}

#[test]
fn functions_and_closures_are_passed_on() {
    #[device]
    fn compose<A, B, C>(f: impl Fn(A) -> B, g: impl Fn(B) -> C) -> impl Fn(A) -> C {
        move |x| g(f(x))
    }
    #[device]
    fn square<T: Copy + Mul<Output = T>>(x: T) -> T {
        x * x
    }
    #[device]
    fn repeat<const TIMES: usize>(step: &mut impl FnMut(usize)) {
        (0..TIMES).for_each(step);
    }
    each_agrees!(for n: u8, in 0..20;
        compose(compose(f32::from, square), |x| x + f32::from(n))(n),
        compose(square::<u8>, Some)(n),
        { let mut total = 0; let mut add = |k| total += k * usize::from(n); repeat::<3>(&mut add); repeat::<4>(&mut add); total },
        { let adder = |a: u8| move |b: u8| a + b; adder(n)(adder(1)(2)) },
        [n, 1].map(|x| [x]).map(Vector).map(|v| v[0]),
    );
}
