//! Iterators. Each adapter keeps `core`'s own type, and a device represents it as `library::iter` says.

use core::cmp::Ordering;
use core::iter::{
    Chain, Cloned, Copied, Cycle, Enumerate, Filter, FilterMap, FlatMap, Flatten, Fuse, Inspect,
    Iterator as HostIterator, Map, MapWhile, Peekable, Product, Rev, Scan, Skip, SkipWhile, StepBy, Sum, Take,
    TakeWhile, Zip,
};

use crate::device;
use crate::library::intrinsics::represent;
use crate::library::iter::clone::ClonedByCopy;
use crate::library::option::{FromResidual, Try};

/// [`Iterator`] on a device.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be iterated on a device",
    note = "if it is your own type, put `#[device]` on its `impl Iterator`"
)]
#[device(mirror)]
pub trait DeviceIterator: HostIterator + Sized {
    fn next(&mut self) -> Option<Self::Item>;

    /// How many items are left, if `item_at` can give them. Whether it can must be known when the kernel is compiled.
    fn known_len(&self) -> Option<usize> {
        None
    }

    /// One of the items that are left. It is asked for each in turn, and the iterator is not used again.
    fn item_at(&mut self, _index: usize) -> Self::Item {
        unreachable!()
    }

    /// Whether `next` has more than one test for its end, which would keep passes from counting a loop's rounds.
    fn hides_its_end() -> bool {
        false
    }

    /// If there is a number, a `for` loop counts up to it and takes `item_at` instead of `next`.
    fn counted_rounds(&self) -> Option<usize> {
        if Self::hides_its_end() { self.known_len() } else { None }
    }

    /// Whether a `for` loop takes `next_round` instead of `next`.
    fn has_empty_rounds() -> bool {
        false
    }

    /// One round, which may have no item. A loop over a filter so stays one loop, that items run in step.
    fn next_round(&mut self) -> Option<Option<Self::Item>> {
        Some(Some(self.next()?))
    }

    fn nth(&mut self, mut n: usize) -> Option<Self::Item> {
        loop {
            let item = self.next()?;
            if n == 0 {
                return Some(item);
            }
            n = n.wrapping_sub(1);
        }
    }

    /// The next item of `step_by`. `skipped` items are due to be dropped first, and `gap` of them before the one after.
    fn next_in_steps(&mut self, skipped: &mut usize, gap: usize) -> Option<Self::Item> {
        self.nth(core::mem::replace(skipped, gap))
    }

    /// Drops as many of `n` items as can be dropped ahead of time with no effect, and gives the number still to drop.
    fn skip_early(&mut self, n: usize) -> usize {
        n
    }

    fn by_ref(&mut self) -> &mut Self {
        self
    }

    fn map<B, F: FnMut(Self::Item) -> B>(self, f: F) -> Map<Self, F> {
        represent((self, f))
    }

    fn filter<P: FnMut(&Self::Item) -> bool>(self, predicate: P) -> Filter<Self, P> {
        represent((self, predicate))
    }

    fn filter_map<B, F: FnMut(Self::Item) -> Option<B>>(self, f: F) -> FilterMap<Self, F> {
        represent((self, f))
    }

    fn flat_map<U: IntoIterator, F: FnMut(Self::Item) -> U>(self, f: F) -> FlatMap<Self, U, F> {
        represent((Some(self), f, None::<U::IntoIter>))
    }

    fn flatten(self) -> Flatten<Self>
    where
        Self::Item: IntoIterator,
    {
        represent((Some(self), None::<<Self::Item as IntoIterator>::IntoIter>))
    }

    fn inspect<F: FnMut(&Self::Item)>(self, f: F) -> Inspect<Self, F> {
        represent((self, f))
    }

    fn scan<S, B, F: FnMut(&mut S, Self::Item) -> Option<B>>(self, state: S, f: F) -> Scan<Self, S, F> {
        represent((self, state, f))
    }

    fn map_while<B, F: FnMut(Self::Item) -> Option<B>>(self, f: F) -> MapWhile<Self, F> {
        represent((self, f))
    }

    fn peekable(self) -> Peekable<Self> {
        represent((self, None::<Option<Self::Item>>))
    }

    fn fuse(self) -> Fuse<Self> {
        represent(Some(self))
    }

    fn cycle(self) -> Cycle<Self>
    where
        Self: ClonedByCopy,
    {
        represent((self, self))
    }

    fn take_while<P: FnMut(&Self::Item) -> bool>(self, predicate: P) -> TakeWhile<Self, P> {
        represent((self, predicate, false))
    }

    fn skip_while<P: FnMut(&Self::Item) -> bool>(self, predicate: P) -> SkipWhile<Self, P> {
        represent((self, predicate, false))
    }

    fn enumerate(self) -> Enumerate<Self> {
        represent((self, 0usize))
    }

    fn zip<U: IntoIterator>(self, other: U) -> Zip<Self, U::IntoIter> {
        represent((self, U::into_iter(other)))
    }

    fn chain<U: IntoIterator<Item = Self::Item>>(self, other: U) -> Chain<Self, U::IntoIter> {
        represent((Some(self), Some(U::into_iter(other))))
    }

    fn rev(self) -> Rev<Self>
    where
        Self: DoubleEndedIterator,
    {
        represent((self,))
    }

    fn step_by(self, step: usize) -> StepBy<Self> {
        assert!(step != 0);
        represent((self, 0usize, step.wrapping_sub(1)))
    }

    fn take(self, n: usize) -> Take<Self> {
        represent((self, n))
    }

    fn skip(mut self, n: usize) -> Skip<Self> {
        let due = self.skip_early(n);
        represent((self, due))
    }

    fn copied<'a, T: Copy + 'a>(self) -> Copied<Self>
    where
        Self: HostIterator<Item = &'a T>,
    {
        represent((self,))
    }

    fn cloned<'a, T: Clone + 'a>(self) -> Cloned<Self>
    where
        Self: HostIterator<Item = &'a T>,
    {
        represent((self,))
    }

    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, initial: B, mut f: F) -> B {
        let mut folded = initial;
        for item in self {
            folded = f(folded, item);
        }
        folded
    }

    fn try_fold<B, F: FnMut(B, Self::Item) -> R, R: Try<Output = B> + FromResidual<R::Residual>>(
        &mut self,
        initial: B,
        mut f: F,
    ) -> R {
        let mut folded = initial;
        for item in self {
            folded = f(folded, item)?;
        }
        R::from_output(folded)
    }

    fn try_for_each<F: FnMut(Self::Item) -> R, R: Try<Output = ()> + FromResidual<R::Residual>>(
        &mut self,
        mut f: F,
    ) -> R {
        self.try_fold((), |(), item| f(item))
    }

    fn reduce<F: FnMut(Self::Item, Self::Item) -> Self::Item>(mut self, f: F) -> Option<Self::Item> {
        let first = self.next()?;
        Some(self.fold(first, f))
    }

    fn for_each<F: FnMut(Self::Item)>(self, mut f: F) {
        self.fold((), |(), item| f(item));
    }

    fn count(self) -> usize {
        self.fold(0usize, |count, _| count.wrapping_add(1))
    }

    fn last(self) -> Option<Self::Item> {
        self.fold(None, |_, item| Some(item))
    }

    fn sum<S: Sum<Self::Item>>(self) -> S {
        S::sum(self)
    }

    fn product<P: Product<Self::Item>>(self) -> P {
        P::product(self)
    }

    fn find_map<B, F: FnMut(Self::Item) -> Option<B>>(&mut self, mut f: F) -> Option<B> {
        for item in self {
            if let Some(found) = f(item) {
                return Some(found);
            }
        }
        None
    }

    fn find<P: FnMut(&Self::Item) -> bool>(&mut self, mut predicate: P) -> Option<Self::Item> {
        for item in self {
            if predicate(&item) {
                return Some(item);
            }
        }
        None
    }

    fn position<P: FnMut(Self::Item) -> bool>(&mut self, mut predicate: P) -> Option<usize> {
        let mut index = 0usize;
        for item in self {
            if predicate(item) {
                return Some(index);
            }
            index = index.wrapping_add(1);
        }
        None
    }

    fn rposition<P: FnMut(Self::Item) -> bool>(&mut self, mut predicate: P) -> Option<usize>
    where
        Self: DoubleEndedIterator + ExactSizeIterator,
    {
        while !predicate(self.next_back()?) {}
        Some(self.len())
    }

    fn any<F: FnMut(Self::Item) -> bool>(&mut self, f: F) -> bool {
        self.position(f).is_some()
    }

    fn all<F: FnMut(Self::Item) -> bool>(&mut self, mut f: F) -> bool {
        !self.any(|item| !f(item))
    }

    fn max_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(self, mut compare: F) -> Option<Self::Item> {
        self.reduce(|best, item| if compare(&best, &item).is_gt() { best } else { item })
    }

    fn min_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(self, mut compare: F) -> Option<Self::Item> {
        self.reduce(|best, item| if compare(&best, &item).is_gt() { item } else { best })
    }

    fn max(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        self.max_by(|a, b| Ord::cmp(a, b))
    }

    fn min(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        self.min_by(|a, b| Ord::cmp(a, b))
    }

    fn max_by_key<B: Ord, F: FnMut(&Self::Item) -> B>(self, mut key: F) -> Option<Self::Item> {
        Some(self.map(|item| (key(&item), item)).max_by(|a, b| Ord::cmp(&a.0, &b.0))?.1)
    }

    fn min_by_key<B: Ord, F: FnMut(&Self::Item) -> B>(self, mut key: F) -> Option<Self::Item> {
        Some(self.map(|item| (key(&item), item)).min_by(|a, b| Ord::cmp(&a.0, &b.0))?.1)
    }
}

/// [`DoubleEndedIterator`] on a device.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be iterated backwards on a device",
    note = "if it is your own type, put `#[device]` on its `impl DoubleEndedIterator`"
)]
#[device(mirror)]
pub trait DeviceDoubleEndedIterator: DoubleEndedIterator + DeviceIterator {
    fn next_back(&mut self) -> Option<Self::Item>;

    fn nth_back(&mut self, n: usize) -> Option<Self::Item> {
        for _ in 0..n {
            self.next_back()?;
        }
        self.next_back()
    }

    fn rfind<P: FnMut(&Self::Item) -> bool>(&mut self, predicate: P) -> Option<Self::Item> {
        self.by_ref().rev().find(predicate)
    }

    fn rfold<B, F: FnMut(B, Self::Item) -> B>(self, initial: B, f: F) -> B {
        self.rev().fold(initial, f)
    }
}

/// [`ExactSizeIterator`] on a device. An impl must define `len`, since devices have no `size_hint`.
#[device(mirror)]
pub trait DeviceExactSizeIterator: ExactSizeIterator + DeviceIterator {
    fn len(&self) -> usize;
}

/// [`IntoIterator`] on a device.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be iterated on a device",
    note = "if it is your own type, put `#[device]` on its `impl Iterator` or `impl IntoIterator`"
)]
#[device(mirror)]
pub trait DeviceIntoIterator: IntoIterator<IntoIter: DeviceIterator> + Sized {
    fn into_iter(self) -> Self::IntoIter;
}

#[device(model)]
#[diagnostic::do_not_recommend]
impl<I: DeviceIterator> DeviceIntoIterator for I {
    fn into_iter(self) -> I {
        built_in!(crate::library::intrinsics::IDENTITY)
    }
}

/// [`Sum`] on a device.
#[diagnostic::on_unimplemented(
    message = "a device cannot sum `{A}` to `{Self}`",
    note = "put `#[device]` on the `impl Sum`"
)]
#[device(mirror)]
pub trait DeviceSum<A = Self>: Sum<A> {
    fn sum<I: HostIterator<Item = A> + DeviceIterator>(items: I) -> Self;
}

/// [`Product`] on a device.
#[diagnostic::on_unimplemented(
    message = "a device cannot multiply `{A}` to `{Self}`",
    note = "put `#[device]` on the `impl Product`"
)]
#[device(mirror)]
pub trait DeviceProduct<A = Self>: Product<A> {
    fn product<I: HostIterator<Item = A> + DeviceIterator>(items: I) -> Self;
}
