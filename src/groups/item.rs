//! A work item that belongs to a group.

use falx_compiler::source::LocalType;

use super::{Group, SubGroup, raw};
use crate::{DeviceType, device};

/// The item of a kernel that is launched with an [`NdRange`](crate::NdRange) of `D` dimensions.
///
/// The last dimension is the fastest. A dimension that does not exist is a bad index.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct NdItem<const D: usize>(());

impl<const D: usize> falx_runtime::GroupItem<D> for NdItem<D> {}

#[device(library)]
impl<const D: usize> NdItem<D> {
    /// Its position in the range.
    pub fn global_id(self, dimension: usize) -> usize {
        self.global_ids()[dimension]
    }

    /// Its position in its group.
    pub fn local_id(self, dimension: usize) -> usize {
        self.local_ids()[dimension]
    }

    /// Its group's position among the groups.
    pub fn group_id(self, dimension: usize) -> usize {
        self.group_ids()[dimension]
    }

    /// [`global_id`](Self::global_id) in every dimension, as for `let [y, x] = item.global_ids();`.
    pub fn global_ids(self) -> [usize; D] {
        raw::global_ids()
    }

    /// [`local_id`](Self::local_id) in every dimension.
    pub fn local_ids(self) -> [usize; D] {
        raw::local_ids()
    }

    /// [`group_id`](Self::group_id) in every dimension.
    pub fn group_ids(self) -> [usize; D] {
        raw::group_ids()
    }

    /// The size of the range.
    pub fn global_range(self, dimension: usize) -> usize {
        raw::global_ranges::<D>()[dimension]
    }

    /// The size of a group. It is a constant to the compiler.
    pub fn local_range(self, dimension: usize) -> usize {
        raw::local_ranges::<D>()[dimension]
    }

    /// The number of groups.
    pub fn group_range(self, dimension: usize) -> usize {
        raw::group_ranges::<D>()[dimension]
    }

    /// Its position in the range, counted through all dimensions.
    pub fn global_linear_id(self) -> usize {
        let mut id = 0usize;
        if D > 2 {
            id = self.global_id(D.wrapping_sub(3)).wrapping_mul(self.global_range(D.wrapping_sub(2)));
        }
        if D > 1 {
            id = id.wrapping_add(self.global_id(D.wrapping_sub(2))).wrapping_mul(self.global_range(D.wrapping_sub(1)));
        }
        id.wrapping_add(self.global_id(D.wrapping_sub(1)))
    }

    /// Its position in its group, counted through all dimensions.
    pub fn local_linear_id(self) -> usize {
        raw::local_index()
    }

    /// Its group's position, counted through all dimensions.
    pub fn group_linear_id(self) -> usize {
        raw::group_index()
    }

    /// Waits for all items of the group. Each then sees what the others wrote before, in local and global memory.
    pub fn barrier(self) {
        raw::group_barrier();
    }

    /// Memory that the items of the group share, of the type that the result is given. It starts with unspecified values.
    ///
    /// Call this only in the kernel's outermost block, and hand the result to helpers.
    pub fn local<'a, T: LocalType>(self) -> &'a mut T {
        raw::local()
    }

    /// Its group, for operations of all those items.
    pub fn group(self) -> Group {
        Group(())
    }

    /// Its sub-group: the items of its group that run in step, as a warp, a wavefront or the lanes of a vector.
    pub fn sub_group(self) -> SubGroup {
        SubGroup(())
    }
}
