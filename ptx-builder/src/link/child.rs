//! The process in which LLVM runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};

use super::job::{Job, Linked, REQUEST_VARIABLE, Request};
use super::kernel::Linker;
use crate::llvm;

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

    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::new());
    let work = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for index in indices.take_while(|&index| index < job.kernels.len()) {
            // Left behind if LLVM aborts, so that the parent can name the kernel.
            let marker = path.with_extension(index.to_string());
            let _ = fs::write(&marker, "");
            let linked = linker.kernel(&job.kernels[index]);
            let _ = fs::remove_file(marker);
            results.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).push((index, linked));
        }
    };
    let threads = request.threads.min(job.kernels.len());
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
