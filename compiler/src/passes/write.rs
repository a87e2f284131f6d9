//! Shorthands for the passes that write new loops and branches.

use smallvec::smallvec;

use crate::ir::{Binary, Builder, Compare, Exit, Launch, Op, Region, Scalar, Value, Values};

pub(super) trait Write: Sized {
    fn out(&mut self) -> &mut Builder;

    fn launch(&mut self, fact: Launch, dimension: u8) -> Value {
        self.out().define(Op::Launch(fact, dimension), Scalar::I64)
    }

    /// An operation whose second operand is a constant.
    fn with(&mut self, op: Binary, a: Value, b: u64) -> Value {
        let out = self.out();
        let b = out.constant(out.kernel.type_of(a), b.into());
        out.binary(op, a, b)
    }

    /// A comparison with a constant.
    fn test(&mut self, op: Compare, a: Value, b: u64) -> Value {
        let out = self.out();
        let b = out.constant(out.kernel.type_of(a), b.into());
        out.compare(op, a, b)
    }

    /// New values of the same types.
    fn fresh(&mut self, like: &[Value]) -> Values {
        let out = self.out();
        like.iter().map(|&value| out.new_value(out.kernel.type_of(value))).collect()
    }

    /// Appends to `region` for a while.
    fn inside<T>(&mut self, region: Region, fill: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.out().region, region);
        let result = fill(self);
        self.out().region = outer;
        result
    }

    fn inside_new_region<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> (Region, T) {
        let region = self.out().new_region();
        (region, self.inside(region, fill))
    }

    /// An `If` with no `else`. `then` gives its exit, or `None` to go on.
    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self) -> Option<Exit>) {
        let label = self.out().new_label();
        let go_on = Exit::Break(label, Values::new());
        let ((then, exit), otherwise) = (self.inside_new_region(then), self.out().new_region());
        let out = self.out();
        out.kernel.regions[then].exit = exit.unwrap_or_else(|| go_on.clone());
        out.kernel.regions[otherwise].exit = go_on;
        out.push(Op::If { label, condition, then, otherwise }, Values::new());
    }

    /// Takes `exit` unless `a < b`.
    fn go_on_if_less(&mut self, a: Value, b: Value, exit: Exit) {
        let is_past = self.out().compare(Compare::UnsignedLessOrEqual, b, a);
        self.when(is_past, |_| Some(exit));
    }

    /// A loop, which gives its parameters as they were in its last round.
    ///
    /// `round` gets the parameters and the exit that stops with them, and gives the next round's.
    fn repeat(&mut self, initial: &[Value], round: impl FnOnce(&mut Self, &[Value], &Exit) -> Values) -> Values {
        let (label, parameters, results) = (self.out().new_label(), self.fresh(initial), self.fresh(initial));
        let (body, next) =
            self.inside_new_region(|this| round(this, &parameters, &Exit::Break(label, parameters.clone())));
        let out = self.out();
        out.kernel.regions[body].parameters = parameters;
        out.kernel.regions[body].exit = Exit::Continue(label, next);
        out.push(Op::Loop { label, initial: initial.into(), body }, results.clone());
        results
    }

    /// Loops while the position is below `end`, and gives the one that it stops at.
    ///
    /// `step` gets a position and the exit that stops there, and gives the next position.
    fn sweep(&mut self, first: Value, end: Value, step: impl FnOnce(&mut Self, Value, &Exit) -> Value) -> Value {
        self.repeat(&[first], |this, position, stop| {
            this.go_on_if_less(position[0], end, stop.clone());
            smallvec![step(this, position[0], stop)]
        })[0]
    }
}

impl Write for Builder {
    fn out(&mut self) -> &mut Builder {
        self
    }
}
