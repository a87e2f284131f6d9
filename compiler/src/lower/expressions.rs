//! The walk over expressions.

use falx_syntax::{Expr, ExprKind, Literal, Member, Name, NumberType, Probe};

use super::storage::Key;
use super::value::{Array, Operand, Place, RecordKind, Value, position_of};
use super::{Flow, Lowering};
use crate::ir::{self, Scalar};
use crate::source::{Answer, Definition, Names, Primitive, Variant, scalar_of};

impl<'a> Lowering<'a> {
    pub(super) fn value(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        let operand = self.operand(expr, false)?;
        self.placed_at(expr, |this| this.value_of(operand))
    }

    pub(super) fn value_or_unit(&mut self, expr: Option<&'a Expr>) -> Flow<Value<'a>> {
        expr.map_or(Ok(Value::unit()), |expr| self.value(expr))
    }

    pub(super) fn truth(&mut self, expr: &'a Expr) -> Flow<ir::Value> {
        let value = self.value(expr)?;
        Ok(self.scalar_in(value)?.1)
    }

    /// The place that an expression names, or a temporary with its value.
    pub(super) fn place(&mut self, expr: &'a Expr, is_mutable: bool) -> Flow<Place> {
        match self.operand(expr, is_mutable)? {
            Operand::Place(place) => Ok(place),
            Operand::Value(value) => self.temporary(Key::of(expr), !is_mutable, value),
        }
    }

    /// Evaluates an expression. `is_mutable` says whether a place that it names may be changed.
    pub(super) fn operand(&mut self, expr: &'a Expr, is_mutable: bool) -> Flow<Operand<'a>> {
        self.at(expr, |this| {
            Ok(Operand::Place(match &*expr.kind {
                ExprKind::Variable(variable) => this.frame().variables[variable].clone(),
                ExprKind::Constant(probe) => {
                    let constant = this.constant(*probe)?;
                    return if is_mutable { this.value_of(constant).map(Operand::Value) } else { Ok(constant) };
                }
                ExprKind::Field(base, member) => {
                    let base = this.peeled(base, is_mutable)?;
                    this.field(&base, member)?
                }
                ExprKind::Index { base, index, callee } => this.index(base, index, callee, is_mutable)?,
                ExprKind::Deref(reference) => {
                    let reference = this.operand(reference, is_mutable)?;
                    this.value_of(reference).and_then(|reference| this.referent(reference))?
                }
                kind => return this.compute(kind).map(Operand::Value),
            }))
        })
    }

    /// Runs `lower` with panics and errors placed at an expression.
    pub(super) fn at<T>(&mut self, expr: &'a Expr, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        self.placed_at(expr, |this| this.spend().and_then(|()| lower(this)))
    }

    /// The same for an expression that is already counted: a place is read only after it has been evaluated.
    pub(super) fn placed_at<T>(&mut self, expr: &'a Expr, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let (outer, instance) = (self.position, self.frame().instance);
        if !instance.function.is_library {
            self.position = Some((instance, expr.at));
        }
        let outcome = lower(self);
        self.position = outer;
        outcome
    }

    /// The place behind all of an expression's references.
    fn peeled(&mut self, expr: &'a Expr, is_mutable: bool) -> Flow<Place> {
        let place = self.place(expr, is_mutable)?;
        self.peel(place, 0)
    }

    fn index(&mut self, base: &'a Expr, index: &'a Expr, callee: &'a Probe, is_mutable: bool) -> Flow<Place> {
        let base = self.peeled(base, is_mutable)?;
        let index = self.value(index)?;
        let is_sequence = self.is_sequence(&base);
        if let (true, Value::Scalar(Primitive::Usize, index)) = (is_sequence, &index) {
            let length = self.length(&base)?;
            self.check_index(*index, length)?;
            return self.elements(&base, *index, None);
        }
        let mut describer = self.describer(*callee)?;
        // The macro cannot see that a method's receiver is mutable, so it asked for `Index` there.
        if is_mutable && !is_sequence && !self.takes_mutable_self(describer) {
            let Some(mutable_form) = self.instance(describer).and_then(|instance| instance.mutable_form) else {
                return self.refuse("this needs `IndexMut`; put `#[device]` on that impl");
            };
            describer = mutable_form;
        }
        let reference = self.apply(describer, callee, vec![Value::Reference(base), index])?;
        self.referent(reference)
    }

    /// Evaluates an expression that names no place.
    fn compute(&mut self, kind: &'a ExprKind) -> Flow<Value<'a>> {
        match kind {
            ExprKind::Literal(literal) => self.literal(literal),
            ExprKind::Function(probe) => Ok(Value::Record(RecordKind::Function(self.describer(*probe)?), Vec::new())),
            ExprKind::Closure(closure) => self.closure(closure),
            ExprKind::Tuple(fields) => self.values(fields).map(Value::tuple),
            ExprKind::Array(elements) => Ok(Value::Array(Array::Elements(self.values(elements)?))),
            ExprKind::Repeat(element, length) => {
                Ok(Value::Array(Array::Repeat(Box::new(self.value(element)?), self.count(*length)? as u64)))
            }
            ExprKind::Construct { definition, name, fields, rest } => {
                self.construct(*definition, name, fields, rest.as_ref())
            }
            ExprKind::Range { start, end, inclusive } => self.range(start.as_ref(), end.as_ref(), *inclusive),
            ExprKind::Borrow { mutable, place } => self.place(place, *mutable).map(Value::Reference),
            ExprKind::Coerce(inner, depth) => match self.value(inner)? {
                value @ Value::Reference(_) => self.count(*depth).and_then(|depth| self.coerce(value, depth)),
                value => Ok(value),
            },
            ExprKind::Cast(inner, to) => {
                let (value, to) = (self.value(inner)?, self.primitive(*to)?);
                self.cast(value, to)
            }
            ExprKind::Unary(_, probe, inner) => self.value(inner).and_then(|value| self.call(probe, vec![value])),
            ExprKind::Binary(op, probe, left, right) => {
                self.binary_expression(*op, probe, left, right).map(|it| it.value)
            }
            ExprKind::Compare(op, probe, left, right) => self.compare_expression(*op, probe, left, right),
            ExprKind::And(left, right) => self.short_circuit(left, right, false),
            ExprKind::Or(left, right) => self.short_circuit(left, right, true),
            ExprKind::Assign(target, value) => {
                let (value, target) = (self.value(value)?, self.place(target, true)?);
                self.write(&target, value).map(|()| Value::unit())
            }
            ExprKind::AssignOp(op, probe, target, value) => self.assign_expression(*op, probe, target, value),
            ExprKind::Call(probe, arguments) => {
                self.values(arguments).and_then(|arguments| self.call(probe, arguments))
            }
            ExprKind::MethodCall(probe, receiver, arguments) => self.method_call(probe, receiver, arguments),
            ExprKind::CallValue(callee, arguments) => self.call_value(callee, arguments),
            ExprKind::Block(statements, tail) => {
                self.statements(statements).and_then(|()| self.value_or_unit(tail.as_ref()))
            }
            ExprKind::Labelled(label, body) => self.labelled(*label, body),
            ExprKind::If(condition, then, otherwise) => self.if_else(condition, then, otherwise.as_ref()),
            ExprKind::Match(scrutinee, arms) => self.match_arms(scrutinee, arms),
            ExprKind::Loop { label, condition, body } => self.loop_while(*label, condition.as_ref(), body),
            ExprKind::For { label, pattern, source, calls, body } => {
                self.for_each(*label, pattern, source, calls, body)
            }
            ExprKind::Break(label, value) => self.break_to(*label, value.as_ref()),
            ExprKind::Continue(label) => self.continue_at(*label),
            ExprKind::Panic(message) => self.panic(message),
            ExprKind::Print(message) => self.print(message),
            ExprKind::Let(..) => self.mismatch("`let` only in a condition"),
            ExprKind::Variable(_)
            | ExprKind::Constant(_)
            | ExprKind::Field(..)
            | ExprKind::Index { .. }
            | ExprKind::Deref(_) => {
                unreachable!("`operand` handles places")
            }
        }
    }

    /// `&&` or `||`: gives `decided` if the left is that, without evaluating the right.
    fn short_circuit(&mut self, left: &'a Expr, right: &'a Expr, decided: bool) -> Flow<Value<'a>> {
        let left = self.truth(left)?;
        let short = |this: &mut Self| Ok(this.scalar(Primitive::Bool, decided.into()));
        let long = |this: &mut Self| this.value(right);
        if decided { self.branch(left, short, long) } else { self.branch(left, long, short) }
    }

    pub(super) fn scalar(&mut self, primitive: Primitive, bits: u128) -> Value<'a> {
        Value::Scalar(primitive, self.ir().constant(scalar_of(primitive), bits))
    }

    /// The scalar that a value is, or refers to.
    pub(super) fn scalar_in(&mut self, value: Value<'a>) -> Flow<(Primitive, ir::Value)> {
        match self.coerce(value, 0)? {
            Value::Scalar(primitive, value) => Ok((primitive, value)),
            _ => self.mismatch("a number"),
        }
    }

    fn primitive(&mut self, probe: Probe) -> Flow<Primitive> {
        if let Answer::Primitive(primitive) = self.answer(probe) { Ok(primitive) } else { self.mismatch("a primitive") }
    }

    fn literal(&mut self, literal: &Literal) -> Flow<Value<'a>> {
        Ok(match literal {
            Literal::Bool(truth) => self.scalar(Primitive::Bool, (*truth).into()),
            Literal::Char(character) => self.scalar(Primitive::Char, u32::from(*character).into()),
            Literal::Text(text) => {
                let index = self.messages.intern(text);
                self.scalar(Primitive::Text, index.into())
            }
            Literal::Number { digits, is_float, ty } => {
                let primitive = match *ty {
                    NumberType::Suffix(primitive) => primitive,
                    NumberType::Probed(probe) => self.primitive(probe)?,
                    NumberType::CastTo(probe) => match (self.primitive(probe)?, is_float) {
                        (Primitive::Char, false) => Primitive::U8,
                        (to, _) if to.is_float() == *is_float => to,
                        (_, true) => Primitive::F64,
                        (_, false) => Primitive::I32,
                    },
                    NumberType::Matched => return self.mismatch("a number to match"),
                };
                self.number(digits, primitive)?
            }
        })
    }

    pub(super) fn number(&mut self, digits: &str, primitive: Primitive) -> Flow<Value<'a>> {
        let bits = match (primitive, digits.strip_prefix('-')) {
            (Primitive::F32, _) => digits.parse().ok().map(|number: f32| number.to_bits().into()),
            (Primitive::F64, _) => digits.parse().ok().map(|number: f64| number.to_bits().into()),
            (_, Some(magnitude)) => magnitude.parse().ok().map(u128::wrapping_neg),
            (_, None) => digits.parse().ok(),
        };
        bits.map_or_else(|| self.mismatch("a number"), Ok).map(|bits| self.scalar(primitive, bits))
    }

    pub(super) fn variant_named(&mut self, variants: &[Variant], name: &Name) -> Flow<usize> {
        let index = match name.variant {
            _ if variants.len() == 1 => Some(0),
            Some(probe) => Some(self.count(probe)?).filter(|index| *index < variants.len()),
            None => variants.iter().position(|variant| variant.name == name.spelling),
        };
        let spelling = &name.spelling;
        index.map_or_else(|| self.refuse(format!("write `{spelling}` with its enum here, as `Enum::Variant`")), Ok)
    }

    fn construct(
        &mut self,
        probe: Probe,
        name: &Name,
        fields: &'a [(Member, Expr)],
        rest: Option<&'a Expr>,
    ) -> Flow<Value<'a>> {
        let Answer::Definition(definition) = self.answer(probe) else { return self.mismatch("a struct or an enum") };
        match *definition {
            Definition::Struct(names) => self.record(names, fields, rest),
            Definition::Enum(variants) => {
                let index = self.variant_named(variants, name)?;
                let mut payloads = vec![None; variants.len()];
                payloads[index] = Some(self.record(variants[index].names, fields, rest)?);
                Ok(Value::Enum(variants, self.ir().constant(Scalar::I32, index as u128), payloads))
            }
        }
    }

    fn record(&mut self, names: Names, fields: &'a [(Member, Expr)], rest: Option<&'a Expr>) -> Flow<Value<'a>> {
        let given = fields.iter().map(|(_, field)| self.value(field)).collect::<Flow<Vec<_>>>()?;
        let mut values = match rest.map(|rest| self.value(rest)).transpose()? {
            Some(Value::Record(_, values)) => values,
            _ => vec![Value::Undefined; fields.len()],
        };
        for ((member, _), value) in std::iter::zip(fields, given) {
            let Some(slot) = position_of(names, member).and_then(|at| values.get_mut(at)) else {
                return self.mismatch("a field of this type");
            };
            *slot = value;
        }
        Ok(Value::Record(RecordKind::Fields(names), values))
    }

    fn range(&mut self, start: Option<&'a Expr>, end: Option<&'a Expr>, inclusive: bool) -> Flow<Value<'a>> {
        let mut fields = start.into_iter().chain(end).map(|bound| self.value(bound)).collect::<Flow<Vec<_>>>()?;
        let names: Names = match (start, end) {
            (Some(_), Some(_)) if inclusive => {
                fields.push(self.scalar(Primitive::Bool, 0));
                &["start", "end", "exhausted"]
            }
            (Some(_), Some(_)) => &["start", "end"],
            (Some(_), None) => &["start"],
            (None, Some(_)) => &["end"],
            (None, None) => &[],
        };
        Ok(Value::Record(RecordKind::Fields(names), fields))
    }
}
