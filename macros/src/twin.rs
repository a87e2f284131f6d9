//! Writes a function's twin.

use std::borrow::Cow;

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Block, Error, Expr, FnArg, GenericParam, Generics, Ident, ItemTrait, Pat, PathArguments, ReceiverKind, ReturnType,
    Signature, Stmt, Type, TypeParamBound, parse_quote,
};

use crate::body::{Parameter, Setting, Translator};
use crate::mirror::Mirror;
use crate::names::{bare, copy_of, mentions, near};

/// Keeps generated code quiet under any lint settings. The user's own copy of it is linted as usual.
pub fn quiet() -> TokenStream {
    quote! {
        #[allow(warnings, unused, nonstandard_style, single_use_lifetimes, refining_impl_trait, overflowing_literals)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
    }
}

/// How a function's twin is written.
pub struct Twin<'a> {
    pub signature: &'a Signature,
    pub name: Ident,
    /// Its `cfg` attributes and visibility.
    pub prefix: TokenStream,
    pub setting: Setting,
    /// The path to the type or trait that has the function's copy, if it is to have one.
    pub copy_in: Option<TokenStream>,
    /// Whether to keep the twin out of `dyn` types, which could not have it.
    pub needs_sized_self: bool,
    /// The trait, if this is one of its default methods.
    pub default_of: Option<&'a ItemTrait>,
    /// A statement that the twin starts with, which may use its [`arguments`].
    pub check: Option<TokenStream>,
}

impl Twin<'_> {
    /// Writes the twin and the copy. Without a body they are a trait's defaults, which each marked impl replaces.
    pub fn write(&self, body: Option<&Block>) -> TokenStream {
        let body = body.map(|body| with_typed_closure(self.signature, body));
        let body = body.as_deref();
        let translated = body.map(|body| self.translate(body)).transpose();
        let (shadow, error) = match translated {
            Ok(shadow) => (shadow, None),
            Err(error) => (None, Some(error.into_compile_error())),
        };
        let has_copy = self.copy_in.is_some() || self.setting.is_in_trait;
        let copy = has_copy.then(|| self.copy(body.filter(|_| shadow.is_some() && self.copy_in.is_some())));
        let code = match shadow {
            Some(shadow) => {
                let check = &self.check;
                quote!({ loop {} #check #shadow })
            }
            // A default would have to choose the type behind `impl Trait`.
            None if body.is_none() && mentions(self.signature.output.to_token_stream(), "impl") => quote!(;),
            None => quote!({
                loop {}
                ::falx::__private::missing()
            }),
        };
        let inline = body.map(|_| quote!(#[inline]));
        let mut signature = self.plain_signature(self.name.clone());
        for (index, input) in signature.inputs.iter_mut().enumerate() {
            if let FnArg::Typed(input) = input {
                let name = argument(index);
                *input.pat = parse_quote!(#name);
            }
        }
        let result = result_type(self.signature);
        let receiver = signature.receiver().map(|receiver| match &receiver.kind {
            ReceiverKind::Reference(and, lifetime, mutability) => quote!(#and #lifetime #mutability Self),
            ReceiverKind::Typed(_, ty) => ty.to_token_stream(),
            _ => quote!(Self),
        });
        // Errors about recursion point at this.
        let describer = quote_spanned!(near(self.signature.ident.span())=> impl ::falx::__private::Describe);
        signature.output = parse_quote!(-> ::falx::__private::Twin<#result, #describer, #receiver>);
        Mirror.visit_signature_mut(&mut signature);
        let (quiet, prefix) = (quiet(), &self.prefix);
        quote! {
            #[doc(hidden)] #inline #quiet #prefix #signature #code
            #copy
            #error
        }
    }

    fn plain_signature(&self, name: Ident) -> Signature {
        let mut signature = Signature { ident: name, constness: None, abi: None, ..self.signature.clone() };
        if self.needs_sized_self {
            signature.generics.make_where_clause().predicates.push(parse_quote!(Self: ::core::marker::Sized));
        }
        if let Some(FnArg::Receiver(receiver)) = signature.inputs.first_mut()
            && let ReceiverKind::Typed(_, ty) = &receiver.kind
            && self.setting.is_model
        {
            let this = receiver.self_token;
            *receiver = match bare(ty) {
                Type::Reference(syn::TypeReference { lifetime, mutability, .. }) => {
                    parse_quote!(&#lifetime #mutability #this)
                }
                _ => parse_quote!(#this),
            };
        }
        signature
    }

    /// A third copy of the body, whose errors rustc merges with those of the original. Its result is `Send` only if it
    /// has errors, and the twin then turns all its probes off, so that rustc says nothing twice.
    fn copy(&self, body: Option<&Block>) -> TokenStream {
        let mut signature = self.plain_signature(copy_of(&self.signature.ident));
        // rustc only recovers in the way that this needs when the result captures a lifetime.
        signature.inputs.push(parse_quote!(_: &()));
        signature.output = parse_quote!(-> impl ::core::marker::Sized);
        let result = inferred_result_type(self.signature);
        let body = body.map(|body| {
            let statements = &body.stmts;
            quote!(use ::falx::__private::host_operators::*; loop {} let _ = || -> #result { loop {} #(#statements)* };)
        });
        let (quiet, prefix) = (quiet(), &self.prefix);
        quote!(#[doc(hidden)] #[inline] #quiet #prefix #signature { #body ::core::ptr::null::<u8>() })
    }

    /// An impl may replace a trait's own copy, so rustc does not look into it. This one is in a blanket impl.
    fn copy_of_default(&self, definition: &ItemTrait, body: &Block) -> (TokenStream, TokenStream) {
        let (name, (parameters, arguments, where_clause)) = (&definition.ident, definition.generics.split_for_impl());
        let mut generics = definition.generics.clone();
        generics.params.push(parse_quote!(__FalxSelf: #name #arguments + ?::core::marker::Sized));
        let (declaration, copy, blanket) = (self.copy(None), self.copy(Some(body)), generics.split_for_impl().0);
        let items = quote! {
            trait __FalxCopy #parameters: #name #arguments #where_clause { #declaration }
            impl #blanket __FalxCopy #arguments for __FalxSelf #where_clause { #copy }
        };
        (items, quote!(<Self as __FalxCopy #arguments>))
    }

    fn translate(&self, body: &Block) -> syn::Result<TokenStream> {
        check_signature(self.signature)?;
        // The library may name what lowering supplies instead of having a body.
        if let ([syn::Stmt::Expr(syn::Expr::Macro(syn::ExprMacro { mac, .. }), None)], true) =
            (&body.stmts[..], self.setting.is_library)
            && mac.path.is_ident("built_in")
        {
            let callee = &mac.tokens;
            return Ok(
                quote!(::falx::__private::Twin(::falx::__private::never(), || #callee, ::core::marker::PhantomData)),
            );
        }
        let inputs = &self.signature.inputs;
        let parameters: Vec<_> = inputs.iter().enumerate().map(|(index, input)| Parameter::of(input, index)).collect();
        let (items, owner) = self.default_of.map(|definition| self.copy_of_default(definition, body)).unzip();
        let gate = owner.as_ref().or(self.copy_in.as_ref()).map(|owner| {
            let (copy, generics) = (copy_of(&self.signature.ident), turbofish(&self.signature.generics));
            let arguments = arguments(self.signature);
            quote!(#owner::#copy #generics(#(#arguments,)* &()))
        });
        let safety = &self.signature.safety;
        let tokens = quote!(#safety #inputs #body);
        let translator =
            Translator::new(self.setting.clone(), &self.signature.ident, &self.signature.generics, &tokens);
        let shadow = translator.function(&parameters, body, &inferred_result_type(self.signature), gate)?.shadow;
        Ok(quote!(#items #shadow))
    }
}

/// A body whose final closure has the types that `-> impl Fn(…)` gives it, since the twin must infer that result.
fn with_typed_closure<'b>(signature: &Signature, body: &'b Block) -> Cow<'b, Block> {
    let mut body = Cow::Borrowed(body);
    if let ReturnType::Type(_, result) = &signature.output
        && let Type::ImplTrait(opaque) = bare(result)
        && let Some(call) = opaque.bounds.iter().find_map(|bound| match bound {
            TypeParamBound::Trait(bound)
                if let PathArguments::Parenthesized(call) = &bound.path.segments.last()?.arguments =>
            {
                Some(call)
            }
            _ => None,
        })
        && let Some(Stmt::Expr(Expr::Closure(closure), None)) = body.to_mut().stmts.last_mut()
    {
        for (input, syn::NamedArg { ty, .. }) in
            closure.inputs.iter_mut().zip(&call.inputs).filter(|(it, _)| !matches!(it, Pat::Type(_)))
        {
            let (pat, ty) = (Box::new(input.clone()), Box::new(ty.clone()));
            *input = Pat::Type(syn::PatType { attrs: Vec::new(), pat, colon_token: Default::default(), ty });
        }
    }
    body
}

/// The twin's name for a parameter.
pub fn argument(index: usize) -> Ident {
    format_ident!("__falx_argument{index}")
}

/// All that a twin was called with.
pub fn arguments(signature: &Signature) -> Vec<TokenStream> {
    let each = signature.inputs.iter().enumerate().map(|(index, input)| match input {
        FnArg::Receiver(receiver) => receiver.self_token.to_token_stream(),
        FnArg::Typed(_) => argument(index).to_token_stream(),
    });
    each.collect()
}

/// Passes a function's generic parameters on to another.
pub fn turbofish(generics: &Generics) -> TokenStream {
    let names = generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(parameter) => Some(&parameter.ident),
        GenericParam::Const(parameter) => Some(&parameter.ident),
        GenericParam::Lifetime(_) => None,
    });
    quote!(::<#(#names),*>)
}

pub fn check_signature(signature: &Signature) -> syn::Result<()> {
    if let Some(keyword) = signature.asyncness {
        return Err(Error::new_spanned(keyword, "a device cannot run `async` code"));
    }
    check_types(|check| check.visit_signature_mut(&mut signature.clone()))
}

/// Refuses the types that no device has, among those that `visit` shows.
pub fn check_types(visit: impl FnOnce(&mut TypeCheck)) -> syn::Result<()> {
    let mut check = TypeCheck(Ok(()));
    visit(&mut check);
    check.0
}

pub struct TypeCheck(syn::Result<()>);

impl VisitMut for TypeCheck {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        let reason = match ty {
            Type::TraitObject(_) => "a device cannot use `dyn`; use a generic parameter, or an enum and `match`",
            Type::FnPtr(_) => "a device has no function pointers; take `impl Fn(…)` instead",
            Type::Ptr(_) => "a device has no raw pointers; use a slice and an index",
            Type::Path(path) if is_heap_type(&path.path) => NO_HEAP,
            _ => return visit_mut::visit_type_mut(self, ty),
        };
        self.0 = Err(Error::new_spanned(ty, reason));
    }
}

pub const NO_HEAP: &str =
    "a device has no heap; use an array, or a slice of a `Buffer`. If this name is your own, write `self::` before it";

/// Whether a path may lead to one of `std`'s collections. Users have types called `Vec` and `Box` too.
pub fn may_be_collection(path: &syn::Path) -> bool {
    let names = ["Box", "Vec", "String", "HashMap", "HashSet", "BTreeMap", "BTreeSet", "VecDeque", "Rc", "Arc"];
    let is_own = path.segments.len() > 1 && !["std", "alloc"].iter().any(|root| path.segments[0].ident == root);
    !is_own && path.segments.last().is_some_and(|last| names.iter().any(|name| last.ident == name))
}

fn is_heap_type(path: &syn::Path) -> bool {
    may_be_collection(path)
        && path.segments.last().is_some_and(|last| last.ident == "String" || !last.arguments.is_none())
}

fn result_type(signature: &Signature) -> Type {
    match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) if matches!(bare(ty), Type::Never(_)) => parse_quote!(::falx::__private::Never),
        ReturnType::Type(_, ty) => (**ty).clone(),
    }
}

/// The result's type as a `let` may spell it, with `_` for `impl Trait`.
fn inferred_result_type(signature: &Signature) -> Type {
    struct Infer;
    impl VisitMut for Infer {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            if matches!(ty, Type::ImplTrait(_)) { *ty = parse_quote!(_) } else { visit_mut::visit_type_mut(self, ty) }
        }
    }
    let mut ty = result_type(signature);
    Infer.visit_type_mut(&mut ty);
    ty
}
