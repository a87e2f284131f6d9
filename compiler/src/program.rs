//! A lowered kernel, with what only the host needs to know about it.

use std::fmt;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use crate::ir;

/// The most 64-bit words that the arguments of one panic may take.
pub const MAX_PANIC_WORDS: usize = 58;

/// A kernel in IR, and the names and texts that stay out of the IR so that they do not change its cache key.
pub struct Program {
    /// The kernel function's name.
    pub name: String,
    /// Where its body starts.
    pub location: Location,
    /// The code.
    pub kernel: ir::Kernel,
    /// What each panic and print in the code says.
    pub messages: PrimaryMap<ir::Site, Message>,
    /// What each buffer and local memory is to the user.
    pub origins: FxHashMap<ir::Memory, Origin>,
    /// The bytes among the arguments of each `#[constant]` parameter.
    pub constants: Vec<std::ops::Range<u64>>,
}

impl Program {
    /// A program that a pass has made from `source`, which still words its panics.
    pub fn derived(name: String, mut kernel: ir::Kernel, source: &Self) -> Self {
        kernel.lines.name = source.kernel.lines.name.as_ref().map(|_| name.as_str().into());
        let (messages, origins, constants) = Default::default();
        Self { name, location: source.location.clone(), kernel, messages, origins, constants }
    }
}

/// What a memory that items share is in the source.
pub struct Origin {
    /// Where it comes from.
    pub declaration: Declaration,
    /// The bytes of one element. Nested arrays in local memory count as one flat array.
    pub element_size: usize,
}

/// Where a memory comes from.
pub enum Declaration {
    /// An argument of the kernel's call, counted from 1, or a part of it.
    Argument(usize),
    /// A call of `local`, or a group operation that needs local memory.
    Local(Location),
}

/// The text of a panic or a print.
pub struct Message {
    /// Where it stands in the user's source.
    pub location: Location,
    /// Formats the words of an [`ir::Report`]. A print's text includes its line end.
    #[expect(clippy::type_complexity)]
    pub render: Box<dyn Fn(&[u64]) -> String + Send + Sync>,
}

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The path, as `file!()` gives it.
    pub file: String,
    /// The line, counted from 1.
    pub line: u32,
    /// The column, counted from 1.
    pub column: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// A kernel does something that no device can, and that rustc could not refuse.
#[derive(Clone, Debug, thiserror::Error)]
#[error("kernel `{kernel}` cannot be compiled: {location}: {reason}")]
pub struct LowerError {
    /// The kernel function's name.
    pub kernel: String,
    /// The construct to blame.
    pub location: Location,
    /// What is wrong, and what to do.
    pub reason: String,
}
