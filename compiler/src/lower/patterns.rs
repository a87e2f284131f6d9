//! Tests and binds patterns.

use falx_syntax::{Arm, CompareOp, Expr, ExprKind, Literal, Name, Pattern};
use rustc_hash::FxHashSet;

use super::control::Target;
use super::storage::Key;
use super::value::{Node, Operand, Place, Spot, Value};
use super::{Flow, Lowering};
use crate::ir::{self, Binary, Compare};
use crate::source::Primitive;

/// A read-only value of more bytes than this is named where it stands instead of being copied.
const LARGE_VALUE: usize = 128;

/// The most ways in which a guarded pattern may match.
const MAX_GUARDED_CHOICES: usize = 256;

/// How one walk over a pattern goes.
#[derive(Clone, Copy)]
struct Walk<'t> {
    /// Where to go if the value does not match, unless it is known to.
    failed: Option<&'t Target>,
    /// Whether a reference has been looked through, so that variables bind by reference.
    is_borrowing: bool,
    /// The one combination of alternatives to try, counted from the left, or all of them.
    choice: Option<usize>,
}

impl<'a> Lowering<'a> {
    /// Binds an irrefutable pattern.
    pub(super) fn bind(&mut self, pattern: &'a Pattern, operand: Operand<'a>) -> Flow<()> {
        match (pattern, operand) {
            (Pattern::Wild, _) => Ok(()),
            (Pattern::Binding { variable, mutable, by_reference: false, inner: None }, operand) => {
                let place = match operand {
                    Operand::Place(place) if !mutable && self.is_large_and_read_only(&place) => place,
                    operand => {
                        let value = self.value_of(operand)?;
                        self.temporary(Key::Variable(*variable), !mutable, value)?
                    }
                };
                self.frame().variables.insert(*variable, place);
                Ok(())
            }
            (_, Operand::Place(place)) => self.assume(pattern, place),
            (_, Operand::Value(value)) => {
                let place = self.temporary(Key::of(pattern), !pattern.borrows_mutably(), value)?;
                self.assume(pattern, place)
            }
        }
    }

    fn is_large_and_read_only(&self, place: &Place) -> bool {
        matches!(&place.spots[..], [(_, Spot { node: Node::Memory(memory, layout), .. })]
            if layout.size > LARGE_VALUE && self.is_read_only(*memory))
    }

    /// Declares the variables of a `let` that has no value.
    pub(super) fn declare_all(&mut self, pattern: &'a Pattern) {
        if let Pattern::Binding { variable, mutable, .. } = pattern {
            let place = self.declare(Key::Variable(*variable), !mutable);
            self.frame().variables.insert(*variable, place);
        }
        pattern.children().into_iter().for_each(|child| self.declare_all(child));
    }

    /// Binds a pattern that is known to match.
    pub(super) fn assume(&mut self, pattern: &'a Pattern, place: Place) -> Flow<()> {
        self.walk(pattern, place, Walk { failed: None, is_borrowing: false, choice: None })
    }

    /// Binds a pattern, or leaves `failed`.
    pub(super) fn test(&mut self, pattern: &'a Pattern, place: Place, failed: &Target) -> Flow<()> {
        self.walk(pattern, place, Walk { failed: Some(failed), is_borrowing: false, choice: None })
    }

    /// Binds an arm's pattern and checks its guard, which Rust tries for each alternative that matches.
    pub(super) fn test_guarded(&mut self, arm: &'a Arm, place: &Place, failed: &Target) -> Flow<()> {
        let Some(guard) = &arm.guard else { return self.test(&arm.pattern, place.clone(), failed) };
        let count = choices(&arm.pattern);
        if count > MAX_GUARDED_CHOICES {
            return self.refuse(format!("a guarded pattern can match in over {MAX_GUARDED_CHOICES} ways"));
        }
        self.first_of(count, Some(failed), |this, choice, failed| {
            this.walk(&arm.pattern, place.clone(), Walk { failed, is_borrowing: false, choice: Some(choice) })?;
            this.require(guard, failed.expect("a guard may fail"))
        })
    }

    /// Tries alternatives in turn. Each is told where to go if it fails.
    fn first_of(
        &mut self,
        count: usize,
        failed: Option<&Target>,
        mut alternative: impl FnMut(&mut Self, usize, Option<&Target>) -> Flow<()>,
    ) -> Flow<()> {
        if count == 1 {
            return alternative(self, 0, failed);
        }
        self.block(|this, matched| {
            for index in 0..count - 1 {
                this.block(|this, next| {
                    alternative(this, index, Some(next)).and_then(|()| this.leave(matched, Value::unit()))
                })?;
            }
            alternative(this, count - 1, failed).map(|()| Value::unit())
        })
        .map(drop)
    }

    fn walk(&mut self, pattern: &'a Pattern, place: Place, walk: Walk<'_>) -> Flow<()> {
        self.spend()?;
        match pattern {
            Pattern::Wild => Ok(()),
            Pattern::Binding { variable, mutable, by_reference, inner } => {
                inner.as_deref().map_or(Ok(()), |inner| self.walk(inner, place.clone(), walk))?;
                // Before edition 2024, `mut` goes back to binding by value.
                let borrows = *by_reference || (walk.is_borrowing && !mutable);
                let value = if borrows { Value::Reference(place) } else { self.read(&place)? };
                let place = self.temporary(Key::Variable(*variable), borrows || !mutable, value)?;
                self.frame().variables.insert(*variable, place);
                Ok(())
            }
            Pattern::Deref(inner) => {
                let reference = self.read(&place)?;
                let place = self.referent(reference)?;
                self.walk(inner, place, Walk { is_borrowing: false, ..walk })
            }
            Pattern::Or(cases) => match walk.choice.filter(|_| choices(pattern) > 1) {
                Some(mut choice) => {
                    let case =
                        cases.iter().find(|case| choice.checked_sub(choices(case)).map(|rest| choice = rest).is_none());
                    self.walk(case.expect("the choice is in range"), place, Walk { choice: Some(choice), ..walk })
                }
                None => self.first_of(cases.len(), walk.failed, |this, index, failed| {
                    this.walk(&cases[index], place.clone(), Walk { failed, choice: None, ..walk })
                }),
            },
            _ => {
                let is_borrowing = walk.is_borrowing || self.depth_of_place(&place) > 0;
                let place = self.peel(place, 0)?;
                self.walk_contents(pattern, &place, Walk { is_borrowing, ..walk })
            }
        }
    }

    /// Walks a pattern that looks through references, once they are gone.
    fn walk_contents(&mut self, pattern: &'a Pattern, place: &Place, mut walk: Walk<'_>) -> Flow<()> {
        let mut remaining = choices(pattern);
        let mut walk_child = |this: &mut Self, child: &'a Pattern, place| {
            remaining /= choices(child);
            let choice = walk.choice.as_mut().map(|choice| std::mem::replace(choice, *choice % remaining) / remaining);
            this.walk(child, place, Walk { choice, ..walk })
        };
        let failed = walk.failed;
        match pattern {
            Pattern::Equal(expected) => self.test_bound(place, CompareOp::Eq, Some(expected), failed),
            Pattern::Range { start, end, inclusive } => {
                self.test_bound(place, CompareOp::Ge, start.as_ref(), failed)?;
                self.test_bound(place, if *inclusive { CompareOp::Le } else { CompareOp::Lt }, end.as_ref(), failed)
            }
            Pattern::Record { name, fields, last } => {
                let record = self.test_variant(place, name, failed)?;
                for (member, field) in fields {
                    let place = self.field(&record, member)?;
                    walk_child(self, field, place)?;
                }
                for (index, field) in last.iter().enumerate() {
                    let place = self.field_by(&record, |_, count| (count + index).checked_sub(last.len()))?;
                    walk_child(self, field, place)?;
                }
                Ok(())
            }
            Pattern::Slice { first, rest, last } => {
                let length = self.length(place)?;
                let named = self.ir().index((first.len() + last.len()) as u64);
                let compare = if rest.is_some() { Compare::UnsignedLessOrEqual } else { Compare::Equal };
                let fits = self.ir().compare(compare, named, length);
                self.go_on_if(fits, failed)?;
                let spare = self.ir().binary(Binary::Sub, length, named);
                let mut index = self.ir().index(0);
                let single = |element| (element, None);
                let rest = rest.as_deref().map(|rest| (rest, Some(spare)));
                for (element, length) in first.iter().map(single).chain(rest).chain(last.iter().map(single)) {
                    let part = self.elements(place, index, length)?;
                    walk_child(self, element, part)?;
                    let step = length.unwrap_or_else(|| self.ir().index(1));
                    index = self.ir().binary(Binary::Add, index, step);
                }
                Ok(())
            }
            _ => unreachable!("`walk` handles the others"),
        }
    }

    fn go_on_if(&mut self, condition: ir::Value, failed: Option<&Target>) -> Flow<()> {
        match failed {
            Some(failed) => self.leave_unless(condition, failed),
            None if self.known(condition) == Some(0) => self.unreachable(),
            None => Ok(()),
        }
    }

    /// The record of the named variant if the place holds an enum, and else the place itself.
    fn test_variant(&mut self, place: &Place, name: &Name, failed: Option<&Target>) -> Flow<Place> {
        let Some(variants) = self.variants_in(place) else { return Ok(place.clone()) };
        let index = self.variant_named(variants, name)?;
        let payload = self.payload(place, index)?;
        let is_this = match payload {
            Some(_) => self.tag(place).map(|tag| self.has_code(tag, index))?,
            None => self.ir().boolean(false),
        };
        self.go_on_if(is_this, failed)?;
        Ok(payload.expect("control has left if there is none"))
    }

    fn test_bound(
        &mut self,
        place: &Place,
        op: CompareOp,
        bound: Option<&'a Expr>,
        failed: Option<&Target>,
    ) -> Flow<()> {
        let (Some(bound), Some(failed)) = (bound, failed) else { return Ok(()) };
        if self.is_sequence(place) {
            return self.test_sequence(place, bound, failed);
        }
        let found = self.read(place)?;
        let bound = match (&*bound.kind, &found) {
            (ExprKind::Literal(Literal::Number { digits, .. }), Value::Scalar(primitive, _)) => {
                self.number(digits, *primitive)?
            }
            _ => self.value(bound).and_then(|bound| self.coerce(bound, 0))?,
        };
        let holds = self.compare_structure(op, found, bound)?;
        self.leave_unless(holds, failed)
    }

    /// Compares an array or a slice with a constant, whose length may be another.
    fn test_sequence(&mut self, place: &Place, constant: &'a Expr, failed: &Target) -> Flow<()> {
        let Value::Array(array) = self.value(constant).and_then(|constant| self.coerce(constant, 0))? else {
            return self.mismatch("an array or a slice");
        };
        let (start, expected, length) = (self.ir().index(0), self.ir().index(array.length()), self.length(place)?);
        let fits = self.ir().compare(Compare::Equal, length, expected);
        self.leave_unless(fits, failed)?;
        let found = self.elements(place, start, Some(expected)).and_then(|all| self.read(&all))?;
        let holds = self.compare_structure(CompareOp::Eq, found, Value::Array(array))?;
        self.leave_unless(holds, failed)
    }

    /// Compares a value with a constant, part by part.
    fn compare_structure(&mut self, op: CompareOp, found: Value<'a>, constant: Value<'a>) -> Flow<ir::Value> {
        let (mut holds, parts) = match (found, constant) {
            (Value::Scalar(Primitive::Text, _), _) => return self.refuse("strings cannot be compared on a device"),
            (Value::Scalar(primitive, a), Value::Scalar(_, b)) => return Ok(self.compare(op, primitive, a, b)),
            (Value::Record(_, a), Value::Record(_, b)) => (self.ir().boolean(true), (a, b)),
            (Value::Array(a), Value::Array(b)) if a.length() == b.length() => {
                (self.ir().boolean(true), (self.elements_of(a)?, self.elements_of(b)?))
            }
            (Value::Enum(_, tag, mut a), Value::Enum(_, expected, mut b)) => {
                let index = self.known(expected).expect("a constant's variant is known") as usize;
                let Some((a, b)) = a[index].take().zip(b[index].take()) else { return Ok(self.ir().boolean(false)) };
                (self.has_code(tag, index), (vec![a], vec![b]))
            }
            _ => return self.refuse("this constant cannot be a pattern on a device; compare with `==`"),
        };
        for (a, b) in std::iter::zip(parts.0, parts.1) {
            let part = self.compare_structure(op, a, b)?;
            holds = self.ir().binary(Binary::And, holds, part);
        }
        Ok(holds)
    }
}

/// In how many ways a pattern can match, as far as a guard could tell.
fn choices(pattern: &Pattern) -> usize {
    let each = pattern.children().into_iter().map(choices);
    match pattern {
        Pattern::Or(cases) if pattern.any(&|it| matches!(it, Pattern::Binding { .. })) || may_overlap(cases) => {
            each.fold(0, usize::saturating_add)
        }
        _ => each.fold(1, usize::saturating_mul),
    }
}

/// False if the alternatives are plainly different literals or variants, so that a value matches at most once.
fn may_overlap(cases: &[Pattern]) -> bool {
    let mut seen = FxHashSet::default();
    !cases.iter().all(|case| match case {
        Pattern::Record { name, .. } => choices(case) == 1 && seen.insert(name.spelling.clone()),
        Pattern::Equal(expr) => match &*expr.kind {
            ExprKind::Literal(Literal::Number { digits, is_float: false, .. }) => {
                seen.insert(if digits == "-0" { "0" } else { digits }.to_owned())
            }
            ExprKind::Literal(Literal::Char(character)) => seen.insert(character.to_string()),
            _ => false,
        },
        _ => false,
    })
}
