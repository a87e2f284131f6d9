//! Finds how each value differs between neighbouring items, and where their control flow parts.
//!
//! An exit joins its target and every construct that it crosses into one *group*. A group with an `If` on a varying
//! condition is *masked*: some lanes take an exit while others go on, so none of its exits can be a jump. All lanes
//! meet again at the end of the group's outermost construct, its *root*.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::ir::{
    AtomicOp, Binary, Cast, Exit, Group, Instruction, Kernel, Label, Memory, Op, Region, Scalar, Space, Value,
};

/// After this many rounds every loop parameter is taken to vary, which bounds the time.
const OPTIMISTIC_ROUNDS: usize = 24;
/// How far to look into the definitions of an index.
const MAX_DEPTH: u32 = 8;

/// A constant divisor of at least this leaves most vectors in one row.
const MIN_ROW: u128 = 32;

/// How a value differs between the active lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// Each lane exceeds the one before by this stride, wrapping. The value is kept as the scalar of lane 0.
    Linear(i64),
    /// It has this stride except around a clamp or a wrap, which is worth a test before a gather.
    Mostly(i64),
    Varying,
}

impl Shape {
    pub(super) const UNIFORM: Self = Self::Linear(0);

    fn stride(self) -> Option<i64> {
        match self {
            Self::Linear(stride) | Self::Mostly(stride) => Some(stride),
            Self::Varying => None,
        }
    }

    pub(super) fn is_vector(self) -> bool {
        !matches!(self, Self::Linear(_))
    }

    fn weakened(self) -> Self {
        self.stride().map_or(Self::Varying, Self::Mostly)
    }

    fn join(self, other: Self) -> Self {
        match () {
            () if self == other => self,
            () if self.stride() == other.stride() => self.weakened(),
            () => Self::Varying,
        }
    }

    fn combine(self, other: Self, ty: Scalar, stride: impl Fn(i64, i64) -> i64) -> Self {
        let (Some(a), Some(b), true) = (self.stride(), other.stride(), ty != Scalar::I128) else {
            return Self::Varying;
        };
        let shape = Self::Linear(ty.to_signed(stride(a, b) as u128) as i64);
        if self.is_vector() || other.is_vector() { shape.weakened() } else { shape }
    }
}

/// What the analysis compares.
#[derive(Clone, Copy)]
pub(super) enum Neighbours {
    /// Items along the last dimension, from any one on.
    Items,
    /// This many items of a group, from a multiple of as many on: along the local index, or else along a row.
    InGroup { lanes: u16, is_flat: bool },
    /// All items of a group, which run at different times and may see different memory.
    InTurn,
    /// The items of one GPU thread that differ in one of `[z, y, x]`: in their group, or else within it. No value counts as
    /// linear.
    InTile { axis: usize, is_of_groups: bool },
}

/// What the caller sees to.
#[derive(Default)]
pub(super) struct Given {
    /// The `If`s at which all items take one side.
    pub(super) agreed: EntitySet<Label>,
    /// In a tile, the memories of which each neighbour has its own.
    pub(super) own_memories: EntitySet<Memory>,
}

/// Where an exit goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Target {
    Break(Label),
    Continue(Label),
}

impl Target {
    pub(super) fn of(exit: &Exit) -> Option<Self> {
        match *exit {
            Exit::Break(label, _) => Some(Self::Break(label)),
            Exit::Continue(label, _) => Some(Self::Continue(label)),
            _ => None,
        }
    }

    fn label(self) -> Label {
        let (Self::Break(label) | Self::Continue(label)) = self;
        label
    }
}

/// The exits to one target.
#[derive(Clone, Default)]
pub(super) struct Edges<'a> {
    /// The results or parameters that they define.
    pub(super) receivers: &'a [Value],
    /// What each carries.
    pub(super) carried: Vec<&'a [Value]>,
    loop_depth: u32,
}

#[derive(Clone, Default)]
struct Construct<'a> {
    breaks: Edges<'a>,
    continues: Edges<'a>,
    /// The construct around it, if an exit crosses it.
    joined_to: Option<Label>,
    root: Option<Label>,
    /// For a loop, the targets outside it of the exits inside it.
    escapes: Vec<Target>,
}

/// The result of the analysis.
pub(super) struct Shapes<'a> {
    kernel: &'a Kernel,
    neighbours: Neighbours,
    shapes: SecondaryMap<Value, Option<Shape>>,
    definitions: SecondaryMap<Value, Option<&'a Op>>,
    loop_depths: SecondaryMap<Value, u32>,
    constructs: SecondaryMap<Label, Construct<'a>>,
    masked_roots: EntitySet<Label>,
    given: Given,
}

impl<'a> Shapes<'a> {
    /// The shapes when one item runs at a time: all is uniform.
    pub(super) fn of_one_item(kernel: &'a Kernel) -> Self {
        let (shapes, definitions, loop_depths, constructs, masked_roots, given) = Default::default();
        let mut this = Self {
            kernel,
            neighbours: Neighbours::Items,
            shapes,
            definitions,
            loop_depths,
            constructs,
            masked_roots,
            given,
        };
        this.survey(kernel.body, &mut Vec::new(), 0);
        this
    }

    /// Analyses a kernel whose only `Return` ends its body.
    pub(super) fn new(kernel: &'a Kernel, neighbours: Neighbours) -> Self {
        Self::given(kernel, neighbours, Given::default())
    }

    pub(super) fn given(kernel: &'a Kernel, neighbours: Neighbours, given: Given) -> Self {
        let mut this = Self { neighbours, given, ..Self::of_one_item(kernel) };
        for label in kernel.instructions().filter_map(|it| it.op.label()) {
            let root = this.constructs[label].joined_to.map_or(Some(label), |outer| this.constructs[outer].root);
            this.constructs[label].root = root;
        }
        for round in 0.. {
            if !this.propagate(kernel.body, round >= OPTIMISTIC_ROUNDS) {
                break;
            }
        }
        this
    }

    pub(super) fn of(&self, value: Value) -> Shape {
        self.shapes[value].unwrap_or(Shape::UNIFORM)
    }

    pub(super) fn definition(&self, value: Value) -> Option<&'a Op> {
        self.definitions[value]
    }

    pub(super) fn is_masked(&self, label: Label) -> bool {
        self.constructs[label].root.is_some_and(|root| self.masked_roots.contains(root))
    }

    pub(super) fn is_root(&self, label: Label) -> bool {
        self.constructs[label].joined_to.is_none()
    }

    pub(super) fn escapes(&self, label: Label) -> &[Target] {
        &self.constructs[label].escapes
    }

    pub(super) fn edges(&self, target: Target) -> &Edges<'a> {
        match target {
            Target::Break(label) => &self.constructs[label].breaks,
            Target::Continue(label) => &self.constructs[label].continues,
        }
    }

    /// Records definitions and edges. `enclosing` holds each construct around the region, and whether it is a loop.
    fn survey(&mut self, region: Region, enclosing: &mut Vec<(Label, bool)>, loop_depth: u32) {
        let region = &self.kernel.regions[region];
        region.parameters.iter().for_each(|&parameter| self.loop_depths[parameter] = loop_depth);
        for Instruction { op, results } in &region.instructions {
            for &result in results {
                (self.definitions[result], self.loop_depths[result]) = (Some(op), loop_depth);
            }
            let Some(label) = op.label() else { continue };
            let is_loop = matches!(op, Op::Loop { .. });
            let inner_depth = loop_depth + u32::from(is_loop);
            self.constructs[label].breaks = Edges { receivers: results, carried: Vec::new(), loop_depth };
            enclosing.push((label, is_loop));
            for inner in op.regions() {
                let receivers = &self.kernel.regions[inner].parameters;
                self.constructs[label].continues = Edges { receivers, carried: Vec::new(), loop_depth: inner_depth };
                self.survey(inner, enclosing, inner_depth);
            }
            enclosing.pop();
        }
        let Some(target) = Target::of(&region.exit) else { return };
        let construct = &mut self.constructs[target.label()];
        let edges = if matches!(target, Target::Break(_)) { &mut construct.breaks } else { &mut construct.continues };
        edges.carried.push(region.exit.operands());
        for pair in enclosing.windows(2).rev().take_while(|pair| pair[1].0 != target.label()) {
            let (crossed, is_loop) = (&mut self.constructs[pair[1].0], pair[1].1);
            crossed.joined_to = Some(pair[0].0);
            if is_loop && !crossed.escapes.contains(&target) {
                crossed.escapes.push(target);
            }
        }
    }

    /// Runs one round, and says whether another is needed.
    fn propagate(&mut self, region: Region, gives_up: bool) -> bool {
        let mut changed = false;
        for Instruction { op, results } in &self.kernel.regions[region].instructions {
            let Some(label) = op.label() else {
                if let [result] = results[..] {
                    self.shapes[result] = Some(self.transfer(op, self.kernel.type_of(result).scalar));
                }
                continue;
            };
            match *op {
                Op::If { condition, .. }
                    if self.of(condition) != Shape::UNIFORM && !self.given.agreed.contains(label) =>
                {
                    changed |=
                        self.masked_roots.insert(self.constructs[label].root.expect("each construct has a root"));
                }
                Op::Loop { ref initial, body, .. } => {
                    for (&parameter, &value) in self.kernel.regions[body].parameters.iter().zip(initial) {
                        self.lower(parameter, if gives_up { Shape::Varying } else { self.of(value) });
                    }
                }
                _ => {}
            }
            for inner in op.regions() {
                changed |= self.propagate(inner, gives_up);
            }
            changed |= self.merge(Target::Continue(label));
            self.merge(Target::Break(label));
        }
        changed
    }

    fn lower(&mut self, value: Value, shape: Shape) -> bool {
        let before = self.shapes[value];
        self.shapes[value] = Some(before.map_or(shape, |before| before.join(shape)));
        self.shapes[value] != before
    }

    fn merge(&mut self, target: Target) -> bool {
        let mut changed = false;
        for (index, &receiver) in self.edges(target).receivers.iter().enumerate() {
            let edges = self.edges(target);
            let mut values = edges.carried.iter().map(|values| values[index]);
            let Some(first) = values.next() else { continue };
            // Masked lanes may come by different edges, or from different rounds of an inner loop.
            let shape = if !self.is_masked(target.label()) {
                values.fold(self.of(first), |shape, value| shape.join(self.of(value)))
            } else if values.all(|value| value == first) && self.loop_depths[first] <= edges.loop_depth {
                self.of(first)
            } else {
                Shape::Varying
            };
            changed |= self.lower(receiver, shape);
        }
        changed
    }

    fn transfer(&self, op: &Op, ty: Scalar) -> Shape {
        let is_uniform = |value| self.of(value) == Shape::UNIFORM;
        if let Neighbours::InTurn = self.neighbours {
            let may_change = op.memory().is_some_and(|memory| !self.kernel.memories[memory].space.is_read_only());
            let varies = may_change || *op == Op::LocalIndex || !op.operands().into_iter().all(is_uniform);
            return if varies { Shape::Varying } else { Shape::UNIFORM };
        }
        if let Neighbours::InTile { axis, is_of_groups } = self.neighbours {
            let varies = match *op {
                Op::GlobalId(dimension) => self.kernel.axis(dimension) == axis,
                Op::LocalId(dimension) => self.kernel.axis(dimension) == axis && !is_of_groups,
                Op::GroupId(dimension) => self.kernel.axis(dimension) == axis && is_of_groups,
                Op::LocalIndex => !is_of_groups,
                Op::Atomic(_) => true,
                Op::Load { memory, .. } if self.given.own_memories.contains(memory) => true,
                _ => !op.operands().into_iter().all(is_uniform),
            };
            return if varies { Shape::Varying } else { Shape::UNIFORM };
        }
        match *op {
            Op::GlobalId(dimension) | Op::LocalId(dimension) => {
                Shape::Linear((dimension + 1 == self.kernel.dimensions).into())
            }
            Op::LocalIndex => Shape::Linear(1),
            // Where there are sub-groups, the lanes are one.
            Op::Count(_) | Op::Ballot(_) => Shape::UNIFORM,
            Op::Shuffle { value, lane } if is_uniform(value) || is_uniform(lane) => Shape::UNIFORM,
            Op::Atomic(ref atomic) if atomic.op != AtomicOp::Load => Shape::Varying,
            Op::Load { memory, .. } if matches!(self.kernel.memories[memory].space, Space::Private { .. }) => {
                Shape::Varying
            }
            _ if op.operands().into_iter().all(is_uniform) => Shape::UNIFORM,
            _ if let Some(shape) = self.transfer_aligned(op) => shape,
            Op::Binary(op, a, b) => self.transfer_binary(op, ty, a, b),
            Op::Cast(Cast::Truncate, a) => self.of(a).combine(Shape::UNIFORM, ty, |a, _| a),
            Op::Cast(Cast::ZeroExtend | Cast::SignExtend, a) => self.of(a).weakened(),
            Op::Select(condition, a, b) if is_uniform(condition) => self.of(a).join(self.of(b)),
            Op::Select(_, a, b) if is_uniform(a) != is_uniform(b) => {
                self.of(if is_uniform(a) { b } else { a }).weakened()
            }
            Op::Select(_, a, b) if !is_uniform(a) => self.of(a).join(self.of(b)).weakened(),
            _ => Shape::Varying,
        }
    }

    /// The lanes of an aligned index cross no multiple of their number, so they share a quotient and do not wrap.
    fn transfer_aligned(&self, op: &Op) -> Option<Shape> {
        let Neighbours::InGroup { lanes, .. } = self.neighbours else { return None };
        let (index, lanes) = (*op.operands().first()?, u128::from(lanes));
        if self.of(index) != Shape::Linear(1) || self.trailing_zeros(index, 0) < lanes.ilog2() {
            return None;
        }
        let stride = match *op {
            Op::Cast(Cast::ZeroExtend | Cast::SignExtend, _) => 1,
            Op::Binary(op, _, b) => match (op, self.kernel.constant(b)?, self.kernel.type_of(b).scalar.bits()) {
                (Binary::UnsignedDiv, divisor, _) if divisor % lanes == 0 => 0,
                (Binary::UnsignedRem, divisor, _) if divisor % lanes == 0 => 1,
                (Binary::UnsignedShr, amount, bits) if amount as u32 % bits >= lanes.ilog2() => 0,
                (Binary::And, bits, _) if bits % lanes == 0 => 0,
                (Binary::And, bits, _) if bits % lanes == lanes - 1 => 1,
                (Binary::Xor | Binary::Or, bits, _) if bits % lanes == 0 => 1,
                _ => return None,
            },
            _ => return None,
        };
        Some(Shape::Linear(stride))
    }

    /// How many low bits of lane 0 are surely zero. Outside a group, `of_item` are so in its position.
    pub(super) fn trailing_zeros(&self, value: Value, of_item: u32) -> u32 {
        self.trailing_zeros_within(value, of_item, MAX_DEPTH)
    }

    fn trailing_zeros_within(&self, value: Value, of_item: u32, depth: u32) -> u32 {
        if let Some(bits) = self.kernel.constant(value) {
            return (bits as u64).trailing_zeros();
        }
        let of = |operand| self.trailing_zeros_within(operand, of_item, depth - 1);
        let is_last = |dimension| dimension + 1 == self.kernel.dimensions;
        let Some(op) = self.definition(value).filter(|_| depth > 0) else { return 0 };
        match (op, self.neighbours, self.kernel.group) {
            (&Op::LocalId(dimension), Neighbours::InGroup { lanes, .. }, _) if is_last(dimension) => lanes.ilog2(),
            (Op::LocalIndex, Neighbours::InGroup { lanes, is_flat }, Some(Group { size, .. })) => {
                if is_flat || size[0] * size[1] == 1 {
                    lanes.ilog2()
                } else {
                    lanes.ilog2().min(size[2].trailing_zeros())
                }
            }
            (&Op::GlobalId(dimension), Neighbours::InGroup { lanes, .. }, Some(group)) if is_last(dimension) => {
                lanes.ilog2().min(group.size[2].trailing_zeros())
            }
            (&Op::GlobalId(dimension), ..) if is_last(dimension) => of_item,
            (&Op::Binary(Binary::Add | Binary::Sub, a, b), ..) => of(a).min(of(b)),
            (&Op::Binary(Binary::Mul, a, b), ..) => of(a) + of(b),
            (&Op::Binary(Binary::Shl, a, b), ..) => {
                of(a) + self.kernel.constant(b).map_or(0, |amount| amount as u32 % self.kernel.type_of(a).scalar.bits())
            }
            (&Op::Cast(Cast::Truncate | Cast::ZeroExtend | Cast::SignExtend, a), ..) => of(a),
            _ => 0,
        }
    }

    fn transfer_binary(&self, op: Binary, ty: Scalar, a: Value, b: Value) -> Shape {
        use Binary::*;
        let (left, right) = (self.of(a), self.of(b));
        match (op, self.kernel.constant(b)) {
            (Add, _) => left.combine(right, ty, i64::wrapping_add),
            (Sub, _) => left.combine(right, ty, i64::wrapping_sub),
            (Mul, Some(factor)) => left.combine(right, ty, |stride, _| stride.wrapping_mul(factor as i64)),
            (Shl, Some(amount)) => left.combine(right, ty, |stride, _| stride << (amount as u32 % ty.bits())),
            // The row `i / width` of a flattened grid, and what is computed from it.
            (UnsignedDiv | SignedDiv, None | Some(MIN_ROW..))
                if left.stride() == Some(1) && right == Shape::UNIFORM =>
            {
                Shape::Mostly(0)
            }
            (Mul, None) if left.stride() == Some(0) && right.stride() == Some(0) => Shape::Mostly(0),
            (UnsignedRem | SignedRem | UnsignedSaturatingSub, _) if right == Shape::UNIFORM => left.weakened(),
            (SignedMin | UnsignedMin | SignedMax | UnsignedMax, _)
                if left == Shape::UNIFORM || right == Shape::UNIFORM =>
            {
                left.combine(right, ty, i64::wrapping_add).weakened()
            }
            _ => Shape::Varying,
        }
    }
}
