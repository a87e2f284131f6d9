//! Each row has several forms in rayon, and the fastest counts. Their loops are compiled for the CPU's widest vectors.

use std::cell::RefCell;
use std::hint::black_box;
use std::ops::Add;

use anyhow::{Result, ensure};
use falx::algorithms::{self, function, random};
use falx::operators::Plus;
use falx::prelude::*;
use falx_benches::{seconds, with_widest_vectors};
use rayon::prelude::*;

use crate::{Options, each_of, print_row, race};

const CHUNK: usize = 1 << 16;

pub fn run(queue: &Queue, options: &Options) -> Result<()> {
    for len in options.lengths(&[20, 24, 26]) {
        let (mut words, mut floats) = (Buffer::<u32>::zeroed(len), Buffer::<f32>::zeroed(len));
        random::uniform(queue, &mut words, 1)?;
        random::uniform(queue, &mut floats, 1)?;
        if options.has("reduce_u32") {
            reduce(queue, "reduce_u32", &words, |a, b| a == b)?;
        }
        if options.has("reduce_f32") {
            reduce(queue, "reduce_f32", &floats, |a, b| (a / b - 1.0).abs() < 1e-3)?;
        }
        if options.has("scan_u32") {
            scan(queue, &words)?;
        }
        if options.has("filter_u32") {
            filter(queue, &words)?;
        }
        if options.has("sort_u32") && len <= 1 << 24 {
            sort(queue, &words)?;
        }
    }
    Ok(())
}

/// The seconds for each of a few calls in a row. Untimed ones come first, since the caches take several calls to follow
/// a form that shares the elements among the cores in another way than the one before it.
fn repeated<T>(queue: &Queue, mut call: impl FnMut() -> falx::Result<T>) -> Result<f64> {
    const UNTIMED: usize = 12;
    const CALLS: usize = 6;
    let mut calls = |count| Ok((0..count).try_for_each(|_| black_box(call()).map(drop))?);
    calls(UNTIMED)?;
    each_of(queue, CALLS, || calls(CALLS))
}

fn in_rayon<T>(queue: &Queue, mut call: impl FnMut() -> T) -> Result<f64> {
    repeated(queue, || Ok(call()))
}

fn print_best(name: &str, len: usize, times: &[f64], forms: &[&str]) {
    let (time, form) = times[1..].iter().zip(forms).min_by(|a, b| a.0.total_cmp(b.0)).expect("there is a form");
    print_row(name, len, [times[0], *time], form);
}

/// With many sums at once, which rustc may put in vectors even if they are floats.
fn sum_in_lanes<T: falx::Number>(chunk: &[T]) -> T {
    with_widest_vectors(
        #[inline(always)]
        || {
            let ((rows, rest), mut sums) = (chunk.as_chunks::<64>(), [T::ZERO; 64]);
            for row in rows {
                for lane in 0..64 {
                    sums[lane] += row[lane];
                }
            }
            sums.iter().chain(rest).copied().sum()
        },
    )
}

/// The same from four parts of the chunk side by side, as Falx reads.
fn sum_in_streams<T: falx::Number>(chunk: &[T]) -> T {
    with_widest_vectors(
        #[inline(always)]
        || {
            let (rows, mut sums) = (chunk.as_chunks::<64>().0, [T::ZERO; 64]);
            let part = rows.len() / 4;
            for turn in 0..part {
                for row in [0, 1, 2, 3].map(|stream| &rows[stream * part + turn]) {
                    for lane in 0..64 {
                        sums[lane] += row[lane];
                    }
                }
            }
            sums.iter().chain(&chunk[4 * part * 64..]).copied().sum()
        },
    )
}

fn reduce<T: falx::Number>(queue: &Queue, name: &str, input: &Buffer<T>, agree: fn(T, T) -> bool) -> Result<()> {
    let (elements, mut result, mut sum) = (input.as_slice()?, Buffer::zeroed(1), T::ZERO);
    let times = race(&mut [
        &mut || repeated(queue, || algorithms::reduce(queue, input, &mut result, Plus)),
        &mut || in_rayon(queue, || elements.par_iter().copied().sum::<T>()),
        &mut || in_rayon(queue, || elements.par_chunks(CHUNK).map(sum_in_lanes).reduce(|| T::ZERO, Add::add)),
        &mut || in_rayon(queue, || sum = elements.par_chunks(CHUNK).map(sum_in_streams).reduce(|| T::ZERO, Add::add)),
    ])?;
    ensure!(agree(result.get(0)?, sum), "the results of {name} differ");
    print_best(
        name,
        input.len(),
        &times,
        &["`par_iter().sum()`", "`par_chunks`, in vectors", "`par_chunks`, four streams"],
    );
    Ok(())
}

fn scan_from(mut total: u32, input: &[u32], output: &mut [u32]) {
    for (element, sum) in input.iter().zip(output) {
        (*sum, total) = (total, total.wrapping_add(*element));
    }
}

/// Sums each chunk, scans the sums, and then scans each chunk.
fn scan_in_two_passes(start: u32, input: &[u32], output: &mut [u32]) {
    let sums: Vec<_> = input.par_chunks(CHUNK).map(sum_in_lanes).collect();
    let mut starts = vec![0; sums.len()];
    scan_from(start, &sums, &mut starts);
    let chunks = (starts, input.par_chunks(CHUNK), output.par_chunks_mut(CHUNK));
    chunks.into_par_iter().for_each(|(start, input, output)| scan_from(start, input, output));
}

fn scan(queue: &Queue, input: &Buffer<u32>) -> Result<()> {
    let (elements, mut ours, mut theirs) =
        (input.as_slice()?, Buffer::zeroed(input.len()), Buffer::zeroed(input.len()));
    let theirs = RefCell::new(theirs.as_mut_slice()?);
    // The block's input is still in the caches for its second pass.
    let block = 4 * CHUNK * rayon::current_num_threads();
    let in_blocks = |output: &mut [u32]| {
        let mut total = 0_u32;
        for (input, output) in elements.chunks(block).zip(output.chunks_mut(block)) {
            scan_in_two_passes(total, input, output);
            total = output[output.len() - 1].wrapping_add(input[input.len() - 1]);
        }
    };
    let times = race(&mut [
        &mut || repeated(queue, || algorithms::exclusive_scan(queue, input, &mut ours, Plus)),
        &mut || in_rayon(queue, || scan_from(0, elements, &mut theirs.borrow_mut())),
        &mut || in_rayon(queue, || scan_in_two_passes(0, elements, &mut theirs.borrow_mut())),
        &mut || in_rayon(queue, || in_blocks(&mut theirs.borrow_mut())),
    ])?;
    ensure!(ours.as_slice()? == *theirs.borrow(), "the scans differ");
    print_best("scan_u32", input.len(), &times, &["one thread", "two passes", "two passes over each block"]);
    Ok(())
}

/// Gives how many even elements it has copied to the front of `output`, with no branch on them.
fn keep_even(input: &[u32], output: &mut [u32]) -> usize {
    input.iter().fold(0, |count, &element| {
        if let Some(place) = output.get_mut(count) {
            *place = element;
        }
        count + usize::from(element.is_multiple_of(2))
    })
}

/// Counts in each chunk, and then copies each to its part of the output.
fn filter_in_two_passes(input: &[u32], mut output: &mut [u32]) -> usize {
    let count = |chunk: &[u32]| with_widest_vectors(|| chunk.iter().map(|element| !element & 1).sum::<u32>() as usize);
    let counts: Vec<_> = input.par_chunks(CHUNK).map(count).collect();
    let parts = Vec::from_iter(counts.iter().map(|&count| output.split_off_mut(..count).expect("all fit")));
    (input.par_chunks(CHUNK), parts).into_par_iter().map(|(chunk, part)| keep_even(chunk, part)).sum()
}

fn filter(queue: &Queue, input: &Buffer<u32>) -> Result<()> {
    let (elements, is_even) = (input.as_slice()?, function!(|x: u32| -> bool { x.is_multiple_of(2) }));
    let [mut ours, mut alone, mut theirs] = [(); 3].map(|()| Buffer::zeroed(input.len()));
    let (alone, theirs, mut count, mut kept) = (alone.as_mut_slice()?, theirs.as_mut_slice()?, Buffer::zeroed(1), 0);
    let times = race(&mut [
        &mut || repeated(queue, || algorithms::filter(queue, input, &mut ours, &mut count, is_even)),
        &mut || in_rayon(queue, || keep_even(elements, alone)),
        &mut || in_rayon(queue, || kept = filter_in_two_passes(elements, theirs)),
    ])?;
    ensure!(ours.as_slice()?[..count.get(0)?] == theirs[..kept], "the filters differ");
    print_best("filter_u32", input.len(), &times, &["one thread", "two passes"]);
    Ok(())
}

fn sort(queue: &Queue, input: &Buffer<u32>) -> Result<()> {
    let (elements, mut ours, mut theirs) =
        (input.as_slice()?, Buffer::zeroed(input.len()), Buffer::zeroed(input.len()));
    let times = race(&mut [
        &mut || {
            ours.copy_from_slice(elements)?;
            each_of(queue, 1, || Ok(algorithms::sort(queue, &mut ours).map(drop)?))
        },
        &mut || {
            theirs.copy_from_slice(elements)?;
            seconds(|| Ok(theirs.as_mut_slice().map(|it| it.par_sort_unstable())?))
        },
    ])?;
    ensure!(ours.as_slice()? == theirs.as_slice()?, "the sorts differ");
    print_best("sort_u32", input.len(), &times, &["`par_sort_unstable`"]);
    Ok(())
}
