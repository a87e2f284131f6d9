//! Picking and opening devices.

use std::{env, fmt, ptr, str::FromStr};

use falx_backends::driver::{self, Backend, DeviceKind, Engine};
use falx_compiler::cache::OnceMap;

use crate::{Error, ErrorKind, Result, kernels::Kernels, timeline::Timeline};

/// Something that runs kernels. A device stays open for the life of the process.
#[derive(Clone, Copy)]
pub struct Device(pub(crate) &'static OpenDevice);

pub(crate) struct OpenDevice {
    pub backend: &'static dyn Backend,
    pub kernels: Kernels,
    /// `None` for a device that works in the host's memory and is done when its launch returns.
    pub timeline: Option<Timeline>,
    index: usize,
}

impl Device {
    /// The device that `FALX_DEVICE` names. Without that, the first NVIDIA GPU if it can be used, or else the CPU.
    pub fn best() -> Result<Self> {
        let choice = env::var_os("FALX_DEVICE").unwrap_or_default();
        match choice.to_string_lossy().trim() {
            "" => Self::cuda(0).or_else(|_| Self::cpu()),
            name => name.parse().map_err(|error: Error| match error.kind() {
                kind @ ErrorKind::Unavailable => Error::new(kind, format!("FALX_DEVICE is `{name}`, but {error}")),
                _ => error,
            }),
        }
    }

    /// All of this machine's cores.
    pub fn cpu() -> Result<Self> {
        Self::open(DeviceKind::Cpu, 0)
    }

    /// An NVIDIA GPU, by the driver's numbering. The error says why there is none.
    pub fn cuda(index: usize) -> Result<Self> {
        Self::open(DeviceKind::Cuda, index)
    }

    /// An interpreter that finds data races and other mistakes, with sub-groups of 16, 32 or 64 items.
    pub fn check(sub_group_size: usize) -> Result<Self> {
        Self::open(DeviceKind::Check, sub_group_size)
    }

    /// The product's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &'static str {
        self.0.backend.name()
    }

    /// Which back end runs it.
    pub fn kind(&self) -> DeviceKind {
        self.0.backend.kind()
    }

    /// The most items of a work-group.
    pub fn max_group_size(&self) -> usize {
        self.0.backend.groups().max_items as usize
    }

    /// The items of a full sub-group.
    pub fn sub_group_size(&self) -> usize {
        self.0.backend.groups().sub_group_size as usize
    }

    /// The most bytes of local memory that a work-group can have.
    pub fn local_memory_size(&self) -> usize {
        self.0.backend.groups().local_memory as usize
    }

    fn open(kind: DeviceKind, index: usize) -> Result<Self> {
        static OPEN: OnceMap<(DeviceKind, usize), OpenDevice> = OnceMap::new();
        let open = || {
            let backend: &dyn Backend = Box::leak(driver::open(kind, index)?);
            let kernels = Kernels::new(backend)?;
            let timeline = backend.accelerator().map(Timeline::new).transpose()?;
            Ok(OpenDevice { backend, kernels, timeline, index })
        };
        OPEN.get_or_make((kind, index), open).map(Self)
    }
}

/// Opens a device named as in `FALX_DEVICE`: `cpu`, `cuda`, `cuda:1`, `check` or `check:64`. Case and spaces do not
/// matter.
impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unavailable = |message| Error::new(ErrorKind::Unavailable, message);
        let unknown = || {
            unavailable(format!("`{text}` is not a device; use `cpu`, `cuda`, `cuda:N` for GPU number N, or `check`"))
        };
        let lowercase = text.to_ascii_lowercase();
        let (kind, index) =
            lowercase.split_once(':').unwrap_or((&lowercase, if lowercase.trim() == "check" { "32" } else { "0" }));
        match (kind.trim(), index.trim().parse().map_err(|_| unknown())?) {
            ("cpu", index) => Self::open(DeviceKind::Cpu, index),
            ("cuda", index) => Self::open(DeviceKind::Cuda, index),
            ("check", sub_group_size) => Self::check(sub_group_size),
            (kind @ "hip", _) => Err(unavailable(format!(
                "this version of Falx cannot run kernels on `{kind}` yet; use `cpu` or `cuda`"
            ))),
            _ => Err(unknown()),
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

/// Such as `NVIDIA H100 80GB HBM3 (cuda:0, sm_90)`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, kind, index) = (self.name(), self.kind(), self.0.index);
        match (kind, self.0.backend.engine()) {
            (DeviceKind::Cpu, Engine::Compiler(compiler)) => write!(f, "{name} ({kind}, {})", compiler.target()),
            (_, Engine::Compiler(compiler)) => write!(f, "{name} ({kind}:{index}, {})", compiler.target()),
            (_, Engine::Interpreter(_)) => write!(f, "{name} ({kind}:{index})"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
