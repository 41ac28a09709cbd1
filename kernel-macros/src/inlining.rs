//! Has the CPU inline a kernel's own closures, as the GPU does.
//!
//! LLVM's limits leave out one with a few checked accesses. The kernel's views then go through
//! memory for each item, and its loop cannot be vectorised.

use proc_macro2::{Span, TokenStream};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Expr, ExprCall, ExprMethodCall, ExprPath, Item, Local, Pat, Path, parse_quote,
    parse_quote_spanned,
};

/// `body` with the same meaning and the same closures.
pub(crate) fn inline_all(body: &Expr, private: &TokenStream) -> Expr {
    let mut body = body.clone();
    Inliner { private }.visit_expr_mut(&mut body);
    body
}

struct Inliner<'a> {
    private: &'a TokenStream,
}

/// Stable Rust takes the attribute only in some places, and a block around a closure changes what is
/// inferred for it. So only arguments are marked, and the values of plain `let`s.
fn mark(expr: &mut Expr) -> bool {
    let Expr::Closure(closure) = expr else { return false };
    let is_free = closure.attrs.is_empty() && closure.asyncness.is_none();
    if is_free {
        closure.attrs.push(parse_quote!(#[inline(always)]));
    }
    is_free
}

impl VisitMut for Inliner<'_> {
    fn visit_local_mut(&mut self, local: &mut Local) {
        visit_mut::visit_local_mut(self, local);
        if let (Pat::Ident(name), Some(init)) = (&local.pat, &mut local.init)
            && init.diverge.is_none()
            && mark(&mut init.expr)
        {
            let (span, closure) = (Span::mixed_site().located_at(name.ident.span()), &init.expr);
            init.expr = parse_quote_spanned!(span=> { #closure });
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        match expr {
            Expr::Call(ExprCall { args, .. }) | Expr::MethodCall(ExprMethodCall { args, .. }) => {
                for argument in args {
                    mark(argument);
                }
            }
            Expr::Path(ExprPath { qself: None, path, .. }) if is_from_fn(path) => {
                let (private, generics) = (self.private, &path.segments[2].arguments);
                *path = parse_quote!(#private::array_of #generics);
            }
            _ => {}
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

/// A shorter path might name another function.
fn is_from_fn(path: &Path) -> bool {
    let names: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    names == ["std", "array", "from_fn"] || names == ["core", "array", "from_fn"]
}

#[cfg(test)]
mod tests {
    use quote::{ToTokens, quote};

    use super::*;

    fn text(expr: Expr) -> String {
        expr.into_token_stream().to_string()
    }

    #[test]
    fn closures_are_marked_and_the_standard_from_fn_is_replaced() {
        let body = parse_quote!({
            let twice = |k| 2 * k;
            std::array::from_fn::<_, 3, _>(|k| all.map(move |j| j + k))
        });
        let expected = parse_quote!({
            let twice = {
                #[inline(always)]
                |k| 2 * k
            };
            private::array_of::<_, 3, _>(
                #[inline(always)]
                |k| {
                    all.map(
                        #[inline(always)]
                        move |j| j + k,
                    )
                },
            )
        });
        let bare = |expr| text(expr).replace(['{', '}', ' ', ','], "");
        assert_eq!(bare(inline_all(&body, &quote!(private))), bare(expected));
    }

    #[test]
    fn the_users_choices_and_namesakes_are_left() {
        let body: Expr = parse_quote!({
            fn item() -> impl Fn() {
                || ()
            }
            let coerced = [|v: f32| v, |v: f32| -v];
            from_fn(
                #[inline(never)]
                |k| mine::array::from_fn(k),
            )
        });
        assert_eq!(text(inline_all(&body, &quote!(private))), text(body));
    }
}
