//! Translates a function's body into its syntax tree and its shadow, in one walk.

mod calls;
mod control;
mod expressions;
mod lookup;
mod macros;
mod patterns;
mod probes;
mod scope;
mod variants;

use falx_syntax::{Body, Depth, Expr, ExprKind, Function, Position, Primitive};
use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Block, Error, FnArg, Generics, Ident, Pat, ReceiverKind, Type, parse_quote};

use self::probes::Probes;
pub use self::scope::Capturing;
use self::scope::{Jump, Scope};
use crate::names::{bare, mentions, primitive_of};
use crate::twin::argument;

/// Where a function stands, and whose it is.
#[derive(Clone, Default)]
pub struct Setting {
    pub is_library: bool,
    /// It has no form on the host, and a type on its receiver says how a device represents `self`.
    pub is_model: bool,
    /// It is the model of a trait that rustc derives for a user's type.
    pub is_derived: bool,
    /// Its trait may be implemented for slices, and so cannot be `dyn`.
    pub allows_unsized: bool,
    /// It is in an impl of one of `core`'s traits.
    pub is_mirrored: bool,
    pub is_free: bool,
    pub is_kernel: bool,
    pub is_inherent: bool,
    /// It is declared by a trait whose impls have copies.
    pub is_in_trait: bool,
    /// Its free variables are captured from the host.
    pub is_lambda: bool,
    /// What `Self` is, if it is spelled as a primitive.
    pub self_primitive: Option<Primitive>,
    /// In `Index::index`, an expression that looks for the same type's `IndexMut`.
    pub mutable_form: Option<TokenStream>,
}

/// A parameter, and the twin's variable that holds it.
pub struct Parameter<'a> {
    input: &'a FnArg,
    argument: Ident,
}

impl<'a> Parameter<'a> {
    pub fn of(input: &'a FnArg, index: usize) -> Self {
        Self { input, argument: argument(index) }
    }
}

pub struct Translated {
    /// The statements and the value of the twin.
    pub shadow: TokenStream,
    /// What a lambda captures, and how.
    pub free_variables: Vec<(Ident, Capturing)>,
}

/// The two forms of one expression.
struct Both {
    tree: Expr,
    shadow: TokenStream,
}

pub struct Translator {
    setting: Setting,
    name: Ident,
    const_parameters: Vec<Ident>,
    files: Vec<String>,
    last_position: Position,
    scope: Scope,
    probes: Probes,
    /// The parameters that are `NdItem`s.
    items: Vec<Ident>,
    /// How many blocks are open, the body itself included.
    blocks: usize,
    depth: usize,
    temporaries: usize,
    has_unsafe: bool,
    /// The names of the methods that are called.
    decoys: Vec<Ident>,
    /// See [`Self::take_arms`].
    asking_arms: TokenStream,
}

impl Translator {
    /// `tokens` are those of the parameters and the body.
    pub fn new(setting: Setting, name: &Ident, generics: &Generics, tokens: &TokenStream) -> Self {
        Self {
            setting,
            name: name.clone(),
            const_parameters: generics.const_params().map(|parameter| parameter.ident.clone()).collect(),
            files: Vec::new(),
            last_position: Position { file: 0, line: 0, column: 0 },
            scope: Scope::new(tokens),
            probes: Probes::default(),
            items: Vec::new(),
            blocks: 0,
            depth: 0,
            temporaries: 0,
            has_unsafe: mentions(tokens.clone(), "unsafe"),
            decoys: Vec::new(),
            asking_arms: TokenStream::new(),
        }
    }

    /// `gate` calls the function's copy, if it has one.
    pub fn function(
        mut self,
        parameters: &[Parameter<'_>],
        block: &Block,
        result: &Type,
        gate: Option<TokenStream>,
    ) -> syn::Result<Translated> {
        self.probes.open_group();
        let (mut patterns, mut depths, mut bindings) = (Vec::new(), Vec::new(), Vec::new());
        let mut has_mutable_receiver = false;
        for Parameter { input, argument } in parameters {
            let (pattern, value, is_primitive): (Pat, _, _) = match input {
                FnArg::Typed(input) => {
                    self.refuse_conditional(&input.attrs)?;
                    if let (Pat::Ident(binding), "NdItem") = (&*input.pat, crate::binder::type_name(&input.ty).as_str())
                    {
                        self.items.push(binding.ident.clone());
                    }
                    ((*input.pat).clone(), argument.to_token_stream(), primitive_of(&input.ty).is_some())
                }
                FnArg::Receiver(receiver) => {
                    has_mutable_receiver = match &receiver.kind {
                        ReceiverKind::Reference(_, _, mutability) => mutability.is_some(),
                        ReceiverKind::Typed(_, ty) => {
                            matches!(bare(ty), Type::Reference(it) if it.mutability.is_some())
                        }
                        _ => false,
                    };
                    let (mutability, this) = (receiver.mutability, receiver.self_token);
                    let value = match &receiver.kind {
                        ReceiverKind::Typed(_, ty) if self.setting.is_model => quote!({ let it: #ty; it }),
                        _ => this.to_token_stream(),
                    };
                    (parse_quote!(#mutability #this), value, false)
                }
            };
            let value = if is_primitive {
                depths.push(Depth::Zero);
                quote!(__falx_gate.pass(#value))
            } else {
                let (probe, slot) = self.probes.slot();
                depths.push(Depth::Probed(probe));
                quote!(__falx_gate.depth(&#slot, #value))
            };
            let (tree, shadow) = self.irrefutable(&pattern)?;
            patterns.push(tree);
            let value = variants::inspected(value, &self.take_arms());
            bindings.push(quote!(let #shadow = #value;));
        }

        let value = self.returning(block.brace_token.span.open(), Jump::Function, |this| this.block(block))?;
        let free_variables = self.scope.free_variables();
        for (index, free) in free_variables.iter().enumerate() {
            let (probe, slot) = self.probes.slot();
            let (name, argument) = (&free.name, argument(parameters.len() + index));
            patterns.push(falx_syntax::Pattern::Binding {
                variable: free.variable,
                mutable: false,
                by_reference: false,
                inner: None,
            });
            depths.push(Depth::Probed(probe));
            bindings.push(quote!(let #name = __falx_gate.depth(&#slot, #argument);));
        }
        let (declarations, group) = (self.probes.declarations(), self.probes.close_group());
        let decoys = self.decoys();
        let function = Function {
            name: self.name.unraw().to_string(),
            files: self.files,
            is_library: self.setting.is_library,
            is_mirrored: self.setting.is_mirrored,
            has_mutable_receiver,
            depths,
            body: Body { parameters: patterns, value: value.tree },
            probe_order: group.order,
        };

        let (tree, value, answers) = (Literal::byte_string(&function.encode()), value.shadow, group.answers);
        let gate = gate.map_or_else(|| quote!(__falx::Gate), |copy| quote!((&(#copy,)).gate()));
        let mutable_form =
            self.setting.mutable_form.map_or_else(|| quote!(::core::option::Option::None), |form| quote!(#form.find()));
        let shadow = quote! {
            use ::falx::__private::{self as __falx, in_scope::*};
            #decoys
            let __falx_gate = #gate;
            #declarations
            #(#bindings)*
            let __falx_value: #result = '__falx_body: { #value };
            let __falx_answers = __falx::group(#answers);
            __falx::Twin(__falx_value, move || {
                __falx::describe(__falx_answers, #tree, ::core::cfg!(debug_assertions), #mutable_form)
            }, ::core::marker::PhantomData)
        };
        Ok(Translated {
            shadow,
            free_variables: free_variables.into_iter().map(|it| (it.name, it.capturing)).collect(),
        })
    }

    fn node(&mut self, span: Span, kind: ExprKind) -> Expr {
        // Asking rustc for a position is slow, and no message names one in the library or at these nodes.
        let is_silent = matches!(
            kind,
            ExprKind::Literal(_) | ExprKind::Variable(_) | ExprKind::Field(..) | ExprKind::Borrow { .. }
        );
        if !self.setting.is_library && (!is_silent || self.files.is_empty()) {
            self.last_position = self.position(span.unwrap());
        }
        Expr { kind: Box::new(kind), at: self.last_position }
    }

    fn position(&mut self, span: proc_macro::Span) -> Position {
        let name = span.file();
        let file = self.files.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.files.push(name);
            self.files.len() - 1
        });
        Position { file: file as u32, line: span.line() as u32, column: span.column() as u32 }
    }

    fn both(&mut self, span: Span, kind: ExprKind, shadow: TokenStream) -> Both {
        Both { tree: self.node(span, kind), shadow }
    }

    /// A name for a variable of the macro's own.
    fn temporary(&mut self) -> Ident {
        self.temporaries += 1;
        quote::format_ident!("__falx_temporary{}", self.temporaries)
    }

    fn refuse_conditional(&self, attributes: &[syn::Attribute]) -> syn::Result<()> {
        match attributes.iter().find(|it| it.path().is_ident("cfg")) {
            Some(attribute) => Err(Error::new_spanned(
                attribute,
                "`#[cfg]` cannot stand inside device code; use `if cfg!(…)`, or put it on a whole function",
            )),
            None => Ok(()),
        }
    }
}
