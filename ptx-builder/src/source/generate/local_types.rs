//! Names for types that are declared inside functions.

use anyhow::{Context, Result};
use quote::quote;
use syn::GenericParam;
use syn::visit_mut::VisitMut;

use super::generator::SUPPORT;
use super::generics::marker_type;
use crate::model::site::marker_parameters;
use crate::source::slice::{PartId, Tree};
use crate::source::tokens::{join, words};

/// Gives a type inside a function a name that works anywhere. Returns the marker type to declare.
pub(super) fn name_local_type(tree: &mut Tree, part: PartId) -> Result<String> {
    let definition: syn::DeriveInput = syn::parse_str(&join(tree.tokens(part)))
        .context("a kernel cannot name a trait that is declared in a function")?;
    let parameters: Vec<String> =
        definition.generics.params.iter().map(|parameter| quote!(#parameter).to_string()).collect();
    let declarations = marker_parameters(&parameters);
    let arguments: Vec<_> = declarations
        .iter()
        .filter_map(|declaration| words(declaration).find(|word| *word != "const"))
        .collect();
    let (name, (_, applied, _)) = (&definition.ident, definition.generics.split_for_impl());
    let mut named: syn::Type = syn::parse_quote!(#name #applied);
    let mut generics = definition.generics.clone();
    let mut outlive = Static(generics.lifetimes().map(|it| it.lifetime.clone()).collect());
    generics.params =
        generics.params.into_iter().filter(|it| !matches!(it, GenericParam::Lifetime(_))).collect();
    if !outlive.0.is_empty() {
        generics.type_params_mut().for_each(|it| it.bounds.push(syn::parse_quote!('static)));
    }
    outlive.visit_generics_mut(&mut generics);
    outlive.visit_type_mut(&mut named);
    let (declared, _, bounds) = generics.split_for_impl();
    let label = tree.parts[part].label;
    tree.parts[part].appended = format!(
        "impl {} {SUPPORT}::gpu_site::Names for crate::__sikl::Type_{label:016x}<{}> {} {{ type Type = {}; }}",
        quote!(#declared),
        arguments.join(", "),
        quote!(#bounds),
        quote!(#named)
    );
    Ok(marker_type(&format!("Type_{label:016x}"), &declarations))
}

/// Makes these lifetimes `'static`, as those of every capture are.
struct Static(Vec<syn::Lifetime>);

impl VisitMut for Static {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        if self.0.contains(lifetime) {
            *lifetime = syn::parse_quote!('static);
        }
    }
}
