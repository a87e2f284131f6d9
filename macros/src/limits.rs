//! Refuses input that is too large, before anything recurses over it.

use proc_macro2::{TokenStream, TokenTree};

/// The most tokens in one marked item.
const MAX_TOKENS: usize = 200_000;

/// The most tokens that stand between the item and any one token: brackets around it, and what comes before it in
/// the same statement, element or arm. This bounds the depth of the syntax tree.
const MAX_REACH: usize = 2048;

/// The deepest that brackets may nest.
const MAX_BRACKETS: usize = 96;

/// The deepest that expressions may nest. Each operator, call and `else if` in a chain counts.
pub const MAX_EXPRESSION_DEPTH: usize = 256;

pub fn check(input: &TokenStream) -> syn::Result<()> {
    let mut tokens = 0;
    let mut pending = vec![(input.clone(), 0, 0)];
    while let Some((stream, brackets, outer_reach)) = pending.pop() {
        let mut reach = outer_reach;
        let mut after_braces = false;
        for token in stream {
            tokens += 1;
            reach += 1;
            let excess = if tokens > MAX_TOKENS {
                format!("has over {MAX_TOKENS} tokens")
            } else if reach > MAX_REACH {
                format!("has an expression of over {MAX_REACH} tokens")
            } else if brackets > MAX_BRACKETS {
                format!("nests brackets over {MAX_BRACKETS} deep")
            } else {
                let ends_statement = std::mem::take(&mut after_braces);
                match &token {
                    TokenTree::Group(group) => {
                        after_braces = group.delimiter() == proc_macro2::Delimiter::Brace;
                        pending.push((group.stream(), brackets + 1, reach));
                    }
                    TokenTree::Punct(punct) if matches!(punct.as_char(), ';' | ',') => reach = outer_reach,
                    TokenTree::Ident(word) if ends_statement && word != "else" && word != "as" => reach = outer_reach,
                    TokenTree::Literal(_) if ends_statement => reach = outer_reach,
                    _ => {}
                }
                continue;
            };
            return Err(syn::Error::new(token.span(), format!("this item {excess}, which is Falx's limit; split it")));
        }
    }
    Ok(())
}
