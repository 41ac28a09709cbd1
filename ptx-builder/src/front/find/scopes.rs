//! Which local variables are in scope. A name that is none of them is an item, not a capture.

use syn::visit::{self, Visit};
use syn::{Ident, Pat};

/// A variable's name, and the macro expansion that it comes from. `macro_rules!` keeps variables
/// of one name apart by that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Variable {
    pub(super) name: String,
    pub(super) context: String,
}

impl Variable {
    pub(super) fn of(ident: &Ident) -> Self {
        // A span prints as `#3 bytes(1..2)`, and no stable call tells the context.
        let printed = format!("{:?}", ident.span());
        let context = printed.strip_prefix('#').and_then(|rest| rest.split(' ').next());
        Variable { name: ident.to_string(), context: context.unwrap_or_default().into() }
    }
}

#[derive(Clone, Default)]
pub(super) struct Scopes {
    /// Innermost last.
    variables: Vec<Variable>,
    /// Also those that have gone out of scope.
    pub(super) ever_bound: Vec<Variable>,
}

impl Scopes {
    /// The number of variables in scope, to [`Scopes::leave`] back to.
    pub(super) fn depth(&self) -> usize {
        self.variables.len()
    }

    pub(super) fn leave(&mut self, depth: usize) {
        self.variables.truncate(depth);
    }

    /// The depth at which the variable that `ident` names was bound.
    pub(super) fn resolve(&self, ident: &Ident) -> Option<usize> {
        let wanted = Variable::of(ident);
        let exact = self.variables.iter().rposition(|variable| *variable == wanted);
        // Other macros give their tokens contexts that do not separate variables.
        exact.or_else(|| self.variables.iter().rposition(|variable| variable.name == wanted.name))
    }

    fn push(&mut self, ident: &Ident) {
        self.variables.push(Variable::of(ident));
        self.ever_bound.push(Variable::of(ident));
    }

    pub(super) fn bind_parameters(&mut self, signature: &syn::Signature) {
        for input in &signature.inputs {
            match input {
                syn::FnArg::Receiver(receiver) => {
                    self.push(&Ident::new("self", receiver.self_token.span))
                }
                syn::FnArg::Typed(typed) => self.bind(&typed.pat, false),
            }
        }
    }

    /// Binds a pattern's names. In one that may fail, a capitalised name is taken for a constant.
    pub(super) fn bind(&mut self, pattern: &Pat, refutable: bool) {
        struct Names<'a>(&'a mut Scopes, bool);
        impl Visit<'_> for Names<'_> {
            fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
                if !(self.1 && pattern.ident.to_string().starts_with(char::is_uppercase)) {
                    self.0.push(&pattern.ident);
                }
                visit::visit_pat_ident(self, pattern);
            }
        }
        Names(self, refutable).visit_pat(pattern);
    }
}

/// The `VisitMut` methods that keep `self.scopes` up to date.
macro_rules! scope_tracking {
    () => {
        fn visit_block_mut(&mut self, block: &mut syn::Block) {
            let depth = self.scopes.depth();
            syn::visit_mut::visit_block_mut(self, block);
            self.scopes.leave(depth);
        }

        fn visit_local_mut(&mut self, local: &mut syn::Local) {
            if let Some(init) = &mut local.init {
                self.visit_local_init_mut(init);
            }
            let refutable = local.init.as_ref().is_some_and(|init| init.diverge.is_some());
            self.scopes.bind(&local.pat, refutable);
        }

        fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
            let depth = self.scopes.depth();
            closure.inputs.iter().for_each(|input| self.scopes.bind(input, false));
            self.visit_expr_mut(&mut closure.body);
            self.scopes.leave(depth);
        }

        fn visit_expr_let_mut(&mut self, test: &mut syn::ExprLet) {
            self.visit_expr_mut(&mut test.expr);
            self.scopes.bind(&test.pat, true);
        }

        fn visit_expr_if_mut(&mut self, branch: &mut syn::ExprIf) {
            let depth = self.scopes.depth();
            self.visit_expr_mut(&mut branch.cond);
            self.visit_block_mut(&mut branch.then_branch);
            self.scopes.leave(depth);
            if let Some((_, otherwise)) = &mut branch.else_branch {
                self.visit_expr_mut(otherwise);
            }
        }

        fn visit_expr_while_mut(&mut self, repeat: &mut syn::ExprWhile) {
            let depth = self.scopes.depth();
            syn::visit_mut::visit_expr_while_mut(self, repeat);
            self.scopes.leave(depth);
        }

        fn visit_expr_for_loop_mut(&mut self, repeat: &mut syn::ExprForLoop) {
            self.visit_expr_mut(&mut repeat.expr);
            let depth = self.scopes.depth();
            self.scopes.bind(&repeat.pat, false);
            self.visit_block_mut(&mut repeat.body);
            self.scopes.leave(depth);
        }

        fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
            let depth = self.scopes.depth();
            self.scopes.bind(&arm.pat, true);
            if let Some((_, guard)) = &mut arm.guard {
                self.visit_expr_mut(guard);
            }
            self.visit_expr_mut(&mut arm.body);
            self.scopes.leave(depth);
        }
    };
}
pub(super) use scope_tracking;
