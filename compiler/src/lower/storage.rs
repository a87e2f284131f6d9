//! Variables and temporaries.
//!
//! Each is a tree of cells whose shape follows what has been written to it. The scalars at its leaves are SSA
//! variables. An array keeps one run of elements for each leaf, which moves to private memory if it is long or is
//! indexed at run time.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::calls::Context;
use super::ssa::Variable;
use super::value::{Node, Place, RecordKind, Spot, Value};
use super::{Flow, Lowering};
use crate::ir::{self, Binary, Scalar, Space};
use crate::source::{Primitive, Variant, scalar_of};

/// The longest array that is handled element by element.
pub(super) const SHORT_ARRAY: u64 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cell(u32);
entity_impl!(Cell);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Leaf(u32);
entity_impl!(Leaf);

/// What names a variable or a temporary from one pass to the next, within a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Variable(falx_syntax::Variable),
    /// The address of the syntax that makes the temporary.
    Syntax(usize),
}

impl Key {
    pub fn of<T>(syntax: &T) -> Self {
        Self::Syntax(std::ptr::from_ref(syntax).addr())
    }
}

#[derive(Clone)]
pub(super) enum Shape<'a> {
    /// Nothing has been written, so no read can run.
    Unknown,
    Scalar(Primitive, Leaf),
    Record(RecordKind<'a>, Vec<Cell>),
    Enum(&'static [Variant], Leaf, Vec<Option<Cell>>),
    Array(Cell, u64),
    /// The leaves hold an index into the targets, an offset and a length.
    Reference([Leaf; 3], Vec<(Node, Span)>),
}

/// How much of its target a reference covers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Span {
    Element,
    /// A slice that has only ever had this length, and so may stand for an array.
    Fixed(u64),
    Varying,
}

/// What all the cells of one tree at one depth of arrays have in common.
#[derive(Clone, Copy)]
struct Extent {
    root: Cell,
    is_immutable: bool,
    /// The product of the lengths of the arrays around it.
    count: u64,
}

struct CellData<'a> {
    extent: Extent,
    shape: Shape<'a>,
    last_read_in_pass: u32,
}

struct LeafData {
    extent: Extent,
    ty: Scalar,
    memory: Option<ir::Memory>,
    is_used_as_variable: bool,
}

#[derive(Default)]
pub(super) struct Storage<'a> {
    cells: PrimaryMap<Cell, CellData<'a>>,
    leaves: PrimaryMap<Leaf, LeafData>,
    named: FxHashMap<(Context, Key), Cell>,
    pass: u32,
    is_stale: bool,
}

impl<'a> Storage<'a> {
    pub fn start_pass(&mut self) {
        self.pass += 1;
        self.is_stale = false;
    }

    /// Whether this pass saw every shape as it finally is.
    pub fn is_settled(&self) -> bool {
        !self.is_stale
    }

    pub fn shape(&mut self, cell: Cell) -> &Shape<'a> {
        self.cells[cell].last_read_in_pass = self.pass;
        &self.cells[cell].shape
    }

    pub fn is_immutable(&self, cell: Cell) -> bool {
        self.cells[cell].extent.is_immutable
    }

    pub fn count(&self, cell: Cell) -> u64 {
        self.cells[cell].extent.count
    }

    fn new_root(&mut self, is_immutable: bool) -> Cell {
        self.new_cell(Extent { root: self.cells.next_key(), is_immutable, count: 1 })
    }

    fn new_cell(&mut self, extent: Extent) -> Cell {
        self.cells.push(CellData { extent, shape: Shape::Unknown, last_read_in_pass: 0 })
    }

    fn new_leaf(&mut self, extent: Extent, ty: Scalar) -> Leaf {
        self.leaves.push(LeafData { extent, ty, memory: None, is_used_as_variable: false })
    }

    /// The shape that a first write of this value gives.
    fn shape_for(&mut self, extent: Extent, value: &Value<'a>) -> Shape<'a> {
        match value {
            Value::Undefined => Shape::Unknown,
            Value::Scalar(primitive, _) => Shape::Scalar(*primitive, self.new_leaf(extent, scalar_of(*primitive))),
            Value::Record(kind, fields) => {
                // A closure that is called once changes its captures, even where its variable is not `mut`.
                let is_immutable = extent.is_immutable && !matches!(kind, RecordKind::Closure { .. });
                Shape::Record(*kind, fields.iter().map(|_| self.new_cell(Extent { is_immutable, ..extent })).collect())
            }
            Value::Enum(variants, ..) => {
                Shape::Enum(variants, self.new_leaf(extent, Scalar::I32), vec![None; variants.len()])
            }
            Value::Array(array) => {
                let count = extent.count.saturating_mul(array.length());
                Shape::Array(self.new_cell(Extent { count, ..extent }), array.length())
            }
            Value::Reference(_) => Shape::Reference(
                [Scalar::I32, Scalar::I64, Scalar::I64].map(|ty| self.new_leaf(extent, ty)),
                Vec::new(),
            ),
        }
    }
}

impl<'a> Lowering<'a> {
    /// Declares a variable or a temporary that references may point to.
    pub(super) fn declare(&mut self, key: Key, is_immutable: bool) -> Place {
        let name = (self.context(), key);
        let cell = self.storage.named.get(&name).copied().unwrap_or_else(|| self.storage.new_root(is_immutable));
        self.storage.named.insert(name, cell);
        Place::at(self.begin(cell))
    }

    /// Declares a temporary that is written, then read, and that no reference points to.
    pub(super) fn scratch(&mut self) -> Spot {
        let cell = self.storage.new_root(true);
        self.begin(cell)
    }

    /// Declares a temporary that a loop counts in.
    pub(super) fn counter(&mut self) -> Spot {
        let cell = self.storage.new_root(false);
        self.begin(cell)
    }

    fn begin(&mut self, cell: Cell) -> Spot {
        self.ssa.declare(cell.as_u32());
        Spot { node: Node::Cell(cell), offset: self.ir().index(0), length: None }
    }

    /// The cell's shape, to change it. A loop that has read it must then be lowered again.
    fn grow(&mut self, cell: Cell) -> &mut Shape<'a> {
        let storage = &mut self.storage;
        storage.is_stale |= self.ssa.is_in_loop() && storage.cells[cell].last_read_in_pass == storage.pass;
        &mut storage.cells[cell].shape
    }

    pub(super) fn read_cell(&mut self, cell: Cell, spot: &Spot) -> Flow<Value<'a>> {
        let part = |cell| spot.with(Node::Cell(cell));
        Ok(match self.storage.shape(cell).clone() {
            Shape::Unknown => return self.unreachable(),
            Shape::Scalar(primitive, leaf) => Value::Scalar(primitive, self.read_leaf(leaf, spot.offset)?),
            Shape::Record(kind, fields) => {
                Value::Record(kind, fields.into_iter().map(|field| self.read_spot(&part(field))).collect::<Flow<_>>()?)
            }
            Shape::Enum(variants, tag, payloads) => {
                let payloads =
                    payloads.into_iter().map(|payload| payload.map(|it| self.read_spot(&part(it))).transpose());
                let payloads = payloads.collect::<Flow<_>>()?;
                Value::Enum(variants, self.read_leaf(tag, spot.offset)?, payloads)
            }
            Shape::Array(..) => self.read_array(spot)?,
            Shape::Reference([selector, offset, length], targets) => {
                let selector = self.read_leaf(selector, spot.offset)?;
                let offset = self.read_leaf(offset, spot.offset)?;
                let varies = targets.iter().any(|target| target.1 == Span::Varying);
                let length = varies.then(|| self.read_leaf(length, spot.offset)).transpose()?;
                let chosen = self.known(selector);
                let spots = (0..).zip(targets).map(|(code, (node, span))| {
                    let length = match span {
                        Span::Element => None,
                        Span::Fixed(length) => Some(self.ir().index(length)),
                        Span::Varying => length,
                    };
                    (code, Spot { node, offset, length })
                });
                let spots = spots.filter(|(code, _)| chosen.is_none_or(|chosen| chosen == u128::from(*code))).collect();
                Value::Reference(Place { selector, spots })
            }
        })
    }

    pub(super) fn write_cell(&mut self, cell: Cell, spot: &Spot, value: Value<'a>) -> Flow<()> {
        let part = |cell| spot.with(Node::Cell(cell));
        let extent = self.storage.cells[cell].extent;
        if matches!(self.storage.cells[cell].shape, Shape::Unknown) && !matches!(value, Value::Undefined) {
            *self.grow(cell) = self.storage.shape_for(extent, &value);
        }
        match (self.storage.cells[cell].shape.clone(), value) {
            (_, Value::Undefined) => Ok(()),
            (Shape::Scalar(expected, leaf), Value::Scalar(found, value)) if expected == found => {
                self.write_leaf(leaf, spot.offset, value)
            }
            (Shape::Scalar(Primitive::Text, _), value @ Value::Reference(_)) => {
                let text = self.coerce(value, 1)?;
                if matches!(text, Value::Reference(_)) {
                    self.mismatch("a string")
                } else {
                    self.write_cell(cell, spot, text)
                }
            }
            (Shape::Record(expected, cells), Value::Record(found, fields)) if cells.len() == fields.len() => {
                if !expected.agrees_with(&found) {
                    return self
                        .refuse("function pointers cannot be used on a device; choose with `match` at the call");
                }
                std::iter::zip(cells, fields).try_for_each(|(cell, field)| self.write_spot(&part(cell), field))
            }
            (Shape::Enum(_, leaf, cells), Value::Enum(_, tag, payloads)) if cells.len() == payloads.len() => {
                for (index, payload) in payloads.into_iter().enumerate() {
                    let Some(payload) = payload else { continue };
                    let target = cells[index].unwrap_or_else(|| {
                        let target = self.storage.new_cell(extent);
                        if let Shape::Enum(.., cells) = self.grow(cell) {
                            cells[index] = Some(target);
                        }
                        target
                    });
                    self.write_spot(&part(target), payload)?;
                }
                self.write_leaf(leaf, spot.offset, tag)
            }
            (Shape::Array(..), Value::Array(array)) => self.write_array(spot, array),
            (Shape::Reference(leaves, targets), value @ Value::Reference(_)) => {
                self.write_reference(cell, spot.offset, leaves, targets, value)
            }
            _ => self.mismatch("a value of the same form as the last one"),
        }
    }

    fn write_reference(
        &mut self,
        cell: Cell,
        at: ir::Value,
        [selector, offset, length]: [Leaf; 3],
        mut targets: Vec<(Node, Span)>,
        mut value: Value<'a>,
    ) -> Flow<()> {
        // The arms of an `if` and the right of an `=` are coerced to the type that is already there.
        if let Some((node, span)) = targets.first() {
            let depth = 1 + if *span == Span::Element { self.depth_of_node(node) } else { 0 };
            value = self.coerce(value, depth)?;
            if self.depth_of_value(&value) < depth {
                return self.mismatch("a reference as deep as the last one");
            }
        }
        let Value::Reference(place) = value else { return self.mismatch("a reference") };
        let before = targets.clone();
        let code = self.pick(&place, |this, spot| {
            let span = match spot.length {
                Some(length) => this.known(length).map_or(Span::Varying, |length| Span::Fixed(length as u64)),
                None => Span::Element,
            };
            let is_same = |it: &(Node, Span)| it.0 == spot.node && (it.1 == Span::Element) == (span == Span::Element);
            let index = targets.iter().position(is_same).unwrap_or_else(|| {
                targets.push((spot.node.clone(), span));
                targets.len() - 1
            });
            if targets[index].1 != span {
                targets[index].1 = Span::Varying;
            }
            Ok(this.ir().constant(Scalar::I32, index as u128))
        })?;
        if targets != before {
            *self.grow(cell) = Shape::Reference([selector, offset, length], targets);
        }
        self.write_leaf(selector, at, code)?;
        let start = self.pick(&place, |_, spot| Ok(spot.offset))?;
        self.write_leaf(offset, at, start)?;
        if place.spots.iter().any(|(_, spot)| spot.length.is_some()) {
            let count = self.pick(&place, |_, spot| Ok(spot.length.unwrap_or(spot.offset)))?;
            self.write_leaf(length, at, count)?;
        }
        Ok(())
    }

    pub(super) fn read_leaf(&mut self, leaf: Leaf, index: ir::Value) -> Flow<ir::Value> {
        Ok(match self.home_of(leaf, index)? {
            Home::Variable(variable) => self.ssa.get(variable),
            Home::Memory(memory, offset) => self.load(memory, offset, self.storage.leaves[leaf].ty),
        })
    }

    fn write_leaf(&mut self, leaf: Leaf, index: ir::Value, value: ir::Value) -> Flow<()> {
        match self.home_of(leaf, index)? {
            Home::Variable(variable) => self.ssa.set(variable, value),
            Home::Memory(memory, offset) => self.store(memory, offset, value),
        }
        Ok(())
    }

    fn home_of(&mut self, leaf: Leaf, index: ir::Value) -> Flow<Home> {
        self.spend()?;
        let LeafData { extent: Extent { root, is_immutable, count }, ty, memory, .. } = self.storage.leaves[leaf];
        let fixed = if count <= 1 { Some(0) } else { self.known(index) };
        if let Some(index) = fixed.filter(|_| memory.is_none() && count <= SHORT_ARRAY) {
            self.storage.leaves[leaf].is_used_as_variable = true;
            let id = (leaf.index() as u32, index as u32);
            return Ok(Home::Variable(Variable { id, group: root.as_u32(), ty, is_immutable }));
        }
        let element = if ty == Scalar::Bool { Scalar::I8 } else { ty };
        let memory = match (memory, u32::try_from(count)) {
            (Some(memory), _) => memory,
            (None, Err(_)) => return self.refuse(format!("an array of {count} elements is too long for one item")),
            (None, Ok(count)) => {
                self.storage.is_stale |= self.storage.leaves[leaf].is_used_as_variable;
                let memory = self.ir().new_memory(Space::Private { element, count }, element.size());
                *self.storage.leaves[leaf].memory.insert(memory)
            }
        };
        self.ssa.touch(root.as_u32(), memory);
        let size = self.ir().index(element.size().into());
        Ok(Home::Memory(memory, self.ir().binary(Binary::Mul, index, size)))
    }
}

/// Where one element of a leaf is kept.
enum Home {
    Variable(Variable),
    Memory(ir::Memory, ir::Value),
}
