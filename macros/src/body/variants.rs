//! Asks rustc which variant a name without its enum stands for. `falx::__private::variants` says how.

use falx_syntax::Name;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Ident, Pat, Path, parse_quote_spanned};

use super::Translator;
use super::patterns::any_part;
use crate::names::{names_type, without_arguments};

/// What a shadow must ask about one name.
pub(super) struct Question {
    /// A call, to be made on the `Named` of the name's type.
    pub asked: TokenStream,
    /// What a pattern binds the name's part to, until [`Translator::settle`].
    pub label: Ident,
}

impl Translator {
    /// The name that a path ends in, with a question if `use … as` may have given it.
    pub(super) fn name_of(&mut self, path: &Path, is_tuple: bool, may_ask: bool) -> (Name, Option<Question>) {
        let spelling = path.segments.last().expect("a path has a name").ident.unraw().to_string();
        let has_enum = path.segments.iter().rev().nth(1).is_some_and(|owner| names_type(&owner.ident));
        if !may_ask || has_enum || spelling == "Self" || self.setting.is_library {
            return (Name { spelling, variant: None }, None);
        }
        let ((probe, slot), path) = (self.probes.slot(), without_arguments(path));
        let fields = if is_tuple { quote!((..)) } else { quote!({ .. }) };
        let asked = quote!(variant(&#slot, |__falx_it| match __falx_it { #path #fields => true, _ => false }));
        (Name { spelling, variant: Some(probe) }, Some(Question { asked, label: format_ident!("{slot}_part") }))
    }

    /// Takes the labels off a pattern, and keeps an arm that asks each question about its part.
    pub(super) fn settle(&mut self, pattern: &mut Pat, questions: &[Question]) {
        let untyped = match pattern {
            Pat::Type(typed) => &mut *typed.pat,
            untyped => untyped,
        };
        for Question { asked, label } in questions {
            let mut labelled = untyped.clone();
            Isolate(Some(label)).visit_pat_mut(&mut labelled);
            Unbind(label).visit_pat_mut(&mut labelled);
            self.asking_arms.extend(quote!(#labelled => __falx_gate.matched(#label).#asked,));
        }
        Isolate(None).visit_pat_mut(untyped);
    }

    /// The arms for the patterns that were translated since the last call.
    pub(super) fn take_arms(&mut self) -> TokenStream {
        std::mem::take(&mut self.asking_arms)
    }
}

/// Runs a value past some arms from [`Translator::take_arms`], on its way to their patterns.
pub(super) fn inspected(value: TokenStream, arms: &TokenStream) -> TokenStream {
    if arms.is_empty() {
        return value;
    }
    quote!((*{ let __falx_place = __falx_gate.place(&(#value)); match *__falx_place { #arms _ => {} } __falx_place }))
}

/// Whether a pattern that cannot fail may have a question.
pub(super) fn has_alternatives(pattern: &Pat) -> bool {
    any_part(pattern, |part| matches!(part, Pat::Or(_)))
}

/// Removes every binding but this one, since rustc limits those that nest.
struct Unbind<'a>(&'a Ident);

impl VisitMut for Unbind<'_> {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        visit_mut::visit_pat_mut(self, pattern);
        if let Pat::Ident(binding) = pattern
            && binding.ident != *self.0
        {
            *pattern = binding
                .subpat
                .take()
                .map_or_else(|| parse_quote_spanned!(binding.ident.span()=> _), |(_, inner)| *inner);
        }
    }
}

/// Removes every label but this one, and the alternatives around it, which could not bind it.
struct Isolate<'a>(Option<&'a Ident>);

impl VisitMut for Isolate<'_> {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        let kept = match &*pattern {
            Pat::Ident(syn::PatIdent { ident, subpat: Some((_, inner)), .. })
                if ident.to_string().starts_with("__falx_slot") && Some(ident) != self.0 =>
            {
                Some((**inner).clone())
            }
            Pat::Or(or) if let Some(label) = self.0.map(Ident::to_string) => {
                or.cases.iter().find(|case| crate::names::mentions(quote!(#case), &label)).cloned()
            }
            _ => None,
        };
        match kept {
            Some(kept) => {
                *pattern = kept;
                self.visit_pat_mut(pattern);
            }
            None => visit_mut::visit_pat_mut(self, pattern),
        }
    }
}
