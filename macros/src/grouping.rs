//! Keeps the grouping of a `macro_rules!` fragment.
//!
//! rustc ignores the invisible brackets around `$expression` in what a procedural macro returns, so `$e * 2` would come
//! to mean `x + 1 * 2`.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::Expr;

use crate::names::near;

/// Puts parentheses around each fragment whose meaning could depend on them.
pub fn make_visible(tokens: TokenStream) -> TokenStream {
    rewritten(&tokens).unwrap_or(tokens)
}

/// Gives nothing where nothing changes, so that other tokens keep all that rustc knows of them.
fn rewritten(tokens: &TokenStream) -> Option<TokenStream> {
    let mut trees: Vec<_> = tokens.clone().into_iter().collect();
    let mut has_changed = false;
    for index in 0..trees.len() {
        let TokenTree::Group(group) = &trees[index] else { continue };
        if group.delimiter() == Delimiter::Bracket && index > 0 && is_punct(&trees[index - 1], "#") {
            continue;
        }
        let is_loose = group.delimiter() == Delimiter::None && needs_parentheses(group.stream(), &trees[index + 1..]);
        let inner = rewritten(&group.stream());
        if is_loose || inner.is_some() {
            let delimiter = if is_loose { Delimiter::Parenthesis } else { group.delimiter() };
            let mut changed = Group::new(delimiter, inner.unwrap_or_else(|| group.stream()));
            changed.set_span(if is_loose { near(group.span()) } else { group.span() });
            (trees[index], has_changed) = (changed.into(), true);
        }
    }
    has_changed.then(|| trees.into_iter().collect())
}

fn needs_parentheses(fragment: TokenStream, following: &[TokenTree]) -> bool {
    let has_postfix = match following {
        [dot, next, ..] if is_punct(dot, ".") => !is_punct(next, "."),
        [TokenTree::Group(group), ..] => matches!(group.delimiter(), Delimiter::Parenthesis | Delimiter::Bracket),
        [next, ..] => is_punct(next, "?"),
        [] => false,
    };
    match syn::parse2(fragment) {
        Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_) | Expr::Closure(_) | Expr::Return(_) | Expr::Break(_)) => {
            true
        }
        Ok(Expr::Unary(_) | Expr::Reference(_) | Expr::Field(_)) => has_postfix,
        // These would end a statement that they start.
        Ok(Expr::If(_) | Expr::Match(_) | Expr::Block(_)) => {
            has_postfix || following.first().is_some_and(|next| is_punct(next, "*-&|+"))
        }
        _ => false,
    }
}

fn is_punct(token: &TokenTree, any_of: &str) -> bool {
    matches!(token, TokenTree::Punct(punct) if any_of.contains(punct.as_char()))
}
