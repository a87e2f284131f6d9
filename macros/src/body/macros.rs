//! The macros of `std` that device code may call.

use falx_syntax::{ExprKind, Message};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, Macro, Token, parse_quote_spanned};

use super::expressions::{simple_name, ungrouped};
use super::{Both, Translator};
use crate::names::near;
use crate::twin::NO_HEAP;

const KNOWN: &str = "a device knows `panic!`, `assert!`, `assert_eq!`, `assert_ne!`, their `debug_` forms, `unreachable!`, \
    `todo!`, `unimplemented!`, `matches!`, `cfg!`, `print!` and `println!`; make this macro a `#[device]` function, or \
    have it generate the whole function";

/// The macros whose meaning a device assumes. `panic!` is left out, since `core` and `std` each have their own.
const MODELLED: &str = "assert assert_eq assert_ne debug_assert debug_assert_eq debug_assert_ne matches print println \
    todo unimplemented unreachable";

/// Text to put around a formatted message.
#[derive(Clone, Copy, Default)]
struct Frame<'a> {
    before: &'a str,
    after: &'a str,
}

impl Translator {
    pub(super) fn macro_call(&mut self, call: &Macro) -> syn::Result<Both> {
        let name = &call.path.segments.last().expect("a path has a name").ident;
        let (span, tokens) = (call.path.segments[0].ident.span(), &call.tokens);
        let arguments = || {
            Ok::<Vec<_>, Error>(
                call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?.into_iter().collect(),
            )
        };
        let is_foreign =
            call.path.segments.len() > 1 && !["std", "core"].iter().any(|it| call.path.segments[0].ident == it);
        let text = name.to_string();
        // An import cannot pass a variable of its name.
        if call.path.segments.len() == 1 && MODELLED.split(' ').any(|it| it == text) && !self.scope.binds(name) {
            self.probes.aside(quote_spanned!(near(span)=> { use ::falx::__private::std_macros::*; use #name as _; }));
        }
        if call.path.is_ident("panic") && !self.setting.is_library {
            self.require_divergence(name, arguments()?.len());
        }
        match text.as_str() {
            _ if is_foreign => Err(Error::new_spanned(&call.path, KNOWN)),
            "panic" => self.panic(span, &arguments()?, "explicit panic", ""),
            "unreachable" => self.stub(span, &arguments()?, "internal error: entered unreachable code"),
            "todo" => self.stub(span, &arguments()?, "not yet implemented"),
            "unimplemented" => self.stub(span, &arguments()?, "not implemented"),
            "print" => self.print(span, &arguments()?, ""),
            "println" => self.print(span, &arguments()?, "\n"),
            "assert" => self.assert(span, call, &arguments()?),
            "assert_eq" => self.assert_compare(span, &arguments()?, quote!(==)),
            "assert_ne" => self.assert_compare(span, &arguments()?, quote!(!=)),
            debug @ ("debug_assert" | "debug_assert_eq" | "debug_assert_ne") => {
                let plain = Macro { path: Ident::new(&debug["debug_".len()..], span).into(), ..call.clone() };
                self.expr(&parse_quote_spanned!(near(span)=> if cfg!(debug_assertions) { #plain; }))
            }
            "matches" => {
                let parser = |input: ParseStream<'_>| {
                    let value = input.parse::<Expr>()?;
                    input.parse::<Token![,]>()?;
                    let mut arm: Vec<_> = input.parse::<TokenStream>()?.into_iter().collect();
                    arm.pop_if(|last| last.to_string() == ",");
                    syn::parse2(quote_spanned!(near(span)=> match (#value) { #(#arm)* => true, _ => false }))
                };
                self.expr(&parser.parse2(tokens.clone())?)
            }
            "cfg" | "line" | "column" | "file" | "stringify" | "concat" => Ok(self.constant(span, call)),
            "on_host" if self.setting.is_model => Ok(self.constant(span, &quote!((#tokens)))),
            "vec" | "format" => Err(Error::new_spanned(&call.path, NO_HEAP)),
            _ => Err(Error::new_spanned(&call.path, KNOWN)),
        }
    }

    /// `core` and `std` each have their own `panic!`, so a user's cannot be told by its definition. One that ends the
    /// item as they do is taken for theirs.
    fn require_divergence(&mut self, name: &Ident, arguments: usize) {
        let span = near(name.span());
        let arguments =
            [quote!(), quote_spanned!(span=> "text"), quote_spanned!(span=> "{}", 0)][arguments.min(2)].clone();
        self.probes.aside(quote_spanned!(span=> let _ = || -> ! { #name!(#arguments) };));
    }

    fn stub(&mut self, span: Span, arguments: &[Expr], text: &str) -> syn::Result<Both> {
        self.panic(span, arguments, text, &format!("{text}: "))
    }

    fn panic(&mut self, span: Span, arguments: &[Expr], default: &str, before: &str) -> syn::Result<Both> {
        let (message, shadow) = self.message(span, arguments, default, Frame { before, after: "" })?;
        Ok(self.both(span, ExprKind::Panic(message), quote!({ #shadow loop {} })))
    }

    fn print(&mut self, span: Span, arguments: &[Expr], after: &str) -> syn::Result<Both> {
        let (message, shadow) = self.message(span, arguments, after, Frame { before: "", after })?;
        Ok(self.both(span, ExprKind::Print(message), quote!({ #shadow })))
    }

    fn assert(&mut self, span: Span, call: &Macro, arguments: &[Expr]) -> syn::Result<Both> {
        let Some((condition, message)) = arguments.split_first() else {
            return Err(Error::new(span, "`assert!` needs a condition"));
        };
        // Tokens do not remember the spaces between them, so the source is better unless a macro filled parts of it in.
        let written = call.delimiter.span().join().source_text().filter(|text| text.len() > 2 && !text.contains('$'));
        let written = written
            .and_then(|text| Some(text.get(1..text.len() - 1)?.split_whitespace().collect::<Vec<_>>().join(" ")));
        let written = written.unwrap_or_else(|| condition.to_token_stream().to_string());
        let default = format!("assertion failed: {}", written.trim_end_matches(','));
        let (condition, failure) = (self.expr(condition)?, self.panic(span, message, &default, "")?);
        let (test, otherwise, nothing) =
            (condition.shadow, failure.shadow, self.node(span, ExprKind::Tuple(Vec::new())));
        Ok(self.both(
            span,
            ExprKind::If(condition.tree, nothing, Some(failure.tree)),
            quote!(if (#test) {} else #otherwise),
        ))
    }

    fn assert_compare(&mut self, span: Span, arguments: &[Expr], operator: TokenStream) -> syn::Result<Both> {
        let [left, right, message @ ..] = arguments else {
            return Err(Error::new(span, "this assertion needs two values"));
        };
        let (a, b) = (self.temporary(), self.temporary());
        let (own, own_arguments, literal_span) = match message.split_first() {
            None => (String::new(), &[][..], near(span)),
            Some((format, rest)) => match ungrouped(format) {
                Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) => {
                    (format!(": {}", text.value()), rest, text.span())
                }
                _ => return Err(Error::new_spanned(format, "on a device, this message must be a string literal")),
            },
        };
        let format = format!("assertion `left {operator} right` failed{own}\n  left: {{{a}:?}}\n right: {{{b}:?}}");
        let (format, panic) = (syn::LitStr::new(&format, literal_span), Ident::new("panic", span));
        self.expr(&parse_quote_spanned! {near(span)=>
            match (&(#left), &(#right)) {
                (#a, #b) => if *#a #operator *#b {} else { ::core::#panic!(#format, #(#own_arguments,)* #a = #a, #b = #b) }
            }
        })
    }

    /// The device sends the arguments, and the host formats them with the very same format string.
    fn message(
        &mut self,
        span: Span,
        arguments: &[Expr],
        default: &str,
        frame: Frame<'_>,
    ) -> syn::Result<(Message, TokenStream)> {
        let Frame { before, after } = frame;
        let Some((format, arguments)) = arguments.split_first() else {
            return Ok((Message::Fixed(default.to_owned()), TokenStream::new()));
        };
        let literal = if let Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) = ungrouped(format) {
            Some(text)
        } else {
            None
        };
        if let Some(text) =
            literal.map(syn::LitStr::value).filter(|text| arguments.is_empty() && !text.contains(['{', '}']))
        {
            return Ok((Message::Fixed(format!("{before}{text}{after}")), TokenStream::new()));
        }
        let (mut values, mut names, mut passed, mut explicit) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for argument in arguments {
            let name = self.temporary();
            match argument {
                Expr::Assign(named) if let Some(key) = simple_name(&named.left) => {
                    explicit.push(key.to_string());
                    values.push((*named.right).clone());
                    passed.push(quote!(#key = #name));
                }
                _ => {
                    values.push(argument.clone());
                    passed.push(name.to_token_stream());
                }
            }
            names.push(name);
        }
        for name in literal.map(captured_names).unwrap_or_default() {
            let is_variable = self.look_up(&name).is_some() || self.is_free(&name);
            if is_variable && !explicit.contains(&name.to_string()) {
                let renamed = self.temporary();
                explicit.push(name.to_string());
                values.push(syn::parse2(name.to_token_stream())?);
                passed.push(quote!(#name = #renamed));
                names.push(renamed);
            }
        }
        let (trees, shadows) = self.list(&values, Self::expr)?;
        let (probe, slot) = self.probes.checked(span, "format");
        let pattern = names.iter().rfold(quote!(()), |rest, name| quote!((#name, #rest)));
        let list = shadows
            .iter()
            .rfold(quote!(()), |rest, shadow| quote_spanned!(near(span)=> ((&(#shadow)).printable(), #rest)));
        let shadow = quote_spanned! {near(span)=>
            __falx_gate.format(&#slot, #list, |#pattern| __falx::format!("{}{}{}", #before, ::core::format_args!(#format, #(#passed),*), #after));
        };
        Ok((Message::Formatted(probe, trees), shadow))
    }
}

/// The names in a format string: `{name}`, and `name$` as a width or a precision.
fn captured_names(format: &syn::LitStr) -> Vec<Ident> {
    let text = format.value().replace("{{", "");
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut names = Vec::new();
    for placeholder in text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
        let (argument, options) = placeholder.split_once(':').unwrap_or((placeholder, ""));
        let counts =
            options.split_inclusive('$').filter_map(|part| part.strip_suffix('$')?.rsplit(|it| !is_word(it)).next());
        names.extend(
            std::iter::once(argument.trim()).chain(counts.map(|count| count.trim_start_matches(char::is_numeric))),
        );
    }
    let identifiers = names.into_iter().filter(|name| *name == "self" || syn::parse_str::<Ident>(name).is_ok());
    identifiers.map(|name| Ident::new(name, format.span())).collect()
}
