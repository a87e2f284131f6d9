//! Hashes what launches write, so that two runs can be compared.

use std::{collections::HashMap, sync::atomic::Ordering::Relaxed};

use falx_backends::driver::freeze;

use super::{Tool, offset, protocol::Record};
use crate::{
    Event, Queue, Result,
    arguments::{Access, Argument, buffers},
    buffer::Region,
    jobs::is_worker,
    launch::{Request, parallel_for},
    lock,
};

/// For each source, how many others were launched before it, and how often it has been launched.
pub type Counts = HashMap<usize, (u64, u64)>;

/// A wait keeps a launch from fusing with the next. So each kernel is also hashed a few launches later, when those before
/// it are not.
fn is_hashed(place: u64, launch: u64) -> bool {
    launch.is_power_of_two() || launch.saturating_sub(place % 8).is_power_of_two()
}

impl Tool {
    /// Submits a launch.
    #[cold]
    pub fn launch(&self, queue: &Queue, request: &Request, arguments: &[Argument]) -> Result<Event> {
        parallel_for(queue, request, arguments).inspect(|event| self.digest(request, arguments, event))
    }

    /// Waits for a kernel's first launch, its second, its fourth and so on, and sends a hash of their outputs. The later
    /// ones reach the optimiser's code, and those between run as they would.
    fn digest(&self, request: &Request, arguments: &[Argument], event: &Event) {
        // A host task may be what the launch waits for.
        if !self.orders.digests || is_worker() || outputs(arguments).next().is_none() {
            return;
        }
        let source = request.source as usize;
        let (place, launch) = {
            let mut counts = lock(&self.launches);
            let place = counts.len() as u64;
            *counts.entry(source).and_modify(|(_, count)| *count += 1).or_insert((place, 1))
        };
        if is_hashed(place, launch)
            && event.failure().is_none()
            && let Ok(hash) = hash_outputs(arguments)
        {
            self.send(&Record::Digest { source: offset(source), launch, hash });
        }
    }
}

fn outputs<'a>(arguments: &'a [Argument]) -> impl Iterator<Item = Region<'a>> {
    let is_output = |(region, access): &(Region, Access)| access.writes() && !region.raw.is_scratch.load(Relaxed);
    buffers(arguments).filter(is_output).map(|(region, _)| region)
}

fn hash_outputs(arguments: &[Argument]) -> Result<[u8; 32]> {
    let mut hasher = blake3::Hasher::new();
    for region in outputs(arguments) {
        let mut bytes = Box::new_uninit_slice(region.size());
        region.read_into(&mut bytes)?;
        hasher.update(freeze(&mut bytes));
    }
    Ok(hasher.finalize().into())
}

#[cfg(test)]
mod tests {
    use super::is_hashed;

    #[test]
    fn each_kernel_is_hashed_in_a_round_that_leaves_those_before_it_to_fuse() {
        for place in 0..8 {
            let is_alone = |launch| is_hashed(place, launch) && !(0..place).any(|it| is_hashed(it, launch));
            assert!(is_hashed(place, 1) && (32..40).any(is_alone), "{place}");
        }
    }
}
