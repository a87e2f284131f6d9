//! What the `check` device finds, and how that travels in a launch's panic record.

use cranelift_entity::packed_option::ReservedValue;
use falx_compiler::ir::{Memory, Scope, Site};

use crate::abi::PanicRecord;

/// A mistake that ended a launch on the `check` device. Offsets are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's text covers its fields")]
pub enum Finding {
    /// Two accesses to one byte conflict, and neither happens before the other. They are in the order that they ran.
    Race { memory: Memory, offset: u64, first: (Step, AccessKind), second: (Step, AccessKind) },
    /// A read of local memory that no item of the group had written.
    Unwritten { memory: Memory, offset: u64, read: (Step, AccessKind) },
    /// An item waits at a collective, and another of that scope has returned or waits at a different one.
    Divergence { scope: Scope, waiting: Step, absent: Step, has_returned: bool },
}

/// An item at a place in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// Its position in the range, as `[z, y, x]`.
    pub item: [u64; 3],
    /// What the last [`Op::At`](falx_compiler::ir::Op::At) named, if there was one.
    pub site: Option<Site>,
}

/// What an item does to shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum AccessKind {
    Read,
    Write,
    /// An atomic load, or a compare-and-exchange that fails.
    AtomicRead(Scope),
    /// Any other atomic access.
    AtomicWrite(Scope),
}

impl AccessKind {
    /// Whether it may change the memory.
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite(_))
    }

    /// The items that it is atomic for, if it is atomic.
    pub fn scope(self) -> Option<Scope> {
        match self {
            Self::Read | Self::Write => None,
            Self::AtomicRead(scope) | Self::AtomicWrite(scope) => Some(scope),
        }
    }
}

impl Step {
    /// Code that no `At` names has the reserved site.
    pub(super) fn new(item: [u64; 3], site: Site) -> Self {
        Self { item, site: Some(site).filter(|site| !site.is_reserved_value()) }
    }
}

// A record's `site` is 32 bits wide for a panic, which leaves these free.
const RACE: u64 = 1 << 32;
const UNWRITTEN: u64 = 2 << 32;
const DIVERGENCE: u64 = 3 << 32;

impl Finding {
    /// What a record holds, unless that is a panic.
    pub fn read(record: &PanicRecord) -> Option<Self> {
        let words = &mut record.words.iter().copied();
        Some(match record.site {
            RACE => {
                Self::Race { memory: take(words)?, offset: take(words)?, first: take(words)?, second: take(words)? }
            }
            UNWRITTEN => Self::Unwritten { memory: take(words)?, offset: take(words)?, read: take(words)? },
            DIVERGENCE => Self::Divergence {
                scope: take(words)?,
                waiting: take(words)?,
                absent: take(words)?,
                has_returned: words.next()? != 0,
            },
            _ => return None,
        })
    }

    /// The `site` and `words` of its record.
    pub(super) fn encode(self) -> (u64, Vec<u64>) {
        match self {
            Self::Race { memory, offset, first, second } => (RACE, ((memory, offset), (first, second)).words()),
            Self::Unwritten { memory, offset, read } => (UNWRITTEN, ((memory, offset), read).words()),
            Self::Divergence { scope, waiting, absent, has_returned } => {
                (DIVERGENCE, ((scope, waiting), (absent, u64::from(has_returned))).words())
            }
        }
    }
}

trait Words: Sized {
    fn words(self) -> Vec<u64>;
    fn take(words: &mut dyn Iterator<Item = u64>) -> Option<Self>;
}

fn take<T: Words>(words: &mut dyn Iterator<Item = u64>) -> Option<T> {
    T::take(words)
}

impl Words for u64 {
    fn words(self) -> Vec<u64> {
        vec![self]
    }

    fn take(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
        words.next()
    }
}

impl<A: Words, B: Words> Words for (A, B) {
    fn words(self) -> Vec<u64> {
        [self.0.words(), self.1.words()].concat()
    }

    fn take(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
        Some((take(words)?, take(words)?))
    }
}

impl Words for Memory {
    fn words(self) -> Vec<u64> {
        vec![self.as_u32().into()]
    }

    fn take(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
        Some(Self::from_u32(words.next()? as u32))
    }
}

impl Words for Scope {
    fn words(self) -> Vec<u64> {
        vec![self as u64]
    }

    fn take(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
        let word = words.next()?;
        [Self::SubGroup, Self::Group, Self::Device, Self::System].into_iter().find(|&scope| scope as u64 == word)
    }
}

impl Words for Step {
    fn words(self) -> Vec<u64> {
        self.item.into_iter().chain([self.site.map_or(u64::MAX, |site| site.as_u32().into())]).collect()
    }

    fn take(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
        let item = [words.next()?, words.next()?, words.next()?];
        Some(Self { item, site: u32::try_from(words.next()?).ok().map(Site::from_u32) })
    }
}

impl Words for AccessKind {
    fn words(self) -> Vec<u64> {
        match self {
            Self::Read => vec![0],
            Self::Write => vec![1],
            Self::AtomicRead(scope) => (2, scope).words(),
            Self::AtomicWrite(scope) => (3, scope).words(),
        }
    }

    fn take(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
        Some(match words.next()? {
            0 => Self::Read,
            1 => Self::Write,
            2 => Self::AtomicRead(take(words)?),
            _ => Self::AtomicWrite(take(words)?),
        })
    }
}
