//! Covers a range with a GPU's grids of groups of threads. All triples are `[z, y, x]`.

use crate::{abi::MAX_GROUP_SIZE, generate::divide_up};

/// What one call to a driver's launch function may ask for.
pub struct Limits {
    /// The most threads of a group in each dimension.
    pub group: [u32; 3],
    /// The most groups in each dimension.
    pub groups: [u32; 3],
}

/// One call to the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// Its first item, or its first group for a kernel with groups.
    pub origin: [u64; 3],
    pub groups: [u32; 3],
    pub group: [u32; 3],
}

/// Calls `launch` with each of the grids that together cover `range` once. Nearly always there is just one.
#[inline(always)]
pub fn cover<E>(
    range: [u64; 3],
    items_per_thread: u32,
    limits: &Limits,
    mut launch: impl FnMut(Grid) -> Result<(), E>,
) -> Result<(), E> {
    let items = u64::from(items_per_thread);
    let threads = [range[0], range[1], divide_up(range[2], items)];
    // Most ranges are one short row, and a launch would feel the work of the general case.
    if let [1, 1, count] = threads
        && let groups = count.div_ceil(MAX_GROUP_SIZE.into())
        && groups <= limits.groups[2].into()
    {
        let group = [1, 1, count.min(MAX_GROUP_SIZE.into()) as u32];
        return launch(Grid { origin: [0; 3], groups: [1, 1, groups as u32], group });
    }
    let group = group_shape(threads, limits.group);
    let each = |d: usize| u64::from(group[d]);
    let groups = [divide_up(threads[0], each(0)), divide_up(threads[1], each(1)), divide_up(threads[2], each(2))];
    cover_groups(
        groups,
        group,
        limits,
        #[inline(always)]
        |Grid { origin: [z, y, x], groups, group }| {
            launch(Grid { origin: [z * each(0), y * each(1), x * each(2) * items], groups, group })
        },
    )
}

/// The same for a number of groups of a given shape. The origins count groups.
#[inline(always)]
pub fn cover_groups<E>(
    groups: [u64; 3],
    group: [u32; 3],
    limits: &Limits,
    mut launch: impl FnMut(Grid) -> Result<(), E>,
) -> Result<(), E> {
    if (0..3).all(|d| groups[d] <= limits.groups[d].into()) {
        return launch(Grid { origin: [0; 3], groups: [groups[0] as u32, groups[1] as u32, groups[2] as u32], group });
    }
    cover_in_parts(groups, group, limits, &mut launch)
}

#[cold]
fn cover_in_parts<E>(
    groups: [u64; 3],
    group: [u32; 3],
    limits: &Limits,
    launch: &mut dyn FnMut(Grid) -> Result<(), E>,
) -> Result<(), E> {
    // The first group and the number of groups of each part of one dimension.
    let parts = |d: usize| {
        let most = u64::from(limits.groups[d]);
        (0..groups[d]).step_by(most as usize).map(move |first| (first, (groups[d] - first).min(most) as u32))
    };
    for (z, deep) in parts(0) {
        for (y, high) in parts(1) {
            for (x, wide) in parts(2) {
                launch(Grid { origin: [z, y, x], groups: [deep, high, wide], group })?;
            }
        }
    }
    Ok(())
}

/// A full group wherever the range allows, with a warp on consecutive items.
///
/// Wide rows get a tile, so that a stencil's neighbours share a cache. Narrow rows are taken whole: warps are cut from
/// the group in row order, so several rows fill one with no idle lanes.
#[inline]
fn group_shape(threads: [u64; 3], most: [u32; 3]) -> [u32; 3] {
    let fit = |d: usize, room: u32| threads[d].min(room.min(most[d]).into()) as u32;
    if let [1, 1, _] = threads {
        return [1, 1, fit(2, MAX_GROUP_SIZE)];
    }
    let x = fit(2, if (65..256).contains(&threads[2]) { 32 } else { 64 });
    let y = fit(1, MAX_GROUP_SIZE / x);
    let z = fit(0, MAX_GROUP_SIZE / (x * y));
    // With few rows, they get the threads that are left, in whole warps.
    [z, y, fit(2, (MAX_GROUP_SIZE / (y * z) / 32 * 32).max(x))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_full_and_follow_rows() {
        let shape = |threads| group_shape(threads, [64, 1024, 1024]);
        assert_eq!(shape([1, 1, 5]), [1, 1, 5]);
        assert_eq!(shape([1, 1, 1 << 28]), [1, 1, 256]);
        assert_eq!(shape([1, 4096, 4096]), [1, 4, 64]);
        assert_eq!(shape([1, 4096, 65]), [1, 8, 32]);
        assert_eq!(shape([1, 3, 4096]), [1, 3, 64]);
        assert_eq!(shape([1, 70_001, 3]), [1, 85, 3]);
        assert_eq!(shape([70_001, 2, 2]), [64, 2, 2]);
    }

    #[test]
    fn each_item_is_in_exactly_one_grid() {
        let limits = Limits { group: [64, 1024, 1024], groups: [2, 3, 2] };
        let ranges = [[1, 1, 1], [1, 1, 4099], [1, 2000, 3], [500, 1, 1], [7, 45, 300], [130, 2, 65]];
        for (range, items) in ranges.into_iter().flat_map(|range| [(range, 1), (range, 4)]) {
            let mut visits = vec![0; range.iter().product::<u64>() as usize];
            let visit = |Grid { origin, groups, group }| {
                assert!(group.iter().product::<u32>() <= MAX_GROUP_SIZE && origin[2] % u64::from(items) == 0);
                assert!((0..3).all(|d| (1..=limits.groups[d]).contains(&groups[d]) && group[d] <= limits.group[d]));
                let span = |d: usize, each| origin[d]..range[d].min(origin[d] + u64::from(groups[d] * group[d] * each));
                for (z, y) in span(0, 1).flat_map(|z| span(1, 1).map(move |y| (z, y))) {
                    span(2, items).for_each(|x| visits[((z * range[1] + y) * range[2] + x) as usize] += 1);
                }
                Ok::<_, ()>(())
            };
            cover(range, items, &limits, visit).unwrap();
            assert!(visits.iter().all(|&count| count == 1), "{range:?} with {items} items per thread");
        }
    }
}
