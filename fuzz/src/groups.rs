//! Compares a work-group kernel on a device with the same kernel on `check`, which also finds any race in it.

use falx::ErrorKind;
use falx::prelude::*;

/// The most items in a group.
pub const MAX_GROUP: usize = 128;

/// Whole and partial sub-groups, and rows that are shorter and longer than one.
const SHAPES: [[usize; 2]; 9] = [[1, 1], [1, 5], [3, 11], [1, 31], [2, 32], [1, 65], [9, 7], [1, 100], [8, 16]];

/// What a generated kernel is launched with.
#[allow(missing_docs, reason = "the fields are the kernel's parameters")]
pub struct Arguments {
    pub range: NdRange<2>,
    pub size: usize,
    pub seed: u32,
    pub faulty: usize,
    pub inputs: Buffer<u32>,
    /// The digests, the exchanged values, the atomic totals and the reduction.
    pub outputs: [Buffer<u32>; 4],
}

/// Launches one generated kernel.
pub type Launch = fn(&Queue, &mut Arguments) -> falx::Result<Event>;

/// The [`Launch`] of a generated kernel.
#[macro_export]
macro_rules! launch {
    ($kernel:path) => {
        |queue, it| {
            let [digests, exchanged, totals, reduced] = &mut it.outputs;
            let call = $kernel(it.seed, it.faulty, &it.inputs, digests, exchanged, totals, reduced, it.size);
            queue.parallel_for(it.range, call)
        }
    };
}

fn outputs(launch: Launch, queue: &Queue, seed: u64, group: [usize; 2], faulty: usize) -> falx::Result<Vec<Vec<u32>>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (global, size) = ([2 * group[0], 3 * group[1]], group[0] * group[1]);
    let items = global[0] * global[1];
    let mut arguments = Arguments {
        range: NdRange::new(global, group),
        size,
        seed: random.u32(..),
        faulty,
        inputs: (0..=items).map(|_| random.u32(..) >> random.u32(..32)).collect(),
        outputs: [items, items, 4, 1].map(Buffer::zeroed),
    };
    launch(queue, &mut arguments)?;
    arguments.outputs.iter().map(Buffer::to_vec).collect()
}

/// Describes the first difference.
pub(crate) fn compare(seed: u64, launch: Launch) -> Result<(), String> {
    let queue = Queue::new().map_err(|error| error.to_string())?;
    let reference = Queue::on(Device::check(queue.device().sub_group_size()).map_err(|error| error.to_string())?);
    let mut random = fastrand::Rng::with_seed(seed);
    for group in random.choose_multiple(SHAPES, 2) {
        // The second run has one item that fails any assertion it reaches.
        for faulty in [usize::MAX, random.usize(..6 * group[0] * group[1])] {
            let [expected, found] = [&reference, &queue].map(|queue| outputs(launch, queue, seed, group, faulty));
            let is_asserted =
                |error: &falx::Error| error.kind() == ErrorKind::Panic && error.message().contains("id != faulty");
            let agree = match (&expected, &found) {
                (Ok(expected), Ok(found)) => expected == found,
                (Err(expected), Err(found)) => {
                    is_asserted(expected) && is_asserted(found) && expected.item() == found.item()
                }
                _ => false,
            };
            if !agree {
                let [expected, found] = [expected, found].map(|it| it.map_err(|error| error.to_string()));
                return Err(format!(
                    "in groups of {group:?}, faulty {faulty}\ncheck:  {expected:?}\ndevice: {found:?}"
                ));
            }
        }
    }
    Ok(())
}
