//! Divides a batch into the runs of launches that can be fused, and has their kernels compiled.

use std::{
    ops::Range,
    ptr,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
};

use falx_compiler::passes::{
    Pass,
    fuse::{self, Binding, Group, Member, Recipe, Stage},
};
use rustc_hash::FxHashMap;

use super::{
    habits::{Later, stage},
    list::{Claim, Held, List, Used},
};
use crate::{Device, kernels::Kernel, lock};

/// The most fused kernels that start with one kernel. Code is never unloaded.
const MAX_FUSIONS: usize = 32;

/// All are forgotten when there are more.
const MAX_SCHEDULES: usize = 64;

#[derive(Default)]
pub struct Schedules {
    /// By all that they depend on.
    known: Mutex<FxHashMap<Vec<u64>, Arc<Schedule>>>,
    /// By the addresses of their kernels.
    fusions: Mutex<FxHashMap<(Vec<usize>, Recipe), &'static Fusion>>,
}

#[derive(Default)]
pub struct Schedule {
    /// In order. The other launches run singly.
    pub runs: Vec<(Range<usize>, &'static Fusion)>,
    /// A launch that may be long and could overlap with the one before it, which a graph would prevent.
    pub overlapping: Option<usize>,
    /// Whether a later batch like this one may get a better schedule.
    pub is_provisional: bool,
}

/// `None` if it could not be compiled.
pub type Fusion = Later<Option<Fused>>;

pub struct Fused {
    pub kernel: Kernel,
    /// For each buffer that it is passed, whether it touches the elements.
    pub uses: Vec<bool>,
}

impl Schedules {
    /// `dropped` is [`List::dropped`].
    pub fn get(&self, list: &List, dropped: &[bool]) -> Arc<Schedule> {
        let (launches, mut is_provisional) = (&list.launches, false);
        let may_fuse =
            launches[0].launch.kernel.settings().allows(Pass::Fuse) && list.queue.device().0.kernels.is_jit();
        let could_join = |later: usize| may_fuse && (1..launches.len()).contains(&later) && could_join(list, later);
        // Only the kernels that need it are made stages.
        let stages = Vec::from_iter((0..launches.len()).map(|at| {
            let is_needed = could_join(at) || could_join(at + 1) || list.is_small && is_independent(list, at);
            let stage = is_needed.then(|| stage(launches[at].launch.kernel))?;
            is_provisional |= stage.is_none();
            stage
        }));
        if is_provisional {
            return Arc::new(Schedule { is_provisional, ..Schedule::default() });
        }
        let key = key(list, dropped, &stages);
        if let Some(schedule) = lock(&self.known).get(&key) {
            return schedule.clone();
        }
        let may_be_long = |at: usize| stages[at].is_some_and(|it| it.map_or(true, Stage::has_loops));
        let overlapping = (0..launches.len()).find(|&at| is_independent(list, at) && may_be_long(at));
        let runs = if may_fuse { self.runs(list, dropped, &stages) } else { Vec::new() };
        let (schedule, mut known) = (Arc::new(Schedule { runs, overlapping, is_provisional }), lock(&self.known));
        if known.len() >= MAX_SCHEDULES {
            known.clear();
        }
        known.insert(key, schedule.clone());
        schedule
    }

    /// Each run takes as many launches as it can.
    fn runs(&self, list: &List, dropped: &[bool], stages: &[Staged]) -> Vec<(Range<usize>, &'static Fusion)> {
        let launches = &list.launches;
        let facts = Vec::from_iter(launches.iter().zip(stages).map(|(held, stage)| {
            let survey = |stage: &'static Stage| stage.survey(held.launch.range(), &list.bytes[held.bytes.clone()]);
            Some((*stage)?.map(|stage| (stage, survey(stage), bindings(list, held, stage))))
        }));
        let member = |at: usize| match &facts[at] {
            Some(Ok((stage, survey, bindings))) => Ok(Member { stage, survey, bindings }),
            Some(Err(obstacle)) => Err(Some(*obstacle)),
            None => Err(None),
        };
        let minds_vectors = list.queue.timeline().is_none() && !launches[0].launch.kernel.settings().is_eager();
        let (mut runs, mut start, mut noted) = (Vec::new(), 0, Vec::new());
        while start < launches.len() {
            let (mut group, mut end) = (member(start).map(Group::new), start + 1);
            while end < launches.len() && !launches[start..end].iter().any(|it| list.repeats(it, &launches[end])) {
                let joined = match &mut group {
                    _ if !could_join(list, end) => Err(None),
                    Ok(group) => member(end).and_then(|next| {
                        let pays = if minds_vectors { group.suits_vectors(next) } else { Ok(()) };
                        pays.and_then(|()| group.join(next)).map_err(Some)
                    }),
                    Err(obstacle) => Err(*obstacle),
                };
                let Err(obstacle) = joined else {
                    end += 1;
                    continue;
                };
                let [earlier, later] = [&launches[end - 1].launch, &launches[end].launch];
                let pair = [earlier.kernel, later.kernel].map(ptr::from_ref);
                if !noted.contains(&pair) && !later.is_combining() {
                    noted.push(pair);
                    let is_ranges = earlier.range() != later.range() && !earlier.has_groups();
                    let plain = if is_ranges { fuse::Obstacle::Ranges } else { fuse::Obstacle::Groups };
                    let reason = format!("after `{}`: {}", earlier.name(), obstacle.unwrap_or(plain));
                    later.kernel.notes.add(Pass::Fuse.skipped(reason));
                }
                break;
            }
            if let (Ok(group), 2..) = (group, end - start) {
                let later = &list.uses[launches[end - 1].uses.end..];
                let is_over =
                    |it: usize| dropped[it] && later.iter().all(|used| list.claims[used.claim].allocation != it);
                let fusion = self.fusion(list.queue.device(), &launches[start..end], group.recipe(is_over));
                runs.extend(fusion.map(|fusion| (start..end, fusion)));
            }
            start = end;
        }
        runs
    }

    fn fusion(&self, device: Device, launches: &[Held], recipe: Recipe) -> Option<&'static Fusion> {
        let kernels = Vec::from_iter(launches.iter().map(|it| it.launch.kernel));
        let (first, key) = (kernels[0], (kernels.iter().map(|&it| ptr::from_ref(it).addr()).collect(), recipe));
        let mut fusions = lock(&self.fusions);
        if let Some(&fusion) = fusions.get(&key) {
            return Some(fusion);
        }
        if first.habits.fusions.load(Relaxed) >= MAX_FUSIONS {
            first
                .notes
                .add(Pass::Fuse.skipped(format!("{MAX_FUSIONS} fused kernels start with it, and no more are made")));
            return None;
        }
        first.habits.fusions.fetch_add(1, Relaxed);
        let (fusion, recipe): (&'static Fusion, _) = (Box::leak(Box::default()), key.1.clone());
        fusions.insert(key, fusion);
        drop(fusions);
        fusion.get(first.settings(), move || compile(device, &kernels, &recipe));
        Some(fusion)
    }
}

/// The stage of a launch that needs one.
type Staged = Option<Result<&'static Stage, fuse::Obstacle>>;

/// What rules out fusing a launch with the one before it at a glance.
fn could_join(list: &List, later: usize) -> bool {
    let [earlier, later] = [&list.launches[later - 1], &list.launches[later]];
    earlier.launch.range() == later.launch.range() && !earlier.launch.has_groups() && !list.repeats(earlier, later)
}

/// Whether a launch shares nothing that is written with the one before it.
fn is_independent(list: &List, at: usize) -> bool {
    let claims = |at: usize| list.uses_of(&(at..at + 1)).iter().map(|it| &list.claims[it.claim]);
    let overlap = |a: &Claim, b: &Claim| {
        a.allocation == b.allocation && (a.writes || b.writes) && a.region().span().overlaps(b.region().span())
    };
    at > 0 && !claims(at - 1).any(|a| claims(at).any(|b| overlap(a, b)))
}

fn key(list: &List, dropped: &[bool], stages: &[Staged]) -> Vec<u64> {
    let mut key = Vec::with_capacity(8 * list.launches.len() + 4 * list.claims.len());
    key.push(list.launches.len() as u64);
    for (held, stage) in list.launches.iter().zip(stages) {
        key.extend([ptr::from_ref(held.launch.kernel).addr(), held.uses.len()].map(|it| it as u64));
        key.extend(held.launch.range());
        key.extend(list.uses[held.uses.clone()].iter().map(|it| it.claim as u64));
        let inputs = stage.iter().flatten().flat_map(|stage| stage.inputs());
        let words = inputs.flat_map(|&(at, size)| list.bytes[held.bytes.start + at..][..size].chunks(size_of::<u64>()));
        key.extend(words.map(|bytes| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))));
        key.push(stage.is_some().into());
    }
    for (claim, &is_dropped) in list.claims.iter().zip(dropped) {
        key.extend([claim.allocation, claim.region().start, claim.region().len, is_dropped.into()].map(|it| it as u64));
    }
    key
}

fn bindings(list: &List, held: &Held, stage: &Stage) -> Vec<Binding> {
    let uses = list.uses[held.uses.clone()].iter().filter(|it| it.is_passed);
    let bind = |(address_at, used): (u32, &Used)| {
        let (claim, inherits) = (&list.claims[used.claim], used.access.inherits());
        let elements = claim.region().start..claim.region().start + claim.region().len;
        Binding { address_at, allocation: claim.allocation, elements, writes: claim.writes, inherits }
    };
    stage.buffers().zip(uses).map(bind).collect()
}

fn compile(device: Device, kernels: &[&'static Kernel], recipe: &Recipe) -> Option<Fused> {
    let stages: Vec<_> = kernels.iter().map(|it| stage(it)?.ok()).collect::<Option<_>>()?;
    let name = Vec::from_iter(kernels.iter().map(|it| it.program.name.as_str())).join(" + ");
    let fuse::Fused { kernel, uses, saved: [loads, stores] } = fuse::fuse(&stages, recipe);
    let fused = device.0.kernels.adopt(name.clone(), kernel, kernels);
    let note = match &fused {
        Ok(_) => Pass::Fuse
            .did(format!("runs as `{name}`, which saves {loads} of an item's loads and {stores} of its stores")),
        Err(error) => Pass::Fuse.skipped(error.to_string()),
    };
    kernels.iter().for_each(|it| it.notes.add(note.clone()));
    Some(Fused { kernel: fused.ok()?, uses })
}
