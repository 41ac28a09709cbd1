//! From the crates' bitcode to one PTX module for each kernel, variant and architecture.
//!
//! This uses the LLVM inside rustc. LLVM aborts on what it cannot compile, so it runs in a child:
//! a second rustc, which is given a one-line crate that calls back into Sikl's macro library.

mod assemble;
mod child;
mod forms;
mod images;
mod job;
mod kernel;
mod prepare;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result, anyhow, bail};

pub use child::serve_link_request;
pub(crate) use images::images;
pub(crate) use job::{Job, Linked, Settings};

use crate::cache::{self, Build};
use crate::{parallel, settings};
use job::{REQUEST_VARIABLE, Request};

/// The child died while it was compiling the kernels with these indices.
#[derive(Debug)]
pub(crate) struct Aborted {
    pub(crate) kernels: Vec<usize>,
    pub(crate) reason: String,
}

impl std::fmt::Display for Aborted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Aborted {}

/// Makes `folder` hold the job's PTX files, which lack the user's lines. `inputs` changes whenever the crates do.
pub(crate) fn link(
    job: &Job,
    inputs: u64,
    folder: &Path,
    rustc: &Path,
    macros: &Path,
) -> Result<Vec<Linked>> {
    cache::get_or_build(
        folder,
        cache::digest(&(job, inputs, settings::keeps_files())),
        Build::Plain,
        |staged, _| {
            let run = |threads| {
                run_child(
                    &Request { job, output: staged.into(), previous: folder.into(), threads },
                    rustc,
                    macros,
                )
            };
            match run(parallel::threads()) {
                // Only one of the kernels that were under way is to blame.
                Err(error)
                    if error
                        .downcast_ref::<Aborted>()
                        .is_some_and(|aborted| aborted.kernels.len() > 1) =>
                {
                    run(1)
                }
                linked => linked,
            }
        },
    )
}

fn run_child(request: &Request<&Job>, rustc: &Path, macros: &Path) -> Result<Vec<Linked>> {
    let scratch = cache::scratch_beside(&request.previous)?;
    let [file, source] = ["request.json", "link.rs"].map(|name| scratch.path().join(name));
    fs::write(&file, serde_json::to_vec(request)?)?;
    fs::write(&source, "sikl_macros::__link!();")?;
    let mut child = Command::new(rustc);
    child
        .arg(&source)
        .args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--out-dir"])
        .arg(scratch.path());
    child.arg(format!("--extern=sikl_macros={}", macros.display())).env(REQUEST_VARIABLE, &file);
    let output = child.output().context("cannot run rustc")?;
    let Ok(answer) = fs::read(file.with_extension("answer")) else {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let reason = stderr
            .lines()
            .find(|line| !line.trim().is_empty())
            .map_or(output.status.to_string(), String::from);
        let kernels = (0..request.job.kernels.len())
            .filter(|index| file.with_extension(index.to_string()).exists())
            .collect();
        bail!(Aborted { kernels, reason });
    };
    serde_json::from_slice::<Result<Vec<Linked>, String>>(&answer)?.map_err(|error| anyhow!(error))
}
