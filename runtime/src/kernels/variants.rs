//! A kernel's specialised variants: which one suits a launch, and when to make another.

use std::sync::{
    Mutex, OnceLock,
    atomic::{AtomicBool, Ordering},
};

use falx_backends::driver::Block;
use falx_compiler::{
    ir::{self, Known},
    passes::{self, Input, Pass, Role},
};
use smallvec::SmallVec;

use super::{
    Kernel,
    observer::{Observer, Sighting},
    tuner::Special,
};

/// How many variants a kernel may have for particular sizes, and how many for any.
const MAX_SIZED: usize = 8;
const MAX_LOOSE: usize = 3;
/// A longer kernel would keep a core busy for seconds, and its launches seldom repeat enough to pay for that.
const MAX_INSTRUCTIONS: usize = 12_000;
/// How many items one counts for, in a kernel with a loop.
const LOOP_WORK: u64 = 64;

pub const NOT_YET: &str = "not until enough launches are alike";

pub struct Variants {
    /// Empty if it is never specialised.
    inputs: Vec<Input>,
    work_per_item: u64,
    /// The oldest first, which knows most.
    sized: [OnceLock<Special>; MAX_SIZED],
    loose: [OnceLock<Special>; MAX_LOOSE],
    observer: Mutex<Observer>,
    is_full: AtomicBool,
}

impl Variants {
    /// Also says why there will be none.
    pub fn new(kernel: &ir::Kernel, obstacle: Option<&'static str>, is_gpu: bool) -> (Self, Option<&'static str>) {
        let is_long = kernel.instructions().count() > MAX_INSTRUCTIONS;
        let obstacle = obstacle.or(is_long.then_some("it is too long")).or(kernel.prints().then_some("it prints"));
        let mut inputs = if obstacle.is_none() { passes::inputs(kernel) } else { Vec::new() };
        inputs.retain(|input| is_gpu || input.role != Role::Address);
        let has_loop = kernel.instructions().any(|it| matches!(it.op, ir::Op::Loop { .. }));
        let (sized, loose, observer, is_full) = Default::default();
        let work_per_item = if has_loop { LOOP_WORK } else { 1 };
        (Self { inputs, work_per_item, sized, loose, observer, is_full }, obstacle)
    }

    /// The work of a launch, in items of a kernel without loops.
    #[inline]
    pub fn work(&self, block: &mut Block) -> u64 {
        block.header().range.into_iter().fold(self.work_per_item, u64::saturating_mul)
    }
}

impl Kernel {
    /// Whether a launch would help to tune it, as a step of a graph cannot.
    pub fn is_tuning(&'static self, block: &mut Block) -> bool {
        find(&self.variants.sized, block).is_some_and(Special::is_tuning)
    }

    /// The variant with the most knowledge that is ready and suits a launch.
    #[inline]
    pub(super) fn special(&'static self, block: &mut Block, is_captured: bool) -> Option<&'static Special> {
        match find(&self.variants.sized, block) {
            Some(special) if special.is_ready() => Some(special),
            _ if self.variants.inputs.is_empty() => None,
            sized => self.without_sized(sized.is_some(), block, is_captured),
        }
    }

    #[inline(never)]
    fn without_sized(&'static self, is_coming: bool, block: &mut Block, is_captured: bool) -> Option<&'static Special> {
        let Variants { sized, loose, is_full, .. } = &self.variants;
        let mut special = find(loose, block);
        if !is_coming && !is_full.load(Ordering::Relaxed) && self.observe(block, special.is_none(), is_captured) {
            special = find(sized, block).filter(|it| it.is_ready()).or_else(|| find(loose, block));
        }
        special.filter(|it| it.is_ready())
    }

    /// Gives whether the launch has led to a new variant.
    fn observe(&'static self, block: &mut Block, is_stray: bool, is_captured: bool) -> bool {
        let (Variants { inputs, sized, loose, observer, is_full, .. }, is_eager) =
            (&self.variants, self.settings().is_eager());
        let Some(mut observer) = (if is_eager { Some(crate::lock(observer)) } else { observer.try_lock().ok() }) else {
            return false;
        };
        let numbers: SmallVec<[u64; 64]> = inputs.iter().map(|input| input.read(block.words())).collect();
        // What is captured will run many times.
        let work = if is_captured { u64::MAX } else { self.variants.work(block) };
        let launch = Sighting { inputs, numbers: &numbers, work, float_mode: self.program.kernel.float_mode };
        let free = |places: &'static [OnceLock<Special>]| places.iter().position(|place| place.get().is_none());
        let (place, known) = if let Some(index) = free(sized)
            && let Some(known) = observer.of_same_sizes(launch, is_eager)
        {
            observer.count_strays_again();
            (&sized[index], known)
        } else if let Some(index) = free(loose).filter(|_| is_stray)
            && let Some(mut known) = observer.of_any_sizes(launch, is_eager && free(sized).is_none())
        {
            if index == MAX_LOOSE - 1 {
                known.iter_mut().zip(inputs).for_each(|(known, input)| *known = input.loosest(*known));
            }
            (&loose[index], known)
        } else {
            return false;
        };
        let facts: Vec<(Input, Known)> = inputs.iter().copied().zip(known).filter(|fact| fact.1.mask != 0).collect();
        let special = place.get_or_init(|| Special::new(facts, block.header().range.into_iter().product()));
        if free(sized).is_none() {
            self.notes.add(Pass::Specialize.skipped(format!("{MAX_SIZED} variants for particular sizes are the most")));
            is_full.store(free(loose).is_none(), Ordering::Relaxed);
        }
        drop(observer);
        special.start(self);
        true
    }
}

#[inline(always)]
fn find(places: &'static [OnceLock<Special>], block: &mut Block) -> Option<&'static Special> {
    let words = block.words();
    places.iter().map_while(OnceLock::get).find(|special| special.suits(words))
}

/// What a variant knows, for the report.
pub fn describe(facts: &[(Input, Known)], inputs: &Variants) -> String {
    let count = |role: fn(Role) -> bool, wanted: &dyn Fn(Known) -> bool| {
        let all = inputs.inputs.iter().filter(|input| role(input.role)).count();
        (facts.iter().filter(|(input, known)| role(input.role) && wanted(*known)).count(), all)
    };
    let is_exact = |known: Known| known.exact().is_some();
    let parts = [
        (count(|role| role == Role::Size, &is_exact), "sizes constant"),
        (count(|role| role == Role::Size, &|known| known.most() <= u32::MAX.into()), "sizes within 32 bits"),
        (count(|role| matches!(role, Role::Integer | Role::Float), &is_exact), "scalars constant"),
        (count(|role| role == Role::Address, &|known| known.most() % 16 == 0), "buffers aligned to 16 bytes"),
    ];
    let parts =
        parts.iter().filter(|((_, all), _)| *all > 0).map(|((some, all), what)| format!("{some} of {all} {what}"));
    parts.collect::<Vec<_>>().join(", ")
}
