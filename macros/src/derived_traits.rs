//! `#[device]` on a struct or an enum: twins for the traits that rustc derives for it.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Data, DeriveInput, Error, Fields, Path, Token, parse_quote};

use crate::body::Setting;
use crate::derive::{destructure, discriminants};
use crate::device::mark_impl;

pub fn twins(input: &DeriveInput) -> syn::Result<TokenStream> {
    let mut derived = Vec::new();
    for attribute in input.attrs.iter().filter(|it| it.path().is_ident("derive")) {
        let paths = attribute.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated)?;
        derived.extend(paths.iter().filter_map(|path| Some(path.segments.last()?.ident.to_string())));
    }
    if derived.is_empty() {
        let message = "on a type, `#[device]` goes above the `#[derive(…)]` whose traits a device should have";
        return Err(Error::new(Span::call_site(), message));
    }
    let derives = |name: &str| derived.iter().any(|it| it == name);
    let (forms, ranks): (Vec<(TokenStream, &Fields)>, _) = match &input.data {
        Data::Struct(data) => (vec![(quote!(Self), &data.fields)], Vec::new()),
        Data::Enum(data) => {
            let forms = data.variants.iter().map(|syn::Variant { ident, fields, .. }| (quote!(Self::#ident), fields));
            (forms.collect(), discriminants(input, data))
        }
        Data::Union(_) => return Ok(TokenStream::new()),
    };
    // The arms of a `match (self, other)` in which both are the same variant.
    let alike = |body: &dyn Fn(&[syn::Ident], &[syn::Ident]) -> TokenStream| -> TokenStream {
        let arms = forms.iter().map(|(path, fields)| {
            let ((left, lefts), (right, rights)) =
                (destructure(path, fields, "left"), destructure(path, fields, "right"));
            let body = body(&lefts, &rights);
            quote!((#left, #right) => #body,)
        });
        arms.collect()
    };
    let paths: Vec<_> = forms.iter().map(|(path, _)| path).collect();
    let rank = |value: TokenStream| quote!((match #value { #(#paths { .. } => const #ranks,)* }));
    let ordering = |method: TokenStream, equal: TokenStream| {
        let arms = alike(
            &|lefts, rights| quote!({ #(match #method(#lefts, #rights) { #equal => {} decided => return decided })* #equal }),
        );
        let (left, right) = (rank(quote!(self)), rank(quote!(other)));
        let unlike = (forms.len() > 1).then(|| quote!(_ => #method(&#left, &#right)));
        quote!(match (self, other) { #arms #unlike })
    };

    let mut impls = Vec::new();
    if derives("PartialEq") {
        let arms = alike(&|lefts, rights| quote!(true #(&& *#lefts == *#rights)*));
        impls.push((
            quote!(::core::cmp::PartialEq),
            quote!(fn eq(&self, other: &Self) -> bool { match (self, other) { #arms _ => false } }),
        ));
    }
    if derives("PartialOrd") {
        let body = ordering(
            quote!(::core::cmp::PartialOrd::partial_cmp),
            quote!(::core::option::Option::Some(::core::cmp::Ordering::Equal)),
        );
        impls.push((
            quote!(::core::cmp::PartialOrd),
            quote!(fn partial_cmp(&self, other: &Self) -> ::core::option::Option<::core::cmp::Ordering> { #body }),
        ));
    }
    if derives("Ord") {
        let body = ordering(quote!(::core::cmp::Ord::cmp), quote!(::core::cmp::Ordering::Equal));
        impls.push((quote!(::core::cmp::Ord), quote!(fn cmp(&self, other: &Self) -> ::core::cmp::Ordering { #body })));
    }
    // Every `Copy` type can be cloned already.
    if derives("Clone") && !derives("Copy") {
        let arms = forms.iter().map(|(path, fields)| {
            let ((pattern, bindings), members) = (destructure(path, fields, "field"), fields.members());
            quote!(#pattern => #path { #(#members: ::core::clone::Clone::clone(#bindings)),* })
        });
        impls.push((quote!(::core::clone::Clone), quote!(fn clone(&self) -> Self { match self { #(#arms),* } })));
    }
    let twins = impls.into_iter().map(|(name, method)| {
        let mut generics = input.generics.clone();
        generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!(#name)));
        // An array of `T` has a twin of `clone` only where `T` is `Copy`.
        if name.to_string().ends_with("Clone") {
            let fields = forms.iter().flat_map(|(_, fields)| *fields).map(|field| &field.ty);
            let bounds = fields.map(|ty| -> syn::WherePredicate { parse_quote!(for<'falx> #ty: #name) });
            generics.make_where_clause().predicates.extend(bounds);
        }
        let (ty, (parameters, arguments, where_clause)) = (&input.ident, generics.split_for_impl());
        let block = parse_quote!(impl #parameters #name for #ty #arguments #where_clause { #method });
        mark_impl(block, Setting { is_library: true, is_model: true, is_derived: true, ..Setting::default() })
    });
    Ok(twins.collect())
}
