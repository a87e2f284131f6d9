//! The host's side of a list of kernel parameters.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, Ident, PathArguments, Type, parse_quote};

use crate::names::{bare, near};

/// The pieces of a function that takes buffers and values, and binds them as arguments. It borrows the buffers for
/// `'falx_buffers`.
#[derive(Default)]
pub struct Binder {
    /// Its parameters.
    pub inputs: Vec<TokenStream>,
    /// What it needs of their types.
    pub bounds: Vec<TokenStream>,
    arguments: Vec<TokenStream>,
    argument_types: Vec<TokenStream>,
}

impl Binder {
    pub fn push(&mut self, name: &Ident, ty: &Type) {
        let (span, ty, private) = (near(ty.span()), with_static_lifetimes(ty), quote!(::falx::__private));
        let (input, bound, argument, argument_type) = match bare(&ty) {
            Type::Reference(reference) if let Type::Slice(slice) = bare(&reference.elem) => {
                let (element, mutability) = (&slice.elem, reference.mutability);
                let access = if mutability.is_some() { quote!(#private::Write) } else { quote!(#private::Read) };
                let plain = mutability.map(|_| quote_spanned!(span=> + ::falx::Plain));
                (
                    quote!(&'falx_buffers #mutability impl ::falx::Storage<Element = #element>),
                    quote_spanned!(span=> #element: ::falx::DeviceType #plain),
                    quote!(#access::new(#name)),
                    quote!(#access<'falx_buffers>),
                )
            }
            Type::Path(path) if borrows(path) => (
                quote!(::falx::Bound<#ty, impl #private::Arguments>),
                quote_spanned!(span=> #ty: #private::Parameter),
                quote!(#private::unwrap_bound(#name)),
                quote!(impl #private::Arguments),
            ),
            _ => (
                quote!(#ty),
                quote_spanned!(span=> #ty: ::falx::DeviceType + ::core::marker::Copy),
                quote!(#private::ByValue::new(#name)),
                quote!(#private::ByValue<#ty>),
            ),
        };
        self.inputs.push(quote!(#name: #input));
        self.bounds.push(bound);
        self.arguments.push(argument);
        self.argument_types.push(argument_type);
    }

    /// The expression that binds them.
    pub fn arguments(&self) -> TokenStream {
        nested(&self.arguments)
    }

    pub fn arguments_type(&self) -> TokenStream {
        nested(&self.argument_types)
    }
}

/// A type as a `where` clause may spell it. The lifetimes of a struct of slices mean nothing on the host.
pub fn with_static_lifetimes(ty: &Type) -> Type {
    struct MakeStatic;
    impl VisitMut for MakeStatic {
        fn visit_generic_argument_mut(&mut self, argument: &mut syn::GenericArgument) {
            match argument {
                syn::GenericArgument::Lifetime(lifetime) => *lifetime = parse_quote!('static),
                _ => visit_mut::visit_generic_argument_mut(self, argument),
            }
        }
    }
    let mut ty = ty.clone();
    MakeStatic.visit_type_mut(&mut ty);
    ty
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
