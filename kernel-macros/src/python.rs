//! `#[sikl::python::function]`: describes a function to the runtime, which does the rest.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use sikl_ptx_builder::is_kernel;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{
    Error, FnArg, GenericArgument, GenericParam, Generics, Ident, ItemFn, Lifetime, LitStr, Pat,
    Result, ReturnType, Token, Type, TypeParam, TypePath,
};

/// The most instantiations of one function. Each compiles its kernels again.
const MOST_OVERLOADS: usize = 256;

#[derive(Default)]
struct Options {
    name: Option<LitStr>,
    lists: Vec<(Ident, Vec<GenericArgument>)>,
}

fn parse_options(input: ParseStream<'_>) -> Result<Options> {
    let mut options = Options::default();
    while !input.is_empty() {
        let key: Ident = input.parse()?;
        input.parse::<Token![=]>()?;
        if key == "name" {
            options.name = Some(input.parse()?);
        } else if input.peek(syn::token::Bracket) {
            let values;
            syn::bracketed!(values in input);
            let values = values
                .parse_terminated(<GenericArgument as syn::parse::Parse>::parse, Token![,])?;
            options.lists.push((key, values.into_iter().collect()));
        } else {
            return Err(Error::new(
                key.span(),
                "expected `name = \"..\"`, or a list such as `T = [f32, f64]`; a kernel's options go in a `#[kernel(..)]` below",
            ));
        }
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(options)
}

/// Those of Python's that Rust allows as names, if only as raw ones.
const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else \
    except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";

/// A keyword gets an underscore, as is Python's custom.
fn for_python(name: &Ident) -> Ident {
    let is_keyword = KEYWORDS.split(' ').any(|keyword| name.unraw() == keyword);
    if is_keyword { format_ident!("{}_", name) } else { name.clone() }
}

/// One that Python passes.
struct Parameter {
    name: Ident,
    kind: Type,
}

/// The last name in a type, behind a reference if `is_borrowed`.
fn is_named(kind: &Type, name: &str, is_borrowed: bool) -> bool {
    match kind {
        Type::Group(group) => is_named(&group.elem, name, is_borrowed),
        Type::Reference(reference) => is_borrowed && is_named(&reference.elem, name, false),
        Type::Path(path) => {
            !is_borrowed && path.path.segments.last().is_some_and(|it| it.ident == name)
        }
        _ => false,
    }
}

/// Spells a signature's types for use beside the function, where its lifetimes are not in scope
/// and its type parameters are aliases.
struct Respelling<'function> {
    generics: &'function Generics,
    /// `T::Wide` is ambiguous for an alias. Each of these has `T`'s bounds, and so can resolve one such path.
    helpers: Vec<TokenStream>,
}

impl Respelling<'_> {
    fn of(&mut self, kind: &Type) -> Type {
        let mut kind = kind.clone();
        self.visit_type_mut(&mut kind);
        kind
    }
}

impl VisitMut for Respelling<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = Lifetime::new("'static", lifetime.span());
    }

    fn visit_type_path_mut(&mut self, kind: &mut TypePath) {
        syn::visit_mut::visit_type_path_mut(self, kind);
        let first = kind
            .path
            .segments
            .first()
            .filter(|_| kind.qself.is_none() && kind.path.segments.len() > 1);
        let Some(TypeParam { ident, bounds, .. }) = self
            .generics
            .type_params()
            .find(|it| first.is_some_and(|first| first.ident == it.ident))
        else {
            return;
        };
        let clauses = self.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        let helper = format_ident!("__SiklProjection{}", self.helpers.len());
        self.helpers.push(quote!(type #helper<#ident: #bounds> where #(#clauses),* = #kind;));
        *kind = syn::parse_quote!(#helper<#ident>);
    }
}

/// `None` stands for the queue.
fn parameters(
    function: &ItemFn,
    respelling: &mut Respelling<'_>,
) -> Result<Vec<Option<Parameter>>> {
    let parameter = |input: &FnArg| {
        let FnArg::Typed(typed) = input else {
            return Err(Error::new_spanned(input, "a function for Python takes no `self`"));
        };
        if matches!(*typed.ty, Type::ImplTrait(_))
            || typed.attrs.iter().any(|it| it.path().is_ident("cfg"))
        {
            return Err(Error::new_spanned(
                typed,
                "a parameter for Python has no `impl Trait` and no `cfg`",
            ));
        }
        match &*typed.pat {
            _ if is_named(&typed.ty, "Queue", true) => Ok(None),
            Pat::Ident(it) => {
                Ok(Some(Parameter { name: for_python(&it.ident), kind: respelling.of(&typed.ty) }))
            }
            other => Err(Error::new_spanned(other, "Python needs a name for this parameter")),
        }
    };
    function.sig.inputs.iter().map(parameter).collect()
}

/// For each choice of generic arguments, the items that give them their parameters' names.
fn instantiations(
    function: &ItemFn,
    lists: &[(Ident, Vec<GenericArgument>)],
) -> Result<(Vec<Ident>, Vec<TokenStream>)> {
    let (mut names, mut choices) = (Vec::new(), vec![quote!()]);
    for parameter in &function.sig.generics.params {
        let (name, head, example) = match parameter {
            GenericParam::Lifetime(_) => continue,
            GenericParam::Type(TypeParam { ident, .. }) => (ident, quote!(type #ident), "f32, f64"),
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
                (ident, quote!(const #ident: #ty), "1, 2")
            }
        };
        let mut own = lists.iter().filter(|(key, values)| key == name && !values.is_empty());
        let (Some((_, values)), None) = (own.next(), own.next()) else {
            let advice = format!(
                "list its values once, as in `#[sikl::python::function({name} = [{example}])]`"
            );
            return Err(Error::new(
                name.span(),
                format!("Python must know what `{name}` can be: {advice}"),
            ));
        };
        if choices.len() * values.len() > MOST_OVERLOADS {
            return Err(Error::new(
                name.span(),
                format!("the lists make more than {MOST_OVERLOADS} functions"),
            ));
        }
        let extended = |earlier| {
            values.iter().map(|value| quote!(#earlier #head = #value;)).collect::<Vec<_>>()
        };
        choices = choices.iter().flat_map(extended).collect();
        names.push(name.clone());
    }
    match lists.iter().find(|(key, _)| !names.contains(key)) {
        Some((key, _)) => {
            Err(Error::new(key.span(), format!("the function has no generic parameter `{key}`")))
        }
        None => Ok((names, choices)),
    }
}

/// An `Overload`, wherever `generics` name types and constants.
fn overload(
    (name, generics): (&Ident, &[Ident]),
    parameters: &[Option<Parameter>],
    returns: &Type,
    private: &TokenStream,
) -> TokenStream {
    let own = |name: &str| Ident::new(name, Span::mixed_site());
    let (call, queue, frame, result) = (own("call"), own("queue"), own("frame"), own("result"));
    let (mut wants, mut takes, mut arguments, mut releases) = (vec![], vec![], vec![], vec![]);
    for parameter in parameters {
        let Some(Parameter { kind, .. }) = parameter else {
            arguments.push(quote!(#queue));
            continue;
        };
        let index = wants.len();
        let (held, it) = (
            own(&format!("held{index}")),
            quote_spanned!(kind.span()=> <#kind as #private::Parameter>),
        );
        wants.push(quote!(#it::WANTS));
        takes.push(quote!(let mut #held = #call.take::<#kind>(#index)?;));
        arguments.push(quote!(#it::pass(&mut #held, #frame, #index)?));
        releases.push(quote!(#it::release(#held, #frame, #index)?;));
    }
    let outcome = quote_spanned!(returns.span()=> <#returns as #private::Outcome>);
    quote! {
        #private::Overload {
            wants: &[#(#wants),*],
            returns: #outcome::annotation,
            run: |#call| {
                #(#takes)*
                #call.run::<#returns>(move |#queue, #frame| {
                    let #result = #name::<#(#generics),*>(#(#arguments),*);
                    let #result = #outcome::ready(#result, #frame)?;
                    #(#releases)*
                    ::core::result::Result::Ok(#result)
                })
            },
        }
    }
}

/// The text of the function's documentation, as an expression.
fn documentation(function: &ItemFn) -> (Vec<&syn::Attribute>, TokenStream) {
    let attributes: Vec<_> = function
        .attrs
        .iter()
        .filter(|it| it.path().is_ident("doc") && it.meta.require_name_value().is_ok())
        .collect();
    let lines = attributes.iter().filter_map(|it| it.meta.require_name_value().ok()).map(|it| {
        match &it.value {
            syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(line), .. }) => {
                let line = line.value();
                line.strip_prefix(' ').unwrap_or(&line).to_token_stream()
            }
            other => other.to_token_stream(),
        }
    });
    let text = quote!(::core::concat!(#(#lines, "\n"),*));
    (attributes, text)
}

pub(crate) fn function(
    options: TokenStream,
    item: &TokenStream,
    sikl: &Ident,
) -> Result<TokenStream> {
    let options = parse_options.parse2(options)?;
    let function: ItemFn = syn::parse2(item.clone()).map_err(|_| {
        Error::new(Span::call_site(), "this attribute goes on a function outside any `impl`")
    })?;
    if function.sig.asyncness.is_some() || function.sig.unsafety.is_some() {
        return Err(Error::new_spanned(
            &function.sig,
            "a function for Python is neither `async` nor `unsafe`",
        ));
    }
    let private = quote!(::#sikl::python::__private);
    let (generics, choices) = instantiations(&function, &options.lists)?;
    let mut respelling = Respelling { generics: &function.sig.generics, helpers: Vec::new() };
    let parameters = parameters(&function, &mut respelling)?;
    let returns = match &function.sig.output {
        ReturnType::Default => syn::parse_quote!(()),
        ReturnType::Type(_, kind) => respelling.of(kind),
    };
    let overload = overload((&function.sig.ident, &generics), &parameters, &returns, &private);
    let overload = respelling.helpers.into_iter().chain([overload]).collect::<TokenStream>();

    let parameters: Vec<_> = parameters.into_iter().flatten().collect();
    let is_optional = |it: &Parameter| is_named(&it.kind, "Option", false);
    let required = parameters.iter().rposition(|it| !is_optional(it)).map_or(0, |last| last + 1);
    let (mut inputs, mut signature, mut values) = (vec![], vec![], vec![]);
    for (index, parameter @ Parameter { name, .. }) in parameters.iter().enumerate() {
        let any = quote!(&#private::pyo3::Bound<'py, #private::pyo3::PyAny>);
        signature.push(if index < required { quote!(#name) } else { quote!(#name = None) });
        if is_optional(parameter) {
            inputs.push(quote!(#name: Option<#any>));
            values.push(quote!(#name));
        } else {
            inputs.push(quote!(#name: #any));
            values.push(quote!(::core::option::Option::Some(#name)));
        }
    }
    let names = parameters.iter().map(|it| it.name.unraw().to_string());
    let name = options
        .name
        .map_or_else(|| for_python(&function.sig.ident).unraw().to_string(), |it| it.value());
    let (pyo3, (docs, doc)) =
        (format!("::{sikl}::python::__private::pyo3"), documentation(&function));
    let kernel = (!function.attrs.iter().any(is_kernel)).then(|| quote!(#[::#sikl::kernel]));
    let py = format_ident!("__sikl_py");

    Ok(quote! {
        #kernel
        #item

        #[allow(clippy::too_many_arguments, non_upper_case_globals, type_alias_bounds, unused_variables)]
        const _: () = {
            #(#docs)*
            #[#private::pyo3::pyfunction]
            #[pyo3(crate = #pyo3, name = #name, signature = (#(#signature),*))]
            fn __sikl_call<'py>(
                #py: #private::pyo3::Python<'py>,
                #(#inputs),*
            ) -> #private::pyo3::PyResult<#private::pyo3::Bound<'py, #private::pyo3::PyAny>> {
                __SIKL_FUNCTION.call(#py, &[#(#values),*])
            }

            static __SIKL_FUNCTION: #private::Function = #private::Function {
                name: #name,
                doc: #doc,
                parameters: &[#(#names),*],
                overloads: &[#({ #choices #overload }),*],
                wrap: |module| #private::pyo3::wrap_pyfunction!(__sikl_call, module),
            };

            #private::inventory::submit!(#private::Registered(&__SIKL_FUNCTION));
        };
    })
}
