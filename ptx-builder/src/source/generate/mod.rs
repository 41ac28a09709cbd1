//! Writes the code that the user's crates lack on the GPU: each site's body as a generic impl in
//! its own scope, and an entry for each instantiation.

mod entries;
mod generator;
mod generics;
mod kernel_names;
mod local_types;
mod site_impl;
mod type_names;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub(crate) use entries::Entry;
pub(crate) use kernel_names::kernel_names;
pub(crate) use site_impl::site_file;

use crate::cargo::Units;
use crate::model::site::Site;
use crate::model::{Instances, Problem, Problems, UnitId};
use crate::source::slice::Slicer;
use generator::Generator;

/// The module that each sliced crate gets for markers and entries.
pub(crate) const MODULE: &str = "__sikl";

pub(crate) struct Generated {
    pub(crate) entries: Vec<Entry>,
    /// Crates that generated code names although the crate it stands in may not depend on them.
    pub(crate) extra_externs: BTreeMap<UnitId, BTreeMap<String, UnitId>>,
}

/// Adds the generated files to the slicer's trees.
pub(crate) fn generate(
    units: &Units,
    slicer: &mut Slicer<'_>,
    sites: &BTreeMap<String, Site>,
    instances: &Instances,
) -> Result<Generated> {
    let (placed, modules, extra_externs, known_types) = Default::default();
    let mut generator =
        Generator { units, slicer, sites, instances, placed, modules, extra_externs, known_types };
    let (mut entries, mut problems) = (Vec::new(), Vec::new());
    // A site that no constant carried here is not generic, so its own crate has compiled it.
    for instance in instances.launches.iter().filter(|instance| sites.contains_key(&instance.site))
    {
        match generator.entry(instance) {
            Ok(entry) => entries::merge(&mut entries, entry),
            Err(error) => {
                problems.push(Problem::at_site(&sites[&instance.site], format!("{error:#}")))
            }
        }
    }
    ensure!(problems.is_empty(), Problems(problems));

    let Generator { slicer, mut modules, extra_externs, .. } = generator;
    let own = modules.entry(units.own.clone()).or_default();
    own.extend(entries.iter().map(Entry::declaration));
    for (unit, items) in modules {
        let tree = slicer.trees.get_mut(&unit).context("a crate with kernels was not read")?;
        let file = |name: &str| Path::new(MODULE).join(name).with_extension("rs");
        tree.whole_files.push((file("mod"), items.join("\n")));
        if unit == units.own {
            tree.whole_files
                .extend(entries.iter().map(|entry| (file(&entry.symbol), entry.source())));
        }
    }
    Ok(Generated { entries, extra_externs })
}
