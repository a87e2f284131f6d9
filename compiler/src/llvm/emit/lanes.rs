//! Operations across the lanes of a vector.

use inkwell::IntPredicate;
use inkwell::types::VectorType;
use inkwell::values::InstructionOpcode as Opcode;
use smallvec::smallvec;

use super::{Built, Emitter, Part, Parts};
use crate::ir::{Scalar, Type, Value};

impl<'c> Emitter<'_, 'c> {
    pub(super) fn splat(&self, a: Value, ty: Type) -> Built<Parts<'c>> {
        let mut part = self.scalar(a);
        if self.part_lanes(ty) > 1 {
            let empty = self.part_type(ty).into_vector_type().get_poison();
            let first = self.builder.build_insert_element(empty, part, self.word(0).into_int_value(), "")?;
            let zeros = self.constant(Type { scalar: Scalar::I32, lanes: self.part_lanes(ty) }, 0);
            part = self.builder.build_shuffle_vector(first, empty, zeros.into_vector_value(), "")?.into();
        }
        Ok(smallvec![part; self.part_count(ty)])
    }

    pub(super) fn lane_ids(&self, ty: Type) -> Parts<'c> {
        let ids: Vec<_> = (0..ty.lanes).map(|lane| self.constant(ty.scalar, lane.into())).collect();
        let part = |ids: &[Part<'c>]| if let [id] = *ids { id } else { VectorType::const_vector(ids).into() };
        ids.chunks(self.part_lanes(ty).into()).map(part).collect()
    }

    pub(super) fn extract(&self, vector: Value, lane: Value) -> Built<Part<'c>> {
        let ty = self.kernel.type_of(vector);
        if let Some(lane) = self.kernel.constant(lane).filter(|_| self.part_lanes(ty) == 1) {
            return Ok(self.parts(vector)[(lane % u128::from(ty.lanes)) as usize]);
        }
        let lane = self.scalar(lane);
        let (width, parts) = (u64::from(self.part_lanes(ty)), self.parts(vector));
        let start = self.apply(Opcode::And, lane, self.word(u64::from(ty.lanes) - width))?;
        let mut chosen = parts[0];
        for (index, &part) in (1..).zip(&parts[1..]) {
            chosen =
                self.select(self.compare_integers(IntPredicate::EQ, start, self.word(index * width))?, part, chosen)?;
        }
        let Part::VectorValue(chosen) = chosen else { return Ok(chosen) };
        let within = self.apply(Opcode::And, lane, self.word(width - 1))?;
        Ok(self.builder.build_extract_element(chosen, within.into_int_value(), "")?)
    }

    pub(super) fn any(&self, mask: Value) -> Built<Part<'c>> {
        let parts = self.parts(mask);
        let merged = parts[1..].iter().try_fold(parts[0], |merged, &part| self.apply(Opcode::Or, merged, part))?;
        self.compare_integers(IntPredicate::NE, self.mask_bits(merged)?, self.word(0))
    }

    pub(super) fn first_lane(&self, mask: Value) -> Built<Part<'c>> {
        self.compute("cttz", &[self.all_mask_bits(mask)?, self.constant(Scalar::Bool, 0)])
    }

    pub(super) fn all_mask_bits(&self, mask: Value) -> Built<Part<'c>> {
        let width = u64::from(self.part_lanes(self.kernel.type_of(mask)));
        let mut bits = self.word(0);
        for (index, part) in (0..).zip(self.parts(mask)) {
            let placed = self.apply(Opcode::Shl, self.mask_bits(part)?, self.word(index * width))?;
            bits = self.apply(Opcode::Or, bits, placed)?;
        }
        Ok(bits)
    }

    /// AVX2 permutes by a variable pattern only within a register, so there each lane picks from one of two permuted halves.
    pub(super) fn permute(&self, vector: Value, lanes: Value) -> Built<Parts<'c>> {
        let (ty, mut parts) = (self.kernel.type_of(vector), self.parts(vector));
        let is_constant = self.parts(lanes).iter().all(|part| part.into_vector_value().is_const());
        let most = if ty.scalar.bits() == 32 && !is_constant { 2 } else { 1 };
        while parts.len() > most {
            let width = 2 * parts[0].into_vector_value().get_type().get_size() as u16;
            parts = parts.chunks(2).map(|pair| self.shuffle(pair[0], pair[1], 0..width)).collect::<Built<_>>()?;
        }
        let number = |number: u16| self.constant(self.piece_type(self.kernel.type_of(lanes)), number.into());
        let width = ty.lanes / parts.len() as u16;
        let permute_part = |lanes| {
            let within = self.apply(Opcode::And, lanes, number(width - 1))?;
            let low = self.pick(parts[0], within, ty)?;
            let Some(&high) = parts.get(1) else { return Ok(low) };
            let half = self.apply(Opcode::And, lanes, number(width))?;
            self.select(self.compare_integers(IntPredicate::EQ, half, number(0))?, low, self.pick(high, within, ty)?)
        };
        self.parts(lanes).into_iter().map(permute_part).collect()
    }

    /// LLVM has no shuffle with a variable pattern, but makes one instruction of this, as it does for a constant one.
    fn pick(&self, source: Part<'c>, lanes: Part<'c>, ty: Type) -> Built<Part<'c>> {
        let mut part = self.part_type(ty).into_vector_type().get_poison();
        for lane in 0..self.part_lanes(ty) {
            let from = self.lane_of(lanes, lane)?.into_int_value();
            let value = self.builder.build_extract_element(source.into_vector_value(), from, "")?;
            part = self.builder.build_insert_element(part, value, self.word(lane.into()).into_int_value(), "")?;
        }
        Ok(part.into())
    }

    /// An `i64` with a bit for each lane of one part.
    fn mask_bits(&self, mut part: Part<'c>) -> Built<Part<'c>> {
        if let Part::VectorValue(vector) = part {
            let width = vector.get_type().get_size().try_into().expect("a vector has lanes");
            let bits = self.context.custom_width_int_type(width).expect("a vector has few lanes");
            part = self.convert(Opcode::BitCast, part, bits.into())?;
        }
        self.convert(Opcode::ZExt, part, self.llvm_type(Scalar::I64))
    }

    /// The type of each vector that [`Self::pack`] gives.
    pub(super) fn piece_type(&self, ty: Type) -> Type {
        if self.part_lanes(ty) > 1 { Type { lanes: self.part_lanes(ty), ..ty } } else { ty }
    }

    /// The vectors in which a value goes to memory: its parts, or all of it if those are scalars.
    pub(super) fn pack(&self, value: Value) -> Built<Parts<'c>> {
        let (ty, parts) = (self.kernel.type_of(value), self.parts(value));
        if self.part_lanes(ty) > 1 {
            return Ok(parts);
        }
        let mut vector = self.llvm_type(ty).into_vector_type().get_poison();
        for (lane, part) in (0..).zip(parts) {
            vector = self.builder.build_insert_element(vector, part, self.word(lane).into_int_value(), "")?;
        }
        Ok(smallvec![vector.into()])
    }

    /// The inverse of [`Self::pack`].
    pub(super) fn unpack(&self, packed: Parts<'c>, ty: Type) -> Built<Parts<'c>> {
        if self.part_lanes(ty) > 1 {
            return Ok(packed);
        }
        (0..ty.lanes).map(|lane| self.lane_of(packed[0], lane)).collect()
    }

    pub(super) fn lane_of(&self, vector: Part<'c>, lane: u16) -> Built<Part<'c>> {
        Ok(self.builder.build_extract_element(
            vector.into_vector_value(),
            self.word(lane.into()).into_int_value(),
            "",
        )?)
    }
}
