//! The walk over expressions: places, literals and operators.

use falx_syntax::{BinaryOp, CompareOp, ExprKind, Literal, Member, NumberType, Primitive, UnaryOp};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{BinOp, Error, Expr, Lit, Pat, UnOp, parse_quote};

use super::scope::Access;
use super::{Both, Translator};
use crate::limits::MAX_EXPRESSION_DEPTH;
use crate::names::near;
use crate::twin::check_types;

impl Translator {
    pub(super) fn expr(&mut self, expr: &Expr) -> syn::Result<Both> {
        self.access(expr, Access::READ)
    }

    /// Counts one level toward the nesting limit.
    pub(super) fn nested(
        &mut self,
        span: Span,
        inside: impl FnOnce(&mut Self) -> syn::Result<Both>,
    ) -> syn::Result<Both> {
        if self.depth >= MAX_EXPRESSION_DEPTH {
            let message = format!(
                "expressions nest over {MAX_EXPRESSION_DEPTH} deep here, which is Falx's limit; name a part with `let`"
            );
            return Err(Error::new(span, message));
        }
        self.depth += 1;
        let result = inside(self);
        self.depth -= 1;
        result
    }

    /// Translates an expression that rustc may coerce from a reference to a reference into a shallower one.
    pub(super) fn coerced(&mut self, expr: &Expr) -> syn::Result<Both> {
        let Both { tree, shadow } = self.passed(expr)?;
        let may_be_deep = match &*tree.kind {
            ExprKind::Variable(_)
            | ExprKind::Field(..)
            | ExprKind::Index { .. }
            | ExprKind::Deref(_)
            | ExprKind::Borrow { .. } => true,
            kind => matches!(kind, ExprKind::Call(..) | ExprKind::MethodCall(..) | ExprKind::CallValue(..)),
        };
        if !may_be_deep {
            return Ok(Both { tree, shadow });
        }
        let (probe, slot) = self.probes.slot();
        let tree = falx_syntax::Expr { at: tree.at, kind: Box::new(ExprKind::Coerce(tree, probe)) };
        Ok(Both { tree, shadow: quote!(__falx_gate.depth(&#slot, #shadow)) })
    }

    pub(super) fn list<'e>(
        &mut self,
        expressions: impl IntoIterator<Item = &'e Expr>,
        translate: fn(&mut Self, &Expr) -> syn::Result<Both>,
    ) -> syn::Result<(Vec<falx_syntax::Expr>, Vec<TokenStream>)> {
        expressions.into_iter().map(|expr| translate(self, expr).map(|it| (it.tree, it.shadow))).collect()
    }

    pub(super) fn access(&mut self, expr: &Expr, access: Access) -> syn::Result<Both> {
        let span = start_of(expr);
        self.refuse_conditional(attributes_of(expr))?;
        self.nested(span, |this| match ungrouped(expr) {
            _ if let Some(literal) = Self::literal_of(expr, NumberType::Matched) => {
                Ok(this.literal(span, expr, literal))
            }
            expr @ (Expr::Lit(_) | Expr::Const(_)) => Ok(this.constant(span, expr)),
            expr @ (Expr::Path(_) | Expr::Field(_)) => this.named_place(span, expr, access),
            Expr::Index(index) => this.index(span, index, access),
            Expr::Unary(unary) => this.unary(span, unary, access),
            Expr::Binary(binary) => this.binary(span, binary),
            Expr::Assign(assign) => this.assign(span, assign),
            Expr::Cast(cast) => this.cast(span, cast),
            Expr::Call(call) => this.call(span, call),
            Expr::MethodCall(call) => this.method_call(call),
            Expr::Struct(record) => this.construct(span, record),
            Expr::Macro(call) => this.macro_call(&call.mac),
            Expr::Closure(closure) => this.closure(closure),
            Expr::Block(syn::ExprBlock { label: Some(label), block, .. }) => this.labelled_block(&label.name, block),
            Expr::Block(block) => this.block(&block.block),
            Expr::Unsafe(block) => {
                this.block(&block.block).map(|Both { tree, shadow }| Both { tree, shadow: quote!(unsafe #shadow) })
            }
            Expr::If(branch) => this.if_else(branch),
            Expr::Match(arms) => this.match_arms(arms),
            Expr::Loop(it) => this.loop_while(it.label.as_ref(), None, &it.body),
            Expr::While(it) => this.loop_while(it.label.as_ref(), Some(&it.cond), &it.body),
            Expr::ForLoop(it) => this.for_each(it),
            Expr::Break(it) => this.break_out(it),
            Expr::Return(it) => this.return_value(it),
            Expr::Try(it) => this.question_mark(it),
            expr => this.simple(span, expr),
        })
    }

    /// The kinds of expression that need a few lines each.
    fn simple(&mut self, span: Span, expr: &Expr) -> syn::Result<Both> {
        let (kind, shadow) = match expr {
            Expr::Continue(it) => {
                (ExprKind::Continue(self.jump_target(span, it.label.as_ref())?), it.to_token_stream())
            }
            Expr::Reference(syn::ExprReference { mutability, expr, .. }) => {
                let Both { tree, shadow } = self.access(expr, Access::changing_if(mutability.is_some()))?;
                (ExprKind::Borrow { mutable: mutability.is_some(), place: tree }, quote!(&#mutability (#shadow)))
            }
            Expr::Tuple(tuple) => {
                let (trees, shadows) = self.list(&tuple.elems, Self::coerced)?;
                (ExprKind::Tuple(trees), quote!((#(#shadows,)*)))
            }
            Expr::Array(array) => {
                let (trees, shadows) = self.list(&array.elems, Self::coerced)?;
                (ExprKind::Array(trees), quote!([#(#shadows),*]))
            }
            Expr::Repeat(syn::ExprRepeat { expr, len, .. }) => {
                let (Both { tree, shadow }, (probe, slot)) = (self.coerced(expr)?, self.probes.slot());
                (ExprKind::Repeat(tree, probe), quote!(__falx_gate.repeat(&#slot, #shadow, [(); #len])))
            }
            Expr::Range(range) => {
                let mut bound = |bound: &Option<Box<Expr>>| {
                    let bound = bound.as_deref().map(|it| self.expr(it)).transpose();
                    bound.map(|it| it.map(|Both { tree, shadow }| (tree, quote!((#shadow)))).unzip())
                };
                let ((start, from), (end, to), limits) = (bound(&range.start)?, bound(&range.end)?, &range.limits);
                (
                    ExprKind::Range { start, end, inclusive: matches!(limits, syn::RangeLimits::Closed(_)) },
                    quote!((#from #limits #to)),
                )
            }
            Expr::Async(_) | Expr::Await(_) => {
                return Err(Error::new_spanned(expr, "a device cannot run `async` code"));
            }
            Expr::RawAddr(_) => {
                return Err(Error::new_spanned(expr, "a device has no raw pointers; use a slice and an index"));
            }
            _ => return Err(Error::new_spanned(expr, "this kind of expression cannot be used on a device")),
        };
        Ok(self.both(span, kind, shadow))
    }

    /// The literal that an expression is, perhaps negated. A number without a suffix gets the type given.
    pub(super) fn literal_of(expr: &Expr, ty: NumberType) -> Option<Literal> {
        let number = |digits: &str, suffix, is_float| Literal::Number {
            digits: digits.to_owned(),
            is_float,
            ty: Primitive::named(suffix).map_or(ty, NumberType::Suffix),
        };
        match ungrouped(expr) {
            Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) if matches!(ungrouped(expr), Expr::Lit(_)) => {
                match Self::literal_of(expr, ty)? {
                    Literal::Number { digits, is_float, ty } if !digits.starts_with('-') => {
                        Some(Literal::Number { digits: format!("-{digits}"), is_float, ty })
                    }
                    _ => None,
                }
            }
            Expr::Lit(literal) => match &literal.lit {
                Lit::Bool(it) => Some(Literal::Bool(it.value)),
                Lit::Char(it) => Some(Literal::Char(it.value())),
                Lit::Str(it) => Some(Literal::Text(it.value())),
                Lit::Byte(it) => Some(number(&it.value().to_string(), "u8", false)),
                Lit::Int(it) => Some(number(it.base10_digits(), it.suffix(), false)),
                Lit::Float(it) => Some(number(it.base10_digits(), it.suffix(), true)),
                _ => None,
            },
            _ => None,
        }
    }

    fn literal(&mut self, span: Span, expr: &Expr, mut literal: Literal) -> Both {
        let mut shadow = expr.to_token_stream();
        if let Literal::Number { ty: ty @ NumberType::Matched, .. } = &mut literal {
            let (probe, slot) = self.probes.slot();
            (*ty, shadow) = (NumberType::Probed(probe), quote!(__falx_gate.primitive(&#slot, #shadow)));
        }
        self.both(span, ExprKind::Literal(literal), shadow)
    }

    /// An expression that the host evaluates.
    pub(super) fn constant(&mut self, span: Span, value: &impl ToTokens) -> Both {
        let (probe, slot) = self.probes.checked(span, "constant");
        self.both(
            span,
            ExprKind::Constant(probe),
            quote!(__falx_gate.constant(&#slot, |__falx_out| __falx_out.put(&#value))),
        )
    }

    /// A path, with any fields of it.
    fn named_place(&mut self, span: Span, expr: &Expr, access: Access) -> syn::Result<Both> {
        let (mut root, mut fields) = (expr, Vec::new());
        while let Expr::Field(field) = root {
            fields.push(&field.member);
            root = ungrouped(&field.base);
        }
        fields.reverse();
        let members: Vec<_> = fields.iter().map(|it| member(it)).collect();
        if let Some((variable, name)) = self.variable_of(root, access) {
            let name = self.shadow_name(name);
            return Ok(Both {
                tree: self.variable_place(span, variable, &members, access),
                shadow: quote!(#name #(.#fields)*),
            });
        }
        let Both { tree, shadow } =
            if let Expr::Path(path) = root { self.item_path(span, path)? } else { self.access(root, access)? };
        let tree = members.into_iter().fold(tree, |base, member| self.node(span, ExprKind::Field(base, member)));
        Ok(Both { tree, shadow: quote!((#shadow) #(.#fields)*) })
    }

    fn variable_of<'e>(&mut self, expr: &'e Expr, access: Access) -> Option<(falx_syntax::Variable, &'e syn::Ident)> {
        let name = simple_name(expr)?;
        let is_free = self.is_free(name);
        let variable = self.look_up(name).map(|(variable, _)| variable);
        Some((variable.or_else(|| is_free.then(|| self.capture_from_host(name, access.capturing())))?, name))
    }

    fn index(&mut self, span: Span, expr: &syn::ExprIndex, access: Access) -> syn::Result<Both> {
        let (base, index) = (self.access(&expr.expr, access.within())?, self.expr(&expr.index)?);
        let ((callee, slot), base_shadow, index_shadow) = (self.probes.slot(), base.shadow, index.shadow);
        let method = if access.changes() { "index_mut" } else { "index" };
        let method = crate::names::twin_of(&syn::Ident::new(method, expr.bracket_token.span.join()));
        let shadow = quote!((*__falx_gate.call(&#slot, (#base_shadow).#method(#index_shadow)).0));
        // rustc blames the brackets where indexing is a call.
        let span = if matches!(ungrouped(&expr.index), Expr::Range(_)) { expr.bracket_token.span.open() } else { span };
        Ok(self.both(span, ExprKind::Index { base: base.tree, index: index.tree, callee }, shadow))
    }

    fn unary(&mut self, span: Span, expr: &syn::ExprUnary, access: Access) -> syn::Result<Both> {
        let Both { tree, shadow } =
            self.access(&expr.expr, if matches!(expr.op, UnOp::Deref(_)) { access.within() } else { Access::READ })?;
        let (op, check, token) = match expr.op {
            UnOp::Neg(_) => (UnaryOp::Neg, "neg", expr.op),
            UnOp::Not(_) => (UnaryOp::Not, "not", expr.op),
            _ => return Ok(self.both(span, ExprKind::Deref(tree), quote!((*(#shadow))))),
        };
        let (probe, slot) = self.probes.checked(span, check);
        Ok(self.both(span, ExprKind::Unary(op, probe, tree), quote!(#token *__falx_gate.operand(&#slot, &(#shadow)))))
    }

    /// Operators stay operators in the shadow, so that rustc's rules for inferring them are untouched.
    fn binary(&mut self, span: Span, expr: &syn::ExprBinary) -> syn::Result<Both> {
        let (token, operator) = (expr.op, operator_of(expr.op));
        let left = self.access(&expr.left, Access::changing_if(matches!(operator, Some((Operator::Assign(_), _)))))?;
        let right = self.expr(&expr.right)?;
        let (a, b) = (left.shadow, right.shadow);
        let Some((operator, check)) = operator else {
            let kind = if matches!(token, BinOp::And(_)) { ExprKind::And } else { ExprKind::Or };
            return Ok(self.both(span, kind(left.tree, right.tree), quote!((#a) #token (#b))));
        };
        let (probe, slot) = self.probes.checked(token.span(), check);
        let (kind, shadow) = match operator {
            Operator::Binary(op) => (
                ExprKind::Binary(op, probe, left.tree, right.tree),
                quote!(__falx_gate.left(&#slot, #a) #token __falx_gate.right(&#slot, #b)),
            ),
            Operator::Assign(op) => (
                ExprKind::AssignOp(op, probe, left.tree, right.tree),
                quote!(*__falx_gate.left_place(&#slot, &(#a)) #token __falx_gate.right(&#slot, #b)),
            ),
            Operator::Compare(op) => (
                ExprKind::Compare(op, probe, left.tree, right.tree),
                quote!(*__falx_gate.left_place(&#slot, &(#a)) #token *__falx_gate.right_place(&#slot, &(#b))),
            ),
        };
        Ok(self.both(span, kind, shadow))
    }

    fn assign(&mut self, span: Span, expr: &syn::ExprAssign) -> syn::Result<Both> {
        let mut parts = Vec::new();
        let pattern = self.assignee(&expr.left, &mut parts)?;
        if !matches!(pattern, Pat::Ident(_)) {
            let value = &expr.right;
            return self.expr(&parse_quote!({ let #pattern = #value; #(#parts)* }));
        }
        // Lowering coerces to the type that is already there, which a variable without a value does not have.
        let is_first = simple_name(ungrouped(&expr.left))
            .and_then(|name| self.look_up(name))
            .is_some_and(|(_, it)| it.is_deferred);
        let value = if is_first { self.coerced(&expr.right)? } else { self.expr(&expr.right)? };
        let target = self.access(&expr.left, Access::CHANGE)?;
        let (a, b, equals) = (target.shadow, value.shadow, expr.eq_token);
        Ok(self.both(span, ExprKind::Assign(target.tree, value.tree), quote!(#a #equals (#b))))
    }

    /// The pattern that the left of a destructuring assignment stands for, and the assignments from its variables.
    fn assignee(&mut self, target: &Expr, assignments: &mut Vec<TokenStream>) -> syn::Result<Pat> {
        let mut each = |targets: &mut dyn Iterator<Item = &Expr>| {
            targets.map(|it| self.assignee(it, assignments)).collect::<syn::Result<Vec<_>>>()
        };
        Ok(match ungrouped(target) {
            Expr::Infer(_) => parse_quote!(_),
            Expr::Range(syn::ExprRange { start: None, end: None, .. }) => parse_quote!(..),
            Expr::Tuple(tuple) => each(&mut tuple.elems.iter()).map(|parts| parse_quote!((#(#parts,)*)))?,
            Expr::Array(array) => each(&mut array.elems.iter()).map(|parts| parse_quote!([#(#parts),*]))?,
            Expr::Call(syn::ExprCall { func, args, .. }) if matches!(ungrouped(func), Expr::Path(_)) => {
                let parts = each(&mut args.iter())?;
                syn::parse::Parser::parse2(Pat::parse_single, quote!(#func(#(#parts),*)))?
            }
            Expr::Struct(syn::ExprStruct { path, fields, dot2_token, .. }) => {
                let (members, parts) =
                    (fields.iter().map(|it| &it.member), each(&mut fields.iter().map(|it| &it.expr))?);
                parse_quote!(#path { #(#members: #parts,)* #dot2_token })
            }
            _ => {
                let name = self.temporary();
                assignments.push(quote!(#target = #name;));
                parse_quote!(#name)
            }
        })
    }

    fn cast(&mut self, span: Span, expr: &syn::ExprCast) -> syn::Result<Both> {
        let mut ty = (*expr.ty).clone();
        check_types(|check| check.visit_type_mut(&mut ty))?;
        if matches!(crate::names::bare(&ty), syn::Type::Reference(_)) {
            let (name, value) = (self.temporary(), &expr.expr);
            return self.expr(&parse_quote!({ let #name: #ty = #value; #name }));
        }
        let (probe, slot) = self.probes.slot();
        let Both { tree, shadow } = self.under_cast(&expr.expr, NumberType::CastTo(probe))?;
        let shadow = quote_spanned!(near(span)=> __falx_gate.primitive(&#slot, (#shadow) as #ty));
        Ok(self.both(span, ExprKind::Cast(tree, probe), shadow))
    }

    /// A cast types the literal under it, also through `-`, `!` and braces. A probe in between would hide that.
    fn under_cast(&mut self, expr: &Expr, ty: NumberType) -> syn::Result<Both> {
        let span = start_of(expr);
        match ungrouped(expr) {
            _ if let Some(literal) = Self::literal_of(expr, ty) => {
                Ok(self.both(span, ExprKind::Literal(literal), expr.to_token_stream()))
            }
            Expr::Block(syn::ExprBlock { label: None, block, .. })
                if let [syn::Stmt::Expr(inner, None)] = &block.stmts[..] =>
            {
                self.under_cast(inner, ty)
            }
            Expr::Unary(syn::ExprUnary { op: op @ (UnOp::Neg(_) | UnOp::Not(_)), expr: inner, .. })
                if ends_in_literal(inner) =>
            {
                let Both { tree, shadow } = self.under_cast(inner, ty)?;
                let (kind, answer) =
                    if matches!(op, UnOp::Neg(_)) { (UnaryOp::Neg, quote!(neg)) } else { (UnaryOp::Not, quote!(not)) };
                // Every primitive gives the same answer.
                let probe =
                    self.probes.answered_by(quote!(__falx::checks::#answer(__falx::slot::<__falx::Typed<i32>>())));
                Ok(self.both(span, ExprKind::Unary(kind, probe, tree), quote!(#op (#shadow))))
            }
            _ if ends_in_literal(expr) => Err(Error::new_spanned(
                expr,
                "give the number that this block ends in a suffix, so that the cast need not choose its type",
            )),
            _ => self.expr(expr),
        }
    }
}

/// Whether an expression's type would be that of a bare number which a cast around it can choose.
fn ends_in_literal(expr: &Expr) -> bool {
    match ungrouped(expr) {
        Expr::Lit(syn::ExprLit { lit: lit @ (Lit::Int(_) | Lit::Float(_)), .. }) => lit.suffix().is_empty(),
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_) | UnOp::Not(_), expr, .. }) => ends_in_literal(expr),
        Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
            matches!(block.stmts.last(), Some(syn::Stmt::Expr(tail, None)) if ends_in_literal(tail))
        }
        _ => false,
    }
}

#[derive(Clone, Copy)]
enum Operator {
    Binary(BinaryOp),
    Assign(BinaryOp),
    Compare(CompareOp),
}

/// An overloadable operator, and the name of its method.
fn operator_of(token: BinOp) -> Option<(Operator, &'static str)> {
    macro_rules! table {
        ($($op:ident $assign:ident $name:literal,)* ; $($compare:ident $compare_name:literal,)*) => {
            match token {
                $(BinOp::$op(_) => Some((Operator::Binary(BinaryOp::$op), $name)),)*
                $(BinOp::$assign(_) => Some((Operator::Assign(BinaryOp::$op), concat!($name, "_assign"))),)*
                $(BinOp::$compare(_) => Some((Operator::Compare(CompareOp::$compare), $compare_name)),)*
                _ => None,
            }
        };
    }
    table! {
        Add AddAssign "add", Sub SubAssign "sub", Mul MulAssign "mul", Div DivAssign "div", Rem RemAssign "rem",
        BitAnd BitAndAssign "bitand", BitOr BitOrAssign "bitor", BitXor BitXorAssign "bitxor",
        Shl ShlAssign "shl", Shr ShrAssign "shr",
        ; Eq "eq", Ne "ne", Lt "lt", Le "le", Gt "gt", Ge "ge",
    }
}

/// An expression without the parentheses or the invisible group of a `macro_rules!` around it.
pub(super) fn ungrouped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => ungrouped(&inner.expr),
        Expr::Group(inner) => ungrouped(&inner.expr),
        expr => expr,
    }
}

pub(super) fn simple_name(expr: &Expr) -> Option<&syn::Ident> {
    if let Expr::Path(syn::ExprPath { qself: None, path, .. }) = expr { path.get_ident() } else { None }
}

pub(super) fn member(member: &syn::Member) -> Member {
    match member {
        syn::Member::Named(name) => Member::Named(name.unraw().to_string()),
        syn::Member::Unnamed(index) => Member::Numbered(index.index),
    }
}

/// The span of an expression's first token, which is where Rust places its panics. `Spanned` would print all of it.
pub(super) fn start_of(expr: &Expr) -> Span {
    match expr {
        Expr::Assign(syn::ExprAssign { left: first, .. })
        | Expr::Binary(syn::ExprBinary { left: first, .. })
        | Expr::Call(syn::ExprCall { func: first, .. })
        | Expr::Cast(syn::ExprCast { expr: first, .. })
        | Expr::Field(syn::ExprField { base: first, .. })
        | Expr::Group(syn::ExprGroup { expr: first, .. })
        | Expr::Index(syn::ExprIndex { expr: first, .. })
        | Expr::MethodCall(syn::ExprMethodCall { receiver: first, .. })
        | Expr::Range(syn::ExprRange { start: Some(first), .. })
        | Expr::Try(syn::ExprTry { expr: first, .. }) => start_of(first),
        Expr::Array(it) => it.bracket_token.span.open(),
        Expr::Block(it) => it.block.brace_token.span.open(),
        Expr::Closure(it) => it.inputs_begin.span,
        Expr::ForLoop(it) => it.for_token.span,
        Expr::If(it) => it.if_token.span,
        Expr::Loop(it) => it.loop_token.span,
        Expr::Match(it) => it.match_token.span,
        Expr::Paren(it) => it.paren_token.span.open(),
        Expr::Path(syn::ExprPath { qself: None, path, .. }) | Expr::Struct(syn::ExprStruct { path, .. }) => {
            path.segments[0].ident.span()
        }
        Expr::Reference(it) => it.and_token.span,
        Expr::Tuple(it) => it.paren_token.span.open(),
        Expr::Unary(it) => it.op.span(),
        Expr::While(it) => it.while_token.span,
        other => other.span(),
    }
}

/// The attributes before an expression. The parser hangs those of a statement on its leftmost part.
fn attributes_of(expr: &Expr) -> &[syn::Attribute] {
    macro_rules! any_of {
        ($($kind:ident)*) => { match expr { $(Expr::$kind(it) => &it.attrs,)* _ => &[] } };
    }
    any_of! {
        Array Assign Binary Block Break Call Cast Closure Const Continue Field ForLoop Group If Index Lit Loop Macro Match
        MethodCall Paren Path Range Reference Repeat Return Struct Try Tuple Unary Unsafe While
    }
}
