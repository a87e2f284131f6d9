//! Avoids faults of LLVM's AMD back end that give wrong results, by hiding from it the facts that lead it astray.
//!
//! | LLVM | fault | pull requests of llvm-project |
//! | --- | --- | --- |
//! | 22 | A phi's free operand, such as a cast, is hoisted from an `else` block and the phis are rewired, which is right only for a plain `if`. A `match` can give an unset register. | 183792 |
//! | to 22 | Factors known to fit 24 bits may have anything in their higher bits, which a 64-bit multiply-add then reads. `table[i % 5]` reads far outside its table. | 198729 |
//! | to 22 | A sum that is the high word of an operand is merged into a chain of carries, and its own carry is kept. `checked_add` fails for no reason. | 204362 |
//! | to 23 | Operands that seem narrow are divided as floats. `0xff_fffe / 3` comes out one too high. | 196418, 201186, 202753, 209711 |

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::context::ContextRef;
use inkwell::llvm_sys::LLVMOpcode::{
    self, LLVMAdd, LLVMCall, LLVMICmp, LLVMMul, LLVMPHI, LLVMSDiv, LLVMSRem, LLVMSub, LLVMUDiv, LLVMURem,
};
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::module::Module;
use inkwell::types::IntType;
use inkwell::values::{AsValueRef, BasicValue, BasicValueEnum, InstructionValue, IntValue, PhiValue};
use rustc_hash::FxHashMap;

use super::{CompileError, emit::PURE};

type Rewritten = Result<(), CompileError>;

/// Rewrites an optimised module for this major version of LLVM.
pub(super) fn avoid(module: &Module<'_>, llvm: u32) -> Rewritten {
    let hider = Hider { context: module.get_context(), builder: module.get_context().create_builder() };
    let blocks = module.get_functions().flat_map(|function| function.get_basic_blocks());
    for instruction in blocks.flat_map(BasicBlock::get_instructions).collect::<Vec<_>>() {
        if is(instruction, &[LLVMPHI]) {
            if llvm == 22 {
                hider.hide_free_values(instruction)?;
            }
            continue;
        }
        let [Some(first), Some(second)] = [0, 1].map(|index| integer_operand(instruction, index)) else { continue };
        let bits = first.get_type().get_bit_width();
        let divides = is(instruction, &[LLVMUDiv, LLVMSDiv, LLVMURem, LLVMSRem]) && !second.is_const();
        hider.builder.position_before(&instruction);
        if llvm <= 22 && bits > 32 && is(instruction, &[LLVMMul]) {
            let zero = hider.late_one(second.get_type()).const_xor(second.get_type().const_int(1, false));
            instruction.set_operand(1, hider.builder.build_int_add(second, zero, "")?);
        } else if bits >= 32 && divides || llvm <= 22 && bits >= 64 && passes_on_a_carry(instruction, [first, second]) {
            instruction.set_operand(0, hider.builder.build_xor(first, hider.unknown_zero(first.get_type())?, "")?);
        }
    }
    Ok(())
}

struct Hider<'c> {
    context: ContextRef<'c>,
    builder: Builder<'c>,
}

impl<'c> Hider<'c> {
    /// A constant that no pass on the IR sees through and that instruction selection folds, so it costs nothing.
    ///
    /// A cast from global to constant memory keeps an address as it is, and an odd one tells nothing by its alignment.
    fn late_one(&self, ty: IntType<'c>) -> IntValue<'c> {
        let [global, constant] = [1, 4].map(|space| self.context.ptr_type(space.into()));
        let address = self.context.i64_type().const_int(1, false).const_to_pointer(global);
        address.const_address_space_cast(constant).const_to_int(ty)
    }

    /// A zero that not even instruction selection knows. It is in a scalar register, so uniform values stay uniform.
    fn unknown_zero(&self, ty: IntType<'c>) -> Result<IntValue<'c>, CompileError> {
        let word = if ty.get_bit_width() > 64 { self.context.i64_type() } else { ty };
        let signature = word.fn_type(&[word.into()], false);
        let copy = self.context.create_inline_asm(signature, String::new(), "=s,0".into(), false, false, None, false);
        let call = self.builder.build_indirect_call(signature, copy, &[word.const_zero().into()], "")?;
        for kind in PURE.iter().map(|name| Attribute::get_named_enum_kind_id(name)) {
            call.add_attribute(AttributeLoc::Function, self.context.create_enum_attribute(kind, 0));
        }
        Ok(self.builder.build_int_s_extend(call.try_as_basic_value().unwrap_basic().into_int_value(), ty, "")?)
    }

    /// Puts each of a phi's operands through a `select`, which does not count as free.
    fn hide_free_values(&self, instruction: InstructionValue<'c>) -> Rewritten {
        let (phi, always) =
            (PhiValue::try_from(instruction).expect("it is one"), self.late_one(self.context.bool_type()));
        // The edges of a `switch` from one block must bring one value.
        let mut hidden = FxHashMap::default();
        for (index, (value, from)) in (0..).zip(phi.get_incomings()) {
            // The back end's own passes turn loads, divisions and more into casts. Loop counters must stay as they are.
            if value.as_instruction_value().is_some_and(|it| !is(it, &[LLVMPHI, LLVMAdd])) {
                self.builder.position_before(&from.get_terminator().expect("the module is verified"));
                let selected = self.builder.build_select(always, value, value.get_type().const_zero(), "")?;
                instruction.set_operand(index, *hidden.entry(from).or_insert(selected));
            }
        }
        Ok(())
    }
}

/// Whether the carry out of a sum's second word may be used.
fn passes_on_a_carry<'c>(instruction: InstructionValue<'c>, operands: [IntValue<'c>; 2]) -> bool {
    if is(instruction, &[LLVMCall]) {
        let callee = instruction.get_operand(instruction.get_num_operands() - 1).and_then(|it| it.value());
        let name = callee.map(|it| it.get_name().to_string_lossy().into_owned()).unwrap_or_default();
        return name.contains(".sat.") || name.contains(".with.overflow.");
    }
    // That is how a test for overflow looks.
    let is_compared_with_an_operand = || {
        let uses = std::iter::successors(instruction.get_first_use(), |it| it.get_next_use());
        let users = uses.filter_map(|it| BasicValueEnum::try_from(it.get_user()).ok()?.as_instruction_value());
        let mut compared =
            users.filter(|&user| is(user, &[LLVMICmp])).flat_map(|it| [0, 1].map(|at| integer_operand(it, at)));
        compared.any(|other| other.is_some_and(|other| operands.contains(&other)))
    };
    is(instruction, &[LLVMAdd, LLVMSub])
        && (operands[0].get_type().get_bit_width() > 64 || is_compared_with_an_operand())
}

fn integer_operand(instruction: InstructionValue<'_>, index: u32) -> Option<IntValue<'_>> {
    let has_values = [LLVMAdd, LLVMSub, LLVMMul, LLVMUDiv, LLVMSDiv, LLVMURem, LLVMSRem, LLVMICmp, LLVMCall];
    is(instruction, &has_values).then(|| instruction.get_operand(index)?.value()?.try_into().ok())?
}

/// Goes by numbers, since a newer LLVM has opcodes that the bindings' enum lacks.
pub(super) fn is(instruction: InstructionValue<'_>, opcodes: &[LLVMOpcode]) -> bool {
    unsafe extern "C" {
        fn LLVMGetInstructionOpcode(instruction: LLVMValueRef) -> u32;
    }
    // SAFETY: the instruction is live.
    let opcode = unsafe { LLVMGetInstructionOpcode(instruction.as_value_ref()) };
    opcodes.iter().any(|&it| it as u32 == opcode)
}
