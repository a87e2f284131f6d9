//! From a kernel's source to its loaded code, through the caches.

use std::{
    env, ptr,
    sync::atomic::{AtomicPtr, Ordering},
};

use falx_backends::{
    Widening,
    driver::{Backend, Compiler, Engine, Executable, GroupLimits},
};
use falx_compiler::{
    Program,
    cache::{Disk, Key, OnceMap},
    ir,
    source::Specialization,
};

use tracing::{Span, field::Empty};

use crate::{
    Error, ErrorKind, Result,
    jobs::{guard_exit_before_drivers, holding_off_exit, is_worker},
    launch::Request,
    range::Extents,
};

/// A kernel that is ready to launch on one device.
pub struct Kernel {
    pub program: Program,
    pub executable: &'static dyn Executable,
    pub prints: bool,
    /// The bytes of local memory that it declares.
    pub local_size: u64,
    /// Where the arguments have the address of each buffer that its atomics work on.
    pub atomic_buffers: Vec<u32>,
    variant: Variant,
}

/// The address of a kernel's source, the [`Widening`] that it is compiled with, and what lowering is told.
type Variant = (usize, Widening, Specialization);

/// The kernels of one device.
pub struct Kernels {
    backend: &'static dyn Backend,
    groups: GroupLimits,
    traces: bool,
    /// `FALX_WIDEN`, with which small tests reach the code of large launches.
    forced_widening: Option<Widening>,
    /// The launch table.
    by_source: OnceMap<(usize, u8, Specialization), Kernel>,
    /// Entries of `by_source`, or null, placed by a few bits of their key. Reading one takes no lock.
    recent: [AtomicPtr<Kernel>; 64],
    /// One instantiation can have several addresses, and different kernels can lower to the same IR.
    by_key: OnceMap<Key, Box<dyn Executable>>,
}

impl Kernels {
    pub fn new(backend: &'static dyn Backend) -> Result<Self> {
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
        Ok(Self { backend, groups, traces, forced_widening, by_source: OnceMap::new(), recent, by_key: OnceMap::new() })
    }

    /// The kernel for a launch. A GPU's wide accesses need each buffer to start at an aligned address.
    pub fn get(&self, request: &Request, is_aligned: bool) -> Result<&'static Kernel> {
        self.check_group(&request.extents)?;
        let variant = self.variant(request, is_aligned);
        if let Some(kernel) = self.find_recent(&variant) {
            return Ok(kernel);
        }
        let key = (variant.0, variant.1 as u8, variant.2);
        let kernel = self.by_source.get_or_make(key, || self.make(request, variant))?;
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
        &self.recent[(variant.0 / 16 + variant.1 as usize) % self.recent.len()]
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
        (
            *source as usize,
            widening,
            Specialization { group, has_offset: extents.offset.is_some(), traces: self.traces },
        )
    }

    #[cold]
    fn make(&self, request: &Request, variant: Variant) -> Result<Kernel> {
        let span =
            tracing::info_span!("compile", kernel = Empty, device = self.backend.name(), cached = Empty).entered();
        let program = (request.source)(variant.2)?;
        span.record("kernel", &program.name);
        let executable =
            self.executable(&program.kernel, variant.1, &span).map_err(|error| error.in_kernel(&program))?;
        let (local_size, atomic_buffers) = (local_size(&program.kernel), atomic_buffers(&program.kernel));
        Ok(Kernel { prints: program.kernel.prints(), local_size, atomic_buffers, program, executable, variant })
    }

    fn executable(&self, kernel: &ir::Kernel, widening: Widening, span: &Span) -> Result<&'static dyn Executable> {
        let compiler = match self.backend.engine() {
            Engine::Compiler(compiler) => compiler,
            Engine::Interpreter(prepare) => return Ok(Box::leak(prepare(kernel)?)),
        };
        let key =
            Key::new(kernel, &compiler.generator(widening)).map_err(|error| Error::new(ErrorKind::Compile, error))?;
        Ok(&**self.by_key.get_or_make(key, || Self::load_or_compile(compiler, key, kernel, widening, span))?)
    }

    fn load_or_compile(
        compiler: &dyn Compiler,
        key: Key,
        kernel: &ir::Kernel,
        widening: Widening,
        span: &Span,
    ) -> Result<Box<dyn Executable>> {
        let disk = Disk::global();
        if let Some(image) = disk.and_then(|disk| disk.load(key))
            // SAFETY: the checksum shows that this user stored these bytes under this key, which names this back end.
            && let Ok(executable) = unsafe { compiler.load(&image) }
        {
            span.record("cached", true);
            return Ok(executable);
        }
        let image = Self::compile(compiler, kernel, widening)?;
        // SAFETY: this back end has just made it.
        let executable = unsafe { compiler.load(&image) }?;
        if let Some(disk) = disk {
            disk.store(key, &image);
        }
        Ok(executable)
    }

    /// A host task may be compiling when the process exits, which must wait before it runs LLVM's destructors.
    fn compile(compiler: &dyn Compiler, kernel: &ir::Kernel, widening: Widening) -> Result<Vec<u8>> {
        if !is_worker() {
            return Ok(compiler.compile(kernel, widening)?);
        }
        holding_off_exit(|| {
            // Any error comes again from compiling.
            _ = falx_compiler::llvm::open();
            guard_exit_before_drivers();
            Ok(compiler.compile(kernel, widening)?)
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
