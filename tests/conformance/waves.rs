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
                    None => panic!("the culprit"),
                }
            }
        }
        if item.local_id(0) == culprit {
            *index = 0;
        }
        item.barrier();
        // Without the culprit, all the others fail here.
        out[item.global_id(0)] = rounds[*index];
    }
    for culprit in [0, 40, 129] {
        let (range, mut out) = (NdRange::new([130], [130]), Buffer::zeroed(130));
        queue().parallel_for(range, passed_on(culprit, &Buffer::from([1]), &mut out)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [1; 130]);
        queue().parallel_for(range, passed_on(culprit, &Buffer::from([2]), &mut out)).unwrap();
        let error = out.to_vec().unwrap_err();
        assert_eq!((error.message(), error.item()), ("the culprit", Some(&[culprit][..])));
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
fn a_float_is_rounded_before_it_becomes_a_half() {
    // The last two multiply to just above a tie between halves, which an `f32` rounds down to.
    let numbers = [0.0, -0.0, 1.0, 6.0, -0.015_609_741, 1.000_488_2, 1.000_000_1];
    each_agrees!(for (a, b): (f32, f32), in pairs(numbers, numbers);
        f16::from_f32(a * b), f16::from_f32(a.mul_add(b, -0.0)), f16::from_f32(a) / f16::from_f32(b),
    );
}
