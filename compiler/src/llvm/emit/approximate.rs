//! The GPUs' quick and inexact instructions on `F32`. LLVM never sees their operand to be a constant, since a result must
//! not depend on how much the compiler knew.

use inkwell::values::{BasicValue, InstructionOpcode as Opcode};

use super::{Built, CompileError, Emitter, Isa, Part};
use crate::ir::{Scalar, Type, Unary};

impl<'c> Emitter<'_, 'c> {
    pub(super) fn approximates(&self, ty: Type) -> bool {
        self.isa != Isa::X86 && ty.scalar == Scalar::F32
    }

    pub(super) fn approximate(&self, op: Unary, a: Part<'c>) -> Built<Part<'c>> {
        let a = self.isolate(a)?;
        let (ptx, amdgcn) = match op {
            Unary::ApproximateSqrt => ("sqrt", "amdgcn.sqrt"),
            Unary::ApproximateExp2 => ("ex2", "amdgcn.exp2"),
            Unary::ApproximateLog2 => ("lg2", "amdgcn.log"),
            Unary::ApproximateSin => ("sin", "amdgcn.sin"),
            _ => ("cos", "amdgcn.cos"),
        };
        match self.isa {
            Isa::X86 => Err(CompileError("an approximation stands outside a test for it".into())),
            Isa::Nvptx => self.ptx_function(&format!("{ptx}.approx.ftz.f32 $0, $1;"), &[a]),
            // AMD's instructions take turns rather than radians, and only a few of them.
            Isa::Amdgpu if matches!(op, Unary::ApproximateSin | Unary::ApproximateCos) => {
                let per_radian = self.float(std::f32::consts::TAU.recip());
                let turns = self.compute("amdgcn.fract", &[self.apply(Opcode::FMul, a, per_radian)?])?;
                self.compute(amdgcn, &[turns])
            }
            Isa::Amdgpu => self.compute(amdgcn, &[a]),
        }
    }

    /// A product with the reciprocal would be quicker still, but is zero for the largest divisors.
    pub(super) fn approximate_quotient(&self, a: Part<'c>, b: Part<'c>) -> Built<Part<'c>> {
        if self.isa == Isa::Nvptx && a == self.float(1.0) {
            return self.ptx_function("rcp.approx.ftz.f32 $0, $1;", &[b]);
        }
        if self.isa == Isa::Nvptx {
            return self.ptx_function("div.full.ftz.f32 $0, $1, $2;", &[a, b]);
        }
        let quotient = self.apply(Opcode::FDiv, a, self.isolate(b)?)?;
        if let Some(division) = quotient.as_instruction_value() {
            self.annotate(division, "fpmath", &[self.float(2.5).into()]);
        }
        Ok(quotient)
    }

    fn float(&self, number: f32) -> Part<'c> {
        self.constant(Scalar::F32, number.to_bits().into())
    }
}
