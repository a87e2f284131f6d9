//! Reads and replaces four bytes of a value that has fallen apart into scalars.

use super::value::{Array, Value};
use super::{Flow, Lowering};
use crate::ir::{self, Binary, Cast, Compare, Scalar};
use crate::source::{Layout, LayoutKind, Primitive, scalar_of};

/// Which word is meant, its new bits, and the old ones that have been found.
struct Exchange {
    index: ir::Value,
    new: ir::Value,
    old: ir::Value,
}

impl<'a> Lowering<'a> {
    pub(super) fn replace_word(&mut self, layout: &Layout, mut arguments: Vec<Value<'a>>) -> Flow<Value<'a>> {
        let (new, index) = (self.scalar_in(arguments.remove(2))?.1, self.scalar_in(arguments.remove(1))?.1);
        let mut exchange = Exchange { index, new, old: self.ir().constant(Scalar::I32, 0) };
        let value = self.exchange_in(arguments.remove(0), layout, 0, &mut exchange)?;
        Ok(Value::tuple(vec![value, Value::Scalar(Primitive::U32, exchange.old)]))
    }

    /// `at` is the byte at which this part of the value starts.
    fn exchange_in(&mut self, value: Value<'a>, layout: &Layout, at: usize, it: &mut Exchange) -> Flow<Value<'a>> {
        Ok(match (value, &layout.kind) {
            (Value::Scalar(primitive, value), _) => {
                Value::Scalar(primitive, self.exchange_in_scalar(value, scalar_of(primitive), at, it))
            }
            (Value::Record(kind, fields), LayoutKind::Record(_, layouts)) => {
                let fields = std::iter::zip(fields, layouts);
                let fields = fields.map(|(field, (offset, layout))| self.exchange_in(field, layout, at + offset, it));
                Value::Record(kind, fields.collect::<Flow<_>>()?)
            }
            (Value::Array(array), LayoutKind::Array(layout, _)) => {
                let elements = self.elements_of(array)?.into_iter().enumerate();
                let elements =
                    elements.map(|(index, part)| self.exchange_in(part, layout, at + index * layout.size, it));
                Value::Array(Array::Elements(elements.collect::<Flow<_>>()?))
            }
            _ => return self.mismatch("plain data"),
        })
    }

    /// A scalar is aligned, so it is either within one word or made of whole ones.
    fn exchange_in_scalar(&mut self, value: ir::Value, ty: Scalar, at: usize, it: &mut Exchange) -> ir::Value {
        let (ir, integer) = (self.ir(), ty.to_integer());
        let mut bits = ir.cast(Cast::Bits, value, integer);
        let in_word = ir.constant(Scalar::I32, (at % 4 * 8) as u128);
        for part in 0..ty.size().div_ceil(4) {
            let (index, in_scalar) =
                (ir.index(at as u64 / 4 + u64::from(part)), ir.constant(integer, (part * 32).into()));
            let is_meant = ir.compare(Compare::Equal, it.index, index);

            let old = ir.binary(Binary::UnsignedShr, bits, in_scalar);
            let old = ir.resize(old, false, Scalar::I32);
            let old = ir.binary(Binary::Shl, old, in_word);
            let old = ir.binary(Binary::Or, it.old, old);
            it.old = ir.select(is_meant, old, it.old);

            let new = ir.binary(Binary::UnsignedShr, it.new, in_word);
            let new = ir.resize(new, false, integer);
            let new = ir.binary(Binary::Shl, new, in_scalar);
            let others = ir.constant(integer, !(u128::from(u32::MAX) << (part * 32)) & integer.mask());
            let others = ir.binary(Binary::And, bits, others);
            let new = ir.binary(Binary::Or, others, new);
            bits = ir.select(is_meant, new, bits);
        }
        ir.cast(Cast::Bits, bits, ty)
    }
}
