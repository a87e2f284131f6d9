//! Faults that lowering once had.

// These are written to take the long way round.
#![allow(clippy::redundant_closure_call, clippy::blocks_in_conditions, unreachable_patterns)]

use falx::prelude::*;

use crate::harness::agrees;

#[test]
fn a_closure_that_is_called_once_changes_its_captures_in_a_loop() {
    #[device]
    fn once(work: impl FnOnce() -> u32) -> u32 {
        work()
    }
    #[device]
    fn run(n: u32) -> u32 {
        let mut total = 1;
        once(move || {
            for _ in 0..n {
                total *= 3;
            }
            total
        })
    }
    agrees!(run, 0..9);
}

#[test]
fn a_reference_from_a_closure_outlives_it() {
    #[device]
    fn run(n: u32) -> u32 {
        let pairs = [(n, 0u8), (n + 1, 0), (n + 2, 0)];
        let (mut previous, mut total) = (&0, 0);
        for pair in &pairs {
            let current = (|| &pair.0)();
            total = total * 10 + *previous;
            previous = current;
        }
        total
    }
    agrees!(run, 0..9);
}

#[test]
#[allow(clippy::manual_range_patterns, reason = "each alternative is tried on its own")]
fn a_guard_runs_for_each_alternative_that_matches() {
    #[device]
    fn run(n: u8) -> u32 {
        let mut tries = 0;
        match (n, Some(n % 2)) {
            (0..=5 | 3..=8, Some(0 | 0..=1) | None)
                if {
                    tries += 1;
                    n == 4
                } =>
            {
                100 + tries
            }
            _ => tries,
        }
    }
    agrees!(run, 0..12);
}

#[test]
fn constants_of_any_form_are_patterns() {
    const BYTES: [u8; 4] = [1, 2, 3, 2];
    const TAIL: &[u8] = &[3, 2];
    const PAIR: Option<(u8, bool)> = Some((3, true));
    #[device]
    fn run((start, end): (usize, usize)) -> u32 {
        let part = match &BYTES[start..end] {
            b"\x02\x03" => 1,
            TAIL => 2,
            b"" => 3,
            _ => 4,
        };
        part + if let PAIR = (start > 0).then_some((end as u8, start == 1)) { 10 } else { 0 }
    }
    agrees!(run, (0..5).flat_map(|start| (start..5).map(move |end| (start, end))));
}

#[test]
fn the_rest_of_an_array_stays_an_array() {
    #[device]
    fn run(n: u32) -> [u32; 4] {
        let mut values = [n, 1, 2, 3];
        let [_, tail @ ..] = &values;
        let [head @ .., _] = &values;
        let mut chosen = if n > 3 { Some(tail) } else { None };
        for _ in 0..n % 2 {
            chosen = Some(head);
        }
        let copy = chosen.map_or([9; 3], |three| *three);
        let [_, tail @ ..] = &mut values;
        *tail = copy;
        values
    }
    agrees!(run, 0..9);
}

#[test]
fn a_niche_is_as_wide_as_the_tag_that_has_it() {
    #[derive(Clone, Copy, Debug, DeviceType)]
    #[repr(u16)]
    enum Far {
        First(u8) = 700,
        Second = 3,
    }
    // Whichever neighbour of these `None` takes, its low byte is that of a variant.
    #[derive(Clone, Copy, Debug, DeviceType)]
    #[repr(u16)]
    enum Alike {
        Low = 0x110,
        Below = 0x20f,
        Above = 0x221,
        High = 0x320,
    }
    #[device]
    fn run((far, alike): (Option<Far>, Option<Option<Alike>>)) -> [u32; 2] {
        let far = match far {
            Some(Far::First(value)) => u32::from(value),
            Some(Far::Second) => 1,
            None => 2,
        };
        [far, alike.map_or(0, |alike| alike.map_or(1, |alike| alike as u32))]
    }
    let alike = [Alike::Low, Alike::Below, Alike::Above, Alike::High].map(Some);
    let alike = alike.into_iter().chain([None]).map(Some).chain([None]);
    agrees!(run, [Some(Far::First(9)), Some(Far::Second), None].into_iter().cycle().zip(alike));
}

#[test]
fn calls_share_the_room_for_their_arrays() {
    #[device]
    fn scatter(n: u32) -> u32 {
        let mut counts = [1; 4000];
        counts[n as usize % 4000] += n;
        counts[7] + counts[n as usize % 9]
    }
    #[device]
    fn run(n: u32) -> u32 {
        let (mut kept, mut promoted) = ([n; 40], &[0; 50]);
        for round in 0..3 {
            kept[round] += scatter(scatter(scatter(kept[round + 1])));
            kept[round + 1] += promoted[n as usize];
            if round == 0 {
                promoted = &[5; 50];
            }
            kept[3] += scatter(scatter(scatter(n)));
        }
        kept.iter().sum()
    }
    agrees!(run, 0..20);
}

#[test]
fn an_empty_array_says_nothing_of_its_elements() {
    #[device]
    fn run(n: u32) -> u32 {
        let (empty, other): ([&u32; 0], _) = ([], &n);
        let mut last = None;
        for element in &empty {
            last = Some(element);
        }
        if n > 2 {
            last = Some(&other);
        }
        last.map_or(0, |last| **last)
    }
    agrees!(run, 0..5);
}

#[test]
fn a_bad_range_is_placed_at_its_brackets() {
    const LINE: u32 = line!();
    #[kernel]
    fn head(i: usize, values: &[u32], out: &mut [u32]) {
        let part = &match i {
            0 => values,
            _ => &values[1..],
        }[..3];
        out[i] = part[0];
    }
    let (values, mut out) = (Buffer::from([1, 2]), Buffer::zeroed(1));
    let error =
        crate::harness::queue().parallel_for(1, head(&values, &mut out)).and_then(|event| event.wait()).unwrap_err();
    let location = error.location().unwrap();
    assert_eq!((location.line, location.column), (LINE + 6, 10));
}

#[test]
fn a_for_loop_on_a_gpu_has_a_copy_without_bounds_checks() {
    use falx_backends::{Generator, Stage, Target};

    #[kernel]
    #[allow(clippy::needless_range_loop, reason = "the index is the test")]
    fn total(i: usize, values: &[f32], n: usize, totals: &mut [f32]) {
        let mut sum = 0.0;
        for k in 0..n {
            sum += values[k];
        }
        totals[i] = sum;
    }

    let source = total(&Buffer::zeroed(0), 0, &mut Buffer::zeroed(0)).into_parts().0;
    let (kernel, target) = (source(Default::default()).unwrap().kernel, Target::Cuda { compute_capability: (9, 0) });
    let text = Generator::new(&target).text(&kernel, Stage::Widened).unwrap();
    let has_checks = |rest: &str| rest.split_once("continue").unwrap().0.contains("assert");
    assert_eq!(Vec::from_iter(text.split("= loop").skip(1).take(2).map(has_checks)), [false, true], "{text}");
}
