//! Turns each load and store into a scalar one, a vector one, or a gather or scatter.

use smallvec::smallvec;

use super::Hardware;
use super::body::Widener;
use super::shapes::Shape;
use crate::ir::{Access, Binary, Compare, Memory, Op, Scalar, Space, Value, Values};

/// The size of a cache line, which streaming stores must fill to be of use.
pub(super) const LINE: u32 = 64;

/// The stride in elements, if it is short enough that shuffling all of its span beats a gather.
pub(super) fn short_stride(offset: Shape, size: u32) -> Option<i8> {
    let Shape::Linear(bytes) = offset else { return None };
    let stride = i8::try_from(bytes / i64::from(size)).ok()?;
    (bytes % i64::from(size) == 0 && (1..=8).contains(&stride.unsigned_abs())).then_some(stride)
}

/// What to do with an access: gives the loaded value, if any.
type Perform<'p, 'a> = &'p dyn Fn(&mut Widener<'a>, Access) -> Values;

impl<'a> Widener<'a> {
    pub(super) fn load(&mut self, memory: Memory, offset: Value, result: Value, mask: Value) -> Value {
        let ty = self.type_of(result);
        if ty.lanes == 1 {
            let offset = self.get(offset);
            return self.out.load(memory, offset, ty.scalar);
        }
        let load = |this: &mut Self, access: Access| {
            let mask = if this.has_margins(access) { this.all_lanes() } else { access.mask };
            smallvec![this.out.define(Op::LoadLanes(Access { mask, ..access }), ty)]
        };
        match self.private(memory, offset, mask) {
            Some(access) => load(self, access)[0],
            None if self.shapes.of(offset) == Shape::Mostly(0) => {
                let broadcast = |this: &mut Self, offset| this.out.load(memory, offset, ty.scalar);
                self.if_shared(offset, mask, broadcast, |this| this.shared(memory, offset, ty.scalar, mask, &load))
            }
            None => self.shared(memory, offset, ty.scalar, mask, &load)[0],
        }
    }

    pub(super) fn store(&mut self, memory: Memory, offset: Value, value: Value, mask: Value) {
        let ty = self.source.type_of(value).scalar;
        if let Some(access) = self.private(memory, offset, mask) {
            let value = self.vector(value);
            return self.blend(access, value, mask);
        }
        if self.shapes.of(offset) == Shape::UNIFORM {
            // The lanes race, so any one may win.
            let lane = self.first_lane(mask);
            let (offset, value) = (self.get(offset), self.lane(value, lane));
            return self.out.store(memory, offset, value);
        }
        let value = self.vector(value);
        self.shared(memory, offset, ty, mask, &|this, access| this.store_or_stream(access, value));
    }

    /// One for each cache line of the lanes. A CPU ignores a bad address, so inactive lanes may take part.
    pub(super) fn prefetch(&mut self, memory: Memory, offset: Value) {
        let lanes_in_line = match self.shapes.of(offset) {
            Shape::Linear(stride) => {
                u64::from(LINE).checked_div(stride.unsigned_abs()).unwrap_or(self.gang.lanes.into())
            }
            _ => 1,
        };
        for lane in (0..u64::from(self.gang.lanes)).step_by(lanes_in_line.max(1) as usize) {
            let lane = self.out.index(lane);
            let offset = self.lane(offset, lane);
            self.out.push(Op::Prefetch { memory, offset }, Values::new());
        }
    }

    /// Stores the lanes of `mask`, and writes the access's other lanes back. Unlike a masked store, this lets LLVM keep the
    /// memory in registers.
    fn blend(&mut self, access: Access, mut value: Value, mask: Value) {
        if access.mask != mask {
            let before = self.out.define(Op::LoadLanes(access), self.out.kernel.type_of(value));
            value = self.out.select(mask, value, before);
        }
        self.out.push(Op::StoreLanes { access, value, streaming: false }, Values::new());
    }

    /// Whether inactive lanes may take part, given that one is active: see [`Area::margin`](super::Area::margin).
    fn has_margins(&self, access: Access) -> bool {
        matches!(self.out.kernel.memories[access.memory].space, Space::Local { .. })
            && self.out.kernel.type_of(access.offset).lanes == 1
            && access.stride == 1
    }

    fn store_or_stream(&mut self, access: Access, value: Value) -> Values {
        if self.has_margins(access) {
            let unmasked = Access { mask: self.all_lanes(), ..access };
            self.blend(unmasked, value, access.mask);
            return Values::new();
        }
        let store = |this: &mut Self, access, streaming| {
            this.out.push(Op::StoreLanes { access, value, streaming }, Values::new());
            Values::new()
        };
        let size = self.out.kernel.type_of(value).scalar.size() * u32::from(self.gang.lanes);
        let fills_lines = self.is_full(access.mask)
            && self.out.kernel.type_of(access.offset).lanes == 1
            && access.stride == 1
            && size >= LINE;
        let streams = self.gang.streams.filter(|(memories, _)| fills_lines && memories.contains(&access.memory));
        let Some((_, is_large)) = streams else { return store(self, access, false) };
        let start = self.out.define(Op::Address(access.memory), Scalar::I64);
        let address = self.out.binary(Binary::Add, start, access.offset);
        let (low_bits, zero) = (self.out.index((LINE - 1).into()), self.out.index(0));
        let excess = self.out.binary(Binary::And, address, low_bits);
        let is_aligned = self.out.compare(Compare::Equal, excess, zero);
        let streams = self.out.binary(Binary::And, is_large, is_aligned);
        self.fork(
            streams,
            |this| store(this, Access { align: LINE, ..access }, true),
            |this| store(this, access, false),
        )
    }

    /// An access to a private array. The lanes' copies are interleaved, so that one index makes one vector.
    fn private(&mut self, memory: Memory, offset: Value, mask: Value) -> Option<Access> {
        let (&Space::Private { element, count }, 2..) = (&self.source.memories[memory].space, self.gang.lanes) else {
            return None;
        };
        let (lanes, size) = (u32::from(self.gang.lanes), element.size());
        let space = Space::Private { element, count: count * lanes };
        let memory = *self.privates.entry(memory).or_insert_with(|| self.out.new_memory(space, LINE));
        if self.shapes.of(offset) == Shape::UNIFORM {
            let (offset, factor) = (self.get(offset), self.out.index(lanes.into()));
            let offset = self.out.binary(Binary::Mul, offset, factor);
            return Some(Access { memory, offset, stride: 1, mask: self.all_lanes(), align: (size * lanes).min(LINE) });
        }
        let (offsets, factor) = (self.vector(offset), self.out.constant(self.widened(Scalar::I64), lanes.into()));
        let (rows, zero) = (self.out.binary(Binary::Mul, offsets, factor), self.out.index(0));
        let columns = self.ramp(zero, size.into());
        Some(Access { memory, offset: self.out.binary(Binary::Add, rows, columns), stride: 1, mask, align: size })
    }

    fn all_lanes(&mut self) -> Value {
        self.out.constant(self.widened(Scalar::Bool), 1)
    }

    /// An access at a varying offset to memory that all lanes share.
    fn shared(&mut self, memory: Memory, offset: Value, ty: Scalar, mask: Value, perform: Perform<'_, 'a>) -> Values {
        let size = ty.size();
        let align = size.min(self.source.memories[memory].align);
        let at = |offset| Access { memory, offset, stride: 1, mask, align };
        if self.shapes.of(offset) == Shape::Linear(size.into()) {
            // A GPU's kernel is widened only if its vectors are aligned.
            let align = if let Hardware::Gpu = self.gang.hardware { size * u32::from(self.gang.lanes) } else { align };
            let first = self.get(offset);
            return self.consecutive(Access { align, ..at(first) }, size, perform);
        }
        if let Some(stride) = short_stride(self.shapes.of(offset), size) {
            let spanning = Access { stride, mask: self.all_lanes(), ..at(self.get(offset)) };
            let gather = |this: &mut Self| {
                let offsets = this.vector(offset);
                perform(this, at(offsets))
            };
            return self.by_fullness(mask, |this| perform(this, spanning), gather);
        }
        let offsets = self.vector(offset);
        if self.shapes.of(offset) != Shape::Mostly(size.into()) {
            return perform(self, at(offsets));
        }
        let lane = self.out.index(0);
        let first = self.lane(offset, lane);
        let expected = self.ramp(first, size.into());
        let in_line = self.out.compare(Compare::Equal, offsets, expected);
        let strays = self.except(mask, in_line);
        let is_scattered = self.out.any(strays);
        self.fork(is_scattered, |this| perform(this, at(offsets)), |this| this.consecutive(at(first), size, perform))
    }

    /// Where a masked access goes lane by lane, it pays to test for a full mask first. So it does in a group, which has
    /// no unmasked copy: some processors stream from memory several times more slowly under a mask.
    fn consecutive(&mut self, access: Access, size: u32, perform: Perform<'_, 'a>) -> Values {
        let is_maskable = matches!(self.gang.hardware, Hardware::Cpu(simd) if size >= simd.maskable_size);
        let is_buffer = matches!(self.source.memories[access.memory].space, Space::Buffer { .. });
        if is_maskable && !(is_buffer && self.source.group.is_some()) || self.has_margins(access) {
            return perform(self, access);
        }
        let unmasked = Access { mask: self.all_lanes(), ..access };
        self.by_fullness(access.mask, |this| perform(this, unmasked), |this| perform(this, access))
    }

    fn by_fullness(
        &mut self,
        mask: Value,
        full: impl FnOnce(&mut Self) -> Values,
        partial: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        if self.is_full(mask) {
            return full(self);
        }
        let inactive = self.out.not(mask);
        let is_partial = self.out.any(inactive);
        self.fork(is_partial, partial, full)
    }
}
