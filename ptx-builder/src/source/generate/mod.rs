//! Writes the code that the user's crates lack on the GPU: each site's body as a generic impl in
//! its own scope, and an entry for each instantiation.

mod entries;
mod generics;
mod site_impl;
mod type_names;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub(crate) use entries::{Entry, EntryLine};

use crate::cargo::Units;
use crate::model::INTERNAL_PREFIX;
use crate::model::Instances;
use crate::model::UnitId;
use crate::model::site::{MARKER_PREFIX, Site};
use crate::model::{Problem, Problems};
use crate::source::slice::{PartId, Slicer};

/// The file in each sliced crate that holds the module `__sikl`.
pub(crate) const MODULE_FILE: &str = "sikl-entries.rs";
/// The path of what generated code builds on.
const SUPPORT: &str = "::sikl_device::__private";

pub(crate) struct Generated {
    pub(crate) entries: Vec<Entry>,
    /// What each line of this crate's [`MODULE_FILE`] is for.
    pub(crate) lines: BTreeMap<usize, EntryLine>,
    pub(crate) extra_externs: BTreeMap<UnitId, BTreeMap<String, UnitId>>,
}

struct Generator<'a, 'b> {
    units: &'a Units,
    slicer: &'a mut Slicer<'b>,
    sites: &'a BTreeMap<String, Site>,
    instances: &'a Instances,
    /// The sites whose impls are written.
    placed: BTreeMap<String, Placed>,
    /// The items of each crate's module `__sikl`, one to a line.
    modules: BTreeMap<UnitId, Vec<String>>,
    extra_externs: BTreeMap<UnitId, BTreeMap<String, UnitId>>,
}

#[derive(Clone)]
struct Placed {
    unit: UnitId,
    /// The block or module that the site stands in.
    scope: PartId,
    /// Which of the host marker's arguments the GPU's marker has.
    arguments: Vec<usize>,
}

/// Adds the generated files to the slicer's trees.
pub(crate) fn generate(
    units: &Units,
    slicer: &mut Slicer<'_>,
    sites: &BTreeMap<String, Site>,
    instances: &Instances,
) -> Result<Generated> {
    let (placed, modules, extra_externs) = Default::default();
    let mut generator =
        Generator { units, slicer, sites, instances, placed, modules, extra_externs };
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
    let mut lines = BTreeMap::new();
    let own = generator.modules.entry(units.own.clone()).or_default();
    for (index, entry) in entries.iter().enumerate() {
        for (line, text) in entry.items(index) {
            own.push(text);
            // The module's first line opens it.
            lines.insert(own.len() + 1, line);
        }
    }
    for (unit, items) in &generator.modules {
        let text = format!("pub mod __sikl {{\n    {}\n}}", items.join("\n    "));
        let tree =
            generator.slicer.trees.get_mut(unit).context("a crate with kernels was not read")?;
        tree.attach(0, MODULE_FILE, &Path::new(INTERNAL_PREFIX).join(MODULE_FILE), &text)?;
    }
    Ok(Generated { entries, lines, extra_externs: generator.extra_externs })
}

/// The name of the generated file that holds a site's impl.
pub(crate) fn site_file(id: &str) -> String {
    format!("sikl-site-{}.rs", number(id))
}

fn number(id: &str) -> &str {
    id.trim_start_matches(MARKER_PREFIX)
}
