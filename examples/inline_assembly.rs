//! Matches blocks of two images by their sums of absolute differences, with each GPU maker's own instructions.
//!
//! The kernel asks for its target, which is known when it is compiled. So each device gets only its own branch.

use falx::prelude::*;
use falx::target::{self, Target};

/// The words of a block, with four pixels in each.
const WORDS: usize = 16;

/// Adds the absolute differences of four pairs of bytes to `sum`, wrapping around.
#[device]
pub fn add_differences(a: u32, b: u32, sum: u32) -> u32 {
    match target::current() {
        // SAFETY: the instruction computes its result from its operands, and does nothing else.
        Target::Cuda { .. } => unsafe { target::ptx("vabsdiff4.u32.u32.u32.add %0, %1, %2, %3;", (a, b, sum)) },
        // SAFETY: the same.
        Target::Hip { .. } => unsafe { target::amdgcn("v_sad_u8 %0, %1, %2, %3", (a, b, sum)) },
        _ => {
            let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
            pairs.fold(sum, |sum, (a, b)| sum.wrapping_add(u32::from(a.abs_diff(b))))
        }
    }
}

/// How far `block` is from the words of `image` that start at each place.
#[kernel]
pub fn distances(start: usize, block: &[u32], image: &[u32], sums: &mut [u32]) {
    sums[start] = (0..WORDS).fold(0, |sum, at| add_differences(block[at], image[start + at], sum));
}

/// Finds a slightly changed block of a random image, and checks every sum against the host's portable path.
pub fn run(queue: &Queue, words: usize) -> falx::Result<usize> {
    let mut random = fastrand::Rng::with_seed(1);
    let image: Vec<u32> = (0..words).map(|_| random.u32(..)).collect();
    let block: Vec<u32> = image[words / 3..][..WORDS].iter().map(|word| word ^ 0x0100_0201).collect();
    let mut sums = Buffer::zeroed(words - WORDS + 1);
    queue.parallel_for(sums.len(), distances(&Buffer::from(&block[..]), &Buffer::from(&image[..]), &mut sums))?;

    let sums = sums.to_vec()?;
    let on_host = |window: &[u32]| block.iter().zip(window).fold(0, |sum, (&a, &b)| add_differences(a, b, sum));
    assert_eq!(sums, Vec::from_iter(image.windows(WORDS).map(on_host)));
    Ok((0..sums.len()).min_by_key(|&start| sums[start]).expect("there is a place"))
}

fn main() -> falx::Result<()> {
    let queue = Queue::new()?;
    println!("On {}, the block is at word {}", queue.device(), run(&queue, 300_000)?);
    Ok(())
}
