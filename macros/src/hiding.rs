//! Refuses an unmarked inherent method that hides a marked trait's, and an unmarked function that hides a marked one.
//!
//! The host would call the inherent one. It has no twin, so the shadow would find the trait's and a device would run
//! different code. Each check shows rustc whether the method is hidden and whether its twin is, and they must agree.
//!
//! An impl does not list the methods that it inherits. So a marked trait comes with a macro of its own name, which every
//! `use` of the trait carries along, and which hands all of its methods to [`expand`].

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering};

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{
    Attribute, DeriveInput, GenericParam, ImplItemFn, ItemFn, ItemImpl, ItemTrait, Path, Signature, Type, Visibility,
    parse_quote,
};

use crate::binder::with_static_lifetimes;
use crate::device::conditions;
use crate::mirror::{is_unconditional, mirror_of, provided_methods};
use crate::names::{
    bare, generated, inherent_trait, is_constructing, is_sequence_method, mentions, near, primitive_of, twin_of,
    without_arguments,
};
use crate::twin::{arguments, quiet, turbofish};

/// The companion's function that shows a slot the host's callee. Its bounds give that the twin's generic arguments,
/// by way of `G`: the callee again, or a closure that calls it.
pub fn confirm(function: &ItemFn) -> TokenStream {
    let ItemFn { attrs, sig, .. } = function;
    let arguments: Vec<_> = (0..sig.inputs.len()).map(|index| format_ident!("A{index}")).collect();
    let is_plain = sig.abi.is_none() && !attrs.iter().any(|it| it.path().is_ident("target_feature"));
    // Each of the two has its own type behind `impl Trait`.
    let is_opaque = mentions(sig.output.to_token_stream(), "impl");
    let (other, result) = if is_opaque { (Some(quote!(Other)), quote!(Other)) } else { (None, quote!(R)) };
    let parameters = is_plain.then(|| quote!(R, #(#arguments,)* #other));
    let bounds = is_plain.then(|| {
        quote! {
            where
                G: ::core::ops::FnOnce(#(#arguments),*) -> #result,
                T: ::core::ops::FnOnce(#(#arguments),*) -> ::falx::__private::Twin<R, D>,
        }
    });
    quote! {
        #[doc(hidden)] #[inline]
        pub fn __falx_confirm<F, G, T, D, #parameters>(
            _: &::falx::__private::Slot<::falx::__private::ConfirmedCall<F, Self, D>>, _: F, _: G, twin: T,
        ) -> T #bounds {
            twin
        }
    }
}

/// A method in the list that [`expand`] reads. Only its name and whether it is generic matter.
pub fn entry(attributes: &[Attribute], signature: &Signature) -> TokenStream {
    let conditions = conditions(attributes);
    let (name, generics) = (&signature.ident, is_generic(signature).then(|| quote!(<T>)));
    quote!(#(#conditions)* fn #name #generics() {})
}

fn is_generic(signature: &Signature) -> bool {
    signature.generics.lifetimes().count() < signature.generics.params.len()
        || mentions(signature.inputs.to_token_stream(), "impl")
}

/// The macro that stands beside a trait.
pub fn companion(definition: &ItemTrait, methods: &[TokenStream]) -> TokenStream {
    // Exported macros share the crate's root, so the name must differ for each trait.
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let mut hasher = std::hash::DefaultHasher::new();
    (Span::call_site().unwrap().file(), COUNT.fetch_add(1, Ordering::Relaxed)).hash(&mut hasher);
    let (unique, name, visibility) =
        (format_ident!("__falx_methods_{:x}", hasher.finish()), &definition.ident, &definition.vis);
    let (export, quiet) = (matches!(visibility, Visibility::Public(_)).then(|| quote!(#[macro_export])), quiet());
    quote! {
        #[doc(hidden)] #quiet #[allow(non_local_definitions)] #export
        macro_rules! #unique { ($($head:tt)*) => { ::falx::__private::check_hiding! { $($head)* #(#methods)* } }; }
        #[doc(hidden)] #quiet #visibility use #unique as #name;
    }
}

/// Checks an impl of a trait. `own_methods` are those that it defines.
pub fn check(block: &ItemImpl, trait_path: &Path, own_methods: &[TokenStream]) -> TokenStream {
    let head = ItemImpl { attrs: Vec::new(), items: Vec::new(), ..block.clone() };
    if let Some(mirrored) = trait_path.segments.last().filter(|it| mirror_of(it).is_some()) {
        let provided = provided_methods(&mirrored.ident).map(generated);
        let provided = provided.map(|name| {
            let generics = (mirrored.ident != "Ord" && !is_unconditional(&name)).then(|| quote!(<T>));
            quote!(fn #name #generics() {})
        });
        return quote!(::falx::__private::check_hiding! { #head #(#own_methods)* #(#provided)* });
    }
    let companion = without_arguments(trait_path);
    quote!(#companion! { #head })
}

/// Checks the methods that have twins on a `DeviceType` with no mark at all.
pub fn check_unmarked(input: &DeriveInput) -> TokenStream {
    let (name, (parameters, arguments, where_clause)) = (&input.ident, input.generics.split_for_impl());
    let (ty, written) = (quote!(#name #arguments), where_clause.iter().flat_map(|clause| &clause.predicates));
    let written: Vec<_> = written.collect();
    let traits: [(Path, _); 2] =
        [(parse_quote!(::core::clone::Clone), "clone"), (parse_quote!(::core::convert::Into<#ty>), "into")];
    let checks = traits.map(|(path, method)| {
        let (method, mirror) = (generated(method), twin_trait(&path));
        let block = parse_quote!(impl #parameters #path for #ty where #(#written,)* for<'falx> #ty: #path + #mirror {});
        checks(&block, vec![parse_quote!(fn #method() {})])
    });
    checks.into_iter().collect()
}

/// Takes an empty impl and then a list of methods.
pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let parser = |input: ParseStream<'_>| {
        let (block, mut methods) = (input.parse::<ItemImpl>()?, Vec::new());
        while !input.is_empty() {
            methods.push(input.parse::<ImplItemFn>()?);
        }
        Ok((block, methods))
    };
    let (block, methods) = parser.parse2(input)?;
    Ok(checks(&block, methods))
}

fn checks(block: &ItemImpl, mut methods: Vec<ImplItemFn>) -> TokenStream {
    let Some((trait_path, _)) = &block.trait_ else { return TokenStream::new() };
    // A method that takes `&self` competes with one of a reference that takes `self`.
    let mut owner = bare(&block.self_ty);
    while let Type::Reference(reference) = owner {
        owner = bare(&reference.elem);
    }
    let span = near(match owner {
        Type::Path(ty) if let Some(last) = ty.path.segments.last() => last.ident.span(),
        _ => owner.span(),
    });
    // The library has the twins of these, and the shadow prefers them.
    let is_sequence = matches!(owner, Type::Array(_) | Type::Slice(_));
    methods.retain(|ImplItemFn { sig, .. }| match primitive_of(owner) {
        Some(primitive) => inherent_trait(primitive, &sig.ident).is_none(),
        None => !(is_sequence && is_sequence_method(&sig.ident)),
    });
    let checks = match owner {
        // Bytes have all the methods that other elements have.
        Type::Array(_) => by_scope(span, &parse_quote!([u8; 1]), &methods),
        Type::Slice(_) => by_scope(span, &parse_quote!([u8]), &methods),
        Type::Path(_) if !has_parameters(owner, block) => by_scope(span, owner, &methods),
        _ if is_generic_type(block) => {
            // A call of these is checked where it stands.
            methods.retain(|ImplItemFn { sig, .. }| sig.ident == "clone" || !is_constructing(&sig.ident));
            by_type(span, block, trait_path, &methods)
        }
        _ => return TokenStream::new(),
    };
    let quiet = quiet();
    quote!(#quiet const _: () = { #checks };)
}

fn has_parameters(ty: &Type, block: &ItemImpl) -> bool {
    let mut names =
        block.generics.type_params().map(|it| &it.ident).chain(block.generics.const_params().map(|it| &it.ident));
    names.any(|name| mentions(ty.to_token_stream(), &name.to_string()))
}

/// Whether an impl is for a struct or an enum with some of the impl's parameters in it.
fn is_generic_type(block: &ItemImpl) -> bool {
    matches!(bare(&block.self_ty), Type::Path(ty) if !block.generics.type_params().any(|it| ty.path.is_ident(&it.ident)))
        && has_parameters(&block.self_ty, block)
}

/// In a module with no other trait in scope, a name is either inherent or a fallback constant.
fn by_scope(span: Span, ty: &Type, methods: &[ImplItemFn]) -> TokenStream {
    let ty = with_static_lifetimes(ty);
    let checks = methods.iter().map(|ImplItemFn { attrs, sig, .. }| {
        let (name, twin) = (&sig.ident, twin_of(&sig.ident));
        quote_spanned! {span=>
            #(#attrs)*
            const _: fn() = || {
                struct #name {}
                trait Fallback { const #name: Absent = Absent; const #twin: Absent = Absent; }
                impl<T: ?::core::marker::Sized> Fallback for T {}
                agree::<#name, _>((Pair(Subject::#name, Absent).compare(), Pair(Subject::#twin, Absent).compare()));
            };
        }
    });
    quote_spanned! {span=>
        #[no_implicit_prelude]
        mod __falx_scope {
            use ::falx::__private::hiding::{Absent, Holds, Pair, Unlike, agree};
            pub(super) struct Holder;
            type Subject = <Holder as Holds>::Type;
            #(#checks)*
        }
        impl ::falx::__private::hiding::Holds for __falx_scope::Holder { type Type = #ty; }
    }
}

/// A generic impl cannot be named from another module. Its methods are compared with the trait's where they can be
/// named without arguments. [`check_generic_method`] does the others that it defines.
fn by_type(span: Span, block: &ItemImpl, trait_path: &Path, methods: &[ImplItemFn]) -> TokenStream {
    let (ty, (parameters, arguments, where_clause)) = (&block.self_ty, block.generics.split_for_impl());
    let (twin_trait, any_instance) = (twin_trait(trait_path), any_instance(block));
    let checks = methods.iter().filter(|method| method.sig.generics.params.is_empty()).map(|ImplItemFn { attrs, sig, .. }| {
        let (name, twin) = (&sig.ident, twin_of(&sig.ident));
        quote_spanned! {span=>
            #(#attrs)*
            {
                struct #name {}
                let found = Self::#name;
                let is_hidden = __FalxPair(found, <Self as #trait_path>::#name).compare();
                __falx_agree::<#name, _>((is_hidden, __FalxPair(Self::#twin, <Self as #twin_trait>::#twin).compare()));
                __falx_alone::<#name, _>(__FalxPair(<#any_instance>::#name, found).compare());
            }
        }
    });
    let imports = imports(span, trait_path);
    let unbounded = block.generics.params.iter().map(|parameter| match parameter {
        GenericParam::Lifetime(parameter) => parameter.lifetime.to_token_stream(),
        GenericParam::Type(syn::TypeParam { ident, .. }) => quote!(#ident: ?::core::marker::Sized),
        GenericParam::Const(parameter) => parameter.to_token_stream(),
    });
    quote_spanned! {span=>
        trait __FalxCheck<#(#unbounded),*> { fn check(); }
        impl #parameters __FalxCheck #arguments for #ty #where_clause {
            fn check() { #imports #(#checks)* }
        }
    }
}

/// A statement for the copy of a generic method in a generic impl. Only there can its arguments be named.
pub fn check_generic_method(block: &ItemImpl, signature: &Signature) -> Option<TokenStream> {
    let (trait_path, _) = block.trait_.as_ref()?;
    if !is_generic(signature) || !is_generic_type(block) || is_constructing(&signature.ident) {
        return None;
    }
    let (name, generics, any_instance) = (&signature.ident, turbofish(&signature.generics), any_instance(block));
    let span = near(name.span());
    let (imports, arguments) = (imports(span, trait_path), arguments(signature));
    Some(quote_spanned! {span=>
        {
            #imports
            struct #name {}
            let __falx_own = <Self as #trait_path>::#name #generics;
            unsafe { __falx_own(#(#arguments),*) };
            __falx_alone::<#name, _>(__FalxPair(<#any_instance>::#name, __falx_own).compare());
        }
    })
}

fn imports(span: Span, trait_path: &Path) -> TokenStream {
    let (twin_trait, trait_path) = (without_arguments(&twin_trait(trait_path)), without_arguments(trait_path));
    quote_spanned! {span=>
        use #trait_path as _;
        use #twin_trait as _;
        use ::falx::__private::hiding::{Pair as __FalxPair, Unlike as _, agree as __falx_agree, alone as __falx_alone};
    }
}

/// The trait that has the twins of this one's methods.
fn twin_trait(trait_path: &Path) -> Path {
    trait_path.segments.last().and_then(mirror_of).unwrap_or_else(|| trait_path.clone())
}

/// An impl's type with `_` for its parameters. A path through it finds an inherent method whatever that one's bounds.
fn any_instance(block: &ItemImpl) -> Type {
    struct Blank<'a>(&'a syn::Generics);
    impl VisitMut for Blank<'_> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            let mut names = self.0.type_params().map(|it| &it.ident).chain(self.0.const_params().map(|it| &it.ident));
            match bare(ty) {
                Type::Path(path) if names.any(|name| path.path.is_ident(name)) => *ty = parse_quote!(_),
                // An associated type needs its owner.
                Type::Path(syn::TypePath { qself: Some(_), .. }) => {}
                _ => syn::visit_mut::visit_type_mut(self, ty),
            }
        }
    }
    let mut ty = (*block.self_ty).clone();
    Blank(&block.generics).visit_type_mut(&mut ty);
    ty
}
