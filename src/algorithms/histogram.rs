//! Histograms. Each group counts in local memory, and then adds its counts to the result.

use falx_runtime::tool::list;

use super::recipes::HISTOGRAM;
use super::tiling::Tiling;
use super::{Function, len};
use crate::atomic::{AtomicU32, AtomicUsize, Ordering};
use crate::{Device, DeviceType, Event, NdItem, Queue, Result, Storage, StorageMut, device, kernel};

const GROUPS_PER_UNIT: usize = 4;
/// Every device has local memory for this many counts, and for several groups at once.
const MAX_LOCAL_BINS: usize = 8 << 10;

/// Sets each element of `counts` to the number of elements of `input` for which a function gives its position.
///
/// An element for which it gives a position past the end is not counted.
pub fn histogram<T: DeviceType + Copy, F: Function<T, Output = usize>>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    counts: &mut impl StorageMut<Element = usize>,
    bin: F,
) -> Result<Event> {
    let (bins, len) = (len(counts), len(input));
    queue.fill(counts, 0)?;
    list(&count_each(input, bin, counts));
    HISTOGRAM.list(&count_tiles(input, bin, 0, counts, 0));
    if bins > MAX_LOCAL_BINS {
        return queue.parallel_for(len, count_each(input, bin, counts));
    }
    let tiling = tiling::<T>(queue.device(), len);
    queue.parallel_for(tiling.range(len), count_tiles(input, bin, tiling.rounds, counts, bins + 1))
}

/// The tiling of a kernel that calls [`tally`].
pub(super) fn tiling<T>(device: Device, len: usize) -> Tiling {
    // A group's counts have 32 bits.
    let groups = (device.compute_units() * GROUPS_PER_UNIT).max(len.div_ceil(1 << 31));
    HISTOGRAM.on(device, size_of::<T>()).within(groups, len)
}

#[kernel]
fn count_each<T: DeviceType + Copy, F: Function<T, Output = usize>>(
    i: usize,
    input: &[T],
    bin: F,
    counts: &[AtomicUsize],
) {
    if let Some(count) = counts.get(bin.call(input[i])) {
        count.fetch_add(1, Ordering::Relaxed);
    }
}

#[kernel]
fn count_tiles<T: DeviceType + Copy, F: Function<T, Output = usize>>(
    item: NdItem<1>,
    input: &[T],
    bin: F,
    rounds: usize,
    counts: &[AtomicUsize],
    #[local] own: &mut [AtomicU32],
) {
    // One more count takes the elements that have no bin, which spares each a branch.
    let own = &mut own[..counts.len() + 1];
    tally(item, input, rounds, (own, counts), 1, |element, _| bin.call(element).min(counts.len()));
}

/// Counts each element of the group's tile in as many bins as `ways`, first in `own` and then in `counts`.
#[device]
pub(super) fn tally<T: DeviceType + Copy>(
    item: NdItem<1>,
    input: &[T],
    rounds: usize,
    (own, counts): (&mut [AtomicU32], &[AtomicUsize]),
    ways: usize,
    bin: impl Fn(T, usize) -> usize,
) {
    let Some(&padding) = input.first() else { return };
    let (tiling, tile) = (HISTOGRAM.of(item, size_of::<T>()).with_rounds(rounds), item.group_id(0));
    for bin in (item.local_id(0)..own.len()).step_by(tiling.items) {
        *own[bin].get_mut() = 0;
    }
    item.barrier();
    for round in 0..tiling.rounds_in(tile, input.len()) {
        let stretch = tiling.stretch(item, tile, round, input.len());
        let held = stretch.load(input, padding);
        stretch.visit(|slot, _| {
            for way in 0..ways {
                own[bin(held[slot], way)].fetch_add(1, Ordering::Relaxed);
            }
        });
    }
    item.barrier();
    for bin in (item.local_id(0)..own.len()).step_by(tiling.items) {
        let count = *own[bin].get_mut();
        if count != 0 && bin < counts.len() {
            counts[bin].fetch_add(count as usize, Ordering::Relaxed);
        }
    }
}
