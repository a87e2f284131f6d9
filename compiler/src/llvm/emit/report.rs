//! Panics and prints, which write the records of [`crate::abi`].

use std::mem::offset_of;

use inkwell::basic_block::BasicBlock;
use inkwell::llvm_sys::core::LLVMGetUndef;
use inkwell::types::AsTypeRef;
use inkwell::values::{InstructionOpcode as Opcode, PointerValue};
use inkwell::{AtomicOrdering, AtomicRMWBinOp, IntPredicate};

use super::atomics::Request;
use super::{Built, Emitter, Isa, Landing, Part};
use crate::abi::{Header, LogHeader, PanicRecord};
use crate::ir::{AtomicOp, Ordering, Report, Scalar, Scope};

/// How many of a kernel's panics may have their own code on NVIDIA. Each adds to the time that it takes to compile.
const MAX_OWN_REPORTS: u32 = 32;
const WORD: usize = size_of::<u64>();

impl<'c> Emitter<'_, 'c> {
    pub(super) fn assert(&mut self, holds: Part<'c>, report: &Report) -> Built<()> {
        let passed = self.new_block();
        if self.ends_waves {
            let failed = self.new_block();
            self.branch(holds, passed, failed, Some(true))?;
            self.builder.position_at_end(failed);
            self.end_wave(report)?;
            self.builder.build_unconditional_branch(passed)?;
        } else {
            let failed = self.panic_edge(report)?;
            self.branch(holds, passed, failed, Some(true))?;
        }
        self.builder.position_at_end(passed);
        Ok(())
    }

    /// Reports a panic and ends the whole wave, in code that seems to carry on.
    ///
    /// AMD's back end runs a path out of the kernel only after the wave's other lanes have finished. Until then nobody
    /// would hear of the panic: items that wait for the failed one would hang, and items that miss its results would
    /// report panics of their own.
    pub(super) fn end_wave(&self, report: &Report) -> Built<()> {
        self.report_panic(self.site_and_words(report))?;
        // A block can be entered with no lane active.
        let end = self.assembly("s_cbranch_execz 1\ns_endpgm", "~{memory}".into(), None, &[], true)?;
        self.mark(end, &["convergent", "nounwind"]);
        Ok(())
    }

    /// Ends a block that no wave leaves, without making it a path out of the kernel.
    pub(super) fn pretend_to_go_on(&self) -> Built<()> {
        let Some(Landing { block, phis }) = &self.sequel else { return self.leave(true) };
        for phi in phis {
            // SAFETY: the type is a live one.
            let anything = unsafe { Part::new(LLVMGetUndef(phi.as_basic_value().get_type().as_type_ref())) };
            phi.add_incoming(&[(&anything, self.current_block())]);
        }
        Ok(self.builder.build_unconditional_branch(*block).map(drop)?)
    }

    fn site_and_words(&self, report: &Report) -> Vec<Part<'c>> {
        let words = report.words.iter().map(|&word| self.scalar(word));
        std::iter::once(self.word(report.site.as_u32().into())).chain(words).collect()
    }

    /// A CPU's thread leaves at once, with all its items, so there the answer is false.
    pub(super) fn has_failed(&self) -> Built<Part<'c>> {
        let place = self.block_pointer(offset_of!(Header, claim))?.into();
        let (op, ty, ordering, scope) = (AtomicOp::Load, Scalar::I64, Ordering::Relaxed, Scope::Device);
        let claim = self.request(Request { op, ty, place, is_local: false, operands: &[], ordering, scope })?;
        let failed = self.compare_integers(IntPredicate::EQ, claim.expect("a load has a result"), self.serial()?)?;
        if self.isa == Isa::X86 {
            let (leaving, staying) = (self.new_block(), self.new_block());
            self.branch(failed, leaving, staying, Some(false))?;
            self.builder.position_at_end(leaving);
            self.leave(true)?;
            self.builder.position_at_end(staying);
        }
        Ok(failed)
    }

    fn serial(&self) -> Built<Part<'c>> {
        self.read_fixed(self.block(), offset_of!(Header, serial), self.llvm_type(Scalar::I64))
    }

    /// The block that reports a panic, ready for a branch from the current one.
    pub(super) fn panic_edge(&mut self, report: &Report) -> Built<BasicBlock<'c>> {
        let (here, count) = (self.current_block(), report.words.len());
        // Where panics share their code, NVIDIA's assembler moves the words into place before each test, and takes all
        // code between the tests to be divergent.
        if !self.panics.contains_key(&count) || self.isa == Isa::Nvptx && self.own_reports < MAX_OWN_REPORTS {
            self.own_reports += 1;
            let block = self.new_block();
            self.builder.position_at_end(block);
            let phis = (0..=count).map(|_| self.builder.build_phi(self.context.i64_type(), ""));
            let landing = Landing { block, phis: phis.collect::<Result<_, _>>()? };
            self.report_panic(landing.phis.iter().map(|phi| phi.as_basic_value()).collect())?;
            self.leave(true)?;
            self.panics.insert(count, landing);
            self.builder.position_at_end(here);
        }
        let landing = &self.panics[&count];
        for (phi, word) in landing.phis.iter().zip(self.site_and_words(report)) {
            phi.add_incoming(&[(&word, here)]);
        }
        Ok(landing.block)
    }

    /// `words` has the site, the item unless the GPU can tell it, and the message's words.
    fn report_panic(&self, mut words: Vec<Part<'c>>) -> Built<()> {
        let serial = self.serial()?;
        let before = self.update(AtomicRMWBinOp::Xchg, self.block_pointer(offset_of!(Header, claim))?, serial)?;
        self.when(self.compare_integers(IntPredicate::NE, before, serial)?, || {
            let record = self.block_pointer(offset_of!(Header, panic))?;
            if self.threads_are_items {
                let item = (0..self.kernel.dimensions).map(|dimension| self.global_id(dimension));
                words.splice(1..1, item.collect::<Built<Vec<_>>>()?);
            }
            words.splice(1..1, (self.kernel.dimensions..3).map(|_| self.word(0)));
            const { assert!(offset_of!(PanicRecord, words) == offset_of!(PanicRecord, site) + 4 * WORD) };
            self.write_words(record, offset_of!(PanicRecord, site), &words)?;
            self.write_words(record, offset_of!(PanicRecord, serial), &[serial])
        })
    }

    pub(super) fn print(&self, report: &Report) -> Built<()> {
        let length = report.words.len() as u64 + 1;
        let log = self.block_pointer(offset_of!(Header, log))?;
        let used = self.field(log, offset_of!(LogHeader, used)).into_pointer_value();
        let start = self.update(AtomicRMWBinOp::Add, used, self.word(length))?;
        let (capacity, _) = self.read(self.field(log, offset_of!(LogHeader, capacity)), start.get_type(), 8)?;
        let end = self.apply(Opcode::Add, start, self.word(length))?;
        self.when(self.compare_integers(IntPredicate::ULE, end, capacity)?, || {
            let place = self.displace(log, self.apply(Opcode::Mul, start, self.word(WORD as u64))?);
            let mut words = vec![self.word(u64::from(report.site.as_u32()) << 32 | length)];
            words.extend(report.words.iter().map(|&word| self.scalar(word)));
            self.write_words(place.into_pointer_value(), size_of::<LogHeader>(), &words)
        })
    }

    fn update(&self, op: AtomicRMWBinOp, place: PointerValue<'c>, word: Part<'c>) -> Built<Part<'c>> {
        Ok(self.builder.build_atomicrmw(op, place, word.into_int_value(), AtomicOrdering::Monotonic)?.into())
    }

    fn write_words(&self, base: PointerValue<'c>, at: usize, words: &[Part<'c>]) -> Built<()> {
        let mut places = (at..).step_by(WORD).zip(words);
        places.try_for_each(|(at, &word)| self.write(self.field(base, at), word, 8).map(drop))
    }

    fn when(&self, condition: Part<'c>, body: impl FnOnce() -> Built<()>) -> Built<()> {
        let (then, end) = (self.new_block(), self.new_block());
        self.branch(condition, then, end, None)?;
        self.builder.position_at_end(then);
        body()?;
        self.builder.build_unconditional_branch(end)?;
        self.builder.position_at_end(end);
        Ok(())
    }
}
