//! Ways to walk a kernel, so that a pass need not list every operation.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

use super::{
    Access, Binary, Exit, Instruction, Kernel, Label, Memory, MemoryData, Op, Region, Scope, Space, Value, Values,
};

/// Calls `$visit` on a reference to each operand, shared or mutable as `$op` is.
macro_rules! each_operand {
    ($op:expr, $visit:ident, $iter:ident) => {
        match $op {
            Op::GlobalId(_) | Op::HasApproximations | Op::Block { .. } => {}
            Op::LocalId(_) | Op::LocalIndex | Op::GroupId(_) | Op::Range(_) => {}
            Op::Barrier(_) | Op::Fence(..) | Op::HasFailed | Op::At(_) => {}
            Op::Launch(..) | Op::Address(_) | Op::LaneIds => {}
            Op::Count(a) | Op::Ballot(a) | Op::MaskBits(a) => $visit(a),
            Op::Atomic(atomic) => atomic.operands.$iter().for_each($visit),
            Op::Assembly(assembly) => assembly.operands.$iter().for_each($visit),
            Op::Unary(_, a) | Op::Cast(_, a) | Op::Splat(a) | Op::Any(a) | Op::FirstLane(a) => $visit(a),
            Op::Load { offset: a, .. } | Op::Prefetch { offset: a, .. } | Op::If { condition: a, .. } => $visit(a),
            Op::Binary(_, a, b)
            | Op::Compare(_, a, b)
            | Op::Store { offset: a, value: b, .. }
            | Op::Shuffle { value: a, lane: b }
            | Op::Permute { vector: a, lanes: b }
            | Op::Extract { vector: a, lane: b }
            | Op::LoadLanes(Access { offset: a, mask: b, .. }) => [a, b].into_iter().for_each($visit),
            Op::MulAdd(a, b, c)
            | Op::Select(a, b, c)
            | Op::StoreLanes { access: Access { offset: a, mask: b, .. }, value: c, .. } => {
                [a, b, c].into_iter().for_each($visit)
            }
            Op::Assert { condition, report } => std::iter::once(condition).chain(report.words.$iter()).for_each($visit),
            Op::Print(report) => report.words.$iter().for_each($visit),
            Op::Loop { initial: values, .. } | Op::Join(values) => values.$iter().for_each($visit),
        }
    };
}

impl Op {
    /// The values that it reads itself, leaving out those of its regions.
    pub fn operands(&self) -> Values {
        let mut operands = Values::new();
        let mut visit = |value: &Value| operands.push(*value);
        each_operand!(self, visit, iter);
        operands
    }

    /// A copy with each operand replaced.
    pub fn map_operands(&self, mut replace: impl FnMut(Value) -> Value) -> Self {
        let mut op = self.clone();
        let mut visit = |value: &mut Value| *value = replace(*value);
        each_operand!(&mut op, visit, iter_mut);
        op
    }

    /// The regions that it owns.
    pub fn regions(&self) -> SmallVec<[Region; 2]> {
        match *self {
            Self::If { then, otherwise, .. } => smallvec![then, otherwise],
            Self::Block { body, .. } | Self::Loop { body, .. } => smallvec![body],
            _ => smallvec![],
        }
    }

    /// A construct with another label, and with each region replaced.
    pub fn rebuild(self, label: Label, mut replace: impl FnMut(Region) -> Region) -> Self {
        match self {
            Self::If { condition, then, otherwise, .. } => {
                Self::If { label, condition, then: replace(then), otherwise: replace(otherwise) }
            }
            Self::Block { body, .. } => Self::Block { label, body: replace(body) },
            Self::Loop { initial, body, .. } => Self::Loop { label, initial, body: replace(body) },
            op => op,
        }
    }

    /// The label of an `If`, `Block` or `Loop`.
    pub fn label(&self) -> Option<Label> {
        match *self {
            Self::If { label, .. } | Self::Block { label, .. } | Self::Loop { label, .. } => Some(label),
            _ => None,
        }
    }

    /// The memory that it names.
    pub fn memory(&self) -> Option<Memory> {
        match *self {
            Self::Load { memory, .. } | Self::Store { memory, .. } | Self::Address(memory) => Some(memory),
            Self::Prefetch { memory, .. } => Some(memory),
            Self::LoadLanes(access) | Self::StoreLanes { access, .. } => Some(access.memory),
            Self::Atomic(ref atomic) => Some(atomic.memory),
            _ => None,
        }
    }

    /// Whether it must run even if its results are unused. For a construct, that depends on its regions instead.
    pub fn has_effect(&self) -> bool {
        matches!(self, Self::Store { .. } | Self::StoreLanes { .. } | Self::Assert { .. } | Self::Print(_))
            || matches!(self, Self::Barrier(_) | Self::Atomic(_) | Self::Fence(..) | Self::HasFailed | Self::At(_))
            || matches!(self, Self::Prefetch { .. })
            || self.is_volatile_assembly()
    }

    /// Whether it is a vendor's instructions that may do anything but touch the kernel's memories.
    pub fn is_volatile_assembly(&self) -> bool {
        matches!(self, Self::Assembly(assembly) if assembly.is_volatile)
    }

    /// For a collective, the items that run it together.
    pub fn collective_scope(&self) -> Option<Scope> {
        match *self {
            Self::Barrier(scope) => Some(scope),
            Self::Count(_) => Some(Scope::Group),
            Self::Ballot(_) | Self::Shuffle { .. } => Some(Scope::SubGroup),
            _ => None,
        }
    }

    /// Whether it depends on what other items do meanwhile, so that its place in the code matters.
    pub fn observes_others(&self) -> bool {
        self.collective_scope().is_some()
            || matches!(self, Self::Atomic(_) | Self::HasFailed)
            || self.is_volatile_assembly()
    }
}

impl Exit {
    /// The same, with its label replaced if it has one.
    pub fn map_label(mut self, replace: impl FnOnce(Label) -> Label) -> Self {
        if let Self::Break(label, _) | Self::Continue(label, _) = &mut self {
            *label = replace(*label);
        }
        self
    }

    /// The values that it reads.
    pub fn operands(&self) -> &[Value] {
        match self {
            Self::Break(_, values) | Self::Continue(_, values) => values,
            Self::Panic(report) => &report.words,
            Self::Return | Self::Unreachable => &[],
        }
    }

    /// A copy with each operand replaced.
    pub fn map_operands(&self, mut replace: impl FnMut(Value) -> Value) -> Self {
        let mut exit = self.clone();
        let values = match &mut exit {
            Self::Break(_, values) | Self::Continue(_, values) => values,
            Self::Panic(report) => &mut report.words,
            Self::Return | Self::Unreachable => return exit,
        };
        values.iter_mut().for_each(|value| *value = replace(*value));
        exit
    }
}

impl Space {
    /// Whether its contents stay the same throughout a launch.
    pub fn is_read_only(&self) -> bool {
        matches!(self, Self::Arguments | Self::Buffer { writable: false, .. } | Self::Constant(_))
    }

    /// Whether it belongs to one group.
    pub fn is_local(&self) -> bool {
        matches!(self, Self::Local { .. } | Self::SizedLocal { .. })
    }

    /// Whether one item can see what another writes to it.
    pub fn is_shared(&self) -> bool {
        self.is_local() || matches!(self, Self::Buffer { writable: true, .. })
    }
}

impl Kernel {
    /// The body and every region inside it, outer ones first.
    pub fn reachable_regions(&self) -> impl Iterator<Item = Region> {
        self.regions_from(self.body)
    }

    /// A region and every one inside it, outer ones first.
    pub fn regions_from(&self, outermost: Region) -> impl Iterator<Item = Region> {
        let mut pending = vec![outermost];
        std::iter::from_fn(move || {
            let region = pending.pop()?;
            pending.extend(self.regions[region].instructions.iter().flat_map(|it| it.op.regions()).rev());
            Some(region)
        })
    }

    /// Every instruction in the body, at any depth.
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.instructions_in(self.body)
    }

    /// Every instruction in a region, at any depth.
    pub fn instructions_in(&self, region: Region) -> impl Iterator<Item = &Instruction> {
        self.regions_from(region).flat_map(|region| &self.regions[region].instructions)
    }

    /// The operation that defines each result.
    pub fn definitions(&self) -> SecondaryMap<Value, Option<&Op>> {
        let mut definitions = SecondaryMap::new();
        for Instruction { op, results } in self.instructions() {
            results.iter().for_each(|&result| definitions[result] = Some(op));
        }
        definitions
    }

    /// What each loop's `Continue`s carry.
    pub fn continuations(&self) -> SecondaryMap<Label, Vec<&[Value]>> {
        let mut carried = SecondaryMap::<_, Vec<&[Value]>>::new();
        for region in self.reachable_regions() {
            if let Exit::Continue(label, values) = &self.regions[region].exit {
                carried[*label].push(values);
            }
        }
        carried
    }

    /// Whether an operation always goes on, and gives the same results at any later point.
    pub fn only_computes(&self, op: &Op) -> bool {
        let is_plain = |op: &Op| {
            let is_steady = op.memory().is_none_or(|memory| self.memories[memory].space.is_read_only());
            is_steady && !op.has_effect() && !op.observes_others() && !matches!(op, Op::Loop { .. })
        };
        let inner = || op.regions().into_iter().flat_map(|region| self.instructions_in(region));
        if !is_plain(op) || !inner().all(|it| is_plain(&it.op)) {
            return false;
        }
        let labels: Vec<_> = inner().filter_map(|it| it.op.label()).chain(op.label()).collect();
        let mut regions = op.regions().into_iter().flat_map(|region| self.regions_from(region));
        regions.all(|region| matches!(self.regions[region].exit, Exit::Break(label, _) if labels.contains(&label)))
    }

    /// The memories that the code names.
    pub fn used_memories(&self) -> BTreeSet<Memory> {
        self.instructions().filter_map(|it| it.op.memory()).collect()
    }

    /// The offset of each [`Space::Local`] that the code uses, and the bytes that they take in all: a multiple of 16.
    pub fn local_layout(&self) -> (Vec<(Memory, u64)>, u64) {
        let mut end = 0_u64;
        let place = |memory| {
            let MemoryData { space: Space::Local { size }, align, .. } = self.memories[memory] else { return None };
            let start = end.next_multiple_of(align.max(16).into());
            end = start + u64::from(size);
            Some((memory, start))
        };
        (self.used_memories().into_iter().filter_map(place).collect(), end.next_multiple_of(16))
    }

    /// The bytes of private arrays that the code uses.
    pub fn private_size(&self) -> u64 {
        let size = |memory| match self.memories[memory].space {
            Space::Private { element, count } => u64::from(element.size()) * u64::from(count),
            _ => 0,
        };
        self.used_memories().into_iter().map(size).sum()
    }

    /// If `op` is an `If` with an empty arm that just goes on, the outcome that takes the other arm, and that arm.
    pub fn guarded_arm(&self, op: &Op) -> Option<(bool, Region)> {
        let &Op::If { label, then, otherwise, .. } = op else { return None };
        let goes_on = |arm: Region| {
            self.regions[arm].instructions.is_empty() && self.regions[arm].exit == Exit::Break(label, Values::new())
        };
        if goes_on(otherwise) { Some((true, then)) } else { goes_on(then).then_some((false, otherwise)) }
    }

    /// Whether an operation only computes a value, and may run where the source would not have run it.
    pub fn is_speculable(&self, op: &Op) -> bool {
        match *op {
            Op::Binary(Binary::UnsignedDiv | Binary::UnsignedRem, _, divisor) => {
                self.constant(divisor).is_some_and(|bits| bits != 0)
            }
            Op::Binary(Binary::SignedDiv | Binary::SignedRem, _, divisor) => {
                self.constant(divisor).is_some_and(|bits| bits != 0 && bits != self.type_of(divisor).scalar.mask())
            }
            Op::Load { memory, offset } => {
                self.memories[memory].space == Space::Arguments
                    && self.constant(offset).is_some_and(|at| at < self.arguments_size.into())
            }
            Op::LoadLanes(_) => false,
            _ => !op.has_effect() && !op.observes_others() && op.label().is_none(),
        }
    }
}
