//! What the runs under one device and target have reported.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use falx_runtime::tool::protocol::{CodeId, KernelId, Listing, Record};

#[derive(Default)]
pub struct Runs {
    pub failure: Option<String>,
    /// In the order of their first launches.
    pub kernels: Vec<KernelRuns>,
    pub codes: HashMap<CodeId, Code>,
    /// By source and launch. Each process adds its own.
    pub digests: BTreeMap<(u64, u64), BTreeSet<[u8; 32]>>,
    /// The place in `kernels` of each process's numbers.
    places: HashMap<(u32, u32), usize>,
}

pub struct Code {
    pub compile_time: Duration,
    pub listing: Listing,
    pub resources: Option<[u32; 2]>,
}

pub struct KernelRuns {
    pub id: KernelId,
    pub first_code: CodeId,
    /// All the code that it has had.
    pub codes: BTreeSet<CodeId>,
    /// Those of the timed run.
    pub launches: Vec<Launch>,
    pub notes: Vec<(bool, String)>,
}

#[derive(Clone, Copy)]
pub struct Launch {
    pub code: CodeId,
    pub start: Duration,
    pub time: Duration,
}

impl Runs {
    /// Kernels on other devices than the one of this name are left out.
    pub fn add(&mut self, record: Record, own_device: &str, is_timed: bool) {
        match record {
            Record::Ready { process, number, device, .. } if device != own_device => {
                self.places.remove(&(process, number));
            }
            Record::Ran { process, number, .. } | Record::Notes { process, number, .. }
                if !self.places.contains_key(&(process, number)) => {}
            Record::Compiled { code, time, listing, resources } => {
                self.codes.insert(code, Code { compile_time: time, listing, resources });
            }
            Record::Ready { process, number, kernel: id, code, .. } => {
                let place = self.kernels.iter().position(|it| it.id == id).unwrap_or_else(|| {
                    let (codes, launches, notes) = Default::default();
                    self.kernels.push(KernelRuns { id, first_code: code, codes, launches, notes });
                    self.kernels.len() - 1
                });
                self.kernels[place].codes.insert(code);
                self.places.insert((process, number), place);
            }
            Record::Ran { process, number, code, start, time } => {
                let kernel = &mut self.kernels[self.places[&(process, number)]];
                kernel.codes.insert(code);
                kernel.launches.extend(is_timed.then_some(Launch { code, start, time }));
            }
            Record::Notes { process, number, notes } if is_timed => {
                let known = &mut self.kernels[self.places[&(process, number)]].notes;
                for note in notes {
                    known.extend((!known.contains(&note)).then_some(note));
                }
            }
            Record::Digest { source, launch, hash } => {
                _ = self.digests.entry((source, launch)).or_default().insert(hash)
            }
            _ => {}
        }
    }
}

impl KernelRuns {
    /// The code that it ended with.
    pub fn last_code(&self) -> CodeId {
        self.launches.iter().max_by_key(|launch| launch.start).map_or(self.first_code, |launch| launch.code)
    }

    /// The median time of the launches of that code.
    pub fn time(&self) -> Option<Duration> {
        let code = self.last_code();
        let mut times = Vec::from_iter(self.launches.iter().filter(|it| it.code == code).map(|it| it.time));
        times.sort();
        times.get(times.len() / 2).copied()
    }
}
