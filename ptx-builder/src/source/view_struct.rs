//! The struct that kernels see of one that derives `Capture`.
//!
//! The GPU's build has neither the derive nor the host's types, so the slicer writes the same struct
//! for it. Both go by how the fields' types are spelled, and the host's build checks the result.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{DeriveInput, Error, Field, GenericArgument, GenericParam, Ident, Type, parse_quote};

/// How a field gets to the kernel.
#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    /// As a copy.
    Copied,
    /// As it would by itself, through a shared borrow.
    Borrowed,
    /// As a buffer that is written, of which the struct holds a mutable borrow.
    Lent,
    /// As a buffer that may be written, which this struct owns.
    Written,
    /// As a struct that may be written.
    OwnedStruct,
    /// As a struct that is only read.
    SharedStruct,
}

/// What one derive makes.
pub struct ViewStruct {
    /// The struct's type, with no particular lifetime.
    pub name: TokenStream,
    /// Its definition, and how it is assembled.
    pub items: TokenStream,
    /// The host's fields that it has.
    pub fields: Vec<(Field, Passing)>,
}

impl ViewStruct {
    /// `sikl` is the path of that crate.
    pub fn of(input: &DeriveInput, sikl: &TokenStream) -> syn::Result<Self> {
        let syn::Data::Struct(syn::DataStruct { fields: syn::Fields::Named(named), .. }) =
            &input.data
        else {
            return Err(Error::new(
                input.ident.span(),
                "only a struct with named fields can derive `Capture`",
            ));
        };
        let (mut fields, mut types) = (Vec::new(), Vec::new());
        for field in &named.named {
            if let Some((passing, seen)) = seen_as(field, sikl)? {
                fields.push((field.clone(), passing));
                types.push(seen);
            }
        }

        let mut generics = input.generics.clone();
        let is_kept = |parameter: &GenericParam| !matches!(parameter, GenericParam::Lifetime(_));
        generics.params = generics.params.into_iter().filter(is_kept).collect();
        let parameters: Vec<Ident> = generics.type_params().map(|it| it.ident.clone()).collect();
        let arguments: Vec<_> = generics.params.iter().map(name_of).collect();
        let (visibility, name) = (&input.vis, format_ident!("{}View", input.ident));
        let with = |lifetime| quote!(#name<#lifetime, #(#arguments),*>);
        let (any, own) = (with(quote!('_)), with(quote!('item)));

        let (declared, clause) = (&generics.params, &generics.where_clause);
        let doc = format!("A [`{}`] as a kernel sees it.", input.ident);
        let names: Vec<_> = fields.iter().map(|(field, _)| &field.ident).collect();
        let visibilities = fields.iter().map(|(field, _)| &field.vis);
        let definition = quote! {
            #[doc = #doc]
            #[allow(dead_code, missing_docs, missing_debug_implementations)]
            #visibility struct #name<'item, #declared> #clause {
                #(#visibilities #names: #types,)*
                __sikl_marker: ::core::marker::PhantomData<(&'item (), fn(#(#parameters),*))>,
            }
        };
        let bounds =
            parameters.iter().map(|it| -> syn::WherePredicate { parse_quote!(#it: 'static) });
        generics.make_where_clause().predicates.extend(bounds);
        let (declared, _, clause) = generics.split_for_impl();
        let (pattern, types) = (nested_pairs(&names), nested_pairs(&types));
        let items = quote! {
            #definition
            #[automatically_derived]
            unsafe impl #declared #sikl::__private::Assemble for #any #clause {
                type View<'item> = #own;
                type Fields<'item> = #types;

                #[inline(always)]
                fn assemble<'item>(#pattern: Self::Fields<'item>) -> Self::View<'item> {
                    #name { #(#names,)* __sikl_marker: ::core::marker::PhantomData }
                }
            }
        };
        Ok(ViewStruct { name: with(quote!('static)), items, fields })
    }
}

/// `(first, (second, ()))`.
pub fn nested_pairs(parts: &[impl ToTokens]) -> TokenStream {
    parts.iter().rfold(quote!(()), |rest, part| quote!((#part, #rest)))
}

fn name_of(parameter: &GenericParam) -> TokenStream {
    match parameter {
        GenericParam::Type(syn::TypeParam { ident, .. })
        | GenericParam::Const(syn::ConstParam { ident, .. }) => quote!(#ident),
        GenericParam::Lifetime(lifetime) => quote!(#lifetime),
    }
}

/// The field's type in the kernel, unless it is skipped.
fn seen_as(field: &Field, sikl: &TokenStream) -> syn::Result<Option<(Passing, TokenStream)>> {
    let mut options = field.attrs.iter().filter(|attribute| attribute.path().is_ident("capture"));
    let option = options.next().map(|attribute| attribute.parse_args::<Ident>()).transpose()?;
    if let Some(second) = options.next() {
        return Err(Error::new_spanned(second, "a field takes one `capture` attribute"));
    }
    let (ty, is_lent) = (&field.ty, is_lent(&field.ty));
    let written = || view(ty, true, sikl);
    Ok(match option.as_ref().map(Ident::to_string).as_deref() {
        None if is_lent && written().is_some() => written().map(|view| (Passing::Lent, view)),
        None => Some(
            view(ty, false, sikl)
                .map_or((Passing::Copied, quote!(#ty)), |view| (Passing::Borrowed, view)),
        ),
        Some("skip") => None,
        Some("write") if is_shared(ty) => {
            return Err(Error::new_spanned(ty, "a kernel cannot write through a shared reference"));
        }
        Some("write") => {
            let advice = "only a field that is spelled as a buffer, or an array or a `Vec` of them, can be written";
            let passing = if is_lent { Passing::Lent } else { Passing::Written };
            Some((passing, written().ok_or_else(|| Error::new_spanned(ty, advice))?))
        }
        Some("nested") => {
            let Type::Path(syn::TypePath { mut path, .. }) = peeled(ty).clone() else {
                return Err(Error::new_spanned(
                    ty,
                    "a nested field is a struct that derives `Capture`",
                ));
            };
            let last = path.segments.pop().expect("a path has a segment").into_value();
            let (name, arguments) = (format_ident!("{}View", last.ident), arguments(&last));
            let view = quote!(#path #name<'item, #(#arguments),*>);
            Some(match is_shared(ty) {
                true => (Passing::SharedStruct, quote!(#sikl::__private::SharedField<#view>)),
                false => (Passing::OwnedStruct, view),
            })
        }
        Some(_) => return Err(Error::new_spanned(option, "expected `write`, `nested` or `skip`")),
    })
}

/// Whether it is a mutable borrow of something else.
fn is_lent(ty: &Type) -> bool {
    match ty {
        Type::Group(group) => is_lent(&group.elem),
        Type::Reference(reference) => reference.mutability.is_some(),
        Type::Array(array) => is_lent(&array.elem),
        _ if let Some(member) = inside(ty, &["Vec"]) => is_lent(member),
        _ => last_segment(ty)
            .is_some_and(|it| it.ident == "StridedMut" || it.ident == "SubBufferMut"),
    }
}

fn is_shared(ty: &Type) -> bool {
    match ty {
        Type::Group(group) => is_shared(&group.elem),
        Type::Reference(reference) => reference.mutability.is_none(),
        _ => inside(ty, &["Rc", "Arc"]).is_some(),
    }
}

fn last_segment(ty: &Type) -> Option<&syn::PathSegment> {
    let Type::Path(path) = ty else { return None };
    path.path.segments.last()
}

/// Those that are not lifetimes.
fn arguments(segment: &syn::PathSegment) -> Vec<&GenericArgument> {
    let syn::PathArguments::AngleBracketed(list) = &segment.arguments else { return Vec::new() };
    list.args.iter().filter(|argument| !matches!(argument, GenericArgument::Lifetime(_))).collect()
}

/// The type that a pointer or a `Vec` of one of these names holds.
fn inside<'a>(ty: &'a Type, names: &[&str]) -> Option<&'a Type> {
    let segment = last_segment(ty).filter(|it| names.iter().any(|name| it.ident == name))?;
    let [GenericArgument::Type(inner)] = arguments(segment)[..] else { return None };
    Some(inner)
}

fn peeled(ty: &Type) -> &Type {
    match ty {
        Type::Reference(syn::TypeReference { elem, .. })
        | Type::Group(syn::TypeGroup { elem, .. }) => peeled(elem),
        _ => inside(ty, &["Box", "Rc", "Arc"]).map_or(ty, peeled),
    }
}

/// What a kernel sees of one of Sikl's types, or of an array or a list of them.
fn view(ty: &Type, is_written: bool, sikl: &TokenStream) -> Option<TokenStream> {
    let ty = peeled(ty);
    let member = match ty {
        Type::Array(syn::TypeArray { elem, len, .. }) => {
            return view(elem, is_written, sikl).map(|each| quote!([#each; #len]));
        }
        Type::Slice(slice) => Some(&*slice.elem),
        _ => inside(ty, &["Vec"]),
    };
    let segment = last_segment(member.map_or(ty, peeled))?;
    let (name, arguments) = (segment.ident.to_string(), arguments(segment));
    let element = arguments.first().map_or(quote!(u32), |first| quote!(#first));
    let second = |default| arguments.get(1).map_or(default, |second| quote!(#second));
    let (rank, number) = (second(quote!(1)), second(quote!(u32)));
    let is_buffer =
        ["Buffer", "SubBuffer", "SubBufferMut", "Strided", "StridedMut"].contains(&&*name);
    let spacing = name.starts_with("Strided").then(|| quote!(#sikl::__private::Spaced<#rank>));
    let seen = match (&*name, member.is_some(), is_written) {
        (_, false, false) if is_buffer => quote!(View<'item, #element, #rank>),
        (_, false, true) if is_buffer => quote!(ViewMut<'item, #element, #rank>),
        (_, true, false) if is_buffer => quote!(ListView<'item, #element, #rank, #spacing>),
        (_, true, true) if is_buffer => quote!(ListViewMut<'item, #element, #rank, #spacing>),
        ("Offsets" | "Permutation" | "Reduction", false, false) => quote!(View<'item, #element>),
        ("Cells", false, false) => quote!(CellView<'item, #element, #rank>),
        ("Cells", true, false) => quote!(ListView<'item, #sikl::Cell<#element>, #rank>),
        ("Constant", false, false) => return Some(quote!(&'item #element)),
        ("Scatter", false, false) => {
            let (operator, rank) = (second(quote!(#sikl::op::Sum)), arguments.get(2));
            quote!(ScatterView<'item, #element, #operator, #rank>)
        }
        ("Rows", false, false) => quote!(RowsView<'item, #element>),
        ("Lines", false, false) => quote!(PartsView<'item, #element, #rank>),
        ("Blocks", false, false) => quote!(PartsView<'item, #element, #rank, #rank>),
        ("Segments", false, false) => quote!(SegmentsView<'item, #element, #number>),
        ("Permuted", false, false) => quote!(PermutedView<'item, #element, #number>),
        _ => return None,
    };
    Some(quote!(#sikl::#seen))
}
