//! The functions that the link step makes kernels of: one for each instantiation and variant.

use anyhow::{Context, Result};
use syn::Type;

use super::generics::words;
use super::{Generator, SUPPORT};
use crate::cache::digest;
use crate::model::{Instance, Pointer, Variant};
use crate::rustc::split_list;

/// One kernel to compile.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) site: String,
    /// The host's instantiations. Several are one kernel if they differ only in what it does not use.
    pub(crate) keys: Vec<[u64; 2]>,
    pub(crate) layout: u64,
    pub(crate) pointers: Vec<Pointer>,
    /// The generic arguments as short words, for the kernel's name.
    pub(crate) argument_words: Vec<String>,
    marker: String,
    /// One type for each capture.
    captures: Vec<String>,
    kind: String,
}

/// What a line of the generated entries is for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EntryLine {
    pub(crate) entry: usize,
    /// The capture that the line checks, if it checks one.
    pub(crate) capture: Option<usize>,
}

impl Generator<'_, '_> {
    pub(super) fn entry(&mut self, instance: &Instance) -> Result<Entry> {
        let (marker, mut origin) = self.marker_name(&instance.site, &instance.marker)?;
        let (mut captures, mut pointers) = (Vec::new(), Vec::new());
        let mut rest = instance.captures.as_str();
        while let [capture, tail] = split_list(&rest[1..rest.len() - 1])[..] {
            captures.push(self.type_name(capture, &mut origin)?);
            list_pointers(&self.parse_type(capture, &origin)?, &mut pointers)?;
            rest = tail;
        }
        let arguments = marker.split_once('<').map_or("", |(_, arguments)| arguments);
        let last_steps = arguments
            .replace(" :: ", "::")
            .split([',', '<', '>', ';', ' '])
            .filter_map(|path| words(path).last().map(String::from))
            .collect::<Vec<_>>();
        let is_generated = |word: &String| {
            ["Site_", "Type", "Names", "as"].iter().any(|start| word.starts_with(start))
        };
        Ok(Entry {
            site: instance.site.clone(),
            keys: vec![instance.key],
            layout: instance.layout,
            pointers,
            argument_words: last_steps
                .into_iter()
                .filter(|word| !is_generated(word))
                .map(|word| word.replace("usize", if word == "usize" { "usize" } else { "" }))
                .collect(),
            kind: self.type_name(&instance.kind, &mut origin)?,
            marker,
            captures,
        })
    }
}

/// Walks a capture's type in the order in which it takes pointers.
fn list_pointers(capture: &Type, pointers: &mut Vec<Pointer>) -> Result<()> {
    match capture {
        Type::Tuple(tuple) => {
            tuple.elems.iter().try_for_each(|part| list_pointers(part, pointers))?
        }
        Type::Array(array) => {
            let syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(length), .. }) = &array.len else {
                return Ok(());
            };
            (0..length.base10_parse::<usize>()?)
                .try_for_each(|_| list_pointers(&array.elem, pointers))?;
        }
        Type::Path(path) => {
            let last = path.path.segments.last().context("an empty path")?;
            match (last.ident.to_string().as_str(), &last.arguments) {
                ("ReadArg", _) => pointers.push(Pointer::ReadOnly),
                ("WriteArg", _) => pointers.push(Pointer::Exclusive),
                ("SharedArg", _) => pointers.push(Pointer::Shared),
                ("ValueArg" | "LocalArg", _) => {}
                // Any other capture takes the pointers of those that it wraps.
                (_, syn::PathArguments::AngleBracketed(wrapped)) => {
                    for argument in &wrapped.args {
                        if let syn::GenericArgument::Type(wrapped) = argument {
                            list_pointers(wrapped, pointers)?;
                        }
                    }
                }
                _ => {}
            }
        }
        _ => {}
    }
    Ok(())
}

pub(super) fn merge(entries: &mut Vec<Entry>, new: Entry) {
    match entries.iter_mut().find(|entry| {
        (&entry.marker, &entry.captures, &entry.kind) == (&new.marker, &new.captures, &new.kind)
    }) {
        Some(same) => same.keys.extend(new.keys),
        None => entries.push(new),
    }
}

impl Entry {
    /// The start of its functions' names. It does not change when other kernels come and go.
    pub(crate) fn symbol(&self) -> String {
        format!("sikl_entry_{:016x}", digest(&(&self.marker, &self.captures, &self.kind)))
    }

    /// Its items for the module `__sikl`. `index` is its place among the entries.
    pub(super) fn items(&self, index: usize) -> Vec<(EntryLine, String)> {
        let Entry { marker, kind, .. } = self;
        let line = |capture| EntryLine { entry: index, capture };
        let checks = self.captures.iter().enumerate().map(|(position, capture)| {
            (
                line(Some(position)),
                format!("const _: () = {SUPPORT}::gpu_site::holds_no_address::<{capture}>();"),
            )
        });
        let mut items: Vec<_> = checks.collect();
        let captures = self
            .captures
            .iter()
            .rev()
            .fold("()".to_string(), |rest, capture| format!("({capture}, {rest})"));
        let symbol = self.symbol();
        items.push((line(None), format!("type __Captures{index} = {captures};")));
        items.push((line(None), format!("static __{symbol}_facts: [u64; 5] = {SUPPORT}::gpu_entry::facts::<__Captures{index}, {kind}>();")));
        for variant in Variant::ALL {
            let text = format!(
                "unsafe extern \"C\" fn __{symbol}_{}(params: *const u8, memories: *const *mut u8, count: usize) {{ unsafe {{ \
                 {SUPPORT}::gpu_entry::run::<{marker}, __Captures{index}, {kind}>({SUPPORT}::Variant::{variant:?}, params, memories, count) }} }}",
                variant.name()
            );
            items.push((line(None), text));
        }
        for (_, text) in items.iter_mut().filter(|(_, text)| text.contains(&symbol)) {
            text.insert_str(0, "#[unsafe(no_mangle)] ");
        }
        items
    }
}
