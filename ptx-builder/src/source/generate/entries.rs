//! The functions that the link step makes kernels of: one for each instantiation and variant.

use anyhow::Result;

use super::generics::words;
use super::{Generator, SUPPORT};
use crate::cache::digest;
use crate::model::{Instance, Variant};
use crate::rustc::split_list;

/// One kernel to compile.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) site: String,
    /// The host's instantiations. Several are one kernel if they differ only in what it does not use.
    pub(crate) keys: Vec<[u64; 2]>,
    pub(crate) layout: u64,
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
        let mut captures = Vec::new();
        let mut rest = instance.captures.as_str();
        while let [capture, tail] = split_list(&rest[1..rest.len() - 1])[..] {
            captures.push(self.type_name(capture, &mut origin)?);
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
        items.push((line(None), format!("static __{symbol}_facts: [u64; {SUPPORT}::gpu_entry::count_facts::<__Captures{index}>()] = {SUPPORT}::gpu_entry::facts::<__Captures{index}, {kind}, _>();")));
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
