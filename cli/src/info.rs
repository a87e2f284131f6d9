//! `falx info`.

use std::{fmt, path::PathBuf};

use anyhow::Result;
use falx_compiler::{cache::Disk, llvm};
use falx_runtime::{Device, DeviceKind};
use serde::Serialize;

use crate::output::{Format, bytes};

#[derive(Serialize)]
struct Info {
    version: &'static str,
    devices: Vec<DeviceInfo>,
    /// Why `Queue::new` would fail.
    no_default_device: Option<String>,
    missing: Vec<Missing>,
    llvm: Llvm,
    cache: Option<PathBuf>,
}

#[derive(Serialize)]
struct DeviceInfo {
    /// As `FALX_DEVICE` takes it.
    id: String,
    name: &'static str,
    is_default: bool,
    target: Option<String>,
    compute_units: usize,
    memory_bytes: u64,
    local_memory_bytes: usize,
    sub_group_size: usize,
    max_group_size: usize,
    max_group_shape: [usize; 3],
}

#[derive(Serialize)]
struct Missing {
    back_end: String,
    reason: String,
    fix: &'static str,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Llvm {
    Found { version: String, path: Option<PathBuf> },
    Missing { error: String },
}

pub fn run(format: Format) -> Result<()> {
    let default = Device::best();
    let describe = |device: Device| DeviceInfo {
        id: id(device),
        name: device.name(),
        is_default: default.as_ref().is_ok_and(|it| *it == device),
        target: device.target(),
        compute_units: device.compute_units(),
        memory_bytes: device.memory_size(),
        local_memory_bytes: device.local_memory_size(),
        sub_group_size: device.sub_group_size(),
        max_group_size: device.max_group_size(),
        max_group_shape: device.max_group_shape(),
    };
    // A wrong setting is refused by every device, and is no fault of a back end.
    let check = Device::of_kind(DeviceKind::Check)?;
    let missing = Device::absent().into_iter();
    format.print(&Info {
        version: env!("CARGO_PKG_VERSION"),
        devices: Device::all().into_iter().chain(check).map(describe).collect(),
        no_default_device: default.as_ref().err().map(ToString::to_string),
        missing: missing
            .map(|(kind, why)| Missing {
                back_end: kind.to_string(),
                reason: why.to_string(),
                fix: fix(kind, &why.to_string()),
            })
            .collect(),
        llvm: match llvm::open() {
            Ok(library) => Llvm::Found { version: library.version().to_string(), path: library.path().map(Into::into) },
            Err(error) => Llvm::Missing { error: error.to_string() },
        },
        cache: Disk::global().map(|disk| disk.folder().into()),
    })
}

pub fn id(device: Device) -> String {
    match device.kind() {
        kind if device.is_gpu() => format!("{kind}:{}", device.index()),
        kind => kind.to_string(),
    }
}

fn fix(kind: DeviceKind, reason: &str) -> &'static str {
    match kind {
        _ if reason.contains("FALX_") => "change or unset that variable",
        DeviceKind::Cuda => {
            "for an NVIDIA GPU, install its driver so that `nvidia-smi` lists it, and start a container with \
             `--gpus all`; no CUDA toolkit is needed"
        }
        DeviceKind::Hip => {
            "for an AMD GPU, install ROCm's HIP runtime, set ROCM_PATH unless it is in /opt/rocm, and join the group \
             that owns /dev/kfd"
        }
        _ => "use x86-64 Linux",
    }
}

impl fmt::Display for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indented = |text: &str| text.replace('\n', "\n    ");
        writeln!(f, "Falx {}", self.version)?;
        self.devices.iter().try_for_each(|device| write!(f, "\n{device}"))?;
        for Missing { back_end, reason, fix } in &self.missing {
            writeln!(f, "\n{back_end}: missing\n  reason: {}\n  fix: {fix}", indented(reason))?;
        }
        if let Some(reason) = &self.no_default_device {
            writeln!(f, "\nThere is no default device: {}", indented(reason))?;
        }
        match &self.llvm {
            Llvm::Found { version, path: Some(path) } => writeln!(f, "\nLLVM {version}: {}", path.display()),
            Llvm::Found { version, path: None } => writeln!(f, "\nLLVM {version}: linked in"),
            Llvm::Missing { error } => {
                writeln!(f, "\nLLVM: missing, so only bundled kernels run\n  {}", indented(error))
            }
        }?;
        writeln!(f, "Kernel cache: {}", self.cache.as_ref().map_or("off".into(), |path| path.to_string_lossy()))
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}{}", self.id, self.name, if self.is_default { " (the default)" } else { "" })?;
        if let Some(target) = &self.target {
            writeln!(
                f,
                "  target {target}, {} compute units, {} of memory",
                self.compute_units,
                bytes(self.memory_bytes)
            )?;
        }
        let (most, shape, local) = (self.max_group_size, self.max_group_shape, bytes(self.local_memory_bytes as u64));
        let sub_group = self.sub_group_size;
        writeln!(
            f,
            "  groups of up to {most} items within {shape:?}, {local} of local memory, sub-groups of {sub_group}"
        )
    }
}
