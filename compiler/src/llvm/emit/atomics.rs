//! Atomic accesses and fences.

use std::ptr;

use inkwell::llvm_sys::{core, ir_reader};
use inkwell::values::{AsValueRef, InstructionOpcode as Opcode};

use super::{Built, CompileError, Emitter, Isa, Part, freeze};
use crate::ir::{Atomic, AtomicOp, Ordering, Scalar, Scope, Value};

/// An atomic access to a place that is already found.
#[derive(Clone, Copy)]
pub(super) struct Request<'r, 'c> {
    pub(super) op: AtomicOp,
    pub(super) ty: Scalar,
    pub(super) place: Part<'c>,
    pub(super) is_local: bool,
    pub(super) operands: &'r [Part<'c>],
    pub(super) ordering: Ordering,
    pub(super) scope: Scope,
}

impl<'c> Emitter<'_, 'c> {
    /// Gives the old value, unless it is a store.
    pub(super) fn atomic(&self, atomic: &Atomic, results: &[Value]) -> Built<Option<Part<'c>>> {
        let &Atomic { op, memory, ref operands, ordering, scope } = atomic;
        let ty = self.kernel.type_of(*results.first().unwrap_or_else(|| &operands[1])).scalar;
        let place = self.displace(self.start(memory), self.scalar(operands[0]));
        let operands = &operands[1..].iter().map(|&operand| self.scalar(operand)).collect::<Vec<_>>();
        let is_local = self.kernel.memories[memory].space.is_local();
        // No other group can tell the difference, unless the access orders others.
        let scope = if is_local && ordering == Ordering::Relaxed { scope.min(Scope::Group) } else { scope };
        let old = self.request(Request { op, ty, place, is_local, operands, ordering, scope })?;
        // Plain stores may race with it, and local memory starts out unwritten.
        Ok(old.map(|old| freeze(&self.builder, old)))
    }

    pub(super) fn request(&self, request: Request<'_, 'c>) -> Built<Option<Part<'c>>> {
        let Request { ordering, scope, .. } = request;
        if self.isa != Isa::Nvptx {
            return self.llvm_atomic(request);
        }
        if self.has_ptx_orderings() {
            return self.ptx_atomic(request);
        }
        if ordering.releases() {
            self.fence(ordering, scope)?;
        }
        let old = self.llvm_atomic(Request { ordering: Ordering::Relaxed, ..request })?;
        if ordering.acquires() {
            self.fence(ordering, scope)?;
        }
        Ok(old)
    }

    pub(super) fn fence(&self, ordering: Ordering, scope: Scope) -> Built<()> {
        let text = match (self.isa, ptx_scope(scope)) {
            (Isa::Nvptx, "gpu") if !self.has_ptx_orderings() => "membar.gl;".into(),
            (Isa::Nvptx, scope) if !self.has_ptx_orderings() => format!("membar.{scope};"),
            (Isa::Nvptx, scope) if ordering == Ordering::SeqCst => format!("fence.sc.{scope};"),
            (Isa::Nvptx, scope) => format!("fence.acq_rel.{scope};"),
            _ => {
                let text = format!("fence {} {}", self.llvm_scope(scope), llvm_ordering(ordering));
                return self.parse_instruction(&text, &[]).map(drop);
            }
        };
        self.ptx_action(&text, None, &[]).map(drop)
    }

    /// LLVM 19 ignores orderings and scopes for NVIDIA.
    fn ptx_atomic(&self, request: Request<'_, 'c>) -> Built<Option<Part<'c>>> {
        let Request { op, ty, place, is_local, operands, ordering, scope } = request;
        if ordering == Ordering::SeqCst {
            self.fence(ordering, scope)?;
        }
        let semantics =
            match (ordering.acquires() && op != AtomicOp::Store, ordering.releases() && op != AtomicOp::Load) {
                (false, false) => "relaxed",
                (true, false) => "acquire",
                (false, true) => "release",
                (true, true) => "acq_rel",
            };
        let (verb, name) = match op {
            AtomicOp::Load => ("ld", "b"),
            AtomicOp::Store => ("st", "b"),
            AtomicOp::Swap => ("atom", "exch.b"),
            AtomicOp::CompareExchange => ("atom", "cas.b"),
            AtomicOp::Add | AtomicOp::Sub => ("atom", "add.u"),
            AtomicOp::And => ("atom", "and.b"),
            AtomicOp::Or => ("atom", "or.b"),
            AtomicOp::Xor => ("atom", "xor.b"),
            AtomicOp::SignedMin => ("atom", "min.s"),
            AtomicOp::UnsignedMin => ("atom", "min.u"),
            AtomicOp::SignedMax => ("atom", "max.s"),
            AtomicOp::UnsignedMax => ("atom", "max.u"),
            AtomicOp::FloatAdd => ("atom", "add.f"),
        };
        let arguments = match op {
            AtomicOp::Load => "$0, [$1]",
            AtomicOp::Store => "[$0], $1",
            AtomicOp::CompareExchange => "$0, [$1], $2, $3",
            _ => "$0, [$1], $2",
        };
        let (scope, space) = (ptx_scope(scope), if is_local { "shared" } else { "global" });
        let text = format!("{verb}.{semantics}.{scope}.{space}.{name}{} {arguments};", ty.bits());
        let mut operands = [&[self.convert(Opcode::PtrToInt, place, self.llvm_type(Scalar::I64))?], operands].concat();
        if op == AtomicOp::Sub {
            operands[1] = self.apply(Opcode::Sub, self.constant(ty, 0), operands[1])?;
        }
        self.ptx_action(&text, (op != AtomicOp::Store).then(|| self.llvm_type(ty)), &operands)
    }

    fn llvm_atomic(&self, request: Request<'_, 'c>) -> Built<Option<Part<'c>>> {
        let Request { op, ty, place, operands, ordering, scope, .. } = request;
        let (pointer, word) = (place.get_type().print_to_string(), self.llvm_type(ty).print_to_string());
        let (pointer, word) = (pointer.to_string_lossy(), word.to_string_lossy());
        let how = format!("{} {}", self.llvm_scope(scope), llvm_ordering(ordering));
        let align = ty.size();
        let name = match op {
            AtomicOp::Load => {
                return self
                    .parse_instruction(&format!("load atomic {word}, {pointer} %0 {how}, align {align}"), &[place]);
            }
            AtomicOp::Store => {
                let text = format!("store atomic {word} %0, {pointer} %1 {how}, align {align}");
                return self.parse_instruction(&text, &[operands[0], place]);
            }
            AtomicOp::CompareExchange => {
                let failure = llvm_ordering(match ordering {
                    Ordering::Release => Ordering::Relaxed,
                    Ordering::AcqRel => Ordering::Acquire,
                    same => same,
                });
                let text = format!("cmpxchg {pointer} %0, {word} %1, {word} %2 {how} {failure}, align {align}");
                let pair = self.parse_instruction(&text, &[place, operands[0], operands[1]])?.expect("it has a result");
                return Ok(Some(self.builder.build_extract_value(pair.into_struct_value(), 0, "")?));
            }
            AtomicOp::Swap => "xchg",
            AtomicOp::Add => "add",
            AtomicOp::Sub => "sub",
            AtomicOp::And => "and",
            AtomicOp::Or => "or",
            AtomicOp::Xor => "xor",
            AtomicOp::SignedMin => "min",
            AtomicOp::UnsignedMin => "umin",
            AtomicOp::SignedMax => "max",
            AtomicOp::UnsignedMax => "umax",
            AtomicOp::FloatAdd => "fadd",
        };
        // Buffers are in the GPU's own memory. Without that promise, AMD's back end makes most of these loops.
        let promises = match self.isa {
            Isa::Amdgpu => ", !amdgpu.no.fine.grained.memory !{}, !amdgpu.ignore.denormal.mode !{}",
            _ => "",
        };
        let text = format!("atomicrmw {name} {pointer} %0, {word} %1 {how}, align {align}{promises}");
        self.parse_instruction(&text, &[place, operands[0]])
    }

    fn llvm_scope(&self, scope: Scope) -> &'static str {
        match (self.isa, scope) {
            (Isa::Amdgpu, Scope::SubGroup) => r#"syncscope("wavefront")"#,
            (Isa::Amdgpu, Scope::Group) => r#"syncscope("workgroup")"#,
            (Isa::Amdgpu, Scope::Device) => r#"syncscope("agent")"#,
            // One thread runs a whole group.
            (Isa::X86, Scope::SubGroup | Scope::Group) => r#"syncscope("singlethread")"#,
            _ => "",
        }
    }

    /// Appends an instruction whose operands, in LLVM's order, are `%0` and so on in `text`.
    ///
    /// Parsing is the only way to name a scope through LLVM 19's C functions.
    fn parse_instruction(&self, text: &str, operands: &[Part<'c>]) -> Built<Option<Part<'c>>> {
        let types: Vec<_> = operands.iter().map(|it| it.get_type().print_to_string().to_string()).collect();
        let source = format!("define void @f({}) {{\nentry:\n{text}\nret void\n}}", types.join(", "));
        let (mut module, mut message) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the parser takes over the buffer, and its module has one function that starts with the instruction.
        // The clone loses each use of that function's values before the module goes. All is in one context.
        unsafe {
            let buffer =
                core::LLVMCreateMemoryBufferWithMemoryRangeCopy(source.as_ptr().cast(), source.len(), c"".as_ptr());
            #[expect(deprecated, reason = "LLVM 19 lacks its successor")]
            if ir_reader::LLVMParseIRInContext(self.context.raw(), buffer, &mut module, &mut message) != 0 {
                core::LLVMDisposeMessage(message);
                return Err(CompileError(format!("it cannot parse `{text}`")));
            }
            let block = core::LLVMGetFirstBasicBlock(core::LLVMGetFirstFunction(module));
            let instruction = core::LLVMInstructionClone(core::LLVMGetFirstInstruction(block));
            (0..).zip(operands).for_each(|(index, it)| core::LLVMSetOperand(instruction, index, it.as_value_ref()));
            core::LLVMInsertIntoBuilder(self.builder.as_mut_ptr(), instruction);
            core::LLVMDisposeModule(module);
            Ok((core::LLVMTypeIsSized(core::LLVMTypeOf(instruction)) != 0).then(|| Part::new(instruction)))
        }
    }
}

fn llvm_ordering(ordering: Ordering) -> &'static str {
    match ordering {
        Ordering::Relaxed => "monotonic",
        Ordering::Release => "release",
        Ordering::Acquire => "acquire",
        Ordering::AcqRel => "acq_rel",
        Ordering::SeqCst => "seq_cst",
    }
}

fn ptx_scope(scope: Scope) -> &'static str {
    match scope {
        Scope::SubGroup | Scope::Group => "cta",
        Scope::Device => "gpu",
        Scope::System => "sys",
    }
}
