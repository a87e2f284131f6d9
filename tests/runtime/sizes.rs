//! Exactly the range runs, whatever its shape.

use falx::{ErrorKind, Result, prelude::*};
use libtest_mimic::Trial;

use crate::support::{assert_says, compiles, increment, trials};

pub fn trials() -> Vec<Trial> {
    let large = trials![if compiles() =>
        each_point_of_a_plane_runs_once,
        each_point_of_a_volume_runs_once,
        each_byte_past_two_gibibytes_runs_once,
    ];
    let small = trials![
        an_empty_range_runs_nothing_and_keeps_the_order,
        buffers_and_elements_can_be_empty,
        a_range_too_large_to_count_is_refused,
    ];
    large.into_iter().chain(small).collect()
}

#[kernel]
fn visit_plane([y, x]: [usize; 2], columns: usize, visits: &mut [u32]) {
    visits[y * columns + x] += 1;
}

#[kernel]
fn visit_volume([z, y, x]: [usize; 3], rows: usize, columns: usize, visits: &mut [u32]) {
    visits[(z * rows + y) * columns + x] += 1;
}

fn assert_all_ones(visits: &Buffer<u32>) -> Result<()> {
    assert_eq!(visits.as_slice()?.iter().position(|&count| count != 1), None);
    Ok(())
}

fn each_point_of_a_plane_runs_once() -> Result<()> {
    // The last has more groups of rows than one grid holds.
    for [rows, columns] in [[1, 1], [70_001, 1], [70_001, 3], [3, 70_001], [67, 129], [70_001 * 256, 1]] {
        let mut visits = Buffer::zeroed(rows * columns);
        Queue::new()?.parallel_for([rows, columns], visit_plane(columns, &mut visits))?;
        assert_all_ones(&visits)?;
    }
    Ok(())
}

fn each_point_of_a_volume_runs_once() -> Result<()> {
    for range in [[70_001, 2, 3], [2, 70_001, 3], [2, 3, 70_001], [5, 67, 131], [70_001, 129, 1], [70_001 * 64, 1, 1]] {
        let mut visits = Buffer::zeroed(range.iter().product());
        Queue::new()?.parallel_for(range, visit_volume(range[1], range[2], &mut visits))?;
        assert_all_ones(&visits)?;
    }
    Ok(())
}

fn each_byte_past_two_gibibytes_runs_once() -> Result<()> {
    #[kernel]
    fn visit(i: usize, visits: &mut [u8]) {
        visits[i] += 1;
    }
    let mut visits = Buffer::zeroed((1 << 31) + 9);
    Queue::new()?.parallel_for(visits.len(), visit(&mut visits))?;
    let ones = vec![1; 1 << 20];
    assert!(visits.as_slice()?.chunks(ones.len()).all(|chunk| chunk == &ones[..chunk.len()]));
    Ok(())
}

fn an_empty_range_runs_nothing_and_keeps_the_order() -> Result<()> {
    let (queue, mut visits) = (Queue::new()?, Buffer::zeroed(4));
    queue.parallel_for(4, increment(&mut visits))?;
    queue.parallel_for(0, increment(&mut visits))?.wait()?;
    for range in [[0, 2], [2, 0], [usize::MAX, 0]] {
        queue.parallel_for(range, visit_plane(2, &mut visits))?;
    }
    for range in [[0, 2, 2], [2, 0, 2], [2, 2, 0]] {
        queue.parallel_for(range, visit_volume(2, 2, &mut visits))?;
    }
    queue.parallel_for(2, increment(&mut visits))?;
    assert_eq!(visits.to_vec()?, [2, 2, 1, 1]);
    Ok(())
}

fn buffers_and_elements_can_be_empty() -> Result<()> {
    #[kernel]
    fn lengths(_i: usize, empty: &[f64], hollow: &mut [[u8; 0]], _nothing: [u64; 0], out: &mut [usize]) {
        out[0] = empty.len();
        out[1] = hollow.len();
    }
    let (queue, mut hollow, mut out) = (Queue::new()?, Buffer::zeroed(7), Buffer::from([9, 9]));
    for empty in [Buffer::zeroed(0), Buffer::from(Vec::new())] {
        hollow.fill([]);
        queue.parallel_for(1, lengths(&empty, &mut hollow, [], &mut out))?;
        assert_eq!((empty.to_vec()?.len(), hollow.to_vec()?.len(), out.to_vec()?), (0, 7, vec![0, 7]));
    }
    let mut empty = Buffer::zeroed(0);
    queue.parallel_for(1, increment(&mut empty))?;
    assert_says(empty.to_vec().unwrap_err(), &["the len is 0 but the index is 0"]);
    Ok(())
}

fn a_range_too_large_to_count_is_refused() -> Result<()> {
    let error = Queue::new()?.parallel_for([1 << 32, 1 << 32], visit_plane(1, &mut Buffer::zeroed(1))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_says(error, &["visit_plane", "[4294967296, 4294967296]"]);
    Ok(())
}
