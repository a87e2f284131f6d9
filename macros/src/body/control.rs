//! Blocks, branches, loops, jumps and closures.

use falx_syntax::{Arm, Body, Closure, ExprKind, Statement};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Block, Error, Expr, Ident, Item, Lifetime, Pat, Stmt, UseTree, parse_quote, parse_quote_spanned};

use super::patterns::borrows_mutably;
use super::scope::{Access, Jump};
use super::variants::{has_alternatives, inspected};
use super::{Both, Translator};
use crate::device::is_device_mark;
use crate::names::near;

/// A block of more statements than this declares its own slots.
const LONG_BLOCK: usize = 6;

impl Translator {
    /// Translates a block. The shadow has its braces.
    pub(super) fn block(&mut self, block: &Block) -> syn::Result<Both> {
        // A probe may name one of the block's items, so its slot cannot be filled from outside.
        let is_group = block.stmts.len() > LONG_BLOCK || block.stmts.iter().any(|it| matches!(it, Stmt::Item(_)));
        self.blocks += 1;
        let both = self.scoped(|this| {
            if is_group {
                this.probes.open_group();
            }
            for statement in &block.stmts {
                if let Stmt::Item(item) = statement {
                    values_of(item).into_iter().for_each(|name| this.scope.bind(name, None, false, false));
                }
            }
            for statement in &block.stmts {
                if let Stmt::Item(Item::Use(import)) = statement
                    && has_glob(&import.tree)
                {
                    this.refuse_hidden_variables(import);
                }
            }
            let (mut trees, mut shadow, mut tail) = (Vec::new(), TokenStream::new(), None);
            for (index, statement) in block.stmts.iter().enumerate() {
                let is_last = index + 1 == block.stmts.len();
                let code = match statement {
                    Stmt::Item(Item::Fn(inner)) if !inner.attrs.iter().any(is_device_mark) => inner_function(inner),
                    Stmt::Item(item) => item.to_token_stream(),
                    Stmt::Local(local) => {
                        let (tree, code) = this.local(local)?;
                        trees.push(tree);
                        code
                    }
                    Stmt::Expr(expr, None) if is_last => {
                        tail = Some(this.coerced(expr)?);
                        TokenStream::new()
                    }
                    Stmt::Expr(expr, _) => {
                        let Both { tree, shadow } = this.expr(expr)?;
                        trees.push(Statement::Expr(tree));
                        quote!(#shadow;)
                    }
                    Stmt::Macro(call) => {
                        this.refuse_conditional(&call.attrs)?;
                        let Both { tree, shadow } = this.macro_call(&call.mac)?;
                        if is_last && call.semi_token.is_none() {
                            tail = Some(Both { tree, shadow });
                            TokenStream::new()
                        } else {
                            trees.push(Statement::Expr(tree));
                            quote!(#shadow;)
                        }
                    }
                };
                shadow.extend(is_group.then(|| this.probes.declarations()));
                shadow.extend(code);
            }
            shadow.extend(is_group.then(|| this.probes.hand_over()));
            let (tail, tail_shadow) = tail.map(|Both { tree, shadow }| (tree, shadow)).unzip();
            Ok(this.both(block.brace_token.span.open(), ExprKind::Block(trees, tail), quote!({ #shadow #tail_shadow })))
        });
        self.blocks -= 1;
        both
    }

    /// A glob import may hide any variable around its block, and only rustc knows which.
    fn refuse_hidden_variables(&mut self, import: &syn::ItemUse) {
        let names: Vec<_> = self.scope.variables().cloned().collect();
        let check = quote::quote_spanned! {near(import.span())=>
            { #(let #names = __falx::hiding::Absent;)* { #import #(__falx::hiding::is_variable(&#names);)* } }
        };
        self.probes.aside(check);
    }

    fn local(&mut self, local: &syn::Local) -> syn::Result<(Statement, TokenStream)> {
        self.refuse_conditional(&local.attrs)?;
        let Some(init) = &local.init else {
            let (pattern, shadow) = self.pattern(&local.pat, false, true)?;
            return Ok((Statement::Let { pattern, value: None, otherwise: None }, quote!(let #shadow;)));
        };
        let changes = borrows_mutably(&local.pat);
        let is_coerced =
            matches!(&local.pat, Pat::Type(typed) if !changes && crate::names::primitive_of(&typed.ty).is_none());
        let Both { tree: value, shadow: value_shadow } = match (is_coerced, changes) {
            (true, _) => self.coerced(&init.expr)?,
            (_, true) => self.access(&init.expr, Access::CHANGE)?,
            _ => self.passed(&init.expr)?,
        };
        let (otherwise, otherwise_shadow) = self.optional(init.diverge.as_ref().map(|(_, block)| &**block))?;
        let (pattern, shadow) = self.pattern(&local.pat, otherwise.is_some(), false)?;
        let arms = self.take_arms();
        let value_shadow = match &local.pat {
            Pat::Type(syn::PatType { ty, .. }) if !arms.is_empty() => quote!({ let it: #ty = #value_shadow; it }),
            _ => value_shadow,
        };
        let value_shadow = inspected(value_shadow, &arms);
        let code = match otherwise_shadow {
            Some(otherwise) => quote!(let #shadow = (#value_shadow) else #otherwise;),
            None => quote!(let #shadow = #value_shadow;),
        };
        Ok((Statement::Let { pattern, value: Some(value), otherwise }, code))
    }

    /// Translates an expression that may be absent, and that gives a value to what is around it.
    pub(super) fn optional(
        &mut self,
        expr: Option<&Expr>,
    ) -> syn::Result<(Option<falx_syntax::Expr>, Option<TokenStream>)> {
        Ok(expr.map(|expr| self.coerced(expr)).transpose()?.map(|it| (it.tree, it.shadow)).unzip())
    }

    /// Translates a condition, whose `let`s stay in scope.
    fn condition(&mut self, condition: &Expr) -> syn::Result<Both> {
        match condition {
            Expr::Let(test) => {
                let Both { tree, shadow } = self.access(&test.expr, Access::changing_if(borrows_mutably(&test.pat)))?;
                let (pattern, pattern_shadow) = self.refutable(&test.pat)?;
                let shadow = inspected(shadow, &self.take_arms());
                Ok(self.both(
                    test.let_token.span,
                    ExprKind::Let(pattern, tree),
                    quote!(let #pattern_shadow = (#shadow)),
                ))
            }
            Expr::Binary(chain) if matches!(chain.op, syn::BinOp::And(_)) => self.nested(chain.op.span(), |this| {
                let (left, right) = (this.condition(&chain.left)?, this.condition(&chain.right)?);
                let (a, b) = (left.shadow, right.shadow);
                Ok(this.both(chain.op.span(), ExprKind::And(left.tree, right.tree), quote!(#a && #b)))
            }),
            _ => self.expr(condition).map(|Both { tree, shadow }| Both { tree, shadow: quote!((#shadow)) }),
        }
    }

    pub(super) fn if_else(&mut self, expr: &syn::ExprIf) -> syn::Result<Both> {
        let (condition, then) =
            self.scoped(|this| Ok((this.condition(&expr.cond)?, this.block(&expr.then_branch)?)))?;
        let (otherwise, otherwise_shadow) = self.optional(expr.else_branch.as_ref().map(|(_, branch)| &**branch))?;
        let (test, body, otherwise_shadow) = (condition.shadow, then.shadow, otherwise_shadow.into_iter());
        let shadow = quote!(if #test #body #(else { #otherwise_shadow })*);
        Ok(self.both(expr.if_token.span, ExprKind::If(condition.tree, then.tree, otherwise), shadow))
    }

    pub(super) fn match_arms(&mut self, expr: &syn::ExprMatch) -> syn::Result<Both> {
        let changes = expr.arms.iter().any(|arm| borrows_mutably(split_guard(&arm.pat).0));
        let Both { tree: scrutinee, shadow } = self.access(&expr.expr, Access::changing_if(changes))?;
        let (mut arms, mut shadows, mut asking) = (Vec::new(), Vec::new(), TokenStream::new());
        for arm in &expr.arms {
            self.refuse_conditional(&arm.attrs)?;
            self.scoped(|this| {
                let (pattern, guard) = split_guard(&arm.pat);
                let (pattern, pattern_shadow) = this.refutable(pattern)?;
                asking.extend(this.take_arms());
                let (guard, guard_shadow) =
                    guard.map(|it| this.condition(it)).transpose()?.map(|it| (it.tree, it.shadow)).unzip();
                let (Both { tree: value, shadow }, guard_shadow) = (this.coerced(&arm.body)?, guard_shadow.into_iter());
                arms.push(Arm { pattern, guard, value });
                shadows.push(quote!(#pattern_shadow #(if #guard_shadow)* => { #shadow }));
                Ok(())
            })?;
        }
        let shadow = inspected(shadow, &asking);
        Ok(self.both(expr.match_token.span, ExprKind::Match(scrutinee, arms), quote!(match (#shadow) { #(#shadows)* })))
    }

    pub(super) fn labelled_block(&mut self, name: &Lifetime, block: &Block) -> syn::Result<Both> {
        let (Both { tree, shadow }, label, _) = self.jumpable(Jump::Block(name.clone()), |this| this.block(block))?;
        Ok(self.both(name.span(), ExprKind::Labelled(label, tree), quote!(#name: #shadow)))
    }

    /// `loop`, or `while` if there is a condition.
    pub(super) fn loop_while(
        &mut self,
        name: Option<&syn::Label>,
        condition: Option<&Expr>,
        body: &Block,
    ) -> syn::Result<Both> {
        let jump = Jump::Loop(name.map(|it| it.name.clone()));
        let translate = |this: &mut Self| Ok((condition.map(|it| this.condition(it)).transpose()?, this.block(body)?));
        let ((condition, Both { tree, shadow }), label, _) = self.jumpable(jump, translate)?;
        let (condition, test) = condition.map(|it| (it.tree, it.shadow)).unzip();
        let head = test.map_or_else(|| quote!(loop), |test| quote!(while #test));
        Ok(self.both(
            body.brace_token.span.open(),
            ExprKind::Loop { label, condition, body: tree },
            quote!(#name #head #shadow),
        ))
    }

    pub(super) fn for_each(&mut self, expr: &syn::ExprForLoop) -> syn::Result<Both> {
        if has_alternatives(&expr.pat) {
            let mut plain = expr.clone();
            let (binding, body) = (self.bind_later(&mut plain.pat), &expr.body);
            plain.body = parse_quote!({ #binding #body });
            return self.for_each(&plain);
        }
        let Both { tree: source, shadow: source_shadow } = self.expr(&expr.expr)?;
        let span = super::expressions::start_of(&expr.expr);
        let (into_iter, slot) = self.probes.checked(span, "iterate");
        let calls = std::array::from_fn(|index| if index == 0 { into_iter } else { self.probes.following() });
        let jump = Jump::Loop(expr.label.as_ref().map(|it| it.name.clone()));
        let translate = |this: &mut Self| Ok((this.irrefutable(&expr.pat)?, this.block(&expr.body)?));
        let (((pattern, pattern_shadow), Both { tree: body, shadow }), label, _) = self.jumpable(jump, translate)?;
        let name = &expr.label;
        let shadow = quote!(#name for #pattern_shadow in __falx_gate.typed(&#slot, #source_shadow) #shadow);
        Ok(self.both(span, ExprKind::For { label, pattern, source, calls, body }, shadow))
    }

    /// Replaces a pattern by a variable, and gives the `let` that matches that. Only there can its value be inspected.
    fn bind_later(&mut self, pattern: &mut Pat) -> TokenStream {
        if let Pat::Type(typed) = pattern {
            return self.bind_later(&mut typed.pat);
        }
        let name = self.temporary();
        let written = std::mem::replace(pattern, parse_quote!(mut #name));
        quote!(let (#written) = #name;)
    }

    pub(super) fn break_out(&mut self, expr: &syn::ExprBreak) -> syn::Result<Both> {
        let (span, name) = (expr.break_token.span, &expr.label);
        let (label, (value, shadow)) = (self.jump_target(span, name.as_ref())?, self.optional(expr.expr.as_deref())?);
        let shadow = shadow.into_iter();
        Ok(self.both(span, ExprKind::Break(label, value), quote!(break #name #((#shadow))*)))
    }

    pub(super) fn return_value(&mut self, expr: &syn::ExprReturn) -> syn::Result<Both> {
        let ((label, leaves_function), (value, shadow)) = (self.return_target(), self.optional(expr.expr.as_deref())?);
        let (keyword, shadow) =
            (if leaves_function { quote!(break '__falx_body) } else { quote!(return) }, shadow.into_iter());
        Ok(self.both(expr.return_token.span, ExprKind::Break(label, value), quote!(#keyword #((#shadow))*)))
    }

    /// `value?`, by way of the library's own `Try`.
    pub(super) fn question_mark(&mut self, expr: &syn::ExprTry) -> syn::Result<Both> {
        let (value, name) = (&expr.expr, self.temporary());
        self.expr(&parse_quote_spanned! {near(expr.question_token.span)=>
            match __falx::Try::branch(#value) {
                ::core::result::Result::Ok(#name) => #name,
                ::core::result::Result::Err(#name) => return __falx::FromResidual::from_residual(#name),
            }
        })
    }

    /// Translates what a `return` leaves.
    pub(super) fn returning(
        &mut self,
        span: Span,
        jump: Jump,
        inside: impl FnOnce(&mut Self) -> syn::Result<Both>,
    ) -> syn::Result<Both> {
        let (body, label, is_used) = self.jumpable(jump, inside)?;
        Ok(if is_used { self.both(span, ExprKind::Labelled(label, body.tree), body.shadow) } else { body })
    }

    pub(super) fn closure(&mut self, closure: &syn::ExprClosure) -> syn::Result<Both> {
        let syn::ExprClosure { lifetimes, capture, output, .. } = closure;
        let span = closure.inputs_begin.span;
        if closure.asyncness.is_some() {
            return Err(Error::new(span, "a device cannot run `async` code"));
        }
        if closure.inputs.iter().any(has_alternatives) {
            let (mut plain, body) = (closure.clone(), &closure.body);
            let bindings: Vec<_> =
                plain.inputs.iter_mut().filter(|it| has_alternatives(it)).map(|it| self.bind_later(it)).collect();
            plain.body = parse_quote!({ #(#bindings)* #body });
            return self.closure(&plain);
        }
        let ((parameters, body), captures) = self.capturing(capture.is_some(), |this| {
            let parameters =
                closure.inputs.iter().map(|input| this.irrefutable(input)).collect::<syn::Result<Vec<_>>>()?;
            Ok((parameters, this.returning(span, Jump::Closure, |this| this.coerced(&closure.body))?))
        })?;
        let ((parameters, inputs), value): ((Vec<_>, Vec<_>), _) = (parameters.into_iter().unzip(), body.shadow);
        let tree = Closure { is_move: capture.is_some(), captures, body: Body { parameters, value: body.tree } };
        // After `loop {}` nothing is borrow-checked, and probes borrow and move freely.
        Ok(self.both(
            span,
            ExprKind::Closure(tree),
            quote!(#lifetimes #capture |#(#inputs),*| #output { loop {} #value }),
        ))
    }
}

/// The shadow of an unmarked function inside a body.
fn inner_function(function: &syn::ItemFn) -> TokenStream {
    let name = &function.sig.ident;
    match function.sig.constness {
        // Only this body can call it.
        None => quote!(#[::falx::device] #function),
        // It may be for constants alone. An empty companion keeps a call from finding that of a marked namesake.
        Some(_) => quote!(#function enum #name {}),
    }
}

/// The names by which an item hides the variables around its block.
fn values_of(item: &Item) -> Vec<&Ident> {
    fn imported(tree: &UseTree) -> Vec<&Ident> {
        match tree {
            UseTree::Path(path) => imported(&path.tree),
            UseTree::Name(syn::UseName { ident: name }) | UseTree::Rename(syn::UseRename { rename: name, .. }) => {
                vec![name]
            }
            UseTree::Group(group) => group.items.iter().flat_map(imported).collect(),
            UseTree::Glob(_) => Vec::new(),
        }
    }
    match item {
        Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. })
        | Item::Const(syn::ItemConst { ident, .. })
        | Item::Static(syn::ItemStatic { ident, .. }) => vec![ident],
        Item::Use(import) => imported(&import.tree),
        _ => Vec::new(),
    }
}

fn has_glob(tree: &UseTree) -> bool {
    match tree {
        UseTree::Path(path) => has_glob(&path.tree),
        UseTree::Group(group) => group.items.iter().any(has_glob),
        _ => matches!(tree, UseTree::Glob(_)),
    }
}

fn split_guard(pattern: &Pat) -> (&Pat, Option<&Expr>) {
    match pattern {
        Pat::Guard(guarded) => (&guarded.pat, Some(&guarded.guard)),
        _ => (pattern, None),
    }
}
