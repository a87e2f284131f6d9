//! Runs the user's program, and listens to the Falx inside it.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Read},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use falx_runtime::tool::protocol::{ORDERS_FILE, Orders, RECORDS_FILE, Record, VARIABLE};

use crate::signals;

const POLL: Duration = Duration::from_millis(10);

#[derive(Args)]
pub struct Program {
    /// The program and its arguments, such as: cargo run --release
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    pub words: Vec<OsString>,
}

/// The Falx that a program was built with.
#[derive(PartialEq, Eq)]
pub struct Build {
    pub release: String,
    pub sources: String,
}

impl Program {
    /// The command line, for people.
    pub fn text(&self) -> String {
        Vec::from_iter(self.words.iter().map(|word| word.to_string_lossy())).join(" ")
    }

    /// The program as it would run, but with its output on stderr and with no choice of targets.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdout(Stdio::from(io::stderr())).env_remove("FALX_TARGETS");
        command
    }

    /// Runs a [`command`](Self::command) to its end, and shows each record to `listen` as it comes.
    pub fn run(&self, command: &mut Command, orders: &Orders, mut listen: impl FnMut(Record)) -> Result<Build> {
        signals::catch();
        ensure!(signals::caught().is_none(), "it was stopped");
        let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
        fs::write(folder.path().join(ORDERS_FILE), orders.encode())?;
        let mut records = File::create_new(folder.path().join(RECORDS_FILE))?;
        let child = command.env(VARIABLE, std::path::absolute(folder.path())?).spawn();
        let mut child = child.with_context(|| format!("cannot run `{}`", self.words[0].display()))?;
        let (mut unread, mut builds, mut passed_on) = (Vec::new(), Vec::new(), None);
        let status = loop {
            let status = child.try_wait()?;
            records.read_to_end(&mut unread)?;
            let mut rest = &unread[..];
            while let Some(record) = Record::take(&mut rest) {
                match record.context("cannot read the program's report; install the `falx-cli` of its Falx")? {
                    Record::Hello { release, sources } => builds.push(Build { release, sources }),
                    record => listen(record),
                }
            }
            unread.drain(..unread.len() - rest.len());
            if let Some(status) = status {
                break status;
            }
            if let Some(signal) = signals::caught().filter(|&it| Some(it) != passed_on) {
                signals::pass_on(*passed_on.insert(signal), &child);
            }
            thread::sleep(POLL);
        };
        ensure!(signals::caught().is_none(), "it was stopped");
        ensure!(status.success(), "`{}` failed with {status}", self.text());
        builds.dedup();
        ensure!(builds.len() <= 1, "`{}` ran programs with different versions of Falx", self.text());
        let Some(build) = builds.pop() else { bail!("`{}` opened no Falx device, so it has no kernels", self.text()) };
        Ok(build)
    }
}

/// The kernels that could not be compiled ahead of time.
#[derive(Default)]
pub struct Failures(Vec<String>);

impl Failures {
    pub fn note(&mut self, record: &Record) {
        if let Record::Failed { target, reason } = record {
            let text = format!("for {target}, {reason}");
            if !self.0.contains(&text) {
                self.0.push(text);
            }
        }
    }

    pub fn into_result(self) -> Result<()> {
        ensure!(self.0.is_empty(), self.0.join("\n"));
        Ok(())
    }
}
