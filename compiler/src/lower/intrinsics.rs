//! The operations that the device library is written on.

use super::value::{Node, Value};
use super::{Flow, Lowering};
use crate::ir::{Cast, Op, Scalar, Space, Values};
use crate::source::{FloatChoice, Intrinsic, Primitive, scalar_of};

impl<'a> Lowering<'a> {
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, mut arguments: Vec<Value<'a>>) -> Flow<Value<'a>> {
        match intrinsic {
            Intrinsic::Identity => return Ok(arguments.remove(0)),
            Intrinsic::Undefined => return Ok(Value::Undefined),
            Intrinsic::Length | Intrinsic::Element | Intrinsic::Subslice => return self.slice_intrinsic(arguments),
            Intrinsic::Atomic(ops) => return self.atomic(ops, arguments),
            Intrinsic::Architecture => return Ok(self.architecture()),
            Intrinsic::Assembly { dialect, is_volatile, result } => {
                return self.assembly(dialect, is_volatile, result, arguments);
            }
            Intrinsic::ReplaceWord(layout) => return self.replace_word(&layout(), arguments),
            Intrinsic::Fence => return self.fence(&arguments),
            Intrinsic::Prefetch => return self.prefetch(arguments),
            Intrinsic::Group(intrinsic) => return self.group_intrinsic(intrinsic, arguments),
            _ => {}
        }
        let scalars = arguments.into_iter().map(|argument| self.scalar_in(argument)).collect::<Flow<Vec<_>>>()?;
        let is_fast = self.floats == FloatChoice::Fast;
        let ir = self.ir();
        let (primitive, result) = match (intrinsic, &scalars[..]) {
            (Intrinsic::Unary(op), &[(primitive, a)]) => (primitive, ir.unary(op, a)),
            (Intrinsic::Binary(signed, other), &[(primitive, a), (_, b)]) => {
                (primitive, ir.binary(if primitive.is_signed() { signed } else { other }, a, b))
            }
            (Intrinsic::MulAdd, &[(primitive, a), (_, b), (_, c)]) => {
                (primitive, ir.define(Op::MulAdd(a, b, c), scalar_of(primitive)))
            }
            (Intrinsic::Overflows(op), &[(primitive, a), (_, b)]) => {
                (Primitive::Bool, self.overflows(op, primitive, a, b)?)
            }
            (Intrinsic::Convert, &[(from, a), (to, _)]) => return self.cast(Value::Scalar(from, a), to),
            (Intrinsic::Reinterpret, &[(_, a), (to, _)]) => (to, ir.cast(Cast::Bits, a, scalar_of(to))),
            (Intrinsic::HalfToFloat, &[(_, a)]) => (Primitive::F32, ir.cast(Cast::HalfToFloat, a, Scalar::F32)),
            (Intrinsic::FloatToHalf, &[(_, a)]) => (Primitive::U16, ir.cast(Cast::FloatToHalf, a, Scalar::I16)),
            (Intrinsic::Approximates, []) if is_fast => {
                (Primitive::Bool, ir.define(Op::HasApproximations, Scalar::Bool))
            }
            (Intrinsic::Approximates, []) => (Primitive::Bool, ir.boolean(false)),
            _ => return self.mismatch("an intrinsic's operands"),
        };
        Ok(Value::Scalar(primitive, result))
    }

    fn prefetch(&mut self, mut arguments: Vec<Value<'a>>) -> Flow<Value<'a>> {
        let element = self.coerce(arguments.remove(0), 1)?;
        let place = self.referent(element)?;
        self.dispatch(place.selector, &place.spots, &|this, spot| {
            if let Node::Memory(memory, ref layout) = spot.node
                && layout.size > 0
                && matches!(this.ir().kernel.memories[memory].space, Space::Buffer { .. })
            {
                this.ir().push(Op::Prefetch { memory, offset: spot.offset }, Values::new());
            }
            Ok(Value::unit())
        })
    }

    /// A slice alone gives its length; with a start, an element; and with a length too, a part.
    fn slice_intrinsic(&mut self, arguments: Vec<Value<'a>>) -> Flow<Value<'a>> {
        let mut arguments = arguments.into_iter();
        let slice = self.coerce(arguments.next().unwrap_or(Value::Undefined), 1)?;
        let slice = self.referent(slice)?;
        let numbers = arguments.map(|number| Ok(self.scalar_in(number)?.1)).collect::<Flow<Vec<_>>>()?;
        match numbers.first() {
            None => Ok(Value::Scalar(Primitive::Usize, self.length(&slice)?)),
            Some(&start) => self.elements(&slice, start, numbers.get(1).copied()).map(Value::Reference),
        }
    }
}
