//! Patterns.

use crate::scope::{Access, Home, Variable};
use crate::types::{Head, Ty, tuple};
use crate::writer::Writer;

/// How a pattern's variables hold what they match.
#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    None,
    Value,
    /// By reference, after these keywords. Without any, the matched value is itself a reference.
    Reference(&'static str, Access),
}

pub struct Pattern<'v> {
    pub binding: Binding,
    pub is_refutable: bool,
    pub variables: &'v mut Vec<Variable>,
}

impl Writer<'_> {
    /// Gives a binding's text, and adds its variable.
    pub fn bind(&mut self, ty: &Ty, binding: Binding, variables: &mut Vec<Variable>) -> String {
        let name = self.fresh("v");
        let (keywords, path, access, home) = match binding {
            Binding::None => return "_".to_owned(),
            Binding::Value if self.random.u8(..3) > 0 => ("mut ", name.clone(), Access::Write, Home::Local),
            Binding::Value => ("", name.clone(), Access::Read, Home::Local),
            Binding::Reference(keywords, access) => (keywords, format!("(*{name})"), access, Home::Borrowed),
        };
        variables.push(Variable { path, ty: ty.clone(), access, home });
        format!("{keywords}{name}")
    }

    pub fn pattern(&mut self, ty: &Ty, pattern: &mut Pattern<'_>) -> String {
        match self.random.u8(..8) {
            0 if pattern.is_refutable => format!("({} | {})", self.test(ty), self.test(ty)),
            1 if pattern.is_refutable && pattern.binding != Binding::None => {
                format!("{} @ {}", self.bind(ty, pattern.binding, pattern.variables), self.test(ty))
            }
            _ => self.structure(ty, pattern),
        }
    }

    fn test(&mut self, ty: &Ty) -> String {
        self.structure(ty, &mut Pattern { binding: Binding::None, is_refutable: true, variables: &mut Vec::new() })
    }

    fn part(&mut self, ty: &Ty, pattern: &mut Pattern<'_>) -> String {
        match self.random.u8(..8) {
            0 => "_".to_owned(),
            1..5 => self.bind(ty, pattern.binding, pattern.variables),
            _ => self.pattern(ty, pattern),
        }
    }

    fn parts(&mut self, types: &[Ty], pattern: &mut Pattern<'_>) -> Vec<String> {
        types.iter().map(|ty| self.part(ty, pattern)).collect()
    }

    fn structure(&mut self, ty: &Ty, pattern: &mut Pattern<'_>) -> String {
        let forms = self.family.forms(ty);
        match ty.head {
            Head::Tuple if ty.parts.len() > 1 && self.random.u8(..4) == 0 => {
                let skipped = self.random.usize(..ty.parts.len());
                let (first, last) = (self.parts(&ty.parts[..skipped], pattern), &ty.parts[skipped + 1..]);
                tuple(&[first, vec!["..".to_owned()], self.parts(last, pattern)].concat())
            }
            Head::Tuple => tuple(&self.parts(&ty.parts, pattern)),
            Head::Array => self.sequence(ty, ty.length(), pattern),
            Head::Slice if pattern.is_refutable => {
                let length = self.random.usize(..4);
                format!("&{}", self.sequence(ty, length, pattern))
            }
            Head::Reference => format!("&({})", self.part(&ty.parts[0], pattern)),
            _ if ty.is_primitive() && pattern.is_refutable => self.primitive_pattern(ty),
            _ if forms.len() == 1 || (pattern.is_refutable && !forms.is_empty()) => {
                let form = self.pick(&forms);
                if form.fields.len() > 1 && self.random.u8(..4) == 0 {
                    let at = self.random.usize(..form.fields.len());
                    return format!(
                        "{} {{ {}: {}, .. }}",
                        form.path,
                        form.member(at),
                        self.part(&form.fields[at], pattern)
                    );
                }
                form.with(self.parts(&form.fields, pattern))
            }
            _ => self.bind(ty, pattern.binding, pattern.variables),
        }
    }

    fn sequence(&mut self, ty: &Ty, length: usize, pattern: &mut Pattern<'_>) -> String {
        let (element, named) = (&ty.parts[0], self.random.usize(..=length.min(3)));
        let mut parts = self.parts(&vec![element.clone(); named], pattern);
        if named < length || self.random.bool() {
            let rest = match ty.head {
                _ if pattern.binding == Binding::None || self.random.bool() => "..".to_owned(),
                Head::Array => {
                    let rest = Ty::array(element.clone(), length - named);
                    format!("{} @ ..", self.bind(&rest, pattern.binding, pattern.variables))
                }
                _ => format!("ref {} @ ..", self.bind(ty, pattern.binding, pattern.variables).replace("mut ", "")),
            };
            if let (true, Some(variable)) =
                (rest.starts_with("ref ") && ty.head == Head::Slice, pattern.variables.last_mut())
            {
                variable.access = Access::Read;
            }
            parts.insert(self.random.usize(..=named), rest);
        }
        format!("[{}]", parts.join(", "))
    }
}
