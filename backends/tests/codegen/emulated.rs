//! Runs kernels on the emulated AMD GPUs, with no driver in between.

use std::mem::{offset_of, transmute};

use falx_amd_emulator::{Architecture, Gpu, Launch};
use falx_backends::abi::{ARGUMENTS_AT, ENTRY, Header, MIN_GPU_AREA_SIZE, PanicRecord};
use falx_backends::{Generator, Options, Target};
use falx_compiler::ir::Kernel;

use crate::launch::{Data, from_bytes};

/// The most threads of a group as `[z, y, x]`, for a kernel without groups.
const GROUP: [u32; 3] = [1, 3, 50];

/// Runs a kernel whose arguments are all buffers, and gives its panic if it had one.
pub fn emulate(
    kernel: &Kernel,
    (architecture, options): (Architecture, Options),
    range: [u64; 3],
    buffers: &mut [Data],
) -> Result<Option<PanicRecord>, String> {
    let target = &Target::amd(&architecture.to_string());
    let code = Generator { target, options }.code(kernel).map_err(|error| error.to_string())?;
    let mut gpu = Gpu::new(architecture)?;
    let module = gpu.load(&code.bytes)?;

    let [claim, panic] = [(); 2].map(|()| gpu.memory.allocate(size_of::<PanicRecord>()));
    let header = Header { range, serial: 7, claim, panic, ..Header::default() };
    // SAFETY: a header is integers with no padding.
    let mut block = unsafe { transmute::<Header, [u8; ARGUMENTS_AT]>(header) }.to_vec();
    let addresses: Vec<_> = buffers.iter().map(|data| gpu.memory.allocate_with(&data.bytes)).collect();
    block.extend(buffers.iter().zip(&addresses).flat_map(|(data, &at)| [at, data.length()]).flat_map(u64::to_le_bytes));
    let group = code.group.map_or([0, 1, 2].map(|axis| GROUP[axis].min(range[axis] as u32)), |group| group.threads);
    let items = code.group.map_or([group[0], group[1], group[2] * code.items_per_thread], |group| group.size);
    let launch = Launch {
        groups: [2, 1, 0].map(|axis| (range[axis] as u32).div_ceil(items[axis])),
        group: [2, 1, 0].map(|axis| group[axis]),
        local_size: code.group.map_or(0, |group| MIN_GPU_AREA_SIZE.max(group.area_size as u32)),
        arguments: &[&block],
    };
    gpu.launch(module.kernel(ENTRY).expect("it has an entry point"), &launch)?;

    for (data, address) in buffers.iter_mut().zip(addresses) {
        data.bytes = gpu.memory.bytes(address, data.bytes.len())?.to_vec();
    }
    let record = gpu.memory.bytes(panic, size_of::<PanicRecord>())?;
    let word = |at: usize, index: usize| from_bytes(&record[at + 8 * index..][..8]) as u64;
    Ok((word(offset_of!(PanicRecord, serial), 0) == 7).then(|| PanicRecord {
        serial: 7,
        site: word(offset_of!(PanicRecord, site), 0),
        item: std::array::from_fn(|index| word(offset_of!(PanicRecord, item), index)),
        words: std::array::from_fn(|index| word(offset_of!(PanicRecord, words), index)),
    }))
}
