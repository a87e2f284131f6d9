//! Watches a kernel's launches, and says when some of them deserve code of their own.

use falx_compiler::{
    ir::{FloatMode, Known},
    passes::{Input, Role},
};

/// How many sets of sizes are watched at once.
const MAX_SHAPES: usize = 16;
/// The work after which a compile is likely to pay, in items. A launch counts for at least [`LAUNCH_WORK`].
const ENOUGH_WORK: u64 = 1 << 21;
const LAUNCH_WORK: u64 = 1 << 15;
/// How many launches that no variant suits are seen before one is made for all of them.
const MIN_STRAYS: u32 = 24;

/// The bits of each input that some launches had in common.
#[derive(Default)]
struct Common {
    known: Vec<Known>,
    launches: u32,
    work: u64,
}

impl Common {
    fn add(&mut self, inputs: &[Input], numbers: &[u64], work: u64, float_mode: FloatMode) {
        if self.known.is_empty() {
            self.known.extend(inputs.iter().zip(numbers).map(|(input, &number)| input.first(number, float_mode)));
        }
        for ((known, input), &number) in self.known.iter_mut().zip(inputs).zip(numbers) {
            *known = input.widen(*known, number);
        }
        (self.launches, self.work) = (self.launches.saturating_add(1), self.work.saturating_add(work.max(LAUNCH_WORK)));
    }

    /// What is known, if there have been enough launches since the last time.
    fn take_if_due(&mut self, launches: u32) -> Option<Vec<Known>> {
        (self.launches >= launches && self.work >= ENOUGH_WORK).then(|| {
            (self.launches, self.work) = (0, 0);
            self.known.clone()
        })
    }
}

/// What is known is never forgotten but by a launch that contradicts it. So an argument that keeps changing is soon left
/// alone, and causes no more compiles.
#[derive(Default)]
pub struct Observer {
    /// The launches with each set of sizes, the latest last.
    shapes: Vec<(u64, Common)>,
    /// The launches that no variant has suited.
    strays: Common,
}

/// One launch.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub inputs: &'a [Input],
    pub numbers: &'a [u64],
    pub work: u64,
    pub float_mode: FloatMode,
}

impl Observer {
    /// Notes a launch among those of its sizes, and gives what they have in common once that is worth a variant.
    pub fn of_same_sizes(&mut self, launch: Sighting, is_urgent: bool) -> Option<Vec<Known>> {
        let Sighting { inputs, numbers, work, float_mode } = launch;
        let sizes = inputs.iter().zip(numbers).filter(|(input, _)| input.role == Role::Size);
        // Sizes that collide share a variant which knows less.
        let hash =
            sizes.fold(0_u64, |hash, (_, size)| (hash.rotate_left(23) ^ size).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let place = self.shapes.iter().rposition(|shape| shape.0 == hash).unwrap_or_else(|| {
            if self.shapes.len() < MAX_SHAPES {
                self.shapes.push(Default::default());
            } else {
                self.shapes.rotate_left(1);
            }
            let (old, common) = self.shapes.last_mut().expect("there is one");
            (*old, common.launches, common.work) = (hash, 0, 0);
            common.known.clear();
            self.shapes.len() - 1
        });
        let common = &mut self.shapes[place].1;
        common.add(inputs, numbers, if is_urgent { ENOUGH_WORK } else { work }, float_mode);
        common.take_if_due(if is_urgent { 1 } else { 3 })
    }

    /// The same among all launches that no variant suits.
    pub fn of_any_sizes(&mut self, launch: Sighting, is_urgent: bool) -> Option<Vec<Known>> {
        let Sighting { inputs, numbers, work, float_mode } = launch;
        self.strays.add(inputs, numbers, if is_urgent { ENOUGH_WORK } else { work / 2 }, float_mode);
        self.strays.take_if_due(if is_urgent { 1 } else { MIN_STRAYS })
    }

    /// A variant has been made for some of the strays.
    pub fn count_strays_again(&mut self) {
        (self.strays.launches, self.strays.work) = (0, 0);
    }
}
