//! Parts of buffers, write-only arguments, and borrowed memory.

use std::{mem, panic, thread};

use falx::{ErrorKind, Result, prelude::*};
use libtest_mimic::Trial;
use ndarray::{Array2, s};

use crate::support::{add_into, assert_says, compiles, increment, trials};

pub fn trials() -> Vec<Trial> {
    let anywhere = trials![
        a_part_of_a_part_changes_only_its_elements,
        overlapping_reads_and_disjoint_halves_work,
        a_host_overwrite_of_one_half_keeps_the_other,
        halves_go_to_two_threads_and_two_devices,
        a_part_has_its_own_bounds_and_its_own_failure,
        a_range_outside_the_buffer_is_refused,
        one_element_can_be_read,
        a_write_only_argument_shows_no_old_data,
        a_write_only_argument_ends_a_failure,
        parts_go_into_lambdas_views_atomics_and_reductions,
        kernels_work_on_borrowed_slices,
        a_scope_ends_its_work_however_it_is_left,
        kernels_work_on_ndarray_views_of_any_layout,
    ];
    anywhere.into_iter().chain(trials![if compiles() => large_unaligned_parts_give_right_results]).collect()
}

#[kernel]
fn add_hundred(i: usize, data: &mut [u32]) {
    data[i] += 100;
}

#[kernel]
fn write_evens(i: usize, out: &mut [u32]) {
    out[2 * i] = 7;
}

fn a_part_of_a_part_changes_only_its_elements() -> Result<()> {
    let mut buffer = Buffer::from_iter(0..20);
    Queue::new()?.parallel_for(5, add_hundred(&mut buffer.slice_mut(8..16)?.slice_mut(3..8)?))?;
    assert_eq!(buffer.slice(10..=11)?.as_slice()?, [10, 111]);
    assert!(buffer.to_vec()?.into_iter().eq((0..20).map(|it| if (11..=15).contains(&it) { it + 100 } else { it })));
    Ok(())
}

/// tests/errors has the overlaps that are refused.
fn overlapping_reads_and_disjoint_halves_work() -> Result<()> {
    #[kernel]
    fn add(i: usize, a: &[u32], b: &[u32], sum: &mut [u32]) {
        sum[i] = a[i] + b[i];
    }
    let mut buffer = Buffer::from([1, 2, 4, 8, 0, 0, 0]);
    let (inputs, mut output) = buffer.split_at_mut(4)?;
    Queue::new()?.parallel_for(3, add(&inputs.slice(..3)?, &inputs.slice(1..)?, &mut output))?;
    assert_eq!(buffer.to_vec()?, [1, 2, 4, 8, 3, 6, 12]);
    Ok(())
}

fn a_host_overwrite_of_one_half_keeps_the_other() -> Result<()> {
    let queue = Queue::new()?;
    for way in 0..3 {
        let mut buffer = Buffer::zeroed(4);
        queue.parallel_for(4, increment(&mut buffer))?;
        let mut half = buffer.slice_mut(2..)?;
        match way {
            0 => half.fill(2),
            1 => half.copy_from_slice(&[2, 2])?,
            _ => half.as_mut_slice()?.fill(2),
        }
        queue.parallel_for(2, increment(&mut half))?;
        assert_eq!(buffer.to_vec()?, [1, 1, 3, 3]);
    }
    Ok(())
}

fn halves_go_to_two_threads_and_two_devices() -> Result<()> {
    let (queues, mut buffer) = ([Queue::new()?, Queue::on(Device::cpu()?)], Buffer::zeroed(1001));
    for middle in [333, 500, 1, 1001] {
        let (left, right) = buffer.split_at_mut(middle)?;
        thread::scope(|scope| {
            for (mut half, queue) in [left, right].into_iter().zip(&queues) {
                scope.spawn(move || {
                    (0..5).for_each(|_| _ = queue.parallel_for(half.len(), increment(&mut half)).unwrap())
                });
            }
        });
    }
    assert_eq!(buffer.to_vec()?, [20; 1001]);
    Ok(())
}

fn a_part_has_its_own_bounds_and_its_own_failure() -> Result<()> {
    let (queue, mut buffer) = (Queue::new()?, Buffer::from([1; 6]));
    queue.parallel_for(3, increment(&mut buffer.slice_mut(2..4)?))?;
    queue.parallel_for(2, increment(&mut buffer.slice_mut(4..)?))?;
    assert_eq!([buffer.slice(..2)?.to_vec()?, buffer.slice(4..)?.to_vec()?], [[1, 1], [2, 2]]);
    assert_says(buffer.to_vec().unwrap_err(), &["the len is 2 but the index is 2"]);
    buffer.slice_mut(2..3)?.fill(8);
    assert!(buffer.get(2)? == 8 && buffer.get(3).is_err());
    buffer.slice_mut(3..4)?.copy_from_slice(&[9])?;
    assert_eq!(buffer.to_vec()?, [1, 1, 8, 9, 2, 2]);
    Ok(())
}

fn a_range_outside_the_buffer_is_refused() -> Result<()> {
    let mut buffer = Buffer::<u32>::zeroed(5);
    assert_eq!(buffer.slice(2..6).unwrap_err().to_string(), "the range 2..6 is not within a buffer of 5 elements");
    assert_eq!(buffer.slice_mut(1..4)?.slice(..=usize::MAX).unwrap_err().kind(), ErrorKind::Invalid);
    assert!(buffer.slice(6..).is_err() && buffer.split_at_mut(6).is_err() && buffer.slice(5..)?.to_vec()?.is_empty());
    assert_says(buffer.copy_to_slice(&mut [0; 4]).unwrap_err(), &["cannot copy 5 elements into a slice of 4"]);
    Ok(())
}

fn one_element_can_be_read() -> Result<()> {
    let mut buffer = Buffer::from_iter(0..1000);
    Queue::new()?.parallel_for(1000, increment(&mut buffer))?;
    assert_eq!((buffer.get(999)?, buffer.slice(10..)?.get(5)?), (1000, 16));
    assert_says(buffer.get(1000).unwrap_err(), &["the len is 1000 but the index is 1000"]);
    Ok(())
}

/// Neither the buffer's own old elements, nor those of the buffer that had its memory before.
fn a_write_only_argument_shows_no_old_data() -> Result<()> {
    let queue = Queue::new()?;
    for is_on_the_device in [false, true] {
        queue.parallel_for(6, add_hundred(&mut Buffer::zeroed(6)))?.wait()?;
        let mut buffer = Buffer::from([5; 6]);
        if is_on_the_device {
            queue.parallel_for(6, increment(&mut buffer))?;
        }
        queue.parallel_for(2, write_evens(&mut buffer.slice_mut(1..)?.write_only()))?;
        assert_eq!(buffer.to_vec()?, [5 + u32::from(is_on_the_device), 7, 0, 7, 0, 0]);
    }
    Ok(())
}

fn a_write_only_argument_ends_a_failure() -> Result<()> {
    let (queue, mut buffer) = (Queue::new()?, Buffer::zeroed(2));
    let failed = queue.parallel_for(3, increment(&mut buffer))?;
    queue.parallel_for(1, write_evens(&mut buffer.write_only()))?.wait()?;
    assert!(buffer.to_vec()? == [7, 0] && failed.wait().is_err());
    Ok(())
}

fn parts_go_into_lambdas_views_atomics_and_reductions() -> Result<()> {
    #[kernel]
    fn total(
        [y, x]: [usize; 2],
        grid: View<u32, 2>,
        count: &[AtomicU32],
        sum: &mut Reducer<u32, falx::operators::Plus>,
    ) {
        count[0].fetch_add(1, Ordering::Relaxed);
        *sum += grid[[y, x]];
    }
    let (queue, mut buffer) = (Queue::new()?, Buffer::from_iter(0..9_u32));
    let (grid, mut rest) = buffer.split_at_mut(6)?;
    let (mut count, mut rest) = rest.split_at_mut(1)?;
    let (mut sum, mut last) = rest.split_at_mut(1)?;
    queue.parallel_for([2, 3], total(View::of(&grid, [2, 3])?, &mut count.write_only(), &mut sum))?;
    queue.parallel_for(1, lambda!(|i: usize| last[i] += sum[i]))?;
    assert_eq!(buffer.to_vec()?[6..], [6, 15, 23]);
    Ok(())
}

/// The range more than fills a GPU, so that aligned buffers would get wide accesses.
fn large_unaligned_parts_give_right_results() -> Result<()> {
    #[kernel]
    fn add_bytes(i: usize, source: &[u8], target: &mut [u8]) {
        target[i] = target[i].wrapping_add(source[i]);
    }
    const LEN: usize = 1 << 20;
    let (queue, bytes) = (Queue::new()?, Vec::from_iter((0..2 * LEN + 64).map(|i| (i % 251) as u8)));
    let (mut buffer, mut expected) = (Buffer::from(bytes.clone()), bytes);
    for (from, to, len) in [(0, 0, LEN), (1, 0, LEN), (0, 7, LEN), (16, 16, LEN - 5), (3, 13, LEN + 1)] {
        let (sources, mut targets) = buffer.split_at_mut(LEN + 32)?;
        queue.parallel_for(len, add_bytes(&sources.slice(from..from + len)?, &mut targets.slice_mut(to..to + len)?))?;
        let (sources, targets) = expected.split_at_mut(LEN + 32);
        (0..len).for_each(|i| targets[to + i] = targets[to + i].wrapping_add(sources[from + i]));
    }
    assert!(buffer.to_vec()? == expected);
    Ok(())
}

fn kernels_work_on_borrowed_slices() -> Result<()> {
    let (queue, source, mut target) = (Queue::new()?, [1, 2, 3], [10, 20, 30, 40]);
    let start = target.as_ptr();
    falx::scope(|scope| {
        let mut borrowed = scope.borrow_mut(&mut target);
        queue.parallel_for(3, add_into(&scope.borrow(&source), &mut borrowed))?;
        assert_eq!(borrowed.as_slice()?.as_ptr(), start);
        queue.parallel_for(4, increment(&mut borrowed)).map(drop)
    })?;
    assert_eq!(target, [12, 23, 34, 41]);

    let overrun = falx::scope(|scope| queue.parallel_for(5, increment(&mut scope.borrow_mut(&mut target))));
    assert_says(overrun.unwrap_err(), &["the len is 4"]);
    Ok(())
}

fn a_scope_ends_its_work_however_it_is_left() -> Result<()> {
    let queue = Queue::new()?;
    for unwinds in [false, true] {
        let (mut data, (open, gate)) = ([1, 2], std::sync::mpsc::channel::<()>());
        let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| {
            falx::scope(|scope| {
                let (mut borrowed, _open_when_the_body_ends) = (scope.borrow_mut(&mut data), open);
                queue.host_task(&mut borrowed, move |data| {
                    data[0] = if gate.recv().is_err() { 10 } else { 0 };
                    Ok(())
                })?;
                mem::forget(queue.parallel_for(2, increment(&mut borrowed))?);
                if unwinds { panic::resume_unwind(Box::new(())) } else { Ok(()) }
            })
        }));
        assert_eq!((outcome.is_err(), data), (unwinds, [11, 3]));
    }
    Ok(())
}

fn kernels_work_on_ndarray_views_of_any_layout() -> Result<()> {
    #[kernel]
    fn add_grid([y, x]: [usize; 2], source: View<u32, 2>, mut target: ViewMut<u32, 2>) {
        target[[y, x]] += source[[y, x]];
    }
    let (queue, source) = (Queue::new()?, Array2::from_shape_fn((3, 3), |(y, x)| (10 * y + x) as u32));
    for (source, part) in [(source.view(), s![0..3;1, ..]), (source.t(), s![0..6;-2, ..])] {
        let (mut target, mut expected) = (Array2::ones((6, 3)), Array2::ones((6, 3)));
        expected.slice_mut(part).zip_mut_with(&source, |sum, addend| *sum += addend);
        falx::scope(|scope| {
            let (source, mut target) = (scope.borrow_array(source), scope.borrow_array_mut(target.slice_mut(part)));
            queue.parallel_for([3, 3], add_grid(View::of(&source, [3, 3])?, ViewMut::of(&mut target, [3, 3])?))
        })?;
        assert_eq!(target, expected);
    }
    Ok(())
}
