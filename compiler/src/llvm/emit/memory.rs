//! Loads and stores, and what LLVM may know about them.

use inkwell::attributes::AttributeLoc;
use inkwell::builder::Builder;
use inkwell::llvm_sys::core::{LLVMBuildFreeze, LLVMBuildGEP2};
use inkwell::module::Linkage;
use inkwell::types::{AsTypeRef, BasicType, BasicTypeEnum};
use inkwell::values::{AsValueRef, BasicValue, CallSiteValue, InstructionOpcode, InstructionValue, PointerValue};

use super::{Built, Emitter, Isa, Part, Parts};
use crate::abi::{AREA_ALIGN, ARGUMENTS_AT};
use crate::ir::{Access, Memory, Op, Scalar, Space, Type, Value};
use crate::passes::{Area, Hardware};

/// Past this many shared memories, the lists of what each access does not touch would grow quadratically.
const MAX_ALIAS_SCOPES: usize = 16;

/// One register's worth of an [`Access`].
pub(super) struct Piece<'c> {
    /// A pointer, or a vector of them.
    pub(super) place: Part<'c>,
    pub(super) mask: Option<Part<'c>>,
    pub(super) ty: Type,
    pub(super) align: u32,
}

impl<'c> Emitter<'_, 'c> {
    /// Finds the start of each memory in use. This goes in the entry block, where LLVM wants its `alloca`s.
    pub(super) fn locate_memories(&mut self) -> Built<()> {
        let scatters =
            |op: &Op| matches!(op, Op::StoreLanes { access, .. } if self.kernel.type_of(access.offset).lanes > 1);
        if matches!(self.hardware, Hardware::Cpu(simd) if !simd.has_cheap_masks())
            && self.kernel.instructions().any(|it| scatters(&it.op))
        {
            let sink = self.builder.build_alloca(self.llvm_type(Scalar::I128), "")?;
            aligned(sink.as_instruction_value(), Scalar::I128.size());
            self.sink = Some(sink);
        }
        for memory in self.kernel.instructions().filter_map(|it| it.op.memory()) {
            if self.memories[memory].is_none() {
                self.memories[memory] = Some(self.locate(memory)?);
                if self.kernel.memories[memory].space.is_shared() {
                    self.writable.push(memory);
                }
            }
        }
        Ok(())
    }

    fn locate(&self, memory: Memory) -> Built<PointerValue<'c>> {
        let data = &self.kernel.memories[memory];
        Ok(match data.space {
            Space::Arguments => self.field(self.block(), ARGUMENTS_AT).into_pointer_value(),
            Space::Buffer { address_at, .. } => self.block_pointer(ARGUMENTS_AT + address_at as usize)?,
            Space::Constant(ref bytes) => {
                let bytes = self.context.const_string(bytes, false);
                let table = self.module.add_global(bytes.get_type(), Some(self.table_space()), "table");
                table.set_initializer(&bytes);
                table.set_constant(true);
                table.set_linkage(Linkage::Internal);
                table.set_alignment(data.align);
                table.as_pointer_value()
            }
            Space::SizedLocal { offset_at } => {
                let at = ARGUMENTS_AT + offset_at as usize;
                let offset = self.read_fixed(self.block(), at, self.llvm_type(Scalar::I64))?;
                let start = self.field(self.area_start(), self.area.size as usize).into_pointer_value();
                self.displace(start, offset).into_pointer_value()
            }
            _ if let Some(&offset) = self.area.offsets.get(&memory) => {
                self.field(self.area_start(), offset as usize).into_pointer_value()
            }
            Space::Local { size } => {
                let margin = Area::margin(data.align);
                let bytes = self.builder.build_alloca(self.context.i8_type().array_type(size + 2 * margin), "")?;
                aligned(bytes.as_instruction_value(), data.align.max(AREA_ALIGN as u32));
                self.field(bytes, margin as usize).into_pointer_value()
            }
            Space::Private { element, count } => {
                let array = self.builder.build_alloca(self.llvm_type(element).array_type(count.max(1)), "")?;
                aligned(array.as_instruction_value(), data.align);
                array
            }
        })
    }

    pub(super) fn start(&self, memory: Memory) -> PointerValue<'c> {
        self.memories[memory].expect("each memory in use was located")
    }

    pub(super) fn address(&self, memory: Memory) -> Built<Part<'c>> {
        self.convert(InstructionOpcode::PtrToInt, self.start(memory).into(), self.llvm_type(Scalar::I64))
    }

    /// Adds a byte offset, or a vector of them, which inkwell cannot. The result need not be in bounds.
    pub(super) fn displace(&self, base: PointerValue<'c>, offset: Part<'c>) -> Part<'c> {
        let (builder, byte) = (self.builder.as_mut_ptr(), self.context.i8_type().as_type_ref());
        // SAFETY: the builder is placed, the values are its context's, and `i8` takes exactly one index.
        unsafe {
            Part::new(LLVMBuildGEP2(builder, byte, base.as_value_ref(), &mut offset.as_value_ref(), 1, c"".as_ptr()))
        }
    }

    pub(super) fn field(&self, base: PointerValue<'c>, at: usize) -> Part<'c> {
        self.displace(base, self.word(at as u64))
    }

    pub(super) fn read(
        &self,
        place: Part<'c>,
        ty: BasicTypeEnum<'c>,
        align: u32,
    ) -> Built<(Part<'c>, InstructionValue<'c>)> {
        let value = self.builder.build_load(ty, place.into_pointer_value(), "")?;
        Ok((value, aligned(value.as_instruction_value(), align)))
    }

    pub(super) fn write(&self, place: Part<'c>, value: Part<'c>, align: u32) -> Built<InstructionValue<'c>> {
        Ok(aligned(Some(self.builder.build_store(place.into_pointer_value(), value)?), align))
    }

    /// Reads eight bytes that do not change while the code runs.
    pub(super) fn read_fixed(&self, base: PointerValue<'c>, at: usize, ty: BasicTypeEnum<'c>) -> Built<Part<'c>> {
        let (value, load) = self.read(self.field(base, at), ty, 8)?;
        self.annotate(load, "invariant.load", &[]);
        Ok(value)
    }

    /// Reads an address in global memory from the launch's block.
    pub(super) fn block_pointer(&self, at: usize) -> Built<PointerValue<'c>> {
        Ok(self.read_fixed(self.block(), at, self.context.ptr_type(self.global_space()).into())?.into_pointer_value())
    }

    pub(super) fn load(&self, memory: Memory, offset: Value, ty: Type) -> Built<Part<'c>> {
        let place = self.displace(self.start(memory), self.scalar(offset));
        self.load_piece(memory, Piece { place, mask: None, ty, align: self.natural_align(memory, ty) })
    }

    pub(super) fn store(&self, memory: Memory, offset: Value, value: Value) -> Built<()> {
        let (place, ty) = (self.displace(self.start(memory), self.scalar(offset)), self.kernel.type_of(value));
        let piece = Piece { place, mask: None, ty, align: self.natural_align(memory, ty) };
        self.store_piece(memory, piece, self.scalar(value)).map(drop)
    }

    pub(super) fn prefetch(&self, memory: Memory, offset: Value) -> Built<()> {
        let place = self.displace(self.start(memory), self.scalar(offset));
        match self.isa {
            Isa::Nvptx => self.assembly("prefetch.global.L2 [$0];", "l".into(), None, &[place], true).map(drop),
            Isa::X86 => {
                let [to_read, into_level_2, data] = [0, 2, 1].map(|it| self.constant(Scalar::I32, it));
                self.call(self.intrinsic("prefetch", &[place.get_type()])?, &[place, to_read, into_level_2, data])
                    .map(drop)
            }
            // No GPU that Falx knows has one for a vector of addresses.
            Isa::Amdgpu => Ok(()),
        }
    }

    fn natural_align(&self, memory: Memory, ty: Type) -> u32 {
        ty.scalar.size().min(self.kernel.memories[memory].align)
    }

    pub(super) fn load_lanes(&self, access: Access, ty: Type) -> Built<Parts<'c>> {
        if access.stride != 1 {
            return self.load_strided(access, ty);
        }
        let packed = self.pieces(access, ty)?.into_iter().map(|piece| self.load_piece(access.memory, piece));
        self.unpack(packed.collect::<Built<_>>()?, ty)
    }

    pub(super) fn store_lanes(&self, access: Access, value: Value, streaming: bool) -> Built<()> {
        if access.stride != 1 {
            return self.store_strided(access, value);
        }
        for (piece, value) in self.pieces(access, self.kernel.type_of(value))?.into_iter().zip(self.pack(value)?) {
            let store = self.store_piece(access.memory, piece, value)?;
            if streaming {
                self.annotate(store, "nontemporal", &[self.constant(Scalar::I32, 1).into()]);
            }
        }
        Ok(())
    }

    fn pieces(&self, access: Access, ty: Type) -> Built<Vec<Piece<'c>>> {
        let (start, masks) = (self.start(access.memory), self.pack(access.mask)?);
        let ty = self.piece_type(ty);
        if self.kernel.type_of(access.offset).lanes > 1 {
            let piece = |(offsets, mask)| Piece {
                place: self.displace(start, offsets),
                mask: Some(mask),
                ty,
                align: access.align,
            };
            return Ok(self.pack(access.offset)?.into_iter().zip(masks).map(piece).collect());
        }
        let first = self.displace(start, self.scalar(access.offset)).into_pointer_value();
        let (size, is_full) = (ty.scalar.size() * u32::from(ty.lanes), self.kernel.constant(access.mask) == Some(1));
        let piece = |(index, mask)| {
            let place = self.field(first, index * size as usize);
            Piece { place, mask: (!is_full).then_some(mask), ty, align: access.align.min(size) }
        };
        Ok(masks.into_iter().enumerate().map(piece).collect())
    }

    pub(super) fn load_piece(&self, memory: Memory, piece: Piece<'c>) -> Built<Part<'c>> {
        let ty = self.llvm_type(piece.ty);
        let is_read_only = self.kernel.memories[memory].space.is_read_only();
        let (value, load) = match piece.mask {
            None => self.read(piece.place, ty, piece.align)?,
            Some(mask) => {
                let name = if piece.place.is_vector_value() { "masked.gather" } else { "masked.load" };
                let call = self.call_masked(name, &piece, vec![piece.place, mask, ty.const_zero()], 0)?;
                (call.try_as_basic_value().unwrap_basic(), instruction_of(call))
            }
        };
        if is_read_only && piece.mask.is_none() {
            self.annotate(load, "invariant.load", &[]);
        }
        self.separate(memory, load);
        // LLVM knows nothing of what a CPU's broadcast tile holds, and no other thread writes it.
        if is_read_only || self.broadcast.contains(&memory) {
            return Ok(value);
        }
        // To LLVM a racing or uninitialised load is `undef`, which could pass a bounds check and then be another value.
        Ok(freeze(&self.builder, value))
    }

    pub(super) fn store_piece(
        &self,
        memory: Memory,
        mut piece: Piece<'c>,
        value: Part<'c>,
    ) -> Built<InstructionValue<'c>> {
        let store = match piece.mask {
            None => self.write(piece.place, value, piece.align)?,
            Some(mut mask) => {
                if let (Part::VectorValue(places), Some(sink)) = (piece.place, self.sink) {
                    let sinks = self.displace(sink, self.constant(Type { scalar: Scalar::I64, ..piece.ty }, 0));
                    piece.place = self.select(mask, places.into(), sinks)?;
                    mask = self.constant(Type { scalar: Scalar::Bool, ..piece.ty }, 1);
                }
                let name = if piece.place.is_vector_value() { "masked.scatter" } else { "masked.store" };
                instruction_of(self.call_masked(name, &piece, vec![value, piece.place, mask], 1)?)
            }
        };
        self.separate(memory, store);
        Ok(store)
    }

    /// Up to LLVM 21 the alignment is an argument after the pointer. Since then it is the pointer's attribute.
    fn call_masked(
        &self,
        name: &str,
        piece: &Piece<'c>,
        mut arguments: Vec<Part<'c>>,
        pointer: u32,
    ) -> Built<CallSiteValue<'c>> {
        let function = self.intrinsic(name, &[self.llvm_type(piece.ty), piece.place.get_type()])?;
        if function.count_params() as usize > arguments.len() {
            arguments.insert(pointer as usize + 1, self.constant(Scalar::I32, piece.align.into()));
            return self.call(function, &arguments);
        }
        let call = self.call(function, &arguments)?;
        call.set_alignment_attribute(AttributeLoc::Param(pointer), piece.align);
        Ok(call)
    }

    /// Says that an access touches no other shared memory.
    fn separate(&self, memory: Memory, access: InstructionValue<'c>) {
        if self.writable.len() > MAX_ALIAS_SCOPES {
            return;
        }
        let domain = self.context.metadata_node(&[self.context.metadata_string("buffers").into()]);
        let scope = |memory: &Memory| {
            self.context
                .metadata_node(&[self.context.metadata_string(&memory.to_string()).into(), domain.into()])
                .into()
        };
        if self.writable.contains(&memory) {
            self.annotate(access, "alias.scope", &[scope(&memory)]);
        }
        let others: Vec<_> = self.writable.iter().filter(|&&other| other != memory).map(scope).collect();
        if !others.is_empty() {
            self.annotate(access, "noalias", &others);
        }
    }
}

/// Inkwell has no such call.
pub(in crate::llvm) fn freeze<'c>(builder: &Builder<'c>, value: Part<'c>) -> Part<'c> {
    assert!(builder.get_insert_block().is_some(), "the builder is placed");
    // SAFETY: the builder is placed, and the value is its context's.
    unsafe { Part::new(LLVMBuildFreeze(builder.as_mut_ptr(), value.as_value_ref(), c"".as_ptr())) }
}

fn aligned(instruction: Option<InstructionValue<'_>>, align: u32) -> InstructionValue<'_> {
    let instruction = instruction.expect("LLVM's builder folds no access away");
    instruction.set_alignment(align).expect("an access takes any power of two");
    instruction
}

fn instruction_of(call: CallSiteValue<'_>) -> InstructionValue<'_> {
    // SAFETY: a call is an instruction.
    unsafe { InstructionValue::new(call.as_value_ref()) }
}
