use falx::ErrorKind;
use falx::algorithms::recipes::COMPACT;
use falx::algorithms::{self, function};
use falx::prelude::*;

use crate::support::*;

#[test]
fn a_filter_keeps_the_order_and_writes_nothing_else() {
    let (queue, mut count) = (queue(), Buffer::zeroed(1));
    let lengths = lengths(&queue, COMPACT, 4, &nodes(&queue));
    let longest = *lengths.last().unwrap();
    for (len, limit) in lengths.into_iter().map(|len| (len, 40)).chain([(longest, 0), (longest, 100)]) {
        let (input, mut output) = (random(len, |it| it.u32(..100 << 8)), Buffer::from(vec![u32::MAX; len]));
        let is_small = function!([limit: u32] |x: u32| -> bool { x >> 8 < limit });
        algorithms::filter(&queue, &Buffer::from(&input[..]), &mut output, &mut count, is_small).unwrap();
        let mut expected = Vec::from_iter(input.into_iter().filter(|x| x >> 8 < limit));
        assert_eq!(count.get(0).unwrap(), expected.len());
        expected.resize(len, u32::MAX);
        assert_same(output.as_slice().unwrap(), &expected);
    }
}

#[test]
fn a_partition_keeps_the_order_on_both_sides_and_needs_room_for_them() {
    let (queue, mut count) = (queue(), Buffer::zeroed(1));
    let is_small = function!(|x: Affine| -> bool { x.count < 99 });
    for len in lengths(&queue, COMPACT, size_of::<Affine>(), &nodes(&queue)) {
        let input = random(len, affine);
        let expected: (Vec<_>, Vec<_>) = input.iter().partition(|x| x.count < 99);
        let (mut output, mut others) = (Buffer::zeroed(expected.0.len()), Buffer::zeroed(expected.1.len()));
        algorithms::partition(&queue, &Buffer::from(input), (&mut output, &mut others), &mut count, is_small).unwrap();
        assert_eq!(count.get(0).unwrap(), expected.0.len());
        assert_same(output.as_slice().unwrap(), &expected.0);
        assert_same(others.as_slice().unwrap(), &expected.1);
    }
    for (count, fault) in [(0, "kept"), (99, "left over")] {
        let (input, mut result) = (Buffer::from([Affine { count, factor: 0, term: 0 }; 3]), Buffer::zeroed(1));
        let outputs = (&mut Buffer::zeroed(2), &mut Buffer::zeroed(2));
        algorithms::partition(&queue, &input, outputs, &mut result, is_small).unwrap();
        assert_fails(result.get(0), ErrorKind::Panic, &format!("more elements are {fault} than the 2 that fit"));
    }
}

#[test]
fn unique_is_dedup_even_of_nan() {
    let (queue, mut count) = (queue(), Buffer::zeroed(1));
    let lengths = lengths(&queue, COMPACT, 4, &[2]);
    let all_equal = vec![1.0; *lengths.last().unwrap()];
    let inputs = lengths.into_iter().map(|len| random(len, |it| [0.0, -0.0, 1.0, f32::NAN][it.usize(..4)]));
    for mut input in inputs.chain([all_equal]) {
        let mut output = Buffer::zeroed(input.len());
        algorithms::unique(&queue, &Buffer::from(&input[..]), &mut output, &mut count).unwrap();
        input.dedup();
        assert_same(&bits(&output.as_slice().unwrap()[..count.get(0).unwrap()]), &bits(&input));
    }
}
