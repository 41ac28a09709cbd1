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
    let (name, arg) = (&input.ident, quote!(#private::StructArg<#args, #view>));
    let body = quote!(#private::StructArg(#values, ::core::marker::PhantomData));
    // A buffer that the struct owns is written only through a mutable borrow of the struct.
    let owns_written = fields.iter().any(|(_, passing)| *passing == Passing::Written);
    let borrow = owns_written.then(|| quote!(&mut));
    Ok(quote! {
        #items

        #[automatically_derived]
        unsafe impl #declared #private::ReadCapture for #borrow #name #applied #clause {
            type Arg<const __OWN: bool> = #arg;

            #[inline]
            fn capture<'__borrow, const __OWN: bool>(&'__borrow self, __uses: &mut #private::Uses<'__borrow>) -> #arg {
                #body
            }
        }

        #[automatically_derived]
        unsafe impl #declared #private::WriteCapture for #name #applied #clause {
            type Arg = #arg;

            #[inline]
            fn capture<'__borrow>(&'__borrow mut self, __uses: &mut #private::Uses<'__borrow>) -> #arg {
                #body
            }
        }
    })
}

/// The type and the value of a field's capture.
fn field((field, passing): &(Field, Passing), private: &TokenStream) -> (TokenStream, TokenStream) {
    let (Field { ident, ty, .. }, span) = (field, field.ty.span());
    let (this, uses) = (quote!(self), quote!(__uses));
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
            quote_spanned!(span=> <#ty as #private::CallCapture>::Arg<u8>),
            quote_spanned!(span=> #private::CallCapture::capture::<u8>(&#this.#ident, #uses)),
        ),
    }
}
