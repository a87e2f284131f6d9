//! The element-wise workloads in Triton, which a script times and checks.

use std::{
    collections::HashMap,
    fs,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// The script, which imports its libraries meanwhile and leaves the GPU alone until its input ends.
pub struct Triton {
    script: Child,
    /// Triton reads its kernels from their file.
    _folder: TempDir,
}

impl Triton {
    pub fn start() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("triton_peer.py");
        fs::write(&path, include_str!("../../../../scripts/triton_peer.py"))?;
        let script = Command::new("python3").arg(path).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        Ok(Self { script: script.context("cannot run python3")?, _folder: folder })
    }

    /// The ms of each workload. There are none if the script has failed, and has said why.
    pub fn times(self) -> Result<HashMap<String, f64>> {
        let output = String::from_utf8(self.script.wait_with_output()?.stdout)?;
        output
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, ms)| Ok((name.into(), ms.parse()?)))
            .collect()
    }
}
