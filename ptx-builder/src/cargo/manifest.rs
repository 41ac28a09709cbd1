//! Reads a package's `Cargo.toml`, and follows what it inherits from its workspace.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use toml::{Table, Value};

/// In the order in which they are likely to serve the code at hand.
const DEPENDENCY_TABLES: [&str; 5] = [
    "dependencies",
    "dev-dependencies",
    "dev_dependencies",
    "build-dependencies",
    "build_dependencies",
];

pub(crate) fn edition(package: &Path) -> Result<String> {
    let own = read(package)
        .with_context(|| format!("cannot read the Cargo.toml in {}", package.display()))?;
    let edition = match own.get("package").and_then(|package| package.get("edition")) {
        None => Some("2015".into()),
        Some(Value::String(edition)) => Some(edition.clone()),
        Some(_) => workspace(package, &own)
            .and_then(|root| Some(root.get("package")?.get("edition")?.as_str()?.into())),
    };
    edition.with_context(|| format!("cannot find the edition that {} inherits", package.display()))
}

/// The name of `sikl` in the package that is being expanded, for an editor, which has no compiler
/// command to read it from. Nothing is remembered: one process serves many packages, and outlives
/// edits to their manifests.
pub(crate) fn sikl_name_in_manifest() -> Option<String> {
    sikl_name(Path::new(&std::env::var_os("CARGO_MANIFEST_DIR")?))
}

fn sikl_name(package: &Path) -> Option<String> {
    let own = read(package)?;
    let workspace = workspace(package, &own);
    let is_sikl = |name: &str, entry: &Value| {
        let entry = match entry.get("workspace") {
            Some(_) => workspace.as_ref()?.get("dependencies")?.get(name)?,
            None => entry,
        };
        Some(entry.get("package").and_then(Value::as_str).unwrap_or(name) == "sikl")
    };
    let targets = own.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
    let sections: Vec<&Table> =
        [&own].into_iter().chain(targets.filter_map(Value::as_table)).collect();
    let (name, _) = DEPENDENCY_TABLES
        .into_iter()
        .flat_map(|table| sections.iter().filter_map(move |section| section.get(table)?.as_table()))
        .flatten()
        .find(|(name, entry)| is_sikl(name, entry) == Some(true))?;
    Some(name.replace('-', "_"))
}

fn read(folder: &Path) -> Option<Table> {
    fs::read_to_string(folder.join("Cargo.toml")).ok()?.parse().ok()
}

/// The `[workspace]` that the package with the manifest `own` belongs to.
fn workspace(package: &Path, own: &Table) -> Option<Value> {
    if let Some(named) = own.get("package").and_then(|package| package.get("workspace")?.as_str()) {
        return read(&package.join(named))?.remove("workspace");
    }
    package.ancestors().find_map(|folder| {
        let workspace = read(folder)?.remove("workspace")?;
        let holds_package = |list| {
            let paths = workspace.get(list).and_then(Value::as_array).into_iter().flatten();
            paths.filter_map(Value::as_str).any(|path| package.starts_with(folder.join(path)))
        };
        (!holds_package("exclude") || holds_package("members")).then_some(workspace)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOT: &str = r#"
        [workspace]
        package.edition = "2021"
        [workspace.dependencies]
        my-gpu = { package = "sikl", version = "1" }
        other = "1"
        sikl = "1"
    "#;

    fn write(folder: &Path, manifest: &str) {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    }

    #[test]
    fn each_member_has_its_own_name_for_sikl() {
        let root = tempfile::tempdir().unwrap();
        write(root.path(), ROOT);
        let member = root.path().join("crates/member");
        for (manifest, expected) in [
            ("[dependencies]\nother.workspace = true\nmy-gpu.workspace = true", Some("my_gpu")),
            ("[dependencies]\nsikl.workspace = true", Some("sikl")),
            ("[dependencies]\nother.workspace = true\nmy-gpu = \"1\"", None),
            ("[dev-dependencies]\ncard = { package = \"sikl\" }", Some("card")),
            ("[target.'cfg(unix)'.dependencies]\ncard = { package = \"sikl\" }", Some("card")),
            ("[target.'cfg(unix)'.dev-dependencies.my-gpu]\nworkspace = true", Some("my_gpu")),
            (
                "[dependencies]\nsikl = \"1\"\n[build-dependencies]\nmy-gpu.workspace = true",
                Some("sikl"),
            ),
        ] {
            write(&member, manifest);
            assert_eq!(sikl_name(&member).as_deref(), expected, "{manifest}");
        }
    }

    #[test]
    fn the_workspace_may_be_the_package_itself_or_above_it_or_named() {
        let inherits = "edition.workspace = true\n[dependencies]\nmy-gpu.workspace = true";
        let temporary = tempfile::tempdir().unwrap();
        let at = |path: &str| temporary.path().join(path);
        write(&at("root"), &format!("[package]\n{inherits}\n{ROOT}"));
        write(&at("root/inner"), "[workspace]\nexclude = [\"left-out\"]");
        write(&at("root/inner/left-out"), &format!("[package]\n{inherits}"));
        write(&at("beside"), &format!("[package]\nworkspace = \"../root\"\n{inherits}"));
        for package in ["root", "root/inner/left-out", "beside"].map(at) {
            assert_eq!(sikl_name(&package).as_deref(), Some("my_gpu"), "{}", package.display());
            assert_eq!(edition(&package).unwrap(), "2021");
        }
    }
}
