//! Writes one function's body, by expanding rules until the fuel is gone.

use std::rc::Rc;

use crate::family::Family;
use crate::holes::Expansion;
use crate::rules::{Risk, Rule};
use crate::scope::{Access, Home, Purpose, Scope, Variable};
use crate::types::{Head, Substitution, Ty, tuple};

/// The deepest that rules nest, but for those that have no literal to end on.
const MAX_DEPTH: u32 = 5;

/// Something that `break` can leave.
#[derive(Clone)]
pub struct Target {
    pub label: String,
    pub is_loop: bool,
    pub value: Option<Ty>,
    /// False in a loop's header.
    pub is_entered: bool,
}

pub struct Writer<'f> {
    pub family: &'f Family,
    pub random: fastrand::Rng,
    pub scope: Scope,
    pub targets: Vec<Target>,
    /// What `return` takes.
    pub result: Ty,
    /// The types that this function favours, so that its variables fit each other.
    pub types: Vec<Ty>,
    /// How many more rules may be expanded.
    pub fuel: u32,
    /// How many more rules may be ones that panic.
    pub risks: u32,
    depth: u32,
    names: u32,
}

impl<'f> Writer<'f> {
    pub fn new(family: &'f Family, seed: u64) -> Self {
        let (random, scope, result) = (fastrand::Rng::with_seed(seed), Scope::default(), Ty::parse("()"));
        let (targets, types) = (Vec::new(), Vec::new());
        let mut writer = Self { family, random, scope, targets, result, types, fuel: 0, risks: 0, depth: 0, names: 0 };
        writer.favour_types();
        writer
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn has_fuel(&self) -> bool {
        self.fuel > 0 && self.depth < MAX_DEPTH
    }

    pub fn take_risk(&mut self) -> bool {
        self.risks.checked_sub(1).map(|left| self.risks = left).is_some()
    }

    pub fn nested<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let written = write(self);
        self.depth -= 1;
        written
    }

    /// An expression that needs no brackets around it, and no context to infer its type.
    pub fn expression(&mut self, ty: &Ty) -> String {
        if !ty.is_value() || (self.has_fuel() && self.random.u32(..MAX_DEPTH + 2) >= self.depth) {
            return self.apply_rule(ty);
        }
        self.leaf(ty)
    }

    /// A place if one fits, or else a value built from places and constants.
    fn leaf(&mut self, ty: &Ty) -> String {
        let mut leaf = None;
        if ty.head == Head::Reference && self.random.bool() {
            leaf = self.place(&ty.parts[0], &mut Vec::new(), Purpose::Keep).map(|(place, _)| format!("(&{place})"));
        }
        if leaf.is_none() && self.random.u8(..8) > 0 {
            leaf = self.place(ty, &mut Vec::new(), Purpose::Read).map(|(place, _)| place);
        }
        leaf.unwrap_or_else(|| match self.random.u8(..4) {
            0 => self.literal(ty),
            _ => self.build(ty, Self::leaf),
        })
    }

    fn apply_rule(&mut self, ty: &Ty) -> String {
        let family = self.family;
        let is_risky =
            |rule: &Rule| rule.risk == Risk::Panics || (rule.risk == Risk::Overflows && family.checks_overflow);
        let mut known = Vec::new();
        let mut candidates: Vec<&Rc<Rule>> = Vec::new();
        for rule in &family.rules {
            known.clear();
            // A rule that makes a loan from another would never end without fuel.
            let ends = self.has_fuel() || !ty.is_loan() || !rule.template.contains(&format!("`{}<", ty.name()));
            if rule.result.matches(ty, &mut known) && ends && (self.risks > 0 || !is_risky(rule)) {
                // Rules for any type are many, and would crowd out those for this one.
                let is_general = matches!(rule.result.head, Head::Variable('T' | 'C' | 'R'));
                candidates.extend(std::iter::repeat_n(rule, rule.weight as usize * if is_general { 1 } else { 4 }));
            }
        }
        loop {
            let rule = self.pick(&candidates);
            let (before, targets, budget) = (self.scope.snapshot(), self.targets.len(), (self.fuel, self.risks));
            self.fuel = self.fuel.saturating_sub(1);
            self.risks -= u32::from(is_risky(rule));
            let template = rule.choose(&mut self.random);
            let mut known = Substitution::new();
            rule.result.matches(ty, &mut known);
            let text = self.nested(|this| Expansion::new(this, known).run(&template));
            self.targets.truncate(targets);
            match (&text, ty.name()) {
                (Some(_), "Let") => self.scope.end_borrows(&before),
                (Some(_), _) if ty.is_loan() => {}
                _ => self.scope.restore(&before),
            }
            match text {
                Some(text) if matches!(ty.name(), "Let" | "Statement") || is_postfix(&template) => return text,
                Some(text) => return format!("({text})"),
                None => (self.fuel, self.risks) = budget,
            }
        }
    }

    /// Statements, and the last of them hashes the variables from `first` on.
    pub fn statements(&mut self, count: u32, first: usize) -> String {
        let mut text = String::from("\n");
        for _ in 0..count {
            text += &match self.has_fuel() {
                true => {
                    Some(self.pick(&["Let", "Statement", "Statement"])).map(|kind| self.apply_rule(&Ty::named(kind)))
                }
                false => Expansion::new(self, Vec::new()).run("`target R` = `R`;"),
            }
            .unwrap_or_default();
            text.push('\n');
        }
        text + &self.observe(first)
    }

    fn observe(&mut self, first: usize) -> String {
        if !self.scope.visible().any(|(_, it)| it.ty.name() == "Digest" && it.access == Access::Write) {
            return String::new();
        }
        let live = self.scope.visible().filter(|(index, it)| *index >= first && it.ty.is_value());
        let live: Vec<_> = live.map(|(_, it)| it.path.clone()).collect();
        live.chunks(4).map(|some| format!("digest.see({});\n", tuple(some))).collect()
    }

    /// A function's body. It starts with variables for the statements to work on.
    pub fn body(&mut self, parameters: Vec<Variable>, statements: u32, fuel_each: u32) -> String {
        self.family.lasting.iter().for_each(|variable| self.declare(variable.clone()));
        let first = self.scope.variables.len();
        parameters.into_iter().for_each(|parameter| self.declare(parameter));
        // A reference that leaves the function cannot point to one of its variables.
        let lends = self.result.has_references() || self.scope.variables.iter().any(|it| it.ty.has_references());
        let mut text = String::from("\n");
        for index in 0..statements {
            let declared = self.scope.variables.len();
            let is_start = index < statements / 3;
            let is_let = is_start || self.random.u8(..6) == 0;
            self.fuel = if is_start { 1 } else { fuel_each };
            let risks = self.risks;
            let statement = self.apply_rule(&Ty::named(if is_let { "Let" } else { "Statement" }));
            // A statement that panics on every input would leave the others unobserved.
            text += &match self.risks < risks && !is_let {
                true => format!("if input.bool[{}] {{\n{statement}\n}}\n", self.random.usize(..3)),
                false => statement + "\n",
            };
            let immutable = self.scope.variables[declared..].iter_mut().filter(|it| it.access == Access::Read);
            immutable.filter(|_| !lends).for_each(|variable| variable.home = Home::Outermost);
        }
        self.fuel = fuel_each / 2;
        text + &self.observe(first) + &self.expression(&self.result.clone()) + "\n"
    }
}

/// Whether a method call after this template would apply to all of it.
fn is_postfix(template: &str) -> bool {
    let mut depth = 0;
    template.replace("..", " ").split('`').step_by(2).flat_map(str::chars).all(|character| {
        depth += i32::from("([".contains(character)) - i32::from(")]".contains(character));
        depth > 0 || !" -!&*{|".contains(character)
    })
}
