//! Whole functions as people write them, leaning on inference, coercion and methods by name.

use falx::prelude::*;
use half::f16;
use num_complex::Complex;

use crate::digest::items;
use crate::harness::{agrees, each_agrees};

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
