//! `Option`, `Result`, `Ordering`, `bool` and the free functions of `core`.

// Each method is called for its own sake, where a shorter one would do.
#![allow(clippy::unnecessary_lazy_evaluations, clippy::bind_instead_of_map, clippy::mem_replace_with_default)]

use std::{cmp, mem};

use falx::prelude::*;

use crate::digest::items;
use crate::harness::{each_agrees, pairs};

#[test]
fn methods_of_option() {
    let values = [None, Some(0), Some(3), Some(4)];
    each_agrees!(for (a, b): (Option<u8>, Option<u8>), in pairs(values, values);
        [a.is_some(), a.is_none(), a.is_some_and(|x| x > 0), a.is_none_or(|x| x > 0)],
        a.unwrap(), a.expect("a value is needed"),
        [a.unwrap_or(9), a.unwrap_or_else(|| 8), a.unwrap_or_default(), a.map_or(7, |x| x * 2), a.map_or_else(|| 6, |x| x + 1)],
        // SAFETY: `or` leaves a value.
        unsafe { a.or(Some(1)).unwrap_unchecked() },
        (a.map(f32::from), b.and(Some(a)).flatten(), a.zip(b), a.filter(|x| x % 2 == 1)),
        [a.and(b), a.and_then(|x| x.checked_sub(1)), a.or(b), a.or_else(|| b), a.xor(b)],
        (a.ok_or(1.5f32), a.ok_or_else(|| b), a.as_ref().copied(), a.as_ref().cloned()),
        { let mut a = a; if let Some(x) = a.as_mut() { *x += 1; } (a.replace(5), a.take(), a) },
        { let mut a = a; (a.take_if(|x| *x > 3), a) },
        { let (mut a, mut b) = (a, b); *a.get_or_insert(5) += 1; *b.get_or_insert_with(|| 6) += 1; (a, b) },
        { let mut a = a; *a.insert(2) += 1; a },
        (items(a.into_iter().chain(b)), items(a.iter().rev())),
        ([a == b, a != b, a < b, a >= b], a.cmp(&b), a.max(b), a.min(b)),
    );
}

#[test]
fn methods_of_result() {
    let values = [Ok(0), Ok(3), Err(-1), Err(2)];
    each_agrees!(for (a, b): (Result<u8, i64>, Result<u8, i64>), in pairs(values, values);
        [a.is_ok(), a.is_err(), a.is_ok_and(|x| x > 0), a.is_err_and(|e| e > 0), a == b],
        (a.ok(), a.err(), a.as_ref()),
        (a < b, a.cmp(&b), a.cmp(&b) > b.cmp(&a), a.cmp(&b).max(b.cmp(&a))),
        if a.is_ok() { (a.unwrap(), a.expect("it was checked"), 0) } else { (0, 0, a.unwrap_err()) },
        [a.unwrap_or(9), a.unwrap_or_default(), a.unwrap_or_else(|e| e as u8), a.map_or(7, |x| x + 1)],
        (a.map(|x| x > 0), a.map_err(i64::abs), a.map_or_else(|e| e, i64::from)),
        [a.and(b), a.and_then(|x| Ok(x + 1)), a.or(b), a.or_else(|e| Err(e * 2))],
    );
}

#[test]
fn the_question_mark_returns_and_converts() {
    #[derive(DeviceType)]
    enum Failure {
        Odd(u32),
        Code(i8),
    }
    #[device]
    impl From<i8> for Failure {
        fn from(code: i8) -> Self {
            Self::Code(code)
        }
    }
    #[device]
    fn halve(n: u32) -> Result<u32, Failure> {
        let positive = n.checked_sub(1).ok_or(-1i8)? + 1;
        if positive % 2 == 0 { Ok(positive / 2) } else { Err(Failure::Odd(n)) }
    }
    #[device]
    fn quarter(n: u32) -> Result<u32, Failure> {
        halve(halve(n)?)
    }
    each_agrees!(for n: u32, in 0..9;
        match quarter(n) { Ok(n) => i64::from(n), Err(Failure::Odd(n)) => i64::from(n) << 8, Err(Failure::Code(code)) => code.into() },
        { let lookup = |n: u32| Some([1, 2, 3].get(n as usize)? + 12u32.checked_div(n)?); (lookup(n), lookup(n + 1)) },
    );
}

#[test]
fn comparisons_and_free_functions() {
    each_agrees!(for (a, b): (i32, i32), in pairs(-1..2, -1..2);
        { let it = a.cmp(&b); [it.is_eq(), it.is_ne(), it.is_lt(), it.is_le(), it.is_gt(), it.is_ge(), it == cmp::Ordering::Less] },
        [a.cmp(&b).reverse(), a.cmp(&0).then(b.cmp(&0)), a.cmp(&0).then_with(|| 0.cmp(&b))],
        ((a < b).then_some(a), (a > 0).then(|| 10 / a), (a < b) ^ (a > 0) | (b > 0) & !a.is_positive(), (a < b).cmp(&(a > b))),
        ((a, b) < (b, a), (a, 1.5) == (b, 1.5), (a, b, 0).cmp(&(b, a, 1)), (a, f32::NAN).partial_cmp(&(b, 0.0))),
        ([a, b] == [b, a], [a, b] <= [b, a], [a, b][..1].cmp(&[b, a][..]), [[a], [b]].max([[b], [a]])),
        (cmp::min(a, b), std::cmp::max((a, 1), (b, 0)), (a, b).clamp((0, 0), (0, 1))),
        { let (mut x, mut y) = ([a, 1], [b, 2]); mem::swap(&mut x, &mut y); (mem::take(&mut x[0]), mem::replace(&mut y, x), y) },
        (size_of::<(u8, u32)>(), mem::align_of::<u128>(), <(u8, f32, [i16; 2])>::default()),
        std::array::from_fn::<_, 5, _>(|index| a * index as i32 + b),
    );
}
