//! Compares a device function on a device with rustc's code for it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};

use crate::host;
use crate::support::*;

/// More than a wave of any device, and a multiple of none.
const ITEMS: usize = 83;

/// A launch reports one panic, so each costs a launch of its own.
const PANICS_CHECKED: usize = 8;

pub static INPUTS: AtomicUsize = AtomicUsize::new(0);
pub static PANICKING_INPUTS: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Debug, PartialEq, DeviceType, Pod, Zeroable)]
#[repr(C)]
struct Output {
    digest: Digest,
    cells: [u32; 4],
}

#[device]
fn run_one<P: Program>(input: &Input, output: &mut Output) {
    output.cells = [input.u32[0], input.u32[1], input.u32[2], 0];
    let result = P::run(input, &mut output.digest, &mut output.cells);
    output.digest.see(result);
}

#[kernel]
fn run_each<P: Program>(i: usize, inputs: &[Input], outputs: &mut [Output]) {
    run_one::<P>(&inputs[i], &mut outputs[i]);
}

pub struct Function {
    on_host: fn(&Input, &mut Output),
    launch: fn(&Queue, &Buffer<Input>, &mut Buffer<Output>) -> falx::Result<Event>,
}

impl Function {
    pub const fn of<P: Program + 'static>() -> Self {
        let launch = |queue: &Queue, inputs: &Buffer<Input>, outputs: &mut Buffer<Output>| {
            queue.parallel_for(inputs.len(), run_each::<P>(inputs, outputs))
        };
        Self { on_host: run_one::<P>, launch }
    }

    fn on_device(&self, queue: &Queue, inputs: &[Input]) -> falx::Result<Vec<Output>> {
        let mut outputs = Buffer::zeroed(inputs.len());
        (self.launch)(queue, &Buffer::from(inputs), &mut outputs)?;
        outputs.to_vec()
    }

    /// Describes the first difference.
    pub fn compare(&self, seed: u64) -> Result<(), String> {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut returning, mut expected, mut panicking) = (Vec::new(), Vec::new(), Vec::new());
        for input in std::iter::repeat_with(|| Input::random(&mut random)).take(ITEMS) {
            let mut output = Output::zeroed();
            match host::catch(|| (self.on_host)(&input, &mut output)) {
                Ok(()) => {
                    returning.push(input);
                    expected.push(output);
                }
                Err(panic) => panicking.push((input, panic)),
            }
        }
        INPUTS.fetch_add(ITEMS, Relaxed);
        PANICKING_INPUTS.fetch_add(panicking.len(), Relaxed);

        let queue = Queue::new().map_err(|error| error.to_string())?;
        let found = self.on_device(&queue, &returning).map_err(|error| match error.item() {
            Some(&[item]) => format!("the host returns, but {error}\non {:?}", returning.get(item)),
            _ => error.to_string(),
        })?;
        if let Some(item) = (0..returning.len()).find(|&item| found[item] != expected[item]) {
            return Err(format!("host:   {:?}\ndevice: {:?}\non {:?}", expected[item], found[item], returning[item]));
        }

        // Sorted, so that the sample spreads over the different panics.
        panicking.sort_by(|(_, a), (_, b)| (a.line, &a.message).cmp(&(b.line, &b.message)));
        for (input, panic) in panicking.iter().step_by(panicking.len().div_ceil(PANICS_CHECKED).max(1)) {
            let (mut inputs, item) = (returning.clone(), random.usize(..=returning.len()));
            inputs.insert(item, *input);
            match self.on_device(&queue, &inputs) {
                Err(error) if panic.is(&error) && error.item() == Some(&[item]) => {}
                Err(error) => return Err(format!("host:   {panic:?} in item {item}\ndevice: {error}\non {input:?}")),
                Ok(_) => return Err(format!("the device returns, but the host has {panic:?}\non {input:?}")),
            }
        }
        Ok(())
    }
}
