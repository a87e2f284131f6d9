//! The structured IR: typed SSA for one work item, with every call inlined.
//!
//! # Control
//!
//! A [`Region`] is a list of instructions and an [`Exit`]. `If`, `Block` and `Loop` instructions own regions and carry
//! a [`Label`]. Control leaves such a construct only by an exit: `Break` to its label gives its results, `Continue`
//! starts a loop's next round, and both may cross any number of inner constructs. A value may be used after its
//! definition, in the same region or in regions inside it. Constants stand in no region and may be used anywhere.
//!
//! # Memory
//!
//! There are no pointers. Each access names a [`Memory`] and a byte offset, so its address space is known, and accesses
//! to different memories never overlap unless both are read-only. An access that runs is in bounds, because an `Assert`
//! or a branch guards it, so it may not move above either. Items may race on a writable buffer: a load then gives some
//! value, the same at each of its uses.
//!
//! # Groups
//!
//! A kernel with a [`Group`] may use local memory and the *collective* operations: `Barrier`, `Count`, `Ballot` and
//! `Shuffle`. All items of a collective's scope run it together, or none do. Lowering ensures that, with votes at run time
//! where it cannot prove it, so a back end may take any one item's side of a branch that decides whether a collective
//! runs. The exception is a panic, after which the others of its group may stop anywhere or go on with unspecified
//! values, but may not hang. A collective does not move across a branch or another collective.
//!
//! # Numbers
//!
//! Integers have no sign; operations do. Every operation gives a defined value for all operands, with one exception:
//! integer division may not run with a zero divisor, nor signed division on `MIN` and -1. Floats are IEEE 754, rounded
//! to nearest even with subnormals, unless the kernel's [`FloatMode`] is `Fast`.
//!
//! # Thread programs
//!
//! [`passes::distribute`](crate::passes::distribute) turns the code of one item into the code of one thread, which runs
//! many. Only such a program has values of several lanes, on which arithmetic works lane by lane, and the operations
//! from [`Op::Launch`] on. It has no `GlobalId`, so the words of each panic start with the item's position. The exception
//! is a kernel with groups on a GPU that is not tiled, which is its own thread program.

mod assembly;
mod builder;
pub mod fold;
mod known;
mod lines;
mod ops;
mod print;
mod shared;
mod types;
mod verify;
mod visit;

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

pub use assembly::{Assembly, Dialect, Piece};
pub use builder::Builder;
pub use known::Known;
pub use lines::{Line, Lines};
pub use ops::{Binary, Cast, Compare, Unary};
pub use shared::{Atomic, AtomicOp, Group, Ordering, Scope};
pub use types::{Scalar, Type};
pub use verify::VerifyError;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident $prefix:literal)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}
handles! {
    /// An SSA value.
    Value "v"
    /// A list of instructions and its exit.
    Region "region"
    /// Names an `If`, `Block` or `Loop`, for the exits that aim at it.
    Label "label"
    /// Something to load from or store to.
    Memory "memory"
    /// A panic or print in the source: an index into [`Program::messages`](crate::Program::messages).
    Site "site"
}

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

/// All that generated code depends on. It holds no names, and by default no source positions.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// How many dimensions the range has: 1 to 3.
    pub dimensions: u8,
    /// Its work-groups, if it has any.
    pub group: Option<Group>,
    /// What is known of the size of its range, as `[z, y, x]`. Only a specialised kernel knows any of it.
    pub range: [Known; 3],
    /// How strictly floats are computed.
    pub float_mode: FloatMode,
    /// The size of [`Space::Arguments`] in bytes.
    pub arguments_size: u32,
    /// The memories.
    pub memories: PrimaryMap<Memory, MemoryData>,
    /// The values. Some may be unused.
    pub values: PrimaryMap<Value, ValueData>,
    /// The regions. Some may be unused.
    pub regions: PrimaryMap<Region, RegionData>,
    /// The outermost region.
    pub body: Region,
    /// Where its instructions come from.
    pub lines: Lines,
}

/// What a back end may do with floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatMode {
    /// Exactly the operations written. Lowering has already chosen the fused multiply-adds of `fp = contract`.
    Exact,
    /// The same, but it may flush subnormal `F32`s, and give any result for the minimum or maximum of a signalling NaN.
    Fast,
}

/// A value's type, and its bits if it is a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueData {
    /// The type.
    pub ty: Type,
    /// The bits of each lane, zero-extended.
    pub constant: Option<u128>,
}

/// A memory's place and alignment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MemoryData {
    /// Where it lives.
    pub space: Space,
    /// Its start is a multiple of this many bytes.
    pub align: u32,
    /// For a buffer, what else is known of its start.
    pub address: Known,
    /// For a buffer, the bytes of each of the elements that its length counts, or 0 if that is not known.
    pub element_size: u32,
}

impl MemoryData {
    /// A memory of which nothing more is known.
    pub fn new(space: Space, align: u32) -> Self {
        Self { space, align, address: Known::default(), element_size: 0 }
    }
}

/// Where a memory lives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// The launch's arguments, read-only. Each stands in order at the next multiple of its alignment: a value as rustc
    /// lays it out, and a buffer as two `u64`, its address and its length in elements.
    Arguments,
    /// A buffer, shared by all items.
    Buffer {
        /// Where its address stands in the arguments.
        address_at: u32,
        /// Whether the kernel has it by `&mut`. Otherwise nothing writes it during the launch.
        writable: bool,
    },
    /// Bytes that the items of one group share, at first of unspecified values. It may be empty.
    Local {
        /// The number of bytes.
        size: u32,
    },
    /// The same, sized by the launch: a part of the [`Header::local_size`](crate::abi::Header::local_size) bytes that each
    /// group gets besides, which start 16-aligned.
    SizedLocal {
        /// Where its byte offset among those stands in the arguments, followed by its length as for a buffer.
        offset_at: u32,
    },
    /// A read-only table.
    Constant(Vec<u8>),
    /// An array of each item's own, at first of unspecified values. Every access is to one whole element.
    Private {
        /// The element's type, which is not `Bool`.
        element: Scalar,
        /// The number of elements.
        count: u32,
    },
}

/// The contents of a [`Region`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RegionData {
    /// For a loop's body, the values that each round receives.
    pub parameters: Values,
    /// What runs, in order.
    pub instructions: Vec<Instruction>,
    /// Where control goes afterwards.
    pub exit: Exit,
}

/// An operation and the values that it defines.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// What it does.
    pub op: Op,
    /// What it defines.
    pub results: Values,
}

/// What an instruction does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant's text covers its fields")]
pub enum Op {
    /// The item's `I64` position in a dimension. The last dimension is the fastest.
    GlobalId(u8),
    /// The item's `I64` position in its group, in a dimension.
    LocalId(u8),
    /// The item's `I64` local index.
    LocalIndex,
    /// The `I64` position of the item's group, in a dimension.
    GroupId(u8),
    /// The `I64` size of the range in a dimension.
    Range(u8),
    /// Waits for the sub-group or the group. Its items then see all that each of them did before.
    Barrier(Scope),
    /// For how many items of the group a `Bool` is true, as an `I32`. It orders no memory.
    Count(Value),
    /// An `I64` with a bit set for each item of the sub-group for which a `Bool` is true. It orders no memory.
    Ballot(Value),
    /// The 32- or 64-bit value of the item at this `I32` position in the sub-group, modulo the sub-group size. Where a
    /// partial sub-group has no such item, it is some value. It orders no memory.
    Shuffle { value: Value, lane: Value },
    /// An atomic access, under the rules of `Load`.
    Atomic(Atomic),
    /// Orders accesses as `std::sync::atomic::fence` does, for the items of a scope.
    Fence(Ordering, Scope),
    /// Whether any item of the launch is known to have panicked, as a `Bool`. A loop that asks sees it in the end. An item
    /// that gets true returns, which counts as a panic for its group's collectives.
    HasFailed,
    /// Names the source of the accesses to shared memory that follow. Only kernels for the `check` device have these, and
    /// kernels with [`Lines`] before their barriers.
    At(Site),
    /// Whether the target has the `Approximate…` operations, as a `Bool`. A back end first makes it a constant.
    HasApproximations,
    /// A vendor's own instructions.
    Assembly(Box<Assembly>),
    /// An operation on one value, giving the same type.
    Unary(Unary, Value),
    /// An operation on two values of one type.
    Binary(Binary, Value, Value),
    /// A comparison of two values of one type, giving `Bool`.
    Compare(Compare, Value, Value),
    /// A conversion to the result's type.
    Cast(Cast, Value),
    /// `a * b + c` on floats, rounded once.
    MulAdd(Value, Value, Value),
    /// The second value where the first is true, else the third.
    Select(Value, Value, Value),
    /// Reads the result's type, which is not `Bool`, at an `I64` byte offset that is a multiple of the type's size.
    Load { memory: Memory, offset: Value },
    /// Writes a value, under the rules of `Load`.
    Store { memory: Memory, offset: Value, value: Value },
    /// Hints that a buffer will soon be read at an `I64` byte offset. That is in bounds, but in a CPU's thread program.
    Prefetch { memory: Memory, offset: Value },
    /// Panics unless the condition holds.
    Assert { condition: Value, report: Report },
    /// Sends text to the host's output.
    Print(Report),
    /// Runs one of two regions.
    If { label: Label, condition: Value, then: Region, otherwise: Region },
    /// Runs a region that exits may leave early.
    Block { label: Label, body: Region },
    /// Runs a region with `initial` as its parameters, and again at each `Continue`. It need not end.
    Loop { label: Label, initial: Values, body: Region },
    /// An `I64` fact about the launch, in one dimension.
    Launch(Launch, u8),
    /// Where a buffer starts, as an `I64`.
    Address(Memory),
    /// A scalar in every lane.
    Splat(Value),
    /// A vector of these scalars. Only a GPU's code has it.
    Join(Values),
    /// Each lane's own number, as an integer.
    LaneIds,
    /// One lane of a vector. The lane is an `I64`, and is taken modulo the number of lanes.
    Extract { vector: Value, lane: Value },
    /// Whether any lane of a mask is true.
    Any(Value),
    /// The first true lane of a mask as an `I64`, or 64 if there is none.
    FirstLane(Value),
    /// An `I64` with a bit set for each true lane of a mask.
    MaskBits(Value),
    /// For each lane, the vector's lane that its `I32` in `lanes` names, modulo the number of lanes.
    Permute { vector: Value, lanes: Value },
    /// Reads the active lanes, and gives zero in the others.
    LoadLanes(Access),
    /// Writes the active lanes. A streaming store has no inactive ones, and bypasses the caches.
    StoreLanes { access: Access, value: Value, streaming: bool },
}

/// What a thread can ask about its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Launch {
    /// The size of the whole range.
    Range,
    /// The first position of the CPU's tile or the GPU's grid.
    First,
    /// The position that its items stay below.
    End,
    /// The thread's position in the GPU's grid.
    Thread,
}

/// The place of a vector in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The memory.
    pub memory: Memory,
    /// A vector of each lane's byte offset, or the scalar offset of lane 0 if the lanes are evenly spaced.
    pub offset: Value,
    /// For a scalar offset, the elements from one lane to the next. Unless it is 1, all lanes are active.
    pub stride: i8,
    /// The active lanes. The others touch nothing, and may be out of bounds.
    pub mask: Value,
    /// The address that each offset gives is a multiple of this.
    pub align: u32,
}

/// How a region ends.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Exit {
    /// Leaves the enclosing construct of this label, with these results.
    Break(Label, Values),
    /// Starts the next round of the enclosing loop of this label, with these parameters.
    Continue(Label, Values),
    /// The item is done.
    Return,
    /// The launch fails. Other items may stop anywhere or never start.
    Panic(Report),
    /// Control never gets here.
    Unreachable,
}

/// What a panic or print hands to the host.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Report {
    /// Which message it is.
    pub site: Site,
    /// The message's arguments, all `I64`.
    pub words: Values,
}

impl Kernel {
    /// The type of a value.
    pub fn type_of(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// The bits of a value, if it is a constant.
    pub fn constant(&self, value: Value) -> Option<u128> {
        self.values[value].constant
    }

    /// Where a dimension of the range stands in a `[z, y, x]`.
    pub fn axis(&self, dimension: u8) -> usize {
        usize::from(3 - self.dimensions + dimension)
    }

    /// Whether it is only for launches that are as [`passes::specialize`](crate::passes::specialize) was told.
    pub fn is_specialized(&self) -> bool {
        self.range[2].mask != 0
    }

    /// Whether any item could print.
    pub fn prints(&self) -> bool {
        self.instructions().any(|it| matches!(it.op, Op::Print(_)))
    }
}
