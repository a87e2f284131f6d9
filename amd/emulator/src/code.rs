//! Decodes code once, a straight stretch at a time, and runs it.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::disassembler::Disassembler;
use crate::syntax::Statement;
use crate::wave::{Action, Surroundings, Wave};
use crate::{Architecture, Memory, Result, access, alu, control};

/// Instructions up to and including one that may leave their order.
struct Block {
    /// What they were decoded from, since other code may take their place between launches.
    bytes: Vec<u8>,
    checked_in_launch: u64,
    steps: Vec<Step>,
}

struct Step {
    action: Action,
    end: u64,
    text: String,
}

pub struct Code {
    architecture: Architecture,
    /// For waves of 32 lanes and of 64.
    disassemblers: [Disassembler; 2],
    /// By address and wave size.
    blocks: FxHashMap<(u64, usize), Block>,
    launches: u64,
}

impl Code {
    pub fn new(architecture: Architecture) -> Result<Self> {
        let disassembler = |lanes: u32| Disassembler::new(architecture, lanes.max(architecture.wave_size()) as usize);
        let disassemblers = [disassembler(32)?, disassembler(64)?];
        Ok(Self { architecture, disassemblers, blocks: FxHashMap::default(), launches: 0 })
    }

    pub fn start_launch(&mut self) {
        self.launches += 1;
    }

    /// Runs a wave to its next branch, barrier or end.
    pub fn run_block(&mut self, wave: &mut Wave, surroundings: &mut Surroundings) -> Result<()> {
        let (start, disassembler) = (wave.pc, &mut self.disassemblers[wave.lanes / 64]);
        let mut decode = |memory: &mut Memory| decode_block(start, memory, disassembler, self.architecture);
        let block = match self.blocks.entry((start, wave.lanes)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(decode(surroundings.global)?),
        };
        if block.checked_in_launch != self.launches && !surroundings.global.rest(start).starts_with(&block.bytes) {
            *block = decode(surroundings.global)?;
        }
        block.checked_in_launch = self.launches;
        wave.instructions_run += block.steps.len() as u64;
        for Step { action, end, text } in &block.steps {
            wave.pc = *end;
            action(wave, surroundings).map_err(|problem| format!("`{text}`: {problem}"))?;
        }
        Ok(())
    }
}

fn decode_block(
    start: u64,
    memory: &mut Memory,
    disassembler: &mut Disassembler,
    architecture: Architecture,
) -> Result<Block> {
    let (bytes, mut length, mut steps) = (memory.rest(start), 0, Vec::new());
    loop {
        let next = disassembler.first(&bytes[length..]);
        let (text, size) = next.ok_or_else(|| format!("there is no instruction at {:#x}", start + length as u64))?;
        length += size;
        if control::only_waits(&text) {
            continue;
        }
        let action = decode(&text, architecture).map_err(|problem| format!("`{text}`: {problem}"))?;
        let is_last = control::ends_block(&text);
        steps.push(Step { action, end: start + length as u64, text });
        if is_last {
            return Ok(Block { bytes: bytes[..length].to_vec(), checked_in_launch: 0, steps });
        }
    }
}

fn decode(text: &str, architecture: Architecture) -> Result<Action> {
    if let Some(action) = control::decode_mode(text) {
        return Ok(action);
    }
    let mut statements = text.split("::").map(Statement::parse).collect::<Result<Vec<_>>>()?;
    let action = if let Some(action) = control::decode(&mut statements[0], architecture)? {
        action
    } else if let Some(action) = access::decode(&mut statements[0])? {
        action
    } else {
        alu::decode(&mut statements, architecture)?
    };
    statements.into_iter().try_for_each(Statement::finish)?;
    Ok(action)
}
