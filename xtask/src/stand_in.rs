//! Runs tests on the stand-in for NVIDIA's driver, which interprets PTX.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{Executable, cargo, run, target_folder};

/// Builds the stand-in, and puts it in `folder` under the driver's name.
pub(crate) fn add_library(folder: &Path) -> Result<()> {
    run(cargo().args(["build", "--package=sikl-stand-in"]))?;
    fs::create_dir_all(folder)?;
    fs::copy(target_folder()?.join("debug/libsikl_stand_in.so"), folder.join("libcuda.so.1"))?;
    Ok(())
}

/// Has each command find the stand-in before any real driver.
fn prepare(commands: &mut [Command]) -> Result<()> {
    let folder = target_folder()?.join("stand-in");
    add_library(&folder)?;
    let others = std::env::var_os("LD_LIBRARY_PATH");
    let others = others.iter().flat_map(std::env::split_paths);
    let path = std::env::join_paths([folder].into_iter().chain(others))?;
    for command in commands {
        command.env("LD_LIBRARY_PATH", &path).env_remove("SIKL_DEVICE");
        command.env("SIKL_REQUIRE_GPU", "1");
    }
    Ok(())
}

/// As `cargo test` with these arguments.
pub(crate) fn test(arguments: &[String]) -> Result<()> {
    let mut commands = [cargo()];
    prepare(&mut commands)?;
    run(commands[0].arg("test").args(arguments))
}

/// Runs the generated tests and those of views side by side, since each interprets on one core.
pub(crate) fn run_light_tests(programs: &[Executable]) -> Result<()> {
    let light = programs.iter().filter(|program| {
        ["tests/generated", "tests/views"].iter().any(|folder| program.package.starts_with(folder))
    });
    let mut commands: Vec<_> = light.map(|program| Command::new(&program.path)).collect();
    anyhow::ensure!(!commands.is_empty(), "the generated tests were not built");
    prepare(&mut commands)?;
    println!("the generated tests and those of views on the stand-in GPU");
    std::thread::scope(|scope| {
        let threads: Vec<_> = commands
            .iter_mut()
            .map(|command| scope.spawn(|| run(command.arg("--quiet"))))
            .collect();
        threads.into_iter().try_for_each(|thread| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

/// Runs the tests of one process with several devices, on three cards of which two are peers.
pub(crate) fn run_on_several_cards(programs: &[Executable]) -> Result<()> {
    let runtime =
        programs.iter().find(|program| program.is_test && program.name == "runtime_behaviour");
    let mut commands = [Command::new(&runtime.context("the runtime's tests were not built")?.path)];
    prepare(&mut commands)?;
    println!("the tests of several devices on stand-in GPUs");
    run(commands[0].env("SIKL_STAND_IN_GPUS", "3").args(["--quiet", "devices::"]))
}
