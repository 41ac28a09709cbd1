//! One folder with everything that a GPU node needs to test and measure Sikl, and no Rust.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::{
    Executable, all_programs, cargo, executables, root, run, strip, target_folder,
};
use crate::{optional, python};

const MOST_MIB: u64 = 50;

pub(crate) fn make() -> Result<()> {
    let folder = target_folder()?.join("bundle");
    // There may be no old one.
    let _ = fs::remove_dir_all(&folder);
    add_benchmarks(&folder)?;
    let mut programs = all_programs(optional::mpi_features())?;
    match optional::cuda_library_path() {
        Ok(path) => programs.extend(cust_programs(&path)?),
        Err(error) => eprintln!("note: the programs that use `cust` are left out: {error:#}"),
    }
    // The other tests need cargo or the checkout, or have no use for a GPU.
    let is_bundled = |program: &Executable| {
        let folders = ["tests", "examples/cluster", "examples/interop"];
        let is_behaviour = folders.iter().any(|folder| program.package.starts_with(folder));
        let is_left_out = ["builds", "stand-in"].iter().any(|name| program.package.ends_with(name));
        program.is_example() || is_behaviour && !is_left_out
    };
    let loose = folder.join("programs");
    for program in programs.iter().filter(|program| is_bundled(program)) {
        add(program, &loose.join(if program.is_test { "tests" } else { "examples" }))?;
    }
    python::add_to_bundle(&loose.join("python"))?;
    pack(&loose, &folder.join("programs.tar.xz"))?;
    let mib = size(&folder)? >> 20;
    ensure!(mib < MOST_MIB, "the bundle has {mib} MiB, and should stay under {MOST_MIB}");
    println!("{} has {mib} MiB; start it with its `run` script", folder.display());
    Ok(())
}

pub(crate) fn add_benchmarks(folder: &Path) -> Result<()> {
    let build = ["build", "--release", "--package=sikl-benches", "--features=tensor"];
    let loose = folder.join("bench");
    for program in executables(cargo().args(build))? {
        add(&program, &loose)?;
    }
    pack(&loose, &folder.join("bench.tar.xz"))?;
    fs::create_dir_all(folder.join("cuda"))?;
    for entry in fs::read_dir(root().join("benches/cuda"))? {
        let entry = entry?;
        fs::copy(entry.path(), folder.join("cuda").join(entry.file_name()))?;
    }
    fs::copy(root().join("xtask/run.sh"), folder.join("run"))?;
    Ok(())
}

/// These are built apart, because with `cust` on, every program would need a `libcuda` to link.
fn cust_programs(cuda_library_path: &Path) -> Result<Vec<Executable>> {
    let mut build = cargo();
    build.args(["build", "--package=sikl-interop-examples", "--features=cust"]);
    build.args(["--bin=cust_stream", "--test=cust_interop"]);
    let mut programs = executables(build.env("CUDA_LIBRARY_PATH", cuda_library_path))?;
    // A test brings all of its package's programs with it.
    programs.retain(|program| program.name.starts_with("cust"));
    Ok(programs)
}

/// Copies a program without its symbols.
pub(crate) fn add(program: &Executable, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    strip(&program.path, &folder.join(&program.name))
}

/// Replaces a folder by an archive. Each program holds the whole runtime, so with a window that
/// spans several, most of it is a repetition.
pub(crate) fn pack(folder: &Path, archive: &Path) -> Result<()> {
    let mut tar = Command::new("tar");
    tar.args(["--create", "--use-compress-program=xz --lzma2=preset=3,dict=32MiB", "--file"]);
    run(tar.arg(archive).arg("--directory").arg(folder).arg("."))?;
    Ok(fs::remove_dir_all(folder)?)
}

pub(crate) fn size(path: &Path) -> Result<u64> {
    if path.is_dir() {
        fs::read_dir(path)?.map(|entry| size(&entry?.path())).sum()
    } else {
        Ok(path.metadata()?.len())
    }
}
