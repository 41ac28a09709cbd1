//! Tells crates of one name apart, as two versions of a library are.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{flags, run};

/// The hash that symbols print after the name of the crate whose metadata is in `library`.
pub(crate) fn hash_in_symbols(rustc: &Path, library: &Path) -> Result<String> {
    let mut command = Command::new(rustc);
    let text = run(command.arg(flags::DESCRIBE_LIBRARY).arg(library).env("RUSTC_BOOTSTRAP", "1"))?;
    let id = text.split_once("StableCrateId(").and_then(|(_, rest)| rest.split(')').next());
    Ok(format!("{:x}", id.context("rustc does not give the crate's id")?.parse::<u64>()?))
}

/// Replaces each `name[1a2b]` by what `rename` makes of the name and the hash.
pub(crate) fn rename_crates(
    printed: &str,
    mut rename: impl FnMut(&str, &str) -> Result<String>,
) -> Result<String> {
    let mut pieces = printed.split('[');
    let mut plain = pieces.next().unwrap_or_default().to_string();
    for piece in pieces {
        let start = plain.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
        match piece.split_once(']') {
            Some((hash, rest)) if start < plain.len() => {
                let name = rename(&plain[start..], hash)?;
                plain.replace_range(start.., &(name + rest));
            }
            _ => plain = plain + "[" + piece,
        }
    }
    Ok(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crates_are_renamed_and_arrays_stay() {
        let rename = |name: &str, hash: &str| Ok(format!("{name}_{hash}"));
        assert_eq!(
            rename_crates("a[1f]::F<[b[2]::T; 3usize], &[u8]>", rename).unwrap(),
            "a_1f::F<[b_2::T; 3usize], &[u8]>"
        );
    }
}
