//! Lane-wise operations. Where LLVM's own would give poison, or differs between its versions, this spells out the IR's.

use inkwell::values::InstructionOpcode as Opcode;
use inkwell::{FloatPredicate, IntPredicate};

use super::build::with_lanes;
use super::ptx::PURE;
use super::{Built, Emitter, Isa, Part, Parts};
use crate::ir::{Binary, Cast, Compare, FloatMode, Op, Scalar, Type, Unary};

impl<'c> Emitter<'_, 'c> {
    pub(super) fn arithmetic(&self, op: &Op, result: Type) -> Built<Parts<'c>> {
        let operands = op.operands();
        let lanes = self.part_lanes(result);
        let (from, to) = (Type { lanes, ..self.kernel.type_of(operands[0]) }, Type { lanes, ..result });
        let operands: Vec<_> = operands.iter().map(|&operand| self.parts(operand)).collect();
        let part = |index: usize| {
            let operand = |position: usize| operands[position][index];
            match *op {
                Op::Unary(op, _) => self.unary(op, from, operand(0)),
                Op::Binary(op, ..) => self.binary(op, from, operand(0), operand(1)),
                Op::Compare(op, ..) => self.compare(op, operand(0), operand(1)),
                Op::Cast(op, _) => self.cast(op, from, to, operand(0)),
                Op::MulAdd(..) => self.compute("fma", &[operand(0), operand(1), operand(2)]),
                _ => self.select(operand(0), operand(1), operand(2)),
            }
        };
        (0..self.part_count(result)).map(part).collect()
    }

    fn unary(&self, op: Unary, ty: Type, a: Part<'c>) -> Built<Part<'c>> {
        let zero_is_poison = self.constant(Scalar::Bool, 0);
        match op {
            Unary::CountOnes => self.compute("ctpop", &[a]),
            Unary::LeadingZeros => self.compute("ctlz", &[a, zero_is_poison]),
            Unary::TrailingZeros => self.compute("cttz", &[a, zero_is_poison]),
            Unary::SwapBytes if ty.scalar == Scalar::I8 => Ok(a),
            Unary::SwapBytes => self.compute("bswap", &[a]),
            Unary::ReverseBits => self.compute("bitreverse", &[a]),
            Unary::Negate => Ok(match a {
                Part::VectorValue(a) => self.builder.build_float_neg(a, "")?.into(),
                _ => self.builder.build_float_neg(a.into_float_value(), "")?.into(),
            }),
            Unary::Abs => self.compute("fabs", &[a]),
            Unary::ApproximateSqrt if self.approximates(ty) => self.approximate(op, a),
            Unary::Sqrt | Unary::ApproximateSqrt => self.compute("sqrt", &[a]),
            Unary::Floor => self.compute("floor", &[a]),
            Unary::Ceil => self.compute("ceil", &[a]),
            Unary::Trunc => self.compute("trunc", &[a]),
            Unary::RoundTiesEven => self.compute("rint", &[a]),
            Unary::ApproximateExp2 | Unary::ApproximateLog2 | Unary::ApproximateSin | Unary::ApproximateCos => {
                self.approximate(op, a)
            }
        }
    }

    fn binary(&self, op: Binary, ty: Type, a: Part<'c>, b: Part<'c>) -> Built<Part<'c>> {
        let plain = |opcode| self.apply(opcode, a, b);
        let intrinsic = |name| self.compute(name, &[a, b]);
        let shift = |opcode| {
            let amount = self.apply(Opcode::And, b, self.constant(ty, (ty.scalar.bits() - 1).into()))?;
            self.apply(opcode, a, amount)
        };
        // What `minnum` makes of a signalling NaN depends on LLVM's version and on the target.
        let pick = |name, b_wins| match self.kernel.float_mode {
            FloatMode::Fast => intrinsic(name),
            FloatMode::Exact => {
                let winner = self.select(self.compare_floats(b_wins, b, a)?, b, a)?;
                self.select(self.compare_floats(FloatPredicate::UNO, a, a)?, b, winner)
            }
        };
        match op {
            Binary::Add => plain(Opcode::Add),
            Binary::Sub => plain(Opcode::Sub),
            Binary::Mul => plain(Opcode::Mul),
            Binary::SignedDiv => plain(Opcode::SDiv),
            Binary::UnsignedDiv => plain(Opcode::UDiv),
            Binary::SignedRem => plain(Opcode::SRem),
            Binary::UnsignedRem => plain(Opcode::URem),
            Binary::And => plain(Opcode::And),
            Binary::Or => plain(Opcode::Or),
            Binary::Xor => plain(Opcode::Xor),
            Binary::Shl => shift(Opcode::Shl),
            Binary::SignedShr => shift(Opcode::AShr),
            Binary::UnsignedShr => shift(Opcode::LShr),
            Binary::SignedMin => intrinsic("smin"),
            Binary::UnsignedMin => intrinsic("umin"),
            Binary::SignedMax => intrinsic("smax"),
            Binary::UnsignedMax => intrinsic("umax"),
            Binary::SignedSaturatingAdd => intrinsic("sadd.sat"),
            Binary::UnsignedSaturatingAdd => intrinsic("uadd.sat"),
            Binary::SignedSaturatingSub => intrinsic("ssub.sat"),
            Binary::UnsignedSaturatingSub => intrinsic("usub.sat"),
            Binary::FloatAdd => plain(Opcode::FAdd),
            Binary::FloatSub => plain(Opcode::FSub),
            Binary::FloatMul => plain(Opcode::FMul),
            Binary::ApproximateDiv if self.approximates(ty) => self.approximate_quotient(a, b),
            Binary::FloatDiv | Binary::ApproximateDiv => plain(Opcode::FDiv),
            Binary::FloatMin => pick("minnum", FloatPredicate::OLT),
            Binary::FloatMax => pick("maxnum", FloatPredicate::OGT),
        }
    }

    fn compare(&self, op: Compare, a: Part<'c>, b: Part<'c>) -> Built<Part<'c>> {
        let overflows = |name| {
            let pair = self.compute(name, &[a, b])?.into_struct_value();
            Ok(self.builder.build_extract_value(pair, 1, "")?)
        };
        match op {
            Compare::Equal => self.compare_integers(IntPredicate::EQ, a, b),
            Compare::NotEqual => self.compare_integers(IntPredicate::NE, a, b),
            Compare::SignedLess => self.compare_integers(IntPredicate::SLT, a, b),
            Compare::SignedLessOrEqual => self.compare_integers(IntPredicate::SLE, a, b),
            Compare::UnsignedLess => self.compare_integers(IntPredicate::ULT, a, b),
            Compare::UnsignedLessOrEqual => self.compare_integers(IntPredicate::ULE, a, b),
            Compare::FloatEqual => self.compare_floats(FloatPredicate::OEQ, a, b),
            Compare::FloatLess => self.compare_floats(FloatPredicate::OLT, a, b),
            Compare::FloatLessOrEqual => self.compare_floats(FloatPredicate::OLE, a, b),
            Compare::SignedMulOverflows => overflows("smul.with.overflow"),
            Compare::UnsignedMulOverflows => overflows("umul.with.overflow"),
        }
    }

    fn cast(&self, op: Cast, from: Type, to: Type, a: Part<'c>) -> Built<Part<'c>> {
        let plain = |opcode, a| self.convert(opcode, a, self.llvm_type(to));
        let half = with_lanes(self.context.f16_type().into(), from.lanes);
        match op {
            Cast::Truncate => plain(Opcode::Trunc, a),
            Cast::ZeroExtend => plain(Opcode::ZExt, a),
            Cast::SignExtend => plain(Opcode::SExt, a),
            Cast::SignedToFloat => plain(Opcode::SIToFP, a),
            Cast::UnsignedToFloat => plain(Opcode::UIToFP, a),
            Cast::FloatToSigned | Cast::FloatToUnsigned => self.saturate(op == Cast::FloatToSigned, from, to, a),
            Cast::FloatToFloat if to.scalar == Scalar::F64 => plain(Opcode::FPExt, a),
            Cast::FloatToFloat => plain(Opcode::FPTrunc, a),
            Cast::Bits => plain(Opcode::BitCast, a),
            Cast::HalfToFloat => plain(Opcode::FPExt, self.convert(Opcode::BitCast, a, half)?),
            Cast::FloatToHalf => plain(Opcode::BitCast, self.convert(Opcode::FPTrunc, self.isolate(a)?, half)?),
        }
    }

    /// Hides from AMD's back end where a float comes from. Before a rounding to a half, it would make a product a
    /// multiply-add, which loses the sign of a zero and rounds once instead of twice, and LLVM 19 misrounds a quotient.
    pub(super) fn isolate(&self, a: Part<'c>) -> Built<Part<'c>> {
        if self.isa != Isa::Amdgpu {
            return Ok(a);
        }
        let copy = self.assembly("", "=v,0".into(), Some(a.get_type()), &[a], false)?;
        self.mark(copy, PURE);
        Ok(copy.try_as_basic_value().unwrap_basic())
    }

    /// `llvm.fptosi.sat` means the same, but x86 takes its vectors apart lane by lane.
    fn saturate(&self, signed: bool, from: Type, to: Type, a: Part<'c>) -> Built<Part<'c>> {
        let float = |number: f64| match from.scalar {
            Scalar::F32 => self.constant(from, (number as f32).to_bits().into()),
            _ => self.constant(from, number.to_bits().into()),
        };
        let max = to.scalar.mask() >> u32::from(signed);
        let limit = (max + 1) as f64;
        let (opcode, low, min) = if signed { (Opcode::FPToSI, -limit, max + 1) } else { (Opcode::FPToUI, 0.0, 0) };
        // Each select drops the lanes in which the conversion gave poison.
        let mut result = self.convert(opcode, a, self.llvm_type(to))?;
        result =
            self.select(self.compare_floats(FloatPredicate::OGE, a, float(limit))?, self.constant(to, max), result)?;
        result =
            self.select(self.compare_floats(FloatPredicate::ULT, a, float(low))?, self.constant(to, min), result)?;
        if signed {
            result = self.select(self.compare_floats(FloatPredicate::UNO, a, a)?, self.constant(to, 0), result)?;
        }
        Ok(result)
    }
}
