//! Checks what every pass may assume of a kernel:
//!
//! - The range has 1 to 3 dimensions, and each one named exists.
//! - Each region has one owner, each label one construct, and each value that is not a constant one definition.
//! - A value is used only after its definition, in the same region or one inside it.
//! - Only a loop's body has parameters. They have the types of its initial values.
//! - `Break` aims at an enclosing construct and carries its results' types. `Continue` aims at an enclosing loop and
//!   carries its parameters' types.
//! - Operands and results have the types that their operation's docs give. A value has a power of two of lanes, at
//!   most [`Type::MAX_LANES`].
//! - No `Bool` is loaded or stored, nothing read-only is stored to, and a private array is accessed as its element.
//! - Only a kernel with groups has local memory, ids within groups and collectives. Its group is not empty.
//! - An atomic access is to shared memory, and it and a fence have an ordering that Rust allows for them.
//! - A report's words are `I64`, and a panic's fit the record.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{
    Access, Atomic, AtomicOp, Exit, Group, Instruction, Kernel, Label, Memory, Op, Ordering, Region, Report, Scalar,
    Scope, Space, Type, Value,
};
use crate::MAX_PANIC_WORDS;

/// A kernel breaks a rule of the IR, which is a bug in whatever built it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("invalid IR: {0}")]
pub struct VerifyError(String);

type Checked = Result<(), &'static str>;

fn require(holds: bool, rule: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(rule) }
}

impl Kernel {
    /// Checks the kernel's structure, scopes and types.
    pub fn verify(&self) -> Result<(), VerifyError> {
        let (regions, labels, defined, visible, enclosing) = Default::default();
        let mut verifier = Verifier { kernel: self, regions, labels, defined, visible, enclosing };
        require((1..=3).contains(&self.dimensions), "a range has 1 to 3 dimensions")
            .and_then(|()| self.group.map_or(Ok(()), |group| verifier.group(group)))
            .map_err(|rule| VerifyError(rule.into()))?;
        verifier.region(self.body, &[])
    }
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    regions: EntitySet<Region>,
    labels: EntitySet<Label>,
    defined: EntitySet<Value>,
    visible: SecondaryMap<Value, bool>,
    enclosing: SecondaryMap<Label, Option<&'a Instruction>>,
}

impl<'a> Verifier<'a> {
    fn group(&self, Group { size, sub_group_size }: Group) -> Checked {
        let items = size.into_iter().try_fold(1, u32::checked_mul);
        let unused = &size[..usize::from(3 - self.kernel.dimensions)];
        require(items > Some(0) && unused.iter().all(|&size| size == 1), "a group has the range's dimensions")?;
        require(sub_group_size.is_power_of_two() && sub_group_size <= 64, "a sub-group is a small power of two")
    }

    fn region(&mut self, region: Region, initial: &[Value]) -> Result<(), VerifyError> {
        let data = &self.kernel.regions[region];
        require(self.regions.insert(region), "a region has one owner")
            .and(require(self.same_types(&data.parameters, initial), "parameters match the initial values"))
            .and_then(|()| self.define(&data.parameters))
            .map_err(|rule| VerifyError(format!("{rule}: {region}")))?;
        for instruction in &data.instructions {
            self.instruction(instruction)?;
        }
        self.exit(&data.exit).map_err(|rule| self.blame(rule, &data.exit, data.exit.operands()))?;
        for &value in data.instructions.iter().flat_map(|it| &it.results).chain(&data.parameters) {
            self.visible[value] = false;
        }
        Ok(())
    }

    fn blame(&self, rule: &str, culprit: &dyn std::fmt::Debug, values: &[Value]) -> VerifyError {
        let types: Vec<_> = values.iter().map(|&value| format!("{value}: {}", self.kernel.type_of(value))).collect();
        VerifyError(format!("{rule}: {culprit:?} with {}", types.join(", ")))
    }

    fn instruction(&mut self, instruction: &'a Instruction) -> Result<(), VerifyError> {
        let Instruction { op, results } = instruction;
        let blame = |this: &Self, rule| this.blame(rule, op, &[&op.operands()[..], results].concat());
        self.uses(&op.operands()).and_then(|()| self.types(op, results)).map_err(|rule| blame(self, rule))?;
        if let Some(label) = op.label() {
            require(self.labels.insert(label), "a label has one construct").map_err(|rule| blame(self, rule))?;
            self.enclosing[label] = Some(instruction);
            let initial = if let Op::Loop { initial, .. } = op { &initial[..] } else { &[] };
            op.regions().into_iter().try_for_each(|region| self.region(region, initial))?;
            self.enclosing[label] = None;
        }
        self.define(results).map_err(|rule| blame(self, rule))
    }

    fn define(&mut self, values: &[Value]) -> Checked {
        values.iter().try_for_each(|&value| {
            self.visible[value] = true;
            let lanes = self.kernel.type_of(value).lanes;
            require(
                lanes.is_power_of_two() && lanes <= Type::MAX_LANES,
                "the number of lanes is a small power of two",
            )?;
            require(self.kernel.constant(value).is_none() && self.defined.insert(value), "a value has one definition")
        })
    }

    fn uses(&self, values: &[Value]) -> Checked {
        let in_scope = |&value: &Value| self.visible[value] || self.kernel.constant(value).is_some();
        require(values.iter().all(in_scope), "a value is used in its scope")
    }

    fn same_types(&self, a: &[Value], b: &[Value]) -> bool {
        a.iter().map(|&a| self.kernel.type_of(a)).eq(b.iter().map(|&b| self.kernel.type_of(b)))
    }

    fn exit(&self, exit: &Exit) -> Checked {
        self.uses(exit.operands())?;
        match exit {
            Exit::Break(label, values) => {
                let construct = self.enclosing[*label].ok_or("a break aims at an enclosing construct")?;
                require(self.same_types(values, &construct.results), "a break carries the results' types")
            }
            Exit::Continue(label, values) => match self.enclosing[*label].map(|it| &it.op) {
                Some(Op::Loop { initial, .. }) => {
                    require(self.same_types(values, initial), "a continue carries the parameters' types")
                }
                _ => Err("a continue aims at an enclosing loop"),
            },
            Exit::Panic(report) => self.panic(report),
            Exit::Return | Exit::Unreachable => Ok(()),
        }
    }

    fn panic(&self, report: &Report) -> Checked {
        // A thread program puts the item in front.
        require(report.words.len() <= MAX_PANIC_WORDS + 3, "a panic's words fit the record")?;
        self.report(report)
    }

    fn report(&self, report: &Report) -> Checked {
        require(report.words.iter().all(|&word| self.is(word, Scalar::I64)), "a report's words are i64")
    }

    fn is(&self, value: Value, ty: impl Into<Type>) -> bool {
        self.kernel.type_of(value) == ty.into()
    }

    fn types(&self, op: &Op, results: &[Value]) -> Checked {
        if op.is_volatile_assembly() {
            require(results.len() <= 1, "an operation has its number of results")?;
        } else if op.label().is_none() {
            let has_result =
                !op.has_effect() || *op == Op::HasFailed || matches!(op, Op::Atomic(it) if it.op != AtomicOp::Store);
            require(results.len() == usize::from(has_result), "an operation has its number of results")?;
        }
        let needs_group = op.collective_scope().is_some()
            || matches!(op, Op::LocalId(_) | Op::LocalIndex | Op::GroupId(_))
            || op.memory().is_some_and(|memory| self.kernel.memories[memory].space.is_local());
        require(!needs_group || self.kernel.group.is_some(), "only a kernel with groups uses them")?;
        let ty = |value| self.kernel.type_of(value);
        let result = results.first().map_or(Scalar::Bool.into(), |&result| ty(result));
        let all_like_result = |values: &[Value]| values.iter().all(|&value| ty(value) == result);
        let mask = Type { scalar: Scalar::Bool, ..result };
        let is_mask = |value| ty(value).scalar == Scalar::Bool && ty(value).lanes > 1;
        let well_typed = match *op {
            Op::GlobalId(dimension)
            | Op::LocalId(dimension)
            | Op::GroupId(dimension)
            | Op::Range(dimension)
            | Op::Launch(_, dimension) => dimension < self.kernel.dimensions && result == Scalar::I64.into(),
            Op::LocalIndex => result == Scalar::I64.into(),
            Op::Barrier(scope) => scope <= Scope::Group,
            Op::Count(a) => self.is(a, Scalar::Bool) && result == Scalar::I32.into(),
            Op::Ballot(a) => self.is(a, Scalar::Bool) && result == Scalar::I64.into(),
            Op::Shuffle { value, lane } => {
                self.is(value, result) && self.is(lane, Scalar::I32) && matches!(result.scalar.bits(), 32 | 64)
            }
            Op::Atomic(ref atomic) => return self.atomic(atomic, results),
            Op::Fence(ordering, _) => return require(ordering != Ordering::Relaxed, "a fence orders something"),
            Op::At(_) => true,
            Op::Assembly(ref assembly) => (assembly.operands.iter().chain(results))
                .all(|&value| matches!(ty(value).scalar.bits(), 16 | 32 | 64) && ty(value).lanes == result.lanes),
            Op::HasFailed | Op::HasApproximations => result == Scalar::Bool.into(),
            Op::Unary(op, a) => ty(a) == result && op.takes(result.scalar),
            Op::Binary(op, a, b) => all_like_result(&[a, b]) && op.takes(result.scalar),
            Op::Compare(op, a, b) => {
                ty(a) == ty(b) && op.takes(ty(a).scalar) && result == Type { scalar: Scalar::Bool, ..ty(a) }
            }
            Op::Cast(op, a) => ty(a).lanes == result.lanes && op.takes(ty(a).scalar, result.scalar),
            Op::MulAdd(a, b, c) => all_like_result(&[a, b, c]) && result.scalar.is_float(),
            Op::Select(condition, a, b) => ty(condition) == mask && all_like_result(&[a, b]),
            Op::Load { memory, offset } => {
                self.is(offset, Scalar::I64) && result.lanes == 1 && self.holds(memory, result)
            }
            Op::Prefetch { memory, offset } => {
                self.is(offset, Scalar::I64) && matches!(self.kernel.memories[memory].space, Space::Buffer { .. })
            }
            Op::Store { memory, offset, value } => {
                self.writable(memory)?;
                self.is(offset, Scalar::I64) && ty(value).lanes == 1 && self.holds(memory, ty(value))
            }
            Op::Assert { condition, ref report } => self.panic(report).map(|()| self.is(condition, Scalar::Bool))?,
            Op::Print(ref report) => return self.report(report),
            Op::If { condition, .. } => self.is(condition, Scalar::Bool),
            Op::Block { .. } | Op::Loop { .. } => true,
            Op::Address(memory) => {
                result == Scalar::I64.into() && matches!(self.kernel.memories[memory].space, Space::Buffer { .. })
            }
            Op::Splat(a) => self.is(a, result.scalar) && result.lanes > 1,
            Op::Join(ref values) => {
                values.len() == result.lanes.into() && values.iter().all(|&value| self.is(value, result.scalar))
            }
            Op::LaneIds => result.scalar.is_integer() && result.lanes > 1,
            Op::Extract { vector, lane } => {
                ty(vector).lanes > 1 && result == ty(vector).scalar.into() && self.is(lane, Scalar::I64)
            }
            Op::Any(mask) => is_mask(mask) && result == Scalar::Bool.into(),
            Op::FirstLane(mask) | Op::MaskBits(mask) => is_mask(mask) && result == Scalar::I64.into(),
            Op::Permute { vector, lanes } => {
                ty(vector) == result && ty(lanes) == Type { scalar: Scalar::I32, ..result } && result.lanes > 1
            }
            Op::LoadLanes(access) => self.reaches(access, result),
            Op::StoreLanes { access, value, streaming } => {
                self.writable(access.memory)?;
                self.reaches(access, ty(value)) && (!streaming || self.kernel.constant(access.mask) == Some(1))
            }
        };
        require(well_typed, "an operation has its types")
    }

    fn atomic(&self, &Atomic { op, memory, ref operands, ordering, .. }: &Atomic, results: &[Value]) -> Checked {
        require(self.kernel.memories[memory].space.is_shared(), "an atomic access is to shared memory")?;
        let is_allowed = match op {
            AtomicOp::Load => !matches!(ordering, Ordering::Release | Ordering::AcqRel),
            AtomicOp::Store => !matches!(ordering, Ordering::Acquire | Ordering::AcqRel),
            _ => true,
        };
        require(is_allowed, "an atomic access has an ordering that Rust allows")?;
        require(operands.len() == 1 + op.arity(), "an atomic access has its number of operands")?;
        let values = [&operands[1..], results].concat();
        let ty = self.kernel.type_of(values[0]).scalar;
        let is_word = matches!(ty.bits(), 32 | 64) && ty.is_float() == (op == AtomicOp::FloatAdd);
        let agree = self.is(operands[0], Scalar::I64) && values.iter().all(|&value| self.is(value, ty));
        require(is_word && agree, "an operation has its types")
    }

    fn writable(&self, memory: Memory) -> Checked {
        require(!self.kernel.memories[memory].space.is_read_only(), "only writable memory is stored to")
    }

    fn holds(&self, memory: Memory, ty: Type) -> bool {
        match self.kernel.memories[memory].space {
            Space::Private { element, .. } if element != ty.scalar => false,
            _ => ty.scalar != Scalar::Bool,
        }
    }

    fn reaches(&self, access: Access, ty: Type) -> bool {
        (self.is(access.offset, Scalar::I64) || self.is(access.offset, Type { scalar: Scalar::I64, ..ty }))
            && self.is(access.mask, Type { scalar: Scalar::Bool, ..ty })
            && (access.stride == 1 || access.stride != 0 && self.kernel.constant(access.mask) == Some(1))
            && access.align.is_power_of_two()
            && ty.lanes > 1
            && self.holds(access.memory, ty)
    }
}
