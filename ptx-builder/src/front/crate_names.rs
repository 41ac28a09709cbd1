//! Gives each crate in the probe's types a name that means one unit.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};

use crate::cargo::Units;
use crate::model::Instances;
use crate::rustc::{hash_in_symbols, rename_crates};

/// A crate keeps its name unless another has the same.
pub(crate) fn resolve(instances: &mut Instances, units: &Units, rustc: &Path) -> Result<()> {
    let mut known = HashMap::new();
    let mut rename = |name: &str, hash: &str| {
        if !known.contains_key(hash) {
            known.insert(hash.to_string(), unique_name(name, hash, units, rustc)?);
        }
        Ok(known[hash].clone())
    };
    let launches = instances.launches.iter_mut();
    let launches = launches.flat_map(|one| [&mut one.marker, &mut one.captures, &mut one.kind]);
    let closures = instances.closures.iter_mut();
    let closures = closures.flat_map(|one| [&mut one.marker, &mut one.captures, &mut one.closure]);
    for printed in launches.chain(closures) {
        *printed = rename_crates(printed, &mut rename)?;
    }
    Ok(())
}

fn unique_name(name: &str, hash: &str, units: &Units, rustc: &Path) -> Result<String> {
    let namesakes: Vec<_> = units.called(name).collect();
    if namesakes.len() < 2 {
        return Ok(name.into());
    }
    for unit in namesakes {
        let library = units.metadata(unit).with_context(|| format!("{} has no library", unit.0))?;
        if hash_in_symbols(rustc, &library)? == hash {
            return Ok(unit.unique_name());
        }
    }
    anyhow::bail!(
        "several crates are called `{name}`, and none is the one that a kernel's type is from"
    )
}
