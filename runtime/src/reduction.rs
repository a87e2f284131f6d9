//! Launches with reductions.
//!
//! The kernel runs in groups, even over a plain range, and each leaves its total in a buffer of this module's. More
//! launches then combine the totals until one is left. Nothing depends on timing, so neither does a float's rounding.

use crate::{
    Arguments, Error, ErrorKind, Event, Queue, Result,
    arguments::{Access, Argument},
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
    submit_steps(queue, launch, arguments).map_err(|error| launch::fail_outputs(arguments, error))
}

fn submit_steps(queue: &Queue, launch: Launch, arguments: &dyn Arguments) -> Result<Event> {
    let (mut reductions, mut has_local) = (Vec::new(), false);
    arguments.visit(&mut |argument| match argument {
        Argument::Reduction { result, combine } => reductions.push((result, combine)),
        Argument::Local { .. } => has_local = true,
        _ => {}
    });
    if let Some((result, _)) = reductions.iter().find(|(result, _)| result.len() != 1) {
        let message =
            format!("a reduction's result goes to a buffer of one element, but this one has {}", result.len());
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    // Lowering would take the covering groups for the user's own.
    if has_local && launch.extents.group.is_none() {
        let message = "a `#[local]` parameter needs work-groups: take an `NdItem`, and launch with an `NdRange`";
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    let group = launch.extents.group.unwrap_or_else(|| covering_group(&launch.extents));
    let groups = std::iter::zip(launch.extents.size, group).map(|(size, group)| size.div_ceil(group.max(1)));
    let groups = groups.fold(1, usize::saturating_mul);
    let totals: Vec<_> = reductions.iter().map(|(result, _)| result.like(groups)).collect();

    let launch = Launch { covering_group: Some(group), ..launch };
    let kernel = queue.device().0.kernels.get(&launch)?;
    let mut event = launch::submit(queue, launch, &WithTotals { arguments, totals: &totals })?;
    let mut results = Access::Replace;
    for ((result, source), mut totals) in std::iter::zip(reductions, totals) {
        loop {
            let groups = totals.len().div_ceil(GROUP_ITEMS * TOTALS_PER_ITEM).max(1);
            let extents = Extents { group: Some([1, 1, GROUP_ITEMS]), ..Extents::new([groups * GROUP_ITEMS]) };
            let step = Launch { source, extents, covering_group: None, continues: Some(kernel) };
            let fewer = (groups > 1).then(|| result.like(groups));
            let to = fewer.as_ref().unwrap_or(result);
            event = launch::submit(queue, step, &Combining { from: &totals, to, arguments, results })?;
            results = Access::Write;
            let Some(fewer) = fewer else { break };
            totals = fewer;
        }
    }
    Ok(event)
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
                visitor(Argument::Buffer { buffer: totals.next().expect("each has one"), access: Access::Write })
            }
            other => visitor(other),
        });
    }
}

/// One step's arguments. It is linked to all the user's outputs, so that its failure reaches them and the later steps.
struct Combining<'a> {
    from: &'a RawBuffer,
    to: &'a RawBuffer,
    arguments: &'a dyn Arguments,
    /// The first step replaces all the results.
    results: Access,
}

impl Arguments for Combining<'_> {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(Argument<'a>)) {
        visitor(Argument::Buffer { buffer: self.from, access: Access::Read });
        visitor(Argument::Buffer { buffer: self.to, access: self.results });
        self.arguments.visit(&mut |argument| match argument {
            Argument::Reduction { result, .. } => visitor(Argument::Linked { buffer: result, access: self.results }),
            Argument::Buffer { buffer, access } if access.writes() => visitor(Argument::Linked { buffer, access }),
            _ => {}
        });
    }
}
