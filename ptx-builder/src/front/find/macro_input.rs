//! Looks into the arguments of macro calls, which are only tokens to the parser.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::ParseStream;
use syn::{Expr, Token};

/// Arguments that are expressions, each with the `,`, `;` or `=>` after it.
pub(super) struct Expressions(Vec<(Expr, TokenStream)>);

impl Expressions {
    pub(super) fn parse(call: &syn::Macro) -> Option<Self> {
        let list = |input: ParseStream<'_>| {
            let mut list = Vec::new();
            while !input.is_empty() {
                let expr = input.parse()?;
                let separator = if input.is_empty() {
                    TokenStream::new()
                } else if input.peek(Token![;]) {
                    input.parse::<Token![;]>()?.into_token_stream()
                } else if input.peek(Token![=>]) {
                    input.parse::<Token![=>]>()?.into_token_stream()
                } else {
                    input.parse::<Token![,]>()?.into_token_stream()
                };
                list.push((expr, separator));
            }
            Ok(Expressions(list))
        };
        // `matches!(launch(..), Err(_) if ..)` starts with an expression and goes on with a pattern.
        let leading = |input: ParseStream<'_>| {
            let expr = input.parse()?;
            input.fork().parse::<Token![,]>()?;
            Ok(Expressions(vec![(expr, input.parse()?)]))
        };
        if call.path.segments.last().is_some_and(|segment| segment.ident == "matches") {
            return call.parse_body_with(leading).ok();
        }
        call.parse_body_with(list).ok()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.0.iter_mut().map(|(expr, _)| expr)
    }

    /// The tokens after the last expression.
    pub(super) fn rest_mut(&mut self) -> Option<&mut TokenStream> {
        self.0.last_mut().map(|(_, rest)| rest)
    }
}

impl ToTokens for Expressions {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        for (expr, separator) in &self.0 {
            expr.to_tokens(tokens);
            separator.to_tokens(tokens);
        }
    }
}

/// The arms of a `cfg_select!`.
pub(super) struct Choices(Vec<(TokenStream, Expr)>);

impl Choices {
    pub(super) fn parse(call: &syn::Macro) -> Option<Self> {
        let arms = |input: ParseStream<'_>| {
            let mut arms = Vec::new();
            while !input.is_empty() {
                let mut predicate = TokenStream::new();
                while !input.peek(Token![=>]) {
                    predicate.extend([input.parse::<TokenTree>()?]);
                }
                input.parse::<Token![=>]>()?;
                let is_block = input.peek(syn::token::Brace);
                arms.push((
                    predicate,
                    if is_block { Expr::Block(input.parse()?) } else { input.parse()? },
                ));
                input.parse::<Option<Token![,]>>()?;
            }
            Ok(Choices(arms))
        };
        let is_it = call.path.segments.last().is_some_and(|segment| segment.ident == "cfg_select");
        is_it.then(|| call.parse_body_with(arms).ok())?
    }

    /// Each arm, with the attribute that would keep it just when it is chosen.
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (syn::Attribute, &mut Expr)> {
        let mut earlier = Vec::new();
        self.0.iter_mut().map(move |(predicate, arm)| {
            let own = Some(predicate.clone()).filter(|predicate| predicate.to_string() != "_");
            let attribute = syn::parse_quote!(#[cfg(all(not(any(#(#earlier),*)), #own))]);
            earlier.extend(own);
            (attribute, arm)
        })
    }
}

impl ToTokens for Choices {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.0.iter().map(|(predicate, arm)| quote::quote!(#predicate => #arm,)));
    }
}

/// The variables that the format strings among `tokens` name, as in `"{x:width$}"`.
pub(super) fn formatted_variables(tokens: &TokenStream) -> Vec<syn::Ident> {
    let mut variables = Vec::new();
    for tree in tokens.clone() {
        let literal = match tree {
            TokenTree::Literal(literal) => syn::Lit::new(literal),
            TokenTree::Group(group) if group.delimiter() == proc_macro2::Delimiter::None => {
                variables.extend(formatted_variables(&group.stream()));
                continue;
            }
            _ => continue,
        };
        let syn::Lit::Str(literal) = literal else { continue };
        let text = literal.value().replace("{{", "");
        for (placeholder, _) in text.split('{').skip(1).filter_map(|rest| rest.split_once('}')) {
            let (argument, format) = placeholder.split_once(':').unwrap_or((placeholder, ""));
            let counts = format.split_inclusive('$').filter_map(|part| part.strip_suffix('$'));
            let counts = counts
                .filter_map(|part| part.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
            for name in counts.map(|name| name.trim_start_matches('0')).chain([argument.trim()]) {
                if let Ok(mut ident) = syn::parse_str::<syn::Ident>(name) {
                    ident.set_span(literal.span());
                    variables.push(ident);
                }
            }
        }
    }
    variables
}
