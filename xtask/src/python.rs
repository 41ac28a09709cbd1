//! Builds the example's wheel and the module that the Python tests call, and runs those tests.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{cargo, root, run, strip, target_folder};
use crate::stand_in::StandIn;

/// Makes `folder` anew, with `wheel` and `modules` in it. It returns the wheel.
fn build(python: &Path, folder: &Path) -> Result<PathBuf> {
    // There may be no old one.
    let _ = fs::remove_dir_all(folder);
    let (target, wheels, modules) =
        (target_folder()?, folder.join("wheel"), folder.join("modules"));
    let mut pip = Command::new(python);
    pip.args(["-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir"]).arg(&wheels);
    run(pip.arg(root().join("examples/python")).env("CARGO_TARGET_DIR", target.join("wheel")))?;

    let build = ["build", "--package=sikl-python-tests", "--features=python"];
    run(cargo().args(build).env("PYO3_BUILD_EXTENSION_MODULE", "1"))?;
    fs::create_dir_all(&modules)?;
    strip(&target.join("debug/libprobes.so"), &modules.join("probes.abi3.so"))?;
    Ok(fs::read_dir(wheels)?.next().context("pip made no wheel")??.path())
}

/// The interpreter of an environment that has what the tests need. It also sees the system's
/// packages, so PyTorch, CuPy and JAX are tested wherever they are installed.
fn environment() -> Result<PathBuf> {
    let folder = target_folder()?.join("python/environment");
    run(Command::new("python3").args(["-m", "venv", "--system-site-packages"]).arg(&folder))?;
    let python = folder.join("bin/python");
    run(pip_install(&python)
        .arg("--requirement")
        .arg(root().join("tests/python/requirements.txt")))?;
    Ok(python)
}

fn pip_install(python: &Path) -> Command {
    let mut command = Command::new(python);
    command.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
    command
}

/// Takes the manual's page from an empty folder to a called kernel.
fn follow_the_manual(python: &Path) -> Result<()> {
    let (page, folder) = (fs::read_to_string(root().join("docs/python.md"))?, tempfile::tempdir()?);
    let page = page.replace("PATH/TO/CHECKOUT", root().to_str().context("the path is not text")?);
    let mut blocks =
        page.split("```").skip(1).step_by(2).filter_map(|it| Some(it.split_once('\n')?.1));
    fs::create_dir(folder.path().join("src"))?;
    for file in ["Cargo.toml", "pyproject.toml", "src/lib.rs", "call.py"] {
        fs::write(folder.path().join(file), blocks.next().context("the page lacks a file")?)?;
    }
    // With the example's versions, only the package itself is left to build.
    fs::copy(root().join("examples/python/Cargo.lock"), folder.path().join("Cargo.lock"))?;
    let (mut install, modules) = (pip_install(python), folder.path().join("modules"));
    install.arg("--target").arg(&modules).arg(folder.path());
    run(install.env("CARGO_TARGET_DIR", target_folder()?.join("wheel")))?;
    run(Command::new(python).arg(folder.path().join("call.py")).env("PYTHONPATH", modules))
}

pub(crate) fn test(stand_in: &StandIn) -> Result<()> {
    let (python, folder) = (environment()?, target_folder()?.join("python/built"));
    let (wheel, modules) = (build(&python, &folder)?, folder.join("modules"));
    run(pip_install(&python).arg("--target").arg(&modules).arg(wheel))?;
    follow_the_manual(&python)?;
    let pytest = || {
        let mut command = Command::new(&python);
        command.args(["-B", "-m", "pytest", "--quiet", "-rfEs", "-p", "no:cacheprovider"]);
        command.arg(root().join("tests/python/tests")).env("PYTHONPATH", &modules);
        command
    };
    run(&mut pytest())?;
    // The other libraries cannot run on the stand-in.
    run(stand_in.prepare(&mut pytest()).args(["-m", "on_preferred_device"]))
}

/// Puts the wheel, the tests and the benchmarks in `folder`.
pub(crate) fn add_to_bundle(folder: &Path) -> Result<()> {
    build(&environment()?, folder)?;
    // A test reads the lines of its module's source.
    let sources =
        ["tests/python/src", "tests/python/tests", "benches/python"].map(|it| root().join(it));
    run(Command::new("cp").arg("--recursive").args(sources).arg(folder))
}
