//! From a kernel's source to its loaded code, through the caches.

use std::{
    env, ptr,
    sync::atomic::{AtomicPtr, Ordering},
};

use falx_backends::{
    Widening,
    driver::{Backend, Compiler, Engine, Executable},
};
use falx_compiler::{
    Program,
    cache::{Disk, Key, OnceMap},
    ir,
};

use crate::{Error, ErrorKind, Result, arguments::Source};

/// A kernel that is ready to launch on one device.
pub struct Kernel {
    pub program: Program,
    pub executable: &'static dyn Executable,
    pub prints: bool,
    variant: Variant,
}

/// The address of a kernel's source, and the [`Widening`] that it is compiled with.
type Variant = (usize, u8);

/// The kernels of one device.
pub struct Kernels {
    backend: &'static dyn Backend,
    /// `FALX_WIDEN`, with which small tests reach the code of large launches.
    forced_widening: Option<Widening>,
    /// The launch table.
    by_source: OnceMap<Variant, Kernel>,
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
        Ok(Self { backend, forced_widening, by_source: OnceMap::new(), recent, by_key: OnceMap::new() })
    }

    /// The kernel for a launch of this many items.
    pub fn get(&self, source: Source, items: u64) -> Result<&'static Kernel> {
        let widening = self.forced_widening.unwrap_or_else(|| self.backend.widening(items));
        let variant = (source as usize, widening as u8);
        // Functions are 16-aligned.
        let recent = &self.recent[(variant.0 / 16 + usize::from(variant.1)) % self.recent.len()];
        // SAFETY: only `'static` references are stored there.
        if let Some(kernel) = unsafe { recent.load(Ordering::Acquire).as_ref() }.filter(|it| it.variant == variant) {
            return Ok(kernel);
        }
        let kernel = self.by_source.get_or_make(variant, || {
            let program = source()?;
            let executable = self.executable(&program.kernel, widening).map_err(|error| error.in_kernel(&program))?;
            Ok::<_, Error>(Kernel { prints: program.kernel.prints(), program, executable, variant })
        })?;
        recent.store(ptr::from_ref(kernel).cast_mut(), Ordering::Release);
        Ok(kernel)
    }

    fn executable(&self, kernel: &ir::Kernel, widening: Widening) -> Result<&'static dyn Executable> {
        let compiler = match self.backend.engine() {
            Engine::Compiler(compiler) => compiler,
            Engine::Interpreter(prepare) => return Ok(Box::leak(prepare(kernel)?)),
        };
        let key =
            Key::new(kernel, &compiler.generator(widening)).map_err(|error| Error::new(ErrorKind::Compile, error))?;
        Ok(&**self.by_key.get_or_make(key, || Self::load_or_compile(compiler, key, kernel, widening))?)
    }

    fn load_or_compile(
        compiler: &dyn Compiler,
        key: Key,
        kernel: &ir::Kernel,
        widening: Widening,
    ) -> Result<Box<dyn Executable>> {
        let disk = Disk::global();
        if let Some(image) = disk.and_then(|disk| disk.load(key))
            // SAFETY: the checksum shows that this user stored these bytes under this key, which names this back end.
            && let Ok(executable) = unsafe { compiler.load(&image) }
        {
            return Ok(executable);
        }
        let image = compiler.compile(kernel, widening)?;
        // SAFETY: this back end has just made it.
        let executable = unsafe { compiler.load(&image) }?;
        if let Some(disk) = disk {
            disk.store(key, &image);
        }
        Ok(executable)
    }
}
