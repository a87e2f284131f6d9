//! What can go wrong.

use std::{
    error, fmt, io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use falx_backends::{
    abi::PanicRecord,
    driver::{DriverError, Finding},
};
use falx_compiler::{Location, LowerError, Program, ir::Site};

use crate::{findings, jobs::drop_later};

/// The result of anything in Falx that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The device that was asked for does not exist or cannot be used.
    Unavailable,
    /// A kernel could not be compiled.
    Compile,
    /// A kernel panicked.
    Panic,
    /// The `check` device found a data race, a read of unwritten local memory, or a collective that an item missed.
    Check,
    /// A range, an argument or a length is beyond what works.
    Invalid,
    /// The host or the device has too little memory.
    OutOfMemory,
    /// The driver refused a call, or lost the device.
    Driver,
    /// A reader or a writer failed.
    Io,
    /// A host task or an interop call panicked or returned an error.
    Task,
}

/// A failure. `Debug` prints what `Display` does, so `main` can return it.
#[derive(Clone)]
pub struct Error(Arc<Cause>);

#[derive(Clone)]
struct Cause {
    kind: ErrorKind,
    message: String,
    kernel: Option<String>,
    location: Option<Location>,
    item: Option<Vec<usize>>,
    /// The user's own error, or the system's.
    source: Option<Arc<Foreign>>,
    /// Whether this failure reached later work through a buffer or an event.
    inherited: bool,
    /// Whether it arose after the kernel's items, as the shares of a reduction were combined.
    is_from_combining: bool,
    /// Whether the user has been given it or an heir of it, in which case `Queue::wait` does not repeat it.
    reported: Arc<AtomicBool>,
}

/// An error from outside. It may own anything, even a buffer, while failures are dropped under the runtime's locks.
struct Foreign(Option<Box<dyn error::Error + Send + Sync>>);

impl Drop for Foreign {
    fn drop(&mut self) {
        drop_later(self.0.take());
    }
}

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong. For a panic, this is its message alone.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The name of the kernel that failed.
    pub fn kernel(&self) -> Option<&str> {
        self.0.kernel.as_deref()
    }

    /// The file, line and column of a panic, of what `check` found, or of code that cannot be compiled.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// The item that panicked or that `check` stopped, with one index for each of the range's dimensions.
    pub fn item(&self) -> Option<&[usize]> {
        self.0.item.as_deref()
    }

    /// A library's refusal of its arguments.
    #[doc(hidden)]
    pub fn invalid(message: String) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Cause::new(kind, message.to_string()).into()
    }

    pub(crate) fn panic(program: &Program, record: &PanicRecord, offset: [usize; 3]) -> Self {
        let (cause, location, item) = if let Some(finding) = Finding::read(record) {
            let (message, step) = findings::explain(program, finding, offset);
            (Cause::new(ErrorKind::Check, message), findings::location(program, step), step.item)
        } else {
            let message = &program.messages[Site::from_u32(record.site as u32)];
            (Cause::new(ErrorKind::Panic, (message.render)(&record.words)), Some(&message.location), record.item)
        };
        Self::from(Cause {
            kernel: Some(program.name.clone()),
            location: location.cloned(),
            item: Some(findings::position(program, item, offset)),
            ..cause
        })
    }

    pub(crate) fn from_task(task: &str, error: Box<dyn error::Error + Send + Sync>) -> Self {
        let cause = Cause::new(ErrorKind::Task, format!("{task} failed: {error}"));
        Cause { source: Some(Arc::new(Foreign(Some(error)))), ..cause }.into()
    }

    /// Whether the two are clones of one error.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Blames a kernel for an error that has just been made.
    pub(crate) fn in_kernel(mut self, program: &Program) -> Self {
        if let Some(cause) = Arc::get_mut(&mut self.0) {
            cause.kernel = Some(program.name.clone());
        }
        self
    }

    /// Blames a kernel for a failure in combining the totals that its groups left.
    pub(crate) fn in_reduction_of(self, program: &Program) -> Self {
        let cause = Arc::unwrap_or_clone(self.0);
        Cause { kernel: Some(program.name.clone()), item: None, is_from_combining: true, ..cause }.into()
    }

    /// The failure of a launch that uses a buffer which this one left failed. It is news again.
    pub(crate) fn inherit(mut self) -> Self {
        self.0.reported.store(false, Ordering::Relaxed);
        if !self.0.inherited {
            Arc::make_mut(&mut self.0).inherited = true;
        }
        self
    }

    /// Notes that the user is about to be given this.
    pub(crate) fn report(self) -> Self {
        self.0.reported.store(true, Ordering::Relaxed);
        self
    }

    pub(crate) fn is_reported(&self) -> bool {
        self.0.reported.load(Ordering::Relaxed)
    }
}

impl Cause {
    fn new(kind: ErrorKind, message: String) -> Self {
        Self {
            kind,
            message,
            kernel: None,
            location: None,
            item: None,
            source: None,
            inherited: false,
            is_from_combining: false,
            reported: Arc::default(),
        }
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self(Arc::new(cause))
    }
}

impl From<LowerError> for Error {
    fn from(LowerError { kernel, location, reason }: LowerError) -> Self {
        Cause { kernel: Some(kernel), location: Some(location), ..Cause::new(ErrorKind::Compile, reason) }.into()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let cause = Cause::new(ErrorKind::Io, error.to_string());
        Cause { source: Some(Arc::new(Foreign(Some(error.into())))), ..cause }.into()
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let kind = match error {
            DriverError::Unavailable(_) => ErrorKind::Unavailable,
            DriverError::Compile(_) => ErrorKind::Compile,
            DriverError::OutOfMemory(_) => ErrorKind::OutOfMemory,
            DriverError::Failed(_) => ErrorKind::Driver,
        };
        Self::new(kind, error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(kernel) = self.kernel() {
            let what = match self.kind() {
                ErrorKind::Panic => "panicked",
                ErrorKind::Compile => "cannot be compiled",
                _ => "failed",
            };
            write!(f, "kernel `{kernel}` {what}")?;
            if let Some(location) = self.location() {
                write!(f, " at {location}")?;
            }
            match self.item() {
                Some([index]) => write!(f, " in item {index}: ")?,
                Some(item) => write!(f, " in item {item:?}: ")?,
                None => f.write_str(": ")?,
            }
        }
        f.write_str(self.message())?;
        if self.0.is_from_combining {
            f.write_str("\nThat was while combining what its items gave to a `Reducer`.")?;
        }
        if self.0.inherited {
            f.write_str(
                "\nThat was an earlier launch or task, on which later work depended. \
                 `fill`, a copy, `write_only` or `clear_failure` makes a failed buffer usable again.",
            )?;
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl error::Error for Error {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(self.0.source.as_ref()?.0.as_deref()?)
    }
}
