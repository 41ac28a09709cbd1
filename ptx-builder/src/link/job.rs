//! What the link step's child is asked, and what it answers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sikl_proof::{Form, TileMemory};

use crate::cache::FileState;
use crate::model::{Architecture, Facts, FilePosition, KernelJob, Refusal, Slowdown};
use crate::settings;

/// Names the file of the child's [`Request`].
pub(super) const REQUEST_VARIABLE: &str = "SIKL_LINK_REQUEST";

#[derive(Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Job {
    /// The bitcode that kernels share: what is in no entry's own file, and the dependencies.
    pub(crate) shared: Vec<PathBuf>,
    pub(crate) settings: Settings,
    pub(crate) kernels: Vec<KernelJob>,
}

/// What all kernels are compiled with.
#[derive(Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) architectures: Vec<Architecture>,
    pub(crate) tile_architectures: Vec<Architecture>,
    /// The bitcode of Sikl's device crate and the standard crates.
    pub(crate) support: Vec<PathBuf>,
    pub(crate) maths: Vec<PathBuf>,
    pub(crate) has_libdevice: bool,
    /// The library to use in place of rustc's own LLVM.
    pub(crate) llvm: Option<PathBuf>,
    /// What checks the user's assembly.
    pub(crate) ptxas: Option<PathBuf>,
    /// Of those files and the builder itself.
    pub(crate) versions: Vec<FileState>,
}

impl Settings {
    /// `libm` serves where there is no libdevice. `builder` is the library that this code is in.
    pub(crate) fn new(
        chosen: &settings::Settings,
        support: Vec<PathBuf>,
        libm: PathBuf,
        builder: &Path,
    ) -> Self {
        let settings::Settings { architectures, tile_architectures, libdevice, llvm, .. } =
            chosen.clone();
        let (has_libdevice, maths) = (libdevice.is_some(), vec![libdevice.unwrap_or(libm)]);
        let ptxas = settings::ptxas();
        let files = support.iter().chain(&maths).chain(&llvm).chain(&ptxas);
        let files = files.map(PathBuf::as_path).chain([builder]);
        let versions = files.map(FileState::of).collect();
        Settings {
            architectures,
            tile_architectures,
            support,
            maths,
            has_libdevice,
            llvm,
            ptxas,
            versions,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Linked {
    /// Of the files that it was made from. While they stand, the kernel is not even read.
    pub(super) files_key: u64,
    /// Of the code that it reaches in them, so that an edit to other code does not redo it.
    pub(super) code_key: u64,
    pub(crate) facts: Facts,
    pub(crate) modules: Vec<PtxFile>,
    /// What the PTX leaves open of its panics' places.
    pub(crate) panic_places: Vec<FilePosition>,
    pub(crate) calls_maths: bool,
    pub(crate) prints: bool,
    /// What a thread's stack must hold, if the driver cannot work that out. Otherwise 0.
    pub(crate) stack_bytes: u64,
    pub(crate) tile_memory: TileMemory,
    pub(crate) slowdown: Option<Slowdown>,
    /// The calls of `sikl::unroll` that are in no loop.
    pub(crate) idle_hints: Vec<FilePosition>,
    /// If there are any, the modules are not to be used.
    pub(crate) refusals: Vec<Refusal>,
}

impl Linked {
    /// Those that it has modules for, oldest first.
    pub(super) fn architectures(&self) -> Vec<Architecture> {
        let all: BTreeSet<_> = self.modules.iter().map(|file| file.architecture).collect();
        all.into_iter().collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PtxFile {
    pub(crate) architecture: Architecture,
    /// Its checks have the lines of the GPU's source.
    pub(crate) form: Form,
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
