//! Runs the same function on the host and on the device.

use std::fmt::Debug;

use falx::prelude::*;
use falx::{ErrorKind, Plain};

/// A queue on the device that `FALX_DEVICE` names.
pub fn queue() -> Queue {
    Queue::new().unwrap()
}

/// Asserts that a `#[device]` function of one argument gives the host's result, or the host's panic, for each input.
macro_rules! agrees {
    ($function:path, $inputs:expr) => {
        $crate::harness::compare(
            $inputs,
            |input| $function(input),
            |queue, inputs, outputs| {
                queue.parallel_for(inputs.len(), falx::lambda!(|i| outputs[i] = $function(inputs[i])))
            },
        )
    };
}
pub(crate) use agrees;

/// Results are compared as text, so that NaN equals NaN and the zeros differ.
pub fn compare<I, O>(
    inputs: impl IntoIterator<Item = I>,
    on_host: impl Fn(I) -> O,
    launch: impl Fn(&Queue, &Buffer<I>, &mut Buffer<O>) -> falx::Result<Event>,
) where
    I: DeviceType + Copy + Send + Sync + Debug,
    O: DeviceType + Plain + Debug,
{
    let queue = queue();
    let on_device = |inputs: &[I]| {
        let mut outputs = Buffer::zeroed(inputs.len());
        launch(&queue, &Buffer::from(inputs), &mut outputs).unwrap();
        outputs.to_vec()
    };
    let (mut returning, mut expected, mut count) = (Vec::new(), Vec::new(), 0);
    for input in inputs {
        count += 1;
        match panic_message(|| on_host(input)) {
            Ok(output) => {
                returning.push(input);
                expected.push(output);
            }
            Err(message) => {
                let error = on_device(&[input]).expect_err(&format!("the host panics on {input:?}: {message}"));
                assert_eq!((error.kind(), error.message()), (ErrorKind::Panic, &*message), "on {input:?}");
            }
        }
    }
    assert!(count > 0, "no inputs");
    for ((input, found), expected) in returning.iter().zip(on_device(&returning).unwrap()).zip(expected) {
        assert_eq!(format!("{found:?}"), format!("{expected:?}"), "device and host, on {input:?}");
    }
}

/// Catches a panic without the cost and noise of reporting it.
fn panic_message<T>(run: impl FnOnce() -> T) -> Result<T, String> {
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
