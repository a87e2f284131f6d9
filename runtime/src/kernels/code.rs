//! From a kernel's IR to its loaded code, through the disk cache.

use std::sync::Once;

use falx_backends::{
    Options,
    driver::{self, Backend, Compiler, Engine, Executable},
};
use falx_compiler::{
    Program,
    cache::{Disk, Key, OnceMap},
    ir,
    passes::Note,
    source::Specialization,
};
use tracing::Span;

use super::background;
use crate::{
    Error, ErrorKind, Result,
    jobs::{guard_exit_before_drivers, holding_off_exit, is_worker},
    launch::Request,
};

/// Code that is ready to launch.
pub struct Loaded {
    pub executable: Box<dyn Executable>,
    /// What its passes said.
    pub notes: Vec<Note>,
}

/// The code that one device has loaded.
pub struct Loader {
    backend: &'static dyn Backend,
    /// One instantiation can have several addresses, and different kernels can lower to the same IR.
    by_key: OnceMap<Key, Loaded>,
}

impl Loader {
    pub fn new(backend: &'static dyn Backend) -> Result<Self> {
        Ok(Self { backend, by_key: OnceMap::new() })
    }

    /// Lowers a kernel for the target of this device's code.
    pub fn lower(&self, request: &Request, specialization: Specialization) -> Result<Program> {
        let architecture = match self.backend.engine() {
            Engine::Compiler(compiler) => compiler.target().architecture(),
            Engine::Interpreter(_) => Default::default(),
        };
        Ok((request.source)(Specialization { architecture, ..specialization })?)
    }

    /// The code that a kernel starts with.
    pub fn load_generic(&self, program: &Program, options: Options, span: &Span) -> Result<&'static Loaded> {
        self.load(&program.kernel, options, span)
    }

    /// Whether code can be made for particular launches: specialised, fused or tuned.
    pub fn is_jit(&self) -> bool {
        matches!(self.backend.engine(), Engine::Compiler(_))
    }

    pub fn load(&self, kernel: &ir::Kernel, options: Options, span: &Span) -> Result<&'static Loaded> {
        let compiler = match self.backend.engine() {
            Engine::Compiler(compiler) => compiler,
            Engine::Interpreter(prepare) => {
                return Ok(Box::leak(Box::new(Loaded { executable: prepare(kernel)?, notes: Vec::new() })));
            }
        };
        let key = key(kernel, &compiler.generator(options))?;
        self.by_key.get_or_make(key, || load_or_compile(compiler, key, kernel, options, span))
    }
}

pub fn key(kernel: &ir::Kernel, generator: &str) -> Result<Key> {
    Key::new(kernel, generator).map_err(|error| Error::new(ErrorKind::Compile, error))
}

fn load_or_compile(
    compiler: &dyn Compiler,
    key: Key,
    kernel: &ir::Kernel,
    options: Options,
    span: &Span,
) -> Result<Loaded> {
    // SAFETY: this back end has just made the image, or the checksum shows that this user stored it under this key, which
    // names this back end.
    let load = |image: &[u8]| Ok(Loaded { executable: unsafe { compiler.load(image) }?, notes: driver::notes(image)? });
    let disk = Disk::global();
    if let Some(Ok(loaded)) = disk.and_then(|disk| disk.load(key)).map(|image| load(&image)) {
        span.record("cached", true);
        return Ok(loaded);
    }
    let image = compile(compiler, kernel, options)?;
    let loaded: Result<_> = load(&image);
    if let (Some(disk), Ok(_)) = (disk, &loaded) {
        disk.store(key, &image);
    }
    loaded
}

/// Another thread may be compiling when the process exits, which must wait before it runs LLVM's destructors.
fn compile(compiler: &dyn Compiler, kernel: &ir::Kernel, options: Options) -> Result<Vec<u8>> {
    static OPENED: Once = Once::new();
    let compile = || Ok(compiler.compile(kernel, options)?);
    if !is_worker() {
        let image = compile();
        OPENED.call_once(background::stop_at_exit);
        return image;
    }
    holding_off_exit(|| {
        // Any error comes again from compiling.
        _ = falx_compiler::llvm::open();
        guard_exit_before_drivers();
        compile()
    })
}
