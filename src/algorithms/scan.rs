//! Scans, in one pass over the elements.

use std::marker::PhantomData;

use falx_runtime::tool::{is_listing, list};

use super::compact::{found_none, has_short_counts};
use super::recipes::SCAN;
use super::reduce::absorb;
use super::tiling::{Held, MAX_HELD, Stretch, Tiling, tiles_ahead};
use super::{Element, Position, board, expect_len, len};
use crate::atomic::AtomicUsize;
use crate::mirror::DevicePartialEq;
use crate::operators::Operator;
use crate::{Buffer, DeviceType, Event, NdItem, Number, Queue, Result, Storage, StorageMut, device, kernel};

/// Sets each element of `output` to those of `input` up to and including its position, combined in order.
///
/// The operator need not commute.
pub fn inclusive_scan<T: Element, O: Operator<T>>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    output: &mut impl StorageMut<Element = T>,
    _operator: O,
) -> Result<Event> {
    expect_len("inclusive_scan", "output", output, len(input))?;
    scan::<T, O, true>(queue, input, output)
}

/// Sets each element of `output` to those of `input` before its position, combined in order. The first is the identity.
///
/// The operator need not commute.
pub fn exclusive_scan<T: Element, O: Operator<T>>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    output: &mut impl StorageMut<Element = T>,
    _operator: O,
) -> Result<Event> {
    expect_len("exclusive_scan", "output", output, len(input))?;
    scan::<T, O, false>(queue, input, output)
}

fn scan<T: Element, O: Operator<T>, const IS_INCLUSIVE: bool>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    output: &mut impl StorageMut<Element = T>,
) -> Result<Event> {
    let (tiling, len) = (SCAN.on(queue.device(), size_of::<T>()), len(input));
    board::with(queue, (tiling, len, size_of::<T>()), output, |output, board| {
        let (ahead, shared) = (tiles_ahead(queue.device()), board::shared_len(tiling.sub_groups()));
        let call = scan_tiles::<T, O, IS_INCLUSIVE>(input, ahead, output, board, shared);
        SCAN.list(&call);
        queue.parallel_for(tiling.range(len), call)
    })
}

#[kernel]
fn scan_tiles<T: Element, O: Operator<T>, const IS_INCLUSIVE: bool>(
    item: NdItem<1>,
    input: &[T],
    ahead: usize,
    output: &mut [T],
    board: &[AtomicUsize],
    #[local] shared: &mut [T],
) {
    SCAN.of(item, size_of::<T>()).prefetch(item, input, ahead);
    let tile = board::draw_tile(item, board, item.local());
    let load = |stretch: Stretch| stretch.load(input, O::identity());
    let store = |stretch: Stretch, held: &Held<T>| stretch.store(held, output);
    scan_tile::<T, O>(item, (board, shared), tile, input.len(), IS_INCLUSIVE, load, store);
}

/// Combines the values of each run of equal neighbouring keys, in order.
///
/// The runs' first keys go to the front of `run_keys`, their totals to that of `totals`, and their number to the one
/// element of `count`. The launch fails if they do not fit.
pub fn reduce_by_key<K: Element + PartialEq + DevicePartialEq, V: Element, O: Operator<V>>(
    queue: &Queue,
    (keys, values): (&impl Storage<Element = K>, &impl Storage<Element = V>),
    (run_keys, totals): (&mut impl StorageMut<Element = K>, &mut impl StorageMut<Element = V>),
    count: &mut impl StorageMut<Element = usize>,
    _operator: O,
) -> Result<Event> {
    expect_len("reduce_by_key", "values", values, len(keys))?;
    expect_len("reduce_by_key", "totals", totals, len(run_keys))?;
    expect_len("reduce_by_key", "count", count, 1)?;
    list(&found_none(keys, count));
    if is_listing() {
        SCAN.list(&reduce_runs::<K, V, u32, O>(keys, values, 0, run_keys, totals, count, &mut Buffer::zeroed(0), 0));
        SCAN.list(&reduce_runs::<K, V, usize, O>(keys, values, 0, run_keys, totals, count, &mut Buffer::zeroed(0), 0));
    }
    match len(keys) {
        0 => queue.parallel_for(1, found_none(keys, count)),
        len if has_short_counts(len) => by_key::<K, V, u32, O>(queue, (keys, values), (run_keys, totals), count),
        _ => by_key::<K, V, usize, O>(queue, (keys, values), (run_keys, totals), count),
    }
}

/// Counts the runs in a `C`.
fn by_key<K: Element + PartialEq + DevicePartialEq, V: Element, C: Number + Position, O: Operator<V>>(
    queue: &Queue,
    (keys, values): (&impl Storage<Element = K>, &impl Storage<Element = V>),
    (run_keys, totals): (&mut impl StorageMut<Element = K>, &mut impl StorageMut<Element = V>),
    count: &mut impl StorageMut<Element = usize>,
) -> Result<Event> {
    let tiling = SCAN.on(queue.device(), size_of::<(C, V)>());
    board::with(queue, (tiling, len(keys), size_of::<(C, V)>()), count, |count, board| {
        let (ahead, shared) = (tiles_ahead(queue.device()), board::shared_len(tiling.sub_groups()));
        let call = reduce_runs::<K, V, C, O>(keys, values, ahead, run_keys, totals, count, board, shared);
        queue.parallel_for(tiling.range(len(keys)), call)
    })
}

#[kernel]
fn reduce_runs<K: Element + PartialEq, V: Element, C: Number + Position, O: Operator<V>>(
    item: NdItem<1>,
    keys: &[K],
    values: &[V],
    ahead: usize,
    run_keys: &mut [K],
    totals: &mut [V],
    count: &mut [usize],
    board: &[AtomicUsize],
    #[local] shared: &mut [(C, V)],
) {
    let tiling = SCAN.of(item, size_of::<(C, V)>());
    tiling.prefetch(item, keys, ahead);
    tiling.prefetch(item, values, ahead);
    let tile = board::draw_tile(item, board, item.local());
    let (values, totals) = (&values[..keys.len()], &mut totals[..run_keys.len()]);
    let starts_run = |index: usize| (index == 0) | (keys[index.saturating_sub(1)] != keys[index]);
    let load = |stretch: Stretch| {
        let mut held = [ByRun::<O>::identity(); MAX_HELD];
        stretch.visit(|slot, place| held[slot] = (C::from_usize(starts_run(place.index()).into()), place.get(values)));
        held
    };
    let store = |stretch: Stretch, held: &Held<(C, V)>| {
        stretch.visit(|slot, place| {
            let (runs, total, index) = (held[slot].0.to_usize(), held[slot].1, place.index());
            assert!(runs - 1 < run_keys.len(), "there are more runs than the {} that fit", run_keys.len());
            if starts_run(index) {
                run_keys[runs - 1] = place.get(keys);
            }
            let is_last = index + 1 == keys.len();
            if is_last || starts_run(index + 1) {
                totals[runs - 1] = O::combine(O::identity(), total);
            }
            if is_last {
                count[0] = runs;
            }
        });
    };
    scan_tile::<(C, V), ByRun<O>>(item, (board, shared), tile, keys.len(), true, load, store);
}

/// Combines numbers of runs that start, each with the total since the last start.
#[derive(DeviceType)]
struct ByRun<O>(PhantomData<O>);

#[device]
impl<C: Number, V: Element, O: Operator<V>> Operator<(C, V)> for ByRun<O> {
    fn identity() -> (C, V) {
        (C::ZERO, O::identity())
    }

    fn combine(a: (C, V), b: (C, V)) -> (C, V) {
        (a.0 + b.0, if b.0 > C::ZERO { b.1 } else { O::combine(a.1, b.1) })
    }
}

/// Scans what `load` gives for each stretch of a tile, and hands the results to `store`.
#[device]
fn scan_tile<T: Element, O: Operator<T>>(
    item: NdItem<1>,
    (board, shared): (&[AtomicUsize], &mut [T]),
    tile: usize,
    len: usize,
    is_inclusive: bool,
    load: impl Fn(Stretch) -> Held<T>,
    mut store: impl FnMut(Stretch, &Held<T>),
) {
    let tiling = SCAN.of(item, size_of::<T>());
    let (mut held, mut total) = ([O::identity(); MAX_HELD], O::identity());
    let rounds = tiling.rounds_in(tile, len);
    for turn in 0..rounds {
        let round = if O::COMMUTES { tiling.any_round(turn, rounds) } else { turn };
        held = load(tiling.stretch(item, tile, round, len));
        total = absorb::<T, O>(item, tiling, total, &held);
    }
    if O::COMMUTES {
        total = item.sub_group().reduce_with(total, O::combine);
    }
    let mut before = board::total_before::<T, O>(item, board, tile, total, shared);
    let tile = tiling.anew(item, tile);
    for round in 0..tiling.rounds_in(tile, len) {
        let stretch = tiling.stretch(item, tile, round, len);
        if tiling.rounds > 1 {
            held = load(stretch);
        }
        before = scan_stretch::<T, O>(item, tiling, before, is_inclusive, &mut held);
        store(stretch, &held);
    }
}

/// Scans in place from the total before the stretch, and gives the one after it.
#[device]
fn scan_stretch<T: Element, O: Operator<T>>(
    item: NdItem<1>,
    Tiling { each, width, lanes, .. }: Tiling,
    mut before: T,
    is_inclusive: bool,
    held: &mut Held<T>,
) -> T {
    let sub_group = item.sub_group();
    for row in 0..each / width {
        let mut own = held[row * width];
        for column in 1..width {
            own = O::combine(own, held[row * width + column]);
        }
        // With the identity for an item that has none before it, a CPU's step is one shift of a register.
        let earlier = |value: T, distance: usize| {
            let earlier = sub_group.shuffle(value, sub_group.local_id().wrapping_sub(distance) % lanes);
            if sub_group.local_id() < distance { O::identity() } else { earlier }
        };
        let mut scanned = own;
        for step in 0..lanes.ilog2() {
            scanned = O::combine(earlier(scanned, 1 << step), scanned);
        }
        if is_inclusive && width == 1 {
            held[row] = O::combine(before, scanned);
        } else {
            let mut running = O::combine(before, earlier(scanned, 1));
            for column in 0..width {
                let next = O::combine(running, held[row * width + column]);
                held[row * width + column] = if is_inclusive { next } else { running };
                running = next;
            }
        }
        before = O::combine(before, sub_group.broadcast(scanned, lanes - 1));
    }
    before
}
