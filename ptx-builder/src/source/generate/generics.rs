//! The generic parameters and bounds that a site needs, out of all that surround it.
//!
//! The others may stand for types that only the host has.

use std::collections::BTreeSet;

use anyhow::Result;
use quote::{ToTokens, quote};
use syn::{GenericParam, WherePredicate};

use crate::model::site::Surroundings;
use crate::source::tokens::words;

#[derive(Default)]
pub(super) struct Generics {
    /// As an impl declares them.
    pub(super) declarations: Vec<String>,
    /// The type and const parameters, as a marker type declares them.
    pub(super) marker_declarations: Vec<String>,
    pub(super) marker_arguments: Vec<String>,
    /// Where each of those stands among all the type and const parameters.
    pub(super) marker_indices: Vec<usize>,
    /// One bound each, so that one can be left out without the others.
    pub(super) predicates: Vec<String>,
}

fn text(tokens: impl ToTokens) -> String {
    tokens.into_token_stream().to_string()
}

pub(super) fn names(around: &Surroundings) -> Vec<String> {
    let name =
        |declaration: &String| words(declaration).find(|word| *word != "const").map(String::from);
    around.generics.iter().filter_map(name).collect()
}

impl Generics {
    /// `code` is all the text that may name a parameter. `own` rewrites `Self` in a predicate.
    pub(super) fn used_by(
        code: &str,
        around: &Surroundings,
        own: impl Fn(&str) -> Result<String>,
    ) -> Result<Self> {
        let parameters = around
            .generics
            .iter()
            .map(|text| syn::parse_str(text))
            .collect::<syn::Result<Vec<GenericParam>>>()?;
        // Each bound with its subject.
        let mut bounds: Vec<(String, String)> = Vec::new();
        for parameter in &parameters {
            if let GenericParam::Type(parameter) = parameter {
                bounds.extend(
                    parameter.bounds.iter().map(|bound| (text(&parameter.ident), text(bound))),
                );
            }
        }
        for predicate in &around.predicates {
            if let WherePredicate::Type(syn::PredicateType {
                lifetimes,
                bounded_ty,
                bounds: list,
                ..
            }) = syn::parse_str(predicate)?
            {
                bounds.extend(
                    list.iter().map(|bound| (text(quote!(#lifetimes #bounded_ty)), text(bound))),
                );
            }
        }
        let bounds = bounds
            .iter()
            .map(|(subject, bound)| Ok((own(subject)?, own(bound)?)))
            .collect::<Result<Vec<_>>>()?;

        let all = names(around);
        let among = |text: &str| {
            words(text)
                .filter(|word| all.iter().any(|name| name == word))
                .map(String::from)
                .collect::<BTreeSet<_>>()
        };
        let mut used = among(code);
        // A bound such as `f32: From<T>` has no parameter in its subject.
        let applies =
            |used: &BTreeSet<String>, (subject, bound): &(String, String)| match among(subject) {
                subjects if subjects.is_empty() => !among(bound).is_disjoint(used),
                subjects => !subjects.is_disjoint(used),
            };
        while let Some(more) = bounds
            .iter()
            .filter(|bound| applies(&used, bound))
            .map(|(subject, bound)| among(&format!("{subject} {bound}")))
            .find(|more| !more.is_subset(&used))
        {
            used.extend(more);
        }

        let predicates = bounds
            .iter()
            .filter(|bound| applies(&used, bound))
            .map(|(subject, bound)| format!("{subject}: {bound}"));
        let mut generics = Generics { predicates: predicates.collect(), ..Generics::default() };
        let lifetimes = parameters.iter().filter_map(|parameter| match parameter {
            GenericParam::Lifetime(parameter) => Some(text(parameter)),
            _ => None,
        });
        generics.declarations.extend(lifetimes);
        for (index, parameter) in parameters
            .iter()
            .filter(|parameter| !matches!(parameter, GenericParam::Lifetime(_)))
            .enumerate()
        {
            let (name, declaration, in_marker) = match parameter {
                GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
                    (text(ident), text(quote!(const #ident: #ty)), "")
                }
                GenericParam::Type(parameter) => {
                    (text(&parameter.ident), text(&parameter.ident), ": ?Sized")
                }
                GenericParam::Lifetime(_) => continue,
            };
            if used.contains(&name) {
                generics.marker_declarations.push(format!("{declaration}{in_marker}"));
                generics.declarations.push(declaration);
                generics.marker_arguments.push(name);
                generics.marker_indices.push(index);
            }
        }
        Ok(generics)
    }
}

/// The definition of a marker type with these parameters.
pub(super) fn marker_type(name: &str, declarations: &[String]) -> String {
    let types = declarations.iter().filter(|declaration| !declaration.starts_with("const "));
    let fields: Vec<_> = types
        .filter_map(|declaration| words(declaration).next())
        .map(|name| format!("::core::marker::PhantomData<{name}>"))
        .collect();
    format!("pub struct {name}<{}>({});", declarations.join(", "), fields.join(", "))
}
