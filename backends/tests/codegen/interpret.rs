//! The plainest reading of the IR, one item at a time: the reference that compiled code must match.

use std::collections::{BTreeMap, HashMap};

use falx_compiler::ir::{Exit, Instruction, Kernel, Label, Memory, Op, Region, Report, Scalar, Space, Value, fold};

use crate::launch::{Data, from_bytes};

/// The site and words of each item that panics.
pub type Panics = BTreeMap<[u64; 3], (u64, Vec<u64>)>;

/// Runs every item to its end or its panic.
pub fn interpret(kernel: &Kernel, range: [u64; 3], buffers: &mut [Data]) -> Panics {
    let mut panics = Panics::new();
    let mut values: Vec<_> = kernel.values.values().map(|data| data.constant.unwrap_or(0)).collect();
    for number in 0..range.iter().product() {
        let item = [number / range[2] / range[1], number / range[2] % range[1], number % range[2]];
        let mut state = Item { kernel, item, values: &mut values, buffers, privates: HashMap::new() };
        if let Flow::Panic(site, words) = state.region(kernel.body) {
            panics.insert(item, (site, words));
        }
    }
    panics
}

enum Flow {
    Break(Label, Vec<u128>),
    Continue(Label, Vec<u128>),
    Return,
    Panic(u64, Vec<u64>),
}

struct Item<'a> {
    kernel: &'a Kernel,
    item: [u64; 3],
    values: &'a mut [u128],
    buffers: &'a mut [Data],
    privates: HashMap<(Memory, u128), u128>,
}

impl Item<'_> {
    fn get(&self, values: &[Value]) -> Vec<u128> {
        values.iter().map(|value| self.values[value.as_u32() as usize]).collect()
    }

    fn set(&mut self, values: &[Value], bits: &[u128]) {
        values.iter().zip(bits).for_each(|(value, &bits)| self.values[value.as_u32() as usize] = bits);
    }

    fn panic(&self, report: &Report) -> Flow {
        Flow::Panic(report.site.as_u32().into(), self.get(&report.words).into_iter().map(|word| word as u64).collect())
    }

    fn region(&mut self, region: Region) -> Flow {
        let region = &self.kernel.regions[region];
        for instruction in &region.instructions {
            match self.instruction(instruction) {
                Ok(results) => self.set(&instruction.results, &results),
                Err(flow) => return flow,
            }
        }
        match &region.exit {
            Exit::Break(label, values) => Flow::Break(*label, self.get(values)),
            Exit::Continue(label, values) => Flow::Continue(*label, self.get(values)),
            Exit::Return => Flow::Return,
            Exit::Panic(report) => self.panic(report),
            Exit::Unreachable => panic!("control reached `unreachable`"),
        }
    }

    fn instruction(&mut self, Instruction { op, results }: &Instruction) -> Result<Vec<u128>, Flow> {
        let (operands, ty) = (self.get(&op.operands()), |value| self.kernel.type_of(value).scalar);
        let bits = match *op {
            Op::GlobalId(dimension) => self.item[usize::from(3 - self.kernel.dimensions + dimension)].into(),
            Op::Unary(op, a) => fold::unary(op, ty(a), operands[0]).unwrap(),
            Op::Binary(op, a, _) => fold::binary(op, ty(a), operands[0], operands[1]).unwrap(),
            Op::Compare(op, a, _) => fold::compare(op, ty(a), operands[0], operands[1]).into(),
            Op::Cast(op, a) => fold::cast(op, ty(a), ty(results[0]), operands[0]).unwrap(),
            Op::MulAdd(a, ..) if ty(a) == Scalar::F32 => {
                let [a, b, c] = [0, 1, 2].map(|index| f32::from_bits(operands[index] as u32));
                a.mul_add(b, c).to_bits().into()
            }
            Op::MulAdd(..) => {
                let [a, b, c] = [0, 1, 2].map(|index| f64::from_bits(operands[index] as u64));
                a.mul_add(b, c).to_bits().into()
            }
            Op::Select(..) => operands[2 - operands[0] as usize],
            Op::Load { memory, .. } => self.load(memory, operands[0], ty(results[0])),
            Op::Store { memory, value, .. } => self.store(memory, operands[0], operands[1], ty(value)),
            Op::Assert { ref report, .. } if operands[0] == 0 => return Err(self.panic(report)),
            Op::Assert { .. } => 0,
            Op::If { label, then, otherwise, .. } => {
                return self.construct(label, if operands[0] == 1 { then } else { otherwise }, vec![]);
            }
            Op::Block { label, body } | Op::Loop { label, body, .. } => return self.construct(label, body, operands),
            _ => panic!("the reference does not run {op:?}"),
        };
        Ok(vec![bits])
    }

    fn construct(&mut self, own: Label, body: Region, mut parameters: Vec<u128>) -> Result<Vec<u128>, Flow> {
        loop {
            self.set(&self.kernel.regions[body].parameters, &parameters);
            match self.region(body) {
                Flow::Continue(label, next) if label == own => parameters = next,
                Flow::Break(label, results) if label == own => return Ok(results),
                flow => return Err(flow),
            }
        }
    }

    fn load(&self, memory: Memory, offset: u128, ty: Scalar) -> u128 {
        let bytes = match &self.kernel.memories[memory].space {
            Space::Arguments => return self.buffers[offset as usize / 16].length().into(),
            Space::Private { .. } => return self.privates[&(memory, offset)],
            Space::Buffer { address_at, .. } => &self.buffers[*address_at as usize / 16].bytes,
            Space::Constant(table) => table,
            space => panic!("the reference has no {space:?}"),
        };
        from_bytes(&bytes[offset as usize..][..ty.size() as usize])
    }

    fn store(&mut self, memory: Memory, offset: u128, bits: u128, ty: Scalar) -> u128 {
        if let Space::Buffer { address_at, .. } = self.kernel.memories[memory].space {
            let (bytes, size) = (&mut self.buffers[address_at as usize / 16].bytes, ty.size() as usize);
            bytes[offset as usize..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        } else {
            self.privates.insert((memory, offset), bits);
        }
        bits
    }
}
