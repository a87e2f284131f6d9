//! Adapters that remember something between items, and only go forwards.

use core::clone::Clone as HostClone;
use core::iter::{Cycle, FlatMap, Flatten, Fuse, MapWhile, Peekable, Scan, SkipWhile, TakeWhile};

use super::adapters::{fold_rest, step_or_drop};
use crate::device;

#[device(model)]
impl<I: Iterator, U: IntoIterator, F: FnMut(I::Item) -> U> Iterator for FlatMap<I, U, F> {
    fn next(self: &mut (Option<I>, F, Option<U::IntoIter>)) -> Option<U::Item> {
        let (outer, f, inner) = self;
        next_within(inner, || Some(U::into_iter(f(step_or_drop(outer, |it| I::next(it))?))))
    }

    fn fold<S, G: FnMut(S, U::Item) -> S>(self: (Option<I>, F, Option<U::IntoIter>), initial: S, mut step: G) -> S {
        let (outer, mut f, inner) = self;
        let folded = fold_rest(inner, initial, &mut step);
        fold_rest(outer, folded, |folded, item| U::into_iter(f(item)).fold(folded, &mut step))
    }
}

#[device(model)]
impl<I: Iterator<Item = U>, U: IntoIterator> Iterator for Flatten<I> {
    fn next(self: &mut (Option<I>, Option<U::IntoIter>)) -> Option<U::Item> {
        let (outer, inner) = self;
        next_within(inner, || Some(U::into_iter(step_or_drop(outer, |it| I::next(it))?)))
    }

    fn fold<S, G: FnMut(S, U::Item) -> S>(self: (Option<I>, Option<U::IntoIter>), initial: S, mut step: G) -> S {
        let folded = fold_rest(self.1, initial, &mut step);
        fold_rest(self.0, folded, |folded, item| U::into_iter(item).fold(folded, &mut step))
    }
}

#[device(model)]
fn next_within<I: Iterator>(inner: &mut Option<I>, mut another: impl FnMut() -> Option<I>) -> Option<I::Item> {
    loop {
        if let Some(item) = step_or_drop(inner, |it| I::next(it)) {
            return Some(item);
        }
        *inner = Some(another()?);
    }
}

#[device(model)]
impl<I: Iterator> Iterator for Fuse<I> {
    fn next(self: &mut Option<I>) -> Option<I::Item> {
        step_or_drop(self, |it| I::next(it))
    }
}

/// The second is the first as it began.
#[device(model)]
impl<I: Iterator + HostClone> Iterator for Cycle<I> {
    fn next(self: &mut (I, I)) -> Option<I::Item> {
        self.0.next().or_else(|| {
            self.0 = self.1;
            self.0.next()
        })
    }
}

#[device(model)]
impl<I: Iterator, S, B, F: FnMut(&mut S, I::Item) -> Option<B>> Iterator for Scan<I, S, F> {
    fn next(self: &mut (I, S, F)) -> Option<B> {
        let item = self.0.next()?;
        (self.2)(&mut self.1, item)
    }
}

#[device(model)]
impl<I: Iterator, B, F: FnMut(I::Item) -> Option<B>> Iterator for MapWhile<I, F> {
    fn next(self: &mut (I, F)) -> Option<B> {
        (self.1)(self.0.next()?)
    }
}

/// The flag says that the predicate has failed.
#[device(model)]
impl<I: Iterator, P: FnMut(&I::Item) -> bool> Iterator for TakeWhile<I, P> {
    fn next(self: &mut (I, P, bool)) -> Option<I::Item> {
        let item = if self.2 { None } else { self.0.next() }?;
        self.2 = !(self.1)(&item);
        if self.2 { None } else { Some(item) }
    }
}

/// The flag says that the predicate has failed.
#[device(model)]
impl<I: Iterator, P: FnMut(&I::Item) -> bool> Iterator for SkipWhile<I, P> {
    fn next(self: &mut (I, P, bool)) -> Option<I::Item> {
        let (items, skips, has_failed) = self;
        items.find(|item| {
            *has_failed = *has_failed || !skips(item);
            *has_failed
        })
    }
}

/// The iterator, and what it gave when it was last peeked at.
type Peeking<I> = (I, Option<Option<<I as core::iter::Iterator>::Item>>);

#[device(model)]
impl<I: Iterator> Iterator for Peekable<I> {
    fn next(self: &mut Peeking<I>) -> Option<I::Item> {
        self.1.take().unwrap_or_else(|| self.0.next())
    }
}

impl<I: crate::mirror::DeviceIterator> PeekableMethods<I> for Peekable<I> {}

#[device(model)]
pub trait PeekableMethods<I: Iterator> {
    fn peek<'a>(self: &'a mut Peeking<I>) -> Option<&'a I::Item>
    where
        I: 'a,
    {
        let (items, peeked) = self;
        peeked.get_or_insert_with(|| items.next()).as_ref()
    }

    fn next_if(self: &mut Peekable<I>, accepts: impl FnOnce(&I::Item) -> bool) -> Option<I::Item> {
        if accepts(self.peek()?) { self.next() } else { None }
    }
}
