//! Launches with reductions.
//!
//! The kernel runs in groups, even over a plain range, and each leaves its total in a buffer of this module's. More
//! launches then combine the totals until one is left. Nothing depends on timing, so neither does a float's rounding.

use std::{
    alloc::Layout,
    mem,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use falx_compiler::Plain;

use crate::{
    Buffer, Device, Error, ErrorKind, Result, Storage, StorageMut,
    arguments::{Access, Argument, List},
    buffer::{RawBuffer, Region},
    launch::{Launch, Request},
    lock,
    range::Extents,
};

/// The items of a group that the user did not choose.
const GROUP_ITEMS: usize = 256;

/// How many totals each item of a combining launch takes.
#[doc(hidden)]
pub const TOTALS_PER_ITEM: usize = 32;

#[inline]
pub fn is_among(arguments: &[Argument]) -> bool {
    arguments.iter().any(|argument| matches!(argument, Argument::Reduction { .. }))
}

/// Calls `step` with each launch that one with reductions stands for.
pub fn each_step(
    device: Device,
    request: &Request,
    arguments: &[Argument],
    step: &mut dyn FnMut(Launch, &[Argument]) -> Result<()>,
) -> Result<()> {
    let reductions = arguments.iter().filter_map(|argument| match *argument {
        Argument::Reduction { result, combine } => Some((result, combine)),
        _ => None,
    });
    if let Some((result, _)) = reductions.clone().find(|(result, _)| result.len != 1) {
        let message = format!("a reduction's result goes to a buffer of one element, but this one has {}", result.len);
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    // Lowering would take the covering groups for the user's own.
    if request.extents.group.is_none() && arguments.iter().any(|argument| matches!(argument, Argument::Local { .. })) {
        let message = "a `#[local]` parameter needs work-groups: take an `NdItem`, and launch with an `NdRange`";
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    let group = request.extents.group.unwrap_or_else(|| covering_group(&request.extents));
    let groups = std::iter::zip(request.extents.size, group).map(|(size, group)| size.div_ceil(group.max(1)));
    let groups = groups.fold(1, usize::saturating_mul);
    let mut scratch: Vec<_> = reductions.clone().map(|(result, _)| Scratch::of(result, !request.is_recorded)).collect();
    let totals: Vec<_> = scratch.iter_mut().map(|scratch| scratch.take(groups)).collect();

    let mut each_totals = totals.iter().map(|totals| Argument::buffer(totals.all(), Access::Replace));
    let with_totals = arguments.iter().map(|argument| match argument {
        Argument::Reduction { .. } => each_totals.next().expect("each has one"),
        other => *other,
    });
    let with_totals: List = with_totals.collect();
    let first = Launch::new(device, &Request { covering_group: Some(group), ..*request }, &with_totals)?;
    step(first, &with_totals)?;

    // The first combining step replaces all the results.
    let mut results = Access::Replace;
    for (((result, source), mut totals), scratch) in reductions.zip(totals.iter().cloned()).zip(&mut scratch) {
        loop {
            let groups = totals.all().len.div_ceil(GROUP_ITEMS * TOTALS_PER_ITEM).max(1);
            let extents = Extents { group: Some([1, 1, GROUP_ITEMS]), ..Extents::new([groups * GROUP_ITEMS]) };
            let request = Request { source, extents, covering_group: None, continues: Some(first.kernel), ..*request };
            let fewer = (groups > 1).then(|| scratch.take(groups));
            let (to, access) = fewer.as_ref().map_or((result, results), |fewer| (fewer.all(), Access::Replace));
            let own = [Argument::buffer(totals.all(), Access::Read), Argument::buffer(to, access)];
            let list: List = own.into_iter().chain(links(arguments, results)).collect();
            step(Launch::new(device, &request, &list)?, &list)?;
            drop(list);
            results = Access::Write;
            let Some(fewer) = fewer else { break };
            totals = fewer;
        }
    }
    Ok(())
}

/// The buffers of totals for one result. The next reduction into that element gets them again, which spares it an allocation
/// and a fill, and lets a graph of it keep its addresses. It would follow this one anyway.
struct Scratch<'a> {
    result: Region<'a>,
    /// A recording has its own.
    is_shared: bool,
    old: Vec<Arc<RawBuffer>>,
    taken: Vec<Arc<RawBuffer>>,
}

impl<'a> Scratch<'a> {
    fn of(result: Region<'a>, is_shared: bool) -> Self {
        let mut last = lock(&result.raw.totals);
        let old = if is_shared && last.0 == result.start { mem::take(&mut last.1) } else { Vec::new() };
        Self { result, is_shared, old, taken: Vec::new() }
    }

    fn take(&mut self, len: usize) -> Arc<RawBuffer> {
        let buffer = self.find(self.result.element(), len).unwrap_or_else(|| self.result.like(len));
        self.taken.push_mut(buffer).clone()
    }

    /// An empty launch would not end the failure of an old one.
    fn find(&mut self, element: Layout, len: usize) -> Option<Arc<RawBuffer>> {
        let place = self.old.iter().position(|it| (it.all().element(), it.all().len) == (element, len) && len != 0)?;
        Some(self.old.swap_remove(place))
    }
}

/// Lends a library's algorithm the same kind of buffer, which may hold anything and may be failed.
#[doc(hidden)]
pub fn with_scratch<S: StorageMut, T: Plain, R>(
    result: &mut S,
    len: usize,
    work: impl FnOnce(&mut S, &mut Buffer<T>) -> R,
) -> R {
    let region = Storage::region(&*result).keep();
    let mut scratch = Scratch::of(region.get(), true);
    // SAFETY: nothing else has it, and any bits are valid for the elements of both its old and its new user.
    let old = scratch.find(Layout::new::<T>(), len).map(|raw| unsafe { Buffer::from_raw(raw) });
    let mut buffer = old.unwrap_or_else(|| Buffer::zeroed(len));
    let outcome = as_scratch(&mut buffer, |buffer| work(result, buffer));
    scratch.taken.push(buffer.into_raw());
    outcome
}

/// Lends a buffer to an algorithm for contents that are no result.
#[doc(hidden)]
pub fn as_scratch<T, R>(buffer: &mut Buffer<T>, work: impl FnOnce(&mut Buffer<T>) -> R) -> R {
    buffer.region().raw.is_scratch.store(true, Relaxed);
    let outcome = work(buffer);
    buffer.region().raw.is_scratch.store(false, Relaxed);
    outcome
}

/// A buffer as an argument that owes nothing to its old values, and so ends their failure.
#[doc(hidden)]
pub struct Replaced<'a, T>(pub &'a mut Buffer<T>);

#[diagnostic::do_not_recommend]
impl<T> Storage for Replaced<'_, T> {
    type Element = T;

    fn region(&self) -> Region<'_> {
        Buffer::region(self.0)
    }
}

#[diagnostic::do_not_recommend]
impl<T> StorageMut for Replaced<'_, T> {
    fn access(&self) -> Access {
        Access::Replace
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if self.is_shared {
            *lock(&self.result.raw.totals) = (self.result.start, mem::take(&mut self.taken));
        }
    }
}

/// Links a combining step to all the user's outputs, so that its failure reaches them and the later steps.
fn links<'a>(arguments: &[Argument<'a>], results: Access) -> impl Iterator<Item = Argument<'a>> {
    arguments.iter().filter_map(move |argument| match *argument {
        Argument::Reduction { result, .. } => Some(Argument::Linked { buffer: result, access: results }),
        Argument::Buffer { buffer, access } if access.writes() => {
            Some(Argument::Linked { buffer, access: Access::Write })
        }
        _ => None,
    })
}

/// A full group that follows the rows of a plain range, and wastes few items on narrow ones.
pub fn covering_group(extents: &Extents) -> [usize; 3] {
    let fit = |size: usize, room: usize| size.min(room).next_power_of_two();
    let [_, rows, columns] = extents.size;
    let x = if extents.dimensions == 1 { GROUP_ITEMS } else { fit(columns, GROUP_ITEMS) };
    let y = if extents.dimensions == 3 { fit(rows, GROUP_ITEMS / x) } else { GROUP_ITEMS / x };
    // GPUs allow no deeper group.
    [(GROUP_ITEMS / (x * y)).min(64), y, x]
}
