//! Operations that all items of a group or a sub-group do together.

use super::operators::Operator;
use super::raw;
use crate::target::{self, Target};
use crate::{DeviceType, Plain, device};

/// Those of the items in `%1` that agree with this one on whether `%2` is 0, and on whether `%3` is. Only in this form does
/// NVIDIA's assembler test several bits at once. A product with a -1 that it cannot see inverts on the multiplier, which
/// has less to do than the logic unit.
const AGREEING_PTX: &str = "{ .reg .pred p; .reg .b32 a, b, ones;
    mov.u32 a, %lanemask_lt; mov.u32 b, %lanemask_ge; or.b32 ones, a, b;
    setp.ne.u32 p, %2, 0; vote.sync.ballot.b32 a, p, -1; @!p mad.lo.s32 a, a, ones, ones;
    setp.ne.u32 p, %3, 0; vote.sync.ballot.b32 b, p, -1; @!p mad.lo.s32 b, b, ones, ones;
    lop3.b32 %0, %1, a, b, 0x80; }";

/// A work-group, from [`NdItem::group`](super::NdItem::group). All its items must reach each of its operations.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Group(pub(super) ());

/// A sub-group, from [`NdItem::sub_group`](super::NdItem::sub_group). All its items must reach each of its operations.
///
/// Sub-groups are runs of a group's items in linear order. The last is partial if the group's size is no multiple of
/// [`max_size`](Self::max_size).
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct SubGroup(pub(super) ());

#[device(library)]
impl SubGroup {
    /// Its position among the sub-groups of its group.
    pub fn id(self) -> usize {
        raw::local_index() / self.max_size()
    }

    /// The number of sub-groups in its group.
    pub fn count(self) -> usize {
        raw::group_size().div_ceil(self.max_size())
    }

    /// The item's position in it.
    pub fn local_id(self) -> usize {
        raw::local_index() % self.max_size()
    }

    /// The number of items in a full sub-group on this device.
    pub fn max_size(self) -> usize {
        raw::sub_group_size()
    }

    /// The number of its items.
    pub fn size(self) -> usize {
        let partial = raw::group_size() % self.max_size();
        if partial != 0 && self.id() == raw::group_size() / self.max_size() { partial } else { self.max_size() }
    }

    /// Waits for its items. Each then sees what the others wrote before.
    pub fn barrier(self) {
        raw::sub_group_barrier();
    }

    /// A bit for each item whose condition is true, by [`local_id`](Self::local_id).
    pub fn ballot(self, condition: bool) -> u64 {
        raw::ballot(condition)
    }

    /// Whether any item's condition is true.
    pub fn any(self, condition: bool) -> bool {
        self.ballot(condition) != 0
    }

    /// A bit for each item whose value has the same lowest `bits` bits as this one's. It costs a ballot for each bit.
    pub fn matching(self, value: u32, bits: u32) -> u64 {
        if raw::group_size() == 1 {
            return 1;
        }
        let mask = |bit: u32| if bit < bits { 1u32.wrapping_shl(bit) } else { 0 };
        // This ballot also has lowering see to it that all items are here.
        let mut peers = self.ballot(true);
        if matches!(target::current(), Target::Cuda { .. }) {
            for pair in 0..bits.min(u32::BITS).div_ceil(2) {
                let operands = (peers as u32, value & mask(pair << 1), value & mask(pair << 1 | 1));
                // SAFETY: it writes only its result and its own registers, and all items run it.
                peers = u64::from(unsafe { target::ptx_volatile::<u32>(AGREEING_PTX, operands) });
            }
            return peers;
        }
        for bit in 0..bits.min(u32::BITS) {
            let set = self.ballot(value & mask(bit) != 0);
            peers &= if value & mask(bit) != 0 { set } else { !set };
        }
        peers
    }

    /// The value of the item at position `from`, or the item's own if there is none.
    pub fn shuffle<T: DeviceType + Copy>(self, value: T, from: usize) -> T {
        raw::shuffle(value, if from < self.size() { from } else { self.local_id() })
    }

    /// The value of the item that is `distance` before this one, or the item's own if there is none.
    pub fn shuffle_up<T: DeviceType + Copy>(self, value: T, distance: usize) -> T {
        raw::shuffle(value, self.local_id().checked_sub(distance).unwrap_or(self.local_id()))
    }

    /// The value of the item that is `distance` after this one, or the item's own if there is none.
    pub fn shuffle_down<T: DeviceType + Copy>(self, value: T, distance: usize) -> T {
        self.shuffle(value, self.local_id().saturating_add(distance))
    }

    /// The value of the item at `local_id() ^ mask`, or the item's own if there is none.
    pub fn shuffle_xor<T: DeviceType + Copy>(self, value: T, mask: usize) -> T {
        self.shuffle(value, self.local_id() ^ mask)
    }

    /// The value of the item at position `from`, which must exist.
    pub fn broadcast<T: DeviceType + Plain>(self, value: T, from: usize) -> T {
        assert!(from < self.size(), "cannot broadcast from item {from} of a sub-group of {}", self.size());
        raw::shuffle(value, from)
    }

    /// All items' values, combined in order by an associative function.
    pub fn reduce_with<T: DeviceType + Plain>(self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        for step in 0..self.steps() {
            let from = self.local_id().wrapping_add(1usize.wrapping_shl(step));
            let later = raw::shuffle(value, from);
            if from < self.size() {
                value = combine(value, later);
            }
        }
        raw::shuffle(value, 0)
    }

    /// The values of the items up to and including this one, combined in order by an associative function.
    pub fn inclusive_scan_with<T: DeviceType + Plain>(self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        for step in 0..self.steps() {
            let distance = 1usize.wrapping_shl(step);
            let earlier = raw::shuffle(value, self.local_id().wrapping_sub(distance));
            if self.local_id() >= distance {
                value = combine(earlier, value);
            }
        }
        value
    }

    /// `start` and the values of the items before this one, combined in order by an associative function.
    pub fn exclusive_scan_with<T: DeviceType + Plain>(self, value: T, start: T, combine: impl Fn(T, T) -> T) -> T {
        self.exclusive_of(self.inclusive_scan_with(value, &combine), start, &combine)
    }

    fn exclusive_of<T: DeviceType + Plain>(self, inclusive: T, start: T, combine: impl Fn(T, T) -> T) -> T {
        let before = self.shuffle_up(inclusive, 1);
        if self.local_id() == 0 { start } else { combine(start, before) }
    }

    /// How many doublings span it.
    fn steps(self) -> u32 {
        self.max_size().min(raw::group_size()).next_power_of_two().ilog2()
    }
}

#[device(library)]
impl Group {
    /// Its position among the groups, counted through all dimensions.
    pub fn id(self) -> usize {
        raw::group_index()
    }

    /// The item's position in it, counted through all dimensions.
    pub fn local_id(self) -> usize {
        raw::local_index()
    }

    /// The number of its items.
    pub fn size(self) -> usize {
        raw::group_size()
    }

    /// As [`NdItem::barrier`](super::NdItem::barrier).
    pub fn barrier(self) {
        raw::group_barrier();
    }

    /// For how many items the condition is true.
    pub fn count_if(self, condition: bool) -> usize {
        raw::count(condition) as usize
    }

    /// Whether any item's condition is true.
    pub fn any(self, condition: bool) -> bool {
        raw::count(condition) != 0
    }

    /// The value of the item at position `from`, which must exist and be the same for all.
    pub fn broadcast<T: DeviceType + Plain>(self, value: T, from: usize) -> T {
        assert!(from < self.size(), "cannot broadcast from item {from} of a group of {}", self.size());
        // Beside the value goes the first item's `from`. With any other, an item would read what nobody wrote.
        let slots = raw::scratch::<(T, u16)>();
        if self.local_id() == 0 {
            slots[0].1 = from as u16;
        }
        if self.local_id() == from {
            slots[SubGroup(()).id()].0 = value;
        }
        self.barrier();
        let first = usize::from(slots[0].1);
        assert!(from == first, "a group's items must broadcast from one item, not from both {first} and {from}");
        let value = slots[from / raw::sub_group_size()].0;
        self.barrier();
        value
    }

    /// All items' values, combined in order by an associative function.
    pub fn reduce_with<T: DeviceType + Plain>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let sub_group = SubGroup(());
        let part = sub_group.reduce_with(value, &combine);
        self.exchange(part, sub_group.local_id() == 0, |parts| fold(parts[0], &parts[1..], &combine))
    }

    /// The values of the items up to and including this one, combined in order by an associative function.
    pub fn inclusive_scan_with<T: DeviceType + Plain>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let own = SubGroup(()).inclusive_scan_with(value, &combine);
        self.earlier_sub_groups(own, &combine).map_or(own, |earlier| combine(earlier, own))
    }

    /// `start` and the values of the items before this one, combined in order by an associative function.
    pub fn exclusive_scan_with<T: DeviceType + Plain>(self, value: T, start: T, combine: impl Fn(T, T) -> T) -> T {
        let own = SubGroup(()).inclusive_scan_with(value, &combine);
        let start = self.earlier_sub_groups(own, &combine).map_or(start, |earlier| combine(start, earlier));
        SubGroup(()).exclusive_of(own, start, &combine)
    }

    /// The total of the sub-groups before this item's, from each item's inclusive scan of its own.
    fn earlier_sub_groups<T: DeviceType + Plain>(self, scanned: T, combine: impl Fn(T, T) -> T) -> Option<T> {
        let sub_group = SubGroup(());
        self.exchange(scanned, sub_group.local_id().wrapping_add(1) == sub_group.size(), |totals| {
            let (first, others) = totals[..sub_group.id()].split_first()?;
            Some(fold(*first, others, &combine))
        })
    }

    /// Shows `read` a value for each sub-group, from the item of it that `gives`.
    fn exchange<T: DeviceType + Plain, R>(self, value: T, gives: bool, read: impl FnOnce(&[T]) -> R) -> R {
        let values = raw::scratch::<T>();
        if gives {
            values[SubGroup(()).id()] = value;
        }
        self.barrier();
        let result = read(values);
        // The next exchange of this type uses the same memory.
        self.barrier();
        result
    }
}

#[device(library)]
fn fold<T: Copy>(first: T, others: &[T], combine: impl Fn(T, T) -> T) -> T {
    others.iter().fold(first, |total, value| combine(total, *value))
}

macro_rules! derived {
    ($($scope:ident)*) => {$(
        #[device(library)]
        impl $scope {
            /// Whether every item's condition is true.
            pub fn all(self, condition: bool) -> bool {
                !self.any(!condition)
            }

            /// All items' values, combined by an operator such as [`Plus`](super::operators::Plus).
            pub fn reduce<T: DeviceType + Plain, O: Operator<T>>(self, value: T, _operator: O) -> T {
                self.reduce_with(value, O::combine)
            }

            /// The values of the items up to and including this one, combined by an operator.
            pub fn inclusive_scan<T: DeviceType + Plain, O: Operator<T>>(self, value: T, _operator: O) -> T {
                self.inclusive_scan_with(value, O::combine)
            }

            /// The values of the items before this one, combined by an operator. The first item gets its identity.
            pub fn exclusive_scan<T: DeviceType + Plain, O: Operator<T>>(self, value: T, _operator: O) -> T {
                self.exclusive_scan_with(value, O::identity(), O::combine)
            }
        }
    )*};
}
derived!(Group SubGroup);
