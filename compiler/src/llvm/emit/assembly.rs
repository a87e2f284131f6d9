//! The user's inline assembly.

use super::ptx::PURE;
use super::{Built, CompileError, Emitter, Isa, Parts};
use crate::ir::{Assembly, Dialect, Piece, Type};

impl<'c> Emitter<'_, 'c> {
    /// One copy for each lane.
    pub(super) fn users_assembly(&self, assembly: &Assembly, result: Option<Type>) -> Built<Parts<'c>> {
        if !matches!((assembly.dialect, self.isa), (Dialect::Ptx, Isa::Nvptx) | (Dialect::Amdgcn, Isa::Amdgpu)) {
            return Err(CompileError("it has another target's assembly".into()));
        }
        let piece = |piece| match piece {
            Piece::Text(text) => text.replace('$', "$$"),
            Piece::Register(number) => format!("${{{number}}}"),
        };
        let text: String = assembly.pieces().map(piece).collect();
        let class = |ty| if self.isa == Isa::Nvptx { self.register_class(ty) } else { "v" };
        let output = result.map(|ty| self.part_type(ty));
        let mut parts = Parts::new();
        for lane in 0..result.map_or(1, |ty| self.part_count(ty)) {
            let operands: Vec<_> = assembly.operands.iter().map(|&operand| self.parts(operand)[lane]).collect();
            // With `&`, the result may be written before the last operand is read.
            let mut constraints = Vec::from_iter(output.map(|ty| format!("=&{}", class(ty))));
            constraints.extend(operands.iter().map(|operand| class(operand.get_type()).to_owned()));
            constraints.extend((self.isa == Isa::Amdgpu).then(|| "~{vcc},~{scc}".to_owned()));
            constraints.extend(assembly.is_volatile.then(|| "~{memory}".to_owned()));
            let call = self.assembly(&text, constraints.join(","), output, &operands, assembly.is_volatile)?;
            self.mark(call, if assembly.is_volatile { &["convergent", "nounwind"] } else { PURE });
            parts.extend(call.try_as_basic_value().basic());
        }
        Ok(parts)
    }
}
