use std::fmt::Debug;

use falx::ErrorKind;
use falx::algorithms::recipes::{SORT, SORT_ONE_TILE};
use falx::algorithms::{self, Element, Key};
use falx::prelude::*;
use half::{bf16, f16};

use crate::support::*;

fn lengths_of(queue: &Queue, size: usize) -> Vec<usize> {
    let tile = SORT.on(queue.device(), size).size();
    if is_slow(queue) {
        let one_tile = SORT_ONE_TILE.on(queue.device(), size).size();
        return vec![0, 1, one_tile, one_tile + 1, tile, tile + 1];
    }
    [lengths(queue, SORT_ONE_TILE, size, &[]), lengths(queue, SORT, size, &[2]), vec![9 * tile + 5]].concat()
}

fn sorts_pairs<K: Key + Ord + Debug, V: Element + PartialEq + Debug>(queue: &Queue, mut pairs: Vec<(K, V)>) {
    let (mut keys, mut values) =
        (Buffer::from_iter(pairs.iter().map(|it| it.0)), Buffer::from_iter(pairs.iter().map(|it| it.1)));
    algorithms::sort_pairs(queue, &mut keys, &mut values).unwrap();
    pairs.sort_by_key(|it| it.0);
    assert_same(&Vec::from_iter(keys.to_vec().unwrap().into_iter().zip(values.to_vec().unwrap())), &pairs);
}

#[test]
fn floats_are_sorted_in_their_total_order() {
    let queue = queue();
    for len in lengths_of(&queue, 4) {
        let mut input = random(len, awkward_float);
        let mut keys = Buffer::from(&input[..]);
        algorithms::sort(&queue, &mut keys).unwrap();
        input.sort_by(f32::total_cmp);
        assert_same(&bits(keys.as_slice().unwrap()), &bits(&input));
    }
}

#[test]
fn equal_keys_keep_their_order() {
    let queue = queue();
    let lengths = lengths_of(&queue, 6);
    for &len in &lengths {
        sorts_pairs(&queue, random(len, |it| (it.i16(-300..300), it.u32(..))));
    }
    // The greatest is the key that pads a tile.
    for key in [-5, i16::MAX] {
        sorts_pairs(&queue, random(*lengths.last().unwrap(), |it| (key, it.u32(..))));
    }
}

/// One pass is an odd number, and values this large leave room for few items in a group, and make many tiles.
#[test]
fn bytes_sort_large_values() {
    sorts_pairs(&queue(), random(3000, |it| (it.u8(..), [it.u128(..); 17])));
}

#[test]
#[cfg_attr(debug_assertions, ignore = "takes minutes without optimisation")]
fn long_inputs_are_sorted() {
    let queue = queue();
    let share = if is_slow(&queue) { 200 } else { 1 };
    sorts_pairs(&queue, random(10_000_019 / share, |it| (it.u32(..), it.u32(..))));
    sorts_pairs(&queue, random(3_000_017 / share, |it| (it.i64(..) >> it.u32(..64), it.u16(..))));
    sorts_pairs(&queue, random(300_007 / share, |it| (it.u128(..), it.u8(..))));
}

fn is_in_order<K: Key + Debug>(keys: &[K], precedes: impl Fn(&K, &K) -> bool) {
    let number = |key: K| Vec::from_iter((0..K::BYTES).rev().map(|index| key.byte(index)));
    assert_eq!(number(K::LAST), vec![u8::MAX; K::BYTES]);
    for (a, b) in keys.iter().flat_map(|a| keys.iter().map(move |b| (a, b))) {
        assert_eq!([number(*a) < number(*b), a.precedes(*b)], [precedes(a, b); 2], "{a:?} and {b:?}");
    }
}

#[test]
fn each_key_has_the_order_of_its_type() {
    let numbers = [random(30, |it| it.i128(..) >> it.u32(..128)), vec![0, -1, i128::MIN, i128::MAX]].concat();
    macro_rules! integers {
        ($($key:ty)*) => {$(is_in_order(&Vec::from_iter(numbers.iter().map(|&it| it as $key)), |a, b| a < b);)*};
    }
    integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 isize);
    is_in_order(&numbers, |a, b| a < b);
    let floats = random(60, awkward_float);
    is_in_order(&floats, |a, b| a.total_cmp(b).is_lt());
    is_in_order(&Vec::from_iter(floats.iter().map(|&it| f64::from(it))), |a, b| a.total_cmp(b).is_lt());
    is_in_order(&Vec::from_iter(floats.iter().map(|&it| f16::from_f32(it))), |a, b| a.total_cmp(b).is_lt());
    is_in_order(&Vec::from_iter(floats.iter().map(|&it| bf16::from_f32(it))), |a, b| a.total_cmp(b).is_lt());
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
struct Descending<const LAST: u16>(u16);

#[device]
impl<const LAST: u16> Key for Descending<LAST> {
    const BYTES: usize = 2;
    const LAST: Self = Self(LAST);

    fn byte(self, index: usize) -> u8 {
        !self.0.byte(index)
    }
}

#[test]
fn a_key_of_the_user_is_sorted_and_searched_or_else_refused() {
    let (queue, mut keys, mut found) = (queue(), Buffer::from([5, 700, 0, 6].map(Descending::<0>)), Buffer::zeroed(2));
    algorithms::sort(&queue, &mut keys).unwrap();
    assert_eq!(keys.to_vec().unwrap(), [700, 6, 5, 0].map(Descending));
    algorithms::lower_bound(&queue, &keys, &Buffer::from([5, 256].map(Descending)), &mut found).unwrap();
    assert_eq!(found.to_vec().unwrap(), [2, 1]);

    let message = "as a `Key`, `properties::sort::Descending<1>` must have 1 to 32 bytes, which in `LAST` are all 255";
    assert_fails(algorithms::sort(&queue, &mut Buffer::from([Descending::<1>(0)])), ErrorKind::Invalid, message);
}
