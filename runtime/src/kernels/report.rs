//! What the optimiser did to each kernel.

use std::{
    env, fmt,
    io::{self, Write},
    sync::{LazyLock, Mutex},
};

use falx_compiler::passes::Note;

use crate::lock;

/// A kernel that has more notes keeps its latest.
const MAX_NOTES: usize = 64;

/// What the optimiser has done to one kernel on one device, and what it has not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelReport {
    /// The kernel's name.
    pub kernel: String,
    /// The device's name.
    pub device: String,
    /// The notes, oldest first.
    pub notes: Vec<Note>,
}

impl fmt::Display for KernelReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` on {}", self.kernel, self.device)?;
        self.notes.iter().try_for_each(|note| write!(f, "\n  {note}"))
    }
}

static REPORTS: Mutex<Vec<KernelReport>> = Mutex::new(Vec::new());

static IS_PRINTED: LazyLock<bool> = LazyLock::new(|| is_set("FALX_REPORT"));

/// Whether a switch in the environment is on.
pub fn is_set(variable: &str) -> bool {
    let value = env::var_os(variable).unwrap_or_default().to_string_lossy().trim().to_lowercase();
    !["", "0", "no", "off", "false"].contains(&value.as_str())
}

/// A report on each kernel that this process has launched, in the order of their first launches.
pub fn report() -> Vec<KernelReport> {
    lock(&REPORTS).clone()
}

/// The place of a kernel's report.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Notes(usize);

impl Notes {
    pub fn new(kernel: &str, device: &str) -> Self {
        let mut reports = lock(&REPORTS);
        reports.push(KernelReport { kernel: kernel.into(), device: device.into(), notes: Vec::new() });
        Self(reports.len() - 1)
    }

    /// Takes back a note that no longer holds.
    pub fn remove(self, note: &Note) {
        lock(&REPORTS)[self.0].notes.retain(|it| it != note);
    }

    pub fn get(self) -> Vec<Note> {
        lock(&REPORTS)[self.0].notes.clone()
    }

    /// Adds a note that the report does not have yet.
    pub fn add(self, note: Note) {
        let KernelReport { kernel, notes, .. } = &mut lock(&REPORTS)[self.0];
        if notes.contains(&note) {
            return;
        }
        if *IS_PRINTED {
            _ = writeln!(io::stderr(), "falx: `{kernel}`: {note}");
        }
        notes.drain(..notes.len().saturating_sub(MAX_NOTES - 1));
        notes.push(note);
    }
}
