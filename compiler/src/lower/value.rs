//! What lowering knows of a Rust value or place: its structure now, and its scalars at run time.

use std::rc::Rc;

use falx_syntax::{Closure, Member};

use super::calls::Instance;
use super::storage::Cell;
use crate::ir;
use crate::source::{Describer, Layout, Names, Primitive, Variant};

#[derive(Clone)]
pub(super) enum Value<'a> {
    Scalar(Primitive, ir::Value),
    Record(RecordKind<'a>, Vec<Self>),
    /// The variant's `I32` index, and a record for each variant that this value could be.
    Enum(&'static [Variant], ir::Value, Vec<Option<Self>>),
    Array(Array<'a>),
    Reference(Place),
    /// Stands in for a value that is overwritten before it is read.
    Undefined,
}

#[derive(Clone, Copy)]
pub(super) enum RecordKind<'a> {
    /// A struct, a tuple or a variant.
    Fields(Names),
    /// A closure. Its fields are its captures.
    Closure { owner: &'a Instance, closure: &'a Closure, checks_overflow: bool },
    /// A function, with no fields.
    Function(Describer),
}

#[derive(Clone)]
pub(super) enum Array<'a> {
    Elements(Vec<Value<'a>>),
    Repeat(Box<Value<'a>>, u64),
    /// A long array, in a slice that nothing changes.
    Stored(Spot, u64),
}

/// A value, or the place of one that need not be copied.
pub(super) enum Operand<'a> {
    Value(Value<'a>),
    Place(Place),
}

/// One of several spots, chosen at run time.
#[derive(Clone)]
pub(super) struct Place {
    /// The `I32` code of the spot meant. It matters only where there are several.
    pub selector: ir::Value,
    /// Never empty.
    pub spots: Vec<(u32, Spot)>,
}

/// An element, or a run of them, in known storage.
#[derive(Clone)]
pub(super) struct Spot {
    pub node: Node,
    /// In elements for a cell, and in bytes for a memory.
    pub offset: ir::Value,
    /// The length, if this is a slice.
    pub length: Option<ir::Value>,
}

#[derive(Clone)]
pub(super) enum Node {
    /// Part of a variable or a temporary.
    Cell(Cell),
    /// Part of a buffer, the arguments or a constant.
    Memory(ir::Memory, Rc<Layout>),
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Cell(a), Self::Cell(b)) => a == b,
            (Self::Memory(a, a_layout), Self::Memory(b, b_layout)) => a == b && Rc::ptr_eq(a_layout, b_layout),
            _ => false,
        }
    }
}

impl Node {
    /// How far apart neighbouring elements are.
    pub fn stride(&self) -> u64 {
        match self {
            Self::Cell(_) => 1,
            Self::Memory(_, layout) => layout.size as u64,
        }
    }
}

impl Spot {
    pub fn with(&self, node: Node) -> Self {
        Self { node, offset: self.offset, length: None }
    }
}

impl Place {
    pub fn at(spot: Spot) -> Self {
        Self { selector: spot.offset, spots: vec![(0, spot)] }
    }
}

impl Value<'_> {
    pub const fn unit() -> Self {
        Self::tuple(Vec::new())
    }

    pub const fn tuple(fields: Vec<Self>) -> Self {
        Self::Record(RecordKind::Fields(&[]), fields)
    }
}

impl Array<'_> {
    pub fn length(&self) -> u64 {
        match self {
            Self::Elements(elements) => elements.len() as u64,
            Self::Repeat(_, length) | Self::Stored(_, length) => *length,
        }
    }
}

impl RecordKind<'_> {
    /// Whether both could be the same Rust type.
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Fields(_), Self::Fields(_)) => true,
            (Self::Closure { closure: a, .. }, Self::Closure { closure: b, .. }) => std::ptr::eq(*a, *b),
            (Self::Function(a), Self::Function(b)) => std::ptr::fn_addr_eq(*a, *b),
            _ => false,
        }
    }
}

/// Where a field stands among these.
pub(super) fn position_of(names: Names, member: &Member) -> Option<usize> {
    match member {
        Member::Named(name) => names.iter().position(|candidate| candidate == name),
        Member::Numbered(index) => Some(*index as usize),
    }
}
