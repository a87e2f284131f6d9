//! What barriers order, and local memory that nothing wrote.

use falx::{ErrorKind, prelude::*};

use crate::{assert_says, check, finding, quoted};

#[derive(Clone, Copy, DeviceType)]
enum Between {
    Nothing,
    Votes,
    SubGroupBarrier,
    Barrier,
}

#[kernel]
fn exchange(item: NdItem<1>, between: Between, distance: usize, cells: &mut [usize], out: &mut [usize]) {
    let i = item.global_id(0);
    cells[i] = i;
    match between {
        Between::Nothing => {}
        Between::Votes => {
            let sub_group = item.sub_group();
            out[i] = item.group().count_if(true) + sub_group.ballot(true) as u8 as usize;
            out[i] += sub_group.shuffle_xor(i, 1);
        }
        Between::SubGroupBarrier => item.sub_group().barrier(),
        Between::Barrier => item.barrier(),
    }
    out[i] = cells[i ^ distance];
}

#[test]
fn a_barrier_orders_its_own_items_and_no_others() {
    for width in [32, 64] {
        let queue = Queue::on(Device::check(width).unwrap());
        let reaches =
            [(Between::Nothing, 1), (Between::Votes, 1), (Between::SubGroupBarrier, width), (Between::Barrier, 128)];
        for ((between, reach), distance) in reaches.into_iter().flat_map(|it| [0, 1, 31, 32, 64, 128].map(|n| (it, n)))
        {
            let (mut cells, mut out) = (Buffer::zeroed(256), Buffer::zeroed(256));
            let launch =
                queue.parallel_for(NdRange::new([256], [128]), exchange(between, distance, &mut cells, &mut out));
            if distance < reach {
                assert!(out.to_vec().unwrap().into_iter().eq((0..256).map(|i| i ^ distance)));
            } else {
                let remedy = if distance < 128 { "Put a barrier between" } else { "different groups" };
                let parts = ["argument 3", "writes it at `cells[i] = i;`", "reads it at `out[i] = cells[", remedy];
                assert_says(&finding(launch), &parts);
            }
        }
    }
}

/// Any reader may be the one that the writer has not waited for, however many came after it.
#[test]
fn a_write_is_checked_against_every_reader() {
    #[kernel]
    fn read_then_write(item: NdItem<1>, stray: usize, cell: &mut [u32]) {
        let i = item.global_id(0);
        if i == stray || (96..128).contains(&i) {
            let _unused = cell[0];
        }
        item.sub_group().barrier();
        if i == 127 {
            cell[0] = 1;
        }
    }
    let launch =
        |stray| check().parallel_for(NdRange::new([128], [64]), read_then_write(stray, &mut Buffer::zeroed(1)));
    launch(100).unwrap().wait().unwrap();
    for stray in [0, 63, 64, 95] {
        assert_says(&finding(launch(stray)), &[&format!("item {stray} reads"), "item 127 writes"]);
    }
}

#[test]
fn each_group_starts_with_unwritten_local_memory() {
    #[kernel]
    fn forget_one(item: NdItem<1>, forgetful: usize, out: &mut [u16]) {
        let tile: &mut [[u16; 2]; 2] = item.local();
        let own = item.local_id(0);
        if item.global_id(0) != forgetful {
            tile[own / 2][own % 2] = 1;
        }
        item.barrier();
        out[item.global_id(0)] = tile[1][1];
    }
    let launch =
        |forgetful| check().parallel_for(NdRange::new([8], [4]), forget_one(forgetful, &mut Buffer::zeroed(8)));
    launch(6).unwrap().wait().unwrap();
    assert_eq!(
        quoted(&finding(launch(7))),
        "read of element 3 of the local memory declared at `let tile: &mut [[u16; 2]; 2] = item.local();`, \
         which nothing has written\n  \
         item 4 reads it at `out[item.global_id(0)] = tile[1][1];`\n\
         Local memory starts with unspecified values in each group."
    );
}

#[test]
fn an_atomic_update_reads_what_it_updates() {
    #[kernel]
    fn count(item: NdItem<1>, #[local] _before: &mut [u8], #[local] counts: &[AtomicU32]) {
        if item.local_id(0) == 0 {
            counts[0].store(0, Ordering::Relaxed);
        }
        item.barrier();
        counts[item.local_id(0)].fetch_add(1, Ordering::Relaxed);
    }
    check().parallel_for(NdRange::new([2], [1]), count(3, 2)).unwrap().wait().unwrap();
    let error = finding(check().parallel_for(NdRange::new([2], [2]), count(3, 2)));
    assert_says(&error, &["read of element 1 of argument 2, which nothing has written", "item 1 ", "fetch_add"]);
}

#[test]
fn a_panic_before_a_barrier_is_a_panic() {
    #[kernel]
    fn one_fails(item: NdItem<1>) {
        assert!(item.global_id(0) != 70);
        item.barrier();
    }
    let error = check().parallel_for(NdRange::new([128], [64]), one_fails()).unwrap().wait().unwrap_err();
    assert_eq!((error.kind(), error.item().unwrap()), (ErrorKind::Panic, &[70][..]));
}
