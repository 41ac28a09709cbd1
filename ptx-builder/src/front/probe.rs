//! Asks rustc what a macro cannot see, by running the crate's own compilation twice more.
//!
//! The first run only expands macros, and shows every site with what surrounds it. The second goes
//! as far as unoptimised LLVM IR, and shows each closure's types and every instantiation.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result};

use super::surroundings::Expanded;
use crate::model::Instances;
use crate::model::site::Signature;
use crate::rustc::{HostCommand, mir};

/// Set for the probe's runs: to [`EXPAND`], or to the file of each site's generic parameters.
pub(crate) const STAGE_VARIABLE: &str = "SIKL_PROBE";
pub(crate) const EXPAND: &str = "expand";
/// The build-time benchmark sets the variable to this, for a build with no GPU code.
pub(crate) const SKIP: &str = "skip";

/// The parameters that each site's marker type declares, by site.
pub(crate) type MarkerParameters = BTreeMap<String, Vec<String>>;

/// The probe found that the crate does not compile. The real compilation will say why.
#[derive(Debug)]
pub(crate) struct HostErrors(pub(crate) String);

impl std::fmt::Display for HostErrors {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Sikl compiles the crate once more to learn its kernels' types, and that failed:\n{}",
            self.0
        )
    }
}

impl std::error::Error for HostErrors {}

pub(crate) struct Typed {
    /// By site. One that `cfg` removes has none.
    pub(crate) signatures: BTreeMap<String, Signature>,
    pub(crate) instances: Instances,
}

fn run(command: &mut std::process::Command) -> Result<String> {
    command.arg("--error-format=short");
    let output = command.stdin(Stdio::null()).output().context("cannot run rustc")?;
    if !output.status.success() {
        return Err(HostErrors(String::from_utf8_lossy(&output.stderr).into_owned()).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub(crate) fn expand(host: &HostCommand, root: &Path, scratch: &Path) -> Result<Expanded> {
    Expanded::read(&run(host
        .rerun(root)
        .args(["-Zunpretty=expanded", "--out-dir"])
        .arg(scratch)
        .env(STAGE_VARIABLE, EXPAND))?)
}

pub(crate) fn infer(
    host: &HostCommand,
    root: &Path,
    markers: &MarkerParameters,
    scratch: &Path,
) -> Result<Typed> {
    let parameters = scratch.join("markers.json");
    let [ir, mir] = ["ll", "mir"].map(|kind| scratch.join(host.crate_name()).with_extension(kind));
    fs::write(&parameters, serde_json::to_vec(markers)?)?;
    let mut command = host.rerun(root);
    command
        .env(STAGE_VARIABLE, &parameters)
        .arg("--emit=llvm-ir,mir")
        .arg("--out-dir")
        .arg(scratch);
    command.args([
        "-Copt-level=0",
        "-Cno-prepopulate-passes",
        "-Ccodegen-units=1",
        "-Csymbol-mangling-version=v0",
    ]);
    // Otherwise instantiations that a dependency already has, or that nothing calls yet, are missed.
    command.args(["-Zshare-generics=no", "-Clink-dead-code"]);
    // MIR optimisations would hide the type of captures that have no size.
    command.arg("-Zmir-opt-level=0");
    // Symbols give the path where a type is defined; this listing gives a public one.
    command.args(["-Zprint-mono-items=yes", "-Ztrim-diagnostic-paths=no"]);
    let listing = run(&mut command)?;
    let read = |file: &Path| {
        fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
    };
    Ok(Typed {
        signatures: mir::signatures(&read(&mir)?, markers.keys()),
        instances: Instances::read(&read(&ir)?, &listing)?,
    })
}
