//! The `falx` command, on the programs of `sample`, which this executable is too.

mod bundles;
mod comparing;
mod emitting;
mod machine;
mod sample;

use std::{
    env,
    path::PathBuf,
    process::{Command, ExitCode},
};

use libtest_mimic::{Arguments, Trial};
use serde_json::Value;
use tempfile::TempDir;

type Test = (&'static str, fn(&Desk));

macro_rules! tests {
    ($($test:ident)*) => {
        pub const TESTS: &[crate::Test] = &[$((concat!(module_path!(), "::", stringify!($test)), $test)),*];
    };
}
use tests;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().collect();
    if arguments.get(1).is_some_and(|it| it == "--sample") {
        return sample::run(&arguments[2..])
            .inspect_err(|it| eprintln!("{it}"))
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let tests = [bundles::TESTS, comparing::TESTS, emitting::TESTS, machine::TESTS].concat();
    let trial = |(name, test): Test| {
        Trial::test(name.trim_start_matches("command::"), move || {
            test(&Desk(TempDir::new()?));
            Ok(())
        })
    };
    libtest_mimic::run(&Arguments::from_args(), tests.into_iter().map(trial).collect()).exit_code()
}

/// A test's own folder and cache.
struct Desk(TempDir);

impl Desk {
    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut command = Command::new(program.into());
        command.current_dir(self.0.path()).env("FALX_CACHE_DIR", self.path("cache")).env("FALX_DEVICE", "cpu");
        command
    }

    fn sample(&self, arguments: &str) -> Command {
        let mut command = self.command(env::current_exe().unwrap());
        command.arg("--sample").args(arguments.split(' '));
        command
    }

    /// The words after `--` go to a sample.
    fn falx(&self, line: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_falx"));
        for word in line.split(' ') {
            command.arg(word);
            if word == "--" {
                command.arg(env::current_exe().unwrap()).arg("--sample");
            }
        }
        command
    }
}

trait Outcome {
    /// Its stdout.
    fn succeeds(&mut self) -> String;

    fn fails_with(&mut self, reason: &str);

    fn json(&mut self) -> Value {
        serde_json::from_str(&self.succeeds()).unwrap()
    }
}

impl Outcome for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        let output = self.output().unwrap();
        assert!(output.status.success(), "{self:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn fails_with(&mut self, reason: &str) {
        let output = self.output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(matches!(output.status.code(), Some(1 | 2)) && errors.contains(reason), "{}: {errors}", output.status);
    }
}
