//! Joins what the probe's runs and the source say about each site.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::surroundings::{Expanded, ExpandedSite};
use crate::cache::digest;
use crate::model::UnitId;
use crate::model::site::{Signature, Site};
use crate::source::slice::Tree;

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
        let surroundings = match tree.block_at(Path::new(&written.file), written.at) {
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
