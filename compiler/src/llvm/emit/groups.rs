//! Ids within groups, and collectives. On a GPU, neither a barrier nor a shuffle waits for a thread that has left.

use inkwell::module::Linkage;
use inkwell::values::{InstructionOpcode as Opcode, PointerValue};

use super::isa::{GROUP_IN_GRID, THREAD_IN_GROUP};
use super::{Built, CompileError, Emitter, Isa, Part, freeze};
use crate::abi::MIN_GPU_AREA_SIZE;
use crate::ir::{Group, Launch, MemoryData, Op, Ordering, Scalar, Scope, Space, Value};

/// With this many scalar loads, a CPU does better to broadcast from its cache than to shuffle registers.
const MIN_BROADCASTS: usize = 16;
/// The local memory that every AMD GPU gives a group.
const AMDGPU_LOCAL_MEMORY: u64 = 64 << 10;

impl<'c> Emitter<'_, 'c> {
    fn gpu_group(&self) -> Built<Group> {
        let group = self.kernel.group.filter(|_| self.isa != Isa::X86);
        group.ok_or_else(|| CompileError("it is not a thread program".into()))
    }

    fn size(&self, dimension: u8) -> Built<Part<'c>> {
        Ok(self.word(self.gpu_group()?.size[self.kernel.axis(dimension)].into()))
    }

    pub(super) fn local_id(&self, dimension: u8) -> Built<Part<'c>> {
        let id = self.id_register(THREAD_IN_GROUP, dimension)?;
        Ok(if self.gpu_group()?.size[self.kernel.axis(dimension)] == 1 { self.word(0) } else { id })
    }

    pub(super) fn group_id(&self, dimension: u8) -> Built<Part<'c>> {
        let id = self.id_register(GROUP_IN_GRID, dimension)?;
        self.apply(Opcode::Add, self.launch(Launch::First, dimension)?, id)
    }

    pub(super) fn global_id(&self, dimension: u8) -> Built<Part<'c>> {
        let first = self.apply(Opcode::Mul, self.group_id(dimension)?, self.size(dimension)?)?;
        self.apply(Opcode::Add, first, self.local_id(dimension)?)
    }

    pub(super) fn local_index(&self) -> Built<Part<'c>> {
        (0..self.kernel.dimensions).try_fold(self.word(0), |index, dimension| {
            self.apply(Opcode::Add, self.apply(Opcode::Mul, index, self.size(dimension)?)?, self.local_id(dimension)?)
        })
    }

    pub(super) fn barrier(&self, scope: Scope) -> Built<()> {
        match (self.isa, scope) {
            (Isa::X86, _) => self.keep_in_cache(),
            (Isa::Nvptx, Scope::SubGroup) => self.ptx_action("bar.warp.sync -1;", None, &[]).map(drop),
            (Isa::Nvptx, _) => self.ptx_action("bar.sync 0;", None, &[]).map(drop),
            (Isa::Amdgpu, _) => {
                let name = if scope == Scope::SubGroup { "amdgcn.wave.barrier" } else { "amdgcn.s.barrier" };
                self.fence(Ordering::Release, scope)?;
                self.call(self.intrinsic(name, &[])?, &[])?;
                self.fence(Ordering::Acquire, scope)
            }
        }
    }

    /// A CPU's barrier has nobody to wait for. It only stops LLVM from moving tiles that are broadcast to registers.
    fn keep_in_cache(&self) -> Built<()> {
        for &memory in &self.broadcast {
            self.assembly("", "r,~{memory}".into(), None, &[self.start(memory).into()], true)?;
        }
        Ok(())
    }

    pub(super) fn find_broadcast_tiles(&mut self) -> Built<()> {
        let is_broadcast = |&&tile: &&_| {
            let loads =
                self.kernel.instructions().filter(|it| matches!(it.op, Op::Load { memory, .. } if memory == tile));
            self.isa == Isa::X86 && self.kernel.memories[tile].space.is_local() && loads.count() >= MIN_BROADCASTS
        };
        self.broadcast = self.writable.iter().filter(is_broadcast).copied().collect();
        self.keep_in_cache()
    }

    pub(super) fn ballot(&self, condition: Part<'c>) -> Built<Part<'c>> {
        let bits = if self.isa == Isa::Nvptx {
            self.ptx_word("vote.sync.ballot.b32 $0, $1, -1;", &[condition])?
        } else {
            // LLVM widens the ballot of a wave of 32 by itself.
            let ballot = self.intrinsic("amdgcn.ballot", &[self.llvm_type(Scalar::I64)])?;
            self.call(ballot, &[condition])?.try_as_basic_value().unwrap_basic()
        };
        self.convert(Opcode::ZExt, bits, self.llvm_type(Scalar::I64))
    }

    pub(super) fn count(&self, condition: Part<'c>) -> Built<Part<'c>> {
        let (group, word) = (self.gpu_group()?, self.llvm_type(Scalar::I32));
        let waves = group.items().div_ceil(group.sub_group_size);
        if self.isa == Isa::Nvptx && waves > 1 {
            return self.ptx_word("bar.red.popc.u32 $0, 0, $1;", &[condition]);
        }
        let own = self.convert(Opcode::Trunc, self.compute("ctpop", &[self.ballot(condition)?])?, word)?;
        if waves == 1 {
            return Ok(own);
        }
        // AMD's barrier counts nothing, so each wave leaves its count in local memory. If the kernel may need all of
        // that, the waves borrow the first words and put them back.
        let is_sized = |data: &MemoryData| matches!(data.space, Space::SizedLocal { .. });
        let own_size = MIN_GPU_AREA_SIZE.next_multiple_of(self.area.align);
        let borrows =
            self.area.size + u64::from(own_size) > AMDGPU_LOCAL_MEMORY || self.kernel.memories.values().any(is_sized);
        let counts = if borrows { self.area_start() } else { self.own_counts(waves) };
        let cell = |wave| Built::Ok(self.displace(counts, self.apply(Opcode::Mul, wave, self.word(4))?));
        let wave = self.apply(Opcode::UDiv, self.local_index()?, self.word(group.sub_group_size.into()))?;
        let exchange = || {
            self.write(cell(wave)?, own, 4)?;
            self.barrier(Scope::Group)?;
            let total = (0..waves).try_fold(self.constant(Scalar::I32, 0), |total, wave| {
                self.apply(Opcode::Add, total, self.read(cell(self.word(wave.into()))?, word, 4)?.0)
            })?;
            self.barrier(Scope::Group)?;
            // A wave that has left wrote nothing.
            Ok(freeze(&self.builder, total))
        };
        if !borrows {
            return exchange();
        }
        self.barrier(Scope::Group)?;
        let (borrowed, _) = self.read(cell(wave)?, word, 4)?;
        let total = exchange()?;
        self.write(cell(wave)?, borrowed, 4)?;
        self.barrier(Scope::Group)?;
        Ok(total)
    }

    fn own_counts(&self, waves: u32) -> PointerValue<'c> {
        let declare = || {
            let ty = self.context.i32_type().array_type(waves);
            let counts = self.module.add_global(ty, Some(self.local_space()), "counts");
            counts.set_initializer(&ty.get_poison());
            counts.set_linkage(Linkage::Internal);
            counts
        };
        self.module.get_global("counts").unwrap_or_else(declare).as_pointer_value()
    }

    pub(super) fn shuffle_items(&self, value: Value, lane: Value) -> Built<Part<'c>> {
        let (ty, word) = (self.kernel.type_of(value).scalar, self.llvm_type(Scalar::I32));
        let last = self.constant(Scalar::I32, (self.gpu_group()?.sub_group_size - 1).into());
        let (integer, lane) = (ty.to_integer(), self.apply(Opcode::And, self.scalar(lane), last)?);
        let bits = self.convert(Opcode::BitCast, self.scalar(value), self.llvm_type(integer))?;
        let mut shuffled = self.constant(integer, 0);
        for shift in (0..ty.bits()).step_by(32).map(|shift| self.constant(integer, shift.into())) {
            let own = self.convert(Opcode::Trunc, self.apply(Opcode::LShr, bits, shift)?, word)?;
            let other = if self.isa == Isa::Nvptx {
                self.ptx_word("shfl.sync.idx.b32 $0, $1, $2, 31, -1;", &[own, lane])?
            } else {
                let address = self.apply(Opcode::Mul, lane, self.constant(Scalar::I32, 4))?;
                let permute = self.intrinsic("amdgcn.ds.bpermute", &[])?;
                self.call(permute, &[address, own])?.try_as_basic_value().unwrap_basic()
            };
            let other = self.convert(Opcode::ZExt, other, self.llvm_type(integer))?;
            shuffled = self.apply(Opcode::Or, shuffled, self.apply(Opcode::Shl, other, shift)?)?;
        }
        self.convert(Opcode::BitCast, shuffled, self.llvm_type(ty))
    }

    fn ptx_word(&self, text: &str, operands: &[Part<'c>]) -> Built<Part<'c>> {
        Ok(self.ptx_action(text, Some(self.llvm_type(Scalar::I32)), operands)?.expect("it has a result"))
    }
}
