//! Past 2^32 elements. Each element is a function of its position, so that plain kernels can check the results.

use falx::algorithms::{self, function};
use falx::operators::Plus;
use falx::prelude::*;

use crate::support::queue;

const LEN: usize = (1 << 32) + (1 << 20) + 3;

/// Asserts that an expression is true at each position below a length.
macro_rules! assert_each {
    ($queue:ident, $len:expr, |$i:ident| $holds:expr) => {{
        let mut faults = Buffer::<u32>::zeroed(1);
        $queue
            .parallel_for(
                $len,
                lambda!(|$i| if !$holds {
                    faults[0] = 1
                }),
            )
            .unwrap();
        assert_eq!(faults.get(0).unwrap(), 0, stringify!($holds));
    }};
}

#[test]
#[ignore = "needs a GPU with 64 GiB"]
fn positions_and_counts_have_64_bits() -> falx::Result<()> {
    let (queue, mut count) = (queue(), Buffer::zeroed(1));
    let mut bytes = Buffer::<u8>::zeroed(LEN);
    queue.parallel_for(LEN, lambda!(|i| bytes[i] = if i == LEN - 2 { 0 } else { 1 + (i % 2) as u8 }))?;
    let is_not_zero = function!(|x: u8| -> bool { x != 0 });

    algorithms::count(&queue, &bytes, &mut count, is_not_zero)?;
    assert_eq!(count.get(0)?, LEN - 1);
    let mut least = Buffer::zeroed(1);
    algorithms::min_with_position(&queue, &bytes, &mut least)?;
    assert_eq!(least.get(0)?, (0, LEN - 2));
    let mut bins = Buffer::zeroed(2);
    algorithms::histogram(&queue, &bytes, &mut bins, function!(|x: u8| -> usize { usize::from(x != 0) }))?;
    assert_eq!(bins.to_vec()?, [1, LEN - 1]);

    let mut kept = Buffer::<u8>::zeroed(LEN);
    algorithms::filter(&queue, &bytes, &mut kept, &mut count, is_not_zero)?;
    assert_eq!(count.get(0)?, LEN - 1);
    assert_each!(queue, LEN - 1, |i| (kept[i] == bytes[i + usize::from(i == LEN - 2)]));
    algorithms::unique(&queue, &bytes, &mut kept, &mut count)?;
    assert_eq!(count.get(0)?, LEN);
    assert_each!(queue, LEN, |i| (kept[i] == bytes[i]));
    let mut totals = Buffer::<u8>::zeroed(LEN);
    algorithms::reduce_by_key(&queue, (&bytes, &bytes), (&mut kept, &mut totals), &mut count, Plus)?;
    assert_eq!(count.get(0)?, LEN);
    assert_each!(queue, LEN, |i| (kept[i] == bytes[i] && totals[i] == bytes[i]));
    drop((bytes, kept, totals));

    let (mut parities, mut sums) = (Buffer::<u32>::zeroed(LEN), Buffer::<u32>::zeroed(LEN));
    queue.parallel_for(LEN, lambda!(|i| parities[i] = (i % 2) as u32))?;
    algorithms::exclusive_scan(&queue, &parities, &mut sums, Plus)?;
    assert_each!(queue, LEN, |i| (sums[i] == (i / 2) as u32));
    drop(parities);

    // An odd factor permutes the numbers of 32 bits, and the elements after those are all the greatest.
    let mut keys = sums;
    queue.parallel_for(
        LEN,
        lambda!(|i| keys[i] = if i >> 32 == 0 { (i as u32).wrapping_mul(0x9E37_79B9) } else { u32::MAX }),
    )?;
    algorithms::sort(&queue, &mut keys)?;
    assert_each!(queue, LEN, |i| (keys[i] == i.min(u32::MAX as usize) as u32));
    let mut found = Buffer::zeroed(1);
    algorithms::upper_bound(&queue, &keys, &Buffer::from([u32::MAX]), &mut found)?;
    assert_eq!(found.get(0)?, LEN);
    Ok(())
}
