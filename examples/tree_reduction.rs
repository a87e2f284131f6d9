//! Adds up a vector by halving, to show how a reduction works. Other programs can take a `Reducer` and be done.
//!
//! Each group adds its share in local memory. Groups cannot wait for each other, so their sums are the input of another
//! launch, until one is left.

use falx::prelude::*;

/// The items of a group. Halving needs a power of two.
const GROUP: usize = 256;

/// Writes one sum for each group.
#[kernel]
pub fn sum_each_group(item: NdItem<1>, values: &[u64], sums: &mut [u64]) {
    let partial: &mut [u64; GROUP] = item.local();
    let own = item.local_id(0);
    partial[own] = values.get(item.global_id(0)).copied().unwrap_or(0);
    item.barrier();

    // In each round, the lower half of the partial sums takes in the upper half.
    let mut half = GROUP / 2;
    while half > 0 {
        if own < half {
            partial[own] += partial[own + half];
        }
        // This stands outside the `if`, because every item of the group must reach it.
        item.barrier();
        half /= 2;
    }
    if own == 0 {
        sums[item.group_id(0)] = partial[0];
    }
}

fn sum(queue: &Queue, mut values: Buffer<u64>) -> falx::Result<u64> {
    while values.len() > 1 {
        let groups = values.len().div_ceil(GROUP);
        let mut sums = Buffer::zeroed(groups);
        queue.parallel_for(NdRange::new([groups * GROUP], [GROUP]), sum_each_group(&values, &mut sums))?;
        values = sums;
    }
    Ok(values.as_slice()?.first().copied().unwrap_or(0))
}

/// Adds up the numbers from 1 to `n`, and checks the result.
pub fn run(queue: &Queue, n: u64) -> falx::Result<u64> {
    let total = sum(queue, (1..=n).collect())?;
    assert_eq!(total, n * (n + 1) / 2);
    Ok(total)
}

fn main() -> falx::Result<()> {
    let queue = Queue::new()?;
    println!("1 + 2 + … + 1,000,000 = {} on {}", run(&queue, 1_000_000)?, queue.device());
    Ok(())
}
