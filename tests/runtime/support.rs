//! Kernels and helpers that the tests share.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    env,
    process::{Command, ExitCode},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use falx::{Device, DeviceKind, Error, Result, prelude::*};

/// `target[i] += source[i]`. This is the one kernel that the mock driver can run.
#[kernel]
pub fn add_into(i: usize, source: &[u32], target: &mut [u32]) {
    target[i] = target[i].wrapping_add(source[i]);
}

#[kernel]
pub fn increment(i: usize, data: &mut [u32]) {
    data[i] += 1;
}

/// Makes a trial of each `fn() -> Result<()>`. With `if condition =>`, they show as skipped where that is false.
macro_rules! trials {
    (if $runs:expr => $($test:ident),* $(,)?) => {
        vec![$(
            libtest_mimic::Trial::test(
                format!("{}::{}", module_path!().trim_start_matches("runtime::"), stringify!($test)),
                || Ok($test()?),
            )
            .with_ignored_flag(!$runs)
        ),*]
    };
    ($($test:ident),* $(,)?) => { $crate::support::trials![if true => $($test),*] };
}
pub(crate) use trials;

/// Whether tests that need an NVIDIA GPU run. If one was asked for they do, and fail without it.
pub fn cuda_runs() -> bool {
    env::var("FALX_DEVICE").is_ok_and(|name| name.to_lowercase().contains("cuda")) || Device::cuda(0).is_ok()
}

/// The kind of GPU for tests that take any.
pub fn gpu() -> Option<&'static str> {
    let wants_hip = env::var("FALX_DEVICE").is_ok_and(|name| name.to_lowercase().contains("hip"));
    if wants_hip { Some("hip") } else { cuda_runs().then_some("cuda") }
}

/// Whether the device compiles its kernels. `check` does not, and is too slow for the largest ranges.
pub fn compiles() -> bool {
    !Device::best().is_ok_and(|device| device.kind() == DeviceKind::Check)
}

/// A name, and the `main` of a child process.
pub type Scenario = (&'static str, fn(&[String]) -> Result<()>);

pub fn exit_with(error: Error) -> ExitCode {
    eprintln!("{:?}: {error}", error.kind());
    ExitCode::FAILURE
}

/// This binary, set to run a scenario with no disk cache.
pub fn scenario(name: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--scenario", name]).env("FALX_CACHE_SIZE", "0");
    command
}

pub trait Outcome {
    /// Checks for status 0, and gives stdout and stderr.
    fn ends_well(&mut self) -> (String, String);

    /// Checks for status 0 and an empty stderr, and gives stdout.
    fn succeeds(&mut self) -> String {
        let (stdout, stderr) = self.ends_well();
        assert_eq!(stderr, "");
        stdout
    }

    /// Checks that the scenario returned an error, with no panic or signal, which holds each of `parts`.
    fn fails_with(&mut self, parts: &[&str]);
}

impl Outcome for Command {
    fn ends_well(&mut self) -> (String, String) {
        let output = self.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.success(), "{self:?} ended with {}:\n{stdout}{stderr}", output.status);
        (stdout, stderr)
    }

    fn fails_with(&mut self, parts: &[&str]) {
        let output = self.output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{self:?}: {output:?}");
        assert_says(String::from_utf8_lossy(&output.stderr), parts);
    }
}

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

/// Counts each thread's allocations, and the bytes that are live.
pub struct CountingAllocator;

pub static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    pub static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

// SAFETY: every call goes to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}
