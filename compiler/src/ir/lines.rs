//! The source line of each instruction, for profilers and for people who read generated code.
//!
//! The lines stand beside the code and not in it, so no pass decides differently for them. A pass that copies code keeps
//! them by calling [`Builder::follow`]. An instruction without one counts as a part of the line before it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Builder, Instruction, Kernel, Op, Value};
use crate::abi::ENTRY;

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    /// The file's path, which is absolute if the file was found.
    pub file: Arc<str>,
    /// Counted from 1.
    pub number: u32,
}

/// A kernel's lines. There are none unless lowering was asked for them.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    /// The kernel's first line, for the code that passes put around the user's.
    pub start: Option<Line>,
    /// The kernel's name in the source.
    pub name: Option<Arc<str>>,
    by_anchor: FxHashMap<Anchor, Line>,
}

/// What tells an instruction from the others, wherever it moves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Anchor {
    Result(Value),
    Effect(Op),
}

impl Anchor {
    fn of(Instruction { op, results }: &Instruction) -> Option<Self> {
        match (op, results.first()) {
            // A construct is appended after its contents, and all barriers look alike, so an `At` stands before each.
            (Op::If { .. } | Op::Block { .. } | Op::Loop { .. } | Op::Barrier(_) | Op::Fence(..), _) => None,
            (_, Some(&result)) => Some(Self::Result(result)),
            (_, None) => Some(Self::Effect(op.clone())),
        }
    }
}

impl Lines {
    /// Whether no instruction has a line.
    pub fn is_empty(&self) -> bool {
        self.by_anchor.is_empty()
    }

    /// The line of one of the kernel's instructions.
    pub fn of(&self, instruction: &Instruction) -> Option<&Line> {
        if self.is_empty() { None } else { self.by_anchor.get(&Anchor::of(instruction)?) }
    }

    pub(super) fn insert(&mut self, instruction: &Instruction, line: &Line) {
        self.by_anchor.extend(Anchor::of(instruction).map(|anchor| (anchor, line.clone())));
    }
}

impl Kernel {
    /// The symbol of its code. With lines, that has its name for a profiler to show.
    pub fn entry(&self) -> String {
        let Some(name) = &self.lines.name else { return ENTRY.into() };
        let words = name.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        // The prefix keeps it apart from a target's own words and functions.
        Vec::from_iter(["falx"].into_iter().chain(words)).join("_")
    }
}

impl Builder {
    /// Gives what is appended from now on the line of an instruction of `source`.
    pub fn follow(&mut self, source: &Kernel, instruction: &Instruction) {
        if let Some(line) = source.lines.of(instruction) {
            self.line = Some(line.clone());
        }
    }
}
