//! Avoids faults of LLVM's AMD back end that give wrong results, in the versions that have them.
//!
//! Each is avoided by hiding a fact from the back end's passes on the IR, behind a constant that only instruction
//! selection can fold. So the machine code hardly changes.

use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::module::Module;
use inkwell::values::{BasicValue, InstructionOpcode as Opcode, InstructionValue, IntValue, PhiValue};
use rustc_hash::FxHashMap;

use super::CompileError;

/// Rewrites an optimised module for this major version of LLVM.
pub(super) fn avoid(module: &Module<'_>, llvm: u32) -> Result<(), CompileError> {
    if llvm > 22 {
        return Ok(());
    }
    let context = module.get_context();
    // A cast from global to constant memory keeps an address as it is. An odd one tells nothing by its alignment.
    let [global, constant] = [1, 4].map(|space| context.ptr_type(space.into()));
    let one = context.i64_type().const_int(1, false).const_to_pointer(global).const_address_space_cast(constant);
    let builder = context.create_builder();
    let blocks = module.get_functions().flat_map(|function| function.get_basic_blocks());
    for instruction in blocks.flat_map(BasicBlock::get_instructions).collect::<Vec<_>>() {
        if let Ok(phi) = PhiValue::try_from(instruction)
            && llvm == 22
        {
            hide_free_values(phi, one.const_to_int(context.bool_type()), &builder)?;
        } else if instruction.get_opcode() == Opcode::Mul
            && let Ok(product) = IntValue::try_from(instruction)
            && product.get_type().get_bit_width() > 32
        {
            let ty = product.get_type();
            hide_width(instruction, one.const_to_int(ty).const_xor(ty.const_int(1, false)), &builder)?;
        }
    }
    Ok(())
}

/// Where a phi takes a free instruction such as a cast from an `else` block, `StructurizeCFG` hoists it and rewires the
/// phis on the way. That is right only for a plain `if`: a `match` can give an unset register (llvm-project pull request
/// 183792). A `select` does not count as free.
fn hide_free_values<'c>(phi: PhiValue<'c>, always: IntValue<'c>, builder: &Builder<'c>) -> Result<(), CompileError> {
    // The back end's own passes turn loads, divisions and more into casts. Loop counters must stay as they are.
    let may_become_free = |it: InstructionValue| !matches!(it.get_opcode(), Opcode::Phi | Opcode::Add);
    // The edges of a `switch` from one block must bring one value.
    let mut hidden = FxHashMap::default();
    for (index, (value, from)) in (0..).zip(phi.get_incomings()) {
        if value.as_instruction_value().is_some_and(may_become_free) {
            builder.position_before(&from.get_terminator().expect("the module is verified"));
            let selected = builder.build_select(always, value, value.get_type().const_zero(), "")?;
            phi.as_instruction().set_operand(index, *hidden.entry(from).or_insert(selected));
        }
    }
    Ok(())
}

/// A wide product of factors known to fit 24 bits becomes `mul_u24`, whose factors may then have anything in their
/// higher bits. Added to something, it becomes an instruction that reads those bits, so `table[i % 5]` reads far outside
/// its table (llvm-project pull request 198729).
fn hide_width<'c>(
    product: InstructionValue<'c>,
    zero: IntValue<'c>,
    builder: &Builder<'c>,
) -> Result<(), CompileError> {
    let factor = product.get_operand(1).and_then(|operand| operand.value()).expect("a product has two factors");
    builder.position_before(&product);
    product.set_operand(1, builder.build_int_add(factor.into_int_value(), zero, "")?);
    Ok(())
}
