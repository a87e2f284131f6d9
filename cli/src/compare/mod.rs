//! `falx compare`.
//!
//! Each device and target gets an empty cache and three runs. The first compiles and tunes, and the second times. The
//! third waits for launches to hash what they wrote, which would mislead both.

mod page;
mod report;
mod resources;
mod runs;
mod text;

use std::{env, path::PathBuf, process::Stdio};

use anyhow::{Context, Result, ensure};
use clap::Args;
use falx_backends::{GENERIC, Target, TargetList};
use falx_runtime::{Device, tool::protocol::Orders};

use self::{report::Report, runs::Runs};
use crate::{
    info,
    lists::{self, Targets},
    output::{Format, prepare_file, progress, write_file},
    program::Program,
    signals,
};

#[derive(Args)]
#[command(mut_arg("target", |it| it.help(
    "Such as generic,cuda:sm_80,cuda:sm_90 [default: generic, and each device's own]"
)))]
pub struct Arguments {
    #[command(flatten)]
    targets: Targets,
    /// Such as cpu,cuda:0 [default: all]
    #[arg(short, long, visible_alias = "devices", value_name = "LIST", num_args = 1..)]
    device: Vec<String>,
    /// Also write one page with charts, a timeline, and the source beside the generated code
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    program: Program,
}

/// One way to run the program.
struct Setup {
    device: Device,
    target: String,
}

impl Setup {
    fn is_for(&self, code: &runs::Code) -> bool {
        code.listing.target.starts_with(&self.device.kind().to_string())
    }
}

pub fn run(Arguments { targets, device, html, program }: &Arguments, format: Format) -> Result<()> {
    let (targets, named) = (targets.parse()?, lists::devices(device)?);
    let devices = if named.is_empty() { Device::all() } else { named };
    if devices.is_empty() {
        Device::cpu()?;
    }
    let setups = setups(&devices, targets.as_ref())?;
    html.as_deref().map_or(Ok(()), prepare_file)?;
    let mut all = Vec::new();
    for (index, setup) in setups.iter().enumerate() {
        let announce = |step| {
            let device = info::id(setup.device);
            progress(format_args!("[{}/{}] {} on {device}: {step}", index + 1, setups.len(), setup.target));
        };
        let mut runs = Runs::default();
        runs.failure = measure(program, setup, &mut runs, announce).err().map(|error| format!("{error:#}"));
        all.push(runs);
        ensure!(signals::caught().is_none(), "it was stopped");
    }
    if let Some(failure) = all[0].failure.as_ref().filter(|_| all.iter().all(|runs| runs.failure.is_some())) {
        anyhow::bail!("{failure}");
    }
    let report = Report::new(program.text(), &setups, &all);
    ensure!(!report.kernels.is_empty(), "`{}` launched no kernel on {devices:?}", program.text());
    if let Some(path) = html {
        write_file(path, page::page(&report))?;
        progress(format_args!("wrote {}", path.display()));
    }
    format.print(&report)?;
    ensure!(all.iter().all(|runs| runs.failure.is_none()), "the program failed under some targets");
    Ok(())
}

fn setups(devices: &[Device], targets: Option<&TargetList>) -> Result<Vec<Setup>> {
    let mut setups = Vec::new();
    for &device in devices {
        let own = device.target().context("the `check` device runs no generated code, so it has nothing to compare")?;
        let own = TargetList { has_generic: true, ..own.parse()? };
        let TargetList { has_generic, specific } = targets.unwrap_or(&own);
        let runnable = specific.iter().filter(|&it| own.specific[0].best_of([it]).is_some()).map(Target::name);
        let names = runnable.chain(has_generic.then(|| GENERIC.to_owned()));
        setups.extend(names.map(|target| Setup { device, target }));
    }
    for name in targets.iter().flat_map(|list| &list.specific).map(Target::name) {
        let is_run = setups.iter().any(|setup| setup.target == name);
        ensure!(is_run, "none of {devices:?} runs {name}; `falx emit` shows its code without running it");
    }
    Ok(setups)
}

fn measure(program: &Program, setup: &Setup, runs: &mut Runs, announce: impl Fn(&'static str)) -> Result<()> {
    let cache = tempfile::tempdir()?;
    // A launch inside a graph has no time of its own.
    let off = format!("graphs,{}", env::var("FALX_OFF").unwrap_or_default());
    // A program may use other devices too.
    let targets = format!("{},{GENERIC}", setup.target);
    for (step, is_timed, digests) in [("compiling", false, false), ("timing", true, false), ("checking", false, true)] {
        announce(step);
        let mut command = program.command();
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command.env("FALX_DEVICE", info::id(setup.device)).env("FALX_TARGETS", &targets).env("FALX_OFF", &off);
        command.env("FALX_CACHE_DIR", cache.path()).env_remove("FALX_CACHE_SIZE");
        let orders = Orders { watches: true, digests, ..Orders::default() };
        program.run(&mut command, &orders, |record| runs.add(record, setup.device.name(), is_timed))?;
    }
    Ok(())
}
