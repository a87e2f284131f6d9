//! Which launches are fused, and what that leaves as it was.

use std::{
    cell::RefCell,
    fmt::Debug,
    sync::{
        Once,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use falx::{
    DeviceMemory, Result,
    jit::{self, Pass, Settings},
    operators::Plus,
    prelude::*,
};
use libtest_mimic::Trial;
use tracing::{
    Metadata, Subscriber,
    field::Field,
    span::{Attributes, Id, Record},
};

use crate::support::{assert_says, compiles, trials};

pub fn trials() -> Vec<Trial> {
    let on_the_cpu = trials![held_work_starts_with_no_further_call];
    let on_a_gpu = trials![if Device::best().is_ok_and(|it| it.is_gpu()) => copies_and_fills_join_their_neighbours];
    let anywhere = trials![if compiles() =>
        a_chain_is_one_launch_and_stores_only_what_lasts,
        a_closing_reduction_keeps_its_bits,
        dependences_between_items_keep_launches_apart,
        rows_fuse_only_while_they_do_not_overlap,
        a_panic_names_its_kernel_and_fails_what_depends_on_it,
        an_earlier_failure_reaches_only_its_own_launches,
        a_loop_is_fused_in_the_background_and_never_with_itself,
        other_threads_and_tasks_see_held_launches,
        fused_kernels_are_bounded,
    ];
    on_the_cpu.into_iter().chain(on_a_gpu).chain(anywhere).collect()
}

/// Fuses at once, and compiles nothing else.
pub fn eager() -> Settings {
    Settings::new().without(Pass::Specialize).without(Pass::Tune).eager()
}

thread_local!(static STARTED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) });

/// Notes each launch's kernel, and each graph's number of steps, on the threads that ask for them.
struct Starts;

impl Subscriber for Starts {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes) -> Id {
        _ = STARTED.try_with(|started| {
            let Some(started) = &mut *started.borrow_mut() else { return };
            span.record(&mut |field: &Field, value: &dyn Debug| match (span.metadata().name(), field.name()) {
                ("launch", "kernel") => started.push(format!("{value:?}").replace('"', "")),
                ("replay", "steps") => started.push(format!("graph of {value:?}")),
                _ => {}
            });
        });
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &tracing::Event) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// What this thread starts on a device during some work.
pub fn started(settings: Settings, work: impl FnOnce() -> Result<()>) -> Result<Vec<String>> {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| tracing::subscriber::set_global_default(Starts).unwrap());
    STARTED.set(Some(Vec::new()));
    let outcome = settings.apply(work);
    let started = STARTED.take().unwrap();
    outcome.map(|()| started)
}

/// Runs work and waits, until it starts what is expected. On a busy machine, a batch can be cut anywhere.
#[track_caller]
fn assert_starts(queue: &Queue, expected: &[&str], mut work: impl FnMut() -> Result<()>) -> Result<()> {
    let mut last = Vec::new();
    for _ in 0..8 {
        last = started(eager().without(Pass::Graphs), || work().map(|()| _ = queue.wait()))?;
        if last == expected {
            return Ok(());
        }
    }
    panic!("expected {expected:?}, but started {last:?}");
}

/// All that the reports say of the kernels with this name.
pub fn notes(kernel: &str) -> String {
    String::from_iter(jit::report().iter().filter(|it| it.kernel == kernel).map(ToString::to_string))
}

const N: usize = 300;

fn ramp(len: usize) -> Buffer<f32> {
    (0..len).map(|i| 0.37 * i as f32).collect()
}

#[kernel]
fn subtract(i: usize, a: &[f32], b: f32, c: &mut [f32]) {
    c[i] = a[i] - b;
}

#[kernel]
fn square(i: usize, a: &[f32], c: &mut [f32]) {
    c[i] = a[i] * a[i];
}

#[kernel]
fn shift(i: usize, a: &[f32], by: usize, c: &mut [f32]) {
    c[i] = a[i + by];
}

#[kernel]
fn gather(i: usize, a: &[f32], places: &[u32], c: &mut [f32]) {
    c[i] = a[places[i] as usize];
}

#[kernel]
fn sum(i: usize, a: &[f32], total: &mut Reducer<f32, Plus>) {
    *total += a[i];
}

fn a_chain_is_one_launch_and_stores_only_what_lasts() -> Result<()> {
    #[kernel]
    fn opening(i: usize, a: &[f32], c: &mut [f32]) {
        c[i] = if a[i] > 50.0 { a[i].sqrt() } else { a[i] };
    }
    let (queue, a, mut c) = (Queue::new()?, ramp(N), Buffer::zeroed(N));
    assert_starts(&queue, &["opening + subtract + square + shift"], || {
        let (mut first, mut second) = (Buffer::zeroed(N), Buffer::zeroed(N));
        queue.parallel_for(N, opening(&a, &mut first))?;
        queue.parallel_for(N, subtract(&first, 2.0, &mut c))?;
        queue.parallel_for(N, square(&c, &mut second.write_only()))?;
        queue.parallel_for(N, shift(&second, 0, &mut c)).map(drop)
    })?;
    let expected = a.as_slice()?.iter().map(|&a| (if a > 50.0 { a.sqrt() } else { a } - 2.0).powi(2));
    assert!(c.to_vec()?.into_iter().eq(expected));
    assert_says(notes("opening"), &["saves 3 of an item's loads and 3 of its stores"]);
    Ok(())
}

fn a_closing_reduction_keeps_its_bits() -> Result<()> {
    let (queue, a, mut squares, mut total) = (Queue::new()?, ramp(N), Buffer::zeroed(N), Buffer::zeroed(1));
    let mut work = |total: &mut Buffer<f32>| {
        queue.parallel_for(N, square(&a, &mut squares))?;
        queue.parallel_for(N, sum(&squares, total)).map(drop)
    };
    eager().without(Pass::Fuse).apply(|| work(&mut total))?;
    let mut fused = Buffer::zeroed(1);
    assert_starts(&queue, &["square + sum", "combine_totals"], || work(&mut fused))?;
    assert_eq!(fused.get(0)?.to_bits(), total.get(0)?.to_bits());
    assert_eq!(squares.get(N - 1)?, a.get(N - 1)?.powi(2));
    Ok(())
}

fn dependences_between_items_keep_launches_apart() -> Result<()> {
    let (queue, mut a, mut b, mut c) = (Queue::new()?, ramp(N + 4), Buffer::zeroed(N + 4), Buffer::zeroed(N));
    // A read after another item's write, and a write after another item's read.
    assert_starts(&queue, &["square", "shift"], || {
        queue.parallel_for(N, square(&a, &mut b))?;
        queue.parallel_for(N, shift(&b, 1, &mut c)).map(drop)
    })?;
    assert_starts(&queue, &["shift", "square"], || {
        queue.parallel_for(N, shift(&a, 1, &mut b))?;
        queue.parallel_for(N, square(&b, &mut a)).map(drop)
    })?;
    assert_says(notes("shift"), &["fuse: no, after `square`: an item may use an element that another item writes"]);
    // The same through a part, and through a range that starts later.
    assert_starts(&queue, &["square", "shift"], || {
        queue.parallel_for(N, square(&a, &mut b))?;
        queue.parallel_for(N, shift(&b.slice(4..)?, 0, &mut c)).map(drop)
    })?;
    assert_starts(&queue, &["square", "shift"], || {
        queue.parallel_for(1..N + 1, square(&a, &mut b))?;
        queue.parallel_for(N, shift(&b, 0, &mut c)).map(drop)
    })?;
    assert_starts(&queue, &["square + shift"], || {
        queue.parallel_for(1..N + 1, square(&a, &mut b))?;
        queue.parallel_for(N, shift(&b, 1, &mut c)).map(drop)
    })?;
    assert_eq!(c.get(0)?, b.get(1)?);
    Ok(())
}

fn copies_and_fills_join_their_neighbours() -> Result<()> {
    let (queue, mut a, mut b, mut c) = (Queue::new()?, ramp(N + 1), Buffer::zeroed(N), Buffer::zeroed(N));
    let (mut uneven, mut bytes) = (Buffer::<[u16; 3]>::zeroed(N), Buffer::<[u8; 3]>::zeroed(N / 3));
    assert_starts(&queue, &["shift + fill + fill", "copy"], || {
        queue.parallel_for(N, shift(&a, 1, &mut b))?;
        queue.fill(&mut c, 2.5)?;
        queue.fill(&mut bytes, [7; 3])?;
        // The copy back must wait for every item's read.
        queue.copy(&b, &mut a.slice_mut(..N)?)?;
        queue.fill(&mut uneven, [1, 2, 3]).map(drop)
    })?;
    assert_eq!((a.slice(..N)?.to_vec()?, c.to_vec()?), (b.to_vec()?, vec![2.5; N]));
    assert_eq!((uneven.to_vec()?, bytes.to_vec()?), (vec![[1, 2, 3]; N], vec![[7; 3]; N / 3]));

    assert_starts(&queue, &["square", "copy"], || {
        queue.parallel_for(N, square(&b, &mut c))?;
        c.get(8).and_then(|found| b.get(8).map(|it| assert_eq!(found, it * it)))
    })?;

    // A fill ends the failure of a launch before it, so it must run to its end.
    let places = Buffer::from([1000; N]);
    assert_starts(&queue, &["gather", "fill"], || {
        queue.parallel_for(N, gather(&a, &places, &mut c))?;
        queue.fill(&mut c, 4.0).map(drop)
    })?;
    assert_eq!(c.to_vec()?, [4.0; N]);
    Ok(())
}

fn rows_fuse_only_while_they_do_not_overlap() -> Result<()> {
    #[kernel]
    fn mark([y, x]: [usize; 2], pitch: usize, grid: &mut [f32]) {
        grid[y * pitch + x] = 1.0;
    }
    #[kernel]
    fn pack([y, x]: [usize; 2], grid: &[f32], pitch: usize, packed: &mut [f32]) {
        packed[y * 20 + x] = grid[y * pitch + x];
    }
    let (queue, mut grid, mut packed) = (Queue::new()?, Buffer::zeroed(N), Buffer::zeroed(N));
    let (fused, apart) = (&["mark + pack"][..], &["mark", "pack"][..]);
    for (pitches, expected) in [([20, 20], fused), ([23, 23], fused), ([19, 19], apart), ([20, 23], apart)] {
        assert_starts(&queue, expected, || {
            queue.parallel_for([10, 20], mark(pitches[0], &mut grid))?;
            queue.parallel_for([10, 20], pack(&grid, pitches[1], &mut packed)).map(drop)
        })?;
    }
    Ok(())
}

fn a_panic_names_its_kernel_and_fails_what_depends_on_it() -> Result<()> {
    let (queue, a, mut events) = (Queue::new()?, ramp(N), Vec::new());
    let places: Buffer<u32> = (0..N as u32).map(|i| if i == 77 { 1000 } else { i }).collect();
    let [mut before, mut gathered, mut after, mut beside] = [(); 4].map(|()| Buffer::zeroed(N));
    assert_starts(&queue, &["subtract", "gather + square", "shift"], || {
        [&mut gathered, &mut after].into_iter().for_each(|it| it.fill(0.0));
        events = vec![
            queue.parallel_for(N, subtract(&a, 1.0, &mut before))?,
            queue.parallel_for(N, gather(&a, &places, &mut gathered))?,
            queue.parallel_for(N, square(&gathered, &mut after))?,
            queue.parallel_for(N, shift(&a, 0, &mut beside))?,
        ];
        Ok(())
    })?;
    let panic = ["kernel `gather` panicked at tests/runtime/fusion.rs", "in item 77: index out of bounds"];
    let errors = Vec::from_iter(events.iter().map(|event| event.wait().err()));
    let [None, Some(own), Some(inherited), None] = &errors[..] else { panic!("{errors:?}") };
    [own, inherited, &after.to_vec().unwrap_err()].into_iter().for_each(|error| assert_says(error, &panic));
    assert_eq!([own, inherited].map(|it| it.to_string().contains("an earlier launch")), [false, true]);
    assert_eq!((before.get(N - 1)?, beside.to_vec()?), (a.get(N - 1)? - 1.0, a.to_vec()?));
    Ok(())
}

/// A GPU learns of the failure only after the fused kernel is queued.
fn an_earlier_failure_reaches_only_its_own_launches() -> Result<()> {
    let (queue, a) = (Queue::new()?, ramp(N));
    let [mut failed, mut spoilt, mut good] = [(); 3].map(|()| Buffer::zeroed(N));
    eager()
        .apply(|| {
            queue.parallel_for(N + 1, shift(&a, 0, &mut failed))?;
            queue.parallel_for(N, square(&failed, &mut spoilt))?;
            queue.parallel_for(N, subtract(&a, 0.0, &mut good))
        })?
        .wait()?;
    assert_says(spoilt.to_vec().unwrap_err(), &["`shift` panicked", "an earlier launch"]);
    assert_eq!(good.to_vec()?, a.to_vec()?);
    Ok(())
}

fn a_loop_is_fused_in_the_background_and_never_with_itself() -> Result<()> {
    #[kernel]
    fn raise(i: usize, data: &mut [u32]) {
        data[i] = data[i].wrapping_add(3);
    }
    #[kernel]
    fn lower(i: usize, data: &mut [u32]) {
        data[i] = data[i].wrapping_sub(2);
    }
    let (queue, len) = (Queue::new()?, 1 << 15);
    let (mut data, settings) = (Buffer::zeroed(len), Settings::new().without(Pass::Graphs));
    for round in 1..200 {
        let started = started(settings, || {
            for _ in 0..2 {
                queue.parallel_for(len, raise(&mut data))?;
                queue.parallel_for(len, lower(&mut data))?;
            }
            queue.wait()
        })?;
        assert_eq!(data.get(len - 1)?, 2 * round);
        if started == ["raise + lower"; 2] {
            assert!(round > 1, "a launch waited for its fused kernel");
            return Ok(());
        }
        jit::wait_for_compiles();
    }
    panic!("nothing was fused:\n{}", notes("lower"));
}

fn held_work_starts_with_no_further_call() -> Result<()> {
    #[kernel]
    fn tally(i: usize, count: &[AtomicU32]) {
        if i == 0 {
            count[0].fetch_add(1, Ordering::Relaxed);
        }
    }
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let queue = Queue::on(Device::cpu()?);
    // SAFETY: the word lasts, and each access to it is atomic.
    let mut count = unsafe { DeviceMemory::adopt(queue.device(), COUNT.as_ptr(), 1, ()) }?;
    for launches in 1..=4 {
        Settings::new().apply(|| queue.parallel_for(1 << 16, tally(&mut count)))?;
        let start = Instant::now();
        while COUNT.load(Relaxed) != launches {
            assert!(start.elapsed() < Duration::from_secs(60), "launch {launches} never started");
            thread::sleep(Duration::from_micros(100));
        }
    }
    Ok(())
}

fn other_threads_and_tasks_see_held_launches() -> Result<()> {
    let (queue, other, a) = (Queue::new()?, Queue::new()?, ramp(N));
    let (expected, mut c) = (a.get(9)? - 1.0, Buffer::zeroed(N));
    let hold = || {
        let mut held = Buffer::zeroed(N);
        eager().apply(|| queue.parallel_for(N, subtract(&a, 1.0, &mut held))).map(|event| (held, event))
    };
    let elsewhere = |work: &mut (dyn FnMut() -> Result<()> + Send)| thread::scope(|it| it.spawn(work).join().unwrap());

    let (held, _) = hold()?;
    elsewhere(&mut || held.get(9).map(|it| assert_eq!(it, expected)))?;
    let (held, _) = hold()?;
    elsewhere(&mut || eager().apply(|| other.parallel_for(N, square(&held, &mut c)).map(drop)))?;
    assert_eq!(c.get(9)?, expected * expected);
    let (held, _) = hold()?;
    elsewhere(&mut || {
        other.host_task(&held, move |held| if held[9] == expected { Ok(()) } else { Err("it is stale".into()) })?.wait()
    })?;
    let (_, event) = hold()?;
    elsewhere(&mut || queue.wait())?;
    assert!(event.is_over());
    let (inner, (sender, receiver)) = (queue.clone(), std::sync::mpsc::channel());
    queue.host_task((), move |()| {
        let launched = eager().apply(|| inner.parallel_for(N, subtract(&ramp(N), 1.0, &mut Buffer::zeroed(N))))?;
        Ok(sender.send(launched)?)
    })?;
    queue.wait()?;
    assert!(receiver.recv().unwrap().is_over());
    let (_, event) = hold()?;
    crate::ordering::block_on(event, || {})
}

fn fused_kernels_are_bounded() -> Result<()> {
    #[kernel]
    fn flags(i: usize, mask: u32, data: &mut [u32]) {
        for bit in 0..6 {
            if mask >> bit & 1 == 1 {
                data[i] ^= 1 << bit;
            }
        }
    }
    #[kernel]
    fn rotate(i: usize, data: &mut [u32]) {
        data[i] = data[i].rotate_left(1);
    }
    let (queue, mut data, mut expected) = (Queue::on(Device::cpu()?), Buffer::zeroed(8), 0_u32);
    for mask in 0..64 {
        eager().apply(|| {
            queue.parallel_for(8, flags(mask, &mut data))?;
            queue.parallel_for(8, rotate(&mut data))
        })?;
        expected = (expected ^ mask).rotate_left(1);
        assert_eq!(data.get(7)?, expected);
    }
    assert_eq!(jit::report().iter().filter(|it| it.kernel == "flags + rotate").count(), 32);
    assert_says(notes("flags"), &["no more are made"]);
    Ok(())
}
