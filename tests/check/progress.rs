//! An item that waits for another does not keep it from running.

use std::sync::atomic::Ordering::*;

use falx::prelude::*;

use crate::{assert_says, check, finding};

#[test]
fn each_item_can_wait_for_the_next() {
    #[kernel]
    fn count_down(i: usize, done: &[AtomicU32], depths: &mut [usize]) {
        if i + 1 < depths.len() {
            while done[i + 1].load(Acquire) == 0 {}
            depths[i] = depths[i + 1] + 1;
        }
        done[i].store(1, Release);
    }
    let (mut done, mut depths) = (Buffer::zeroed(500), Buffer::zeroed(500));
    check().parallel_for(500, count_down(&mut done, &mut depths)).unwrap();
    assert!(depths.to_vec().unwrap().into_iter().eq((0..500).rev()));
}

#[test]
fn groups_can_wait_for_each_other() {
    #[kernel]
    fn mirror(item: NdItem<1>, arrived: &[AtomicUsize], cells: &mut [usize], out: &mut [usize]) {
        let i = item.global_id(0);
        cells[i] = i;
        item.barrier();
        if item.local_id(0) == 0 {
            arrived[0].fetch_add(1, Release);
        }
        // The whole group polls, with a collective in each round.
        while !item.group().any(item.local_id(0) == 0 && arrived[0].load(Acquire) == item.group_range(0)) {}
        item.barrier();
        out[i] = cells[cells.len() - 1 - i];
    }
    let (mut arrived, mut cells, mut out) = (Buffer::zeroed(1), Buffer::zeroed(160), Buffer::zeroed(160));
    check().parallel_for(NdRange::new([160], [8]), mirror(&mut arrived, &mut cells, &mut out)).unwrap();
    assert!(out.to_vec().unwrap().into_iter().eq((0..160).rev()));
}

#[test]
fn a_sub_group_can_wait_for_a_later_one_that_has_collectives_to_run() {
    #[kernel]
    fn wait_for_total(item: NdItem<1>, total: &[AtomicU32]) {
        if item.sub_group().id() == 0 {
            while total[0].load(Relaxed) == 0 {}
        } else {
            total[0].store(item.sub_group().reduce(1, falx::operators::Plus), Relaxed);
        }
    }
    let mut total = Buffer::zeroed(1);
    check().parallel_for(NdRange::new([40], [40]), wait_for_total(&mut total)).unwrap();
    assert_eq!(total.to_vec().unwrap(), [8]);
}

#[test]
#[allow(clippy::while_immutable_condition, reason = "that is the mistake to be found")]
fn waiting_on_plain_memory_is_a_race_and_not_a_hang() {
    #[kernel]
    fn wait_plainly(i: usize, flag: &mut [u32]) {
        if i == 0 {
            while flag[0] == 0 {}
        } else {
            flag[0] = 1;
        }
    }
    let error = finding(check().parallel_for(2, wait_plainly(&mut Buffer::zeroed(1))));
    assert_says(&error, &["item 0 reads it at `while flag[0] == 0 {}`", "item 1 writes it at `flag[0] = 1;`"]);
}
