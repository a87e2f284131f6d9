//! The GPU's address space: the only way from an address in a kernel to the host's bytes.

use std::{collections::BTreeMap, slice};

use crate::{JUNK, Result};

/// Allocations start at an address that the host cannot use, and lie further apart than a 32-bit offset reaches.
const FIRST_ADDRESS: u64 = 1 << 52;
const SPACING: u64 = 1 << 33;

#[derive(Clone, Copy, Default)]
struct Region {
    start: u64,
    size: u64,
    host: usize,
}

/// What a GPU can read and write.
#[derive(Default)]
pub struct Memory {
    regions: BTreeMap<u64, Region>,
    owned: BTreeMap<u64, Vec<u8>>,
    /// The region of the last access.
    recent: Region,
    used_addresses: u64,
}

impl Memory {
    /// The address of `size` bytes of junk. No address is given out twice.
    pub fn allocate(&mut self, size: usize) -> u64 {
        let (address, mut bytes) = (FIRST_ADDRESS + self.used_addresses, vec![JUNK; size]);
        self.used_addresses += (size as u64).next_multiple_of(SPACING) + SPACING;
        // SAFETY: the bytes are kept until the region is removed.
        unsafe { self.map(address, bytes.as_mut_ptr(), size) };
        self.owned.insert(address, bytes);
        address
    }

    /// The address of a copy of `bytes`.
    pub fn allocate_with(&mut self, bytes: &[u8]) -> u64 {
        let address = self.allocate(bytes.len());
        self.bytes(address, bytes.len()).expect("it was just allocated").copy_from_slice(bytes);
        address
    }

    /// Lets the GPU reach the host's memory at `address`.
    ///
    /// # Safety
    ///
    /// The bytes stay valid until they are [removed](Self::remove), and the host leaves alone those in use by a launch.
    pub unsafe fn map(&mut self, address: u64, host: *mut u8, size: usize) {
        self.regions.insert(address, Region { start: address, size: size as u64, host: host as usize });
        self.recent = Region::default();
    }

    /// Frees or unmaps the region that starts at `address`, and gives its size.
    pub fn remove(&mut self, address: u64) -> Option<u64> {
        self.recent = Region::default();
        self.owned.remove(&address);
        self.regions.remove(&address).map(|region| region.size)
    }

    /// Bytes that must lie within one region.
    #[inline]
    pub fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        let rest = self.rest(address);
        match rest.len() {
            length if length >= size => Ok(&mut rest[..size]),
            length => Err(outside(address, size, length)),
        }
    }

    /// The bytes from `address` to the end of its region, and none if it is in no region.
    #[inline]
    pub(crate) fn rest(&mut self, address: u64) -> &mut [u8] {
        if address.wrapping_sub(self.recent.start) >= self.recent.size {
            match self.regions.range(..=address).next_back() {
                Some((_, &region)) if address - region.start < region.size => self.recent = region,
                _ => return &mut [],
            }
        }
        let Region { start, size, host } = self.recent;
        // SAFETY: they are within a region, which is valid by the promise of whoever mapped it.
        unsafe { slice::from_raw_parts_mut((host as u64 + (address - start)) as _, (start + size - address) as usize) }
    }
}

#[cold]
fn outside(address: u64, size: usize, room: usize) -> String {
    match room {
        0 => format!("{size} bytes at {address:#x} are outside every allocation"),
        _ => format!("{size} bytes at {address:#x} end {} past their allocation", size - room),
    }
}
