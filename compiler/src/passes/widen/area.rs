//! Decides which memories stand in a group's [area](crate::abi).

use std::collections::BTreeMap;

use super::{Hardware, ThreadProgram};
use crate::abi::AREA_ALIGN;
use crate::ir::{Memory, Scalar, Space, Type};

/// The most that a group's memories take of a thread's stack, where LLVM can move them on to registers.
const MAX_STACK_SIZE: u64 = 192 << 10;

/// The fixed part of a group's area.
#[derive(Clone, Debug)]
pub struct Area {
    /// Where each memory in it starts.
    pub offsets: BTreeMap<Memory, u64>,
    /// Its bytes, a multiple of 16.
    pub size: u64,
    /// What its start must be a multiple of.
    pub align: u32,
}

impl Area {
    /// The spare bytes on each side of a CPU's [`Space::Local`], which inactive lanes may read and write back.
    pub(crate) fn margin(align: u32) -> u32 {
        (u32::from(Type::MAX_LANES) * Scalar::I128.size()).next_multiple_of(align)
    }
}

impl ThreadProgram {
    /// On a GPU the area holds local memory, and on the CPU what is too large for the stack.
    pub fn area(&self) -> Area {
        let kernel = &self.kernel;
        if let Hardware::Gpu = self.hardware {
            let (offsets, size) = kernel.local_layout();
            let align = offsets.iter().map(|&(memory, _)| kernel.memories[memory].align).fold(16, u32::max);
            return Area { offsets: offsets.into_iter().collect(), size, align };
        }
        let measure = |memory| match kernel.memories[memory].space {
            Space::Local { size } => Some((size.into(), Area::margin(1).into(), memory)),
            Space::Private { element, count } => Some((u64::from(element.size()) * u64::from(count), 0, memory)),
            _ => None,
        };
        let mut memories: Vec<(u64, u64, _)> = kernel.used_memories().into_iter().filter_map(measure).collect();
        memories.sort_unstable();
        let (mut area, mut stacked) = (Area { offsets: BTreeMap::new(), size: 0, align: AREA_ALIGN as u32 }, 0);
        for (size, margin, memory) in memories {
            let size = size.next_multiple_of(AREA_ALIGN as u64) + 2 * margin;
            stacked += size;
            if stacked > MAX_STACK_SIZE && kernel.group.is_some() {
                area.offsets.insert(memory, area.size + margin);
                area.size += size;
            }
        }
        area
    }
}
