//! What atomics and fences order.

use std::sync::atomic::Ordering::*;

use falx::atomic::{Scope, scoped_fence};
use falx::{ErrorKind, prelude::*};

use crate::{assert_says, check, finding};

/// How far apart two items are that share a sub-group, only a group, and neither.
const DISTANCES: [usize; 3] = [1, 32, 64];

/// Item 0 hands a message to another item, and the result says for each distance whether that is free of races. An
/// ordering or a scope must be a constant of the kernel, so each case is one of its own.
macro_rules! hands_over {
    (|$flag:ident| $send:expr, $receive:expr, $after:expr) => {{
        #[kernel]
        fn hand_over(item: NdItem<1>, receiver: usize, message: &mut [u32], flags: &[AtomicU32]) {
            let $flag = &flags[0];
            if item.global_id(0) == 0 {
                message[0] = 7;
                $send;
            } else if item.global_id(0) == receiver {
                while $receive == 0 {}
                $after;
                message[0] += 1;
            }
        }
        DISTANCES.map(|receiver| {
            let (mut message, mut flags) = (Buffer::zeroed(1), Buffer::zeroed(1));
            check().parallel_for(NdRange::new([128], [64]), hand_over(receiver, &mut message, &mut flags)).unwrap();
            match message.to_vec() {
                Ok(message) => assert_eq!(message, [8]),
                Err(error) => assert_eq!(error.kind(), ErrorKind::Check),
            }
            message.clear_failure().is_none()
        })
    }};
    (|$flag:ident| $send:expr, $receive:expr) => {
        hands_over!(|$flag| $send, $receive, {})
    };
}

#[test]
fn a_message_needs_a_release_and_an_acquire() {
    assert_eq!(hands_over!(|flag| flag.store(1, Release), flag.load(Acquire)), [true; 3]);
    assert_eq!(hands_over!(|flag| flag.swap(1, SeqCst), flag.fetch_or(0, SeqCst)), [true; 3]);
    assert_eq!(hands_over!(|flag| flag.store(1, Relaxed), flag.load(Acquire)), [false; 3]);
    assert_eq!(hands_over!(|flag| flag.store(1, Release), flag.load(Relaxed)), [false; 3]);
}

#[test]
fn an_update_continues_a_release_and_a_store_ends_it() {
    let updated = hands_over!(|flag| (flag.store(1, Release), flag.fetch_add(1, Relaxed)), flag.load(Acquire));
    let replaced = hands_over!(|flag| (flag.store(1, Release), flag.store(2, Relaxed)), flag.load(Acquire));
    assert_eq!((updated, replaced), ([true; 3], [false; 3]));
}

#[test]
fn fences_order_within_the_narrower_scope() {
    macro_rules! fenced {
        ($release:ident, $acquire:ident) => {
            hands_over!(
                |flag| (scoped_fence(Release, Scope::$release), flag.store(1, Relaxed)),
                flag.load(Relaxed),
                scoped_fence(Acquire, Scope::$acquire)
            )
        };
    }
    assert_eq!(fenced!(Device, System), [true; 3]);
    assert_eq!(fenced!(Group, Device), [true, true, false]);
    assert_eq!(fenced!(Device, SubGroup), [true, false, false]);
    let too_late =
        hands_over!(|flag| (flag.store(1, Relaxed), scoped_fence(Release, Scope::Device)), flag.load(Acquire));
    assert_eq!(too_late, [false; 3]);
}

#[test]
fn an_atomic_is_one_only_within_its_scope() {
    assert_eq!(
        hands_over!(|flag| flag.store(1, Release), flag.scoped(Scope::Group).load(Acquire)),
        [true, true, false]
    );

    #[kernel]
    fn count(_item: NdItem<1>, total: &[AtomicU32]) {
        total[0].scoped(Scope::Group).fetch_add(1, Relaxed);
    }
    let launch = |items| check().parallel_for(NdRange::new([items], [64]), count(&mut Buffer::zeroed(1)));
    launch(64).unwrap().wait().unwrap();
    let parts = ["item 64 writes it atomically for its group", "The scope of each atomic must hold both items."];
    assert_says(&finding(launch(128)), &parts);
}

#[test]
fn a_plain_access_races_with_an_atomic_one() {
    #[kernel]
    fn add_halves(item: NdItem<1>, waits: bool, out: &mut [f32]) {
        let total: &mut AtomicF32 = item.local();
        *total.get_mut() = 0.0;
        item.barrier();
        total.fetch_add(0.5, Relaxed);
        if waits {
            item.barrier();
        }
        out[item.global_id(0)] = *total.get_mut();
    }
    let mut out = Buffer::zeroed(3);
    check().parallel_for(NdRange::new([3], [3]), add_halves(true, &mut out)).unwrap();
    assert_eq!(out.to_vec().unwrap(), [1.5; 3]);
    let error = finding(check().parallel_for(NdRange::new([3], [3]), add_halves(false, &mut out)));
    assert_says(
        &error,
        &["item 0 reads it at `out[", "item 1 writes it atomically for its group at `total.fetch_add("],
    );
}

#[test]
fn a_lock_protects_what_is_done_under_it() {
    /// All but the stray item take the lock. Each holder also reads what only the first has written.
    #[kernel]
    fn add_under_lock(i: usize, stray: usize, lock: &[AtomicU32], state: &mut [usize]) {
        while i != stray && lock[0].compare_exchange(0, 1, Acquire, Relaxed).is_err() {}
        if i == 0 {
            state[1] = 3;
        }
        state[0] += state[1];
        if i != stray {
            lock[0].store(0, Release);
        }
    }
    const ITEMS: usize = 20_000;
    let (mut lock, mut state) = (Buffer::zeroed(1), Buffer::zeroed(2));
    check().parallel_for(ITEMS, add_under_lock(ITEMS, &mut lock, &mut state)).unwrap();
    assert_eq!(state.to_vec().unwrap(), [3 * ITEMS, 3]);
    let error = finding(check().parallel_for(ITEMS, add_under_lock(100, &mut lock, &mut state)));
    assert_says(&error, &["argument 3", "item 100 reads it at `state[0] += state[1];`"]);
}

#[test]
fn the_last_group_to_finish_sees_what_the_others_released() {
    /// The `hasty` group takes its ticket without waiting for all its items.
    #[kernel]
    fn sum_in_one_launch(
        item: NdItem<1>,
        hasty: usize,
        tickets: &[AtomicUsize],
        parts: &mut [usize],
        sums: &mut [usize],
    ) {
        let is_last: &mut [u32; 1] = item.local();
        parts[item.global_id(0)] = item.global_id(0);
        if item.group_id(0) != hasty {
            item.barrier();
        }
        if item.local_id(0) == 0 {
            is_last[0] = (tickets[0].fetch_add(1, AcqRel) + 1 == item.group_range(0)) as u32;
        }
        item.barrier();
        if is_last[0] == 1 {
            for at in (item.local_id(0)..parts.len()).step_by(4) {
                sums[item.local_id(0)] += parts[at];
            }
        }
    }
    const ITEMS: usize = 8000;
    let mut sums = Buffer::zeroed(4);
    let mut launch = |hasty| {
        let (mut tickets, mut parts) = (Buffer::zeroed(1), Buffer::zeroed(ITEMS));
        check().parallel_for(NdRange::new([ITEMS], [4]), sum_in_one_launch(hasty, &mut tickets, &mut parts, &mut sums))
    };
    launch(usize::MAX).unwrap().wait().unwrap();
    assert_says(&finding(launch(500)), &["element 2001 of argument 3", "item 2001 writes", "item 7997 reads"]);
}
