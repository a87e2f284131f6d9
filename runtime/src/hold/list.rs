//! The launches of a batch, and where a batch ends.

use std::{
    convert::Infallible,
    ops::Range,
    ptr,
    sync::{Arc, OnceLock},
    thread::{self, ThreadId},
};

use falx_backends::driver::Block;
use falx_compiler::passes::fuse::ARGUMENTS_ALIGN;
use smallvec::SmallVec;

use super::{Receipts, graphs};
use crate::{
    Event, Queue,
    arguments::{self, Access, Argument, buffers},
    buffer::{KeptRegion, Region},
    event::Progress,
    jobs::Job,
    launch::Launch,
};

/// The most launches of a batch that cannot be a graph.
const MAX_TO_FUSE: usize = 32;

/// A batch of small launches ends at the first repeat of its start from this length on, so that the next one is the same.
const GRAPH_LEN: usize = 128;

/// Each argument is looked for among them.
const MAX_REGIONS: usize = 128;

/// A batch keeps dropped buffers alive, up to this many bytes or a 16th of the device's memory.
const MAX_DROPPED_SIZE: usize = 256 << 20;

pub type Addresses = SmallVec<[u64; 16]>;

pub struct List {
    pub queue: Queue,
    pub thread: ThreadId,
    pub receipts: Arc<Receipts>,
    pub launches: Vec<Held>,
    /// The arguments of all, as a fused kernel takes them.
    pub bytes: Vec<u8>,
    /// The buffers of all.
    pub uses: Vec<Used>,
    pub claims: Vec<Claim>,
    /// Whether a graph could take each launch.
    pub is_small: bool,
}

pub struct Held {
    pub launch: Launch,
    pub local_size: u64,
    pub bytes: Range<usize>,
    pub uses: Range<usize>,
}

#[derive(Clone, Copy)]
pub struct Used {
    pub claim: usize,
    pub access: Access,
    /// Whether the kernel gets it, and does not only fail with it.
    pub is_passed: bool,
}

/// Some elements that the batch has claimed, for reading or for writing.
pub struct Claim {
    region: KeptRegion,
    pub writes: bool,
    /// The first claim on the same buffer.
    pub allocation: usize,
    address: u64,
}

impl Claim {
    pub fn region(&self) -> Region<'_> {
        self.region.get()
    }

    fn overlaps(&self, region: Region) -> bool {
        ptr::eq(self.region().raw, region.raw) && self.region().span().overlaps(region.span())
    }

    fn is(&self, region: Region, access: Access) -> bool {
        let own = self.region();
        ptr::eq(own.raw, region.raw) && (own.start, own.len, self.writes) == (region.start, region.len, access.writes())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.region().raw.claims.end_one();
    }
}

impl List {
    pub fn new(queue: &Queue, job: &Arc<Job>) -> Self {
        let receipts = Arc::new(Receipts { job: job.clone(), events: OnceLock::new() });
        // Room for a short loop's round.
        let (launches, bytes) = (Vec::with_capacity(8), Vec::with_capacity(768));
        let (uses, claims) = (Vec::with_capacity(32), Vec::with_capacity(20));
        Self {
            queue: queue.clone(),
            thread: thread::current().id(),
            receipts,
            launches,
            bytes,
            uses,
            claims,
            is_small: true,
        }
    }

    /// Whether a launch belongs in this batch.
    pub fn takes(&self, queue: &Queue, launch: &Launch, arguments: &[Argument]) -> bool {
        let (first, len) = (&self.launches[0], self.launches.len());
        let is_alike = Arc::ptr_eq(self.queue.ledger(), queue.ledger())
            && first.launch.kernel.settings() == launch.kernel.settings();
        let [same_inputs, same_outputs] = self.likeness(first, launch, buffers(arguments));
        let is_full = if self.is_small && graphs::could_take(queue, launch) {
            let is_same_kernel = ptr::eq(first.launch.kernel, launch.kernel);
            len >= GRAPH_LEN * if same_inputs && same_outputs { 2 } else { 4 - usize::from(is_same_kernel) } / 2
        } else {
            len >= MAX_TO_FUSE || same_inputs || same_outputs
        };
        // Such elements are set to zeros as their launch is held.
        let is_cleared = |(region, access): (Region, Access)| {
            access == Access::WriteOnly && self.claims.iter().any(|it| it.overlaps(region))
        };
        is_alike
            && !is_full
            && self.claims.len() < MAX_REGIONS
            && !buffers(arguments).any(is_cleared)
            && (self.addresses(arguments).is_some() || !self.keeps_too_much())
    }

    /// Whether a launch has the kernel and the inputs of a held one, and whether it has its kernel and its outputs.
    fn likeness<'a>(
        &self,
        held: &Held,
        launch: &Launch,
        buffers: impl Iterator<Item = (Region<'a>, Access)>,
    ) -> [bool; 2] {
        let mut is_same = [ptr::eq(held.launch.kernel, launch.kernel); 2];
        if is_same[0] {
            for (used, (region, access)) in self.uses[held.uses.clone()].iter().zip(buffers) {
                is_same[usize::from(access.writes())] &= self.claims[used.claim].is(region, access);
            }
        }
        is_same
    }

    /// Whether a later launch starts another round of the loop that an earlier one is in.
    pub fn repeats(&self, earlier: &Held, later: &Held) -> bool {
        let buffers = self.uses[later.uses.clone()].iter().map(|it| (self.claims[it.claim].region(), it.access));
        self.likeness(earlier, &later.launch, buffers).contains(&true)
    }

    /// Whether one of its launches may write some of these elements.
    pub fn writes(&self, region: Region) -> bool {
        self.claims.iter().any(|it| it.writes && it.overlaps(region))
    }

    fn keeps_too_much(&self) -> bool {
        let dropped =
            self.claims.iter().zip(self.dropped()).enumerate().filter(|(at, (it, is))| *is && it.allocation == *at);
        let size = dropped.map(|(_, (it, _))| it.region().raw.size().unwrap_or(0)).fold(0, usize::saturating_add);
        size > MAX_DROPPED_SIZE && size as u64 > self.queue.device().memory_size() / 16
    }

    /// For each claim, whether only this batch has its buffer. Explicit memory may have an owner that reads it.
    pub fn dropped(&self) -> Vec<bool> {
        let mut references = vec![0; self.claims.len()];
        self.claims.iter().for_each(|it| references[it.allocation] += 1);
        let is_dropped = |it: &Claim| {
            it.region().home().is_none() && it.region().raw.this.strong_count() == references[it.allocation]
        };
        self.claims.iter().map(is_dropped).collect()
    }

    /// Those of buffers that it has claimed already, and that need nothing else done.
    pub fn addresses(&self, arguments: &[Argument]) -> Option<Addresses> {
        let address = |(region, access)| {
            let claim = self.claims.iter().find(|it| it.is(region, access));
            claim.filter(|_| access != Access::WriteOnly).map(|it| it.address)
        };
        buffers(arguments).map(address).collect()
    }

    pub fn push(&mut self, launch: &Launch, arguments: &[Argument], addresses: &[u64]) -> Event {
        let (first_use, mut block, mut addresses) = (self.uses.len(), Block::new(), addresses.iter());
        let mut is_passed = arguments.iter().filter_map(|it| match it {
            Argument::Buffer { .. } | Argument::Linked { .. } => Some(matches!(it, Argument::Buffer { .. })),
            _ => None,
        });
        // Batches are compared by their bytes.
        block.clear_arguments(launch.kernel.program.kernel.arguments_size as usize);
        let Ok(()) = launch.fill(&mut block, arguments, |&region, access| {
            let address = *addresses.next().expect("each buffer has one");
            let (claim, is_passed) = (self.claim(region, access, address), is_passed.next() == Some(true));
            let access = if access == Access::WriteOnly { Access::Write } else { access };
            self.uses.push(Used { claim, access, is_passed });
            Ok::<_, Infallible>([address, region.len as u64])
        });
        let start = self.bytes.len().next_multiple_of(ARGUMENTS_ALIGN);
        self.bytes.resize(start, 0);
        self.bytes.extend_from_slice(block.arguments());
        let (bytes, uses) = (start..self.bytes.len(), first_use..self.uses.len());
        self.launches.push(Held { launch: *launch, local_size: block.header().local_size, bytes, uses });
        self.is_small &= graphs::could_take(&self.queue, launch);
        Progress::Held(self.receipts.clone(), self.launches.len() - 1).into()
    }

    fn claim(&mut self, region: Region, access: Access, address: u64) -> usize {
        self.claims.iter().position(|it| it.is(region, access)).unwrap_or_else(|| {
            let (place, writes) = (self.claims.len(), access.writes());
            let allocation = self.claims.iter().position(|it| ptr::eq(it.region().raw, region.raw)).unwrap_or(place);
            region.raw.claims.add(region.span(), writes, &self.receipts.job);
            self.claims.push(Claim { region: region.keep(), writes, allocation, address });
            place
        })
    }

    /// Those of some consecutive launches.
    pub fn uses_of(&self, launches: &Range<usize>) -> &[Used] {
        &self.uses[self.launches[launches.start].uses.start..self.launches[launches.end - 1].uses.end]
    }

    /// Their buffers, without the other arguments.
    pub fn buffers_of(&self, launches: &Range<usize>) -> arguments::List<'_> {
        self.uses_of(launches).iter().map(|it| Argument::buffer(self.claims[it.claim].region(), it.access)).collect()
    }
}
