//! Pieces of work on one queue, alone and together.

use anyhow::{Result, ensure};
use falx::{DeviceMemory, PinnedMemory, Timer, prelude::*};
use falx_benches::median;

use crate::{LEN, ROUNDS};

/// A kernel that takes about as long as a copy, and leaves most of the GPU idle.
#[kernel]
fn churn(i: usize, rounds: u32, state: &mut [u32]) {
    let mut value = state[i];
    for round in 0..rounds {
        value = (value ^ round).wrapping_mul(0x9e37_79b9).rotate_left(7);
    }
    state[i] = value;
}

pub fn measure(queue: &Queue) -> Result<()> {
    const CHURNS: u32 = 2_500_000;
    let device = queue.device();
    let (mut first, mut second) = (Buffer::from_iter(0..256), Buffer::from_iter(0..256));
    let (mut up, down) = (DeviceMemory::<u32>::zeroed(device, LEN)?, DeviceMemory::<u32>::zeroed(device, LEN)?);
    let (source, mut target, ordinary) =
        (PinnedMemory::zeroed(device, LEN)?, PinnedMemory::zeroed(device, LEN)?, vec![1; LEN]);
    let mut submit = |piece: &str| match piece {
        "kernel" => queue.parallel_for(256, churn(CHURNS, &mut first)).map(drop),
        "other kernel" => queue.parallel_for(256, churn(CHURNS, &mut second)).map(drop),
        "pinned up" => queue.copy(&source, &mut up).map(drop),
        "pinned down" => queue.copy(&down, &mut target).map(drop),
        _ => queue.upload(&ordinary, &mut up),
    };
    let mut timer = Timer::on(queue);
    let mut milliseconds = |pieces: &[&str]| {
        let rounds = (0..ROUNDS).map(|_| {
            timer.start()?;
            pieces.iter().try_for_each(|piece| submit(piece))?;
            Ok(timer.stop()?.as_secs_f64() * 1e3)
        });
        rounds.collect::<Result<Vec<_>>>().map(median)
    };
    println!("independent work on one queue, in ms\n  {:<42}{:>14}{:>10}", "", "sum of each", "together");
    for pieces in
        [&["kernel", "other kernel"][..], &["kernel", "pinned up", "pinned down"], &["kernel", "up from a Vec"]]
    {
        let alone = pieces.iter().map(|piece| milliseconds(&[piece])).sum::<Result<f64>>()?;
        println!("  {:<42}{alone:>14.1}{:>10.1}", pieces.join(", "), milliseconds(pieces)?);
    }
    // The first kernel has run three times as often.
    (0..4 * ROUNDS).try_for_each(|_| submit("other kernel"))?;
    ensure!(first.to_vec()? == second.to_vec()? && up.get(LEN - 1)? == 1, "the result is wrong");
    Ok(())
}
