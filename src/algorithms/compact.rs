//! Stable compaction, in one pass over the elements.

use falx_runtime::tool::list;

use super::recipes::COMPACT;
use super::tiling::{Held, MAX_HELD, Stretch, Tiling, tiles_ahead};
use super::{Element, Function, board, expect_len, len};
use crate::atomic::AtomicUsize;
use crate::mirror::DevicePartialEq;
use crate::operators::Plus;
use crate::{Buffer, DeviceType, Event, NdItem, Queue, Result, Storage, StorageMut, SubGroup, device, kernel};

/// Copies the elements for which a predicate is true to the front of `output`, in order.
///
/// Their number goes to the one element of `count`. The launch fails if they do not fit.
pub fn filter<T: Element, F: Function<T, Output = bool>>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    output: &mut impl StorageMut<Element = T>,
    count: &mut impl StorageMut<Element = usize>,
    predicate: F,
) -> Result<Event> {
    run::<T, _, false>("filter", queue, input, (output, &mut Buffer::zeroed(0)), count, Where(predicate))
}

/// As [`filter`], and copies the other elements to the front of `others`, also in order.
pub fn partition<T: Element, F: Function<T, Output = bool>>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    (output, others): (&mut impl StorageMut<Element = T>, &mut impl StorageMut<Element = T>),
    count: &mut impl StorageMut<Element = usize>,
    predicate: F,
) -> Result<Event> {
    run::<T, _, true>("partition", queue, input, (output, others), count, Where(predicate))
}

/// As [`filter`], of the elements that differ from the one before them.
pub fn unique<T: Element + PartialEq + DevicePartialEq>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    output: &mut impl StorageMut<Element = T>,
    count: &mut impl StorageMut<Element = usize>,
) -> Result<Event> {
    run::<T, _, false>("unique", queue, input, (output, &mut Buffer::zeroed(0)), count, FirstOfRun)
}

fn run<T: Element, C: Choice<T>, const KEEPS_OTHERS: bool>(
    name: &str,
    queue: &Queue,
    input: &impl Storage<Element = T>,
    (output, others): (&mut impl StorageMut<Element = T>, &mut impl StorageMut<Element = T>),
    count: &mut impl StorageMut<Element = usize>,
    choice: C,
) -> Result<Event> {
    expect_len(name, "count", count, 1)?;
    let (tiling, len) = (COMPACT.on(queue.device(), size_of::<T>()), len(input));
    list(&found_none(input, count));
    if len == 0 {
        return queue.parallel_for(1, found_none(input, count));
    }
    let total_size = if has_short_counts(len) { size_of::<u32>() } else { size_of::<usize>() };
    board::with(queue, (tiling, len, total_size), count, |count, board| {
        let call = compact_tiles::<T, C, KEEPS_OTHERS>(
            input,
            tiles_ahead(queue.device()),
            choice,
            output,
            others,
            count,
            board,
        );
        COMPACT.list(&call);
        queue.parallel_for(tiling.range(len), call)
    })
}

/// Such counts take half as much of the board.
#[device]
pub(super) fn has_short_counts(len: usize) -> bool {
    len <= u32::MAX as usize
}

/// Unlike a fill, this passes on a failure of the input.
#[kernel]
pub(super) fn found_none<T: Element>(i: usize, input: &[T], count: &mut [usize]) {
    count[i] = input.len();
}

/// Says whether to keep an element, given the one before it.
#[device]
trait Choice<T>: DeviceType + Copy {
    fn keeps(&self, element: T, before: Option<T>) -> bool;
}

#[derive(Clone, Copy, DeviceType)]
struct Where<F>(F);

#[device]
impl<T, F: Function<T, Output = bool>> Choice<T> for Where<F> {
    fn keeps(&self, element: T, _: Option<T>) -> bool {
        self.0.call(element)
    }
}

#[derive(Clone, Copy, DeviceType)]
struct FirstOfRun;

#[device]
impl<T: Copy + PartialEq> Choice<T> for FirstOfRun {
    fn keeps(&self, element: T, before: Option<T>) -> bool {
        before.is_none_or(|before| before != element)
    }
}

#[kernel]
fn compact_tiles<T: Element, C: Choice<T>, const KEEPS_OTHERS: bool>(
    item: NdItem<1>,
    input: &[T],
    ahead: usize,
    choice: C,
    output: &mut [T],
    others: &mut [T],
    count: &mut [usize],
    board: &[AtomicUsize],
) {
    let (shared, short_shared): (&mut [usize; 64], &mut [u32; 64]) = (item.local(), item.local());
    let (tiling, sub_group, len) = (COMPACT.of(item, size_of::<T>()), item.sub_group(), input.len());
    tiling.prefetch(item, input, ahead);
    let tile = board::draw_tile(item, board, item.local());
    // A bit for each slot says whether it is kept.
    let load = |stretch: Stretch| -> (Held<T>, u32) {
        let (held, mut kept, mut present) = (stretch.load(input, input[0]), 0, 0);
        // The last item hands the first one the element before its own.
        let (lane, last) = (sub_group.local_id(), tiling.lanes - 1);
        let mut handed = input[(stretch.index(0) - lane).clamp(1, len) - 1];
        for slot in 0..tiling.each {
            let before =
                sub_group.shuffle(if lane == last { handed } else { held[slot] }, (lane + last) % tiling.lanes);
            let before = (slot > 0 || stretch.index(0) > 0).then_some(before);
            kept |= u32::from(choice.keeps(held[slot], before)) << slot;
            handed = held[slot];
        }
        stretch.visit(|slot, _| present |= 1 << slot);
        (held, kept & present)
    };
    let (mut held, mut kept, mut total) = ([input[0]; MAX_HELD], 0, 0);
    for round in 0..tiling.rounds_in(tile, len) {
        (held, kept) = load(tiling.stretch(item, tile, round, len));
        total += kept.count_ones();
    }
    let total = sub_group.reduce(total, Plus);
    let start = if has_short_counts(len) {
        board::total_before::<u32, Plus>(item, board, tile, total, short_shared) as usize
    } else {
        board::total_before::<usize, Plus>(item, board, tile, total as usize, shared)
    };
    let (tile, total) = (tiling.anew(item, tile), total as usize);
    assert!(start + total <= output.len(), "more elements are kept than the {} that fit", output.len());
    if tile + 1 == item.group_range(0) && item.local_id(0) + 1 == tiling.items {
        count[0] = start + total;
    }

    let output = &mut output[start..][..total];
    let others = if KEEPS_OTHERS {
        let part = tiling.part(item, tile, len);
        let (first, end) = (part.start - start, part.end - start - total);
        assert!(end <= others.len(), "more elements are left over than the {} that fit", others.len());
        &mut others[first..end]
    } else {
        others
    };
    let (mut written, mut left) = (0, 0);
    for round in 0..tiling.rounds_in(tile, len) {
        if tiling.rounds > 1 {
            (held, kept) = load(tiling.stretch(item, tile, round, len));
        }
        for slot in 0..tiling.each {
            let is_kept = kept & (1 << slot) != 0;
            written += append(sub_group, tiling, (output, written), is_kept, held[slot]);
            // Those past the input's end come last, and find no room.
            if KEEPS_OTHERS {
                left += append(sub_group, tiling, (others, left), !is_kept, held[slot]);
            }
        }
    }
}

/// For each byte, the positions of its set bits, in four bits each.
const SET_BITS: [u32; 256] = {
    let (mut table, mut byte) = ([0; 256], 1_usize);
    while byte < table.len() {
        table[byte] = table[byte & (byte - 1)] << 4 | byte.trailing_zeros();
        byte += 1;
    }
    table
};

/// Stores the sub-group's chosen values from `first` on, as far as they fit, and gives their number. It may spoil the rest.
#[device]
fn append<T: Element>(
    sub_group: SubGroup,
    tiling: Tiling,
    (to, first): (&mut [T], u32),
    is_chosen: bool,
    value: T,
) -> u32 {
    let (row, lane) = (sub_group.ballot(is_chosen), sub_group.local_id());
    if tiling.is_for_cpu() && first as usize + tiling.lanes <= to.len() {
        // A CPU packs them in a register, and stores all of that.
        let [low, high] = [row, row >> 8].map(|byte| u64::from(SET_BITS[byte as usize % 256]));
        let sources = low | (high | 0x8888_8888) << (4 * (row as u8).count_ones());
        let half = if lane < 8 { sources as u32 } else { (sources >> 32) as u32 };
        to[first as usize..][..tiling.lanes][lane] =
            sub_group.shuffle(value, (half >> (lane as u32 % 8 * 4)) as usize % 16);
        sub_group.barrier();
    } else {
        let place = (first + (row & ((1 << lane) - 1)).count_ones()) as usize;
        if is_chosen & (place < to.len()) {
            to[place] = value;
        }
    }
    row.count_ones()
}
