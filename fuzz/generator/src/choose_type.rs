//! Random types.

use crate::types::{FLOATS, HALVES, Head, SIGNED, Substitution, Ty, UNSIGNED};
use crate::writer::Writer;

pub fn primitives() -> Vec<Ty> {
    [&SIGNED[..], &UNSIGNED, &FLOATS, &["bool", "char"]].concat().into_iter().map(Ty::named).collect()
}

fn suiting(types: &[Ty], variable: char) -> Vec<Ty> {
    types.iter().filter(|ty| ty.suits(variable)).cloned().collect()
}

impl Writer<'_> {
    pub fn favour_types(&mut self) {
        let mut primitives = primitives();
        primitives.extend(["f32", "f32", "f64", "u32", "i32"].map(Ty::named));
        self.types = (0..4).map(|_| self.pick(&primitives)).collect();
        if self.random.u8(..3) == 0 {
            let foreign = self.pick(&["f16", "bf16", "Complex<f32>", "Complex<f64>"]);
            self.types.push(Ty::parse(foreign));
        }
        if !self.family.definitions.is_empty() {
            let name = self.random.choice(self.family.definitions.keys()).expect("there are some");
            self.types.push(Ty::named(name));
        }
        for _ in 0..4 {
            let compound = self.compound();
            self.types.push(compound);
        }
    }

    fn compound(&mut self) -> Ty {
        let (part, other) = (self.type_for('R'), self.type_for('P'));
        let is_large = self.is_large(&part);
        // A slice's literal is a call, so a reference to it would not be `'static`.
        let is_promotable = !part.any(&|it| it.head == Head::Slice);
        match self.random.u8(..12) {
            0 => Ty::new(Head::Tuple, [part, other]),
            1 => Ty::new(Head::Tuple, [other.clone(), part, other]),
            2 | 3 => Ty::new(Head::Name("Option".into()), [part]),
            4 => Ty::new(Head::Name("Result".into()), [part, other]),
            5 | 6 if is_promotable => Ty::new(Head::Reference, [part]),
            7 | 8 if is_promotable => Ty::new(Head::Slice, [part]),
            9 if !is_large => Ty::array(part, self.random.usize(33..41)),
            _ => Ty::array(part, self.random.usize(1..5)),
        }
    }

    /// Whether a long array of these would soon exhaust an item's memory.
    fn is_large(&self, ty: &Ty) -> bool {
        self.scalars(ty) > 8
    }

    fn scalars(&self, ty: &Ty) -> usize {
        let fields = self.family.forms(ty).into_iter().flat_map(|form| form.fields);
        let inside: usize = ty.parts.iter().cloned().chain(fields).map(|part| self.scalars(&part)).sum();
        match ty.parts.last().map(|last| &last.head) {
            Some(Head::Length(length)) => self.scalars(&ty.parts[0]) * length,
            _ => inside.max(1),
        }
    }

    pub fn type_for(&mut self, variable: char) -> Ty {
        match suiting(&self.types, variable) {
            favoured if !favoured.is_empty() && self.random.u8(..6) > 0 => self.pick(&favoured),
            _ if variable == 'H' => Ty::named(self.pick(&HALVES)),
            _ => self.pick(&suiting(&primitives(), variable)),
        }
    }

    /// Replaces a rule's type variables, choosing those that are still open.
    pub fn resolve(&mut self, ty: &Ty, known: &mut Substitution) -> Ty {
        let Head::Variable(variable) = ty.head else {
            return Ty::new(ty.head.clone(), ty.parts.iter().map(|part| self.resolve(part, known)).collect::<Vec<_>>());
        };
        known.iter().find(|(name, _)| *name == variable).map(|(_, ty)| ty.clone()).unwrap_or_else(|| {
            let chosen = match variable {
                'L' => {
                    let longest = if known.iter().any(|(_, ty)| self.is_large(ty)) { 2 } else { 33 };
                    Ty::new(Head::Length(self.pick(&[0, 1, 2, 3, 3, 4, 5, longest])), [])
                }
                _ => match self.type_for(variable) {
                    ty if self.is_large(&ty) && known.iter().any(|(_, it)| matches!(it.head, Head::Length(6..))) => {
                        self.pick(&suiting(&primitives(), variable))
                    }
                    ty => ty,
                },
            };
            known.push((variable, chosen.clone()));
            chosen
        })
    }
}
