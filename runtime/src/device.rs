//! Listing, picking and opening devices.

use std::{env, fmt, iter, ptr, str::FromStr, sync::OnceLock};

use falx_backends::{
    Widening,
    driver::{self, Backend, DeviceKind, Engine},
};
use falx_compiler::cache::OnceMap;

use crate::{Error, ErrorKind, Result, hold, kernels::Kernels, launch::Request, timeline::Timeline};

/// The sub-group size of `check` when none is named.
const CHECK_SUB_GROUP_SIZE: usize = 32;

/// Something that runs kernels. A device stays open for the life of the process.
#[derive(Clone, Copy)]
pub struct Device(pub(crate) &'static OpenDevice);

pub(crate) struct OpenDevice {
    backend: &'static dyn Backend,
    pub kernels: Kernels,
    /// Those for the small steps of recordings, if the back end has other code for them.
    step_kernels: OnceLock<Option<Kernels>>,
    pub held: hold::Memory,
    /// `None` for a device that works in the host's memory and is done when its launch returns.
    timeline: Option<Timeline>,
    index: usize,
}

impl Device {
    /// The device that `FALX_DEVICE` names. Without that, the first GPU that can be used, or else the CPU.
    pub fn best() -> Result<Self> {
        Self::for_rank(0)
    }

    /// [`best`](Self::best) for one of several processes on a machine, such as MPI's. They take its GPUs in turn by their
    /// local rank, unless `FALX_DEVICE` names one by its number.
    pub fn for_rank(local_rank: usize) -> Result<Self> {
        let choice = env::var_os("FALX_DEVICE").unwrap_or_default();
        match choice.to_string_lossy().trim() {
            "" => {
                let in_turn = |&kind| {
                    let count = count(kind).unwrap_or(0);
                    (0..count).find_map(|later| Self::start(kind, (local_rank % count + later) % count).ok())
                };
                DeviceKind::GPUS.iter().find_map(in_turn).map_or_else(Self::cpu, Ok)
            }
            name => Self::named(name, local_rank).map_err(|error| match error.kind() {
                kind @ ErrorKind::Unavailable => Error::new(kind, format!("FALX_DEVICE is `{name}`, but {error}")),
                _ => error,
            }),
        }
    }

    /// This machine's GPUs and then its CPU. Listing a GPU allocates nothing on it. [`absent`](Self::absent) says why a kind
    /// is missing.
    pub fn all() -> Vec<Self> {
        Self::survey().0
    }

    /// The devices of one kind.
    ///
    /// # Errors
    ///
    /// There is none, and the error says why.
    pub fn of_kind(kind: DeviceKind) -> Result<Vec<Self>> {
        let first = if kind == DeviceKind::Check { CHECK_SUB_GROUP_SIZE } else { 0 };
        let opened: Vec<_> = (first..first + count(kind)?).map(|index| Self::open(kind, index)).collect();
        let devices: Vec<_> = opened.iter().flatten().copied().collect();
        if devices.is_empty() { opened.into_iter().collect() } else { Ok(devices) }
    }

    /// Each kind of which [`all`](Self::all) has no device, with the reason.
    pub fn absent() -> Vec<(DeviceKind, Error)> {
        Self::survey().1
    }

    /// The device of [`all`](Self::all) with the highest score, or the first of those. `None` rules a device out.
    ///
    /// # Errors
    ///
    /// All were ruled out. The error lists them, and the kinds that are absent.
    pub fn select<S: Ord>(mut score: impl FnMut(Self) -> Option<S>) -> Result<Self> {
        let (all, absent) = Self::survey();
        let scored: Vec<_> = all.iter().filter_map(|&device| Some((score(device)?, device))).collect();
        let best = scored.into_iter().rev().max_by(|a, b| a.0.cmp(&b.0));
        best.map(|(_, device)| device).ok_or_else(|| {
            let absent = absent.into_iter().map(|(kind, reason)| format!("\nThere is no `{kind}` device: {reason}"));
            Error::new(
                ErrorKind::Unavailable,
                format!("the selector ruled out each of {all:?}{}", String::from_iter(absent)),
            )
        })
    }

    /// All of this machine's cores.
    pub fn cpu() -> Result<Self> {
        Self::start(DeviceKind::Cpu, 0)
    }

    /// An NVIDIA GPU, by the driver's numbering. The error says why there is none.
    pub fn cuda(index: usize) -> Result<Self> {
        Self::start(DeviceKind::Cuda, index)
    }

    /// An AMD GPU, by the HIP runtime's numbering. The error says why there is none.
    pub fn hip(index: usize) -> Result<Self> {
        Self::start(DeviceKind::Hip, index)
    }

    /// An interpreter that finds data races and other mistakes, with sub-groups of 16, 32 or 64 items.
    pub fn check(sub_group_size: usize) -> Result<Self> {
        Self::start(DeviceKind::Check, sub_group_size)
    }

    /// The product's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &'static str {
        self.0.backend.name()
    }

    /// Which back end runs it.
    pub fn kind(&self) -> DeviceKind {
        self.0.backend.kind()
    }

    /// Its number among the GPUs of its kind, as in `cuda:1`. Other devices have 0.
    pub fn index(&self) -> usize {
        if self.is_gpu() { self.0.index } else { 0 }
    }

    /// The vendor-specific target of its own architecture, such as `cuda:sm_90`. The `check` device has none.
    pub fn target(&self) -> Option<String> {
        match self.0.backend.engine() {
            Engine::Compiler(compiler) => Some(compiler.target().name()),
            Engine::Interpreter(_) => None,
        }
    }

    /// Whether it is a GPU of any maker.
    pub fn is_gpu(&self) -> bool {
        DeviceKind::GPUS.contains(&self.kind())
    }

    /// A GPU's multiprocessors, or the CPU's threads.
    pub fn compute_units(&self) -> usize {
        self.0.backend.processors()
    }

    /// The most items of a work-group.
    pub fn max_group_size(&self) -> usize {
        self.0.backend.groups().max_items as usize
    }

    /// The most items of a work-group in each dimension, as `[z, y, x]`.
    pub fn max_group_shape(&self) -> [usize; 3] {
        self.0.backend.groups().max_size.map(|size| size as usize)
    }

    /// The items of a full sub-group.
    pub fn sub_group_size(&self) -> usize {
        self.0.backend.groups().sub_group_size as usize
    }

    /// The most bytes of local memory that a work-group can have.
    pub fn local_memory_size(&self) -> usize {
        self.0.backend.groups().local_memory as usize
    }

    /// The bytes of its memory.
    pub fn memory_size(&self) -> u64 {
        self.timeline().map_or_else(|| host_memory(libc::_SC_PHYS_PAGES), |it| it.accelerator.memory_size())
    }

    /// How many of them no program holds. What Falx's pool keeps counts as held until [`trim`](Self::trim).
    ///
    /// # Errors
    ///
    /// The driver refuses.
    pub fn free_memory(&self) -> Result<u64> {
        self.timeline().map_or_else(|| Ok(host_memory(libc::_SC_AVPHYS_PAGES)), |it| Ok(it.accelerator.free_memory()?))
    }

    /// The bytes of its own memory that this process has asked its pool for so far, whether or not they are back there. The
    /// difference across some work is what that work allocated. The CPU has no pool, and gives 0.
    pub fn memory_requested(&self) -> u64 {
        self.timeline().map_or(0, Timeline::memory_requested)
    }

    /// Waits for the work on the device, and gives back the memory that its pool keeps for new buffers.
    pub fn trim(&self) {
        hold::release_all();
        self.0.held.trim();
        self.timeline().inspect(|timeline| timeline.trim());
    }

    #[inline]
    pub(crate) fn timeline(&self) -> Option<&'static Timeline> {
        self.0.timeline.as_ref()
    }

    /// Where a launch finds its code.
    pub(crate) fn kernels_for(&self, request: &Request) -> &'static Kernels {
        request.is_recorded.then(|| self.step_kernels(request.extents.items)).flatten().unwrap_or(&self.0.kernels)
    }

    /// Those for a step of a graph, if they are others. A step's code saves a fixed time, which only a small range feels.
    pub(crate) fn step_kernels(&self, items: u64) -> Option<&'static Kernels> {
        let OpenDevice { backend, kernels, step_kernels, .. } = self.0;
        let make = || Kernels::new(Box::leak(backend.for_graph_steps()?)).ok();
        (backend.widening(items) == Widening::Never && kernels.is_jit())
            .then(|| step_kernels.get_or_init(make).as_ref())
            .flatten()
    }

    /// The devices that there are, and the kinds that are absent.
    fn survey() -> (Vec<Self>, Vec<(DeviceKind, Error)>) {
        let (mut all, mut absent) = (Vec::new(), Vec::new());
        for kind in Self::kinds() {
            match Self::of_kind(kind) {
                Ok(devices) => all.extend(devices),
                Err(reason) => absent.push((kind, reason)),
            }
        }
        (all, absent)
    }

    fn kinds() -> impl Iterator<Item = DeviceKind> {
        DeviceKind::GPUS.iter().copied().chain(iter::once(DeviceKind::Cpu))
    }

    fn named(text: &str, local_rank: usize) -> Result<Self> {
        let unknown = || {
            let gpus = DeviceKind::GPUS.iter().map(|kind| format!("`{kind}`, "));
            let choices = format!("`cpu`, {}`cuda:N` for GPU number N, or `check`", String::from_iter(gpus));
            Error::new(ErrorKind::Unavailable, format!("`{text}` is not a device; use {choices}"))
        };
        let (name, index) = text.split_once(':').map_or((text, None), |(name, index)| (name, Some(index)));
        let mut kinds = Self::kinds().chain([DeviceKind::Check]);
        let kind = kinds.find(|kind| kind.to_string().eq_ignore_ascii_case(name.trim())).ok_or_else(unknown)?;
        let index = match index {
            Some(index) => index.trim().parse().map_err(|_| unknown())?,
            None if kind == DeviceKind::Check => CHECK_SUB_GROUP_SIZE,
            None => local_rank % count(kind)?,
        };
        Self::start(kind, index)
    }

    /// Opens a device, and shows that it can be used.
    fn start(kind: DeviceKind, index: usize) -> Result<Self> {
        let device = Self::open(kind, index)?;
        match device.timeline().map(Timeline::start) {
            Some(Err(error)) => Err(Error::new(ErrorKind::Unavailable, format!("{device} cannot be used: {error}"))),
            _ => Ok(device),
        }
    }

    fn open(kind: DeviceKind, index: usize) -> Result<Self> {
        static OPEN: OnceMap<(DeviceKind, usize), OpenDevice> = OnceMap::new();
        let open = || {
            let backend: &dyn Backend = Box::leak(driver::open(kind, index)?);
            Ok(OpenDevice {
                backend,
                kernels: Kernels::new(backend)?,
                step_kernels: OnceLock::new(),
                held: hold::Memory::default(),
                timeline: backend.accelerator().map(Timeline::new),
                index,
            })
        };
        OPEN.get_or_make((kind, index), open).map(Self)
    }
}

/// At least one, since opening a device that is not there says why.
fn count(kind: DeviceKind) -> Result<usize> {
    static COUNTS: OnceMap<DeviceKind, usize> = OnceMap::new();
    let count = COUNTS.get_or_make(kind, || driver::count(kind));
    count.map(|&count| count.max(1)).map_err(|error| Error::new(ErrorKind::Unavailable, error))
}

fn host_memory(pages: libc::c_int) -> u64 {
    // SAFETY: it only reads the system's figures.
    let [pages, size] = [pages, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) }.max(0) as u64);
    pages * size
}

/// Opens a device named as in `FALX_DEVICE`: `cpu`, `cuda`, `cuda:1`, `hip`, `check` or `check:64`. Case and spaces do not
/// matter.
impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::named(text, 0)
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
