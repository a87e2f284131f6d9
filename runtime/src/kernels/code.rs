//! From a kernel's IR to its loaded code: from a bundle, from the disk cache, or by compiling.

use std::{env, sync::Once, time::Instant};

use falx_backends::{
    Generator, Options, Target, TargetList, Widening,
    driver::{self, Backend, Compiler, DriverError, Engine, Executable},
};
use falx_compiler::{
    Program,
    cache::{Disk, Key, OnceMap},
    ir, llvm,
    passes::Note,
    source::Specialization,
};
use tracing::Span;

use super::{Notes, background};
use crate::{
    Error, ErrorKind, Result, bundle,
    jobs::{guard_exit_before_drivers, holding_off_exit, is_worker},
    launch::Request,
    tool::{self, Tool},
};

/// Code that is ready to launch.
pub struct Loaded {
    pub executable: Box<dyn Executable>,
    /// What its passes said.
    pub notes: Vec<Note>,
    /// An interpreter's has none.
    key: Option<Key>,
}

/// The code that one device has loaded.
pub struct Loader {
    backend: &'static dyn Backend,
    /// The vendor-specific target that `FALX_TARGETS` gives the device.
    specific: Option<Target>,
    lines: bool,
    /// One instantiation can have several addresses, and different kernels can lower to the same IR.
    by_key: OnceMap<Key, Loaded>,
}

impl Loader {
    pub fn new(backend: &'static dyn Backend) -> Result<Self> {
        let tool = tool::connect()?;
        if tool.is_none() {
            bundle::read_environment()?;
        }
        let targets = read_targets()?;
        let specific = match backend.engine() {
            Engine::Compiler(compiler) => pick(&targets, compiler.target())?,
            Engine::Interpreter(_) => None,
        };
        let lines = (super::is_set("FALX_LINES") || tool.is_some_and(Tool::wants_lines)) && has_llvm();
        Ok(Self { backend, specific, lines, by_key: OnceMap::new() })
    }

    /// Whether code can be made for particular launches: specialised, fused or tuned.
    pub fn is_jit(&self) -> bool {
        matches!(self.backend.engine(), Engine::Compiler(_)) && self.specific.is_none() && has_llvm()
    }

    /// Lowers a kernel for the target of this device's code.
    pub fn lower(&self, request: &Request, specialization: Specialization) -> Result<Program> {
        let lower =
            |architecture| (request.source)(Specialization { architecture, lines: self.lines, ..specialization });
        let program = match self.backend.engine() {
            Engine::Interpreter(_) => lower(Default::default())?,
            Engine::Compiler(compiler) => {
                // A kernel may ask for its target, so each has its own IR.
                let bundled = (!has_llvm()).then(|| self.usable(compiler)).into_iter().flatten().find_map(|target| {
                    let program = lower(target.architecture()).ok()?;
                    bundle::find(&program.kernel, &target, Default::default()).and(Some(program))
                });
                bundled.map_or_else(|| lower(self.target(compiler).architecture()), Ok)?
            }
        };
        if let Some(tool) = tool::connected() {
            tool.compile_ahead(request);
        }
        Ok(program)
    }

    /// The code that a kernel starts with, which a bundle may have.
    pub fn load_generic(&self, program: &Program, options: Options, span: &Span) -> Result<&'static Loaded> {
        let (Engine::Compiler(compiler), kernel) = (self.backend.engine(), &program.kernel) else {
            return self.load(&program.kernel, options, span);
        };
        let usable = self.usable(compiler);
        // Other choices than a bundle's change no result, so they are given up only where nothing can be compiled.
        let is_plain = options == options.widening.into() && options.widening != Widening::Always;
        let find = |target| bundle::find(kernel, target, options.widening);
        if let Some(image) = usable.iter().filter(|_| is_plain || !has_llvm()).find_map(find) {
            let key = Key::of((compiler.generator(options), image));
            // Only a driver's part is worth keeping.
            let disk = compiler.compiling_driver().and_then(|_| Disk::global());
            span.record("cached", true);
            return self.load_or_make(compiler, key, disk, span, || Ok(compiler.finish(kernel, image)?));
        }
        self.load(kernel, options, span).map_err(|error| match bundle::explain_miss(program, &usable) {
            Some(reason) if !has_llvm() => {
                Error::new(error.kind(), format!("{reason}\nIt cannot be compiled here: {error}"))
            }
            _ => error,
        })
    }

    pub fn load(&self, kernel: &ir::Kernel, options: Options, span: &Span) -> Result<&'static Loaded> {
        let compiler = match self.backend.engine() {
            Engine::Compiler(compiler) => compiler,
            Engine::Interpreter(prepare) => {
                return Ok(Box::leak(Box::new(Loaded { executable: prepare(kernel)?, notes: Vec::new(), key: None })));
            }
        };
        let target = self.target(compiler);
        let key = key(kernel, &format!("{target} {}", compiler.generator(options)))?;
        self.load_or_make(compiler, key, Disk::global(), span, || {
            let start = Instant::now();
            let image = with_llvm(|| compile(compiler, kernel, target, options))?;
            if let Some(tool) = tool::connected().filter(|tool| tool.orders.watches) {
                // SAFETY: this back end has just made the image.
                tool.compiled(key, (kernel, target, options), start.elapsed(), unsafe { compiler.resources(&image) });
            }
            Ok(image)
        })
    }

    /// Tells the `falx` command of a kernel, if that is watching.
    pub fn announce(&self, program: &Program, source: usize, notes: Notes, generic: &Loaded) {
        if let Some((tool, key)) = tool::connected().filter(|tool| tool.orders.watches).zip(generic.key) {
            tool.ready(program, source, notes, self.backend, key);
        }
    }

    /// What to compile for.
    fn target<'a>(&'a self, compiler: &'a dyn Compiler) -> &'a Target {
        self.specific.as_ref().unwrap_or(compiler.target())
    }

    /// The targets whose bundled code may run, best first. Code for an older one is the last resort.
    fn usable(&self, compiler: &dyn Compiler) -> Vec<Target> {
        let own = self.target(compiler);
        let mut targets = bundle::targets();
        targets.retain(|it| !has_llvm() && self.specific.is_none() && it != own && own.best_of([it]).is_some());
        targets.insert(0, own.clone());
        targets
    }

    fn load_or_make(
        &self,
        compiler: &dyn Compiler,
        key: Key,
        disk: Option<&Disk>,
        span: &Span,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<&'static Loaded> {
        let load = |image: &[u8]| {
            // SAFETY: this back end has just made or finished the image, or the checksum shows that this user stored it
            // under this key, which names this back end.
            let mut executable = unsafe { compiler.load(image) }?;
            if let Some(tool) = tool::connected() {
                executable = tool.mark(executable, key);
            }
            Ok::<_, Error>(Loaded { executable, notes: driver::notes(image)?, key: Some(key) })
        };
        self.by_key.get_or_make(key, || {
            if let Some(Ok(loaded)) = disk.and_then(|disk| disk.load(key)).map(|image| load(&image)) {
                span.record("cached", true);
                return Ok(loaded);
            }
            let image = make()?;
            load(&image).inspect(|_| _ = disk.inspect(|disk| disk.store(key, &image)))
        })
    }
}

pub fn key(kernel: &ir::Kernel, generator: &str) -> Result<Key> {
    Key::new(kernel, generator).map_err(|error| Error::new(ErrorKind::Compile, error))
}

fn has_llvm() -> bool {
    llvm::identity().is_ok()
}

fn read_targets() -> Result<TargetList> {
    match env::var_os("FALX_TARGETS").unwrap_or_default().to_string_lossy().trim() {
        "" => Ok(TargetList::DEFAULT),
        text => text.parse().map_err(|error| Error::new(ErrorKind::Invalid, format!("FALX_TARGETS is wrong: {error}"))),
    }
}

/// The vendor-specific target of a device, or `None` if it is left to `generic`.
fn pick(targets: &TargetList, own: &Target) -> Result<Option<Target>> {
    // An AMD GPU's own target also has the code object version that its runtime takes.
    let is_own = targets.specific.iter().any(|it| it.architecture() == own.architecture());
    match is_own.then_some(own).or(own.best_of(&targets.specific)) {
        None if !targets.has_generic => {
            let message =
                format!("FALX_TARGETS is `{targets}`, which has nothing for {}; add that, or `generic`", own.name());
            Err(Error::new(ErrorKind::Unavailable, message))
        }
        target => Ok(target.cloned()),
    }
}

fn compile(
    compiler: &dyn Compiler,
    kernel: &ir::Kernel,
    target: &Target,
    options: Options,
) -> Result<Vec<u8>, DriverError> {
    if target == compiler.target() {
        return compiler.compile(kernel, options);
    }
    compiler.finish(kernel, &driver::pack(Generator { target, options }.code(kernel)?))
}

/// Another thread may be compiling when the process exits, which must wait before it runs LLVM's destructors.
pub fn with_llvm<T>(compile: impl FnOnce() -> T) -> T {
    static OPENED: Once = Once::new();
    if !is_worker() {
        let outcome = compile();
        OPENED.call_once(background::stop_at_exit);
        return outcome;
    }
    holding_off_exit(|| {
        // Any error comes again from compiling.
        _ = llvm::open();
        guard_exit_before_drivers();
        compile()
    })
}
