//! Compiles a variant in the ways that the model offers, times each on the program's own launches, and keeps the best.

use std::{
    ptr,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicPtr, Ordering},
    },
};

use falx_backends::{
    Generator, Options,
    driver::{Block, DriverError, Engine, Stream},
};
use falx_compiler::{
    cache::{Disk, Key},
    ir::{self, Known},
    passes::{self, Input, Pass, Role},
};
use tracing::field::Empty;

use super::{
    Kernel,
    background::compile_in_background,
    code::{self, Loaded},
    stopwatch::Lap,
    variants::{NOT_YET, describe},
};
use crate::{Error, Result, lock};

/// How many launches each way is timed on. Its least time counts.
const SAMPLES: usize = 3;
/// A way that takes this many times the best so far, twice, is not timed again.
const HOPELESS: f64 = 1.3;
/// Another way must beat the model's by this much, which is more than the noise.
const MARGIN: f64 = 0.985;
/// The launches after which the other ways are compiled.
const PATIENCE: u32 = 3;
/// A smaller launch, in items, is too short to time.
const MIN_WORK: u64 = 1 << 20;

/// A GPU keeps busy with one in this many of the threads that it can hold, if each has several items.
const BUSY_SHARE: u64 = 4;

/// A kernel as it is for launches of which some facts are known.
pub struct Special {
    facts: Vec<(Input, Known)>,
    /// The same as words of the block, which a launch tests quickly.
    guard: Box<[(usize, Known)]>,
    /// The items of the launch that led to it.
    items: u64,
    /// Null until it is compiled.
    best: AtomicPtr<Loaded>,
    is_tuning: AtomicBool,
    tuning: Mutex<Tuning>,
}

#[derive(Default)]
struct Tuning {
    /// What is left to compile, and the key of the choice.
    untried: Option<(ir::Kernel, Vec<Options>)>,
    key: Option<Key>,
    launches: u32,
    /// The model's first.
    trials: Vec<Trial>,
    /// The launches that are being timed, each with its trial.
    laps: Vec<(usize, Lap)>,
}

struct Trial {
    /// Its place among the choices. The one after them is the generic code.
    choice: usize,
    name: String,
    loaded: &'static Loaded,
    started: usize,
    seconds: Vec<f64>,
}

impl Trial {
    fn least(&self) -> f64 {
        self.seconds.iter().copied().fold(f64::INFINITY, f64::min)
    }
}

impl Special {
    pub fn new(facts: Vec<(Input, Known)>, items: u64) -> Self {
        let (best, is_tuning, tuning) = Default::default();
        let guard = facts.iter().map(|&(input, known)| input.in_word(known)).collect();
        Self { facts, guard, items, best, is_tuning, tuning }
    }

    /// Whether its facts hold for the launch whose block this is.
    #[inline(always)]
    pub fn suits(&self, words: &[u64]) -> bool {
        self.guard.iter().all(|&(at, known)| known.admits(words[at]))
    }

    #[inline]
    pub fn is_ready(&self) -> bool {
        !self.best.load(Ordering::Acquire).is_null()
    }

    pub fn is_tuning(&self) -> bool {
        self.is_tuning.load(Ordering::Acquire)
    }

    /// Its best code so far. It is ready.
    #[inline]
    pub fn best(&self) -> &'static Loaded {
        // SAFETY: only `'static` references are stored there.
        unsafe { self.best.load(Ordering::Acquire).as_ref() }.expect("it is ready")
    }

    fn adopt(&self, kernel: &Kernel, loaded: &'static Loaded) {
        loaded.notes.iter().for_each(|note| kernel.notes.add(note.clone()));
        if self.best.swap(ptr::from_ref(loaded).cast_mut(), Ordering::AcqRel) != ptr::from_ref(loaded).cast_mut() {
            kernel.generation.fetch_add(1, Ordering::Release);
        }
    }

    /// Compiles it in the model's way, or in the one that an earlier run found best.
    pub fn start(&'static self, kernel: &'static Kernel) {
        if kernel.settings().is_eager() {
            return self.compile(kernel).unwrap_or_else(|error| failed(&error));
        }
        compile_in_background(move || {
            if let Err(error) = self.compile(kernel) {
                kernel.notes.add(Pass::Specialize.skipped(error.message()));
            }
        });
    }

    fn compile(&self, kernel: &Kernel) -> Result<()> {
        let (settings, backend) = (kernel.settings(), kernel.workshop.backend);
        let Engine::Compiler(compiler) = backend.engine() else { unreachable!("only compiled kernels have variants") };
        let special = passes::specialize(&kernel.program.kernel, &self.facts);
        // Tests are too small to fill a GPU.
        let busy = if settings.is_eager() { 0 } else { compiler.resident_threads() / BUSY_SHARE };
        let generator = Generator { target: compiler.target(), options: kernel.options };
        let (choices, obstacle) =
            generator.choices(&special, self.items.checked_div(busy).unwrap_or(u64::MAX)).map_err(DriverError::from)?;
        let key = code::key(
            &special,
            &format!("the best of {choices:?} {} {}", compiler.generator(kernel.options), backend.name()),
        )?;
        let sizes = self.facts.iter().filter(|(input, known)| input.role == Role::Size && known.exact().is_none());
        let not_tuned = match () {
            () if !settings.allows(Pass::Tune) => Some("it is turned off"),
            () if sizes.count() > 0 => Some("its sizes vary"),
            () => None,
        };
        let remembered =
            Disk::global().filter(|_| not_tuned.is_none() && !settings.is_eager()).and_then(|it| it.load(key));
        let choice = if let Some(&[choice]) = remembered.as_deref() { choice.into() } else { 0 };
        let loaded = choices.get(choice).map_or(Ok(kernel.generic), |&options| load(kernel, &special, options))?;
        kernel.notes.remove(&Pass::Specialize.skipped(NOT_YET));
        kernel.notes.add(Pass::Specialize.did(describe(&self.facts, &kernel.variants)));
        obstacle.into_iter().for_each(|reason| kernel.notes.add(Pass::Widen.skipped(reason)));
        match not_tuned {
            Some(reason) => kernel.notes.add(Pass::Tune.skipped(reason)),
            None if remembered.is_some() => {
                kernel.notes.add(Pass::Tune.did(format!("an earlier run chose {}", name(choices.get(choice)))))
            }
            None => {
                *lock(&self.tuning) = Tuning { untried: Some((special, choices)), key: Some(key), ..Tuning::default() };
                self.is_tuning.store(true, Ordering::Release);
            }
        }
        self.adopt(kernel, loaded);
        Ok(())
    }

    /// # Safety
    ///
    /// That of [`Kernel::launch`], and its facts hold for the block.
    #[inline]
    pub unsafe fn launch(
        &'static self,
        kernel: &'static Kernel,
        block: &mut Block,
        stream: Stream,
    ) -> Result<(), DriverError> {
        // SAFETY: the caller's promise. Every trial is code for these facts, or generic.
        unsafe {
            if self.is_tuning.load(Ordering::Acquire) {
                return self.launch_while_tuning(kernel, block, stream);
            }
            self.best().executable.launch(block, stream)
        }
    }

    #[cold]
    unsafe fn launch_while_tuning(
        &'static self,
        kernel: &'static Kernel,
        block: &mut Block,
        stream: Stream,
    ) -> Result<(), DriverError> {
        let trial = self.tuning.try_lock().ok().and_then(|mut tuning| self.next_trial(kernel, &mut tuning, block));
        let Some((index, loaded)) = trial else {
            // SAFETY: the caller's promise.
            return unsafe { self.best().executable.launch(block, stream) };
        };
        // SAFETY: the caller's promise.
        let (launched, lap) =
            kernel.workshop.stopwatch.time(stream, || unsafe { loaded.executable.launch(block, stream) });
        lock(&self.tuning).laps.push((index, lap));
        launched
    }

    /// Moves the tuning on, and gives the code to time now, if any.
    fn next_trial(
        &'static self,
        kernel: &'static Kernel,
        tuning: &mut Tuning,
        block: &mut Block,
    ) -> Option<(usize, &'static Loaded)> {
        if tuning.trials.is_empty() {
            tuning.launches = tuning.launches.saturating_add(1);
            if kernel.settings().is_eager() {
                self.take_next_way(kernel, tuning);
            } else if kernel.variants.work(block) < MIN_WORK {
                kernel.notes.add(Pass::Tune.skipped("its launches are too short to time"));
                self.finish(tuning);
            } else if let Some((special, choices)) = tuning.untried.take_if(|_| tuning.launches >= PATIENCE) {
                compile_in_background(move || self.compile_trials(kernel, &special, &choices));
            }
            return None;
        }
        let Tuning { trials, laps, .. } = tuning;
        laps.retain_mut(|(index, lap)| {
            kernel.workshop.stopwatch.read(lap).map(|time| trials[*index].seconds.push(time)).is_none()
        });
        let least = trials.iter().map(Trial::least).fold(f64::INFINITY, f64::min);
        let is_hopeless =
            |trial: &Trial| trial.least() > least * HOPELESS.powi(if trial.seconds.len() > 1 { 1 } else { 4 });
        let is_wanted = |trial: &Trial| trial.started < SAMPLES && (trial.seconds.is_empty() || !is_hopeless(trial));
        // In turns, so that all meet the same drift in the data and the clocks.
        let next = trials.iter_mut().enumerate().filter(|(_, it)| is_wanted(it)).min_by_key(|(_, it)| it.started);
        if let Some((index, trial)) = next {
            trial.started += 1;
            return Some((index, trial.loaded));
        }
        if trials.iter().all(|trial| trial.seconds.len() == trial.started) {
            self.choose(kernel, tuning);
        }
        None
    }

    /// Gives each launch another way, so that tests meet them all.
    fn take_next_way(&self, kernel: &Kernel, tuning: &mut Tuning) {
        match &tuning.untried {
            Some((special, choices)) if let Some(&options) = choices.get(tuning.launches as usize - 1) => {
                self.adopt(kernel, load(kernel, special, options).unwrap_or_else(|error| failed(&error)));
            }
            _ => self.finish(tuning),
        }
    }

    fn compile_trials(&self, kernel: &Kernel, special: &ir::Kernel, choices: &[Options]) {
        let compiled = choices.iter().map(|&options| load(kernel, special, options).ok()).chain([Some(kernel.generic)]);
        let trial = |(choice, loaded): (usize, Option<_>)| {
            Some(Trial { choice, name: name(choices.get(choice)), loaded: loaded?, started: 0, seconds: Vec::new() })
        };
        let trials = compiled.enumerate().filter_map(trial).collect();
        lock(&self.tuning).trials = trials;
    }

    fn choose(&self, kernel: &Kernel, tuning: &mut Tuning) {
        let (model, trials) = (&tuning.trials[0], &tuning.trials);
        let fastest = trials.iter().min_by(|a, b| a.least().total_cmp(&b.least())).expect("there is one");
        let best = if fastest.least() < MARGIN * model.least() { fastest } else { model };
        let times = trials.iter().map(|trial| format!("{}: {:.1} µs", trial.name, trial.least() * 1e6));
        kernel.notes.add(Pass::Tune.did(format!("chose {}, of {}", best.name, times.collect::<Vec<_>>().join("; "))));
        self.adopt(kernel, best.loaded);
        if let (Some(disk), Some(key), choice) = (Disk::global(), tuning.key, best.choice as u8) {
            compile_in_background(move || disk.store(key, &[choice]));
        }
        self.finish(tuning);
    }

    fn finish(&self, tuning: &mut Tuning) {
        self.is_tuning.store(false, Ordering::Release);
        // A launch that has just seen the flag finds nothing to do.
        *tuning = Tuning::default();
    }
}

fn load(kernel: &Kernel, special: &ir::Kernel, options: Options) -> Result<&'static Loaded> {
    let (name, device) = (&kernel.program.name, kernel.workshop.backend.name());
    kernel.workshop.loader.load(
        special,
        options,
        &tracing::info_span!("optimise", kernel = name, device, cached = Empty).entered(),
    )
}

/// Outside tests, launches go on with the code that they have.
fn failed(error: &Error) -> ! {
    panic!("cannot compile an optimised kernel: {error}")
}

fn name(choice: Option<&Options>) -> String {
    choice.map_or("the generic code".into(), Options::to_string)
}
