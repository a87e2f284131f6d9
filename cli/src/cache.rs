//! `falx cache`.

use std::{fmt, fs, io::ErrorKind, path::PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;
use falx_compiler::cache::Disk;
use serde::Serialize;

use crate::output::{Format, bytes, count, table};

#[derive(Clone, Copy, PartialEq, Eq, Subcommand)]
pub enum Action {
    /// List the entries, the most recently used first
    List,
    /// Show the folder, its size and its cap
    Size,
    /// Remove every entry, and leave other files in the folder
    Clear,
}

#[derive(Serialize)]
struct Summary {
    #[serde(skip)]
    action: Action,
    folder: PathBuf,
    count: usize,
    bytes: u64,
    cap_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    entries: Option<Vec<Entry>>,
}

#[derive(Serialize)]
struct Entry {
    file: String,
    bytes: u64,
    idle_seconds: u64,
}

pub fn run(action: Action, format: Format) -> Result<()> {
    let disk = Disk::global().context("the kernel cache is off: FALX_CACHE_SIZE is 0, or it has no folder")?;
    let files = disk.entries().with_context(|| format!("cannot read {}", disk.folder().display()))?;
    for (path, _) in files.iter().filter(|_| action == Action::Clear) {
        // A running program may have evicted it.
        let outcome =
            fs::remove_file(path).or_else(|it| if it.kind() == ErrorKind::NotFound { Ok(()) } else { Err(it) });
        outcome.with_context(|| format!("cannot remove {}", path.display()))?;
    }
    let entries = files.iter().map(|(path, metadata)| Entry {
        file: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        bytes: metadata.len(),
        idle_seconds: metadata.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default().as_secs(),
    });
    format.print(&Summary {
        action,
        folder: disk.folder().into(),
        count: files.len(),
        bytes: files.iter().map(|(_, metadata)| metadata.len()).sum(),
        cap_bytes: disk.cap(),
        entries: (action == Action::List).then(|| entries.collect()),
    })
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(entries) = self.entries.as_ref().filter(|entries| !entries.is_empty()) {
            let row =
                |it: &Entry| vec![it.file.clone(), bytes(it.bytes), count(it.idle_seconds as usize / 3600, "hour")];
            writeln!(f, "{}\n", table(&["file", "size", "unused for"], entries.iter().map(row)))?;
        }
        let (files, size, folder) = (count(self.count, "file"), bytes(self.bytes), self.folder.display());
        match self.action {
            Action::Clear => write!(f, "Removed {files} ({size}) from {folder}"),
            _ => write!(f, "{folder}: {files}, {size} of at most {}", bytes(self.cap_bytes)),
        }
    }
}
