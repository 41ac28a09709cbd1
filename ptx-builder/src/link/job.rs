//! What the link step's child is asked, and what it answers.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::cache::FileState;
use crate::model::{Architecture, Facts, KernelJob, Proof, Refusal, Variant};

#[derive(Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Job {
    /// The bitcode of the crate with the entries, and then of its dependencies.
    pub(crate) crates: Vec<PathBuf>,
    pub(crate) settings: Settings,
    pub(crate) kernels: Vec<KernelJob>,
}

/// What all kernels are compiled with.
#[derive(Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) architectures: Vec<Architecture>,
    /// The bitcode of Sikl's device crate and the standard crates.
    pub(crate) support: Vec<PathBuf>,
    pub(crate) maths: Vec<PathBuf>,
    pub(crate) has_libdevice: bool,
    /// The library to use in place of rustc's own LLVM.
    pub(crate) llvm: Option<PathBuf>,
    /// Of those files and the builder itself.
    pub(crate) versions: Vec<FileState>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Linked {
    /// Of all that it was made from, so that an edit to another kernel does not redo this one.
    pub(super) key: u64,
    pub(crate) facts: Facts,
    pub(crate) modules: Vec<PtxFile>,
    pub(crate) calls_maths: bool,
    pub(crate) prints: bool,
    /// What a thread's stack must hold, if the driver cannot work that out. Otherwise 0.
    pub(crate) stack_bytes: u64,
    /// If there are any, there are no modules.
    pub(crate) refusals: Vec<Refusal>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PtxFile {
    pub(crate) architecture: Architecture,
    pub(crate) variant: Variant,
    /// If it lacks checks, what a launch must prove.
    pub(crate) proof: Option<Proof>,
    pub(crate) name: String,
}

/// What the child is asked to do.
#[derive(Serialize, Deserialize)]
pub(super) struct Request<J> {
    pub(super) job: J,
    pub(super) output: PathBuf,
    /// The output of an earlier job.
    pub(super) previous: PathBuf,
    pub(super) threads: usize,
}
