//! From a kernel's source to its loaded code, through the caches.

mod background;
mod code;
mod constants;
mod observer;
mod report;
mod settings;
mod stopwatch;
mod tuner;
mod variants;

use std::{
    env, ptr,
    sync::atomic::{AtomicPtr, AtomicUsize, Ordering},
};

pub use background::compile_in_background;
pub use background::wait_for_compiles;
pub use code::with_llvm;
use code::{Loaded, Loader};
use constants::Constants;
use falx_backends::{
    Options, Widening,
    driver::{Backend, Block, DriverError, GroupLimits, Stream},
};
use falx_compiler::{Program, cache::OnceMap, ir, passes::Pass, source::Specialization};
use report::is_set;
pub use report::{KernelReport, Notes, report};
pub use settings::Settings;
use stopwatch::Stopwatch;
use tracing::field::Empty;
use variants::Variants;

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
    options: Options,
    variants: Variants,
    constants: Option<Box<Constants>>,
    /// It shares this with the kernels for its constants.
    generation: &'static AtomicUsize,
    workshop: &'static Workshop,
}

/// What one device's kernels are made and tuned with.
struct Workshop {
    backend: &'static dyn Backend,
    loader: Loader,
    stopwatch: Stopwatch,
    /// Whether `FALX_WIDEN` forbids all widening.
    is_narrow: bool,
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
        let kernel = self.for_constants(block)?;
        // SAFETY: the caller's promise, and the variant suits the block.
        unsafe {
            match kernel.special(block, false) {
                Some(special) => special.launch(kernel, block, stream),
                None => kernel.generic.executable.launch(block, stream),
            }
        }
    }

    /// The same into a stream that is capturing a graph, where nothing can be timed.
    ///
    /// # Safety
    ///
    /// That of [`Self::launch`].
    pub unsafe fn capture(&'static self, block: &mut Block, stream: Stream) -> Result<(), DriverError> {
        let kernel = self.for_constants(block)?;
        let loaded = kernel.special(block, true).map_or(kernel.generic, |special| special.best());
        // SAFETY: as in `launch`.
        unsafe { loaded.executable.launch(block, stream) }
    }

    #[inline]
    fn for_constants(&'static self, block: &mut Block) -> Result<&'static Self, DriverError> {
        self.constants.as_ref().map_or(Ok(self), |constants| constants.kernel(self, block))
    }

    /// Rises whenever better code arrives, so that a graph from before is worth capturing again.
    pub fn generation(&self) -> usize {
        self.generation.load(Ordering::Acquire)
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
    workshop: &'static Workshop,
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
            workshop: Box::leak(Box::new(Workshop {
                backend,
                loader: Loader::new(backend)?,
                stopwatch: Stopwatch::new(backend.accelerator()),
                is_narrow: forced_widening == Some(Widening::Never),
            })),
        })
    }

    /// The kernel for a launch. A GPU's wide accesses need each buffer to start at an aligned address.
    pub fn get(&self, request: &Request, is_aligned: bool) -> Result<&'static Kernel> {
        self.check_group(&request.extents)?;
        let variant = self.variant(request, is_aligned);
        if let Some(kernel) = self.find_recent(&variant) {
            return Ok(kernel);
        }
        let lower = || self.workshop.loader.lower(request, variant.specialization);
        let kernel = self.by_source.get_or_make(variant, || self.workshop.make(lower, variant, None))?;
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
        self.workshop.loader.is_jit()
    }

    /// Compiles code that the runtime has made to run in place of some kernels, which word its panics. The caller keeps it.
    pub fn adopt(&self, name: String, kernel: ir::Kernel, replaced: &[&Kernel]) -> Result<Kernel> {
        // One that has a buffer which is not aligned must not be widened.
        let like = replaced.iter().find(|it| it.variant.widening == Widening::Never).unwrap_or(&replaced[0]);
        self.workshop.make(|| Ok(Program::derived(name, kernel, &replaced[0].program)), like.variant, None)
    }
}

impl Workshop {
    /// Compiles a kernel's generic code. It has a `general` kernel if it is for some values of that one's constants.
    #[cold]
    fn make(
        &'static self,
        lower: impl FnOnce() -> Result<Program>,
        variant: Variant,
        general: Option<&Kernel>,
    ) -> Result<Kernel> {
        let span =
            tracing::info_span!("compile", kernel = Empty, device = self.backend.name(), cached = Empty).entered();
        let program = lower()?;
        span.record("kernel", &program.name);
        let off = if self.is_narrow { variant.settings.off.with(Pass::Widen) } else { variant.settings.off };
        let options = Options { off, ..variant.widening.into() };
        let generic = match general {
            Some(_) => self.loader.load(&program.kernel, options, &span),
            None => self.loader.load_generic(&program, options, &span),
        };
        let generic = generic.map_err(|error| error.in_kernel(&program))?;
        let notes = general.map_or_else(|| Notes::new(&program.name, self.backend.name()), |general| general.notes);
        if general.is_none() {
            self.loader.announce(&program, variant.source, notes, generic);
        }
        generic.notes.iter().for_each(|note| notes.add(note.clone()));
        let obstacle = match () {
            () if off.contains(Pass::Specialize) => Some("it is turned off"),
            () => (!self.loader.is_jit()).then_some("its code is not compiled for this device as it runs"),
        };
        let constants = obstacle.is_none().then(|| Constants::of(&program)).flatten().map(Box::new);
        let (variants, obstacle) = Variants::new(&program.kernel, obstacle, self.backend.accelerator().is_some());
        notes.add(Pass::Specialize.skipped(obstacle.unwrap_or(variants::NOT_YET)));
        Ok(Kernel {
            prints: program.kernel.prints(),
            local_size: local_size(&program.kernel),
            atomic_buffers: atomic_buffers(&program.kernel),
            notes,
            habits: Habits::default(),
            program,
            generic,
            variant,
            options,
            variants,
            constants,
            generation: general.map_or_else(|| &*Box::leak(Box::default()), |general| general.generation),
            workshop: self,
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
pub fn local_size(kernel: &ir::Kernel) -> u64 {
    let sizes = kernel.memories.values().filter_map(|memory| match memory.space {
        ir::Space::Local { size } => Some(u64::from(size).next_multiple_of(memory.align.max(16).into())),
        _ => None,
    });
    sizes.sum()
}
