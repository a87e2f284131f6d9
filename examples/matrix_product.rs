//! Multiplies two matrices, a tile at a time.
//!
//! Each element of the inputs is needed by a whole row or column of items. So a group first copies a tile of each input
//! into local memory, one element for each item, and then all its items read the tiles from there.

use falx::prelude::*;

/// The side of a tile, and of a group.
const TILE: usize = 16;

/// Each item computes one element of the product.
#[kernel]
pub fn multiply(item: NdItem<2>, a: View<'_, f32, 2>, b: View<'_, f32, 2>, mut product: ViewMut<'_, f32, 2>) {
    let a_tile: &mut [[f32; TILE]; TILE] = item.local();
    let b_tile: &mut [[f32; TILE]; TILE] = item.local();
    let [row, column] = item.global_ids();
    let [y, x] = item.local_ids();
    let [rows, columns] = product.shape();

    let mut sum = 0.0;
    for start in (0..a.shape()[1]).step_by(TILE) {
        // A tile may hang over the edge of its matrix, and zeros there add nothing.
        a_tile[y][x] = a.get([row, start + x]).copied().unwrap_or(0.0);
        b_tile[y][x] = b.get([start + y, column]).copied().unwrap_or(0.0);
        // Wait until the tiles are whole.
        item.barrier();
        for k in 0..TILE {
            sum += a_tile[y][k] * b_tile[k][x];
        }
        // Wait until all are done with them, since the next round overwrites them.
        item.barrier();
    }
    // Items past the edge could not leave earlier: the others needed their loads, and would have waited for them.
    if row < rows && column < columns {
        product[[row, column]] = sum;
    }
}

/// Multiplies a matrix of `rows` by `depth` with one of `depth` by `columns`, and checks the result.
pub fn run(queue: &Queue, [rows, depth, columns]: [usize; 3]) -> falx::Result<()> {
    let a: Buffer<f32> = (0..rows * depth).map(|i| (i % 23) as f32 / 7.0).collect();
    let b: Buffer<f32> = (0..depth * columns).map(|i| (i % 19) as f32 - 9.0).collect();
    let mut product = Buffer::zeroed(rows * columns);

    let range = NdRange::new([rows.next_multiple_of(TILE), columns.next_multiple_of(TILE)], [TILE, TILE]);
    let (a_view, b_view) = (View::of(&a, [rows, depth])?, View::of(&b, [depth, columns])?);
    queue.parallel_for(range, multiply(a_view, b_view, ViewMut::of(&mut product, [rows, columns])?))?;

    // The device adds in the order written, so it gets exactly the host's sums.
    let (a, b) = (a.as_slice()?, b.as_slice()?);
    for (at, &found) in product.as_slice()?.iter().enumerate() {
        let (row, column) = (at / columns, at % columns);
        assert_eq!(found, (0..depth).map(|k| a[row * depth + k] * b[k * columns + column]).sum::<f32>());
    }
    Ok(())
}

fn main() -> falx::Result<()> {
    let queue = Queue::new()?;
    run(&queue, [300, 200, 250])?;
    println!("The product of a 300×200 and a 200×250 matrix is right on {}", queue.device());
    Ok(())
}
