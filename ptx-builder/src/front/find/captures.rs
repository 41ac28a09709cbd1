//! Which places a kernel captures, and how it uses each.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, ExprClosure, Ident, Member};

use super::calls::{self, Usage};
use super::condition::{Condition, expression_attributes};
use super::macro_input::{Choices, Expressions, formatted_variables};
use super::scopes::{Outer, Scopes, Variable, scope_tracking};
use super::{Receiver, is_kernel, is_launch, unwrapped};

/// How a kernel uses a capture, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It is only read.
    Read,
    /// It is only read, at least once at the work-item's own id.
    ReadOwn,
    /// It is written.
    Write,
}

/// A variable, or a field of one, that a kernel uses.
#[derive(Clone)]
pub struct Capture {
    place: Place,
    /// How it is used, in the configuration that asks the most of it.
    pub access: Access,
    /// When it is captured. This and `written` are for the host's build to decide, for both devices.
    pub used: Condition,
    /// When it is written.
    pub written: Condition,
    /// Whether some use is at the work-item's own id.
    pub is_indexed_by_id: bool,
    /// Whether it is not written, unless by a method of its own element.
    pub may_be_written: bool,
    /// The use that decided `access`.
    pub span: Span,
    /// Whether it is the whole of a `&self`. The kernel then gets a reference to a copy.
    pub is_self_reference: bool,
    /// Whether that is a `&mut self`, through which a struct's fields may be written.
    pub is_self_mutable: bool,
}

#[derive(Clone)]
struct Place {
    root: Ident,
    /// Tells apart variables of one name.
    depth: usize,
    fields: Vec<Member>,
    /// When the host declares the variable.
    declared: Condition,
    /// When a variable of the kernel takes its name, where this use stands.
    hidden: Condition,
}

impl Place {
    fn contains(&self, other: &Place) -> bool {
        let same = |(a, b): (&Member, &Member)| member_name(a) == member_name(b);
        self.depth == other.depth
            && self.fields.len() <= other.fields.len()
            && self.fields.iter().zip(&other.fields).all(same)
    }
}

fn member_name(member: &Member) -> String {
    member.to_token_stream().to_string()
}

impl Capture {
    /// Whether the place is a field, which may lie unaligned in a packed struct.
    pub fn is_field(&self) -> bool {
        !self.place.fields.is_empty()
    }

    /// Whether this capture is there to serve a use of `place` under `condition`.
    fn serves(&self, place: &Place, condition: &Condition) -> bool {
        self.place.contains(place) && self.used.covers(condition)
    }

    /// Whether the body may borrow its variable mutably.
    pub fn is_mutable(&self) -> bool {
        self.access == Access::Write || self.may_be_written
    }

    /// The place, for use on the host.
    pub fn place(&self) -> TokenStream {
        let Place { root, fields, .. } = &self.place;
        quote!(#root #(.#fields)*)
    }

    /// The variable that stands for the place in the kernel's body.
    pub fn variable(&self) -> Ident {
        self.variable_at(self.place.root.span())
    }

    fn variable_at(&self, span: Span) -> Ident {
        let Place { root, fields, depth, .. } = &self.place;
        if fields.is_empty() && root != "self" {
            return root.clone();
        }
        let names = std::iter::once(root.to_string()).chain(fields.iter().map(member_name));
        let name = names.collect::<Vec<_>>().join("·").replace("r#", "");
        // No two places get one name, and hygiene is left to the name, as users cannot guess it.
        let name = format!("__{}_{depth}", name.replace('_', "_0").replace('·', "_1"));
        Ident::new(&name, Span::call_site().located_at(span))
    }
}

/// An error, and the configurations that have it.
pub(super) type Mistake = (Condition, syn::Error);

/// Finds the captures of `closure`, and rewrites its body to name them by [`Capture::variable`].
pub(super) fn extract(
    closure: &mut ExprClosure,
    outer: &Scopes,
    receiver: Receiver,
) -> (Vec<Capture>, Vec<Mistake>) {
    let mut walk = Walk {
        scopes: outer.clone(),
        outer_depth: outer.depth(),
        own_ids: Vec::new(),
        aliases: Vec::new(),
        usages: Vec::new(),
        is_in_move_closure: false,
        captures: Vec::new(),
        renaming: false,
        renamed: 0,
        mistakes: Vec::new(),
    };
    // The `cfg`s around the closure hold wherever it is compiled.
    walk.scopes.leave_cfg(0);
    walk.own_ids.extend(closure.inputs.first().and_then(bound_name));
    if let Some(parameter) = walk.own_ids.first() {
        walk.aliases = calls::id_aliases(closure, parameter, &bound_variables(closure));
    }
    walk.visit_expr_closure_mut(closure);
    walk.renaming = true;
    walk.visit_expr_closure_mut(closure);
    for capture in &mut walk.captures {
        capture.is_self_reference = receiver != Receiver::Other
            && capture.place.root == "self"
            && capture.place.fields.is_empty();
        capture.is_self_mutable = capture.is_self_reference && receiver == Receiver::Mutable;
        let inside = || walk.usages.iter().filter(|(place, _)| capture.place.contains(place));
        let whole =
            |usage| inside().filter(|it| it.1 == usage && it.0.contains(&capture.place)).count();
        capture.may_be_written = capture.used.is_always()
            && capture.written.is_never()
            && whole(Usage::Called) > 0
            && whole(Usage::Allowed) == inside().filter(|it| it.1 == Usage::Named).count();
    }
    (walk.captures, walk.mistakes)
}

/// The variables that `closure` binds anywhere inside.
pub(super) fn bound_variables(closure: &ExprClosure) -> Vec<Variable> {
    struct Binder {
        scopes: Scopes,
    }
    impl VisitMut for Binder {
        scope_tracking!();
    }
    let mut binder = Binder { scopes: Scopes::default() };
    binder.visit_expr_closure_mut(&mut closure.clone());
    binder.scopes.ever_bound
}

fn bound_name(pattern: &syn::Pat) -> Option<Ident> {
    match pattern {
        syn::Pat::Ident(pattern) => Some(pattern.ident.clone()),
        syn::Pat::Type(typed) => bound_name(&typed.pat),
        _ => None,
    }
}

/// Runs twice: first to gather the places, then to rename them.
struct Walk {
    scopes: Scopes,
    /// Variables below this depth are the host's.
    outer_depth: usize,
    /// Names of the closure's parameter.
    own_ids: Vec<Ident>,
    /// The variables that hold its id.
    aliases: Vec<Ident>,
    usages: Vec<(Place, Usage)>,
    /// Such a closure copies a view, and only one that is surely read is `Copy`.
    is_in_move_closure: bool,
    captures: Vec<Capture>,
    renaming: bool,
    renamed: usize,
    mistakes: Vec<Mistake>,
}

impl Walk {
    fn host_variable(&self, ident: &Ident) -> Option<Place> {
        let Outer { depth, declared, hidden } =
            self.scopes.resolve_outer(ident, self.outer_depth)?;
        Some(Place { root: ident.clone(), depth, fields: Vec::new(), declared, hidden })
    }

    /// When the code at hand uses `place`, on either device.
    fn condition(&self, place: &Place) -> Condition {
        let named = self.scopes.condition().and(place.hidden.negated());
        named.on_either_device().and(place.declared.clone())
    }

    fn place(&self, expr: &Expr) -> Option<Place> {
        match unwrapped(expr) {
            Expr::Path(path) if path.qself.is_none() => self.host_variable(path.path.get_ident()?),
            Expr::Field(field) => {
                let mut place = self.place(&field.base)?;
                place.fields.push(field.member.clone());
                Some(place)
            }
            _ => None,
        }
    }

    /// Records a use. A place takes over the captures inside it, unless `cfg` may leave only those.
    fn record(&mut self, place: Place, access: Access) {
        let span = place.root.span();
        let used = self.condition(&place);
        if used.is_never() {
            return;
        }
        let written = if access == Access::Write { used.clone() } else { Condition::NEVER };
        let is_indexed_by_id = access == Access::ReadOwn;
        let mut new = Capture {
            place,
            access,
            used,
            written,
            is_indexed_by_id,
            may_be_written: false,
            span,
            is_self_reference: false,
            is_self_mutable: false,
        };
        let mut position = self.captures.len();
        for index in (0..self.captures.len()).rev() {
            let old = &self.captures[index];
            let (is_inside, is_around) =
                (old.place.contains(&new.place), new.place.contains(&old.place));
            if (is_inside && (is_around || old.used.covers(&new.used)))
                || (is_around && new.used.covers(&old.used))
            {
                let old = self.captures.remove(index);
                if is_inside {
                    new.place = old.place;
                }
                (new.used, new.written) = (old.used.or(new.used), old.written.or(new.written));
                new.is_indexed_by_id |= old.is_indexed_by_id;
                if old.access >= new.access {
                    (new.access, new.span) = (old.access, old.span);
                }
                position = index;
            }
        }
        self.captures.insert(position, new);
    }

    /// Records a use, or on the second walk gives the tokens that replace it, if any do.
    fn used(&mut self, place: Place) -> Option<TokenStream> {
        if !self.renaming {
            self.usages.push((place.clone(), Usage::Named));
            self.record(place, Access::Read);
            return None;
        }
        let condition = self.condition(&place);
        let capture = self.captures.iter().find(|capture| capture.serves(&place, &condition))?;
        let variable = capture.variable_at(place.root.span());
        let rest = &place.fields[capture.place.fields.len()..];
        if variable == place.root || condition.is_never() {
            return None;
        }
        self.renamed += 1;
        let renamed = quote!(#variable #(.#rest)*);
        // Where the name is not the host's variable, it stays. The body is compiled for the GPU
        // too, which cannot tell what a condition on the target was for the host.
        let Place { root, fields, declared, hidden, .. } = &place;
        let kept = if declared.depends_on_device() {
            hidden.clone()
        } else {
            hidden.clone().or(declared.negated())
        };
        Some(match kept.is_never() {
            true => renamed,
            false => quote!(::core::cfg_select!(#kept => { #root #(.#fields)* } _ => { #renamed })),
        })
    }

    /// Notes that `target` is assigned to, or borrowed mutably.
    fn written(&mut self, target: &Expr, is_assignment: bool) {
        if let Some(place) = self.place(target) {
            if is_assignment {
                let name = target.to_token_stream().to_string().replace(' ', "");
                let error = syn::Error::new_spanned(
                    target,
                    format!(
                        "a kernel cannot assign to the captured `{name}`: each work-item has its own copy\n\
                         to combine values from all work-items, make a `Reduction`, such as `Reduction::sum()`, \
                         capture its `reducer()` and call `combine(value)` on that\n\
                         for a private variable, start the kernel with `let mut value = {name};`"
                    ),
                );
                return self.mistakes.push((self.condition(&place), error));
            }
            return self.record(place, Access::Write);
        }
        match unwrapped(target) {
            Expr::Index(index) => self.written(&index.expr, false),
            Expr::Field(field) => self.written(&field.base, false),
            Expr::Unary(unary) if is_assignment && self.place(&unary.expr).is_some() => {
                self.written(&unary.expr, true)
            }
            Expr::Tuple(syn::ExprTuple { elems, .. })
            | Expr::Array(syn::ExprArray { elems, .. })
            | Expr::Call(syn::ExprCall { args: elems, .. })
                if is_assignment =>
            {
                elems.iter().for_each(|element| self.written(element, true));
            }
            Expr::Struct(parts) if is_assignment => {
                parts.fields.iter().for_each(|field| self.written(&field.expr, true))
            }
            _ => {}
        }
    }

    /// Notes what `expr` does to the places directly inside it.
    fn classify(&mut self, expr: &Expr) {
        let is_alias = |index: &Expr| {
            let name =
                if let Expr::Path(path) = unwrapped(index) { path.path.get_ident() } else { None };
            name.is_some_and(|name| {
                self.aliases.contains(name) && self.scopes.resolve(name) >= Some(self.outer_depth)
            })
        };
        let is_own =
            |index: &Expr| self.is_own_id(calls::without_id_call(index)) || is_alias(index);
        let usage =
            calls::usage(expr, is_own).and_then(|(inner, usage)| Some((self.place(inner)?, usage)));
        self.usages.extend(usage.filter(|_| !self.is_in_move_closure));
        match expr {
            Expr::Assign(assign) => self.written(&assign.left, true),
            Expr::Binary(binary) if is_compound_assignment(binary.op) => {
                self.written(&binary.left, true)
            }
            Expr::Reference(borrow) if borrow.mutability.is_some() => {
                self.written(&borrow.expr, false)
            }
            Expr::Index(index) if self.is_own_id(&index.index) => {
                // One more index may select from an array of buffers.
                let base = match unwrapped(&index.expr) {
                    Expr::Index(outer) => &outer.expr,
                    base => base,
                };
                if let Some(place) = self.place(base) {
                    self.record(place, Access::ReadOwn);
                }
            }
            Expr::MethodCall(call) if is_launch(call) => {
                let error =
                    syn::Error::new(call.method.span(), "a kernel cannot launch another kernel");
                self.mistakes.push((self.scopes.condition().on_either_device(), error));
            }
            _ => {}
        }
    }

    fn is_own_id(&self, index: &Expr) -> bool {
        let Expr::Path(path) = unwrapped(index) else { return false };
        path.path.get_ident().is_some_and(|ident| {
            self.own_ids.contains(ident) && self.scopes.resolve(ident) == Some(self.outer_depth)
        })
    }

    /// For macro arguments that are not expressions: takes `name.field.field` for a place.
    fn scan(&mut self, tokens: TokenStream) -> TokenStream {
        let trees: Vec<TokenTree> = tokens.into_iter().collect();
        let is_punct = |index: usize, c| matches!(trees.get(index), Some(TokenTree::Punct(p)) if p.as_char() == c);
        let is_call = |index: usize| matches!(trees.get(index), Some(TokenTree::Group(g)) if g.delimiter() == Delimiter::Parenthesis);
        let mut output = TokenStream::new();
        let mut next = 0;
        while let Some(tree) = trees.get(next) {
            let start = next;
            next += 1;
            let is_member =
                start > 0 && is_punct(start - 1, '.') && !(start > 1 && is_punct(start - 2, '.'));
            let mut replacement = None;
            match tree {
                TokenTree::Group(group) => {
                    let mut scanned = Group::new(group.delimiter(), self.scan(group.stream()));
                    scanned.set_span(group.span());
                    replacement = Some(scanned.into_token_stream());
                }
                TokenTree::Ident(ident) if !is_member => {
                    if let Some(mut place) = self.host_variable(ident) {
                        while let (true, Some(TokenTree::Ident(field))) =
                            (is_punct(next, '.'), trees.get(next + 1))
                            && !is_call(next + 2)
                        {
                            place.fields.push(field.clone().into());
                            next += 2;
                        }
                        replacement = self.used(place);
                    }
                }
                _ => {}
            }
            output.extend(
                replacement.unwrap_or_else(|| trees[start..next].iter().cloned().collect()),
            );
        }
        output
    }
}

fn is_compound_assignment(op: BinOp) -> bool {
    use BinOp::*;
    matches!(
        op,
        AddAssign(_)
            | SubAssign(_)
            | MulAssign(_)
            | DivAssign(_)
            | RemAssign(_)
            | BitXorAssign(_)
            | BitAndAssign(_)
            | BitOrAssign(_)
            | ShlAssign(_)
            | ShrAssign(_)
    )
}

impl VisitMut for Walk {
    scope_tracking!();

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let attributes = expression_attributes(expr);
        let outer = self.scopes.enter_cfg(attributes);
        if let Some(place) = self.place(expr) {
            if let Some(replacement) = self.used(place) {
                *expr = Expr::Verbatim(quote!(#(#attributes)* #replacement));
            }
        } else {
            if !self.renaming {
                self.classify(expr);
            }
            let was_moved = self.is_in_move_closure;
            if let Expr::Closure(closure) = expr {
                self.is_in_move_closure |= closure.capture.is_some();
                // Inside a kernel, every closure is device code already.
                closure.attrs.retain(|attribute| !is_kernel(attribute));
            }
            visit_mut::visit_expr_mut(self, expr);
            self.is_in_move_closure = was_moved;
        }
        self.scopes.leave_cfg(outer);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        let outer = self.scopes.enter_cfg(&field.attrs);
        self.visit_expr_mut(&mut field.expr);
        self.scopes.leave_cfg(outer);
    }

    fn visit_stmt_macro_mut(&mut self, statement: &mut syn::StmtMacro) {
        let outer = self.scopes.enter_cfg(&statement.attrs);
        self.visit_macro_mut(&mut statement.mac);
        self.scopes.leave_cfg(outer);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let before = self.renamed;
        if let Some(mut choices) = Choices::parse(call) {
            let (depth, mut declared) = (self.scopes.depth(), Vec::new());
            for (condition, arm) in choices.iter_mut() {
                let outer = self.scopes.enter_cfg(std::slice::from_ref(&condition));
                match arm {
                    // The macro drops an arm's braces, so its variables outlive it.
                    Expr::Block(arm) => visit_mut::visit_block_mut(self, &mut arm.block),
                    _ => self.visit_expr_mut(arm),
                }
                self.scopes.leave_cfg(outer);
                declared.extend(self.scopes.set_aside(depth, &condition));
            }
            self.scopes.restore(declared);
            if self.renamed > before {
                call.tokens = choices.into_token_stream();
            }
            return;
        }
        let mut named_arguments = Vec::new();
        let tokens = match Expressions::parse(call) {
            Some(mut input) => {
                let formats = input.iter_mut().any(|expr| matches!(unwrapped(expr), Expr::Lit(_)));
                for expr in input.iter_mut() {
                    if formats
                        && let Expr::Assign(named) = expr
                        && let Expr::Path(name) = &*named.left
                    {
                        named_arguments.extend(name.path.get_ident().cloned());
                        self.visit_expr_mut(&mut named.right);
                    } else {
                        self.visit_expr_mut(expr);
                    }
                }
                if let Some(rest) = input.rest_mut() {
                    *rest = self.scan(rest.clone());
                }
                input.into_token_stream()
            }
            None => self.scan(call.tokens.clone()),
        };
        for ident in formatted_variables(&call.tokens) {
            if let Some(place) =
                self.host_variable(&ident).filter(|_| !named_arguments.contains(&ident))
            {
                self.used(place);
            }
        }
        if self.renamed > before {
            call.tokens = tokens;
        }
    }

    // Items see no variables.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

#[cfg(test)]
mod tests {
    use super::super::lower_item;
    use super::*;

    /// The captures of the one launch in a method with this body.
    fn captures(body: &str) -> Vec<(String, Access)> {
        let mut item =
            syn::parse_str(&format!("fn f(&self, a: A, b: B, cfg: C) {{ {body} }}")).unwrap();
        let mut all = Vec::new();
        lower_item(&mut item, &mut |found| {
            let name = |capture: &Capture| capture.place().to_string().replace(' ', "");
            all.extend(found.captures.iter().map(|capture| (name(capture), capture.access)));
            quote!(())
        });
        all
    }

    fn assert_captures(body: &str, expected: &[(&str, Access)]) {
        let expected: Vec<_> =
            expected.iter().map(|&(name, access)| (name.to_string(), access)).collect();
        assert_eq!(captures(body), expected, "{body}");
    }

    #[test]
    fn fields_are_captured_alone_unless_their_owner_is_too() {
        use Access::*;
        assert_captures(
            "q.parallel_for(1, |i| self.u[i].x += cfg.dt * a[i] + cfg.grid.dx.sqrt());",
            &[("self.u", Write), ("cfg.dt", Read), ("a", ReadOwn), ("cfg.grid.dx", Read)],
        );
        assert_captures("q.parallel_for(1, |i| f(cfg.dt, cfg.dx, cfg));", &[("cfg", Read)]);
    }

    #[test]
    fn shadowed_names_and_items_are_not_captures() {
        assert_captures(
            "q.parallel_for(1, |i| { let a = helper(b); if let Some(cfg) = None { g(a, cfg) } });",
            &[("b", Access::Read)],
        );
    }

    #[test]
    fn every_form_of_write_counts() {
        for write in ["a[i] = 1", "a[i].x[2] <<= 1", "f(&mut a[i])", "f(&mut a)", "(a[i], _) = f()"]
        {
            assert_captures(&format!("q.parallel_for(1, |i| {write});"), &[("a", Access::Write)]);
        }
    }

    #[test]
    fn macros_are_looked_into() {
        use Access::Read;
        assert_captures(
            r#"assert!(q.parallel_for(1, |i| { println!("{a:b$} {cfg}", cfg = 1); m!(@ self.k.f()) }).is_ok());"#,
            &[("b", Read), ("a", Read), ("self.k", Read)],
        );
    }
}
