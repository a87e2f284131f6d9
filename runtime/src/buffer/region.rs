//! Some elements of a buffer, and how they get to where they are needed.
//!
//! Borrows do the ordering between threads. Whoever passes `writes` holds the elements exclusively, so while they are
//! shared no current copy of them changes, and the lock guards only the making of more copies. Nothing here waits for
//! jobs: the caller has done so, or is the job whose turn it is.

use std::{ptr, ptr::NonNull, slice, sync::Arc};

use falx_backends::{
    abi::GPU_BUFFER_ALIGN,
    driver::{Direction, repeat},
};

use super::{
    Health, RawBuffer, Replica,
    contents::{HOST, Parts, Pattern, Places, Whereabouts},
};
use crate::{
    Device, Error, ErrorKind, Result,
    arguments::Access,
    span::Span,
    timeline::{Ending, Entry, Timeline, Use},
};

#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(crate) raw: &'a RawBuffer,
    pub(crate) start: usize,
    pub(crate) len: usize,
}

/// A [`Region`] that keeps its buffer alive.
pub struct KeptRegion {
    raw: Arc<RawBuffer>,
    start: usize,
    len: usize,
}

impl KeptRegion {
    pub fn get(&self) -> Region<'_> {
        Region { raw: &self.raw, start: self.start, len: self.len }
    }
}

/// Where some elements can be had.
pub(super) enum Source<'a> {
    Pattern(Pattern),
    Host(NonNull<u8>),
    /// With their address.
    Device(&'a Replica, u64),
}

impl<'a> Region<'a> {
    pub(crate) fn keep(self) -> KeptRegion {
        KeptRegion { raw: self.raw.share(), start: self.start, len: self.len }
    }

    /// Some of its elements, which must be within it.
    pub(crate) fn part(self, start: usize, len: usize) -> Self {
        assert!(start <= self.len && len <= self.len - start);
        Self { raw: self.raw, start: self.start + start, len }
    }

    /// A new buffer of the same element, which must be one for which zeros are valid.
    pub(crate) fn like(self, len: usize) -> Arc<RawBuffer> {
        RawBuffer::new(len, self.raw.element, None)
    }

    /// An empty buffer is tracked as one element, so that it too can fail.
    #[inline]
    pub(crate) fn span(self) -> Span {
        Span { start: self.start, end: if self.raw.len == 0 { 1 } else { self.start + self.len } }
    }

    pub(crate) fn element(self) -> std::alloc::Layout {
        self.raw.element
    }

    pub(crate) fn element_size(self) -> usize {
        self.raw.element.size()
    }

    pub(crate) fn element_align(self) -> usize {
        self.raw.element.align()
    }

    /// Whether a timeline has all of it, or can make it without a transfer.
    pub(crate) fn is_within_reach_of(self, timeline: &Timeline) -> bool {
        let is_ready = self.raw.known_replica(timeline).is_some_and(|it| self.raw.contents.is_ready(it.place, false));
        is_ready || !self.absences(timeline).any(|is_absent| is_absent)
    }

    /// Its bytes, once its buffer has memory.
    pub(crate) fn size(self) -> usize {
        self.len * self.element_size()
    }

    #[inline]
    fn offset(self) -> usize {
        self.start.wrapping_mul(self.element_size())
    }

    /// How many bytes past an address for a GPU's wide accesses it starts.
    #[inline]
    pub(crate) fn misalignment(self) -> u64 {
        // Only adopted memory starts anywhere else.
        let base = self.raw.home.and_then(|_| self.raw.replicas().next()).map_or(0, |replica| replica.address);
        base.wrapping_add(self.offset() as u64) % u64::from(GPU_BUFFER_ALIGN)
    }

    /// Its address on a timeline, if that is in pinned memory.
    pub(crate) fn pinned_address(self, timeline: &Timeline) -> Option<u64> {
        self.raw.known_replica(timeline).filter(|replica| replica.is_pinned()).map(|replica| self.address(replica))
    }

    #[inline]
    pub(crate) fn address(self, replica: &Replica) -> u64 {
        replica.address + self.offset() as u64
    }

    #[inline]
    pub(crate) fn used(self, replica: &Replica, access: Access) -> Use {
        Use { track: replica.track, span: self.span(), access }
    }

    pub(crate) fn health(self) -> &'a Arc<Health> {
        &self.raw.health
    }

    /// Its address on a device or else on the host, where it gets memory. Only an upload that is `needed` is not left for later.
    pub(crate) fn reserve(self, timeline: Option<&'static Timeline>, needed: bool) -> Result<u64> {
        self.check_home(timeline)?;
        match timeline {
            Some(timeline) => {
                let replica = self.raw.replica_on(timeline)?;
                if needed && !self.is_within_reach_of(timeline) {
                    self.on_device(timeline, false)?;
                }
                Ok(self.address(replica))
            }
            None => self.on_host_as_it_is().map(|start| start.as_ptr().expose_provenance() as u64),
        }
    }

    pub(crate) fn home(self) -> Option<Device> {
        self.raw.home
    }

    /// Refuses explicit device memory anywhere but on its device. `None` stands for the host's memory.
    #[inline]
    pub(crate) fn check_home(self, timeline: Option<&Timeline>) -> Result<()> {
        match self.raw.home {
            Some(home) if home.timeline().map(ptr::from_ref) != timeline.map(ptr::from_ref) => Err(Error::new(
                ErrorKind::Invalid,
                format!("this `DeviceMemory` is on {home}, and only a copy can bring its elements anywhere else"),
            )),
            _ => Ok(()),
        }
    }

    /// Its replicas on all timelines but one.
    fn replicas_besides(self, timeline: Option<&Timeline>) -> impl Iterator<Item = &'a Replica> {
        self.raw.replicas().filter(move |replica| timeline.is_none_or(|it| !ptr::eq(it, replica.timeline)))
    }

    /// Retires the entries that a use would follow, but for those of a timeline that will order it by itself. Before a
    /// write, this also keeps them from seeing a failure of that write.
    pub(super) fn settle(self, writes: bool, besides: Option<&Timeline>) {
        for replica in self.replicas_besides(besides) {
            replica.timeline.wait_for_conflicts(replica.track, self.span(), writes);
        }
    }

    /// Whether a use on this timeline might have to wait for another.
    #[inline]
    pub(crate) fn is_busy_elsewhere(self, timeline: &Timeline, writes: bool) -> bool {
        self.replicas_besides(Some(timeline)).any(|it| it.timeline.has_conflicts(it.track, self.span(), writes))
    }

    /// The failure that retired work has left, unless work in flight replaces the elements.
    #[inline]
    pub(crate) fn known_failure(self) -> Option<Error> {
        self.raw.health.failure(self.span())?;
        self.failure()
    }

    /// Waits for the entries that write it, and gives its failure.
    pub(crate) fn failure(self) -> Option<Error> {
        self.settle(false, None);
        self.raw.health.failure(self.span())
    }

    /// Sets the failure, after the entries in flight have seen or set the old one.
    pub(crate) fn set_failure(self, failure: Option<Error>) {
        self.settle(true, None);
        self.raw.health.replace(self.span(), failure);
    }

    /// Sets every element and ends any failure, with no wait for the device that last used them. They are written where
    /// they are next used.
    pub(crate) fn fill(self, pattern: Pattern) {
        let busy = self.raw.replicas().find(|it| it.timeline.has_conflicts(it.track, self.span(), true));
        // An entry with no work ends the failure in its turn.
        let is_ordered = busy.is_some_and(|replica| {
            self.settle(true, Some(replica.timeline));
            let uses = [self.used(replica, Access::Replace)];
            replica.timeline.enqueue(Entry::new(None, &uses, Ending::Fill), |_, _| Ok(())).is_ok()
        });
        if !is_ordered {
            self.set_failure(None);
        }
        let (mut parts, filled) = (self.raw.contents.lock(), Whereabouts { current: 0, pattern: Some(pattern) });
        for (span, _) in parts.of(self.span()).into_iter().filter(|(_, old)| old.pattern != filled.pattern) {
            parts.set(span, filled.clone());
        }
        drop(parts);
        // The owner of adopted memory expects to find it there. After an error, the next use tries again.
        match self.home().map(|home| home.timeline()) {
            Some(Some(timeline)) => _ = self.on_device(timeline, false),
            Some(None) => _ = self.on_host(false),
            None => {}
        }
    }

    /// Makes the host's copy current, and gives the first element there.
    #[inline]
    pub(crate) fn on_host(self, writes: bool) -> Result<NonNull<u8>> {
        self.check_home(None)?;
        self.settle(writes, None);
        let start = self.on_host_as_it_is()?;
        if !self.raw.contents.is_ready(HOST, writes) {
            self.update(None, writes)?;
        }
        Ok(start)
    }

    /// The first element in the host's memory, current or not.
    pub(crate) fn on_host_as_it_is(self) -> Result<NonNull<u8>> {
        // An empty region orders nothing, so memory that was lent may be gone by now.
        self.raw.host_memory().map(|start| start.map_addr(|address| address.saturating_add(self.offset())))
    }

    /// Its replica, if an entry can use that as it stands, with wide accesses and no job or other device to wait for.
    #[inline(always)]
    pub(crate) fn ready_on(self, timeline: &Timeline, writes: bool) -> Option<&'a Replica> {
        let replica = self.raw.known_replica(timeline)?;
        let is_ready = self.raw.contents.is_ready(replica.place, writes) && self.raw.claims.are_none();
        (is_ready && !replica.is_pinned() && self.address(replica).is_multiple_of(GPU_BUFFER_ALIGN.into()))
            .then_some(replica)
    }

    /// Makes a device's copy current for the next entry on its timeline.
    #[inline]
    pub(crate) fn on_device(self, timeline: &'static Timeline, writes: bool) -> Result<&'a Replica> {
        match self.raw.known_replica(timeline) {
            Some(replica) if self.raw.contents.is_ready(replica.place, writes) => Ok(replica),
            _ => self.bring_to(timeline, writes),
        }
    }

    #[cold]
    fn bring_to(self, timeline: &'static Timeline, writes: bool) -> Result<&'a Replica> {
        self.check_home(Some(timeline))?;
        let replica = self.raw.replica_on(timeline)?;
        self.settle(writes, Some(timeline));
        self.update(Some(replica), writes)?;
        Ok(replica)
    }

    /// Brings the elements that a replica, or else the host, lacks. Ahead of a write, it becomes their only holder.
    fn update(self, replica: Option<&Replica>, writes: bool) -> Result<()> {
        let (place, mut parts) = (replica.map_or(HOST, |it| it.place), self.raw.contents.lock());
        for (span, whereabouts) in parts.of(self.span()).into_iter().filter(|(_, it)| it.current & place == 0) {
            let part = Self { raw: self.raw, start: span.start, len: span.end.min(self.raw.len) - span.start };
            match replica.filter(|replica| !replica.is_pinned()) {
                Some(replica) => part.update_replica(&mut parts, replica, whereabouts)?,
                None => part.update_host(&mut parts, whereabouts).map(drop)?,
            }
        }
        if writes {
            parts.set(self.span(), Whereabouts::only(place));
        }
        Ok(())
    }

    /// For a region that is within one part.
    fn update_host(self, parts: &mut Parts, whereabouts: Whereabouts) -> Result<Whereabouts> {
        // Entries may still use pinned memory that a fill has made stale.
        self.settle(false, None);
        // SAFETY: the host has room for the region, and nothing uses a copy that is not current.
        unsafe { self.source(self.span(), &whereabouts).copy_to(self.on_host_as_it_is()?, self.size()) }?;
        Ok(self.note_current(parts, whereabouts, HOST))
    }

    /// For a region that is within one part.
    fn update_replica(self, parts: &mut Parts, replica: &Replica, mut whereabouts: Whereabouts) -> Result<()> {
        let (timeline, address, size) = (replica.timeline, self.address(replica), self.size());
        match &whereabouts.pattern {
            _ if size == 0 => {}
            Some(pattern) => {
                let uses = [self.used(replica, Access::Refresh)];
                let entry = Entry { verdict: pattern.keeper(), ..Entry::new(None, &uses, Ending::Fill) };
                // SAFETY: the entry keeps both the replica and the pattern, whose unit divides an element's size.
                timeline.enqueue(entry, |stream, _| unsafe {
                    timeline.accelerator.fill(stream, address, size, pattern.unit())
                })?;
            }
            None => {
                if whereabouts.current & HOST == 0 {
                    whereabouts = self.update_host(parts, whereabouts)?;
                }
                // SAFETY: both have room for the region. Whoever made the replica stale retired its users first.
                unsafe { timeline.transfer(Direction::ToDevice, self.on_host_as_it_is()?, address, size) }?;
            }
        }
        self.note_current(parts, whereabouts, replica.place);
        Ok(())
    }

    fn note_current(self, parts: &mut Parts, mut whereabouts: Whereabouts, place: Places) -> Whereabouts {
        whereabouts.current |= place;
        parts.set(self.span(), whereabouts.clone());
        whereabouts
    }

    /// The cheapest place to read one part of the buffer from.
    pub(super) fn source(self, span: Span, whereabouts: &Whereabouts) -> Source<'a> {
        let offset = self.raw.bytes(span).start;
        match (&whereabouts.pattern, self.raw.host.get()) {
            (Some(pattern), _) => Source::Pattern(pattern.clone()),
            // SAFETY: the part is within the buffer.
            (_, Some(host)) if whereabouts.current & HOST != 0 => Source::Host(unsafe { host.start().add(offset) }),
            _ => {
                let replica = self.raw.replicas().find(|it| it.place & whereabouts.current != 0);
                let replica = replica.expect("some copy is current");
                Source::Device(replica, replica.address + offset as u64)
            }
        }
    }
}

impl Source<'_> {
    /// # Safety
    ///
    /// The source's part has `size` bytes, and nothing writes it. `to` has as many, which nothing else uses.
    pub(super) unsafe fn copy_to(&self, to: NonNull<u8>, size: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match *self {
                Self::Pattern(ref pattern) => {
                    repeat(pattern.unit(), slice::from_raw_parts_mut(to.as_ptr().cast(), size))
                }
                Self::Host(from) => to.copy_from_nonoverlapping(from, size),
                Self::Device(replica, address) => replica.timeline.transfer(Direction::ToHost, to, address, size)?,
            }
        }
        Ok(())
    }
}
