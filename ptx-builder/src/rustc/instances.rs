//! Reads every instantiation from the probe's LLVM IR.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::debug_info::Layouts;
use super::ir::{Function, Ir, symbols, unescape};
use super::printed::split_list;
use crate::model::site::{CARRIED_PREFIX, MARKER_PREFIX, OWN_CRATE_FUNCTION};
use crate::model::{Instance, Instances, MarkedInstance};

pub(super) const LAUNCH_MARKER: &str = "__sikl_instance";
const CLOSURE_MARKER: &str = "__sikl_marked_closure";

/// The name of the function that `path` instantiates, and its generic arguments.
pub(super) fn instantiation(path: &str) -> Option<(&str, Vec<&str>)> {
    let (function, arguments) = path.strip_suffix('>')?.split_once("::<")?;
    Some((function.rsplit("::").next()?, split_list(arguments)))
}

impl Ir<'_> {
    /// The bits of the `TypeId` in the constant that a function returns, and the number after them.
    fn key_and_layout(&self, function: &Function<'_>) -> Option<([u64; 2], u64)> {
        let returned =
            function.body.iter().rfind(|line| line.trim_start().starts_with("ret ptr @"))?;
        key_and_layout(self.variables.get(symbols(returned).next()?)?)
    }

    /// The key that the function of this name returns.
    pub(crate) fn key_of(&self, name: &str) -> Option<[u64; 2]> {
        let function = self.functions.iter().find(|function| function.path.contains(name))?;
        Some(self.key_and_layout(function)?.0)
    }

    /// `listing` is what `-Zprint-mono-items` printed. There are none if the IR lacks layouts that
    /// they need.
    pub(crate) fn instances(&self, listing: &str) -> Result<Option<Instances>> {
        let (mut found, mut layouts) = (Instances::default(), Layouts::new(self));
        for text in self.variables.values().filter_map(|line| Some(line.split_once('"')?.1)) {
            if let Some(json) = text.strip_prefix(CARRIED_PREFIX) {
                found.carried.push(serde_json::from_slice(&unescape(json))?);
            }
        }

        // The crate's name alone will not do, since a program and its library often share it.
        let with_hashes =
            |function: &Function<'_>| rustc_demangle::demangle(function.symbol).to_string();
        let own =
            self.functions.iter().find(|function| function.path.ends_with(OWN_CRATE_FUNCTION));
        let own_crate = own.and_then(|function| defining_crate(function.symbol));
        let own_crate = own_crate.context("the probe does not name its crate")?;

        for function in
            self.functions.iter().filter(|function| function.path.starts_with("sikl::lowering::"))
        {
            if !instantiation(function.path)
                .is_some_and(|(name, _)| matches!(name, LAUNCH_MARKER | CLOSURE_MARKER))
            {
                continue;
            }
            let name = with_hashes(function).replace(&own_crate, "crate");
            match instantiation(&name).as_ref().map(|(name, arguments)| (*name, &arguments[..])) {
                Some((LAUNCH_MARKER, &[marker, captures, kind, _])) => {
                    let (key, layout) = self
                        .key_and_layout(function)
                        .with_context(|| format!("the probe shows no key for {name}"))?;
                    let whole_layout = match has_users_types(captures) {
                        true if !function.has_debug_info() => return Ok(None),
                        true => Some(layouts.argument_of(function)?),
                        false => None,
                    };
                    let (site, marker, captures, kind) =
                        (site_of(marker)?, marker.into(), captures.into(), kind.into());
                    found.launches.push(Instance {
                        site,
                        marker,
                        captures,
                        kind,
                        key,
                        layout,
                        whole_layout,
                    });
                }
                Some((CLOSURE_MARKER, &[marker, captures, inner])) => {
                    let (closure, _) = inner.rsplit_once("::").unwrap_or_default();
                    let (site, marker, captures, closure) =
                        (site_of(marker)?, marker.into(), captures.into(), closure.into());
                    found.closures.push(MarkedInstance { site, marker, captures, closure });
                }
                _ => anyhow::bail!("cannot read the symbol {name}"),
            }
        }
        // Source order, whatever order rustc chose.
        found.launches.sort_by(|a, b| {
            (a.site.len(), &a.site, &a.marker, &a.captures).cmp(&(
                b.site.len(),
                &b.site,
                &b.marker,
                &b.captures,
            ))
        });

        found.public_paths = public_paths(listing);
        Ok(Some(found))
    }
}

/// The crate as symbols print it, `name[hash]`. It is the first in a symbol, as `Cs HASH _ LENGTH NAME`,
/// even where the printed path starts with another crate's type.
fn defining_crate(symbol: &str) -> Option<String> {
    let (hash, rest) = symbol.split_once("Cs")?.1.split_once('_')?;
    let (digits, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    let name = rest.get(..digits.parse::<usize>().ok()? + usize::from(rest.starts_with('_')))?;
    Some(rustc_demangle::try_demangle(&format!("_RCs{hash}_{digits}{name}")).ok()?.to_string())
}

fn public_paths(listing: &str) -> BTreeSet<String> {
    const MARKERS: &str = "::lowering::registry::__sikl_";
    let is_marker =
        |line: &&str| line.split('<').next().is_some_and(|start| start.contains(MARKERS));
    let words = listing.lines().filter(is_marker).flat_map(|line| {
        line.split([' ', ',', '<', '>', '(', ')', '[', ']', '{', '}', ';', '&', '*'])
    });
    let words: BTreeSet<&str> = words.collect();
    words
        .into_iter()
        .filter(|word| word.contains("::") && !word.contains('@'))
        .map(String::from)
        .collect()
}

/// Whether a crate that `cfg` or slicing may change has a type in this list.
fn has_users_types(printed: &str) -> bool {
    let paths = printed.split(['<', '(', ' ', '&']).filter(|part| part.contains("::"));
    let mut crates = paths.filter_map(|path| path.trim_start_matches('[').split(['[', ':']).next());
    crates.any(|name| !matches!(name, "core" | "alloc" | "std" | "sikl_device"))
}

fn site_of(marker: &str) -> Result<String> {
    // The marker's own name comes before its arguments, which may hold other markers.
    let start = marker.find(MARKER_PREFIX).with_context(|| format!("{marker} marks no site"))?;
    Ok(marker[start..].split('<').next().unwrap_or_default().into())
}

/// Reads `<{ ptr inttoptr (i64 A to ptr), ptr inttoptr (i64 B to ptr), [8 x i8] c".." }>`.
fn key_and_layout(constant: &str) -> Option<([u64; 2], u64)> {
    let mut words = constant
        .split("(i64 ")
        .skip(1)
        .map(|rest| Some(rest.split(' ').next()?.parse::<i64>().ok()? as u64));
    let key = [words.next()??, words.next()??];
    let layout = match constant.split_once("c\"") {
        Some((_, bytes)) => u64::from_le_bytes(unescape(bytes).try_into().ok()?),
        None => 0,
    };
    Some((key, layout))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_other_crates_types_need_their_layouts_compared() {
        assert!(!has_users_types("(sikl_device[1]::A<[core[2]::B<u8>; 3usize]>, ())"));
        assert!(has_users_types("(sikl_device[1]::A<[[glam[2]::B; 3usize]; 2usize]>, ())"));
        assert!(has_users_types("(sikl_device[1]::A<(u8, crate::B)>, ())"));
    }

    #[test]
    fn a_symbol_starts_with_its_own_crate() {
        assert_eq!(defining_crate("_RNvNvXCs9_3appNtCsa_4glam1VNtB2_1T1f1g").unwrap(), "app[b]");
    }

    #[test]
    fn a_key_is_read_with_its_layout() {
        let constant = r#"<{ ptr inttoptr (i64 7 to ptr), ptr inttoptr (i64 -1 to ptr), [8 x i8] c"\\\01A\00\00\00\00\00" }>"#;
        assert_eq!(key_and_layout(constant), Some(([7, u64::MAX], 0x41_01_5c)));
    }
}
