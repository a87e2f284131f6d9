//! Copies loops: unrolled if constants decide their rounds, and else with what can be shown of their parameters.

use super::rewrite::{Diverted, Place, Rewriter};
use crate::ir::{Compare, Exit, Instruction, Label, Op, Region, Scalar, Space, Value};
use crate::passes::interval::Bounds;

/// The most values that unrolling a loop may make.
const MAX_UNROLLED_SIZE: usize = 256;
const MAX_UNROLLED_ROUNDS: usize = 32;
/// A specialised kernel compiles in the background, and gains most where its loops vanish.
const MAX_SPECIALIZED_UNROLLED_SIZE: usize = 1_024;

impl<'a> Rewriter<'a> {
    /// Copies a loop's body. In a specialised kernel, it first supposes that no integer parameter of an innermost loop
    /// exceeds the largest that any starts with or is compared to, as the ends of a binary search do not. What no round contradicts holds.
    pub(super) fn loop_body(&mut self, place: Place<'a>, initial: &[Value], body: Region) -> (Label, Region) {
        const MAX_ATTEMPTS: usize = 2;
        let is_innermost = place.construct.op.label().is_some_and(|label| self.copies.innermost.contains(label));
        let start = |&value: &Value| {
            let most = (self.out.type_of(value) == Scalar::I64.into()).then(|| self.out.close_bounds(value).high);
            most.filter(|&most| is_innermost && self.source.is_specialized() && most < 1 << 31)
        };
        let limit = |it: &Instruction| match it.op {
            Op::Compare(Compare::UnsignedLess, counter, limit)
                if self.source.regions[body].parameters.contains(&counter) =>
            {
                self.source.constant(limit).filter(|&most| most < 1 << 31)
            }
            _ => None,
        };
        let limits = self.source.regions[body].instructions.first().and_then(limit);
        let most = initial.iter().filter_map(start).chain(limits).max().filter(|&most| most > 1);
        let mut guesses: Vec<_> = initial.iter().map(|value| start(value).and(most)).collect();
        for attempt in 0.. {
            if attempt == MAX_ATTEMPTS {
                guesses.clear();
            }
            let (label, parameters) = (self.open(place, &[]), self.define_all(&self.source.regions[body].parameters));
            for (&parameter, guess) in parameters.iter().zip(&guesses) {
                self.out.known_bounds[parameter] = guess.map(|high| Bounds { low: 0, high });
            }
            self.guesses[label] = guesses.clone();
            let copy = self.nested(|this| this.region(body));
            if self.guesses[label] == guesses {
                self.out.builder.kernel.regions[copy].parameters = parameters;
                return (label, copy);
            }
            guesses = self.guesses[label].clone();
        }
        unreachable!("nothing contradicts no guess")
    }

    /// Copies a short loop round by round if constants decide each of its exits, and otherwise leaves no trace.
    ///
    /// This turns a table's entries into constants, and leaves straight code for if-conversion and widening.
    pub(super) fn unroll(&mut self, place: Place<'a>, body: Region) -> Option<Diverted> {
        let (scope, start, size) = (self.out.scope(), self.here().len(), self.out.builder.kernel.values.len());
        let mut memories = self.source.instructions_in(body).filter_map(|it| it.op.memory());
        let uses_array = memories.any(|memory| matches!(self.source.memories[memory].space, Space::Private { .. }));
        let mut parameters = self.get_all(&place.construct.op.operands());
        let is_roomy = self.source.is_specialized() && self.source.values.len() < 8 * MAX_SPECIALIZED_UNROLLED_SIZE;
        let most = if is_roomy { MAX_SPECIALIZED_UNROLLED_SIZE } else { MAX_UNROLLED_SIZE };
        let most = most + if uses_array { self.for_arrays } else { 0 };
        for _ in 0..=MAX_UNROLLED_ROUNDS {
            let label = self.open(place, &[]);
            self.bind(&self.source.regions[body].parameters, &parameters);
            match (self.region(body), self.edges[label], self.continues[label]) {
                _ if self.out.builder.kernel.values.len() > size + most => break,
                (Exit::Continue(target, next), 0, 1) if target == label => parameters = next,
                (Exit::Break(target, values), 1, 0) if target == label => {
                    self.bind(&place.construct.results, &values);
                    return Some(None);
                }
                (exit, 0, 0) => return Some(Some(exit)),
                _ => break,
            }
        }
        self.out.leave(scope);
        self.here().truncate(start);
        None
    }
}
