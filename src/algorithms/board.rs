//! Tells each tile the total of all tiles before it, within one launch.
//!
//! A group draws its tile's number from a counter when it starts, and waits only for tiles of lower numbers. Those belong to
//! groups that are running or done, so it cannot hang, in whatever order and however few at a time a device runs groups.
//!
//! Totals are posted in a tree, whose nodes have a child for each lane. Each tile posts a leaf, and the tile that ends a
//! node posts that too. A tile then combines the earlier siblings of its ancestors. So the order of combining is fixed, and
//! no chain of waits is longer than the tree is deep.

use super::Element;
use super::tiling::Tiling;
use crate::atomic::{AtomicUsize, Ordering, replace_word};
use crate::operators::Operator;
use crate::{Buffer, NdItem, device};

/// The counter has the first cache line to itself.
const FIRST_POST: usize = 16;
/// Beside each 32 bits of a total goes this mark, so that no access has to be ordered with another.
const POSTED: usize = 1 << 32;

/// The board of a launch. A single tile needs none.
pub fn new<T>(tiling: Tiling, len: usize) -> Buffer<usize> {
    let tiles = tiling.tiles(len);
    let levels = std::iter::successors(Some(tiles), |&nodes| (nodes > 1).then(|| nodes.div_ceil(tiling.lanes)));
    Buffer::zeroed(if tiles == 1 { 0 } else { FIRST_POST + levels.sum::<usize>() * words::<T>() })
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

/// From each sub-group's own total, gives it that of all before it in the launch. `shared` has room for one more than
/// there are sub-groups.
#[device]
pub fn total_before<T: Element, O: Operator<T>>(
    item: NdItem<1>,
    board: &[AtomicUsize],
    tile: usize,
    own: T,
    shared: &mut [T],
) -> T {
    let sub_group = item.sub_group();
    let (count, lane) = (sub_group.count(), sub_group.local_id());
    let shared = &mut shared[..count + 1];
    if lane == 0 {
        shared[sub_group.id() + 1] = own;
    }
    item.barrier();
    if sub_group.id() == 0 {
        let part = if lane < count { shared[lane + 1] } else { O::identity() };
        let scanned = sub_group.inclusive_scan_with(part, O::combine);
        let total = sub_group.broadcast(scanned, count - 1);
        let before = if board.is_empty() { O::identity() } else { exchange::<T, O>(item, board, tile, total) };
        if lane < count {
            shared[lane + 1] = O::combine(before, scanned);
        }
        if lane == 0 {
            shared[0] = before;
        }
    }
    item.barrier();
    shared[sub_group.id()]
}

/// Has one sub-group post a tile's total, and gives the total of the tiles before it.
#[device]
fn exchange<T: Element, O: Operator<T>>(item: NdItem<1>, board: &[AtomicUsize], tile: usize, total: T) -> T {
    let sub_group = item.sub_group();
    let (lanes, lane) = (sub_group.size(), sub_group.local_id());
    let (mut node, mut nodes, mut level) = (tile, item.group_range(0), 0);
    let (mut before, mut ends_node) = (O::identity(), true);
    loop {
        if ends_node && lane == 0 {
            post(board, level + node, O::combine(before, total));
        }
        if node == 0 {
            return before;
        }
        let place = node % lanes;
        let sibling = await_post(item, board, level + node - place + lane, lane < place, O::identity());
        before = O::combine(sub_group.reduce_with(sibling, O::combine), before);
        ends_node &= place == lanes - 1;
        (node, nodes, level) = (node / lanes, nodes.div_ceil(lanes), level + nodes);
    }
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
fn await_post<T: Element>(item: NdItem<1>, board: &[AtomicUsize], node: usize, is_wanted: bool, mut total: T) -> T {
    loop {
        let mut marks = POSTED;
        if is_wanted {
            for word in 0..words::<T>() {
                let cell = board[FIRST_POST + node * words::<T>() + word].load(Ordering::Relaxed);
                (total, marks) = (replace_word(total, word, cell as u32).0, marks & cell);
            }
        }
        if item.sub_group().all(marks != 0) {
            return total;
        }
    }
}
