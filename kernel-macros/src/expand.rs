//! What a launch or a marked closure becomes on the host.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use sikl_ptx_builder::{
    Capture, Condition, Found, Options, Position, Problem, SiteInfo, awaiting_body,
};
use syn::GenericParam;

use crate::tokens::leaves;
use crate::{embed, inlining, unrolling};

pub(crate) fn site(
    found: Found,
    info: SiteInfo,
    options: &Options,
    private: &TokenStream,
) -> TokenStream {
    let start = found.closure.or1_token.span;
    let errors: TokenStream = info.problems.iter().map(|problem| error(problem, &found)).collect();
    let record = info.wants_record.then(|| found.record(&info.id, options));
    let (marker_type, marker) = marker(&info);
    let site = describe(start, &info, options, private);
    let conditional_errors = &found.conditional_errors;
    let preamble = quote! {
        #errors
        #conditional_errors
        #record
        #marker_type
        #[allow(unused_imports)]
        use #private::{Capture as _, CaptureOwned as _, CaptureReference as _, CaptureWritten as _, Reborrow as _};
    };

    let is_launch = found.launch.is_some();
    let nest = |parts: Vec<TokenStream>| {
        parts
            .into_iter()
            .rev()
            .fold(quote!(()), |rest, part| quote_spanned!(generated(start)=> (#part, #rest)))
    };
    let mut fields = Fields::default();
    let captures = nest(
        found
            .captures
            .iter()
            .enumerate()
            .map(|(index, capture)| take(index, capture, is_launch, &mut fields, private))
            .collect(),
    );
    let numbered = || found.captures.iter().enumerate();
    let pattern =
        nest(numbered().map(|(index, capture)| slot(index, capture).into_token_stream()).collect());
    let variables: TokenStream =
        numbered().map(|(index, capture)| unpack(index, capture, is_launch, private)).collect();
    let selves = found.captures.iter().filter(|capture| capture.is_self_reference && is_launch);
    let selves: TokenStream = selves.map(|capture| borrow_self(capture, private)).collect();
    let held = Ident::new(&info.captures_variable, Span::mixed_site());
    let syn::ExprClosure { attrs, lifetimes, inputs, output, body, .. } = &found.closure;
    // Inside the closure, so that a crate which only calls it sees this too.
    let shown =
        (!is_launch).then(|| quote!(#private::show_marked_closure(#site, #marker, &#held, || ());));
    let optimised = |body: &syn::Expr| match info.is_optimised {
        true => inlining::inline_all(without_braces(body), private),
        false => without_braces(body).clone(),
    };
    let [held_too, looped] =
        ["__sikl_held", "__sikl_looped"].map(|name| Ident::new(name, Span::mixed_site()));
    let awaiting = is_launch.then(|| awaiting_body(&found.closure, &looped, private)).flatten();
    let mut body = optimised(body);
    // A body that waits binds its captures once for all its loops, and must match its second form.
    let counts = (info.is_optimised && is_launch && awaiting.is_none()).then(|| {
        let present = found.captures.iter().filter(|capture| capture.used.is_always());
        unrolling::unroll(&mut body, &Vec::from_iter(present.map(Capture::variable)), private)
    });
    let with_captures = |held: &Ident, body: &dyn ToTokens| {
        quote!({
            #shown
            #[allow(non_snake_case)]
            let #pattern = { #held };
            #counts
            #variables
            #body
        })
    };
    let body = with_captures(&held, &quote!(#selves #body));

    let Some(launch) = &found.launch else {
        let captures = fields.around(captures, start, private);
        return quote_spanned!(generated(start)=> {
            #preamble
            let #held = #captures;
            #(#attrs)* #lifetimes move |#inputs| #output #body
        });
    };
    let (receiver, range) = (&launch.receiver, launch.args.iter());
    let second_form = awaiting.as_ref().filter(|_| info.will_run).map(|body| {
        let body = optimised(body);
        // An `async` closure would hold each of its arguments twice.
        let future = quote_spanned!(generated(start)=> async move { #selves #body });
        let (body, inputs) = (with_captures(&held_too, &future), inputs.iter());
        quote_spanned!(generated(start)=>
            #(#attrs)* |#held_too, #(#inputs,)* #looped| #body,
            // SAFETY: both closures come from one body, and `awaiting_body` made the second.
            unsafe { #private::SameBody::vouched() }
        )
    });
    // In the probe the marker comes apart, so that kernels with like captures share `Lowered`.
    let (probe, marker, apart) = match info.is_probe {
        true => ("probe_", quote!(::core::marker::PhantomData::<()>), Some(marker)),
        false if second_form.is_some() => ("looped_", marker, None),
        false => ("", marker, None),
    };
    let method = Ident::new(&format!("__{probe}{}", launch.method), launch.method.span());
    let item = if launch.args.is_empty() { quote!(_) } else { quote!(#inputs) };
    let private = respan(private, generated(start));
    let lowered =
        quote_spanned!(generated(start)=> #private::Lowered::new(#site, #marker, #captures));
    let lowered = apart
        .map_or(lowered.clone(), |marker| quote_spanned!(generated(start)=> (#lowered, #marker)));
    let lowered = quote_spanned!(generated(start)=> { #preamble #lowered });
    let lowered = fields.around(lowered, start, &private);
    let closure = quote_spanned!(generated(start)=> #(#attrs)* |#held, #item| #output #body);
    let call = quote_spanned!(generated(launch.method.span())=> #receiver.#method(#(#range,)* #lowered, #closure, #second_form));
    // A kernel's key holds its closure's number, so the probe counts as many closures as the build.
    let call = if info.is_probe && awaiting.is_some() { quote!((#call, || ()).0) } else { call };
    with_tags(call, &found.captures, generated(launch.method.span()), &private)
}

fn tag(index: usize) -> Ident {
    Ident::new(&format!("__sikl_tag_{index}"), Span::mixed_site())
}

/// Gives each capture that a method may write its tag, and then borrows it as the tag's type says.
fn with_tags(
    launch: TokenStream,
    captures: &[Capture],
    span: Span,
    private: &TokenStream,
) -> TokenStream {
    let undecided = || captures.iter().enumerate().filter(|(_, capture)| capture.may_be_written);
    if undecided().next().is_none() {
        return launch;
    }
    let tags = undecided().map(|(index, _)| tag(index));
    let values = undecided().map(|_| quote_spanned!(span=> #private::Tag(0)));
    let borrows = undecided().map(|(index, capture)| {
        let (place, tag) = (capture.place(), tag(index));
        quote_spanned!(generated(capture.span)=>
            let __sikl_key = (&&&&#private::Pick(&#place, #tag)).__sikl_pick();
            #place[__sikl_key].__sikl_borrow();
        )
    });
    quote_spanned!(span=> (match (#(#values,)*) {
        (#(#tags,)*) => match #launch {
            __sikl_launched => {
                #[allow(unused_imports)]
                use #private::{PickId as _, PickKey as _, BorrowPlace as _};
                if false { #(#borrows)* }
                __sikl_launched
            }
        },
    }))
}

/// The constant that tells the runtime about the site.
fn describe(start: Span, info: &SiteInfo, options: &Options, private: &TokenStream) -> TokenStream {
    if info.is_probe {
        // A constant of its own would be one more body for rustc to check.
        return quote!(&#private::PROBE_SITE);
    }
    let (file, line) = (start.file(), start.start().line as u32);
    let stand_in =
        info.is_cpu_only.then(|| embed::without_code(&format!("{file}:{line}"), options, private));
    let (source, stand_in) = (&info.carried, embed::option(stand_in));
    quote!(const { &#private::Site { file: #file, line: #line, source: #source, stand_in: #stand_in } })
}

/// A span at the user's code, which lints know to be a macro's.
fn generated(at: Span) -> Span {
    Span::mixed_site().located_at(at)
}

/// The definition of the site's marker type, and a value that names it with the generic arguments.
fn marker(info: &SiteInfo) -> (TokenStream, TokenStream) {
    let name = Ident::new(&info.id, Span::call_site());
    let parameters: Vec<GenericParam> =
        info.parameters.iter().filter_map(|text| syn::parse_str(text).ok()).collect();
    let types = parameters.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(parameter) => Some(&parameter.ident),
        _ => None,
    });
    let arguments = parameters.iter().map(|parameter| match parameter {
        GenericParam::Type(parameter) if parameter.ident == "__Self" => quote!(Self),
        GenericParam::Type(syn::TypeParam { ident, .. })
        | GenericParam::Const(syn::ConstParam { ident, .. }) => quote!(#ident),
        GenericParam::Lifetime(parameter) => quote!(#parameter),
    });
    let definition = quote! {
        #[allow(dead_code, non_camel_case_types, non_upper_case_globals)]
        struct #name<#(#parameters),*>(#(::core::marker::PhantomData<#types>),*);
    };
    (definition, quote!(::core::marker::PhantomData::<#name<#(#arguments),*>>))
}

/// The fields that a site reads. One in a packed struct cannot be borrowed where it lies, so each
/// is first copied if its type allows, and borrowed if not.
#[derive(Default)]
struct Fields(Vec<TokenStream>);

impl Fields {
    fn variable() -> Ident {
        Ident::new("__sikl_fields", Span::mixed_site())
    }

    /// A reference to the field, or to its copy.
    fn borrow(&mut self, capture: &Capture, private: &TokenStream) -> TokenStream {
        let (span, place) = (generated(capture.span), capture.place());
        let (all, index) = (Self::variable(), syn::Index::from(self.0.len()));
        let taken = quote_spanned!(span=> #place.__sikl_copy_or_borrow());
        let read = capture.used.clone().and(capture.written.negated());
        self.0.push(choose(&read, taken, quote!(())));
        quote_spanned!(span=> #private::field(&raw const #place, &#all.#index))
    }

    /// Takes the fields before `user` runs. As a scrutinee, they last until the launch is made.
    fn around(&self, user: TokenStream, at: Span, private: &TokenStream) -> TokenStream {
        if self.0.is_empty() {
            return user;
        }
        let (all, taken) = (Self::variable(), &self.0);
        quote_spanned!(generated(at)=> match &{
            #[allow(unused_imports)]
            use #private::CopyOrBorrow as _;
            (#(#taken,)*)
        } {
            #all => #user,
        })
    }
}

/// The expression that `cfg` chooses.
fn choose(condition: &Condition, then: TokenStream, otherwise: TokenStream) -> TokenStream {
    match condition {
        _ if condition.is_always() => then,
        _ if condition.is_never() => otherwise,
        _ => quote!(::core::cfg_select!(#condition => { #then } _ => { #otherwise })),
    }
}

/// Borrows or copies a place on the host. One that `cfg` leaves unused keeps its position, as `()`.
fn take(
    index: usize,
    capture: &Capture,
    is_launch: bool,
    fields: &mut Fields,
    private: &TokenStream,
) -> TokenStream {
    let span = generated(capture.span);
    let place = capture.place();
    let place = if capture.is_self_reference { quote_spanned!(span=> *#place) } else { place };
    let private = respan(private, span);
    let write =
        || quote_spanned!(span=> #private::WrittenPlace((#place).__sikl_reborrow()).capture());
    if capture.written.is_always() {
        return write();
    }
    let borrowed = match capture.is_field() {
        true => fields.borrow(capture, &private),
        false => quote_spanned!(span=> &#place),
    };
    let own = capture.is_indexed_by_id;
    let read = match is_launch {
        true if capture.may_be_written => {
            let tag = tag(index);
            quote_spanned!(span=> (&&&&&#private::Place::<_, true, _>(#borrowed, #tag)).capture())
        }
        true => {
            let mode =
                if capture.is_self_mutable { quote!(#private::MutableSelf) } else { quote!(()) };
            quote_spanned!(span=> (&&&&&#private::Place::<_, #own, _>(#borrowed, #mode)).capture())
        }
        false => quote_spanned!(span=> #private::copy_into_closure(#borrowed)),
    };
    let read = choose(&capture.used, read, quote!(()));
    if capture.written.is_never() { read } else { choose(&capture.written, write(), read) }
}

/// The name under which the closure receives a capture. An absent one must not hide an item.
fn slot(index: usize, capture: &Capture) -> Ident {
    match capture.used.is_always() {
        true => capture.variable(),
        false => Ident::new(&format!("__sikl_capture_{index}"), Span::mixed_site()),
    }
}

/// rustc shows a bound that fails at the path of the call.
fn respan(path: &TokenStream, span: Span) -> TokenStream {
    let moved = |mut tree: TokenTree| {
        tree.set_span(span);
        tree
    };
    path.clone().into_iter().map(moved).collect()
}

/// Makes the variable that the body uses.
fn unpack(index: usize, capture: &Capture, is_launch: bool, private: &TokenStream) -> TokenStream {
    let (variable, slot, cfg) =
        (capture.variable(), slot(index, capture), capture.used.attribute());
    let mutable = capture.is_mutable().then(|| quote!(mut));
    let borrow = (capture.is_self_reference && !is_launch).then(|| quote!(&));
    let value = if is_launch { quote!(#private::Open::open(#slot)) } else { quote!(#slot) };
    // Code under a `cfg` for the GPU may be the only user.
    quote! {
        #cfg
        #[allow(non_snake_case, unused_mut, unused_variables, clippy::redundant_locals)]
        let #mutable #variable = #borrow #value;
    }
}

/// The body becomes the end of a block, where rustc would warn of braces around one expression.
fn without_braces(body: &syn::Expr) -> &syn::Expr {
    match body {
        syn::Expr::Block(syn::ExprBlock { attrs, label: None, block })
            if attrs.is_empty()
                && let [syn::Stmt::Expr(only, None)] = &block.stmts[..] =>
        {
            only
        }
        _ => body,
    }
}

/// Borrows the variable that stands for `self`.
fn borrow_self(capture: &Capture, private: &TokenStream) -> TokenStream {
    let (variable, cfg) = (capture.variable(), capture.used.attribute());
    quote! {
        #cfg
        #[allow(non_snake_case, unused_variables)]
        let #variable = { use #private::AsSelf as _; #variable.__sikl_self() };
    }
}

/// An error on the token of the closure that the problem names, or on one of the same line.
fn error(problem: &Problem, found: &Found) -> TokenStream {
    let spans = leaves(found.closure.to_token_stream()).into_iter().map(|leaf| leaf.span());
    let on_line = spans.filter(|span| Position::of(*span).line == problem.at.line);
    let nearest = on_line.min_by_key(|span| Position::of(*span).column.abs_diff(problem.at.column));
    syn::Error::new(nearest.unwrap_or(found.closure.or1_token.span), &problem.message)
        .into_compile_error()
}
