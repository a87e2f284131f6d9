//! Whole functions as people write them, leaning on inference, coercion and methods by name.

use falx::prelude::*;
use half::f16;
use num_complex::Complex;

use crate::digest::items;
use crate::harness::{agrees, each_agrees, queue};

#[test]
fn methods_are_passed_by_name() {
    each_agrees!(for x: f32, in [0.25, -4.0, 9.5];
        [x, 2.0].map(f32::sqrt),
        [x, 2.0].into_iter().fold(f32::NEG_INFINITY, f32::max),
        [x, 2.0].into_iter().map(f32::abs).reduce(f32::min),
        [x, 2.0].into_iter().max_by(f32::total_cmp),
        [x, 2.0].map(f16::from_f32).map(f16::to_f32),
        [x, 2.0].map(Complex::from).iter().map(Complex::norm_sqr).sum::<f32>(),
        [x as u32, 6].into_iter().map(u32::count_ones).fold(0, u32::wrapping_add),
        [x as u8, 6].into_iter().try_fold(250, u8::checked_add),
        [x as i32, 6].into_iter().reduce(std::cmp::max),
        [Some(x), None].into_iter().take_while(Option::is_some).map(Option::unwrap).next(),
        items([&[x][..], &[x, x]].into_iter().map(<[f32]>::len)),
        [x, 2.0].map(Into::<f64>::into),
    );
}

#[test]
fn a_matrix_is_solved_by_elimination() {
    #[device]
    #[allow(clippy::needless_range_loop, reason = "the indices are the algorithm's")]
    fn solve<const N: usize>(mut a: [[f64; N]; N], mut b: [f64; N]) -> Option<[f64; N]> {
        for column in 0..N {
            let pivot = (column..N).max_by(|&i, &j| a[i][column].abs().total_cmp(&a[j][column].abs()))?;
            if a[pivot][column] == 0.0 {
                return None;
            }
            a.swap(column, pivot);
            b.swap(column, pivot);
            let (above, below) = a.split_at_mut(column + 1);
            for (row, at) in below.iter_mut().zip(column + 1..) {
                let factor = row[column] / above[column][column];
                row.iter_mut().zip(&above[column]).for_each(|(x, y)| *x -= factor * y);
                b[at] -= factor * b[column];
            }
        }
        for row in (0..N).rev() {
            let known: f64 = (row + 1..N).map(|k| a[row][k] * b[k]).sum();
            b[row] = (b[row] - known) / a[row][row];
        }
        Some(b)
    }
    each_agrees!(for x: f64, in [0.0, 1.0, -2.5, 4.0];
        solve([[x, 2.0], [2.0, 1.0]], [1.0, x]),
        solve([[0.0, x, 1.0], [3.0, 1.0, x], [x, x, 2.0]], [1.0, 2.0, 3.0]),
    );
}

#[test]
fn a_fourier_transform_runs_in_place() {
    #[device]
    fn transform(mut values: [Complex<f32>; 16]) -> [Complex<f32>; 16] {
        for at in 0..values.len() {
            let reversed = at.reverse_bits() >> (usize::BITS - values.len().ilog2());
            if at < reversed {
                values.swap(at, reversed);
            }
        }
        for half in (0..4).map(|stage| 1 << stage) {
            for block in values.chunks_exact_mut(2 * half) {
                let (low, high) = block.split_at_mut(half);
                for (k, (a, b)) in low.iter_mut().zip(high).enumerate() {
                    let (im, re) = falx::math::f32::sin_cos(-std::f32::consts::PI * k as f32 / half as f32);
                    let turned = *b * Complex { re, im };
                    (*a, *b) = (*a + turned, *a - turned);
                }
            }
        }
        values
    }
    agrees!(transform, (0..9).map(|n| std::array::from_fn(|at| Complex::new((at * n % 7) as f32, at as f32))));
}

#[test]
fn a_stack_machine_interprets_a_table() {
    #[derive(Clone, Copy, DeviceType)]
    enum Op {
        Push(i32),
        Duplicate,
        Multiply,
        JumpBelow { limit: i32, to: usize },
    }
    const PROGRAM: &[Op] = &[Op::Push(3), Op::Multiply, Op::Duplicate, Op::JumpBelow { limit: 500, to: 0 }];

    #[derive(DeviceType)]
    struct Stack<T, const N: usize> {
        slots: [Option<T>; N],
        length: usize,
    }
    #[device]
    impl<T, const N: usize> Stack<T, N> {
        fn new() -> Self {
            Self { slots: std::array::from_fn(|_| None), length: 0 }
        }

        fn push(&mut self, value: T) -> Result<&mut Self, T> {
            let Some(slot) = self.slots.get_mut(self.length) else { return Err(value) };
            *slot = Some(value);
            self.length += 1;
            Ok(self)
        }

        fn pop(&mut self) -> Option<T> {
            self.length = self.length.checked_sub(1)?;
            self.slots[self.length].take()
        }
    }
    #[device]
    fn interpret<const N: usize>(input: i32) -> Result<i32, i32> {
        let (mut stack, mut next) = (Stack::<_, N>::new(), 0);
        stack.push(input)?;
        while let Some(&op) = PROGRAM.get(next) {
            let top = stack.pop().ok_or(-1)?;
            next += 1;
            match op {
                Op::Push(value) => _ = stack.push(top)?.push(value)?,
                Op::Duplicate => _ = stack.push(top)?.push(top)?,
                Op::Multiply => {
                    let other = stack.pop().ok_or(-2)?;
                    stack.push(top * other)?;
                }
                Op::JumpBelow { limit, to } if top < limit => next = to,
                Op::JumpBelow { .. } => {}
            }
        }
        stack.pop().ok_or(-3)
    }
    each_agrees!(for n: i32, in 1..30; interpret::<1>(n), interpret::<4>(n));
}

#[test]
fn references_coerce_and_operators_take_them() {
    #[device]
    fn bumped(values: &mut [u32; 3]) -> &[u32] {
        values[0] += 1;
        values
    }
    #[device]
    fn longer<'a>(a: &'a [u32], b: &'a [u32]) -> &'a [u32] {
        if a.len() > b.len() { a } else { b }
    }
    each_agrees!(for n: u32, in 0..4;
        items(longer(bumped(&mut [n, 1, 2]), &[7, 8, 9, 10][n as usize..]).iter()),
        { let chosen: &[u32] = match n { 0 => &[], 1 => &[1], _ => &[n, n] }; items(chosen.iter()) },
        [n as i32, -2].iter().map(|x| -x * x + x.abs()).sum::<i32>(),
        [n > 1, false].iter().map(|x| !x).filter(|&x| x).count(),
        [n, 2].iter().filter(|x| x.is_power_of_two() && x.pow(2) > 1).max().copied(),
        { let mut values = [n, 2]; for x in &mut values { *x = x.wrapping_mul(3).min(7) } values },
        { let mut values = [n as f32, 2.0]; values.iter_mut().for_each(|x| *x = x.max(1.5).sqrt()); values },
    );
}

#[test]
#[allow(non_upper_case_globals, unused_variables, reason = "the names hide variables")]
fn names_resolve_as_on_the_host() {
    mod other {
        pub const offset: u32 = 50;
    }
    #[device]
    fn shadowed(n: u32) -> (u32, u32) {
        fn doubled(n: u32) -> u32 {
            2 * n
        }
        const fn initial() -> u32 {
            "ab".len() as u32
        }
        let (plain, offset) = (1, const { initial() });
        let r#plain = doubled(n);
        (plain, {
            use other::offset;
            offset + n
        })
    }
    agrees!(shadowed, 0..3);
}

#[test]
fn own_names_may_be_those_of_core() {
    #[derive(Clone, Copy, DeviceType)]
    enum Status {
        Ok,
        Diverged(u32),
    }
    #[derive(Clone, Copy, DeviceType)]
    struct Index(u32);
    #[device]
    impl Index {
        fn new(n: u32) -> Self {
            Self(n + 1)
        }

        #[cfg_attr(test, host)]
        #[expect(dead_code, reason = "it only has to compile")]
        fn label(self) -> String {
            self.0.to_string()
        }
    }
    each_agrees!(for n: u32, in 0..3;
        matches!(if n == 0 { Status::Ok } else { Status::Diverged(n) }, Status::Ok),
        matches!([0].binary_search(&n).map_err(|_| n).map_err(Status::Diverged), Err(Status::Diverged(1))),
        matches!(n.checked_sub(1).map_or(Status::Ok, Status::Diverged), Status::Diverged(1)),
        Index::new(n).0,
    );
}

#[test]
fn traits_extend_slices_and_have_constants_of_their_own_types() {
    #[device(?Sized)]
    trait Total {
        fn total(&self) -> u32;

        fn twice(&self) -> u32 {
            2 * self.total()
        }
    }
    #[device]
    impl Total for [u32] {
        fn total(&self) -> u32 {
            self.iter().sum()
        }
    }
    #[device]
    trait Settings {
        type Word: Into<u64>;
        const SEED: Self::Word;

        fn steps() -> impl Iterator<Item = u64>;
    }
    struct Narrow;
    #[device]
    impl Settings for Narrow {
        type Word = u8;
        const SEED: u8 = 3;

        fn steps() -> impl Iterator<Item = u64> {
            (1..4).rev()
        }
    }
    #[device]
    fn seed<S: Settings>() -> u64 {
        S::SEED.into() + S::steps().sum::<u64>()
    }
    each_agrees!(for n: u32, in 0..3; [n, 2][..].twice(), seed::<Narrow>() + u64::from(n));
}

#[test]
fn types_hold_generic_arrays_and_static_tables() {
    #[device]
    #[derive(Clone, PartialEq, DeviceType)]
    struct Lanes<T>([T; 2]);
    #[derive(DeviceType)]
    struct Filter {
        taps: &'static [u32],
    }
    const TAPS: &[u32] = &[1, 4, 6];
    each_agrees!(for n: u32, in 0..3; Lanes([n, 1]).clone() == Lanes([1, 1]), Filter { taps: TAPS }.taps[n as usize]);
}

#[test]
fn a_lambda_captures_fields_of_self() -> falx::Result<()> {
    struct Bodies {
        positions: Buffer<f32>,
        speeds: Buffer<f32>,
        step: f32,
    }
    impl Bodies {
        fn advance(&mut self) -> falx::Result<Event> {
            queue().parallel_for(2, lambda!(|i| self.positions[i] += self.speeds[i].max(-self.step) * self.step))
        }
    }
    let mut bodies = Bodies { positions: Buffer::from([1.0, 2.0]), speeds: Buffer::from([4.0, -6.0]), step: 0.5 };
    bodies.advance()?;
    assert_eq!(bodies.positions.to_vec()?, [3.0, 1.75]);
    Ok(())
}

#[test]
fn a_parameter_may_have_any_name() -> falx::Result<()> {
    #[kernel]
    fn fill(i: usize, twin: u32, call: &mut [u32]) {
        call[i] = twin;
    }
    let mut filled = Buffer::zeroed(1);
    queue().parallel_for(1, fill(7, &mut filled))?;
    assert_eq!(filled.to_vec()?, [7]);
    Ok(())
}
