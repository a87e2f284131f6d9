//! McCalpin's STREAM kernels in Falx and in its peers, taking turns in one process, on the device of `FALX_DEVICE`.
//!
//! `stream [MIB]` sets the size of each of the three arrays.

mod in_cuda;
mod in_falx;
mod in_opencl;
mod in_rayon;

use std::{
    env,
    ops::{Add, Mul},
};

use anyhow::{Context, Result, ensure};
use falx::{Buffer, DeviceKind, Plain, Queue};
use falx_benches::{median, seconds};

const ROUNDS: usize = 11;
const LAUNCHES: usize = 10;
const SCALAR: f32 = 0.4;

/// The data repeats at this prime length, so one period on the host checks all of it.
const PERIOD: usize = 1021;

/// None writes what it reads, so running one again changes nothing.
#[derive(Clone, Copy)]
enum Op {
    /// `c = a`
    Copy,
    /// `b = SCALAR * c`
    Mul,
    /// `c = a + b`
    Add,
    /// `a = b + SCALAR * c`
    Triad,
}

/// Each with its name, and how many arrays it moves.
const OPS: [(Op, &str, usize); 4] =
    [(Op::Copy, "copy", 2), (Op::Mul, "mul", 2), (Op::Add, "add", 3), (Op::Triad, "triad", 3)];

trait Real:
    Plain + From<f32> + Into<f64> + Add<Output = Self> + Mul<Output = Self> + in_falx::Kernels + in_cuda::Element
{
    const IN_C: &str;
}

impl Real for f32 {
    const IN_C: &str = "float";
}

impl Real for f64 {
    const IN_C: &str = "double";
}

/// One implementation, with its own three arrays.
trait Peer<T> {
    /// How many ways it has to launch. It is credited with its best.
    fn variants(&self) -> usize {
        1
    }

    /// Launches an operation so many times, and waits.
    fn run(&mut self, op: Op, variant: usize, launches: usize) -> Result<()>;

    fn read(&mut self, array: usize) -> Result<Vec<T>>;
}

/// `a`, `b` and `c`. Every CPU peer works in memory from here, so all have the same alignment and huge pages.
fn arrays<T: Real>(len: usize) -> Result<[Buffer<T>; 3]> {
    let mut arrays = [(); 3].map(|()| Buffer::zeroed(len));
    for (number, array) in arrays.iter_mut().enumerate() {
        for (i, element) in array.as_mut_slice()?.iter_mut().enumerate() {
            *element = T::from(1.0 + ((i + 300 * number) % PERIOD) as f32 / 7.0);
        }
    }
    Ok(arrays)
}

fn main() -> Result<()> {
    let queue = Queue::new()?;
    let default = if queue.device().kind() == DeviceKind::Cpu { 256 } else { 1024 };
    let mebibytes = env::args().nth(1).map_or(Ok(default), |it| it.parse::<usize>()).ok().filter(|&it| it > 0);
    let mebibytes = mebibytes.context("usage: stream [MiB in each array]")?;
    println!(
        "{}, {mebibytes} MiB in each array; GB/s, median of {ROUNDS} rounds of {LAUNCHES} launches",
        queue.device()
    );
    compare::<f32>(&queue, mebibytes << 20)?;
    compare::<f64>(&queue, mebibytes << 20)
}

fn compare<T: Real>(queue: &Queue, bytes: usize) -> Result<()> {
    let len = bytes / size_of::<T>();
    let others = match queue.device().kind() {
        DeviceKind::Cpu => vec![("rayon", in_rayon::new(len)), ("OpenCL", in_opencl::new(len))],
        _ => vec![("nvcc -O3", in_cuda::new(len))],
    };
    let mut peers = vec![("Falx", in_falx::new::<T>(queue, len)?)];
    for (name, peer) in others {
        match peer {
            Ok(peer) => peers.push((name, peer)),
            Err(error) => println!("{name} is left out: {error:#}"),
        }
    }

    // Seconds by operation, peer and variant, for each round.
    let mut samples = OPS.map(|_| peers.iter().map(|(_, peer)| vec![Vec::new(); peer.variants()]).collect::<Vec<_>>());
    for _ in 0..ROUNDS {
        for ((op, ..), samples) in OPS.into_iter().zip(&mut samples) {
            for ((_, peer), samples) in peers.iter_mut().zip(samples) {
                for (variant, samples) in samples.iter_mut().enumerate() {
                    // This compiles, moves data, and lets the last peer's threads go to sleep.
                    peer.run(op, variant, 2)?;
                    samples.push(seconds(|| peer.run(op, variant, LAUNCHES))? / LAUNCHES as f64);
                }
            }
        }
    }
    peers.iter_mut().try_for_each(|(name, peer)| verify(peer.as_mut(), len).context(*name))?;

    let names: String = peers.iter().map(|(name, _)| format!("{name:>10}")).collect();
    println!("{:<10}{names}  Falx / best peer", std::any::type_name::<T>());
    for ((_, name, arrays), samples) in OPS.into_iter().zip(samples) {
        let best = |variants: Vec<Vec<f64>>| variants.into_iter().map(median).fold(f64::INFINITY, f64::min);
        let rates: Vec<f64> =
            samples.into_iter().map(|variants| (arrays * bytes) as f64 / best(variants) / 1e9).collect();
        let ratio = rates[1..].iter().copied().reduce(f64::max).map(|peer| format!("{:.3}", rates[0] / peer));
        let rates: String = rates.iter().map(|rate| format!("{rate:>10.1}")).collect();
        println!("{name:<10}{rates}  {}", ratio.unwrap_or_default());
    }
    Ok(())
}

fn verify<T: Real>(peer: &mut dyn Peer<T>, len: usize) -> Result<()> {
    let [a, b, c] = arrays::<T>(PERIOD)?.map(|array| array.to_vec());
    let ([mut a, mut b, mut c], scalar) = ([a?, b?, c?], T::from(SCALAR));
    for i in (0..ROUNDS).flat_map(|_| 0..PERIOD) {
        b[i] = scalar * a[i];
        c[i] = a[i] + b[i];
        a[i] = b[i] + scalar * c[i];
    }
    for (array, expected) in [a, b, c].iter().enumerate() {
        let actual = peer.read(array)?;
        // Peers may fuse the triad's two operations.
        let close = |(&actual, &expected): (&T, &T)| (actual.into() / expected.into() - 1.0).abs() < 1e-5;
        ensure!(actual.len() == len && actual.iter().zip(expected.iter().cycle()).all(close), "array {array} is wrong");
    }
    Ok(())
}
