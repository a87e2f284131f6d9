//! Runs kernels on the CPU, on buffers that end at an unmapped page so that a stray access faults.

use std::mem::MaybeUninit;

use falx_backends::abi::{Header, PanicRecord};
use falx_backends::cpu::Loaded;
use falx_backends::driver::{Block, Executable, Stream};
use falx_backends::{CpuLevel, Generator, Target, Widening};
use falx_compiler::MAX_PANIC_WORDS;
use falx_compiler::ir::{Kernel, Scalar};
use memmap2::MmapMut;

const PAGE: usize = 4096;

/// A buffer's contents.
#[derive(Clone, Debug, PartialEq)]
pub struct Data {
    pub element: Scalar,
    pub bytes: Vec<u8>,
}

impl Data {
    pub fn new(element: Scalar, values: impl IntoIterator<Item = u128>) -> Self {
        let bytes = values.into_iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(element.size() as usize));
        Self { element, bytes: bytes.collect() }
    }

    pub fn length(&self) -> u64 {
        self.bytes.len() as u64 / u64::from(self.element.size())
    }

    pub fn values(&self) -> Vec<u128> {
        self.bytes.chunks(self.element.size() as usize).map(from_bytes).collect()
    }
}

pub fn from_bytes(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}

/// The levels that this machine can run.
pub fn cpus() -> impl Iterator<Item = Target> {
    CpuLevel::ALL.into_iter().filter(|&level| level <= CpuLevel::detect().unwrap()).map(Target::Cpu)
}

pub fn gpus() -> impl Iterator<Item = Target> {
    let cuda = [(5, 0), (9, 0)].map(|compute_capability| Target::Cuda { compute_capability });
    let has_gfx950 = falx_compiler::llvm::open().unwrap().version().major > 19;
    let amd = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"];
    cuda.into_iter().chain(amd.into_iter().filter(move |&name| name != "gfx950" || has_gfx950).map(Target::amd))
}

pub fn load(kernel: &Kernel, target: &Target, widening: Widening) -> Loaded {
    let code = Generator { target, options: widening.into() }
        .code(kernel)
        .unwrap_or_else(|error| panic!("{target}: {error}\n{kernel}"));
    Loaded::new(&code).unwrap()
}

/// Runs a kernel whose arguments are all buffers, and gives its panic if it had one.
pub fn run(code: &dyn Executable, range: [u64; 3], buffers: &mut [Data]) -> Option<PanicRecord> {
    run_logging(code, range, buffers, &mut [0; 2])
}

pub fn run_logging(
    code: &dyn Executable,
    range: [u64; 3],
    buffers: &mut [Data],
    log: &mut [u64],
) -> Option<PanicRecord> {
    let (mut claim, mut record) =
        (0_u64, PanicRecord { serial: 0, site: 0, item: [0; 3], words: [0; MAX_PANIC_WORDS] });
    let (claim, panic, log) = (&raw mut claim as u64, &raw mut record as u64, log.as_mut_ptr() as u64);
    let mut block = Block::new();
    let (header, mut arguments) = block.lay_out(16 * buffers.len());
    *header = Header { range, serial: 7, claim, panic, log, ..Header::default() };
    let mut maps = Vec::new();
    for data in buffers.iter() {
        let end = data.bytes.len().next_multiple_of(PAGE);
        let (mut map, start) = (MmapMut::map_anon(end + PAGE).unwrap(), end - data.bytes.len());
        map[start..end].copy_from_slice(&data.bytes);
        for word in [map[start..].as_mut_ptr() as u64, data.length()] {
            arguments.push(&word.to_le_bytes().map(MaybeUninit::new), 8);
        }
        // SAFETY: the page is the map's last, which nothing reads.
        assert_eq!(unsafe { libc::mprotect(map[end..].as_mut_ptr().cast(), PAGE, libc::PROT_NONE) }, 0);
        maps.push((map, start..end));
    }
    // SAFETY: the block is what the ABI asks for, and the launch ends before this returns.
    unsafe { code.launch(&mut block, Stream::default()) }.unwrap();
    for (data, (map, contents)) in buffers.iter_mut().zip(maps) {
        assert!(map[..contents.start].iter().all(|&byte| byte == 0), "a store went before the buffer");
        data.bytes.copy_from_slice(&map[contents]);
    }
    (record.serial == 7).then_some(record)
}
