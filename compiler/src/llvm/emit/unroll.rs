//! Has LLVM unroll a GPU's short loops, whose counters and branches would take turns with their work.

use std::ptr;

use inkwell::llvm_sys::{core, debuginfo};
use inkwell::values::{AsValueRef, MetadataValue};

use super::{Emitter, Isa};
use crate::ir::{Instruction, Label, Op, Region, Scalar};

const ROUNDS: u128 = 4;
/// The most instructions of a short loop, counting each lane.
const MAX_SIZE: usize = 64;

impl<'c> Emitter<'_, 'c> {
    /// The metadata for a short loop that counts up to a large or unknown value. LLVM sees to those with few rounds.
    pub(super) fn unrolling_advice(&self, body: Region) -> Option<MetadataValue<'c>> {
        let weight = |Instruction { op, results }: &Instruction| {
            let is_plain = !matches!(op, Op::Loop { .. } | Op::Assert { .. }) && !op.observes_others();
            is_plain.then(|| results.first().map_or(1, |&result| self.part_count(self.kernel.type_of(result))))
        };
        let size = self.kernel.instructions_in(body).map(weight).sum::<Option<usize>>()?;
        let data = &self.kernel.regions[body];
        let counts = matches!(data.instructions.first()?.op, Op::Compare(_, counter, limit)
            if data.parameters.contains(&counter) && self.kernel.constant(limit).is_none_or(|limit| limit > MAX_SIZE as u128));
        if self.isa == Isa::X86 || size > MAX_SIZE || !counts {
            return None;
        }
        let name = self.context.metadata_string("llvm.loop.unroll.count");
        let advice = self.context.metadata_node(&[name.into(), self.constant(Scalar::I32, ROUNDS).into()]);
        // SAFETY: all is in one context. A loop's node must start with itself, for which a temporary one stands in until
        // replacing it also deletes it.
        unsafe {
            let temporary = debuginfo::LLVMTemporaryMDNode(self.context.raw(), ptr::null_mut(), 0);
            let mut operands = [temporary, core::LLVMValueAsMetadata(advice.as_value_ref())];
            let node = core::LLVMMDNodeInContext2(self.context.raw(), operands.as_mut_ptr(), operands.len());
            debuginfo::LLVMMetadataReplaceAllUsesWith(temporary, node);
            Some(MetadataValue::new(core::LLVMMetadataAsValue(self.context.raw(), node)))
        }
    }

    /// Marks the jump that has just ended the current block.
    pub(super) fn advise_unrolling(&self, label: Label) {
        if let Some((advice, jump)) = self.unrolling[label].zip(self.current_block().get_terminator()) {
            jump.set_metadata(advice, self.context.get_kind_id("llvm.loop")).expect("it is a node");
        }
    }
}
