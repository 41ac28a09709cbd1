//! Joins what the probe's runs and the source say about each site.

use std::collections::{BTreeMap, HashMap};

use super::surroundings::{Expanded, ExpandedSite};
use crate::cache::digest;
use crate::model::UnitId;
use crate::model::site::{Signature, Site};
use crate::source::slice::{PartId, Tree};
use crate::source::tokens::words;

/// The sites of the crate `unit`, by id.
pub(crate) fn complete(
    expanded: &Expanded,
    mut signatures: BTreeMap<String, Signature>,
    tree: &Tree,
    unit: &UnitId,
) -> BTreeMap<String, Site> {
    let mut alike = HashMap::<u64, usize>::new();
    let complete = |site: &ExpandedSite| {
        let written = site.written.clone();
        let block = tree.block_at(&written, &site.surroundings.module);
        let surroundings = match block.filter(|&block| shows_all(tree, block, expanded, site)) {
            Some(_) => site.surroundings.clone(),
            None => {
                expanded.surroundings_in_macro(site, tree.module_on(&site.surroundings.module).1)
            }
        };
        let signature = signatures.remove(&written.id)?;
        let owner = surroundings.owner.as_ref().map(|owner| &owner.self_type);
        let kind =
            digest(&(&surroundings.module, owner, &surroundings.function, &written.prologue));
        let count = alike.entry(kind).or_default();
        *count += 1;
        let label = format!("{kind:016x}_{count}");
        Some((
            written.id.clone(),
            Site { unit: unit.0.clone(), label, written, surroundings, signature },
        ))
    };
    expanded.sites.iter().filter_map(complete).collect()
}

/// Whether the source of the blocks around a site has each of their items that it may use. Those
/// that a macro's call defines are only in the expanded crate.
fn shows_all(tree: &Tree, block: PartId, expanded: &Expanded, site: &ExpandedSite) -> bool {
    let mut made = expanded.names_in_blocks(site);
    let written: Vec<_> = tree.items_around(block).collect();
    for &item in &written {
        if let Some(index) = made.iter().position(|name| *name == tree.parts[item].name()) {
            made.swap_remove(index);
        }
    }
    let in_items = written.iter().flat_map(|&item| tree.tokens(item)).map(|token| token.name());
    let in_site =
        site.written.patterns.iter().chain([&site.written.body]).flat_map(|text| words(text));
    made.is_empty() || !in_site.chain(in_items).any(|word| made.contains(&word))
}
