//! Rust's own operators and casts on primitives.

use falx_syntax::{BinaryOp, CompareOp, Expr, ExprKind, Probe, UnaryOp};

use super::value::{Place, Value};
use super::{Flow, Lowering};
use crate::ir::{self, Binary, Cast, Compare, Op, Scalar, Unary};
use crate::source::{Callee, Describer, FloatChoice, Operator, Primitive, scalar_of};

/// An operand, and its factors if the source wrote it as a product of floats.
pub(super) struct Term<'a> {
    pub value: Value<'a>,
    factors: Option<[ir::Value; 2]>,
}

impl<'a> From<Value<'a>> for Term<'a> {
    fn from(value: Value<'a>) -> Self {
        Self { value, factors: None }
    }
}

impl Operator {
    /// How many references its method's receiver has, and whether that is `&mut self`.
    pub(super) fn receiver(self) -> (usize, bool) {
        match self {
            Self::Assign(_) => (1, true),
            _ => (0, false),
        }
    }
}

impl<'a> Lowering<'a> {
    fn is_built_in(&mut self, probe: Probe) -> Flow<bool> {
        Ok(matches!(self.describer(probe)?(), Callee::Operator(_)))
    }

    fn term(&mut self, expr: &'a Expr) -> Flow<Term<'a>> {
        match &*expr.kind {
            ExprKind::Binary(op, probe, left, right) => {
                self.at(expr, |this| this.binary_expression(*op, probe, left, right))
            }
            _ => self.value(expr).map(Term::from),
        }
    }

    pub(super) fn binary_expression(
        &mut self,
        op: BinaryOp,
        probe: &'a Probe,
        left: &'a Expr,
        right: &'a Expr,
    ) -> Flow<Term<'a>> {
        let (left, right) = (self.term(left)?, self.term(right)?);
        if self.is_built_in(*probe)? {
            self.binary(op, left, right)
        } else {
            self.call(probe, vec![left.value, right.value]).map(Term::from)
        }
    }

    pub(super) fn assign_expression(
        &mut self,
        op: BinaryOp,
        probe: &'a Probe,
        target: &'a Expr,
        value: &'a Expr,
    ) -> Flow<Value<'a>> {
        // Rust evaluates the right side first for primitives, and last for a method.
        if self.is_built_in(*probe)? {
            let (value, target) = (self.term(value)?, self.place(target, true)?);
            self.assign(op, &target, value)
        } else {
            let (target, value) = (self.place(target, true)?, self.value(value)?);
            self.call(probe, vec![Value::Reference(target), value])
        }
    }

    fn assign(&mut self, op: BinaryOp, target: &Place, value: Term<'a>) -> Flow<Value<'a>> {
        let old = self.read(target)?;
        let new = self.binary(op, old.into(), value)?;
        self.write(target, new.value).map(|()| Value::unit())
    }

    pub(super) fn compare_expression(
        &mut self,
        op: CompareOp,
        probe: &'a Probe,
        left: &'a Expr,
        right: &'a Expr,
    ) -> Flow<Value<'a>> {
        if self.is_built_in(*probe)? {
            let operands = vec![self.value(left)?, self.value(right)?];
            self.apply_operator(Operator::Compare(op), operands)
        } else {
            let operands =
                vec![Value::Reference(self.place(left, false)?), Value::Reference(self.place(right, false)?)];
            self.call(probe, operands)
        }
    }

    pub(super) fn apply_operator(&mut self, operator: Operator, operands: Vec<Value<'a>>) -> Flow<Value<'a>> {
        let mut operands = operands.into_iter();
        let Some(left) = operands.next() else { return self.mismatch("an operand") };
        match (operator, operands.next()) {
            (Operator::Unary(op), None) => self.unary(op, left),
            (Operator::Binary(op), Some(right)) => Ok(self.binary(op, left.into(), right.into())?.value),
            (Operator::Assign(op), Some(right)) => {
                let target = self.coerce(left, 1).and_then(|target| self.referent(target))?;
                self.assign(op, &target, right.into())
            }
            (Operator::Compare(op), Some(right)) => {
                let ((primitive, a), (_, b)) = (self.scalar_in(left)?, self.scalar_in(right)?);
                Ok(Value::Scalar(Primitive::Bool, self.compare(op, primitive, a, b)))
            }
            _ => self.mismatch("the operator's operands"),
        }
    }

    fn unary(&mut self, op: UnaryOp, operand: Value<'a>) -> Flow<Value<'a>> {
        let (primitive, a) = self.scalar_in(operand)?;
        let result = match op {
            UnaryOp::Not => self.ir().not(a),
            UnaryOp::Neg if primitive.is_float() => self.ir().unary(Unary::Negate, a),
            UnaryOp::Neg => {
                let zero = self.ir().constant(scalar_of(primitive), 0);
                self.check_overflow(BinaryOp::Sub, primitive, zero, a, "attempt to negate with overflow")?;
                self.ir().binary(Binary::Sub, zero, a)
            }
        };
        Ok(Value::Scalar(primitive, result))
    }

    fn binary(&mut self, op: BinaryOp, left: Term<'a>, right: Term<'a>) -> Flow<Term<'a>> {
        let ((primitive, a), (_, b)) = (self.scalar_in(left.value)?, self.scalar_in(right.value)?);
        if !primitive.is_float() {
            return Ok(Value::Scalar(primitive, self.integer_binary(op, primitive, a, b)?).into());
        }
        let contracts = self.floats != FloatChoice::Strict && !self.frame().instance.function.is_library;
        let approximates = contracts && self.floats == FloatChoice::Fast && primitive == Primitive::F32;
        let ir = self.ir();
        let result = match (op, left.factors, right.factors) {
            (BinaryOp::Add | BinaryOp::Sub, Some([x, y]), _) if contracts => {
                let addend = if op == BinaryOp::Sub { ir.unary(Unary::Negate, b) } else { b };
                ir.define(Op::MulAdd(x, y, addend), scalar_of(primitive))
            }
            (BinaryOp::Add | BinaryOp::Sub, _, Some([x, y])) if contracts => {
                let x = if op == BinaryOp::Sub { ir.unary(Unary::Negate, x) } else { x };
                ir.define(Op::MulAdd(x, y, a), scalar_of(primitive))
            }
            (BinaryOp::Add, ..) => ir.binary(Binary::FloatAdd, a, b),
            (BinaryOp::Sub, ..) => ir.binary(Binary::FloatSub, a, b),
            (BinaryOp::Mul, ..) => ir.binary(Binary::FloatMul, a, b),
            (BinaryOp::Div, ..) if approximates && [a, b].iter().any(|&it| ir.kernel.constant(it).is_none()) => {
                ir.binary(Binary::ApproximateDiv, a, b)
            }
            (BinaryOp::Div, ..) => ir.binary(Binary::FloatDiv, a, b),
            _ => {
                self.ask(&self.support.float_remainder[usize::from(primitive == Primitive::F64)], primitive, &[a, b])?
            }
        };
        Ok(Term { value: Value::Scalar(primitive, result), factors: (op == BinaryOp::Mul).then_some([a, b]) })
    }

    /// Calls a support function on scalars of one type.
    fn ask(&mut self, function: &'static Describer, primitive: Primitive, arguments: &[ir::Value]) -> Flow<ir::Value> {
        let result =
            self.apply(*function, function, arguments.iter().map(|&it| Value::Scalar(primitive, it)).collect())?;
        Ok(self.scalar_in(result)?.1)
    }

    fn integer_binary(
        &mut self,
        op: BinaryOp,
        primitive: Primitive,
        a: ir::Value,
        mut b: ir::Value,
    ) -> Flow<ir::Value> {
        let by_sign = |signed, unsigned| if primitive.is_signed() { signed } else { unsigned };
        let (binary, action) = match op {
            BinaryOp::BitAnd => return Ok(self.ir().binary(Binary::And, a, b)),
            BinaryOp::BitOr => return Ok(self.ir().binary(Binary::Or, a, b)),
            BinaryOp::BitXor => return Ok(self.ir().binary(Binary::Xor, a, b)),
            BinaryOp::Add => (Binary::Add, "add"),
            BinaryOp::Sub => (Binary::Sub, "subtract"),
            BinaryOp::Mul => (Binary::Mul, "multiply"),
            BinaryOp::Div => (by_sign(Binary::SignedDiv, Binary::UnsignedDiv), "divide"),
            BinaryOp::Rem => (by_sign(Binary::SignedRem, Binary::UnsignedRem), "calculate the remainder"),
            BinaryOp::Shl => (Binary::Shl, "shift left"),
            BinaryOp::Shr => (by_sign(Binary::SignedShr, Binary::UnsignedShr), "shift right"),
        };
        if matches!(op, BinaryOp::Div | BinaryOp::Rem) {
            let zero = self.ir().constant(scalar_of(primitive), 0);
            let is_zero = self.ir().compare(Compare::Equal, b, zero);
            let how = if op == BinaryOp::Div { "by zero" } else { "with a divisor of zero" };
            self.panic_if(is_zero, &format!("attempt to {action} {how}"))?;
        }
        self.check_overflow(op, primitive, a, b, &format!("attempt to {action} with overflow"))?;
        if matches!(op, BinaryOp::Shl | BinaryOp::Shr) {
            b = self.ir().resize(b, false, scalar_of(primitive));
        }
        Ok(self.ir().binary(binary, a, b))
    }

    fn check_overflow(
        &mut self,
        op: BinaryOp,
        primitive: Primitive,
        a: ir::Value,
        b: ir::Value,
        message: &str,
    ) -> Flow<()> {
        if !self.frame().checks_overflow && !matches!(op, BinaryOp::Div | BinaryOp::Rem) {
            return Ok(());
        }
        let overflows = self.overflows(op, primitive, a, b)?;
        self.panic_if(overflows, message)
    }

    /// Whether an operator overflows. A shift's amount may be of any integer type.
    pub(super) fn overflows(
        &mut self,
        op: BinaryOp,
        primitive: Primitive,
        a: ir::Value,
        b: ir::Value,
    ) -> Flow<ir::Value> {
        let (ty, signed) = (scalar_of(primitive), primitive.is_signed());
        let ir = self.ir();
        let zero = ir.constant(ty, 0);
        Ok(match (op, signed) {
            (BinaryOp::Add, false) => {
                let sum = ir.binary(Binary::Add, a, b);
                ir.compare(Compare::UnsignedLess, sum, a)
            }
            (BinaryOp::Sub, false) => ir.compare(Compare::UnsignedLess, a, b),
            (BinaryOp::Add | BinaryOp::Sub, true) => {
                // The result moves the way that the right operand points, unless it wraps.
                let (binary, [low, high]) =
                    if op == BinaryOp::Add { (Binary::Add, [b, zero]) } else { (Binary::Sub, [zero, b]) };
                let result = ir.binary(binary, a, b);
                let (fell, should_fall) =
                    (ir.compare(Compare::SignedLess, result, a), ir.compare(Compare::SignedLess, low, high));
                ir.binary(Binary::Xor, fell, should_fall)
            }
            (BinaryOp::Mul, _) if ty == Scalar::I128 => {
                self.ask(&self.support.wide_mul_overflows[usize::from(signed)], primitive, &[a, b])?
            }
            (BinaryOp::Mul, true) => ir.compare(Compare::SignedMulOverflows, a, b),
            (BinaryOp::Mul, false) => ir.compare(Compare::UnsignedMulOverflows, a, b),
            (BinaryOp::Div | BinaryOp::Rem, true) => {
                let (least, minus_one) = (ir.constant(ty, 1 << (ty.bits() - 1)), ir.constant(ty, u128::MAX));
                let (is_least, is_minus_one) =
                    (ir.compare(Compare::Equal, a, least), ir.compare(Compare::Equal, b, minus_one));
                ir.binary(Binary::And, is_least, is_minus_one)
            }
            (BinaryOp::Shl | BinaryOp::Shr, _) => {
                let last = ir.constant(ir.kernel.type_of(b), (ty.bits() - 1).into());
                ir.compare(Compare::UnsignedLess, last, b)
            }
            _ => ir.boolean(false),
        })
    }

    pub(super) fn compare(&mut self, op: CompareOp, primitive: Primitive, a: ir::Value, b: ir::Value) -> ir::Value {
        let [equal, less, less_or_equal] = match primitive {
            _ if primitive.is_float() => [Compare::FloatEqual, Compare::FloatLess, Compare::FloatLessOrEqual],
            _ if primitive.is_signed() => [Compare::Equal, Compare::SignedLess, Compare::SignedLessOrEqual],
            _ => [Compare::Equal, Compare::UnsignedLess, Compare::UnsignedLessOrEqual],
        };
        let ir = self.ir();
        match op {
            CompareOp::Eq => ir.compare(equal, a, b),
            CompareOp::Ne if primitive.is_float() => {
                let is_equal = ir.compare(equal, a, b);
                ir.not(is_equal)
            }
            CompareOp::Ne => ir.compare(Compare::NotEqual, a, b),
            CompareOp::Lt => ir.compare(less, a, b),
            CompareOp::Le => ir.compare(less_or_equal, a, b),
            CompareOp::Gt => ir.compare(less, b, a),
            CompareOp::Ge => ir.compare(less_or_equal, b, a),
        }
    }

    pub(super) fn cast(&mut self, value: Value<'a>, to: Primitive) -> Flow<Value<'a>> {
        let ty = scalar_of(to);
        if let Value::Enum(variants, tag, _) = value {
            if (0..).zip(variants).all(|(index, variant)| variant.discriminant == index) {
                return Ok(Value::Scalar(to, self.ir().resize(tag, false, ty)));
            }
            let mut result = self.ir().constant(ty, 0);
            for (index, variant) in variants.iter().enumerate() {
                let (is_this, discriminant) =
                    (self.has_code(tag, index), self.ir().constant(ty, variant.discriminant.cast_unsigned()));
                result = self.ir().select(is_this, discriminant, result);
            }
            return Ok(Value::Scalar(to, result));
        }
        let Value::Scalar(from, a) = value else {
            return self.refuse("only numbers and enums can be cast on a device");
        };
        let support = self.support;
        let result = match (from.is_float(), to.is_float()) {
            (false, false) => self.ir().resize(a, from.is_signed(), ty),
            (true, true) => self.ir().cast(Cast::FloatToFloat, a, ty),
            (false, true) if scalar_of(from) == Scalar::I128 => self.ask(
                &support.wide_to_float[usize::from(from.is_signed())][usize::from(to == Primitive::F64)],
                from,
                &[a],
            )?,
            (true, false) if ty == Scalar::I128 => {
                let double = self.ir().cast(Cast::FloatToFloat, a, Scalar::F64);
                self.ask(&support.float_to_wide[usize::from(to.is_signed())], Primitive::F64, &[double])?
            }
            (false, true) => {
                self.ir().cast(if from.is_signed() { Cast::SignedToFloat } else { Cast::UnsignedToFloat }, a, ty)
            }
            (true, false) => {
                self.ir().cast(if to.is_signed() { Cast::FloatToSigned } else { Cast::FloatToUnsigned }, a, ty)
            }
        };
        Ok(Value::Scalar(to, result))
    }
}
