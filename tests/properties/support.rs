//! Lengths, inputs and operators.

use std::fmt::Debug;

use falx::algorithms::recipes::Recipe;
use falx::operators::Operator;
use falx::prelude::*;
use falx::{DeviceKind, ErrorKind};

pub fn queue() -> Queue {
    Queue::new().unwrap()
}

/// Whether the device runs kernels an instruction at a time.
pub fn is_slow(queue: &Queue) -> bool {
    queue.device().kind() == DeviceKind::Check || queue.device().name().contains("Emulated")
}

/// 0, 1, and the lengths around the end of a row, a stretch, a tile, and these numbers of tiles.
pub fn lengths(queue: &Queue, recipe: Recipe, element_size: usize, tiles: &[usize]) -> Vec<usize> {
    let tiling = recipe.on(queue.device(), element_size);
    let mut ends = vec![1, tiling.lanes * tiling.width, tiling.lanes * tiling.each, tiling.size()];
    if is_slow(queue) {
        let around = ends.into_iter().flat_map(|end| [end - 1, end, end + 1]);
        return around.chain([2 * tiling.size() + 77]).collect();
    }
    ends.extend(tiles.iter().map(|tiles| tiles * tiling.size()));
    ends.into_iter().flat_map(|end| [end - 1, end, end + 1]).collect()
}

/// Numbers of tiles that end a node of the tree in which tiles post their totals.
pub fn nodes(queue: &Queue) -> [usize; 2] {
    [2, queue.device().sub_group_size()]
}

pub fn random<T>(len: usize, mut draw: impl FnMut(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| draw(&mut random)).collect()
}

/// Floats of all kinds and both signs, with many repeats.
pub fn awkward_float(random: &mut fastrand::Rng) -> f32 {
    let special = [0.0, f32::NAN, f32::INFINITY, f32::MIN_POSITIVE / 2.0, f32::MAX, f32::from_bits(i32::MAX as u32)];
    let magnitude = special.get(random.usize(..12)).copied().unwrap_or_else(|| random.f32());
    if random.bool() { magnitude } else { -magnitude }
}

pub fn bits(floats: &[f32]) -> Vec<u32> {
    floats.iter().map(|float| float.to_bits()).collect()
}

#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len());
    if let Some(at) = found.iter().zip(expected).position(|(found, expected)| found != expected) {
        panic!("element {at} of {} is {:?}, not {:?}", found.len(), found[at], expected[at]);
    }
}

#[track_caller]
pub fn assert_fails<T>(outcome: falx::Result<T>, kind: ErrorKind, message: &str) {
    let error = outcome.err().expect("it should fail");
    assert_eq!((error.kind(), error.message()), (kind, message));
}

/// The map `x * factor + term`. Its fields have three sizes, and there is padding.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(C)]
pub struct Affine {
    pub count: u8,
    pub factor: u16,
    pub term: u64,
}

/// One map after another, which does not commute.
#[derive(Clone, Copy, DeviceType)]
pub struct Then;

#[device]
impl Operator<Affine> for Then {
    fn identity() -> Affine {
        Affine { count: 0, factor: 1, term: 0 }
    }

    fn combine(a: Affine, b: Affine) -> Affine {
        // The term's low bits are the map's, and its high ones a plain sum.
        let low = (a.term as u16).wrapping_mul(b.factor).wrapping_add(b.term as u16);
        let high = (a.term & !0xFFFF).wrapping_add(b.term & !0xFFFF);
        Affine {
            count: a.count.wrapping_add(b.count),
            factor: a.factor.wrapping_mul(b.factor),
            term: high | u64::from(low),
        }
    }
}

/// The same map in one word, so that an item has several in a row.
#[device]
impl Operator<u32> for Then {
    fn identity() -> u32 {
        1 << 16
    }

    fn combine(a: u32, b: u32) -> u32 {
        (a & !0xFFFF).wrapping_mul(b >> 16) | a.wrapping_mul(b >> 16).wrapping_add(b) & 0xFFFF
    }
}

/// Odd factors forget nothing.
pub fn affine(random: &mut fastrand::Rng) -> Affine {
    Affine { count: random.u8(..), factor: random.u16(..) | 1, term: random.u64(..) }
}

pub fn packed_affine(random: &mut fastrand::Rng) -> u32 {
    random.u32(..) | 1 << 16
}

pub fn running<T: Copy, O: Operator<T>>(input: &[T]) -> impl Iterator<Item = T> {
    input.iter().scan(O::identity(), |total, &element| {
        *total = O::combine(*total, element);
        Some(*total)
    })
}
