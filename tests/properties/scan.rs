use falx::ErrorKind;
use falx::algorithms;
use falx::algorithms::recipes::SCAN;
use falx::operators::{Operator, Plus};
use falx::prelude::*;

use crate::support::*;

#[test]
fn an_inclusive_scan_need_not_commute() {
    let queue = queue();
    let (tiling, mut lengths) = (SCAN.on(queue.device(), 4), lengths(&queue, SCAN, 4, &nodes(&queue)));
    // The third level of the tree.
    lengths.extend((!is_slow(&queue)).then_some((tiling.lanes * tiling.lanes + 2) * tiling.size()));
    for len in lengths {
        let (input, mut output) = (random(len, packed_affine), Buffer::zeroed(len));
        algorithms::inclusive_scan(&queue, &Buffer::from(&input[..]), &mut output, Then).unwrap();
        assert_same(output.as_slice().unwrap(), &Vec::from_iter(running::<_, Then>(&input)));
    }
}

#[test]
fn an_exclusive_scan_takes_structs() {
    let queue = queue();
    for len in lengths(&queue, SCAN, size_of::<Affine>(), &nodes(&queue)) {
        let (input, mut output) = (random(len, affine), Buffer::zeroed(len));
        algorithms::exclusive_scan(&queue, &Buffer::from(&input[..]), &mut output, Then).unwrap();
        let expected = std::iter::once(Then::identity()).chain(running::<_, Then>(&input)).take(len);
        assert_same(output.as_slice().unwrap(), &Vec::from_iter(expected));
    }
}

/// Its values are so large that tiles are short.
#[derive(Clone, Copy, DeviceType)]
struct Compose;

#[device]
impl Operator<[u128; 5]> for Compose {
    fn identity() -> [u128; 5] {
        [1, 0, 0, 0, 0]
    }

    fn combine(a: [u128; 5], b: [u128; 5]) -> [u128; 5] {
        [a[0].wrapping_mul(b[0]), a[1].wrapping_mul(b[0]).wrapping_add(b[1]), a[2] ^ b[2], a[3] | b[3], a[4].max(b[4])]
    }
}

#[test]
fn even_a_slow_device_gets_to_the_second_level_of_the_tree() {
    let queue = queue();
    let tiling = SCAN.on(queue.device(), size_of::<[u128; 5]>());
    let input = random((tiling.lanes + 1) * tiling.size() + 1, |it| [it.u128(..) | 1, it.u128(..), it.u128(..), 0, 9]);
    let mut output = Buffer::zeroed(input.len());
    algorithms::inclusive_scan(&queue, &Buffer::from(&input[..]), &mut output, Compose).unwrap();
    assert_same(output.as_slice().unwrap(), &Vec::from_iter(running::<_, Compose>(&input)));
}

#[test]
fn a_float_scan_repeats_and_carries_nan_on() {
    let queue = queue();
    let len = if is_slow(&queue) { 10_000 } else { 3_000_000 };
    let (mut input, mut output) = (random(len, |it| it.f32()), Buffer::zeroed(len));
    input[len - 100] = f32::NAN;
    let buffer = Buffer::from(&input[..]);
    let mut run = || {
        algorithms::exclusive_scan(&queue, &buffer, &mut output, Plus).unwrap();
        let mut sums = output.to_vec().unwrap();
        assert!(sums.split_off(len - 99).iter().all(|sum| sum.is_nan()));
        sums
    };
    let (first, mut exact) = (run(), 0.0);
    for (&sum, &element) in first.iter().zip(&input) {
        assert!((f64::from(sum) - exact).abs() <= 1e-5 * exact);
        exact += f64::from(element);
    }
    (0..if is_slow(&queue) { 1 } else { 10 }).for_each(|_| assert_same(&run(), &first));
}

#[derive(Clone, Copy, DeviceType)]
struct Fussy;

#[device]
impl Operator<u64> for Fussy {
    const COMMUTES: bool = true;

    fn identity() -> u64 {
        0
    }

    fn combine(a: u64, b: u64) -> u64 {
        assert!(a.max(b) != 13, "unlucky");
        a.max(b)
    }
}

#[test]
fn a_panic_in_one_tile_leaves_no_other_waiting() {
    let queue = queue();
    let mut input = vec![1; if is_slow(&queue) { 3 } else { 300 } * SCAN.on(queue.device(), 8).size()];
    input[5] = 13;
    let mut output = Buffer::zeroed(input.len());
    algorithms::inclusive_scan(&queue, &Buffer::from(input), &mut output, Fussy).unwrap();
    assert_fails(output.get(0), ErrorKind::Panic, "unlucky");
}

#[test]
fn runs_are_reduced_in_order() {
    let (queue, mut count) = (queue(), Buffer::zeroed(1));
    let lengths = lengths(&queue, SCAN, size_of::<(u32, u32)>(), &nodes(&queue));
    let longest = *lengths.last().unwrap();
    // Short runs, runs of one, and one run through all tiles.
    for (len, keys) in lengths.into_iter().map(|len| (len, 2)).chain([(longest, u16::MAX), (longest, 1)]) {
        let pairs = random(len, |it| (it.u16(..keys), packed_affine(it)));
        let total = |run: &[(u16, u32)]| (run[0].0, run.iter().map(|it| it.1).fold(Then::identity(), Then::combine));
        let expected: (Vec<_>, Vec<_>) = pairs.chunk_by(|a, b| a.0 == b.0).map(total).unzip();
        let (keys, values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let (mut run_keys, mut totals) = (Buffer::zeroed(expected.0.len()), Buffer::zeroed(expected.0.len()));
        let input = (&Buffer::from(keys), &Buffer::from(values));
        algorithms::reduce_by_key(&queue, input, (&mut run_keys, &mut totals), &mut count, Then).unwrap();
        assert_eq!(count.get(0).unwrap(), expected.0.len());
        assert_same(run_keys.as_slice().unwrap(), &expected.0);
        assert_same(totals.as_slice().unwrap(), &expected.1);
    }
    let input = (&Buffer::from([1u16, 2, 3]), &Buffer::<u32>::zeroed(3));
    algorithms::reduce_by_key(&queue, input, (&mut Buffer::zeroed(2), &mut Buffer::zeroed(2)), &mut count, Then)
        .unwrap();
    assert_fails(count.get(0), ErrorKind::Panic, "there are more runs than the 2 that fit");
}
