//! Runs a program on an emulated AMD GPU. The program is unchanged: it finds what looks like ROCm, and uses HIP.

mod topology;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io, os::unix::fs::symlink, process::Command};

pub use falx_amd_emulator::Architecture;
use tempfile::TempDir;

/// The files and variables that give a program its GPUs. It must outlive the program.
pub struct Machine {
    _folder: TempDir,
    variables: Vec<(&'static str, OsString)>,
}

impl Machine {
    /// GPUs of these architectures, under the mock of HIP. One that the emulator lacks can be listed but not used.
    pub fn with_mock_hip(architectures: &[impl ToString]) -> io::Result<Self> {
        let folder = TempDir::new()?;
        fs::create_dir(folder.path().join("lib"))?;
        symlink(built_library("libfalx_mock_hip.so")?, folder.path().join("lib/libamdhip64.so.6"))?;
        let gpus = architectures.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        let variables = vec![("ROCM_PATH", folder.path().into()), ("MOCK_HIP_GPUS", gpus.into())];
        Ok(Self { _folder: folder, variables })
    }

    /// One GPU under the real HIP runtime that is installed in `rocm`, and the mock of the kernel driver.
    pub fn with_real_hip(architecture: Architecture, rocm: &Path) -> io::Result<Self> {
        let missing = |error| io::Error::other(format!("{} is no ROCm folder: {error}", rocm.display()));
        let (folder, rocm) = (TempDir::new()?, rocm.canonicalize().map_err(missing)?);
        topology::write(folder.path(), architecture)?;
        let variables = vec![
            ("ROCM_PATH", rocm.into()),
            ("LD_PRELOAD", built_library("libfalx_mock_kfd.so")?.into()),
            ("MOCK_KFD_GPU", architecture.to_string().into()),
            ("MOCK_KFD_TOPOLOGY", folder.path().into()),
            // The GPU has neither copy engines nor images, so the runtime copies with kernels.
            ("HSA_ENABLE_SDMA", "0".into()),
            ("HSA_DISABLE_IMAGE", "1".into()),
        ];
        Ok(Self { _folder: folder, variables })
    }

    /// Has a command see this machine, with `FALX_DEVICE=hip`.
    pub fn host<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.envs(self.variables.iter().cloned()).env("FALX_DEVICE", "hip")
    }
}

/// Cargo leaves a dependency's shared library in `deps`, where the tests are too.
fn built_library(name: &str) -> io::Result<PathBuf> {
    let program = env::current_exe()?;
    let mut places = program.ancestors().skip(1).take(2).map(|folder| folder.join("deps").join(name));
    let missing = || io::Error::other(format!("{name} is not near {}; run it through cargo", program.display()));
    places.find(|path| path.is_file()).ok_or_else(missing)
}

/// Runs this test binary again on an emulated GPU, without the tests that have `emulated` in their names.
///
/// # Panics
///
/// If a test fails there, or none runs.
pub fn run_tests_again(architecture: Architecture) {
    let machine = Machine::with_mock_hip(&[architecture]).unwrap();
    let mut tests = Command::new(env::current_exe().unwrap());
    let output = machine.host(&mut tests).args(["--quiet", "--skip", "emulated"]).output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let has_passed = output.status.success() && stdout.contains("test result: ok.") && !stdout.contains("ok. 0 passed");
    assert!(has_passed, "on an emulated {architecture} the tests end with {}:\n{stdout}{stderr}", output.status);
}
