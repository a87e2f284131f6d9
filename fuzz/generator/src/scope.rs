//! Variables, and the discipline that keeps programs borrow-correct.
//!
//! Every value is `Copy`. A reference that is a value points only to what is immutable and outlives the function's
//! body. Any other borrow freezes or hides its variable until the rule that made it ends.

use std::rc::Rc;

use crate::types::{Head, Substitution, Ty};
use crate::writer::Writer;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    Local,
    /// Immutable, and in the function's outermost block.
    Outermost,
    /// Behind a reference that a `move` closure would take away.
    Borrowed,
    /// An input or a constant.
    Lasting,
}

#[derive(Clone)]
pub struct Variable {
    /// The expression that names it.
    pub path: String,
    pub ty: Ty,
    pub access: Access,
    pub home: Home,
}

#[derive(Clone)]
enum Step {
    Field(String),
    Element(usize),
    Deref,
}

/// The ways into a variable, and the type that each leads to.
pub struct Projections(Vec<(Vec<Step>, Ty)>);

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Write,
    /// To take a reference that is a value.
    Keep,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    projections: Vec<Rc<Projections>>,
}

/// What was in scope at some moment, and how it could be used.
pub struct Snapshot(Vec<(Access, Home)>);

impl Scope {
    pub fn snapshot(&self) -> Snapshot {
        Snapshot(self.variables.iter().map(|it| (it.access, it.home)).collect())
    }

    /// Forgets later variables, and ends later borrows.
    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.truncate(snapshot.0.len());
        self.end_borrows(snapshot);
    }

    pub fn end_borrows(&mut self, snapshot: &Snapshot) {
        std::iter::zip(&mut self.variables, &snapshot.0).for_each(|(it, &state)| (it.access, it.home) = state);
    }

    pub fn truncate(&mut self, length: usize) {
        self.variables.truncate(length);
        self.projections.truncate(length);
    }

    pub fn limit(&mut self, variable: usize, access: Access) {
        let current = &mut self.variables[variable].access;
        if access < *current {
            *current = access;
        }
    }

    /// The variables that are neither hidden nor shadowed.
    pub fn visible(&self) -> impl Iterator<Item = (usize, &Variable)> {
        self.variables.iter().enumerate().filter(|(index, variable)| {
            variable.access != Access::Hidden && self.variables[index + 1..].iter().all(|it| it.path != variable.path)
        })
    }
}

impl Writer<'_> {
    pub fn declare(&mut self, variable: Variable) {
        let mut projections = Vec::new();
        self.project(&variable.ty, Vec::new(), &mut projections);
        self.scope.projections.push(Rc::new(Projections(projections)));
        self.scope.variables.push(variable);
    }

    fn project(&self, ty: &Ty, steps: Vec<Step>, found: &mut Vec<(Vec<Step>, Ty)>) {
        let parts = match (&ty.head, &self.family.forms(ty)[..]) {
            (Head::Tuple, _) => {
                ty.parts.iter().enumerate().map(|(at, it)| (Step::Field(at.to_string()), it.clone())).collect()
            }
            (Head::Array, _) if ty.length() > 0 => vec![(Step::Element(ty.length()), ty.parts[0].clone())],
            (Head::Reference, _) => vec![(Step::Deref, ty.parts[0].clone())],
            (_, [form]) => {
                form.fields.iter().enumerate().map(|(at, it)| (Step::Field(form.member(at)), it.clone())).collect()
            }
            _ => Vec::new(),
        };
        for (step, part) in parts {
            self.project(&part, [&steps[..], &[step]].concat(), found);
        }
        found.push((steps, ty.clone()));
    }

    /// A place whose type matches, and the variable that it is in.
    pub fn place(&mut self, wanted: &Ty, known: &mut Substitution, purpose: Purpose) -> Option<(String, usize)> {
        let mut candidates = Vec::new();
        for (index, variable) in self.scope.visible() {
            for (at, (steps, ty)) in self.scope.projections[index].0.iter().enumerate() {
                let is_indirect = steps.iter().any(|step| matches!(step, Step::Deref));
                let serves = match purpose {
                    Purpose::Read => true,
                    Purpose::Write => variable.access == Access::Write && !is_indirect,
                    Purpose::Keep => is_indirect || matches!(variable.home, Home::Outermost | Home::Lasting),
                };
                let length = known.len();
                if serves && wanted.matches(ty, known) {
                    // What the program has computed is worth more than its inputs.
                    candidates
                        .extend(std::iter::repeat_n((index, at), if variable.home == Home::Lasting { 1 } else { 4 }));
                }
                known.truncate(length);
            }
        }
        let (index, at) = self.random.choice(candidates)?;
        let (steps, ty) = self.scope.projections[index].0[at].clone();
        wanted.matches(&ty, known);

        let before = self.scope.snapshot();
        self.scope.limit(index, Access::Read);
        let mut path = self.scope.variables[index].path.clone();
        for (at, step) in steps.iter().enumerate() {
            let is_constant = self.random.u8(..if path.starts_with("input") { 12 } else { 3 }) > 0;
            path = match step {
                Step::Field(member) => format!("{path}.{member}"),
                Step::Element(length) => format!("{path}[{}]", self.index_below(*length, is_constant)),
                Step::Deref if at + 1 < steps.len() && !matches!(steps[at + 1], Step::Deref) => path,
                Step::Deref => format!("(*{path})"),
            };
        }
        self.scope.restore(&before);
        Some((path, index))
    }

    fn index_below(&mut self, length: usize, is_constant: bool) -> String {
        if is_constant {
            return self.random.usize(..length).to_string();
        }
        let length = length + usize::from(self.random.u8(..20) == 0 && self.take_risk());
        match self.has_fuel() {
            true => self.nested(|this| format!("{} % {length}", this.expression(&Ty::named("usize")))),
            false => format!("input.usize[{}] % {length}", self.random.usize(..3)),
        }
    }
}
