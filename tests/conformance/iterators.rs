//! `core`'s iterators, and the user's own.

use std::iter;

use falx::prelude::*;

use crate::digest::{folded, items};
use crate::edges::integers;
use crate::harness::{each_agrees, pairs};

const VALUES: [i32; 8] = [3, -1, 4, 1, -5, 9, 2, 9];

/// Each start of `VALUES`, with each small count.
fn lengths_and_counts() -> Vec<(usize, usize)> {
    pairs(0..=8, 0..=9)
}

macro_rules! ranges {
    ($($name:ident $ty:ident)*) => {$(
        #[test]
        fn $name() {
            let counts = [1, 2, 3, 255, 256, 1 << 32, usize::MAX];
            each_agrees!(for ((a, b), n): (($ty, $ty), usize), in pairs(pairs(integers!($ty), integers!($ty)), counts);
                [items((a..b).take(4)), items((a..=b).take(4)), items((a..b).rev().take(4)), items((a..=b).rev().take(4))],
                [items((a..b).step_by(n).take(4)), items((a..=b).step_by(n).take(4))],
                [items((a..b).rev().step_by(n).take(4)), items((a..=b).rev().step_by(n).take(4))],
                { let mut it = a..b; [it.nth(n), it.nth_back(n), it.next(), it.next_back()] },
                { let mut it = a..=b; ([it.nth(n), it.nth_back(n), it.next(), it.next_back()], it.is_empty()) },
                ([(a..b).contains(&7), (a..=b).contains(&7), (a..b).is_empty()], *(a..=b).start(), *(a..=b).end()),
                items((a / 2..).take(3)), items((a..).step_by(n).take(2)),
                items((a..b).skip(n).take(3)),
            );
        }
    )*};
}
ranges!(ranges_of_u8 u8 ranges_of_i8 i8 ranges_of_i32 i32 ranges_of_usize usize ranges_of_i128 i128);

#[test]
fn ranges_of_characters_skip_surrogates() {
    let ends = ['a', 'c', '\u{d7fe}', '\u{d7ff}', '\u{e001}', '\u{10fffe}', char::MAX];
    each_agrees!(for (a, b): (char, char), in pairs(ends, ends); items((a..b).take(5)), items((a..=b).take(5)));
}

#[test]
fn adapters_forwards() {
    each_agrees!(for (length, n): (usize, usize), in lengths_and_counts();
        items(VALUES[..length].iter().copied().map(|x| x * 2).enumerate().skip(n)),
        items(VALUES[..length].iter().cloned().step_by(n)),
        { let mut it = VALUES.iter(); it.nth(length); items(it.skip(usize::MAX - n)) },
        items(VALUES[..length].iter().step_by(n + 1).skip(1).take(n)),
        items(VALUES[..length].iter().filter(|x| **x > n as i32)),
        items(VALUES[..length].iter().filter_map(|&x| n.checked_sub(x as usize))),
        (items(VALUES[..length].iter().zip(0..n)), items(iter::zip(1.., &VALUES[..length]))),
        items((0..length).chain(n..7)),
        (items((0..length).flat_map(|x| x..n)), items(VALUES[..length].chunks(n + 1).flatten())),
        items([Some(n), None, Some(length)].into_iter().flatten()),
        (items(VALUES.into_iter().take_while(|x| *x != n as i32)), items(VALUES.into_iter().skip_while(|x| *x != n as i32))),
        items(VALUES.iter().map_while(|&x| length.checked_sub(x.unsigned_abs() as usize))),
        items(VALUES[..length].iter().scan(0, |sum, x| { *sum += x; (*sum != n as i32).then_some(*sum) })),
        items(VALUES[..length].iter().cycle().take(2 * n)),
        { let mut seen = 0; ((0..length).inspect(|x| seen += x).take(n).count(), seen) },
        { let mut it = (0..length).map_while(|x| (x != n).then_some(x)).fuse(); (items(it.by_ref()), it.next()) },
        { let mut it = (0..length).peekable(); (it.peek().copied(), it.next_if(|x| *x < n), it.peek().copied(), items(it)) },
        { let mut it = VALUES.iter().map(|x| x + 1).skip(n); (it.next(), items(it.clone()), items(it)) },
        { let range = n..length; (items(range.clone()), range.len()) },
    );
}

#[test]
fn adapters_fold_from_where_they_stand() {
    each_agrees!(for (length, n): (usize, usize), in lengths_and_counts();
        folded(VALUES[..length].iter().cloned().filter(|x| *x > n as i32).map(|x| x * 2).enumerate()),
        folded(VALUES[..length].iter().copied().enumerate().skip(n).filter_map(|(at, x)| at.checked_sub(x as usize))),
        { let mut it = (0..length).chain(n..7).enumerate(); (it.nth(n), folded(it)) },
        { let mut it = (0..length).flat_map(|x| x..n); (it.next(), folded(it)) },
        { let mut it = VALUES[..length].chunks(n + 1).flatten(); (it.next(), folded(it)) },
        { let mut it = 0..length; (folded(it.by_ref().skip(n).take(0)), it.next()) },
        { let mut it = (250..250 + length.min(5) as u8).step_by(n + 1); (it.next(), it.len(), it.next_back(), folded(it)) },
    );
}

#[test]
fn adapters_backwards_and_their_lengths() {
    each_agrees!(for (length, n): (usize, usize), in lengths_and_counts();
        items(VALUES[..length].iter().copied().map(|x| x * 2).enumerate().rev()),
        items(VALUES[..length].iter().rev().enumerate().skip(n).rev()),
        (items((0..length).take(n).rev()), items((0..length).step_by(n + 1).rev())),
        items(VALUES[..length].iter().zip(0..n).rev()),
        (items((0..length).chain(n..7).rev()), items((0..length).filter(|x| x % 3 != n).rev())),
        items((0..length).filter_map(|x| x.checked_sub(n)).rev()),
        { let mut it = VALUES.into_iter(); (it.nth(n), it.nth_back(length), it.len(), items(it)) },
        [(0..length).skip(n).len(), (0..length).take(n).len(), (0..length).step_by(n + 1).len(), (0..length).zip(0..n).len()],
        [(n as u8..=length as u8).len(), (0..length).rev().enumerate().len()],
    );
}

#[test]
fn consumers() {
    each_agrees!(for (length, n): (usize, usize), in lengths_and_counts();
        { let s = &VALUES[..length]; (s.iter().sum::<i32>(), s.iter().copied().product::<i32>(), s.iter().last()) },
        { let s = &VALUES[..length]; (s.iter().fold(1, |a, x| a * 3 - x), s.iter().rfold(1, |a, x| a * 3 - x), s.iter().copied().reduce(|a, x| a * 3 - x)) },
        { let mut it = VALUES[..length].iter(); (it.any(|x| *x == n as i32), it.all(|x| *x > 0), it.len()) },
        { let mut it = VALUES[..length].iter(); (it.position(|x| *x > n as i32), it.rposition(|x| *x < n as i32), it.len()) },
        { let mut it = 0..length; (it.find(|x| x * 2 > n), it.rfind(|x| x % 2 == 0), it.find_map(|x| x.checked_sub(n))) },
        { let s = &VALUES[..length]; (s.iter().min(), s.iter().max(), s.iter().filter(|x| **x > 2).count()) },
        ((0..length).max_by_key(|&at| VALUES[at]), (0..length).min_by_key(|&at| VALUES[at].abs())),
        ((0..length).max_by(|a, b| (a % 3).cmp(&(b % 3))), (0..length).min_by(|a, b| (a % 3).cmp(&(b % 3)))),
        VALUES[..length].iter().try_fold(n, |total, &x| total.checked_add_signed(x as isize)),
        (0..length).try_for_each(|x| if x == n { Err(x) } else { Ok(()) }),
    );
}

#[test]
fn generators() {
    each_agrees!(for n: usize, in 0..6;
        items(iter::once(9).chain(0..n).chain(iter::empty())),
        items(iter::once(n).rev()),
        items(iter::repeat(n).zip(0..n).chain(iter::repeat_n((7, 7), n))),
        { let mut x = 1; items(iter::repeat_with(|| { x *= 3; x }).take(n)) },
        items(iter::successors(Some(n), |x| x.checked_sub(2))),
    );
}

#[test]
fn closures_run_in_the_hosts_order() {
    each_agrees!(for (length, n): (usize, usize), in lengths_and_counts();
        { let mut log = 0; (items((0..length).map(|x| { log = log * 9 + x; x + 1 }).step_by(n + 1)), log) },
        { let mut log = 0; (items((0..length).map(|x| { log = log * 9 + x; x + 1 }).skip(n).take(2)), log) },
        { let mut log = 0; (items((0..length).map(|x| { log = log * 9 + x; x + 1 }).take(n).rev()), log) },
    );
}

#[test]
fn a_users_iterator_has_every_adapter() {
    #[derive(DeviceType)]
    struct Collatz(u32);
    #[device]
    impl Iterator for Collatz {
        type Item = u32;

        fn next(&mut self) -> Option<u32> {
            self.0 = match self.0 {
                0 | 1 => return None,
                odd if odd % 2 == 1 => 3 * odd + 1,
                even => even / 2,
            };
            Some(self.0)
        }
    }
    #[derive(DeviceType)]
    struct Row([u32; 3]);
    #[device]
    impl<'a> IntoIterator for &'a Row {
        type Item = &'a u32;
        type IntoIter = std::slice::Iter<'a, u32>;

        fn into_iter(self) -> Self::IntoIter {
            self.0.iter()
        }
    }
    #[device]
    fn odd_steps(start: u32) -> impl Iterator<Item = u32> {
        Collatz(start).filter(move |n| n % 2 == 1 && *n != start)
    }
    #[device]
    fn total<'a>(values: impl IntoIterator<Item = &'a u32>) -> u32 {
        let mut total = 0;
        for value in values {
            total += value;
        }
        total
    }
    each_agrees!(for n: u32, in 0..100;
        (Collatz(n).count(), Collatz(n).max(), items(odd_steps(n).step_by(2).enumerate())),
        (total(&Row([n, 1, 2])), total(&[n, n]), total(Some(&n))),
    );
}

#[test]
fn a_loop_over_a_filter_takes_each_item_once() {
    each_agrees!(for (length, n): (usize, usize), in lengths_and_counts();
        {
            let (mut source, mut calls, mut sum) = (VALUES[..length].iter(), 0, 0);
            for (index, x) in source.by_ref().filter(|x| **x > 1).inspect(|_| calls += 1).enumerate().take(n) {
                if index == 1 {
                    continue;
                }
                sum += index as i32 * x;
            }
            (sum, calls, items(source))
        },
        {
            let mut kept = VALUES[..length].iter().filter_map(|&x| (x > 1).then_some(x * 2)).take(n);
            (kept.position(|x| x == 8), kept.find(|x| *x < 10), items(kept))
        },
        items((0..length).filter(|x| x % 2 == 0).skip(1).map(|x| x + n).filter(|x| x % 3 > 0).skip(1).map(|x| x + 1)
            .filter(|x| *x > 0).skip(n / 8).map(|x| x + 1).filter(|x| *x > 0).skip(n / 9)),
    );
}

#[test]
fn a_loop_that_counts_its_rounds_gives_the_same_items() {
    each_agrees!(for (length, n): (usize, usize), in lengths_and_counts();
        items(u64::MAX - n as u64..=u64::MAX), items(i8::MIN + 1..=i8::MIN + n as i8), items((0..=u64::MAX).take(n)),
        { let mut range = n..=length; (range.next(), range.next_back(), items(range)) },
        items(VALUES[..length].iter().skip(2).enumerate().zip(-3..=n as i32).take(4)),
        items(VALUES.iter().map(|x| x + 1).skip(length).take(n)),
        {
            let (mut calls, mut sum) = (0, 0);
            for (index, x) in VALUES[..length].iter().inspect(|_| calls += 1).take(n).enumerate() {
                match x {
                    ..0 => continue,
                    9 => break,
                    _ => sum += index as i32 * x,
                }
            }
            (sum, calls)
        },
    );
}
