//! A kernel as a flat list of steps on registers, so that an item can stop anywhere and go on later.

use cranelift_entity::{PrimaryMap, SecondaryMap, packed_option::ReservedValue};
use falx_compiler::ir::{
    self, AtomicOp, Binary, Cast, Compare, Exit, Kernel, Label, Memory, Op, Ordering, Region, Scalar, Scope, Site,
    Space, Unary, Value,
};

/// A place among an item's registers.
pub type Register = u32;

/// The first register of a step is its result, if it has one.
pub enum Instruction {
    Move(Register, Register),
    /// Dimensions count in `[z, y, x]`.
    Position(Register, Position, u8),
    Unary(Register, Unary, Scalar, Register),
    Binary(Register, Binary, Scalar, Register, Register),
    Compare(Register, Compare, Scalar, Register, Register),
    Cast(Register, Cast, Scalar, Scalar, Register),
    MulAdd(Register, Scalar, [Register; 3]),
    Select(Register, [Register; 3]),
    Load(Register, Place),
    Store(Place, Register),
    Atomic(Box<Atomic>),
    Fence(Ordering, Scope),
    Collective(Collective, Site),
    Assert(Register, Box<Report>),
    Print(Box<Report>),
    Jump(u32),
    /// Jumps if the register is false.
    Unless(Register, u32),
    /// Jumps back to a loop's start.
    Repeat(u32),
    Return,
    Panic(Box<Report>),
    Unreachable,
}

#[derive(Clone, Copy)]
pub enum Position {
    Global,
    Local,
    LocalIndex,
    Group,
    Range,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub memory: Memory,
    pub offset: Register,
    pub ty: Scalar,
    pub site: Site,
}

pub struct Atomic {
    pub op: AtomicOp,
    pub place: Place,
    /// It ignores those that `op` does not take.
    pub operands: [Register; 2],
    pub result: Option<Register>,
    pub ordering: Ordering,
    pub scope: Scope,
}

#[derive(Clone, Copy)]
pub enum Collective {
    Barrier(Scope),
    Count { result: Register, vote: Register },
    Ballot { result: Register, vote: Register },
    Shuffle { result: Register, value: Register, lane: Register },
}

impl Collective {
    pub fn scope(self) -> Scope {
        match self {
            Self::Barrier(scope) => scope.min(Scope::Group),
            Self::Count { .. } => Scope::Group,
            Self::Ballot { .. } | Self::Shuffle { .. } => Scope::SubGroup,
        }
    }
}

pub struct Report {
    pub site: Site,
    pub words: Vec<Register>,
}

/// How the code uses a memory.
pub struct Usage {
    pub space: Space,
    /// The size of its smallest access, or `None` if there is none.
    pub grain: Option<u32>,
}

pub struct Code {
    pub instructions: Vec<Instruction>,
    /// What an item's registers start as. The constants come first, and are never written.
    pub registers: Vec<u128>,
    pub memories: PrimaryMap<Memory, Usage>,
    /// A kernel without groups has each item in a group of its own.
    pub group: ir::Group,
}

/// Flattens a verified kernel of one item. The error is an operation that only a thread program may have.
pub fn flatten(kernel: &Kernel) -> Result<Code, Op> {
    let usage = |memory: &ir::MemoryData| Usage { space: memory.space.clone(), grain: None };
    let mut flattener = Flattener {
        kernel,
        code: Code {
            instructions: Vec::new(),
            registers: Vec::new(),
            memories: kernel.memories.values().map(usage).collect(),
            group: kernel.group.unwrap_or(ir::Group { size: [1; 3], sub_group_size: 1 }),
        },
        registers: SecondaryMap::new(),
        used: 0,
        constructs: SecondaryMap::new(),
        site: Site::reserved_value(),
    };
    // A launch stops at its first failure, so no item ever sees one.
    let never_true = kernel.instructions().filter(|it| it.op == Op::HasFailed);
    let constants = (kernel.values.iter().filter_map(|(value, data)| Some((value, data.constant?))))
        .chain(never_true.map(|it| (it.results[0], 0)));
    for (value, bits) in constants {
        let register = flattener.define(value);
        flattener.code.registers[register as usize] = bits;
    }
    flattener.region(kernel.body)?;
    Ok(flattener.code)
}

#[derive(Clone, Default)]
struct Construct {
    results: Vec<Register>,
    parameters: Vec<Register>,
    start: u32,
    /// The jumps that wait for its end to be known.
    breaks: Vec<u32>,
}

struct Flattener<'a> {
    kernel: &'a Kernel,
    code: Code,
    registers: SecondaryMap<Value, Register>,
    /// Registers are a stack, from which a region's go when it ends.
    used: Register,
    constructs: SecondaryMap<Label, Construct>,
    site: Site,
}

impl Flattener<'_> {
    fn new_register(&mut self) -> Register {
        if self.used as usize == self.code.registers.len() {
            self.code.registers.push(0);
        }
        self.used += 1;
        self.used - 1
    }

    fn define(&mut self, value: Value) -> Register {
        self.registers[value] = self.new_register();
        self.registers[value]
    }

    fn all(&self, values: &[Value]) -> Vec<Register> {
        values.iter().map(|&value| self.registers[value]).collect()
    }

    fn here(&self) -> u32 {
        self.code.instructions.len() as u32
    }

    fn push(&mut self, instruction: Instruction) -> u32 {
        self.code.instructions.push(instruction);
        self.here() - 1
    }

    /// Aims an earlier jump at the next instruction.
    fn land(&mut self, jump: u32) {
        let here = self.here();
        if let Instruction::Jump(target) | Instruction::Unless(_, target) = &mut self.code.instructions[jump as usize] {
            *target = here;
        }
    }

    /// Assigns all at once, so a loop's parameters can trade places.
    fn assign(&mut self, targets: &[Register], values: &[Value]) {
        let mut sources = self.all(values);
        for (place, source) in sources.iter_mut().enumerate() {
            if targets[..place].contains(source) {
                let saved = self.new_register();
                self.push(Instruction::Move(saved, std::mem::replace(source, saved)));
            }
        }
        for (&target, source) in targets.iter().zip(sources).filter(|(target, source)| *target != source) {
            self.push(Instruction::Move(target, source));
        }
    }

    fn report(&self, report: &ir::Report) -> Box<Report> {
        Box::new(Report { site: report.site, words: self.all(&report.words) })
    }

    /// The place of an access that gives or takes `value`.
    fn place(&mut self, memory: Memory, offset: Value, value: Value) -> Place {
        let ty = self.kernel.type_of(value).scalar;
        let grain = &mut self.code.memories[memory].grain;
        *grain = Some(grain.map_or(ty.size(), |size| size.min(ty.size())));
        Place { memory, offset: self.registers[offset], ty, site: self.site }
    }

    fn region(&mut self, region: Region) -> Result<(), Op> {
        let (region, outer) = (&self.kernel.regions[region], (self.used, self.site));
        for instruction in &region.instructions {
            match instruction.op {
                Op::At(site) => self.site = site,
                Op::HasFailed | Op::Prefetch { .. } => {}
                _ => self.instruction(instruction)?,
            }
        }
        match &region.exit {
            Exit::Break(label, values) => {
                self.assign(&self.constructs[*label].results.clone(), values);
                let jump = self.push(Instruction::Jump(0));
                self.constructs[*label].breaks.push(jump);
            }
            Exit::Continue(label, values) => {
                self.assign(&self.constructs[*label].parameters.clone(), values);
                self.push(Instruction::Repeat(self.constructs[*label].start));
            }
            Exit::Return => _ = self.push(Instruction::Return),
            Exit::Panic(report) => _ = self.push(Instruction::Panic(self.report(report))),
            Exit::Unreachable => _ = self.push(Instruction::Unreachable),
        }
        (self.used, self.site) = outer;
        Ok(())
    }

    fn construct(&mut self, label: Label, op: &Op, results: Vec<Register>) -> Result<(), Op> {
        let used = self.used;
        self.constructs[label].results = results;
        match *op {
            Op::If { condition, then, otherwise, .. } => {
                let skip = self.push(Instruction::Unless(self.registers[condition], 0));
                self.region(then)?;
                self.land(skip);
                self.region(otherwise)?;
            }
            Op::Loop { ref initial, body, .. } => {
                let parameters: Vec<_> =
                    self.kernel.regions[body].parameters.iter().map(|&it| self.define(it)).collect();
                self.assign(&parameters, initial);
                (self.constructs[label].parameters, self.constructs[label].start) = (parameters, self.here());
                self.region(body)?;
            }
            _ => self.region(op.regions()[0])?,
        }
        let mut breaks = std::mem::take(&mut self.constructs[label]).breaks;
        // Whatever aims at a final break then aims at the end, which is where that leads.
        if breaks.pop_if(|last| *last + 1 == self.here()).is_some() {
            self.code.instructions.pop();
        }
        breaks.into_iter().for_each(|jump| self.land(jump));
        self.used = used;
        Ok(())
    }

    fn instruction(&mut self, ir::Instruction { op, results }: &ir::Instruction) -> Result<(), Op> {
        let defined: Vec<_> = results.iter().map(|&value| self.define(value)).collect();
        if let Some(label) = op.label() {
            return self.construct(label, op, defined);
        }
        let (kernel, result, site) = (self.kernel, defined.first().copied().unwrap_or_default(), self.site);
        let ty = |value| kernel.type_of(value).scalar;
        let position = |what, dimension| Instruction::Position(result, what, kernel.axis(dimension) as u8);
        let of = &self.registers;
        let instruction = match *op {
            Op::GlobalId(dimension) => position(Position::Global, dimension),
            Op::LocalId(dimension) => position(Position::Local, dimension),
            Op::LocalIndex => position(Position::LocalIndex, 0),
            Op::GroupId(dimension) => position(Position::Group, dimension),
            Op::Range(dimension) => position(Position::Range, dimension),
            Op::Unary(op, a) => Instruction::Unary(result, op, ty(a), of[a]),
            Op::Binary(op, a, b) => Instruction::Binary(result, op, ty(a), of[a], of[b]),
            Op::Compare(op, a, b) => Instruction::Compare(result, op, ty(a), of[a], of[b]),
            Op::Cast(op, a) => Instruction::Cast(result, op, ty(a), ty(results[0]), of[a]),
            Op::MulAdd(a, b, c) => Instruction::MulAdd(result, ty(a), [of[a], of[b], of[c]]),
            Op::Select(a, b, c) => Instruction::Select(result, [of[a], of[b], of[c]]),
            Op::Load { memory, offset } => Instruction::Load(result, self.place(memory, offset, results[0])),
            Op::Store { memory, offset, value } => {
                Instruction::Store(self.place(memory, offset, value), self.registers[value])
            }
            Op::Atomic(ir::Atomic { op, memory, ref operands, ordering, scope }) => {
                let place = self.place(memory, operands[0], results.first().map_or_else(|| operands[1], |&it| it));
                let (operands, result) =
                    ([1, 2].map(|at| operands.get(at).map_or(0, |&it| self.registers[it])), defined.first().copied());
                Instruction::Atomic(Box::new(Atomic { op, place, operands, result, ordering, scope }))
            }
            Op::Fence(ordering, scope) => Instruction::Fence(ordering, scope),
            Op::Barrier(scope) => Instruction::Collective(Collective::Barrier(scope), site),
            Op::Count(vote) => Instruction::Collective(Collective::Count { result, vote: of[vote] }, site),
            Op::Ballot(vote) => Instruction::Collective(Collective::Ballot { result, vote: of[vote] }, site),
            Op::Shuffle { value, lane } => {
                Instruction::Collective(Collective::Shuffle { result, value: of[value], lane: of[lane] }, site)
            }
            Op::Assert { condition, ref report } => Instruction::Assert(of[condition], self.report(report)),
            Op::Print(ref report) => Instruction::Print(self.report(report)),
            _ => return Err(op.clone()),
        };
        self.push(instruction);
        Ok(())
    }
}
