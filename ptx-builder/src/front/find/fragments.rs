//! Keeps the precedence of the `$fragments` in a function that `macro_rules!` made.
//!
//! They arrive in invisible brackets, which rustc ignores once a procedural macro has handled them:
//! `$sum * 2` would become `a + b * 2`.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use syn::Expr;

/// Puts real parentheses around the fragments that are operations.
pub fn parenthesise_fragments(tokens: TokenStream) -> TokenStream {
    let trees: Vec<TokenTree> = tokens.into_iter().collect();
    let is_dot = |index: usize| matches!(trees.get(index), Some(TokenTree::Punct(punct)) if punct.as_char() == '.');
    let rewrite = |(index, tree): (usize, &TokenTree)| {
        let TokenTree::Group(group) = tree else { return tree.clone() };
        let is_fragment = group.delimiter() == Delimiter::None;
        let needs_parentheses = match is_fragment.then(|| syn::parse2(group.stream())) {
            // A negative literal may be the end of a range pattern, where parentheses are not allowed.
            Some(Ok(Expr::Unary(_) | Expr::Reference(_))) => {
                let is_bracket = matches!(trees.get(index + 1), Some(TokenTree::Group(next)) if next.delimiter() != Delimiter::Brace);
                is_bracket || (is_dot(index + 1) && !is_dot(index + 2))
            }
            Some(Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Closure(_) | Expr::Range(_))) => true,
            _ => false,
        };
        let inner = parenthesise_fragments(group.stream());
        let (delimiter, span) = match needs_parentheses {
            true => (Delimiter::Parenthesis, Span::mixed_site().located_at(group.span())),
            false => (group.delimiter(), group.span()),
        };
        let mut rewritten = Group::new(delimiter, inner);
        rewritten.set_span(span);
        rewritten.into()
    };
    // Rebuilding a group loses the positions of its brackets, so leave alone what has no fragments.
    let rewrite_if_needed = |(index, tree)| {
        if has_fragment(tree) { rewrite((index, tree)) } else { TokenTree::clone(tree) }
    };
    trees.iter().enumerate().map(rewrite_if_needed).collect()
}

fn has_fragment(tree: &TokenTree) -> bool {
    matches!(tree, TokenTree::Group(group) if group.delimiter() == Delimiter::None || group.stream().into_iter().any(|inner| has_fragment(&inner)))
}
