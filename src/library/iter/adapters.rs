//! Iterators that wrap others.
//!
//! An adapter whose `next` loops also has a `next_round` or a `fold` that does not, and the others pass those down to it.

use core::iter::{Chain, Cloned, Copied, Enumerate, Filter, FilterMap, Inspect, Map, Rev, Skip, StepBy, Take, Zip};

use crate::device;

/// Adapters that change each item and keep the number of them. Those marked `skips` need not see an item to drop it.
macro_rules! one_to_one {
    ($([$($generics:tt)*] $ty:ty: $parts:ty, $this:ident, |$item:ident| $mapped:expr $(, $skips:ident)?;)*) => {$(
        #[device(model)]
        impl<$($generics)*> Iterator for $ty {
            fn next(self: &mut $parts) -> Option<Self::Item> {
                let ($item, $this) = (I::next(&mut self.0)?, self);
                Some($mapped)
            }

            fn has_empty_rounds() -> bool {
                I::has_empty_rounds()
            }

            fn next_round(self: &mut $parts) -> Option<Option<Self::Item>> {
                let (Some($item), $this) = (I::next_round(&mut self.0)?, self) else { return Some(None) };
                Some(Some($mapped))
            }

            fn known_len(self: &$parts) -> Option<usize> {
                I::known_len(&self.0)
            }

            fn item_at(self: &mut $parts, index: usize) -> Self::Item {
                let ($item, $this) = (I::item_at(&mut self.0, index), self);
                $mapped
            }

            fn hides_its_end() -> bool {
                I::hides_its_end()
            }

            $(fn nth(self: &mut $parts, $skips: usize) -> Option<Self::Item> {
                let ($item, $this) = (I::nth(&mut self.0, $skips)?, self);
                Some($mapped)
            }

            fn skip_early(self: &mut $parts, n: usize) -> usize {
                I::skip_early(&mut self.0, n)
            })?

            fn fold<S, G: FnMut(S, Self::Item) -> S>(self: $parts, initial: S, mut step: G) -> S {
                let mut $this = self;
                I::fold($this.0, initial, |folded, $item| step(folded, $mapped))
            }
        }

        #[device(model)]
        impl<$($generics)*> DoubleEndedIterator for $ty where I: DoubleEndedIterator {
            fn next_back(self: &mut $parts) -> Option<Self::Item> {
                let ($item, $this) = (I::next_back(&mut self.0)?, self);
                Some($mapped)
            }
        }

        #[device(model)]
        impl<$($generics)*> ExactSizeIterator for $ty where I: ExactSizeIterator {
            fn len(self: &$parts) -> usize { I::len(&self.0) }
        }
    )*};
}
one_to_one! {
    [I: Iterator, B, F: FnMut(I::Item) -> B] Map<I, F>: (I, F), this, |item| (this.1)(item);
    [I: Iterator, F: FnMut(&I::Item)] Inspect<I, F>: (I, F), this, |item| {
        (this.1)(&item);
        item
    };
    ['a, T: Copy + 'a, I: Iterator<Item = &'a T>] Copied<I>: (I,), this, |item| *item, skips;
    ['a, T: Clone + 'a, I: Iterator<Item = &'a T>] Cloned<I>: (I,), this, |item| T::clone(item);
}

#[device(model)]
impl<I: Iterator> Iterator for &mut I {
    fn next(&mut self) -> Option<I::Item> {
        I::next(*self)
    }
    fn has_empty_rounds() -> bool {
        I::has_empty_rounds()
    }

    fn next_round(&mut self) -> Option<Option<I::Item>> {
        I::next_round(*self)
    }
    fn nth(&mut self, n: usize) -> Option<I::Item> {
        I::nth(*self, n)
    }
}

#[device(model)]
impl<I: DoubleEndedIterator> DoubleEndedIterator for &mut I {
    fn next_back(&mut self) -> Option<I::Item> {
        I::next_back(*self)
    }
    fn nth_back(&mut self, n: usize) -> Option<I::Item> {
        I::nth_back(*self, n)
    }
}

#[device(model)]
impl<I: ExactSizeIterator> ExactSizeIterator for &mut I {
    fn len(&self) -> usize {
        I::len(*self)
    }
}

#[device(model)]
impl<I: DoubleEndedIterator> Iterator for Rev<I> {
    fn next(self: &mut (I,)) -> Option<I::Item> {
        self.0.next_back()
    }
    fn nth(self: &mut (I,), n: usize) -> Option<I::Item> {
        self.0.nth_back(n)
    }
}

#[device(model)]
impl<I: DoubleEndedIterator> DoubleEndedIterator for Rev<I> {
    fn next_back(self: &mut (I,)) -> Option<I::Item> {
        self.0.next()
    }
    fn nth_back(self: &mut (I,), n: usize) -> Option<I::Item> {
        self.0.nth(n)
    }
}

#[device(model)]
impl<I: DoubleEndedIterator + ExactSizeIterator> ExactSizeIterator for Rev<I> {
    fn len(self: &(I,)) -> usize {
        self.0.len()
    }
}

#[device(model)]
impl<I: Iterator, P: FnMut(&I::Item) -> bool> Iterator for Filter<I, P> {
    fn next(self: &mut (I, P)) -> Option<I::Item> {
        self.0.find(&mut self.1)
    }

    fn has_empty_rounds() -> bool {
        true
    }

    fn next_round(self: &mut (I, P)) -> Option<Option<I::Item>> {
        Some(self.0.next_round()?.filter(&mut self.1))
    }

    fn fold<S, G: FnMut(S, I::Item) -> S>(self: (I, P), initial: S, mut step: G) -> S {
        let (items, mut keeps) = self;
        items.fold(initial, |folded, item| if keeps(&item) { step(folded, item) } else { folded })
    }
}

#[device(model)]
impl<I: DoubleEndedIterator, P: FnMut(&I::Item) -> bool> DoubleEndedIterator for Filter<I, P> {
    fn next_back(self: &mut (I, P)) -> Option<I::Item> {
        self.0.rfind(&mut self.1)
    }
}

#[device(model)]
impl<I: Iterator, B, F: FnMut(I::Item) -> Option<B>> Iterator for FilterMap<I, F> {
    fn next(self: &mut (I, F)) -> Option<B> {
        self.0.find_map(&mut self.1)
    }

    fn has_empty_rounds() -> bool {
        true
    }

    fn next_round(self: &mut (I, F)) -> Option<Option<B>> {
        Some(self.0.next_round()?.and_then(&mut self.1))
    }

    fn fold<S, G: FnMut(S, B) -> S>(self: (I, F), initial: S, mut step: G) -> S {
        let (items, mut f) = self;
        items.fold(initial, |folded, item| if let Some(kept) = f(item) { step(folded, kept) } else { folded })
    }
}

#[device(model)]
impl<I: DoubleEndedIterator, B, F: FnMut(I::Item) -> Option<B>> DoubleEndedIterator for FilterMap<I, F> {
    fn next_back(self: &mut (I, F)) -> Option<B> {
        self.0.by_ref().rev().find_map(&mut self.1)
    }
}

/// Each is dropped once it has ended.
#[device(model)]
impl<A: Iterator, B: Iterator<Item = A::Item>> Iterator for Chain<A, B> {
    fn next(self: &mut (Option<A>, Option<B>)) -> Option<A::Item> {
        step_or_drop(&mut self.0, |a| A::next(a)).or_else(|| self.1.as_mut()?.next())
    }

    fn fold<S, G: FnMut(S, A::Item) -> S>(self: (Option<A>, Option<B>), initial: S, mut step: G) -> S {
        let folded = fold_rest(self.0, initial, &mut step);
        fold_rest(self.1, folded, step)
    }
}

#[device(model)]
impl<A: DoubleEndedIterator, B: DoubleEndedIterator<Item = A::Item>> DoubleEndedIterator for Chain<A, B> {
    fn next_back(self: &mut (Option<A>, Option<B>)) -> Option<A::Item> {
        step_or_drop(&mut self.1, |b| B::next_back(b)).or_else(|| self.0.as_mut()?.next_back())
    }
}

#[device(model)]
pub(super) fn step_or_drop<I, T>(part: &mut Option<I>, step: impl FnOnce(&mut I) -> Option<T>) -> Option<T> {
    let item = step(part.as_mut()?);
    if item.is_none() {
        *part = None;
    }
    item
}

#[device(model)]
pub(super) fn fold_rest<I: Iterator, S>(part: Option<I>, initial: S, step: impl FnMut(S, I::Item) -> S) -> S {
    if let Some(items) = part { items.fold(initial, step) } else { initial }
}

/// The number is the next item's index.
#[device(model)]
impl<I: Iterator> Iterator for Enumerate<I> {
    fn next(self: &mut (I, usize)) -> Option<(usize, I::Item)> {
        let (index, item) = (self.1, self.0.next()?);
        self.1 = index.wrapping_add(1);
        Some((index, item))
    }

    fn has_empty_rounds() -> bool {
        I::has_empty_rounds()
    }

    fn next_round(self: &mut (I, usize)) -> Option<Option<(usize, I::Item)>> {
        let (index, Some(item)) = (self.1, self.0.next_round()?) else { return Some(None) };
        self.1 = index.wrapping_add(1);
        Some(Some((index, item)))
    }

    fn known_len(self: &(I, usize)) -> Option<usize> {
        self.0.known_len()
    }

    fn item_at(self: &mut (I, usize), index: usize) -> Self::Item {
        (self.1.wrapping_add(index), self.0.item_at(index))
    }

    fn hides_its_end() -> bool {
        I::hides_its_end()
    }

    fn nth(self: &mut (I, usize), n: usize) -> Option<(usize, I::Item)> {
        let (index, item) = (self.1.wrapping_add(n), self.0.nth(n)?);
        self.1 = index.wrapping_add(1);
        Some((index, item))
    }

    fn skip_early(self: &mut (I, usize), n: usize) -> usize {
        let due = self.0.skip_early(n);
        self.1 = self.1.wrapping_add(n.wrapping_sub(due));
        due
    }

    fn fold<S, G: FnMut(S, (usize, I::Item)) -> S>(self: (I, usize), initial: S, mut step: G) -> S {
        let (items, start) = self;
        items.fold((initial, start), |(folded, index), item| (step(folded, (index, item)), index.wrapping_add(1))).0
    }
}

#[device(model)]
impl<I: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator for Enumerate<I> {
    fn next_back(self: &mut (I, usize)) -> Option<(usize, I::Item)> {
        let item = self.0.next_back()?;
        Some((self.1.wrapping_add(self.0.len()), item))
    }
}

#[device(model)]
impl<I: ExactSizeIterator> ExactSizeIterator for Enumerate<I> {
    fn len(self: &(I, usize)) -> usize {
        self.0.len()
    }
}

#[device(model)]
impl<A: Iterator, B: Iterator> Iterator for Zip<A, B> {
    fn known_len(self: &(A, B)) -> Option<usize> {
        Some(self.0.known_len()?.min(self.1.known_len()?))
    }

    fn item_at(self: &mut (A, B), index: usize) -> Self::Item {
        (self.0.item_at(index), self.1.item_at(index))
    }

    fn hides_its_end() -> bool {
        true
    }

    fn next(self: &mut (A, B)) -> Option<(A::Item, B::Item)> {
        Some((self.0.next()?, self.1.next()?))
    }
}

#[device(model)]
impl<A: DoubleEndedIterator + ExactSizeIterator, B: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator
    for Zip<A, B>
{
    fn next_back(self: &mut (A, B)) -> Option<(A::Item, B::Item)> {
        let (a, b) = (self.0.len(), self.1.len());
        self.0.nth_back(a.saturating_sub(b)).zip(self.1.nth_back(b.saturating_sub(a)))
    }
}

#[device(model)]
impl<A: ExactSizeIterator, B: ExactSizeIterator> ExactSizeIterator for Zip<A, B> {
    fn len(self: &(A, B)) -> usize {
        self.0.len().min(self.1.len())
    }
}

/// The number is how many items may still be given.
#[device(model)]
impl<I: Iterator> Iterator for Take<I> {
    fn known_len(self: &(I, usize)) -> Option<usize> {
        Some(self.0.known_len()?.min(self.1))
    }

    fn item_at(self: &mut (I, usize), index: usize) -> Self::Item {
        self.0.item_at(index)
    }

    fn hides_its_end() -> bool {
        true
    }

    fn next(self: &mut (I, usize)) -> Option<I::Item> {
        self.1 = self.1.checked_sub(1)?;
        self.0.next()
    }

    fn has_empty_rounds() -> bool {
        I::has_empty_rounds()
    }

    fn next_round(self: &mut (I, usize)) -> Option<Option<I::Item>> {
        self.1 = self.1.checked_sub(1)?;
        let round = self.0.next_round()?;
        self.1 = self.1.wrapping_add(round.is_none() as usize);
        Some(round)
    }
}

#[device(model)]
impl<I: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator for Take<I> {
    fn next_back(self: &mut (I, usize)) -> Option<I::Item> {
        let beyond = self.0.len().saturating_sub(self.1);
        self.1 = self.1.checked_sub(1)?;
        self.0.nth_back(beyond)
    }
}

#[device(model)]
impl<I: ExactSizeIterator> ExactSizeIterator for Take<I> {
    fn len(self: &(I, usize)) -> usize {
        self.0.len().min(self.1)
    }
}

/// The number is how many items are still to be dropped.
#[device(model)]
impl<I: Iterator> Iterator for Skip<I> {
    fn known_len(self: &(I, usize)) -> Option<usize> {
        if self.1 == 0 { self.0.known_len() } else { None }
    }

    fn item_at(self: &mut (I, usize), index: usize) -> Self::Item {
        self.0.item_at(index)
    }

    fn hides_its_end() -> bool {
        I::hides_its_end()
    }

    fn next(self: &mut (I, usize)) -> Option<I::Item> {
        match core::mem::replace(&mut self.1, 0) {
            0 => self.0.next(),
            due => self.0.nth(due),
        }
    }
}

#[device(model)]
impl<I: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator for Skip<I> {
    fn next_back(self: &mut (I, usize)) -> Option<I::Item> {
        if self.0.len() > self.1 { self.0.next_back() } else { None }
    }
}

#[device(model)]
impl<I: ExactSizeIterator> ExactSizeIterator for Skip<I> {
    fn len(self: &(I, usize)) -> usize {
        self.0.len().saturating_sub(self.1)
    }
}

/// The numbers are how many items are to be dropped before the next, and between any two.
#[device(model)]
impl<I: Iterator> Iterator for StepBy<I> {
    fn next(self: &mut (I, usize, usize)) -> Option<I::Item> {
        self.0.next_in_steps(&mut self.1, self.2)
    }
}

#[device(model)]
impl<I: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator for StepBy<I> {
    fn next_back(self: &mut (I, usize, usize)) -> Option<I::Item> {
        let after_first = self.0.len().saturating_sub(self.1).checked_sub(1)?;
        self.0.nth_back(after_first % self.2.wrapping_add(1))
    }
}

#[device(model)]
impl<I: ExactSizeIterator> ExactSizeIterator for StepBy<I> {
    fn len(self: &(I, usize, usize)) -> usize {
        self.0.len().saturating_sub(self.1).div_ceil(self.2.wrapping_add(1))
    }
}
