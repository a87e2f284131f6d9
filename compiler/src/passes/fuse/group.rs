//! Decides which launches can be one, and what their kernel depends on.

use std::ops::Range;

use super::survey::Touch;
use super::write::ARGUMENTS_ALIGN;
use super::{MAX_SIZE, Obstacle, Stage, Survey};
use crate::ir::Scalar;

const MAX_MEMBERS: usize = 16;
/// Every two are compared.
const MAX_TOUCHES: usize = 256;
/// Well within what any device takes.
const MAX_ARGUMENTS_SIZE: u32 = 2048;
const MAX_PRIVATE_SIZE: u64 = 4096;
/// A set of fields is one word.
const MAX_FIELDS: usize = u64::BITS as usize;

/// What a launch gives to one of its kernel's buffer parameters.
#[derive(Clone)]
pub struct Binding {
    /// Where it stands in the arguments.
    pub address_at: u32,
    /// Bindings with different numbers never overlap.
    pub allocation: usize,
    /// Its elements in that allocation.
    pub elements: Range<usize>,
    /// Whether the kernel has it by `&mut`.
    pub writes: bool,
    /// Whether the launch fails if they are failed.
    pub inherits: bool,
}

/// One launch.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    /// Its kernel.
    pub stage: &'a Stage,
    /// What that does in this launch.
    pub survey: &'a Survey,
    /// All of its buffers.
    pub bindings: &'a [Binding],
}

/// Consecutive launches that can be fused.
///
/// Only the first may panic, and then the others all depend on it. So a panic fails all that they write, as it would have.
pub struct Group<'a>(Vec<Member<'a>>);

/// All that a fused kernel depends on, besides its stages.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub(super) parts: Vec<Part>,
    /// Bytes of a buffer that belong to one item, and that all its accesses to them take whole. Each has its type, and
    /// whether anything can read it afterwards.
    pub(super) fields: Vec<(Scalar, bool)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Part {
    pub may_panic: bool,
    pub outcomes: Vec<Option<bool>>,
    /// For each buffer parameter, where it stands in the arguments, and the number of its slot.
    pub slots: Vec<(u32, usize)>,
    /// That of each touch.
    pub fields: Vec<Option<usize>>,
}

/// Bindings that start at the same element are one memory of the fused kernel, which this names.
type Slot = (usize, usize);

impl Binding {
    fn slot(&self) -> Slot {
        (self.allocation, self.elements.start)
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.allocation == other.allocation && overlap(&self.elements, &other.elements)
    }
}

fn overlap<T: Ord + Copy>(a: &Range<T>, b: &Range<T>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl<'a> Member<'a> {
    fn touches(self) -> impl Iterator<Item = (Slot, &'a Touch)> {
        let binding = |touch: &Touch| self.bindings.iter().find(|it| it.address_at == touch.address_at);
        self.survey.touches.iter().map(move |it| (binding(it).expect("each buffer is bound").slot(), it))
    }
}

impl<'a> Group<'a> {
    /// A group of one.
    pub fn new(first: Member<'a>) -> Self {
        Self(vec![first])
    }

    /// Adds the launch that follows its last, or says why not.
    pub fn join(&mut self, next: Member<'a>) -> Result<(), Obstacle> {
        let (first, last) = (self.0[0], self.0[self.0.len() - 1]);
        let (kernel, range) = (&next.stage.kernel, next.survey.range);
        let all = || self.0.iter().chain([&next]);
        let earlier = || self.0.iter().flat_map(|it| it.bindings);
        let meets = |is_wanted: fn(&Binding, &Binding) -> bool| {
            earlier().any(|old| next.bindings.iter().any(|new| old.overlaps(new) && is_wanted(old, new)))
        };
        let crosses = || {
            let mut touches = self.0.iter().flat_map(|it| it.touches());
            touches.any(|(slot, old)| next.touches().any(|(other, new)| slot == other && old.crosses(new, range)))
        };
        let refuse_if = |is_refused: bool, obstacle| if is_refused { Err(obstacle) } else { Ok(()) };
        refuse_if((first.survey.range, first.stage.kernel.dimensions) != (range, kernel.dimensions), Obstacle::Ranges)?;
        refuse_if(last.stage.kernel.group.is_some(), Obstacle::Groups)?;
        refuse_if(last.stage.kernel.float_mode != kernel.float_mode, Obstacle::FloatModes)?;
        refuse_if(is_too_large(all), Obstacle::TooLarge)?;
        refuse_if(has_shifted_views(&Vec::from_iter(earlier().chain(next.bindings))), Obstacle::Overlap)?;
        refuse_if(crosses(), Obstacle::CrossesItems)?;
        refuse_if(next.survey.may_panic, Obstacle::MayPanic)?;
        refuse_if(first.survey.may_panic && !meets(|old, new| old.writes && new.inherits), Obstacle::SurvivesPanic)?;
        let is_independent = !meets(|old, new| old.writes || new.writes);
        refuse_if(is_independent && all().any(|it| it.stage.has_loops), Obstacle::Independent)?;
        self.0.push(next);
        Ok(())
    }

    /// Refuses a launch that a CPU is quicker to run apart. It runs scattered accesses best one item at a time, and other
    /// code in vectors, as it always does a kernel with groups.
    pub fn suits_vectors(&self, next: Member) -> Result<(), Obstacle> {
        let is_scattered =
            |it: &Member| it.stage.kernel.group.is_none() && it.survey.touches.iter().any(|it| it.offset.is_none());
        if is_scattered(&self.0[0]) == is_scattered(&next) { Ok(()) } else { Err(Obstacle::Scattered) }
    }

    /// `is_dropped` says of an allocation that nothing will read it after these launches.
    pub fn recipe(&self, is_dropped: impl Fn(usize) -> bool) -> Recipe {
        let touches: Vec<_> = self.0.iter().flat_map(|it| it.touches()).collect();
        let (mut slots, mut fields, range) = (Vec::new(), Vec::new(), self.0[0].survey.range);
        let mut field_of = vec![None; touches.len()];
        self.0.iter().flat_map(|it| it.bindings).for_each(|it| _ = number_in(&mut slots, it.slot()));
        for &slot in &slots {
            let own = || touches.iter().enumerate().filter(move |(_, it)| it.0 == slot).map(|(at, it)| (at, it.1));
            let is_divided = own().all(|(_, a)| own().all(|(_, b)| a.is_same_field_or_apart(b, range)));
            if !is_divided || own().all(|(_, it)| !it.writes) {
                continue;
            }
            let mut distinct = Vec::new();
            let numbers = Vec::from_iter(own().map(|(_, it)| number_in(&mut distinct, (it.offset, it.ty.size()))));
            if fields.len() + distinct.len() <= MAX_FIELDS {
                let first = fields.len();
                for ((at, touch), number) in own().zip(numbers) {
                    fields.extend((first + number == fields.len()).then(|| (touch.ty, !is_dropped(slot.0))));
                    field_of[at] = Some(first + number);
                }
            }
        }
        let mut field_of = field_of.into_iter();
        let part = |Member { survey, bindings, .. }: &Member| Part {
            may_panic: survey.may_panic,
            outcomes: survey.outcomes.clone(),
            slots: bindings.iter().map(|it| (it.address_at, number_in(&mut slots, it.slot()))).collect(),
            fields: field_of.by_ref().take(survey.touches.len()).collect(),
        };
        Recipe { parts: self.0.iter().map(part).collect(), fields }
    }
}

/// The place of an entry in a list, which gets it if it is new.
fn number_in<T: PartialEq>(list: &mut Vec<T>, entry: T) -> usize {
    list.iter().position(|it| *it == entry).unwrap_or_else(|| {
        list.push(entry);
        list.len() - 1
    })
}

fn is_too_large<'a, I: Iterator<Item = &'a Member<'a>>>(members: impl Fn() -> I) -> bool {
    let kernels = || members().map(|it| &it.stage.kernel);
    let arguments = kernels().map(|it| u64::from(it.arguments_size).next_multiple_of(ARGUMENTS_ALIGN as u64));
    members().count() > MAX_MEMBERS
        || members().map(|it| it.stage.size).sum::<usize>() > MAX_SIZE
        || members().map(|it| it.survey.touches.len()).sum::<usize>() > MAX_TOUCHES
        || members().map(|it| it.stage.private_size).sum::<u64>() > MAX_PRIVATE_SIZE
        || arguments.sum::<u64>() > MAX_ARGUMENTS_SIZE.into()
}

/// Whether two slots overlap, of which one is written. The IR's memories may not.
fn has_shifted_views(bindings: &[&Binding]) -> bool {
    let is_written = |slot| bindings.iter().any(|it| it.writes && it.slot() == slot);
    bindings.iter().any(|a| bindings.iter().any(|b| a.overlaps(b) && a.slot() != b.slot() && is_written(a.slot())))
}

impl Touch {
    /// Whether one item may write bytes in one of the two that another item uses in the other.
    fn crosses(&self, other: &Self, range: [u64; 3]) -> bool {
        (self.writes || other.writes) && overlap(&self.bytes, &other.bytes) && self.places(other, range).is_none()
    }

    /// Where the two are among an item's own bytes, if no other item's are in between.
    fn places(&self, other: &Self, range: [u64; 3]) -> Option<[Range<i128>; 2]> {
        let (a, b) = self.offset.zip(other.offset).filter(|(a, b)| a.strides == b.strides)?;
        let bytes = |start: i64, ty: Scalar| i128::from(start)..i128::from(start) + i128::from(ty.size());
        let [x, y] = [bytes(a.constant, self.ty), bytes(b.constant, other.ty)];
        (x.end.max(y.end) - x.start.min(y.start) <= least_gap(a.strides, range)).then_some([x, y])
    }

    fn is_same_field_or_apart(&self, other: &Self, range: [u64; 3]) -> bool {
        !overlap(&self.bytes, &other.bytes)
            || self.places(other, range).is_some_and(|[x, y]| x == y || !overlap(&x, &y))
    }
}

/// No two items' offsets are closer than this. It is not positive unless each stride steps over all the smaller ones.
fn least_gap(strides: [i64; 3], range: [u64; 3]) -> i128 {
    let mut axes = [0, 1, 2].map(|axis| (i128::from(strides[axis]).abs(), i128::from(range[axis] - 1)));
    axes.sort_unstable();
    let (mut gap, mut reach) = (i128::MAX, 0);
    for (stride, steps) in axes.into_iter().filter(|&(_, steps)| steps > 0) {
        (gap, reach) = (gap.min(stride - reach), reach + stride * steps);
    }
    gap
}
