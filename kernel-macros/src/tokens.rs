//! The tokens of a stream, whatever groups they are in.

use proc_macro2::{Ident, TokenStream, TokenTree};

pub(crate) fn leaves(tokens: TokenStream) -> Vec<TokenTree> {
    let inside = |tree| match tree {
        TokenTree::Group(group) => leaves(group.stream()),
        leaf => vec![leaf],
    };
    tokens.into_iter().flat_map(inside).collect()
}

pub(crate) fn names(tokens: TokenStream) -> impl Iterator<Item = Ident> {
    leaves(tokens).into_iter().filter_map(|leaf| match leaf {
        TokenTree::Ident(name) => Some(name),
        _ => None,
    })
}
