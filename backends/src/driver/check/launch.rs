//! One launch: what its groups share, and the order in which they run.

use std::ptr;

use cranelift_entity::PrimaryMap;
use falx_compiler::ir::{Memory, Site, Space};

use super::{
    Failure,
    code::Code,
    group::Group,
    memory::{Home, read},
    order::Order,
    shadow::Shadow,
};
use crate::abi::{Header, LogHeader};

/// The most items that are under way at once: more than any GPU has threads.
const MAX_RESIDENT_ITEMS: usize = 1 << 20;

pub struct Launch<'a> {
    pub code: &'a Code,
    pub header: Header,
    pub homes: PrimaryMap<Memory, Home<'a>>,
    pub order: Order,
    /// Those of the writable buffers.
    pub shadows: Vec<Shadow>,
    /// The cell size of each of a group's shadows.
    pub local_grains: Vec<u32>,
    pub local_size: usize,
    pub private_size: usize,
    /// How many groups cover the range, as `[z, y, x]`.
    groups: [u64; 3],
}

impl<'a> Launch<'a> {
    /// # Safety
    ///
    /// The header and the arguments are as [`abi`](crate::abi) says for this code, and their addresses stay valid while
    /// the result lives.
    pub unsafe fn new(code: &'a Code, header: Header, arguments: &'a [u8]) -> Self {
        let mut launch = Self {
            code,
            header,
            homes: PrimaryMap::new(),
            order: Order::new(code.group),
            shadows: Vec::new(),
            local_grains: Vec::new(),
            local_size: header.local_size as usize,
            private_size: 0,
            groups: [0, 1, 2].map(|dimension| header.range[dimension].div_ceil(code.group.size[dimension].into())),
        };
        for usage in code.memories.values() {
            let home = usage.grain.map_or(Home::Table(&[]), |grain| launch.house(&usage.space, grain, arguments));
            launch.homes.push(home);
        }
        launch
    }

    fn house(&mut self, space: &'a Space, grain: u32, arguments: &'a [u8]) -> Home<'a> {
        let word = |at: u32| read(&arguments[at as usize..][..8]) as usize;
        let claim = |used: &mut usize, size: usize| std::mem::replace(used, *used + size);
        let start = match *space {
            Space::Arguments => return Home::Table(arguments),
            Space::Constant(ref table) => return Home::Table(table),
            Space::Private { element, count } => {
                return Home::Private(claim(&mut self.private_size, element.size() as usize * count as usize));
            }
            Space::Buffer { address_at, writable } => {
                let shadow = writable.then_some(self.shadows.len());
                self.shadows.extend(writable.then(|| Shadow::new(grain)));
                return Home::Buffer { start: ptr::with_exposed_provenance_mut(word(address_at)), shadow };
            }
            Space::Local { size } => claim(&mut self.local_size, size as usize),
            Space::SizedLocal { offset_at } => word(offset_at),
        };
        self.local_grains.push(grain);
        Home::Local { start, shadow: self.local_grains.len() - 1 }
    }

    /// Where the item of this number stands in the range, as `[z, y, x]`.
    pub fn position(&self, item: u32) -> [u64; 3] {
        if self.groups[1] == 1 && self.groups[0] == 1 && self.code.group.size[1] == 1 && self.code.group.size[0] == 1 {
            return [0, 0, item.into()];
        }
        let split = |index: u64, [_, rows, columns]: [u64; 3]| {
            [index / columns / rows, index / columns % rows, index % columns]
        };
        let (items, size) = (self.code.group.items(), self.code.group.size.map(u64::from));
        let (group, local) = (split((item / items).into(), self.groups), split((item % items).into(), size));
        [0, 1, 2].map(|dimension| group[dimension] * size[dimension] + local[dimension])
    }

    pub fn print(&mut self, site: Site, words: &[u64]) {
        let (log, length) = (ptr::with_exposed_provenance_mut::<LogHeader>(self.header.log as usize), words.len() + 1);
        // SAFETY: a kernel that prints is given a log, which only its launch uses, with `capacity` words after its
        // header.
        unsafe {
            let start = (*log).used;
            (*log).used += length as u64;
            if (*log).used <= (*log).capacity {
                let record = log.add(1).cast::<u64>().add(start as usize);
                record.write(u64::from(site.as_u32()) << 32 | length as u64);
                record.add(1).copy_from_nonoverlapping(words.as_ptr(), words.len());
            }
        }
    }

    /// Runs every group, or up to the first failure.
    ///
    /// Groups run in order, each to its end if that comes soon. One that takes long may be waiting for another, so it
    /// is set aside, and for as long as none of those ends their number doubles.
    pub fn run(mut self) -> Result<(), Failure> {
        let items = self.code.group.items();
        let mut unstarted = 0..self.groups.iter().fold(1, |all: u64, &count| all.saturating_mul(count));
        let (mut aside, mut spare): (Vec<Group>, Vec<Group>) = (Vec::new(), Vec::new());
        let mut room = 1;
        while !unstarted.is_empty() || !aside.is_empty() {
            while aside.len() < room
                && let Some(number) = unstarted.next()
            {
                let end =
                    u32::try_from((number + 1) * u64::from(items)).map_err(|_| Failure::TooLarge("2^32 items"))?;
                let mut group = spare.pop().unwrap_or_else(|| Group::new(&self));
                group.start(&self, end - items);
                if group.run(&mut self)? { &mut spare } else { &mut aside }.push(group);
            }
            // Going back and forth ends a chain of waits in one or two sweeps, whichever way it runs.
            let before = aside.len();
            for mut group in std::mem::take(&mut aside).into_iter().rev() {
                if group.run(&mut self)? { &mut spare } else { &mut aside }.push(group);
            }
            room = if aside.len() == before { 2 * before } else { aside.len() + 1 };
            room = room.min(MAX_RESIDENT_ITEMS / items as usize).max(1);
        }
        Ok(())
    }
}
