//! `falx::algorithms` beside CUB, Thrust and cuBLAS on an NVIDIA GPU, and beside rayon on the CPU.

mod on_cpu;
mod on_cuda;

use anyhow::{Result, bail};
use falx::{DeviceKind, Queue};
use falx_benches::{median, seconds, warm_up};

const USAGE: &str = "usage: algorithms [--peers=LIBRARY] [--sizes=LOG2,…] [NAME…]

  --peers   peers.cu as `nvcc -O3 -shared -Xcompiler -fPIC` has compiled it; otherwise nvcc runs now
  --sizes   the numbers of elements, as powers of 2
  NAME      runs the rows whose names start with it";

const SAMPLES: usize = 11;
const WARM_UP: usize = 2;

#[derive(Default)]
struct Options {
    peers: Option<String>,
    sizes: Vec<u32>,
    names: Vec<String>,
}

impl Options {
    fn has(&self, row: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|name| row.starts_with(name))
    }

    fn lengths(&self, default: &[u32]) -> Vec<usize> {
        if self.sizes.is_empty() { default } else { &self.sizes }.iter().map(|size| 1 << size).collect()
    }
}

fn main() -> Result<()> {
    let mut options = Options::default();
    for argument in std::env::args().skip(1) {
        match argument.split_once('=') {
            Some(("--peers", path)) => options.peers = Some(path.into()),
            Some(("--sizes", list)) => {
                let size = |text: &str| text.trim().parse().ok().filter(|size| (0..=30).contains(size));
                let Some(sizes) = list.split(',').map(size).collect() else { bail!("each size is from 0 to 30") };
                options.sizes = sizes;
            }
            _ if argument.starts_with('-') => bail!(USAGE),
            _ => options.names.push(argument),
        }
    }
    let queue = Queue::new()?;
    println!("{}", queue.device());
    println!("{:<18}{:>6}{:>12}{:>12}{:>8}", "", "size", "Falx, µs", "peer, µs", "ratio");
    match queue.device().kind() {
        DeviceKind::Cuda => on_cuda::run(&queue, &options),
        DeviceKind::Cpu => on_cpu::run(&queue, &options),
        _ => bail!("there are peers only for the CPU and NVIDIA GPUs"),
    }
}

/// One way to do a row's work. It gives the seconds that it took.
type Contender<'a> = &'a mut dyn FnMut() -> Result<f64>;

/// Runs each in turn, again and again, and gives their medians. The first is Falx.
fn race(contenders: &mut [Contender]) -> Result<Vec<f64>> {
    warm_up(|| contenders[0]().map(drop))?;
    let mut samples = vec![Vec::new(); contenders.len()];
    for round in 0..WARM_UP + SAMPLES {
        for (contender, samples) in contenders.iter_mut().zip(&mut samples) {
            let time = contender()?;
            samples.extend((round >= WARM_UP).then_some(time));
        }
    }
    Ok(samples.into_iter().map(median).collect())
}

/// The seconds for each of some calls in a row, with the wait for the last.
fn each_of(queue: &Queue, calls: usize, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    queue.wait()?;
    Ok(seconds(|| work().and_then(|()| Ok(queue.wait()?)))? / calls as f64)
}

fn print_row(name: &str, len: usize, [falx, peer]: [f64; 2], note: &str) {
    let size = format!("2^{}", len.ilog2());
    println!("{name:<18}{size:>6}{:>12.1}{:>12.1}{:>8.2}  {note}", falx * 1e6, peer * 1e6, peer / falx);
}
