//! Products and transposes of matrices in row-major order.

use falx_runtime::tool::list_grouped;

use super::{Element, expect_len};
use crate::{Error, Event, Float, NdItem, NdRange, Queue, Result, Storage, StorageMut, device, kernel};

/// A product's group is a square of items, of which each computes a block of the result.
const SIDE: usize = 16;
const ITEMS: usize = SIDE * SIDE;
/// Elements move in runs of this many.
const RUN: usize = 4;
/// The most elements of either factor that an item brings to local memory in one step.
const MAX_FETCHED: usize = 16;

/// Sets `c` to the product of `a` and `b`, where `a` has `m` rows and `k` columns, and `b` has `k` rows and `n` columns.
///
/// Each element is a chain of `mul_add` from zero in the order of `k`, so it has the same bits on every device.
pub fn matrix_product<T: Float>(
    queue: &Queue,
    (a, b): (&impl Storage<Element = T>, &impl Storage<Element = T>),
    c: &mut impl StorageMut<Element = T>,
    [m, k, n]: [usize; 3],
) -> Result<Event> {
    expect_len("matrix_product", "a", a, area("matrix_product", [m, k])?)?;
    expect_len("matrix_product", "b", b, area("matrix_product", [k, n])?)?;
    expect_len("matrix_product", "c", c, area("matrix_product", [m, n])?)?;
    // An empty result may have a side too long for any range.
    let [m, n] = if m == 0 || n == 0 { [0; 2] } else { [m, n] };
    let groups = |rows: usize, columns: usize| [m.div_ceil(SIDE * rows), n.div_ceil(SIDE * columns)];
    let device = queue.device();
    // Larger blocks load less for each product, but must still give most compute units a group.
    let fills = |[high, wide]: [usize; 2]| device.is_gpu() && 4 * high * wide >= 3 * device.compute_units();
    macro_rules! launch {
        ($rows:literal, $columns:literal, $depth:literal) => {{
            let [high, wide] = groups($rows, $columns);
            let call =
                multiply::<T, $rows, $columns, $depth, { local_len($rows, $columns, $depth) }>(a, b, c, [m, k, n]);
            queue.parallel_for(NdRange::new([high, wide * ITEMS], [1, ITEMS]), call)
        }};
    }
    macro_rules! list {
        ($rows:literal, $columns:literal, $depth:literal, $is_used:expr) => {
            let call = multiply::<T, $rows, $columns, $depth, { local_len($rows, $columns, $depth) }>(a, b, c, [0; 3]);
            list_grouped(&call, &|device| ($is_used && device.kind != crate::DeviceKind::Cpu).then_some([1, 1, ITEMS]));
        };
    }
    list!(16, 8, 8, size_of::<T>() == 4);
    list!(8, 8, 8, true);
    if size_of::<T>() == 4 && fills(groups(16, 8)) {
        launch!(16, 8, 8)
    } else if fills(groups(8, 8)) {
        launch!(8, 8, 8)
    } else {
        launch!(4, 4, 16)
    }
}

fn area(algorithm: &str, [rows, columns]: [usize; 2]) -> Result<usize> {
    let too_large = || Error::invalid(format!("`{algorithm}` cannot have a matrix of {rows} by {columns} elements"));
    rows.checked_mul(columns).ok_or_else(too_large)
}

/// Local memory has two steps' tiles, so that one barrier in each step is enough.
const fn local_len(rows: usize, columns: usize, depth: usize) -> usize {
    2 * depth * (SIDE * rows + RUN + SIDE * columns)
}

/// Each item computes `ROWS` by `COLUMNS` elements, and each step takes `DEPTH` terms of them.
#[kernel]
fn multiply<T: Float, const ROWS: usize, const COLUMNS: usize, const DEPTH: usize, const LOCAL: usize>(
    item: NdItem<2>,
    a: &[T],
    b: &[T],
    c: &mut [T],
    [m, k, n]: [usize; 3],
) {
    let local: &mut [T; LOCAL] = item.local();
    let (own, height, width) = (item.local_id(1), SIDE * ROWS, SIDE * COLUMNS);
    let (top, left) = (item.group_id(0) * height, item.group_id(1) * width);
    // A GPU reads local memory faster where neighbouring items share their rows or their columns.
    let is_gpu = item.sub_group().max_size() > SIDE;
    let (y, x) = if is_gpu { (own / 32 * 2 + own % 2, own / 2 % SIDE) } else { (own / SIDE, own % SIDE) };
    let spread = |position: usize, index: usize| (index / RUN * SIDE + position) * RUN + index % RUN;
    // The tile of `a` is stored transposed. Its longer rows keep those stores in different banks.
    let (pitch, b_at) = (height + RUN, DEPTH * (height + RUN));

    // Terms past the end are -0 * 0, which changes no sum.
    let fetch_a = |step: usize| fetch(own, a, [m, k], [top, step * DEPTH], [height, DEPTH], -T::ZERO);
    let fetch_b = |step: usize| fetch(own, b, [k, n], [step * DEPTH, left], [DEPTH, width], T::ZERO);
    let share = |local: &mut [T; LOCAL], half: usize, (from_a, from_b): ([T; MAX_FETCHED], [T; MAX_FETCHED])| {
        for slot in 0..height * DEPTH / ITEMS {
            let [row, column] = in_tile(own, slot, DEPTH);
            local[half + column * pitch + row] = from_a[slot];
        }
        for slot in 0..DEPTH * width / ITEMS {
            let [row, column] = in_tile(own, slot, width);
            local[half + b_at + row * width + column] = from_b[slot];
        }
    };
    let factors = |local: &[T; LOCAL], half: usize, term: usize| -> ([T; ROWS], [T; COLUMNS]) {
        let of_a = std::array::from_fn(|row| local[half + term * pitch + spread(y, row)]);
        (of_a, std::array::from_fn(|column| local[half + b_at + term * width + spread(x, column)]))
    };

    // Each tile is fetched a step ahead of its use, and each term's factors a term ahead.
    let mut fetched = (fetch_a(0), fetch_b(0));
    share(local, 0, fetched);
    item.barrier();
    let (mut sums, mut next) = ([[T::ZERO; COLUMNS]; ROWS], factors(local, 0, 0));
    for step in 0..k.div_ceil(DEPTH) {
        let (half, other_half) = (step % 2 * (LOCAL / 2), (step + 1) % 2 * (LOCAL / 2));
        fetched = (fetch_a(step + 1), fetch_b(step + 1));
        for term in 0..DEPTH {
            let (of_a, of_b) = next;
            if term + 1 < DEPTH {
                next = factors(local, half, term + 1);
            } else {
                share(local, other_half, fetched);
                item.barrier();
                next = factors(local, other_half, 0);
            }
            for row in 0..ROWS {
                for column in 0..COLUMNS {
                    // Back and forth, so that each product has a factor of the one before, which a GPU keeps at hand.
                    let column = if row % 2 == 0 { column } else { COLUMNS - 1 - column };
                    sums[row][column] = of_a[row].mul_add(of_b[column], sums[row][column]);
                }
            }
        }
    }

    for row in 0..ROWS {
        let at = top + spread(y, row);
        if at < m {
            for column in 0..COLUMNS {
                if let Some(element) = c[at * n..][..n].get_mut(left + spread(x, column)) {
                    *element = sums[row][column];
                }
            }
        }
    }
}

/// The row and column of what an item fetches into one of its slots, in a tile of this width.
#[device]
fn in_tile(own: usize, slot: usize, width: usize) -> [usize; 2] {
    let (run, runs_in_row) = (slot / RUN * ITEMS + own, width / RUN);
    [run / runs_in_row, run % runs_in_row * RUN + slot % RUN]
}

/// An item's share of a tile, with `padding` for what is outside the matrix.
#[device]
fn fetch<T: Float>(
    own: usize,
    matrix: &[T],
    [rows, columns]: [usize; 2],
    [top, left]: [usize; 2],
    [height, width]: [usize; 2],
    padding: T,
) -> [T; MAX_FETCHED] {
    let mut fetched = [padding; MAX_FETCHED];
    if (top + height <= rows) & (left + width <= columns) & (columns % RUN == 0) {
        for run in 0..height * width / ITEMS / RUN {
            let [row, column] = in_tile(own, run * RUN, width);
            // In this form the compiler sees that each run is aligned.
            let first = ((top + row) * (columns / RUN) + (left + column) / RUN) * RUN;
            fetched[run * RUN..][..RUN].copy_from_slice(&matrix[first..][..RUN]);
        }
    } else {
        for slot in 0..height * width / ITEMS {
            let [row, column] = in_tile(own, slot, width);
            if (top + row < rows) & (left + column < columns) {
                fetched[slot] = matrix[(top + row) * columns + left + column];
            }
        }
    }
    fetched
}

/// Sets `output` to the transpose of `input`, which has this many rows and columns.
pub fn transpose<T: Element>(
    queue: &Queue,
    input: &impl Storage<Element = T>,
    output: &mut impl StorageMut<Element = T>,
    [rows, columns]: [usize; 2],
) -> Result<Event> {
    let len = area("transpose", [rows, columns])?;
    expect_len("transpose", "input", input, len)?;
    expect_len("transpose", "output", output, len)?;
    let [rows, columns] = if len == 0 { [0; 2] } else { [rows, columns] };
    let side = if size_of::<T>() <= 32 { 32 } else { 8 };
    let range = NdRange::new([rows.div_ceil(side) * 4, columns.next_multiple_of(side)], [4, side]);
    queue.parallel_for(range, transpose_tiles(input, output, [rows, columns], side * (side + 1)))
}

/// A group moves a square tile as wide as itself, so that it both reads and writes along rows.
#[kernel]
fn transpose_tiles<T: Element>(
    item: NdItem<2>,
    input: &[T],
    output: &mut [T],
    [rows, columns]: [usize; 2],
    #[local] tile: &mut [T],
) {
    let ([y, x], high, side) = (item.local_ids(), item.local_range(0), item.local_range(1));
    let (top, left, tile) = (item.group_id(0) * side, item.group_id(1) * side, &mut tile[..side * (side + 1)]);
    // Past the edges an item loads the edge again, so that no branch stands between its loads.
    let mut held = [input[0]; 8];
    for slot in 0..side / high {
        held[slot] = input[(top + slot * high + y).min(rows - 1) * columns + (left + x).min(columns - 1)];
    }
    for slot in 0..side / high {
        tile[(slot * high + y) * (side + 1) + x] = held[slot];
    }
    item.barrier();
    for slot in 0..side / high {
        let column = slot * high + y;
        if (left + column < columns) & (top + x < rows) {
            output[(left + column) * rows + top + x] = tile[x * (side + 1) + column];
        }
    }
}
