//! Tells each tile the total of all tiles before it, within one launch.
//!
//! A group draws its tile's number from a counter when it starts, and waits only for tiles of lower numbers. Those belong to
//! groups that are running or done, so it cannot hang, in whatever order and however few at a time a device runs groups.
//!
//! Totals are posted in a tree, whose nodes have a child for each lane. Each tile posts a leaf, and the tile that ends a
//! node posts that too. A tile then combines the earlier siblings of its ancestors. So the order of combining is fixed, and
//! no chain of waits is longer than the tree is deep.

use falx_runtime::with_scratch;

use super::Element;
use super::tiling::Tiling;
use crate::atomic::{AtomicUsize, Ordering, replace_word};
use crate::operators::Operator;
use crate::{Buffer, Event, NdItem, Queue, Result, StorageMut, device};

/// The counter has the first cache line to itself.
const FIRST_POST: usize = 16;
/// A tree of 16 lanes with this many levels has a leaf for each tile that memory could hold.
const MAX_LEVELS: usize = 12;
/// Beside each 32 bits of a total goes this mark, so that no access has to be ordered with another.
const POSTED: usize = 1 << 32;

/// Gives a launch its blank board, which then stays with its output for the next. A single tile needs none.
pub fn with<S: StorageMut>(
    queue: &Queue,
    (tiling, len, total_size): (Tiling, usize, usize),
    output: &mut S,
    launch: impl FnOnce(&mut S, &mut Buffer<usize>) -> Result<Event>,
) -> Result<Event> {
    let tiles = tiling.tiles(len);
    if tiles == 1 {
        return launch(output, &mut Buffer::zeroed(0));
    }
    let levels = std::iter::successors(Some(tiles), |&nodes| (nodes > 1).then(|| nodes.div_ceil(tiling.lanes)));
    with_scratch(output, FIRST_POST + levels.sum::<usize>() * total_size.div_ceil(4), |output, board| {
        queue.fill(board, 0)?;
        launch(output, board)
    })
}

/// The local memory that [`total_before`] needs.
#[device]
pub fn shared_len(sub_groups: usize) -> usize {
    sub_groups + MAX_LEVELS
}

#[device]
fn words<T>() -> usize {
    size_of::<T>().div_ceil(4)
}

/// The number of the group's tile, from the counter in the first of some cells.
#[device]
pub fn draw_tile(item: NdItem<1>, cells: &[AtomicUsize], shared: &mut usize) -> usize {
    if item.local_id(0) == 0 {
        *shared = if cells.is_empty() { 0 } else { cells[0].fetch_add(1, Ordering::Relaxed) };
    }
    item.barrier();
    // This shows the compiler that a sub-group agrees on it, and how large it can be.
    item.sub_group().broadcast(*shared, 0).min(item.group_range(0) - 1)
}

/// From each sub-group's own total, gives it that of all before it in the launch.
#[device]
pub fn total_before<T: Element, O: Operator<T>>(
    item: NdItem<1>,
    board: &[AtomicUsize],
    tile: usize,
    own: T,
    shared: &mut [T],
) -> T {
    let sub_group = item.sub_group();
    let (id, count, lanes, lane) = (sub_group.id(), sub_group.count(), sub_group.size(), sub_group.local_id());
    let (of_sub_groups, of_levels) = shared[..shared_len(count)].split_at_mut(count);
    if lane == 0 {
        of_sub_groups[id] = own;
    }
    item.barrier();
    let part = if lane < count { of_sub_groups[lane] } else { O::identity() };
    let scanned = sub_group.inclusive_scan_with(part, O::combine);
    let (mut total, before) = (sub_group.broadcast(scanned, count - 1), sub_group.shuffle(scanned, id.max(1) - 1));
    let mut before = if id == 0 { O::identity() } else { before };

    // The sub-groups share out the levels, so that their waits overlap. The first also posts the nodes that this tile ends.
    let (mut node, mut nodes, mut first, mut levels) = (tile, item.group_range(0), 0, 0);
    let mut posts = id == 0 && !board.is_empty();
    loop {
        if posts && lane == 0 {
            post(board, first + node, total);
        }
        if node == 0 {
            break;
        }
        let (place, is_own) = (node % lanes, levels % count == id);
        posts &= place == lanes - 1;
        if is_own || posts {
            let sibling = await_post(item, board, first + node - place + lane, lane < place, O::identity());
            let earlier = sub_group.reduce_with(sibling, O::combine);
            if is_own && lane == 0 {
                of_levels[levels] = earlier;
            }
            if posts {
                total = O::combine(earlier, total);
            }
        }
        (node, nodes, first, levels) = (node / lanes, nodes.div_ceil(lanes), first + nodes, levels + 1);
    }
    item.barrier();
    for level in 0..levels {
        before = O::combine(of_levels[level], before);
    }
    before
}

#[device]
fn post<T: Element>(board: &[AtomicUsize], node: usize, total: T) {
    for word in 0..words::<T>() {
        let bits = replace_word(total, word, 0).1 as usize;
        board[FIRST_POST + node * words::<T>() + word].store(POSTED | bits, Ordering::Relaxed);
    }
}

/// A node's total for each item that wants one, and `total` as it is for the others.
#[device]
fn await_post<T: Element>(item: NdItem<1>, board: &[AtomicUsize], node: usize, mut is_wanted: bool, mut total: T) -> T {
    loop {
        // Many groups read these few cache lines, so each item stops as soon as it has its own.
        if is_wanted {
            let mut marks = POSTED;
            for word in 0..words::<T>() {
                let cell = board[FIRST_POST + node * words::<T>() + word].load(Ordering::Relaxed);
                (total, marks) = (replace_word(total, word, cell as u32).0, marks & cell);
            }
            is_wanted = marks == 0;
        }
        if !item.sub_group().any(is_wanted) {
            return total;
        }
    }
}
