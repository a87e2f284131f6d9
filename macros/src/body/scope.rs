//! Resolves variables and labels, and works out what closures capture.

use std::collections::{HashMap, HashSet};

use falx_syntax::{Capture, Expr, ExprKind, Label, Member, Probe, Usage, Variable};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, Ident, Lifetime};

use super::Translator;
use crate::names::{Case, case_of, spelling};

/// How an expression's place is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Plain(Usage),
    /// As the receiver of this method, which may take `&mut self`.
    Receiver(Probe),
    /// As the receiver of a method that only atomics have.
    Atomic(Probe),
}

impl Access {
    pub const READ: Self = Self::Plain(Usage::Read);
    pub const CHANGE: Self = Self::Plain(Usage::Change);

    pub fn changing_if(changes: bool) -> Self {
        if changes { Self::CHANGE } else { Self::READ }
    }

    /// How this uses the container or the reference that the place is reached through.
    pub fn within(self) -> Self {
        if self == Self::CHANGE { Self::Plain(Usage::ChangeWithin) } else { self }
    }

    pub fn capturing(self) -> Capturing {
        match self {
            Self::Atomic(_) => Capturing::Atomically,
            _ if self.changes() => Capturing::Write,
            _ => Capturing::Read,
        }
    }

    pub fn changes(self) -> bool {
        matches!(self, Self::Plain(Usage::Change | Usage::ChangeWithin))
    }
}

/// What a `break`, `continue` or `return` can aim at.
#[derive(Clone)]
pub(super) enum Jump {
    Function,
    Closure,
    Loop(Option<Lifetime>),
    Block(Lifetime),
}

#[derive(Clone)]
pub(super) struct Binding {
    name: Ident,
    /// None for an item that hides the variables around its block.
    variable: Option<Variable>,
    /// Whether it may be assigned to.
    pub is_mutable: bool,
    /// Whether it was declared without a value.
    pub is_deferred: bool,
}

/// A variable of the host that a lambda mentions.
#[derive(Clone)]
pub(super) struct FreeVariable {
    pub name: Ident,
    pub variable: Variable,
    pub capturing: Capturing,
}

/// How a lambda uses a variable of the host. Later variants win.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Capturing {
    Read,
    Write,
    Atomically,
}

struct OpenClosure {
    is_move: bool,
    /// Variables from this one on are its own.
    first_variable: u32,
    captures: Vec<(Variable, Vec<Member>, Capture)>,
}

#[derive(Default)]
pub(super) struct Scope {
    /// For each name, its bindings from the outermost in.
    bindings: HashMap<String, Vec<Binding>>,
    /// The names in order of binding.
    bound: Vec<String>,
    variables: u32,
    jumps: Vec<(Jump, Label)>,
    labels: u32,
    used_labels: HashSet<Label>,
    closures: Vec<OpenClosure>,
    free: Vec<FreeVariable>,
    /// The names that `macro_rules!` hygiene may keep apart although they are spelled alike.
    ambiguous: HashSet<String>,
}

/// What tells one macro expansion from another. Stable Rust shows it only in a span's debug text, so rustc is made to
/// confirm each conclusion.
fn hygiene(span: Span) -> String {
    let text = format!("{span:?}");
    text.split(" bytes").next().unwrap_or_default().to_owned()
}

impl Scope {
    pub fn new(tokens: &TokenStream) -> Self {
        let (mut seen, mut ambiguous) = (HashMap::new(), HashSet::new());
        let mut pending = vec![tokens.clone()];
        while let Some(stream) = pending.pop() {
            for token in stream {
                match token {
                    TokenTree::Group(group) => pending.push(group.stream()),
                    TokenTree::Ident(name) => {
                        let mark = hygiene(name.span());
                        if *seen.entry(spelling(&name)).or_insert_with(|| mark.clone()) != mark {
                            ambiguous.insert(spelling(&name));
                        }
                    }
                    _ => {}
                }
            }
        }
        Self { ambiguous, ..Self::default() }
    }

    pub fn new_variable(&mut self) -> Variable {
        self.variables += 1;
        Variable(self.variables - 1)
    }

    pub fn bind(&mut self, name: &Ident, variable: Option<Variable>, is_mutable: bool, is_deferred: bool) {
        self.bound.push(spelling(name));
        self.bindings.entry(spelling(name)).or_default().push(Binding {
            name: name.clone(),
            variable,
            is_mutable,
            is_deferred,
        });
    }

    pub fn binds(&self, name: &Ident) -> bool {
        self.bindings.get(&spelling(name)).is_some_and(|bindings| !bindings.is_empty())
    }

    /// The names of the variables in scope.
    pub fn variables(&self) -> impl Iterator<Item = &Ident> {
        let innermost = self.bound.iter().filter_map(|name| self.bindings[name].last());
        innermost.filter(|binding| binding.variable.is_some() && binding.name != "self").map(|binding| &binding.name)
    }

    pub fn is_same(&self, a: &Ident, b: &Ident) -> bool {
        spelling(a) == spelling(b) && (!self.ambiguous.contains(&spelling(a)) || hygiene(a.span()) == hygiene(b.span()))
    }

    pub fn free_variables(&self) -> Vec<FreeVariable> {
        self.free.clone()
    }
}

impl Translator {
    /// Forgets afterwards what `inside` binds.
    pub(super) fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> syn::Result<T>) -> syn::Result<T> {
        let outer = self.scope.bound.len();
        let result = inside(self);
        for name in self.scope.bound.split_off(outer) {
            self.scope.bindings.entry(name).or_default().pop();
        }
        result
    }

    /// Picks the one that a name means among others of its spelling, given from the innermost out.
    fn choose(&mut self, name: &Ident, candidates: &[&Ident]) -> Option<usize> {
        if !self.scope.ambiguous.contains(&spelling(name)) {
            return (!candidates.is_empty()).then_some(0);
        }
        let same = candidates.iter().position(|candidate| self.scope.is_same(name, candidate));
        let chosen = same.or((!candidates.is_empty() && !self.setting.is_lambda).then_some(0));
        for (index, candidate) in candidates.iter().enumerate().take(chosen.map_or(usize::MAX, |it| it + 1)) {
            let [user, binder] = [name, candidate].map(|it| Ident::new("__falx_hygiene", it.span()));
            let is_visible = Some(index) == chosen;
            self.probes.aside(quote!({
                let #user = __falx::Visible::<false>;
                let #binder = __falx::Visible::<true>;
                let _: __falx::Visible<#is_visible> = #user;
            }));
        }
        chosen
    }

    /// The variable that a name means, if any.
    pub(super) fn look_up(&mut self, name: &Ident) -> Option<(Variable, Binding)> {
        let all = self.scope.bindings.get(&spelling(name))?;
        let shown = if self.scope.ambiguous.contains(&spelling(name)) { all.len() } else { 1 };
        let visible: Vec<_> = all.iter().rev().take(shown).take_while(|it| it.variable.is_some()).cloned().collect();
        let index = self.choose(name, &visible.iter().map(|it| &it.name).collect::<Vec<_>>())?;
        Some((visible[index].variable?, visible[index].clone()))
    }

    /// Whether a name belongs to an item inside the body.
    pub(super) fn is_local_item(&self, name: &Ident) -> bool {
        self.scope.bindings.get(&spelling(name)).is_some_and(|all| all.iter().any(|it| it.variable.is_none()))
    }

    /// Whether a name that is no variable of a lambda is one of the host.
    pub(super) fn is_free(&self, name: &Ident) -> bool {
        self.setting.is_lambda && case_of(name) == Case::Lower && !self.is_local_item(name)
    }

    /// The lambda's parameter for a variable of the host.
    pub(super) fn capture_from_host(&mut self, name: &Ident, capturing: Capturing) -> Variable {
        let index = self.scope.free.iter().position(|free| self.scope.is_same(&free.name, name)).unwrap_or_else(|| {
            // Numbered from the far end, so that no closure takes it for its own.
            let variable = Variable(u32::MAX - self.scope.free.len() as u32);
            self.scope.free.push(FreeVariable { name: name.clone(), variable, capturing });
            self.scope.free.len() - 1
        });
        let free = &mut self.scope.free[index];
        free.capturing = free.capturing.max(capturing);
        free.variable
    }

    /// The tree for a variable and some of its fields. The closures between here and its binding capture it.
    pub(super) fn variable_place(&mut self, span: Span, variable: Variable, fields: &[Member], access: Access) -> Expr {
        self.place_within(self.scope.closures.len(), span, variable, fields, access)
    }

    fn place_within(
        &mut self,
        closures: usize,
        span: Span,
        variable: Variable,
        fields: &[Member],
        access: Access,
    ) -> Expr {
        let own = |closure: &OpenClosure| (closure.first_variable..self.scope.variables).contains(&variable.0);
        let (root, rest) = match closures.checked_sub(1).filter(|&level| !own(&self.scope.closures[level])) {
            None => (variable, fields),
            Some(level) => {
                // A `move` closure copies the whole variable, so that a reference in it is not looked through.
                let is_move = self.scope.closures[level].is_move;
                let (path, rest) = fields.split_at(if is_move { 0 } else { fields.len() });
                let place = self.place_within(level, span, variable, path, if is_move { Access::READ } else { access });
                (self.capture(level, variable, path, place, access), rest)
            }
        };
        let root = self.node(span, ExprKind::Variable(root));
        rest.iter().fold(root, |base, field| self.node(span, ExprKind::Field(base, field.clone())))
    }

    fn capture(&mut self, level: usize, root: Variable, path: &[Member], place: Expr, access: Access) -> Variable {
        let fresh = self.scope.new_variable();
        let captures = &mut self.scope.closures[level].captures;
        let index = captures
            .iter()
            .position(|(known, known_path, _)| *known == root && known_path == path)
            .unwrap_or_else(|| {
                let mut usage = Usage::Read;
                // A copy of one place would miss a change made through another that overlaps it.
                for (_, other_path, other) in captures.iter_mut().filter(|(other, ..)| *other == root) {
                    if other_path.starts_with(path) || path.starts_with(other_path) {
                        (usage, other.usage) = (Usage::Change, Usage::Change);
                    }
                }
                captures.push((root, path.to_vec(), Capture { place, variable: fresh, usage, methods: Vec::new() }));
                captures.len() - 1
            });
        let capture = &mut captures[index].2;
        match access {
            Access::Plain(usage) => capture.usage = capture.usage.max(usage),
            Access::Receiver(method) | Access::Atomic(method) => capture.methods.push(method),
        }
        capture.variable
    }

    /// Translates a closure's parameters and body, and gives what they captured.
    pub(super) fn capturing<T>(
        &mut self,
        is_move: bool,
        inside: impl FnOnce(&mut Self) -> syn::Result<T>,
    ) -> syn::Result<(T, Vec<Capture>)> {
        self.scope.closures.push(OpenClosure { is_move, first_variable: self.scope.variables, captures: Vec::new() });
        let result = self.scoped(inside);
        let captures = self.scope.closures.pop().into_iter().flat_map(|closure| closure.captures);
        Ok((result?, captures.map(|(.., capture)| capture).collect()))
    }

    /// Translates what a jump may leave. Gives its label, and whether anything aims at that.
    pub(super) fn jumpable<T>(
        &mut self,
        jump: Jump,
        inside: impl FnOnce(&mut Self) -> syn::Result<T>,
    ) -> syn::Result<(T, Label, bool)> {
        let label = Label(self.scope.labels);
        self.scope.labels += 1;
        self.scope.jumps.push((jump, label));
        let result = self.scoped(inside);
        self.scope.jumps.pop();
        Ok((result?, label, self.scope.used_labels.contains(&label)))
    }

    /// The target of a `return`, and whether it is that of the function itself.
    pub(super) fn return_target(&mut self) -> (Label, bool) {
        let (jump, label) = self
            .scope
            .jumps
            .iter()
            .rfind(|(jump, _)| matches!(jump, Jump::Function | Jump::Closure))
            .expect("in a body");
        self.scope.used_labels.insert(*label);
        (*label, matches!(jump, Jump::Function))
    }

    /// The target of a `break` or a `continue`.
    pub(super) fn jump_target(&mut self, span: Span, name: Option<&Lifetime>) -> syn::Result<Label> {
        let reachable =
            self.scope.jumps.iter().rev().take_while(|(jump, _)| !matches!(jump, Jump::Function | Jump::Closure));
        let candidates: Vec<_> = reachable
            .filter_map(|(jump, label)| match (jump, name) {
                (Jump::Loop(_), None) => Some((None, *label)),
                (Jump::Loop(Some(own)) | Jump::Block(own), Some(name))
                    if spelling(&own.ident) == spelling(&name.ident) =>
                {
                    Some((Some(own.ident.clone()), *label))
                }
                _ => None,
            })
            .collect();
        let index = match name {
            Some(name) => {
                self.choose(&name.ident, &candidates.iter().filter_map(|(own, _)| own.as_ref()).collect::<Vec<_>>())
            }
            None => Some(0),
        };
        let Some(&(_, label)) = index.and_then(|index| candidates.get(index)) else {
            return Err(Error::new(span, "there is no loop or labelled block here for this to leave"));
        };
        self.scope.used_labels.insert(label);
        Ok(label)
    }
}
