//! Counts how often each byte occurs, with atomics.
//!
//! Atomics on one buffer would have every item contend with every other. So each group counts in local memory, and adds
//! to the buffer only once for each bin.

use falx::prelude::*;

/// Also the size of a group, so that each item looks after one bin.
const BINS: usize = 256;

const BYTES_PER_ITEM: usize = 32;

/// Adds the number of times that each byte occurs to its total.
#[kernel]
pub fn count(item: NdItem<1>, bytes: &[u8], totals: &[AtomicU32]) {
    let counts: &mut [AtomicU32; BINS] = item.local();
    let bin = item.local_id(0);
    // Until the barrier this bin is the item's alone, so `get_mut` can do without an atomic operation.
    *counts[bin].get_mut() = 0;
    item.barrier();

    // Neighbouring items read neighbouring bytes, which a GPU fetches together.
    for at in (item.global_id(0)..bytes.len()).step_by(item.global_range(0)) {
        counts[bytes[at] as usize].fetch_add(1, Ordering::Relaxed);
    }
    item.barrier();

    totals[bin].fetch_add(*counts[bin].get_mut(), Ordering::Relaxed);
}

/// Counts the bytes of a text, and checks the result.
pub fn run(queue: &Queue, text: &[u8]) -> falx::Result<Vec<u32>> {
    let items = text.len().div_ceil(BYTES_PER_ITEM).next_multiple_of(BINS);
    let mut totals = Buffer::zeroed(BINS);
    queue.parallel_for(NdRange::new([items], [BINS]), count(&Buffer::from(text), &mut totals))?;

    let mut expected = vec![0; BINS];
    text.iter().for_each(|&byte| expected[usize::from(byte)] += 1);
    assert_eq!(totals.as_slice()?, expected);
    totals.to_vec()
}

fn main() -> falx::Result<()> {
    let queue = Queue::new()?;
    let squares: String = (1..=200_000_u64).map(|n| (n * n).to_string()).collect();
    let totals = run(&queue, squares.as_bytes())?;
    println!("The digits of the first 200,000 squares, counted on {}:", queue.device());
    for digit in '0'..='9' {
        let total = totals[digit as usize];
        println!("{digit} {total:7} {}", "#".repeat(total as usize / 5000));
    }
    Ok(())
}
