//! How groups share out a buffer, on each kind of device.
//!
//! A group takes a *tile*, and each of its sub-groups an unbroken part of that, one *stretch* in each round. A stretch is
//! some *rows*, in each of which an item has a few neighbouring elements. An item holds its part of a stretch in registers.
//!
//! On a GPU a tile has one round. On the CPU a group is a single sub-group, and a tile is as many rounds as a cache holds.

use std::ops::Range;

use falx_runtime::tool::{Limits, list_grouped};

use super::Element;
use crate::{Device, DeviceKind, DeviceType, KernelCall, NdItem, NdRange, device, prefetch};

/// The most elements that an item holds at once.
pub const MAX_HELD: usize = 32;

/// What an item holds. The compiler drops the slots that a tiling does not use.
pub type Held<T> = [T; MAX_HELD];

/// The lanes of the CPU's sub-groups. Groups on other devices have more items.
const CPU_LANES: usize = 16;
/// What its registers hold.
const CPU_HELD: usize = 4;
/// How many parts of a tile it reads side by side.
const CPU_STREAMS: usize = 4;
/// The `check` device is slow, and two of the widest sub-groups show it all that more would.
const CHECK_ITEMS: usize = 128;
/// The bytes of a GPU's widest access.
const WIDE: usize = 16;
/// The bytes that one prefetch brings to a GPU.
const LINE: usize = 128;

/// An algorithm's tile sizes.
#[derive(Clone, Copy, DeviceType)]
pub struct Recipe {
    /// The items of a GPU's group, and the bytes that each holds.
    pub gpu: (usize, usize),
    /// The items of the CPU's group, and the bytes of its tile.
    pub cpu: (usize, usize),
    /// Whether an item may have several neighbouring elements.
    pub is_wide: bool,
}

#[device]
impl Recipe {
    /// The tiling that a launch on a device gets.
    #[host]
    pub fn on(self, device: impl Into<Limits>, element_size: usize) -> Tiling {
        let device = device.into();
        let items = match device.kind {
            DeviceKind::Cpu => self.cpu.0,
            DeviceKind::Check => CHECK_ITEMS,
            _ => self.gpu.0,
        };
        self.tiling(items, device.sub_group_size, element_size)
    }

    /// Tells `falx bundle` of the groups that a kernel has on other devices.
    #[host]
    pub fn list<A>(self, call: &KernelCall<NdItem<1>, A>) {
        list_grouped(call, &|device| Some([1, 1, self.on(device, 1).items]));
    }

    /// The same inside the kernel, where all of it is constant.
    pub fn of(self, item: NdItem<1>, element_size: usize) -> Tiling {
        self.tiling(item.local_range(0), item.sub_group().max_size(), element_size)
    }

    pub fn tiling(self, items: usize, sub_group_size: usize, element_size: usize) -> Tiling {
        let (size, lanes) = (element_size.max(1), sub_group_size.min(items));
        let each = (self.gpu.1 / size).clamp(1, MAX_HELD);
        if items <= CPU_LANES {
            let each = each.min(CPU_HELD);
            return Tiling { items, lanes, width: 1, each, rounds: (self.cpu.1 / (items * each * size)).max(1) };
        }
        let is_wide = self.is_wide && WIDE.is_multiple_of(size) && (each * size).is_multiple_of(WIDE);
        Tiling { items, lanes, width: if is_wide { WIDE / size } else { 1 }, each, rounds: 1 }
    }
}

#[derive(Clone, Copy, DeviceType)]
pub struct Tiling {
    /// The items of a group.
    pub items: usize,
    /// The items of a sub-group.
    pub lanes: usize,
    /// An item's elements in a row.
    pub width: usize,
    /// An item's elements in a stretch.
    pub each: usize,
    pub rounds: usize,
}

#[device]
impl Tiling {
    /// The elements of a tile.
    pub fn size(self) -> usize {
        self.items * self.each * self.rounds
    }

    pub fn is_for_cpu(self) -> bool {
        self.items <= CPU_LANES
    }

    pub fn sub_groups(self) -> usize {
        self.items / self.lanes
    }

    /// The tiles that cover some elements. Even none get one.
    pub fn tiles(self, len: usize) -> usize {
        len.div_ceil(self.size()).max(1)
    }

    #[host]
    pub fn range(self, len: usize) -> NdRange<1> {
        NdRange::new([self.tiles(len) * self.items], [self.items])
    }

    /// The same with enough rounds that no more than so many tiles cover the elements.
    #[host]
    pub fn within(self, tiles: usize, len: usize) -> Self {
        Self { rounds: self.rounds * self.tiles(len).div_ceil(tiles), ..self }
    }

    /// The same with a number of rounds that only the launch knows.
    pub fn with_rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    /// A tile's rounds, without those that come after the end. A group of several sub-groups leaves none out.
    pub fn rounds_in(self, tile: usize, len: usize) -> usize {
        if self.sub_groups() > 1 {
            return self.rounds;
        }
        (len - tile * self.size()).div_ceil(self.lanes * self.each).min(self.rounds)
    }

    /// The round to take in some turn, where their order does not matter. A CPU reads several parts of its memory at once
    /// faster than one.
    pub fn any_round(self, turn: usize, rounds: usize) -> usize {
        let part = rounds / CPU_STREAMS;
        let is_mixed = self.is_for_cpu() && turn < part * CPU_STREAMS;
        if is_mixed { turn % CPU_STREAMS * part + turn / CPU_STREAMS } else { turn }
    }

    /// A tile's number, in a form that has the compiler load several rounds again, from the cache, rather than hold them.
    pub fn anew(self, item: NdItem<1>, tile: usize) -> usize {
        if self.rounds == 1 { tile } else { item.sub_group().broadcast(tile, 0).min(item.group_range(0) - 1) }
    }

    /// Prefetches the tile of the group that starts [`tiles_ahead`] after this one.
    ///
    /// A group that needs the totals of earlier tiles waits for the slowest of their loads, which from the cache are all quick.
    pub fn prefetch<T>(self, item: NdItem<1>, from: &[T], ahead: usize) {
        if !self.is_for_cpu() {
            let (first, step) = ((item.group_id(0) + ahead) * self.size(), (LINE / size_of::<T>().max(1)).max(1));
            for round in 0..self.each.div_ceil(step) {
                let offset = (round * self.items + item.local_id(0)) * step;
                if offset < self.size() {
                    prefetch(from, first + offset);
                }
            }
        }
    }

    /// The indices of the sub-group's part of a tile, in a buffer of this length.
    pub fn part(self, item: NdItem<1>, tile: usize, len: usize) -> Range<usize> {
        let [start, end] = [0, self.rounds].map(|round| self.stretch(item, tile, round, len).first.min(len));
        start..end
    }

    /// The item's stretch in one round of a tile, of a buffer of this length.
    pub fn stretch(self, item: NdItem<1>, tile: usize, round: usize, len: usize) -> Stretch {
        let part = tile * self.sub_groups() + item.sub_group().id();
        let first = (part * self.rounds + round) * (self.lanes * self.each);
        Stretch { tiling: self, lane: item.sub_group().local_id(), first, len }
    }
}

/// How far to prefetch. A GPU's cache grows with its compute units.
pub fn tiles_ahead(device: Device) -> usize {
    if device.is_gpu() { device.compute_units() } else { 0 }
}

/// One item's view of a stretch, which may reach past the buffer's end.
#[derive(Clone, Copy, DeviceType)]
pub struct Stretch {
    tiling: Tiling,
    lane: usize,
    first: usize,
    len: usize,
}

#[device]
impl Stretch {
    /// The index of the element in one of the item's slots.
    pub fn index(self, slot: usize) -> usize {
        self.first + self.offset(slot)
    }

    fn offset(self, slot: usize) -> usize {
        let Tiling { lanes, width, .. } = self.tiling;
        (slot / width * lanes + self.lane) * width + slot % width
    }

    /// Calls a function with each of the item's slots that has an element. A whole stretch tests none of them.
    pub fn visit(self, mut visit: impl FnMut(usize, Place)) {
        let (first, count) = (self.first, self.tiling.lanes * self.tiling.each);
        if first <= self.len && count <= self.len - first {
            for slot in 0..self.tiling.each {
                visit(slot, Place { first, count, offset: self.offset(slot) });
            }
        } else {
            for slot in 0..self.tiling.each {
                let offset = self.index(slot);
                if offset < self.len {
                    visit(slot, Place { first: 0, count: self.len, offset });
                }
            }
        }
    }

    /// The item's elements, with `padding` in the slots that have none.
    pub fn load<T: DeviceType + Copy>(self, from: &[T], padding: T) -> Held<T> {
        let (from, mut held) = (&from[..self.len], [padding; MAX_HELD]);
        self.visit(|slot, place| held[slot] = place.get(from));
        held
    }

    pub fn store<T: Element>(self, held: &Held<T>, to: &mut [T]) {
        let to = &mut to[..self.len];
        self.visit(|slot, place| to[place.first..][..place.count][place.offset] = held[slot]);
    }
}

/// An index, in the form that lets all elements of a stretch share one bounds check.
#[derive(Clone, Copy, DeviceType)]
pub struct Place {
    first: usize,
    count: usize,
    offset: usize,
}

#[device]
impl Place {
    pub fn index(self) -> usize {
        self.first + self.offset
    }

    pub fn get<T: Copy>(self, from: &[T]) -> T {
        from[self.first..][..self.count][self.offset]
    }
}
