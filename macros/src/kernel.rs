//! `#[kernel]` and `kernel!`.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Error, ExprClosure, FnArg, Ident, ItemFn, Pat, PatType, ReturnType, Safety, Token, Type, parse_quote};

use crate::binder::{Binder, nested, type_name};
use crate::body::{Capturing, Parameter, Setting, Translator};
use crate::mirror::{Mirror, names_operator};
use crate::names::{bare, generated, mentions, near};
use crate::twin::{argument, check_signature, quiet, turbofish};

const ITEM: &str = "a kernel's first parameter is its item: `usize`, `[usize; 2]`, `[usize; 3]` or `NdItem<D>`";

/// The name of the `falx::__private::floats` type that the options choose.
struct Floats(Ident);

impl Parse for Floats {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        const USAGE: &str = "the options are `fp = strict`, `fp = contract` and `fp = fast`";
        if input.is_empty() || input.peek(Token![|]) || input.peek(Token![move]) {
            return Ok(Self(generated("Strict")));
        }
        let span = input.span();
        let option = input.parse::<syn::MetaNameValue>().map_err(|_| Error::new(span, USAGE))?;
        input.parse::<Option<Token![,]>>()?;
        let choice = match option.value.to_token_stream().to_string().trim_matches('"') {
            _ if !option.path.is_ident("fp") => return Err(Error::new_spanned(option.path, USAGE)),
            "strict" => "Strict",
            "contract" => "Contract",
            "fast" => "Fast",
            _ => return Err(Error::new_spanned(option.value, USAGE)),
        };
        Ok(Self(generated(choice)))
    }
}

pub fn attribute(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let Floats(floats) = syn::parse2(options)?;
    let mut function: ItemFn = match syn::parse2(item)? {
        syn::Item::Fn(function) => function,
        other => return Err(Error::new_spanned(other, "`#[kernel]` goes on a function")),
    };
    let local_elements = function.sig.inputs.iter_mut().map(take_local).collect::<syn::Result<Vec<_>>>()?;
    let are_constant =
        function.sig.inputs.iter_mut().enumerate().map(take_constant).collect::<syn::Result<Vec<_>>>()?;
    let ItemFn { attrs, vis, sig, block, .. } = &function;
    let inputs = check_kernel(sig)?;

    let (mut binder, mut names) = (Binder::default(), std::collections::HashSet::new());
    let mut listed = Vec::new();
    for (index, input) in inputs.iter().enumerate().skip(1) {
        // The names are for the documentation. A macro may have made two alike, and lints are for the original.
        let name = match &*input.pat {
            Pat::Ident(binding) if names.insert(binding.ident.to_string()) => {
                let mut name = binding.ident.clone();
                name.set_span(proc_macro2::Span::call_site());
                name
            }
            _ => format_ident!("falx_argument{index}"),
        };
        let ty = &input.ty;
        if let Some(element) = &local_elements[index] {
            binder.push_local(&name, element);
            listed.push(quote!(::falx::__private::OneLocal<#element>));
        } else {
            binder.push(&name, ty);
            let one = if are_constant[index] { quote!(OneConstant) } else { quote!(One) };
            listed.push(quote!(::falx::__private::#one<#ty>));
        }
    }
    let (item, name, safety) = (&inputs[0].ty, &sig.ident, &sig.safety);
    let mut generics = sig.generics.clone();
    Mirror.visit_generics_mut(&mut generics);
    generics.params.insert(0, parse_quote!('falx_buffers));
    let bounds = generics.where_clause.iter().flat_map(|clause| &clause.predicates).map(ToTokens::to_token_stream);
    let bounds: Vec<_> = bounds.chain(binder.bounds.clone()).collect();

    let parameters: Vec<_> = sig.inputs.iter().enumerate().map(|(index, input)| Parameter::of(input, index)).collect();
    let passed_on = turbofish(&sig.generics);
    let gate = quote!(__falx_as_written #passed_on(&()));
    let written = &sig.inputs;
    let setting = Setting { is_free: true, is_kernel: true, ..Setting::default() };
    let translator = Translator::new(setting, name, &sig.generics, &quote!(#written #block));
    let body = match translator.function(&parameters, block, &parse_quote!(()), Some(gate)) {
        Err(error) => {
            let error = error.into_compile_error();
            quote!(#error ::falx::__private::missing_kernel())
        }
        Ok(translated) => {
            let (written_generics, where_clause) = (&sig.generics, &sig.generics.where_clause);
            let (shadow, arguments, quiet) = (translated.shadow, binder.arguments(), quiet());
            let (names, types): (Vec<_>, Vec<_>) =
                inputs.iter().enumerate().map(|(index, it)| (argument(index), &it.ty)).unzip();
            let listed = nested(&listed);
            let with_operators = again_with_operators(&quote!(let _ = |#written| -> () #block;));
            quote! {
                // Errors, borrow checks and lints are rustc's, on this copy. Its result is the twin's gate.
                #[allow(dead_code, clippy::extra_unused_type_parameters)]
                #safety fn __falx_as_written #written_generics(_: &()) -> impl ::core::marker::Sized #where_clause {
                    let _ = |#written| -> () #block;
                    #with_operators
                    ::core::ptr::null::<u8>()
                }
                #quiet
                return {
                    let __falx_twin = || { loop {} #(let #names: #types;)* #shadow };
                    unsafe { ::falx::__private::bind::<#item, #listed, ::falx::__private::floats::#floats, _, _>(#arguments, __falx_twin) }
                };
            }
        }
    };
    let (inputs, arguments_type) = (&binder.inputs, binder.arguments_type());
    Ok(quote! {
        #(#attrs)*
        #[allow(unused_lifetimes, single_use_lifetimes, clippy::extra_unused_lifetimes, clippy::type_complexity, clippy::too_many_arguments, clippy::multiple_bound_locations, clippy::trait_duplication_in_bounds)]
        #vis #safety fn #name #generics(#(#inputs),*) -> ::falx::KernelCall<#item, #arguments_type>
        where #(#bounds),*
        { #body }
    })
}

/// Repeats the linted copy of a body with `host_operators` in scope, if it names a method of theirs. The copy itself
/// cannot have them, or the user's own imports would look unused.
fn again_with_operators(copy: &TokenStream) -> Option<TokenStream> {
    let quiet = quiet();
    names_operator(copy.clone()).then(|| quote!(#quiet { use ::falx::__private::host_operators::*; #copy }))
}

/// Removes a parameter's `#[local]`, and gives the element of its slice if it was there.
fn take_local(input: &mut FnArg) -> syn::Result<Option<Type>> {
    let FnArg::Typed(input) = input else { return Ok(None) };
    if input.attrs.extract_if(.., |attribute| attribute.path().is_ident("local")).count() == 0 {
        return Ok(None);
    }
    match bare(&input.ty) {
        Type::Reference(reference) if let Type::Slice(slice) = bare(&reference.elem) => Ok(Some((*slice.elem).clone())),
        ty => Err(Error::new_spanned(
            ty,
            "`#[local]` goes on a slice, whose length the launch gives; for a fixed size, use `item.local()`",
        )),
    }
}

/// Removes a parameter's `#[constant]`, and gives whether it was there.
fn take_constant((index, input): (usize, &mut FnArg)) -> syn::Result<bool> {
    let FnArg::Typed(input) = input else { return Ok(false) };
    let is_marked = input.attrs.extract_if(.., |attribute| attribute.path().is_ident("constant")).count() > 0;
    if is_marked && (index == 0 || matches!(bare(&input.ty), Type::Reference(_))) {
        return Err(Error::new_spanned(&input.ty, "`#[constant]` goes on an argument that is passed by value"));
    }
    Ok(is_marked)
}

fn check_kernel(signature: &syn::Signature) -> syn::Result<Vec<&PatType>> {
    check_signature(signature)?;
    if let ReturnType::Type(_, ty) = &signature.output
        && !matches!(bare(ty), Type::Tuple(unit) if unit.elems.is_empty())
    {
        return Err(Error::new_spanned(ty, "a kernel returns nothing; write its results to a `&mut [T]`"));
    }
    if let Some(keyword) = signature.constness {
        return Err(Error::new_spanned(keyword, "a kernel cannot be `const`"));
    }
    if matches!(signature.safety, Safety::Safe(_)) || signature.inputs.is_empty() {
        return Err(Error::new(signature.paren_token.span.join(), ITEM));
    }
    let inputs = signature.inputs.iter().enumerate().map(|(index, input)| {
        let FnArg::Typed(input) = input else {
            return Err(Error::new_spanned(input, "a kernel is a free function; call `#[device]` methods from it"));
        };
        let reason = match bare(&input.ty) {
            ty if index == 0 && !could_be_item(ty) => ITEM,
            Type::ImplTrait(_) => "a kernel cannot take `impl Trait`; name the type as a generic parameter",
            Type::Reference(reference) if reference.mutability.is_some() && type_name(&reference.elem) == "Reducer" => {
                return Ok(input);
            }
            Type::Reference(reference) if !matches!(bare(&reference.elem), Type::Slice(_)) => {
                "a kernel borrows only slices, which are buffers; pass this by value, or as `&[T]`"
            }
            _ => return Ok(input),
        };
        Err(Error::new_spanned(&input.ty, reason))
    });
    inputs.collect()
}

fn could_be_item(ty: &Type) -> bool {
    match ty {
        Type::Array(array) => could_be_item(bare(&array.elem)),
        Type::Path(_) => crate::names::primitive_of(ty).is_none_or(|it| it == falx_syntax::Primitive::Usize),
        _ => false,
    }
}

/// Makes each `self.field` a variable, so that a lambda captures it apart from the other fields. Lists them too.
fn name_fields_of_self(tokens: TokenStream, fields: &mut Vec<(Ident, TokenStream)>) -> syn::Result<TokenStream> {
    let (mut tokens, mut named) = (tokens.into_iter().peekable(), TokenStream::new());
    while let Some(token) = tokens.next() {
        let is_path = matches!(tokens.peek(), Some(TokenTree::Punct(next)) if next.as_char() == ':');
        match token {
            TokenTree::Ident(this) if this == "self" && !is_path => {
                let place: TokenStream = std::iter::once(this.clone().into()).chain(tokens.by_ref().take(2)).collect();
                let is_call =
                    matches!(tokens.peek(), Some(TokenTree::Group(it)) if it.delimiter() == Delimiter::Parenthesis);
                let Some(field) = syn::parse2::<syn::ExprField>(place.clone()).ok().filter(|_| !is_call) else {
                    return Err(Error::new(
                        this.span(),
                        "a lambda captures only fields of `self`; for all of it, copy it to a variable first",
                    ));
                };
                let name = format_ident!("__falx_self_{}", field.member, span = this.span());
                name.to_tokens(&mut named);
                fields.push((name, place));
            }
            TokenTree::Group(group) if mentions(group.stream(), "self") => {
                let mut inner = Group::new(group.delimiter(), name_fields_of_self(group.stream(), fields)?);
                inner.set_span(group.span());
                inner.to_tokens(&mut named);
            }
            token => token.to_tokens(&mut named),
        }
    }
    Ok(named)
}

pub fn lambda(input: TokenStream) -> syn::Result<TokenStream> {
    let mut fields = Vec::new();
    let input = name_fields_of_self(input, &mut fields)?;
    let parser = |input: ParseStream<'_>| {
        let floats = input.parse::<Floats>()?;
        let closure = input.parse::<ExprClosure>()?;
        input.parse::<Option<Token![,]>>().map(|_| (floats, closure))
    };
    let (Floats(floats), closure) = syn::parse::Parser::parse2(parser, input.clone())?;
    let [input_pattern] = &closure.inputs.iter().collect::<Vec<_>>()[..] else {
        return Err(Error::new_spanned(
            &closure,
            "a kernel closure takes its item alone: `|i|`, `|[y, x]|` or `|[z, y, x]|`",
        ));
    };
    let (pattern, item): (&Pat, Type) = match input_pattern {
        Pat::Type(typed) => (&typed.pat, (*typed.ty).clone()),
        Pat::Slice(slice) => {
            let dimensions = slice.elems.len();
            (input_pattern, parse_quote!([usize; #dimensions]))
        }
        _ => (input_pattern, parse_quote!(usize)),
    };
    let body = &closure.body;
    let block = match &**body {
        syn::Expr::Block(syn::ExprBlock { label: None, block, .. }) => block.clone(),
        _ => parse_quote!({ #body }),
    };
    let first: FnArg = parse_quote!(#pattern: #item);
    let setting = Setting { is_lambda: true, is_kernel: true, ..Setting::default() };
    let translator = Translator::new(setting, &generated("closure"), &syn::Generics::default(), &input);
    let translated = translator.function(&[Parameter::of(&first, 0)], &block, &parse_quote!(()), None)?;

    let (mut arguments, mut patterns, mut twin_patterns) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (name, capturing)) in translated.free_variables.iter().enumerate() {
        // Method lookup tells a buffer from a value, through any references to it.
        let span = near(name.span());
        let method = Ident::new(
            match capturing {
                Capturing::Read => "capture_to_read",
                Capturing::Write => "capture_to_write",
                Capturing::Atomically => "capture_as_atomics",
            },
            span,
        );
        let field = fields.iter().find(|(field, _)| field == name);
        let place = field.map_or_else(|| name.to_token_stream(), |(_, place)| place.clone());
        arguments.push(quote_spanned!(span=> #place.#method()));
        patterns.push(quote!(::falx::__private::One(mut #name)));
        let twin_name = argument(index + 1);
        twin_patterns.push(quote!(::falx::__private::One(#twin_name)));
    }
    let (arguments, patterns, twin_patterns) = (nested(&arguments), nested(&patterns), nested(&twin_patterns));
    let (first_name, shadow, quiet) = (argument(0), translated.shadow, quiet());
    let span = near(closure.span());
    let check = quote_spanned!(span=> __falx_captures.check(|#first, #[allow(unused_mut)] #patterns| #body););
    let with_operators = again_with_operators(&check);
    Ok(quote_spanned! {span=>
        {
            #[allow(unused_imports)]
            use ::falx::__private::{CaptureBuffer as _, CaptureValue as _};
            let __falx_captures = ::falx::__private::Captured::new(#arguments);
            #check
            #with_operators
            #quiet
            let call = __falx_captures.bind::<#item, ::falx::__private::floats::#floats, _>(|#first_name, #twin_patterns| { loop {} #shadow });
            #[allow(clippy::let_and_return)]
            call
        }
    })
}
