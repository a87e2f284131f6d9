//! Iterators that have no source to walk. `core_functions` makes them.

use core::iter::{Empty, Once, Repeat, RepeatN, RepeatWith, Successors};

use crate::device;

#[device(model)]
impl<T> Iterator for Empty<T> {
    fn next(&mut self) -> Option<T> {
        None
    }
}

#[device(model)]
impl<T> Iterator for Once<T> {
    fn next(self: &mut Option<T>) -> Option<T> {
        self.take()
    }
}

#[device(model)]
impl<T> DoubleEndedIterator for Once<T> {
    fn next_back(self: &mut Option<T>) -> Option<T> {
        self.take()
    }
}

#[device(model)]
impl<T: Clone> Iterator for Repeat<T> {
    fn next(self: &mut (T,)) -> Option<T> {
        Some(T::clone(&self.0))
    }
}

/// The last item is the value itself, and no clone.
#[device(model)]
impl<T: Clone> Iterator for RepeatN<T> {
    fn next(self: &mut (T, usize)) -> Option<T> {
        self.1 = self.1.checked_sub(1)?;
        Some(if self.1 == 0 { self.0 } else { T::clone(&self.0) })
    }
}

#[device(model)]
impl<T, F: FnMut() -> T> Iterator for RepeatWith<F> {
    fn next(self: &mut (F,)) -> Option<T> {
        Some((self.0)())
    }
}

#[device(model)]
impl<T, F: FnMut(&T) -> Option<T>> Iterator for Successors<T, F> {
    fn next(self: &mut (Option<T>, F)) -> Option<T> {
        let item = self.0.take()?;
        self.0 = (self.1)(&item);
        Some(item)
    }
}
