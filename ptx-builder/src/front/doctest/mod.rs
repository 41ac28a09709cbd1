//! Finds the source of a crate that rustdoc hands to rustc on standard input.
//!
//! rustc has consumed that input, so the example is read again from its documentation and wrapped
//! as rustdoc wraps it. The wrapper's name matters: it is part of each closure's identity.

mod docs;
mod example;
mod markdown;
mod wrapper;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::cache::digest;
use crate::rustc::HostCommand;
use docs::Reader;
use example::Clues;

/// rustdoc sets these for rustc, to [`Clues::file`] and [`Clues::offset`].
const FILE_VARIABLE: &str = "UNSTABLE_RUSTDOC_TEST_PATH";
const OFFSET_VARIABLE: &str = "UNSTABLE_RUSTDOC_TEST_LINE";

/// The file whose documentation holds the example that is being compiled, if it is one.
pub(crate) fn documented_file() -> Option<PathBuf> {
    env::var_os(FILE_VARIABLE).map(PathBuf::from)
}

/// The crate's root file. If it has none, one is written in `scratch`. `line` is that of the macro.
pub(crate) fn crate_root(host: &HostCommand, line: usize, scratch: &Path) -> Result<PathBuf> {
    if let Some(input) = &host.input {
        return Ok(input.clone());
    }
    let file =
        documented_file().context("Sikl cannot compile a crate that comes on standard input")?;
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let crate_name = env::var("CARGO_CRATE_NAME").ok();
    let clues = Clues {
        file: &file,
        offset: env::var(OFFSET_VARIABLE)?.parse()?,
        macro_line: line,
        package: &package,
        crate_name: crate_name.as_deref(),
    };
    // An example may have an edition of its own, but the crate's decides where it is placed.
    let edition = crate::cargo::edition(&package).unwrap_or_else(|_| host.edition().into());
    let reader = Reader { cfgs: rustdoc_cfgs(host)?, follows_includes: edition.as_str() >= "2024" };
    let root = scratch.join("doctest.rs");
    fs::write(&root, wrapper::wrap(&clues.find(&reader)?, &file))?;
    Ok(root)
}

/// The name of the crate's output folder. Doctests share their crate's name and run side by side.
pub(crate) fn unique_name(unit: String, root: &Path) -> Result<String> {
    Ok(match unit {
        name if name == "rust_out" || name.starts_with("doctest_") => {
            format!("{name}-{:016x}", digest(&fs::read(root)?))
        }
        name => name,
    })
}

/// The settings under which rustdoc read the documented crate.
fn rustdoc_cfgs(host: &HostCommand) -> Result<Vec<String>> {
    let mut command = host.rerun(Path::new("-"));
    let output =
        command.arg("--print=cfg").stdin(Stdio::null()).output().context("cannot run rustc")?;
    let printed = String::from_utf8_lossy(&output.stdout);
    Ok(printed.lines().chain(["doc", "doctest"]).map(String::from).collect())
}

/// Fails if `rustdoc` does not place, wrap and name an example as this module assumes.
pub(crate) fn check_wrapper(rustdoc: &Path, scratch: &Path) -> Result<()> {
    let example = format!(
        r#"An example that reports how it was compiled.

```
let (file, offset) = (option_env!("{FILE_VARIABLE}"), option_env!("{OFFSET_VARIABLE}"));
let closure = std::any::type_name_of_val(&|| ());
let report = [file.unwrap_or(""), offset.unwrap_or(""), closure].join("\n");
std::fs::write("report", report).unwrap();
```
"#
    );
    let folder = tempfile::tempdir_in(scratch)?;
    let source = folder.path().join("check.rs");
    fs::write(&source, "\n#![doc = include_str!(\"check.md\")]\n")?;
    fs::write(source.with_extension("md"), example)?;
    let output = Command::new(rustdoc)
        .args(["--test", "--edition=2021", "check.rs"])
        .current_dir(&folder)
        .env_remove(FILE_VARIABLE)
        .env_remove(OFFSET_VARIABLE)
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {}", rustdoc.display()))?;
    let report = fs::read_to_string(folder.path().join("report")).with_context(|| {
        let said = [output.stdout, output.stderr].concat();
        format!(
            "{} does not run a plain example:\n{}",
            rustdoc.display(),
            String::from_utf8_lossy(&said)
        )
    })?;

    let changed =
        |what: &str| format!("Sikl cannot run kernels in this Rust's doctests: rustdoc {what}");
    let mut report = report.split('\n');
    let [file, offset, closure] = [(); 3].map(|()| report.next().unwrap_or_default());
    ensure!(
        file == "check.rs",
        changed(&format!("sets {FILE_VARIABLE} to `{file}`, not to the documented file"))
    );
    let offset =
        offset.parse().with_context(|| changed(&format!("sets no number in {OFFSET_VARIABLE}")))?;
    let clues =
        Clues { file: &source, offset, macro_line: 0, package: folder.path(), crate_name: None };
    let found = clues.find(&Reader { cfgs: Vec::new(), follows_includes: false });
    let found = found
        .ok()
        .with_context(|| changed(&format!("counts the lines in {OFFSET_VARIABLE} in a new way")))?;
    let function = wrapper::function_name(Path::new(file), found.line, 0);
    let expected = format!("rust_out::main::{function}::{{{{closure}}}}");
    ensure!(
        closure == expected,
        changed(&format!("names an example's closure `{closure}`, not `{expected}`"))
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_toolchain_wraps_examples_as_assumed() -> Result<()> {
        let rustdoc = Path::new(env!("CARGO")).with_file_name("rustdoc");
        check_wrapper(&rustdoc, tempfile::tempdir()?.path())
    }
}
