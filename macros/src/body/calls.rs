//! Calls, constructors and paths.
//!
//! Spelling sorts a path into a variable, a constant, a constructor, `Type::function` or `module::function`. The shadow
//! of each compiles only if the guess is right.

use falx_syntax::{ExprKind, Primitive, Usage};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Error, Expr, ExprPath, Ident, PathArguments, parse_quote};

use super::expressions::{member, simple_name, start_of, ungrouped};
use super::scope::Access;
use super::variants::Question;
use super::{Both, Translator};
use crate::mirror::{may_have_method, mirror_of};
use crate::names::{
    Case, case_of, inherent_trait, is_constructing, is_core_function, is_numeric_method, names_type, near,
    primitive_of, twin_of,
};
use crate::twin::{NO_HEAP, argument, may_be_collection};

const NO_RECURSION: &str = "a device cannot recurse; use a loop, with an array as its stack if it needs one";

/// Methods of slices that write. A lambda must know from syntax alone which buffers it writes.
const WRITING_METHODS: &str = "copy_from_slice copy_within fill fill_with reverse sort sort_by sort_by_key sort_unstable \
    sort_unstable_by sort_unstable_by_key swap swap_with_slice";

impl Translator {
    /// A path that is no variable and is not called.
    pub(super) fn item_path(&mut self, span: Span, path: &ExprPath) -> syn::Result<Both> {
        let name = final_name(path);
        match case_of(name) {
            _ if self.const_parameters.contains(name) => Ok(self.constant(span, path)),
            Case::Upper | Case::Lower => Ok(self.constant(span, path)),
            Case::Camel if is_standard_constructor(path) => self.constructor_as_function(path),
            Case::Camel => self.construct(span, &parse_quote!(#path {})),
        }
    }

    /// Translates a value that is handed on. Only here is a lower-case path that is no variable taken for a function.
    pub(super) fn passed(&mut self, expr: &Expr) -> syn::Result<Both> {
        let Expr::Path(path) = ungrouped(expr) else { return self.expr(expr) };
        let name = final_name(path);
        let is_variable =
            simple_name(ungrouped(expr)).is_some() && (self.is_free(name) || self.look_up(name).is_some());
        if is_variable || case_of(name) != Case::Lower || self.const_parameters.contains(name) {
            return self.expr(expr);
        }
        let (probe, slot) = self.probes.slot();
        let twin = self.twin_path(path, &slot, None)?;
        let method = if self.is_guess(path) {
            quote!(guessed)
        } else if self.is_confirmed(path) {
            quote!(confirmed_function)
        } else {
            quote!(function)
        };
        Ok(self.both(start_of(expr), ExprKind::Function(probe), quote!(__falx_gate.#method(&#slot, #path, #twin))))
    }

    fn constructor_as_function(&mut self, path: &ExprPath) -> syn::Result<Both> {
        let name = self.temporary();
        self.expr(&parse_quote!(|#name| #path(#name)))
    }

    /// Whether a function is taken for its namesake in `core` unless it has a twin of its own.
    fn is_guess(&self, function: &ExprPath) -> bool {
        let name = final_name(function);
        if is_free(function) { is_core_function(name) } else { is_constructing(name) && !self.setting.is_library }
    }

    /// Whether the function's companion is asked to confirm that it is the host's callee. An unmarked function hides a
    /// marked one from a glob import or an outer block, but not that one's companion.
    fn is_confirmed(&self, function: &ExprPath) -> bool {
        is_free(function) && !self.is_guess(function) && !self.setting.is_library
    }

    /// The expression for the twin of the function that a path names, which may be called with some `arity`.
    fn twin_path(&mut self, function: &ExprPath, slot: &Ident, arity: Option<usize>) -> syn::Result<TokenStream> {
        let mut owner = function.path.clone();
        let syn::PathSegment { ident: name, arguments } =
            function.path.segments.last().expect("a path has a name").clone();
        owner.segments = owner.segments.into_iter().take(function.path.segments.len() - 1).collect();
        let owner_name = owner.segments.last().map(|it| &it.ident);
        let is_self = owner.is_ident("Self");
        let is_recursive = if owner.segments.is_empty() {
            self.setting.is_free && function.qself.is_none()
        } else {
            is_self && self.setting.is_inherent
        };
        if is_recursive && name == self.name && !self.is_local_item(&name) {
            return Err(Error::new_spanned(function, NO_RECURSION));
        }

        let twin = twin_of(&name);
        let (ty, primitive) = match &function.qself {
            Some(qself) => (qself.ty.to_token_stream(), primitive_of(&qself.ty).filter(|_| qself.position == 0)),
            None if is_self => (owner.to_token_stream(), self.setting.self_primitive),
            None => (owner.to_token_stream(), owner.get_ident().and_then(|it| Primitive::named(&it.to_string()))),
        };
        // An inherent method wins over a trait's, so the library's twin of it must too.
        if let Some(methods) = primitive.and_then(|primitive| inherent_trait(primitive, &name)) {
            return Ok(quote!(<#ty as __falx::#methods<#ty>>::#twin #arguments));
        }
        let mirror = owner.segments.last().filter(|it| may_have_method(&it.ident, &name)).and_then(mirror_of);
        let owner_path = mirror.as_ref().unwrap_or(&owner);
        match &function.qself {
            Some(qself) if qself.position == 0 && owner.segments.is_empty() => {
                return Ok(quote!(<#ty>::#twin #arguments));
            }
            Some(qself) if qself.position == owner.segments.len() => {
                return Ok(quote!(<#ty as #owner_path>::#twin #arguments));
            }
            Some(_) => {
                let mut path = function.clone();
                path.path.segments.last_mut().expect("a path has a name").ident = twin;
                return Ok(path.into_token_stream());
            }
            None if primitive.is_some() || owner_name.is_some_and(names_type) => {
                return Ok(quote!(#owner_path::#twin #arguments));
            }
            None => {}
        }

        // A function without a companion type leaves that namespace to the outer import.
        let mut import = function.path.clone();
        import.segments.last_mut().expect("a path has a name").arguments = PathArguments::None;
        let span = near(name.span());
        let fallback = if is_core_function(&name) { quote!(core_functions::#name) } else { quote!(Unmarked) };
        let mut twin = quote_spanned!(span=> __falx_callee::device_code #arguments);
        if self.is_confirmed(function) {
            let confirm = quote_spanned!(span=> __falx_gate.pass(__falx_callee::__falx_confirm));
            twin = match arity.filter(|_| self.has_unsafe) {
                None => {
                    quote_spanned!(span=> { let __falx_host = #function; #confirm(&#slot, __falx_host, __falx_host, #twin) })
                }
                // The check needs `Fn`, which an unsafe function lacks.
                Some(arity) => {
                    let names: Vec<_> = (0..arity).map(argument).collect();
                    quote_spanned! {span=> {
                        let (__falx_host, __falx_twin) = (__falx_gate.pass(#function), __falx_gate.pass(#twin));
                        let __falx_call = |#(#names),*| unsafe { __falx_host(#(#names),*) };
                        #confirm(&#slot, __falx_host, __falx_call, |#(#names),*| unsafe { __falx_twin(#(#names),*) });
                        __falx_twin
                    } }
                }
            };
        }
        Ok(quote_spanned! {span=>
            { use ::falx::__private::#fallback as __falx_callee; { use #import as __falx_callee; #twin } }
        })
    }

    pub(super) fn call(&mut self, span: Span, call: &syn::ExprCall) -> syn::Result<Both> {
        let callee = ungrouped(&call.func);
        let variable = simple_name(callee).and_then(|name| self.look_up(name));
        let (Expr::Path(path), None) = (callee, &variable) else {
            // Calling an `FnMut` changes it, unless the variable could not be changed.
            let is_mutable = variable.is_none_or(|(_, binding)| binding.is_mutable);
            let usage = if is_mutable && !matches!(callee, Expr::Index(_)) { Usage::ChangeWithin } else { Usage::Read };
            let Both { tree, shadow } = self.access(callee, Access::Plain(usage))?;
            let (arguments, shadows) = self.list(&call.args, Self::coerced)?;
            return Ok(self.both(span, ExprKind::CallValue(tree, arguments), quote!((#shadow)(#(#shadows),*))));
        };
        if case_of(final_name(path)) != Case::Lower {
            // Braces suit a tuple struct or variant, and no function.
            let mut record: syn::ExprStruct = parse_quote!(#path {});
            record.fields.extend(call.args.iter().enumerate().map(|(index, argument)| -> syn::FieldValue {
                let mut field: syn::FieldValue = parse_quote!(x: ());
                (field.member, field.expr) = (index.into(), argument.clone());
                field
            }));
            return self.construct(span, &record);
        }
        if allocates(path, call.args.len()) {
            return Err(Error::new_spanned(path, NO_HEAP));
        }
        let (arguments, shadows) = self.list(&call.args, Self::passed)?;
        let (probe, slot) = self.probes.slot();
        let twin = self.twin_path(path, &slot, Some(call.args.len()))?;
        let shadow = if self.is_guess(path) && !self.setting.is_model {
            quote!(__falx_gate.guessed(&#slot, #path, #twin)(#(#shadows),*))
        } else {
            let call = Ident::new(if self.is_confirmed(path) { "confirmed_call" } else { "call" }, near(span));
            quote_spanned!(near(span)=> __falx_gate.#call(&#slot, __falx_gate.pass(#twin)(#(#shadows),*)).0)
        };
        Ok(self.both(span, ExprKind::Call(probe, arguments), shadow))
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> syn::Result<Both> {
        let syn::ExprMethodCall { method, turbofish, .. } = call;
        let name = method.to_string();
        if self.setting.is_inherent
            && *method == self.name
            && simple_name(&call.receiver).is_some_and(|it| it == "self")
        {
            return Err(Error::new_spanned(method, NO_RECURSION));
        }
        let is_on_item = simple_name(&call.receiver).is_some_and(|receiver| self.items.contains(receiver));
        if name == "local" && is_on_item && !(self.setting.is_kernel && self.blocks == 1) {
            let message = "local memory is declared in the kernel's outermost block; hand it to helpers from there";
            return Err(Error::new_spanned(method, message));
        }
        let (probe, slot) = self.probes.slot();
        let writes =
            self.setting.is_lambda && (name.ends_with("_mut") || WRITING_METHODS.split(' ').any(|it| it == name));
        let access = match writes {
            true => Access::Plain(Usage::ChangeWithin),
            false if name.starts_with("fetch_") || name.starts_with("compare_exchange") || name == "scoped" => {
                Access::Atomic(probe)
            }
            false => Access::Receiver(probe),
        };
        let Both { tree: receiver, mut shadow } = self.access(&call.receiver, access)?;
        let (mut arguments, mut shadows) = (Vec::new(), Vec::new());
        for argument in &call.args {
            let Both { tree, shadow } = match argument {
                Expr::Path(path) if is_mapping(&name, arguments.len()) && case_of(final_name(path)) == Case::Camel => {
                    self.constructor_as_function(path)?
                }
                _ => self.passed(argument)?,
            };
            arguments.push(tree);
            shadows.push(shadow);
        }
        let written = (!self.setting.is_library).then(|| self.probes.new_slot());
        if let Some(written) = &written {
            shadow = quote!(*__falx_gate.written(&#written, &(#shadow)));
        }
        if is_numeric_method(method) {
            // On a number, this has the library's twins win over those of a trait, as inherent methods do.
            shadow = quote!(*__falx_gate.receiver(&(#shadow)).inherent_first());
        }
        let twin = twin_of(method);
        let span = near(start_of(&call.receiver));
        let mut called = quote_spanned!(span=> (#shadow).#twin #turbofish(#(#shadows),*));
        if let Some(written) = &written {
            called = self.check_lookup(method, written, &called);
        }
        let shadow = quote_spanned!(span=> __falx_gate.call(&#slot, #called).0);
        Ok(self.both(method.span(), ExprKind::MethodCall(probe, receiver, arguments), shadow))
    }

    pub(super) fn construct(&mut self, span: Span, record: &syn::ExprStruct) -> syn::Result<Both> {
        record.fields.iter().try_for_each(|field| self.refuse_conditional(&field.attrs))?;
        let (values, shadows) = self.list(record.fields.iter().map(|field| &field.expr), Self::coerced)?;
        let rest = record.rest.as_deref().map(|rest| self.expr(rest)).transpose()?;
        let (rest, rest_shadow) = rest.map(|Both { tree, shadow }| (tree, quote!(..(#shadow)))).unzip();
        let (definition, slot) = self.probes.checked(span, "nominal");
        let path = ExprPath { attrs: Vec::new(), qself: record.qself.clone(), path: record.path.clone() };
        let members = record.fields.iter().map(|field| &field.member);
        let fields = members.clone().map(member).zip(values).collect();
        let mut shadow = quote!(__falx_gate.typed(&#slot, #path { #(#members: #shadows,)* #rest_shadow }));
        let (name, question) = self.name_of(&record.path, false, record.qself.is_none() && rest.is_none());
        if let Some(Question { asked, .. }) = question {
            shadow = quote!(__falx_gate.first(#shadow, __falx_gate.built(#slot).#asked));
        }
        Ok(self.both(span, ExprKind::Construct { definition, name, fields, rest }, shadow))
    }
}

/// Whether a path is `Some`, `Ok` or `Err`. Users' enums have unit variants of those names.
fn is_standard_constructor(path: &ExprPath) -> bool {
    let owner = path.path.segments.iter().rev().nth(1);
    ["Some", "Ok", "Err"].iter().any(|it| final_name(path) == it)
        && owner.is_none_or(|it| it.ident == "Option" || it.ident == "Result")
}

/// Whether this argument of a method is a function of one value, so that a variant there is a constructor.
fn is_mapping(method: &str, argument: usize) -> bool {
    matches!((method, argument), ("map" | "map_err", 0) | ("map_or" | "map_or_else", 1))
}

/// Whether a function belongs to no type or trait.
fn is_free(function: &ExprPath) -> bool {
    let owner = function.path.segments.iter().rev().nth(1).map(|it| &it.ident);
    let is_associated = owner.is_some_and(|it| names_type(it) || Primitive::named(&it.to_string()).is_some());
    function.qself.is_none() && !is_associated
}

/// Whether a call has the form of a collection's constructor.
fn allocates(function: &ExprPath, arguments: usize) -> bool {
    let mut owner = function.path.clone();
    owner.segments = owner.segments.into_iter().take(function.path.segments.len() - 1).collect();
    let holds_one = owner.segments.last().is_some_and(|it| ["Box", "Rc", "Arc"].iter().any(|name| it.ident == name));
    let name = final_name(function);
    may_be_collection(&owner) && (name == "with_capacity" || (name == "new" && arguments == usize::from(holds_one)))
}

fn final_name(path: &ExprPath) -> &Ident {
    &path.path.segments.last().expect("a path has a name").ident
}
