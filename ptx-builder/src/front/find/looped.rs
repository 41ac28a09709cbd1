//! Rewrites a kernel's body so that it awaits its group calls, for the CPU to run it as loops.
//!
//! That needs every such call to be in sight. So the item and its groups may only be the receivers
//! of their own methods, or get a name by a plain `let`. A body that does more with them, or waits
//! inside a closure or a macro's call, is left alone and runs on stacks.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprClosure, ExprMethodCall, Item, Pat};

use super::scopes::Variable;
use super::unwrapped;

/// A value through which an item can wait.
#[derive(Clone, Copy, PartialEq)]
enum Handle {
    Item,
    WorkGroup,
    SubGroup,
}

/// What a handle's method does.
enum Method {
    Asks,
    Gives(Handle),
    Waits,
    /// It waits, and returns a type that the caller chooses.
    Exchanges,
}

impl Handle {
    /// There is none for a name that only a trait of the user's can have.
    fn method(self, name: &Ident) -> Option<Method> {
        use Handle::{Item, SubGroup, WorkGroup};
        Some(match (self, name.to_string().as_str()) {
            (Item, "id" | "local_id" | "group_id" | "local_range" | "group_range")
            | (WorkGroup, "rank" | "size")
            | (SubGroup, "id" | "count" | "lane" | "size") => Method::Asks,
            (Item, "group") => Method::Gives(WorkGroup),
            (Item, "sub_group") => Method::Gives(SubGroup),
            (_, "barrier")
            | (Item, "pause")
            | (WorkGroup | SubGroup, "any" | "all" | "none")
            | (SubGroup, "ballot") => Method::Waits,
            (
                WorkGroup | SubGroup,
                "broadcast" | "reduce" | "inclusive_scan" | "exclusive_scan",
            )
            | (SubGroup, "shuffle" | "shuffle_up" | "shuffle_down" | "shuffle_xor") => {
                Method::Exchanges
            }
            _ => return None,
        })
    }
}

/// The body of a launch's `closure`, with each group call awaited through the variable `looped`.
/// There is none if the body makes no such call, or may make one that does not show.
pub fn awaiting_body(closure: &ExprClosure, looped: &Ident, private: &TokenStream) -> Option<Expr> {
    let [item] = Vec::from_iter(&closure.inputs)[..] else { return None };
    let handles = vec![(Variable::of(plain_name(item)?), Handle::Item)];
    let mut rewriter =
        Rewriter { looped, private, handles, can_await: true, waits: false, is_blind: false };
    let mut body = (*closure.body).clone();
    rewriter.visit_expr_mut(&mut body);
    (rewriter.waits && !rewriter.is_blind).then_some(body)
}

/// The variable of a pattern that is no more than a name, with or without a type.
fn plain_name(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(name) if name.attrs.is_empty() && name.by_ref.is_none() => {
            name.subpat.is_none().then_some(&name.ident)
        }
        Pat::Type(typed) if typed.attrs.is_empty() => plain_name(&typed.pat),
        _ => None,
    }
}

struct Rewriter<'a> {
    looped: &'a Ident,
    private: &'a TokenStream,
    /// Those in scope, innermost last.
    handles: Vec<(Variable, Handle)>,
    can_await: bool,
    waits: bool,
    /// Whether a group call may be out of sight.
    is_blind: bool,
}

impl Rewriter<'_> {
    fn named(&mut self, ident: &Ident) -> Option<Handle> {
        let wanted = Variable::of(ident);
        let (found, handle) = self.handles.iter().rfind(|(it, _)| it.name == wanted.name)?;
        // Whether a namesake from another macro is the same variable depends on that macro's kind.
        self.is_blind |= *found != wanted;
        Some(*handle)
    }

    fn handle(&mut self, expr: &Expr) -> Option<Handle> {
        match unwrapped(expr) {
            Expr::Path(path) if path.qself.is_none() => self.named(path.path.get_ident()?),
            Expr::MethodCall(call) if call.args.is_empty() => {
                match self.handle(&call.receiver)?.method(&call.method)? {
                    Method::Gives(handle) => Some(handle),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Visits the two sides of a `let`, and gathers the handles that it names.
    fn bind(&mut self, pattern: &mut Pat, value: &mut Expr, bound: &mut Vec<(Variable, Handle)>) {
        if let (Some(name), Some(handle)) = (plain_name(pattern), self.handle(value)) {
            return bound.push((Variable::of(name), handle));
        }
        let is_certain = |part: &Pat| !matches!(part, Pat::Rest(_));
        match (pattern, value) {
            (Pat::Tuple(names), Expr::Tuple(values))
                if names.elems.len() == values.elems.len()
                    && names.elems.iter().all(is_certain) =>
            {
                for (pattern, value) in names.elems.iter_mut().zip(&mut values.elems) {
                    self.bind(pattern, value, bound);
                }
            }
            (pattern, value) => {
                self.visit_expr_mut(value);
                self.visit_pat_mut(pattern);
            }
        }
    }

    fn awaited(&self, call: &ExprMethodCall, handle: Handle, method: &Method) -> TokenStream {
        let ExprMethodCall { attrs, receiver, method: name, turbofish, args, .. } = call;
        let (looped, span) = (self.looped, Span::mixed_site().located_at(name.span()));
        let (private, receiver) = (self.private, unwrapped(receiver));
        // The plain body would call a user's trait method that takes the handle by value. This makes one ambiguous.
        let receiver = quote_spanned!(span=> ({
            use #private::NoNamesake as _;
            let () = #receiver.#name();
            #receiver
        }));
        let receiver = match handle {
            Handle::Item => quote_spanned!(span=> ({ let _ = &#receiver; #looped })),
            Handle::WorkGroup => quote_spanned!(span=> #looped.group(#receiver)),
            Handle::SubGroup => quote_spanned!(span=> #looped.sub_group(#receiver)),
        };
        let Method::Exchanges = method else {
            return quote_spanned!(span=> #(#attrs)* #receiver.#name #turbofish (#args).await);
        };
        // The type that the caller expects has to reach the arguments, and would stop at `.await`.
        quote_spanned!(span=> #(#attrs)* (match #receiver.of_values #turbofish () {
            ::core::result::Result::Err(__sikl_expected) => __sikl_expected,
            ::core::result::Result::Ok(__sikl_group) => __sikl_group.#name(#args).await,
        }))
    }

    /// In a macro's input, a handle may only be asked for a number.
    fn scan(&mut self, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        for (index, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Group(group) => self.scan(group.stream()),
                TokenTree::Ident(ident) => {
                    let handle = self.named(ident);
                    self.is_blind |= handle.is_some_and(|it| !only_asks(it, &tokens[index + 1..]));
                }
                _ => {}
            }
        }
    }
}

/// Whether the tokens after a handle are like `.local_id()` or `.group().rank()`.
fn only_asks(handle: Handle, tokens: &[TokenTree]) -> bool {
    let [TokenTree::Punct(dot), TokenTree::Ident(name), TokenTree::Group(_), rest @ ..] = tokens
    else {
        return false;
    };
    match handle.method(name).filter(|_| dot.as_char() == '.') {
        Some(Method::Asks) => true,
        Some(Method::Gives(handle)) => only_asks(handle, rest),
        _ => false,
    }
}

impl VisitMut for Rewriter<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if self.handle(expr).is_some() {
            self.is_blind = true;
        } else if let Expr::MethodCall(call) = expr
            && let Some(handle) = self.handle(&call.receiver)
        {
            call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            match handle.method(&call.method) {
                Some(Method::Asks) => {}
                Some(method @ (Method::Waits | Method::Exchanges)) if self.can_await => {
                    *expr = Expr::Verbatim(self.awaited(call, handle, &method));
                    self.waits = true;
                }
                _ => self.is_blind = true,
            }
        } else if let Expr::Verbatim(tokens) = expr {
            self.scan(tokens.clone());
        } else {
            let can_await = self.can_await && !matches!(expr, Expr::Closure(_) | Expr::Async(_));
            let outer = std::mem::replace(&mut self.can_await, can_await);
            visit_mut::visit_expr_mut(self, expr);
            self.can_await = outer;
        }
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut ExprClosure) {
        let hidden = Vec::from_iter(closure.inputs.iter().filter_map(plain_name).map(Variable::of));
        let outer = self.handles.clone();
        self.handles.retain(|(variable, _)| !hidden.contains(variable));
        visit_mut::visit_expr_closure_mut(self, closure);
        self.handles = outer;
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        let outer = self.handles.len();
        visit_mut::visit_block_mut(self, block);
        self.handles.truncate(outer);
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        match &mut local.init {
            Some(init) if local.attrs.is_empty() && init.diverge.is_none() => {
                let mut bound = Vec::new();
                self.bind(&mut local.pat, &mut init.expr, &mut bound);
                self.handles.append(&mut bound);
            }
            _ => visit_mut::visit_local_mut(self, local),
        }
    }

    /// Another variable takes a handle's name.
    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        self.is_blind |= self.named(&pattern.ident).is_some();
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        self.scan(call.tokens.clone());
    }

    /// The body will exist twice, which a `static` or an `impl` must not.
    fn visit_item_mut(&mut self, item: &mut Item) {
        match item {
            Item::Macro(item) => self.scan(quote!(#item)),
            Item::Const(_) | Item::Enum(_) | Item::Fn(_) | Item::Struct(_) => {
                let mut inner = OnlyOnce(false);
                visit_mut::visit_item_mut(&mut inner, item);
                self.is_blind |= inner.0;
            }
            Item::Type(_) | Item::Use(_) => {}
            _ => self.is_blind = true,
        }
    }
}

/// Finds whether an item holds one that must not exist twice.
struct OnlyOnce(bool);

impl VisitMut for OnlyOnce {
    fn visit_item_mut(&mut self, item: &mut Item) {
        self.0 |= matches!(item, Item::Impl(_) | Item::Static(_));
        visit_mut::visit_item_mut(self, item);
    }
}

#[cfg(test)]
mod tests {
    use quote::ToTokens;

    use super::*;

    /// How many calls the second form awaits, if there is one.
    fn awaits(body: &str) -> Option<usize> {
        let closure = syn::parse_str(&format!("|it: NdItem<'_>| {{ {body} }}")).unwrap();
        let body =
            awaiting_body(&closure, &Ident::new("looped", Span::call_site()), &quote!(private))?;
        Some(body.to_token_stream().to_string().matches("await").count())
    }

    #[test]
    fn calls_in_sight_are_awaited() {
        for (body, count) in [
            ("for _ in 0..n { if a[it.id()] { it.barrier() } else { it.pause() } }", 2),
            ("it.group().reduce(it.sub_group().shuffle(1, 0), |a, b| a + b);", 2),
            ("let (k, g) = (1, it.group()); let h: WorkGroup = g; h.any(g.rank() > k);", 1),
            ("it.barrier(); assert!(it.group().rank() < it.local_id()[0]);", 1),
            ("let g = it.group(); a.map(|g| g.any()); a.map(|_| g.size()); g.barrier();", 1),
            ("{ let g = it.group(); g.barrier(); } g.any(true);", 1),
        ] {
            assert_eq!(awaits(body), Some(count), "{body}");
        }
    }

    #[test]
    fn a_body_that_may_wait_out_of_sight_is_left_alone() {
        for hidden in [
            "helper(it)",
            "helper(&it.group())",
            "it.users_own()",
            "it.group().ballot(true)",
            "Holder { it }",
            "(0..2).for_each(|_| it.barrier())",
            "assert!(it.sub_group().all(true))",
            "sync!(it)",
            "macro_rules! sync { () => { it.barrier() } }",
            "let g = it.group(); let g = 1",
            "let mut g = it.group(); g = other",
            "#[cfg(test)] let g = it.group()",
            "let ref g = it.group()",
            "impl Trait for Type {}",
            "const _: () = { impl Trait for Type {} }",
            "fn nested() { static TABLE: u8 = 0; }",
        ] {
            assert_eq!(awaits(&format!("it.barrier(); {hidden};")), None, "{hidden}");
        }
        assert_eq!(awaits("out[it.id()] = it.group().rank()"), None);
    }
}
