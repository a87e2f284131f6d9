//! Values in rustc's layout: buffers, the launch's arguments, and constants.

use std::rc::Rc;

use falx_syntax::Probe;

use super::storage::Key;
use super::value::{Array, Node, Operand, Place, RecordKind, Spot, Value};
use super::{Flow, Lowering};
use crate::ir::{self, Binary, Cast, Compare, Memory, Scalar, Space};
use crate::source::{
    Answer, ConstantValue, Describer, Layout, LayoutKind, Names, ParameterShape, Primitive, Tag, scalar_of,
};
use crate::{Declaration, Origin};

/// Where a launch put a parameter.
pub(super) enum Argument {
    Value { node: Node, offset: u64 },
    Buffer { node: Node, arguments: Memory, length_at: u64 },
    Record(Names, Vec<Self>),
    Reduction { totals: Box<Self>, start: Describer, finish: Describer },
}

/// A constant, once it has its memory.
#[derive(Clone)]
pub(super) enum Table {
    Data(Node),
    /// A reference, and its length if it is to a slice.
    Reference(Node, Option<u64>),
    Array(Vec<Table>),
    Text(u32),
}

impl<'a> Lowering<'a> {
    pub(super) fn lay_out_parameters(&mut self, shapes: Vec<ParameterShape>) -> Flow<Vec<Argument>> {
        let arguments = self.ir().new_memory(Space::Arguments, 16);
        let parameters = (1..).zip(shapes).map(|(number, shape)| self.lay_out(arguments, number, shape)).collect();
        if self.specialization.has_offset {
            let size = 8 * usize::from(self.ir().kernel.dimensions);
            self.offsets = Some((arguments, self.reserve_argument(size, 8)?.into()));
        }
        parameters
    }

    /// `number` counts the call's arguments from 1.
    fn lay_out(&mut self, arguments: Memory, number: usize, shape: ParameterShape) -> Flow<Argument> {
        Ok(match shape {
            ParameterShape::Value(layout) => {
                let offset = self.reserve_argument(layout.size, layout.align)?.into();
                Argument::Value { node: self.node_in(arguments, layout)?, offset }
            }
            ParameterShape::Constant(layout) => {
                let size = layout.size as u64;
                let argument = self.lay_out(arguments, number, ParameterShape::Value(layout))?;
                let end = u64::from(self.ir().kernel.arguments_size);
                self.constant_arguments.push(end - size..end);
                argument
            }
            ParameterShape::Buffer { element, writable } => {
                self.lay_out_slice(arguments, number, element, |address_at| Space::Buffer { address_at, writable })?
            }
            ParameterShape::Local(element) if element.align > 16 => {
                return self.refuse("local memory that the launch sizes cannot be aligned to more than 16 bytes");
            }
            ParameterShape::Local(element) => {
                self.group()?;
                self.lay_out_slice(arguments, number, element, |offset_at| Space::SizedLocal { offset_at })?
            }
            ParameterShape::Reduction { element, start, finish } => {
                let totals =
                    Box::new(self.lay_out(arguments, number, ParameterShape::Buffer { element, writable: true })?);
                Argument::Reduction { totals, start, finish }
            }
            ParameterShape::Record(names, fields) => Argument::Record(
                names,
                fields.into_iter().map(|it| self.lay_out(arguments, number, it)).collect::<Flow<_>>()?,
            ),
        })
    }

    fn lay_out_slice(
        &mut self,
        arguments: Memory,
        number: usize,
        element: Layout,
        space: impl FnOnce(u32) -> Space,
    ) -> Flow<Argument> {
        let at = self.reserve_argument(16, 8)?;
        let memory = self.ir().new_memory(space(at), element.align as u32);
        self.ir().kernel.memories[memory].element_size = element.size.try_into().unwrap_or(0);
        self.origins.insert(memory, Origin { declaration: Declaration::Argument(number), element_size: element.size });
        Ok(Argument::Buffer { node: self.node_in(memory, element)?, arguments, length_at: u64::from(at) + 8 })
    }

    fn reserve_argument(&mut self, size: usize, align: usize) -> Flow<u32> {
        let start = (self.ir().kernel.arguments_size as usize).next_multiple_of(align);
        let Ok(end) = u32::try_from(start + size) else { return self.refuse("its arguments take over 4 GiB") };
        self.ir().kernel.arguments_size = end;
        Ok(start as u32)
    }

    pub(super) fn node_in(&self, memory: Memory, layout: Layout) -> Flow<Node> {
        match layout.why_unreadable() {
            Some(reason) => self.refuse(reason),
            None => Ok(Node::Memory(memory, Rc::new(layout))),
        }
    }

    /// A parameter's value. Each reduction also lists a call to make once the item is done.
    pub(super) fn argument<'p>(
        &mut self,
        argument: &'p Argument,
        reductions: &mut Vec<(&'p Describer, Vec<Value<'a>>)>,
    ) -> Flow<Operand<'a>> {
        Ok(match argument {
            Argument::Value { node, offset } => Operand::Place(self.place_in(node, *offset, None)),
            Argument::Buffer { node, arguments, length_at } => {
                let length_at = self.ir().index(*length_at);
                let length = self.ir().load(*arguments, length_at, Scalar::I64);
                Operand::Value(Value::Reference(self.place_in(node, 0, Some(length))))
            }
            Argument::Reduction { totals, start, finish } => {
                let (value, totals) = (self.apply(*start, start, Vec::new())?, self.argument(totals, reductions)?);
                let reducer = Value::Reference(self.temporary(Key::of(start), false, value)?);
                reductions.push((finish, vec![reducer.clone(), self.value_of(totals)?]));
                Operand::Value(reducer)
            }
            Argument::Record(names, fields) => {
                let fields =
                    fields.iter().map(|field| self.argument(field, reductions).and_then(|it| self.value_of(it)));
                Operand::Value(Value::Record(RecordKind::Fields(names), fields.collect::<Flow<_>>()?))
            }
        })
    }

    fn place_in(&mut self, node: &Node, offset: u64, length: Option<ir::Value>) -> Place {
        Place::at(Spot { node: node.clone(), offset: self.ir().index(offset), length })
    }

    pub(super) fn constant(&mut self, probe: Probe) -> Flow<Operand<'a>> {
        let key = (std::ptr::from_ref(self.frame().instance).addr(), probe);
        let table = match self.constants.get(&key) {
            Some(table) => table.clone(),
            None => match self.answer(probe) {
                // Most constants are one number, which needs no memory.
                Answer::Constant(ConstantValue::Data(Layout { kind: LayoutKind::Primitive(primitive), .. }, bytes)) => {
                    return Ok(Operand::Value(self.scalar(primitive, crate::source::number_in(&bytes))));
                }
                Answer::Constant(constant) => self.table_of(constant)?,
                _ => return self.mismatch("a constant"),
            },
        };
        let operand = self.operand_of(&table)?;
        self.constants.insert(key, table);
        Ok(operand)
    }

    fn operand_of(&mut self, table: &Table) -> Flow<Operand<'a>> {
        Ok(match table {
            Table::Data(node) => Operand::Place(self.place_in(node, 0, None)),
            Table::Reference(node, length) => {
                let length = length.map(|length| self.ir().index(length));
                Operand::Value(Value::Reference(self.place_in(node, 0, length)))
            }
            Table::Text(index) => Operand::Value(self.scalar(Primitive::Text, (*index).into())),
            Table::Array(rows) => {
                let rows = rows.iter().map(|row| self.operand_of(row).and_then(|row| self.value_of(row)));
                Operand::Value(Value::Array(Array::Elements(rows.collect::<Flow<_>>()?)))
            }
        })
    }

    fn table_of(&mut self, constant: ConstantValue) -> Flow<Table> {
        let mut node = |layout: Layout, bytes| {
            // A table that is named in several places is kept once.
            let data = ir::MemoryData::new(Space::Constant(bytes), layout.align as u32);
            let memories = &mut self.ir().kernel.memories;
            let known = memories.iter().find_map(|(memory, known)| (*known == data).then_some(memory));
            let memory = known.unwrap_or_else(|| memories.push(data));
            self.node_in(memory, layout)
        };
        Ok(match constant {
            ConstantValue::Data(layout, bytes) => Table::Data(node(layout, bytes)?),
            ConstantValue::Reference(layout, bytes) => Table::Reference(node(layout, bytes)?, None),
            ConstantValue::Slice(layout, bytes, length) => Table::Reference(node(layout, bytes)?, Some(length as u64)),
            ConstantValue::Array(rows) => {
                Table::Array(rows.into_iter().map(|row| self.table_of(row)).collect::<Flow<_>>()?)
            }
            ConstantValue::Text(text) => Table::Text(self.messages.intern(&text)),
        })
    }

    pub(super) fn is_read_only(&self, memory: Memory) -> bool {
        self.ssa.builder.kernel.memories[memory].space.is_read_only()
    }

    /// Loads a scalar. A `Bool` is kept as a byte.
    pub(super) fn load(&mut self, memory: Memory, offset: ir::Value, ty: Scalar) -> ir::Value {
        self.trace(memory);
        if ty != Scalar::Bool {
            return self.ir().load(memory, offset, ty);
        }
        let (byte, zero) = (self.ir().load(memory, offset, Scalar::I8), self.ir().constant(Scalar::I8, 0));
        self.ir().compare(Compare::NotEqual, byte, zero)
    }

    pub(super) fn store(&mut self, memory: Memory, offset: ir::Value, mut value: ir::Value) {
        if self.ir().kernel.type_of(value).scalar == Scalar::Bool {
            value = self.ir().cast(Cast::ZeroExtend, value, Scalar::I8);
        }
        self.trace(memory);
        self.ir().store(memory, offset, value);
    }

    /// The part of a spot that starts this many bytes in.
    pub(super) fn part_at(&mut self, memory: Memory, spot: &Spot, bytes: usize, layout: &Rc<Layout>) -> Spot {
        let bytes = self.ir().index(bytes as u64);
        let offset = self.ir().binary(Binary::Add, spot.offset, bytes);
        Spot { node: Node::Memory(memory, layout.clone()), offset, length: None }
    }

    pub(super) fn read_memory(&mut self, memory: Memory, layout: &Layout, spot: &Spot) -> Flow<Value<'a>> {
        self.spend()?;
        let mut read_part = |bytes, layout| {
            let part = self.part_at(memory, spot, bytes, layout);
            self.read_spot(&part)
        };
        Ok(match &layout.kind {
            LayoutKind::Primitive(primitive) => {
                Value::Scalar(*primitive, self.load(memory, spot.offset, scalar_of(*primitive)))
            }
            LayoutKind::Record(names, fields) => {
                let fields = fields.iter().map(|(offset, field)| read_part(*offset, field));
                Value::Record(RecordKind::Fields(names), fields.collect::<Flow<_>>()?)
            }
            LayoutKind::Array(..) => self.read_array(spot)?,
            LayoutKind::Enum(variants, tag, records) => {
                let payloads = records.iter().map(|record| read_part(0, record).map(Some)).collect::<Flow<_>>()?;
                Value::Enum(variants, self.read_tag(memory, spot.offset, tag), payloads)
            }
            LayoutKind::Unreadable(reason) => return self.refuse(reason),
        })
    }

    /// The index of the variant that is stored at an offset.
    pub(super) fn read_tag(&mut self, memory: Memory, offset: ir::Value, tag: &Tag) -> ir::Value {
        let ir = self.ir();
        let fallback = tag.codes.iter().position(Option::is_none).unwrap_or(0);
        let mut variant = ir.constant(Scalar::I32, fallback as u128);
        if !tag.is_stored() {
            return variant;
        }
        let within = ir.index(tag.offset as u64);
        let offset = ir.binary(Binary::Add, offset, within);
        let stored = ir.load(memory, offset, tag.scalar);
        if (0..).zip(&tag.codes).all(|(index, &code)| code == Some(index)) {
            return ir.resize(stored, false, Scalar::I32);
        }
        for (index, code) in tag.codes.iter().enumerate() {
            let Some(code) = code.filter(|_| index != fallback) else { continue };
            let (code, index) = (ir.constant(tag.scalar, code), ir.constant(Scalar::I32, index as u128));
            let is_this = ir.compare(Compare::Equal, stored, code);
            variant = ir.select(is_this, index, variant);
        }
        variant
    }

    pub(super) fn write_memory(&mut self, memory: Memory, layout: &Layout, spot: &Spot, value: Value<'a>) -> Flow<()> {
        self.spend()?;
        // rustc allows no such write, so a reference that could point here does not when it is written through.
        if self.is_read_only(memory) {
            return self.unreachable();
        }
        match (&layout.kind, value) {
            (LayoutKind::Primitive(expected), Value::Scalar(found, value)) if *expected == found => {
                self.store(memory, spot.offset, value);
                Ok(())
            }
            (LayoutKind::Record(_, layouts), Value::Record(_, fields)) if layouts.len() == fields.len() => {
                std::iter::zip(layouts, fields).try_for_each(|((offset, layout), field)| {
                    let part = self.part_at(memory, spot, *offset, layout);
                    self.write_spot(&part, field)
                })
            }
            (LayoutKind::Array(..), Value::Array(array)) => self.write_array(spot, array),
            _ => self.mismatch("a value of the buffer's element type"),
        }
    }
}
