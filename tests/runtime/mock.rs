//! Builds `mock_driver.rs`, and runs scenarios over it.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use falx::Device;
use tempfile::{TempDir, tempdir};

use crate::support::scenario;

/// Whether the tests over the mock run. A real driver could be found before it.
pub fn mock_runs() -> bool {
    let has_driver = !Device::cuda(0).is_err_and(|error| error.message().contains("there is no CUDA driver"));
    !has_driver && Command::new("rustc").arg("--version").output().is_ok_and(|it| it.status.success())
}

/// A folder with the mock in it, under the versioned name alone.
pub struct Mock(TempDir);

impl Mock {
    pub fn build(flags: &[&str]) -> Self {
        let folder = tempdir().unwrap();
        let mut rustc = Command::new("rustc");
        rustc.args(["-", "--edition=2024", "--crate-type=cdylib", "-o"]).arg(folder.path().join("libcuda.so.1"));
        let mut rustc = rustc.args(flags).stdin(Stdio::piped()).spawn().unwrap();
        rustc.stdin.take().unwrap().write_all(include_bytes!("mock_driver.rs")).unwrap();
        assert!(rustc.wait().unwrap().success());
        Self(folder)
    }

    pub fn scenario(&self, name: &str) -> Command {
        let mut command = scenario(name);
        command.env("LD_LIBRARY_PATH", self.0.path()).env("FALX_DEVICE", "cuda").env("HIP_VISIBLE_DEVICES", "-1");
        // A fused kernel would not be `add_into`.
        command.env("FALX_OFF", "fuse");
        command
    }

    /// The same, with a kernel cache that this mock's scenarios share.
    pub fn cached_scenario(&self, name: &str) -> Command {
        let mut command = self.scenario(name);
        command.env_remove("FALX_CACHE_SIZE").env("FALX_CACHE_DIR", self.0.path().join("cache"));
        command
    }
}
