//! Fills the holes of one template, from left to right.
//!
//! | hole | what fills it |
//! | --- | --- |
//! | `T` | an expression of that type |
//! | `bare T` | the same, where the context gives a literal its type |
//! | `type T`, `literal T` | the type's name, and a constant |
//! | `held T` | an operand that is borrowed until the rule ends |
//! | `target T`, `place T` | a mutable place, and one that is borrowed until the rule ends |
//! | `kept T` | a place that a lasting reference may point to |
//! | `fn A, T`, `fn_mut A, T` | a closure from `A` to `T`, whose captures are borrowed until the rule ends |
//! | `name T`, `shadow T` | a new variable, and one with the name of another |
//! | `shared T`, `unique T` | a new variable of type `&T` or `&mut T` |
//! | `0`, `1` | the name of the rule's first or second new variable |
//! | `parts T`, `pattern T`, `test T` | a pattern that always matches, one that may not, and one that binds nothing |
//! | `pattern_shared T`, `pattern_unique T` | a pattern for `&T` or `&mut T` |
//! | `pattern_ref T`, `pattern_ref_mut T` | a pattern that binds with these keywords |
//! | `scope`, `unscope` | nothing; the new variables come into scope, or leave it |
//! | `guard` | a condition that leaves the rule's variables alone |
//! | `loop`, `loop T`, `label T` | the label of a loop or a block, which `break` may leave with a `T` |
//! | `block`, `block T` | the statements of a block, and its value |
//! | `jump` | `break`, `continue` or `return` |
//! | `returns T` | nothing; the rule applies only where `return` takes this type |

use crate::patterns::{Binding, Pattern};
use crate::scope::{Access, Home, Purpose, Variable};
use crate::types::{Head, Substitution, Ty};
use crate::writer::{Target, Writer};

pub struct Expansion<'w, 'f> {
    writer: &'w mut Writer<'f>,
    known: Substitution,
    /// The first variable in scope that is this rule's own.
    first_variable: usize,
    first_target: usize,
    pending: Vec<Variable>,
    names: Vec<String>,
}

impl<'w, 'f> Expansion<'w, 'f> {
    pub fn new(writer: &'w mut Writer<'f>, known: Substitution) -> Self {
        let (first_variable, first_target) = (writer.scope.variables.len(), writer.targets.len());
        Self { writer, known, first_variable, first_target, pending: Vec::new(), names: Vec::new() }
    }

    /// Fails if a hole needs what is not in scope.
    pub fn run(mut self, template: &str) -> Option<String> {
        let pieces = template.split('`').enumerate();
        pieces.map(|(index, piece)| if index % 2 == 0 { Some(piece.to_owned()) } else { self.fill(piece) }).collect()
    }

    fn fill(&mut self, hole: &str) -> Option<String> {
        if let Ok(index) = hole.parse::<usize>() {
            return Some(self.names[index].clone());
        }
        let (keyword, types) = hole.split_once(' ').unwrap_or((hole, ""));
        Some(match keyword {
            "bare" => match self.resolve(types) {
                ty if ty.is_primitive() && self.writer.random.u8(..4) == 0 => self.writer.bare_literal(&ty),
                ty => self.writer.expression(&ty),
            },
            "type" => self.resolve(types).to_string(),
            "literal" => Some(self.resolve(types)).map(|ty| self.writer.literal(&ty))?,
            "held" => {
                let place = (self.writer.random.u8(..4) > 0).then(|| self.borrow(types, Purpose::Read, Access::Read));
                place.flatten().or_else(|| Some(format!("({{ {} }})", self.fill(types)?)))?
            }
            "target" => self.borrow(types, Purpose::Write, Access::Write)?,
            "place" => self.borrow(types, Purpose::Write, Access::Hidden)?,
            "kept" => self.borrow(types, Purpose::Keep, Access::Write)?,
            "fn" | "fn_mut" => self.closure(types, keyword == "fn_mut"),
            "name" => self.name(types, Binding::Value),
            "shared" => self.name(types, Binding::Reference("", Access::Read)),
            "unique" => self.name(types, Binding::Reference("", Access::Write)),
            "shadow" => self.shadow(types)?,
            "parts" => self.pattern(types, Binding::Value, false),
            "pattern" => self.pattern(types, Binding::Value, true),
            "test" => self.pattern(types, Binding::None, true),
            "pattern_shared" => self.pattern(types, Binding::Reference("", Access::Read), true),
            "pattern_unique" => self.pattern(types, Binding::Reference("", Access::Write), true),
            "pattern_ref" => self.pattern(types, Binding::Reference("ref ", Access::Read), true),
            "pattern_ref_mut" => self.pattern(types, Binding::Reference("ref mut ", Access::Write), true),
            "scope" => {
                self.pending.drain(..).for_each(|variable| self.writer.declare(variable));
                String::new()
            }
            "unscope" => {
                self.writer.scope.truncate(self.first_variable);
                String::new()
            }
            "guard" => self.guard(),
            "loop" | "label" => {
                let (label, value) = (self.writer.fresh("'l"), (!types.is_empty()).then(|| self.resolve(types)));
                let target = Target { label: label.clone(), is_loop: keyword == "loop", value, is_entered: false };
                self.writer.targets.push(target);
                label + ":"
            }
            "block" => self.block(types),
            "jump" => self.jump(),
            "returns" => Ty::parse(types).matches(&self.writer.result, &mut self.known).then(String::new)?,
            _ => Some(self.resolve(hole)).map(|ty| self.writer.expression(&ty))?,
        })
    }

    fn resolve(&mut self, ty: &str) -> Ty {
        self.writer.resolve(&Ty::parse(ty), &mut self.known)
    }

    fn borrow(&mut self, ty: &str, purpose: Purpose, leaves: Access) -> Option<String> {
        let (place, variable) = self.writer.place(&Ty::parse(ty), &mut self.known, purpose)?;
        self.writer.scope.limit(variable, leaves);
        Some(place)
    }

    fn name(&mut self, ty: &str, binding: Binding) -> String {
        let ty = self.resolve(ty);
        let text = self.writer.bind(&ty, binding, &mut self.pending);
        self.names.push(text.clone());
        text
    }

    fn shadow(&mut self, ty: &str) -> Option<String> {
        let ty = self.resolve(ty);
        let locals = self.writer.scope.visible().filter(|(_, it)| it.home == Home::Local && it.path.starts_with('v'));
        let paths: Vec<_> = locals.map(|(_, variable)| variable.path.clone()).collect();
        let path = self.writer.random.choice(paths)?;
        self.pending.push(Variable { path: path.clone(), ty, access: Access::Write, home: Home::Local });
        Some(format!("mut {path}"))
    }

    fn pattern(&mut self, ty: &str, binding: Binding, is_refutable: bool) -> String {
        let ty = self.resolve(ty);
        self.writer.pattern(&ty, &mut Pattern { binding, is_refutable, variables: &mut self.pending })
    }

    fn guard(&mut self) -> String {
        let scope = &mut self.writer.scope;
        let before = scope.snapshot();
        (self.first_variable..scope.variables.len()).for_each(|variable| scope.limit(variable, Access::Read));
        let condition = self.writer.expression(&Ty::named("bool"));
        self.writer.scope.restore(&before);
        condition
    }

    fn block(&mut self, value: &str) -> String {
        self.writer.targets[self.first_target..].iter_mut().for_each(|target| target.is_entered = true);
        let (before, count) = (self.writer.scope.snapshot(), self.writer.random.u32(u32::from(value.is_empty())..3));
        let mut text = self.writer.statements(count, self.first_variable);
        if !value.is_empty() {
            let ty = self.resolve(value);
            text += &self.writer.expression(&ty);
        }
        self.writer.scope.restore(&before);
        text
    }

    fn jump(&mut self) -> String {
        let writer = &mut *self.writer;
        let entered: Vec<_> = writer.targets.iter().filter(|target| target.is_entered).cloned().collect();
        if entered.is_empty() || writer.random.u8(..8) == 0 {
            return format!("return {}", writer.expression(&writer.result.clone()));
        }
        let target = writer.pick(&entered);
        let is_innermost = target.is_loop && writer.targets.last().is_some_and(|last| last.label == target.label);
        let label = if is_innermost && writer.random.bool() { "" } else { &target.label };
        if target.is_loop && writer.random.bool() {
            return format!("continue {label}");
        }
        format!("break {label} {}", target.value.as_ref().map_or_else(String::new, |ty| writer.expression(ty)))
    }

    fn closure(&mut self, signature: &str, may_write: bool) -> String {
        let mut types: Vec<_> =
            Ty::parse_list(signature).iter().map(|ty| self.writer.resolve(ty, &mut self.known)).collect();
        let (writer, result) = (&mut *self.writer, types.pop().expect("a closure has a result"));
        let (before, is_move) = (writer.scope.snapshot(), writer.random.u8(..4) == 0);
        let mut borrows = Vec::new();
        for (index, variable) in writer.scope.variables.iter_mut().enumerate() {
            let (inside, outside) = match (variable.home, variable.access, writer.random.u8(..4)) {
                (Home::Lasting, ..) | (_, Access::Hidden, _) => continue,
                (Home::Borrowed, ..) if is_move => (Access::Hidden, Access::Write),
                (_, Access::Write, 0) => (Access::Hidden, Access::Write),
                (_, Access::Write, 1 | 2) if may_write => (Access::Write, Access::Hidden),
                _ => (Access::Read, Access::Read),
            };
            variable.access = inside;
            if variable.home == Home::Outermost {
                variable.home = Home::Local;
            }
            borrows.extend((!is_move).then_some((index, outside)));
        }

        let (first, mut variables) = (writer.scope.variables.len(), Vec::new());
        let mut parameter = |ty: &Ty| match ty.head {
            // Such a reference lasts only for the call.
            Head::Reference => {
                format!("{}: {ty}", writer.bind(&ty.parts[0], Binding::Reference("", Access::Read), &mut variables))
            }
            _ => {
                let pattern = &mut Pattern { binding: Binding::Value, is_refutable: false, variables: &mut variables };
                format!("{}: {ty}", writer.pattern(ty, pattern))
            }
        };
        let parameters = types.iter().map(&mut parameter).collect::<Vec<_>>().join(", ");
        variables.into_iter().for_each(|variable| writer.declare(variable));
        let outer = (std::mem::take(&mut writer.targets), std::mem::replace(&mut writer.result, result.clone()));
        let count = writer.random.u32(..=u32::from(may_write));
        let (statements, value) = (writer.statements(count, first), writer.expression(&result));
        (writer.targets, writer.result) = outer;

        writer.scope.restore(&before);
        borrows.into_iter().for_each(|(variable, access)| writer.scope.limit(variable, access));
        format!("{}|{parameters}| -> {result} {{{statements}{value} }}", if is_move { "move " } else { "" })
    }
}
