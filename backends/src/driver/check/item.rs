//! Runs one item until it must wait.

use falx_compiler::ir::{AtomicOp, Site, fold};

use super::{
    Failure,
    code::{Atomic, Code, Collective, Instruction, Place, Position, Register, Report},
    finding::{AccessKind, Finding, Step},
    launch::Launch,
    memory::{Home, Local, read, write},
    order::Clock,
    shadow::{Attempt, Shadow},
};

/// How many rounds of its loops an item runs before others get a turn.
const ROUNDS_IN_A_TURN: u32 = 1 << 14;

/// What it costs of those to get the same value from the same atomic again, which is how waiting looks.
const POLL_COST: u32 = ROUNDS_IN_A_TURN / 8;

#[derive(Clone, Copy)]
pub enum State {
    Ready,
    Waiting(Collective, Site),
    /// It read local memory that nothing has written, and has no value to go on with.
    Starved,
    Done,
}

/// Why an item leaves off in the middle of an access.
enum Halt {
    Starved,
    Failed(Failure),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

pub struct Item {
    pub state: State,
    pub clock: Clock,
    /// The index of its next instruction.
    pub next: usize,
    registers: Box<[u128]>,
    private: Box<[u8]>,
    rounds_left: u32,
    /// The offset and value of its last atomic read.
    last_poll: (u64, u128),
}

impl Item {
    pub fn new(code: &Code, private_size: usize) -> Self {
        Self {
            state: State::Done,
            clock: Clock::default(),
            next: 0,
            registers: code.registers.as_slice().into(),
            private: vec![0; private_size].into(),
            rounds_left: 0,
            last_poll: (0, 0),
        }
    }

    pub fn start(&mut self, clock: Clock) {
        (self.state, self.clock, self.next) = (State::Ready, clock, 0);
        (self.rounds_left, self.last_poll) = (ROUNDS_IN_A_TURN, (u64::MAX, 0));
    }

    #[inline(always)]
    pub fn get(&self, register: Register) -> u128 {
        self.registers[register as usize]
    }

    #[inline(always)]
    pub fn set(&mut self, register: Register, bits: u128) {
        self.registers[register as usize] = bits;
    }

    /// Runs until its state changes or its turn is over.
    pub fn run(&mut self, launch: &mut Launch, local: &mut Local) -> Result<(), Failure> {
        self.state = match self.execute(launch, local) {
            Ok(state) => state,
            Err(Halt::Starved) => State::Starved,
            Err(Halt::Failed(failure)) => return Err(failure),
        };
        Ok(())
    }

    fn execute(&mut self, launch: &mut Launch, local: &mut Local) -> Result<State, Halt> {
        let instructions = launch.code.instructions.as_slice();
        loop {
            self.next += 1;
            match instructions[self.next - 1] {
                Instruction::Move(result, a) => self.set(result, self.get(a)),
                Instruction::Position(result, what, dimension) => {
                    self.set(result, self.position(launch, what, dimension.into()).into());
                }
                Instruction::Unary(result, op, ty, a) => self.define(result, fold::unary(op, ty, self.get(a)))?,
                Instruction::Binary(result, op, ty, a, b) => {
                    self.define(result, fold::binary(op, ty, self.get(a), self.get(b)))?;
                }
                Instruction::Compare(result, op, ty, a, b) => {
                    self.set(result, fold::compare(op, ty, self.get(a), self.get(b)) as u128);
                }
                Instruction::Cast(result, op, from, to, a) => {
                    self.define(result, fold::cast(op, from, to, self.get(a)))?;
                }
                Instruction::MulAdd(result, ty, [a, b, c]) => {
                    self.set(result, fold::mul_add(ty, self.get(a), self.get(b), self.get(c)));
                }
                Instruction::Select(result, [condition, then, otherwise]) => {
                    self.set(result, self.get(if self.get(condition) != 0 { then } else { otherwise }));
                }
                Instruction::Load(result, place) => {
                    let bits = self.load(launch, local, place);
                    if launch.homes[place.memory].is_shared() {
                        self.observe(launch, local, place, AccessKind::Read, true, 0)?;
                    }
                    self.set(result, bits);
                }
                Instruction::Store(place, value) => {
                    if launch.homes[place.memory].is_shared() {
                        let flips = self.load(launch, local, place) ^ self.get(value);
                        self.observe(launch, local, place, AccessKind::Write, false, flips)?;
                    }
                    self.store(launch, local, place, self.get(value));
                }
                Instruction::Atomic(ref atomic) => self.atomic(launch, local, atomic)?,
                Instruction::Fence(ordering, scope) => launch.order.fence(&mut self.clock, ordering, scope),
                Instruction::Collective(collective, site) => return Ok(State::Waiting(collective, site)),
                Instruction::Assert(condition, _) if self.get(condition) != 0 => {}
                Instruction::Assert(_, ref report) | Instruction::Panic(ref report) => {
                    let item = launch.position(self.clock.item());
                    return Err(Failure::Panic { site: report.site, item, words: self.words(report) }.into());
                }
                Instruction::Print(ref report) => launch.print(report.site, &self.words(report)),
                Instruction::Unless(condition, _) if self.get(condition) != 0 => {}
                Instruction::Unless(_, target) | Instruction::Jump(target) => self.next = target as usize,
                Instruction::Repeat(target) => {
                    self.next = target as usize;
                    if self.rounds_left == 0 {
                        self.rounds_left = ROUNDS_IN_A_TURN;
                        return Ok(State::Ready);
                    }
                    self.rounds_left -= 1;
                }
                Instruction::Return => return Ok(State::Done),
                Instruction::Unreachable => return Err(Failure::Invalid("control reached `unreachable`").into()),
            }
        }
    }

    #[inline(always)]
    fn define(&mut self, result: Register, bits: Option<u128>) -> Result<(), Halt> {
        let Some(bits) = bits else { return Err(Failure::Invalid("an operation has no defined result").into()) };
        self.set(result, bits);
        Ok(())
    }

    fn words(&self, report: &Report) -> Vec<u64> {
        report.words.iter().map(|&word| self.get(word) as u64).collect()
    }

    fn position(&self, launch: &Launch, what: Position, dimension: usize) -> u64 {
        let (item, group) = (self.clock.item(), launch.code.group);
        match what {
            Position::Global => launch.position(item)[dimension],
            Position::Local => launch.position(item)[dimension] % u64::from(group.size[dimension]),
            Position::Group => launch.position(item)[dimension] / u64::from(group.size[dimension]),
            Position::LocalIndex => (item % group.items()).into(),
            Position::Range => launch.header.range[dimension],
        }
    }

    fn load(&self, launch: &Launch, local: &Local, place: Place) -> u128 {
        let (offset, size) = (self.get(place.offset) as usize, place.ty.size() as usize);
        match launch.homes[place.memory] {
            Home::Table(bytes) => read(&bytes[offset..offset + size]),
            Home::Private(start) => read(&self.private[start + offset..start + offset + size]),
            Home::Local { start, .. } => read(&local.bytes[start + offset..start + offset + size]),
            // SAFETY: the launch's buffers are valid, an access that runs is in bounds, and this is the only reference
            // that the launch has to them.
            Home::Buffer { start, .. } => read(unsafe { std::slice::from_raw_parts(start.add(offset), size) }),
        }
    }

    fn store(&mut self, launch: &Launch, local: &mut Local, place: Place, bits: u128) {
        let (offset, size) = (self.get(place.offset) as usize, place.ty.size() as usize);
        let bytes = match launch.homes[place.memory] {
            Home::Table(_) => unreachable!("the verifier lets nothing store to a table"),
            Home::Private(start) => &mut self.private[start + offset..start + offset + size],
            Home::Local { start, .. } => &mut local.bytes[start + offset..start + offset + size],
            // SAFETY: as in `load`, and nothing else uses a buffer while a launch may write it.
            Home::Buffer { start, .. } => unsafe { std::slice::from_raw_parts_mut(start.add(offset), size) },
        };
        write(bytes, bits);
    }

    /// Checks an access to shared memory against the earlier ones.
    fn observe(
        &self,
        launch: &mut Launch,
        local: &mut Local,
        Place { memory, offset, ty, site }: Place,
        kind: AccessKind,
        reads: bool,
        flips: u128,
    ) -> Result<(), Halt> {
        let attempt =
            Attempt { clock: &self.clock, site, kind, offset: self.get(offset) as u64, size: ty.size(), flips };
        let home = launch.homes[memory];
        let outcome = shadow(home, &mut launch.shadows, local).access(&attempt, &mut launch.order);
        let step = |item, site| Step::new(launch.position(item), site);
        match outcome {
            Ok(Some(offset)) if reads && matches!(home, Home::Local { .. }) => {
                let read = (step(self.clock.item(), site), kind);
                local.unwritten.get_or_insert(Finding::Unwritten { memory, offset, read });
                Err(Halt::Starved)
            }
            Ok(_) => Ok(()),
            Err((offset, old)) => {
                let (first, second) = ((step(old.item, old.site), old.kind), (step(self.clock.item(), site), kind));
                Err(Failure::from(Finding::Race { memory, offset, first, second }).into())
            }
        }
    }

    fn atomic(&mut self, launch: &mut Launch, local: &mut Local, atomic: &Atomic) -> Result<(), Halt> {
        let &Atomic { op, place, operands, result, ordering, scope } = atomic;
        let (offset, home) = (self.get(place.offset) as u64, launch.homes[place.memory]);
        let old = self.load(launch, local, place);
        let operands = operands.map(|operand| self.get(operand));
        let only_reads = op == AtomicOp::Load || op == AtomicOp::CompareExchange && old != operands[0];
        let new = (!only_reads).then(|| fold::atomic(op, place.ty, old, &operands));
        let kind = if new.is_some() { AccessKind::AtomicWrite(scope) } else { AccessKind::AtomicRead(scope) };
        let reads = op != AtomicOp::Store;

        // The access comes after what it acquires, and is part of what it releases.
        let sequence = shadow(home, &mut launch.shadows, local).released.remove(&offset);
        let mut sequence = sequence.filter(|_| reads).unwrap_or_default();
        launch.order.read(&mut self.clock, &sequence, ordering, scope);
        self.observe(launch, local, place, kind, reads, 0)?;
        if let Some(new) = new {
            self.store(launch, local, place, new);
            launch.order.write(&self.clock, &mut sequence, ordering, scope);
        }
        if !sequence.is_empty() {
            shadow(home, &mut launch.shadows, local).released.insert(offset, sequence);
        }

        if let Some(result) = result {
            self.set(result, old);
            if std::mem::replace(&mut self.last_poll, (offset, old)) == (offset, old) {
                self.rounds_left = self.rounds_left.saturating_sub(POLL_COST);
            }
        }
        Ok(())
    }
}

fn shadow<'a>(home: Home, of_buffers: &'a mut [Shadow], local: &'a mut Local) -> &'a mut Shadow {
    match home {
        Home::Buffer { shadow: Some(shadow), .. } => &mut of_buffers[shadow],
        Home::Local { shadow, .. } => &mut local.shadows[shadow],
        _ => unreachable!("only shared memory is observed"),
    }
}
