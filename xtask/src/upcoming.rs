//! Tests with what later Rust releases bring, on the pinned toolchain: cargo's new layout, and a
//! newer LLVM.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{all_programs, cargo, executables, output, root, run, target_folder};
use crate::{assemble, is_of, optional, setup};

/// How much is tried.
pub(crate) struct Scope {
    /// Cargo's arguments for the programs whose kernels the newer LLVM builds.
    targets: &'static [&'static str],
    /// The crates whose PTX is then assembled.
    assembled: &'static [&'static str],
    /// How the names start of the build tests that are run.
    tests: &'static [&'static str],
}

pub(crate) const SAMPLE: Scope = Scope {
    targets: &["--test=builds"],
    assembled: &["builds"],
    tests: &[
        // These depend on LLVM.
        "cliffs::",
        "ptx::",
        "settings::a_request_to_unroll",
        "settings::settings_rebuild_the_ptx",
        "tiles::",
        // These depend on where cargo keeps its records.
        "dependencies::",
        "differences::a_dependency_is_compared",
        "projects::doctests",
        "rebuilds::programs_build_side_by_side",
        "reuse::a_host_edit",
    ],
};

pub(crate) const ALL: Scope = Scope {
    targets: &["--bin=sikl-bench", "--test=builds", "--test=groups", "--test=language"],
    // The language tests have most of the PTX, and take the assembler long.
    assembled: &["sikl_bench", "builds", "groups"],
    tests: &[""],
};

pub(crate) fn test(scope: &Scope) -> Result<()> {
    let (features, llvm) = (optional::mpi_features(), setup::newer_llvm()?);
    let folder = target_folder()?.join("debug/sikl");
    all_programs(features)?;
    let variants = assemble::ptx_files(&folder);

    let mut build = cargo();
    build.args(["build", "--workspace"]).args(features).env("SIKL_LLVM", &llvm);
    let programs = executables(build.args(scope.targets))?;
    let newer_variants = assemble::ptx_files(&folder);
    // A kernel gets no aligned twin if its accesses are wide already, as one LLVM may make them.
    let must_match = |file: &&PathBuf| {
        is_of(file, &["sikl_bench"]) || !file.to_string_lossy().contains("-aligned.")
    };
    let different: Vec<_> =
        newer_variants.symmetric_difference(&variants).filter(must_match).collect();
    ensure!(different.is_empty(), "only one LLVM makes each of these: {different:#?}");
    assemble::all(
        &newer_variants.into_iter().filter(|file| is_of(file, scope.assembled)).collect(),
    )?;

    let builds =
        programs.iter().find(|program| program.name == "builds").context("no build tests")?;
    let listed = output(Command::new(&builds.path).arg("--list"))?;
    let mut tests = Command::new(&builds.path);
    tests.current_dir(root().join(&builds.package)).env("SIKL_LLVM", &llvm);
    // For the projects that the tests build. The first lets a stable cargo heed the second.
    tests.env("RUSTC_BOOTSTRAP", "1").env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true");
    run(tests.args(choose(&listed, scope.tests)?).arg("--exact"))
}

/// The tests in the harness's list whose names have one of the `starts`.
fn choose<'a>(listed: &'a str, starts: &[&str]) -> Result<Vec<&'a str>> {
    // Each of these builds every dependency again, and the others cover what is new.
    let slow = ["errors", "install::from_a_git_repository", "install::from_packages"];
    let names = listed.lines().filter_map(|line| line.strip_suffix(": test"));
    let mut chosen = Vec::new();
    for start in starts {
        let known = chosen.len();
        chosen.extend(names.clone().filter(|name| name.starts_with(start) && !slow.contains(name)));
        ensure!(chosen.len() > known, "no build test's name starts with `{start}`");
    }
    Ok(chosen)
}
