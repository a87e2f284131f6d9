//! Three of the examples from their input on the host to their result on the host, beside their twins in CUDA C++.
//!
//! `programs [NAME...]` runs only those of these names. Off an NVIDIA GPU it times Falx alone.

macro_rules! examples {
    ($($name:ident $path:literal)*) => {$(
        #[path = $path]
        #[allow(dead_code, reason = "its `main` is not called")]
        mod $name;
    )*};
}
examples! {
    breadth_first "../../../../examples/breadth_first.rs"
    conjugate_gradient "../../../../examples/conjugate_gradient.rs"
    particles "../../../../examples/particles.rs"
}

use std::{
    env, fs,
    process::{self, Command},
};

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use falx::{DeviceKind, Queue};
use falx_benches::{median, nvcc, seconds, warm_up};
use particles::Particle;
use tempfile::TempDir;

const ROUNDS: usize = 5;

/// Has this program print only the time of one first run, which finds its kernels in the disk cache.
const CACHED_CHILD: &str = "--cached-child";

struct Bench {
    queue: Queue,
    /// Holds the twins' executable.
    twins: Option<TempDir>,
    name: &'static str,
    is_child: bool,
}

impl Bench {
    /// Prints a row, and gives the twin's result. `inputs` are the twin's arrays.
    fn compare<T: Pod>(&self, inputs: &[&[u8]], mut run: impl FnMut(&Queue) -> Result<()>) -> Result<Option<Vec<T>>> {
        let mut time = || seconds(|| run(&self.queue)).map(|seconds| seconds * 1e3);
        let first = time()?;
        if self.is_child {
            println!("{first}");
            process::exit(0);
        }
        warm_up(|| time().map(drop))?;
        let own = median((0..ROUNDS).map(|_| time()).collect::<Result<Vec<_>>>()?);
        let child = Command::new(env::current_exe()?).args([CACHED_CHILD, self.name]).output()?;
        let cached: f64 = String::from_utf8(child.stdout)?.trim().parse().context("the second process failed")?;
        let Some(folder) = self.twins.as_ref().map(TempDir::path) else {
            println!("{:<20}{own:>9.2}{:>16}{first:>13.1}{cached:>13.1}", self.name, "");
            return Ok(None);
        };
        inputs.iter().enumerate().try_for_each(|(number, bytes)| fs::write(folder.join(number.to_string()), bytes))?;
        let output = Command::new(folder.join("peer")).args([self.name, &ROUNDS.to_string()]).arg(folder).output()?;
        ensure!(output.status.success(), "the twin failed: {}", String::from_utf8_lossy(&output.stderr));
        let times = String::from_utf8(output.stdout)?;
        let (twin_first, twin) = times.trim().split_once(' ').context("the twin gave no times")?;
        let (twin_first, twin) = (twin_first.parse::<f64>()? * 1e3, twin.parse::<f64>()? * 1e3);
        println!(
            "{:<20}{own:>9.2}{twin:>9.2}{:>7.2}{first:>13.1}{cached:>13.1}{twin_first:>13.1}",
            self.name,
            twin / own
        );
        Ok(Some(pod_collect_to_vec(&fs::read(folder.join("result"))?)))
    }

    fn size(&self, on_cpu: usize, on_gpu: usize) -> usize {
        if self.queue.device().is_gpu() { on_gpu } else { on_cpu }
    }
}

fn solve(bench: &Bench) -> Result<()> {
    use conjugate_gradient::{TOLERANCE, check, poisson, solve};
    let (system, mut x) = (poisson(bench.size(256, 512)), Vec::new());
    let (indices, numbers) = ([&system.starts[..], &system.columns], [&system.values[..], &system.right, &[TOLERANCE]]);
    let inputs = [&indices.map(cast_slice)[..], &numbers.map(cast_slice)].concat();
    let twin = bench.compare(&inputs, |queue| {
        (x, _) = solve(queue, &system)?.context("it did not converge")?;
        Ok(())
    })?;
    twin.iter().chain([&x]).for_each(|x| check(&system, x));
    Ok(())
}

fn simulate(bench: &Bench) -> Result<()> {
    let (side, steps) = (bench.size(16, 64) as u32, 50);
    let (start, mut end) = (particles::scatter(side), particles::scatter(side));
    let flat = Vec::from_iter(start.iter().map(|it| [it.position, it.velocity]));
    let twin = bench.compare::<[[f32; 3]; 2]>(&[cast_slice(&flat), cast_slice(&[side, steps])], |queue| {
        Ok(particles::simulate(queue, &start, side, steps as usize, &mut end)?)
    })?;
    match twin {
        Some(twin) => {
            let twin = Vec::from_iter(twin.into_iter().map(|[position, velocity]| Particle { position, velocity }));
            particles::check(&end, &twin, side);
        }
        None => _ = particles::run(&bench.queue, 6, steps as usize)?,
    }
    Ok(())
}

fn search(bench: &Bench) -> Result<()> {
    let vertices = bench.size(1 << 17, 1 << 20);
    let (graph, roots) = (breadth_first::power_law(vertices), Vec::from_iter(0..16));
    let mut distances = vec![breadth_first::UNSEEN; roots.len() * vertices];
    let inputs = [&graph.starts[..], &graph.targets, &roots].map(cast_slice);
    let twin =
        bench.compare::<u32>(&inputs, |queue| Ok(breadth_first::search(queue, &graph, &roots, &mut distances)?))?;
    ensure!(twin.is_none_or(|twin| twin == distances), "the twin found other distances");
    roots.iter().zip(distances.chunks(vertices)).for_each(|(&root, found)| breadth_first::check(&graph, root, found));
    Ok(())
}

fn main() -> Result<()> {
    let programs =
        [("conjugate-gradient", solve as fn(&Bench) -> _), ("particles", simulate), ("breadth-first", search)];
    let (mut names, known) = (Vec::from_iter(env::args().skip(1)), programs.map(|(name, _)| name));
    if let Some(name) = names.pop_if(|_| env::args().nth(1).is_some_and(|it| it == CACHED_CHILD)) {
        let (name, run) = programs.into_iter().find(|it| it.0 == name).context("there is no such program")?;
        return run(&Bench { queue: Queue::new()?, twins: None, name, is_child: true });
    }
    let cache = tempfile::tempdir()?;
    // SAFETY: there is no other thread yet.
    unsafe { env::set_var("FALX_CACHE_DIR", cache.path()) };
    let unknown = names.iter().find(|name| !known.contains(&name.as_str()));
    ensure!(unknown.is_none(), "`{}` is none of {}", unknown.map_or("", String::as_str), known.join(", "));
    let queue = Queue::new()?;
    let twins = (queue.device().kind() == DeviceKind::Cuda).then(|| nvcc(include_str!("twins.cu"), &[])).transpose()?;
    println!("{}; ms, median of {ROUNDS} runs", queue.device());
    println!(
        "{:<20}{:>9}{:>9}{:>7}{:>13}{:>13}{:>13}",
        "", "Falx", "nvcc -O3", "ratio", "first: cold", "cached", "nvcc -O3"
    );
    let mut bench = Bench { queue, twins, name: "", is_child: false };
    for (name, run) in programs.into_iter().filter(|(name, _)| names.is_empty() || names.iter().any(|it| it == name)) {
        bench.name = name;
        run(&bench)?;
    }
    Ok(())
}
