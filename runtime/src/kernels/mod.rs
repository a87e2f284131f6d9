//! From a kernel's source to its loaded code, through the caches.

mod background;
mod code;
mod report;
mod settings;

use std::{
    env, ptr,
    sync::atomic::{AtomicPtr, Ordering},
};

pub use background::compile_in_background;
pub use background::wait_for_compiles;
use code::{Loaded, Loader};
use falx_backends::{
    Options, Widening,
    driver::{Backend, Block, DriverError, GroupLimits, Stream},
};
use falx_compiler::{Program, cache::OnceMap, ir, source::Specialization};
use report::Notes;
pub use report::{KernelReport, report};
pub use settings::Settings;
use tracing::field::Empty;

use crate::{Error, ErrorKind, Result, hold::Habits, launch::Request, range::Extents};

/// A kernel that is ready to launch on one device.
pub struct Kernel {
    pub program: Program,
    pub prints: bool,
    /// The bytes of local memory that it declares.
    pub local_size: u64,
    /// Where the arguments have the address of each buffer that its atomics work on.
    pub atomic_buffers: Vec<u32>,
    pub notes: Notes,
    pub habits: Habits,
    generic: &'static Loaded,
    variant: Variant,
}

/// What picks a kernel's generic code.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Variant {
    /// The address of its source.
    source: usize,
    widening: Widening,
    specialization: Specialization,
    settings: Settings,
}

impl Kernel {
    /// Launches the best code that it has for these arguments.
    ///
    /// # Safety
    ///
    /// That of [`Executable::launch`](falx_backends::driver::Executable::launch).
    #[inline]
    pub unsafe fn launch(&'static self, block: &mut Block, stream: Stream) -> Result<(), DriverError> {
        // SAFETY: the caller's promise.
        unsafe { self.generic.executable.launch(block, stream) }
    }

    /// The same into a stream that is capturing a graph, where nothing can be timed.
    ///
    /// # Safety
    ///
    /// That of [`Self::launch`].
    pub unsafe fn capture(&'static self, block: &mut Block, stream: Stream) -> Result<(), DriverError> {
        // SAFETY: the caller's promise.
        unsafe { self.launch(block, stream) }
    }

    /// Rises whenever better code arrives, so that a graph from before is worth capturing again.
    pub fn generation(&self) -> usize {
        0
    }

    /// Those of the thread that asked for it.
    pub fn settings(&self) -> Settings {
        self.variant.settings
    }
}

/// The kernels of one device.
pub struct Kernels {
    backend: &'static dyn Backend,
    groups: GroupLimits,
    traces: bool,
    /// `FALX_WIDEN`, with which small tests reach the code of large launches.
    forced_widening: Option<Widening>,
    /// The launch table.
    by_source: OnceMap<Variant, Kernel>,
    /// Entries of `by_source`, or null, placed by a few bits of their key. Reading one takes no lock.
    recent: [AtomicPtr<Kernel>; 64],
    loader: Loader,
}

impl Kernels {
    pub fn new(backend: &'static dyn Backend) -> Result<Self> {
        Settings::read_environment()?;
        let forced_widening = match env::var_os("FALX_WIDEN").unwrap_or_default().to_string_lossy().as_ref() {
            "" => None,
            "always" => Some(Widening::Always),
            "never" => Some(Widening::Never),
            other => {
                return Err(Error::new(
                    ErrorKind::Invalid,
                    format!("FALX_WIDEN is `{other}`, but must be `always` or `never`"),
                ));
            }
        };
        let recent = [const { AtomicPtr::new(ptr::null_mut()) }; _];
        let (groups, traces) = (backend.groups(), backend.traces());
        Ok(Self {
            backend,
            groups,
            traces,
            forced_widening,
            by_source: OnceMap::new(),
            recent,
            loader: Loader::new(backend)?,
        })
    }

    /// The kernel for a launch. A GPU's wide accesses need each buffer to start at an aligned address.
    pub fn get(&self, request: &Request, is_aligned: bool) -> Result<&'static Kernel> {
        self.check_group(&request.extents)?;
        let variant = self.variant(request, is_aligned);
        if let Some(kernel) = self.find_recent(&variant) {
            return Ok(kernel);
        }
        let lower = || self.loader.lower(request, variant.specialization);
        let kernel = self.by_source.get_or_make(variant, || self.make(lower, variant))?;
        self.recent_place(&variant).store(ptr::from_ref(kernel).cast_mut(), Ordering::Release);
        Ok(kernel)
    }

    pub fn check_group(&self, extents: &Extents) -> Result<()> {
        extents.group.map_or(Ok(()), |group| extents.check_group(group, &self.groups))
    }

    /// The kernel for a launch on aligned buffers, if it was used lately. Its groups are not checked.
    #[inline(always)]
    pub fn recent(&self, request: &Request) -> Option<&'static Kernel> {
        self.find_recent(&self.variant(request, true))
    }

    #[inline(always)]
    fn find_recent(&self, variant: &Variant) -> Option<&'static Kernel> {
        // SAFETY: only `'static` references are stored there.
        unsafe { self.recent_place(variant).load(Ordering::Acquire).as_ref() }.filter(|it| it.variant == *variant)
    }

    #[inline(always)]
    fn recent_place(&self, variant: &Variant) -> &AtomicPtr<Kernel> {
        // Functions are 16-aligned.
        &self.recent[(variant.source / 16 + variant.widening as usize) % self.recent.len()]
    }

    #[inline(always)]
    fn variant(&self, Request { source, extents, covering_group, .. }: &Request, is_aligned: bool) -> Variant {
        let widening = match self.forced_widening {
            _ if !is_aligned => Widening::Never,
            Some(widening) => widening,
            None => self.backend.widening(extents.items),
        };
        let sub_group_size = self.groups.sub_group_size;
        let group = extents
            .group
            .or(*covering_group)
            .map(|[z, y, x]| ir::Group { size: [z as u32, y as u32, x as u32], sub_group_size });
        let specialization = Specialization {
            group,
            has_offset: extents.offset.is_some(),
            traces: self.traces,
            ..Specialization::default()
        };
        Variant { source: *source as usize, widening, specialization, settings: Settings::current() }
    }

    /// Whether code can be made for particular launches: specialised, fused or tuned.
    pub fn is_jit(&self) -> bool {
        self.loader.is_jit()
    }

    /// Compiles code that the runtime has made to run in place of some kernels, which word its panics. The caller keeps it.
    pub fn adopt(&self, name: String, kernel: ir::Kernel, replaced: &[&Kernel]) -> Result<Kernel> {
        // One that has a buffer which is not aligned must not be widened.
        let like = replaced.iter().find(|it| it.variant.widening == Widening::Never).unwrap_or(&replaced[0]);
        let (location, (messages, origins)) = (replaced[0].program.location.clone(), Default::default());
        self.make(|| Ok(Program { name, location, kernel, messages, origins }), like.variant)
    }

    #[cold]
    fn make(&self, lower: impl FnOnce() -> Result<Program>, variant: Variant) -> Result<Kernel> {
        let span =
            tracing::info_span!("compile", kernel = Empty, device = self.backend.name(), cached = Empty).entered();
        let program = lower()?;
        span.record("kernel", &program.name);
        let options = Options { off: variant.settings.off, ..variant.widening.into() };
        let generic = self.loader.load_generic(&program, options, &span).map_err(|error| error.in_kernel(&program))?;
        let notes = Notes::new(&program.name, self.backend.name());
        generic.notes.iter().for_each(|note| notes.add(note.clone()));
        let (local_size, atomic_buffers) = (local_size(&program.kernel), atomic_buffers(&program.kernel));
        Ok(Kernel {
            prints: program.kernel.prints(),
            local_size,
            atomic_buffers,
            notes,
            habits: Habits::default(),
            program,
            generic,
            variant,
        })
    }
}

fn atomic_buffers(kernel: &ir::Kernel) -> Vec<u32> {
    let atomics = kernel.instructions().filter(|it| matches!(it.op, ir::Op::Atomic(_)));
    let places = atomics.filter_map(|it| match kernel.memories[it.op.memory()?].space {
        ir::Space::Buffer { address_at, .. } => Some(address_at),
        _ => None,
    });
    places.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// The most that a kernel's fixed local memory takes, in whatever order it is laid out.
fn local_size(kernel: &ir::Kernel) -> u64 {
    let sizes = kernel.memories.values().filter_map(|memory| match memory.space {
        ir::Space::Local { size } => Some(u64::from(size).next_multiple_of(memory.align.max(16).into())),
        _ => None,
    });
    sizes.sum()
}
