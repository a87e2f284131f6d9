//! Shares a range among the cores, if it is worth waking them.
//!
//! Only a clock can tell, as an item may cost a nanosecond or a second. The caller runs growing pieces alone until
//! their time shows that the rest is long. What an item cost is kept, so that the next long launch starts in parallel.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use falx_compiler::abi::Tile;

use super::helpers::with_helpers;

/// Work that takes less than this many nanoseconds is done before a sleeping thread could help.
const WORTH_SHARING: f32 = 60_000.0;
/// The same for a thread that is still looking for work, as it does for about `STAYS_AWAKE` after its last.
const WORTH_SHARING_AWAKE: f32 = 15_000.0;
const STAYS_AWAKE: Duration = Duration::from_micros(10);
/// A shorter time may be one cache miss or page fault, and says little about the items.
const MIN_SAMPLE: f32 = 4_000.0;
/// The least work that a thread takes at once, so that a share's counter stays cheap.
const MIN_PIECE: f32 = 10_000.0;
/// How much larger each of the caller's pieces is than all before it.
const GROWTH: u64 = 8;
/// A thread takes at most this fraction of what is left of a share, so that uneven items even out.
const PIECES_PER_SHARE: u64 = 4;

/// Runs a tile, and says whether to go on.
pub(super) type RunTile<'a> = &'a (dyn Fn(&Tile) -> bool + Sync);

/// The schedule of one kernel's launches.
#[derive(Debug)]
pub(super) struct Scheduler {
    /// How many items the code runs at once.
    lanes: u64,
    /// The bits of an `f32`: an item's nanoseconds in the last launch that was timed.
    item_cost: AtomicU32,
}

impl Scheduler {
    pub(super) fn new(lanes: u64) -> Self {
        Self { lanes: lanes.max(1), item_cost: AtomicU32::new(0) }
    }

    pub(super) fn run(&self, range: [u64; 3], run_tile: RunTile) {
        thread_local!(static LAST_END: Cell<Option<Instant>> = const { Cell::new(None) });
        let total = range.into_iter().fold(1, u64::saturating_mul);
        if f32::from_bits(self.item_cost.load(Relaxed)) * (total as f32) < WORTH_SHARING_AWAKE {
            return self.run_sharing_from(WORTH_SHARING, range, total, run_tile);
        }
        // Launches that come one after the other keep the threads awake, so only the first pays for waking them.
        let is_awake = LAST_END.get().is_some_and(|end| end.elapsed() < STAYS_AWAKE);
        self.run_sharing_from(if is_awake { WORTH_SHARING_AWAKE } else { WORTH_SHARING }, range, total, run_tile);
        LAST_END.set(Some(Instant::now()));
    }

    fn run_sharing_from(&self, worth_sharing: f32, range: [u64; 3], total: u64, run_tile: RunTile) {
        let run = |items| tiles(range, items).all(|tile| run_tile(&tile));
        let mut cost = f32::from_bits(self.item_cost.load(Relaxed));
        let mut done = 0;
        if cost * (total as f32) < worth_sharing || total == 1 {
            let start = Instant::now();
            loop {
                let end = total.min(self.lanes.max(done * GROWTH));
                if !run(done..end) {
                    return;
                }
                done = end;
                let elapsed = start.elapsed().as_nanos() as f32;
                cost = elapsed / done as f32;
                if done == total {
                    // A tiny launch is mostly overhead, which must not count against a larger one.
                    return self.remember(if elapsed < MIN_SAMPLE { 0.0 } else { cost });
                }
                if elapsed >= MIN_SAMPLE && cost * (total - done) as f32 >= worth_sharing {
                    break;
                }
            }
        }
        self.share(done..total, cost, &run);
    }

    fn remember(&self, item_cost: f32) {
        if self.item_cost.load(Relaxed) != item_cost.to_bits() {
            self.item_cost.store(item_cost.to_bits(), Relaxed);
        }
    }

    /// Each thread starts on a part of its own, which its cache may still hold from the last launch, and then helps with
    /// the others.
    fn share(&self, items: Range<u64>, cost: f32, run: &(dyn Fn(Range<u64>) -> bool + Sync)) {
        let (count, threads) = (items.end - items.start, rayon::current_num_threads() as u64);
        // With fewer vectors than threads, part-filled ones still finish sooner.
        let grain = self.lanes.min(count.div_ceil(threads));
        let least = ((MIN_PIECE / cost) as u64).clamp(1, count.div_ceil(threads));
        let helpers = threads.min(count.div_ceil(least.max(grain))) - 1;
        let size = count.div_ceil(helpers + 1).next_multiple_of(grain);
        let bound = |part: u64| items.start.saturating_add(part * size).min(items.end);
        let parts = Vec::from_iter((0..=helpers).map(|at| Part { next: bound(at).into(), end: bound(at + 1) }));
        let work = |own: usize| {
            let mut done = 0;
            for part in parts[own..].iter().chain(&parts[..own]) {
                while let Some(piece) = part.take(least, grain) {
                    done += piece.end - piece.start;
                    if !run(piece) {
                        parts.iter().for_each(|part| part.next.store(part.end, Relaxed));
                    }
                }
            }
            done
        };
        let help = || _ = work(1 + rayon::current_thread_index().unwrap_or(0) % helpers as usize);
        with_helpers(helpers, &help, || {
            let start = Instant::now();
            if let done @ 1.. = work(0) {
                self.remember(start.elapsed().as_nanos() as f32 / done as f32);
            }
        });
    }
}

/// What is left of one thread's share, in a cache line of its own.
#[repr(align(128))]
struct Part {
    next: AtomicU64,
    end: u64,
}

impl Part {
    /// Guided self-scheduling: the pieces get smaller toward the end.
    fn take(&self, least: u64, grain: u64) -> Option<Range<u64>> {
        let piece_end = |start: u64| {
            let size = ((self.end - start) / PIECES_PER_SHARE).max(least);
            start.saturating_add(size.next_multiple_of(grain)).min(self.end)
        };
        let start =
            self.next.fetch_update(Relaxed, Relaxed, |start| (start < self.end).then(|| piece_end(start))).ok()?;
        Some(start..piece_end(start))
    }
}

/// Covers a run of items, numbered row by row, with a few boxes.
fn tiles([_, rows, columns]: [u64; 3], mut items: Range<u64>) -> impl Iterator<Item = Tile> {
    std::iter::from_fn(move || {
        let left = items.end.checked_sub(items.start).filter(|&left| left > 0)?;
        let (row, x) = (items.start / columns, items.start % columns);
        let (z, y) = (row / rows, row % rows);
        let size = match (x, y, left / columns) {
            (1.., _, _) | (_, _, 0) => [1, 1, left.min(columns - x)],
            (_, 0, whole_rows) if whole_rows >= rows => [whole_rows / rows, rows, columns],
            (_, _, whole_rows) => [1, whole_rows.min(rows - y), columns],
        };
        items.start += size.iter().product::<u64>();
        Some(Tile { first: [z, y, x], end: [z + size[0], y + size[1], x + size[2]] })
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::{Condvar, Mutex};

    use super::*;

    fn numbers([_, rows, columns]: [u64; 3], Tile { first, end }: Tile) -> impl Iterator<Item = u64> {
        assert!((0..3).all(|axis| first[axis] < end[axis]) && end[1] <= rows && end[2] <= columns);
        let rows = (first[0]..end[0]).flat_map(move |z| (first[1]..end[1]).map(move |y| z * rows + y));
        rows.flat_map(move |row| (first[2]..end[2]).map(move |x| row * columns + x))
    }

    #[test]
    fn tiles_cover_each_run_exactly() {
        let range = [3, 4, 5];
        for items in (0..=60).flat_map(|start| (start..=60).map(move |end| start..end)) {
            assert!(tiles(range, items.clone()).flat_map(|tile| numbers(range, tile)).eq(items.clone()), "{items:?}");
            assert!(tiles(range, items).count() <= 5);
        }
    }

    #[test]
    fn each_item_runs_once_whatever_the_last_launch_cost() {
        for (range, cost) in [([1, 1, 70_001], 0.0), ([3, 41, 67], 5.0), ([3, 41, 67], 1e9), ([1, 1, 3], 1e9)] {
            let (scheduler, seen) = (Scheduler::new(16), Mutex::new(Vec::new()));
            scheduler.remember(cost);
            scheduler.run(range, &|&tile| {
                seen.lock().unwrap().extend(numbers(range, tile));
                true
            });
            let mut seen = seen.into_inner().unwrap();
            seen.sort_unstable();
            assert!(seen.into_iter().eq(0..range.iter().product()), "{range:?}");
        }
    }

    #[test]
    fn a_short_range_of_heavy_items_goes_parallel() {
        let (threads, joined) = (Mutex::new(HashSet::new()), Condvar::new());
        let run_tile = |tile: &Tile| {
            if tile.first[2] == 0 {
                std::thread::sleep(Duration::from_millis(1));
                return true;
            }
            let mut threads = threads.lock().unwrap();
            threads.insert(std::thread::current().id());
            joined.notify_all();
            !joined
                .wait_timeout_while(threads, Duration::from_secs(60), |threads| threads.len() < 2)
                .unwrap()
                .1
                .timed_out()
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        pool.install(|| Scheduler::new(16).run([1, 1, 24], &run_tile));
        assert_eq!(threads.into_inner().unwrap().len(), 2);
    }

    #[test]
    fn a_panic_stops_the_launch() {
        let calls = AtomicU64::new(0);
        Scheduler::new(16).run([1, 1, 1 << 40], &|_| calls.fetch_add(1, Relaxed) > u64::MAX / 2);
        assert_eq!(calls.into_inner(), 1);
    }
}
