//! From the crates' bitcode to one PTX module for each kernel, variant and architecture.
//!
//! This uses the LLVM inside rustc. LLVM aborts on what it cannot compile, so it runs in a child:
//! a second rustc, which is given a one-line crate that calls back into Sikl's macro library.

mod job;
mod kernel;
mod prepare;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context as _, Result, anyhow, bail};

pub(crate) use job::{Job, Linked, PtxFile, Settings};

use crate::llvm::{self, Context, Target};
use crate::{cache, settings};
use job::Request;
use kernel::Linker;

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

const REQUEST_VARIABLE: &str = "SIKL_LINK_REQUEST";
const MOST_THREADS: usize = 8;

/// Makes `folder` hold the job's PTX files. `inputs` changes whenever the crates do.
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
        |staged, _| {
            let run = |threads| {
                run_child(
                    &Request { job, output: staged.into(), previous: folder.into(), threads },
                    rustc,
                    macros,
                )
            };
            match run(std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS))
            {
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

/// The child's whole work.
pub fn serve_link_request() -> Result<()> {
    let path = PathBuf::from(std::env::var_os(REQUEST_VARIABLE).context("no request")?);
    let request: Request<Job> = serde_json::from_slice(&fs::read(&path)?)?;
    let answer = link_all(&request, &path).map_err(|error| format!("{error:#}"));
    Ok(fs::write(path.with_extension("answer"), serde_json::to_vec(&answer)?)?)
}

fn link_all(request: &Request<Job>, path: &Path) -> Result<Vec<Linked>> {
    llvm::start(request.job.settings.llvm.as_deref())?;
    let job = &request.job;
    let mut parts = Vec::new();
    {
        let (context, target) = (Context::new(), Target::new(job.settings.architectures[0])?);
        let symbols: Vec<&str> = job.kernels.iter().map(|kernel| kernel.symbol.as_str()).collect();
        prepare::split(prepare::join(&context, &job.crates)?, &symbols, &target, &mut parts)?;
    }
    let linker = Linker::new(request);

    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::new());
    let work = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for index in indices.take_while(|&index| index < parts.len()) {
            // Left behind if LLVM aborts, so that the parent can name the kernel.
            let marker = path.with_extension(index.to_string());
            let _ = fs::write(&marker, "");
            let linked = linker.kernel(&job.kernels[index], &parts[index]);
            let _ = fs::remove_file(marker);
            results.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).push((index, linked));
        }
    };
    let threads = request.threads.min(parts.len());
    std::thread::scope(|scope| {
        // LLVM recurses deeply on long kernels.
        (0..threads).try_for_each(|_| {
            std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, work).map(drop)
        })
    })?;
    let mut results = results.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, linked)| linked).collect()
}
