//! Inline PTX. The names and meanings of LLVM's NVIDIA intrinsics change between its versions, and PTX's do not.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::types::{BasicType, BasicTypeEnum};
use inkwell::values::CallSiteValue;

use super::{Built, Emitter, Part};

/// The attributes of assembly that only computes. With no bit set, `memory` says that it touches none.
pub(in crate::llvm) const PURE: &[&str] = &["memory", "nounwind", "willreturn"];

impl<'c> Emitter<'_, 'c> {
    /// An instruction that only computes `$0`, of its first operand's type, from `$1` and so on.
    pub(super) fn ptx_function(&self, text: &str, operands: &[Part<'c>]) -> Built<Part<'c>> {
        let call = self.ptx(text, Some(operands[0].get_type()), operands, false)?;
        self.mark(call, PURE);
        Ok(call.try_as_basic_value().unwrap_basic())
    }

    /// Instructions that other threads take part in or observe, so that LLVM may neither move nor split them.
    pub(super) fn ptx_action(
        &self,
        text: &str,
        result: Option<BasicTypeEnum<'c>>,
        operands: &[Part<'c>],
    ) -> Built<Option<Part<'c>>> {
        let call = self.ptx(text, result, operands, true)?;
        self.mark(call, &["convergent", "nounwind"]);
        Ok(call.try_as_basic_value().basic())
    }

    /// Whether the GPU has PTX's memory model, with orderings and scopes on its accesses.
    pub(super) fn has_ptx_orderings(&self) -> bool {
        self.machine.processor.strip_prefix("sm_").and_then(|number| number.parse::<u32>().ok()) >= Some(70)
    }

    fn ptx(
        &self,
        text: &str,
        result: Option<BasicTypeEnum<'c>>,
        operands: &[Part<'c>],
        has_effect: bool,
    ) -> Built<CallSiteValue<'c>> {
        let outputs = result.map(|ty| format!("={}", self.register_class(ty)));
        let inputs = operands.iter().map(|operand| self.register_class(operand.get_type()).to_owned());
        let clobbers = has_effect.then(|| "~{memory}".to_owned());
        let constraints = outputs.into_iter().chain(inputs).chain(clobbers).collect::<Vec<_>>().join(",");
        self.assembly(text, constraints, result, operands, has_effect)
    }

    pub(super) fn assembly(
        &self,
        text: &str,
        constraints: String,
        result: Option<BasicTypeEnum<'c>>,
        operands: &[Part<'c>],
        has_effect: bool,
    ) -> Built<CallSiteValue<'c>> {
        let types: Vec<_> = operands.iter().map(|operand| operand.get_type().into()).collect();
        let signature =
            result.map_or_else(|| self.context.void_type().fn_type(&types, false), |ty| ty.fn_type(&types, false));
        let code = self.context.create_inline_asm(signature, text.into(), constraints, has_effect, false, None, false);
        let operands: Vec<_> = operands.iter().map(|&operand| operand.into()).collect();
        Ok(self.builder.build_indirect_call(signature, code, &operands, "")?)
    }

    pub(super) fn register_class(&self, ty: BasicTypeEnum<'c>) -> &'static str {
        match ty {
            BasicTypeEnum::FloatType(float) if float == self.context.f32_type() => "f",
            BasicTypeEnum::FloatType(_) => "d",
            BasicTypeEnum::IntType(integer) if integer.get_bit_width() == 1 => "b",
            BasicTypeEnum::IntType(integer) if integer.get_bit_width() == 16 => "h",
            BasicTypeEnum::IntType(integer) if integer.get_bit_width() == 32 => "r",
            _ => "l",
        }
    }

    pub(super) fn mark(&self, call: CallSiteValue<'c>, attributes: &[&str]) {
        for name in attributes {
            let attribute = self.context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0);
            call.add_attribute(AttributeLoc::Function, attribute);
        }
    }
}
