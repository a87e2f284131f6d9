//! Hashes what launches write, so that two runs can be compared.

use std::collections::HashMap;

use falx_backends::driver::freeze;

use super::{Tool, offset, protocol::Record};
use crate::{
    Event, Queue, Result,
    arguments::{Argument, buffers},
    jobs::is_worker,
    launch::{Request, parallel_for},
    lock,
};

/// How often each source has been launched.
pub type Counts = HashMap<usize, u64>;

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
        if !self.orders.digests || is_worker() {
            return;
        }
        let source = request.source as usize;
        let launch = *lock(&self.launches).entry(source).and_modify(|count| *count += 1).or_insert(1);
        if launch.is_power_of_two()
            && event.failure().is_none()
            && let Ok(hash) = hash_outputs(arguments)
        {
            self.send(&Record::Digest { source: offset(source), launch, hash });
        }
    }
}

fn hash_outputs(arguments: &[Argument]) -> Result<[u8; 32]> {
    let mut hasher = blake3::Hasher::new();
    for (region, _) in buffers(arguments).filter(|(_, access)| access.writes()) {
        let mut bytes = Box::new_uninit_slice(region.size());
        region.read_into(&mut bytes)?;
        hasher.update(freeze(&mut bytes));
    }
    Ok(hasher.finalize().into())
}
