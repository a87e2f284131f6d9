//! `#[derive(DeviceType)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Data, DataEnum, DeriveInput, Error, Field, Fields, GenericParam, Ident, Token, Type, parenthesized};

use crate::binder::Binder;
use crate::names::{bare, near};
use crate::twin::{check_types, quiet};

pub fn device_type(item: TokenStream) -> syn::Result<TokenStream> {
    let mut input: DeriveInput = syn::parse2(item)?;
    check_types(|check| check.visit_data_mut(&mut input.data))?;
    let impls = match &input.data {
        Data::Struct(data) => derive_struct(&input, &data.fields)?,
        Data::Enum(data) if !data.variants.is_empty() => derive_enum(&input, data),
        Data::Enum(_) => return Err(Error::new_spanned(&input.ident, "a device type needs at least one variant")),
        Data::Union(data) => {
            return Err(Error::new_spanned(data.union_token, "a device cannot use a union; use an enum"));
        }
    };
    let name = &input.ident;
    let (parameters, arguments, where_clause) = input.generics.split_for_impl();
    let (quiet, span) = (quiet(), near(name.span()));
    // Probes see neither, so a device would silently skip them.
    let no_hidden_code = quote_spanned! {span=>
        fn check #parameters(value: &#name #arguments) #where_clause {
            use ::falx::__private::hiding::{Inspect, Lacks as _, allowed};
            allowed(Inspect(value).has_deref());
            allowed(Inspect(value).has_drop());
        }
    };
    let written = where_clause.iter().flat_map(|clause| &clause.predicates);
    let constant_by_reference = quote! {
        impl #parameters __falx::Constant for &#name #arguments
        where #(#written,)* for<'falx> #name #arguments: __falx::DeviceType
        {
            #[inline]
            fn value(&self) -> __falx::ConstantValue { __falx::ConstantValue::reference(*self) }
        }
    };
    let no_hidden_methods = crate::hiding::check_unmarked(&input);
    Ok(quote! {
        #quiet
        const _: () = {
            use ::falx::__private as __falx;
            #impls
            #constant_by_reference
            #no_hidden_code
            #no_hidden_methods
        };
    })
}

/// The start of an impl that holds where each generic field has a bound. Other fields must have it if `is_demanded`.
fn impl_where(input: &DeriveInput, trait_name: &TokenStream, types: &[&Type], is_demanded: bool) -> TokenStream {
    let name = &input.ident;
    let (parameters, arguments, where_clause) = input.generics.split_for_impl();
    let written = where_clause.iter().flat_map(|clause| &clause.predicates);
    let generic = input.generics.type_params().map(|it| &it.ident);
    // A binder keeps a false bound on a concrete type from being an error.
    let binder = (!is_demanded).then(|| quote!(for<'falx>));
    let bounds = types.iter().map(|ty| quote_spanned!(near(ty.span())=> #binder #ty: #trait_name));
    quote!(impl #parameters #trait_name for #name #arguments where #(#written,)* #(#generic: 'static,)* #(#bounds,)*)
}

fn nominal(input: &DeriveInput, ty: &TokenStream, owner: &TokenStream, definition: &TokenStream) -> TokenStream {
    let (parameters, _, where_clause) = input.generics.split_for_impl();
    quote! {
        impl #parameters __falx::Nominal<#owner> for #ty #where_clause {
            const DEFINITION: &'static __falx::Definition = &__falx::Definition::#definition;
        }
    }
}

fn names<'a>(fields: impl IntoIterator<Item = &'a Field>) -> TokenStream {
    let names = fields.into_iter().filter_map(|field| Some(field.ident.as_ref()?.unraw().to_string()));
    quote!(&[#(#names),*])
}

fn own_type(input: &DeriveInput) -> TokenStream {
    let (name, (_, arguments, _)) = (&input.ident, input.generics.split_for_impl());
    quote!(#name #arguments)
}

/// The fields that `#[device_type(fields(…))]` lists for another crate's struct.
fn foreign_fields(field: &Field) -> syn::Result<Option<Vec<Field>>> {
    let mut listed = None;
    for attribute in field.attrs.iter().filter(|it| it.path().is_ident("device_type")) {
        attribute.parse_nested_meta(|meta| {
            if !meta.path.is_ident("fields") {
                return Err(meta.error("write `#[device_type(fields(name: Type, …))]`"));
            }
            let content;
            parenthesized!(content in meta.input);
            let fields = Punctuated::<Field, Token![,]>::parse_terminated_with(&content, Field::parse_named)?;
            listed = Some(fields.into_iter().collect());
            Ok(())
        })?;
    }
    Ok(listed)
}

/// A type that holds a reference, even a `'static` one, can be built on a device but cannot cross to one.
fn is_reference(field: &Field) -> bool {
    matches!(bare(&field.ty), Type::Reference(_))
}

fn derive_struct(input: &DeriveInput, fields: &Fields) -> syn::Result<TokenStream> {
    let (own, field_names) = (own_type(input), names(fields));
    let mut impls = nominal(input, &own, &quote!(()), &quote!(Struct(#field_names)));
    if input.generics.lifetimes().next().is_some() {
        impls.extend(derive_parameter(input, fields));
        return Ok(impls);
    }
    if fields.iter().any(is_reference) {
        return Ok(impls);
    }
    let (mut types, mut layouts, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for field in fields {
        let ty = &field.ty;
        let Some(inner) = foreign_fields(field)? else {
            types.push(ty.clone());
            layouts.push(quote!(<#ty as __falx::DeviceType>::layout()));
            values.push(quote!(<#ty as __falx::DeviceType>::decode(words)));
            continue;
        };
        let (inner_names, members): (_, Vec<_>) = (names(&inner), inner.iter().map(|it| &it.ident).collect());
        let inner_types: Vec<_> = inner.iter().map(|it| &it.ty).collect();
        impls.extend(nominal(input, &ty.to_token_stream(), &own, &quote!(Struct(#inner_names))));
        layouts.push(quote!(__falx::Layout::record::<#ty>(#inner_names, __falx::vec![
            #((::core::mem::offset_of!(#ty, #members), <#inner_types as __falx::DeviceType>::layout())),*
        ])));
        // This also has rustc check that the list is complete, and that each type is the field's own.
        values.push(quote!(__falx::Same::<#ty> { #(#members: <#inner_types as __falx::DeviceType>::decode(words)),* }));
        types.extend(inner_types.into_iter().cloned());
    }
    let types: Vec<_> = types.iter().collect();
    let members: Vec<_> = fields.members().collect();
    let device_type = impl_where(input, &quote!(__falx::DeviceType), &types, true);
    let plain = impl_where(input, &quote!(__falx::Plain), &types, false);
    Ok(quote! {
        #impls
        unsafe #device_type {
            fn layout() -> __falx::Layout {
                __falx::Layout::record::<Self>(#field_names, __falx::vec![#((::core::mem::offset_of!(Self, #members), #layouts)),*])
            }
            fn decode(words: &mut __falx::Words<'_>) -> Self {
                Self { #(#members: #values),* }
            }
        }
        unsafe #plain for<'falx> Self: ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync {}
    })
}

/// Lets a struct of slices and values be a kernel's parameter, bound on the host by `from_buffers`.
fn derive_parameter(input: &DeriveInput, fields: &Fields) -> TokenStream {
    let borrows_other_than_slice =
        |field: &Field| matches!(bare(&field.ty), Type::Reference(it) if !matches!(bare(&it.elem), Type::Slice(_)));
    if fields.iter().any(borrows_other_than_slice) {
        return TokenStream::new();
    }
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let mut binder = Binder::default();
    for (index, field) in fields.iter().enumerate() {
        let name = field.ident.clone().unwrap_or_else(|| format_ident!("field{index}"));
        binder.push(&name, &field.ty);
    }
    let parameter = impl_where(input, &quote!(__falx::Parameter), &types, false);
    let (own, field_names, visibility) = (own_type(input), names(fields), &input.vis);
    let (parameters, _, where_clause) = input.generics.split_for_impl();
    let arguments_type = binder.arguments_type();
    let (inputs, bounds, arguments) = (&binder.inputs, &binder.bounds, binder.arguments());
    quote! {
        #parameter {
            fn shape() -> __falx::ParameterShape {
                __falx::ParameterShape::Record(#field_names, __falx::vec![#(<#types as __falx::Parameter>::shape()),*])
            }
        }
        impl #parameters #own #where_clause {
            /// Binds a buffer to each slice and a value to each other field, as an argument for a kernel.
            #visibility fn from_buffers<'falx_buffers>(#(#inputs),*) -> ::falx::Bound<Self, #arguments_type>
            where #(for<'falx> #bounds),*
            {
                unsafe { __falx::wrap_bound(#arguments) }
            }
        }
    }
}

/// A pattern for a variant, and the names that it gives its fields.
pub fn destructure(path: &TokenStream, fields: &Fields, prefix: &str) -> (TokenStream, Vec<Ident>) {
    let bindings: Vec<_> = (0..fields.len()).map(|index| format_ident!("{prefix}{index}")).collect();
    let members = fields.members();
    (quote!(#path { #(#members: #bindings),* }), bindings)
}

/// Each variant's discriminant, as an `i128` expression.
pub fn discriminants(input: &DeriveInput, data: &DataEnum) -> Vec<TokenStream> {
    let mut representation = quote!(isize);
    for attribute in input.attrs.iter().filter(|it| it.path().is_ident("repr")) {
        let words = attribute.meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default();
        let integer = words.into_iter().find(|word| falx_syntax::Primitive::named(&word.to_string()).is_some());
        representation = integer.map_or(representation, ToTokens::into_token_stream);
    }
    let (mut base, mut step) = (quote!(0), -1i128);
    let each = data.variants.iter().map(|variant| {
        step += 1;
        if let Some((_, value)) = &variant.discriminant {
            (base, step) = (value.to_token_stream(), 0);
        }
        quote!({ let base: #representation = #base; (base as i128).wrapping_add(#step) })
    });
    each.collect()
}

/// Where no bound forbids it, the sample has `u8` for each type parameter, so that those may be anything.
fn derive_sampled(input: &DeriveInput) -> TokenStream {
    let (name, own, generics) = (&input.ident, own_type(input), &input.generics);
    let (parameters, _, where_clause) = generics.split_for_impl();
    let arguments = generics.params.iter().map(|parameter| match parameter {
        GenericParam::Type(parameter) if parameter.bounds.is_empty() && where_clause.is_none() => quote!(u8),
        GenericParam::Type(syn::TypeParam { ident, .. }) | GenericParam::Const(syn::ConstParam { ident, .. }) => {
            quote!(#ident)
        }
        GenericParam::Lifetime(parameter) => parameter.lifetime.to_token_stream(),
    });
    let (sample, written) = (quote!(#name<#(#arguments),*>), where_clause.iter().flat_map(|clause| &clause.predicates));
    quote! {
        impl #parameters __falx::Sampled for #own where #(#written,)* for<'falx> #sample: __falx::DeviceType {
            type Sample = #sample;
        }
    }
}

fn derive_enum(input: &DeriveInput, data: &DataEnum) -> TokenStream {
    let variants = std::iter::zip(&data.variants, discriminants(input, data)).map(|(variant, discriminant)| {
        let (name, field_names) = (variant.ident.unraw().to_string(), names(&variant.fields));
        quote!(__falx::Variant { name: #name, names: #field_names, discriminant: #discriminant })
    });
    let nominal = nominal(input, &own_type(input), &quote!(()), &quote!(Enum(&[#(#variants),*])));
    if input.generics.lifetimes().next().is_some() || data.variants.iter().flat_map(|it| &it.fields).any(is_reference) {
        return nominal;
    }
    let types: Vec<_> = data.variants.iter().flat_map(|variant| &variant.fields).map(|field| &field.ty).collect();
    let device_type = impl_where(input, &quote!(__falx::DeviceType), &types, true);
    let (mut fields, mut tests, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for (index, variant) in data.variants.iter().enumerate() {
        let (name, members) = (&variant.ident, variant.fields.members());
        let (pattern, bindings) = destructure(&quote!(Self::#name), &variant.fields, "field");
        fields.push(quote!(#pattern => __falx::vec![#(__falx::Layout::field(whole, #bindings)),*]));
        tests.push(quote!(Self::#name { .. } => #index));
        values.push(quote!(Self::#name { #(#members: __falx::DeviceType::decode(words)),* }));
    }
    let sampled = derive_sampled(input);
    quote! {
        #nominal
        #sampled
        unsafe #device_type {
            fn layout() -> __falx::Layout {
                __falx::EnumLayout::<Self> {
                    definition: <Self as __falx::Nominal>::DEFINITION,
                    fields: |whole| match whole { #(#fields),* },
                    is_variant: |value, index| index == unsafe { match *value { #(#tests),* } },
                }
                .discover()
            }
            fn decode(words: &mut __falx::Words<'_>) -> Self {
                __falx::Words::variant(words.word(), [#(#values),*])
            }
        }
    }
}
