//! Finds the launches and marked closures in a `#[kernel]` item and analyses their captures.

mod calls;
mod captures;
pub(crate) mod condition;
mod fragments;
mod looped;
mod macro_input;
mod options;
mod record;
mod scopes;

use proc_macro2::{Span, TokenStream};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, ExprClosure, ExprMethodCall};

pub use captures::{Access, Capture};
pub use condition::Condition;
use condition::parameter_attributes;
pub use fragments::parenthesise_fragments;
pub use looped::awaiting_body;
use scopes::{Scopes, scope_tracking};

/// A closure that runs on the device, with its captured places renamed to plain variables.
pub struct Found {
    /// The launch without its closure, or `None` for a marked closure.
    pub launch: Option<ExprMethodCall>,
    /// The closure.
    pub closure: ExprClosure,
    /// What it captures, in order of first use.
    pub captures: Vec<Capture>,
    /// The errors that it has only in some configurations, each under its `cfg`.
    pub conditional_errors: TokenStream,
}

/// Replaces each launch and marked closure in `item` by what `lower` makes of it, and each that
/// cannot be lowered by its errors.
pub fn lower_item(item: &mut syn::Item, lower: &mut dyn FnMut(Found) -> TokenStream) {
    Finder { scopes: Scopes::default(), lower, receiver: Receiver::Other, lowered: 0 }
        .visit_item_mut(item);
}

/// Whether this is `#[kernel]`, under any path.
pub fn is_kernel(attribute: &Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|segment| segment.ident == "kernel")
}

/// Whether `call` has the name and the number of arguments of a launch.
fn is_launch(call: &ExprMethodCall) -> bool {
    (call.method == "parallel_for" && call.args.len() == 2)
        || (call.method == "single_task" && call.args.len() == 1)
}

/// Sees through the parentheses and the invisible groups around an expression.
fn unwrapped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
            unwrapped(expr)
        }
        _ => expr,
    }
}

/// Fails with the mistakes that every configuration has. rustc decides on the others.
fn conditional_errors(mistakes: Vec<captures::Mistake>) -> syn::Result<TokenStream> {
    let mut certain: Option<syn::Error> = None;
    let mut conditional = TokenStream::new();
    for (condition, error) in mistakes {
        match (condition.attribute(), &mut certain) {
            (Some(cfg), _) => conditional.extend([cfg, error.into_compile_error()]),
            (None, Some(all)) => all.combine(error),
            (None, None) => certain = Some(error),
        }
    }
    certain.map_or(Ok(conditional), Err)
}

/// How the function around a kernel takes `self`.
#[derive(Clone, Copy, PartialEq)]
enum Receiver {
    Shared,
    Mutable,
    Other,
}

struct Finder<'a> {
    scopes: Scopes,
    lower: &'a mut dyn FnMut(Found) -> TokenStream,
    receiver: Receiver,
    lowered: usize,
}

impl Finder<'_> {
    fn launch(&mut self, call: &mut ExprMethodCall) -> syn::Result<TokenStream> {
        let last = call.args.pop().expect("a launch has arguments").into_value();
        visit_mut::visit_expr_method_call_mut(self, call);
        let Expr::Closure(closure) = unwrapped(&last) else {
            let advice = "a kernel must be a closure written in the launch itself, as in \
                          `q.parallel_for(n, |i| helper(a[i]))`";
            return Err(syn::Error::new_spanned(&last, advice));
        };
        let expected = call.args.len();
        let certain = closure
            .inputs
            .iter()
            .filter(|input| Condition::of(parameter_attributes(input)).is_always());
        if !(certain.count()..=closure.inputs.len()).contains(&expected) {
            let form =
                if expected == 0 { "no argument: `|| ..`" } else { "one argument: `|i| ..`" };
            return Err(syn::Error::new(
                closure.or1_token.span,
                format!("this kernel takes {form}"),
            ));
        }
        self.found(Some(call.clone()), closure.clone())
    }

    fn found(
        &mut self,
        launch: Option<ExprMethodCall>,
        mut closure: ExprClosure,
    ) -> syn::Result<TokenStream> {
        if let Some(keyword) = closure.asyncness {
            return Err(syn::Error::new(keyword.span, "a kernel cannot be `async`"));
        }
        closure.attrs.retain(|attribute| !is_kernel(attribute));
        let (mut captures, mut mistakes) =
            captures::extract(&mut closure, &self.scopes, self.receiver);
        captures.iter_mut().for_each(|capture| capture.may_be_written &= launch.is_some());
        for capture in
            captures.iter().filter(|capture| launch.is_none() && capture.access == Access::Write)
        {
            // One error is enough.
            if mistakes.iter().any(|(condition, _)| condition.covers(&capture.written)) {
                continue;
            }
            let advice = "a marked closure copies what it captures, so it cannot write to it; return the value instead";
            mistakes.push((capture.written.clone(), syn::Error::new(capture.span, advice)));
        }
        let conditional_errors = conditional_errors(mistakes)?;
        Ok((self.lower)(Found { launch, closure, captures, conditional_errors }))
    }

    fn function(&mut self, signature: &syn::Signature, body: &mut syn::Block) {
        let outer = std::mem::take(&mut self.scopes);
        let receiver = match signature.receiver().map(|receiver| &*receiver.ty) {
            Some(syn::Type::Reference(it)) if it.mutability.is_some() => Receiver::Mutable,
            Some(syn::Type::Reference(_)) => Receiver::Shared,
            _ => Receiver::Other,
        };
        let outer_self = std::mem::replace(&mut self.receiver, receiver);
        self.scopes.bind_parameters(signature);
        self.visit_block_mut(body);
        (self.scopes, self.receiver) = (outer, outer_self);
    }
}

impl VisitMut for Finder<'_> {
    scope_tracking!();

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let attributes;
        let lowered = match expr {
            Expr::MethodCall(call) if is_launch(call) => {
                attributes = std::mem::take(&mut call.attrs);
                self.launch(call)
            }
            Expr::Closure(closure) if closure.attrs.iter().any(is_kernel) => {
                // A `cfg` has to remove all that the closure becomes.
                let is_cfg = |attribute: &mut Attribute| {
                    !Condition::of(std::slice::from_ref(attribute)).is_always()
                };
                attributes = closure.attrs.extract_if(.., is_cfg).collect();
                self.found(None, closure.clone())
            }
            _ => return visit_mut::visit_expr_mut(self, expr),
        };
        self.lowered += 1;
        let tokens = lowered.unwrap_or_else(|error| {
            let errors = error.to_compile_error();
            quote::quote_spanned!(expr.span().resolved_at(Span::mixed_site())=> ({ #errors }))
        });
        *expr = Expr::Verbatim(quote::quote!(#(#attributes)* #tokens));
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        if let Some(mut input) = macro_input::Expressions::parse(call) {
            let before = self.lowered;
            input.iter_mut().for_each(|expr| self.visit_expr_mut(expr));
            if self.lowered > before {
                call.tokens = quote::quote!(#input);
            }
        }
    }

    // A function with a `#[kernel]` of its own is left to that expansion and its options.

    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        if !function.attrs.iter().any(is_kernel) {
            self.function(&function.sig, &mut function.block);
        }
    }

    fn visit_impl_item_fn_mut(&mut self, function: &mut syn::ImplItemFn) {
        if !function.attrs.iter().any(is_kernel) {
            self.function(&function.sig, &mut function.block);
        }
    }

    fn visit_trait_item_fn_mut(&mut self, function: &mut syn::TraitItemFn) {
        if let Some(body) =
            function.default.as_mut().filter(|_| !function.attrs.iter().any(is_kernel))
        {
            self.function(&function.sig, body);
        }
    }
}
