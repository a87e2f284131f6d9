//! Catches the host's panics.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// What a panic said, and where.
#[derive(Debug, Default)]
pub struct Panic {
    pub message: String,
    pub file: String,
    pub line: u32,
}

thread_local!(static EXPECTED: RefCell<Option<Panic>> = const { RefCell::new(None) });

/// Runs code that may panic, without the cost and noise of reporting that.
pub fn catch<T>(run: impl FnOnce() -> T) -> Result<T, Panic> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            EXPECTED.with_borrow_mut(|expected| match (expected, panic.location()) {
                (Some(expected), Some(at)) => {
                    let message = panic.payload_as_str().unwrap_or_default().to_owned();
                    *expected = Panic { message, file: at.file().to_owned(), line: at.line() };
                }
                _ => report(panic),
            });
        }));
    });
    EXPECTED.set(Some(Panic::default()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(run));
    let panic = EXPECTED.take().expect("it was set above");
    outcome.map_err(|_| panic)
}

impl Panic {
    /// Whether a device's error is this panic. Where the host blames a line of `core`, a device blames the caller's.
    pub fn is(&self, error: &falx::Error) -> bool {
        let is_here = |at: &falx::Location| (&*at.file, at.line) == (&self.file, self.line);
        error.kind() == falx::ErrorKind::Panic
            && error.message() == self.message
            && (self.file.contains("library/core/") || error.location().is_some_and(is_here))
    }
}
