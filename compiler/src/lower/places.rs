//! Reads, writes and projects places, whatever they are stored in.

use falx_syntax::Member;

use super::storage::{Key, SHORT_ARRAY, Shape, Span};
use super::value::{Array, Node, Operand, Place, RecordKind, Spot, Value, position_of};
use super::{Flow, Lowering};
use crate::ir::{self, Binary, Compare, Scalar};
use crate::source::{LayoutKind, Primitive, Variant};

/// The longest run of equal elements that is written without a loop, where a loop would do.
const UNROLLED_FILL: u64 = 4;

impl<'a> Lowering<'a> {
    pub(super) fn value_of(&mut self, operand: Operand<'a>) -> Flow<Value<'a>> {
        match operand {
            Operand::Value(value) => Ok(value),
            Operand::Place(place) => self.read(&place),
        }
    }

    /// Gives a value a place.
    pub(super) fn temporary(&mut self, key: Key, is_immutable: bool, value: Value<'a>) -> Flow<Place> {
        let place = self.declare(key, is_immutable);
        self.write(&place, value)?;
        Ok(place)
    }

    pub(super) fn read(&mut self, place: &Place) -> Flow<Value<'a>> {
        self.dispatch(place.selector, &place.spots, &|this, spot| this.read_spot(spot))
    }

    pub(super) fn write(&mut self, place: &Place, value: Value<'a>) -> Flow<()> {
        if let [(_, spot)] = &place.spots[..] {
            return self.write_spot(spot, value);
        }
        let write = |this: &mut Self, spot: &Spot| this.write_spot(spot, value.clone()).map(|()| Value::unit());
        self.dispatch(place.selector, &place.spots, &write).map(drop)
    }

    /// Runs an access on the spot that is meant, and on no other.
    pub(super) fn dispatch(
        &mut self,
        selector: ir::Value,
        spots: &[(u32, Spot)],
        access: &dyn Fn(&mut Self, &Spot) -> Flow<Value<'a>>,
    ) -> Flow<Value<'a>> {
        match spots {
            [] => self.unreachable(),
            [(_, spot)] => access(self, spot),
            [(code, spot), others @ ..] => {
                let is_this = self.has_code(selector, *code as usize);
                self.branch(is_this, |this| access(this, spot), |this| this.dispatch(selector, others, access))
            }
        }
    }

    /// Computes a scalar for each spot, and takes that of the spot that is meant.
    pub(super) fn pick(
        &mut self,
        place: &Place,
        mut scalar: impl FnMut(&mut Self, &Spot) -> Flow<ir::Value>,
    ) -> Flow<ir::Value> {
        let mut picked = scalar(self, &place.spots[0].1)?;
        for (code, spot) in &place.spots[1..] {
            let (value, is_this) = (scalar(self, spot)?, self.has_code(place.selector, *code as usize));
            picked = self.ir().select(is_this, value, picked);
        }
        Ok(picked)
    }

    /// Whether a selector or a variant's index is this number.
    pub(super) fn has_code(&mut self, selector: ir::Value, code: usize) -> ir::Value {
        let code = self.ir().constant(Scalar::I32, code as u128);
        self.ir().compare(Compare::Equal, selector, code)
    }

    pub(super) fn read_spot(&mut self, spot: &Spot) -> Flow<Value<'a>> {
        match &spot.node {
            _ if spot.length.is_some() => self.read_array(spot),
            Node::Cell(cell) => self.read_cell(*cell, spot),
            Node::Memory(memory, layout) => self.read_memory(*memory, layout, spot),
        }
    }

    pub(super) fn write_spot(&mut self, spot: &Spot, value: Value<'a>) -> Flow<()> {
        match (&spot.node, value) {
            (_, Value::Array(array)) if spot.length.is_some() => self.write_array(spot, array),
            (Node::Cell(cell), value) => self.write_cell(*cell, spot, value),
            (Node::Memory(memory, layout), value) => self.write_memory(*memory, layout, spot, value),
        }
    }

    pub(super) fn read_array(&mut self, spot: &Spot) -> Flow<Value<'a>> {
        let Some(slice) = self.slice_of(spot)? else { return self.unreachable() };
        let Some(length) = slice.length.and_then(|length| self.known(length)).map(|length| length as u64) else {
            return self.refuse("this part of an array cannot be copied as a whole; copy its elements");
        };
        let is_stable = match &slice.node {
            Node::Cell(cell) => self.storage.is_immutable(*cell),
            Node::Memory(memory, _) => self.is_read_only(*memory),
        };
        let stored = Array::Stored(slice, length);
        if length <= SHORT_ARRAY {
            return Ok(Value::Array(Array::Elements(self.elements_of(stored)?)));
        }
        if is_stable {
            return Ok(Value::Array(stored));
        }
        let copy = self.scratch();
        self.write_spot(&copy, Value::Array(stored))?;
        self.read_spot(&copy)
    }

    pub(super) fn elements_of(&mut self, array: Array<'a>) -> Flow<Vec<Value<'a>>> {
        match array {
            Array::Elements(elements) => Ok(elements),
            Array::Repeat(element, length) => Ok(vec![*element; length as usize]),
            Array::Stored(slice, length) => (0..length)
                .map(|index| {
                    let index = self.ir().index(index);
                    let element = self.element_of(&slice, index);
                    self.read_spot(&element)
                })
                .collect(),
        }
    }

    pub(super) fn write_array(&mut self, spot: &Spot, array: Array<'a>) -> Flow<()> {
        let Some(slice) = self.slice_of(spot)? else { return self.unreachable() };
        if slice.length.and_then(|length| self.known(length)) != Some(array.length().into()) {
            return self.mismatch("an array of the same length");
        }
        let is_in_variables = matches!(slice.node, Node::Cell(cell) if self.storage.count(cell) <= SHORT_ARRAY);
        let write = |this: &mut Self, index, value| {
            let element = this.element_of(&slice, index);
            this.write_spot(&element, value)
        };
        match array {
            Array::Repeat(element, _) if matches!(*element, Value::Undefined) => Ok(()),
            Array::Repeat(element, length) if length > UNROLLED_FILL && !is_in_variables => {
                self.count_up_to(length, |this, index| write(this, index, *element))
            }
            Array::Stored(source, length) => self.count_up_to(length, |this, index| {
                let element = this.element_of(&source, index);
                let value = this.read_spot(&element)?;
                write(this, index, value)
            }),
            array => (0..).zip(self.elements_of(array)?).try_for_each(|(index, value)| {
                let index = self.ir().index(index);
                write(self, index, value)
            }),
        }
    }

    /// Maps each spot to a part of it. Spots without that part cannot be the one meant, and are dropped.
    fn project(
        &mut self,
        place: &Place,
        mut part: impl FnMut(&mut Self, &Spot) -> Flow<Option<Spot>>,
    ) -> Flow<Option<Place>> {
        let mut spots = Vec::new();
        for (code, spot) in &place.spots {
            spots.extend(part(self, spot)?.map(|part| (*code, part)));
        }
        Ok((!spots.is_empty()).then_some(Place { selector: place.selector, spots }))
    }

    fn project_surely(
        &mut self,
        place: &Place,
        part: impl FnMut(&mut Self, &Spot) -> Flow<Option<Spot>>,
    ) -> Flow<Place> {
        self.project(place, part)?.map_or_else(|| self.unreachable(), Ok)
    }

    pub(super) fn field(&mut self, place: &Place, member: &Member) -> Flow<Place> {
        self.field_by(place, |names, _| position_of(names, member))
    }

    /// Takes the field at the position that `choose` gives for the fields' names and number.
    pub(super) fn field_by(
        &mut self,
        place: &Place,
        choose: impl Fn(crate::source::Names, usize) -> Option<usize>,
    ) -> Flow<Place> {
        self.project_surely(place, |this, spot| {
            let field = match &spot.node {
                Node::Cell(cell) => match this.storage.shape(*cell) {
                    Shape::Unknown => return Ok(None),
                    Shape::Record(kind, fields) => {
                        let names = if let RecordKind::Fields(names) = kind { *names } else { &[] };
                        choose(names, fields.len()).and_then(|at| fields.get(at)).map(|&it| spot.with(Node::Cell(it)))
                    }
                    _ => None,
                },
                Node::Memory(memory, layout) => match &layout.kind {
                    LayoutKind::Record(names, fields) => choose(names, fields.len())
                        .and_then(|at| fields.get(at))
                        .map(|(offset, field)| this.part_at(*memory, spot, *offset, field)),
                    _ => None,
                },
            };
            field.map_or_else(|| this.mismatch("a struct or a tuple with this field"), |field| Ok(Some(field)))
        })
    }

    /// The variants of the enum in a place, if it holds one.
    pub(super) fn variants_in(&mut self, place: &Place) -> Option<&'static [Variant]> {
        place.spots.iter().find_map(|(_, spot)| match &spot.node {
            Node::Cell(cell) => {
                if let Shape::Enum(variants, ..) = self.storage.shape(*cell) {
                    Some(*variants)
                } else {
                    None
                }
            }
            Node::Memory(_, layout) => {
                if let LayoutKind::Enum(variants, ..) = layout.kind {
                    Some(variants)
                } else {
                    None
                }
            }
        })
    }

    /// The index of the variant in a place.
    pub(super) fn tag(&mut self, place: &Place) -> Flow<ir::Value> {
        let tag = self.dispatch(place.selector, &place.spots, &|this, spot| {
            let tag = match &spot.node {
                Node::Cell(cell) => match *this.storage.shape(*cell) {
                    Shape::Enum(_, leaf, _) => this.read_leaf(leaf, spot.offset)?,
                    _ => return this.unreachable(),
                },
                Node::Memory(memory, layout) => match &layout.kind {
                    LayoutKind::Enum(_, tag, _) => this.read_tag(*memory, spot.offset, tag),
                    _ => return this.unreachable(),
                },
            };
            Ok(Value::Scalar(Primitive::U32, tag))
        })?;
        Ok(self.scalar_in(tag)?.1)
    }

    /// The fields of a variant, unless the place can never hold it.
    pub(super) fn payload(&mut self, place: &Place, variant: usize) -> Flow<Option<Place>> {
        self.project(place, |this, spot| {
            Ok(match &spot.node {
                Node::Cell(cell) => match this.storage.shape(*cell) {
                    Shape::Enum(.., payloads) => payloads[variant].map(Node::Cell),
                    _ => None,
                },
                Node::Memory(memory, layout) => match &layout.kind {
                    LayoutKind::Enum(.., records) => Some(Node::Memory(*memory, records[variant].clone())),
                    _ => None,
                },
            }
            .map(|node| spot.with(node)))
        })
    }

    /// Whether a place holds an array or a slice.
    pub(super) fn is_sequence(&mut self, place: &Place) -> bool {
        place.spots.iter().any(|(_, spot)| match &spot.node {
            _ if spot.length.is_some() => true,
            Node::Cell(cell) => matches!(self.storage.shape(*cell), Shape::Array(..)),
            Node::Memory(_, layout) => matches!(layout.kind, LayoutKind::Array(..)),
        })
    }

    fn slice_of(&mut self, spot: &Spot) -> Flow<Option<Spot>> {
        let (node, length, offset) = match &spot.node {
            _ if spot.length.is_some() => return Ok(Some(spot.clone())),
            Node::Cell(cell) => match *self.storage.shape(*cell) {
                Shape::Unknown => return Ok(None),
                Shape::Array(element, length) => {
                    let length = self.ir().index(length);
                    // A lone cell is at zero, even where the offset has been through a loop.
                    let outer = if self.storage.count(*cell) == 1 { self.ir().index(0) } else { spot.offset };
                    (Node::Cell(element), length, self.ir().binary(Binary::Mul, outer, length))
                }
                _ => return self.mismatch("an array"),
            },
            Node::Memory(memory, layout) => match &layout.kind {
                LayoutKind::Array(element, length) => {
                    (Node::Memory(*memory, element.clone()), self.ir().index(*length as u64), spot.offset)
                }
                _ => return self.mismatch("an array"),
            },
        };
        Ok(Some(Spot { node, offset, length: Some(length) }))
    }

    fn element_of(&mut self, slice: &Spot, index: ir::Value) -> Spot {
        let stride = self.ir().index(slice.node.stride());
        let distance = self.ir().binary(Binary::Mul, index, stride);
        Spot { node: slice.node.clone(), offset: self.ir().binary(Binary::Add, slice.offset, distance), length: None }
    }

    /// The length of an array or a slice.
    pub(super) fn length(&mut self, place: &Place) -> Flow<ir::Value> {
        let slices = self.project_surely(place, Self::slice_of)?;
        self.pick(&slices, |_, slice| Ok(slice.length.expect("these are slices")))
    }

    /// An element of an array or a slice or, given a length, the slice that starts there. Nothing is checked.
    pub(super) fn elements(&mut self, place: &Place, start: ir::Value, length: Option<ir::Value>) -> Flow<Place> {
        self.project_surely(place, |this, spot| {
            let slice = this.slice_of(spot)?.filter(|slice| {
                // An empty array has no element, nor any shape for a reference to one to take its depth from.
                length.is_some() || !matches!(slice.node, Node::Cell(cell) if this.storage.count(cell) == 0)
            });
            Ok(slice.map(|slice| Spot { length, ..this.element_of(&slice, start) }))
        })
    }

    /// How many references the type in a node starts with.
    pub(super) fn depth_of_node(&mut self, node: &Node) -> usize {
        let Node::Cell(cell) = node else { return 0 };
        match self.storage.shape(*cell) {
            Shape::Scalar(Primitive::Text, _) => 1,
            Shape::Reference(_, targets) => match targets.first().cloned() {
                Some((target, Span::Element)) => 1 + self.depth_of_node(&target),
                _ => 1,
            },
            _ => 0,
        }
    }

    pub(super) fn depth_of_place(&mut self, place: &Place) -> usize {
        let spot = &place.spots[0].1;
        if spot.length.is_some() { 0 } else { self.depth_of_node(&spot.node) }
    }

    pub(super) fn depth_of_value(&mut self, value: &Value<'a>) -> usize {
        match value {
            Value::Reference(place) => 1 + self.depth_of_place(place),
            Value::Scalar(Primitive::Text, _) => 1,
            _ => 0,
        }
    }

    /// Follows references until a value is no deeper than this.
    pub(super) fn coerce(&mut self, mut value: Value<'a>, depth: usize) -> Flow<Value<'a>> {
        while self.depth_of_value(&value) > depth
            && let Value::Reference(place) = &value
        {
            value = self.read(place)?;
        }
        Ok(value)
    }

    /// The place that a reference points to.
    pub(super) fn referent(&mut self, value: Value<'a>) -> Flow<Place> {
        match value {
            Value::Reference(place) => Ok(place),
            _ => self.mismatch("a reference"),
        }
    }

    /// Follows references until a place holds no more of them than this.
    pub(super) fn peel(&mut self, mut place: Place, depth: usize) -> Flow<Place> {
        while self.depth_of_place(&place) > depth {
            let Value::Reference(inner) = self.read(&place)? else { break };
            place = inner;
        }
        Ok(place)
    }
}
