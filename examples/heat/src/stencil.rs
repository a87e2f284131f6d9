//! One step of the flow.

use falx::kernel;

pub const COLUMNS: usize = 384;

/// Writes some rows of the next step. `old` has one more row above them and one more below.
#[kernel]
pub fn diffuse([y, x]: [usize; 2], old: &[f64], new: &mut [f64]) {
    let at = (y + 1) * COLUMNS + x;
    if 0 < x && x < COLUMNS - 1 {
        let around = old[at - COLUMNS] + old[at + COLUMNS] + old[at - 1] + old[at + 1];
        new[y * COLUMNS + x] = old[at] + 0.2 * (around - 4.0 * old[at]);
    }
}
