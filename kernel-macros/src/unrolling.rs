//! Has the CPU unroll a `for` loop over a captured array of buffers, as the GPU does.
//!
//! LLVM finds such a loop too long, and stable Rust cannot ask it. The macro sees no types, so it
//! copies the body of each loop that may be one, and the capture's type says how many copies run.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprForLoop, ExprIndex, Item, PatIdent, parse_quote};

use crate::copying::can_copy;
use crate::tokens::names;

/// The longest array that the device crate unrolls. Any other number gives the same results.
const COPIES: usize = 32;
/// These ask nothing more of an iterator than an array's and a slice's both have.
const ADAPTERS: [&str; 6] = ["enumerate", "zip", "rev", "skip", "take", "step_by"];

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
        // A closure would capture the count, and might then no longer become a function pointer.
        if !matches!(expr, Expr::Closure(_)) {
            visit_mut::visit_expr_mut(self, expr);
        }
        let Expr::ForLoop(original) = expr else { return };
        let arrays = arrays_of(original, self.captures);
        if arrays.is_empty() || !can_copy(original) {
            return;
        }
        let (private, ExprForLoop { attrs, label, pat, expr: items, body, .. }) =
            (self.private, original);
        hold_arrays_apart(items, private);
        let steps = Ident::new("__sikl_steps", Span::mixed_site());
        let copies = (0..COPIES).map(|copy| {
            let counts = arrays.iter().copied().map(count_of);
            quote!(if #(#copy < #counts)||* { #label for #pat in #steps.one() #body })
        });
        // As in a `for`, the temporaries of `items` last until the loop's end and no longer.
        *expr = Expr::Verbatim(quote!(#(#attrs)* {
            #[allow(unused_imports)]
            use #private::NoArray as _;
            match #items {
                #steps => {
                    let mut #steps = #private::Steps::new(#steps);
                    #(#copies)*
                    if let ::core::option::Option::Some(#steps) = #steps.rest() {
                        #label for #pat in #steps #body
                    }
                }
            };
        }));
        self.counted.extend(arrays);
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

/// Passes through `Apart` whatever the adapters in `items` may take that holds an array by value.
fn hold_arrays_apart(items: &mut Expr, private: &TokenStream) {
    let Expr::MethodCall(call) = items else { return };
    if !ADAPTERS.iter().any(|name| call.method == name) {
        return;
    }
    let hold = |it: &mut Expr| *it = parse_quote!(#private::Apart::new(#it).__sikl_items());
    if call.method == "zip" {
        call.args.iter_mut().for_each(hold);
    }
    match &mut *call.receiver {
        Expr::MethodCall(inner) if inner.method == "into_iter" => hold(&mut call.receiver),
        receiver => hold_arrays_apart(receiver, private),
    }
}

/// The positions of the captures from which each step may take another buffer: as in `f[k][i]`, or
/// in `for b in &f { b[i] }`.
fn arrays_of(original: &ExprForLoop, captures: &[Ident]) -> Vec<usize> {
    let mut uses = Uses::default();
    uses.visit_pat(&original.pat);
    let variables = uses.variables.clone();
    uses.visit_block(&original.body);
    let indexes_own_variable = uses.indexed.iter().any(|(root, _)| variables.contains(root));
    let is_array = |capture: &Ident| {
        let is_indexed = |(root, outer): &(Ident, TokenStream)| {
            root == capture && names(outer.clone()).any(|name| uses.variables.contains(&name))
        };
        uses.indexed.iter().any(is_indexed)
            || indexes_own_variable
                && names(original.expr.to_token_stream()).any(|name| name == *capture)
    };
    (0..captures.len()).filter(|&index| is_array(&captures[index])).collect()
}

#[derive(Default)]
struct Uses {
    variables: Vec<Ident>,
    /// Each variable that is indexed, with all its indices but the last.
    indexed: Vec<(Ident, TokenStream)>,
}

impl Visit<'_> for Uses {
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
        assert!(
            arrays(parse_quote!(for k in 0..n {
                new[0][i] += old[row][k] + old[k]
            }))
            .is_empty()
        );
        assert!(
            arrays(parse_quote!(for v in old.iter() {
                s += v
            }))
            .is_empty()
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

    #[test]
    fn only_what_a_known_adapter_takes_is_held_apart() {
        let held = |mut items: Expr| {
            hold_arrays_apart(&mut items, &quote!(private));
            names(items.to_token_stream()).filter(|name| name == "Apart").count()
        };
        assert_eq!(held(parse_quote!(f.into_iter().zip(g).enumerate())), 2);
        assert_eq!(held(parse_quote!(f.into_iter())), 0);
        assert_eq!(held(parse_quote!(f.into_iter().enumerate().cycle())), 0);
    }
}
