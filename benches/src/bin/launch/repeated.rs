//! A small launch with three buffers, over and over, beside a bare `cuLaunchKernel`.

use std::sync::OnceLock;

use anyhow::{Result, ensure};
use cudarc::driver::DevicePtr;
use falx::{
    DeviceKind,
    jit::{self, Pass, Settings},
    prelude::*,
};
use falx_benches::{Nvcc, median, seconds};

const LEN: usize = 256;
const ROUNDS: usize = 31;
const LAUNCHES: usize = 10_000;

#[kernel]
fn accumulate(i: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    c[i] += a[i] + b[i];
}

const SOURCE: &str = r#"
extern "C" __global__ void accumulate(const float* a, const float* b, float* c, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) c[i] += a[i] + b[i];
}
"#;

/// The launches of one recording.
const STEPS: usize = 100;

/// A round with many waits has this many times fewer launches.
const WAITED_SHARE: usize = 10;

/// What `c` ends as, if every launch ran.
const EXPECTED: [f32; LEN] = [(3 * ROUNDS * LAUNCHES) as f32; LEN];

/// One way to make a round's launches and wait for them. After the last round, it checks their result.
type Way<'a> = Box<dyn FnMut(bool) -> Result<f64> + 'a>;

pub fn compare(queue: &Queue) -> Result<()> {
    let mut ways = vec![
        ("Falx", one_by_one(queue, 1)),
        ("Falx, 8 outputs in turn", one_by_one(queue, 8)),
        ("Falx, a new buffer each time", short_lived(queue)),
        ("Falx, no graphs", without(&[Pass::Graphs], one_by_one(queue, 1))),
        ("Falx, no graphs, 8 outputs", without(&[Pass::Graphs], one_by_one(queue, 8))),
        ("Falx, replayed", replayed(queue, false)?),
        ("Falx, replayed with changes", replayed(queue, true)?),
    ];
    if queue.device().kind() == DeviceKind::Cuda {
        ways.push(("cuLaunchKernel", bare(LAUNCHES)?));
    }
    print(
        &format!("a repeated launch of {LEN} items; median of {ROUNDS} rounds of {LAUNCHES} launches and a wait"),
        ways,
    )?;

    [1, 4, 10].into_iter().try_for_each(|run| {
        let mut ways = vec![
            ("Falx", in_runs(queue, run)),
            ("Falx, never held back", without(&[Pass::Fuse, Pass::Graphs], in_runs(queue, run))),
        ];
        if queue.device().kind() == DeviceKind::Cuda {
            ways.push(("cuLaunchKernel", bare(run)?));
        }
        print(&format!("the same launch, with a wait after every {run}"), ways)
    })
}

fn print(title: &str, mut ways: Vec<(&str, Way)>) -> Result<()> {
    let mut times = vec![Vec::new(); ways.len()];
    for round in 1..=ROUNDS {
        for ((_, way), times) in ways.iter_mut().zip(&mut times) {
            times.push(way(round == ROUNDS)? * 1e6 / LAUNCHES as f64);
        }
        jit::wait_for_compiles();
    }
    let times = Vec::from_iter(times.into_iter().map(median));
    println!("{title}");
    println!("  {:<30}{:>8}{:>22}", "", "us", "against the last row");
    for ((name, _), time) in ways.iter().zip(&times) {
        println!("  {name:<30}{time:>8.3}{:>22.3}", time / times[times.len() - 1]);
    }
    Ok(())
}

fn inputs() -> [Buffer<f32>; 2] {
    [Buffer::from([1.0; LEN]), Buffer::from([2.0; LEN])]
}

/// With several outputs, each launch is independent of the one before.
fn one_by_one(queue: &Queue, outputs: usize) -> Way<'_> {
    let ([a, b], mut outputs) = (inputs(), Vec::from_iter((0..outputs).map(|_| Buffer::zeroed(LEN))));
    Box::new(move |is_last| {
        let time = seconds(|| {
            for _ in 0..LAUNCHES / outputs.len() {
                for c in &mut outputs {
                    queue.parallel_for(LEN, accumulate(&a, &b, c))?;
                }
            }
            Ok(queue.wait()?)
        });
        let expected = EXPECTED.map(|all| all / outputs.len() as f32);
        ensure!(!is_last || outputs.iter().all(|c| c.to_vec().is_ok_and(|c| c == expected)), "Falx's result is wrong");
        time
    })
}

fn without<'a>(passes: &[Pass], mut way: Way<'a>) -> Way<'a> {
    let settings = passes.iter().fold(Settings::new(), |settings, &pass| settings.without(pass));
    Box::new(move |is_last| settings.apply(|| way(is_last)))
}

fn in_runs(queue: &Queue, run: usize) -> Way<'_> {
    let ([a, b], mut c) = (inputs(), Buffer::zeroed(LEN));
    Box::new(move |is_last| {
        let mut one_run = |_| {
            (0..run).try_for_each(|_| queue.parallel_for(LEN, accumulate(&a, &b, &mut c)).map(drop))?;
            queue.wait()
        };
        let time = seconds(|| Ok((0..LAUNCHES / WAITED_SHARE / run).try_for_each(&mut one_run)?))?;
        ensure!(!is_last || c.as_slice()? == EXPECTED.map(|all| all / WAITED_SHARE as f32), "Falx's result is wrong");
        Ok(time * WAITED_SHARE as f64)
    })
}

/// Each launch reads a buffer that is made and zeroed for it, and dropped at once.
fn short_lived(queue: &Queue) -> Way<'_> {
    let (a, mut c) = (Buffer::from([3.0; LEN]), Buffer::zeroed(LEN));
    Box::new(move |is_last| {
        let time = seconds(|| {
            for _ in 0..LAUNCHES {
                queue.parallel_for(LEN, accumulate(&a, &Buffer::zeroed(LEN), &mut c))?;
            }
            Ok(queue.wait()?)
        });
        ensure!(!is_last || c.as_slice()? == EXPECTED, "Falx's result is wrong");
        time
    })
}

/// With `changes`, each replay has new scalars and swapped buffers, so its graph is updated.
fn replayed(queue: &Queue, changes: bool) -> Result<Way<'_>> {
    let ([mut a, mut b], mut c) = (inputs(), Buffer::zeroed(LEN));
    let mut recording = queue.record((&a, &b, &mut c), LEN, |sequence, (a, b, mut c), len| {
        (0..STEPS).try_for_each(|_| sequence.parallel_for(len, accumulate(&a, &b, &mut c)))
    })?;
    Ok(Box::new(move |is_last| {
        let time = seconds(|| {
            for replay in 0..LAUNCHES / STEPS {
                if changes {
                    // A period of three, so that no graph meets the buffers that it had last.
                    if replay % 3 != 0 {
                        std::mem::swap(&mut a, &mut b);
                    }
                    recording.replay_with((&a, &b, &mut c), LEN)?;
                } else {
                    recording.replay((&a, &b, &mut c))?;
                }
            }
            Ok(queue.wait()?)
        });
        ensure!(!is_last || c.as_slice()? == EXPECTED, "the replays' result is wrong");
        time
    }))
}

/// It waits after each run of launches.
fn bare(run: usize) -> Result<Way<'static>> {
    static COMPILED: OnceLock<Nvcc> = OnceLock::new();
    let nvcc = COMPILED.get().map_or_else(|| Nvcc::compile(SOURCE).map(|it| COMPILED.get_or_init(|| it)), Ok)?;
    let function = nvcc.module.load_function("accumulate")?;
    let [a, b, c] = [1.0_f32, 2.0, 0.0].map(|value| nvcc.stream.clone_htod(&[value; LEN]));
    let (arrays, share) = ([a?, b?, c?], if run < LAUNCHES { WAITED_SHARE } else { 1 });
    Ok(Box::new(move |is_last| {
        let [a, b, c] = arrays.each_ref().map(|array| array.device_ptr(&nvcc.stream).0);
        let mut values = [a, b, c, LEN as u64];
        let mut parameters = values.each_mut().map(|value| std::ptr::from_mut(value).cast());
        let time = seconds(|| {
            for launch in 1..=LAUNCHES / share {
                // SAFETY: these are the kernel's parameters.
                unsafe { nvcc.launch(function.cu_function(), LEN, LEN as u32, &mut parameters) }?;
                (launch % run == 0).then(|| nvcc.stream.synchronize()).transpose()?;
            }
            Ok(())
        });
        let expected = EXPECTED.map(|all| all / share as f32);
        ensure!(!is_last || nvcc.stream.clone_dtoh(&arrays[2])? == expected, "the driver's result is wrong");
        Ok(time? * share as f64)
    }))
}
