//! Tests with what later Rust releases bring, on the pinned toolchain: cargo's new layout, and a
//! newer LLVM.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{all_programs, cargo, executables, root, run, target_folder};
use crate::{assemble, optional, setup};

pub(crate) fn test() -> Result<()> {
    let (features, llvm) = (optional::mpi_features(), setup::newer_llvm()?);
    let output = target_folder()?.join("debug/sikl");
    all_programs(features)?;
    let variants = assemble::ptx_files(&output);

    let mut build = cargo();
    build.args(["build", "--workspace"]).args(features).env("SIKL_LLVM", &llvm);
    build.args(["--bin=sikl-bench", "--test=builds", "--test=groups", "--test=language"]);
    let programs = executables(&mut build)?;
    let newer_variants = assemble::ptx_files(&output);
    // A kernel gets no aligned twin if its accesses are wide already, as one LLVM may make them.
    let must_match = |file: &&PathBuf| {
        is_of(file, &["sikl_bench"]) || !file.to_string_lossy().contains("-aligned.")
    };
    let different: Vec<_> =
        newer_variants.symmetric_difference(&variants).filter(must_match).collect();
    ensure!(different.is_empty(), "only one LLVM makes each of these: {different:#?}");
    // The language tests have most of the PTX, and take the assembler long.
    let is_sample = |file: &PathBuf| is_of(file, &["sikl_bench", "builds", "groups"]);
    assemble::all(&newer_variants.into_iter().filter(is_sample).collect())?;

    let builds =
        programs.iter().find(|program| program.name == "builds").context("no build tests")?;
    let mut tests = Command::new(&builds.path);
    tests.current_dir(root().join(&builds.package)).env("SIKL_LLVM", &llvm);
    // For the projects that the tests build. The first lets a stable cargo heed the second.
    tests.env("RUSTC_BOOTSTRAP", "1").env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true");
    // Each of these builds every dependency again, and the others cover what is new.
    let slow = ["errors", "install::from_a_git_repository", "install::from_packages"];
    run(tests.args(slow.iter().flat_map(|name| ["--skip", name])).arg("--exact"))
}

fn is_of(file: &Path, crates: &[&str]) -> bool {
    let unit = file.ancestors().nth(2).and_then(|folder| folder.file_name()?.to_str());
    unit.is_some_and(|unit| crates.iter().any(|name| unit.starts_with(name)))
}
