//! Plain kernels in Falx, beside the same source in OpenCL C on the CPU or in CUDA C++ on a GPU.
//!
//! `peers [--alone] [--report=FOLDER] [NAME...]` runs only the sets or kernels of these names, and with `--alone` only
//! in Falx. The name `textbook` picks sixteen from all sets.

mod classic;
mod elementwise;
mod in_cuda;
mod in_opencl;
mod in_triton;
mod indexed;
mod math;
mod report;
mod twin;
mod untuned;
mod varied;
mod widths;

use std::{env, path::Path};

use anyhow::{Context, Result, bail, ensure};
use falx::{Buffer, DeviceKind, Event, Plain, Queue};
use falx_benches::{median, seconds};

use self::report::{Row, TEXTBOOK, geometric_mean};
use self::twin::Twin;

const ROUNDS: usize = 9;
const LAUNCHES: usize = 5;
/// How many outputs are checked against the host. All are compared with the peer's.
const SAMPLES: usize = 499;

trait Element: Plain + Into<f64> + cudarc::driver::DeviceRepr {}
impl<T: Plain + Into<f64> + cudarc::driver::DeviceRepr> Element for T {}

/// A twin that is ready to run, with its own output.
trait Peer<C> {
    /// How many ways it has to launch. It is credited with its best.
    fn variants(&self) -> usize;

    /// Launches so many times, and waits.
    fn run(&mut self, variant: usize, launches: usize) -> Result<()>;

    fn output(&mut self) -> Result<Vec<C>>;
}

/// What a kernel should give.
struct Expected<'a> {
    len: usize,
    element: &'a dyn Fn(usize) -> f64,
    /// The error allowed, relative to a magnitude of at least one.
    tolerance: f64,
    /// The share of elements that may differ by more, where rounding decides a branch.
    outliers: f64,
}

impl<'a> Expected<'a> {
    fn new(len: usize, element: &'a dyn Fn(usize) -> f64) -> Self {
        Self { len, element, tolerance: 1e-4, outliers: 0.0 }
    }

    fn check(&self, pairs: impl ExactSizeIterator<Item = (f64, f64)>) -> Result<()> {
        let (count, is_close) = (pairs.len(), |a: f64, b: f64| (a - b).abs() <= self.tolerance * b.abs().max(1.0));
        let wrong = pairs.filter(|&(actual, expected)| !is_close(actual, expected)).count();
        ensure!(wrong as f64 <= self.outliers * count as f64, "{wrong} of {count} elements are wrong");
        Ok(())
    }
}

struct Bench {
    queue: Queue,
    names: Vec<String>,
    is_alone: bool,
    set: &'static str,
    rows: Vec<Row>,
}

impl Bench {
    fn on_gpu(&self) -> bool {
        self.queue.device().kind() != DeviceKind::Cpu
    }

    /// The size for this device.
    fn size(&self, on_cpu: usize, on_gpu: usize) -> usize {
        if self.on_gpu() { on_gpu } else { on_cpu }
    }

    fn wants(&self, name: &str) -> bool {
        let names = |it: &str| it == name || it == self.set || (it == "textbook" && TEXTBOOK.contains(&name));
        self.names.is_empty() || self.names.iter().any(|it| names(it))
    }

    fn peer_name(&self) -> &'static str {
        if self.on_gpu() { "nvcc -O3" } else { "OpenCL" }
    }

    /// Times a kernel and its twin in turns, checks both, and prints a row.
    fn compare<A: Element, B: Element, C: Element>(
        &mut self,
        twin: Twin,
        (a, b): (&Buffer<A>, &Buffer<B>),
        expected: Expected,
        mut launch: impl FnMut(&Queue, &mut Buffer<C>) -> falx::Result<Event>,
    ) -> Result<()> {
        if !self.wants(twin.name) {
            return Ok(());
        }
        let mut c = Buffer::zeroed(expected.len);
        let mut run = |launches| {
            (0..launches).try_for_each(|_| launch(&self.queue, &mut c).map(drop))?;
            Ok(self.queue.wait()?)
        };
        self.queue.prefetch(a)?.wait()?;
        self.queue.prefetch(b)?.wait()?;
        let first = seconds(|| run(1))? * 1e3;
        let warm_up = first + falx_benches::warm_up(|| run(1))? * 1e3;
        let (a, b) = (a.as_slice()?, b.as_slice()?);
        let new = if self.on_gpu() { in_cuda::new::<A, B, C> } else { in_opencl::new };
        let (mut own, mut others, mut peer) =
            (Vec::new(), Vec::new(), if self.is_alone { None } else { new(twin, a, b, expected.len)? });
        others.resize(peer.as_ref().map_or(0, |peer| peer.variants()), Vec::new());
        for _ in 0..ROUNDS {
            // An untimed launch lets the other side's threads go to sleep.
            run(1)?;
            own.push(seconds(|| run(LAUNCHES))?);
            for (variant, samples) in others.iter_mut().enumerate() {
                let peer = peer.as_mut().expect("it has variants");
                peer.run(variant, 1)?;
                samples.push(seconds(|| peer.run(variant, LAUNCHES))?);
            }
        }

        let output = c.as_slice()?;
        let samples = (0..SAMPLES).map(|sample| sample * (output.len() - 1) / (SAMPLES - 1));
        expected.check(samples.map(|i| (output[i].into(), (expected.element)(i)))).context(twin.name.to_owned())?;
        let milliseconds = |samples| median(samples) * 1e3 / LAUNCHES as f64;
        let own = milliseconds(own);
        let Some(mut peer) = peer else {
            println!("{:<24}{own:>9.4}", twin.name);
            return Ok(());
        };
        let pairs = output.iter().zip(peer.output()?).map(|(&own, other)| (own.into(), other.into()));
        expected.check(pairs).with_context(|| format!("{} beside its peer", twin.name))?;
        let other = others.into_iter().map(milliseconds).fold(f64::INFINITY, f64::min);
        println!("{:<24}{own:>9.4}{other:>9.4}{:>7.2}", twin.name, other / own);
        self.rows.push(Row { name: twin.name.to_owned(), work: twin.work, first, warm_up, own, peer: other });
        Ok(())
    }
}

/// A buffer in memory that Falx allocates, so that it and its peer both have aligned huge pages.
fn allocate<T: Plain>(elements: &[T]) -> Result<Buffer<T>> {
    let mut buffer = Buffer::zeroed(elements.len());
    buffer.as_mut_slice()?.copy_from_slice(elements);
    Ok(buffer)
}

/// The same numbers on every run, evenly spread over `0.5..1.5`.
fn random(len: usize, seed: u64) -> Result<Buffer<f32>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    allocate(&Vec::from_iter((0..len).map(|_| rng.f32() + 0.5)))
}

fn random_bytes(len: usize, seed: u64) -> Result<Buffer<u8>> {
    let mut bytes = Buffer::zeroed(len);
    fastrand::Rng::with_seed(seed).fill(bytes.as_mut_slice()?);
    Ok(bytes)
}

fn main() -> Result<()> {
    let (flags, names): (Vec<_>, _) = env::args().skip(1).partition(|it| it.starts_with("--"));
    let (mut is_alone, mut folder) = (false, None);
    for flag in &flags {
        match flag.strip_prefix("--report=") {
            Some(path) => folder = Some(Path::new(path)),
            None if flag == "--alone" => is_alone = true,
            None => bail!("the options are `--alone` and `--report=FOLDER`, not `{flag}`"),
        }
    }
    let mut bench = Bench { queue: Queue::new()?, names, is_alone, set: "", rows: Vec::new() };
    println!("{}; ms, median of {ROUNDS} rounds of {LAUNCHES} launches", bench.queue.device());
    if !bench.on_gpu() && !bench.is_alone {
        println!("{}", in_opencl::describe()?);
    }
    println!("{:<24}{:>9}{:>9}{:>7}", "", "Falx", bench.peer_name(), "ratio");
    let is_in_triton = bench.on_gpu() && !bench.is_alone && TEXTBOOK.iter().all(|name| bench.wants(name));
    let triton = is_in_triton.then(in_triton::Triton::start).transpose()?;
    let sets = [
        ("classic", classic::run as fn(&mut Bench) -> _),
        ("varied", varied::run),
        ("elementwise", elementwise::run),
        ("indexed", indexed::run),
        ("widths", widths::run),
        ("untuned", untuned::run),
        ("math", math::run),
    ];
    for (set, run) in sets {
        let before = bench.rows.len();
        bench.set = set;
        run(&mut bench)?;
        if let rows @ [_, _, ..] = &bench.rows[before..] {
            println!("{:<42}{:>7.2}", format!("geometric mean of {set}"), geometric_mean(rows.iter()));
        }
    }
    report::write(&bench, &triton.map_or_else(|| Ok(Default::default()), in_triton::Triton::times)?, folder)
}
