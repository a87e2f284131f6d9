//! Work-groups: positions, local memory and barriers.

use falx::ErrorKind;
use falx::operators::Plus;
use falx::prelude::*;

use crate::harness::queue;

#[test]
fn each_item_knows_where_it_is() {
    #[kernel]
    fn positions(item: NdItem<3>, out: &mut [[usize; 21]]) {
        let mut facts = [0; 21];
        for d in 0..3 {
            let ids = [item.global_id(d), item.local_id(d), item.group_id(d)];
            facts[6 * d..][..3].copy_from_slice(&ids);
            facts[6 * d + 3..][..3].copy_from_slice(&[item.global_range(d), item.local_range(d), item.group_range(d)]);
        }
        (facts[18], facts[19], facts[20]) = (item.local_linear_id(), item.group_linear_id(), item.group().size());
        out[item.global_linear_id()] = facts;
    }
    for (global, local) in [([4, 6, 10], [2, 3, 5]), ([3, 2, 66], [1, 2, 33]), ([7, 1, 1], [1, 1, 1])] {
        let mut out = Buffer::zeroed(global.iter().product());
        queue().parallel_for(NdRange::new(global, local), positions(&mut out)).unwrap();
        for (index, facts) in out.to_vec().unwrap().into_iter().enumerate() {
            let id = [index / global[2] / global[1], index / global[2] % global[1], index % global[2]];
            let each = [0, 1, 2]
                .map(|d| [id[d], id[d] % local[d], id[d] / local[d], global[d], local[d], global[d] / local[d]]);
            let linear = |at, range| each.iter().fold(0, |sum, it: &[usize; 6]| sum * it[range] + it[at]);
            assert_eq!(facts[..18], *each.as_flattened());
            assert_eq!(facts[18..], [linear(1, 4), linear(2, 5), local.iter().product()]);
        }
    }
}

#[test]
fn a_tree_sum_keeps_a_private_value_across_its_barriers() {
    #[kernel]
    fn tree(item: NdItem<1>, values: &[u32], sums: &mut [u32], kept: &mut [u32]) {
        let partial: &mut [u32; 64] = item.local();
        let (i, own) = (item.local_id(0), values[item.global_id(0)]);
        let private = own * 3 + 1;
        partial[i] = own;
        let mut stride = item.local_range(0) / 2;
        while stride > 0 {
            item.barrier();
            if i < stride {
                partial[i] += partial[i + stride];
            }
            stride /= 2;
        }
        if i == 0 {
            sums[item.group_id(0)] = partial[0];
        }
        kept[item.global_id(0)] = private;
    }
    let (values, mut sums, mut kept) = (Buffer::from_iter(1..=128), Buffer::zeroed(2), Buffer::zeroed(128));
    queue().parallel_for(NdRange::new([128], [64]), tree(&values, &mut sums, &mut kept)).unwrap();
    assert_eq!(sums.to_vec().unwrap(), [2080, 2080 + 64 * 64]);
    assert_eq!(kept.to_vec().unwrap(), Vec::from_iter((1..=128).map(|value| value * 3 + 1)));
}

#[test]
fn a_barrier_shows_one_items_stores_to_all() {
    #[kernel]
    fn share(item: NdItem<1>, global: &mut [u32], seen: &mut [[u32; 2]]) {
        let local: &mut u32 = item.local();
        if item.local_id(0) == 0 {
            *local = 77;
            global[item.group_id(0)] = 77;
        }
        item.barrier();
        seen[item.global_id(0)] = [*local, global[item.group_id(0)]];
    }
    for size in [1, 33, 256, queue().device().max_group_size()] {
        let (mut global, mut seen) = (Buffer::zeroed(3), Buffer::zeroed(3 * size));
        queue().parallel_for(NdRange::new([3 * size], [size]), share(&mut global, &mut seen)).unwrap();
        assert_eq!(seen.to_vec().unwrap(), vec![[77, 77]; 3 * size]);
    }
}

#[device]
fn fill_and_sum(item: NdItem<1>, bytes: &mut [u8], word: &mut i32, doubles: &mut [f64]) -> f64 {
    if item.local_id(0) == 0 {
        bytes.fill(255);
        *word = -2;
        doubles.fill(0.25);
    }
    item.barrier();
    bytes.iter().map(|&byte| f64::from(byte)).sum::<f64>() + f64::from(*word) + doubles.iter().sum::<f64>()
}

#[test]
fn local_arrays_of_mixed_alignment_do_not_overlap() {
    macro_rules! in_order {
        ($bytes:ident, $word:ident, $doubles:ident: $([$($name:ident: $ty:ty),*])*) => {$({
            #[kernel]
            fn fixed(item: NdItem<1>, out: &mut [f64]) {
                $(let $name: &mut $ty = item.local();)*
                out[item.global_id(0)] = fill_and_sum(item, $bytes, $word, $doubles);
            }
            let mut out = Buffer::zeroed(8);
            queue().parallel_for(NdRange::new([8], [4]), fixed(&mut out)).unwrap();
            assert_eq!(out.to_vec().unwrap(), [764.25; 8]);
        })*};
    }
    in_order! {
        b, w, d:
        [b: [u8; 3], w: i32, d: [f64; 5]] [b: [u8; 3], d: [f64; 5], w: i32] [w: i32, b: [u8; 3], d: [f64; 5]]
        [w: i32, d: [f64; 5], b: [u8; 3]] [d: [f64; 5], b: [u8; 3], w: i32] [d: [f64; 5], w: i32, b: [u8; 3]]
    }

    #[kernel]
    fn sized(item: NdItem<1>, #[local] bytes: &mut [u8], out: &mut [f64], #[local] doubles: &mut [f64]) {
        let (word, nothing): (&mut i32, &mut [u64; 0]) = (item.local(), item.local());
        out[item.global_id(0)] = fill_and_sum(item, bytes, word, doubles) + nothing.len() as f64;
    }
    for (bytes, doubles) in [(3, 5), (0, 0), (1, 7000)] {
        let mut out = Buffer::zeroed(8);
        queue().parallel_for(NdRange::new([8], [4]), sized(bytes, &mut out, doubles)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [bytes as f64 * 255.0 - 2.0 + doubles as f64 / 4.0; 8]);
    }
}

#[test]
fn a_loop_runs_on_a_flag_in_local_memory() {
    #[kernel]
    fn spread_maximum(item: NdItem<1>, values: &mut [u32]) {
        let (row, changed): (&mut [u32; 50], &mut [u32; 1]) = (item.local(), item.local());
        let i = item.local_id(0);
        (row[i], changed[0]) = (values[item.global_id(0)], 1);
        item.barrier();
        while changed[0] != 0 {
            let highest = row[i.saturating_sub(1)].max(row[(i + 1).min(49)]);
            item.barrier();
            changed[0] = 0;
            item.barrier();
            if highest > row[i] {
                (row[i], changed[0]) = (highest, 1);
            }
            item.barrier();
        }
        values[item.global_id(0)] = row[i];
    }
    let input = Vec::from_iter((0..150).map(|i| i * 37 % 101 + i));
    let mut values = Buffer::from(&input[..]);
    queue().parallel_for(NdRange::new([150], [50]), spread_maximum(&mut values)).unwrap();
    let expected = input.chunks(50).flat_map(|group| [*group.iter().max().unwrap(); 50]);
    assert_eq!(values.to_vec().unwrap(), Vec::from_iter(expected));
}

#[test]
fn branches_that_could_jump_but_do_not_are_no_error() {
    #[device]
    fn wait_then_add(item: NdItem<1>, total: &mut u32) {
        item.barrier();
        if item.local_id(0) % 2 == 1 {
            return;
        }
        *total += 100;
    }
    #[kernel]
    fn careful(item: NdItem<1>, stops: &[u32], out: &mut [u32]) {
        let (i, mut total) = (item.global_id(0), 0);
        'rounds: for round in 0..5 {
            wait_then_add(item, &mut total);
            if i % 3 == 0 {
                if stops[i] == 99 {
                    break 'rounds;
                }
                total += 1;
            }
            if stops[i] == round {
                break;
            }
            item.barrier();
            if i % 4 == 0 {
                continue;
            }
            total += 10;
        }
        item.barrier();
        if i >= out.len() {
            return;
        }
        out[i] = total;
    }
    let (stops, mut out) = (Buffer::from_iter((0..80).map(|i| if i < 40 { 2 } else { 7 })), Buffer::zeroed(70));
    queue().parallel_for(NdRange::new([80], [40]), careful(&stops, &mut out)).unwrap();
    let expected = (0..70).map(|i| {
        let (begun, ended) = if i < 40 { (3, 2) } else { (5, 5) };
        begun * (100 * u32::from(i % 2 == 0) + u32::from(i % 3 == 0)) + ended * 10 * u32::from(i % 4 != 0)
    });
    assert_eq!(out.to_vec().unwrap(), Vec::from_iter(expected));
}

fn assert_diverges(error: &falx::Error, kind: ErrorKind, condition_line: u32, barrier_line: u32) {
    assert_eq!((error.kind(), error.location().unwrap().line), (kind, barrier_line), "{error}");
    assert!(error.message().contains("not all items"), "{error}");
    assert!(error.message().contains(&format!("condition at {}:{condition_line}:", file!())), "{error}");
}

#[test]
fn divergence_that_can_be_proved_is_refused() {
    const LINE: u32 = line!();
    #[kernel]
    fn returns(item: NdItem<1>) {
        if item.local_id(0) >= 10 {
            return;
        }
        item.barrier();
    }
    #[kernel]
    fn branches(item: NdItem<2>) {
        if item.global_id(0).is_multiple_of(2) {
            item.barrier();
        }
    }
    let error = queue().parallel_for(NdRange::new([64], [64]), returns()).unwrap_err();
    assert_diverges(&error, ErrorKind::Compile, LINE + 3, LINE + 6);
    let error = queue().parallel_for(NdRange::new([4, 4], [2, 4]), branches()).unwrap_err();
    assert_diverges(&error, ErrorKind::Compile, LINE + 10, LINE + 11);

    // In these groups the same conditions are uniform.
    queue().parallel_for(NdRange::new([20], [10]), returns()).unwrap().wait().unwrap();
    queue().parallel_for(NdRange::new([4, 4], [1, 4]), branches()).unwrap().wait().unwrap();
}

#[test]
fn divergence_at_run_time_is_an_error() {
    const LINE: u32 = line!();
    #[kernel]
    fn returns(item: NdItem<1>, length: usize) {
        if item.global_id(0) >= length {
            return;
        }
        item.barrier();
    }
    #[kernel]
    fn loops(item: NdItem<1>, rounds: &[u32], out: &mut [u32]) {
        for _ in 0..rounds[item.global_id(0)] {
            out[item.global_id(0)] += item.sub_group().reduce(1, Plus);
        }
    }
    let range = NdRange::new([128], [64]);
    let error = queue().parallel_for(range, returns(100)).unwrap().wait().unwrap_err();
    assert_diverges(&error, ErrorKind::Panic, LINE + 3, LINE + 6);
    queue().parallel_for(range, returns(64)).unwrap().wait().unwrap();

    let (rounds, mut out) = (Buffer::from_iter((0..128).map(|i| 3 + u32::from(i == 77))), Buffer::zeroed(128));
    let error = queue().parallel_for(range, loops(&rounds, &mut out)).unwrap().wait().unwrap_err();
    assert_diverges(&error, ErrorKind::Panic, LINE + 10, LINE + 11);
}

#[test]
fn a_panic_hangs_nobody() {
    #[kernel]
    fn awaited(item: NdItem<1>, missing: &[u32], flag: &[AtomicU32]) {
        let start: &mut u32 = item.local();
        if item.local_id(0) == 0 {
            *start = 0;
        }
        item.barrier();
        if item.local_id(0) == 0 {
            *start = missing[item.group_id(0)];
            flag[0].store(1, Ordering::Release);
        }
        item.barrier();
        let mut number = *start;
        while number != 1 {
            number = if number.is_multiple_of(2) { number / 2 } else { number * 3 + 1 };
        }
        while flag[0].load(Ordering::Acquire) == 0 {}
    }
    let (missing, mut flag) = (Buffer::zeroed(0), Buffer::zeroed(1));
    let error =
        queue().parallel_for(NdRange::new([400], [100]), awaited(&missing, &mut flag)).unwrap().wait().unwrap_err();
    assert!(error.message().starts_with("index out of bounds: the len is 0"), "{error}");
    assert_eq!(error.item().unwrap()[0] % 100, 0);
}

#[test]
fn a_panic_frees_those_who_spin_in_its_group() {
    #[kernel]
    fn awaited(item: NdItem<1>, setter: usize, values: &[u32], out: &mut [u32]) {
        let flag: &AtomicU32 = item.local();
        if item.local_id(0) == 0 {
            flag.store(0, Ordering::Relaxed);
        }
        item.barrier();
        // The others of its sub-group may run in step with it, so only other sub-groups wait.
        if item.local_id(0) == setter {
            flag.store(values[0], Ordering::Release);
        } else if item.sub_group().id() != setter / item.sub_group().max_size() {
            while flag.load(Ordering::Acquire) == 0 {}
        }
        out[item.global_id(0)] = item.group().reduce(1, Plus);
    }
    for setter in [0, 69] {
        let (range, mut out) = (NdRange::new([140], [70]), Buffer::zeroed(140));
        queue().parallel_for(range, awaited(setter, &Buffer::from([1]), &mut out)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [70; 140]);
        queue().parallel_for(range, awaited(setter, &Buffer::zeroed(0), &mut out)).unwrap();
        assert_eq!(out.to_vec().unwrap_err().item().unwrap()[0] % 70, setter);
    }
}

#[test]
fn bad_launches_say_what_is_wrong() {
    #[kernel]
    fn scratch(item: NdItem<1>, #[local] _memory: &mut [f64], out: &mut [u8]) {
        out[item.global_id(0)] = 1;
    }
    let (queue, most) = (queue(), queue().device().max_group_size());
    let cases = [
        (100, 64, 0, "the range [100] is not a whole number of groups of [64]".to_owned()),
        (100, 0, 0, "a group of [0] has no items".to_owned()),
        (2 * most, 2 * most, 0, format!("this device allows {most}")),
        (
            64,
            64,
            1 << 30,
            format!(
                "needs 8589934592 bytes of local memory, but the device has {}",
                queue.device().local_memory_size()
            ),
        ),
        (64, 64, usize::MAX, "bytes of local memory".to_owned()),
    ];
    for (global, local, length, message) in cases {
        let mut out = Buffer::zeroed(global);
        let error = queue.parallel_for(NdRange::new([global], [local]), scratch(length, &mut out)).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.message().contains(&message), "{error}");
        assert!(out.to_vec().is_err());
    }
    let mut out = Buffer::zeroed(0);
    queue.parallel_for(NdRange::new([0], [64]), scratch(0, &mut out)).unwrap().wait().unwrap();
}

#[test]
fn a_lambda_can_have_groups() {
    let mut values = Buffer::from_iter(0..12u32);
    let reverse = lambda!(|item: NdItem<1>| {
        let tile: &mut [u32; 6] = item.local();
        tile[item.local_id(0)] = values[item.global_id(0)];
        item.barrier();
        values[item.global_id(0)] = tile[5 - item.local_id(0)];
    });
    queue().parallel_for(NdRange::new([12], [6]), reverse).unwrap();
    assert_eq!(values.to_vec().unwrap(), [5, 4, 3, 2, 1, 0, 11, 10, 9, 8, 7, 6]);
}
