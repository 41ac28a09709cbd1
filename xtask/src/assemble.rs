//! Has NVIDIA's assembler check every PTX file, which needs no GPU.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use crate::process::run;

/// Every file is assembled for the architecture that it was built for. A later one accepts the same
/// instructions, so one variant of each kernel is enough there.
fn architectures(file: &Path) -> Vec<&str> {
    let mut parts = file.to_str().unwrap_or_default().rsplit('.').skip(1);
    match (parts.next(), parts.next()) {
        (Some("sm_80"), Some("narrow")) => vec!["sm_80", "sm_90"],
        (built, _) => built.into_iter().collect(),
    }
}

/// `output` is the builder's folder in a profile's target folder.
pub(crate) fn ptx_files(output: &Path) -> BTreeSet<PathBuf> {
    let entries = |folder: PathBuf| {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let files = entries(output.into()).flat_map(|unit| entries(unit.join("ptx")));
    files.filter(|file| file.extension().is_some_and(|kind| kind == "ptx")).collect()
}

pub(crate) fn all(files: &BTreeSet<PathBuf>) -> Result<()> {
    let ptxas = crate::setup::ptxas().context("ptxas is missing; install a CUDA toolkit, or run `cargo xtask setup` with micromamba or pip at hand")?;
    ensure!(!files.is_empty(), "the builds have left no PTX");

    let jobs = Mutex::new(
        files.iter().flat_map(|file| architectures(file).into_iter().map(move |name| (file, name))),
    );
    let work = || {
        while let Some((file, architecture)) = jobs.lock().ok().and_then(|mut jobs| jobs.next()) {
            let mut command = Command::new(&ptxas);
            // Optimising would take most of the time, and accepts the same programs.
            command.args(["--opt-level", "0", "--gpu-name", architecture]);
            command.args(["--suppress-stack-size-warning", "--output-file", "/dev/null"]).arg(file);
            run(&mut command).with_context(|| format!("{} for {architecture}", file.display()))?;
        }
        anyhow::Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..std::thread::available_parallelism()?.get()).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_for_each(|thread| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })?;
    println!(
        "ptxas assembled {} PTX files for their targets, and each kernel for sm_90",
        files.len()
    );
    Ok(())
}
