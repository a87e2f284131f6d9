//! A shorthand for building kernels.

use std::ops::{Deref, DerefMut};

use falx_compiler::ir::{
    Atomic, AtomicOp, Binary, Builder, Compare, Exit, FloatMode, Group, Kernel, Label, Memory, Op, Ordering, Region,
    Report, Scalar, Scope, Site, Space, Value, Values,
};

/// A buffer argument.
#[derive(Clone, Copy)]
pub struct Slice {
    pub memory: Memory,
    pub element: Scalar,
    length_at: u32,
}

pub struct Sketch {
    builder: Builder,
    arguments: Memory,
    sites: u32,
}

impl Deref for Sketch {
    type Target = Builder;
    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Sketch {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

pub fn break_with(label: Label, values: &[Value]) -> Exit {
    Exit::Break(label, values.into())
}

pub fn continue_with(label: Label, values: &[Value]) -> Exit {
    Exit::Continue(label, values.into())
}

impl Sketch {
    pub fn new(dimensions: u8) -> Self {
        let mut builder = Builder::new(dimensions, FloatMode::Exact);
        Self { arguments: builder.new_memory(Space::Arguments, 16), builder, sites: 0 }
    }

    pub fn finish(self) -> Kernel {
        self.builder.kernel.verify().unwrap();
        self.builder.kernel
    }

    pub fn slice(&mut self, element: Scalar, writable: bool) -> Slice {
        let address_at = self.kernel.arguments_size;
        self.kernel.arguments_size += 16;
        let memory = self.new_memory(Space::Buffer { address_at, writable }, element.size());
        self.kernel.memories[memory].element_size = element.size();
        Slice { memory, element, length_at: address_at + 8 }
    }

    pub fn length(&mut self, slice: Slice) -> Value {
        let at = self.index(slice.length_at.into());
        self.builder.load(self.arguments, at, Scalar::I64)
    }

    pub fn in_groups(mut self, size: [u32; 3], sub_group_size: u32) -> Self {
        self.kernel.group = Some(Group { size, sub_group_size });
        self
    }

    pub fn barrier(&mut self, scope: Scope) {
        self.push(Op::Barrier(scope), Values::new());
    }

    /// An atomic access to the element of this index, which must be in bounds. A store gives back its operand.
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        (memory, index, ty): (Memory, Value, Scalar),
        operands: &[Value],
        (ordering, scope): (Ordering, Scope),
    ) -> Value {
        let offset = self.with(Binary::Mul, index, ty.size().into());
        let atomic =
            Op::Atomic(Atomic { op, memory, operands: [&[offset], operands].concat().into(), ordering, scope });
        if op == AtomicOp::Store {
            self.push(atomic, Values::new());
            return operands[0];
        }
        self.define(atomic, ty)
    }

    pub fn id(&mut self, dimension: u8) -> Value {
        self.define(Op::GlobalId(dimension), Scalar::I64)
    }

    /// An operation whose second operand is a constant.
    pub fn with(&mut self, op: Binary, a: Value, bits: u128) -> Value {
        let b = self.builder.constant(self.builder.kernel.type_of(a), bits);
        self.binary(op, a, b)
    }

    /// A comparison with a constant.
    pub fn test(&mut self, op: Compare, a: Value, bits: u128) -> Value {
        let b = self.builder.constant(self.builder.kernel.type_of(a), bits);
        self.compare(op, a, b)
    }

    pub fn report(&mut self, words: &[Value]) -> Report {
        self.sites += 1;
        Report { site: Site::from_u32(self.sites - 1), words: words.into() }
    }

    fn checked_offset(&mut self, slice: Slice, index: Value) -> Value {
        let length = self.length(slice);
        let (is_inside, report) = (self.compare(Compare::UnsignedLess, index, length), self.report(&[index, length]));
        self.assert(is_inside, report);
        self.with(Binary::Mul, index, slice.element.size().into())
    }

    pub fn read(&mut self, slice: Slice, index: Value) -> Value {
        let offset = self.checked_offset(slice, index);
        self.load(slice.memory, offset, slice.element)
    }

    pub fn write(&mut self, slice: Slice, index: Value, value: Value) {
        let offset = self.checked_offset(slice, index);
        self.store(slice.memory, offset, value);
    }

    fn fill(&mut self, fill: impl FnOnce(&mut Self) -> Exit) -> Region {
        let region = self.new_region();
        let outer = std::mem::replace(&mut self.region, region);
        let exit = fill(self);
        self.exit(exit);
        self.region = outer;
        region
    }

    fn close(&mut self, op: Op, types: &[Scalar]) -> Values {
        let results: Values = types.iter().map(|&ty| self.new_value(ty)).collect();
        self.push(op, results.clone());
        results
    }

    /// An `If`, whose arms `arm` builds for `true` and then for `false`.
    pub fn branch(
        &mut self,
        condition: Value,
        types: &[Scalar],
        mut arm: impl FnMut(&mut Self, Label, bool) -> Exit,
    ) -> Values {
        let label = self.new_label();
        let [then, otherwise] = [true, false].map(|truth| self.fill(|this| arm(this, label, truth)));
        self.close(Op::If { label, condition, then, otherwise }, types)
    }

    /// An `If` with no `else`.
    pub fn when(&mut self, condition: Value, mut then: impl FnMut(&mut Self, Label) -> Exit) {
        self.branch(
            condition,
            &[],
            |this, label, truth| if truth { then(this, label) } else { break_with(label, &[]) },
        );
    }

    pub fn block(&mut self, types: &[Scalar], body: impl FnOnce(&mut Self, Label) -> Exit) -> Values {
        let label = self.new_label();
        let body = self.fill(|this| body(this, label));
        self.close(Op::Block { label, body }, types)
    }

    pub fn repeat(
        &mut self,
        initial: &[Value],
        types: &[Scalar],
        body: impl FnOnce(&mut Self, Label, &[Value]) -> Exit,
    ) -> Values {
        let label = self.new_label();
        let parameters: Values =
            initial.iter().map(|&value| self.builder.new_value(self.builder.kernel.type_of(value))).collect();
        let body = self.fill(|this| body(this, label, &parameters));
        self.kernel.regions[body].parameters = parameters;
        self.close(Op::Loop { label, initial: initial.into(), body }, types)
    }
}
