//! `#[derive(Pod)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Ident, Result, parse_quote, parse_quote_spanned};

pub(crate) fn derive(mut input: DeriveInput, sikl: &Ident) -> Result<TokenStream> {
    let name = &input.ident;
    let Data::Struct(data) = &input.data else {
        let advice = "only a struct can derive `Pod`, since any bits must make a value of it";
        return Err(Error::new(name.span(), advice));
    };
    let (repr, types) = (Repr::of(&input)?, Vec::from_iter(data.fields.iter().map(|it| &it.ty)));
    if !repr.is_fixed {
        let advice = format!("`{name}` needs `#[repr(C)]` or `#[repr(transparent)]` to be `Pod`");
        return Err(Error::new(name.span(), advice));
    }

    let check = if input.generics.params.is_empty() {
        let advice = format!(
            "`{name}` has padding, so it cannot be `Pod`: order its fields from the largest \
             alignment down, and fill what is left with a field"
        );
        quote_spanned! {name.span()=>
            const _: () = ::core::assert!(
                ::core::mem::size_of::<#name>() #(- ::core::mem::size_of::<#types>())* == 0,
                #advice
            );
        }
    } else {
        let spelling = |ty: &syn::Type| ty.to_token_stream().to_string();
        let are_alike = types.windows(2).all(|pair| spelling(pair[0]) == spelling(pair[1]));
        if repr.is_aligned || !(repr.is_dense || are_alike) {
            let advice = format!(
                "the generic `{name}` may have padding, so it cannot be `Pod`: give all its fields \
                 one type or make it `#[repr(C, packed)]`, and do not raise its alignment"
            );
            return Err(Error::new(name.span(), advice));
        }
        TokenStream::new()
    };

    let bounds = &mut input.generics.make_where_clause().predicates;
    bounds.push(parse_quote!(Self: ::core::marker::Copy + 'static));
    for ty in types {
        // An error is to point at the field.
        let mut sikl = sikl.clone();
        sikl.set_span(sikl.span().located_at(ty.span()));
        bounds.push(parse_quote_spanned!(ty.span()=> #ty: ::#sikl::__private::PodField));
    }
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    // Both are sound: each field takes any bits, and together they fill the struct.
    Ok(quote! {
        #check
        #[automatically_derived]
        unsafe impl #parameters ::#sikl::__private::Zeroable for #name #arguments #bounds {}
        #[automatically_derived]
        unsafe impl #parameters ::#sikl::Pod for #name #arguments #bounds {}
    })
}

/// What a struct's `repr` attributes say.
#[derive(Default)]
struct Repr {
    /// Its fields stay in their order.
    is_fixed: bool,
    /// It has no padding, whatever its fields are.
    is_dense: bool,
    is_aligned: bool,
}

impl Repr {
    fn of(input: &DeriveInput) -> Result<Repr> {
        let mut repr = Repr::default();
        for attribute in input.attrs.iter().filter(|it| it.path().is_ident("repr")) {
            attribute.parse_nested_meta(|hint| {
                let number = hint.input.parse::<Option<proc_macro2::Group>>()?;
                let is = |name| hint.path.is_ident(name);
                let is_one = number.is_none_or(|number| number.stream().to_string() == "1");
                repr.is_fixed |= is("C") || is("transparent");
                repr.is_dense |= is("transparent") || is("packed") && is_one;
                repr.is_aligned |= is("align");
                Ok(())
            })?;
        }
        Ok(repr)
    }
}
