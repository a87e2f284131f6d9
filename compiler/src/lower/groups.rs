//! The item and its group: positions, local memory, collectives and atomics.

use smallvec::smallvec;

use super::value::{Array, Node, Place, RecordKind, Spot, Value};
use super::{Flow, Lowering};
use crate::ir::{self, Atomic, AtomicOp, Binary, Cast, Compare, Op, Ordering, Scalar, Scope, Space, Values};
use crate::source::{GroupIntrinsic, ItemForm, Layout, LayoutKind, Position, Primitive, scalar_of};
use crate::{Declaration, Origin};

/// What names a piece of local memory from one pass to the next.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum LocalKey {
    Declared(super::calls::Context),
    /// The address of the function that gives the element's layout.
    Scratch(usize),
}

impl<'a> Lowering<'a> {
    /// The kernel's first argument.
    pub(super) fn item(&mut self, form: ItemForm) -> Value<'a> {
        if form == ItemForm::Grouped {
            return Value::tuple(vec![Value::unit()]);
        }
        let mut ids = Vec::new();
        for dimension in 0..self.ir().kernel.dimensions {
            let mut id = self.ir().define(Op::GlobalId(dimension), Scalar::I64);
            if let Some((arguments, start)) = self.offsets {
                let at = self.ir().index(start + 8 * u64::from(dimension));
                let offset = self.ir().load(arguments, at, Scalar::I64);
                id = self.ir().binary(Binary::Add, id, offset);
            }
            ids.push(Value::Scalar(Primitive::Usize, id));
        }
        if form == ItemForm::Array { Value::Array(Array::Elements(ids)) } else { ids.remove(0) }
    }

    /// Whether the item is one of the range's, rather than one that fills its group.
    pub(super) fn is_in_range(&mut self) -> ir::Value {
        let ir = self.ir();
        (0..ir.kernel.dimensions).fold(ir.boolean(true), |so_far, dimension| {
            let (id, range) =
                (ir.define(Op::GlobalId(dimension), Scalar::I64), ir.define(Op::Range(dimension), Scalar::I64));
            let is_inside = ir.compare(Compare::UnsignedLess, id, range);
            ir.binary(Binary::And, so_far, is_inside)
        })
    }

    pub(super) fn group(&self) -> Flow<ir::Group> {
        self.ssa
            .builder
            .kernel
            .group
            .map_or_else(|| self.refuse("this needs work-groups: take an `NdItem`, and launch with an `NdRange`"), Ok)
    }

    pub(super) fn group_intrinsic(
        &mut self,
        intrinsic: GroupIntrinsic,
        mut arguments: Vec<Value<'a>>,
    ) -> Flow<Value<'a>> {
        let group = self.group()?;
        Ok(match intrinsic {
            GroupIntrinsic::Positions(position) => {
                let dimensions = self.ir().kernel.dimensions;
                let each = (0..dimensions).map(|dimension| self.position(position, group, dimension));
                Value::Array(Array::Elements(each.map(|it| Value::Scalar(Primitive::Usize, it)).collect()))
            }
            GroupIntrinsic::LocalIndex => {
                Value::Scalar(Primitive::Usize, self.ir().define(Op::LocalIndex, Scalar::I64))
            }
            GroupIntrinsic::GroupIndex => {
                let mut index = self.ir().index(0);
                for dimension in 0..self.ir().kernel.dimensions {
                    let [count, id] =
                        [Position::GroupRange, Position::GroupId].map(|it| self.position(it, group, dimension));
                    index = self.ir().binary(Binary::Mul, index, count);
                    index = self.ir().binary(Binary::Add, index, id);
                }
                Value::Scalar(Primitive::Usize, index)
            }
            GroupIntrinsic::GroupSize => self.scalar(Primitive::Usize, group.items().into()),
            GroupIntrinsic::SubGroupSize => self.scalar(Primitive::Usize, group.sub_group_size.into()),
            GroupIntrinsic::Local(layout) => self.local(layout)?,
            GroupIntrinsic::Scratch(layout) => {
                let count = group.items().div_ceil(group.sub_group_size);
                let node = self.local_node(LocalKey::Scratch(layout as usize), layout, count as usize)?;
                let (offset, length) = (self.ir().index(0), Some(self.ir().index(count.into())));
                Value::Reference(Place::at(Spot { node, offset, length }))
            }
            GroupIntrinsic::Barrier(scope) => {
                self.mark_source();
                self.ir().push(Op::Barrier(scope), Values::new());
                Value::unit()
            }
            GroupIntrinsic::Count | GroupIntrinsic::Ballot => {
                let condition = self.scalar_in(arguments.remove(0))?.1;
                self.mark_source();
                let is_count = matches!(intrinsic, GroupIntrinsic::Count);
                let (op, primitive) = if is_count {
                    (Op::Count(condition), Primitive::U32)
                } else {
                    (Op::Ballot(condition), Primitive::U64)
                };
                Value::Scalar(primitive, self.ir().define(op, scalar_of(primitive)))
            }
            GroupIntrinsic::Shuffle => {
                let lane = self.scalar_in(arguments.remove(1))?.1;
                let lane = self.ir().resize(lane, false, Scalar::I32);
                self.mark_source();
                self.shuffle(arguments.remove(0), lane)?
            }
        })
    }

    fn position(&mut self, position: Position, group: ir::Group, dimension: u8) -> ir::Value {
        let ir = self.ir();
        let size = u64::from(group.size[usize::from(3 - ir.kernel.dimensions + dimension)]);
        let op = match position {
            Position::GlobalId => Op::GlobalId(dimension),
            Position::LocalId => Op::LocalId(dimension),
            Position::GroupId => Op::GroupId(dimension),
            Position::GlobalRange => Op::Range(dimension),
            Position::LocalRange => return ir.index(size),
            Position::GroupRange => {
                let (range, spare, size) =
                    (ir.define(Op::Range(dimension), Scalar::I64), ir.index(size - 1), ir.index(size));
                let rounded_up = ir.binary(Binary::Add, range, spare);
                return ir.binary(Binary::UnsignedDiv, rounded_up, size);
            }
        };
        ir.define(op, Scalar::I64)
    }

    fn local(&mut self, layout: fn() -> Layout) -> Flow<Value<'a>> {
        // The frames are the kernel's and that of `NdItem::local`.
        if self.frames.len() > 2 || self.ssa.is_in_loop() {
            return self
                .refuse("local memory is declared in the kernel's outermost block; hand it to helpers from there");
        }
        let key = LocalKey::Declared(self.frame().context);
        let node = self.local_node(key, layout, 1)?;
        Ok(Value::Reference(Place::at(Spot { node, offset: self.ir().index(0), length: None })))
    }

    fn local_node(&mut self, key: LocalKey, layout: fn() -> Layout, count: usize) -> Flow<Node> {
        if let Some(node) = self.locals.get(&key) {
            return Ok(node.clone());
        }
        let layout = layout();
        let Ok(size) = u32::try_from(layout.size.saturating_mul(count)) else {
            return self.refuse(format!("{} bytes of local memory are more than any device has", layout.size));
        };
        let memory = self.ir().new_memory(Space::Local { size }, layout.align as u32);
        let mut element = &layout;
        while let LayoutKind::Array(inner, _) = &element.kind {
            element = inner;
        }
        self.origins
            .insert(memory, Origin { declaration: Declaration::Local(self.location()), element_size: element.size });
        let node = self.node_in(memory, layout)?;
        self.locals.insert(key, node.clone());
        Ok(node)
    }

    fn shuffle(&mut self, value: Value<'a>, lane: ir::Value) -> Flow<Value<'a>> {
        let mut each =
            |values: Vec<Value<'a>>| values.into_iter().map(|it| self.shuffle(it, lane)).collect::<Flow<Vec<_>>>();
        Ok(match value {
            Value::Scalar(primitive, value) => Value::Scalar(primitive, self.shuffle_scalar(value, lane)),
            Value::Record(kind @ RecordKind::Fields(_), fields) => Value::Record(kind, each(fields)?),
            Value::Enum(variants, tag, payloads) => {
                let payloads = payloads.into_iter().map(|payload| payload.map(|it| self.shuffle(it, lane)).transpose());
                let payloads = payloads.collect::<Flow<_>>()?;
                Value::Enum(variants, self.shuffle_scalar(tag, lane), payloads)
            }
            Value::Array(array) => {
                let elements = self.elements_of(array)?.into_iter().map(|it| self.shuffle(it, lane));
                Value::Array(Array::Elements(elements.collect::<Flow<_>>()?))
            }
            _ => return self.mismatch("plain data"),
        })
    }

    fn shuffle_scalar(&mut self, value: ir::Value, lane: ir::Value) -> ir::Value {
        let ty = self.ir().kernel.type_of(value).scalar;
        if self.known(value).is_some() {
            // Each item that is here has this value, but the operation must still be reached by all.
            self.ir().define(Op::Shuffle { value: lane, lane }, Scalar::I32);
            return value;
        }
        if ty == Scalar::I128 {
            let half = self.ir().constant(ty, 64);
            let [low, high] = [value, self.ir().binary(Binary::UnsignedShr, value, half)].map(|word| {
                let word = self.ir().resize(word, false, Scalar::I64);
                let word = self.shuffle_scalar(word, lane);
                self.ir().resize(word, false, ty)
            });
            let high = self.ir().binary(Binary::Shl, high, half);
            return self.ir().binary(Binary::Or, low, high);
        }
        let ir = self.ir();
        if ty.bits() >= 32 {
            return ir.define(Op::Shuffle { value, lane }, ty);
        }
        let (value, zero) = (ir.resize(value, false, Scalar::I32), ir.constant(Scalar::I32, 0));
        let word = ir.define(Op::Shuffle { value, lane }, Scalar::I32);
        if ty == Scalar::Bool { ir.compare(Compare::NotEqual, word, zero) } else { ir.resize(word, false, ty) }
    }

    /// Takes a reference, an ordering, a scope and the operands. `ops` are for signed integers, unsigned ones and floats.
    pub(super) fn atomic(&mut self, ops: [AtomicOp; 3], arguments: Vec<Value<'a>>) -> Flow<Value<'a>> {
        let [cell, ordering, scope, operands @ ..] = &arguments[..] else {
            return self.mismatch("an atomic's operands");
        };
        let place = self.coerce(cell.clone(), 1).and_then(|cell| self.referent(cell))?;
        let (ordering, scope) = self.ordering_and_scope(ordering, scope);
        let operands = operands.iter().map(|it| Ok(self.scalar_in(it.clone())?.1)).collect::<Flow<Values>>()?;
        self.dispatch(place.selector, &place.spots, &|this, spot| {
            let Node::Memory(memory, layout) = &spot.node else {
                return this.refuse("an atomic must be in a buffer or in local memory");
            };
            let LayoutKind::Primitive(primitive) = layout.kind else { return this.mismatch("an atomic") };
            let op = ops[if primitive.is_float() { 2 } else { usize::from(!primitive.is_signed()) }];
            let ty = if op == AtomicOp::FloatAdd { scalar_of(primitive) } else { scalar_of(primitive).to_integer() };
            let is_local = !matches!(this.ir().kernel.memories[*memory].space, Space::Buffer { .. });
            let scope = if is_local { scope.min(Scope::Group) } else { scope };
            let mut all: Values = smallvec![spot.offset];
            all.extend(operands.iter().map(|&operand| this.ir().cast(Cast::Bits, operand, ty)));
            this.trace(*memory);
            let access = Op::Atomic(Atomic { op, memory: *memory, operands: all, ordering, scope });
            if op == AtomicOp::Store {
                this.ir().push(access, Values::new());
                return Ok(Value::unit());
            }
            let old = this.ir().define(access, ty);
            Ok(Value::Scalar(primitive, this.ir().cast(Cast::Bits, old, scalar_of(primitive))))
        })
    }

    pub(super) fn fence(&mut self, arguments: &[Value<'a>]) -> Flow<Value<'a>> {
        let [ordering, scope] = arguments else { return self.mismatch("an ordering and a scope") };
        let (ordering, scope) = self.ordering_and_scope(ordering, scope);
        self.ir().push(Op::Fence(ordering, scope), Values::new());
        Ok(Value::unit())
    }

    /// Each is the strongest, unless it is known.
    fn ordering_and_scope(&self, ordering: &Value<'a>, scope: &Value<'a>) -> (Ordering, Scope) {
        let variant = |value: &Value<'a>| match value {
            Value::Enum(variants, tag, payloads) => {
                let mut possible = (0..variants.len()).filter(|&index| payloads[index].is_some());
                let only = possible.next().filter(|_| possible.next().is_none());
                only.or(self.known(*tag).map(|index| index as usize)).map(|index| variants[index].name)
            }
            _ => None,
        };
        let ordering = match variant(ordering) {
            Some("Relaxed") => Ordering::Relaxed,
            Some("Release") => Ordering::Release,
            Some("Acquire") => Ordering::Acquire,
            Some("AcqRel") => Ordering::AcqRel,
            _ => Ordering::SeqCst,
        };
        // Without groups, an item knows of no others that are near it.
        let scope = match variant(scope).filter(|&name| name == "Device" || self.item == ItemForm::Grouped) {
            Some("SubGroup") => Scope::SubGroup,
            Some("Group") => Scope::Group,
            Some("Device") => Scope::Device,
            _ => Scope::System,
        };
        (ordering, scope)
    }

    /// Names the source of an access, if the device wants that and items share the memory.
    pub(super) fn trace(&mut self, memory: ir::Memory) {
        let space = &self.ssa.builder.kernel.memories[memory].space;
        if self.specialization.traces && !space.is_read_only() && !matches!(space, Space::Private { .. }) {
            self.mark_source();
        }
    }
}
