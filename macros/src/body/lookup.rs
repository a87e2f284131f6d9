//! Refuses a method call for which the host would find another trait's method first. `falx::__private::lookup` says how.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;

use super::Translator;
use crate::names::{generated, near};

/// rustc shows this name when it lists the candidates.
const DECOYS: &str = "the_other_candidate_hides_the_method_that_a_device_would_call";

impl Translator {
    /// Wraps the call of a method's twin in the check. `written` is a slot for the type of the receiver.
    pub(super) fn check_lookup(&mut self, method: &Ident, written: &Ident, call: &TokenStream) -> TokenStream {
        let (span, decoys) = (near(method.span()), generated(DECOYS));
        let mut method = method.clone();
        method.set_span(span);
        let check = quote_spanned! {span=>
            {
                let __falx_twin = #call;
                {
                    use #decoys::FalxInternal as _;
                    let __falx_tried = __falx_twin.lookup(#written, #decoys::Free).tried();
                    __falx_tried.0.0.#method(); __falx_tried.0.1.#method(); __falx_tried.0.2.#method();
                    __falx_tried.1.0.#method(); __falx_tried.1.1.#method(); __falx_tried.1.2.#method();
                    __falx_tried.2.0.#method(); __falx_tried.2.1.#method(); __falx_tried.2.2.#method();
                }
                __falx_twin
            }
        };
        if !self.decoys.iter().any(|known| known.unraw() == method.unraw()) {
            self.decoys.push(method);
        }
        check
    }

    /// The module that the checks name.
    pub(super) fn decoys(&self) -> Option<TokenStream> {
        let (names, decoys) = (&self.decoys, generated(DECOYS));
        (!names.is_empty()).then(|| {
            quote! {
                mod #decoys {
                    pub trait FalxInternal: ::core::marker::Sized { #(fn #names(self) {})* }
                    impl<T> FalxInternal for T {}
                    pub struct Free;
                    impl Free { #(#[inline] pub fn #names(self) {})* }
                }
            }
        })
    }
}
