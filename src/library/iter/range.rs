//! Ranges of integers.

use core::iter::{
    DoubleEndedIterator as HostDoubleEnded, ExactSizeIterator as HostExactSize, Iterator as HostIterator,
};
use core::ops::{Range, RangeFrom, RangeInclusive};

use crate::device;
use crate::library::integer::{Integer, distance};
use crate::library::intrinsics::convert;

/// Whether `low + steps` is below `high`, which is not below `low`.
#[device(model)]
fn has_room<T: Integer>(low: T, high: T, steps: usize) -> bool {
    let distance = distance(low, high);
    if T::BITS > 64 { distance > convert(steps, distance) } else { convert(distance, steps) > steps }
}

#[device(model)]
impl<T: Integer> Iterator for Range<T>
where
    Self: HostIterator<Item = T>,
{
    fn next(&mut self) -> Option<T> {
        let item = self.start;
        if item < self.end {
            self.start = item.wrapping_add(T::ONE);
            Some(item)
        } else {
            None
        }
    }

    fn nth(&mut self, n: usize) -> Option<T> {
        self.skip_early(n);
        self.next()
    }

    fn known_len(&self) -> Option<usize> {
        (T::BITS <= 64).then(|| if self.start < self.end { convert(distance(self.start, self.end), 0usize) } else { 0 })
    }

    fn item_at(&mut self, index: usize) -> T {
        self.start.wrapping_add(convert(index, T::ZERO))
    }

    fn skip_early(&mut self, n: usize) -> usize {
        let has_item = self.start < self.end && has_room(self.start, self.end, n);
        self.start = if has_item { self.start.wrapping_add(convert(n, T::ZERO)) } else { self.end };
        0
    }

    /// The start takes a whole step each time, so that passes see a stride. If that wraps, all that is left is skipped.
    fn next_in_steps(&mut self, skipped: &mut usize, gap: usize) -> Option<T> {
        let item = self.start;
        if item >= self.end || *skipped != 0 {
            return None;
        }
        self.start = item.wrapping_add(convert(gap, item).wrapping_add(T::ONE));
        *skipped = if has_room(item, T::MAX, gap) { 0 } else { usize::MAX };
        Some(item)
    }
}

#[device(model)]
impl<T: Integer> DoubleEndedIterator for Range<T>
where
    Self: HostDoubleEnded<Item = T>,
{
    fn next_back(&mut self) -> Option<T> {
        if self.start < self.end {
            self.end = self.end.wrapping_sub(T::ONE);
            Some(self.end)
        } else {
            None
        }
    }

    fn nth_back(&mut self, n: usize) -> Option<T> {
        let has_item = self.start < self.end && has_room(self.start, self.end, n);
        self.end = if has_item { self.end.wrapping_sub(convert(n, T::ZERO)) } else { self.start };
        self.next_back()
    }
}

#[device(model)]
impl<T: Integer> ExactSizeIterator for Range<T>
where
    Self: HostExactSize<Item = T>,
{
    fn len(&self) -> usize {
        if self.start < self.end { convert(distance(self.start, self.end), 0usize) } else { 0 }
    }
}

/// A start, an end, and whether the last item has been given, after which the two mean nothing.
type Inclusive<T> = (T, T, bool);

#[device(model)]
impl<T: Integer> Iterator for RangeInclusive<T>
where
    Self: HostIterator<Item = T>,
{
    fn next(&mut self) -> Option<T> {
        self.nth(0)
    }

    /// A range of all 64-bit numbers is one item short, which no loop lives to see.
    fn known_len(self: &Inclusive<T>) -> Option<usize> {
        let (start, end, is_over) = *self;
        let length = convert(distance(start, end), 0usize).saturating_add(1);
        (T::BITS <= 64).then_some(if is_over | (start > end) { 0 } else { length })
    }

    fn item_at(self: &mut Inclusive<T>, index: usize) -> T {
        self.0.wrapping_add(convert(index, T::ZERO))
    }

    fn hides_its_end() -> bool {
        true
    }

    fn nth(self: &mut Inclusive<T>, n: usize) -> Option<T> {
        let (start, end, is_over) = *self;
        if is_over || start > end {
            return None;
        }
        let (item, has_more) = (start.wrapping_add(convert(n, start)), has_room(start, end, n));
        (self.0, self.2) = (item.wrapping_add(T::ONE), !has_more);
        (n == 0 || has_room(start, end, n.wrapping_sub(1))).then_some(item)
    }
}

#[device(model)]
impl<T: Integer> DoubleEndedIterator for RangeInclusive<T>
where
    Self: HostDoubleEnded<Item = T>,
{
    fn next_back(&mut self) -> Option<T> {
        self.nth_back(0)
    }

    fn nth_back(self: &mut Inclusive<T>, n: usize) -> Option<T> {
        let (start, end, is_over) = *self;
        if is_over || start > end {
            return None;
        }
        let (item, has_more) = (end.wrapping_sub(convert(n, end)), has_room(start, end, n));
        (self.1, self.2) = (item.wrapping_sub(T::ONE), !has_more);
        (n == 0 || has_room(start, end, n.wrapping_sub(1))).then_some(item)
    }
}

#[device(model)]
impl<T: Integer> ExactSizeIterator for RangeInclusive<T>
where
    Self: HostExactSize<Item = T>,
{
    fn len(&self) -> usize {
        if self.is_empty() { 0 } else { convert(self.end().abs_diff(*self.start()), 0usize).wrapping_add(1) }
    }
}

#[device(model)]
impl<T: Integer> Iterator for RangeFrom<T>
where
    Self: HostIterator<Item = T>,
{
    fn next(&mut self) -> Option<T> {
        let item = self.start;
        self.start += T::ONE;
        Some(item)
    }

    fn nth(&mut self, n: usize) -> Option<T> {
        // Passing the type's end overflows, or wraps, as `+` does.
        let _ = T::MAX + convert(!has_room(self.start, T::MAX, n), T::ZERO);
        self.start = self.start.wrapping_add(convert(n, T::ZERO));
        self.next()
    }
}

/// Steps over the surrogates, which are no characters.
#[device(model)]
fn after(character: char) -> char {
    if character == '\u{d7ff}' { '\u{e000}' } else { convert((character as u32).wrapping_add(1), character) }
}

#[device(model)]
impl Iterator for Range<char> {
    fn next(&mut self) -> Option<char> {
        let item = self.start;
        (item < self.end).then(|| core::mem::replace(&mut self.start, after(item)))
    }
}

#[device(model)]
impl Iterator for RangeInclusive<char> {
    fn next(self: &mut Inclusive<char>) -> Option<char> {
        let (start, end, is_over) = *self;
        (self.0, self.2) = if start < end { (after(start), is_over) } else { (start, true) };
        (start <= end && !is_over).then_some(start)
    }
}

impl<T> RangeMethods<T> for Range<T> {}

#[device(model)]
pub trait RangeMethods<T> {
    fn contains(self: &Range<T>, item: &T) -> bool
    where
        T: PartialOrd,
    {
        self.start <= *item && *item < self.end
    }
    fn is_empty(self: &Range<T>) -> bool
    where
        T: PartialOrd,
    {
        !(self.start < self.end)
    }
}

impl<T> RangeInclusiveMethods<T> for RangeInclusive<T> {}

#[device(model)]
pub trait RangeInclusiveMethods<T> {
    fn start(self: &Inclusive<T>) -> &T {
        &self.0
    }
    fn end(self: &Inclusive<T>) -> &T {
        &self.1
    }
    fn contains(self: &Inclusive<T>, item: &T) -> bool
    where
        T: PartialOrd,
    {
        !self.2 && self.0 <= *item && *item <= self.1
    }
    fn is_empty(self: &Inclusive<T>) -> bool
    where
        T: PartialOrd,
    {
        self.2 || !(self.0 <= self.1)
    }
}
