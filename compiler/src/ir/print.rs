//! The text of a kernel. Values, labels and memories are numbered in order of appearance, and what the body does not
//! reach is left out, so two kernels print alike exactly if they are the same code.

use std::fmt::{self, Write};
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::{
    Access, Atomic, Exit, Group, Instruction, Kernel, Label, Memory, Op, Region, Report, Scalar, Space, Type, Value,
};

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&snake_case(self.scalar))?;
        if self.lanes > 1 { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer::new(self);
        printer.region(self.body, 1)?;
        let (dimensions, floats, size) = (self.dimensions, snake_case(self.float_mode), self.arguments_size);
        write!(f, "kernel {dimensions}d, {floats}, {size} bytes of arguments")?;
        if let Some(Group { size, sub_group_size }) = self.group {
            write!(f, ", groups of {size:?}, sub-groups of {sub_group_size}")?;
        }
        writeln!(f, " {{")?;
        write!(f, "{}{}}}", printer.declarations, printer.text)
    }
}

fn snake_case(name: impl fmt::Debug) -> String {
    let mut text = String::new();
    for letter in format!("{name:?}").chars() {
        if letter.is_ascii_uppercase() && !text.is_empty() {
            text.push('_');
        }
        text.push(letter.to_ascii_lowercase());
    }
    text
}

fn number<K: Hash + Eq>(numbers: &mut FxHashMap<K, usize>, key: K) -> usize {
    let next = numbers.len();
    *numbers.entry(key).or_insert(next)
}

struct Printer<'a> {
    kernel: &'a Kernel,
    values: FxHashMap<Value, usize>,
    labels: FxHashMap<Label, usize>,
    memories: FxHashMap<Memory, usize>,
    declarations: String,
    text: String,
}

impl<'a> Printer<'a> {
    fn new(kernel: &'a Kernel) -> Self {
        let (values, labels, memories) = Default::default();
        Self { kernel, values, labels, memories, declarations: String::new(), text: String::new() }
    }

    fn region(&mut self, region: Region, depth: usize) -> fmt::Result {
        let region = &self.kernel.regions[region];
        let mut shown = None;
        for instruction in &region.instructions {
            if let Some(line) = self.kernel.lines.of(instruction).filter(|&line| shown.replace(line) != Some(line)) {
                self.line(depth, &format!("// {}:{}", line.file, line.number))?;
            }
            self.instruction(instruction, depth)?;
        }
        let exit = self.exit(&region.exit);
        self.line(depth, &exit)
    }

    fn line(&mut self, depth: usize, line: &str) -> fmt::Result {
        writeln!(self.text, "{:width$}{line}", "", width = 2 * depth)
    }

    fn instruction(&mut self, Instruction { op, results }: &Instruction, depth: usize) -> fmt::Result {
        let results: Vec<_> = results.iter().map(|&result| self.definition(result)).collect();
        let assignment = if results.is_empty() { String::new() } else { results.join(", ") + " = " };
        let head = self.op(op)?;
        self.line(depth, &(assignment + &head))?;
        let regions = op.regions();
        for (index, &region) in regions.iter().enumerate() {
            self.region(region, depth + 1)?;
            self.line(depth, if index + 1 < regions.len() { "} else {" } else { "}" })?;
        }
        Ok(())
    }

    fn op(&mut self, op: &Op) -> Result<String, fmt::Error> {
        let name = match op {
            Op::GlobalId(dimension) => format!("global_id {dimension}"),
            Op::Launch(fact, dimension) => format!("launch_{} {dimension}", snake_case(fact)),
            Op::LocalId(dimension) => format!("local_id {dimension}"),
            Op::GroupId(dimension) => format!("group_id {dimension}"),
            Op::Range(dimension) => format!("range {dimension}"),
            Op::LocalIndex | Op::HasFailed | Op::HasApproximations | Op::LaneIds => snake_case(op),
            Op::Barrier(scope) => format!("barrier {}", snake_case(scope)),
            Op::Fence(ordering, scope) => format!("fence {} {}", snake_case(ordering), snake_case(scope)),
            Op::At(site) => format!("at {site}"),
            Op::Assembly(it) => {
                format!("{}{} {:?}", snake_case(it.dialect), if it.is_volatile { " volatile" } else { "" }, it.text)
            }
            Op::Count(_) => "count".into(),
            Op::Ballot(_) => "ballot".into(),
            Op::Shuffle { .. } => "shuffle".into(),
            Op::Atomic(Atomic { op, memory, operands, ordering, scope }) => {
                let (op, ordering, scope) = (snake_case(op), snake_case(ordering), snake_case(scope));
                let (place, operands) = (self.place(*memory, operands[0])?, self.list(&operands[1..]));
                return Ok(format!("atomic_{op} {ordering} {scope} {place}({operands})"));
            }
            Op::Unary(op, _) => snake_case(op),
            Op::Binary(op, ..) => snake_case(op),
            Op::Compare(op, ..) => snake_case(op),
            Op::Cast(op, _) => snake_case(op),
            Op::MulAdd(..) => "mul_add".into(),
            Op::Select(..) => "select".into(),
            Op::Splat(_) => "splat".into(),
            Op::Extract { .. } => "extract".into(),
            Op::MaskBits(_) => "mask_bits".into(),
            Op::Join(_) => "join".into(),
            Op::Permute { .. } => "permute".into(),
            Op::Any(_) => "any".into(),
            Op::FirstLane(_) => "first_lane".into(),
            Op::Address(memory) => format!("address {}", self.memory(*memory)?),
            Op::Load { memory, offset } => return Ok(format!("load {}", self.place(*memory, *offset)?)),
            Op::Prefetch { memory, offset } => return Ok(format!("prefetch {}", self.place(*memory, *offset)?)),
            Op::Store { memory, offset, value } => {
                return Ok(format!("store {}, {}", self.place(*memory, *offset)?, self.value(*value)));
            }
            Op::LoadLanes(access) => return Ok(format!("load_lanes {}", self.access(access)?)),
            Op::StoreLanes { access, value, streaming } => {
                let verb = if *streaming { "stream" } else { "store" };
                return Ok(format!("{verb}_lanes {}, {}", self.access(access)?, self.value(*value)));
            }
            Op::Assert { condition, report } => {
                return Ok(format!("assert {}, {}", self.value(*condition), self.report(report)));
            }
            Op::Print(report) => return Ok(format!("print {}", self.report(report))),
            Op::If { label, condition, .. } => {
                return Ok(format!("if {} {} {{", self.label(*label), self.value(*condition)));
            }
            Op::Block { label, .. } => return Ok(format!("block {} {{", self.label(*label))),
            Op::Loop { label, initial, body } => {
                let pairs = self.kernel.regions[*body].parameters.iter().zip(initial);
                let pairs: Vec<_> =
                    pairs.map(|(&name, &value)| format!("{} = {}", self.definition(name), self.value(value))).collect();
                return Ok(format!("loop {}({}) {{", self.label(*label), pairs.join(", ")));
            }
        };
        let operands = self.list(&op.operands());
        Ok(if operands.is_empty() { name } else { format!("{name} {operands}") })
    }

    fn exit(&mut self, exit: &Exit) -> String {
        match exit {
            Exit::Break(label, values) => format!("break {}({})", self.label(*label), self.list(values)),
            Exit::Continue(label, values) => format!("continue {}({})", self.label(*label), self.list(values)),
            Exit::Return => "return".into(),
            Exit::Panic(report) => format!("panic {}", self.report(report)),
            Exit::Unreachable => "unreachable".into(),
        }
    }

    fn report(&mut self, report: &Report) -> String {
        format!("{}({})", report.site, self.list(&report.words))
    }

    fn list(&mut self, values: &[Value]) -> String {
        values.iter().map(|&value| self.value(value)).collect::<Vec<_>>().join(", ")
    }

    fn definition(&mut self, value: Value) -> String {
        format!("{}: {}", self.value(value), self.kernel.type_of(value))
    }

    fn value(&mut self, value: Value) -> String {
        let ty = self.kernel.type_of(value);
        let Some(bits) = self.kernel.constant(value) else { return format!("v{}", number(&mut self.values, value)) };
        match ty.scalar {
            Scalar::Bool if ty.lanes == 1 => (bits != 0).to_string(),
            Scalar::Bool => format!("{}_x{}", bits != 0, ty.lanes),
            Scalar::F32 if !f32::from_bits(bits as u32).is_nan() => format!("{:?}_{ty}", f32::from_bits(bits as u32)),
            Scalar::F64 if !f64::from_bits(bits as u64).is_nan() => format!("{:?}_{ty}", f64::from_bits(bits as u64)),
            Scalar::F32 | Scalar::F64 => format!("{bits:#x}_{ty}"),
            integer => format!("{}_{ty}", integer.to_signed(bits)),
        }
    }

    fn label(&mut self, label: Label) -> String {
        format!("'{}", number(&mut self.labels, label))
    }

    fn access(&mut self, access: &Access) -> Result<String, fmt::Error> {
        let place = self.place(access.memory, access.offset)?;
        let stride = if access.stride == 1 { String::new() } else { format!(" stride {}", access.stride) };
        Ok(format!("{place}{stride} align {} where {}", access.align, self.value(access.mask)))
    }

    fn place(&mut self, memory: Memory, offset: Value) -> Result<String, fmt::Error> {
        Ok(format!("{}[{}]", self.memory(memory)?, self.value(offset)))
    }

    fn memory(&mut self, memory: Memory) -> Result<String, fmt::Error> {
        let is_new = !self.memories.contains_key(&memory);
        let name = format!("m{}", number(&mut self.memories, memory));
        if is_new {
            let data = &self.kernel.memories[memory];
            let out = &mut self.declarations;
            write!(out, "  {name} = ")?;
            match &data.space {
                Space::Arguments => write!(out, "arguments")?,
                Space::Buffer { address_at, writable: true } => write!(out, "writable buffer at {address_at}")?,
                Space::Buffer { address_at, writable: false } => write!(out, "buffer at {address_at}")?,
                Space::Local { size } => write!(out, "local {size} bytes")?,
                Space::SizedLocal { offset_at } => write!(out, "local at {offset_at}")?,
                Space::Private { element, count } => write!(out, "private [{}; {count}]", Type::from(*element))?,
                Space::Constant(bytes) => {
                    write!(out, "constant ")?;
                    bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))?;
                }
            }
            writeln!(out, ", align {}", data.align)?;
        }
        Ok(name)
    }
}
