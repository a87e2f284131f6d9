//! Closures, which are records of what they capture.
//!
//! What a closure only reads is frozen or moved while the closure lives, so a copy serves as well as a reference. It
//! also stays right where Rust captures through a reference that is later reassigned.

use falx_syntax::{Capture, Closure, Expr, ExprKind, Usage};
use rustc_hash::FxHashMap;

use super::storage::{SHORT_ARRAY, Shape};
use super::value::{Node, Operand, Place, RecordKind, Value};
use super::{Flow, Lowering};

impl<'a> Lowering<'a> {
    pub(super) fn closure(&mut self, closure: &'a Closure) -> Flow<Value<'a>> {
        let mut captures = Vec::new();
        for capture in &closure.captures {
            let place = self.place(&capture.place, false)?;
            // Every capture is a reference or a record of one copy, so that a call can tell which.
            captures.push(if !closure.is_move && self.needs_reference(capture, &place)? {
                Value::Reference(place)
            } else {
                Value::tuple(vec![self.read(&place)?])
            });
        }
        let frame = self.frame();
        let kind = RecordKind::Closure { owner: frame.instance, closure, checks_overflow: frame.checks_overflow };
        Ok(Value::Record(kind, captures))
    }

    fn needs_reference(&mut self, capture: &'a Capture, place: &Place) -> Flow<bool> {
        let mut usage = capture.usage;
        for &method in &capture.methods {
            let describer = self.describer(method)?;
            usage = usage.max(if self.takes_mutable_self(describer) { Usage::ChangeWithin } else { Usage::Read });
        }
        Ok(match usage {
            Usage::Change => true,
            _ if self.depth_of_place(place) > 0 => false,
            Usage::ChangeWithin => true,
            // A reference to what lies behind another one may outlive the closure.
            Usage::Read if self.is_behind_reference(&capture.place)? => true,
            Usage::Read => place.spots.iter().any(|(_, spot)| self.is_costly_to_copy(&spot.node)),
        })
    }

    fn is_behind_reference(&mut self, place: &'a Expr) -> Flow<bool> {
        let ExprKind::Field(base, _) = &*place.kind else { return Ok(false) };
        let outer = self.place(base, false)?;
        Ok(self.depth_of_place(&outer) > 0 || self.is_behind_reference(base)?)
    }

    fn is_costly_to_copy(&mut self, node: &Node) -> bool {
        let Node::Cell(cell) = node else { return true };
        let parts = match self.storage.shape(*cell).clone() {
            Shape::Array(element, _) => vec![element],
            Shape::Record(_, fields) => fields,
            _ => Vec::new(),
        };
        self.storage.count(*cell) > SHORT_ARRAY
            || parts.into_iter().any(|part| self.is_costly_to_copy(&Node::Cell(part)))
    }

    /// Calls a closure, or a function that was passed as a value.
    pub(super) fn call_value(&mut self, callee: &'a Expr, arguments: &'a [Expr]) -> Flow<Value<'a>> {
        let place = self.place(callee, true)?;
        let place = self.peel(place, 0)?;
        let arguments = self.values(arguments)?;
        let mut kinds = Vec::new();
        for (_, spot) in &place.spots {
            if let Node::Cell(cell) = spot.node
                && let Shape::Record(kind, _) = self.storage.shape(cell)
            {
                kinds.push(*kind);
            }
        }
        if !kinds.iter().all(|kind| kind.agrees_with(&kinds[0])) {
            return self.refuse("`dyn Fn` cannot be used on a device; choose with `match` at the call");
        }
        match kinds.first() {
            None => self.unreachable(),
            Some(RecordKind::Fields(_)) => self.mismatch("a closure"),
            Some(RecordKind::Function(describer)) => self.apply(*describer, callee, arguments),
            Some(&RecordKind::Closure { owner, closure, checks_overflow }) => {
                let mut variables = FxHashMap::default();
                for (index, capture) in closure.captures.iter().enumerate() {
                    let field = self.field_by(&place, |_, _| Some(index))?;
                    let captured = match self.depth_of_place(&field) {
                        0 => self.field_by(&field, |_, _| Some(0))?,
                        _ => self.read(&field).and_then(|reference| self.referent(reference))?,
                    };
                    variables.insert(capture.variable, captured);
                }
                let arguments = arguments.into_iter().map(Operand::Value).collect();
                self.enter(owner, checks_overflow, callee, variables, &closure.body, arguments)
            }
        }
    }
}
