//! Types, constants and single instructions, alike for scalars and vectors where inkwell tells them apart.

use inkwell::basic_block::BasicBlock;
use inkwell::intrinsics::Intrinsic;
use inkwell::types::{BasicTypeEnum, VectorType};
use inkwell::values::{BasicMetadataValueEnum, CallSiteValue, FunctionValue, InstructionOpcode, InstructionValue};
use inkwell::{FloatPredicate, IntPredicate};
use smallvec::smallvec;

use super::{Built, CompileError, Emitter, Part, Parts};
use crate::ir::{Scalar, Type, Value};

impl<'c> Emitter<'_, 'c> {
    pub(super) fn part_lanes(&self, ty: Type) -> u16 {
        ty.lanes.min(self.register_lanes)
    }

    pub(super) fn part_count(&self, ty: Type) -> usize {
        (ty.lanes / self.part_lanes(ty)).into()
    }

    pub(super) fn part_type(&self, ty: Type) -> BasicTypeEnum<'c> {
        self.llvm_type(Type { lanes: self.part_lanes(ty), ..ty })
    }

    pub(super) fn llvm_type(&self, ty: impl Into<Type>) -> BasicTypeEnum<'c> {
        let ty = ty.into();
        let scalar: BasicTypeEnum = match ty.scalar {
            Scalar::Bool => self.context.bool_type().into(),
            Scalar::I8 => self.context.i8_type().into(),
            Scalar::I16 => self.context.i16_type().into(),
            Scalar::I32 => self.context.i32_type().into(),
            Scalar::I64 => self.context.i64_type().into(),
            Scalar::I128 => self.context.i128_type().into(),
            Scalar::F32 => self.context.f32_type().into(),
            Scalar::F64 => self.context.f64_type().into(),
        };
        with_lanes(scalar, ty.lanes)
    }

    /// One LLVM constant with `bits` in every lane.
    pub(super) fn constant(&self, ty: impl Into<Type>, bits: u128) -> Part<'c> {
        let ty = ty.into();
        let integer = self.llvm_type(ty.scalar.to_integer()).into_int_type();
        let mut scalar = integer.const_int_arbitrary_precision(&[bits as u64, (bits >> 64) as u64]).into();
        if ty.scalar.is_float() {
            // Going by the bits keeps a NaN's payload.
            scalar = self.builder.build_bit_cast(scalar, self.llvm_type(ty.scalar), "").expect("the builder is placed");
        }
        if ty.lanes == 1 { scalar } else { VectorType::const_vector(&vec![scalar; ty.lanes.into()]).into() }
    }

    pub(super) fn word(&self, word: u64) -> Part<'c> {
        self.constant(Scalar::I64, word.into())
    }

    pub(super) fn parts(&self, value: Value) -> Parts<'c> {
        let ty = self.kernel.type_of(value);
        match self.kernel.constant(value) {
            Some(bits) => {
                smallvec![self.constant(Type { lanes: self.part_lanes(ty), ..ty }, bits); self.part_count(ty)]
            }
            None => self.values[value].clone(),
        }
    }

    pub(super) fn scalar(&self, value: Value) -> Part<'c> {
        self.parts(value)[0]
    }

    pub(super) fn new_block(&self) -> BasicBlock<'c> {
        self.context.append_basic_block(self.function, "")
    }

    pub(super) fn current_block(&self) -> BasicBlock<'c> {
        self.builder.get_insert_block().expect("the builder is placed")
    }

    /// Branches, with the outcome that is all but certain if there is one.
    pub(super) fn branch(
        &self,
        condition: Part<'c>,
        then: BasicBlock<'c>,
        otherwise: BasicBlock<'c>,
        likely: Option<bool>,
    ) -> Built<()> {
        let branch = self.builder.build_conditional_branch(condition.into_int_value(), then, otherwise)?;
        if let Some(likely) = likely {
            let weight = |taken| self.constant(Scalar::I32, if taken == likely { 1 << 20 } else { 1 }).into();
            let name = self.context.metadata_string("branch_weights").into();
            self.annotate(branch, "prof", &[name, weight(true), weight(false)]);
        }
        Ok(())
    }

    pub(super) fn annotate(&self, instruction: InstructionValue<'c>, kind: &str, node: &[BasicMetadataValueEnum<'c>]) {
        let (node, kind) = (self.context.metadata_node(node), self.context.get_kind_id(kind));
        instruction.set_metadata(node, kind).expect("it is a node");
    }

    pub(super) fn apply(&self, opcode: InstructionOpcode, a: Part<'c>, b: Part<'c>) -> Built<Part<'c>> {
        Ok(self.builder.build_binop(opcode, a, b, "")?)
    }

    pub(super) fn convert(&self, opcode: InstructionOpcode, a: Part<'c>, to: BasicTypeEnum<'c>) -> Built<Part<'c>> {
        Ok(if a.get_type() == to { a } else { self.builder.build_cast(opcode, a, to, "")? })
    }

    pub(super) fn compare_integers(&self, predicate: IntPredicate, a: Part<'c>, b: Part<'c>) -> Built<Part<'c>> {
        Ok(match a {
            Part::VectorValue(a) => self.builder.build_int_compare(predicate, a, b.into_vector_value(), "")?.into(),
            _ => self.builder.build_int_compare(predicate, a.into_int_value(), b.into_int_value(), "")?.into(),
        })
    }

    pub(super) fn compare_floats(&self, predicate: FloatPredicate, a: Part<'c>, b: Part<'c>) -> Built<Part<'c>> {
        Ok(match a {
            Part::VectorValue(a) => self.builder.build_float_compare(predicate, a, b.into_vector_value(), "")?.into(),
            _ => self.builder.build_float_compare(predicate, a.into_float_value(), b.into_float_value(), "")?.into(),
        })
    }

    pub(super) fn select(&self, condition: Part<'c>, then: Part<'c>, otherwise: Part<'c>) -> Built<Part<'c>> {
        Ok(match condition {
            Part::VectorValue(mask) => self.builder.build_select(mask, then, otherwise, "")?,
            _ => self.builder.build_select(condition.into_int_value(), then, otherwise, "")?,
        })
    }

    /// Declares the intrinsic `llvm.{name}` for the types that it is overloaded on.
    pub(super) fn intrinsic(&self, name: &str, overloads: &[BasicTypeEnum<'c>]) -> Built<FunctionValue<'c>> {
        Intrinsic::find(&format!("llvm.{name}"))
            .and_then(|intrinsic| intrinsic.get_declaration(self.module, overloads))
            .ok_or_else(|| CompileError(format!("it has no intrinsic llvm.{name}")))
    }

    pub(super) fn call(&self, function: FunctionValue<'c>, arguments: &[Part<'c>]) -> Built<CallSiteValue<'c>> {
        let arguments: Vec<_> = arguments.iter().map(|&argument| argument.into()).collect();
        Ok(self.builder.build_call(function, &arguments, "")?)
    }

    /// Calls an intrinsic that is overloaded on its first argument, if it has any.
    pub(super) fn compute(&self, name: &str, arguments: &[Part<'c>]) -> Built<Part<'c>> {
        let function = self.intrinsic(name, arguments.first().map(Part::get_type).as_slice())?;
        Ok(self.call(function, arguments)?.try_as_basic_value().unwrap_basic())
    }
}

pub(super) fn with_lanes(scalar: BasicTypeEnum<'_>, lanes: u16) -> BasicTypeEnum<'_> {
    match scalar {
        _ if lanes == 1 => scalar,
        BasicTypeEnum::FloatType(float) => float.vec_type(lanes.into()).into(),
        _ => scalar.into_int_type().vec_type(lanes.into()).into(),
    }
}
