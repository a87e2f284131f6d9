//! The memory that algorithms manage for themselves.

use falx::algorithms::recipes::{REDUCE, SCAN};
use falx::algorithms::{self, function};
use falx::operators::Plus;
use falx::prelude::*;
use falx::{ErrorKind, Result};

use crate::support::*;

/// Nothing waits until all is queued, and by then every input and most results are dropped or overwritten.
#[test]
fn calls_in_flight_never_share_it() -> Result<()> {
    let queues = [queue(), queue()];
    let (tiles, calls) = if is_slow(&queues[0]) { (2, 3) } else { (9, 12) };
    let len = tiles * SCAN.on(queues[0].device(), 4).size() + 1;
    let (mut sums, mut count, mut results) = (Buffer::zeroed(len), Buffer::zeroed(1), Vec::new());
    for call in 0..calls {
        let (queue, limit) = (&queues[call % 2], 1000 * call as u32);
        let mut input = Vec::from_iter(random(len + call, |it| it.u32(..9)).into_iter().take(len));
        let (mut keys, mut kept) = (Buffer::from(&input[..]), Buffer::zeroed(len));
        algorithms::sort(queue, &mut keys)?;
        algorithms::inclusive_scan(queue, &keys, &mut sums, Plus)?;
        algorithms::filter(
            queue,
            &sums,
            &mut kept,
            &mut count,
            function!([limit: u32] |x: u32| -> bool { x > limit }),
        )?;
        input.sort_unstable();
        let mut expected = Vec::from_iter(running::<_, Plus>(&input).filter(|&sum| sum > limit));
        expected.resize(len, 0);
        results.push((kept, expected));
    }
    for (kept, expected) in results {
        assert_same(kept.as_slice()?, &expected);
    }
    Ok(())
}

#[test]
fn a_repeated_scan_allocates_only_once() -> Result<()> {
    // The count is the whole device's, so this takes one that no other test has.
    let device = Device::check(if queue().device().sub_group_size() == 16 { 64 } else { 16 })?;
    let (queue, len) = (Queue::on(device), SCAN.on(device, 4).size() + 1);
    let (mut input, mut output) = (queue.scratch::<u32>(len)?, queue.scratch(len)?);
    queue.fill(&mut input, 1)?;
    let mut scan = || -> Result<u64> {
        let before = device.memory_requested();
        algorithms::inclusive_scan(&queue, &input, &mut output, Plus)?.wait()?;
        Ok(device.memory_requested() - before)
    };
    assert!((1..1024).contains(&scan()?));
    assert_eq!(scan()?, 0);
    Ok(())
}

#[test]
fn a_failure_does_not_outlive_its_result() -> Result<()> {
    let (queue, mut count) = (queue(), Buffer::zeroed(1));
    let len = 9 * REDUCE.on(queue.device(), 4).size();
    let input = Buffer::from_iter(0..len as u32);
    // Each second call finds the scratch memory of the one that failed.
    for (filters, unlucky) in [(false, 5), (false, u32::MAX), (true, 5), (true, u32::MAX)] {
        let is_odd = function!([unlucky: u32] |x: u32| -> bool {
            assert!(x != unlucky, "unlucky");
            x % 2 == 1
        });
        queue.fill(&mut count, 0)?;
        match filters {
            false => algorithms::count(&queue, &input, &mut count, is_odd)?,
            true => algorithms::filter(&queue, &input, &mut Buffer::zeroed(len), &mut count, is_odd)?,
        };
        let expected = if unlucky == 5 { Err(ErrorKind::Panic) } else { Ok(len / 2) };
        assert_eq!(count.get(0).map_err(|error| error.kind()), expected);
    }
    Ok(())
}
