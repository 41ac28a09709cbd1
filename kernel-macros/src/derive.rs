//! What `#[derive(Capture)]` becomes on the host.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use sikl_ptx_builder::{Passing, ViewStruct, nested_pairs};
use syn::spanned::Spanned;
use syn::{DeriveInput, Field, parse_quote};

pub(crate) fn capture(input: &DeriveInput, sikl: &TokenStream) -> syn::Result<TokenStream> {
    let ViewStruct { name: view, items, fields } = ViewStruct::of(input, sikl)?;
    let private = quote!(#sikl::__private);
    let (args, values): (Vec<_>, Vec<_>) = fields.iter().map(|it| field(it, &private)).unzip();
    let (args, values) = (nested_pairs(&args), nested_pairs(&values));

    let mut generics = input.generics.clone();
    let bounds = input.generics.type_params().map(|parameter| -> syn::WherePredicate {
        let name = &parameter.ident;
        parse_quote!(#name: #sikl::Element)
    });
    generics.make_where_clause().predicates.extend(bounds);
    let (declared, applied, clause) = generics.split_for_impl();
    let (name, lifetime) = (&input.ident, quote!('__borrow));
    let (general, uses) = (
        quote!(#private::StructArg<#args, #view, u8>),
        quote!(__uses: &mut #private::Uses<#lifetime>),
    );
    // A buffer that the struct owns is written only through a mutable borrow of the struct.
    let owns_written = fields
        .iter()
        .any(|(_, passing)| matches!(passing, Passing::Written | Passing::OwnedStruct));
    let shared = if owns_written { quote!(i32) } else { quote!(u8) };
    let call = quote!(#private::CallCapture);
    Ok(quote! {
        #items

        #[automatically_derived]
        unsafe impl #declared #call for #name #applied #clause {
            type Arg<__Mode: #private::Mode> = #general;

            #[inline]
            fn capture<#lifetime, __Mode: #private::Mode>(&#lifetime self, #uses) -> #general {
                #private::StructArg(#values, ::core::marker::PhantomData)
            }
        }

        #[automatically_derived]
        impl #declared #private::Derived for #name #applied #clause {}

        #[automatically_derived]
        unsafe impl #declared #private::ReadCapture for #name #applied #clause {
            type Arg<const __OWN: bool> = #private::LentAs<Self, #shared>;

            #[inline]
            fn capture<#lifetime, const __OWN: bool>(&#lifetime self, #uses) -> Self::Arg<__OWN> {
                #private::lend_as::<Self, #shared>(self, __uses)
            }
        }

        #[automatically_derived]
        unsafe impl #declared #private::WriteCapture for #name #applied #clause {
            type Arg = <Self as #call>::Arg<u8>;

            #[inline]
            fn capture<#lifetime>(&#lifetime mut self, #uses) -> Self::Arg {
                #call::capture::<u8>(&*self, __uses)
            }
        }
    })
}

/// The type and the value of a field's capture.
fn field((field, passing): &(Field, Passing), private: &TokenStream) -> (TokenStream, TokenStream) {
    let (Field { ident, ty, .. }, span) = (field, field.ty.span());
    let (this, uses) = (quote!(self), quote!(__uses));
    let nested = |ty, mode, is_shared: bool| {
        let call = quote!(<#ty as #private::CallCapture>);
        let relend = quote!(<#call::Arg<#mode> as #private::Relend<#private::Nested<#is_shared>>>);
        (
            quote!(#relend::As),
            quote!(#relend::relend(#call::capture::<#mode>(&#this.#ident, #uses))),
        )
    };
    match passing {
        Passing::Copied => (
            quote_spanned!(span=> #private::ValueArg<#ty>),
            quote_spanned!(span=> #private::copy_field(&#this.#ident)),
        ),
        Passing::Borrowed => (
            quote_spanned!(span=> <#ty as #private::ReadCapture>::Arg<false>),
            quote_spanned!(span=> #private::ReadCapture::capture::<false>(&#this.#ident, #uses)),
        ),
        Passing::Lent | Passing::Written => (
            quote!(<#ty as #private::CallCapture>::Arg<__Mode>),
            quote!(<#ty as #private::CallCapture>::capture::<__Mode>(&#this.#ident, #uses)),
        ),
        Passing::OwnedStruct => nested(quote!(#ty), quote!(__Mode), false),
        Passing::SharedStruct => {
            nested(quote_spanned!(span=> <#ty as ::core::ops::Deref>::Target), quote!(i32), true)
        }
    }
}
