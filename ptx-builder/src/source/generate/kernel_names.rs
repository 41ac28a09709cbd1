//! The names that profilers show.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::entries::Entry;
use crate::model::site::{Site, Surroundings};

/// A name for each entry, of which no two are the same.
pub(crate) fn kernel_names(entries: &[Entry], sites: &BTreeMap<String, Site>) -> Vec<String> {
    let (mut taken, mut numbers) = (HashSet::new(), HashMap::new());
    let name = |entry: &Entry| {
        let Site { written, surroundings, .. } = &sites[&entry.site];
        let base = kernel_name(written.options.name(), surroundings, &entry.argument_words);
        let mut name = base.clone();
        let number = numbers.entry(base.clone()).or_insert(1);
        while !taken.insert(name.clone()) {
            *number += 1;
            name = format!("{base}_{number}");
        }
        name
    };
    entries.iter().map(name).collect()
}

/// A name such as `Solver_step_f32`.
fn kernel_name(chosen: Option<&str>, around: &Surroundings, arguments: &[String]) -> String {
    let owner = around.owner.as_ref().and_then(|owner| {
        owner.self_type.split('<').next()?.rsplit([' ', ':']).find(|name| !name.is_empty())
    });
    let default = owner
        .filter(|name| !name.starts_with("__"))
        .into_iter()
        .chain([around.function.trim_start_matches("r#")]);
    let words: Vec<&str> = chosen.map_or_else(|| default.collect(), |name| vec![name]);
    let name =
        words.into_iter().chain(arguments.iter().map(String::as_str)).collect::<Vec<_>>().join("_");
    let name: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(120).collect();
    // PTX has a few reserved names, and none may be only `_`.
    let is_usable = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && !matches!(
            name.as_str(),
            "vprintf" | "malloc" | "free" | "WARP_SZ" | "function_name" | "inlined_at"
        );
    if is_usable { name } else { format!("kernel_{name}") }
}
