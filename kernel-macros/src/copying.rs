//! Whether several copies of a loop's body compile and mean the same as one.

use proc_macro2::{Spacing, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{AttrStyle, Expr, ExprForLoop, Item, Macro};

use crate::tokens::{leaves, names};

/// A longer body stays a loop, which also keeps nested loops from multiplying.
const MOST_TOKENS: usize = 512;
/// Any other macro may hide a `break`, a closure or an item.
const PLAIN_MACROS: [&str; 8] = [
    "assert",
    "assert_eq",
    "assert_ne",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "panic",
    "unreachable",
];
/// The result of these methods holds no closure of their chain.
const CONSUMERS: [&str; 6] = ["all", "any", "fold", "for_each", "product", "sum"];

pub(crate) fn can_copy(original: &ExprForLoop) -> bool {
    let (body, mut search) = (original.body.to_token_stream(), Search { has_obstacle: false });
    search.visit_block(&original.body);
    !search.has_obstacle
        && original.attrs.iter().all(|it| matches!(it.style, AttrStyle::Outer))
        && leaves(body.clone()).len() <= MOST_TOKENS
        // rustc would not see that a move before it is the last.
        && !names(body).any(|name| name == "break")
}

/// Looks for what is another thing in each copy: an item, or a type with no name that may outlive its step.
struct Search {
    has_obstacle: bool,
}

impl Search {
    /// Visits an argument that its call uses up.
    fn visit_consumed(&mut self, argument: &Expr) {
        match argument {
            Expr::Closure(closure) => self.visit_expr(&closure.body),
            _ => self.visit_expr(argument),
        }
    }
}

impl Visit<'_> for Search {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Closure(_) | Expr::Async(_) => self.has_obstacle = true,
            Expr::MethodCall(last) if CONSUMERS.iter().any(|name| last.method == name) => {
                let mut link = expr;
                while let Expr::MethodCall(call) = link {
                    call.args.iter().for_each(|argument| self.visit_consumed(argument));
                    link = &call.receiver;
                }
                self.visit_expr(link);
            }
            // That is what `inlining` has made of `std::array::from_fn`.
            Expr::Call(call)
                if names(call.func.to_token_stream()).any(|name| name == "array_of") =>
            {
                call.args.iter().for_each(|argument| self.visit_consumed(argument));
            }
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_item(&mut self, item: &Item) {
        self.has_obstacle |= !matches!(item, Item::Const(_) | Item::Use(_));
        visit::visit_item(self, item);
    }

    fn visit_macro(&mut self, call: &Macro) {
        let has_call = |pair: &[TokenTree]| match pair {
            [TokenTree::Ident(_), TokenTree::Punct(mark)] => {
                mark.as_char() == '!' && mark.spacing() == Spacing::Alone
            }
            _ => false,
        };
        self.has_obstacle |= !PLAIN_MACROS.iter().any(|name| call.path.is_ident(name))
            || leaves(call.tokens.clone()).windows(2).any(has_call);
    }
}

#[cfg(test)]
mod tests {
    use quote::quote;
    use syn::parse_quote;

    use super::*;

    #[test]
    fn a_body_is_copied_only_if_all_of_it_is_in_sight_and_repeatable() {
        for (body, expected) in [
            (quote!(if a[k] != 0 { continue } assert!(k != 3 && !b);), true),
            (quote!(const TWO: u32 = 2; s += (0..3).map(|d| c[d]).sum::<u32>();), true),
            (quote!(m = private::array_of(|d| m[d] + 1);), true),
            (quote!(drop(owned); break;), false),
            (quote!(best = Some(|x| x + k);), false),
            (quote!(later = Some(all.iter().map(|x| x + k));), false),
            (quote!(all.iter().for_each(|x| best = Some(|| x));), false),
            (
                quote!(
                    const _: () = {
                        impl Mine {}
                    };
                ),
                false,
            ),
            (quote!(s += tick!();), false),
            (quote!(assert!(tick!() > 0);), false),
            (quote!(#![allow(unused)] s += 1;), false),
        ] {
            assert_eq!(can_copy(&parse_quote!(for k in 0..9 { #body })), expected, "{body}");
        }
    }
}
