//! Reads every instantiation from the probe's LLVM IR.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::printed::split_list;
use crate::model::site::{CARRIED_PREFIX, MARKER_PREFIX};
use crate::model::{Instance, Instances, MarkedInstance};

const LAUNCH_MARKER: &str = "__sikl_instance";
const CLOSURE_MARKER: &str = "__sikl_marked_closure";

impl Instances {
    pub(crate) fn read(ir: &str, listing: &str) -> Result<Self> {
        let mut found = Instances::default();
        let mut keys = BTreeMap::new();
        let mut definitions = Vec::new();
        let own_crate = own_crate(ir).context("the probe does not name its crate")?;
        let mut lines = ir.lines();
        while let Some(line) = lines.next() {
            if let Some((name, value)) =
                line.strip_prefix('@').and_then(|line| line.split_once(" = "))
            {
                if let Some((_, text)) = value.split_once(&format!("c\"{CARRIED_PREFIX}")) {
                    found.carried.push(serde_json::from_slice(&unescape(text))?);
                } else if value.contains("inttoptr") {
                    keys.insert(name, value);
                }
            } else if line.starts_with("define ") && line.contains("__sikl_") {
                let symbol = line
                    .split_once('@')
                    .and_then(|(_, rest)| rest.split('(').next())
                    .unwrap_or_default();
                let name = rustc_demangle::demangle(symbol.trim_matches('"')).to_string();
                let body = lines.by_ref().take_while(|line| *line != "}");
                definitions.push((
                    name,
                    body.filter_map(|line| line.split_once("ret ptr @"))
                        .last()
                        .map(|(_, constant)| constant),
                ));
            }
        }

        for (name, constant) in definitions {
            let name = without_hashes(&name.replace(&own_crate, "crate"));
            let Some((function, arguments)) =
                name.strip_suffix('>').and_then(|name| name.split_once("::<"))
            else {
                continue;
            };
            match (function.rsplit("::").next(), &split_list(arguments)[..]) {
                (Some(LAUNCH_MARKER), &[marker, captures, kind, _]) => {
                    let constant = constant
                        .and_then(|name| keys.get(name))
                        .and_then(|value| key_and_layout(value));
                    let (key, layout) =
                        constant.with_context(|| format!("the probe shows no key for {name}"))?;
                    let (site, marker, captures, kind) =
                        (site_of(marker)?, marker.into(), captures.into(), kind.into());
                    found.launches.push(Instance { site, marker, captures, kind, key, layout });
                }
                (Some(CLOSURE_MARKER), &[marker, captures, inner]) => {
                    let (closure, _) = inner.rsplit_once("::").unwrap_or_default();
                    let (site, marker, captures, closure) =
                        (site_of(marker)?, marker.into(), captures.into(), closure.into());
                    found.closures.push(MarkedInstance { site, marker, captures, closure });
                }
                _ => {}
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

        for line in listing
            .lines()
            .filter(|line| line.contains(LAUNCH_MARKER) || line.contains(CLOSURE_MARKER))
        {
            let paths = line.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | ':' | '#'));
            found.public_paths.extend(paths.filter(|path| path.contains("::")).map(String::from));
        }
        Ok(found)
    }
}

/// This crate as symbols print it, `name[hash]`, from the first line: `; ModuleID = 'name.hash-cgu.0'`.
/// The name alone will not do, since a program and its library often share it.
fn own_crate(ir: &str) -> Option<String> {
    let (name, rest) = ir.split('\'').nth(1)?.split_once('.')?;
    Some(format!("{name}[{}]", rest.split('-').next()?.trim_start_matches('0')))
}

/// Drops the `[1a2b]` after each crate's name.
fn without_hashes(name: &str) -> String {
    let mut pieces = name.split('[');
    let mut plain = pieces.next().unwrap_or_default().to_string();
    for piece in pieces {
        match piece.split_once(']') {
            Some((_, rest)) if plain.ends_with(|c: char| c.is_alphanumeric() || c == '_') => {
                plain += rest
            }
            _ => plain = plain + "[" + piece,
        }
    }
    plain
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

/// The bytes of an LLVM string, up to its closing quote.
fn unescape(text: &str) -> Vec<u8> {
    let mut rest = text.split('"').next().unwrap_or_default();
    let mut bytes = Vec::new();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let code = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        rest = &escaped[if code.is_some() { 2 } else { 1 }..];
    }
    bytes.extend(rest.bytes());
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crate_hashes_go_and_arrays_stay() {
        assert_eq!(
            without_hashes("a[1f]::F<[b[2]::T; 3usize], &[u8]>"),
            "a::F<[b::T; 3usize], &[u8]>"
        );
    }

    #[test]
    fn a_key_is_read_with_its_layout() {
        let constant = r#"<{ ptr inttoptr (i64 7 to ptr), ptr inttoptr (i64 -1 to ptr), [8 x i8] c"\\\01A\00\00\00\00\00" }>"#;
        assert_eq!(key_and_layout(constant), Some(([7, u64::MAX], 0x41_01_5c)));
    }
}
