//! The optimisations that can be turned off, and what they say of their work.

use std::fmt;

/// An optimisation. None changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Pass {
    /// Compiles variants of a kernel that know its scalars, sizes and alignments.
    Specialize,
    /// Takes bounds checks out of a GPU's loops, and out of the way of its loads.
    Hoist,
    /// Runs several items in one thread.
    Widen,
    /// Makes one kernel of consecutive launches.
    Fuse,
    /// Makes a graph of a repeating run of small launches.
    Graphs,
    /// Times a kernel's variants on its real launches, and keeps the fastest.
    Tune,
}

impl Pass {
    /// Each of them.
    pub const ALL: [Self; 6] = [Self::Specialize, Self::Hoist, Self::Widen, Self::Fuse, Self::Graphs, Self::Tune];

    /// Its name in `FALX_OFF` and in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Specialize => "specialize",
            Self::Hoist => "hoist",
            Self::Widen => "widen",
            Self::Fuse => "fuse",
            Self::Graphs => "graphs",
            Self::Tune => "tune",
        }
    }

    /// A note that it did something.
    pub fn did(self, text: impl Into<String>) -> Note {
        Note { pass: self, is_done: true, text: text.into() }
    }

    /// A note of why it did not.
    pub fn skipped(self, reason: impl Into<String>) -> Note {
        Note { pass: self, is_done: false, text: reason.into() }
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A set of [`Pass`]es.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Passes(u8);

impl Passes {
    /// Whether it has this one.
    #[inline]
    pub const fn contains(self, pass: Pass) -> bool {
        self.0 >> pass as u8 & 1 != 0
    }

    /// The same with one more.
    pub const fn with(self, pass: Pass) -> Self {
        Self(self.0 | 1 << pass as u8)
    }
}

impl FromIterator<Pass> for Passes {
    fn from_iter<I: IntoIterator<Item = Pass>>(passes: I) -> Self {
        passes.into_iter().fold(Self::default(), Self::with)
    }
}

/// What a pass did to a kernel, or why it did not.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// The pass.
    pub pass: Pass,
    /// Whether it changed anything.
    pub is_done: bool,
    /// What it did or why it did not, in one line.
    pub text: String,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}{}", self.pass, if self.is_done { "" } else { "no, " }, self.text)
    }
}
