//! Specialised, tiled and tuned kernels: the same bits and errors as the generic code, and a bounded number of compiles.

use falx::jit::{self, Pass, Settings};
use falx::operators::Plus;
use falx::{Plain, Result, prelude::*};
use libtest_mimic::Trial;

use crate::support::{Outcome, Scenario, assert_says, compiles, cuda_runs, scenario, trials};
use crate::timing::count_spans;

pub const SCENARIOS: &[Scenario] = &[
    ("drift", keep_changing),
    ("constants", use_constants),
    ("tune", tune),
    ("fork", fork),
    ("leave-while-compiling", leave_while_compiling),
];

pub fn trials() -> Vec<Trial> {
    let everywhere = trials![if compiles() =>
        a_tiled_product_has_the_same_bits_in_every_tiling,
        atomic_counts_and_a_reduction_are_the_same_in_every_tiling,
        views_at_any_alignment_are_the_same_in_every_tiling,
        a_failing_item_is_named_in_every_tiling,
        a_variant_runs_only_launches_that_suit_it,
        no_tile_is_loaded_for_a_round_that_never_comes,
        zeros_keep_their_signs_beside_constants,
        approximations_are_the_same_beside_constants,
        a_forked_child_waits_for_no_compile,
        arguments_that_keep_changing_cause_few_compiles,
        each_value_of_a_constant_has_its_own_code,
        the_report_says_what_was_not_done_and_why,
        the_choice_of_a_run_is_remembered,
        a_process_may_end_in_the_middle_of_a_compile,
    ];
    everywhere.into_iter().chain(trials![if cuda_runs() => every_root_and_reciprocal_is_rounded_as_before]).collect()
}

/// Under [`Settings::eager`], each launch takes the next way of compiling its variant, and there are fewer than this.
const WAYS: usize = 8;

fn without_any() -> Settings {
    Pass::ALL.into_iter().fold(Settings::new(), Settings::without)
}

fn assert_same_in_every_way<T: PartialEq>(mut run: impl FnMut(&Queue) -> Result<T>) -> Result<T> {
    let queue = Queue::new()?;
    let expected = without_any().apply(|| run(&queue))?;
    for way in 0..WAYS {
        assert!(Settings::new().eager().apply(|| run(&queue))? == expected, "way {way} differs");
    }
    Ok(expected)
}

fn floats(len: usize) -> Buffer<f32> {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    Buffer::from(Vec::from_iter((0..len).map(|_| rng.f32() - 0.5)))
}

fn bits(buffer: &Buffer<f32>) -> Result<Vec<u32>> {
    Ok(buffer.as_slice()?.iter().map(|float| float.to_bits()).collect())
}

fn notes(kernel: &str) -> String {
    jit::report().iter().filter(|report| report.kernel == kernel).map(|report| format!("{report}\n")).collect()
}

#[kernel(fp = contract)]
fn product(item: NdItem<2>, a: &[f32], b: &[f32], depth: usize, c: &mut [f32]) {
    let p: &mut [[f32; 4]; 16] = item.local();
    let q: &mut [[f32; 16]; 4] = item.local();
    let (y, x, v, u) = (item.global_id(0), item.global_id(1), item.local_id(0), item.local_id(1));
    let mut sum = 0.0;
    for t in (0..depth).step_by(4) {
        if u < 4 {
            p[v][u] = a[y * depth + t + u];
        }
        if v < 4 {
            q[v][u] = b[(t + v) * item.global_range(1) + x];
        }
        item.barrier();
        for k in 0..4 {
            sum += p[v][k] * q[k][u];
        }
        item.barrier();
    }
    c[y * item.global_range(1) + x] = sum;
}

fn a_tiled_product_has_the_same_bits_in_every_tiling() -> Result<()> {
    let (a, b) = (floats(64 * 136), floats(136 * 64 + 1));
    let result = assert_same_in_every_way(|queue| {
        let mut c = Buffer::zeroed(64 * 64);
        queue.parallel_for(NdRange::new([64, 64], [16, 16]), product(&a, &b, 136, &mut c))?;
        bits(&c)
    })?;
    let (a, b) = (a.as_slice()?, b.as_slice()?);
    assert_eq!(result[65], (0..136).fold(0.0, |sum, k| a[136 + k].mul_add(b[64 * k + 1], sum)).to_bits());
    Ok(())
}

#[kernel]
fn tally(item: NdItem<1>, values: &[f32], totals: &[AtomicU32]) {
    let counts: &mut [AtomicU32; 256] = item.local();
    let bin = item.local_id(0);
    *counts[bin].get_mut() = 0;
    item.barrier();
    counts[(values[item.global_id(0)].abs() * 500.0) as usize].fetch_add(1, Ordering::Relaxed);
    item.barrier();
    totals[bin].fetch_add(*counts[bin].get_mut(), Ordering::Relaxed);
    totals[256].fetch_max(item.global_id(0) as u32, Ordering::Relaxed);
}

#[kernel]
fn sum_of_squares(i: usize, values: &[f32], sum: &mut Reducer<f32, Plus>) {
    *sum += values[i] * values[i];
}

fn atomic_counts_and_a_reduction_are_the_same_in_every_tiling() -> Result<()> {
    let values = floats(4096);
    let (totals, _) = assert_same_in_every_way(|queue| {
        let (mut totals, mut sum) = (Buffer::zeroed(257), Buffer::zeroed(1));
        queue.parallel_for(NdRange::new([4096], [256]), tally(&values, &mut totals))?;
        queue.parallel_for(4090, sum_of_squares(&values, &mut sum))?;
        Ok((totals.to_vec()?, bits(&sum)?))
    })?;
    assert_eq!((totals[..256].iter().sum::<u32>(), totals[256]), (4096, 4095));
    Ok(())
}

#[kernel]
fn differences<T: Plain + DeviceType + std::ops::BitXor<Output = T>>(i: usize, from: &[T], to: &mut [T]) {
    to[i] = from[i] ^ from[i + 1];
}

fn views_at_any_alignment_are_the_same_in_every_tiling() -> Result<()> {
    let bytes = Buffer::from(Vec::from_iter((0..5000_u32).map(|i| (i * i % 251) as u8)));
    for (from, to, len) in [(0, 0, 4096), (3, 6, 4101)] {
        let result = assert_same_in_every_way(|queue| {
            let mut result = Buffer::zeroed(4200);
            queue.parallel_for(len, differences(&bytes.slice(from..)?, &mut result.slice_mut(to..)?))?;
            result.to_vec()
        })?;
        let expected = bytes.as_slice()?[from..].windows(2).take(len).map(|pair| pair[0] ^ pair[1]);
        assert!(result[to..].iter().copied().eq(expected.chain(vec![0; 4200 - to - len])));
    }
    Ok(())
}

#[kernel]
fn look_up([y, x]: [usize; 2], places: &[u32], table: &[f32], width: usize, to: &mut [f32]) {
    if x > 0 {
        to[y * width + x] = table[places[y * width + x] as usize] - table[places[y * width + x - 1] as usize % 7];
    }
}

fn a_failing_item_is_named_in_every_tiling() -> Result<()> {
    let (places, table) = (Buffer::from(Vec::from_iter((0..12 * 64).map(|i| if i == 391 { 9 } else { 2 }))), floats(9));
    let error = assert_same_in_every_way(|queue| {
        let mut to = Buffer::zeroed(12 * 64);
        let launched = queue.parallel_for([12, 64], look_up(&places, &table, 64, &mut to));
        Ok(launched.and_then(|_| queue.wait()).unwrap_err().to_string())
    })?;
    assert_says(error, &["look_up", "the len is 9 but the index is 9", "[6, 7]"]);
    Ok(())
}

#[kernel]
fn stretch(i: usize, from: &[u32], factor: u32, to: &mut [u32]) {
    to[i] = from[i] * factor;
}

fn a_variant_runs_only_launches_that_suit_it() -> Result<()> {
    let (queue, from) = (Queue::new()?, Buffer::from(Vec::from_iter(0..64)));
    let run = |items, start, len, factor| {
        let mut to = Buffer::zeroed(64);
        queue.parallel_for(items, stretch(&from.slice(start..start + len)?, factor, &mut to))?;
        to.to_vec()
    };
    Settings::new().eager().apply(|| {
        for (items, start, factor) in [(32, 0, 2), (32, 0, 3), (32, 1, 3), (33, 0, 2), (32, 0, 2)] {
            let expected = (0..64).map(|i| if i < items { (start + i) as u32 * factor } else { 0 });
            assert_eq!(run(items, start, 40, factor)?, Vec::from_iter(expected));
        }
        assert_says(run(32, 0, 31, 2).unwrap_err(), &["the len is 31 but the index is 31"]);
        Ok(())
    })
}

#[kernel]
fn drift(i: usize, step: usize, data: &mut [usize]) {
    data[i] += step;
}

fn arguments_that_keep_changing_cause_few_compiles() -> Result<()> {
    scenario("drift").succeeds();
    Ok(())
}

fn keep_changing(_: &[String]) -> Result<()> {
    let (queue, mut data) = (Queue::new()?, Buffer::zeroed(64));
    let mut expected = [0; 64];
    let compiles = count_spans("optimise", || {
        Settings::new().without(Pass::Tune).without(Pass::Fuse).without(Pass::Graphs).eager().apply(|| {
            // First a scalar changes at each launch, and then the range does too.
            for (step, items) in (0..200).map(|step| (step, if step < 100 { 64 } else { 1 + step % 61 })) {
                queue.parallel_for(items, drift(step, &mut data))?.wait()?;
                expected[..items].iter_mut().for_each(|sum| *sum += step);
            }
            Ok(())
        })
    })?;
    assert_eq!(data.to_vec()?, expected);
    assert!((2..=11).contains(&compiles), "{compiles} variants");
    assert_says(notes("drift"), &["1 of 1 scalars constant", "0 of 1 scalars constant", "8 variants"]);
    Ok(())
}

#[kernel]
fn power(i: usize, #[constant] exponent: u32, data: &mut [u64]) {
    data[i] = (0..exponent).fold(1, |power, _| power * data[i]);
}

fn each_value_of_a_constant_has_its_own_code() -> Result<()> {
    scenario("constants").succeeds();
    Ok(())
}

fn use_constants(_: &[String]) -> Result<()> {
    let queue = Queue::new()?;
    let compiles = count_spans("compile", || {
        for exponent in [2, 5, 2, 0, 5] {
            let mut data = Buffer::from(vec![1, 2, 3]);
            Settings::new()
                .without(Pass::Fuse)
                .without(Pass::Graphs)
                .apply(|| queue.parallel_for(3, power(exponent, &mut data)))?;
            assert_eq!(data.to_vec()?, [1, 2, 3].map(|base: u64| base.pow(exponent)));
        }
        Ok(())
    })?;
    assert_eq!(compiles, 1 + 3);
    Ok(())
}

#[kernel]
fn left_alone(i: usize, data: &mut [u32]) {
    data[i] = 1;
}

fn the_report_says_what_was_not_done_and_why() -> Result<()> {
    let (queue, mut data) = (Queue::new()?, Buffer::zeroed(8));
    without_any().apply(|| queue.parallel_for(8, left_alone(&mut data)))?.wait()?;
    assert_says(notes("left_alone"), &["specialize: no, it is turned off", "widen: no, it is turned off"]);
    Settings::new().eager().apply(|| queue.parallel_for(8, left_alone(&mut data)))?.wait()?;
    assert_says(notes("left_alone"), &["specialize: 2 of 2 sizes constant", "specialize: every check is proved"]);
    Ok(())
}

#[kernel]
fn churn(i: usize, rounds: u32, data: &mut [u32]) {
    for round in 0..rounds {
        data[i] = data[i].wrapping_add(round);
    }
}

/// Launches until the kernel has been tuned, and shows that none of the launches ran twice.
fn tune(_: &[String]) -> Result<()> {
    let (queue, mut data, mut launches) = (Queue::new()?, Buffer::zeroed(1 << 14), 0);
    while !notes("churn").contains("chose") {
        queue.parallel_for(data.len(), churn(2, &mut data))?.wait()?;
        jit::wait_for_compiles();
        launches += 1;
        assert!(launches < 100, "{}", notes("churn"));
    }
    assert!(data.to_vec()?.iter().all(|&count| count == launches));
    print!("{}", notes("churn"));
    Ok(())
}

fn the_choice_of_a_run_is_remembered() -> Result<()> {
    let cache = tempfile::tempdir().unwrap();
    let run = || {
        let mut command = scenario("tune");
        command.env_remove("FALX_CACHE_SIZE").env_remove("FALX_JIT").env("FALX_OFF", "fuse,graphs");
        command.env("FALX_CACHE_DIR", cache.path()).succeeds()
    };
    let first = run();
    let choice = first.split_once("tune: chose ").and_then(|(_, rest)| rest.split_once(", of ")).expect(&first).0;
    assert_says(run(), &[&format!("tune: an earlier run chose {choice}\n")]);
    Ok(())
}

fn leave_while_compiling(arguments: &[String]) -> Result<()> {
    let (queue, mut data) = (Queue::new()?, Buffer::zeroed(1 << 14));
    (0..3).try_for_each(|_| queue.parallel_for(data.len(), churn(3, &mut data))?.wait())?;
    std::thread::sleep(std::time::Duration::from_millis(arguments[0].parse().unwrap()));
    Ok(())
}

fn a_process_may_end_in_the_middle_of_a_compile() -> Result<()> {
    for delay in ["0", "3", "10"] {
        scenario("leave-while-compiling").arg(delay).succeeds();
    }
    Ok(())
}

/// Each item takes the floats whose high half is its number, and one of the two operations that overlap at a time.
#[kernel]
fn round_all(i: usize, operation: u32, digests: &mut [u32]) {
    let mut digest = 0_u32;
    for low in 0..1 << 15 {
        let bits = [0, 1].map(|last| (i as u32) << 16 | low << 1 | last);
        let ([x, y], [a, b]) = (bits.map(f32::from_bits), bits.map(|it| f32::from_bits(it.wrapping_mul(operation))));
        let results = match operation {
            0 => [x.sqrt(), y.sqrt()],
            1 => [1.0 / x, 1.0 / y],
            2 => [x / 0.3, y / 1.9999999],
            _ => [a / x, b / y],
        };
        for result in results {
            digest = digest.wrapping_mul(31).wrapping_add(if result.is_nan() { 0 } else { result.to_bits() });
        }
    }
    digests[i] = digest;
}

fn every_root_and_reciprocal_is_rounded_as_before() -> Result<()> {
    let queue = Queue::on(Device::cuda(0)?);
    // Another length gives each operation a variant of its own.
    for (spare, operation) in [0, 1, 2, 0x9e37_79b9, 0x0001_0001, 0x85eb_ca6b].into_iter().enumerate() {
        let run = || {
            let mut digests = Buffer::zeroed((1 << 16) + spare);
            queue.parallel_for(1 << 16, round_all(operation, &mut digests))?;
            digests.to_vec()
        };
        assert!(without_any().apply(run)? == Settings::new().eager().apply(run)?, "operation {operation}");
    }
    assert_says(notes("round_all"), &["square roots and quotients that share their rare paths"]);
    Ok(())
}

/// Its closing `break` proves its check, which says nothing of the round after the last.
#[kernel]
fn stops_early(item: NdItem<1>, from: &[u32], limit: &[u32], to: &mut [u32]) {
    let tile: &mut [u32; 64] = item.local();
    let (own, limit, mut start, mut sum) = (item.local_id(0), limit[0] as usize, 0_usize, 4032_usize);
    while start < limit {
        tile[own] = from[start + own];
        item.barrier();
        sum ^= tile[63 - own] as usize;
        item.barrier();
        start = start.wrapping_add(64);
        if start > 4032 {
            break;
        }
    }
    to[own] = sum as u32;
}

fn no_tile_is_loaded_for_a_round_that_never_comes() -> Result<()> {
    let (from, limit) = (Buffer::from([1; 4096]), Buffer::from([1 << 20]));
    let sums = assert_same_in_every_way(|queue| {
        let mut to = Buffer::zeroed(64);
        queue.parallel_for(NdRange::new([64], [64]), stops_early(&from, &limit, &mut to))?;
        to.to_vec()
    })?;
    assert_eq!(sums, [4032; 64]);
    Ok(())
}

#[device]
fn choices(x: f32, y: f32, whole: i32) -> [f32; 6] {
    let (least, most) = (|a, b| if a < b { a } else { b }, |a, b| if a > b { a } else { b });
    [least(x, y), most(x, y), least(x, 0.0), most(x, -0.0), least(x, whole as f32), y.min(x)]
}

#[kernel]
fn choose(i: usize, xs: &[f32], y: f32, wholes: &[i32], to: &mut [[f32; 6]]) {
    to[i] = choices(xs[i], y, wholes[i]);
}

fn zeros_keep_their_signs_beside_constants() -> Result<()> {
    let (xs, wholes) = (Buffer::from([-0.0, 0.0]), Buffer::zeroed(2));
    for (spare, y) in [0.0, -0.0].into_iter().enumerate() {
        let chosen = assert_same_in_every_way(|queue| {
            let mut to = Buffer::zeroed(2 + spare);
            queue.parallel_for(2, choose(&xs, y, &wholes, &mut to))?;
            Ok(Vec::from_iter(to.to_vec()?.into_iter().map(|row| row.map(f32::to_bits))))
        })?;
        // Rust lets `min` give either zero.
        for (row, x) in chosen.iter().zip([-0.0, 0.0]) {
            assert_eq!(row[..5], choices(x, y, 0).map(f32::to_bits)[..5], "{x:?} and {y:?}");
        }
    }
    Ok(())
}

fn approximations_are_the_same_beside_constants() -> Result<()> {
    assert_same_in_every_way(|queue| {
        let (mut first, mut second, count) = (Buffer::<f32>::zeroed(64), Buffer::<f32>::zeroed(64), 7_u32);
        queue.parallel_for(64, lambda!(fp = fast, |i| first[i] = 3.0))?;
        queue.parallel_for(64, lambda!(fp = fast, |i| first[i] = 5.0 / first[i]))?;
        let of = |float: &f32| float.to_bits();
        queue
            .parallel_for(64, lambda!(fp = fast, |i| second[i] = (count as f32).sqrt() + (5.0 / count as f32).exp()))?;
        Ok([first.get(0)?, second.get(0)?].each_ref().map(of))
    })
    .map(drop)
}

fn a_forked_child_waits_for_no_compile() -> Result<()> {
    scenario("fork").env("FALX_DEVICE", "cpu").succeeds();
    Ok(())
}

fn fork(_: &[String]) -> Result<()> {
    leave_while_compiling(&["0".into()])?;
    let mut status = -1;
    // SAFETY: the child takes no lock, and `wait` writes one integer.
    unsafe {
        if libc::fork() == 0 {
            libc::alarm(20);
            jit::wait_for_compiles();
            libc::_exit(0);
        }
        libc::wait(&mut status);
    }
    assert_eq!(status, 0);
    Ok(())
}
