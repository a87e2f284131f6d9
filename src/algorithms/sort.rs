//! Stable radix sort, a byte at a time from the least significant.
//!
//! One launch counts the digits of every byte. Each pass then reads and writes the elements once, as in Adinets and
//! Merrill's *Onesweep*: a group orders its tile in local memory, and learns from earlier tiles where each digit's run
//! goes. Tiles are drawn as in [`board`](super::board), so no group waits for one that has not started.

use falx_runtime::as_scratch;
use falx_runtime::tool::{Limits, is_listing, list_grouped};

use super::histogram::{self, tally};
use super::recipes::{SORT, SORT_ONE_TILE};
use super::tiling::{Held, MAX_HELD, Recipe, Stretch, Tiling, tiles_ahead};
use super::{Element, Key, expect_len, len};
use crate::atomic::{AtomicU32, AtomicUsize, Ordering};
use crate::operators::Plus;
use crate::{Buffer, DeviceKind, Error, Event, NdItem, Queue, Result, Storage, StorageMut, device, kernel};

const DIGITS: usize = 256;
const MAX_BYTES: usize = 32;
/// Earlier tiles' posts are read this many at a time.
const LOOK_BACK: usize = 4;
/// The bytes that a CPU copies at a time.
const PIECE: usize = 64;
/// A post is a count, and from this bit on a mark: an odd one for its tile's own count, and the next even one for that of
/// all tiles up to it. Marks rise with each pass, so posts need no clearing.
const MARK: u32 = 56;
/// One scan sums a digit's count in the tile, and from this bit on its count in all tiles.
const OVERALL: u32 = 20;

/// Sorts the keys, in the order of [`Key`].
pub fn sort<K: Key>(queue: &Queue, keys: &mut impl StorageMut<Element = K>) -> Result<Event> {
    run::<K, ()>(queue, keys, &mut Buffer::zeroed(0))
}

/// Sorts the keys, and moves each value with its key. Equal keys keep their order.
pub fn sort_pairs<K: Key, V: Element>(
    queue: &Queue,
    keys: &mut impl StorageMut<Element = K>,
    values: &mut impl StorageMut<Element = V>,
) -> Result<Event> {
    expect_len("sort_pairs", "values", values, len(keys))?;
    run(queue, keys, values)
}

fn run<K: Key, V: Element>(
    queue: &Queue,
    keys: &mut impl StorageMut<Element = K>,
    values: &mut impl StorageMut<Element = V>,
) -> Result<Event> {
    if !(1..=MAX_BYTES).contains(&K::BYTES) || (0..K::BYTES).any(|index| K::LAST.byte(index) != u8::MAX) {
        let name = std::any::type_name::<K>();
        let message = format!("as a `Key`, `{name}` must have 1 to {MAX_BYTES} bytes, which in `LAST` are all 255");
        return Err(Error::invalid(message));
    }
    if is_listing() {
        list::<K, V>(keys, values);
    }
    let (device, len) = (queue.device(), len(keys));
    let tiling = fit::<K, V>(SORT_ONE_TILE, device);
    if len <= tiling.size() {
        let (counters, size) = (tiling.sub_groups() * DIGITS, tiling.size());
        return queue.parallel_for(tiling.range(len), sort_one_tile(keys, values, counters, size, size));
    }
    let tiling = fit::<K, V>(SORT, device);
    let mut board = Buffer::zeroed(posts_at::<K>() + (LOOK_BACK + tiling.tiles(len)) * DIGITS);
    as_scratch(&mut board, |board| in_passes(queue, tiling, board, keys, values))
}

fn in_passes<K: Key, V: Element>(
    queue: &Queue,
    tiling: Tiling,
    board: &mut Buffer<usize>,
    keys: &mut impl StorageMut<Element = K>,
    values: &mut impl StorageMut<Element = V>,
) -> Result<Event> {
    let (device, len) = (queue.device(), len(keys));
    let (mut other_keys, mut other_values) = (queue.scratch(len)?, queue.scratch(super::len(values))?);
    let counting = histogram::tiling::<K>(device, len);
    let call = count_digits(keys, counting.rounds, board, K::BYTES * DIGITS);
    let mut event = queue.parallel_for(counting.range(len), call)?;
    // An odd number of passes starts from a copy, so as to end where the elements were.
    if K::BYTES % 2 == 1 {
        queue.copy(keys, &mut other_keys)?;
        queue.copy(values, &mut other_values)?;
    }
    for byte in 0..K::BYTES {
        event = if (K::BYTES - byte) % 2 == 0 {
            pass(queue, tiling, byte, board, (&*keys, &*values), (&mut other_keys, &mut other_values))
        } else {
            pass(queue, tiling, byte, board, (&other_keys, &other_values), (&mut *keys, &mut *values))
        }?;
    }
    Ok(event)
}

fn pass<K: Key, V: Element>(
    queue: &Queue,
    tiling: Tiling,
    byte: usize,
    board: &mut Buffer<usize>,
    (keys, values): (&impl Storage<Element = K>, &impl Storage<Element = V>),
    (to_keys, to_values): (&mut impl StorageMut<Element = K>, &mut impl StorageMut<Element = V>),
) -> Result<Event> {
    let (counters, size) = (tiling.sub_groups() * DIGITS, tiling.size());
    let call =
        sort_by_byte(keys, values, tiles_ahead(queue.device()), byte, board, to_keys, to_values, counters, size, size);
    queue.parallel_for(tiling.range(len(keys)), call)
}

/// Tells `falx bundle` of what other sizes and devices launch.
fn list<K: Key, V: Element>(keys: &mut impl StorageMut<Element = K>, values: &mut impl StorageMut<Element = V>) {
    let fitted = |recipe| move |device: Limits| Some([1, 1, fit::<K, V>(recipe, device).items]);
    let (mut board, from_keys, from_values) = (Buffer::zeroed(0), Buffer::zeroed(0), Buffer::zeroed(0));
    list_grouped(&sort_one_tile(keys, values, 0, 0, 0), &fitted(SORT_ONE_TILE));
    super::recipes::HISTOGRAM.list(&count_digits(keys, 0, &mut board, 0));
    list_grouped(&sort_by_byte(&from_keys, &from_values, 0, 0, &mut board, keys, values, 0, 0, 0), &fitted(SORT));
}

/// A recipe's tiling, with fewer sub-groups where large elements would not fit in local memory.
fn fit<K, V>(recipe: Recipe, device: impl Into<Limits>) -> Tiling {
    let device = device.into();
    let mut tiling = recipe.on(device, pair_size::<K, V>());
    let needs = |it: Tiling| it.size() * pair_size::<K, V>() + (it.sub_groups() + 4) * DIGITS * size_of::<u32>();
    while device.kind != DeviceKind::Cpu && tiling.sub_groups() > 1 && needs(tiling) > device.local_memory_size {
        tiling = recipe.tiling(tiling.items - tiling.lanes, tiling.lanes, pair_size::<K, V>());
    }
    tiling
}

#[device]
fn pair_size<K, V>() -> usize {
    size_of::<K>() + size_of::<V>()
}

/// The board has the counts of each byte's digits, then each pass's counter of tiles, and then each tile's posts.
/// Before the first tile's are blank ones, for [`look_back`] to read past it.
#[device]
fn posts_at<K: Key>() -> usize {
    K::BYTES * DIGITS + MAX_BYTES
}

#[kernel]
fn count_digits<K: Key>(
    item: NdItem<1>,
    keys: &[K],
    rounds: usize,
    board: &[AtomicUsize],
    #[local] own: &mut [AtomicU32],
) {
    let own = &mut own[..K::BYTES * DIGITS];
    tally(item, keys, rounds, (own, board), K::BYTES, |key, byte| byte * DIGITS + usize::from(key.byte(byte)));
}

#[kernel]
fn sort_one_tile<K: Key, V: Element>(
    item: NdItem<1>,
    keys: &mut [K],
    values: &mut [V],
    #[local] counters: &mut [AtomicU32],
    #[local] staged_keys: &mut [K],
    #[local] staged_values: &mut [V],
) {
    if keys.is_empty() {
        return;
    }
    let tiling = SORT_ONE_TILE.of(item, pair_size::<K, V>());
    let counters = &mut counters[..tiling.sub_groups() * DIGITS];
    let (stretch, staged) = (tiling.stretch(item, 0, 0, keys.len()), tiling.stretch(item, 0, 0, tiling.size()));
    let (mut held_keys, mut held_values) = (stretch.load(keys, K::LAST), load_values(stretch, values));
    for byte in 0..K::BYTES {
        clear(item, counters);
        count(item, tiling, counters, &held_keys, byte);
        count_to_places(item, counters, |_| 0, |_, _, _, _| {});
        stage(item, tiling, counters, (&held_keys, &held_values), byte, (staged_keys, staged_values));
        item.barrier();
        (held_keys, held_values) = (staged.load(staged_keys, K::LAST), load_values(staged, staged_values));
    }
    stretch.store(&held_keys, keys);
    if size_of::<V>() > 0 {
        stretch.store(&held_values, values);
    }
}

#[kernel]
fn sort_by_byte<K: Key, V: Element>(
    item: NdItem<1>,
    keys: &[K],
    values: &[V],
    ahead: usize,
    byte: usize,
    board: &[AtomicUsize],
    to_keys: &mut [K],
    to_values: &mut [V],
    #[local] counters: &mut [AtomicU32],
    #[local] staged_keys: &mut [K],
    #[local] staged_values: &mut [V],
) {
    // For each digit: how many the tile has, and what to add to a place among the staged elements for one in the output.
    let counts: &mut [u32; DIGITS] = item.local();
    let shifts: &mut [usize; DIGITS] = item.local();
    let tiling = SORT.of(item, pair_size::<K, V>());
    tiling.prefetch(item, keys, ahead);
    tiling.prefetch(item, values, ahead);
    let counters = &mut counters[..tiling.sub_groups() * DIGITS];
    let tile = super::board::draw_tile(item, &board[K::BYTES * DIGITS + byte..], item.local());
    let (overall, posts) = (&board[byte * DIGITS..][..DIGITS], &board[posts_at::<K>()..]);
    let (own_posts, rounds) = (&posts[(LOOK_BACK + tile) * DIGITS..][..DIGITS], tiling.rounds_in(tile, keys.len()));
    let (own_mark, total_mark) = ((2 * byte + 1) << MARK, (2 * byte + 2) << MARK);

    // The last tile is padded with keys that stay behind all others, so their places are past the output's end.
    let (mut held_keys, mut held_values) = ([K::LAST; MAX_HELD], [zeroed(); MAX_HELD]);
    clear(item, counters);
    for round in 0..rounds {
        let stretch = tiling.stretch(item, tile, round, keys.len());
        held_keys = stretch.load(keys, K::LAST);
        if tiling.rounds == 1 {
            held_values = load_values(stretch, values);
        }
        count(item, tiling, counters, &held_keys, byte);
    }
    let note = |digit: usize, count: u32, place: u32, overall_place: usize| {
        own_posts[digit].store(if tile == 0 { total_mark } else { own_mark } | count as usize, Ordering::Relaxed);
        (counts[digit], shifts[digit]) = (count, overall_place.wrapping_sub(place as usize));
    };
    count_to_places(item, counters, |digit| overall[digit].load(Ordering::Relaxed), note);
    for round in 0..rounds {
        let stretch = tiling.stretch(item, tile, round, keys.len());
        if tiling.rounds > 1 {
            (held_keys, held_values) = (stretch.load(keys, K::LAST), load_values(stretch, values));
        }
        stage(item, tiling, counters, (&held_keys, &held_values), byte, (staged_keys, staged_values));
    }
    if tile > 0 {
        for digit in (item.local_id(0)..DIGITS).step_by(tiling.items) {
            let before = look_back(posts, tile, digit, own_mark);
            own_posts[digit].store(total_mark | (before + counts[digit] as usize), Ordering::Relaxed);
            shifts[digit] = shifts[digit].wrapping_add(before);
        }
    }
    item.barrier();

    let to_values = if size_of::<V>() > 0 { &mut to_values[..to_keys.len()] } else { to_values };
    if tiling.items == 1 {
        // A lone item moves each digit's run in wide pieces. Its counter has come to the run's end.
        for digit in 0..DIGITS {
            let start = (*counters[digit].get_mut() - counts[digit]) as usize;
            let place = shifts[digit].wrapping_add(start).min(to_keys.len());
            let count = (counts[digit] as usize).min(to_keys.len() - place);
            copy_run(&staged_keys[start..][..count], &mut to_keys[place..][..count]);
            if size_of::<V>() > 0 {
                copy_run(&staged_values[start..][..count], &mut to_values[place..][..count]);
            }
        }
        return;
    }
    for round in 0..rounds {
        let staged = tiling.stretch(item, 0, round, tiling.size());
        let (held_keys, held_values) = (staged.load(staged_keys, K::LAST), load_values(staged, staged_values));
        for slot in 0..tiling.each {
            let place = shifts[usize::from(held_keys[slot].byte(byte))].wrapping_add(staged.index(slot));
            let place = if to_keys.len() < 1 << 31 { place as u32 as usize } else { place };
            if place < to_keys.len() {
                to_keys[place] = held_keys[slot];
                if size_of::<V>() > 0 {
                    to_values[place] = held_values[slot];
                }
            }
        }
    }
}

/// As `copy_from_slice`. All of a piece is loaded before any is stored, so that it moves as one vector.
#[device]
#[expect(clippy::manual_memcpy, reason = "these loops have a constant count")]
fn copy_run<T: Element>(from: &[T], to: &mut [T]) {
    let each = (PIECE / size_of::<T>().max(1)).clamp(1, MAX_HELD);
    if from.len() < each {
        return to.copy_from_slice(from);
    }
    for piece in 0..from.len().div_ceil(each) {
        // The last piece may overlap the one before.
        let (first, mut held) = ((piece * each).min(from.len() - each), [zeroed(); MAX_HELD]);
        let (from, to) = (&from[first..][..each], &mut to[first..][..each]);
        for slot in 0..each {
            held[slot] = from[slot];
        }
        for slot in 0..each {
            to[slot] = held[slot];
        }
    }
}

/// How many keys with a digit the tiles before this one have.
#[device]
fn look_back(posts: &[AtomicUsize], tile: usize, digit: usize, own_mark: usize) -> usize {
    let mark_of = |post: usize| (post >> MARK) as u32;
    let (mut first, mut before) = (tile * DIGITS + digit, 0_usize);
    loop {
        let (window, mut seen) = (&posts[first..][..(LOOK_BACK - 1) * DIGITS + 1], [0; LOOK_BACK]);
        for back in 0..LOOK_BACK {
            seen[back] = window[(LOOK_BACK - 1 - back) * DIGITS].load(Ordering::Relaxed);
        }
        for back in 0..LOOK_BACK {
            if mark_of(seen[back]) < mark_of(own_mark) {
                break;
            }
            before = before.wrapping_add(seen[back]);
            if mark_of(seen[back]) > mark_of(own_mark) {
                return before % (1 << MARK);
            }
            first -= DIGITS;
        }
    }
}

/// Values of no size are in no buffer.
#[device]
fn load_values<V: Element>(stretch: Stretch, values: &[V]) -> Held<V> {
    if size_of::<V>() == 0 { [zeroed(); MAX_HELD] } else { stretch.load(values, zeroed()) }
}

#[device]
fn zeroed<V: Element>() -> V {
    // SAFETY: any bits are a valid `V`.
    const { unsafe { std::mem::zeroed::<V>() } }
}

/// Zeroes the sub-group's counters, of which it has one for each digit.
#[device]
fn clear(item: NdItem<1>, counters: &mut [AtomicU32]) {
    let sub_group = item.sub_group();
    for row in 0..DIGITS / sub_group.size() {
        *counters[sub_group.id() * DIGITS + row * sub_group.size() + sub_group.local_id()].get_mut() = 0;
    }
    sub_group.barrier();
}

#[device]
fn count<K: Key>(item: NdItem<1>, tiling: Tiling, counters: &[AtomicU32], keys: &Held<K>, byte: usize) {
    for slot in 0..tiling.each {
        counters[item.sub_group().id() * DIGITS + usize::from(keys[slot].byte(byte))].fetch_add(1, Ordering::Relaxed);
    }
}

/// Turns each counter into the place in the ordered tile of the first key that it counted.
///
/// One item calls `note` with each digit, its count and its first place in the tile, and the sum of `overall` before it.
#[device]
fn count_to_places(
    item: NdItem<1>,
    counters: &mut [AtomicU32],
    overall: impl Fn(usize) -> usize,
    mut note: impl FnMut(usize, u32, u32, usize),
) {
    let (items, sub_groups, mut earlier) = (item.local_range(0), item.sub_group().count(), 0);
    item.barrier();
    for part in 0..DIGITS.div_ceil(items) {
        let (digit, mut count, mut both) = (part * items + item.local_id(0), 0, 0);
        if digit < DIGITS {
            for sub_group in 0..sub_groups {
                count += *counters[sub_group * DIGITS + digit].get_mut();
            }
            both = overall(digit) << OVERALL | count as usize;
        }
        let before = earlier + item.group().exclusive_scan(both, Plus);
        if digit < DIGITS {
            let mut place = (before % (1 << OVERALL)) as u32;
            note(digit, count, place, before >> OVERALL);
            for sub_group in 0..sub_groups {
                let counter = counters[sub_group * DIGITS + digit].get_mut();
                (*counter, place) = (place, place + *counter);
            }
        }
        if items < DIGITS {
            earlier = item.group().broadcast(before + both, items - 1);
        }
    }
    item.barrier();
}

/// Moves a stretch to its places in the ordered tile.
#[device]
fn stage<K: Key, V: Element>(
    item: NdItem<1>,
    tiling: Tiling,
    counters: &mut [AtomicU32],
    (keys, values): (&Held<K>, &Held<V>),
    byte: usize,
    (staged_keys, staged_values): (&mut [K], &mut [V]),
) {
    let (sub_group, size) = (item.sub_group(), tiling.size());
    let (staged_keys, staged_values) = (&mut staged_keys[..size], &mut staged_values[..size]);
    let (lower_lanes, higher_lanes) = (!(u64::MAX << sub_group.local_id()), (u64::MAX - 1) << sub_group.local_id());
    // This hides that the digits are those that were counted, which the compiler would keep in registers till now.
    let byte = sub_group.broadcast(byte as u32, 0) as usize;
    for slot in 0..tiling.each {
        let digit = keys[slot].byte(byte);
        let peers = sub_group.matching(u32::from(digit), u8::BITS);
        let counter = counters[sub_group.id() * DIGITS + usize::from(digit)].get_mut();
        let place = *counter + (peers & lower_lanes).count_ones();
        sub_group.barrier();
        // Of the items with one digit, the last moves its counter on for all.
        if peers & higher_lanes == 0 {
            *counter = place + 1;
        }
        let place = place.min(size as u32 - 1) as usize;
        (staged_keys[place], staged_values[place]) = (keys[slot], values[slot]);
        sub_group.barrier();
    }
}
