//! The comparison, which the table, the JSON and the page all show.

use std::time::Duration;

use falx_runtime::tool::protocol::{KernelId, Listing};
use serde::Serialize;

use super::{
    Setup, resources,
    runs::{KernelRuns, Launch, Runs},
};
use crate::{
    info,
    output::{bytes, seconds, unique},
};

#[derive(Serialize)]
pub struct Report<'a> {
    pub program: String,
    pub setups: Vec<SetupSummary<'a>>,
    pub kernels: Vec<Kernel<'a>>,
    /// `None` if nothing could be compared.
    pub results_agree: Option<bool>,
}

#[derive(Serialize)]
pub struct SetupSummary<'a> {
    pub device: String,
    pub device_name: &'static str,
    pub target: &'a str,
    /// The sum of all its launches.
    pub kernel_seconds: f64,
    pub compile_seconds: f64,
    pub failure: Option<&'a str>,
}

#[derive(Serialize)]
pub struct Kernel<'a> {
    pub name: String,
    pub file: &'a str,
    pub line: u32,
    pub rows: Vec<Row<'a>>,
}

/// One kernel under one setup.
#[derive(Serialize)]
pub struct Row<'a> {
    /// An index into [`Report::setups`].
    pub setup: usize,
    pub launches: usize,
    pub median_seconds: Option<f64>,
    pub compile_seconds: f64,
    pub registers: Option<u32>,
    pub local_memory_bytes: Option<u64>,
    pub spill_bytes: Option<u32>,
    pub notes: Vec<Note<'a>>,
    pub results: Agreement,
    #[serde(skip)]
    pub timeline: &'a [Launch],
    #[serde(skip)]
    pub listing: Option<&'a Listing>,
}

#[derive(Serialize)]
pub struct Note<'a> {
    pub is_done: bool,
    pub text: &'a str,
}

/// How a kernel's outputs compare with those under the first setup that has any.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Agreement {
    Reference,
    Same,
    Different,
    NotCompared,
}

pub const COLUMNS: [&str; 9] =
    ["device", "target", "launches", "time", "compile", "registers", "local memory", "spills", "results"];

impl<'a> Report<'a> {
    pub(super) fn new(program: String, setups: &'a [Setup], all: &'a [Runs]) -> Self {
        let (mut kernels, mut seen) = (Vec::<Kernel>::new(), Vec::<&KernelId>::new());
        for KernelRuns { id, .. } in all.iter().flat_map(|runs| &runs.kernels) {
            if !seen.contains(&id) {
                seen.push(id);
                let name = unique(&id.name, |name| kernels.iter().any(|it| it.name == name));
                let rows = (0..all.len()).filter_map(|setup| Row::new(id, setup, all)).collect();
                kernels.push(Kernel { name, file: &id.file, line: id.line, rows });
            }
        }
        let summary = |(setup, runs): (&'a Setup, &'a Runs)| SetupSummary {
            device: info::id(setup.device),
            device_name: setup.device.name(),
            target: &setup.target,
            kernel_seconds: sum(runs.kernels.iter().flat_map(|it| &it.launches).map(|it| it.time)),
            compile_seconds: sum(runs.codes.values().filter(|it| setup.is_for(it)).map(|code| code.compile_time)),
            failure: runs.failure.as_deref(),
        };
        let has = |verdict| kernels.iter().flat_map(|it| &it.rows).any(|row| row.results == verdict);
        let results_agree = if has(Agreement::Different) { Some(false) } else { has(Agreement::Same).then_some(true) };
        Self { program, setups: setups.iter().zip(all).map(summary).collect(), kernels, results_agree }
    }

    /// A row under [`COLUMNS`].
    pub fn cells(&self, row: &Row) -> [String; 9] {
        let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
        let results = match row.results {
            Agreement::Reference => "reference",
            Agreement::Same => "same",
            Agreement::Different => "DIFFERENT",
            Agreement::NotCompared => "-",
        };
        [
            self.setups[row.setup].device.clone(),
            self.setups[row.setup].target.into(),
            row.launches.to_string(),
            or_dash(row.median_seconds.map(seconds)),
            seconds(row.compile_seconds),
            or_dash(row.registers.map(|count| count.to_string())),
            or_dash(row.local_memory_bytes.map(bytes)),
            or_dash(row.spill_bytes.map(|count| bytes(count.into()))),
            results.into(),
        ]
    }

    pub fn verdict(&self) -> &'static str {
        match self.results_agree {
            Some(true) => "The results agree, bit for bit.",
            Some(false) => {
                "Some results differ. Look at the first such kernel for random input, a race, the order of atomics, the \
                 sub-group size, NaNs, padding, `fp = fast` or `target::current()`."
            }
            None => "No results were compared.",
        }
    }
}

impl SetupSummary<'_> {
    pub fn title(&self) -> String {
        format!("{} on {}", self.target, self.device)
    }
}

impl<'a> Row<'a> {
    fn new(id: &KernelId, setup: usize, all: &'a [Runs]) -> Option<Self> {
        let runs = &all[setup];
        let kernel = runs.kernels.iter().find(|it| it.id == *id)?;
        let code = runs.codes.get(&kernel.last_code());
        let used = code.and_then(resources::of);
        Some(Self {
            setup,
            launches: kernel.launches.len(),
            median_seconds: kernel.time().map(|time| time.as_secs_f64()),
            compile_seconds: sum(kernel.codes.iter().filter_map(|it| Some(runs.codes.get(it)?.compile_time))),
            registers: used.map(|[registers, _]| registers),
            local_memory_bytes: code.map(|code| code.listing.local_size),
            spill_bytes: used.map(|[_, spills]| spills),
            notes: kernel.notes.iter().map(|(is_done, text)| Note { is_done: *is_done, text }).collect(),
            results: agreement(id.source, setup, all),
            timeline: &kernel.launches,
            listing: code.map(|code| &code.listing),
        })
    }
}

fn sum(times: impl Iterator<Item = Duration>) -> f64 {
    times.sum::<Duration>().as_secs_f64()
}

fn agreement(source: u64, setup: usize, all: &[Runs]) -> Agreement {
    let digests = |setup: usize| all[setup].digests.range((source, 0)..=(source, u64::MAX));
    let has_run = |setup: usize| all[setup].kernels.iter().any(|it| it.id.source == source);
    match (0..=setup).find(|&it| has_run(it) && digests(it).next().is_some()) {
        None => Agreement::NotCompared,
        Some(first) if first == setup => Agreement::Reference,
        Some(first) => {
            let outcomes = digests(setup).filter_map(|(launch, own)| Some(all[first].digests.get(launch)? == own));
            match outcomes.min() {
                Some(true) => Agreement::Same,
                Some(false) => Agreement::Different,
                None => Agreement::NotCompared,
            }
        }
    }
}
