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
        let storage = |mutability: TokenStream, element: TokenStream| {
            let storage = if mutability.is_empty() { quote!(Storage) } else { quote!(StorageMut) };
            quote!(&'falx_buffers #mutability impl ::falx::#storage<Element = #element>)
        };
        let (input, bound, argument, argument_type) = match bare(&ty) {
            Type::Reference(reference) if let Type::Slice(slice) = bare(&reference.elem) => {
                let element = &slice.elem;
                let (mutability, value, bound) = match reference.mutability {
                    _ if is_atomic(element) => {
                        (quote!(mut), quote_spanned!(span=> <#element as ::falx::atomic::Atomic>::Value), None)
                    }
                    Some(_) => (
                        quote!(mut),
                        quote!(#element),
                        Some(quote_spanned!(span=> #element: ::falx::DeviceType + ::falx::Plain)),
                    ),
                    None => (quote!(), quote!(#element), Some(quote_spanned!(span=> #element: ::falx::DeviceType))),
                };
                let access = if mutability.is_empty() { quote!(#private::Read) } else { quote!(#private::Write) };
                (storage(mutability, value), bound, quote!(#access::new(#name)), quote!(#access<'falx_buffers>))
            }
            Type::Reference(reference) => {
                let reduction = &reference.elem;
                let reduction = quote_spanned!(span=> <#reduction as ::falx::__private::Reduction>);
                let input = storage(quote!(mut), quote!(#reduction::Value));
                (input, None, quote!(#reduction::bind(#name)), quote!(#private::Reduce<'falx_buffers>))
            }
            Type::Path(path) if borrows(path) => (
                quote!(::falx::Bound<#ty, impl #private::Arguments>),
                Some(quote_spanned!(span=> #ty: #private::Parameter)),
                quote!(#private::unwrap_bound(#name)),
                quote!(impl #private::Arguments),
            ),
            _ => (
                quote!(#ty),
                Some(quote_spanned!(span=> #ty: ::falx::DeviceType + ::core::marker::Copy)),
                quote!(#private::ByValue::new(#name)),
                quote!(#private::ByValue<#ty>),
            ),
        };
        self.inputs.push(quote!(#name: #input));
        self.bounds.extend(bound);
        self.arguments.push(argument);
        self.argument_types.push(argument_type);
    }

    /// Takes a length for local memory of this element.
    pub fn push_local(&mut self, name: &Ident, element: &Type) {
        self.inputs.push(quote!(#name: usize));
        self.bounds.push(quote_spanned!(near(element.span())=> #element: ::falx::__private::LocalType));
        self.arguments.push(quote!(::falx::__private::LocalLength::new::<#element>(#name)));
        self.argument_types.push(quote!(::falx::__private::LocalLength));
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
    // Falx's views are known without their lifetime.
    if ["View", "ViewMut"].contains(&type_name(&ty).as_str())
        && let Type::Path(path) = &mut ty
        && let Some(PathArguments::AngleBracketed(arguments)) =
            path.path.segments.last_mut().map(|it| &mut it.arguments)
        && let [GenericArgument::Type(_), _] = arguments.args.iter().collect::<Vec<_>>()[..]
    {
        arguments.args.insert(0, parse_quote!('static));
    }
    MakeStatic.visit_type_mut(&mut ty);
    ty
}

/// The last name in a type's path.
pub fn type_name(ty: &Type) -> String {
    let Type::Path(path) = bare(ty) else { return String::new() };
    path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}

fn is_atomic(ty: &Type) -> bool {
    type_name(ty)
        .strip_prefix("Atomic")
        .is_some_and(|rest| falx_syntax::Primitive::named(&rest.to_lowercase()).is_some())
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
