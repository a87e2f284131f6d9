//! The host's side of a list of kernel parameters.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericArgument, Ident, PathArguments, Type};

use crate::names::{bare, near};

/// The pieces of a function that takes buffers and values, and binds them as arguments.
#[derive(Default)]
pub struct Binder {
    /// Its parameters.
    pub inputs: Vec<TokenStream>,
    /// What it needs of their types.
    pub bounds: Vec<TokenStream>,
    arguments: Vec<TokenStream>,
}

impl Binder {
    pub fn push(&mut self, name: &Ident, ty: &Type) {
        let span = near(ty.span());
        let (input, bound, argument) = match bare(ty) {
            Type::Reference(reference) if let Type::Slice(slice) = bare(&reference.elem) => {
                let (element, mutability) = (&slice.elem, reference.mutability);
                let storage = quote!(&#mutability impl ::falx::Storage<Element = #element>);
                match mutability {
                    None => (storage, quote_spanned!(span=> #element: ::falx::DeviceType), quote!(Read::new(#name))),
                    Some(_) => (
                        storage,
                        quote_spanned!(span=> #element: ::falx::DeviceType + ::falx::Plain),
                        quote!(Write::new(#name)),
                    ),
                }
            }
            Type::Path(path) if borrows(path) => {
                let group = quote!(::falx::Bound<#ty, impl ::falx::__private::Arguments>);
                (group, quote_spanned!(span=> #ty: ::falx::__private::Parameter), quote!(unwrap_bound(#name)))
            }
            _ => (
                quote!(#ty),
                quote_spanned!(span=> #ty: ::falx::DeviceType + ::core::marker::Copy),
                quote!(ByValue::new(#name)),
            ),
        };
        self.inputs.push(quote!(#name: #input));
        self.bounds.push(bound);
        self.arguments.push(quote!(::falx::__private::#argument));
    }

    /// The expression that binds them.
    pub fn arguments(&self) -> TokenStream {
        nested(&self.arguments)
    }
}

/// Whether a type is a struct of slices, which is known by its lifetime.
fn borrows(ty: &syn::TypePath) -> bool {
    matches!(ty.path.segments.last().map(|it| &it.arguments), Some(PathArguments::AngleBracketed(arguments))
        if arguments.args.iter().any(|it| matches!(it, GenericArgument::Lifetime(_))))
}

/// A list of types, values or patterns as a balanced tree of pairs, which keeps trait resolution shallow.
pub fn nested(elements: &[TokenStream]) -> TokenStream {
    match elements {
        [] => quote!(()),
        [only] => only.clone(),
        _ => {
            let (left, right) = elements.split_at(elements.len() / 2);
            let (left, right) = (nested(left), nested(right));
            quote!((#left, #right))
        }
    }
}
