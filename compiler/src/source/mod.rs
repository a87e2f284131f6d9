//! What generated code tells the compiler: each function's syntax tree, and rustc's answers to the probes in it.

mod atomic;
mod constant;
mod device_type;
mod enum_layout;
mod layout;
mod plain;

pub use atomic::{Atomic, AtomicF32, AtomicF64, HasAtomic, LocalType};
pub use constant::{Constant, ConstantValue};
pub use device_type::{DeviceType, Nominal, Parameter, ParameterShape, Words};
pub use enum_layout::EnumLayout;
pub use falx_syntax::{BinaryOp, CompareOp, Primitive, UnaryOp};
pub use layout::{Definition, Layout, LayoutKind, Names, Tag, Variant};
pub(crate) use layout::{number_in, scalar_of, word_count};
pub use plain::Plain;

use crate::ir;

/// One instantiation of a function. Two with the same address are the same.
pub type Describer = fn() -> Callee;

/// What a call runs.
#[derive(Clone, Copy)]
pub enum Callee {
    /// A function written in Rust.
    Source(Source),
    /// One of Rust's own operators on primitives, or on references to them.
    Operator(Operator),
    /// An operation that lowering supplies.
    Intrinsic(Intrinsic),
    /// The function of this path was taken for its namesake in `core`, but is another.
    Unmarked(&'static str),
}

/// One of Rust's own operators.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub enum Operator {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Assign(BinaryOp),
    Compare(CompareOp),
}

/// A function written in Rust.
#[derive(Clone, Copy)]
pub struct Source {
    /// Its encoded [`falx_syntax::Function`].
    pub tree: &'static [u8],
    /// The answers to its probes.
    pub answers: Answers,
    /// Whether its crate has debug assertions on, and so checks for overflow.
    pub checks_overflow: bool,
    /// For `Index::index`, the same type's `IndexMut::index_mut`.
    pub mutable_form: Option<Describer>,
}

impl Source {
    /// Whether the function is Falx's own, or a method of one of `core`'s traits.
    pub fn stands_in(&self) -> bool {
        falx_syntax::Function::decode(self.tree).is_some_and(|function| function.is_library || function.is_mirrored)
    }
}

/// A tree whose leaves, read in order, answer [`falx_syntax::Function::probe_order`].
#[derive(Clone, Copy)]
pub enum Answers {
    /// One answer.
    One(fn() -> Answer),
    /// An [`Answer::Callee`]. This form and the next spare rustc a function for each of the commonest probes.
    Callee(Describer),
    /// The name of a type, for the [`Answer::Count`] of references that it starts with.
    Depth(fn() -> &'static str),
    /// Several trees.
    Many(&'static [Answers]),
}

/// What rustc inferred at a probe.
pub enum Answer {
    /// The type of a literal or a cast.
    Primitive(Primitive),
    /// How many references a type starts with, or the length of an array.
    Count(usize),
    /// The type of a struct or enum expression.
    Definition(&'static Definition),
    /// The value of a constant.
    Constant(ConstantValue),
    /// The target of a call or an operator.
    Callee(Describer),
    /// The arguments of a format string, and a function that formats them.
    Format(Vec<Layout>, fn(&mut Words<'_>) -> String),
}

/// The operations that Falx's device library is written on. Those on numbers take any type that the IR's do.
#[derive(Clone, Copy, Debug)]
pub enum Intrinsic {
    /// Gives its argument as it is, whatever the two types.
    Identity,
    /// A value that will be overwritten before it is read.
    Undefined,
    /// One operation on a number.
    Unary(ir::Unary),
    /// The first operation on signed integers, or the second on other numbers.
    Binary(ir::Binary, ir::Binary),
    /// `a * b + c`, rounded once.
    MulAdd,
    /// Whether the operator overflows on these integers.
    Overflows(BinaryOp),
    /// Converts the first argument to the type of the second, as `as` does.
    Convert,
    /// Gives the first argument's bits the type of the second.
    Reinterpret,
    /// From a value of this layout, an index and a `u32`: the value with that word replaced, and the old word.
    ReplaceWord(fn() -> Layout),
    /// From the `u16` of an IEEE binary16 to `f32`.
    HalfToFloat,
    /// From `f32` to the `u16` of an IEEE binary16.
    FloatToHalf,
    /// Whether the kernel asked for `fp = fast` and the target has the approximate operations.
    Approximates,
    /// The variant's index in [`Specialization::architecture`] and its number, as two `u32`.
    Architecture,
    /// A vendor's instructions, from a constant text and a tuple of numbers.
    Assembly {
        /// Their language.
        dialect: ir::Dialect,
        /// See [`ir::Assembly::is_volatile`].
        is_volatile: bool,
        /// The type of the result, if there is one.
        result: Option<Primitive>,
    },
    /// The length of a slice.
    Length,
    /// A reference to an element of a slice, unchecked.
    Element,
    /// The part of a slice with a start and a length, unchecked.
    Subslice,
    /// An access to a reference, with an ordering, a scope and operands: the operation for signed integers, for unsigned
    /// ones, and for floats.
    Atomic([ir::AtomicOp; 3]),
    /// A fence, with an ordering and a scope.
    Fence,
    /// [`ir::Op::Prefetch`] of what a reference points to, if that is in a buffer.
    Prefetch,
    /// Something that needs work-groups.
    Group(GroupIntrinsic),
}

/// The operations of a kernel with work-groups. Those without text are the IR's of that name.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub enum GroupIntrinsic {
    /// An array with a number for each dimension.
    Positions(Position),
    LocalIndex,
    /// The group's position, counted through all dimensions.
    GroupIndex,
    GroupSize,
    SubGroupSize,
    /// A reference to new local memory.
    Local(fn() -> Layout),
    /// A slice of local memory with an element for each sub-group. There is one for each type.
    Scratch(fn() -> Layout),
    Barrier(ir::Scope),
    Count,
    Ballot,
    /// Takes a value of any size, and a lane.
    Shuffle,
}

/// What an `NdItem` can ask of each dimension.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub enum Position {
    GlobalId,
    LocalId,
    GroupId,
    GlobalRange,
    LocalRange,
    GroupRange,
}

/// How a kernel takes its item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemForm {
    /// `usize`.
    Number,
    /// An array of `usize`.
    Array,
    /// `NdItem`.
    Grouped,
}

/// What lowering knows of a launch. A kernel is compiled once for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Specialization {
    /// The work-groups. Unless the item is an `NdItem`, they only serve its reductions, and may reach past the range.
    pub group: Option<ir::Group>,
    /// Whether the arguments are followed by the first item's position: a `u64` for each dimension.
    pub has_offset: bool,
    /// Whether the device wants [`ir::Op::At`].
    pub traces: bool,
    /// Whether to fill [`ir::Kernel::lines`].
    pub lines: bool,
    /// What the kernel is told when it asks for its target.
    pub architecture: Architecture,
}

/// What a kernel can know of its target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Architecture {
    /// No machine code is made.
    #[default]
    None,
    /// A level of x86-64, from 1 to 4.
    Cpu(u16),
    /// The number in `sm_90`.
    Cuda(u16),
    /// The hexadecimal number in `gfx942`.
    Hip(u16),
}

/// The library functions that some of Rust's own operators need.
pub struct Support {
    /// `%` on `f32` and on `f64`.
    pub float_remainder: [Describer; 2],
    /// From `u128` and from `i128`, each to `f32` and to `f64`.
    pub wide_to_float: [[Describer; 2]; 2],
    /// From `f64` to `u128` and to `i128`.
    pub float_to_wide: [Describer; 2],
    /// Whether `*` overflows on `u128` and on `i128`.
    pub wide_mul_overflows: [Describer; 2],
}

/// The choice in `#[kernel(fp = …)]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatChoice {
    /// Each operation is rounded as Rust rounds it.
    Strict,
    /// A product that the source adds or subtracts directly is fused.
    Contract,
    /// As `Contract`, and the device may approximate.
    Fast,
}

/// One instantiation of a kernel.
#[derive(Clone, Copy)]
pub struct KernelSource {
    /// The kernel function. Its first parameter is the item.
    pub function: Describer,
    /// How it takes its item.
    pub item: ItemForm,
    /// How many dimensions the item has.
    pub dimensions: u8,
    /// Lists the other parameters.
    pub parameters: fn(&mut Vec<ParameterShape>),
    /// How strictly floats are computed.
    pub floats: FloatChoice,
    /// The library.
    pub support: &'static Support,
}
