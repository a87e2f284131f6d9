//! Atomics and fences.

use falx::atomic::{Scope, fence, scoped_fence};
use falx::prelude::*;

use crate::harness::queue;

macro_rules! sequence {
    ($($test:ident $atomic:ident $value:ident: $($method:ident)*;)*) => {$(
        #[test]
        fn $test() {
            #[device]
            fn run(cell: &$atomic, a: $value, b: $value) -> [$value; 20] {
                let (mut seen, mut at) = ([0 as $value; 20], 0);
                let mut note = |value| {
                    seen[at] = value;
                    at += 1;
                };
                cell.store(a, Ordering::Release);
                $(note(cell.$method(b, Ordering::AcqRel));)*
                note(cell.scoped(Scope::System).swap(a, Ordering::SeqCst));
                note(cell.compare_exchange(b, b, Ordering::Relaxed, Ordering::Acquire).map_or_else(|old| old, |_| 1 as $value));
                note(cell.compare_exchange(a, b, Ordering::Release, Ordering::Relaxed).map_or_else(|old| old, |_| 2 as $value));
                note(cell.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |old| (old > a).then_some(a)).unwrap_or(3 as $value));
                note(cell.load(Ordering::Acquire));
                seen
            }
            #[kernel]
            fn each(item: NdItem<1>, pairs: &[[$value; 2]], cells: &[$atomic], out: &mut [[[$value; 20]; 2]]) {
                let local: &[$atomic; 5] = item.local();
                let (i, [a, b]) = (item.global_id(0), pairs[item.global_id(0)]);
                out[i] = [run(&cells[i], a, b), run(&local[item.local_id(0)], a, b)];
            }
            let edges = [0 as $value, 7 as $value, $value::MAX, $value::MIN, $value::MAX / 2 as $value + 1 as $value];
            let pairs = Vec::from_iter(edges.into_iter().flat_map(|a| edges.map(|b| [a, b])));
            let (mut cells, mut out) = (Buffer::zeroed(25), Buffer::zeroed(25));
            queue().parallel_for(NdRange::new([25], [5]), each(&Buffer::from(&pairs[..]), &mut cells, &mut out)).unwrap();
            let expected = pairs.iter().map(|&[a, b]| [run(&$atomic::default(), a, b); 2]);
            assert_eq!(format!("{:?}", out.to_vec().unwrap()), format!("{:?}", Vec::from_iter(expected)));
        }
    )*};
}
sequence! {
    u32_agrees_with_the_host AtomicU32 u32: fetch_min fetch_add fetch_max fetch_xor fetch_sub fetch_or fetch_nand fetch_and;
    i32_agrees_with_the_host AtomicI32 i32: fetch_max fetch_add fetch_min fetch_xor fetch_sub fetch_or fetch_nand fetch_and;
    u64_agrees_with_the_host AtomicU64 u64: fetch_max fetch_add fetch_min fetch_xor fetch_sub fetch_or fetch_nand fetch_and;
    i64_agrees_with_the_host AtomicI64 i64: fetch_min fetch_add fetch_max fetch_xor fetch_sub fetch_or fetch_nand fetch_and;
    f32_agrees_with_the_host AtomicF32 f32: fetch_min fetch_add fetch_max fetch_sub;
    f64_agrees_with_the_host AtomicF64 f64: fetch_max fetch_add fetch_min fetch_sub;
}

#[test]
fn many_items_share_a_few_cells() {
    #[kernel]
    fn contend(i: usize, counts: &[AtomicU32], floats: &[AtomicF32], tickets: &mut [u32]) {
        tickets[i] = counts[0].fetch_add(1, Ordering::Relaxed);
        counts[1].fetch_max(i as u32 | (i as u32 & 1) << 31, Ordering::Relaxed);
        counts[2].fetch_min((i as u32 + 5) | (i as u32 & 1) << 31, Ordering::Relaxed);
        let _ = counts[3 + i % 2].fetch_update(Ordering::Relaxed, Ordering::Relaxed, |old| Some(old + 2));
        floats[0].fetch_add(0.5, Ordering::Relaxed);
        floats[1].fetch_add(1.0, Ordering::Relaxed);
        floats[2].fetch_max(i as f32, Ordering::Relaxed);
    }
    let (mut counts, mut floats, mut tickets) =
        (Buffer::from([0, 0, u32::MAX, 0, 0]), Buffer::from([0.0, f32::NAN, f32::NAN]), Buffer::zeroed(3000));
    queue().parallel_for(3000, contend(&mut counts, &mut floats, &mut tickets)).unwrap();
    assert_eq!(counts.to_vec().unwrap(), [3000, 2999 | 1 << 31, 5, 3000, 3000]);
    assert_eq!(format!("{:?}", floats.to_vec().unwrap()), "[1500.0, NaN, 2999.0]");
    let mut tickets = tickets.to_vec().unwrap();
    tickets.sort_unstable();
    assert_eq!(tickets, Vec::from_iter(0..3000));
}

#[test]
fn the_last_group_sees_what_the_others_released() {
    #[kernel]
    fn total(item: NdItem<1>, #[local] sum: &[AtomicU64], partial: &mut [u64], done: &[AtomicU32], result: &mut [u64]) {
        if item.local_id(0) == 0 {
            sum[0].store(0, Ordering::Relaxed);
        }
        item.barrier();
        sum[0].scoped(Scope::Group).fetch_add(item.global_id(0) as u64, Ordering::Relaxed);
        scoped_fence(Ordering::AcqRel, Scope::Group);
        item.barrier();
        if item.local_id(0) == 0 {
            partial[item.group_id(0)] = sum[0].load(Ordering::Relaxed);
            fence(Ordering::Release);
            if done[0].fetch_add(1, Ordering::Relaxed) as usize == item.group_range(0) - 1 {
                fence(Ordering::Acquire);
                result[0] = partial.iter().sum();
            }
        }
    }
    let (mut partial, mut done, mut result) = (Buffer::zeroed(500), Buffer::zeroed(1), Buffer::zeroed(1));
    queue().parallel_for(NdRange::new([500 * 48], [48]), total(1, &mut partial, &mut done, &mut result)).unwrap();
    assert_eq!(result.to_vec().unwrap(), [(0..500 * 48).sum()]);
}

#[test]
fn a_lambda_takes_a_buffer_as_atomics() {
    let mut bins = Buffer::<u32>::zeroed(3);
    let count = lambda!(|i| {
        bins[i % 3].fetch_add(1, Ordering::Relaxed);
    });
    queue().parallel_for(100, count).unwrap();
    assert_eq!(bins.to_vec().unwrap(), [34, 33, 33]);
}

#[test]
fn an_ordering_that_rust_refuses_panics() {
    #[kernel]
    fn load(i: usize, cells: &[AtomicU32]) {
        cells[0].load(if i == 3 { Ordering::Release } else { Ordering::Acquire });
    }
    let mut cells = Buffer::zeroed(1);
    queue().parallel_for(3, load(&mut cells)).unwrap().wait().unwrap();
    let error = queue().parallel_for(4, load(&mut cells)).unwrap().wait().unwrap_err();
    assert_eq!(error.message(), "there is no such thing as a release load");
}

#[test]
fn a_reducer_gives_a_plain_kernel_no_narrower_scopes() {
    #[kernel]
    fn count(_i: usize, cell: &[AtomicU32], sum: &mut Reducer<u32, falx::operators::Plus>) {
        cell[0].scoped(falx::atomic::Scope::Group).fetch_add(1, Ordering::Relaxed);
        *sum += 1;
    }
    let (mut cell, mut sum) = (Buffer::zeroed(1), Buffer::zeroed(1));
    queue().parallel_for(2000, count(&mut cell, &mut sum)).unwrap();
    assert_eq!([cell.to_vec().unwrap(), sum.to_vec().unwrap()], [[2000], [2000]]);
}

#[test]
fn a_value_is_read_and_written_by_words() {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
    #[repr(C)]
    struct Mixed(u128, f64, [u8; 2], i16, f32);

    type Outcome = ((u128, f64), ([u8; 2], i16, f32), u32, ([u8; 3], u32));

    #[device]
    fn replace(index: usize) -> Outcome {
        let mixed = Mixed(u128::MAX / 7919, -0.3, [1, 2], -3, 4.5);
        let (Mixed(a, b, c, d, e), old) = falx::atomic::replace_word(mixed, index, 0x1234_5678);
        ((a, b), (c, d, e), old, falx::atomic::replace_word([1, 2, 3], index, 0x0A0B_0C0D))
    }
    assert_eq!(replace(0).3, ([0x0D, 0x0C, 0x0B], 0x03_0201));
    crate::harness::agrees!(replace, 0..9);
}
