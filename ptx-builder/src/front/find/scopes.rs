//! Which local variables are in scope. A name that is none of them is an item, not a capture.

use syn::visit::{self, Visit};
use syn::{Attribute, Ident, Pat};

use super::condition::Condition;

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

/// A variable of the host that a name in a kernel may stand for.
pub(super) struct Outer {
    /// Of its innermost declaration.
    pub(super) depth: usize,
    /// When the host declares it.
    pub(super) declared: Condition,
    /// When a variable of the kernel hides it.
    pub(super) hidden: Condition,
}

#[derive(Clone, Default)]
pub(super) struct Scopes {
    /// Innermost last, each with the `cfg` on its own declaration.
    variables: Vec<(Variable, Condition)>,
    /// Also those that have gone out of scope.
    pub(super) ever_bound: Vec<Variable>,
    /// The `cfg`s on the code around, outermost first.
    cfgs: Vec<Condition>,
}

impl Scopes {
    /// The number of variables in scope, to [`Scopes::leave`] back to.
    pub(super) fn depth(&self) -> usize {
        self.variables.len()
    }

    pub(super) fn leave(&mut self, depth: usize) {
        self.variables.truncate(depth);
    }

    /// Takes out the variables above `depth`, which exist only where `attribute` keeps code.
    pub(super) fn set_aside(
        &mut self,
        depth: usize,
        attribute: &Attribute,
    ) -> Vec<(Variable, Condition)> {
        let kept = Condition::of(std::slice::from_ref(attribute));
        let variables = self.variables.drain(depth..);
        variables.map(|(variable, own)| (variable, own.and(kept.clone()))).collect()
    }

    pub(super) fn restore(&mut self, variables: Vec<(Variable, Condition)>) {
        self.variables.extend(variables);
    }

    /// Enters code with these attributes, and tells what to [`Scopes::leave_cfg`] back to.
    pub(super) fn enter_cfg(&mut self, attributes: &[Attribute]) -> usize {
        let outer = self.cfgs.len();
        if !attributes.is_empty() {
            self.cfgs.push(Condition::of(attributes));
        }
        outer
    }

    pub(super) fn leave_cfg(&mut self, outer: usize) {
        self.cfgs.truncate(outer);
    }

    /// When the code at hand is compiled.
    pub(super) fn condition(&self) -> Condition {
        self.cfgs.iter().cloned().fold(Condition::ALWAYS, Condition::and)
    }

    /// The depth at which the variable that `ident` names was bound.
    pub(super) fn resolve(&self, ident: &Ident) -> Option<usize> {
        let wanted = Variable::of(ident);
        let exact = self.variables.iter().rposition(|(variable, _)| *variable == wanted);
        // Other macros give their tokens contexts that do not separate variables.
        exact.or_else(|| {
            self.variables.iter().rposition(|(variable, _)| variable.name == wanted.name)
        })
    }

    /// The variable below `kernel_depth` that `ident` names, in any configuration.
    pub(super) fn resolve_outer(&self, ident: &Ident, kernel_depth: usize) -> Option<Outer> {
        let innermost = self.resolve(ident)?;
        let (mut depth, mut declared, mut hidden) = (None, Condition::NEVER, Condition::NEVER);
        for (index, (variable, condition)) in self.variables[..=innermost].iter().enumerate().rev()
        {
            if *variable != self.variables[innermost].0 {
                continue;
            }
            if index < kernel_depth {
                depth = depth.or(Some(index));
                declared = declared.or(condition.clone());
            } else {
                hidden = hidden.or(condition.clone());
            }
            if condition.is_always() {
                break;
            }
        }
        Some(Outer { depth: depth?, declared, hidden })
    }

    fn push(&mut self, ident: &Ident, condition: Condition) {
        self.variables.push((Variable::of(ident), condition));
        self.ever_bound.push(Variable::of(ident));
    }

    pub(super) fn bind_parameters(&mut self, signature: &syn::Signature) {
        for input in &signature.inputs {
            match input {
                syn::FnArg::Receiver(receiver) => self.push(
                    &Ident::new("self", receiver.self_token.span),
                    Condition::of(&receiver.attrs),
                ),
                syn::FnArg::Typed(typed) => self.bind_if(&typed.attrs, &typed.pat, false),
            }
        }
    }

    /// Binds a pattern's names. In one that may fail, a capitalised name is taken for a constant.
    pub(super) fn bind(&mut self, pattern: &Pat, refutable: bool) {
        self.bind_if(&[], pattern, refutable);
    }

    /// Binds them for the configurations that keep a declaration with these attributes.
    pub(super) fn bind_if(&mut self, attributes: &[Attribute], pattern: &Pat, refutable: bool) {
        struct Names<'a> {
            scopes: &'a mut Scopes,
            refutable: bool,
            condition: Condition,
        }
        impl Visit<'_> for Names<'_> {
            fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
                if !(self.refutable && pattern.ident.to_string().starts_with(char::is_uppercase)) {
                    self.scopes.push(&pattern.ident, self.condition.clone());
                }
                visit::visit_pat_ident(self, pattern);
            }

            fn visit_field_pat(&mut self, field: &syn::FieldPat) {
                let inner = self.condition.clone().and(Condition::of(&field.attrs));
                let outer = std::mem::replace(&mut self.condition, inner);
                self.visit_pat(&field.pat);
                self.condition = outer;
            }
        }
        Names { scopes: self, refutable, condition: Condition::of(attributes) }.visit_pat(pattern);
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
                let outer = self.scopes.enter_cfg(&local.attrs);
                self.visit_local_init_mut(init);
                self.scopes.leave_cfg(outer);
            }
            let refutable = local.init.as_ref().is_some_and(|init| init.diverge.is_some());
            self.scopes.bind_if(&local.attrs, &local.pat, refutable);
        }

        fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
            let depth = self.scopes.depth();
            for input in &closure.inputs {
                self.scopes.bind_if(
                    $crate::front::find::condition::parameter_attributes(input),
                    input,
                    false,
                );
            }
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
            let outer = self.scopes.enter_cfg(&arm.attrs);
            if let Some((_, guard)) = &mut arm.guard {
                self.visit_expr_mut(guard);
            }
            self.visit_expr_mut(&mut arm.body);
            self.scopes.leave_cfg(outer);
            self.scopes.leave(depth);
        }
    };
}
pub(super) use scope_tracking;
