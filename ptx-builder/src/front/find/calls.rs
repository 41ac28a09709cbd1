//! Finds the captures that a method call may write, as in `c[i].normalise()`. Only rustc can tell if it does.

use syn::visit::{self, Visit};
use syn::{Expr, ExprClosure, Ident, Pat};

use super::scopes::Variable;
use super::unwrapped;

/// The methods that a written view has.
const QUERIES: [&str; 4] = ["len", "is_empty", "shape", "shape_of"];

/// What an expression says of the place inside it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Usage {
    /// It is named, in any way.
    Named,
    /// It is named in a way that a written view allows.
    Allowed,
    /// A method is called on its own element, or on a part of that.
    Called,
}

/// The expression inside `expr` that, if it is a place, has such a usage.
pub(super) fn usage(expr: &Expr, is_own: impl Fn(&Expr) -> bool) -> Option<(&Expr, Usage)> {
    match expr {
        Expr::Index(index) if is_own(&index.index) => Some((&index.expr, Usage::Allowed)),
        Expr::MethodCall(call) => {
            let mut receiver = unwrapped(&call.receiver);
            loop {
                receiver = unwrapped(match receiver {
                    Expr::Index(index) if is_own(&index.index) => {
                        return Some((&index.expr, Usage::Called));
                    }
                    Expr::Index(index) => &index.expr,
                    Expr::Field(field) => &field.base,
                    _ => break,
                });
            }
            QUERIES
                .iter()
                .any(|name| call.method == name)
                .then_some((&call.receiver, Usage::Allowed))
        }
        _ => None,
    }
}

/// `it` from `it.id()`, and otherwise the expression itself.
pub(super) fn without_id_call(expr: &Expr) -> &Expr {
    match unwrapped(expr) {
        Expr::MethodCall(call) if call.method == "id" && call.args.is_empty() => {
            unwrapped(&call.receiver)
        }
        other => other,
    }
}

/// The variables that are declared as `let i = it.id()`, where neither name is `bound` again.
pub(super) fn id_aliases(
    closure: &ExprClosure,
    parameter: &Ident,
    bound: &[Variable],
) -> Vec<Ident> {
    struct Finder<'a>(&'a Ident, Vec<Ident>);
    impl Visit<'_> for Finder<'_> {
        fn visit_local(&mut self, local: &syn::Local) {
            local.init.iter().for_each(|init| self.bind(&local.pat, &init.expr));
            visit::visit_local(self, local);
        }
    }
    impl Finder<'_> {
        fn bind(&mut self, pattern: &Pat, value: &Expr) {
            match (pattern, without_id_call(value)) {
                (Pat::Type(typed), _) => self.bind(&typed.pat, value),
                (Pat::Tuple(patterns), Expr::Tuple(values))
                    if patterns.elems.len() == values.elems.len() =>
                {
                    patterns
                        .elems
                        .iter()
                        .zip(&values.elems)
                        .for_each(|(one, value)| self.bind(one, value))
                }
                (Pat::Ident(name), Expr::Path(path))
                    if name.by_ref.is_none() && path.path.is_ident(self.0) =>
                {
                    self.1.push(name.ident.clone())
                }
                _ => {}
            }
        }
    }
    let mut finder = Finder(parameter, Vec::new());
    finder.visit_expr(&closure.body);
    let is_single =
        |name: &Ident| bound.iter().filter(|variable| *name == variable.name).count() == 1;
    finder.1.into_iter().filter(|alias| is_single(alias) && is_single(parameter)).collect()
}
