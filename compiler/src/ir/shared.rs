//! What items share: groups, and atomic accesses.

use super::{Binary, Memory, Values};

/// The work-groups of a kernel that has them.
///
/// A launch runs whole groups, enough to cover its range, and every item of each. An item's *local index* counts through
/// its group with the last dimension fastest. Each run of `sub_group_size` local indices is a sub-group, so only a
/// group's last can be partial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    /// The items of a group as `[z, y, x]`, with ones in front of a range of fewer dimensions.
    pub size: [u32; 3],
    /// A power of two, at most 64.
    pub sub_group_size: u32,
}

impl Group {
    /// The number of items in a group.
    pub fn items(self) -> u32 {
        self.size.iter().product()
    }
}

/// Which items an operation concerns. Later scopes hold earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[expect(missing_docs)]
pub enum Scope {
    SubGroup,
    Group,
    Device,
    System,
}

/// As `std::sync::atomic::Ordering`. An operation takes only those that Rust allows for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs)]
pub enum Ordering {
    Relaxed,
    Release,
    Acquire,
    AcqRel,
    SeqCst,
}

/// An atomic access to an `I32` or an `I64` or, for `FloatAdd` alone, to a float.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    /// What it does.
    pub op: AtomicOp,
    /// A writable buffer or local memory.
    pub memory: Memory,
    /// The `I64` byte offset, and then the operands that `op` takes.
    pub operands: Values,
    /// How it orders other accesses. A compare-and-exchange that fails has the part of this that a load can have.
    pub ordering: Ordering,
    /// The items that it is atomic for.
    pub scope: Scope,
}

/// What an atomic access does. Each takes one operand and gives the old value, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs)]
pub enum AtomicOp {
    /// Takes no operand.
    Load,
    /// Gives no result.
    Store,
    Swap,
    /// Takes the expected value and the new one. It never fails spuriously.
    CompareExchange,
    Add,
    Sub,
    And,
    Or,
    Xor,
    SignedMin,
    UnsignedMin,
    SignedMax,
    UnsignedMax,
    /// May flush subnormals.
    FloatAdd,
}

impl AtomicOp {
    /// How many operands it takes after the offset.
    pub fn arity(self) -> usize {
        match self {
            Self::Load => 0,
            Self::CompareExchange => 2,
            _ => 1,
        }
    }

    /// The operation on the old value and the operand that gives the new value, if there is one.
    pub fn arithmetic(self) -> Option<Binary> {
        Some(match self {
            Self::Load | Self::Store | Self::Swap | Self::CompareExchange => return None,
            Self::Add => Binary::Add,
            Self::Sub => Binary::Sub,
            Self::And => Binary::And,
            Self::Or => Binary::Or,
            Self::Xor => Binary::Xor,
            Self::SignedMin => Binary::SignedMin,
            Self::UnsignedMin => Binary::UnsignedMin,
            Self::SignedMax => Binary::SignedMax,
            Self::UnsignedMax => Binary::UnsignedMax,
            Self::FloatAdd => Binary::FloatAdd,
        })
    }
}

impl Ordering {
    /// Whether later accesses stay after it.
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel | Self::SeqCst)
    }

    /// Whether earlier accesses stay before it.
    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcqRel | Self::SeqCst)
    }
}
