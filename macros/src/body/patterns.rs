//! Patterns.
//!
//! Spelling decides whether a name binds or is a constant, and the shadow is written so that rustc refuses a wrong guess.

use falx_syntax::{ExprKind, Member, Name, NumberType, Pattern, Variable};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Error, Ident, Pat, Token, parse_quote, parse_quote_spanned};

use super::Translator;
use super::expressions::member;
use super::variants::Question;
use crate::names::{Case, case_of};
use crate::twin::check_types;

/// The variables of one pattern, which its alternatives share.
struct Bindings {
    is_refutable: bool,
    /// How many `|` are around the part in hand.
    alternatives: usize,
    variables: Vec<(Ident, Variable, bool)>,
    questions: Vec<Question>,
}

impl Translator {
    /// Translates a pattern in which every name binds.
    pub(super) fn irrefutable(&mut self, pattern: &Pat) -> syn::Result<(Pattern, TokenStream)> {
        self.pattern(pattern, false, false)
    }

    pub(super) fn refutable(&mut self, pattern: &Pat) -> syn::Result<(Pattern, TokenStream)> {
        self.pattern(pattern, true, false)
    }

    /// Translates a pattern, and brings its variables into scope.
    pub(super) fn pattern(
        &mut self,
        pattern: &Pat,
        is_refutable: bool,
        is_deferred: bool,
    ) -> syn::Result<(Pattern, TokenStream)> {
        let mut shadow = pattern.clone();
        let mut bindings = Bindings { is_refutable, alternatives: 0, variables: Vec::new(), questions: Vec::new() };
        let tree = self.subpattern(&mut shadow, &mut bindings)?;
        self.settle(&mut shadow, &bindings.questions);
        for (name, variable, is_mutable) in bindings.variables {
            self.scope.bind(&name, Some(variable), is_mutable, is_deferred);
        }
        Ok((tree, shadow.into_token_stream()))
    }

    fn subpattern(&mut self, pattern: &mut Pat, bindings: &mut Bindings) -> syn::Result<Pattern> {
        let path = match &*pattern {
            Pat::Path(syn::PatPath { path, .. })
            | Pat::TupleStruct(syn::PatTupleStruct { path, .. })
            | Pat::Struct(syn::PatStruct { path, .. }) => Some(path.clone()),
            _ => None,
        };
        let mut tree = self.unnamed(pattern, bindings)?;
        if let (Pattern::Record { name, .. }, Some(path)) = (&mut tree, path) {
            let question;
            // A variant that cannot fail to match is the only one.
            (*name, question) = self.name_of(
                &path,
                matches!(pattern, Pat::TupleStruct(_)),
                bindings.is_refutable || bindings.alternatives > 0,
            );
            if let Some(question) = question {
                let label = question.label.clone();
                let inner = std::mem::replace(pattern, Pat::Verbatim(TokenStream::new()));
                let subpat = Some((Default::default(), Box::new(inner)));
                *pattern = Pat::Ident(syn::PatIdent {
                    attrs: Vec::new(),
                    by_ref: None,
                    mutability: None,
                    ident: label,
                    subpat,
                });
                bindings.questions.push(question);
            }
        }
        Ok(tree)
    }

    /// Translates a pattern, but for the name of its own struct or variant.
    fn unnamed(&mut self, pattern: &mut Pat, bindings: &mut Bindings) -> syn::Result<Pattern> {
        Ok(match pattern {
            Pat::Wild(_) | Pat::Rest(_) => Pattern::Wild,
            Pat::Paren(inner) => self.subpattern(&mut inner.pat, bindings)?,
            Pat::Type(inner) => {
                check_types(|check| check.visit_type_mut(&mut inner.ty))?;
                self.subpattern(&mut inner.pat, bindings)?
            }
            Pat::Reference(inner) => Pattern::Deref(Box::new(self.subpattern(&mut inner.pat, bindings)?)),
            Pat::Ident(syn::PatIdent { ident, by_ref: None, mutability: None, subpat: None, .. })
                if bindings.is_refutable && case_of(ident) != Case::Lower =>
            {
                *pattern = Pat::Path(parse_quote!(#ident));
                self.subpattern(pattern, bindings)?
            }
            Pat::Ident(binding) => self.binding(binding, bindings)?,
            Pat::Path(path) => {
                let name = &path.path.segments.last().expect("a path has a name").ident;
                if case_of(name) != Case::Camel {
                    return Ok(Pattern::Equal(self.bound(&syn::Expr::Path(path.clone()))?));
                }
                let tree = Pattern::Record { name: Name::default(), fields: Vec::new(), last: Vec::new() };
                // Braces suit a unit variant, and no constant.
                *pattern = Pat::Verbatim(quote_spanned!(name.span()=> #path {}));
                tree
            }
            Pat::Lit(literal) => Pattern::Equal(self.bound(&syn::Expr::Lit(literal.clone()))?),
            Pat::Range(range) => Pattern::Range {
                start: range.start.as_deref().map(|it| self.bound(it)).transpose()?,
                end: range.end.as_deref().map(|it| self.bound(it)).transpose()?,
                inclusive: matches!(range.limits, syn::RangeLimits::Closed(_)),
            },
            Pat::Or(or) => {
                bindings.alternatives += 1;
                let cases = or.cases.iter_mut().map(|case| self.subpattern(case, bindings)).collect::<syn::Result<_>>();
                bindings.alternatives -= 1;
                Pattern::Or(cases?)
            }
            Pat::Tuple(tuple) => self.numbered(&mut tuple.elems, bindings)?,
            Pat::TupleStruct(tuple) => self.numbered(&mut tuple.elems, bindings)?,
            Pat::Struct(record) => {
                let mut fields = Vec::new();
                for field in &mut record.fields {
                    self.refuse_conditional(&field.attrs)?;
                    field.colon_token.get_or_insert_default();
                    fields.push((member(&field.member), self.subpattern(&mut field.pat, bindings)?));
                }
                Pattern::Record { name: Name::default(), fields, last: Vec::new() }
            }
            Pat::Slice(slice) => {
                let (first, rest, last) = self.around_rest(&mut slice.elems, bindings)?;
                Pattern::Slice { first, rest: rest.map(Box::new), last }
            }
            other => return Err(Error::new_spanned(other, "this kind of pattern cannot be used on a device")),
        })
    }

    fn binding(&mut self, binding: &mut syn::PatIdent, bindings: &mut Bindings) -> syn::Result<Pattern> {
        let (mutable, by_reference) = (binding.mutability.is_some(), binding.by_ref.is_some());
        let known = bindings.variables.iter().find(|(name, ..)| self.scope.is_same(name, &binding.ident));
        let variable = known.map(|(_, variable, _)| *variable).unwrap_or_else(|| {
            let variable = self.scope.new_variable();
            bindings.variables.push((binding.ident.clone(), variable, mutable && !by_reference));
            variable
        });
        let inner =
            binding.subpat.as_mut().map(|(_, inner)| self.subpattern(inner, bindings).map(Box::new)).transpose()?;
        // `name @ _` can only bind, so a constant of this name is an error. In a pattern that cannot fail, a unit struct
        // and a variable that holds it come to the same.
        if bindings.is_refutable {
            // A pattern's span decides which edition's rules it follows.
            let span = binding.ident.span();
            binding.subpat.get_or_insert_with(|| (Token![@](span), Box::new(parse_quote_spanned!(span=> _))));
        }
        binding.ident = self.shadow_name(&binding.ident);
        Ok(Pattern::Binding { variable, mutable, by_reference, inner })
    }

    /// A variable's name in the shadow, where `self` is rebound like any other parameter.
    pub(super) fn shadow_name(&self, name: &Ident) -> Ident {
        if name == "self" { Ident::new("__falx_self", name.span()) } else { name.clone() }
    }

    fn numbered(&mut self, elements: &mut Punctuated<Pat, Token![,]>, bindings: &mut Bindings) -> syn::Result<Pattern> {
        let (first, _, last) = self.around_rest(elements, bindings)?;
        Ok(Pattern::Record { name: Name::default(), fields: (0..).map(Member::Numbered).zip(first).collect(), last })
    }

    /// Splits elements at their `..`.
    fn around_rest(
        &mut self,
        elements: &mut Punctuated<Pat, Token![,]>,
        bindings: &mut Bindings,
    ) -> syn::Result<(Vec<Pattern>, Option<Pattern>, Vec<Pattern>)> {
        let (mut first, mut rest, mut last) = (Vec::new(), None, Vec::new());
        for element in elements {
            let is_rest = match &*element {
                Pat::Ident(syn::PatIdent { subpat: Some((_, inner)), .. }) => matches!(**inner, Pat::Rest(_)),
                element => matches!(element, Pat::Rest(_)),
            };
            let tree = self.subpattern(element, bindings)?;
            match (is_rest, &rest) {
                (true, _) => rest = Some(tree),
                (false, None) => first.push(tree),
                (false, Some(_)) => last.push(tree),
            }
        }
        Ok((first, rest, last))
    }

    /// A literal or a constant that a pattern compares with.
    fn bound(&mut self, bound: &syn::Expr) -> syn::Result<falx_syntax::Expr> {
        match bound {
            syn::Expr::Group(inner) => self.bound(&inner.expr),
            syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) => {
                Err(Error::new(text.span(), "strings cannot be compared on a device; use an enum"))
            }
            _ if let Some(literal) = Self::literal_of(bound, NumberType::Matched) => {
                Ok(self.node(bound.span(), ExprKind::Literal(literal)))
            }
            _ => {
                let constant = self.constant(bound.span(), bound);
                let shadow = constant.shadow;
                self.probes.aside(quote!(#shadow;));
                Ok(constant.tree)
            }
        }
    }
}

/// Whether a pattern has a `ref mut`, which needs the matched place to be mutable.
pub(super) fn borrows_mutably(pattern: &Pat) -> bool {
    any_part(pattern, |part| matches!(part, Pat::Ident(it) if it.by_ref.is_some() && it.mutability.is_some()))
}

/// Whether a pattern, or any inside it, passes the test.
pub(super) fn any_part(pattern: &Pat, test: fn(&Pat) -> bool) -> bool {
    struct Search(fn(&Pat) -> bool, bool);
    impl VisitMut for Search {
        fn visit_pat_mut(&mut self, part: &mut Pat) {
            self.1 |= self.0(part);
            syn::visit_mut::visit_pat_mut(self, part);
        }
    }
    let mut search = Search(test, false);
    search.visit_pat_mut(&mut pattern.clone());
    search.1
}
