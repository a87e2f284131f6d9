//! Runs generated programs on the device that `FALX_DEVICE` names, and compares them with a reference.

mod digest;
mod functions;
pub mod groups;
mod host;
mod input;
pub mod support;

use std::env;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;

use falx_emulate::{Architecture, run_tests_again};
use libtest_mimic::{Arguments, Trial};

use self::functions::{Function, INPUTS, PANICKING_INPUTS};

/// One program, and where its source is. Its lines count from zero.
pub struct Case {
    seed: u64,
    file: &'static str,
    lines: Range<usize>,
    subject: Subject,
}

enum Subject {
    Function(Function),
    Groups(groups::Launch),
}

impl Case {
    /// The case for a device function.
    pub const fn of<P: support::Program + 'static>(seed: u64, file: &'static str, lines: Range<usize>) -> Self {
        Self { seed, file, lines, subject: Subject::Function(Function::of::<P>()) }
    }

    /// The case for a work-group kernel.
    pub const fn of_groups(seed: u64, file: &'static str, lines: Range<usize>, launch: groups::Launch) -> Self {
        Self { seed, file, lines, subject: Subject::Groups(launch) }
    }

    fn name(&self) -> String {
        match self.subject {
            Subject::Function(_) => format!("function_{}", self.seed),
            Subject::Groups(_) => format!("groups_{}", self.seed),
        }
    }

    fn compare(&self) -> Result<(), String> {
        match &self.subject {
            Subject::Function(function) => function.compare(self.seed),
            Subject::Groups(launch) => groups::compare(self.seed, *launch),
        }
    }

    /// The numbered lines of the program, on the machine that built it.
    fn source(&self) -> String {
        let text = std::fs::read_to_string(self.file).unwrap_or_default();
        let lines = text.lines().enumerate().filter(|(index, _)| self.lines.contains(index));
        lines.fold(format!("in {}", self.file), |all, (index, line)| format!("{all}\n{:5} {line}", index + 1))
    }
}

/// Runs the cases as tests, under the command line of a test binary. Unless `FALX_DEVICE` chooses a device, they also
/// run on the emulated AMD GPUs.
pub fn run(cases: &'static [Case]) -> ExitCode {
    let trial = |case: &'static Case| {
        let compare = || case.compare().map_err(|difference| format!("{difference}\n{}", case.source()).into());
        Trial::test(case.name(), compare)
    };
    let emulated = Architecture::ALL.map(|architecture| {
        let again = move || {
            run_tests_again(architecture);
            Ok(())
        };
        Trial::test(format!("emulated_{architecture}"), again).with_ignored_flag(env::var_os("FALX_DEVICE").is_some())
    });
    let conclusion = libtest_mimic::run(&Arguments::from_args(), cases.iter().map(trial).chain(emulated).collect());
    if INPUTS.load(Relaxed) > 0 {
        println!("{} of {} inputs panic", PANICKING_INPUTS.load(Relaxed), INPUTS.load(Relaxed));
    }
    conclusion.exit_code()
}
