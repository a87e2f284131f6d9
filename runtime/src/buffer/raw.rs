//! A buffer without its element type: which copies of its data exist, and which are current.
//!
//! Borrows do the ordering between threads. Whoever passes `writes` holds the buffer exclusively, so while it is shared
//! no current copy changes, and the lock guards only the making of more copies.

use std::{
    alloc::Layout,
    mem::MaybeUninit,
    ptr::{self, NonNull},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicPtr, Ordering},
    },
};

use falx_backends::driver::{Direction, freeze, repeat};

use super::{
    host::HostMemory,
    replica::{Health, Replica},
};
use crate::{Error, ErrorKind, Result, lock, timeline::Timeline};

pub struct RawBuffer {
    len: usize,
    element: Layout,
    health: Arc<Health>,
    copies: Mutex<Copies>,
    /// The replica that can be read, and the one that can be written, with no change to `copies`; or null. They spare
    /// a repeated launch the lock.
    ready: [AtomicPtr<Replica>; 2],
}

/// A pattern or at least one current copy always gives the contents.
struct Copies {
    pattern: Option<Pattern>,
    host: Option<HostMemory>,
    host_is_current: bool,
    /// Each with whether it is current.
    replicas: Vec<(Arc<Replica>, bool)>,
}

/// Contents that can be made anywhere without a transfer.
enum Pattern {
    /// Only as a buffer's first contents, so that fresh host memory has them already.
    Zeros,
    /// Every element has these bytes.
    Repeat(Box<[u8]>),
}

impl RawBuffer {
    /// Holds zeros if there are no `contents`.
    pub(super) fn new(len: usize, element: Layout, contents: Option<HostMemory>) -> Self {
        let (pattern, host_is_current) = (contents.is_none().then_some(Pattern::Zeros), contents.is_some());
        let copies = Copies { pattern, host: contents, host_is_current, replicas: Vec::new() };
        Self { len, element, health: Arc::default(), copies: Mutex::new(copies), ready: Default::default() }
    }

    /// A new buffer of the same element, which must be one for which zeros are valid.
    pub(crate) fn like(&self, len: usize) -> Self {
        Self::new(len, self.element, None)
    }

    /// Whoever takes the lock may change the copies, so nothing is known to be ready afterwards.
    fn copies(&self) -> MutexGuard<'_, Copies> {
        let copies = lock(&self.copies);
        self.ready.iter().for_each(|ready| ready.store(ptr::null_mut(), Ordering::Relaxed));
        copies
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The failure that retired launches have left.
    fn known_failure(&self) -> Option<Error> {
        self.health.failure()
    }

    /// The known failure, unless a launch in flight replaces the contents.
    #[inline]
    pub(crate) fn lasting_failure(&self) -> Option<Error> {
        self.known_failure()?;
        self.copies().replicas.iter().for_each(|(replica, _)| replica.wait_for_writers());
        self.known_failure()
    }

    /// Sets the failure, after the launches in flight have seen or set the old one.
    pub(crate) fn replace_failure(&self, failure: Option<Error>) -> Option<Error> {
        self.copies().replicas.iter().for_each(|(replica, _)| replica.wait_for_users());
        self.health.replace(failure)
    }

    /// Makes the host's copy current. It stays where it is for the life of the buffer.
    pub(crate) fn on_host(&self, writes: bool) -> Result<NonNull<u8>> {
        let mut copies = self.copies();
        let start = self.update_host(&mut copies)?;
        if writes {
            copies.keep_only(None);
        }
        Ok(start)
    }

    /// [`Self::on_host`] for the user, who gets the buffer's failure instead if it has one.
    pub(super) fn checked_on_host(&self, writes: bool) -> Result<NonNull<u8>> {
        self.copies().replicas.iter().for_each(|(replica, _)| replica.wait_for_writers());
        match self.known_failure() {
            Some(error) => Err(error.report()),
            None => self.on_host(writes),
        }
    }

    /// Makes a GPU's copy current for the next launch on its timeline.
    #[inline]
    pub(crate) fn on_device(&self, timeline: &'static Timeline, writes: bool) -> Result<&Replica> {
        // SAFETY: `ready` and `prepare` point only to this buffer's replicas, which it keeps until it is dropped.
        unsafe {
            match self.ready[usize::from(writes)].load(Ordering::Acquire).as_ref() {
                Some(replica) if ptr::eq(replica.timeline, timeline) => Ok(replica),
                _ => Ok(&*self.prepare(timeline, writes)?),
            }
        }
    }

    #[cold]
    fn prepare(&self, timeline: &'static Timeline, writes: bool) -> Result<*const Replica> {
        let mut copies = self.copies();
        let place = match copies.replicas.iter().position(|(replica, _)| ptr::eq(replica.timeline, timeline)) {
            Some(place) => place,
            None => {
                copies.replicas.push((Arc::new(Replica::new(timeline, self.size()?, self.health.clone())?), false));
                copies.replicas.len() - 1
            }
        };
        let (replica, is_current) = copies.replicas[place].clone();
        if !is_current {
            self.update_replica(&mut copies, &replica)?;
            copies.replicas[place].1 = true;
        }
        if writes {
            copies.keep_only(Some(place));
        }
        let replica = Arc::as_ptr(&replica);
        self.ready[..=usize::from(writes)].iter().for_each(|ready| ready.store(replica.cast_mut(), Ordering::Release));
        Ok(replica)
    }

    pub(super) fn fill(&mut self, element: &[MaybeUninit<u8>]) {
        let mut copies = self.copies();
        copies.keep_only(None);
        (copies.pattern, copies.host_is_current) = (Some(Pattern::Repeat(freeze(&mut element.to_vec()).into())), false);
        self.health.replace(None);
    }

    pub(super) fn overwrite(&mut self, bytes: &[MaybeUninit<u8>]) -> Result<()> {
        assert_eq!(bytes.len(), self.size()?);
        let mut copies = self.copies();
        let start = self.host_memory(&mut copies)?;
        copies.keep_only(None);
        // SAFETY: the sizes are equal, and `&mut self` shows that nothing borrows the host's copy.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), start.as_ptr().cast(), bytes.len()) };
        self.health.replace(None);
        Ok(())
    }

    fn size(&self) -> Result<usize> {
        self.len
            .checked_mul(self.element.size())
            .filter(|&size| size <= isize::MAX as usize)
            .ok_or_else(|| self.no_room())
    }

    fn no_room(&self) -> Error {
        let (len, each) = (self.len, self.element.size());
        let size = len as u128 * each as u128;
        Error::new(ErrorKind::OutOfMemory, format!("cannot allocate {size} bytes for a buffer of {len} elements"))
    }

    fn host_memory(&self, copies: &mut Copies) -> Result<NonNull<u8>> {
        let memory = match &mut copies.host {
            Some(memory) => memory,
            none => none.insert(HostMemory::zeroed(self.size()?, self.element.align()).ok_or_else(|| self.no_room())?),
        };
        Ok(memory.start())
    }

    fn update_host(&self, copies: &mut Copies) -> Result<NonNull<u8>> {
        let start = self.host_memory(copies)?;
        if copies.host_is_current {
            return Ok(start);
        }
        let size = self.size()?;
        // SAFETY: the memory has this size, and nothing borrows a copy that is not current.
        let bytes = unsafe { NonNull::slice_from_raw_parts(start.cast::<MaybeUninit<u8>>(), size).as_mut() };
        match &copies.pattern {
            Some(Pattern::Zeros) => {}
            Some(Pattern::Repeat(element)) => repeat(element, bytes),
            None => {
                let (replica, _) = copies.replicas.iter().find(|(_, current)| *current).expect("some copy is current");
                replica.wait_for_writers();
                if size != 0 {
                    // SAFETY: the replica has this size.
                    unsafe {
                        replica.timeline.copy(Direction::ToHost, replica.address(), bytes.as_mut_ptr() as u64, size)
                    }?;
                }
            }
        }
        copies.host_is_current = true;
        Ok(start)
    }

    fn update_replica(&self, copies: &mut Copies, replica: &Replica) -> Result<()> {
        let (stream, address, size) = (replica.timeline.stream, replica.address(), self.size()?);
        match &copies.pattern {
            Some(_) if size == 0 => {}
            // SAFETY: the replica has this size.
            Some(Pattern::Zeros) => unsafe { stream.fill(replica.timeline.queue, address, size, &[0]) }?,
            Some(Pattern::Repeat(element)) => {
                // SAFETY: the replica has this size, and the element lasts until the wait.
                let filled = unsafe { stream.fill(replica.timeline.queue, address, size, element) };
                stream.wait(replica.timeline.queue).and(filled)?;
            }
            None => {
                let bytes = self.update_host(copies)?.as_ptr() as u64;
                if size != 0 {
                    // SAFETY: both copies have this size, and a current copy does not change under the lock.
                    unsafe { replica.timeline.copy(Direction::ToDevice, bytes, address, size) }?;
                }
            }
        }
        Ok(())
    }
}

impl Copies {
    /// Makes one replica, or else the host's copy, the only current one, ahead of a write to it. Launches elsewhere are
    /// retired first, so that they do not see a failure of that write.
    fn keep_only(&mut self, kept: Option<usize>) {
        (self.pattern, self.host_is_current) = (None, kept.is_none());
        for (place, (replica, is_current)) in self.replicas.iter_mut().enumerate() {
            if Some(place) != kept {
                replica.wait_for_users();
                *is_current = false;
            }
        }
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        self.replicas.drain(..).for_each(|(replica, _)| replica.timeline.release(replica));
    }
}
