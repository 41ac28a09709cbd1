//! The process in which LLVM runs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::job::{Job, Linked, REQUEST_VARIABLE, Request};
use super::kernel::Linker;
use crate::{llvm, parallel};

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
    let linker = Linker::new(request);
    parallel::map(job.kernels.len(), request.threads, |index| {
        // Left behind if LLVM aborts, so that the parent can name the kernel.
        let marker = path.with_extension(index.to_string());
        let _ = fs::write(&marker, "");
        let linked = linker.kernel(&job.kernels[index]);
        let _ = fs::remove_file(marker);
        linked
    })
}
