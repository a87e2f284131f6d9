//! References, closures and shapes that grow in loops: what lowering must follow without pointers or types.

// These are written to take the long way round.
#![allow(clippy::needless_borrow, clippy::needless_range_loop, clippy::manual_swap, unused_assignments)]

use falx::prelude::*;

use crate::harness::agrees;

const TABLE: [u32; 40] = {
    let (mut table, mut i) = ([0; 40], 0);
    while i < 40 {
        table[i] = (i * i) as u32;
        i += 1;
    }
    table
};

#[test]
fn a_reference_is_chosen_at_run_time() {
    #[device]
    fn run(n: u32) -> [u32; 4] {
        let (mut a, mut b, mut array) = (1, 2, [3, 4, 5]);
        let chosen = match n % 3 {
            0 => &mut a,
            1 => &mut b,
            _ => &mut array[n as usize % 4],
        };
        *chosen += 10;
        let read = if n > 5 { &TABLE[n as usize] } else { &b };
        [a, *read, array[1], array[2]]
    }
    agrees!(run, 0..50);
}

#[test]
fn slices_swap_roles_in_a_loop() {
    #[device]
    fn run(rounds: usize) -> [u32; 4] {
        let (mut first, mut second) = ([1, 2, 3, 4], [0; 4]);
        let (mut from, mut to) = (&mut first[..], &mut second[..]);
        for _ in 0..rounds {
            for i in 0..from.len() {
                to[i] = from[i] + from[(i + 1) % 4];
            }
            std::mem::swap(&mut from, &mut to);
        }
        first
    }
    agrees!(run, 0..9);
}

#[test]
fn an_option_gains_its_payload_after_the_loop_has_read_it() {
    #[device]
    fn run(limit: u32) -> u32 {
        let (mut best, mut earlier): (Option<&u32>, Option<&u32>) = (None, None);
        let mut total = 0;
        for value in TABLE.iter().filter(|value| **value < limit) {
            total += earlier.map_or(1000, |it| *it);
            earlier = best;
            best = if value % 3 == 0 { Some(&7) } else { Some(value) };
        }
        total + best.copied().unwrap_or_default()
    }
    agrees!(run, (0..2000).step_by(37));
}

#[test]
fn a_coerced_reference_outlives_the_one_it_came_through() {
    #[derive(DeviceType)]
    struct View<'a> {
        values: &'a [u32],
    }
    #[device]
    fn keep(values: &[u32]) -> &[u32] {
        values
    }
    #[device]
    fn run(n: usize) -> [u32; 5] {
        let mut slice = &TABLE[n..];
        let typed: &[u32] = &slice;
        let (passed, field) = (keep(&&slice), View { values: &slice });
        let wrapped: Option<&[u32]> = Some(&slice);
        slice = &slice[1..];
        [typed[0], passed[0], field.values[0], wrapped.map_or(0, |it| it[0]), slice[0]]
    }
    agrees!(run, 0..42);
}

#[test]
fn closures_capture_places() {
    #[derive(DeviceType)]
    struct State<'a> {
        values: &'a [u32],
        count: u32,
    }
    #[device]
    fn twice(mut step: impl FnMut(u32) -> u32) -> u32 {
        step(1) + step(2)
    }
    #[device]
    fn counter(mut next: u32) -> impl FnMut() -> u32 {
        move || {
            next += 1;
            next
        }
    }
    #[device]
    fn run(n: u32) -> [u32; 5] {
        let mut state = State { values: &TABLE[3..], count: n };
        let first = || state.values[0];
        let sum = twice(|k| {
            state.count += k;
            state.count * first()
        });
        let (mut one, mut other) = (counter(n), counter(100));
        let mut slice = &TABLE[..n as usize];
        let length = || slice.len() as u32;
        slice = &[];
        [sum, state.count, one() + one(), other(), length() + slice.len() as u32]
    }
    agrees!(run, 0..20);
}

#[test]
fn long_arrays_are_values() {
    #[device]
    fn bumped(mut rows: [[u32; 40]; 3], at: usize) -> [[u32; 40]; 3] {
        rows[at % 3][at] += 1;
        rows
    }
    #[device]
    fn run(at: usize) -> [[u32; 40]; 3] {
        let mut rows = [TABLE; 3];
        let before = rows;
        rows[1] = [9; 40];
        rows[2] = bumped(rows, at)[at % 3];
        rows[0][0] = before[1][at];
        rows
    }
    agrees!(run, 0..42);
}

#[test]
fn math_and_formatting_reach_the_library() {
    #[device]
    fn run(x: f32) -> [f32; 3] {
        assert!(x < 90.0, "{x:>8.2} is too large for {:?}", Some([1u8, 2]));
        [falx::math::f32::sin(x), x % 7.5, (x as i128 * 3) as f32]
    }
    agrees!(run, (-100..100).map(|n| n as f32 * 1.1));
}
