//! What AMD's runtime does between a code object and a dispatch packet.

use std::sync::Arc;

use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian as Le, Object, ObjectKind, ObjectSymbol, elf};
use rmpv::Value;

use crate::dispatch::Descriptor;
use crate::{Architecture, Gpu, JUNK, Packet, Result};

const METADATA_NOTE: u32 = 32;

/// A loaded code object.
pub struct Module {
    /// Its code object version.
    pub version: u8,
    /// Where it is in the GPU's memory.
    pub address: u64,
    kernels: Vec<Kernel>,
}

impl Module {
    /// The kernel of this name.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.metadata[".name"].as_str() == Some(name))
    }
}

/// A kernel of a [`Module`].
#[derive(Clone)]
pub struct Kernel {
    descriptor: u64,
    metadata: Arc<Value>,
}

impl Kernel {
    /// The bytes of each argument that a launch passes.
    pub fn argument_sizes(&self) -> impl Iterator<Item = usize> {
        let explicit = list(&self.metadata[".args"]).filter(|it| hidden_kind(it).is_none());
        explicit.map(|argument| number(&argument[".size"]))
    }

    /// A number from the metadata, such as `.wavefront_size`.
    pub fn figure(&self, key: &str) -> usize {
        number(&self.metadata[key])
    }

    fn argument_block(&self, launch: &Launch) -> Result<Vec<u8>> {
        let mut block = vec![JUNK; self.figure(".kernarg_segment_size")];
        let mut explicit = launch.arguments.iter();
        for argument in list(&self.metadata[".args"]) {
            let field = &mut block[number(&argument[".offset"])..][..number(&argument[".size"])];
            let Some(kind) = hidden_kind(argument) else {
                let bytes = explicit.next().filter(|bytes| bytes.len() == field.len());
                field.copy_from_slice(bytes.ok_or("the arguments are not the kernel's")?);
                continue;
            };
            let axis = ["_x", "_y", "_z"].iter().position(|end| kind.ends_with(end));
            let value = match axis {
                Some(axis) if kind.starts_with("block_count") => launch.groups[axis],
                Some(axis) if kind.starts_with("group_size") => launch.group[axis],
                _ if kind == "dynamic_lds_size" => launch.local_size,
                _ => 0,
            };
            field.iter_mut().zip(u64::from(value).to_le_bytes()).for_each(|(byte, value)| *byte = value);
        }
        Ok(block)
    }

    /// The code is compiled on the promise of these sizes.
    fn check_group(&self, group: [u32; 3]) -> Result<()> {
        let required: Vec<_> = list(&self.metadata[".reqd_workgroup_size"]).map(|size| number(size) as u32).collect();
        let fits = group.map(|size| size as usize).iter().product::<usize>() <= self.figure(".max_flat_workgroup_size");
        if fits && (required.is_empty() || required == group) {
            return Ok(());
        }
        Err(format!("the kernel was not compiled for groups of {group:?}"))
    }
}

/// What to run. Triples are `[x, y, z]`.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// How many groups.
    pub groups: [u32; 3],
    /// The items of each.
    pub group: [u32; 3],
    /// The bytes of local memory beyond the kernel's own.
    pub local_size: u32,
    /// The bytes of each argument.
    pub arguments: &'a [&'a [u8]],
}

impl Gpu {
    /// Loads a linked code object that has no relocations.
    pub fn load(&mut self, bytes: &[u8]) -> Result<Module> {
        let damaged = |error: object::Error| format!("the code object is damaged: {error}");
        let file = ElfFile64::<Le>::parse(bytes).map_err(damaged)?;
        let machine = match self.architecture {
            Architecture::Gfx942 => 0x4c,
            Architecture::Gfx1100 => 0x41,
        };
        if file.kind() != ObjectKind::Dynamic || file.elf_header().e_flags(Le).0 & 0xff != machine {
            return Err(format!("it is not a linked code object for {}", self.architecture));
        }
        let (mut image, mut metadata) = (Vec::new(), Value::Nil);
        for segment in file.elf_program_headers() {
            if segment.p_type(Le) == elf::PT_LOAD {
                let (start, data) = (segment.p_vaddr(Le) as usize, segment.data(Le, bytes).unwrap_or_default());
                image.resize(image.len().max(start + segment.p_memsz(Le) as usize), 0);
                image[start..][..data.len()].copy_from_slice(data);
            }
            let notes = segment.notes(Le, bytes).map_err(damaged)?.into_iter().flatten().flatten();
            for note in notes.filter(|note| note.name() == b"AMDGPU" && note.n_type(Le).0 == METADATA_NOTE) {
                metadata = rmpv::decode::read_value(&mut note.desc()).map_err(|error| error.to_string())?;
            }
        }
        let address = self.memory.allocate_with(&image);
        let kernel = |metadata: &Value| {
            let symbol = file.dynamic_symbols().find(|symbol| symbol.name().ok() == metadata[".symbol"].as_str());
            let descriptor = address + symbol.ok_or("a kernel has no dynamic symbol")?.address();
            Ok(Kernel { descriptor, metadata: Arc::new(metadata.clone()) })
        };
        let kernels = list(&metadata["amdhsa.kernels"]).map(kernel).collect::<Result<_>>()?;
        Ok(Module { version: file.elf_header().e_ident().abi_version + 2, address, kernels })
    }

    /// Runs a kernel to its end.
    pub fn launch(&mut self, kernel: &Kernel, launch: &Launch) -> Result<()> {
        kernel.check_group(launch.group)?;
        let mut grid = launch.groups;
        for (items, each) in grid.iter_mut().zip(launch.group) {
            *items = items.checked_mul(each).ok_or("the grid has more items than 32 bits count")?;
        }
        let Descriptor { local_size, scratch_size, .. } = self.read(kernel.descriptor)?;
        let packet = Packet {
            setup: 3,
            group: launch.group.map(|size| size as u16),
            grid,
            scratch_size,
            local_size: local_size.saturating_add(launch.local_size),
            descriptor: kernel.descriptor,
            arguments: self.memory.allocate_with(&kernel.argument_block(launch)?),
            ..Packet::default()
        };
        let address = self.memory.allocate_with(bytemuck::bytes_of(&packet));
        let outcome = self.dispatch(address);
        for address in [address, packet.arguments] {
            self.memory.remove(address);
        }
        outcome
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as usize
}

fn hidden_kind(argument: &Value) -> Option<&str> {
    argument[".value_kind"].as_str()?.strip_prefix("hidden_")
}
