//! Accesses whose lanes are a few elements apart, such as one field of neighbouring structs: whole vectors that span
//! the lanes, and shuffles. Nothing outside the span from the lowest lane to the highest is touched.

use inkwell::types::VectorType;

use super::memory::Piece;
use super::{Built, Emitter, Part, Parts};
use crate::ir::{Access, Scalar, Type, Value};
use crate::passes::Hardware;

/// One vector of a span.
struct Window<'c> {
    piece: Piece<'c>,
    /// For each lane, its element in this window if it has one.
    elements: Vec<Option<u16>>,
}

impl<'c> Emitter<'_, 'c> {
    pub(super) fn load_strided(&self, access: Access, ty: Type) -> Built<Parts<'c>> {
        let ty_of_piece = self.piece_type(ty);
        let load = |index| {
            self.windows(access, ty_of_piece, index).try_fold(self.constant(ty_of_piece, 0), |gathered, window| {
                let loaded = self.load_piece(access.memory, window.piece)?;
                let choice =
                    |(lane, element): (u16, Option<u16>)| element.map_or(lane, |element| ty_of_piece.lanes + element);
                self.shuffle(gathered, loaded, (0..).zip(window.elements).map(choice))
            })
        };
        self.unpack((0..ty.lanes / ty_of_piece.lanes).map(load).collect::<Built<_>>()?, ty)
    }

    pub(super) fn store_strided(&self, access: Access, value: Value) -> Built<()> {
        if !matches!(self.hardware, Hardware::Cpu(simd) if simd.has_cheap_masks()) {
            return self.store_each_lane(access, value);
        }
        let ty = self.piece_type(self.kernel.type_of(value));
        for (index, vector) in (0..).zip(self.pack(value)?) {
            for Window { piece, elements } in self.windows(access, ty, index) {
                let lane_of = |element| elements.iter().position(|&it| it == Some(element));
                let lanes: Vec<_> = (0..ty.lanes).map(lane_of).collect();
                let mask: Vec<_> =
                    lanes.iter().map(|lane| self.constant(Scalar::Bool, lane.is_some().into())).collect();
                let spread = self.shuffle(vector, vector, lanes.iter().map(|lane| lane.unwrap_or(0) as u16))?;
                self.store_piece(
                    access.memory,
                    Piece { mask: Some(VectorType::const_vector(&mask).into()), ..piece },
                    spread,
                )?;
            }
        }
        Ok(())
    }

    fn store_each_lane(&self, access: Access, value: Value) -> Built<()> {
        let ty = self.piece_type(self.kernel.type_of(value));
        let step = self.word((i64::from(access.stride) * i64::from(ty.scalar.size())).cast_unsigned());
        let mut place = self.displace(self.start(access.memory), self.scalar(access.offset));
        for vector in self.pack(value)? {
            for lane in 0..ty.lanes {
                let piece = Piece { place, mask: None, ty: ty.scalar.into(), align: access.align };
                self.store_piece(access.memory, piece, self.lane_of(vector, lane)?)?;
                place = self.displace(place.into_pointer_value(), step);
            }
        }
        Ok(())
    }

    /// The windows that cover the lanes of piece `index`. The last overlaps the one before, to end inside the span.
    fn windows(&self, access: Access, ty: Type, index: u16) -> impl Iterator<Item = Window<'c>> {
        let (lanes, size) = (i64::from(ty.lanes), i64::from(ty.scalar.size()));
        let position = move |lane: i64| (i64::from(index) * lanes + lane) * i64::from(access.stride);
        let (low, high) = (position(0).min(position(lanes - 1)), position(0).max(position(lanes - 1)));
        let first = self.displace(self.start(access.memory), self.scalar(access.offset)).into_pointer_value();
        (low..=high).step_by(ty.lanes.into()).map(move |from| {
            let start = from.min(high + 1 - lanes);
            let element =
                |lane| (from..start + lanes).contains(&position(lane)).then(|| (position(lane) - start) as u16);
            let place = self.displace(first, self.word((start * size).cast_unsigned()));
            Window {
                piece: Piece { place, mask: None, ty, align: access.align },
                elements: (0..lanes).map(element).collect(),
            }
        })
    }

    pub(super) fn shuffle(&self, a: Part<'c>, b: Part<'c>, choices: impl Iterator<Item = u16>) -> Built<Part<'c>> {
        let choices: Vec<_> = choices.map(|choice| self.constant(Scalar::I32, choice.into())).collect();
        let (a, b) = (a.into_vector_value(), b.into_vector_value());
        Ok(self.builder.build_shuffle_vector(a, b, VectorType::const_vector(&choices), "")?.into())
    }
}
