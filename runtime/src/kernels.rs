//! From a kernel's source to its loaded code, through the caches.

use std::{
    ptr,
    sync::atomic::{AtomicPtr, Ordering},
};

use falx_backends::driver::{Backend, Executable};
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
    source: usize,
}

/// The kernels of one device.
pub struct Kernels {
    backend: &'static dyn Backend,
    /// The launch table.
    by_source: OnceMap<usize, Kernel>,
    /// Entries of `by_source`, or null, placed by a few bits of their key. Reading one takes no lock.
    recent: [AtomicPtr<Kernel>; 64],
    /// One instantiation can have several addresses, and different kernels can lower to the same IR.
    by_key: OnceMap<Key, Box<dyn Executable>>,
}

impl Kernels {
    pub fn new(backend: &'static dyn Backend) -> Self {
        Self {
            backend,
            by_source: OnceMap::new(),
            recent: [const { AtomicPtr::new(ptr::null_mut()) }; _],
            by_key: OnceMap::new(),
        }
    }

    pub fn get(&self, source: Source) -> Result<&'static Kernel> {
        // Functions are 16-aligned.
        let recent = &self.recent[source as usize / 16 % self.recent.len()];
        // SAFETY: only `'static` references are stored there.
        match unsafe { recent.load(Ordering::Acquire).as_ref() } {
            Some(kernel) if kernel.source == source as usize => Ok(kernel),
            _ => self
                .look_up(source)
                .inspect(|&kernel| recent.store(ptr::from_ref(kernel).cast_mut(), Ordering::Release)),
        }
    }

    fn look_up(&self, source: Source) -> Result<&'static Kernel> {
        self.by_source.get_or_make(source as usize, || {
            let program = source()?;
            let executable = self.executable(&program.kernel).map_err(|error| error.in_kernel(&program))?;
            Ok(Kernel { prints: program.kernel.prints(), program, executable, source: source as usize })
        })
    }

    fn executable(&self, kernel: &ir::Kernel) -> Result<&'static dyn Executable> {
        let key = Key::new(kernel, &self.backend.generator()).map_err(|error| Error::new(ErrorKind::Compile, error))?;
        Ok(&**self.by_key.get_or_make(key, || self.load_or_compile(key, kernel))?)
    }

    fn load_or_compile(&self, key: Key, kernel: &ir::Kernel) -> Result<Box<dyn Executable>> {
        let disk = Disk::global();
        if let Some(image) = disk.and_then(|disk| disk.load(key))
            // SAFETY: the checksum shows that this user stored these bytes under this key, which names this back end.
            && let Ok(executable) = unsafe { self.backend.load(&image) }
        {
            return Ok(executable);
        }
        let image = self.backend.compile(kernel)?;
        // SAFETY: this back end has just made it.
        let executable = unsafe { self.backend.load(&image) }?;
        if let Some(disk) = disk {
            disk.store(key, &image);
        }
        Ok(executable)
    }
}
