//! Where each of a kernel's memories lives during a launch.

use super::{finding::Finding, shadow::Shadow};

/// `start` is a byte offset in the item's or the group's memory, and `shadow` an index among the launch's or the
/// group's.
#[derive(Clone, Copy)]
pub enum Home<'a> {
    Table(&'a [u8]),
    Private(usize),
    Local {
        start: usize,
        shadow: usize,
    },
    /// Only a writable one has a shadow.
    Buffer {
        start: *mut u8,
        shadow: Option<usize>,
    },
}

impl Home<'_> {
    /// Whether items can race on it.
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Local { .. } | Self::Buffer { shadow: Some(_), .. })
    }
}

/// The local memory of one group.
#[derive(Default)]
pub struct Local {
    pub bytes: Vec<u8>,
    pub shadows: Vec<Shadow>,
    /// The first read of bytes that nothing had written. It is reported only once the other items have had their turn,
    /// because a write from one of them makes it a race, which says more.
    pub unwritten: Option<Finding>,
}

pub fn read(bytes: &[u8]) -> u128 {
    // Copies of a known size need no call.
    match *bytes {
        [a] => a.into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]).into(),
        _ => bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)),
    }
}

pub fn write(bytes: &mut [u8], bits: u128) {
    bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
}
