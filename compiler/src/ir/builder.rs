//! Appends instructions to a kernel, folding constants and identities on the way.

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::{
    Binary, Cast, Compare, Exit, FloatMode, Instruction, Kernel, Label, Line, Lines, Memory, MemoryData, Op, Region,
    RegionData, Report, Scalar, Space, Type, Unary, Value, ValueData, Values, fold,
};

/// A kernel under construction.
pub struct Builder {
    /// What has been built so far.
    pub kernel: Kernel,
    /// The region that instructions are appended to.
    pub region: Region,
    /// The source line that they get.
    pub line: Option<Line>,
    constants: FxHashMap<ValueData, Value>,
    labels: usize,
}

impl Builder {
    /// Starts a kernel whose body is empty and returns.
    pub fn new(dimensions: u8, float_mode: FloatMode) -> Self {
        let mut regions = PrimaryMap::new();
        let body = regions.push(RegionData { parameters: Values::new(), instructions: Vec::new(), exit: Exit::Return });
        let (memories, values, lines) = (PrimaryMap::new(), PrimaryMap::new(), Lines::default());
        let kernel = Kernel {
            dimensions,
            group: None,
            range: Default::default(),
            float_mode,
            arguments_size: 0,
            memories,
            values,
            regions,
            body,
            lines,
        };
        Self { kernel, region: body, line: None, constants: FxHashMap::default(), labels: 0 }
    }

    /// Starts a kernel with an empty body, and with the signature and memories of `source`.
    pub fn like(source: &Kernel) -> Self {
        let mut builder = Self::new(source.dimensions, source.float_mode);
        builder.kernel.group = source.group;
        builder.kernel.range = source.range;
        builder.kernel.arguments_size = source.arguments_size;
        builder.kernel.memories = source.memories.clone();
        builder.kernel.lines.start = source.lines.start.clone();
        builder.kernel.lines.name = source.lines.name.clone();
        builder.line = source.lines.start.clone();
        builder
    }

    /// Goes on with a kernel, at the end of its body.
    pub fn resume(kernel: Kernel) -> Self {
        let labels = kernel.instructions().filter_map(|it| it.op.label()).max().map_or(0, |last| last.index() + 1);
        let constants = kernel.values.iter().filter(|(_, data)| data.constant.is_some());
        let constants = constants.map(|(value, &data)| (data, value)).collect();
        Self { region: kernel.body, kernel, line: None, constants, labels }
    }

    /// A label that no construct has yet.
    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label::new(self.labels - 1)
    }

    /// An empty region that ends in `Unreachable`.
    pub fn new_region(&mut self) -> Region {
        let empty = RegionData { parameters: Values::new(), instructions: Vec::new(), exit: Exit::Unreachable };
        self.kernel.regions.push(empty)
    }

    /// A value that is yet to be made a result or a parameter.
    pub fn new_value(&mut self, ty: impl Into<Type>) -> Value {
        self.kernel.values.push(ValueData { ty: ty.into(), constant: None })
    }

    /// Declares a memory.
    pub fn new_memory(&mut self, space: Space, align: u32) -> Memory {
        self.kernel.memories.push(MemoryData::new(space, align))
    }

    /// Appends an instruction as it is.
    pub fn push(&mut self, op: Op, results: Values) {
        let instruction = Instruction { op, results };
        if let Some(line) = &self.line {
            self.kernel.lines.insert(&instruction, line);
        }
        self.kernel.regions[self.region].instructions.push(instruction);
    }

    /// Appends an instruction with one result.
    pub fn define(&mut self, op: Op, ty: impl Into<Type>) -> Value {
        let result = self.new_value(ty);
        self.push(op, smallvec![result]);
        result
    }

    /// Sets how the current region ends.
    pub fn exit(&mut self, exit: Exit) {
        self.kernel.regions[self.region].exit = exit;
    }

    /// The constant with the low bits of `bits` in every lane. Equal constants are the same value.
    pub fn constant(&mut self, ty: impl Into<Type>, bits: u128) -> Value {
        let ty = ty.into();
        let data = ValueData { ty, constant: Some(bits & ty.scalar.mask()) };
        *self.constants.entry(data).or_insert_with(|| self.kernel.values.push(data))
    }

    /// An `I64` constant.
    pub fn index(&mut self, index: u64) -> Value {
        self.constant(Scalar::I64, index.into())
    }

    /// A `Bool` constant.
    pub fn boolean(&mut self, truth: bool) -> Value {
        self.constant(Scalar::Bool, truth.into())
    }

    /// Appends [`Op::Unary`].
    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        let ty = self.kernel.type_of(a);
        // Only the device knows what it makes of an approximation.
        match self
            .kernel
            .constant(a)
            .filter(|_| op != Unary::ApproximateSqrt)
            .and_then(|a| fold::unary(op, ty.scalar, a))
        {
            Some(bits) => self.constant(ty, bits),
            None => self.define(Op::Unary(op, a), ty),
        }
    }

    /// Appends [`Op::Binary`].
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        use Binary::{Add, And, Mul, Or, Shl, SignedDiv, SignedShr, Sub, UnsignedDiv, UnsignedShr, Xor};
        let ty = self.kernel.type_of(a);
        let ones = ty.scalar.mask();
        match (op, self.kernel.constant(a), self.kernel.constant(b)) {
            (Binary::ApproximateDiv, ..) => self.define(Op::Binary(op, a, b), ty),
            (_, Some(a), Some(b)) if let Some(bits) = fold::binary(op, ty.scalar, a, b) => self.constant(ty, bits),
            (Add | Mul | And | Or | Xor, Some(_), None) => self.binary(op, b, a),
            (Add | Sub | Or | Xor | Shl | SignedShr | UnsignedShr, _, Some(0)) => a,
            (Mul | SignedDiv | UnsignedDiv, _, Some(1)) => a,
            (Mul | And, _, Some(0)) => b,
            (And, _, Some(bits)) if bits == ones => a,
            (Or, _, Some(bits)) if bits == ones => b,
            _ => self.define(Op::Binary(op, a, b), ty),
        }
    }

    /// Flips every bit of an integer or a `Bool`.
    pub fn not(&mut self, a: Value) -> Value {
        let ones = self.constant(self.kernel.type_of(a), u128::MAX);
        self.binary(Binary::Xor, a, ones)
    }

    /// Appends [`Op::Compare`].
    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        let ty = self.kernel.type_of(a);
        let truth = Type { scalar: Scalar::Bool, ..ty };
        match (self.kernel.constant(a), self.kernel.constant(b)) {
            (Some(a), Some(b)) => self.constant(truth, fold::compare(op, ty.scalar, a, b).into()),
            _ => self.define(Op::Compare(op, a, b), truth),
        }
    }

    /// Appends [`Op::Cast`].
    pub fn cast(&mut self, op: Cast, a: Value, to: Scalar) -> Value {
        let from = self.kernel.type_of(a);
        let ty = Type { scalar: to, ..from };
        if ty == from {
            return a;
        }
        match self.kernel.constant(a).and_then(|a| fold::cast(op, from.scalar, to, a)) {
            Some(bits) => self.constant(ty, bits),
            None => self.define(Op::Cast(op, a), ty),
        }
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, a: Value, signed: bool, to: Scalar) -> Value {
        let narrows = to.bits() < self.kernel.type_of(a).scalar.bits();
        let extend = if signed { Cast::SignExtend } else { Cast::ZeroExtend };
        self.cast(if narrows { Cast::Truncate } else { extend }, a, to)
    }

    /// Appends [`Op::Select`].
    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        match self.kernel.constant(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None => self.define(Op::Select(condition, then, otherwise), self.kernel.type_of(then)),
        }
    }

    /// Appends [`Op::Splat`].
    pub fn splat(&mut self, a: Value, lanes: u16) -> Value {
        let ty = Type { lanes, ..self.kernel.type_of(a) };
        match self.kernel.constant(a) {
            Some(bits) => self.constant(ty, bits),
            None if lanes == 1 => a,
            None => self.define(Op::Splat(a), ty),
        }
    }

    /// Appends [`Op::Any`].
    pub fn any(&mut self, mask: Value) -> Value {
        match self.kernel.constant(mask) {
            Some(bits) => self.boolean(bits != 0),
            None => self.define(Op::Any(mask), Scalar::Bool),
        }
    }

    /// Appends [`Op::MaskBits`]. A scalar counts as one lane.
    pub fn mask_bits(&mut self, mask: Value) -> Value {
        match (self.kernel.constant(mask), self.kernel.type_of(mask).lanes) {
            (Some(bits), lanes) => self.constant(Scalar::I64, (bits << lanes) - bits),
            (None, 1) => self.cast(Cast::ZeroExtend, mask, Scalar::I64),
            (None, _) => self.define(Op::MaskBits(mask), Scalar::I64),
        }
    }

    /// Appends [`Op::Load`], or reads a constant table now.
    pub fn load(&mut self, memory: Memory, offset: Value, ty: Scalar) -> Value {
        if let (Space::Constant(table), Some(at)) = (&self.kernel.memories[memory].space, self.kernel.constant(offset))
            && let Some(bytes) = table.get(at as usize..).and_then(|rest| rest.get(..ty.size() as usize))
        {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
            return self.constant(ty, bits);
        }
        self.define(Op::Load { memory, offset }, ty)
    }

    /// Appends [`Op::Store`].
    pub fn store(&mut self, memory: Memory, offset: Value, value: Value) {
        self.push(Op::Store { memory, offset, value }, Values::new());
    }

    /// Appends [`Op::Assert`].
    pub fn assert(&mut self, condition: Value, report: Report) {
        if self.kernel.constant(condition) != Some(1) {
            self.push(Op::Assert { condition, report }, Values::new());
        }
    }
}
