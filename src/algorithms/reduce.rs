//! Reductions. One launch leaves a total for each group, and a second combines those.

use falx_runtime::tool::is_listing;
use falx_runtime::{Replaced, with_scratch};

use super::function::Same;
use super::recipes::REDUCE;
use super::tiling::{Held, MAX_HELD, Tiling};
use super::{Element, Function, expect_len, len};
use crate::operators::{And, Operator, Or, Plus};
use crate::{Buffer, DeviceType, Event, NdItem, Number, Queue, Result, Storage, StorageMut, device, kernel};

/// The most groups for each of a GPU's compute units.
const GROUPS_PER_UNIT: usize = 16;
/// The most groups on the CPU. It is fixed, so that a result does not depend on the number of cores.
const CPU_GROUPS: usize = 1024;
/// One group takes this many tiles in less time than a second launch would.
const TILES_OF_ONE_GROUP: usize = 8;
/// The most rounds whose loads all start at once.
const MAX_UNROLLED: usize = 4;

/// Sets the one element of `result` to all of `input`, combined in order, or to the operator's identity if there is none.
///
/// The operator need not commute.
pub fn reduce<T: Element, O: Operator<T>>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    result: &mut impl StorageMut<Element = T>,
    _operator: O,
) -> Result<Event> {
    run::<T, T, Same, ByValue, O>("reduce", queue, input, result, Same)
}

/// As [`reduce`], of what a function gives for each element. Those values are never stored.
pub fn transform_reduce<T: DeviceType + Copy, U: Element, F: Function<T, Output = U>, O: Operator<U>>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    result: &mut impl StorageMut<Element = U>,
    function: F,
    _operator: O,
) -> Result<Event> {
    run::<T, U, F, ByValue, O>("transform_reduce", queue, input, result, function)
}

/// Sets the one element of `result` to the number of elements for which a predicate is true.
pub fn count<T: DeviceType + Copy, F: Function<T, Output = bool>>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    result: &mut impl StorageMut<Element = usize>,
    predicate: F,
) -> Result<Event> {
    run::<T, usize, F, AsNumber, Plus>("count", queue, input, result, predicate)
}

/// Sets the one element of `result` to 1 if a predicate is true for any element, and else to 0.
pub fn any<T: DeviceType + Copy, F: Function<T, Output = bool>>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    result: &mut impl StorageMut<Element = u32>,
    predicate: F,
) -> Result<Event> {
    run::<T, u32, F, AsNumber, Or>("any", queue, input, result, predicate)
}

/// Sets the one element of `result` to 1 if a predicate is true for every element, and else to 0.
pub fn all<T: DeviceType + Copy, F: Function<T, Output = bool>>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    result: &mut impl StorageMut<Element = u32>,
    predicate: F,
) -> Result<Event> {
    run::<T, u32, F, AsNumber, Both>("all", queue, input, result, predicate)
}

/// Sets the one element of `result` to the least element and its first position.
///
/// NaN is left out. If that leaves nothing, the position is `usize::MAX`.
pub fn min_with_position<T: Number>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    result: &mut impl StorageMut<Element = (T, usize)>,
) -> Result<Event> {
    run::<T, _, Same, WithPosition, Extreme<false>>("min_with_position", queue, input, result, Same)
}

/// As [`min_with_position`], for the greatest element.
pub fn max_with_position<T: Number>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    result: &mut impl StorageMut<Element = (T, usize)>,
) -> Result<Event> {
    run::<T, _, Same, WithPosition, Extreme<true>>("max_with_position", queue, input, result, Same)
}

fn run<T: DeviceType + Copy, U: Element, F: Function<T>, L: Lift<F::Output, U>, O: Operator<U>>(
    name: &str,
    queue: &Queue,
    input: &impl Storage<Element = T>,
    result: &mut impl StorageMut<Element = U>,
    function: F,
) -> Result<Event> {
    expect_len(name, "result", result, 1)?;
    let (device, len) = (queue.device(), len(input));
    let tiling = REDUCE.on(device, size_of::<T>());
    if is_listing() {
        REDUCE.list(&reduce_tiles::<T, U, F, L, O>(input, function, 0, result));
        REDUCE.list(&reduce_tiles::<U, U, Same, ByValue, O>(&Buffer::zeroed(0), Same, 0, result));
    }
    if tiling.tiles(len) <= TILES_OF_ONE_GROUP {
        return launch::<T, U, F, L, O>(queue, tiling, input, result, function);
    }
    let most = if device.is_gpu() { device.compute_units() * GROUPS_PER_UNIT } else { CPU_GROUPS };
    with_scratch(result, tiling.within(most, len).tiles(len), |result, totals| {
        launch::<T, U, F, L, O>(queue, tiling, input, &mut Replaced(totals), function)?;
        launch::<U, U, Same, ByValue, O>(queue, REDUCE.on(device, size_of::<U>()), totals, result, Same)
    })
}

/// Launches a group for each of the totals.
fn launch<T: DeviceType + Copy, U: Element, F: Function<T>, L: Lift<F::Output, U>, O: Operator<U>>(
    queue: &Queue,
    tiling: Tiling,
    input: &impl Storage<Element = T>,
    totals: &mut impl StorageMut<Element = U>,
    function: F,
) -> Result<Event> {
    let tiling = tiling.within(len(totals), len(input));
    queue.parallel_for(tiling.range(len(input)), reduce_tiles::<T, U, F, L, O>(input, function, tiling.rounds, totals))
}

#[kernel]
fn reduce_tiles<T: DeviceType + Copy, U: Element, F: Function<T>, L: Lift<F::Output, U>, O: Operator<U>>(
    item: NdItem<1>,
    input: &[T],
    function: F,
    rounds: usize,
    totals: &mut [U],
) {
    let (tiling, tile) = (REDUCE.of(item, size_of::<T>()).with_rounds(rounds), item.group_id(0));
    let mut total = O::identity();
    if let Some(&padding) = input.first() {
        let rounds = tiling.rounds_in(tile, input.len());
        // This hides a longer count from the compiler, which would unroll it all and run out of a GPU's registers.
        let rounds = if rounds > MAX_UNROLLED { item.sub_group().broadcast(rounds, 0).min(rounds) } else { rounds };
        for turn in 0..rounds {
            let round = if O::COMMUTES { tiling.any_round(turn, rounds) } else { turn };
            let stretch = tiling.stretch(item, tile, round, input.len());
            // All loads start before the function can branch.
            let (elements, mut held) = (stretch.load(input, padding), [O::identity(); MAX_HELD]);
            stretch.visit(|slot, place| held[slot] = L::lift(function.call(elements[slot]), place.index()));
            total = absorb::<U, O>(item, tiling, total, &held);
        }
    }
    if !O::COMMUTES && item.sub_group().local_id() != 0 {
        total = O::identity();
    }
    let total = item.group().reduce_with(total, O::combine);
    if item.local_id(0) == 0 {
        totals[tile] = total;
    }
}

/// Adds a stretch to a total. That is the item's own if the operator commutes, and otherwise the sub-group's.
#[device]
pub(super) fn absorb<T: Element, O: Operator<T>>(item: NdItem<1>, tiling: Tiling, mut total: T, held: &Held<T>) -> T {
    let width = if O::COMMUTES { tiling.each } else { tiling.width };
    for row in 0..tiling.each / width {
        let mut part = held[row * width];
        for column in 1..width {
            part = O::combine(part, held[row * width + column]);
        }
        total = O::combine(total, if O::COMMUTES { part } else { item.sub_group().reduce_with(part, O::combine) });
    }
    total
}

/// Turns a function's result for the element at an index into what is combined.
#[device]
trait Lift<T, U> {
    fn lift(value: T, index: usize) -> U;
}

#[derive(Clone, Copy, DeviceType)]
struct ByValue;

#[device]
impl<T> Lift<T, T> for ByValue {
    fn lift(value: T, _: usize) -> T {
        value
    }
}

#[derive(Clone, Copy, DeviceType)]
struct AsNumber;

#[device]
impl<U: Number> Lift<bool, U> for AsNumber {
    fn lift(value: bool, _: usize) -> U {
        if value { U::ONE } else { U::ZERO }
    }
}

#[derive(Clone, Copy, DeviceType)]
struct WithPosition;

#[device]
impl<T> Lift<T, (T, usize)> for WithPosition {
    fn lift(value: T, index: usize) -> (T, usize) {
        (value, index)
    }
}

/// [`And`] of ones and zeros.
#[derive(Clone, Copy, DeviceType)]
struct Both;

#[device]
impl Operator<u32> for Both {
    const COMMUTES: bool = true;

    fn identity() -> u32 {
        1
    }

    fn combine(a: u32, b: u32) -> u32 {
        And::combine(a, b)
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Extreme<const IS_GREATEST: bool>;

#[device]
impl<T: Number, const IS_GREATEST: bool> Operator<(T, usize)> for Extreme<IS_GREATEST> {
    const COMMUTES: bool = true;

    fn identity() -> (T, usize) {
        (T::from_f64(if IS_GREATEST { f64::NEG_INFINITY } else { f64::INFINITY }), usize::MAX)
    }

    /// NaN loses to all else, and so to the identity, with which each total starts.
    #[expect(clippy::eq_op, reason = "only NaN differs from itself")]
    fn combine(a: (T, usize), b: (T, usize)) -> (T, usize) {
        let is_better = if IS_GREATEST { b.0 > a.0 } else { b.0 < a.0 };
        if is_better | (a.0 != a.0) | (a.0 == b.0) & (b.1 < a.1) { b } else { a }
    }
}
