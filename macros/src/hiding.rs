//! Refuses an unmarked inherent method that hides a marked trait's.
//!
//! The host would call the inherent one. It has no twin, so the shadow would find the trait's and a device would run
//! different code. Each check shows rustc whether the method is hidden and whether its twin is, and they must agree.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::{ItemImpl, Path, Signature, Type};

use crate::names::{bare, inherent_trait, near, primitive_of, twin_of};

/// Statements for the body of the twin of `method`, in an impl of `trait_path` whose twins belong to `twin_trait`.
pub fn check(block: &ItemImpl, trait_path: &Path, twin_trait: &Path, method: &Signature) -> TokenStream {
    let (name, twin, ty) = (&method.ident, twin_of(&method.ident), &block.self_ty);
    let span = near(name.span());
    let is_named =
        matches!(bare(ty), Type::Path(path) if !block.generics.type_params().any(|it| path.path.is_ident(&it.ident)));
    let is_library_method = primitive_of(ty).is_some_and(|primitive| inherent_trait(primitive, name).is_some());
    if !is_named || is_library_method {
        return TokenStream::new();
    }
    if block.generics.params.is_empty() {
        // In a module with no other trait in scope, a name is either inherent or one of these constants.
        return quote_spanned! {span=>
            {
                #[no_implicit_prelude]
                mod scope {
                    use ::falx::__private::hiding::{Absent, Holds, Pair, Unlike, agree};
                    pub(super) struct Holder;
                    type Subject = <Holder as Holds>::Type;
                    trait Fallback { const #name: Absent = Absent; const #twin: Absent = Absent; }
                    impl<T: ?::core::marker::Sized> Fallback for T {}
                    fn check() { agree(Pair(Subject::#name, Absent).compare(), Pair(Subject::#twin, Absent).compare()) }
                }
                impl ::falx::__private::hiding::Holds for scope::Holder { type Type = #ty; }
            }
        };
    }
    // Generic items cannot be named from another module, nor can these be named without their arguments.
    let has_arguments = trait_path.segments.last().is_some_and(|it| !it.arguments.is_none());
    let takes_opaque_type = method.inputs.to_token_stream().to_string().contains("impl ");
    if has_arguments
        || takes_opaque_type
        || !std::ptr::eq(trait_path, twin_trait)
        || method.generics.lifetimes().count() < method.generics.params.len()
    {
        return TokenStream::new();
    }
    quote_spanned! {span=>
        {
            use ::falx::__private::hiding::{Pair, Unlike, agree};
            agree(Pair(Self::#name, <Self as #trait_path>::#name).compare(), Pair(Self::#twin, <Self as #twin_trait>::#twin).compare());
        }
    }
}
