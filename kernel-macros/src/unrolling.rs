//! Has the CPU unroll a `for` loop over a captured array of buffers, as the GPU does.
//!
//! LLVM finds such a loop too long, and stable Rust cannot ask it. The macro sees no types, so it
//! copies the body of each loop that may be one, and the capture's type says how many copies run.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprBreak, ExprForLoop, ExprIndex, Item, PatIdent, parse_quote};

/// The longest array that the device crate unrolls. Any other number gives the same results.
const COPIES: usize = 32;
/// A longer body stays a loop, which also keeps nested loops from multiplying.
const MOST_TOKENS: usize = 512;

/// Unrolls the loops of `body`, and returns statements that must run before `captures` are opened.
pub(crate) fn unroll(body: &mut Expr, captures: &[Ident], private: &TokenStream) -> TokenStream {
    let mut unroller = Unroller { captures, private, counted: Vec::new() };
    unroller.visit_expr_mut(body);
    let counts = captures.iter().enumerate().filter(|(index, _)| unroller.counted.contains(index));
    let count = |(index, capture)| {
        let count = count_of(index);
        quote!(#[allow(unused_variables)] let #count = #private::steps_over(&#capture);)
    };
    counts.map(count).collect()
}

fn count_of(capture: usize) -> Ident {
    format_ident!("__sikl_steps_{capture}", span = Span::mixed_site())
}

struct Unroller<'a> {
    captures: &'a [Ident],
    private: &'a TokenStream,
    /// The positions of the captures whose lengths the new code asks for.
    counted: Vec<usize>,
}

impl VisitMut for Unroller<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let Expr::ForLoop(original) = expr else { return };
        let arrays = arrays_of(original, self.captures);
        if arrays.is_empty() {
            return;
        }
        let ExprForLoop { attrs, label, pat, expr: items, body, .. } = original;
        hold_apart(items);
        let [steps, rest] = ["steps", "rest"].map(|name| Ident::new(name, Span::mixed_site()));
        let copies = (0..COPIES).map(|copy| {
            let counts = arrays.iter().copied().map(count_of);
            quote!(if #(#copy < #counts)||* { #label for #pat in #steps.one() #body })
        });
        let private = self.private;
        // As in a `for`, the temporaries of `items` last until the loop's end and no longer.
        *expr = Expr::Verbatim(quote!(#(#attrs)* {
            match #private::Steps::new(#items) {
                mut #steps => {
                    #(#copies)*
                    if let ::core::option::Option::Some(#rest) = #steps.rest() {
                        #label for #pat in #rest #body
                    }
                }
            };
        }));
        self.counted.extend(arrays);
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

/// Has the adapters in `items` borrow each iterator that may hold an array by value. LLVM keeps that
/// in memory, and would keep their counters and pointers there with it.
fn hold_apart(items: &mut Expr) {
    let is_call_of = |expr: &Expr, names: &[&str]| match expr {
        Expr::MethodCall(call) => names.iter().any(|name| call.method == name),
        _ => false,
    };
    let is_adapter = is_call_of(items, &["enumerate", "zip", "rev", "skip", "take", "step_by"]);
    let (true, Expr::MethodCall(call)) = (is_adapter, items) else { return };
    if call.method == "zip"
        && is_call_of(&call.receiver, &["iter", "iter_mut", "into_iter", "enumerate", "zip"])
        && let Some(other @ (Expr::Path(_) | Expr::Call(_))) = call.args.first_mut()
    {
        *other = parse_quote!(&mut ::core::iter::IntoIterator::into_iter(#other));
    }
    let receiver = &mut *call.receiver;
    match is_call_of(receiver, &["into_iter"]) {
        true => *receiver = parse_quote!((&mut #receiver)),
        false => hold_apart(receiver),
    }
}

/// The positions of the captures from which each step may take another buffer: as in `f[k][i]`, or
/// in `for b in &f { b[i] }`. There are none if the body cannot be copied.
fn arrays_of(original: &ExprForLoop, captures: &[Ident]) -> Vec<usize> {
    let mut contents = Contents::default();
    contents.visit_pat(&original.pat);
    let variables = std::mem::take(&mut contents.variables);
    contents.visit_block(&original.body);
    if contents.is_unique || leaves(original.body.to_token_stream()).len() > MOST_TOKENS {
        return Vec::new();
    }
    let changes = |name: &Ident| variables.contains(name) || contents.variables.contains(name);
    let indexes_own_variable = contents.indexed.iter().any(|(root, _)| variables.contains(root));
    let is_array = |capture: &Ident| {
        let is_indexed = |(root, outer): &(Ident, TokenStream)| {
            root == capture && names(outer.clone()).any(|name| changes(&name))
        };
        contents.indexed.iter().any(is_indexed)
            || indexes_own_variable
                && names(original.expr.to_token_stream()).any(|name| name == *capture)
    };
    (0..captures.len()).filter(|&index| is_array(&captures[index])).collect()
}

#[derive(Default)]
struct Contents {
    variables: Vec<Ident>,
    /// Each variable that is indexed, with all its indices but the last.
    indexed: Vec<(Ident, TokenStream)>,
    /// Whether two copies might not compile. An impl would be repeated, and so would a move
    /// before a `break`.
    is_unique: bool,
}

impl Visit<'_> for Contents {
    fn visit_pat_ident(&mut self, pattern: &PatIdent) {
        self.variables.push(pattern.ident.clone());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_expr_index(&mut self, whole: &ExprIndex) {
        let (mut root, mut outer) = (&*whole.expr, TokenStream::new());
        while let Expr::Index(ExprIndex { expr, index, .. }) = root {
            index.to_tokens(&mut outer);
            root = expr;
        }
        if let Expr::Path(root) = root {
            self.indexed.extend(root.path.get_ident().map(|root| (root.clone(), outer)));
        }
        visit::visit_expr_index(self, whole);
    }

    fn visit_expr_break(&mut self, _: &ExprBreak) {
        self.is_unique = true;
    }

    fn visit_item(&mut self, item: &Item) {
        self.is_unique |= !matches!(item, Item::Const(_) | Item::Use(_));
    }
}

fn leaves(tokens: TokenStream) -> Vec<TokenTree> {
    let inside = |tree| match tree {
        TokenTree::Group(group) => leaves(group.stream()),
        leaf => vec![leaf],
    };
    tokens.into_iter().flat_map(inside).collect()
}

fn names(tokens: TokenStream) -> impl Iterator<Item = Ident> {
    leaves(tokens).into_iter().filter_map(|leaf| match leaf {
        TokenTree::Ident(name) => Some(name),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arrays(original: ExprForLoop) -> Vec<usize> {
        arrays_of(&original, &[parse_quote!(old), parse_quote!(new)])
    }

    #[test]
    fn a_capture_counts_if_the_steps_choose_among_its_members() {
        assert_eq!(
            arrays(parse_quote!(for k in 0..9 {
                new[k][i] = old[OPPOSITE[k]][i]
            })),
            [0, 1]
        );
        assert_eq!(
            arrays(parse_quote!(for k in 0..9 {
                let j = 8 - k;
                s += old[0][j][i]
            })),
            [0]
        );
        assert_eq!(
            arrays(parse_quote!(for (b, v) in new.iter_mut().zip(f) {
                b[i] = v
            })),
            [1]
        );
        assert_eq!(
            arrays(parse_quote!(for k in 0..n {
                new[0][i] += old[row][k] + old[k]
            })),
            []
        );
        assert_eq!(
            arrays(parse_quote!(for v in old.iter() {
                s += v
            })),
            []
        );
    }

    #[test]
    fn a_body_that_cannot_be_copied_is_left() {
        assert_eq!(
            arrays(parse_quote!(for k in 0..9 {
                drop((old[k][i], owned));
                break;
            })),
            []
        );
        assert_eq!(
            arrays(parse_quote!(for k in 0..9 {
                impl Mine {}
                s += old[k][i]
            })),
            []
        );
    }

    #[test]
    fn only_the_inner_of_two_loops_is_copied() {
        let mut body = parse_quote!(for k in 0..9 {
            for j in 0..9 {
                new[k][i] += old[j][i]
            }
        });
        let counts = unroll(&mut body, &[parse_quote!(old), parse_quote!(new)], &quote!(private));
        assert_eq!(names(body.to_token_stream()).filter(|name| name == "old").count(), COPIES + 1);
        assert!(!names(counts).any(|name| name == "new"));
    }
}
