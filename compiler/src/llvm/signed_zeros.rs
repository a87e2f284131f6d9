//! Keeps LLVM from making a GPU's minimum or maximum of `if x < y { x } else { y }`.
//!
//! It does so once it knows that `y` is no NaN, even if that may be a zero. The instruction puts -0 below 0, where the
//! comparison finds them equal.

use inkwell::llvm_sys::LLVMOpcode::{LLVMFCmp, LLVMSelect};
use inkwell::module::Module;
use inkwell::values::{BasicValue, BasicValueEnum, InstructionValue};

use super::amd_faults::is;
use super::emit::freeze;

/// Freezes the condition of each such `select` in an optimised module, which costs no instruction.
pub(super) fn keep(module: &Module<'_>) {
    let builder = module.get_context().create_builder();
    let blocks = module.get_functions().flat_map(|function| function.get_basic_blocks());
    for select in blocks.flat_map(|block| block.get_instructions()).collect::<Vec<_>>() {
        if let Some(condition) = risky_condition(select) {
            builder.position_before(&select);
            select.set_operand(0, freeze(&builder, condition));
        }
    }
}

/// The condition of a choice between floats, if it compares two that could both be zeros.
fn risky_condition(select: InstructionValue<'_>) -> Option<BasicValueEnum<'_>> {
    let condition = is(select, &[LLVMSelect]).then(|| select.get_operand(0)?.value())??;
    let comparison = condition.as_instruction_value().filter(|&it| is(it, &[LLVMFCmp]))?;
    let may_be_zero = |at| match comparison.get_operand(at).and_then(|operand| operand.value()) {
        Some(BasicValueEnum::FloatValue(float)) => float.get_constant().is_none_or(|(number, _)| number == 0.0),
        _ => true,
    };
    (select.get_operand(1)?.value()?.is_float_value() && may_be_zero(0) && may_be_zero(1)).then_some(condition)
}
