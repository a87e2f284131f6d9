//! Refuses a method call for which the host would find another trait's method first. `falx::__private::lookup` says how.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

use super::Translator;
use crate::names::{near, spelling};

/// Enough for a receiver behind four references, or an array behind three.
const MOST_TRIED: usize = 10;

impl Translator {
    /// Wraps the call of a method's twin in the check. `written` is a slot for the type of the receiver.
    pub(super) fn check_lookup(&mut self, method: &Ident, written: &Ident, call: &TokenStream) -> TokenStream {
        let span = near(method.span());
        // The name may be a keyword in the macro's edition.
        let method = Ident::new_raw(&spelling(method), span);
        let tried: Vec<_> = (0..MOST_TRIED).map(|index| format_ident!("__falx_tried{index}", span = span)).collect();
        let end = quote_spanned!(span=> (__falx_internal::AtMostFourReferences, _));
        let list = tried.iter().rfold(end, |rest, name| quote!((#name, #rest)));
        let check = quote_spanned! {span=>
            {
                let __falx_twin = #call;
                {
                    use __falx_internal::FalxCheckThatNoOtherMethodComesFirst as _;
                    let #list = __falx_twin.lookup(#written, __falx_internal::AtMostFourReferences).tried();
                    #(#tried.#method();)*
                }
                __falx_twin
            }
        };
        if !self.decoys.contains(&method) {
            self.decoys.push(method);
        }
        check
    }

    /// The module that the checks use. The names in it are all that rustc's messages can say.
    pub(super) fn decoys(&self) -> Option<TokenStream> {
        let names = &self.decoys;
        (!names.is_empty()).then(|| {
            quote! {
                mod __falx_internal {
                    pub trait FalxCheckThatNoOtherMethodComesFirst: ::core::marker::Sized { #(fn #names(self) {})* }
                    impl<T> FalxCheckThatNoOtherMethodComesFirst for T {}
                    pub struct AtMostFourReferences;
                    impl AtMostFourReferences { #(#[inline] pub fn #names(self) {})* }
                }
            }
        })
    }
}
