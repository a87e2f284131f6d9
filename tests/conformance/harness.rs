//! Runs the same function on the host and on the device.

use std::fmt::Debug;

use falx::prelude::*;
use falx::{ErrorKind, Plain};

use crate::digest::{Observe, digest};

/// A queue on the device that `FALX_DEVICE` names.
pub fn queue() -> Queue {
    Queue::new().unwrap()
}

/// Asserts that a `#[device]` function of one argument gives the host's result, or the host's panic, for each input.
macro_rules! agrees {
    ($function:path, $inputs:expr) => {
        $crate::harness::compare(
            $inputs,
            |input| format!("{input:?}"),
            |input| $function(input),
            |queue, inputs, outputs| {
                queue.parallel_for(inputs.len(), falx::lambda!(|i| outputs[i] = $function(inputs[i])))
            },
        )
    };
}
pub(crate) use agrees;

/// Asserts the same of each of several expressions, which share one kernel. Their values need only be [`Observe`].
macro_rules! each_agrees {
    (for $pattern:tt: $ty:ty, in $inputs:expr; $($case:expr),+ $(,)?) => {{
        #[falx::device]
        #[allow(unused_assignments, unused_variables, reason = "the last case counts on, and some need no input")]
        fn run_case((mut case, $pattern): (u32, $ty)) -> $crate::digest::Digest {
            $(
                if case == 0 {
                    return $crate::digest::digest(&$case);
                }
                case = case.wrapping_sub(1);
            )+
            unreachable!()
        }
        let (names, inputs) = ([$(stringify!($case)),+], Vec::<$ty>::from_iter($inputs));
        $crate::harness::compare(
            (0..names.len() as u32).flat_map(|case| inputs.iter().map(move |&input| (case, input))),
            |(case, input)| format!("`{}` with {input:?}", names[*case as usize]),
            run_case,
            |queue, inputs, outputs| queue.parallel_for(inputs.len(), falx::lambda!(|i| outputs[i] = run_case(inputs[i]))),
        )
    }};
}
pub(crate) use each_agrees;

/// Asserts what a function gives, or that it panics, with each input both loaded and constant.
macro_rules! gives {
    ($function:path, $ty:ty: $($input:expr => $expected:pat),+ $(,)?) => {{
        $(
            let outcome = $crate::harness::panic_message(|| $function($input));
            #[allow(clippy::redundant_pattern_matching, reason = "the caller gives the pattern")]
 let is_expected = matches!(outcome, $expected);
            assert!(is_expected, "{} gives {outcome:?}", stringify!($input));
        )+
        $crate::harness::each_agrees!(for input: $ty, in [$($input),+]; $function(input), $($function($input)),+);
    }};
}
pub(crate) use gives;

/// Every choice of one item from each.
pub fn pairs<A: Copy, B: Copy>(first: impl IntoIterator<Item = A>, second: impl IntoIterator<Item = B>) -> Vec<(A, B)> {
    let second = Vec::from_iter(second);
    first.into_iter().flat_map(|a| second.iter().map(move |&b| (a, b))).collect()
}

/// Each input that panics takes a launch of its own, so past this many they are sampled evenly.
const MAX_PANICS: usize = 400;

pub fn compare<I, O>(
    inputs: impl IntoIterator<Item = I>,
    describe: impl Fn(&I) -> String,
    on_host: impl Fn(I) -> O,
    launch: impl Fn(&Queue, &Buffer<I>, &mut Buffer<O>) -> falx::Result<Event>,
) where
    I: DeviceType + Copy + Send + Sync,
    O: DeviceType + Plain + Debug + Observe,
{
    let queue = queue();
    let on_device = |inputs: &[I]| {
        let mut outputs = Buffer::zeroed(inputs.len());
        launch(&queue, &Buffer::from(inputs), &mut outputs).unwrap();
        outputs.to_vec()
    };
    let (mut returning, mut expected, mut panicking) = (Vec::new(), Vec::new(), Vec::new());
    for input in inputs {
        match panic_message(|| on_host(input)) {
            Ok(output) => {
                returning.push(input);
                expected.push(output);
            }
            Err(message) => panicking.push((input, message)),
        }
    }
    assert!(returning.len() + panicking.len() > 0, "no inputs");
    let found = on_device(&returning).unwrap_or_else(|error| match error.item() {
        Some(&[item]) => panic!("only the device panics on {}: {error}", describe(&returning[item])),
        _ => panic!("{error}"),
    });
    for ((input, found), expected) in returning.iter().zip(found).zip(expected) {
        let is_same = digest(&found) == digest(&expected);
        assert!(is_same, "on {}, the device gives {found:?} and the host {expected:?}", describe(input));
    }
    for (input, message) in panicking.iter().step_by(panicking.len() / MAX_PANICS + 1) {
        let error = on_device(&[*input]).expect_err(&format!("only the host panics on {}: {message}", describe(input)));
        assert_eq!((error.kind(), error.message()), (ErrorKind::Panic, &**message), "on {}", describe(input));
    }
}

/// Catches a panic without the cost and noise of reporting it.
pub fn panic_message<T>(run: impl FnOnce() -> T) -> Result<T, String> {
    thread_local!(static IS_EXPECTED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    static HOOK: std::sync::Once = std::sync::Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !IS_EXPECTED.get() {
                report(panic);
            }
        }));
    });
    IS_EXPECTED.set(true);
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
    IS_EXPECTED.set(false);
    outcome.map_err(|payload| match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => (*payload.downcast::<&str>().unwrap()).to_owned(),
    })
}
