//! The programs that the tests give to the command. Each checks its own results.

use std::{env, fs, thread, time::Duration};

use falx::operators::Plus;
use falx::prelude::*;
use falx::target::{self, Target};

#[kernel]
pub fn scale(i: usize, from: &[f32], to: &mut [f32]) {
    to[i] = from[i] * 2.5; // <script>alert("é")</script>
}

mod edited {
    #[falx::kernel]
    pub fn scale(i: usize, from: &[f32], to: &mut [f32]) {
        to[i] = from[i] * 3.5;
    }
}

#[kernel]
pub fn total([y, x]: [usize; 2], sum: &mut Reducer<u64, Plus>) {
    *sum += (y + x) as u64;
}

#[kernel]
pub fn reverse(item: NdItem<1>, values: &mut [u32]) {
    let tile: &mut [u32; 64] = item.local();
    tile[item.local_id(0)] = values[item.global_id(0)];
    item.barrier();
    values[item.global_id(0)] = tile[63 - item.local_id(0)];
}

#[kernel]
fn level(_: usize, found: &mut [u32]) {
    found[0] = if let Target::Cpu { level } = target::current() { level } else { 0 };
}

pub fn run(arguments: &[String]) -> falx::Result<()> {
    if let Some(path) = env::var_os("SAMPLE_BUNDLE") {
        // SAFETY: the test has made it.
        unsafe { falx::load_bundle(fs::read(path)?.leak()) }?;
    }
    let (queue, size) = (Queue::new()?, arguments.get(1).map_or(64, |it| it.parse().unwrap()));
    let (from, mut to) = (Buffer::from(vec![2.0; size + 1]), Buffer::zeroed(size));
    match &*arguments[0] {
        "all" => {
            for start in [0, 1] {
                queue.parallel_for(size, scale(&from.slice(start..)?, &mut to))?;
                assert_eq!(to.to_vec()?, vec![5.0; size]);
            }
            let (columns, mut sum) = (size % 61, Buffer::zeroed(1));
            queue.parallel_for([3, columns], total(&mut sum))?;
            assert_eq!(sum.get(0)?, (0..columns as u64).map(|x| 3 * x + 3).sum::<u64>());
            // A small run only lists this one.
            let (range, mut values) = (NdRange::new([128], [64]), Buffer::from_iter(0..128));
            if size > 64 {
                queue.parallel_for(range, reverse(&mut values))?;
            } else {
                queue.precompile(range, reverse(&mut values))?;
            }
            assert_eq!(values.get(0)?, if size > 64 { 63 } else { 0 });
        }
        "algorithms" => algorithms(&queue, size)?,
        "scale" => queue.parallel_for(size, scale(&from, &mut to))?.wait()?,
        "scan" => {
            let (input, mut sums) = (Buffer::from_iter(0..size), Buffer::zeroed(size));
            falx::algorithms::inclusive_scan(&queue, &input, &mut sums, Plus)?.wait()?
        }
        "fails" => queue.parallel_for(size + 1, scale(&from, &mut to))?.wait()?,
        "endless" => {
            queue.parallel_for(size, scale(&from, &mut to))?.wait()?;
            eprintln!("launched");
            thread::sleep(Duration::from_secs(600));
        }
        "beside-the-cpu" => {
            queue.parallel_for(size, scale(&from, &mut to))?.wait()?;
            Queue::on(Device::cpu()?).parallel_for(1, level(&mut Buffer::zeroed(1)))?.wait()?;
        }
        "edited" => {
            queue.parallel_for(size, edited::scale(&from, &mut to))?;
            assert_eq!(to.to_vec()?, vec![7.0; size]);
        }
        "level" => {
            let mut found = Buffer::zeroed(1);
            queue.parallel_for(1, level(&mut found))?;
            println!("level {}", found.get(0)?);
        }
        "ptx" => {
            let one = lambda!(|i| to[i] = if let Target::Cpu { .. } = target::current() {
                1.0
            } else {
                // SAFETY: it only sets its result.
                unsafe { target::ptx("mov.f32 %0, 1.0;", ()) }
            });
            queue.parallel_for(size, one)?.wait()?;
        }
        _ => {}
    }
    Ok(())
}

/// One call of each algorithm that picks its kernels by the device or the size.
fn algorithms(queue: &Queue, size: usize) -> falx::Result<()> {
    use falx::algorithms::*;
    let input = Buffer::from_iter((0..size as u32).rev());
    let (mut output, mut totals, mut found) = (Buffer::zeroed(size), Buffer::zeroed(size), Buffer::zeroed(1));
    count(queue, &input, &mut found, function!(|it: u32| -> bool { it % 2 == 1 }))?;
    assert_eq!(found.get(0)?, size / 2);
    unique(queue, &input, &mut output, &mut found)?;
    reduce_by_key(queue, (&input, &input), (&mut output, &mut totals), &mut found, Plus)?;
    assert_eq!(found.get(0)?, size);
    sort(queue, &mut output)?;
    inclusive_scan(queue, &output, &mut totals, falx::operators::Maximum)?;
    assert_eq!(totals.to_vec()?, Vec::from_iter(0..size as u32));
    let mut counts = Buffer::zeroed(size);
    histogram(queue, &input, &mut counts, function!(|it: u32| -> usize { it as usize }))?;
    assert_eq!(counts.to_vec()?, vec![1; size]);
    let side = 2 * size.isqrt();
    let (ones, mut product) = (Buffer::from(vec![1.0_f32; side]), Buffer::zeroed(side * side));
    matrix_product(queue, (&ones, &ones), &mut product, [side, 1, side])?;
    assert_eq!(product.to_vec()?, vec![1.0; side * side]);
    Ok(())
}
