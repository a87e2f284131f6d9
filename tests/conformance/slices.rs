//! Slices and arrays: indexing with every kind of range, and their methods.

use falx::prelude::*;

use crate::digest::items;
use crate::edges::random_words;
use crate::harness::{agrees, each_agrees, pairs, queue};

const VALUES: [i32; 6] = [3, -1, 4, 1, 4, 9];
const SORTED: [i32; 8] = [0, 1, 1, 1, 3, 3, 6, 7];

fn positions() -> Vec<(usize, usize)> {
    pairs((0..9).chain([usize::MAX]), (0..9).chain([usize::MAX]))
}

#[test]
fn indexing_panics_with_the_hosts_words() {
    each_agrees!(for (a, b): (usize, usize), in positions();
        VALUES[a], &VALUES[a..b], &VALUES[a..=b], &VALUES[a..], &VALUES[..b], &VALUES[..=b],
        VALUES[..][1..][a],
        (VALUES.get(a), VALUES.get(a..b), VALUES.get(a..=b), (VALUES.get(a..), VALUES.get(..=b))),
        { let mut rows = [[0u8; 3]; 4]; rows[a][b] = 7; rows[3][1..][0] += 1; rows },
    );
}

#[test]
fn methods_that_read() {
    each_agrees!(for (a, b): (usize, usize), in positions();
        { let s = &VALUES[..a.min(6)]; (s.len(), s.is_empty(), s.first(), s.last()) },
        { let s = &VALUES[..a.min(6)]; (s.split_first(), s.split_last(), s.split_at_checked(b)) },
        { let s = &VALUES[..a.min(6)]; (s.first_chunk::<2>().copied(), s.last_chunk::<3>().map(|it| it[0] + it.len() as i32)) },
        { let s = &VALUES[..a.min(6)]; (<[i32; 3]>::try_from(s).ok(), <&[i32; 2]>::try_from(s).ok()) },
        VALUES.split_at(a),
        [VALUES.contains(&(a as i32)), VALUES.starts_with(&[3, -1, a as i32]), VALUES[..a.min(6)].ends_with(&[1, 4])],
        (VALUES[..a.min(6)] == VALUES[..b.min(6)], VALUES.as_slice() == [3, -1, 4, 1, 4, a as i32], VALUES[a.min(6)..].is_sorted()),
        { let s = &SORTED[..b.min(8)]; (s.binary_search(&(a as i32)), s.partition_point(|x| *x < a as i32)) },
        (SORTED.binary_search_by(|x| x.cmp(&(a as i32))), SORTED.binary_search_by_key(&a, |x| *x as usize / 2)),
        (items(VALUES.windows(a)), VALUES.windows(a).len(), items(VALUES.windows(a).rev())),
        (items(VALUES.chunks(a)), VALUES.chunks(a).len(), items(VALUES.chunks(a).rev()), VALUES.chunks(a).nth(b)),
        (items(VALUES.chunks_exact(a)), items(VALUES.chunks_exact(a).rev()), VALUES.chunks_exact(a).remainder()),
        VALUES.map(|x| (x as usize == a, x)),
    );
}

#[test]
fn methods_that_write() {
    #[device]
    fn changed(change: impl FnOnce(&mut [i32])) -> [i32; 6] {
        let mut values = VALUES;
        change(values.as_mut_slice());
        values
    }
    each_agrees!(for (a, b): (usize, usize), in positions();
        changed(|s| s.swap(a, b)),
        changed(|s| s.copy_within(a.., b)), changed(|s| s.copy_within(1..=a, b)),
        changed(|s| s[..a.min(6)].reverse()),
        changed(|s| s.rotate_left(a)), changed(|s| s.rotate_right(a)),
        changed(|s| s[a.min(6)..].fill(7)),
        { let mut next = 0; changed(|s| s[a.min(6)..].fill_with(|| { next += 1; next })) },
        changed(|s| s[..a.min(6)].copy_from_slice(&SORTED[..b.min(8)])),
        changed(|s| { let (front, back) = s.split_at_mut(a); front.swap_with_slice(back) }),
        changed(|s| if let Some(part) = s.get_mut(a..b) { part.iter_mut().for_each(|x| *x *= 2) }),
        changed(|s| { *s.first_mut().unwrap() = 7; *s[..a.min(6)].last_mut().unwrap() += 1 }),
        changed(|s| if let Some((first, rest)) = s.split_first_mut() && let Some((last, _)) = rest.split_last_mut() { *first += *last }),
        changed(|s| if let Some(pair) = s[a.min(6)..].first_chunk_mut() { *pair = [7, 8] }),
        changed(|s| if let Some([x, y]) = s[..a.min(6)].last_chunk_mut() { (*x, *y) = (*y, *x) }),
        changed(|s| s.chunks_mut(a).for_each(|chunk| chunk[0] = chunk.len() as i32)),
        changed(|s| for chunk in s.chunks_exact_mut(a) { chunk.reverse() }),
    );
}

#[test]
fn sorts_order_as_the_host_does() {
    #[device]
    fn sorted<T>(mut values: [T; 12], sort: impl FnOnce(&mut [T])) -> [T; 12] {
        sort(&mut values);
        values
    }
    let words: Vec<_> = random_words(400).map(|word| word as u8).collect();
    each_agrees!(for values: [u8; 12], in words.array_windows().copied();
        sorted(values, |s| s.sort()),
        sorted(values, |s| s[3..].sort_unstable()),
        sorted(values, |s| s.sort_by_key(|x| x % 4)),
        sorted(values, |s| s.sort_unstable_by_key(|x| x % 4)),
        sorted(values.map(f32::from), |s| s.sort_by(|a, b| b.partial_cmp(a).unwrap())),
        sorted(values.map(f32::from), |s| s.sort_unstable_by(f32::total_cmp)),
    );

    #[device]
    fn long((mut values, length): ([u8; 100], usize)) -> [u8; 100] {
        values[..length].sort_unstable();
        values
    }
    agrees!(long, words.array_windows().copied().zip(0..=100));
}

#[test]
fn unchecked_access_reads_and_writes() {
    #[kernel]
    unsafe fn gather(i: usize, from: &[i32], indices: &[usize], to: &mut [i32]) {
        // SAFETY: the caller keeps the range and each pair of elements inside the buffers.
        unsafe {
            let at = *indices.get_unchecked(i);
            *to.get_unchecked_mut(i) = from.get_unchecked(at..at + 2).iter().sum();
        }
    }
    let (from, indices, mut to) = (Buffer::from(VALUES.to_vec()), Buffer::from(vec![4, 0, 2]), Buffer::zeroed(3));
    // SAFETY: there are three indices and results, and no index is the last of `VALUES`.
    queue().parallel_for(3, unsafe { gather(&from, &indices, &mut to) }).unwrap();
    assert_eq!(to.to_vec().unwrap(), [13, 2, 5]);
}
