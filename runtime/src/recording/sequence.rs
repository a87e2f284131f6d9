//! Takes down the steps of a recording.

use std::{fmt, ptr};

use falx_compiler::Plain;

use crate::{
    Arguments, Device, Error, ErrorKind, KernelCall, LaunchRange, Result, Storage, StorageMut,
    arguments::{Access, Argument, Kept, List, buffers, bytes_of},
    buffer::{KeptRegion, Pattern, Region, check_lengths},
    launch::{Launch, Request},
    reduction,
};

/// Takes the steps of a [`Recording`](crate::Recording). They run in this order at each replay.
pub struct Sequence<'a> {
    device: Device,
    given: Vec<(Region<'a>, Access)>,
    plan: Plan,
    /// The first step that was refused, in case the closure went on.
    refusal: Option<Error>,
}

/// Steps, for buffers of certain lengths.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The totals of its reductions. They come after the user's buffers in a replay's list.
    pub scratch: Vec<KeptRegion>,
    /// The length of each of the user's buffers, and how far it is from an aligned address.
    extents: Vec<(usize, u64)>,
    /// Whether two of them shared elements. A step may then name the wrong one of the two, which is right only for them.
    has_aliases: bool,
}

pub enum Step {
    Launch(Launch, Vec<Kept<Place>>),
    Fill(Place, Pattern),
    Copy(Place, Place),
}

/// Some elements of one of a replay's buffers.
#[derive(Clone, Copy)]
pub struct Place {
    pub buffer: usize,
    /// In bytes, as `size` is.
    pub offset: usize,
    pub size: usize,
    pub len: usize,
}

fn extent((region, _): (Region, Access)) -> (usize, u64) {
    (region.len, region.misalignment())
}

impl Plan {
    /// Whether it was made for buffers like these.
    pub fn fits(&self, given: &[Argument]) -> bool {
        !self.has_aliases && buffers(given).map(extent).eq(self.extents.iter().copied())
    }
}

impl<'a> Sequence<'a> {
    pub(super) fn new(device: Device, given: &[Argument<'a>]) -> Self {
        let given: Vec<_> = buffers(given).collect();
        let overlap = |a: Region, b: Region| ptr::eq(a.raw, b.raw) && a.span().overlaps(b.span());
        let has_aliases = (0..given.len()).any(|later| given[..later].iter().any(|it| overlap(it.0, given[later].0)));
        let plan = Plan { extents: given.iter().copied().map(extent).collect(), has_aliases, ..Plan::default() };
        Self { device, given, plan, refusal: None }
    }

    pub(super) fn finish(self) -> Result<Plan> {
        self.refusal.map_or(Ok(self.plan), Err)
    }

    /// Records [`Queue::parallel_for`](crate::Queue::parallel_for).
    ///
    /// # Errors
    ///
    /// The kernel cannot be compiled or prints, its range is too large, or a buffer is not one of the recording's.
    pub fn parallel_for<Item, A: Arguments>(
        &mut self,
        range: impl LaunchRange<Item>,
        call: KernelCall<Item, A>,
    ) -> Result<()> {
        let request = Request {
            source: call.source,
            extents: range.extents(),
            covering_group: None,
            continues: None,
            is_recorded: true,
        };
        let mut list = List::new();
        call.arguments.list(&mut list);
        self.noting_refusal(|this| this.launches(&request, &list))
    }

    /// Records [`Queue::copy`](crate::Queue::copy).
    ///
    /// # Errors
    ///
    /// The lengths differ, or a buffer is not one of the recording's.
    pub fn copy<T: Plain>(
        &mut self,
        from: &impl Storage<Element = T>,
        to: &mut impl StorageMut<Element = T>,
    ) -> Result<()> {
        self.noting_refusal(|this| {
            let (from, to) =
                (this.place(from.region(), Access::Read)?, this.place(Storage::region(&*to), Access::Write)?);
            check_lengths(from.len, to.len, "buffer")?;
            this.plan.steps.extend((to.size != 0).then_some(Step::Copy(from, to)));
            Ok(())
        })
    }

    /// Records [`Queue::fill`](crate::Queue::fill).
    ///
    /// # Errors
    ///
    /// The buffer is not one of the recording's.
    pub fn fill<T: Plain>(&mut self, to: &mut impl StorageMut<Element = T>, value: T) -> Result<()> {
        self.noting_refusal(|this| this.fill_with(Storage::region(&*to), Pattern::of(bytes_of(&[value]))))
    }

    fn noting_refusal(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        step(self).inspect_err(|error| _ = self.refusal.get_or_insert(error.clone()))
    }

    fn fill_with(&mut self, region: Region, pattern: Pattern) -> Result<()> {
        let place = self.place(region, Access::Write)?;
        self.plan.steps.extend((place.size != 0).then_some(Step::Fill(place, pattern)));
        Ok(())
    }

    fn launches(&mut self, request: &Request, arguments: &[Argument]) -> Result<()> {
        for (region, access) in buffers(arguments) {
            self.place(region, access)?;
            if access == Access::WriteOnly {
                self.fill_with(region, Pattern::Zeros)?;
            }
        }
        if reduction::is_among(arguments) {
            return reduction::each_step(self.device, request, arguments, &mut |launch, arguments| {
                self.launch(launch, arguments)
            });
        }
        self.launch(Launch::new(self.device, request, arguments)?, arguments)
    }

    /// The user's own buffers have been found, so any other is a reduction's.
    fn launch(&mut self, launch: Launch, arguments: &[Argument]) -> Result<()> {
        if launch.kernel.prints {
            return Err(launch.blame(Error::new(ErrorKind::Invalid, "a kernel that prints cannot be recorded")));
        }
        let mut place = |region: &Region| {
            self.find(*region, false).unwrap_or_else(|| {
                self.plan.scratch.push(region.keep());
                self.find(*region, false).expect("it was just added")
            })
        };
        let arguments = arguments.iter().map(|argument| argument.keep(&mut place)).collect();
        self.plan.steps.extend((!launch.is_empty()).then_some(Step::Launch(launch, arguments)));
        Ok(())
    }

    fn place(&self, region: Region, access: Access) -> Result<Place> {
        let message = "a recording's steps can use only the buffers that were given to `record`";
        self.find(region, access.writes()).ok_or_else(|| Error::new(ErrorKind::Invalid, message))
    }

    fn find(&self, region: Region, writes: bool) -> Option<Place> {
        let scratch = self.plan.scratch.iter().map(|buffer| (buffer.get(), Access::Write));
        let mut all = self.given.iter().copied().chain(scratch).enumerate();
        let (buffer, (whole, _)) = all.find(|(_, (whole, access))| {
            let is_within = whole.start <= region.start && region.start + region.len <= whole.start + whole.len;
            ptr::eq(whole.raw, region.raw) && is_within && (access.writes() || !writes)
        })?;
        let bytes = |len: usize| len.wrapping_mul(region.element_size());
        Some(Place { buffer, offset: bytes(region.start - whole.start), size: bytes(region.len), len: region.len })
    }
}

impl fmt::Debug for Sequence<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence").field("steps", &self.plan.steps.len()).finish_non_exhaustive()
    }
}
