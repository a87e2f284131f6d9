//! Panics and prints.

use std::process::Command;

use falx::ErrorKind;
use falx::prelude::*;

use crate::harness::{each_agrees, queue};

#[derive(Clone, Copy, Debug, DeviceType)]
#[allow(dead_code, reason = "the fields are only formatted")]
enum Reading {
    Missing,
    Taken { value: f32, flags: [bool; 2] },
}

#[test]
fn every_panicking_macro_has_the_hosts_message() {
    const WIDTH: usize = 6;
    each_agrees!(for n: i32, in -1..4;
        if n > 0 { panic!() },
        if n > 0 { panic!("plain {{text}}") },
        if n > 0 { panic!("{n} {0:#06x} {1:>WIDTH$.2} {name:?}", n + 9, 1.0 / n as f64, name = (n > 1, 'é', u128::MAX)) },
        if n > 0 { let digits = n as usize; panic!("{:.digits$} {}", 0.125f32, if n > 1 { "many" } else { "one" }) },
        if n > 0 { panic!("{:?}", [Reading::Missing, Reading::Taken { value: n as f32, flags: [true, n > 1] }]) },
        match n { 3 => 0u8, 0 => unreachable!(), 1 => unreachable!("at {n}"), 2 => todo!(), _ => unimplemented!("for {}", n) },
        assert!(n > 0), assert!(n > 0, "{n} is too small"),
        assert!((n + 1).pow(2) < [1, 4][1] && !n.is_negative()),
        assert_eq!(n, 1), assert_eq!(Some([n, 2]), Some([1, 2]), "with {n}"), assert_ne!(n as f32, 1.0),
        debug_assert!(n > 0), debug_assert_eq!(n, 1), debug_assert_ne!(n, 1, "not one"),
    );
}

#[test]
fn a_panic_names_its_kernel_line_and_item() {
    const LINE: u32 = line!();
    #[device]
    fn checked(values: &[u32], at: usize) -> u32 {
        values[at].checked_sub(1).expect("a positive value")
    }
    #[kernel]
    fn decrement([y, x]: [usize; 2], values: &[u32], results: &mut [u32]) {
        results[y * 5 + x] = checked(values, y * 5 + x);
    }
    let queue = queue();
    let launch = |values: Vec<u32>, room: usize| {
        let mut results = Buffer::zeroed(room);
        queue.parallel_for([3, 5], decrement(&Buffer::from(values), &mut results)).unwrap();
        results.to_vec()
    };
    let failures = [
        (launch((0..15).map(|n| u32::from(n != 7)).collect(), 15), "a positive value", 3, [1, 2]),
        (launch(vec![1; 14], 15), "index out of bounds: the len is 14 but the index is 14", 3, [2, 4]),
        (launch(vec![1; 15], 14), "index out of bounds: the len is 14 but the index is 14", 7, [2, 4]),
    ];
    for (outcome, message, line, item) in failures {
        let error = outcome.unwrap_err();
        assert_eq!((error.kind(), error.message(), error.kernel()), (ErrorKind::Panic, message, Some("decrement")));
        assert_eq!(error.item(), Some(&item[..]));
        let location = error.location().unwrap().to_string();
        assert!(location.starts_with(&format!("{}:{}:", file!(), LINE + line)), "{location}");
    }
    assert_eq!(launch(vec![1; 15], 15).unwrap(), [0; 15]);
}

#[test]
fn a_results_panic_leaves_out_the_error() {
    let mut bytes = Buffer::<u8>::zeroed(1);
    queue().parallel_for(1, lambda!(|i| bytes[i] = u8::try_from(i + 256).unwrap())).unwrap();
    assert_eq!(bytes.to_vec().unwrap_err().message(), "called `Result::unwrap()` on an `Err` value");
}

/// The test runs itself again, to read what the launch prints.
#[test]
fn each_item_prints_in_its_own_order() {
    const END: char = '\n';
    const IS_CHILD: &str = "FALX_TEST_PRINTS";
    #[kernel]
    fn report(i: usize, values: &[f32]) {
        for round in 0..i {
            println!("@{i} round {round}");
        }
        print!("@{i} {:>6.2} {:?}{}", values[i], (i > 0).then_some(Reading::Missing), END);
    }
    if std::env::var_os(IS_CHILD).is_some() {
        let queue = queue();
        queue.parallel_for(3, report(&Buffer::from(vec![0.5, -1.0, 2.25]))).unwrap();
        return queue.wait().unwrap();
    }
    let arguments = ["--exact", "messages::each_item_prints_in_its_own_order", "--nocapture", "--quiet"];
    let output = Command::new(std::env::current_exe().unwrap()).args(arguments).env(IS_CHILD, "1").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let mut lines: Vec<_> = text.lines().filter_map(|line| line.strip_prefix('@')).collect();
    lines.sort_by_key(|line| line.chars().next());
    let expected =
        ["0   0.50 None", "1 round 0", "1  -1.00 Some(Missing)", "2 round 0", "2 round 1", "2   2.25 Some(Missing)"];
    assert_eq!(lines, expected);
}
