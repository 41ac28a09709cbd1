//! Installs what is missing, in a folder where the builder finds it for any crate of this user.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use sikl_ptx_builder::install::{self, CUDA_VERSION, from_conda_forge, from_wheels};
use sikl_ptx_builder::{Release, cuda_folders, libdevice};

use crate::optional;
use crate::process::run;

pub(crate) fn ptxas() -> Option<PathBuf> {
    cuda_folders().into_iter().map(|cuda| cuda.join("bin/ptxas")).find(|file| file.is_file())
}

pub(crate) fn install_missing() -> Result<()> {
    let release = Release::active()?;
    if release.library_source().is_err() {
        eprintln!("installing rust-src");
        // rustup may be absent, offline, or managing another toolchain than this one.
        let _ = run(Command::new("rustup").args(["component", "add", "rust-src"]));
    }
    if let Err(missing) = release.library_source() {
        let (folder, version) = (install::folder()?, &release.version);
        from_conda_forge(
            &folder.join(format!("rust-src-{version}")),
            &[format!("rust-src={version}")],
        )
        .context(missing)?;
    }
    if libdevice()?.is_none() && std::env::var_os("SIKL_LIBDEVICE").is_none() || ptxas().is_none() {
        eprintln!("installing NVIDIA's libdevice and ptxas");
        let folder = install::folder()?.join("cuda");
        let packages = [
            format!("cuda-version={CUDA_VERSION}"),
            "cuda-nvcc-tools".into(),
            "cuda-nvvm-impl".into(),
        ];
        let installed = from_conda_forge(&folder, &packages)
            .or_else(|_| from_wheels(&folder, &["nvidia-cuda-nvcc", "nvidia-nvvm"]));
        // Kernels build without them, so this is no reason to stop.
        if let Err(error) = installed.and_then(|()| install::announce_libdevice()) {
            eprintln!(
                "note: cannot install them ({error:#}); maths functions will use the slower `libm`"
            );
        }
    }
    Ok(())
}

/// The library of an LLVM that is newer than the pinned toolchain's.
pub(crate) fn newer_llvm() -> Result<PathBuf> {
    const MAJOR: u32 = 23;
    let folder = install::folder()?.join(format!("llvm-{MAJOR}"));
    let library = folder.join(format!("lib/libLLVM-{MAJOR}.so"));
    if !library.exists() {
        eprintln!("installing LLVM {MAJOR}");
        from_conda_forge(&folder, &[format!("libllvm{MAJOR}")])?;
    }
    Ok(library)
}

pub(crate) fn report() -> Result<()> {
    optional::mpi_features();
    let shown =
        |path: Option<PathBuf>| path.map_or("none".into(), |path| path.display().to_string());
    println!("rust-src   {}", Release::active()?.library_source()?.display());
    println!("libdevice  {}", shown(libdevice()?));
    println!("ptxas      {}", shown(ptxas()));
    println!("MPI        {}", optional::open_mpi().as_deref().unwrap_or("none"));
    Ok(())
}
