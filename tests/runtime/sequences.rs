//! Random sequences of launches give the same bits and the same errors with fusion and graphs as without.

use std::{ops::Range, thread};

use falx::{
    Result,
    jit::{Pass, Settings},
    operators::Plus,
    prelude::*,
};
use fastrand::Rng;
use libtest_mimic::Trial;

use crate::{
    fusion::{eager, started},
    support::{Scenario, compiles, trials},
};

pub const SCENARIOS: &[Scenario] = &[("sequences", with_seeds)];

pub fn trials() -> Vec<Trial> {
    trials![if compiles() => random_sequences_do_not_depend_on_the_passes, threads_that_share_a_queue_keep_their_results]
}

const ROWS: usize = 9;
const COLUMNS: usize = 32;
const ITEMS: usize = ROWS * COLUMNS;
/// Room for two elements for each item, in a part that starts late.
const LEN: usize = 2 * ITEMS + 64;
const BUFFERS: usize = 4;

#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
struct Pair {
    whole: u32,
    bytes: [u8; 4],
}

#[kernel]
fn mix(i: usize, a: &[u32], k: u32, c: &mut [u32]) {
    c[i] = a[i].wrapping_mul(k | 1) ^ i as u32;
}

#[kernel]
fn accumulate(i: usize, a: &[u32], by: usize, c: &mut [u32]) {
    c[i] = c[i].rotate_left(5).wrapping_add(a[i + by]);
}

#[kernel]
fn exchange(i: usize, a: &mut [u32], by: usize, c: &mut [u32]) {
    (a[i], c[i + by]) = (c[i + by], !a[i]);
}

#[kernel]
fn reverse(i: usize, a: &[u32], c: &mut [u32]) {
    c[ITEMS - 1 - i] = a[ITEMS - 1 - i].wrapping_add(1);
}

#[kernel]
fn butterfly(i: usize, a: &[u32], by: usize, c: &mut [u32]) {
    let (x, y) = (a[2 * i + by], a[2 * i + by + 1]);
    (c[2 * i], c[2 * i + 1]) = (x.wrapping_add(y), x.wrapping_sub(y));
}

#[kernel]
fn sometimes(i: usize, a: &[u32], end: usize, c: &mut [u32]) {
    if i >= end || a[i] & 2 == 0 {
        return;
    }
    if a[i] & 4 == 0 { c[i] = a[i] / 3 } else { c[i] ^= 0x55 }
}

#[kernel]
fn rounds(i: usize, a: &[u32], c: &mut [u32]) {
    for round in 0..a[i] % 4 {
        if c[i] % 5 == round {
            break;
        }
        c[i] = c[i].wrapping_mul(7) ^ round;
    }
}

#[kernel]
fn scramble(i: usize, a: &[u32], c: &mut [u32]) {
    c[i] = a[a[i] as usize % ITEMS];
}

#[kernel]
fn look_up(i: usize, a: &[u32], places: &[u32], c: &mut [u32]) {
    c[i] ^= a[places[i] as usize];
}

#[kernel]
fn count(i: usize, a: &[u32], bins: &[AtomicU32]) {
    bins[(a[i] % 64) as usize].fetch_add(i as u32, Ordering::Relaxed);
}

#[kernel]
fn grid([y, x]: [usize; 2], a: &[u32], pitches: [usize; 3], c: &mut [u32]) {
    c[y * pitches[0] + x] ^= a[y * pitches[1] + x * pitches[2]].wrapping_add(y as u32);
}

#[kernel]
fn split(i: usize, a: &[u32], whole: bool, pairs: &mut [Pair]) {
    if whole {
        pairs[i].whole = a[i];
    }
    pairs[i].bytes[if whole { 1 } else { a[i] as usize % 4 }] = (a[i] >> 9) as u8;
}

#[kernel]
fn unsplit(i: usize, pairs: &[Pair], by: usize, c: &mut [u32]) {
    c[i] = pairs[i].whole ^ u32::from_le_bytes(pairs[i + by].bytes);
}

#[kernel]
fn sum(i: usize, a: &[u32], c: &mut [u32], total: &mut Reducer<f32, Plus>) {
    c[i] ^= a[i] >> 3;
    *total += c[i] as f32;
}

#[kernel]
fn rescale(i: usize, total: &[f32], c: &mut [u32]) {
    c[i] ^= (total[0] * 0.1 + i as f32).to_bits();
}

#[kernel]
fn neighbours(item: NdItem<1>, a: &[u32], c: &mut [u32]) {
    let tile: &mut [u32; COLUMNS] = item.local();
    tile[item.local_id(0)] = a[item.global_id(0)];
    item.barrier();
    c[item.global_id(0)] = tile[item.local_id(0) ^ 1];
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Launch {
        kernel: u8,
        from: [usize; 2],
        to: [usize; 2],
        by: usize,
        is_write_only: bool,
    },
    /// A look-up with one bad place.
    Fail {
        from: usize,
        to: usize,
    },
    /// Drops a buffer for a new one.
    Renew(usize),
    Read(usize),
    Fill(usize),
    Copy(usize, usize),
    Wait,
}

/// A loop.
#[derive(Debug)]
struct Program {
    body: Vec<Step>,
    rounds: u32,
    /// Whether a scalar is the round's number.
    varies: bool,
    /// Only one launch fails by itself, so that no two failures race to be reported.
    failure: Option<(u32, usize, Step)>,
}

fn program(seed: u64) -> Program {
    let (rng, mut last) = (&mut Rng::with_seed(seed), 0);
    let (is_grid, is_calm) = (rng.u8(..6) == 0, rng.bool());
    let mut step = |rng: &mut Rng| {
        let from = if rng.u8(..3) == 0 { rng.usize(..BUFFERS) } else { last };
        let to = (from + rng.usize(1..BUFFERS)) % BUFFERS;
        let [from_start, to_start, by] = [4, 1, 1].map(|far| if rng.u8(..7) == 0 { far } else { 0 });
        match rng.u8(..if is_calm { 22 } else { 27 }) {
            20..=22 => return Step::Renew(to),
            23 => return Step::Read(from),
            24 => return Step::Fill(to),
            25 => return Step::Copy(from, to),
            26 => return Step::Wait,
            _ => last = to,
        }
        let kernel = if is_grid && rng.u8(..5) != 0 { 18 } else { rng.u8(..18) };
        Step::Launch { kernel, from: [from, from_start], to: [to, to_start], by, is_write_only: rng.u8(..12) == 0 }
    };
    let body = Vec::from_iter((0..rng.usize(2..10)).map(|_| step(rng)));
    let (rounds, from) = (rng.u32(1..5), rng.usize(..BUFFERS));
    let failure = (rng.u32(..rounds), rng.usize(..body.len()), Step::Fail { from, to: (from + 1) % BUFFERS });
    Program { body, rounds, varies: rng.bool(), failure: (rng.u8(..3) == 0).then_some(failure) }
}

struct State<'a> {
    queue: &'a Queue,
    words: [Buffer<u32>; BUFFERS],
    pairs: Buffer<Pair>,
    total: Buffer<f32>,
    /// Good ones, and ones of which one is not.
    places: [Buffer<u32>; 2],
    events: Vec<Event>,
    /// All that the program has seen.
    seen: Vec<String>,
}

impl State<'_> {
    fn launch(
        &mut self,
        kernel: u8,
        from: [usize; 2],
        to: [usize; 2],
        by: usize,
        k: u32,
        is_write_only: bool,
    ) -> Result<Event> {
        let ([a, c], queue) = (self.words.get_disjoint_mut([from[0], to[0]]).unwrap(), self.queue);
        let (a, c) = (&mut a.slice_mut(from[1]..)?, &mut c.slice_mut(to[1]..)?);
        match kernel {
            0..=2 if is_write_only => queue.parallel_for(ITEMS, mix(a, k, &mut c.write_only())),
            0 | 1 => queue.parallel_for(ITEMS, mix(a, k, c)),
            2 => queue.parallel_for(by..by + ITEMS, mix(a, k, c)),
            3 | 4 => queue.parallel_for(ITEMS, accumulate(a, by, c)),
            5 => queue.parallel_for(ITEMS, exchange(a, by, c)),
            6 => queue.parallel_for(ITEMS, reverse(a, c)),
            7 => queue.parallel_for(ITEMS, butterfly(a, by, c)),
            8 => queue.parallel_for(ITEMS, sometimes(a, ITEMS - 40 * by, c)),
            9 => queue.parallel_for(ITEMS, rounds(a, c)),
            10 => queue.parallel_for(ITEMS, scramble(a, c)),
            11 => queue.parallel_for(ITEMS, look_up(a, &self.places[0], c)),
            12 => queue.parallel_for(ITEMS, count(a, c)),
            13 => queue.parallel_for(ITEMS, split(a, by == 0, &mut self.pairs)),
            14 => queue.parallel_for(ITEMS, unsplit(&self.pairs, by, c)),
            15 => queue.parallel_for(ITEMS, sum(a, c, &mut self.total)),
            16 => queue.parallel_for(ITEMS, rescale(&self.total, c)),
            17 => queue.parallel_for(NdRange::new([ITEMS], [COLUMNS]), neighbours(a, c)),
            _ => {
                let read =
                    [[COLUMNS, 1], [COLUMNS, 1], [COLUMNS + 1, 1], [COLUMNS - 1, 1], [1, ROWS]][(from[0] + 3 * by) % 5];
                queue.parallel_for([ROWS, COLUMNS], grid(a, [COLUMNS + usize::from(to[0] == 2), read[0], read[1]], c))
            }
        }
    }

    fn step(&mut self, step: Step, k: u32) -> Result<()> {
        match step {
            Step::Launch { kernel, from, to, by, is_write_only } => {
                let event = self.launch(kernel, from, to, by, k, is_write_only)?;
                self.events.push(event);
            }
            Step::Fail { from, to } => {
                let [a, c] = self.words.get_disjoint_mut([from, to]).unwrap();
                self.events.push(self.queue.parallel_for(ITEMS, look_up(a, &self.places[1], c))?);
            }
            Step::Copy(from, to) => {
                let [a, c] = self.words.get_disjoint_mut([from, to]).unwrap();
                self.events.push(self.queue.copy(&a.slice(..ITEMS)?, &mut c.slice_mut(..ITEMS)?)?);
            }
            Step::Fill(to) => {
                self.events.push(self.queue.fill(&mut self.words[to].slice_mut(..[ITEMS, LEN][to % 2])?, k)?)
            }
            Step::Renew(at) => self.words[at] = Buffer::zeroed(LEN),
            Step::Read(at) => self.seen.push(format!("{:?}", self.words[at].get(4 + at % 2))),
            Step::Wait => self.seen.push(format!("{:?}", self.events.last().map(Event::wait))),
        }
        Ok(())
    }
}

fn run(queue: &Queue, program: &Program) -> Result<Vec<String>> {
    let mut rng = Rng::with_seed(1);
    let words = [(); BUFFERS].map(|()| (0..LEN).map(|_| rng.u32(..)).collect());
    let places = [7, 1 << 20].map(|odd| (0..ITEMS as u32).map(|i| if i == 100 { odd } else { i / 2 }).collect());
    let (pairs, total, events, seen) = (Buffer::zeroed(LEN), Buffer::zeroed(1), Vec::new(), Vec::new());
    let mut state = State { queue, words, pairs, total, places, events, seen };
    for round in 0..program.rounds {
        for (place, &step) in program.body.iter().enumerate() {
            let failure = program.failure.filter(|it| (it.0, it.1) == (round, place)).map(|it| it.2);
            failure
                .into_iter()
                .chain([step])
                .try_for_each(|it| state.step(it, if program.varies { round } else { 6 }))?;
        }
    }
    let State { words, pairs, total, events, mut seen, .. } = state;
    seen.extend(events.iter().map(|event| format!("{:?}", event.wait())));
    seen.extend(words.iter().map(|words| format!("{:?}", words.to_vec())));
    let pairs = pairs.to_vec().map(|pairs| Vec::from_iter(pairs.iter().map(|it| (it.whole, it.bytes))));
    seen.extend([format!("{pairs:?}"), format!("{:?}", total.get(0).map(f32::to_bits))]);
    Ok(seen)
}

/// Gives how many fused kernels and graphs were started.
fn compare(queue: &Queue, seeds: Range<u64>, others: &[Settings]) -> Result<[usize; 2]> {
    let mut all = Vec::new();
    for seed in seeds {
        let program = program(seed);
        let expected = eager().without(Pass::Fuse).without(Pass::Graphs).apply(|| run(queue, &program))?;
        for &settings in others {
            all.extend(started(settings, || {
                let seen = run(queue, &program)?;
                let difference = seen.iter().zip(&expected).find(|(seen, expected)| seen != expected);
                assert!(seen == expected, "seed {seed} with {settings:?}: {program:#?}\n{difference:?}");
                Ok(())
            })?);
        }
    }
    Ok([" + ", "graph of"].map(|sign| all.iter().filter(|it| it.contains(sign)).count()))
}

fn each_pass_on_and_off() -> [Settings; 3] {
    [eager(), eager().without(Pass::Graphs), eager().without(Pass::Fuse)]
}

fn random_sequences_do_not_depend_on_the_passes() -> Result<()> {
    let [fused, _] = compare(&Queue::new()?, 0..40, &each_pass_on_and_off())?;
    assert!(fused >= 40, "only {fused} launches were fused");
    Ok(())
}

fn threads_that_share_a_queue_keep_their_results() -> Result<()> {
    let queue = &Queue::new()?;
    thread::scope(|scope| {
        let waiter = scope.spawn(|| (0..300).for_each(|_| _ = (queue.wait(), thread::yield_now())));
        let threads = [0, 4, 8].map(|first| scope.spawn(move || compare(queue, first..first + 8, &[eager()])));
        waiter.join().unwrap();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap().map(drop))
    })
}

/// Takes the first seed and the number of seeds. Each program also runs with every other pass.
fn with_seeds(arguments: &[String]) -> Result<()> {
    let [first, count] = [0, 1].map(|at| arguments[at].parse::<u64>().unwrap());
    let others = [&each_pass_on_and_off()[..], &[Settings::new().eager(), Settings::new()]].concat();
    let [fused, graphs] = compare(&Queue::new()?, first..first + count, &others)?;
    println!("{count} programs agree, with {fused} fused launches and {graphs} graphs");
    Ok(())
}
