//! Lists on the command line, which a shell may have split and a flag may repeat.

use anyhow::{Context, Result};
use clap::Args;
use falx_backends::TargetList;
use falx_runtime::Device;

#[derive(Args)]
pub struct Targets {
    #[arg(short, long, visible_alias = "targets", value_name = "LIST", num_args = 1..)]
    target: Vec<String>,
}

impl Targets {
    /// `None` if the flag was not given.
    pub fn parse(&self) -> Result<Option<TargetList>> {
        (!self.target.is_empty()).then(|| self.target.join(" ").parse()).transpose().context("--target is wrong")
    }
}

/// In order and without repeats.
pub fn devices(words: &[String]) -> Result<Vec<Device>> {
    let mut devices = Vec::new();
    for name in words.iter().flat_map(|it| it.split([',', ';', ' '])).filter(|it| !it.is_empty()) {
        let device = name.parse().context("--device is wrong")?;
        devices.extend((!devices.contains(&device)).then_some(device));
    }
    Ok(devices)
}
