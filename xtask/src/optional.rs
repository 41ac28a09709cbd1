//! What the optional features need to build: Open MPI and libclang, and a `libcuda` to link to.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sikl_ptx_builder::cuda_folders;
use sikl_ptx_builder::install::{self, CUDA_VERSION, from_conda_forge};

use crate::process::{output, run};

/// What a command prints, if it is installed and succeeds.
fn ask(program: &str, argument: &str) -> Option<String> {
    let output = Command::new(program).arg(argument).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into())
}

/// The version of the Open MPI that the tests can build with and start.
pub(crate) fn open_mpi() -> Option<String> {
    ask("mpicc", "--showme:version")?;
    Some(ask("mpirun", "--version")?.lines().next()?.into())
}

fn has_libclang() -> bool {
    let is_libclang = |line: &str| line.contains("libclang") && !line.contains("libclang-cpp");
    std::env::var_os("LIBCLANG_PATH").is_some()
        || ask("/sbin/ldconfig", "-p").is_some_and(|list| list.lines().any(is_libclang))
}

/// Installs what MPI needs if it can, and returns cargo's arguments for the code that uses it.
pub(crate) fn mpi_features() -> &'static [&'static str] {
    match install_mpi() {
        Ok(()) => &["--features=sikl-cluster-example/mpi,sikl-cluster-tests/mpi"],
        Err(error) => {
            eprintln!("note: the tests and the example of MPI and NCCL are skipped: {error:#}");
            &[]
        }
    }
}

fn install_mpi() -> Result<()> {
    let has_mpi = open_mpi().is_some();
    if has_mpi && has_libclang() {
        return Ok(());
    }
    // A second MPI would take the first one's place on the path.
    ensure!(has_mpi || ask("mpicc", "--version").is_none(), "they need Open MPI, not another MPI");
    let can_install = ask("id", "-u").is_some_and(|id| id.trim() == "0");
    ensure!(
        can_install && ask("apt-get", "--version").is_some(),
        "install Open MPI and libclang, as in `sudo apt-get install libopenmpi-dev libclang-dev`"
    );
    eprintln!("installing Open MPI and libclang");
    // The package lists may be missing or stale.
    from_debian().or_else(|_| run(apt_get().arg("update")).and_then(|()| from_debian()))
}

fn from_debian() -> Result<()> {
    // `libclang-dev` is many times the size of the library and its built-in headers.
    let needs = output(Command::new("apt-cache").args(["depends", "libclang1"]))?;
    let version = needs.split_whitespace().find_map(|word| word.strip_prefix("libclang1-"));
    let headers = format!("libclang-common-{}-dev", version.context("apt knows no libclang1")?);
    let packages = ["libopenmpi-dev", "openmpi-bin", "libclang1", &headers];
    output(apt_get().args(["install", "--no-install-recommends"]).args(packages)).map(drop)
}

fn apt_get() -> Command {
    let mut command = Command::new("apt-get");
    command.args(["--yes", "--quiet=2"]).env("DEBIAN_FRONTEND", "noninteractive");
    command
}

/// A `CUDA_LIBRARY_PATH` for `cust`: a toolkit's folder, or else one with only the driver's stub.
pub(crate) fn cuda_library_path() -> Result<PathBuf> {
    let has_stub = |folder: &Path| folder.join("lib64/stubs/libcuda.so").is_file();
    let own = install::folder()?.join("driver-stub");
    let mut folders = cuda_folders().into_iter().chain([own.clone()]);
    if let Some(found) = folders.find(|folder| has_stub(folder)) {
        return Ok(found);
    }
    eprintln!("installing the stub of NVIDIA's driver");
    from_conda_forge(&own, &[format!("cuda-driver-dev_linux-64={CUDA_VERSION}")])?;
    std::os::unix::fs::symlink("targets/x86_64-linux/lib", own.join("lib64"))?;
    Ok(own)
}
