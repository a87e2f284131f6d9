//! Launches with reductions.
//!
//! The kernel runs in groups, even over a plain range, and each leaves its total in a buffer of this module's. More
//! launches then combine the totals until one is left. Nothing depends on timing, so neither does a float's rounding.

use crate::{
    Arguments, Error, ErrorKind, Event, Queue, Result,
    arguments::{Argument, Source},
    buffer::RawBuffer,
    launch::{self, Launch},
    range::Extents,
};

/// The items of a group that the user did not choose.
const GROUP_ITEMS: usize = 256;

/// How many totals each item of a combining launch takes.
#[doc(hidden)]
pub const TOTALS_PER_ITEM: usize = 32;

pub fn submit(queue: &Queue, launch: Launch, arguments: &dyn Arguments) -> Result<Event> {
    let mut reductions = Vec::new();
    arguments.visit(&mut |argument| {
        if let Argument::Reduction { result, combine } = argument {
            reductions.push((result, combine));
        }
    });
    if let Some((result, _)) = reductions.iter().find(|(result, _)| result.len() != 1) {
        let message =
            format!("a reduction's result goes to a buffer of one element, but this one has {}", result.len());
        return Err(launch::fail_outputs(arguments, Error::new(ErrorKind::Invalid, message)));
    }
    let group = launch.extents.group.unwrap_or_else(|| covering_group(&launch.extents));
    let groups = std::iter::zip(launch.extents.size, group).map(|(size, group)| size.div_ceil(group.max(1)));
    let groups = groups.fold(1, usize::saturating_mul);
    let totals: Vec<_> = reductions.iter().map(|(result, _)| result.like(groups)).collect();

    let first = launch::submit(
        queue,
        Launch { covering_group: Some(group), ..launch },
        &WithTotals { arguments, totals: &totals },
    );
    let mut outcomes =
        std::iter::zip(reductions, totals).map(|((result, combine), totals)| finish(queue, combine, totals, result));
    first
        .and_then(|first| outcomes.try_fold(first, |_, last| last))
        .map_err(|error| launch::fail_outputs(arguments, error))
}

/// Combines totals until one is left.
fn finish(queue: &Queue, combine: Source, mut totals: RawBuffer, result: &RawBuffer) -> Result<Event> {
    loop {
        let groups = totals.len().div_ceil(GROUP_ITEMS * TOTALS_PER_ITEM).max(1);
        let extents = Extents { group: Some([1, 1, GROUP_ITEMS]), ..Extents::new([groups * GROUP_ITEMS]) };
        let launch = Launch { source: combine, extents, covering_group: None, continues_last: true };
        if groups == 1 {
            return launch::submit(queue, launch, &Combining { from: &totals, to: result });
        }
        let fewer = result.like(groups);
        launch::submit(queue, launch, &Combining { from: &totals, to: &fewer })?;
        totals = fewer;
    }
}

/// A full group that follows the rows of a plain range, and wastes few items on narrow ones.
fn covering_group(extents: &Extents) -> [usize; 3] {
    let fit = |size: usize, room: usize| size.min(room).next_power_of_two();
    let [_, rows, columns] = extents.size;
    let x = if extents.dimensions == 1 { GROUP_ITEMS } else { fit(columns, GROUP_ITEMS) };
    let y = if extents.dimensions == 3 { fit(rows, GROUP_ITEMS / x) } else { GROUP_ITEMS / x };
    // GPUs allow no deeper group.
    [(GROUP_ITEMS / (x * y)).min(64), y, x]
}

/// The user's arguments, with a buffer of totals for each reduction.
struct WithTotals<'a> {
    arguments: &'a dyn Arguments,
    totals: &'a [RawBuffer],
}

impl Arguments for WithTotals<'_> {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(Argument<'a>)) {
        let mut totals = self.totals.iter();
        self.arguments.visit(&mut |argument| match argument {
            Argument::Reduction { .. } => {
                visitor(Argument::Buffer { buffer: totals.next().expect("each has one"), writes: true })
            }
            other => visitor(other),
        });
    }
}

struct Combining<'a> {
    from: &'a RawBuffer,
    to: &'a RawBuffer,
}

impl Arguments for Combining<'_> {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(Argument<'a>)) {
        visitor(Argument::Buffer { buffer: self.from, writes: false });
        visitor(Argument::Buffer { buffer: self.to, writes: true });
    }
}
