//! From a dispatch packet to waves, which take turns.

use std::collections::VecDeque;

use bytemuck::{Pod, Zeroable};

use crate::wave::{EXEC, Status, Surroundings, Wave, Workspace};
use crate::{Architecture, Gpu, JUNK, Result, syntax::Place};

/// How many instructions a wave runs before others have their turn, since it may be waiting for one of them.
const TURN: u64 = 2_000;
/// A group that outlasts a turn lets another start, up to this many.
const MAX_RESIDENT_GROUPS: usize = 32;
/// A wave that runs this many instructions is taken to hang.
const MAX_INSTRUCTIONS: u64 = 1 << 27;

/// HSA's kernel dispatch packet. Triples are `[x, y, z]`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
#[expect(missing_docs, reason = "the fields are those of `hsa_kernel_dispatch_packet_t`")]
pub struct Packet {
    pub header: u16,
    pub setup: u16,
    pub group: [u16; 3],
    pub reserved: u16,
    /// In items, not groups.
    pub grid: [u32; 3],
    pub scratch_size: u32,
    pub local_size: u32,
    pub descriptor: u64,
    pub arguments: u64,
    pub reserved_too: u64,
    pub completion_signal: u64,
}

/// A kernel descriptor, which says how the hardware sets up each wave.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Descriptor {
    pub local_size: u32,
    pub scratch_size: u32,
    sizes: [u32; 2],
    code_offset: i64,
    reserved: [u32; 6],
    resources: [u32; 2],
    properties: u16,
    /// How many words of the arguments start out in registers, and from bit 7 which is the first.
    preloads: u16,
    reserved_too: u32,
}

struct Group {
    id: [u32; 3],
    waves: Vec<Wave>,
    local: Vec<u8>,
}

/// One launch.
struct Dispatch {
    address: u64,
    packet: Packet,
    descriptor: Descriptor,
    lanes: usize,
    preloaded: Vec<u32>,
}

impl Gpu {
    /// Runs the dispatch packet at an address to its end.
    pub fn dispatch(&mut self, address: u64) -> Result<()> {
        let packet: Packet = self.read(address)?;
        let descriptor: Descriptor = self.read(packet.descriptor)?;
        let lanes = if descriptor.properties >> 10 & 1 == 1 { 32 } else { 64 };
        let words = (u64::from(descriptor.preloads >> 7)..).take(usize::from(descriptor.preloads & 0x7f));
        let preloaded = words.map(|word| self.read(packet.arguments + 4 * word)).collect::<Result<_>>()?;
        let dispatch = Dispatch { address, packet, descriptor, lanes, preloaded };
        dispatch.check(self.architecture)?;
        self.code.start_launch();

        let [wide, high, deep] = [0, 1, 2].map(|axis| packet.grid[axis].div_ceil(packet.group[axis].into()));
        let mut waiting = (0..deep).flat_map(|z| (0..high).flat_map(move |y| (0..wide).map(move |x| [x, y, z])));
        let mut resident = VecDeque::new();
        let mut workspace = Workspace { inputs: [[0; _]; _], results: [[0; _]; _] };
        loop {
            let newcomer = if resident.len() < MAX_RESIDENT_GROUPS { waiting.next() } else { None };
            resident.extend(newcomer.map(|id| dispatch.start_group(id, &mut self.idle_waves)));
            let Some(mut group) = resident.pop_front() else { return Ok(()) };
            let turn = self.take_turn(&mut group, &mut workspace);
            turn.map_err(|problem| format!("in group {:?} on {}: {problem}", group.id, self.architecture))?;
            if group.waves.iter().all(|wave| wave.status == Status::Ended) {
                self.idle_waves.append(&mut group.waves);
            } else {
                resident.push_back(group);
            }
        }
    }

    pub(crate) fn read<T: Pod>(&mut self, address: u64) -> Result<T> {
        self.memory.bytes(address, size_of::<T>()).map(|bytes| bytemuck::pod_read_unaligned(bytes))
    }

    /// Each wave runs as far as it can, so that a missing barrier shows.
    fn take_turn(&mut self, group: &mut Group, workspace: &mut Workspace) -> Result<()> {
        let mut surroundings = Surroundings { global: &mut self.memory, local: &mut group.local, workspace };
        for wave in &mut group.waves {
            let end = wave.instructions_run + TURN;
            while wave.status == Status::Running && wave.instructions_run < end {
                self.code.run_block(wave, &mut surroundings)?;
            }
            if wave.instructions_run > MAX_INSTRUCTIONS {
                return Err(format!("a wave has not ended after {MAX_INSTRUCTIONS} instructions"));
            }
        }
        // A barrier does not wait for waves that have ended.
        if group.waves.iter().all(|wave| wave.status != Status::Running) {
            let held = group.waves.iter_mut().filter(|wave| wave.status == Status::AtBarrier);
            held.for_each(|wave| wave.status = Status::Running);
        }
        Ok(())
    }
}

impl Dispatch {
    fn check(&self, architecture: Architecture) -> Result<()> {
        let Packet { group, local_size, .. } = self.packet;
        if !(1..=1024).contains(&group.map(u64::from).iter().product::<u64>()) {
            return Err(format!("a group cannot have {group:?} items"));
        }
        if local_size > Architecture::LOCAL_MEMORY {
            return Err(format!("a group cannot have {local_size} bytes of local memory"));
        }
        if self.lanes < architecture.wave_size() as usize {
            return Err(format!("{architecture} has no waves of {}", self.lanes));
        }
        Ok(())
    }

    fn start_group(&self, id: [u32; 3], idle: &mut Vec<Wave>) -> Group {
        let Packet { group, grid, local_size, .. } = self.packet;
        let size = [0, 1, 2].map(|axis| (grid[axis] - id[axis] * u32::from(group[axis])).min(group[axis].into()));
        let [wide, high, deep] = size;
        let packed = (0..deep).flat_map(|z| (0..high).flat_map(move |y| (0..wide).map(move |x| x | y << 10 | z << 20)));
        let items: Vec<_> = packed.collect();
        let waves =
            items.chunks(self.lanes).map(|items| self.start_wave(idle.pop().unwrap_or_else(Wave::new), id, items));
        Group { id, waves: waves.collect(), local: vec![JUNK; local_size as usize] }
    }

    fn start_wave(&self, mut wave: Wave, group: [u32; 3], items: &[u32]) -> Wave {
        let Descriptor { resources: [first, second], properties, code_offset, .. } = self.descriptor;
        let junk = u32::from_ne_bytes([JUNK; 4]);
        (wave.status, wave.pc) = (Status::Running, self.packet.descriptor.wrapping_add_signed(code_offset));
        // The first 256 bytes are for firmware that cannot preload.
        wave.pc += if self.preloaded.is_empty() { 0 } else { 256 };
        (wave.lanes, wave.indices, wave.instructions_run) = (self.lanes, [0; _], 0);
        wave.flushes = first >> 16 & 3 == 0;
        wave.scratch.clear();
        wave.scratch.resize(self.lanes * self.packet.scratch_size as usize, JUNK);

        wave.scalars.fill(junk);
        let (halves, unknown) = (|word: u64| [word as u32, (word >> 32) as u32], [junk; 2]);
        let (packet, arguments) = (halves(self.address), halves(self.packet.arguments));
        // The scratch buffer, packet, queue, arguments, dispatch id, flat scratch and scratch size.
        let inputs: [&[u32]; _] =
            [&[junk; 4], &packet, &unknown, &arguments, &unknown, &unknown, &[self.packet.scratch_size]];
        let asked_for = (0..).zip(inputs).filter(|(bit, _)| properties >> bit & 1 == 1).flat_map(|(_, words)| words);
        wave.scalars.iter_mut().zip(asked_for.chain(&self.preloaded)).for_each(|(register, &word)| *register = word);
        let ids = (7..).zip(group).filter(|(bit, _)| second >> bit & 1 == 1).map(|(_, id)| id);
        wave.scalars[second as usize >> 1 & 31..].iter_mut().zip(ids).for_each(|(register, id)| *register = id);
        wave.set_scalar(Place::Scalar(EXEC, 2), (u64::MAX >> (64 - items.len())) as i64);

        wave.vectors[..8 * (first as usize % 64 + 1)].fill([junk; _]);
        let enabled_ids = (1 << (10 * ((second >> 11 & 3) + 1).min(3))) - 1;
        wave.vectors[0].iter_mut().zip(items).for_each(|(lane, ids)| *lane = ids & enabled_ids);
        wave
    }
}
