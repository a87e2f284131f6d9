//! What has gone wrong on AMD GPUs, whose items run in step as the lanes of a wave.

use falx::prelude::*;
use half::f16;

use crate::edges::random_words;
use crate::harness::{each_agrees, pairs, queue};

#[test]
fn the_panic_that_came_first_is_the_one_reported() {
    #[kernel]
    fn passed_on(item: NdItem<1>, culprit: usize, rounds: &[u32], out: &mut [u32]) {
        let index: &mut usize = item.local();
        *index = usize::MAX;
        item.barrier();
        for round in 0..rounds[0] {
            if item.local_id(0) == culprit {
                match rounds.get(round as usize) {
                    Some(_) => {}
                    None => panic!("round {} of {}", round as usize, rounds.len()),
                }
            }
        }
        if item.local_id(0) == culprit {
            *index = 0;
        }
        item.barrier();
        // Without the culprit all the others fail here, with as many words to report.
        out[item.global_id(0)] = rounds[*index];
    }
    for culprit in [0, 40, 129] {
        let (range, mut out) = (NdRange::new([130], [130]), Buffer::zeroed(130));
        queue().parallel_for(range, passed_on(culprit, &Buffer::from([1]), &mut out)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [1; 130]);
        queue().parallel_for(range, passed_on(culprit, &Buffer::from([2]), &mut out)).unwrap();
        let error = out.to_vec().unwrap_err();
        assert_eq!((error.message(), error.item()), ("round 1 of 1", Some(&[culprit][..])));
    }
}

#[test]
fn a_vote_leaves_a_group_all_of_its_local_memory() {
    #[kernel]
    fn vote(item: NdItem<1>, #[local] memory: &mut [u32], out: &mut [u32]) {
        let own = item.local_id(0);
        for index in (own..memory.len()).step_by(item.local_range(0)) {
            memory[index] = 1000 + index as u32;
        }
        item.barrier();
        let count = item.group().count_if(own.is_multiple_of(3));
        out[own] = memory[own % memory.len()] + count as u32;
    }
    for length in [1, queue().device().local_memory_size() / 4] {
        let mut out = Buffer::zeroed(200);
        queue().parallel_for(NdRange::new([200], [200]), vote(length, &mut out)).unwrap();
        assert_eq!(out.to_vec().unwrap(), Vec::from_iter((0..200).map(|own| 1067 + (own % length) as u32)));
    }
}

#[test]
fn a_remainder_indexes_a_table_of_odd_sized_entries() {
    const TABLE: [[u32; 6]; 5] = [[1; 6], [2; 6], [3; 6], [4; 6], [5; 6]];
    each_agrees!(for n: usize, in random_words(100).map(|word| word as usize); TABLE[n % 5][1], n % 7 * 24 + n);
}

#[test]
fn operands_that_are_known_to_be_narrow_divide_exactly() {
    let edges = [1, 3, 255, 0x7f_ffff, 0x80_0000, 0xff_fffe, 0xff_ffff, 0x8000_0000, 0xff80_0000, u32::MAX];
    // A quotient that is computed in floats goes wrong next to a multiple of the divisor.
    let near_multiples = random_words(3000).flat_map(|word| {
        let divisor = (word as u32 >> 8 >> ((word >> 32) % 24)).max(1);
        [0xff_ffff, 0x7f_ffff].map(|most| ((most / divisor * divisor).saturating_sub((word >> 63) as u32), divisor))
    });
    each_agrees!(for (a, b): (u32, u32), in pairs(edges, edges).into_iter().chain(near_multiples);
        (a & 0xff_ffff).checked_div(b & 0xff_ffff), (a & 0xff_ffff).checked_rem(b & 0xff_ffff),
        (a & 0x7f_ffff).checked_div(b & 0x7f_ffff), u64::from(a & 0xff_ffff).checked_div(u64::from(b & 0xff_ffff)),
        ((a as i32) << 8 >> 8).checked_div((b as i32) << 8 >> 8), ((a as i32) << 8 >> 8).checked_rem((b as i32) << 8 >> 8),
        i64::from(a as i32).checked_div(i64::from(b as i32)), i64::from(a as i32).checked_rem(i64::from(b as i32)),
        i32::from(a as i16).checked_div(i32::from(b as i16)), (a as u16).checked_div(b as u16),
        (a as i32 as u64).checked_div(u64::from(b & 0xff)), (a as i16 as u32).checked_rem(b & 0xff),
        (u64::from(a) | u64::MAX << 32).checked_div(u64::from(b & 3)), (u64::from(a) << 1).checked_div(u64::from(b)),
    );
}

#[test]
fn a_carry_passes_through_a_word_that_has_wrapped() {
    #[device]
    fn join(high: u32, low: u32) -> u64 {
        u64::from(high) << 32 | u64::from(low)
    }
    let edges = [0, 1, 2, 1 << 31, u32::MAX - 1, u32::MAX];
    each_agrees!(for ((a, b), (c, d)): ((u32, u32), (u32, u32)), in pairs(pairs(edges, edges), pairs(edges, edges));
        join(a.wrapping_add(b), c).checked_add(d.into()), join(a.wrapping_sub(b), c).checked_sub(d.into()),
        u128::from(join(a.wrapping_add(b), c)) + u128::from(d),
        u128::from(join(a.wrapping_sub(b), c)).wrapping_sub(d.into()),
        join(a, b).wrapping_mul(join(c, d)).overflowing_add(d.into()),
        u128::from(join(a, b).wrapping_mul(join(c, d))) + u128::from(d),
    );
}

#[test]
fn a_float_is_rounded_before_it_becomes_a_half() {
    // The last two multiply to just above a tie between halves, which an `f32` rounds down to.
    let numbers = [0.0, -0.0, 1.0, 6.0, -0.015_609_741, 1.000_488_2, 1.000_000_1];
    each_agrees!(for (a, b): (f32, f32), in pairs(numbers, numbers);
        f16::from_f32(a * b), f16::from_f32(a.mul_add(b, -0.0)), f16::from_f32(a) / f16::from_f32(b),
    );
}
