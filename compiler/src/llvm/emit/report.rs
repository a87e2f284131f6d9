//! Panics and prints, which write the records of [`crate::abi`].

use std::mem::offset_of;

use inkwell::basic_block::BasicBlock;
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
        let mut others = passed;
        // A wave might run its other lanes first, and those may be waiting to hear of the panic. So they leave too.
        if self.isa == Isa::Amdgpu && self.polls {
            let failing = self.ballot(self.apply(Opcode::Xor, holds, self.constant(Scalar::Bool, 1))?)?;
            let doomed = self.new_block();
            self.branch(self.compare_integers(IntPredicate::EQ, failing, self.word(0))?, passed, doomed, Some(true))?;
            others = self.new_block();
            self.builder.position_at_end(others);
            self.leave(true)?;
            self.builder.position_at_end(doomed);
        }
        let failed = self.panic_edge(report)?;
        self.branch(holds, others, failed, Some(true))?;
        self.builder.position_at_end(passed);
        Ok(())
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
            self.report_panic(&landing)?;
            self.panics.insert(count, landing);
            self.builder.position_at_end(here);
        }
        let landing = &self.panics[&count];
        let words = report.words.iter().map(|&word| self.scalar(word));
        for (phi, word) in landing.phis.iter().zip(std::iter::once(self.word(report.site.as_u32().into())).chain(words))
        {
            phi.add_incoming(&[(&word, here)]);
        }
        Ok(landing.block)
    }

    /// The phis are the site, the item unless the GPU can tell it, and the words.
    fn report_panic(&self, landing: &Landing<'c>) -> Built<()> {
        let serial = self.serial()?;
        let before = self.update(AtomicRMWBinOp::Xchg, self.block_pointer(offset_of!(Header, claim))?, serial)?;
        self.when(self.compare_integers(IntPredicate::NE, before, serial)?, || {
            let record = self.block_pointer(offset_of!(Header, panic))?;
            let mut words: Vec<_> = landing.phis.iter().map(|phi| phi.as_basic_value()).collect();
            if self.kernel.group.is_some() && self.isa != Isa::X86 {
                let item = (0..self.kernel.dimensions).map(|dimension| self.global_id(dimension));
                words.splice(1..1, item.collect::<Built<Vec<_>>>()?);
            }
            words.splice(1..1, (self.kernel.dimensions..3).map(|_| self.word(0)));
            const { assert!(offset_of!(PanicRecord, words) == offset_of!(PanicRecord, site) + 4 * WORD) };
            self.write_words(record, offset_of!(PanicRecord, site), &words)?;
            self.write_words(record, offset_of!(PanicRecord, serial), &[serial])
        })?;
        self.leave(true)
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
