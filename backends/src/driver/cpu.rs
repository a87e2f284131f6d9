//! The host's processor as a device.

use falx_compiler::ir;

use super::{
    Accelerator, Backend, Block, Compiler, DeviceKind, DriverError, Engine, Executable, GroupLimits, Result, Stream,
    block::freeze, image,
};
use crate::{Generator, Options, Target, Widening, cpu::Loaded};

/// As much as any GPU has, so that a kernel written for one runs here.
const LOCAL_MEMORY: u32 = 256 << 10;

pub fn group_limits(sub_group_size: u32) -> GroupLimits {
    GroupLimits { sub_group_size, max_items: 1024, max_size: [1024; 3], local_memory: LOCAL_MEMORY }
}

pub struct Cpu {
    name: String,
    target: Target,
}

impl Cpu {
    pub fn open(index: usize) -> Result<Self> {
        if index != 0 {
            return Err(DriverError::Unavailable(format!("there is no CPU number {index}: `cpu` is all the cores")));
        }
        let target = Target::host().map_err(|error| DriverError::Unavailable(error.to_string()))?;
        Ok(Self { name: brand().unwrap_or_else(|| "CPU".into()), target })
    }
}

/// The processor's name for itself. Reading `/proc/cpuinfo` instead can take milliseconds.
fn brand() -> Option<String> {
    cfg_select! {
        target_arch = "x86_64" => {{
            use std::arch::x86_64::__cpuid;
            let leaves = (__cpuid(0x8000_0000).eax >= 0x8000_0004).then_some(0x8000_0002..=0x8000_0004)?;
            let words = leaves.map(__cpuid).flat_map(|leaf| [leaf.eax, leaf.ebx, leaf.ecx, leaf.edx]);
            let text: String = words.flat_map(u32::to_le_bytes).take_while(|&byte| byte != 0).map(char::from).collect();
            Some(text.trim().to_owned()).filter(|text| !text.is_empty())
        }}
        _ => { None }
    }
}

impl Backend for Cpu {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Cpu
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn groups(&self) -> GroupLimits {
        group_limits(self.target.sub_group_size())
    }

    fn processors(&self) -> usize {
        rayon::current_num_threads()
    }

    fn widening(&self, _: u64) -> Widening {
        Widening::WherePays
    }

    fn engine(&self) -> Engine<'_> {
        Engine::Compiler(self)
    }

    fn accelerator(&self) -> Option<&dyn Accelerator> {
        None
    }
}

impl Compiler for Cpu {
    fn target(&self) -> &Target {
        &self.target
    }

    fn compiling_driver(&self) -> Option<&str> {
        None
    }

    fn compile(&self, kernel: &ir::Kernel, options: Options) -> Result<Vec<u8>> {
        Ok(image::pack(Generator { target: &self.target, options }.code(kernel)?))
    }

    unsafe fn load(&self, image: &[u8]) -> Result<Box<dyn Executable>> {
        Ok(Box::new(Loaded::new(&image::unpack(image)?)?))
    }
}

impl Executable for Loaded {
    unsafe fn launch(&self, block: &mut Block, _: Stream) -> Result<()> {
        // SAFETY: the code was made for `Target::host`, and the rest is the caller's promise.
        unsafe { self.run(freeze(block.bytes())) };
        Ok(())
    }
}
